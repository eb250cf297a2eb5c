//! Shows a lock's wheels to a guest as installed packages, straight from their archives.

use neuron_core::{Error, Lock, Result, Wheel, normalized_name};
use neuron_files::{FileKind, Library, LibraryBuilder};

use crate::Packages;

/// Where a guest finds its packages.
pub const SITE_PACKAGES: &str = "/dev/lib/site-packages";

impl Packages {
    /// The files of a lock's wheels, which are fetched if need be.
    pub fn library(&self, lock: &Lock) -> Result<Library> {
        let add = |library: Library, wheel| Ok(library.with(&self.mount(wheel)?));
        lock.wheels.iter().try_fold(Library::default(), add)
    }

    fn mount(&self, wheel: &Wheel) -> Result<Library> {
        let key = format!("{wheel} {}", wheel.sha256);
        if let Some(mounted) = self.0.mounted.lock().get(&key) {
            return Ok(mounted.clone());
        }
        let mut files = LibraryBuilder::default();
        files.archive(&self.fetch(wheel)?, installed_path).map_err(|error| {
            error.at(format_args!("the wheel of {wheel} is refused")).hint("use another package")
        })?;
        let library = files.build();
        // Check the name: the cache finds a wheel by its hash alone, but the policy approved a
        // name.
        if !holds_package(&library, &wheel.name) {
            return Err(Error::manifest(format!("the wheel of {wheel} holds another package")));
        }
        self.0.mounted.lock().insert(key, library.clone());
        Ok(library)
    }
}

/// Whether a library has some version of this package.
pub fn holds_package(library: &Library, name: &str) -> bool {
    library.read_dir(SITE_PACKAGES).into_iter().flatten().any(|entry| {
        let stem = entry.name.strip_suffix(".dist-info").and_then(|stem| stem.rsplit_once('-'));
        stem.is_some_and(|(its, _)| normalized_name(its) == name)
    })
}

/// Where an installer would put a wheel's file. Native code, scripts and headers are left out.
fn installed_path(name: &str) -> Option<String> {
    let name = match name.split_once('/') {
        Some((top, rest)) if top.ends_with(".data") => {
            rest.strip_prefix("purelib/").or_else(|| rest.strip_prefix("platlib/"))?
        }
        _ => name,
    };
    (!name.ends_with(".so") && !name.contains(".so.")).then(|| format!("{SITE_PACKAGES}/{name}"))
}

/// The names that an `import` statement finds in a library's packages.
pub fn top_level_modules(library: &Library) -> Vec<String> {
    let entries = library.read_dir(SITE_PACKAGES).into_iter().flatten();
    let names = entries.filter_map(|entry| match entry.kind {
        FileKind::Dir => Some(entry.name),
        _ => entry.name.strip_suffix(".py").map(str::to_owned),
    });
    names.filter(|name| !name.contains(['.', '-'])).collect()
}
