//! A loopback relay in front of a test's database, which can fail as a network does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// One node's way to the database.
pub struct Link {
    url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    streams: Mutex<Vec<TcpStream>>,
    is_stalled: AtomicBool,
    is_listener_stalled: AtomicBool,
    round_trips: AtomicUsize,
}

#[derive(Default)]
struct Connection {
    /// It is the one on which the node hears of changes.
    is_listener: AtomicBool,
    awaits_answer: AtomicBool,
}

impl Link {
    /// A link to the database at `url`, which [`crate::postgres`] made.
    pub fn to(url: &str) -> Self {
        let target = url.split(['@', '/']).nth(3).expect("it names a user and a host").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let url = url.replace(&target, &listener.local_addr().expect("it is bound").to_string());
        let state = Arc::new(State::default());
        let shared = state.clone();
        thread::spawn(move || {
            for node in listener.incoming().flatten() {
                drop(TcpStream::connect(&target).and_then(|database| shared.join(node, database)));
            }
        });
        Self { url, state }
    }

    /// The database's address through this link.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes every connection, and loses what is on its way.
    pub fn cut(&self) {
        for stream in self.state.streams.lock().expect("no holder panics").drain(..) {
            drop(stream.shutdown(Shutdown::Both));
        }
    }

    /// Holds all bytes back, with no error on either side, or lets them go on.
    pub fn stall(&self, is_stalled: bool) {
        self.state.is_stalled.store(is_stalled, SeqCst);
    }

    /// The same for notifications and heartbeats alone.
    pub fn stall_notifications(&self, is_stalled: bool) {
        self.state.is_listener_stalled.store(is_stalled, SeqCst);
    }

    /// How often the node has waited for an answer, apart from its heartbeat and signing in.
    pub fn round_trips(&self) -> usize {
        self.state.round_trips.load(SeqCst)
    }
}

impl State {
    fn join(self: &Arc<Self>, node: TcpStream, database: TcpStream) -> std::io::Result<()> {
        let connection = Arc::new(Connection::default());
        for (from, to, is_question) in [(&node, &database, true), (&database, &node, false)] {
            to.set_nodelay(true)?;
            self.streams.lock().expect("no holder panics").push(from.try_clone()?);
            let (from, to) = (from.try_clone()?, to.try_clone()?);
            let (state, connection) = (self.clone(), connection.clone());
            thread::spawn(move || state.relay(from, to, is_question, &connection));
        }
        Ok(())
    }

    fn relay(&self, mut from: TcpStream, mut to: TcpStream, is_question: bool, it: &Connection) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            if is_question && bytes.get(5..12) == Some(b"LISTEN ") {
                it.is_listener.store(true, SeqCst);
            }
            let is_listener = it.is_listener.load(SeqCst);
            let begins_trip = !it.awaits_answer.swap(is_question, SeqCst) && is_question;
            // The listener signs in at a time of its own, before it can be told from the others.
            if begins_trip && !is_listener && !is_sign_in(bytes) {
                self.round_trips.fetch_add(1, SeqCst);
            }
            while self.is_stalled.load(SeqCst)
                || (is_listener && self.is_listener_stalled.load(SeqCst))
            {
                thread::sleep(Duration::from_millis(10));
            }
            if to.write_all(bytes).is_err() {
                break;
            }
        }
        drop(to.shutdown(Shutdown::Both));
    }
}

/// The opening messages have no type, and so begin with the high byte of a short length.
/// The type of a password is `p`.
fn is_sign_in(message: &[u8]) -> bool {
    matches!(message[0], 0 | b'p')
}
