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
mod library;
pub mod limits;
mod metadata;
mod overlay;
mod pace;
mod path;
mod preview;
mod read_set;
mod scratch;
mod sqlite;
mod staging;
mod stamp;
mod temp;
mod touched;
mod tree;
mod view;

pub use anchors::{Anchors, Links};
pub use changes::Changes;
pub use error::{ErrorCode, FileError, FileErrorKind, FileResult};
pub use grant::{Access, Grant};
pub use ledger::{
    Attachments, Ledger, LedgerLock, Progress, Receipt, SharedAttachments, Verdict, Waiting,
};
pub use library::{LIBRARY_DIR, Library, LibraryBuilder, LibraryFile};
pub use metadata::{Attributes, DirEntry, FileKind, Metadata};
pub use preview::{
    Action, Change, ChangeKind, Gap, Group, Images, LineCounts, Preview, Summary, is_text,
};
pub use scratch::Scratch;
pub use staging::Discarded;
pub use temp::TEMP_DIR;
pub use touched::Touched;
pub use view::{Dir, Entry, File, OpenMode, View, Walker, Watch};
