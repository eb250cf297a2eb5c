//! Logs and prints, kept within the output quota.

use neuron_core::{Image, Result};
use serde::{Deserialize, Serialize};

use super::exceeded;

/// The least that an entry counts for, so that empty ones cannot pile up.
const ENTRY_BYTES: u64 = 16;

/// Prints are split into lines up to this many logs; the rest stay in blocks.
const MAX_LINES: usize = 10_000;

/// Where a log came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// `ctx.log` or `ctx.log.info`.
    Info,
    /// `ctx.log.warning`.
    Warning,
    /// `ctx.log.error`.
    Error,
    /// A line printed to standard output.
    Stdout,
    /// A line printed to standard error.
    Stderr,
}

/// Something that a guest logged or printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    /// Where it came from.
    pub level: Level,
    /// The guest's text, unescaped.
    pub message: String,
    /// The callee that wrote it; none for the call's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub neuron: Option<String>,
}

enum Entry {
    Log(Log),
    /// Consecutive writes to a stream, which may split lines and characters anywhere.
    Print(Level, Vec<u8>),
}

/// The output of one call, in order.
pub(crate) struct Output {
    entries: Vec<Entry>,
    limit: u64,
    used: u64,
    /// Callees' logs have room of their own: a talkative callee must not end its caller.
    room_for_callees: u64,
    /// They have limits of their own, so that showing a chart cannot fail a script.
    pub(crate) images: Vec<Image>,
}

impl Output {
    pub(crate) fn new(limit: u64) -> Self {
        Self { entries: Vec::new(), limit, used: 0, room_for_callees: limit, images: Vec::new() }
    }

    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    pub(crate) fn remaining(&self) -> u64 {
        self.limit - self.used
    }

    pub(crate) fn charge(&mut self, bytes: u64) -> Result<()> {
        let fits = bytes <= self.remaining();
        self.used += bytes.min(self.remaining());
        if fits { Ok(()) } else { Err(exceeded::output(self.limit)) }
    }

    pub(crate) fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.charge(entry_cost(message.len()))?;
        self.entries.push(Entry::Log(Log { level, message, neuron: None }));
        Ok(())
    }

    /// Keeps as much of `bytes` as fits.
    pub(crate) fn print(&mut self, stream: Level, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let kept = &bytes[..self.remaining().min(bytes.len() as u64) as usize];
        let cost = match self.entries.last_mut() {
            Some(Entry::Print(last, text)) if *last == stream => {
                text.extend_from_slice(kept);
                bytes.len() as u64
            }
            _ => {
                self.entries.push(Entry::Print(stream, kept.to_vec()));
                entry_cost(bytes.len())
            }
        };
        self.charge(cost)
    }

    /// Adds a callee's logs, as far as there is room.
    pub(crate) fn adopt(&mut self, callee: &str, logs: Vec<Log>) {
        for mut log in logs {
            let cost = entry_cost(log.message.len());
            if cost > self.room_for_callees {
                self.room_for_callees = 0;
                return;
            }
            self.room_for_callees -= cost;
            log.neuron.get_or_insert_with(|| callee.to_owned());
            self.entries.push(Entry::Log(log));
        }
    }

    /// The end of the latest run of prints to one stream.
    pub(crate) fn last_printed(&self, stream: Level, max_bytes: usize) -> String {
        let last = self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Print(level, bytes) if *level == stream => {
                Some(&bytes[bytes.len().saturating_sub(max_bytes)..])
            }
            _ => None,
        });
        String::from_utf8_lossy(last.unwrap_or_default()).into_owned()
    }

    /// Takes all that was printed to one stream out of the logs.
    pub(crate) fn take_printed(&mut self, stream: Level) -> Vec<u8> {
        let mut printed = Vec::new();
        self.entries.retain_mut(|entry| match entry {
            Entry::Print(level, bytes) if *level == stream => {
                printed.append(bytes);
                false
            }
            _ => true,
        });
        printed
    }

    pub(crate) fn into_logs(self) -> Vec<Log> {
        let mut logs = Vec::with_capacity(self.entries.len());
        for entry in self.entries {
            match entry {
                Entry::Log(log) => logs.push(log),
                Entry::Print(level, bytes) => {
                    let text = String::from_utf8_lossy(&bytes);
                    let text = text.strip_suffix('\n').unwrap_or(&text);
                    let pieces = MAX_LINES.saturating_sub(logs.len()).max(1);
                    logs.extend(text.splitn(pieces, '\n').map(|line| Log {
                        level,
                        message: line.to_owned(),
                        neuron: None,
                    }));
                }
            }
        }
        logs
    }
}

fn entry_cost(length: usize) -> u64 {
    ENTRY_BYTES.max(length as u64)
}
