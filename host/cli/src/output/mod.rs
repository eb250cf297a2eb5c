//! Everything that is printed. Results go to standard output, and all else to standard error.
//!
//! Plain text is escaped here or in [`layout`], so that no command has to remember to.

mod call;
mod images;
mod json;
pub mod layout;
mod listing;
mod progress;
pub mod proposal;
mod script;

use std::io::{self, IsTerminal, Write};

use console::{Color, style};
use neuron_core::Context;
use neuron_core::text::visible_lines;
use neuron_host::{CallResult, Error, Outcome, Result};
use serde::Serialize;
use serde_json::{Map, Value, json};

pub use self::call::Continues;
pub use self::listing::Row;
pub use self::progress::Progress;

pub struct Output {
    json: bool,
    full: bool,
    progress: Progress,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, full: false, progress: Progress::default() }
    }

    /// With `full`, a proposal or a dry run is shown whole instead of on one screen.
    pub fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }

    pub fn is_full(&self) -> bool {
        self.full
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// A success: the fields of `details` beside `ok` and `outcome`, or `text` for people.
    pub fn report(
        &self,
        details: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<Outcome> {
        self.conclude(None, details, text)
    }

    /// As [`Self::report`], for a check that may have failed. Its details are printed either way.
    pub fn conclude(
        &self,
        failure: Option<Error>,
        details: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<Outcome> {
        let outcome = failure.as_ref().map_or(Outcome::Success, |error| error.class.outcome());
        if self.json {
            let mut document = match failure {
                Some(error) => object(&CallResult::from(error))?,
                None => object(&json!({ "ok": true, "outcome": outcome }))?,
            };
            for (key, value) in object(details)? {
                document.entry(key).or_insert(value);
            }
            self.document(&document)?;
        } else {
            self.print(&visible_lines(&text()))?;
            failure.inspect(|error| self.error(error));
        }
        Ok(outcome)
    }

    /// A success whose text has colours, and so was escaped by whoever laid it out.
    pub fn report_styled(&self, details: &impl Serialize, styled: &str) -> Result<Outcome> {
        if !self.json {
            self.print(styled)?;
        }
        self.report(details, String::new)
    }

    /// A success whose text is meant for a file, and so is escaped only for a terminal.
    pub fn report_file(&self, details: &impl Serialize, text: &str) -> Result<Outcome> {
        let shown = if io::stdout().is_terminal() { visible_lines(text) } else { text.into() };
        if !self.json {
            self.write(&shown)?;
        }
        self.report(details, String::new)
    }

    /// An answer with a shape of its own, to which nothing is added.
    pub fn answer(
        &self,
        answer: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<Outcome> {
        if self.json { self.document(answer) } else { self.print(&visible_lines(&text())) }?;
        Ok(Outcome::Success)
    }

    /// Ends a command that has printed no result.
    pub fn fail(&self, error: Error) -> Outcome {
        if !self.json || self.document(&CallResult::from(error.clone())).is_err() {
            self.error(&error);
        }
        error.class.outcome()
    }

    /// A remark for people.
    pub fn note(&self, text: impl AsRef<str>) {
        self.aside(&style(visible_lines(text.as_ref())).for_stderr().dim().to_string());
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        self.labelled("warning", Color::Yellow, text.as_ref());
    }

    /// Text for standard error that is already escaped.
    pub fn aside(&self, styled: &str) {
        self.progress.clear();
        let _ = io::stderr().write_all(format!("{styled}\n").as_bytes());
    }

    fn error(&self, error: &Error) {
        self.labelled(&format!("error[{}]", error.class), Color::Red, &error.message);
        let hint = error.hint.as_deref().filter(|hint| !error.message.ends_with(hint));
        self.hint(hint.unwrap_or_default());
    }

    fn hint(&self, hint: &str) {
        if !hint.is_empty() {
            self.labelled("hint", Color::Cyan, hint);
        }
    }

    /// Later lines are indented, so that none can pass for a message of the host's.
    fn labelled(&self, label: &str, colour: Color, text: &str) {
        let label = style(format!("{label}:")).for_stderr().fg(colour).bold();
        self.aside(&format!("{label} {}", visible_lines(text.trim_end()).replace('\n', "\n  ")));
    }

    fn document(&self, document: &impl Serialize) -> Result<()> {
        self.print(&encode(document)?)
    }

    fn print(&self, text: &str) -> Result<()> {
        match text.trim_end_matches('\n') {
            "" => Ok(()),
            text => self.write(&format!("{text}\n")).map(drop),
        }
    }

    /// False once the reader has gone, which is its right and no failure.
    fn write(&self, text: &str) -> Result<bool> {
        self.progress.clear();
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).host_context(|| "cannot write to standard output"),
        }
    }
}

/// One line for a program; indented and escaped for a terminal.
fn encode(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string(value).host_context(|| "cannot write JSON")?;
    Ok(if io::stdout().is_terminal() { json::pretty(&text) } else { text })
}

fn object(value: &impl Serialize) -> Result<Map<String, Value>> {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .host_context(|| "cannot write JSON")
}
