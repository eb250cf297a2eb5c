//! A neuron's files, held in memory so that the bytes that run are the bytes that were checked.

mod check;
pub(crate) mod javascript;
pub(crate) mod modules;
pub(crate) mod read;
mod signing;

use std::collections::BTreeMap;
use std::path::Path;

use sha2::{Digest as _, Sha256};

use self::check::{check_body, check_file_name, check_files};
use self::modules::is_module;
use self::read::Budget;
use self::signing::digest_without;
use crate::birth::{self, BirthTest};
use crate::requirement::MAX_REQUIREMENTS;
use crate::script::header;
use crate::{Digest, Error, LOCK, Language, Lock, Manifest, Requirement, Result, ScriptSpec, text};

/// The manifest's file name.
pub const MANIFEST: &str = "manifest.yaml";
/// A Python body's file name.
pub const BODY_PY: &str = "body.py";
/// A JavaScript body's file name.
pub(crate) const BODY_JS: &str = "body.js";
/// A TypeScript body's file name.
pub(crate) const BODY_TS: &str = "body.ts";
/// A component's file name.
pub const BODY_WASM: &str = "body.wasm";
/// The file of declarative birth tests.
pub const BIRTH_YAML: &str = "birth.yaml";
/// The file of Python birth tests.
pub const BIRTH_PY: &str = "test_birth.py";
/// The directory of files that birth tests use.
pub const FIXTURES: &str = "fixtures";
/// The optional description, which is not signed.
pub const README: &str = "README.md";
/// The signed file that holds what the host derived from the body for the manifest.
pub const DERIVED: &str = "derived.json";
/// What a script's bundle holds in place of a manifest.
pub(crate) const SCRIPT_JSON: &str = "script.json";

/// The digests of the callees that a neuron was exported with.
const CALLEES_LOCK: &str = "callees.lock";

const NAMED_FILES: [&str; 9] =
    [MANIFEST, BODY_PY, BODY_JS, BODY_TS, BODY_WASM, BIRTH_YAML, BIRTH_PY, LOCK, CALLEES_LOCK];

pub(crate) const MAX_SOURCE_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 32;

/// All the files of a neuron that its signature covers, or those of a script.
#[derive(Clone, Debug)]
pub struct Bundle {
    files: BTreeMap<String, Vec<u8>>,
    readme: Option<Vec<u8>>,
    digest: Digest,
    /// For a script: how it runs, and the name of its main file.
    script: Option<(Box<ScriptSpec>, &'static str)>,
}

/// A neuron's code.
#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// A WebAssembly component.
    Wasm(&'a [u8]),
    /// Python source.
    Python(&'a [u8]),
    /// JavaScript or TypeScript source, by the name of its file.
    JavaScript(&'static str),
}

impl Bundle {
    /// Reads an author's directory. Files that are no part of a neuron are left alone.
    pub fn read(dir: impl AsRef<Path>) -> Result<Self> {
        let (dir, mut budget) = (dir.as_ref(), Budget::default());
        let mut files = read::named_files(dir, &mut budget)?;
        files.extend(read::modules(dir, &mut budget)?);
        Self::found_in(dir, files)
    }

    /// Reads an installed version, whose signature the caller must still check.
    ///
    /// If the files with fixed names are all that `is_signed`, they are the bundle. A module
    /// beside them was then never part of the neuron, so it neither runs nor spoils the signature.
    pub fn read_installed(dir: &Path, is_signed: impl FnOnce(&Self) -> bool) -> Result<Self> {
        let mut budget = Budget::default();
        let named = Self::found_in(dir, read::named_files(dir, &mut budget)?)?;
        if is_signed(&named) {
            return Ok(named);
        }
        let mut files = read::modules(dir, &mut budget)?;
        if dir.join(DERIVED).symlink_metadata().is_ok_and(|found| found.is_file()) {
            files.push((DERIVED.to_owned(), read::file(dir, DERIVED, &mut budget)?));
        }
        files.extend(named.readme.map(|readme| (README.to_owned(), readme)));
        files.extend(named.files);
        Self::found_in(dir, files)
    }

    fn found_in(dir: &Path, files: read::Files) -> Result<Self> {
        Self::from_files(files).map_err(|error| error.at(format_args!("`{}`", dir.display())))
    }

    /// Takes a neuron's files by their relative names, such as `body.py` and `fixtures/a.txt`.
    pub fn from_files(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Self> {
        let mut files: BTreeMap<_, _> = files.into_iter().collect();
        check_files(&files, check_file_name)?;
        if !files.contains_key(MANIFEST) {
            return Err(Error::manifest(format!("there is no {MANIFEST}"))
                .hint("`neuron new NAME` writes one"));
        }
        check_body(&files)?;
        let readme = files.remove(README);
        Ok(Self { digest: digest_without(DERIVED, &files), files, readme, script: None })
    }

    /// Takes back what [`Bundle::files`] gave, as a proposal or a recording keeps it. Unlike
    /// [`Bundle::from_files`] it also takes a script, so it is not for files that a caller sent.
    pub fn restore(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Self> {
        let files: BTreeMap<_, _> = files.into_iter().collect();
        let Some(spec) = files.get(SCRIPT_JSON) else { return Self::from_files(files) };
        let spec: ScriptSpec = serde_json::from_slice(spec)
            .map_err(|cause| Error::manifest(cause.to_string()).at(SCRIPT_JSON))?;
        let language = Language::named(&spec.language)?;
        let main = language.main_file;
        let is_module = if language.is_python() { is_module } else { javascript::is_module };
        check_files(&files, |name| {
            if is_module(name) || [main, SCRIPT_JSON, LOCK].contains(&name) {
                return Ok(());
            }
            Err(Error::usage(format!("`{}` is not a module", text::excerpt(name, 200)))
                .hint("name it like `util.py` or `report/tables.py`"))
        })?;
        let digest = match (files.get(main), files.len()) {
            (None, _) => return Err(Error::manifest(format!("there is no {main}"))),
            (Some(source), 2) => Digest(Sha256::digest(source).into()),
            _ => digest_without(SCRIPT_JSON, &files),
        };
        Ok(Self { files, readme: None, digest, script: Some((Box::new(spec), main)) })
    }

    /// The same neuron with this as its `derived.json`, or with none. Its digest stays the same.
    pub fn with_derived(mut self, derived: Option<Vec<u8>>) -> Result<Self> {
        self.files.remove(DERIVED);
        self.files.extend(derived.map(|bytes| (DERIVED.to_owned(), bytes)));
        check_files(&self.files, check_file_name).map(|()| self)
    }

    /// The packages that the header of its code and its `manifest` declare, sorted.
    pub fn requirements(&self, manifest: &Manifest) -> Result<Vec<Requirement>> {
        let mut all = manifest.dependencies.clone();
        if let Some(body) = self.file(BODY_PY).filter(|_| self.script.is_none()) {
            all.extend(header::read(BODY_PY, body)?.dependencies);
        }
        all.sort();
        all.dedup();
        if all.len() > MAX_REQUIREMENTS {
            let message = format!("there are more than {MAX_REQUIREMENTS} `dependencies`");
            return Err(Error::manifest(message));
        }
        if !all.is_empty() && matches!(self.body(), Body::JavaScript(_)) {
            return Err(Error::manifest(
                "npm packages are not supported, so JavaScript has no `dependencies`",
            )
            .hint("use the built-in modules, or put the library's code in a module of your own"));
        }
        if !all.is_empty() && matches!(self.body(), Body::Wasm(_)) {
            return Err(Error::manifest(format!("`dependencies` need a {BODY_PY}"))
                .hint("a component holds all of its own code"));
        }
        Ok(all)
    }

    /// The exact packages that it runs with, if it has any.
    pub fn lock(&self) -> Result<Option<Lock>> {
        self.file(LOCK).map(Lock::parse).transpose()
    }

    /// The same bundle with this lock, or with none. Its digest covers the lock.
    pub fn with_lock(mut self, lock: Option<&Lock>) -> Result<Self> {
        self.files.remove(LOCK);
        self.files.extend(lock.map(|lock| (LOCK.to_owned(), lock.to_bytes())));
        Ok(Self { readme: self.readme, ..Self::restore(self.files)? })
    }

    /// The same neuron with these [`Manifest::pinned_callees`]. Its digest covers them.
    pub fn with_pinned_callees(mut self, pins: &BTreeMap<String, Option<Digest>>) -> Result<Self> {
        self.files.remove(CALLEES_LOCK);
        if !pins.is_empty() {
            let text = format!("{:#}\n", serde_json::json!(pins));
            self.files.insert(CALLEES_LOCK.to_owned(), text.into());
        }
        Ok(Self { readme: self.readme, ..Self::from_files(self.files)? })
    }

    /// Whether an entry of an installed neuron's directory could be part of a bundle.
    pub fn owns(entry: &str) -> bool {
        NAMED_FILES.contains(&entry)
            || [README, FIXTURES, DERIVED].contains(&entry)
            || is_module(entry)
            || javascript::is_module(entry)
            || modules::is_package(entry)
    }

    /// How it runs, if it is a script.
    pub fn script(&self) -> Option<&ScriptSpec> {
        self.script.as_ref().map(|(spec, _)| &**spec)
    }

    /// The files that an interpreter compiles: the body or the script, its tests and its modules.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let is_source = |name: &str| {
            [self.main_file(), BIRTH_PY].contains(&name)
                || is_module(name)
                || javascript::is_module(name)
        };
        let files = self.files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
        files.filter(move |(name, _)| is_source(name))
    }

    /// The checks that only a new install must pass. A neuron that is already installed is exempt.
    pub fn check_new(&self, manifest: &Manifest) -> Result<()> {
        manifest.input_schema.check_dialect().map_err(|error| error.at("`input_schema`"))?;
        manifest.output_schema.check_dialect().map_err(|error| error.at("`output_schema`"))?;
        let header = self.file(BODY_PY).map(|body| header::read(BODY_PY, body)).transpose()?;
        match header.and_then(|header| header.settings) {
            Some(_) => Err(Error::manifest(format!("{BODY_PY} has a `[tool.neuron]` header"))
                .hint(format!("a neuron declares its capabilities and quotas in {MANIFEST}"))),
            None => Ok(()),
        }
    }

    fn main_file(&self) -> &'static str {
        let body = || [BODY_JS, BODY_TS].into_iter().find(|name| self.files.contains_key(*name));
        self.script.as_ref().map(|(_, main)| *main).or_else(body).unwrap_or(BODY_PY)
    }

    /// The signed files, by name.
    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.files
    }

    /// One signed file.
    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).map(Vec::as_slice)
    }

    /// The README, which travels with the neuron unsigned.
    pub fn readme(&self) -> Option<&[u8]> {
        self.readme.as_deref()
    }

    /// What identifies the files that the author wrote. For a lone script, it is their SHA-256.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Parses the manifest, and completes it with what has been derived.
    pub fn manifest(&self) -> Result<Manifest> {
        if let Some(script) = self.script() {
            return script.manifest();
        }
        let mut manifest = Manifest::parse(&self.files[MANIFEST])?;
        if let Some(pins) = self.file(CALLEES_LOCK) {
            manifest.pinned_callees = serde_json::from_slice(pins)
                .map_err(|cause| Error::manifest(cause.to_string()).at(CALLEES_LOCK))?;
        }
        match (manifest.omitted.first(), self.file(BODY_PY), self.file(DERIVED)) {
            (Some(field), None, _) => Err(Error::manifest(format!("missing field `{field}`"))
                .hint(
                    "write it: only a Python body has a docstring and type hints to derive it from",
                )
                .at(MANIFEST)),
            (Some(_), _, Some(derived)) => manifest.complete(derived),
            _ => Ok(manifest),
        }
    }

    /// The code.
    pub fn body(&self) -> Body<'_> {
        let main = self.main_file();
        match self.file(main) {
            Some(source) if main.ends_with(".py") => Body::Python(source),
            Some(_) => Body::JavaScript(main),
            None => Body::Wasm(&self.files[BODY_WASM]),
        }
    }

    /// Parses the tests of `birth.yaml`, if there is one.
    pub fn birth_tests(&self) -> Result<Vec<BirthTest>> {
        self.file(BIRTH_YAML).map_or(Ok(Vec::new()), |bytes| birth::parse(bytes, self))
    }
}
