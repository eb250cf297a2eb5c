//! Words to fields: braces, tildes, variables, substitutions, splitting and wildcards.

use super::state::CWD;
use super::{Walker, here_text};
use crate::budget::{ITEM_COST, Step};
use crate::marks::{CLASS, HOLE, HOLES, NEXT, STAR, globbed, hole_for};
use crate::path;
use crate::syntax::{Part, Word};

/// How much of `IFS` is read. A command that sets it is never literal.
const MAX_SEPARATOR_BYTES: usize = 16;

#[derive(Default)]
struct Fields {
    done: Vec<String>,
    current: Option<String>,
}

impl Fields {
    fn push(&mut self, c: char) {
        self.current.get_or_insert_default().push(c);
    }

    fn end(&mut self) {
        let Some(field) = self.current.take() else { return };
        // A `[` that nothing closes is text.
        let (closed, open) = field.split_at(field.rfind(']').unwrap_or(0));
        self.done.push(if open.contains(CLASS) {
            closed.to_owned() + &open.replace(CLASS, "[")
        } else {
            field
        });
    }

    fn quoted(&mut self, text: &str) {
        for (index, element) in text.split(NEXT).enumerate() {
            if index > 0 {
                self.end();
            }
            self.current.get_or_insert_default().push_str(element);
        }
    }

    fn split(&mut self, text: &str, separators: &str) {
        for c in text.chars() {
            if c == NEXT || separators.contains(c) { self.end() } else { self.push(globbed(c)) }
        }
    }
}

/// The variable that holds `$name`.
pub(super) fn holder(name: &str) -> &str {
    match name {
        "PWD" => CWD,
        "*" => "@",
        _ if name.parse::<usize>().is_ok_and(|position| position > 0) => "@",
        _ => name,
    }
}

impl Walker {
    pub(super) fn fields(&mut self, words: &[Word], input: &str) -> Step<Vec<String>> {
        let mut fields = Fields::default();
        for word in words {
            for parts in self.unbrace(word)? {
                self.budget.spend(ITEM_COST)?;
                self.expand(&parts, &mut fields, input)?;
                fields.end();
            }
        }
        Ok(fields.done)
    }

    /// One string, neither split nor matched, as in an assignment.
    pub(super) fn scalar(&mut self, word: &[Part], input: &str) -> Step<String> {
        let mut text = String::new();
        for (index, part) in word.iter().enumerate() {
            text += &self.value(part, index == 0, input)?;
        }
        Ok(text)
    }

    /// Every word that the braces in `word` make.
    fn unbrace<'w>(&mut self, word: &'w Word) -> Step<Vec<Vec<&'w Part>>> {
        let mut words = vec![Vec::new()];
        for part in word {
            self.budget.spend(words.len() * 8)?;
            let Part::Choice(choices) = part else {
                words.iter_mut().for_each(|word| word.push(part));
                continue;
            };
            let (heads, mut tails) = (std::mem::take(&mut words), Vec::new());
            for choice in choices {
                tails.extend(self.unbrace(choice)?);
            }
            for (head, tail) in
                heads.iter().flat_map(|head| tails.iter().map(move |tail| (head, tail)))
            {
                self.budget.spend((head.len() + tail.len()) * 8 + ITEM_COST)?;
                words.push([head.as_slice(), tail].concat());
            }
        }
        Ok(words)
    }

    fn expand(&mut self, parts: &[&Part], fields: &mut Fields, input: &str) -> Step<()> {
        for (index, part) in parts.iter().enumerate() {
            let text = self.value(part, index == 0, input)?;
            self.budget.spend(text.matches(NEXT).count() * ITEM_COST)?;
            match part {
                Part::Bare(_) => text.chars().for_each(|c| fields.push(globbed(c))),
                Part::Variable { quoted: false, .. } | Part::Output { quoted: false, .. } => {
                    let separators = self.state.value("IFS");
                    let separators =
                        &separators[..separators.floor_char_boundary(MAX_SEPARATOR_BYTES)];
                    self.budget
                        .spend(text.matches(|c| separators.contains(c)).count() * ITEM_COST)?;
                    fields.split(&text, separators);
                }
                // `declare a=(b c)` keeps its array in one argument.
                Part::Array(_) => fields.current.get_or_insert_default().push_str(&text),
                _ => fields.quoted(&text),
            }
        }
        Ok(())
    }

    fn value(&mut self, part: &Part, starts_word: bool, input: &str) -> Step<String> {
        let text = match part {
            Part::Bare(text) if starts_word => self.tilde(text),
            Part::Bare(text) | Part::Quoted(text) => text.clone(),
            Part::Variable { name, modifier, .. } => self.variable(name, modifier, input)?,
            Part::Output { commands, quoted } => {
                let printed = self.apart(|walker| walker.run(commands, input))?;
                self.expansion.is_guess |= !(*quoted && here_text::is_certain(commands, &printed));
                printed.trim_end_matches('\n').to_owned()
            }
            Part::ReadFrom(commands) => {
                let start = self.script.invocations.len();
                let output = self.apart(|walker| walker.run(commands, input))?;
                self.expansion.feeders.push(start..self.script.invocations.len());
                let pipe = format!("/dev/fd/{}", 63 + self.files.len());
                self.files.insert(pipe.clone(), output);
                pipe
            }
            Part::WriteTo(commands) => {
                self.expansion.readers.push(commands.clone());
                "/dev/fd/62".to_owned()
            }
            Part::Array(elements) => self.fields(elements, input)?.join(&NEXT.to_string()),
            Part::Choice(choices) => self.fields(choices, input).map(|_| HOLE.to_string())?,
            Part::Computed(inner) => {
                self.deeper(|walker| walker.scalar(inner, input)).map(|_| HOLE.to_string())?
            }
            Part::Pattern(inner) => {
                self.expansion.is_guess = true;
                self.deeper(|walker| walker.scalar(inner, input))?;
                STAR.to_string()
            }
        };
        self.budget.spend(text.len() + 8)?;
        self.expansion.is_guess |= text.contains(HOLES);
        Ok(text)
    }

    pub(super) fn tilde(&self, text: &str) -> String {
        match text.split_at(text.find('/').unwrap_or(text.len())) {
            ("~+", rest) => format!("{}{rest}", self.state.value(CWD)),
            ("~-", rest) => format!("{}{rest}", self.state.value("OLDPWD")),
            _ => path::expand_tilde(text, &self.state.value("HOME")),
        }
    }

    fn variable(&mut self, name: &str, modifier: &Word, input: &str) -> Step<String> {
        let whole = self.state.value(holder(name));
        self.budget.spend(whole.len())?;
        self.expansion.is_guess |= !modifier.is_empty()
            || self.state.get(holder(name)).is_some_and(|variable| variable.is_guess);
        let element =
            |index| whole.split(NEXT).nth(index).map_or_else(|| hole_for(&whole), str::to_owned);
        let value = match name.parse::<usize>() {
            Ok(position) => element(position.saturating_sub(1)),
            Err(_) if holder(name) == "@" => whole.to_string(),
            Err(_) => element(0),
        };
        let modifier = self.deeper(|walker| walker.scalar(modifier, input))?;
        let operator = modifier.strip_prefix(':').unwrap_or(&modifier);
        let index = modifier.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        Ok(match (index, operator.strip_prefix(['-', '='])) {
            (Some("@" | "*"), _) => whole.to_string(),
            (Some(index), _) => index.parse().map_or_else(|_| hole_for(&whole), element),
            (_, Some(default)) if value.is_empty() || value == HOLE.to_string() => {
                self.tilde(default)
            }
            (_, Some(_)) => value,
            _ if modifier.is_empty() || modifier == "%/" || operator.starts_with('?') => value,
            _ => hole_for(&value),
        })
    }
}
