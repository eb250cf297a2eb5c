//! Sign-in links and the sessions that they become. Both live in memory, and end with the server.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use neuron_core::Context;
use neuron_host::{Clock, Error, ErrorClass, Result};
use parking_lot::Mutex;
use serde::Serialize;
use subtle::ConstantTimeEq;

/// How long an unused link works.
const LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// How long a session lasts.
pub(super) const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Past this many links, or sessions, the oldest ends.
const MAX_KEPT: usize = 256;

/// Who is signed in.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Person {
    pub sender: String,
    /// The operator sees everything, and may act for any sender as the command line can.
    pub operator: bool,
}

impl Person {
    /// The sender whose proposals and grants it sees; none stands for all.
    pub(super) fn scope(&self) -> Option<&str> {
        (!self.operator).then_some(&self.sender)
    }

    /// Refuses an act in another's name, unless the operator makes it.
    pub(super) fn may_act_for(&self, sender: &str) -> Result<()> {
        if self.operator || self.sender == sender {
            return Ok(());
        }
        let message = format!("`{}` cannot act for another sender", self.sender);
        Err(Error::new(ErrorClass::Forbidden, message))
    }
}

/// The two halves of a session's secret.
///
/// A browser sends a cookie to every port of a host, also to a server that an agent has started
/// there. So the cookie is not enough: the page keeps the key, where no other port can read it.
#[derive(Clone)]
pub(super) struct Credentials {
    pub cookie: String,
    pub key: String,
}

struct Pass<T> {
    secret: T,
    person: Person,
    expires_at: Timestamp,
}

pub(super) struct Sessions {
    clock: Clock,
    links: Mutex<VecDeque<Pass<String>>>,
    open: Mutex<VecDeque<Pass<Credentials>>>,
}

impl Sessions {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, links: Mutex::default(), open: Mutex::default() }
    }

    /// The code of a new link.
    pub(super) fn invite(&self, person: Person) -> Result<String> {
        let code = secret()?;
        let expires_at = self.clock.now() + LINK_LIFETIME;
        keep(&self.links, Pass { secret: code.clone(), person, expires_at });
        Ok(code)
    }

    /// Spends a link on a session. None if the link is unknown, spent or too old.
    pub(super) fn redeem(&self, code: &str) -> Result<Option<(Person, Credentials)>> {
        let (now, credentials) =
            (self.clock.now(), Credentials { cookie: secret()?, key: secret()? });
        let mut links = self.links.lock();
        let at = links.iter().position(|link| same(&link.secret, code) && now < link.expires_at);
        let Some(Pass { person, .. }) = at.and_then(|at| links.remove(at)) else { return Ok(None) };
        let expires_at = now + SESSION_LIFETIME;
        keep(&self.open, Pass { secret: credentials.clone(), person: person.clone(), expires_at });
        Ok(Some((person, credentials)))
    }

    /// Whose session this is, and the key that must come with its cookie.
    pub(super) fn find(&self, cookie: &str) -> Option<(Person, String)> {
        let (now, open) = (self.clock.now(), self.open.lock());
        let found = open.iter().find(|it| same(&it.secret.cookie, cookie) && now < it.expires_at);
        found.map(|session| (session.person.clone(), session.secret.key.clone()))
    }

    pub(super) fn end(&self, cookie: &str) {
        self.open.lock().retain(|session| !same(&session.secret.cookie, cookie));
    }
}

/// Compares secrets in constant time.
pub(super) fn same(known: &str, given: &str) -> bool {
    known.as_bytes().ct_eq(given.as_bytes()).into()
}

fn keep<T>(passes: &Mutex<VecDeque<T>>, pass: T) {
    let mut passes = passes.lock();
    passes.push_front(pass);
    passes.truncate(MAX_KEPT);
}

fn secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).host_context(|| "cannot get random bytes")?;
    Ok(hex::encode(bytes))
}
