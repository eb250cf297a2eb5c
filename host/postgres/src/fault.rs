//! What can go wrong in a transaction, and how a caller is told.

use neuron_core::{Error, ErrorClass};

/// The error of work on a connection. `?` makes one of either kind.
#[derive(Debug)]
pub enum Fault {
    /// The database refused, or did not answer.
    Database(tokio_postgres::Error),
    /// The work itself refused.
    Refused(Error),
}

impl From<tokio_postgres::Error> for Fault {
    fn from(cause: tokio_postgres::Error) -> Self {
        Self::Database(cause)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) => error,
            Fault::Database(cause) if is_outage(&cause) => unavailable(&describe(&cause)),
            Fault::Database(cause) => {
                Self::host(format!("the database failed: {}", describe(&cause)))
            }
        }
    }
}

/// Whether the same work may succeed later, with nothing mended.
fn is_outage(cause: &tokio_postgres::Error) -> bool {
    // The classes of SQLSTATE for connections, read-only standbys, deadlocks, resources and shutdowns.
    const PASSING: [&str; 5] = ["08", "25", "40", "53", "57"];
    match cause.code() {
        Some(state) => PASSING.iter().any(|class| state.code().starts_with(class)),
        None => {
            let source = std::error::Error::source(cause);
            cause.is_closed() || source.is_some_and(|source| source.is::<std::io::Error>())
        }
    }
}

pub(crate) fn unavailable(why: &str) -> Error {
    Error::new(ErrorClass::Unavailable, format!("the database is unavailable: {why}"))
        .hint("try again shortly; the host reconnects by itself")
}

/// The cause, without the server's detail, which may quote another sender's row.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
