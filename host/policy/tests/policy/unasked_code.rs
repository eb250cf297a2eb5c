//! The limits on code that an agent installs or runs without a person's yes.

use neuron_core::{QuotaSpec, Quotas};
use neuron_policy::*;

use crate::support::*;

fn install(quotas: Quotas, within_disk_share: bool) -> Case {
    let quotas = Box::leak(Box::new(quotas));
    let stage = Stage::Install {
        capabilities: &[],
        may_call: &[],
        name_is_new: true,
        quotas,
        within_disk_share,
    };
    Case { stage, ..Case::needing(&[]).at(Autonomy::Full) }
}

#[test]
fn a_quota_of_memory_or_disk_above_its_default_is_asked_about_by_name() {
    let none = QuotaSpec::default();
    for (spec, named) in [
        (QuotaSpec { ram_mb: Some(4096.0), ..none }, "ram_mb: 4096"),
        (QuotaSpec { max_stdout_kb: Some(513.0), ..none }, "max_stdout_kb: 513"),
        (QuotaSpec { max_write_mb: Some(257.0), ..none }, "max_write_mb: 257"),
    ] {
        let script = Case { unreviewed_quotas: Some(spec.resolve()), ..Case::needing(&[]) };
        for case in [install(spec.resolve(), true), script] {
            let ask = case.decide();
            assert!(ask.reason.contains(named), "{}", ask.reason);
            assert!(ask.approval_draft.unwrap().summary.ends_with(named));
            assert_eq!(Case { approved: ask.asks, ..case }.decide().via, Via::Approval);
        }
    }
    let lower =
        QuotaSpec { ram_mb: Some(16.0), fuel: Some(1 << 40), wall_time_s: Some(600.0), ..none };
    assert_eq!(install(lower.resolve(), true).decide().verdict, Verdict::Allow);
}

#[test]
fn an_install_past_the_disk_share_is_asked_about() {
    let summary = install(Quotas::default(), false).decide().approval_draft.unwrap().summary;
    assert!(summary.contains("owner has used up its disk space"), "{summary}");
}
