//! The heartbeat of this process, and the acts that it carries out for others.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, Json, Result};
use neuron_postgres::nodes::Message;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::envelope::{Envelope, Reply, Request};
use super::{Act, Cluster};
use crate::host::Parts;
use crate::{Host, Stop};

/// How often a process says that it is there, and looks for messages whose signal it missed.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// An older message is refused, so a process need remember the ids of no older ones.
const MAX_AGE: SignedDuration = SignedDuration::from_secs(60);
/// How long a reply is offered to a database that is down. Its sender has given up by then.
const MAX_OUTAGE: Duration = Duration::from_secs(30);

/// A process listens only once it holds something that another node may need.
#[derive(Default)]
pub(super) struct Listener {
    /// Held while listening begins or ends.
    task: tokio::sync::Mutex<Option<JoinHandle<()>>>,
    has_stopped_taking: AtomicBool,
    /// By the id of their messages.
    running: Mutex<HashMap<String, RunningAct>>,
    /// Each act that runs has a receiver, and so has a look for new ones.
    busy: watch::Sender<()>,
    /// When each recent message was sent.
    taken: Mutex<HashMap<String, Timestamp>>,
}

struct RunningAct {
    stop: Stop,
    /// Requested when its sender waits no more.
    abandon: Stop,
}

impl Cluster {
    /// Begins to listen, unless this process does so already or has left.
    pub(super) async fn listen(self: &Arc<Self>, host: &Host) -> Result<()> {
        if self.listener.has_stopped_taking.load(Ordering::SeqCst) {
            return Ok(());
        }
        let mut task = self.listener.task.lock().await;
        // A task ends with the runtime that it was started on.
        if task.as_ref().is_none_or(JoinHandle::is_finished) {
            *task = Some(self.spawn_listener(host));
            self.processes.beat(self.heartbeat(host)).await?;
        }
        Ok(())
    }

    /// Begins to listen as a server, whatever this process did before.
    pub(super) async fn listen_anew(self: &Arc<Self>, host: &Host) -> Result<()> {
        let mut task = self.listener.task.lock().await;
        task.take().iter().for_each(JoinHandle::abort);
        self.processes.join(self.heartbeat(host)).await?;
        self.listener.has_stopped_taking.store(false, Ordering::SeqCst);
        *task = Some(self.spawn_listener(host));
        Ok(())
    }

    /// Takes no more messages, and asks the acts that run to stop.
    pub fn stop_acts(&self) {
        self.listener.has_stopped_taking.store(true, Ordering::SeqCst);
        self.listener.running.lock().values().for_each(|act| act.stop.request());
    }

    /// Takes no more messages, waits for the replies to those that it took, and says that it left.
    pub async fn leave(&self) {
        self.listener.has_stopped_taking.store(true, Ordering::SeqCst);
        self.listener.busy.closed().await;
        let Some(task) = self.listener.task.lock().await.take() else { return };
        task.abort();
        // Otherwise the others learn it from the missing heartbeat.
        let _ = timeout(HEARTBEAT, self.processes.leave(&self.process)).await;
    }

    /// Lets a command end, once those who follow its waiting code have their replies.
    pub async fn leave_if_command(&self) {
        if self.is_command.load(Ordering::Relaxed) {
            self.leave().await;
        }
    }

    /// The task does not keep the host alive, and ends with it.
    fn spawn_listener(self: &Arc<Self>, host: &Host) -> JoinHandle<()> {
        let (cluster, host) = (self.clone(), Arc::downgrade(&host.0));
        tokio::spawn(async move {
            tokio::select! {
                () = cluster.keep_beating(&host) => {}
                () = cluster.keep_taking(&host) => {}
            }
        })
    }

    async fn keep_beating(&self, host: &Weak<Parts>) {
        loop {
            sleep(HEARTBEAT).await;
            let Some(host) = host.upgrade().map(Host) else { return };
            let (heartbeat, now) = (self.heartbeat(&host), host.clock().now());
            drop(host);
            self.listener.taken.lock().retain(|_, sent_at| is_recent(*sent_at, now));
            // The store logs an outage itself, and a beat on a dead connection must not delay the next.
            let _ = timeout(2 * HEARTBEAT, self.processes.beat(heartbeat)).await;
        }
    }

    async fn keep_taking(self: &Arc<Self>, host: &Weak<Parts>) {
        let mut wakeups = self.mailbox.on_mail(&self.process, &self.node);
        while let Some(host) = host.upgrade().map(Host) {
            let _ = self.pass_on_stops().await;
            let has_taken = self.take(&host).await.unwrap_or(false);
            drop(host);
            if !has_taken {
                wakeups.next(HEARTBEAT).await;
            }
        }
    }

    fn running_ids(&self) -> Vec<String> {
        self.listener.running.lock().keys().cloned().collect()
    }

    /// Ends the acts whose senders have stopped them, or wait no more.
    async fn pass_on_stops(&self) -> Result<()> {
        let ids = self.running_ids();
        if ids.is_empty() {
            return Ok(());
        }
        let awaited = HashMap::<_, _>::from_iter(self.mailbox.awaited(ids).await?);
        for (id, act) in self.listener.running.lock().iter() {
            match awaited.get(id) {
                Some(false) => {}
                Some(true) => act.stop.request(),
                None => act.abandon.request(),
            }
        }
        Ok(())
    }

    /// Starts some of the acts that wait, and tells whether there were any.
    async fn take(self: &Arc<Self>, host: &Host) -> Result<bool> {
        let busy = self.listener.busy.subscribe();
        if self.listener.has_stopped_taking.load(Ordering::SeqCst) {
            return Ok(false);
        }
        let messages = self.mailbox.take(&self.process, self.running_ids()).await?;
        let has_taken = !messages.is_empty();
        for message in messages {
            let (cluster, host, busy) = (self.clone(), host.clone(), busy.clone());
            let (id, stop, abandon) = (message.id.clone(), Stop::default(), Stop::default());
            let act = RunningAct { stop: stop.clone(), abandon: abandon.clone() };
            self.listener.running.lock().insert(id.clone(), act);
            let mut work = tokio::spawn(self.clone().carry_out(host, message, stop));
            // In a task apart from the work, so that even a panic ends the act.
            tokio::spawn(async move {
                tokio::select! {
                    _ = &mut work => {}
                    () = abandon.requested() => work.abort(),
                }
                cluster.listener.running.lock().remove(&id);
                drop(busy);
            });
        }
        Ok(has_taken)
    }

    async fn carry_out(self: Arc<Self>, host: Host, message: Message, stop: Stop) {
        let id = message.id.clone();
        let result = match self.open(&host, message) {
            Ok(Request { identity, act, .. }) => {
                host.caller(identity).stopped_by(stop.clone()).carry_out(act).await
            }
            Err(error) => {
                tracing::warn!(%error, "a message from another node was refused");
                Err(error)
            }
        };
        let (envelope, was_stopped) = (Envelope::of_reply(&self.key, &id), stop.took_effect());
        let sealed = envelope.seal(&Reply { result, was_stopped }).or_else(|error| {
            let result = Err(error.at("the request was carried out, but its result is lost"));
            envelope.seal(&Reply::<Json> { result, was_stopped })
        });
        let (Ok(sealed), began) = (sealed, Instant::now()) else { return };
        while self.mailbox.reply(&id, sealed.clone()).await.is_err() && began.elapsed() < MAX_OUTAGE
        {
            sleep(HEARTBEAT / 4).await;
        }
    }

    /// The request in a message that is genuine, recent and new to this process.
    fn open(&self, host: &Host, message: Message) -> Result<Request<Act>> {
        let Message { id, recipient, body } = message;
        let request: Request<Act> = Envelope::of_request(&self.key, &id, &recipient).open(&body)?;
        let (mut taken, now) = (self.listener.taken.lock(), host.clock().now());
        let is_for_us = recipient == self.process || recipient == self.node;
        if is_for_us
            && is_recent(request.sent_at, now)
            && taken.insert(id, request.sent_at).is_none()
        {
            return Ok(request);
        }
        Err(Error::host("the outcome is not known: a request came to its node again, or too late")
            .hint("it was not carried out this time; look in the journal before you repeat it"))
    }
}

fn is_recent(sent_at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(sent_at) <= MAX_AGE
}
