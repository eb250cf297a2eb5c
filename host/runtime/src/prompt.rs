//! A proposal as plain text, for the person who decides it.

use neuron_core::text::{visible, visible_lines};
use neuron_files::Preview;
use neuron_governance::{ProposalKind, Review};
use neuron_policy::{Language, PROMPTS, describe};
use serde::Deserialize;

/// All that an approver should read, with nothing invisible. Never show it to the agent.
///
/// What a neuron or an agent wrote is indented, so that it cannot pose as the host's own words.
pub fn prompt_text(review: &Review, language: Language) -> String {
    let Review { proposal, input, preview, .. } = review;
    let say = |key: &str| PROMPTS.text(language, key, &[]);
    let section = |title: &str, body: &str| {
        let body = visible_lines(&body.replace("\r\n", "\n")).into_owned();
        let lines: String = body.lines().flat_map(|line| ["\n    ", line]).collect();
        format!("{}:{lines}", visible(title))
    };
    let mut lead = vec![visible(&proposal.summary).into_owned()];
    lead.extend(proposal.effects.iter().map(|effect| format!("- {}", describe(language, effect))));
    lead.push(format!(
        "{}. {}. {}.",
        say(&format!("risk.{}", proposal.risk)),
        say(&format!("reversibility.{}", proposal.reversibility)),
        PROMPTS.text(
            language,
            "prompt.expires",
            &[("time", &format!("{:.0}", proposal.expires_at))]
        ),
    ));
    let mut parts = vec![lead.join("\n")];
    if proposal.kind != ProposalKind::Install && input.as_object().is_none_or(|all| !all.is_empty())
    {
        parts.push(section(&say("prompt.input"), &input.to_string()));
    }
    if !proposal.requests_sent.is_empty() {
        parts.push(section(&say("prompt.already_sent"), &proposal.requests_sent.join("\n")));
    }
    if let Ok(changes) = Preview::deserialize(preview) {
        parts.push(section(&say("prompt.changes"), &changes.to_string()));
    }
    for (name, source) in preview["sources"].as_object().into_iter().flatten() {
        parts.push(section(name, source.as_str().unwrap_or_default()));
    }
    parts.join("\n\n")
}
