//! `doctor`: looks at each thing that a call or an install depends on.

use neuron_host::toolchain::{self, python};
use neuron_host::{Caller, Error, HostOptions, Outcome, Result};
use serde::Serialize;
use serde_json::json;

use super::audit::tampering;
use crate::output::layout::{counted, table};
use crate::session::Session;

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// `ok`, `warning` for what only some users need, or `failed`.
    status: &'static str,
    detail: String,
    #[serde(skip)]
    failure: Option<Error>,
}

impl Finding {
    fn required(check: &'static str, found: Result<String>) -> Self {
        match found {
            Ok(detail) => Self { check, status: "ok", detail, failure: None },
            Err(error) => {
                Self { check, status: "failed", detail: format!("{error:#}"), failure: Some(error) }
            }
        }
    }

    fn optional(check: &'static str, found: Result<String>) -> Self {
        match Self::required(check, found) {
            sound @ Self { failure: None, .. } => sound,
            lacking => Self { status: "warning", failure: None, ..lacking },
        }
    }
}

pub fn run(session: &Session) -> Result<Outcome> {
    session.output.progress().show("checking");
    let mut findings = match session.operator() {
        Ok(operator) => vec![
            Finding::required("workspace", session.wait(workspace(&operator))),
            Finding::required("key", key(&operator)),
            Finding::required("policy", session.wait(policy(&operator))),
            Finding::required("neurons", session.wait(neurons(&operator))),
            Finding::required("audit", session.wait(audit(&operator))),
            Finding::required("secrets", session.wait(secrets(&operator))),
        ],
        Err(error) => vec![Finding::required("workspace", Err(error))],
    };
    findings.push(Finding::optional("rust", toolchain::rust_readiness()));
    findings.push(Finding::optional("python", session.host_options().and_then(interpreter)));
    let failure = findings.iter().find_map(|finding| finding.failure.clone());
    session.output.conclude(failure, &json!({ "checks": findings }), || {
        let row =
            |found: &Finding| vec![found.status.into(), found.check.into(), found.detail.clone()];
        table(&[], findings.iter().map(row))
    })
}

async fn workspace(operator: &Caller) -> Result<String> {
    operator.recover_commits().await?;
    Ok(operator.workspace()?.root().display().to_string())
}

fn key(operator: &Caller) -> Result<String> {
    let workspace = operator.workspace()?;
    workspace.signing_key()?;
    if workspace.rotation_pending() {
        return Err(Error::host("a rotation is unfinished, so the old key still exists")
            .hint("run `neuron rotate-key` to finish it; in a cluster, first copy `neuron.key.next` to every node"));
    }
    Ok(workspace.signing_key_file().display().to_string())
}

async fn policy(operator: &Caller) -> Result<String> {
    let overview = operator.policy_overview().await?;
    let rules = counted(overview.rules.len(), "rule", "rules");
    overview.broken.map_or(Ok(format!("{}, {}, {rules}", overview.autonomy, overview.mode)), Err)
}

async fn neurons(operator: &Caller) -> Result<String> {
    let listed = operator.neurons().await?;
    let verified = format!("{} verified", listed.len());
    listed.into_iter().find_map(|status| status.problem).map_or(Ok(verified), Err)
}

async fn audit(operator: &Caller) -> Result<String> {
    let report = operator.verify_audit().await?;
    let entries = counted(report.entries, "entry", "entries");
    tampering(&report).map_or(Ok(format!("{entries}, intact")), Err)
}

async fn secrets(operator: &Caller) -> Result<String> {
    Ok(format!("{} stored", operator.secrets().await?.len()))
}

fn interpreter(options: HostOptions) -> Result<String> {
    python::readiness(&options.locations.cache, options.shipped_python.as_deref())
}
