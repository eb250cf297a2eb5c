//! What a person is shown of a script, or of a neuron against the version that is installed now.

use std::collections::BTreeSet;

use neuron_core::{BODY_WASM, Bundle, DERIVED, FIXTURES, MANIFEST, Manifest, Result, text};
use neuron_files::{Change, is_text};
use neuron_registry::Installed;
use serde_json::{Value, json};

use super::Draft;
use super::changes::{self, lines};
use super::display::{Section, SectionKind, Tone};
use crate::pipeline::sources;

/// How the names of the encodings begin in which ASCII text means what it seems to.
const PLAIN_ENCODINGS: &[&str] =
    &["utf-8", "utf8", "ascii", "us-ascii", "latin", "iso-8859", "iso8859", "cp125", "windows-125"];

impl Draft<'_> {
    /// Adds the files that a script's proposal stored as text.
    pub(super) fn add_script(&mut self, sources: &Value) {
        for (name, source) in sources.as_object().into_iter().flatten() {
            let source = source.as_str().unwrap_or_default();
            let section = self.source(name, source.as_bytes());
            self.check_readable(section, source.as_bytes());
        }
    }

    /// Adds an install, and brings `preview` up to date with what is installed now.
    pub(super) fn add_install(&mut self, bundle: &Bundle, preview: &mut Value) -> Result<()> {
        let (registry, words) = (&self.host.0.registry, self.words);
        let install = registry.preview(bundle)?;
        let installed = install.previous.as_ref().map(|_| registry.source(&install.name));
        let installed = installed.transpose()?;
        self.replaces = installed.as_ref().map(Bundle::digest);
        // A proposal about the packages comes before the install's, and names no replaced version.
        let as_proposed = preview.get("install").map(|it| &it["previous"]["digest"]);
        self.is_overtaken = as_proposed.is_some_and(|digest| json!(self.replaces) != *digest);
        if self.is_overtaken {
            self.display.summary.push(Tone::Bad.line(words.say("install.overtaken")));
        }
        match &installed {
            Some(installed) => self.add_replacement(&install, bundle, installed)?,
            None => {
                let version = words.fill("install.new", &[("version", &install.version)]);
                self.display.summary.push(Tone::Plain.line(version));
                for name in in_reading_order(bundle.files().keys()) {
                    let bytes = bundle.file(name).unwrap_or_default();
                    self.check_readable(self.source(name, bytes), bytes);
                }
            }
        }
        (preview["install"], preview["sources"]) = (json!(install), sources::of_neuron(bundle));
        Ok(())
    }

    fn add_replacement(&mut self, install: &Installed, new: &Bundle, old: &Bundle) -> Result<()> {
        let (words, before, after) = (self.words, old.manifest()?, new.manifest()?);
        let installed = before.version.to_string();
        let versions = [("version", &*install.version), ("installed", &*installed)];
        let only_in = |one: &Manifest, other: &Manifest| {
            let other = declared(other);
            Vec::from_iter(declared(one).into_iter().filter(|it| !other.contains(it)))
        };
        let (gained, lost) = (only_in(&after, &before), only_in(&before, &after));
        let names = in_reading_order(new.files().keys().chain(old.files().keys()));
        let changed = names.iter().filter(|name| old.file(name) != new.file(name));
        let changed: Vec<_> = changed.map(|name| (*name).to_owned()).collect();

        let summary = &mut self.display.summary;
        summary.push(Tone::Warn.line(words.fill("install.replaces", &versions)));
        summary.push(match gained.is_empty() {
            true => Tone::Plain.line(words.say("install.gains_nothing")),
            false => Tone::Bad.line(words.fill("install.gains", &[("list", &gained.join(", "))])),
        });
        for (key, items) in [("install.loses", &lost), ("install.files", &changed)] {
            summary.extend((!items.is_empty()).then(|| Tone::Plain.line(words.list(key, items))));
        }
        for name in &changed {
            let (was, is) = (old.file(name), new.file(name));
            let mut section = self.source(name, is.unwrap_or_default());
            if [was, is].into_iter().flatten().all(|bytes| !is_binary(name, bytes)) {
                let diff = changes::section(&Change::between(name, was, is), words);
                (section.amounts, section.blocks) = (diff.amounts, diff.blocks);
                section.notes.extend(diff.notes);
            }
            section.labels = vec![Tone::Warn.line(words.say(match (was, is) {
                (None, _) => "action.create",
                (_, None) => "action.remove",
                _ => "source.changed",
            }))];
            match is {
                Some(bytes) => self.check_readable(section, bytes),
                None => self.display.sections.push(section),
            }
        }
        // The diff leaves out the lines and the files that stay the same.
        self.has_more = true;
        if self.whole {
            let files = names.into_iter().filter_map(|name| Some((name, new.file(name)?)));
            let sections: Vec<_> = files.map(|(name, bytes)| self.source(name, bytes)).collect();
            self.display.sections.extend(sections);
        }
        Ok(())
    }

    fn source(&self, name: &str, bytes: &[u8]) -> Section {
        let (mut section, words) = (Section::new(SectionKind::Source, name), self.words);
        if is_binary(name, bytes) {
            section.amounts = words.bytes(bytes.len() as u64);
            section.notes.push(match is_fixture(name) {
                true => Tone::Plain.line(words.say("gap.binary")),
                false => Tone::Warn.line(words.say("gap.unreadable")),
            });
            return section;
        }
        if text::decode(bytes).is_err() {
            section.notes.push(Tone::Warn.line(words.say("source.escaped")));
        }
        if let Some(coding) = odd_coding(name, bytes) {
            section.notes.push(Tone::Warn.line(words.fill("source.coding", &[("name", &coding)])));
        }
        let source = text::source(bytes).replace("\r\n", "\n");
        section.with_text(lines(&source).collect::<Vec<_>>().join("\n"), Some(1))
    }

    /// Adds the section of a file that a yes lets run, and notes if nobody can read that file.
    fn check_readable(&mut self, section: Section, bytes: &[u8]) {
        let name = &section.name;
        if !is_fixture(name) && (is_binary(name, bytes) || odd_coding(name, bytes).is_some()) {
            self.hidden.push(self.words.list("hidden.unreadable", std::slice::from_ref(name)));
        }
        self.display.sections.push(section);
    }
}

fn declared(manifest: &Manifest) -> Vec<String> {
    let callees = manifest.may_call.iter().map(|name| format!("tool:{name}"));
    manifest.capabilities.iter().map(ToString::to_string).chain(callees).collect()
}

fn in_reading_order<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut names = Vec::from_iter(names.map(String::as_str).collect::<BTreeSet<_>>());
    names.sort_by_key(|name| {
        (!name.starts_with("body."), *name != MANIFEST, is_fixture(name), *name == DERIVED)
    });
    names
}

fn is_fixture(name: &str) -> bool {
    name.split('/').next() == Some(FIXTURES)
}

/// Source is always shown, whatever bytes it holds.
fn is_binary(name: &str, bytes: &[u8]) -> bool {
    name == BODY_WASM || (is_fixture(name) && !is_text(bytes))
}

/// The encoding that a source declares, if it is one such as UTF-7, where a comment can hold code.
fn odd_coding(name: &str, bytes: &[u8]) -> Option<String> {
    let source = (!is_fixture(name) && !name.ends_with(".yaml")).then(|| text::source(bytes))?;
    let comments = lines(&source).take(2).filter(|line| line.trim_start().starts_with('#'));
    let mut declarations = comments.flat_map(|line| line.split("coding").skip(1));
    declarations.find_map(|rest| {
        let rest = rest.strip_prefix([':', '='])?.trim_start();
        let coding =
            rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next()?;
        let coding = coding.to_lowercase().replace('_', "-");
        let is_plain = PLAIN_ENCODINGS.iter().any(|plain| coding.starts_with(plain));
        (!is_plain && !coding.is_empty()).then(|| text::excerpt(&coding, 40).into_owned())
    })
}
