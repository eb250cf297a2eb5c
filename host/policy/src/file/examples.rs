//! The right shape of each part of the file, for an error that found a wrong one.

use neuron_core::{Error, text};

use super::FILE;

const EXAMPLES: [(&str, &str); 13] = [
    ("green", r#"["fs-read:~/logs", "http:example.com"]"#),
    ("forbidden", r#"["~/private"]"#),
    ("data_flow", r#"{ private_tools: ["mail.*"], trusted: [api.example.com, "tool:notes.*"] }"#),
    ("rates", "{ sender_per_minute: 600, tool_per_minute: 300, per_trace: null }"),
    ("budget", "{ soft_eur: 2, hard_eur: 5, hourly_eur: 2 }"),
    ("quota_ceilings", "{ wall_time_s: 60, ram_mb: 512 }"),
    ("tiers", "{ critic: local-fast, classify: frontier }"),
    ("trust", "{ supervised: { fs-read: 0.9 } }"),
    ("path_args", r#"{ "sftp_*": [local, remote] }"#),
    (
        "rules",
        "[{ id: no-push, match: { tool: bash, command: { program: git, args_all_of: [push] } }, effect: ask }]",
    ),
    ("mcp_servers", "{ git: { command: uvx, args: [mcp-server-git] } }"),
    ("scopes", "{ engineering: { mode: dry_run, rules: [] }, backend: { parent: engineering } }"),
    ("senders", "{ bot: { autonomy: read_only, scope: backend, rules: [] } }"),
];

/// Adds an example of the part of `bytes` that a YAML error points into.
pub(super) fn with_example(mut error: Error, bytes: &[u8]) -> Error {
    if let Some((key, value)) = example(&error, bytes) {
        let example = format!("write it like `{key}: {value}`");
        error.hint = Some(match error.hint.take() {
            Some(hint) => format!("{hint} ({example})"),
            None => example,
        });
    }
    error
}

fn example(error: &Error, bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    let line = error.message.strip_prefix(FILE)?.split(':').nth(1)?.parse().ok()?;
    let source = text::decode(bytes).ok()?;
    let top_lines = source.lines().take(line).filter(|line| line.starts_with(char::is_alphabetic));
    let (key, _) = top_lines.last()?.split_once(':')?;
    EXAMPLES.into_iter().find(|(known, _)| *known == key)
}
