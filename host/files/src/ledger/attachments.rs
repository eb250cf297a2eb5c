//! Other state, such as kv writes, that is committed as one with the files.

use std::sync::Arc;

use neuron_core::{Error, Result};

/// State that changes only under the ledger's lock, so that nothing can come between `check` and
/// `apply`.
pub trait Attachments: Send + Sync {
    /// Fails if `data` no longer applies; otherwise returns the data that would undo it. That
    /// data must pass this check only while the state is as `data` leaves it.
    fn check(&self, data: &str) -> Result<String>;
    /// Applies `data` durably. Recovery may repeat it.
    fn apply(&self, data: &str) -> Result<()>;
    /// Whether no crash can leave `data` half applied, so that without files it needs no plan.
    fn is_atomic(&self, _data: &str) -> bool {
        false
    }
}

/// State that other machines change too, so that a check may be out of date at once.
///
/// Its transaction decides the commit. The ledger changes the files first, in a way that it can
/// take back, and keeps them only if the verdict is [`Verdict::Applied`].
pub trait SharedAttachments: Send + Sync {
    /// As [`Attachments::check`]. It spares the files a commit that is bound to fail.
    fn check(&self, data: &str) -> Result<String>;
    /// Checks and applies `data`, and notes that under `id`, all in one transaction. `inverse` is
    /// what the earlier check gave, if the commit can be undone. An error leaves the verdict open.
    ///
    /// The ledger has settled all its earlier commits by now, and will not ask about them again.
    fn commit(&self, id: &str, data: &str, inverse: Option<&str>) -> Result<Verdict>;
    /// What became of a commit. One that has not been applied can never be applied afterwards.
    fn resolve(&self, id: &str) -> Result<Verdict>;
}

/// How a commit of shared state ended.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The commit is permanent.
    Applied {
        /// What undoes it, if another machine's commit has made the earlier answer untrue.
        inverse: Option<String>,
    },
    /// It changed nothing, and never will.
    Refused(Error),
}

#[derive(Clone)]
pub(super) enum Attached {
    Local(Arc<dyn Attachments>),
    Shared(Arc<dyn SharedAttachments>),
}

impl Attached {
    pub fn check(&self, data: &str) -> Result<String> {
        match self {
            Self::Local(local) => local.check(data),
            Self::Shared(shared) => shared.check(data),
        }
    }

    pub fn is_atomic(&self, data: &str) -> bool {
        match self {
            Self::Local(local) => local.is_atomic(data),
            Self::Shared(_) => true,
        }
    }

    /// A new id for a commit that shared state will decide.
    pub fn commit_id(&self) -> Option<String> {
        matches!(self, Self::Shared(_)).then(crate::staging::unique_name)
    }

    pub fn local(&self) -> Result<&dyn Attachments> {
        match self {
            Self::Local(local) => Ok(&**local),
            Self::Shared(_) => Err(another_store()),
        }
    }

    pub fn shared(&self) -> Result<&dyn SharedAttachments> {
        match self {
            Self::Shared(shared) => Ok(&**shared),
            Self::Local(_) => Err(another_store()),
        }
    }
}

fn another_store() -> Error {
    Error::host("the commit was begun on another kind of store")
}

/// The error of a commit whose verdict is open.
pub(super) fn undecided(cause: Error) -> Error {
    cause.at("it is not known yet whether the change stands").hint(
        "do not repeat the call: the host keeps or takes back the whole change once it reaches \
         the database, and the call's journal row then says which",
    )
}

pub(super) struct NoAttachments;

impl Attachments for NoAttachments {
    fn check(&self, data: &str) -> Result<String> {
        self.apply(data).map(|()| String::new())
    }

    fn apply(&self, _: &str) -> Result<()> {
        Err(Error::host("the change has an attachment, and this ledger cannot apply one"))
    }
}
