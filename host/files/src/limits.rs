//! The bounds on what one call can ask of the file system, and on what is kept afterwards.

use std::time::Duration;

/// The longest path.
pub const MAX_PATH_BYTES: usize = 4096;
/// The longest file name.
pub const MAX_NAME_BYTES: usize = 255;
/// The most names in one path.
pub const MAX_DEPTH: usize = 256;
/// The most links that one path may lead through.
pub const MAX_LINK_HOPS: usize = 40;
/// The most that one read returns.
pub const MAX_READ_BYTES: usize = 1 << 20;
/// The most entries of one listing, and beneath a directory that is renamed.
pub const MAX_LISTED_ENTRIES: usize = 1_000_000;
/// The most names that a walk can be told to skip.
pub const MAX_SKIPPED_NAMES: usize = 1024;
/// The most entries that one call may stage. A rename stages two.
pub const MAX_STAGED_ENTRIES: usize = 250_000;
/// The most that the paths of those entries may add up to.
pub const MAX_STAGED_PATH_BYTES: usize = 64 << 20;
/// The most paths that a call may look at and still change files.
pub const MAX_SEEN_PATHS: usize = 1_500_000;
/// The most paths of each kind that are reported as touched.
pub const MAX_TOUCHED_PATHS: usize = 256;
/// The most entries of the forbidden places on one device that are searched for hard links.
pub const MAX_FORBIDDEN_ENTRIES: usize = 1_000_000;
/// Staging leaves this much of its disk free, or a twentieth of the disk if that is less.
pub const RESERVED_DISK_BYTES: u64 = 1 << 30;

/// The largest image that a preview shows.
pub const MAX_IMAGE_BYTES: u64 = 16 << 20;

/// How much a preview holds.
#[derive(Clone, Copy, Debug)]
pub struct PreviewLimits {
    /// The most changes that it lists.
    pub changes: usize,
    /// The largest file that it shows as a diff.
    pub file_bytes: u64,
    /// The most diff text for what is written, and again for what is deleted.
    pub diff_bytes: usize,
    /// The most that it reads to make that text.
    pub read_bytes: u64,
}

impl PreviewLimits {
    /// For a dry run, and for what a proposal stores.
    pub const FIRST: Self =
        Self { changes: 5000, file_bytes: 4 << 20, diff_bytes: 4 << 20, read_bytes: 128 << 20 };
    /// For an approver who asks to see everything.
    pub const WHOLE: Self = Self {
        changes: usize::MAX,
        file_bytes: 32 << 20,
        diff_bytes: 96 << 20,
        read_bytes: 1 << 30,
    };
}

/// How long a parked change waits for its approval: longer than any proposal can.
pub const PARKED_LIFETIME: Duration = Duration::from_hours(25);
/// How long a commit can be undone.
pub const UNDO_LIFETIME: Duration = Duration::from_hours(7 * 24);
/// The most commits of one sender that can be undone.
pub const MAX_UNDO_COMMITS: usize = 1000;
/// The most that is kept for one sender's undo, besides their latest commit.
pub const MAX_UNDO_BYTES: u64 = 1 << 30;
/// While all senders together keep more than this, each is held to [`ASSURED_UNDO_BYTES`].
pub const MAX_TOTAL_UNDO_BYTES: u64 = 8 << 30;
/// What one sender can keep for undo whatever the others keep.
pub const ASSURED_UNDO_BYTES: u64 = 64 << 20;
