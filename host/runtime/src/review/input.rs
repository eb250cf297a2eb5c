//! What a person is shown of a call's input: all of it, with its secrets masked until they ask.

use neuron_core::Json;
use neuron_core::text::visible;
use neuron_policy::display_input;
use serde_json::Value;

use super::Draft;
use super::display::{Section, SectionKind, Tone};

impl Draft<'_> {
    /// Adds a section for the JSON text `input`, and returns the input as it is shown.
    pub(super) fn add_input(&mut self, title: String, input: &str) -> Json {
        let (shown, masked) = display_input(input, !self.whole);
        // Escaping can make two keys alike, which is no longer JSON.
        let shown = Json::parse(&*shown).unwrap_or_else(|_| Value::from(shown).into());
        // Skip an empty input. The second form is a script's with no arguments and no standard
        // input.
        if ["{}", r#"{"stdin":null}"#].contains(&shown.text()) {
            return shown;
        }
        let mut section = Section::new(SectionKind::Input, title).with_text(fields(&shown), None);
        if masked > 0 {
            self.has_more = true;
            section.notes.push(Tone::Warn.line(self.words.count("input.masked", masked)));
            self.hidden.push(self.words.count("hidden.masked", masked));
        }
        self.display.sections.push(section);
        shown
    }
}

/// A line for each field. A text of several lines follows its name, indented.
fn fields(input: &Json) -> String {
    if !input.is_object() {
        return input.text().to_owned();
    }
    let mut text = String::new();
    input.members(|name, value| {
        let is_word = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        let name = if is_word { name.to_owned() } else { Value::from(visible(name)).to_string() };
        match serde_json::from_str::<String>(value).ok().filter(|value| value.contains('\n')) {
            Some(lines) => text.extend([&*name, ":\n    ", &lines.replace('\n', "\n    "), "\n"]),
            None => text.extend([&*name, ": ", value, "\n"]),
        }
    });
    text.pop();
    text
}
