//! The interpreter that all JavaScript and TypeScript shares, made on first need and cached.
//!
//! The engine is QuickJS-NG, ready-built in a pinned npm package, and as untrusted as any guest.
//! [`glue`] makes it a component that knows nothing but how to pass calls in and out. All else is
//! the runtime: JavaScript that the engine evaluates in its `warm` export. So a change to the
//! runtime costs a new snapshot, and no compilation.

mod glue;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use include_dir::{Dir, include_dir};
use neuron_core::disk::AtomicWrite;
use neuron_core::{Error, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wit_parser::Resolve;

use crate::python::{is_old, link, lock};
use crate::world::World;

static RUNTIME: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/javascript/src");
/// The engine's package, and then those of the libraries.
const PACKAGES: &str = include_str!("../../../../guest-sdk/javascript/packages.txt");
const WIT: [&str; 3] = [
    include_str!("../../../../wit/neuron.wit"),
    include_str!("../../../../wit/interpreter.wit"),
    include_str!("../../../../guest-sdk/javascript/world.wit"),
];
/// The code that makes the component: a change to it is a change to the component.
const SOURCE: [&str; 3] =
    [include_str!("mod.rs"), include_str!("glue.rs"), include_str!("../world.rs")];

const ENGINE: &str = "quickjs-wasi/quickjs.wasm";
const BOOT: &str = "boot.js";

/// Takes an npm package's name, version and SHA-256, and gives its archive, having checked it.
pub type Fetch<'a> = dyn Fn(&str, &str, &str) -> Result<Vec<u8>> + 'a;

/// The two halves of the interpreter.
#[derive(Clone, Debug)]
pub struct JavaScript {
    /// A component of the `interpreter` world.
    pub component: PathBuf,
    /// The request for its first `warm`.
    pub runtime: String,
}

/// The interpreter, which is first made if it is not in the cache. That takes a few seconds.
pub fn install(cache_dir: &Path, fetch: &Fetch, progress: &dyn Fn(&str)) -> Result<JavaScript> {
    let dir = cache_dir.join("javascript");
    let key = key_of(SOURCE.into_iter().chain(WIT).chain([PACKAGES]));
    let sources = runtime_files().into_iter().flat_map(|(name, text)| [name, text]);
    let runtime = dir.join(format!("runtime-{}.js", key_of(sources.chain([key.as_str()]))));
    let component = dir.join(format!("engine-{key}.wasm"));
    let find = || {
        let runtime = fs::read_to_string(&runtime).ok().filter(|_| component.is_file())?;
        Some(JavaScript { component: component.clone(), runtime })
    };
    if let Some(found) = find() {
        return Ok(found);
    }
    let _lock = lock(&dir, progress)?;
    if let Some(found) = find() {
        return Ok(found);
    }
    progress("fetching the JavaScript engine (only once)");
    let cannot = |cause: Box<dyn std::error::Error>| {
        Error::host(format!("cannot set up JavaScript in `{}`: {cause}", dir.display()))
    };
    let mut files = BTreeMap::new();
    for line in PACKAGES.lines().filter(|line| !line.starts_with('#')) {
        if let [name, version, sha256, wanted @ ..] = &Vec::from_iter(line.split_whitespace())[..] {
            unpack(&fetch(name, version, sha256)?, name, wanted, &mut files).map_err(cannot)?;
        }
    }
    remove_old_files(&dir);
    build(files, &component, &runtime).map_err(cannot)?;
    find().ok_or_else(|| Error::host("the JavaScript engine was removed while it was being set up"))
}

fn key_of<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    hex::encode(&hash.finalize()[..12])
}

fn runtime_files() -> BTreeMap<&'static str, &'static str> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![&RUNTIME]);
    while let Some(dir) = pending.pop() {
        let texts = dir.files().filter_map(|it| Some((it.path().to_str()?, it.contents_utf8()?)));
        files.extend(texts.filter(|(name, _)| name.ends_with(".js")));
        pending.extend(dir.dirs());
    }
    files
}

/// Adds the code of a package whose paths start with one of `wanted`.
fn unpack(
    archive: &[u8],
    package: &str,
    wanted: &[&str],
    files: &mut BTreeMap<String, Vec<u8>>,
) -> link::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        let path = String::from_utf8(entry.path_bytes().into_owned())?;
        let Some((_, path)) = path.split_once('/') else { continue };
        let is_code = [".js", ".cjs", ".json", ".wasm"].iter().any(|it| path.ends_with(it));
        if is_code && !path.contains("/esm/") && wanted.iter().any(|it| path.starts_with(it)) {
            entry.read_to_end(files.entry(format!("{package}/{path}")).or_default())?;
        }
    }
    Ok(())
}

fn build(
    mut files: BTreeMap<String, Vec<u8>>,
    component: &Path,
    runtime: &Path,
) -> link::Result<()> {
    let world = world()?;
    let engine = files.remove(ENGINE).ok_or("the engine's package has no engine")?;
    let (encoded, engine) = glue::component(&engine, &world)?;
    // The compiled code is cached under the file's time, so the file must not be written again.
    if !component.is_file() {
        AtomicWrite::DURABLE.write(component, &encoded)?;
    }

    let mut own = runtime_files();
    let boot = own.remove(BOOT).ok_or("the runtime has no start")?;
    let mut sources: serde_json::Map<_, _> =
        own.into_iter().map(|(name, text)| (format!("runtime/{name}"), text.into())).collect();
    for (name, bytes) in files {
        sources.insert(name, Value::String(String::from_utf8(bytes)?));
    }
    let data = json!({ "world": world.interfaces()?, "files": sources });
    // The glue evaluates what comes before the NUL, and that code reads the rest.
    let request = format!("{boot}\nboot.bind(null, {engine})\0{data}");
    Ok(AtomicWrite::DURABLE.write(runtime, request.as_bytes())?)
}

fn world() -> link::Result<World> {
    let [neuron, interpreter, own] = WIT;
    // As one file, they may name their package only once.
    let (_, interpreter) = interpreter.split_once(';').ok_or("the WIT names no package")?;
    let mut resolve = Resolve::default();
    let package = resolve.push_str("world.wit", &[neuron, interpreter, own].concat())?;
    let id = resolve.select_world(&[package], Some("javascript"))?;
    let mut world = World::new(resolve, id)?;
    // Each import adds to the time that an instance takes to make.
    for unused in ["neuron:host/c-library", "neuron:host/jpeg", "neuron:host/png"] {
        world.imports.retain(|import| !import.module.starts_with(unused));
    }
    Ok(world)
}

/// Best effort. A release that still wants its files makes them again.
fn remove_old_files(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if is_old(&entry) && entry.path().extension().is_some() {
            let _ = fs::remove_file(entry.path());
        }
    }
}
