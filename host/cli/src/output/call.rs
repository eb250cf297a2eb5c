//! The result of a call.

use std::io::{self, IsTerminal};

use console::{Color, Style, style};
use indicatif::{HumanBytes, HumanCount};
use neuron_core::text::{visible, visible_lines};
use neuron_host::{
    CallResult, DEFAULT_SENDER, Extent, Level, Log, Outcome, PendingProposal, Result,
};
use serde::Serialize;

use super::{Output, json, layout, proposal};

/// Whether a proposal outlives the command that made it.
#[derive(Clone, Copy, PartialEq)]
pub enum Continues {
    OnApproval,
    Never,
}

impl Output {
    /// For people, the value alone goes to standard output, still as JSON.
    pub fn call(&self, result: &CallResult, continues: Continues) -> Result<Outcome> {
        self.call_within(result, result, continues)
    }

    /// As [`Self::call`], where `document` adds fields to the result.
    pub fn call_within(
        &self,
        document: &impl Serialize,
        result: &CallResult,
        continues: Continues,
    ) -> Result<Outcome> {
        result.warnings.iter().for_each(|warning| self.warn(warning));
        if self.json {
            return self.document(document).map(|()| result.outcome);
        }
        if result.is_script {
            self.script_output(result)?;
            result.value.as_ref().map(|value| self.save_images(value.text())).transpose()?;
        } else {
            self.logs(&result.logs);
            if let Some(value) = &result.value {
                // A program that reads the value gets all of it.
                let text = match io::stdout().is_terminal() {
                    true => self.save_images(value.text())?,
                    false => value.text().into(),
                };
                self.print(&json::pretty(&text))?;
            }
        }
        if let Some(changes) = &result.changes {
            let extent = if self.full { Extent::All } else { Extent::Screen };
            let (text, is_folded) = proposal::changes(changes, extent, &Style::new().for_stderr());
            self.aside(text.trim_end_matches('\n'));
            if is_folded {
                self.hint("`--full` shows every change");
            }
            self.note("dry run: nothing was committed");
        }
        if let Some(error) = &result.error {
            self.error(error);
        }
        if let Some(pending) = &result.proposal {
            self.pending(pending, continues);
        }
        // A script's standard error is its own, unless a person reads it.
        if result.usage.fuel > 0 && (!result.is_script || io::stderr().is_terminal()) {
            self.note(format!(
                "{}, {} fuel, {}, invocation {}",
                layout::milliseconds(result.usage.wall.as_secs_f64() * 1000.0),
                HumanCount(result.usage.fuel),
                HumanBytes(result.usage.peak_memory_bytes),
                result.invocation_id
            ));
        }
        Ok(result.outcome)
    }

    /// Each line says where it comes from, so that a neuron cannot speak as the host.
    pub fn logs(&self, logs: &[Log]) {
        let lines = logs.iter().flat_map(|log| {
            let level = match log.level {
                Level::Info => "info",
                Level::Warning => "warning",
                Level::Error => "error",
                Level::Stdout => "stdout",
                Level::Stderr => "stderr",
            };
            let label = match &log.neuron {
                Some(callee) => format!("[{} {level}]", visible(callee)),
                None => format!("[{level}]"),
            };
            let label = style(label).for_stderr().dim();
            log.message.lines().map(move |line| format!("{label} {}", visible_lines(line)))
        });
        let lines: Vec<_> = lines.collect();
        if !lines.is_empty() {
            self.aside(&lines.join("\n"));
        }
    }

    fn pending(&self, PendingProposal { proposal, hint }: &PendingProposal, continues: Continues) {
        self.labelled("approval required", Color::Yellow, &proposal.summary);
        if continues == Continues::OnApproval {
            let (id, until) = (&proposal.id, layout::local_time(proposal.expires_at));
            let sender = match proposal.sender.as_str() {
                DEFAULT_SENDER => String::new(),
                other => format!(" --sender {}", layout::shell_word(other)),
            };
            self.hint(&format!(
                "until {until}, `neuron approvals approve {id}{sender}` continues the call\n\
                 `neuron approvals show {id}` shows what it would do"
            ));
        } else {
            self.hint("`run` keeps no proposal: it can be approved only at a terminal's prompt");
        }
        self.hint(hint);
    }
}
