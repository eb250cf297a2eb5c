//! The words and amounts of a review, in the instance's language.

use neuron_core::text::excerpt;
use neuron_policy::{Catalogue, Language, PROMPTS};

/// What a review says, and the labels of the steps around an answer.
pub static REVIEW_MESSAGES: Catalogue = Catalogue::new(
    include_str!("../../messages/en.yaml"),
    include_str!("../../messages/it.yaml"),
    include_str!("../../messages/tr.yaml"),
);

/// How many items a line names before it counts the rest.
const MAX_NAMED: usize = 3;
/// The most of one item that such a line shows.
const MAX_ITEM_CHARS: usize = 120;

#[derive(Clone, Copy)]
pub(super) struct Words(pub Language);

impl Words {
    pub fn say(self, key: &str) -> String {
        self.fill(key, &[])
    }

    pub fn fill(self, key: &str, values: &[(&str, &str)]) -> String {
        REVIEW_MESSAGES.text(self.0, key, values)
    }

    pub fn count(self, key: &str, count: usize) -> String {
        self.fill(key, &[("count", &self.number(count))])
    }

    pub fn prompt(self, key: &str) -> String {
        PROMPTS.text(self.0, key, &[])
    }

    /// The message `key`, with the first few of `items` as its `{list}`.
    pub fn list(self, key: &str, items: &[String]) -> String {
        self.fill(key, &[("list", &self.first_few(items))])
    }

    pub fn first_few(self, items: &[String]) -> String {
        let named = items.iter().take(MAX_NAMED).map(|item| excerpt(item, MAX_ITEM_CHARS));
        let shown = named.collect::<Vec<_>>().join(", ");
        match items.len().saturating_sub(MAX_NAMED) {
            0 => shown,
            rest => {
                let values = [("shown", &*shown), ("count", &*self.number(rest))];
                PROMPTS.text(self.0, "summary.more", &values)
            }
        }
    }

    pub fn number(self, number: usize) -> String {
        match number {
            0..1000 => number.to_string(),
            _ => {
                let (thousands, separator) = (number / 1000, self.say("number.thousands"));
                format!("{}{separator}{:03}", self.number(thousands), number % 1000)
            }
        }
    }

    pub fn bytes(self, bytes: u64) -> String {
        let power = (bytes.max(1).ilog2() / 10).min(4);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
        let amount = bytes as f64 / 1024_f64.powi(power.cast_signed());
        let amount = format!("{amount:.*}", usize::from(power > 0));
        format!("{} {unit}", amount.replace('.', &self.say("number.decimal")))
    }
}
