//! The sandbox in a process, or on a machine, that is not set up for it.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{mem, ptr};

use neuron_core::ErrorClass;
use serde_json::json;

use crate::rig::Rig;

static BEFORE: OnceLock<libc::sigaction> = OnceLock::new();

/// Does what Python's `faulthandler` does.
extern "C" fn report_and_raise(signal: libc::c_int) {
    // SAFETY: all three calls are allowed in a signal handler, and get valid pointers.
    unsafe {
        libc::write(2, c"crash report".as_ptr().cast(), 12);
        libc::sigaction(signal, BEFORE.get().unwrap(), ptr::null_mut());
        libc::raise(signal);
    }
}

#[tokio::test]
#[ignore = "it crashes its process; the next test runs it"]
async fn traps_and_then_a_crash() {
    let probe = Rig::probe().await;
    let crash = probe.beside(&crate::wat_guests::wat_guest("crash")).await;
    for signal in [libc::SIGSEGV, libc::SIGILL] {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the type that they imply.
        unsafe {
            let (mut action, mut before): (libc::sigaction, _) = (mem::zeroed(), mem::zeroed());
            action.sa_sigaction = (report_and_raise as *const ()).addr();
            action.sa_flags = libc::SA_NODEFER | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut before);
            BEFORE.get_or_init(|| before);
        }
    }
    crash.run("{}").await.error(ErrorClass::Trap);
    probe.steps(json!([{"op": "trap"}])).await.error(ErrorClass::Trap);
    std::io::stderr().write_all(b"survived, ").unwrap();
    let no_core_dump = rustix::process::Rlimit { current: Some(0), maximum: Some(0) };
    rustix::process::setrlimit(rustix::process::Resource::Core, no_core_dump).unwrap();
    // SAFETY: the first page is never mapped, so this ends the process, as the test intends.
    unsafe { ptr::without_provenance_mut::<u8>(8).write_volatile(0) };
}

#[test]
fn a_later_crash_handler_gets_crashes_but_not_traps() {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let Output { status, stderr, .. } =
        child.args(["--ignored", "--exact", "embedding::traps_and_then_a_crash"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&stderr), "survived, crash report");
    assert_eq!(status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn a_cache_that_is_mounted_noexec_still_saves_compiling() {
    let dir = tempfile::tempdir().unwrap();
    let on_noexec = |then: &str| {
        let script = format!(r#"mount -t tmpfs -o noexec none "$TMPDIR" && {then}"#);
        let mut shell = Command::new("unshare");
        shell.args(["--map-root-user", "--mount", "sh", "-c", &script]).env("TMPDIR", dir.path());
        shell.arg(std::env::current_exe().unwrap()).output()
    };
    if !on_noexec("true").is_ok_and(|output| output.status.success()) {
        // Written directly, so that the test harness does not hide it.
        return std::io::stderr().write_all(b"SKIPPED: noexec needs user namespaces\n").unwrap();
    }
    let test = r#"exec "$0" --exact cache::a_large_entry_is_checked_again_once_it_changes"#;
    let printed = String::from_utf8(on_noexec(test).unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}
