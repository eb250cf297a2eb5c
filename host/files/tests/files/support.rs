//! A temporary home, and short ways to work in it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Clock, ErrorClass, ForbiddenPaths, Result};
use neuron_files::{
    Access, Anchors, Attributes, Changes, Entry, ErrorCode, File, FileErrorKind, FileResult, Grant,
    Ledger, LedgerLock, Links, OpenMode, Preview, View,
};
use tempfile::TempDir;

pub const UPDATE: OpenMode = OpenMode { write: true, ..OpenMode::READ };

/// Paths in tests are relative to `home`, which is also the caller's directory.
pub struct World {
    pub home: PathBuf,
    pub state: PathBuf,
    pub clock: Clock,
    pub ledger: Ledger,
    pub anchors: Anchors,
    pub forbidden: Arc<ForbiddenPaths>,
    dirs: Vec<TempDir>,
}

impl World {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let mut world = Self::at(&root.join("home"), &root.join("state"));
        world.dirs.push(dir);
        world
    }

    /// A world whose state is on another file system than its files.
    #[cfg(target_os = "linux")]
    pub fn split() -> Self {
        let (home, state) =
            (tempfile::tempdir().unwrap(), tempfile::tempdir_in("/dev/shm").unwrap());
        let device = |dir: &TempDir| dir.path().metadata().unwrap().dev();
        assert_ne!(
            device(&home),
            device(&state),
            "this test needs /dev/shm to be a file system of its own"
        );
        let mut world = Self::at(&home.path().canonicalize().unwrap().join("home"), state.path());
        world.dirs.extend([home, state]);
        world
    }

    pub fn at(home: &Path, state: &Path) -> Self {
        fs::create_dir_all(home).unwrap();
        let clock = Clock::manual(Timestamp::now());
        let host_paths = [state.to_owned(), home.join("config/host/neuron.key")];
        Self {
            home: home.into(),
            state: state.into(),
            ledger: Ledger::without_attachments(state, clock.clone()),
            clock,
            anchors: Anchors::new(home, &home.join("files"), home),
            forbidden: Arc::new(ForbiddenPaths::new(home, host_paths, [home.join("docs/private")])),
            dirs: Vec::new(),
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.join(path)
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
        self
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn meta(&self, path: &str) -> fs::Metadata {
        self.path(path).symlink_metadata().unwrap()
    }

    /// From entries such as `r:logs`, `w:out` and `rw:.`.
    pub fn grants(&self, entries: &[&str]) -> Vec<Grant> {
        let grants = |entry: &&str| {
            let (letters, path) = entry.split_once(':').unwrap();
            let real = self.anchors.resolve_given(path).unwrap();
            let access = |letter| if letter == 'r' { Access::Read } else { Access::Write };
            letters.chars().map(|letter| Grant::new(access(letter), &real)).collect::<Vec<_>>()
        };
        entries.iter().flat_map(grants).collect()
    }

    pub fn view(&self, grants: &[&str]) -> View {
        let mut links = Links::default();
        for entry in grants {
            self.anchors.trace_given(entry.split_once(':').unwrap().1, &mut links).unwrap();
        }
        View::new(self.anchors.clone(), self.forbidden.clone(), self.grants(grants), &self.ledger)
            .through(links)
    }

    pub fn commit(&self, view: View) -> Result<()> {
        self.commit_as("call", view)
    }

    pub fn commit_as(&self, invocation: &str, view: View) -> Result<()> {
        self.ledger.commit_now(view.into_changes(), invocation, "owner")
    }

    /// The preview as a terminal shows it, with `~` for the home.
    pub fn shown(&self, preview: Result<Preview>) -> String {
        preview.unwrap().to_string().replace(self.home.to_str().unwrap(), "~")
    }

    pub fn snapshot(&self) -> Snapshot {
        snapshot(&self.home)
    }

    /// How many entries one of the ledger's directories has; for the history, how many commits.
    pub fn kept(&self, dir: &str) -> usize {
        let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten();
        let found = entries(self.state.join("file-changes").join(dir));
        match dir {
            "history" => found.flat_map(|sender| entries(sender.unwrap().path())).count(),
            _ => found.count(),
        }
    }
}

/// Commits and undos that wait for the lock and keep no records.
pub trait Waiting {
    fn wait_for_lock(&self) -> LedgerLock;
    fn commit_now(&self, changes: Changes, invocation: &str, sender: &str) -> Result<()>;
    fn undo_now(&self, invocation: &str, sender: &str) -> Result<Vec<PathBuf>>;
}

impl Waiting for Ledger {
    fn wait_for_lock(&self) -> LedgerLock {
        loop {
            match self.try_lock().unwrap() {
                Some(lock) => return lock,
                None => std::thread::sleep(std::time::Duration::from_millis(1)),
            }
        }
    }

    fn commit_now(&self, changes: Changes, invocation: &str, sender: &str) -> Result<()> {
        changes.flush()?;
        let receipt = self.open_receipt("commit")?;
        let outcome = self.wait_for_lock().commit(changes, invocation, sender, &receipt);
        assert_eq!(receipt.is_applied(), outcome.is_ok());
        receipt.close();
        outcome
    }

    fn undo_now(&self, invocation: &str, sender: &str) -> Result<Vec<PathBuf>> {
        let receipt = self.open_receipt("undo")?;
        let outcome = self.wait_for_lock().undo(invocation, sender, &receipt);
        assert_eq!(receipt.is_applied(), outcome.is_ok());
        receipt.close();
        outcome
    }
}

/// Every entry beneath a directory, with its mode and its content or target.
pub type Snapshot = BTreeMap<PathBuf, (u32, String)>;

pub fn snapshot(root: &Path) -> Snapshot {
    let mut found = Snapshot::new();
    let mut ahead = vec![root.to_owned()];
    while let Some(dir) = ahead.pop() {
        for entry in fs::read_dir(dir).unwrap() {
            let path = entry.unwrap().path();
            let meta = path.symlink_metadata().unwrap();
            let content = if meta.is_dir() {
                ahead.push(path.clone());
                String::new()
            } else if meta.is_symlink() {
                fs::read_link(&path).unwrap().display().to_string()
            } else {
                fs::read(&path).unwrap().escape_ascii().to_string()
            };
            found.insert(path.strip_prefix(root).unwrap().into(), (meta.mode(), content));
        }
    }
    found
}

pub fn rest(file: &mut File) -> FileResult<String> {
    let mut content = Vec::new();
    loop {
        match file.read(1 << 16)? {
            bytes if bytes.is_empty() => return Ok(String::from_utf8(content).unwrap()),
            bytes => content.extend(bytes),
        }
    }
}

pub fn read(view: &View, path: &str) -> FileResult<String> {
    rest(&mut view.open(path, OpenMode::READ)?)
}

pub fn write(view: &View, path: &str, text: &str) -> FileResult<()> {
    view.open(path, OpenMode::WRITE)?.write(text.as_bytes())
}

pub fn append(view: &View, path: &str, text: &str) -> FileResult<()> {
    view.open(path, OpenMode::APPEND)?.write(text.as_bytes())
}

/// Repeats an operation for as long as it pauses.
pub fn finish<T>(mut operation: impl FnMut() -> FileResult<T>) -> FileResult<T> {
    loop {
        match operation() {
            Err(failure) if failure.code == ErrorCode::Again => {}
            outcome => return outcome,
        }
    }
}

pub fn mode(bits: u32) -> Attributes {
    Attributes { mode: Some(bits), ..Attributes::default() }
}

pub fn times(at_ns: i64) -> Attributes {
    Attributes { mode: None, accessed_ns: Some(at_ns), modified_ns: Some(at_ns) }
}

#[track_caller]
pub fn code<T>(result: FileResult<T>) -> ErrorCode {
    result.err().expect("it should fail").code
}

pub fn walk(view: &View, root: &str, skip: &[&str]) -> Vec<String> {
    let mut walker = view.walk(root, skip.iter().map(|name| name.to_string()).collect()).unwrap();
    let batches = std::iter::from_fn(|| view.walk_next(&mut walker).unwrap());
    batches.flatten().map(|entry: Entry| entry.path).collect()
}

#[track_caller]
pub fn class<T>(result: FileResult<T>) -> ErrorClass {
    result.err().expect("it should fail").error.class
}

#[track_caller]
pub fn kind<T>(result: FileResult<T>) -> FileErrorKind {
    result.err().expect("it should fail").kind
}

/// Every combination of the flags.
pub fn all_modes() -> impl Iterator<Item = OpenMode> {
    (0..64).map(|bits: u8| {
        let [read, write, append, create, exclusive, truncate] =
            [0, 1, 2, 3, 4, 5].map(|bit| bits >> bit & 1 == 1);
        OpenMode { read, write, append, create, exclusive, truncate }
    })
}
