//! Asks the person at the terminal.

use std::io::{self, IsTerminal, Write};

use console::{Style, style};
use neuron_core::Context;
use neuron_host::policy::{Language, PROMPTS, read_answer};
use neuron_host::{Answer, CallResult, Caller, Error, ErrorClass, Proposal, Result};

use crate::output::proposal;
use crate::session::Session;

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
pub async fn settle(
    session: &Session,
    operator: &Caller,
    mut result: CallResult,
) -> Result<CallResult> {
    while let Some(pending) = result.proposal.as_ref().filter(|_| is_attended()) {
        let Proposal { id, sender, .. } = &pending.proposal;
        // An interrupted prompt is a refusal, so that a cancelled call cannot be resumed.
        let asked = ask(session, operator, &pending.proposal).await;
        let answer = *asked.as_ref().unwrap_or(&Answer::Reject);
        let answered = operator.acting_for(sender)?.answer(id, answer).await;
        let rejected = Error::new(ErrorClass::Approval, format!("proposal `{id}` was rejected"));
        result = asked.and(answered)?.ok_or(rejected)?;
    }
    Ok(result)
}

/// Shows a proposal and reads the answer.
pub async fn ask(session: &Session, operator: &Caller, proposal: &Proposal) -> Result<Answer> {
    let (language, output) = (operator.language().await?, &session.output);
    let review = operator.review(&proposal.id, None).await?;
    let label = |key| PROMPTS.text(language, key, &[]);
    let menu = CHOICES.map(|(key, text, _)| format!("[{key}] {}", label(text))).join("  ");
    output.aside(&proposal::review(&review, language, &Style::new().for_stderr()));
    loop {
        output.aside(&format!("\n{menu}"));
        let Some(typed) = read_line(session, label("prompt.question")).await? else {
            return Ok(Answer::Reject);
        };
        if let Some(answer) = choice(language, &typed) {
            return Ok(answer);
        }
    }
}

/// A yes or a no, where anything unclear is a no.
pub async fn confirm(session: &Session, question: &str) -> Result<bool> {
    let typed = read_line(session, format!("{question} [y/N]")).await?;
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
async fn read_line(session: &Session, question: String) -> Result<Option<String>> {
    let question = format!("{} ", style(question).for_stderr().bold());
    let _ = io::stderr().write_all(question.as_bytes());
    let line = session.detached(|| io::stdin().lines().next().transpose()).await;
    line.inspect_err(|_| drop(writeln!(io::stderr())))?.host_context(|| "cannot read the answer")
}
