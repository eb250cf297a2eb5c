//! Where things lie in the image's memory and among the guest's files.

use crate::python::link::hooks::RECORD_BYTES;

/// The guest's directory for the image's Python code.
pub(super) const PYTHON_DIR: &str = "/dev/lib/python";
/// The guest's directory for the guest runtime.
pub(super) const RUNTIME_DIR: &str = "/dev/lib/runtime";

/// The image's pages, and one of ours after them. Its allocator only takes pages that it adds.
pub(super) const PAGES: u64 = 641;
const OUR_PAGE: i32 = (PAGES as i32 - 1) << 16;

/// Where the host's call of an export is passed to Python. `boot.py` has the same fields.
pub(super) const EXPORT_CALL: i32 = OUR_PAGE;
/// The Python source that starts the guest runtime.
pub(super) const BOOT_SOURCE: i32 = OUR_PAGE + 1024;
const HOOK_RECORDS: i32 = OUR_PAGE + 2048;

/// The stack grows down from here to address 0.
pub(super) const STACK_TOP: i32 = 16 << 20;

/// The image's `errno`, which it reaches without a function.
pub(super) const ERRNO: i32 = 28_058_676;

/// The C functions for which the guest runtime has hooks. The small interpreter finds its own in
/// its snapshot, but here the code is compiled before the runtime has run.
const HOOKS: &[&str] = &[
    "PyErr_SetFromErrnoWithFilenameObjects",
    "__secs_to_zone",
    "__wasilibc_find_relpath_alloc",
    "__wasilibc_nocwd_faccessat",
    "__wasilibc_nocwd_fstatat",
    "_pystat_fromstructstat",
    "close",
    "descriptor_table_get_ref",
    "descriptor_table_remove",
    "dotlockCheckReservedLock",
    "dotlockLock",
    "dotlockUnlock",
    "getcwd",
    "isDate",
    super::integers::MAY_NARROW,
    "open",
    "strerror",
    "unixFullPathname",
    "unixOpen",
    "unixRandomness",
    "unixSleep",
];

/// The functions of libc that pass the host a descriptor, which is their first argument.
const DESCRIPTOR_USERS: &[&str] = &[
    "__wasi_fd_advise",
    "__wasi_fd_datasync",
    "__wasi_fd_fdstat_get",
    "__wasi_fd_fdstat_set_flags",
    "__wasi_fd_filestat_get",
    "__wasi_fd_filestat_set_size",
    "__wasi_fd_filestat_set_times",
    "__wasi_fd_pread",
    "__wasi_fd_pwrite",
    "__wasi_fd_read",
    "__wasi_fd_readdir",
    "__wasi_fd_seek",
    "__wasi_fd_sync",
    "__wasi_fd_tell",
    "__wasi_fd_write",
    "__wasi_path_create_directory",
    "__wasi_path_filestat_set_times",
    "__wasi_path_open",
    "__wasi_path_readlink",
    "__wasi_path_remove_directory",
    "__wasi_path_unlink_file",
];

/// Each hook's name, and the address of its record.
pub(super) fn hook_records() -> impl Iterator<Item = (&'static str, i32)> {
    (0..).zip(HOOKS).map(|(nth, name)| (*name, HOOK_RECORDS + nth * RECORD_BYTES))
}

/// The functions that a hook stands in front of. This libc keeps no table of descriptors, so the
/// hooks on the table go on the functions that would use it.
pub(super) fn functions_of(hook: &'static str) -> Vec<&'static str> {
    match hook {
        "descriptor_table_get_ref" => DESCRIPTOR_USERS.to_vec(),
        "descriptor_table_remove" => vec!["__wasi_fd_close"],
        _ => vec![hook],
    }
}
