//! What a script printed, passed on as Python would have.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use neuron_core::text::visible_lines;
use neuron_host::{CallResult, Level, Log, Result};

use super::Output;

impl Output {
    /// Prints the script's logs, and each of its streams to ours.
    pub(super) fn script_output(&self, result: &CallResult) -> Result<()> {
        let is_stream =
            |log: &&Log| log.neuron.is_none() && matches!(log.level, Level::Stdout | Level::Stderr);
        let (streams, logs): (Vec<_>, Vec<_>) = result.logs.iter().partition(is_stream);
        let printed = |level, field| match &result.value {
            Some(value) => value.field(field).as_str().unwrap_or_default().to_owned(),
            None => {
                streams.iter().filter(|log| log.level == level).map(|log| &*log.message).collect()
            }
        };
        self.logs(&Vec::from_iter(logs.into_iter().cloned()));
        self.write(&for_stream(&printed(Level::Stdout, "stdout"), &io::stdout()))?;
        let mut stderr = for_stream(&printed(Level::Stderr, "stderr"), &io::stderr()).into_owned();
        if !result.ok && !stderr.is_empty() && !stderr.ends_with('\n') {
            stderr.push('\n');
        }
        let _ = io::stderr().write_all(stderr.as_bytes());
        Ok(())
    }
}

/// Exact for a file or a pipe. For a terminal it is escaped, and ends its last line.
fn for_stream<'a>(text: &'a str, stream: &impl IsTerminal) -> Cow<'a, str> {
    if !stream.is_terminal() || text.is_empty() {
        return text.into();
    }
    let text = text.replace("\r\n", "\n");
    format!("{}\n", visible_lines(text.strip_suffix('\n').unwrap_or(&text))).into()
}
