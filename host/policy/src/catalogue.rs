//! Texts for people, in the instance's language.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use neuron_core::text::visible;
use neuron_core::{ErrorClass, yaml};

use crate::Language;

/// Approval prompts and summaries.
pub static PROMPTS: Catalogue = Catalogue::new(
    include_str!("../messages/prompts/en.yaml"),
    include_str!("../messages/prompts/it.yaml"),
    include_str!("../messages/prompts/tr.yaml"),
);

/// The wording of answers and grants.
pub static ANSWERS: Catalogue = Catalogue::new(
    include_str!("../messages/answers/en.yaml"),
    include_str!("../messages/answers/it.yaml"),
    include_str!("../messages/answers/tr.yaml"),
);

type Messages = BTreeMap<String, String>;

/// The messages of one area: a YAML file of `key: text` for each language, read on first use.
///
/// A key that a language lacks falls back to English, then to Italian, then to the key itself.
#[derive(Debug)]
pub struct Catalogue {
    sources: [&'static str; 3],
    parsed: [OnceLock<Messages>; 3],
}

impl Catalogue {
    /// A catalogue of these files. Check it in a test with [`Catalogue::faults`].
    pub const fn new(english: &'static str, italian: &'static str, turkish: &'static str) -> Self {
        Self { sources: [english, italian, turkish], parsed: [const { OnceLock::new() }; 3] }
    }

    /// The message with each `{name}` filled in. Invisible characters in the values are escaped.
    pub fn text(&self, language: Language, key: &str, values: &[(&str, &str)]) -> String {
        let mut text = String::new();
        let mut rest = self.template(language, key);
        // One pass, so that a value which looks like a placeholder stays as it is.
        while let Some((before, name, after)) = next_placeholder(rest) {
            text.push_str(before);
            match values.iter().find(|(known, _)| *known == name) {
                Some((_, value)) => text.push_str(&visible(value)),
                None => text.extend(["{", name, "}"]),
            }
            rest = after;
        }
        text + rest
    }

    /// Every message, placeholders unfilled, for a page that renders them itself.
    pub fn templates(&self, language: Language) -> BTreeMap<&str, &str> {
        let messages = fallbacks(language).into_iter().rev().flat_map(|each| self.messages(each));
        messages.map(|(key, text)| (key.as_str(), text.as_str())).collect()
    }

    /// Files that do not parse, keys that a language lacks, and placeholders that differ.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let reference = self.templates(Language::English);
        for &language in Language::ALL {
            faults.extend(self.parse(language).err().map(|error| error.message));
            for (key, expected) in &reference {
                match self.messages(language).get(*key) {
                    None => faults.push(format!("{language}: `{key}` is missing")),
                    Some(text) if placeholders(text) != placeholders(expected) => {
                        faults.push(format!("{language}: `{key}` has other placeholders"));
                    }
                    Some(_) => {}
                }
            }
        }
        faults
    }

    fn template<'a>(&'a self, language: Language, key: &'a str) -> &'a str {
        let found = fallbacks(language).into_iter().find_map(|each| self.messages(each).get(key));
        found.map_or(key, String::as_str)
    }

    fn messages(&self, language: Language) -> &Messages {
        self.parsed[language as usize].get_or_init(|| self.parse(language).unwrap_or_default())
    }

    fn parse(&self, language: Language) -> neuron_core::Result<Messages> {
        let source = self.sources[language as usize].as_bytes();
        let messages: Option<Messages> =
            yaml::parse(&format!("{language}.yaml"), source, ErrorClass::Host)?;
        Ok(messages.unwrap_or_default())
    }
}

/// Reads a typed yes or no, in `language` or in English.
pub fn read_answer(language: Language, typed: &str) -> Option<bool> {
    // Turkish capitalises `ı` as `I`, which lower-cases to `i`; the word lists hold both forms.
    let typed = typed.trim().trim_end_matches(['.', '!']).to_lowercase();
    let is_listed = |key| {
        let lists = [language, Language::English].map(|each| PROMPTS.template(each, key));
        lists.iter().flat_map(|list| list.split(' ')).any(|word| word == typed)
    };
    [("answer.yes", true), ("answer.no", false)]
        .into_iter()
        .find_map(|(key, answer)| is_listed(key).then_some(answer))
}

fn fallbacks(language: Language) -> [Language; 3] {
    [language, Language::English, Language::Italian]
}

fn next_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('{')?;
    let (name, after) = rest.split_once('}')?;
    Some((before, name, after))
}

fn placeholders(mut text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    while let Some((_, name, after)) = next_placeholder(text) {
        names.push(name);
        text = after;
    }
    names.sort_unstable();
    names
}
