//! Asks the person at the terminal.

use std::io::{self, IsTerminal, Write};

use console::{Style, style};
use neuron_core::Context;
use neuron_host::policy::{Language, PROMPTS, read_answer};
use neuron_host::{
    Answer, CallResult, Caller, Error, ErrorClass, Offer, Proposal, REVIEW_MESSAGES, Result,
    Review, Seen,
};

use crate::output::proposal;
use crate::session::Session;

/// The other answers are numbered. No key is a yes or a no of any language but its own.
const KEYS: [(&str, Answer); 5] = [
    ("y", Answer::Once),
    ("t", Answer::Batch),
    ("a", Answer::Always),
    ("n", Answer::Reject),
    ("x", Answer::Never),
];
const SHOW_ALL: &str = "d";
const MORE_ANSWERS: &str = "m";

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
        let (answer, seen) = asked.clone().unwrap_or((Answer::Reject, Seen::default()));
        let requester = operator.acting_for(sender)?;
        let answered = match requester.having_seen(seen).answer(id, answer).await {
            Err(Error { class: ErrorClass::Conflict, message, .. }) => {
                session.output.warn(&message);
                continue;
            }
            // Code that waits goes on after a no, and after an answer on another channel.
            closed @ (Ok(None) | Err(Error { class: ErrorClass::Approval, .. })) => {
                requester.follow(id).await?.map_or(closed, |result| Ok(Some(result)))
            }
            answered => answered,
        };
        let rejected = Error::new(ErrorClass::Approval, format!("proposal `{id}` was rejected"));
        result = asked.and(answered)?.ok_or(rejected)?;
    }
    Ok(result)
}

/// Shows a proposal, and reads the answer to what was shown.
pub async fn ask(
    session: &Session,
    operator: &Caller,
    proposal: &Proposal,
) -> Result<(Answer, Seen)> {
    let show = async |whole| {
        let review = operator.review_as(&proposal.id, None, whole).await?;
        session.output.aside(&proposal::review(&review, &Style::new().for_stderr()));
        Ok::<_, Error>(review)
    };
    let (mut review, mut lists_all) = (show(session.output.is_full()).await?, false);
    loop {
        session.output.aside(&menu(&review, lists_all));
        let question = PROMPTS.text(review.language, "prompt.question", &[]);
        let typed = read_line(session, question).await?.unwrap_or_default().trim().to_lowercase();
        match choice(&review, &typed, lists_all) {
            // A refusal is valid whatever the person has seen of the review.
            Some(Answer::Reject) => return Ok((Answer::Reject, Seen::default())),
            Some(answer) if !review.needs_confirming(answer) => {
                return Ok((answer, Seen::of(&review)));
            }
            Some(answer) => {
                if confirm_unseen(session, &review).await? {
                    return Ok((answer, Seen { unseen: true, ..Seen::of(&review) }));
                }
            }
            None if typed == SHOW_ALL => review = show(true).await?,
            None => lists_all |= typed == MORE_ANSWERS,
        }
    }
}

/// It takes a word of its own, so that a second `y` does not do.
async fn confirm_unseen(session: &Session, review: &Review) -> Result<bool> {
    session.output.warn(format!("{}:\n{}", review.say("unseen.title"), review.hidden.join("\n")));
    let word = review.say("unseen.word");
    let question = REVIEW_MESSAGES.text(review.language, "unseen.question", &[("word", &word)]);
    Ok(read_line(session, question).await?.is_some_and(|typed| typed.trim().to_lowercase() == word))
}

/// The answers that are listed, each with its key.
fn keyed(review: &Review, lists_all: bool) -> impl Iterator<Item = (String, &Offer)> {
    let mut numbers = 1..;
    let mut offers = Vec::from_iter(&review.offers);
    offers.sort_by_key(|offer| !offer.is_primary);
    let keyed = offers.into_iter().map(move |offer| {
        let key = KEYS.iter().find(|(_, answer)| *answer == offer.answer);
        let number = || numbers.next().unwrap_or(0_usize).to_string();
        (key.map(|(key, _)| (*key).to_owned()).unwrap_or_else(number), offer)
    });
    keyed.filter(move |(_, offer)| lists_all || offer.is_primary)
}

/// An answer that lasts has a line of its own, which says what it covers.
fn menu(review: &Review, lists_all: bool) -> String {
    let (mut lines, mut short) = (String::new(), Vec::new());
    for (key, Offer { label, detail, .. }) in keyed(review, lists_all) {
        match detail.is_empty() {
            true => short.push(format!("[{key}] {label}")),
            false => lines += &format!("\n[{key}] {label}: {}", style(detail).for_stderr().dim()),
        }
    }
    let has_more = !lists_all && review.offers.iter().any(|offer| !offer.is_primary);
    let others =
        [(!review.whole, SHOW_ALL, "choice.whole"), (has_more, MORE_ANSWERS, "choice.more")];
    for (_, key, label) in others.into_iter().filter(|(is_offered, ..)| *is_offered) {
        short.push(format!("[{key}] {}", review.say(label)));
    }
    format!("\n{}{lines}", short.join("  "))
}

/// A yes or a no, where anything unclear is a no.
pub async fn confirm(session: &Session, question: &str) -> Result<bool> {
    let typed = read_line(session, format!("{question} [y/N]")).await?;
    Ok(typed.and_then(|typed| read_answer(Language::English, &typed)).unwrap_or(false))
}

/// A letter works whether or not its answer is listed; a number only if it is.
fn choice(review: &Review, typed: &str, lists_all: bool) -> Option<Answer> {
    match read_answer(review.language, typed) {
        Some(true) => Some(Answer::Once),
        Some(false) => Some(Answer::Reject),
        None if typed.is_empty() => Some(Answer::Reject),
        None => keyed(review, lists_all || typed.parse::<usize>().is_err())
            .find_map(|(key, offer)| (key == typed).then_some(offer.answer)),
    }
}

/// None at the end of the input.
async fn read_line(session: &Session, question: String) -> Result<Option<String>> {
    let question = format!("{} ", style(question).for_stderr().bold());
    let _ = io::stderr().write_all(question.as_bytes());
    let line = session.detached(|| io::stdin().lines().next().transpose()).await;
    line.inspect_err(|_| drop(writeln!(io::stderr())))?.host_context(|| "cannot read the answer")
}
