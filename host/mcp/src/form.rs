//! The form that puts a review to a person, and what their reply to it means.

use std::fmt;

use neuron_host::policy::PROMPTS;
use neuron_host::{Answer, Extent, REVIEW_MESSAGES, Review, Seen};
use rmcp::model::{ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction};
use serde::Deserialize;
use serde_json::json;

const ANSWER_FIELD: &str = "answer";
const UNSEEN_FIELD: &str = "unseen";
/// The choices that decide nothing, and lead to another form.
const SHOW_MORE: &str = "show_more";
const SHOW_SUMMARY: &str = "show_summary";
/// The most of a review that one form holds.
const PAGE_BYTES: usize = 64 << 10;

/// What a form showed. Its text is part of the state that a repeated call brings back.
#[derive(Clone)]
pub(crate) struct Shown {
    version: String,
    /// 0 for the summary, and from 1 the pages of the whole review.
    page: usize,
    /// Only the summary and the last page take a yes.
    takes_yes: bool,
}

/// What a person's reply asks for.
pub(crate) enum Reply {
    Decide(Answer, Seen),
    /// The form of this page.
    Show(usize),
}

/// The form of `page`, for which `review` is whole unless the page is 0. It has no default answer,
/// since a client could accept that without its person.
pub(crate) fn form(review: &Review, page: usize) -> (ElicitRequest, Shown) {
    let text = review.text(if review.whole { Extent::All } else { Extent::Screen });
    let pages = pages(&text);
    let number = page.clamp(1, pages.len());
    let takes_yes = !review.whole || number == pages.len();
    let mut message = format!("{}\n{}", pages[number - 1], review.expiry());
    if pages.len() > 1 {
        let (number, count) = (number.to_string(), pages.len().to_string());
        let values = [("number", &*number), ("count", &*count)];
        message += &format!("\n{}", REVIEW_MESSAGES.text(review.language, "page", &values));
    }

    let mut choices = Vec::new();
    for offer in review.offers.iter().filter(|it| takes_yes || it.answer == Answer::Reject) {
        choices.push((json!(offer.answer), offer.label.clone()));
        if offer.is_primary && !offer.detail.is_empty() {
            message += &format!("\n• {}: {}", offer.label, offer.detail);
        } else if let Some((_, label)) = choices.last_mut().filter(|_| !offer.detail.is_empty()) {
            *label += &format!(": {}", offer.detail);
        }
    }
    let has_more = review.has_more || review.is_folded(Extent::Screen);
    if !takes_yes {
        choices.insert(0, (json!(SHOW_MORE), review.say("choice.next_page")));
        choices.push((json!(SHOW_SUMMARY), review.say("choice.summary")));
    } else if !review.whole && has_more {
        choices.push((json!(SHOW_MORE), review.say("choice.whole")));
    }
    let (answers, names): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    // `enumNames` is the one way to label choices that every revision has.
    let mut fields = json!({ ANSWER_FIELD: {
        "type": "string",
        "title": PROMPTS.text(review.language, "prompt.title", &[]),
        "enum": answers,
        "enumNames": names,
    } });
    if takes_yes && !review.hidden.is_empty() {
        fields[UNSEEN_FIELD] = json!({
            "type": "boolean",
            "title": review.say("choice.unseen"),
            "description": review.hidden.join("; "),
            "default": false,
        });
    }
    let schema = json!({ "type": "object", "properties": fields, "required": [ANSWER_FIELD] });
    let requested_schema = serde_json::from_value(schema).expect("a valid form");
    let params =
        ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    let page = if review.whole { number } else { 0 };
    (ElicitRequest::new(params), Shown { version: review.version.clone(), page, takes_yes })
}

impl Shown {
    pub fn parse(text: &str) -> Option<Self> {
        let [version, page, takes_yes] = text.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (page, takes_yes) = (page.parse().ok()?, takes_yes.parse().ok()?);
        Some(Self { version: version.to_owned(), page, takes_yes })
    }

    /// What was chosen in the form. Nothing else decides a proposal, since some clients accept or
    /// decline a question without showing it.
    pub fn reply(&self, response: &ElicitResult) -> Option<Reply> {
        let is_accepted = matches!(response.action, ElicitationAction::Accept);
        let content = response.content.as_ref().filter(|_| is_accepted)?;
        let answer = match content.get(ANSWER_FIELD)? {
            chosen if chosen == SHOW_MORE => return Some(Reply::Show(self.page + 1)),
            chosen if chosen == SHOW_SUMMARY => return Some(Reply::Show(0)),
            chosen => Answer::deserialize(chosen).ok()?,
        };
        let unseen = content.get(UNSEEN_FIELD).is_some_and(|ticked| ticked == true);
        let seen = Seen { version: Some(self.version.clone()), unseen };
        (self.takes_yes || answer == Answer::Reject).then_some(Reply::Decide(answer, seen))
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.version, self.page, self.takes_yes)
    }
}

/// At least one page. A page ends with a line where it can.
fn pages(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE_BYTES {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let (page, rest) = text.split_at(text[..most].rfind('\n').map_or(most, |at| at + 1));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}
