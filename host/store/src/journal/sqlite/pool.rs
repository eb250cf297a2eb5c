//! The bound on open journals. It is shared by the whole process, as descriptors are.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::Shared;

/// A journal takes three descriptors, so together they take under a fifth of the process's limit.
static CAPACITY: LazyLock<usize> = LazyLock::new(|| {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (descriptors / 16).clamp(4, 256) as usize
});

static OPEN: Mutex<VecDeque<Weak<Shared>>> = Mutex::new(VecDeque::new());

/// Counts `journal` as open, and closes the least recently used if there are too many.
pub(super) fn admit(journal: &Arc<Shared>) {
    let mut open = OPEN.lock();
    open.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(journal));
    let mut evicted = Vec::new();
    // Go round twice, since the first visit to a recently used journal only clears its mark.
    for _ in 0..2 * open.len() {
        if open.len() < *CAPACITY {
            break;
        }
        let Some(other) = open.pop_front().and_then(|other| other.upgrade()) else {
            continue;
        };
        let idle = !other.used.swap(false, Ordering::Relaxed);
        match other.writer.try_lock().filter(|_| idle) {
            Some(mut writer) => evicted.push(writer.take()),
            None => open.push_back(Arc::downgrade(&other)),
        }
    }
    open.push_back(Arc::downgrade(journal));
    // Closing may checkpoint, which must not hold up the other journals.
    drop(open);
    drop(evicted);
}
