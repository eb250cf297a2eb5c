//! What the component is built from, carried in the binary so that it builds anywhere.

use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use include_dir::{Dir, File, include_dir};
use sha2::{Digest, Sha256};

use super::{link, tools};

/// Where `write_to` puts the guest runtime.
pub(super) const GUEST_DIR: &str = "src";
/// Where `write_to` puts the worlds.
pub(super) const WIT_DIR: &str = "wit";

static GUEST: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/python/src");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../wit");

/// The part of the guest runtime that only the data stack's interpreter loads.
pub(super) const DATA_STACK_DIR: &str = "neuron_guest/data_stack";

/// Names the component: it changes with the guest runtime, the worlds, the tools and the linker.
pub fn key() -> &'static str {
    static KEY: LazyLock<String> = LazyLock::new(|| {
        key_of(|path| !path.starts_with(DATA_STACK_DIR), &[tools::PINS, link::SOURCE].concat())
    });
    &KEY
}

/// A name that changes with any of the sources that `counts`, and with any of `texts`.
pub(super) fn key_of(counts: fn(&Path) -> bool, texts: &[&str]) -> String {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update((bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    };
    for (_, file) in files().into_iter().filter(|(_, file)| counts(file.path())) {
        add(file.path().as_os_str().as_encoded_bytes());
        add(file.contents());
    }
    for text in texts {
        add(text.as_bytes());
    }
    hex::encode(&hash.finalize()[..12])
}

pub(super) fn write_to(root: &Path) -> io::Result<()> {
    for (dir, file) in files() {
        let path = root.join(dir).join(file.path());
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, file.contents())?;
    }
    Ok(())
}

/// Each source with its directory, in a fixed order, less what editors and Python leave around.
fn files() -> Vec<(&'static str, &'static File<'static>)> {
    let mut files = Vec::new();
    let mut pending = vec![(GUEST_DIR, "py", &GUEST), (WIT_DIR, "wit", &WIT)];
    while let Some((root, extension, dir)) = pending.pop() {
        let wanted = |file: &&File| file.path().extension().is_some_and(|its| its == extension);
        files.extend(dir.files().filter(wanted).map(|file| (root, file)));
        pending.extend(dir.dirs().map(|child| (root, extension, child)));
    }
    files.sort_by_key(|(root, file)| (*root, file.path()));
    files
}
