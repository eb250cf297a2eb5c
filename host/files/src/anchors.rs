//! Turning the paths that people write into real ones.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neuron_core::Result;
use rustix::io::Errno;

use crate::error::Fault;
use crate::limits::{MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_BYTES};
use crate::path;

/// The directories ("anchors") from which `~` and relative paths start.
#[derive(Clone, Debug)]
pub struct Anchors(Arc<Starts>);

#[derive(Clone, Debug)]
struct Starts {
    home: String,
    files: String,
    cwd: String,
    /// The directory that stands for `/`.
    root: PathBuf,
}

/// The links that some paths led through when they were resolved.
#[derive(Clone, Debug, Default)]
pub struct Links(pub(crate) BTreeSet<String>);

impl Anchors {
    /// From the user's home, the workspace's `files/` and the caller's directory, all absolute.
    pub fn new(home: &Path, files: &Path, cwd: &Path) -> Self {
        let [home, files, cwd] = [home, files, cwd].map(path::to_text);
        Self(Arc::new(Starts { home, files, cwd, root: "/".into() }))
    }

    /// The same anchors for a caller in another directory.
    #[must_use]
    pub fn with_cwd(&self, cwd: &Path) -> Self {
        Self(Arc::new(Starts { cwd: path::to_text(cwd), ..Starts::clone(&self.0) }))
    }

    /// The caller's directory.
    pub fn cwd(&self) -> &str {
        &self.0.cwd
    }

    /// The user's home.
    pub fn home(&self) -> &str {
        &self.0.home
    }

    /// The real path of one in a manifest or policy, where a relative path starts at `files/`.
    pub fn resolve_declared(&self, spelled: &str) -> Result<PathBuf> {
        self.trace_declared(spelled, &mut Links::default())
    }

    /// The real path of one in a call, where a relative path starts at the caller's directory.
    pub fn resolve_given(&self, spelled: &str) -> Result<PathBuf> {
        self.trace_given(spelled, &mut Links::default())
    }

    /// As [`Self::resolve_declared`], adding the links on the way to `links`.
    pub fn trace_declared(&self, spelled: &str, links: &mut Links) -> Result<PathBuf> {
        self.resolve(spelled, &self.0.files, links)
    }

    /// As [`Self::resolve_given`], adding the links on the way to `links`.
    pub fn trace_given(&self, spelled: &str, links: &mut Links) -> Result<PathBuf> {
        self.resolve(spelled, &self.0.cwd, links)
    }

    fn resolve(&self, spelled: &str, start: &str, links: &mut Links) -> Result<PathBuf> {
        let unusable = |fault: Fault| fault.unusable(spelled);
        let absolute = self.expand_from(spelled, start).map_err(unusable)?;
        let landing = path::follow(&absolute, true, |path| {
            let target = fs::read_link(self.on_machine(path)).ok()?;
            links.0.insert(path.to_owned());
            Some(path::to_text(&target))
        });
        landing.real_path().map_err(unusable)
    }

    /// A guest's path made absolute, with its links and `..` still in it.
    pub(crate) fn expand(&self, spelled: &str) -> Result<String, Fault> {
        self.expand_from(spelled, &self.0.cwd)
    }

    fn expand_from(&self, spelled: &str, start: &str) -> Result<String, Fault> {
        let too_long = |why: String| Err(Fault::Explained(Errno::NAMETOOLONG, why));
        if spelled.is_empty() {
            return Err(Errno::NOENT.into());
        }
        if spelled.len() > MAX_PATH_BYTES {
            return too_long(format!("a path may have at most {MAX_PATH_BYTES} bytes"));
        }
        if spelled.contains('\0') {
            return Err(Fault::Invalid("a path cannot hold a NUL character".into()));
        }
        let spelled = path::canonical_text(spelled);
        let (start, rest) = match spelled.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => (&*self.0.home, rest),
            _ if spelled.starts_with('/') => ("/", &*spelled),
            _ => (start, &*spelled),
        };
        let mut absolute = String::with_capacity(start.len() + 1 + rest.len());
        absolute.push('/');
        for (depth, name) in path::names(start).chain(path::names(rest)).enumerate() {
            if name.len() > MAX_NAME_BYTES && path::to_os(name).as_os_str().len() > MAX_NAME_BYTES {
                return too_long(format!("a file name may have at most {MAX_NAME_BYTES} bytes"));
            }
            if depth == MAX_DEPTH {
                return too_long(format!("a path may be at most {MAX_DEPTH} names deep"));
            }
            path::push(&mut absolute, name);
        }
        Ok(absolute)
    }

    /// How a manifest would write `absolute`.
    pub(crate) fn abbreviate(&self, absolute: &str) -> String {
        match absolute.strip_prefix(&self.0.home) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("~{rest}"),
            _ => absolute.to_owned(),
        }
    }

    pub(crate) fn rooted_at(&self, root: &Path) -> Self {
        Self(Arc::new(Starts { root: root.into(), ..Starts::clone(&self.0) }))
    }

    pub(crate) fn starts(&self) -> [&str; 3] {
        [&self.0.home, &self.0.files, &self.0.cwd]
    }

    /// How many of the first names of `absolute` spell one of the anchors.
    pub(crate) fn anchored_names(&self, absolute: &str) -> usize {
        let depth = |start| {
            let mut written = path::names(absolute);
            path::names(start)
                .try_fold(0, |depth, name| (written.next()? == name).then_some(depth + 1))
        };
        self.starts().into_iter().filter_map(depth).max().unwrap_or(0)
    }

    /// The machine's own path for an absolute one.
    pub(crate) fn on_machine(&self, absolute: &str) -> PathBuf {
        self.0.root.join(path::to_os(absolute.trim_start_matches('/')))
    }
}
