//! `Caller`: the only way in. It checks authority, redacts, and names the actor in the audit log.
//!
//! Each method's comment starts with the least role that may use it. An agent or an approver is
//! confined to its own sender: another sender's calls, proposals and grants seem not to exist.

mod access;
mod approvals;
mod budget;
mod calls;
mod discovery;
mod finding;
mod forwarding;
mod grants;
mod history;
mod idempotency;
mod lifecycle;
mod marks;
mod model;
mod packages;
mod past_calls;
mod policy;
mod preparation;
mod repair;
mod review;
mod revisions;
mod saving;
mod scripts;
mod server_tools;
mod shared;
pub(crate) mod sharing;
mod waiting;

use std::sync::Arc;

use neuron_core::{Actor, Error, ErrorClass, OPERATOR, Result, Role};
use neuron_governance::TokenSpec;
use neuron_policy::{Autonomy, Provenance};
use serde::{Deserialize, Serialize};

pub use self::approvals::{Reachable, ReachableNeuron};
pub use self::discovery::{Description, Found, ToolDefinition};
pub use self::finding::Findings;
pub use self::idempotency::Idempotent;
pub use self::preparation::Prepare;
pub use self::review::Seen;
pub(crate) use self::review::shorten;
pub use self::scripts::ScriptFields;
pub use self::server_tools::ServerTools;
use crate::options::check_label;
use crate::pipeline::settle_abandoned;
use crate::request::{Request, check_token};
use crate::{CallOptions, CallResult, Host, Session, Share, Stop};

/// Someone who acts on a host: the operator, an approver or an agent. It is cheap to clone.
#[derive(Clone)]
pub struct Caller {
    host: Host,
    identity: Arc<Identity>,
    stop: Stop,
    seen: Seen,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    actor: Arc<Actor>,
    /// Whose calls and proposals it acts on. Only the operator's can differ from its name.
    sender: String,
    /// Its level, if not the policy's for the sender.
    autonomy: Option<Autonomy>,
    /// Whether its client is trusted to put an ask to the person.
    elicitation: bool,
    session: Session,
}

impl Identity {
    pub(crate) fn operator(channel: &str) -> Arc<Self> {
        Arc::new(Self {
            actor: Arc::new(Actor::operator(channel)),
            sender: OPERATOR.to_owned(),
            autonomy: None,
            elicitation: false,
            session: Session::of_program(),
        })
    }

    fn of_sender(
        spec: TokenSpec,
        channel: &str,
        token: Option<String>,
        session: Session,
    ) -> Arc<Self> {
        let TokenSpec { sender, role, autonomy, elicitation } = spec;
        let actor =
            Arc::new(Actor { name: sender.clone(), role, channel: channel.to_owned(), token });
        Arc::new(Self { actor, sender, autonomy, elicitation, session })
    }
}

impl Host {
    /// The operator, in a new session. The audit log names `channel` as their interface.
    pub fn operator(&self, channel: &str) -> Caller {
        self.caller(Identity::operator(channel))
    }

    /// The operator, in the one session that all commands share. This is for a process that ends
    /// after one action, while whoever started it carries on.
    pub fn operator_of_commands(&self, channel: &str) -> Caller {
        self.0.cluster.iter().for_each(|cluster| cluster.mark_as_command());
        let operator = Arc::unwrap_or_clone(Identity::operator(channel));
        self.caller(Arc::new(Identity { session: Session::of_commands(), ..operator }))
    }

    /// The holder of a bearer token, or none if the token is unknown or revoked.
    pub async fn authenticate(&self, bearer: &str, channel: &str) -> Result<Option<Caller>> {
        let Some(token) = self.0.governance.authenticate(bearer).await? else { return Ok(None) };
        // The token's next request may land on another node, which may need to ask this one for
        // something that only this process keeps.
        self.listen().await;
        let (role, autonomy, elicitation) = (token.role, token.autonomy, token.elicitation);
        let spec = TokenSpec { sender: token.sender.clone(), role, autonomy, elicitation };
        let session = Session::of_sender(&token.sender);
        Ok(Some(self.caller(Identity::of_sender(spec, channel, Some(token.id.clone()), session))))
    }

    pub(crate) fn caller(&self, identity: Arc<Identity>) -> Caller {
        Caller { host: self.clone(), identity, stop: Stop::default(), seen: Seen::default() }
    }
}

impl Caller {
    /// Who this is.
    pub fn actor(&self) -> &Actor {
        &self.identity.actor
    }

    /// Whose calls and proposals it acts on.
    pub fn sender(&self) -> &str {
        &self.identity.sender
    }

    /// Its session.
    pub fn session(&self) -> &Session {
        &self.identity.session
    }

    /// The present, by the host's clock.
    pub fn now(&self) -> jiff::Timestamp {
        self.host.clock().now()
    }

    /// What can end its work.
    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// The same caller, whose work `stop` can end.
    #[must_use]
    pub fn stopped_by(&self, stop: Stop) -> Self {
        Self { stop, ..self.clone() }
    }

    /// The same caller, acting on `sender`'s calls and proposals. Only the operator may name another.
    pub fn acting_for(&self, sender: &str) -> Result<Self> {
        self.scope(Some(sender))?;
        check_label("sender", sender)?;
        let identity = Identity { sender: sender.to_owned(), ..Identity::clone(&self.identity) };
        Ok(Self { identity: Arc::new(identity), ..self.clone() })
    }

    /// Operator: an agent or an approver that the interface has identified itself, in a new session.
    pub fn delegate(&self, spec: TokenSpec) -> Result<Self> {
        self.require(Role::Operator)?;
        check_label("sender", &spec.sender)?;
        if spec.role == Role::Operator {
            return Err(Error::usage("a delegate is an agent or an approver"));
        }
        let session = self.session().delegated();
        let identity = Identity::of_sender(spec, &self.actor().channel, None, session);
        Ok(Self { identity, ..self.clone() })
    }

    /// An empty share of the memory for request bodies, to [grow](Share::try_grow) as one arrives.
    pub fn request_bytes(&self) -> Share {
        self.host.0.capacity.request_bytes(self.sender())
    }

    /// Parses something large on another thread, within this sender's share of the memory for that.
    pub async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.stop.guard(self.host.parsing_for(self.sender(), work)).await
    }

    /// Fails unless this caller has `role` or a higher one.
    pub fn require(&self, role: Role) -> Result<()> {
        match role {
            _ if self.actor().role >= role => Ok(()),
            Role::Operator => Err(Error::new(ErrorClass::Policy, "only the operator may do that")),
            _ => Err(Error::new(ErrorClass::Approval, "an agent cannot review or decide")
                .hint("a person decides, and the proposal then has the outcome")),
        }
    }

    /// Checks `role` at the start of an action, and settles any records that a crash left
    /// unwritten, so that the action reads a complete state.
    async fn authorize(&self, role: Role) -> Result<()> {
        self.require(role)?;
        self.stop.check()?;
        check_token(&self.host, self.actor()).await?;
        settle_abandoned(&self.host).await;
        Ok(())
    }

    /// A read that waits on the disk.
    async fn query<T: Send + 'static>(
        &self,
        role: Role,
        work: impl FnOnce(&Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.authorize(role).await?;
        self.stop.guard(self.host.blocking_for(self.sender(), work)).await
    }

    /// A change that waits on the disk. Once it has begun, a stop leaves it alone.
    async fn change<T: Send + 'static>(
        &self,
        role: Role,
        work: impl FnOnce(&Host, &Actor) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.authorize(role).await?;
        let actor = self.identity.actor.clone();
        self.host.blocking_for(self.sender(), move |host| work(host, &actor)).await
    }

    /// Whose things a listing may show: `wanted`, or for none all that this caller may see.
    fn scope<'a>(&'a self, wanted: Option<&'a str>) -> Result<Option<&'a str>> {
        match wanted {
            _ if self.actor().role == Role::Operator => Ok(wanted),
            Some(other) if other != self.sender() => {
                let message = format!("`{}` cannot act for another sender", self.sender());
                Err(Error::new(ErrorClass::Policy, message))
            }
            _ => Ok(Some(self.sender())),
        }
    }

    /// Binds `options` to what this caller may choose.
    fn request(&self, mut options: CallOptions) -> Result<Arc<Request>> {
        if self.actor().role != Role::Operator {
            let CallOptions { allow, provenance, record, .. } = &options;
            if !allow.is_empty() || *provenance != Provenance::Untrusted || *record {
                let message = "only the operator may give `allow`, `record` or a provenance";
                return Err(Error::new(ErrorClass::Policy, message));
            }
            options.from_tool &= self.actor().token.is_none();
            options.sender = self.sender().to_owned();
            options.autonomy = self.identity.autonomy;
            options.cwd = Some(self.host.0.workspace.files().to_owned());
        }
        options.check()?;
        let Identity { actor, session, .. } = &*self.identity;
        Ok(Arc::new(Request::new(self.host.clone(), actor.clone(), session.clone(), options)))
    }

    /// A result without what this caller may not see.
    fn redact(&self, result: Result<CallResult>) -> CallResult {
        let result = result.unwrap_or_else(CallResult::from);
        match self.actor().role {
            Role::Agent => result.for_agent(),
            Role::Approver => result
                .with_hint("review the proposal and answer it; the call goes on once approved"),
            Role::Operator => result,
        }
    }
}
