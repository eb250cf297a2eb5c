//! Sign-in links and the sessions that they become. Both live in memory, and end with the server.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};
use neuron_core::Context;
use neuron_host::{Caller, Result, Role};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// How long an unused link works.
const LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// How long a session lasts.
pub(crate) const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Past this many links, or sessions, the oldest ends.
const MAX_KEPT: usize = 256;

/// The two halves of a session's secret.
///
/// A browser sends a cookie to every port of a host, also to a server that an agent has started
/// there. So the cookie is not enough: the page keeps the key, where no other port can read it.
#[derive(Clone)]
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

struct Entry<T> {
    id: SessionId,
    created_at: Timestamp,
    secret: T,
    person: Caller,
    expires_at: Timestamp,
}

impl<T> Entry<T> {
    fn is_valid(&self) -> bool {
        self.person.now() < self.expires_at
    }

    /// The operator manages everyone's, and a sender their own.
    fn is_managed_by(&self, viewer: &Caller) -> bool {
        is_operator(viewer)
            || (!is_operator(&self.person) && self.person.sender() == viewer.sender())
    }
}

#[derive(Default)]
pub(crate) struct Sessions {
    issued: AtomicU64,
    links: Mutex<VecDeque<Entry<String>>>,
    open: Mutex<VecDeque<Entry<Credentials>>>,
}

impl Sessions {
    /// The code of a new link.
    pub(crate) fn invite(&self, person: Caller) -> Result<String> {
        let code = secret()?;
        let (id, created_at) =
            (SessionId(self.issued.fetch_add(1, Ordering::Relaxed)), person.now());
        let expires_at = created_at + LINK_LIFETIME;
        keep(&self.links, Entry { id, created_at, secret: code.clone(), person, expires_at });
        Ok(code)
    }

    /// Spends a link on a session. None if the link is unknown, spent or too old.
    pub(crate) fn redeem(&self, code: &str) -> Result<Option<(Caller, Credentials)>> {
        let credentials = Credentials { cookie: secret()?, key: secret()? };
        let mut links = self.links.lock();
        let at = links.iter().position(|link| same(&link.secret, code) && link.is_valid());
        let Some(Entry { id, person, .. }) = at.and_then(|at| links.remove(at)) else {
            return Ok(None);
        };
        let (secret, created_at) = (credentials.clone(), person.now());
        let expires_at = created_at + SESSION_LIFETIME;
        keep(&self.open, Entry { id, created_at, secret, person: person.clone(), expires_at });
        Ok(Some((person, credentials)))
    }

    /// Whose session this is, and the key that must come with its cookie.
    pub(crate) fn find(&self, cookie: &str) -> Option<(SessionId, Caller, String)> {
        let open = self.open.lock();
        let found = open.iter().find(|it| same(&it.secret.cookie, cookie) && it.is_valid());
        found.map(|session| (session.id, session.person.clone(), session.secret.key.clone()))
    }

    /// The sessions and then the unused links that `viewer` manages, each newest first.
    pub(crate) fn list(&self, viewer: &Caller) -> Vec<Listed> {
        let mut all = listed(&self.open, viewer, false);
        all.extend(listed(&self.links, viewer, true));
        all
    }

    /// Ends a session or a link that `viewer` manages, and gives its person.
    pub(crate) fn end(&self, id: SessionId, viewer: &Caller) -> Option<Caller> {
        // In this order, a link that is being opened meanwhile is found as a session.
        remove(&self.links, id, viewer).or_else(|| remove(&self.open, id, viewer))
    }
}

fn listed<T>(entries: &Mutex<VecDeque<Entry<T>>>, viewer: &Caller, are_links: bool) -> Vec<Listed> {
    let describe = |entry: &Entry<T>| Listed {
        id: entry.id,
        sender: entry.person.sender().to_owned(),
        operator: is_operator(&entry.person),
        is_unused_link: are_links,
        created_at: entry.created_at,
        expires_at: entry.expires_at,
    };
    let entries = entries.lock();
    entries.iter().filter(|it| it.is_valid() && it.is_managed_by(viewer)).map(describe).collect()
}

fn remove<T>(entries: &Mutex<VecDeque<Entry<T>>>, id: SessionId, by: &Caller) -> Option<Caller> {
    let mut entries = entries.lock();
    let at = entries.iter().position(|entry| entry.id == id && entry.is_managed_by(by))?;
    entries.remove(at).map(|entry| entry.person)
}

fn is_operator(person: &Caller) -> bool {
    person.actor().role == Role::Operator
}

/// Compares secrets in constant time.
pub(crate) fn same(known: &str, given: &str) -> bool {
    known.as_bytes().ct_eq(given.as_bytes()).into()
}

fn keep<T>(entries: &Mutex<VecDeque<T>>, entry: T) {
    let mut entries = entries.lock();
    entries.push_front(entry);
    entries.truncate(MAX_KEPT);
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).host_context(|| "cannot get random bytes")?;
    Ok(hex::encode(bytes))
}
