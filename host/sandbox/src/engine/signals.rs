//! Keeps wasmtime's signal handlers in place in a process that it shares with other code.
//!
//! A guest's trap is a signal, which wasmtime can handle only if it gets the signal's context.
//! A handler without `SA_SIGINFO`, such as Python's `faulthandler`, cannot pass that context on,
//! so with one installed later every trap would kill the process. The host therefore puts
//! wasmtime's handler back before a guest runs, and the displaced one still gets real crashes.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{mem, ptr};

use libc::{SA_NODEFER, SA_ONSTACK, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction, siginfo_t};

const SIGNALS: [c_int; 3] = [libc::SIGSEGV, libc::SIGILL, libc::SIGFPE];

/// The handlers that were there before wasmtime's.
static EARLIER: OnceLock<[sigaction; 3]> = OnceLock::new();
static WASMTIMES: OnceLock<[sigaction; 3]> = OnceLock::new();
/// The handlers that were installed over wasmtime's, or `SIG_DFL`.
static DISPLACED: [AtomicUsize; 3] = [const { AtomicUsize::new(SIG_DFL) }; 3];

/// Runs `start`, which makes an engine. The first engine of a process installs the handlers.
pub(super) fn around_start<T>(start: impl FnOnce() -> T) -> T {
    // Elsewhere wasmtime does not use these signals, or uses others too.
    if !cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))) {
        return start();
    }
    EARLIER.get_or_init(|| {
        SIGNALS.map(|signal| {
            let earlier = current(signal);
            let sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
            let sa_sigaction = (pass_on as *const ()).addr();
            install(signal, &sigaction { sa_sigaction, sa_flags, ..earlier });
            earlier
        })
    });
    let started = start();
    WASMTIMES.get_or_init(|| SIGNALS.map(current));
    started
}

/// Puts wasmtime's handlers back, where one that cannot pass a trap on has replaced them.
pub(crate) fn reclaim() {
    let Some(wasmtimes) = WASMTIMES.get() else { return };
    for ((signal, wasmtimes), displaced) in SIGNALS.into_iter().zip(wasmtimes).zip(&DISPLACED) {
        let found = current(signal);
        if found.sa_flags & SA_SIGINFO == 0 {
            displaced.store(found.sa_sigaction, SeqCst);
            install(signal, wasmtimes);
        }
    }
}

/// Gets from wasmtime's handler each signal that is not a guest's trap.
extern "C" fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(index) = SIGNALS.iter().position(|&known| known == signal) else { return };
    let Some(earlier) = EARLIER.get().map(|all| &all[index]) else { return };
    // Taken, because such a handler ends by raising the signal again, which leads back here.
    let (handler, flags) = match DISPLACED[index].swap(SIG_DFL, SeqCst) {
        SIG_DFL | SIG_IGN => (earlier.sa_sigaction, earlier.sa_flags),
        displaced => (displaced, 0),
    };
    if matches!(handler, SIG_DFL | SIG_IGN) {
        // The faulting instruction runs again, and now ends the process.
        return install(signal, earlier);
    }
    type WithContext = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    // SAFETY: the address was installed as this signal's handler, and its flags give its type.
    unsafe {
        match flags & SA_SIGINFO {
            0 => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
            _ => mem::transmute::<usize, WithContext>(handler)(signal, info, context),
        }
    }
}

fn current(signal: c_int) -> sigaction {
    // SAFETY: all zeros are a valid `sigaction`, and without a new one the call only reads.
    unsafe {
        let mut found = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut found);
        found
    }
}

fn install(signal: c_int, action: &sigaction) {
    // SAFETY: every action here is `pass_on`, or one that this process had installed before.
    unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
}
