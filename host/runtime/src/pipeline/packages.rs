//! The first part of deciding a script or an install: may its packages be fetched?
//!
//! The policy is asked about each package that the workspace has not used. A yes resumes the job
//! from its start, and this step takes that approval before the job can.

use std::sync::Arc;

use neuron_core::{Bundle, Effect, Json, Manifest, OPERATOR, Result, SCRIPT, Sources};
use neuron_governance::{Approval, Continuation, Ruling};
use neuron_packages::Wanted;
use neuron_policy::{Call, Decision, INSTALL_TOOL, Kind, Need, Reached, Selector, Stage, Verdict};
use neuron_registry::Neuron;
use serde_json::json;

use super::resumption::{Next, store};
use super::{Exit, Step, sources};
use crate::packages::unlocked;
use crate::recording::files_of;
use crate::request::Request;
use crate::result::Ending;

/// A script or a neuron whose packages the policy is asked about.
struct PackageQuestion {
    request: Arc<Request>,
    bundle: Bundle,
    input: Json,
    allow: Vec<Selector>,
    /// A kept step cannot resume in another process, so it waits here for its answer.
    waits: bool,
    /// The packages that a person has said yes to.
    approved: Vec<String>,
    /// The private data that the session has read. It counts only while the package names are ones
    /// that the agent chose, since looking them up could leak it.
    sources: Sources,
}

/// Whether a yes was to packages, and so not to the job itself.
pub(super) fn is_for_packages(approval: &Approval) -> bool {
    !names_in(&approval.proposal.effects).is_empty()
}

/// A script with its lock. It takes the job's approval if that is for packages.
pub(super) async fn lock_script<T>(
    request: &Arc<Request>,
    script: &Neuron,
    input: Json,
    is_step: bool,
    approval: &mut Option<(Approval, T)>,
) -> Step<Arc<Neuron>> {
    let bundle = script.bundle().clone();
    let bundle = if request.is_by_operator() && request.sender() == OPERATOR {
        request.host.locked(bundle, request.sender(), false).await?
    } else {
        let approval = approval.take_if(|(it, _)| is_for_packages(it)).map(|(it, _)| it);
        let question = PackageQuestion::new(request.clone(), bundle, input)?;
        PackageQuestion { waits: is_step, ..question }.lock(approval).await?
    };
    Ok(request.blocking(move |host| host.0.registry.transient(bundle)).await?)
}

/// The neuron that an agent wants to install, with its lock. It takes an approval in the same way.
pub(super) async fn lock_neuron(
    request: &Arc<Request>,
    bundle: Bundle,
    approval: &mut Option<Approval>,
) -> Step<Bundle> {
    let Manifest { name, version, purpose, .. } = bundle.manifest()?;
    let input = json!({ "name": name, "version": version, "purpose": purpose }).into();
    let approval = approval.take_if(|it| is_for_packages(it));
    PackageQuestion::new(request.clone(), bundle, input)?.lock(approval).await
}

impl PackageQuestion {
    /// `input` is the job's own.
    fn new(request: Arc<Request>, bundle: Bundle, input: Json) -> Result<Self> {
        let allow = request.options.allow.iter().filter(|entry| entry.starts_with("package"));
        let allow = allow.map(|entry| Selector::parse(entry, &|path| Ok(path.into())));
        Ok(Self {
            allow: allow.collect::<Result<_>>()?,
            request,
            bundle,
            input,
            waits: false,
            approved: Vec::new(),
            sources: Sources::default(),
        })
    }

    /// The bundle with its lock, once the policy allows every package in that. No wheel is fetched.
    async fn lock(mut self, approval: Option<Approval>) -> Step<Bundle> {
        let request = self.request.clone();
        let (host, governance) = (&request.host, &request.host.0.governance);
        if let Some(approval) = approval {
            self = self.admit(&names_in(&approval.proposal.effects), Some(approval)).await?;
        }
        let Some(wanted) = host.wanted_packages(&self.bundle).await? else {
            return Ok(unlocked(self.bundle)?);
        };
        let lock = match host.known_lock(&self.bundle, &wanted).await? {
            Some(lock) => {
                if self.bundle.lock()?.as_ref() == Some(&lock) {
                    // The agent may have written the lock, and each name in it is sent to the
                    // index, so the session's private data could leak through it.
                    self.sources = request.session_sources().await?;
                }
                lock
            }
            None => {
                self = self.permit_lookup(&wanted).await?;
                self.sources = Sources::default();
                request.blocking(move |host| host.0.programs.packages.resolve(&wanted)).await?
            }
        };
        self.bundle = self.bundle.with_lock(Some(&lock))?;
        let new = governance.new_packages(lock.names()).await?;
        let (approved, new): (Vec<_>, _) =
            new.into_iter().partition(|it| self.approved.contains(it));
        governance.add_packages(approved, request.sender()).await?;
        self = self.permit(&new).await?;
        governance.add_packages(new, request.sender()).await?;
        Ok(self.bundle)
    }

    /// Resolving first lets one ask name every package. But it tells the index the names that the
    /// agent chose, and may read wheels, so where either matters the ask comes before it.
    async fn permit_lookup(mut self, wanted: &Wanted) -> Step<Self> {
        let request = self.request.clone();
        let governance = &request.host.0.governance;
        let mut new = governance.new_packages(wanted.from_index()).await?;
        new.retain(|name| !self.approved.contains(name));
        self.sources = request.session_sources().await?;
        let decision = self.foresee(&new).await?;
        if decision.verdict != Verdict::Deny && names_in(&decision.asks).is_empty() {
            return Ok(self);
        }
        if decision.verdict == Verdict::Ask && self.sources.is_empty() {
            let names = new.clone();
            let check = request
                .blocking(move |host| host.0.programs.packages.resolves_without_wheels(&names));
            if check.await? {
                return Ok(self);
            }
        }
        self.permit(&new).await
    }

    async fn permit(self, names: &[String]) -> Step<Self> {
        if names.is_empty() {
            return Ok(self);
        }
        let decision = self.foresee(names).await?;
        match (decision.verdict, names_in(&decision.asks)) {
            (Verdict::Deny, _) => self.admit(names, None).await,
            // No package is asked about. Any other ask concerns the job, which is decided next.
            (_, asked) if asked.is_empty() => Ok(self),
            (_, asked) => self.admit(&asked, None).await,
        }
    }

    /// What the policy would say. Nothing is counted or audited.
    async fn foresee(&self, names: &[String]) -> Result<Decision> {
        self.request.host.0.governance.decide_again(&self.question(&needs(names))).await
    }

    async fn admit(mut self, names: &[String], mut approval: Option<Approval>) -> Step<Self> {
        let (request, needs) = (self.request.clone(), needs(names));
        loop {
            let question = self.question(&needs);
            match request.admit(&question, None, approval.take()).await? {
                Ruling::Allowed(_) => break,
                Ruling::Denied(error) => return Err(error.into()),
                Ruling::Ask(decision) if self.waits => {
                    let payload = json!({ "is_script": true });
                    let shown = Continuation { payload, ..self.shown()? };
                    let mut turn = request.questions.turn(None).await;
                    approval =
                        Some(Box::pin(turn.ask(&request, &question, &decision, shown)).await?);
                }
                Ruling::Ask(decision) => {
                    return Err(Exit::Ask(Box::pin(self.propose(needs, decision))));
                }
            }
        }
        self.approved.extend_from_slice(names);
        Ok(self)
    }

    /// The digest binds an approval to the code, and to the lock if there is one yet.
    fn question<'a>(&'a self, needs: &'a [Need]) -> Call<'a> {
        let name = if self.bundle.script().is_some() { SCRIPT } else { INSTALL_TOOL };
        let target = Reached { name, kind: Kind::Neuron(self.bundle.digest()), needs };
        Call {
            allow: &self.allow,
            sources: &self.sources,
            ..self.request.question(Stage::Run, target, &self.input)
        }
    }

    async fn propose(self, needs: Vec<Need>, decision: Decision) -> Result<Ending> {
        let files = files_of(&self.bundle);
        let (next, script) = match self.bundle.script() {
            Some(_) => (Next::Run, Some(files)),
            None => (Next::Install { files }, None),
        };
        store(&self.request, &self.question(&needs), &decision, next, script, self.shown()?).await
    }

    fn shown(&self) -> Result<Continuation> {
        let sources = match self.bundle.script() {
            Some(script) => sources::of_script(&self.bundle, script, &self.bundle.manifest()?),
            None => sources::of_neuron(&self.bundle),
        };
        Ok(Continuation { preview: json!({ "sources": sources }), ..Continuation::default() })
    }
}

fn needs(names: &[String]) -> Vec<Need> {
    names.iter().cloned().map(Effect::Package).map(Need::fixed).collect()
}

fn names_in(effects: &[Effect]) -> Vec<String> {
    let name = |effect: &Effect| match effect {
        Effect::Package(name) => Some(name.clone()),
        _ => None,
    };
    effects.iter().filter_map(name).collect()
}
