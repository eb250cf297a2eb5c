//! Makes the locks on our databases belong to a connection, not to the process.
//!
//! SQLite takes POSIX locks, which never exclude their own process and which all end when that
//! process closes any descriptor of the file. A second copy of SQLite in the process, such as
//! Python's, therefore takes itself for the only user and deletes the write-ahead log. Open file
//! description locks have neither flaw, so three of SQLite's system calls are replaced to use them.

#![expect(unsafe_code, reason = "SQLite's system calls are replaced through its C interface")]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::mem::{transmute, zeroed};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use rusqlite::ffi;

/// For each descriptor that SQLite opened, whether it takes open file description locks.
static CONVERTED: RwLock<Vec<bool>> = RwLock::new(Vec::new());
/// A forked child shares its parent's descriptions, and must not release the parent's locks.
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static IS_INSTALLED: LazyLock<bool> = LazyLock::new(install);

thread_local! {
    /// The embedding program may use this same SQLite for databases of its own, which stay as they are.
    static IS_OPENING_OURS: Cell<bool> = const { Cell::new(false) };
}

/// Whether each connection locks for itself, and shares no state with others in this process.
pub(super) fn are_per_connection() -> bool {
    *IS_INSTALLED && !IS_FORKED.load(Ordering::Relaxed)
}

/// Runs `connect`, which opens one of our databases.
pub(super) fn opening_ours<T>(connect: impl FnOnce() -> T) -> T {
    IS_OPENING_OURS.set(are_per_connection());
    let connected = connect();
    IS_OPENING_OURS.set(false);
    connected
}

fn install() -> bool {
    type Erased = unsafe extern "C" fn();
    if !kernel_has_them() {
        return false;
    }
    // SAFETY: `sqlite3_vfs_find` gives null, or a VFS that lives as long as the process. SQLite
    // casts each function back to the type of the call that it is named for, which is the type that
    // it has here. `fcntl` is variadic, and on the targets that this module is built for, a variadic
    // integer or pointer is passed exactly as a named one. `open` is replaced last, so that another
    // thread never has a converted descriptor before the other two are in place.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
        let Some(set) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) else { return false };
        let calls = [(c"fcntl", fcntl as *const ()), (c"fstat", fstat as _), (c"open", open as _)];
        libc::pthread_atfork(None, None, Some(note_fork)) == 0
            && calls.into_iter().all(|(name, call)| {
                set(vfs, name.as_ptr(), Some(transmute::<*const (), Erased>(call)))
                    == ffi::SQLITE_OK
            })
    }
}

fn kernel_has_them() -> bool {
    File::open("/dev/null").is_ok_and(|file| {
        // SAFETY: all zeros is a valid `flock`, which asks about a read lock on the whole file.
        // It outlives the call, and the descriptor is open.
        unsafe {
            libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut zeroed::<libc::flock>()) == 0
        }
    })
}

extern "C" fn note_fork() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

fn is_converted(descriptor: c_int) -> bool {
    !IS_FORKED.load(Ordering::Relaxed) && CONVERTED.read().get(descriptor as usize) == Some(&true)
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: SQLite passes a C string that outlives the call.
    let (descriptor, name) = unsafe { (libc::open(path, flags, mode), CStr::from_ptr(path)) };
    if let Ok(index) = usize::try_from(descriptor)
        && !IS_FORKED.load(Ordering::Relaxed)
    {
        let mut converted = CONVERTED.write();
        if converted.len() <= index {
            converted.resize(index + 1, false);
        }
        // A connection opens its `-shm` file later. All who share one use a single descriptor,
        // so converting it is right for any database.
        converted[index] = IS_OPENING_OURS.get() || name.to_bytes().ends_with(b"-shm");
    }
    descriptor
}

/// SQLite pools the locks of connections whose device and inode agree, and may then unlock through
/// another descriptor than the one that locked. A device number of its own keeps each apart.
unsafe extern "C" fn fstat(descriptor: c_int, status: *mut libc::stat) -> c_int {
    // SAFETY: SQLite passes a `stat` that it owns, and the kernel has filled it on success.
    unsafe {
        let result = libc::fstat(descriptor, status);
        if result == 0 && is_converted(descriptor) {
            (*status).st_dev = libc::dev_t::MAX - descriptor as libc::dev_t;
        }
        result
    }
}

unsafe extern "C" fn fcntl(descriptor: c_int, command: c_int, argument: *mut c_void) -> c_int {
    let converted = match command {
        libc::F_GETLK => Some(libc::F_OFD_GETLK),
        libc::F_SETLK => Some(libc::F_OFD_SETLK),
        libc::F_SETLKW => Some(libc::F_OFD_SETLKW),
        _ => None,
    };
    let converted = converted.filter(|_| is_converted(descriptor));
    // SAFETY: the argument of a lock command is a `flock` that SQLite owns. Any other argument is
    // passed on untouched.
    unsafe {
        if converted.is_some() {
            // The kernel requires this, and SQLite leaves the field unset.
            (*argument.cast::<libc::flock>()).l_pid = 0;
        }
        libc::fcntl(descriptor, converted.unwrap_or(command), argument)
    }
}
