//! A call's files: grants, staged writes, commit and undo.
//!
//! A [`View`] is what a guest reaches. Its writes become [`Changes`], which the [`Ledger`]
//! commits whole or not at all.

mod anchors;
mod changes;
mod disk;
mod error;
mod grant;
mod identity;
mod ledger;
pub mod limits;
mod overlay;
mod path;
mod preview;
mod scratch;
mod sightings;
mod staging;
mod stamp;
mod touched;
mod tree;
mod view;

pub use anchors::{Anchors, Links};
pub use changes::Changes;
pub use error::{FileError, FileErrorKind, FileResult};
pub use grant::{Access, Grant};
pub use ledger::{Attachments, Ledger, LedgerLock, Progress, Receipt};
pub use preview::{Action, Change, Preview};
pub use scratch::Scratch;
pub use touched::Touched;
pub use view::{Entry, File, OpenMode, View, Walker, Watch};
