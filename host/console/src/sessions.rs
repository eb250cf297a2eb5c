//! Sign-in links and the sessions that they become. The store holds only keyed hashes of them.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use neuron_core::Context;
use neuron_host::shared::{SignIn, SignInStore};
use neuron_host::{Caller, Result, Role, TokenSpec};
use serde::{Deserialize, Serialize};
use serde_json::json;
use subtle::ConstantTimeEq;

/// How long an unused link works.
const LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// How long a session lasts.
pub(crate) const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The two halves of a session's secret.
///
/// A browser sends a cookie to every port of a host, also to a server that an agent has started
/// there. So the cookie is not enough: the page keeps the key, where no other port can read it.
pub(crate) struct Credentials {
    pub cookie: String,
    pub key: String,
}

/// Names a link, and the session that it becomes. It is no secret.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SessionId(u64);

/// What may be told of a session or of an unused link.
#[derive(Serialize)]
pub(crate) struct Listed {
    id: SessionId,
    sender: String,
    operator: bool,
    is_unused_link: bool,
    created_at: Timestamp,
    expires_at: Timestamp,
}

pub(crate) struct Sessions {
    /// Keys the hashes, and is the source of each person's authority.
    operator: Caller,
    store: Arc<dyn SignInStore>,
}

impl Sessions {
    pub(crate) fn new(operator: Caller) -> Result<Self> {
        Ok(Self { store: operator.sign_in_store()?, operator })
    }

    /// The approver behind `sender`, or for none the operator.
    pub(crate) fn person(&self, sender: Option<String>) -> Result<Caller> {
        let Some(sender) = sender else { return Ok(self.operator.clone()) };
        let role = Role::Approver;
        self.operator.delegate(TokenSpec { sender, role, autonomy: None, elicitation: false })
    }

    /// The code of a new link.
    pub(crate) async fn invite(&self, person: &Caller) -> Result<String> {
        let (code, sender) = (secret()?, (!is_operator(person)).then(|| person.sender().into()));
        self.store.add(self.issue(true, &code, sender)).await?;
        Ok(code)
    }

    /// Spends a link on a session. None if the link is unknown, spent or too old.
    pub(crate) async fn redeem(&self, code: &str) -> Result<Option<(Caller, Credentials)>> {
        let Some((id, link)) = self.look_up(true, [code]).await? else { return Ok(None) };
        let cookie = secret()?;
        if !self.store.redeem(id, self.issue(false, &cookie, link.sender.clone())).await? {
            return Ok(None);
        }
        Ok(Some((self.person(link.sender)?, Credentials { key: self.key_of(&cookie), cookie })))
    }

    /// The session that one of these cookies belongs to, and whose it is.
    pub(crate) async fn find(&self, cookies: Vec<&str>) -> Result<Option<(SessionId, Caller)>> {
        let Some((id, session)) = self.look_up(false, cookies).await? else { return Ok(None) };
        Ok(Some((SessionId(id), self.person(session.sender)?)))
    }

    /// Whether `key` is the one that must come with `cookie`.
    pub(crate) fn is_key_of(&self, cookie: &str, key: &str) -> bool {
        self.key_of(cookie).as_bytes().ct_eq(key.as_bytes()).into()
    }

    /// The sessions and then the unused links that `viewer` manages, each newest first.
    pub(crate) async fn list(&self, viewer: &Caller) -> Result<Vec<Listed>> {
        let describe = |(id, entry): (u64, SignIn)| Listed {
            id: SessionId(id),
            operator: entry.sender.is_none(),
            sender: entry.sender.unwrap_or_else(|| self.operator.sender().to_owned()),
            is_unused_link: entry.is_link,
            created_at: entry.created_at,
            expires_at: entry.expires_at,
        };
        let mut all: Vec<_> = self.managed_by(viewer).await?.into_iter().map(describe).collect();
        all.sort_by_key(|listed| listed.is_unused_link);
        Ok(all)
    }

    /// Ends a session or a link that `viewer` manages, and gives its person.
    pub(crate) async fn end(&self, id: SessionId, viewer: &Caller) -> Result<Option<Caller>> {
        match self.managed_by(viewer).await?.into_iter().find(|(its_id, _)| *its_id == id.0) {
            Some((id, ended)) if self.store.remove(id).await? => {
                self.person(ended.sender).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The operator manages everyone's, and a sender their own.
    async fn managed_by(&self, viewer: &Caller) -> Result<Vec<(u64, SignIn)>> {
        let mut all = self.store.list().await?;
        all.retain(|(_, entry)| {
            (is_operator(viewer) || entry.sender.as_deref() == Some(viewer.sender()))
                && self.is_valid(entry)
        });
        Ok(all)
    }

    async fn look_up<'a>(
        &self,
        is_link: bool,
        secrets: impl IntoIterator<Item = &'a str>,
    ) -> Result<Option<(u64, SignIn)>> {
        let lookups: Vec<_> = secrets.into_iter().map(|it| self.lookup(is_link, it)).collect();
        if lookups.is_empty() {
            return Ok(None);
        }
        Ok(self.store.find(lookups).await?.into_iter().find(|(_, entry)| self.is_valid(entry)))
    }

    fn issue(&self, is_link: bool, secret: &str, sender: Option<String>) -> SignIn {
        let (lookup, created_at) = (self.lookup(is_link, secret), self.operator.now());
        let expires_at = created_at + if is_link { LINK_LIFETIME } else { SESSION_LIFETIME };
        let entry = SignIn { is_link, lookup, proof: [0; 32], sender, created_at, expires_at };
        SignIn { proof: self.proof(&entry), ..entry }
    }

    fn is_valid(&self, entry: &SignIn) -> bool {
        self.operator.now() < entry.expires_at && self.proof(entry).ct_eq(&entry.proof).into()
    }

    /// The expiry counts in seconds, since a database may round it.
    fn proof(&self, SignIn { is_link, lookup, sender, expires_at, .. }: &SignIn) -> [u8; 32] {
        let terms = json!([is_link, hex::encode(lookup), sender, expires_at.as_second()]);
        self.hash("terms", &terms.to_string())
    }

    fn lookup(&self, is_link: bool, secret: &str) -> [u8; 32] {
        self.hash(if is_link { "link" } else { "cookie" }, secret)
    }

    /// Every node can work it out, so it is stored nowhere.
    fn key_of(&self, cookie: &str) -> String {
        hex::encode(&self.hash("key", cookie)[..24])
    }

    fn hash(&self, purpose: &str, text: &str) -> [u8; 32] {
        self.operator.seal(format!("{purpose}:{text}").as_bytes())
    }
}

fn is_operator(person: &Caller) -> bool {
    person.actor().role == Role::Operator
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).host_context(|| "cannot get random bytes")?;
    Ok(hex::encode(bytes))
}
