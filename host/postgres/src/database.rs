//! `Database`: a pool of connections that any thread or runtime can use.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use deadpool_postgres::{Manager, Object, Pool, PoolError};
use jiff::tz::TimeZone;
use neuron_core::{Clock, Context, Error, Result};
use neuron_store::Version;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{broadcast, oneshot};
use tokio_postgres::Row;

use crate::fault::unavailable;
use crate::revisions::Revisions;
use crate::time::DatabaseTime;
use crate::{Address, Fault, Reading, Topic, listener, schema};

/// How long one piece of work may take, with its wait for a connection.
const WORK_LIMIT: Duration = Duration::from_secs(15);
/// How long a call waits to learn whether the database is there at all.
pub(crate) const CONFIRM_LIMIT: Duration = Duration::from_secs(4);
/// For work that grows with the stored data.
const LONG_LIMIT: Duration = Duration::from_secs(24 * 3600);

pub(crate) const READ_REVISIONS: &str = "SELECT revisions, clock_timestamp() FROM all_revisions";

/// The database that several nodes share. Clones share its connections.
///
/// All work runs on a thread of its own, to its end, whether or not anyone waits for it. It is
/// never repeated: after an error of class `unavailable`, a commit may or may not have happened.
#[derive(Clone)]
pub struct Database {
    shared: Arc<Shared>,
    id: Arc<str>,
    time_zone: TimeZone,
    runtime: Handle,
    /// The thread ends when the last clone is dropped.
    _running: Arc<oneshot::Sender<()>>,
}

pub(crate) struct Shared {
    pub pool: Pool,
    pub revisions: Revisions,
    pub signals: broadcast::Sender<String>,
    time: Arc<DatabaseTime>,
    address: Address,
}

impl Shared {
    /// Takes in the answer to [`READ_REVISIONS`].
    pub(crate) fn observe(&self, row: &Row, asked: Instant) -> Result<Reading, Fault> {
        self.time.correct(row.try_get(1)?, asked);
        Ok(self.revisions.observe(Reading::from_sql(&row.try_get::<_, Vec<i64>>(0)?), asked))
    }
}

/// A connection, lent for one piece of work.
pub struct Client {
    connection: Option<Object>,
    deadline: Instant,
    is_reusable: bool,
}

impl Deref for Client {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.connection.as_ref().expect("it is taken only when it is dropped")
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Object {
        self.connection.as_mut().expect("it is taken only when it is dropped")
    }
}

impl Drop for Client {
    /// A connection whose work ran out of time may be stuck, so it is closed.
    fn drop(&mut self) {
        if !self.is_reusable || Instant::now() >= self.deadline {
            drop(self.connection.take().map(Object::take));
        }
    }
}

impl Database {
    /// Connects, and creates or upgrades the tables. It waits on this thread.
    pub fn connect(address: &Address) -> Result<Self> {
        let tls = address.tls()?;
        let pool = Pool::builder(Manager::new((*address.config).clone(), tls.clone()));
        let shared = Arc::new(Shared {
            pool: pool.max_size(address.pool_size).build().host_context(|| "cannot make a pool")?,
            revisions: Revisions::default(),
            signals: broadcast::channel(256).0,
            time: Arc::new(DatabaseTime::new()),
            address: address.clone(),
        });
        let (runtime, running) = start_thread()?;
        let mut database = Self {
            shared,
            id: "".into(),
            time_zone: TimeZone::UTC,
            runtime,
            _running: Arc::new(running),
        };
        let migrate = |mut client| async move { schema::migrate(&mut client).await };
        let opened = (database.wait_within(Duration::from_secs(60), migrate))
            .and_then(|store| database.confirm_blocking().map(|_| store));
        let store = opened.map_err(|error| refuse_to_start(error, address))?;
        (database.id, database.time_zone) = (store.id.into(), store.time_zone);
        database.runtime.spawn(listener::listen(database.shared.clone(), address.clone(), tls));
        Ok(database)
    }

    /// What tells this store from any other.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The database's time zone, in which the budget's day ends for all nodes.
    pub fn time_zone(&self) -> &TimeZone {
        &self.time_zone
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.shared.address
    }

    /// A clock that follows the database's, so that all nodes agree on what has expired.
    pub fn clock(&self) -> Clock {
        let time = self.shared.time.clone();
        Clock::following(move || time.now())
    }

    /// The texts that any node passes to the SQL function `signal`. Some may be missed.
    pub fn signals(&self) -> broadcast::Receiver<String> {
        self.shared.signals.subscribe()
    }

    /// Starts `work` at once, and gives its result.
    pub fn run<T, W, F>(&self, work: W) -> impl Future<Output = Result<T>> + Send + use<T, W, F>
    where
        T: Send + 'static,
        W: FnOnce(Client) -> F + Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        self.run_within(WORK_LIMIT, work)
    }

    /// As [`Self::run`], waiting on this thread.
    pub fn wait<T: Send + 'static, F: Future<Output = Result<T, Fault>> + Send + 'static>(
        &self,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T> {
        self.wait_within(WORK_LIMIT, work)
    }

    /// As [`Self::run`] with no time limit, for work that grows with the stored data.
    pub async fn run_long<
        T: Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    >(
        &self,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T> {
        self.run_within(LONG_LIMIT, |client| unhurried(client, work)).await
    }

    /// As [`Self::run_long`], waiting on this thread.
    pub fn wait_long<T: Send + 'static, F: Future<Output = Result<T, Fault>> + Send + 'static>(
        &self,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T> {
        self.wait_within(LONG_LIMIT, |client| unhurried(client, work))
    }

    /// As [`Self::run`], for work that calls `bump`. This process sees the new revision at once.
    pub async fn change<
        T: Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    >(
        &self,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T> {
        let changed = self.run(work).await;
        self.shared.revisions.doubt();
        changed
    }

    /// As [`Self::change`], waiting on this thread.
    pub fn change_blocking<
        T: Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    >(
        &self,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T> {
        let changed = self.wait(work);
        self.shared.revisions.doubt();
        changed
    }

    /// The revisions, if a recent heartbeat vouches for them.
    pub fn known_revisions(&self) -> Option<Reading> {
        self.shared.revisions.current()
    }

    /// The revisions that this process last heard of, however long ago.
    pub fn last_revisions(&self) -> Reading {
        self.shared.revisions.last()
    }

    /// One of [`Self::known_revisions`].
    pub fn known_revision(&self, topic: Topic) -> Option<Version> {
        Some(self.known_revisions()?.of(topic))
    }

    /// A topic's revision, from the database unless a recent heartbeat vouches for it.
    pub async fn revision(&self, topic: Topic) -> Result<Version> {
        match self.known_revision(topic) {
            Some(known) => Ok(known),
            None => Ok(self.confirm().await?.of(topic)),
        }
    }

    /// As [`Self::revision`], waiting on this thread.
    pub fn revision_blocking(&self, topic: Topic) -> Result<Version> {
        self.known_revision(topic).map_or_else(|| Ok(self.confirm_blocking()?.of(topic)), Ok)
    }

    /// Asks the database for the revisions now.
    pub async fn confirm(&self) -> Result<Reading> {
        let shared = self.shared.clone();
        self.run_within(CONFIRM_LIMIT, |client| read_revisions(shared, client)).await
    }

    /// As [`Self::confirm`], waiting on this thread.
    pub fn confirm_blocking(&self) -> Result<Reading> {
        let shared = self.shared.clone();
        self.wait_within(CONFIRM_LIMIT, |client| read_revisions(shared, client))
    }

    /// Takes in the revisions that came with the answer to a statement sent at `asked`.
    pub fn observe(&self, reading: Reading, asked: Instant) {
        self.shared.revisions.observe(reading, asked);
    }

    fn run_within<T, W, F>(
        &self,
        limit: Duration,
        work: W,
    ) -> impl Future<Output = Result<T>> + Send + use<T, W, F>
    where
        T: Send + 'static,
        W: FnOnce(Client) -> F + Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.start(limit, work, move |result| drop(sender.send(result)));
        async { receiver.await.host_context(|| "work on the database failed")? }
    }

    fn wait_within<T: Send + 'static, F: Future<Output = Result<T, Fault>> + Send + 'static>(
        &self,
        limit: Duration,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.start(limit, work, move |result| drop(sender.send(result)));
        receiver.recv().host_context(|| "work on the database failed")?
    }

    fn start<T: Send + 'static, F: Future<Output = Result<T, Fault>> + Send + 'static>(
        &self,
        limit: Duration,
        work: impl FnOnce(Client) -> F + Send + 'static,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let (database, deadline) = (self.clone(), Instant::now() + limit);
        // Boxed, so that the runtime's task code is compiled once and not for each piece of work.
        let task: futures_util::future::BoxFuture<'static, ()> = Box::pin(async move {
            let work = async { Ok(work(database.lend(deadline).await?).await?) };
            let ended = tokio::time::timeout_at(deadline.into(), work).await;
            reply(ended.unwrap_or_else(|_| Err(unavailable("it did not answer in time"))));
        });
        self.runtime.spawn(task);
    }

    async fn lend(&self, deadline: Instant) -> Result<Client> {
        match self.shared.pool.get().await {
            Ok(connection) => {
                Ok(Client { connection: Some(connection), deadline, is_reusable: true })
            }
            Err(PoolError::Backend(cause)) => Err(unavailable(&crate::fault::describe(&cause))),
            Err(cause) => Err(unavailable(&cause.to_string())),
        }
    }
}

async fn read_revisions(shared: Arc<Shared>, client: Client) -> Result<Reading, Fault> {
    let (read, asked) = (client.prepare_cached(READ_REVISIONS).await?, Instant::now());
    shared.observe(&client.query_one(&read, &[]).await?, asked)
}

/// Lifts the server's time limits too, on a connection that is closed afterwards.
async fn unhurried<T, F: Future<Output = Result<T, Fault>>>(
    mut client: Client,
    work: impl FnOnce(Client) -> F,
) -> Result<T, Fault> {
    client.is_reusable = false;
    let lift = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = '10min'";
    client.batch_execute(lift).await?;
    work(client).await
}

fn start_thread() -> Result<(Handle, oneshot::Sender<()>)> {
    let failed = || "cannot start the database's thread";
    let (running, stopped) = oneshot::channel();
    let (sender, started) = mpsc::sync_channel(1);
    // The runtime is made on its own thread, since it must not be dropped inside another.
    let serve = move || match Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            drop(sender.send(Ok(runtime.handle().clone())));
            let _ = runtime.block_on(stopped);
        }
        Err(cause) => drop(sender.send(Err(cause))),
    };
    std::thread::Builder::new().name("postgres".into()).spawn(serve).host_context(failed)?;
    Ok((started.recv().host_context(failed)?.host_context(failed)?, running))
}

fn refuse_to_start(error: Error, address: &Address) -> Error {
    let error = error.at(format_args!("cannot open the store {address}"));
    match error.class {
        neuron_core::ErrorClass::Unavailable => error.hint(
            "check that the server runs, and the address, password and `sslmode`: see docs/cluster.md",
        ),
        _ => error,
    }
}
