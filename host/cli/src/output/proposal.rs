//! Colours what an approver reads. `plain` says which stream the colours are for.

use console::Style;
use neuron_core::text::visible;
use neuron_host::policy::{Language, PROMPTS};
use neuron_host::{DEFAULT_SENDER, Display, Extent, Preview, Review, Tone};

use super::layout::shell_word;

/// One screen of a review, or all of one that is whole.
pub fn review(review: &Review, plain: &Style) -> String {
    let title = PROMPTS.text(review.language, "prompt.title", &[]);
    let extent = if review.whole { Extent::All } else { Extent::Screen };
    let (lines, _) = coloured(&review.display, extent, review.language, plain);
    let title = plain.clone().yellow().bold().apply_to(title);
    format!("{title} · {}\n{}", review.expiry(), lines.trim_end_matches('\n'))
}

/// The commands that show more of a review, and that answer it.
pub fn next_steps(review: &Review) -> String {
    let (id, version) = (&review.proposal.id, &review.version);
    let sender = match &*review.proposal.sender {
        DEFAULT_SENDER => String::new(),
        other => format!(" --sender {}", visible(&shell_word(other))),
    };
    let mut steps = String::new();
    if !review.whole && (review.has_more || review.is_folded(Extent::Screen)) {
        steps += &format!("{}: neuron approvals show {id} --full\n", review.say("choice.whole"));
    }
    let (label, flag) = match review.hidden.is_empty() {
        true => (PROMPTS.text(review.language, "choice.approve", &[]), ""),
        false => (review.say("choice.unseen"), " --unseen"),
    };
    format!("{steps}{label}: neuron approvals approve {id}{sender} --seen {version}{flag}")
}

/// What a dry run would change, and whether some of that is folded away.
pub fn changes(preview: &Preview, extent: Extent, plain: &Style) -> (String, bool) {
    coloured(&Display::of_changes(preview, Language::English), extent, Language::English, plain)
}

fn coloured(
    display: &Display,
    extent: Extent,
    language: Language,
    plain: &Style,
) -> (String, bool) {
    let mut text = String::new();
    let is_folded = display.write_lines(extent, language, |tone, line| {
        let style = match tone {
            Tone::Plain => plain.clone(),
            Tone::Good => plain.clone().green(),
            Tone::Warn => plain.clone().yellow(),
            Tone::Bad => plain.clone().red(),
        };
        text += &format!("{}\n", style.apply_to(line));
    });
    (text, is_folded)
}
