//! A neuron's files, held in memory so that the bytes that run are the bytes that were checked.

mod read;

use std::collections::BTreeMap;
use std::path::Path;

use hmac::Mac;
use sha2::{Digest as _, Sha256};

use crate::birth::{self, BirthTest};
use crate::{Digest, Error, ErrorClass, Key, Manifest, Result, text};

/// The manifest's file name.
pub const MANIFEST: &str = "manifest.yaml";
/// A Python body's file name.
pub const BODY_PY: &str = "body.py";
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

const SIGNED_FILES: [&str; 5] = [MANIFEST, BODY_PY, BODY_WASM, BIRTH_YAML, BIRTH_PY];
/// Starts the signed payload, and names its format's version.
const DOMAIN: &[u8] = b"neuron-host/bundle/v1\0";

const MAX_TOTAL_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// All the files of a neuron that its signature covers.
#[derive(Clone, Debug)]
pub struct Bundle {
    files: BTreeMap<String, Vec<u8>>,
    readme: Option<Vec<u8>>,
    digest: Digest,
}

/// A neuron's code.
#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// A WebAssembly component.
    Wasm(&'a [u8]),
    /// Python source.
    Python(&'a [u8]),
}

impl Bundle {
    /// Reads a neuron's directory. Files that are no part of a neuron are left alone.
    pub fn read(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        Self::from_files(read::files(dir)?)
            .map_err(|error| error.at(format_args!("`{}`", dir.display())))
    }

    /// Takes files by their relative names, such as `body.py` and `fixtures/a.txt`.
    pub fn from_files(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Self> {
        let mut files: BTreeMap<_, _> = files.into_iter().collect();
        let mut budget = Budget::default();
        for (name, bytes) in &files {
            check_file_name(name)?;
            budget.spend(name, bytes.len() as u64)?;
            if let Some(clash) = Path::new(name)
                .ancestors()
                .skip(1)
                .filter_map(Path::to_str)
                .find(|dir| files.contains_key(*dir))
            {
                return Err(Error::manifest(format!("`{clash}` is both a file and a directory")));
            }
        }
        if !files.contains_key(MANIFEST) {
            return Err(Error::manifest(format!("there is no {MANIFEST}"))
                .hint("`neuron new NAME` writes one"));
        }
        match (files.contains_key(BODY_PY), files.contains_key(BODY_WASM)) {
            (true, true) => {
                return Err(Error::manifest(format!(
                    "there is both a {BODY_PY} and a {BODY_WASM}"
                ))
                .hint("keep one"));
            }
            (false, false) => {
                return Err(Error::manifest(format!("there is no {BODY_PY} or {BODY_WASM}"))
                    .hint("for a Rust neuron, run `neuron build`"));
            }
            _ => {}
        }
        let readme = files.remove(README);
        let mut hasher = Sha256::new();
        feed_payload(&files, |bytes| hasher.update(bytes));
        Ok(Self { files, readme, digest: Digest(hasher.finalize().into()) })
    }

    /// Whether an entry of a neuron's directory is part of the bundle.
    pub fn owns(entry: &str) -> bool {
        SIGNED_FILES.contains(&entry) || entry == README || entry == FIXTURES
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

    /// What identifies these exact files.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The content of `signature.hmac`: one line of hex.
    pub fn sign(&self, key: &Key) -> String {
        hex::encode(self.hmac(key).finalize().into_bytes()) + "\n"
    }

    /// Whether `signature` is this bundle's under `key`, compared in constant time.
    pub fn verify(&self, key: &Key, signature: impl AsRef<[u8]>) -> bool {
        let tag =
            text::decode(signature.as_ref()).ok().and_then(|line| hex::decode(line.trim()).ok());
        tag.is_some_and(|tag| self.hmac(key).verify_slice(&tag).is_ok())
    }

    /// Parses the manifest.
    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::parse(&self.files[MANIFEST])
    }

    /// The code.
    pub fn body(&self) -> Body<'_> {
        self.file(BODY_PY).map_or_else(|| Body::Wasm(&self.files[BODY_WASM]), Body::Python)
    }

    /// Parses the tests of `birth.yaml`, if there is one.
    pub fn birth_tests(&self) -> Result<Vec<BirthTest>> {
        self.file(BIRTH_YAML).map_or(Ok(Vec::new()), |bytes| birth::parse(bytes, self))
    }

    fn hmac(&self, key: &Key) -> impl Mac {
        let mut hmac = key.hmac();
        feed_payload(&self.files, |bytes| hmac.update(bytes));
        hmac
    }
}

/// Lengths come first, so that no two sets of files share a payload.
fn feed_payload(files: &BTreeMap<String, Vec<u8>>, mut feed: impl FnMut(&[u8])) {
    feed(DOMAIN);
    for part in files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]) {
        feed(&(part.len() as u64).to_be_bytes());
        feed(part);
    }
}

fn check_file_name(name: &str) -> Result<()> {
    let is_plain =
        |part: &str| !matches!(part, "" | "." | "..") && part.len() <= 255 && !part.contains('\0');
    let is_fixture = name
        .split_once('/')
        .is_some_and(|(dir, rest)| dir == FIXTURES && rest.split('/').all(is_plain));
    if is_fixture && name.split('/').count() > MAX_DEPTH {
        return Err(Error::manifest(format!("`{name}` is nested more than {MAX_DEPTH} deep")));
    }
    if is_fixture || name == README || SIGNED_FILES.contains(&name) {
        return Ok(());
    }
    Err(Error::manifest(format!("`{}` is not a file of a neuron", text::excerpt(name, 200)))
        .hint(text::suggest(name, SIGNED_FILES.into_iter().chain([README, "fixtures/NAME"]))))
}

/// Counts files against the limits of a bundle.
#[derive(Default)]
struct Budget {
    files: usize,
    bytes: u64,
}

impl Budget {
    fn spend(&mut self, name: &str, bytes: u64) -> Result<()> {
        let most: u64 = match name {
            MANIFEST => 1 << 20,
            BODY_PY | BIRTH_PY | BIRTH_YAML | README => 4 << 20,
            _ => 64 << 20,
        };
        self.files += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let fault = if bytes > most {
            format!("`{name}` is too large: {bytes} bytes, and the limit is {} MiB", most >> 20)
        } else if self.bytes > MAX_TOTAL_BYTES {
            format!(
                "with `{name}` the neuron is too large: the limit is {} MiB in all",
                MAX_TOTAL_BYTES >> 20
            )
        } else if self.files > MAX_FILES {
            format!("the neuron has too many files: the limit is {MAX_FILES}")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorClass::Manifest, fault))
    }
}
