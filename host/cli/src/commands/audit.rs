//! `audit`.

use clap::Args;
use neuron_host::{AuditEntry, AuditFilter, AuditReport, Error, ErrorClass, Outcome, Result};
use serde_json::Value;

use crate::arguments::{Limit, Period};
use crate::output::Row;
use crate::output::layout::{counted, joined, local_time, or_blank, table};
use crate::session::Session;

#[derive(Args)]
pub struct Audit {
    /// Look for entries that were edited, added, deleted or reordered
    #[arg(long)]
    #[arg(conflicts_with_all = ["event", "neuron", "sender", "trace", "since", "until", "limit"])]
    verify: bool,
    /// Only this event, or those beneath it: `policy` matches `policy.denied`
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Only about this neuron or tool
    #[arg(long, value_name = "NAME")]
    neuron: Option<String>,
    /// Only caused by this sender
    #[arg(long, value_name = "S")]
    sender: Option<String>,
    /// Only this trace
    #[arg(long, value_name = "T")]
    trace: Option<String>,
    #[command(flatten)]
    period: Period,
    #[command(flatten)]
    rows: Limit,
}

impl Audit {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let Self { verify, event, neuron, sender, trace, period: Period { since, until }, rows } =
            self;
        let (operator, output) = (session.operator()?, &session.output);
        if verify {
            output.progress().show("verifying the audit log");
            let report = session.wait(operator.verify_audit())?;
            return output.conclude(tampering(&report), &report, || describe(&report));
        }
        let filter =
            AuditFilter { event, neuron, sender, trace, since, until, ..Default::default() };
        output.history(rows.limit, |last: Option<&AuditEntry>, limit| {
            let page = AuditFilter { before: last.map(|last| last.id), limit, ..filter.clone() };
            session.wait(operator.audit_entries(&page))
        })
    }
}

/// The failure of a log that is not as it was written.
pub fn tampering(report: &AuditReport) -> Option<Error> {
    let first = report.problems.first()?;
    let message = format!("the audit log is not as it was written: {}", first.message);
    let hint = "keep a copy of the workspace's `state/`, and find out who could write there";
    Some(Error::new(ErrorClass::Signature, message).hint(hint))
}

fn describe(report: &AuditReport) -> String {
    if report.ok {
        return format!("the audit log is intact: {}", counted(report.entries, "entry", "entries"));
    }
    let rows = report.problems.iter().map(|found| vec![or_blank(found.id), found.message.clone()]);
    table(&["ENTRY", "PROBLEM"], rows)
}

impl Row for AuditEntry {
    const HEADER: &[&str] = &["AT", "EVENT", "NEURON", "SENDER", "DETAIL"];
    const NONE: &str = "no entries";

    fn cells(&self) -> Vec<String> {
        let details = self.detail.as_object().into_iter().flatten();
        let details = details.filter_map(|(key, value)| match value {
            Value::Null => None,
            Value::String(text) => Some(format!("{key}: {text}")),
            other => Some(format!("{key}: {other}")),
        });
        let (neuron, sender) = (or_blank(self.neuron.as_ref()), or_blank(self.sender.as_ref()));
        vec![local_time(self.at), self.event.clone(), neuron, sender, joined(details)]
    }
}
