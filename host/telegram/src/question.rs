//! The message that asks: one screen of a review, with its buttons.

use neuron_host::policy::PROMPTS;
use neuron_host::{Answer, Extent, Review};
use serde_json::{Value, json};

use crate::MESSAGES;
use crate::memory::View;
use crate::wire::Button;

/// Telegram's limit is 4,096 characters. Counting UTF-16 units is never too few.
const MAX_MESSAGE_UNITS: usize = 4096;
/// The most of a message that the review takes. The rest is for explaining the answers.
const MAX_REVIEW_UNITS: usize = 3000;

pub(crate) struct Question {
    pub text: String,
    pub keyboard: Value,
    /// Whether the message holds every line of the review.
    pub is_complete: bool,
}

pub(crate) fn question(review: &Review, view: &View) -> Question {
    let (shown, is_complete) = summary(review);
    let title = PROMPTS.text(review.language, "prompt.title", &[]);
    let mut text = format!("{title} · {}\n{shown}", review.expiry());
    let button = |label: &str, button: Button| json!({ "text": label, "callback_data": button.data(&review.proposal.id, &review.version) });
    let answering = |answer| {
        let offer = review.offers.iter().find(|offer| offer.answer == answer);
        offer.map(|offer| button(&offer.label, Button::Answer(answer)))
    };
    let has_more = !review.whole && (!is_complete || review.has_more);
    let show_all = has_more.then(|| button(&review.say("choice.whole"), Button::ShowAll));

    let mut rows: Vec<Vec<Value>> = Vec::new();
    if let Some(answer) = view.confirming.filter(|answer| review.needs_confirming(*answer)) {
        text += &format!("\n⚠ {}", review.say("unseen.title"));
        // Put the confirmation elsewhere than Approve was, so that a double tap cannot reach it.
        rows.push(show_all.into_iter().chain(answering(Answer::Reject)).collect());
        rows.push(vec![button(&review.say("choice.unseen"), Button::Unseen(answer))]);
    } else {
        rows.push([Answer::Once, Answer::Reject].into_iter().filter_map(answering).collect());
        rows.extend(show_all.map(|button| vec![button]));
        let lasting =
            review.offers.iter().filter(|it| !matches!(it.answer, Answer::Once | Answer::Reject));
        let (listed, rest): (Vec<_>, Vec<_>) =
            lasting.partition(|offer| offer.is_primary != view.other_answers);
        for offer in listed {
            let meaning = match &*offer.detail {
                "" => String::new(),
                detail => format!("\n• {}: {detail}", offer.label),
            };
            // Offer a button only if its explanation fits in the message.
            if units(&text) + units(&meaning) <= MAX_MESSAGE_UNITS {
                text += &meaning;
                rows.push(vec![button(&offer.label, Button::Answer(offer.answer))]);
            }
        }
        if !rest.is_empty() {
            rows.push(vec![button(&review.say("choice.more"), Button::OtherAnswers)]);
        }
    }
    Question { text, keyboard: json!({ "inline_keyboard": rows }), is_complete }
}

/// As much of the review as a message holds, and whether that is all of it.
fn summary(review: &Review) -> (String, bool) {
    let screen = review.text(Extent::Screen);
    if units(&screen) <= MAX_REVIEW_UNITS {
        return (screen, !review.is_folded(Extent::Screen));
    }
    let mut text = review.text(Extent::Summary);
    if text.len() > MAX_REVIEW_UNITS {
        text.truncate(text.floor_char_boundary(MAX_REVIEW_UNITS));
        text += &format!("\n{}\n", MESSAGES.text(review.language, "cut", &[]));
    }
    (text, false)
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}
