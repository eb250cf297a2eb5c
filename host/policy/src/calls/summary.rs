//! The line that tells a person what they are asked, in their language.

use neuron_core::{Effect, SCRIPT};

use super::quotas;
use crate::{Call, Language, PROMPTS, Stage};

/// How many effects a line names before it counts the rest.
const MAX_NAMED: usize = 6;

pub(super) fn summary(language: Language, call: &Call<'_>, effects: &[Effect]) -> String {
    let paths = || listing(language, effects.iter().map(target_of));
    let (key, slot, list) = match call.stage {
        Stage::Commit(_) => ("summary.commit", "paths", paths()),
        Stage::Undo(_) => ("summary.undo", "paths", paths()),
        Stage::Install { capabilities, may_call, name_is_new, .. } => {
            let callees =
                may_call.iter().map(|name| describe(language, &Effect::Tool(name.clone())));
            let declared: Vec<_> =
                capabilities.iter().map(ToString::to_string).chain(callees).collect();
            // An install is one effect, so only its summary shows what it declares. Nothing is cut.
            let list = match declared.is_empty() {
                true => PROMPTS.text(language, "summary.nothing", &[]),
                false => declared.join(", "),
            };
            (if name_is_new { "summary.install" } else { "summary.replace" }, "declared", list)
        }
        Stage::Run | Stage::Nested => {
            let is_itself =
                |effect: &Effect| matches!(effect, Effect::Tool(name) if name == call.target.name);
            let others = effects.iter().filter(|effect| !is_itself(effect));
            let described: Vec<_> = others.map(|effect| describe(language, effect)).collect();
            let key = if described.is_empty() { "summary.run_only" } else { "summary.run" };
            (key, "effects", listing(language, described.into_iter()))
        }
    };
    let name = match call.target.name {
        SCRIPT => &PROMPTS.text(language, "summary.script", &[]),
        name => name,
    };
    let values = [("sender", call.sender), ("name", name), (slot, &list)];
    PROMPTS.text(language, key, &values) + &limits_passed(language, call)
}

/// A sentence for each limit on unasked code that the call passes.
pub(super) fn limits_passed(language: Language, call: &Call<'_>) -> String {
    let raised = quotas::raised(call).join(", ");
    let lacks_disk = matches!(call.stage, Stage::Install { within_disk_share: false, .. });
    let values = [("sender", call.sender), ("quotas", &raised)];
    [(!raised.is_empty(), "summary.quotas"), (lacks_disk, "summary.disk")]
        .into_iter()
        .filter(|(is_passed, _)| *is_passed)
        .map(|(_, key)| format!(". {}", PROMPTS.text(language, key, &values)))
        .collect()
}

/// A sentence for the pairs that a yes to an install answers, if there are any.
pub(super) fn pairs_answered(language: Language, pairs: &[Effect]) -> String {
    if pairs.is_empty() {
        return String::new();
    }
    let list = listing(language, pairs.iter().map(|pair| describe(language, pair)));
    format!(". {}", PROMPTS.text(language, "summary.pairs", &[("effects", &list)]))
}

/// An effect in a person's words, such as "read /home/me/logs".
pub fn describe(language: Language, effect: &Effect) -> String {
    if let Effect::Flow(flow) = effect {
        let (source, destination) = (target_of(&flow.source), target_of(&flow.destination));
        let values = [("source", &*source), ("destination", &destination)];
        return PROMPTS.text(language, "effect.flow", &values);
    }
    let text = effect.to_string();
    let class = text.split(':').next().unwrap_or(&text);
    PROMPTS.text(language, &format!("effect.{class}"), &[("target", &target_of(effect))])
}

fn target_of(effect: &Effect) -> String {
    effect.to_string().split_once(':').map(|(_, target)| target.to_owned()).unwrap_or_default()
}

pub(super) fn listing(language: Language, items: impl ExactSizeIterator<Item = String>) -> String {
    let total = items.len();
    let shown = items.take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    match total {
        0 => PROMPTS.text(language, "summary.nothing", &[]),
        1..=MAX_NAMED => shown,
        _ => PROMPTS.text(
            language,
            "summary.more",
            &[("shown", &shown), ("count", &(total - MAX_NAMED).to_string())],
        ),
    }
}
