//! Sending an act to its owner, and waiting for what comes of it.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use neuron_core::{Error, Result};
use neuron_postgres::nodes::{Delivery, Mailbox, Message, Posted};
use serde::de::DeserializeOwned;

use super::envelope::{Envelope, Reply, Request};
use super::{Act, Cluster, new_id};
use crate::{Caller, Stop};

/// How long the owner has to take a message.
const TAKE_WITHIN: Duration = Duration::from_secs(5);
/// How soon a reply is noticed whose signal was missed.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long a sender waits for a database that has stopped answering.
const MAX_OUTAGE: Duration = Duration::from_secs(20);

/// Proof that the owner never began an act, and never will. It holds what the caller is told.
pub(crate) struct NotTaken(pub Error);

/// How the wait for a message ended.
enum Ending {
    Replied(Vec<u8>),
    /// The words say what kept the owner from it.
    NotTaken(&'static str),
    NoRoom,
    Unknown,
}

/// Deletes a message when its sender stops waiting, for whatever reason.
struct Sent<'a> {
    mailbox: &'a Mailbox,
    id: &'a str,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        drop(self.mailbox.delete(self.id));
    }
}

impl Caller {
    /// Has `owner`, a node or a process, carry out `act` as this caller.
    ///
    /// A stop, or dropping the future, has the effect that it would have on the act here.
    pub(crate) async fn forward<T: DeserializeOwned + Send>(
        &self,
        owner: &str,
        act: Act,
    ) -> Result<T> {
        self.try_forward(owner, act).await?.map_err(|NotTaken(error)| error)
    }

    /// As [`Caller::forward`], for an act that can do without an owner that is gone.
    ///
    /// It is boxed, so that the future of an act that stays here has no room for it.
    pub(crate) fn try_forward<'a, T: DeserializeOwned + Send>(
        &'a self,
        owner: &'a str,
        act: Act,
    ) -> BoxFuture<'a, Result<Result<T, NotTaken>>> {
        let forward = async move {
            let cluster = self.cluster().ok_or_else(|| Error::host("there is no other node"))?;
            self.stop().check()?;
            let request = Request { identity: self.identity(), sent_at: self.now(), act: &act };
            let id = new_id();
            let body = Envelope::of_request(&cluster.key, &id, owner).seal(&request)?;
            let message = Message { id: id.clone(), recipient: owner.to_owned(), body };
            // An agent cannot use up the room of the person who decides for it.
            let account = format!("{} {}", self.actor().role, self.actor().name);
            let sealed = match cluster.deliver(message, &account, self.stop()).await {
                Ending::Replied(sealed) => sealed,
                Ending::NotTaken(why) => {
                    self.stop().check()?;
                    let node = cluster.processes.describe(owner).await;
                    return Ok(Err(NotTaken(act.not_taken(&node, why))));
                }
                // The owner is there, so no other node may act in its place.
                Ending::NoRoom => {
                    let node = cluster.processes.describe(owner).await;
                    return Err(act.not_taken(&node, "has too many of your requests waiting"));
                }
                Ending::Unknown => {
                    return Err(act.unanswered(&cluster.processes.describe(owner).await));
                }
            };
            let reply: Reply<T> = Envelope::of_reply(&cluster.key, &id).open(&sealed)?;
            if reply.was_stopped {
                // This notes that the stop took effect, unless the owner stopped the act itself.
                let _ = self.stop().check();
            }
            reply.result.map(Ok)
        };
        forward.boxed()
    }
}

impl Cluster {
    async fn deliver(&self, message: Message, account: &str, stop: &Stop) -> Ending {
        let id = message.id.clone();
        let mut wakeups = self.mailbox.on_reply(&id);
        let _sent = Sent { mailbox: &self.mailbox, id: &id };
        match self.mailbox.post(message, account, TAKE_WITHIN).await {
            Ok(Posted::NobodyPresent) => return Ending::NotTaken("is gone"),
            Ok(Posted::NoRoom) => return Ending::NoRoom,
            // After an error it may have been stored all the same, which the next look tells.
            Ok(Posted::Stored) | Err(_) => {}
        }
        let (mut answered_at, mut has_passed_on_stop) = (Instant::now(), false);
        loop {
            tokio::select! {
                () = wakeups.next(POLL_INTERVAL) => {}
                () = stop.requested(), if !has_passed_on_stop => has_passed_on_stop = true,
            }
            match self.look(&id, stop.is_requested()).await {
                Ok(Some(ending)) => return ending,
                Ok(None) => answered_at = Instant::now(),
                Err(_) if answered_at.elapsed() < MAX_OUTAGE => {}
                Err(_) => return Ending::Unknown,
            }
        }
    }

    /// How the wait for a message ends, if it does so now.
    async fn look(&self, id: &str, is_stopped: bool) -> Result<Option<Ending>> {
        let delivery = self.mailbox.check(id).await?;
        let is_given_up = match delivery {
            Delivery::Replied(sealed) => return Ok(Some(Ending::Replied(sealed))),
            Delivery::Lost => return Ok(Some(Ending::Unknown)),
            Delivery::Overdue => true,
            Delivery::Waiting => is_stopped,
            Delivery::Taken => false,
        };
        if is_given_up && self.mailbox.withdraw(id).await? {
            return Ok(Some(Ending::NotTaken("is gone or does not answer")));
        }
        if is_stopped {
            self.mailbox.stop(id).await?;
        }
        Ok(None)
    }
}
