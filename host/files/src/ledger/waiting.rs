//! Looking into a change that waits for a person, without taking it up.

use neuron_core::{Error, ErrorClass, Image, Result};

use super::{Ledger, PARKED_FILE, stored};
use crate::changes::Changes;
use crate::limits::PreviewLimits;
use crate::preview::Preview;
use crate::preview::row::Row;
use crate::staging::Staging;

/// A change that waits for an approval.
#[derive(Clone, Copy, Debug)]
pub enum Waiting<'a> {
    /// The parked change with this ticket.
    Parked(&'a str),
    /// The undo of a commit.
    Undo {
        /// The call that made the commit.
        invocation: &'a str,
        /// Whose call it was.
        sender: &'a str,
    },
}

impl Ledger {
    /// Describes a waiting change within `limits`.
    pub fn preview(&self, waiting: Waiting<'_>, limits: PreviewLimits) -> Result<Preview> {
        Preview::of(self.rows(waiting)?, limits)
    }

    /// The image that a waiting change puts at `path` or, unless `after`, takes from there.
    pub fn image(&self, waiting: Waiting<'_>, path: &str, after: bool) -> Result<Image> {
        let rows = self.rows(waiting)?;
        let mut rows = rows.iter().filter(|row| row.change.path == path);
        rows.find_map(|row| if after { row.new.image() } else { row.old.image() })
            .ok_or_else(|| Error::not_found("the change has no image there that can be shown"))
    }

    fn rows(&self, waiting: Waiting<'_>) -> Result<Vec<Row>> {
        let ticket = match waiting {
            Waiting::Parked(ticket) => ticket,
            Waiting::Undo { invocation, sender } => return self.undo_rows(invocation, sender),
        };
        let dir = self.parked_dir(ticket).filter(|dir| dir.exists()).ok_or_else(|| {
            Error::new(ErrorClass::Approval, "the proposed change has expired or was decided")
        })?;
        // This staging owns no directory, so dropping it leaves the parked one alone.
        let staging = Staging::new(self.staging_area());
        let changes = Changes { edits: stored::read(&dir.join(PARKED_FILE))?, staging };
        changes.rows(&|blob| Ok(dir.join(blob.to_string())))
    }
}
