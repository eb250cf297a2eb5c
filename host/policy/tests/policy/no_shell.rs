//! A build without the shell judge. Run with `--no-default-features no_shell`.

use neuron_policy::Verdict;
use serde_json::json;

use crate::support::*;

#[test]
fn what_only_the_judge_could_read_is_denied_in_every_mode() {
    let policy = policy("{ mode: off, default_effect: allow }");
    for decision in [bash(&policy, "ls"), judge(&policy, "owner", "grep", json!({"path": "~"}))] {
        assert!(decision.blocks() && decision.reason.contains("no shell judge"), "{decision:?}");
    }
    assert_eq!(judge(&policy, "owner", "think", json!({"text": "x"})).effect, Verdict::Allow);
}
