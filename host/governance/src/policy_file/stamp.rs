//! Reading a file only once it has stopped changing.

use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use neuron_core::FileStamp;

/// Longer than the moment in an editor's save when there is no file.
const SAVE_GAP: Duration = Duration::from_millis(20);
const MAX_WAITS: usize = 10;

/// The stamp of a file that need not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(pub(super) Option<FileStamp>);

impl Stamp {
    pub(super) fn of(path: &Path) -> Self {
        Self(FileStamp::of(path))
    }

    /// Runs `read` once the file has stopped changing. The stamp is none if it never stopped.
    ///
    /// An editor empties or moves a file before it writes it, and that moment must not be taken for
    /// a policy that forbids nothing. Waiting also gives the next edit a later change time.
    pub(super) fn settle<T>(
        path: &Path,
        last: Option<Self>,
        read: impl Fn() -> T,
    ) -> (Option<Self>, T) {
        let mut before = last;
        for _ in 0..MAX_WAITS {
            let stamp = Self::of(path);
            sleep(stamp.time_to_settle(before));
            let value = read();
            if Self::of(path) == stamp {
                return (Some(stamp), value);
            }
            before = Some(stamp);
        }
        (None, read())
    }

    fn time_to_settle(self, before: Option<Self>) -> Duration {
        match self.0 {
            _ if before == Some(self) => Duration::ZERO,
            Some(stamp) => stamp.time_to_settle(),
            None => before.map_or(Duration::ZERO, |_| SAVE_GAP),
        }
    }
}
