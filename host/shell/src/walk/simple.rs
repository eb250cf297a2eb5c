//! One command as written: its assignments, words and redirections.

use std::ops::Range;
use std::rc::Rc;

use super::Walker;
use super::call::Setting;
use super::expand::holder;
use super::state::{CWD, MAX_VALUES};
use crate::budget::{ITEM_COST, Step};
use crate::marks::{DOWNLOAD, HOLE, listed};
use crate::programs::touches::{Touch, Usage};
use crate::syntax::{Node, Part, Redirect, RedirectKind, Simple, Word};

/// Writing to these stores nothing.
const STREAMS: &str = "/dev/null /dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2 /dev/fd/62";

#[derive(Default)]
pub(super) struct Expansion {
    /// A value was unknown, or only likely.
    pub(super) is_guess: bool,
    /// The invocations inside each `<(…)`.
    pub(super) feeders: Vec<Range<usize>>,
    /// The commands inside each `>(…)`, which wait for the command's output.
    pub(super) readers: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Redirections {
    touches: Vec<Touch>,
    input: Option<String>,
    output: Option<Touch>,
}

impl Redirections {
    fn write_a_file(&self) -> bool {
        self.touches.iter().any(|touch| touch.usage != Usage::Name && !listed(STREAMS, &touch.path))
    }
}

impl Walker {
    pub(super) fn simple(&mut self, simple: &Simple, input: &str) -> Step<String> {
        let values = simple.assignments.iter().map(|assignment| &assignment.value);
        let words = values
            .chain(&simple.words)
            .chain(simple.redirects.iter().map(|redirect| &redirect.target));
        self.for_each_value(words, input, |walker| {
            let words = walker.fields(&simple.words, input)?;
            let redirections = walker.redirections(&simple.redirects, input)?;
            let before = walker.state.clone();
            for assignment in &simple.assignments {
                let mut value = walker.scalar(&assignment.value, input)?;
                if assignment.appends {
                    walker.expansion.is_guess = true;
                    value.insert_str(0, &walker.state.value(&assignment.name));
                }
                walker.assign(&assignment.name, &value, walker.expansion.is_guess)?;
            }
            let first = walker.script.invocations.len();
            let setting = Setting {
                input: redirections.input.as_deref().unwrap_or(input),
                is_certain: !walker.expansion.is_guess,
                is_plain: simple.assignments.is_empty() && !redirections.write_a_file(),
                is_wrapped: false,
            };
            if words.is_empty() && !simple.redirects.is_empty() {
                walker.record("", &[], &setting)?;
            }
            let output = walker.call(&words, &setting)?;
            if !words.is_empty() {
                for assignment in &simple.assignments {
                    walker.state.restore(&assignment.name, &before);
                }
            }
            walker.finish(first, redirections, output)
        })
    }

    /// The redirections of a compound command are recorded as an invocation without a program.
    pub(super) fn redirected(
        &mut self,
        inner: &Node,
        redirects: &[Redirect],
        input: &str,
    ) -> Step<String> {
        self.for_each_value(redirects.iter().map(|redirect| &redirect.target), input, |walker| {
            let redirections = walker.redirections(redirects, input)?;
            let (first, input) =
                (walker.script.invocations.len(), redirections.input.as_deref().unwrap_or(input));
            let setting = Setting {
                input,
                is_certain: !walker.expansion.is_guess,
                is_plain: !redirections.write_a_file(),
                is_wrapped: false,
            };
            walker.record("", &[], &setting)?;
            let output = walker.deeper(|walker| walker.run(inner, input))?;
            walker.finish(first, redirections, output)
        })
    }

    /// The fields of words that belong to no command, under every value of their variables.
    pub(super) fn loose_words(&mut self, words: &[Word], input: &str) -> Step<Vec<String>> {
        let mut fields = Vec::new();
        self.for_each_value(words, input, |walker| {
            fields.extend(walker.fields(words, input)?);
            Ok(String::new())
        })?;
        Ok(fields)
    }

    /// Walks once for each combination of values of the working directory and the variables in `words`.
    fn for_each_value<'w>(
        &mut self,
        words: impl IntoIterator<Item = &'w Word>,
        input: &str,
        mut walk: impl FnMut(&mut Self) -> Step<String>,
    ) -> Step<String> {
        let mut names = vec![CWD, "HOME", "IFS"];
        words.into_iter().for_each(|word| mentioned(word, &mut names));
        self.budget.spend(names.len() * 8)?;
        names.sort_unstable();
        names.dedup();
        let start = self.state.clone();
        let varying: Vec<_> = names
            .iter()
            .filter_map(|&name| {
                Some((name, start.get(name).filter(|variable| variable.values.len() > 1)?))
            })
            .collect();
        let counts = || varying.iter().map(|(_, variable)| variable.values.len());
        let combinations = counts().fold(1, usize::saturating_mul);
        let tries = match combinations {
            _ if self.budget.is_low() => 1,
            ..=MAX_VALUES => combinations,
            // With too many combinations, try each value at least once.
            _ => counts().max().unwrap_or(1),
        };
        let is_exhaustive = tries == combinations;
        self.script.is_opaque |= !is_exhaustive;

        let (mut output, mut ends) = (String::new(), None::<super::State>);
        for combination in 0..tries {
            self.budget.spend(2 * ITEM_COST + start.weight() + input.len())?;
            self.state = start.clone();
            let mut digits = combination;
            for (name, variable) in &varying {
                self.state.set_any(
                    name,
                    [variable.values[digits % variable.values.len()].clone()],
                    variable.is_guess,
                );
                digits /= if is_exhaustive { variable.values.len() } else { 1 };
            }
            let outer = std::mem::take(&mut self.expansion);
            let printed = walk(self)?;
            let expansion = std::mem::replace(&mut self.expansion, outer);
            self.script.is_opaque |= expansion.is_guess;
            for reader in expansion.readers {
                self.apart(|walker| walker.run(&reader, &printed))?;
            }
            output += &printed;
            match &mut ends {
                Some(ends) => ends.merge(&self.state, &mut self.budget)?,
                None => ends = Some(self.state.clone()),
            }
        }
        self.state = ends.unwrap_or(start);
        Ok(output)
    }

    fn redirections(&mut self, redirects: &[Redirect], input: &str) -> Step<Redirections> {
        let mut all = Redirections::default();
        for Redirect { kind, is_standard, target } in redirects {
            if *kind == RedirectKind::Text {
                // On another descriptor too: a later `<&3` may hand it to the command.
                all.input = Some(self.scalar(target, input)?);
                continue;
            }
            for file in self.fields(std::slice::from_ref(target), input)? {
                let usage = match kind {
                    RedirectKind::Duplicate
                        if file.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit()) =>
                    {
                        continue;
                    }
                    RedirectKind::Read => Usage::Name,
                    RedirectKind::Append => Usage::Append,
                    _ => Usage::Overwrite,
                };
                let touch = self.touch(&file, usage)?;
                if touch.path.starts_with("/dev/tcp/") || touch.path.starts_with("/dev/udp/") {
                    all.input = Some(DOWNLOAD.to_string());
                } else if *is_standard && usage == Usage::Name {
                    all.input =
                        Some(self.contents(&touch.path)?.unwrap_or_else(|| HOLE.to_string()));
                } else if *is_standard {
                    all.output = Some(touch.clone());
                }
                all.touches.extend(self.through_link(&touch)?);
                all.touches.push(touch);
            }
        }
        Ok(all)
    }

    /// Gives the invocation at `first` its redirections and process substitutions. Returns what is still printed.
    fn finish(&mut self, first: usize, redirections: Redirections, output: String) -> Step<String> {
        if let Some(invocation) = self.script.invocations.get_mut(first) {
            invocation.touches.extend(redirections.touches);
        }
        for feeders in std::mem::take(&mut self.expansion.feeders) {
            self.connect(feeders, first)?;
        }
        let own = first..self.script.invocations.len();
        for reader in std::mem::take(&mut self.expansion.readers) {
            self.apart(|walker| walker.run(&reader, &output))?;
        }
        if own.end < self.script.invocations.len() {
            self.connect(own.clone(), own.end)?;
        }
        match redirections.output.filter(|file| !listed("/dev/stdout /dev/fd/1", &file.path)) {
            Some(file) => self.write(&file, &output).map(|()| String::new()),
            None => Ok(output),
        }
    }

    /// What the command has put in a file, if anything.
    pub(super) fn contents(&mut self, path: &str) -> Step<Option<String>> {
        let contents = self.files.get(path);
        self.budget.spend(contents.map_or(0, String::len))?;
        Ok(contents.cloned())
    }

    pub(super) fn write(&mut self, file: &Touch, text: &str) -> Step<()> {
        self.budget.spend(text.len())?;
        if !listed(STREAMS, &file.path) {
            let contents = self.files.entry(file.path.clone()).or_default();
            // Under a condition the old contents may stay, so both are kept.
            if file.usage != Usage::Append && self.conditions == 0 {
                contents.clear();
            }
            contents.push_str(text);
        }
        Ok(())
    }
}

fn mentioned<'w>(word: &'w Word, names: &mut Vec<&'w str>) {
    for part in word {
        match part {
            Part::Variable { name, modifier, .. } => {
                names.push(holder(name));
                mentioned(modifier, names);
            }
            Part::Choice(words) | Part::Array(words) => {
                words.iter().for_each(|word| mentioned(word, names))
            }
            _ => {}
        }
    }
}
