//! Colours what an approver reads. `plain` says which stream the colours are for.

use console::Style;
use neuron_host::policy::{Language, PROMPTS};
use neuron_host::{Preview, ProposalKind, Review, prompt_text};

/// How far [`prompt_text`] indents the body of a section.
const INDENT: &str = "    ";

pub fn review(review: &Review, language: Language, plain: &Style) -> String {
    let has_diff = review.proposal.kind == ProposalKind::Commit;
    let title = PROMPTS.text(language, "prompt.title", &[]);
    let mut lines = vec![plain.clone().yellow().bold().apply_to(title).to_string()];
    lines.extend(prompt_text(review, language).lines().map(|line| {
        match line.strip_prefix(INDENT).filter(|_| has_diff) {
            Some(line) => format!("{INDENT}{}", diff_line(line, plain)),
            None => line.to_owned(),
        }
    }));
    lines.join("\n")
}

/// Each change with its diff.
pub fn changes(preview: &Preview, plain: &Style) -> String {
    preview.to_string().lines().map(|line| diff_line(line, plain)).collect::<Vec<_>>().join("\n")
}

fn diff_line(line: &str, plain: &Style) -> String {
    let style = match line.chars().next() {
        Some('+') => plain.clone().green(),
        Some('-') => plain.clone().red(),
        Some('@') => plain.clone().cyan(),
        _ => plain.clone(),
    };
    style.apply_to(line).to_string()
}
