//! Sign-in links and the sessions that they become. Both live in memory, and end with the server.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use neuron_core::Context;
use neuron_host::{Caller, Result};
use parking_lot::Mutex;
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

struct Entry<T> {
    secret: T,
    person: Caller,
    expires_at: Timestamp,
}

impl<T> Entry<T> {
    fn is_valid(&self) -> bool {
        self.person.now() < self.expires_at
    }
}

#[derive(Default)]
pub(crate) struct Sessions {
    links: Mutex<VecDeque<Entry<String>>>,
    open: Mutex<VecDeque<Entry<Credentials>>>,
}

impl Sessions {
    /// The code of a new link.
    pub(crate) fn invite(&self, person: Caller) -> Result<String> {
        let code = secret()?;
        let expires_at = person.now() + LINK_LIFETIME;
        keep(&self.links, Entry { secret: code.clone(), person, expires_at });
        Ok(code)
    }

    /// Spends a link on a session. None if the link is unknown, spent or too old.
    pub(crate) fn redeem(&self, code: &str) -> Result<Option<(Caller, Credentials)>> {
        let credentials = Credentials { cookie: secret()?, key: secret()? };
        let mut links = self.links.lock();
        let at = links.iter().position(|link| same(&link.secret, code) && link.is_valid());
        let Some(Entry { person, .. }) = at.and_then(|at| links.remove(at)) else {
            return Ok(None);
        };
        let expires_at = person.now() + SESSION_LIFETIME;
        keep(&self.open, Entry { secret: credentials.clone(), person: person.clone(), expires_at });
        Ok(Some((person, credentials)))
    }

    /// Whose session this is, and the key that must come with its cookie.
    pub(crate) fn find(&self, cookie: &str) -> Option<(Caller, String)> {
        let open = self.open.lock();
        let found = open.iter().find(|it| same(&it.secret.cookie, cookie) && it.is_valid());
        found.map(|session| (session.person.clone(), session.secret.key.clone()))
    }

    pub(crate) fn end(&self, cookie: &str) {
        self.open.lock().retain(|session| !same(&session.secret.cookie, cookie));
    }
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
