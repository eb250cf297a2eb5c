//! Asks the person at the terminal.

use std::io::{self, IsTerminal, Write};

use console::{Style, style};
use neuron_core::Context;
use neuron_host::governance::Proposal;
use neuron_host::policy::{Language, PROMPTS, read_answer};
use neuron_host::{Answer, CallResult, Error, ErrorClass, Host, Result};

use crate::output::{Output, proposal};
use crate::session::detached;

/// How the audit log names answers that are given here.
pub const CHANNEL: &str = "terminal";

/// The key, and the label in the catalogue. No key is a yes or a no of any language but its own.
const CHOICES: [(&str, &str, Answer); 5] = [
    ("y", "choice.approve", Answer::Once),
    ("t", "choice.batch", Answer::Batch),
    ("a", "choice.always", Answer::Always),
    ("n", "choice.reject", Answer::Reject),
    ("x", "choice.never", Answer::Never),
];

/// Whether someone can both see a question and answer it.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Puts each proposal of a call to the person, if there is one, until the call ends.
pub async fn settle(host: &Host, output: &Output, mut result: CallResult) -> Result<CallResult> {
    while let Some(pending) = result.proposal.as_ref().filter(|_| is_attended()) {
        let Proposal { id, sender, .. } = &pending.proposal;
        let answer = ask(host, output, &pending.proposal).await?;
        let rejected = Error::new(ErrorClass::Approval, format!("proposal `{id}` was rejected"));
        result = host.answer(id, sender, answer, CHANNEL).await?.ok_or(rejected)?;
    }
    Ok(result)
}

/// Shows a proposal and reads the answer. If that is interrupted, the proposal is rejected.
pub async fn ask(host: &Host, output: &Output, proposal: &Proposal) -> Result<Answer> {
    let mut unanswered = Unanswered(Some((host, proposal)));
    let language = host.governance().in_force()?.policy.language();
    let review = host.governance().review(&proposal.id, Some(&proposal.sender))?;
    let label = |key| PROMPTS.text(language, key, &[]);
    let menu = CHOICES.map(|(key, text, _)| format!("[{key}] {}", label(text))).join("  ");
    output.aside(&proposal::review(&review, language, &Style::new().for_stderr()));
    loop {
        output.aside(&format!("\n{menu}"));
        let Some(typed) = read_line(label("prompt.question")).await? else {
            return Ok(unanswered.answered(Answer::Reject));
        };
        if let Some(answer) = choice(language, &typed) {
            return Ok(unanswered.answered(answer));
        }
    }
}

/// A yes or a no, where anything unclear is a no.
pub async fn confirm(question: &str) -> Result<bool> {
    let typed = read_line(format!("{question} [y/N]")).await?;
    Ok(typed.and_then(|typed| read_answer(Language::English, &typed)).unwrap_or(false))
}

fn choice(language: Language, typed: &str) -> Option<Answer> {
    let typed = typed.trim().to_lowercase();
    match read_answer(language, &typed) {
        Some(true) => Some(Answer::Once),
        Some(false) => Some(Answer::Reject),
        None if typed.is_empty() => Some(Answer::Reject),
        None => CHOICES.into_iter().find(|(key, ..)| *key == typed).map(|(.., answer)| answer),
    }
}

/// None at the end of the input.
async fn read_line(question: String) -> Result<Option<String>> {
    let question = format!("{} ", style(question).for_stderr().bold());
    let _ = io::stderr().write_all(question.as_bytes());
    let line = detached(|| io::stdin().lines().next().transpose());
    line.await?.host_context(|| "cannot read the answer")
}

/// Rejects a proposal whose prompt is abandoned, so that a cancelled call cannot be resumed.
struct Unanswered<'a>(Option<(&'a Host, &'a Proposal)>);

impl Unanswered<'_> {
    fn answered(&mut self, answer: Answer) -> Answer {
        self.0 = None;
        answer
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some((host, Proposal { id, sender, .. })) = self.0 {
            // This fails if it was answered elsewhere meanwhile, or has expired.
            let _ = host.governance().answer(id, sender, Answer::Reject, CHANNEL);
            host.sweep();
            let _ = writeln!(io::stderr());
        }
    }
}
