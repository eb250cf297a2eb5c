//! Builds a Rust neuron's `body.wasm`.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use neuron_core::{BODY_WASM, Context, Error, Result};
use serde_json::Value;

use crate::cargo::{self, TARGET};

const CARGO_TOML: &str = "Cargo.toml";
/// Later errors mostly follow from the first few.
const MAX_ERRORS_SHOWN: usize = 10;
/// Cargo aligns the verb of a status line, such as `Compiling`, to end at this column.
const STATUS_WIDTH: usize = 12;
const INSTALL_RUST: &str = "install Rust from https://rustup.rs; a Python neuron needs none";

/// What [`build`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// The directory has no `Cargo.toml`, so there is nothing to build.
    NoCrate,
    /// `body.wasm` was up to date.
    Unchanged,
    /// `body.wasm` is new.
    Written,
}

/// What one run of cargo said.
struct Report {
    succeeded: bool,
    messages: Vec<Value>,
    /// Its own errors and warnings, without status lines.
    complaints: String,
}

/// Builds the crate in `dir` into `dir/body.wasm`, telling `progress` of each step.
///
/// Cargo runs the crate's build scripts and macros outside any sandbox: build only what the
/// operator asked for.
pub fn build(dir: &Path, mut progress: impl FnMut(&str)) -> Result<Build> {
    if !dir.join(CARGO_TOML).is_file() {
        return Ok(Build::NoCrate);
    }
    let dir = dir.canonicalize().host_context(|| format!("cannot open `{}`", dir.display()))?;
    ensure_target(&dir, &mut progress)?;
    let report = run_cargo(&dir, &mut progress)
        .map_err(|cause| Error::host(format!("cannot run cargo: {cause}")).hint(INSTALL_RUST))?;
    if !report.succeeded {
        return Err(report.failure(&dir));
    }
    let artefact = report.artefact().ok_or_else(|| {
        Error::manifest(format!("cargo built no component in `{}`", dir.display()))
    })?;
    let wasm =
        fs::read(&artefact).host_context(|| format!("cannot read `{}`", artefact.display()))?;

    let body = dir.join(BODY_WASM);
    if fs::read(&body).is_ok_and(|old| old == wasm) {
        return Ok(Build::Unchanged);
    }
    replace(&dir, &body, &wasm).host_context(|| format!("cannot write `{}`", body.display()))?;
    Ok(Build::Written)
}

/// Says whether Rust neurons can be built from the current directory, changing nothing.
pub fn rust_readiness() -> Result<String> {
    Ok(if has_target(Path::new("."))? {
        format!("rustc has the {TARGET} target")
    } else {
        format!("rustc lacks the {TARGET} target, which the first build asks rustup for")
    })
}

fn has_target(dir: &Path) -> Result<bool> {
    cargo::has_target(dir)
        .map_err(|cause| Error::host(format!("cannot run rustc: {cause}")).hint(INSTALL_RUST))
}

fn ensure_target(dir: &Path, progress: &mut impl FnMut(&str)) -> Result<()> {
    if has_target(dir)? {
        return Ok(());
    }
    progress(&format!("adding the {TARGET} target"));
    cargo::add_target(dir).map_err(|cause| {
        Error::host(format!("Rust has no `{TARGET}` target, and rustup cannot add it: {cause}"))
            .hint(format!(
                "run `rustup target add {TARGET}`, or install your system's package for that target"
            ))
    })
}

fn run_cargo(dir: &Path, progress: &mut impl FnMut(&str)) -> io::Result<Report> {
    // A file, unlike a second pipe, cannot fill up while the first is being read.
    let mut messages = tempfile::tempfile()?;
    let mut child = cargo::build_command(dir, &["--message-format=json", "--color=never"])?
        .stdout(messages.try_clone()?)
        .stderr(Stdio::piped())
        .spawn()?;
    let mut complaints = String::new();
    let stderr = BufReader::new(child.stderr.take().expect("stderr is piped"));
    for line in stderr.split(b'\n').map_while(io::Result::ok) {
        let line = String::from_utf8_lossy(&line);
        match status(&line) {
            Some(step) => progress(&step),
            None => complaints.extend([&line, "\n"]),
        }
    }
    let succeeded = child.wait()?.success();
    messages.rewind()?;
    // A macro may print lines of its own among the messages.
    let lines = BufReader::new(messages).split(b'\n').map_while(io::Result::ok);
    let messages = lines.filter_map(|line| serde_json::from_slice(&line).ok()).collect();
    Ok(Report { succeeded, messages, complaints })
}

/// `compiling serde v1.0.0` from a status line.
fn status(line: &str) -> Option<String> {
    let (verb, rest) = line.split_at_checked(STATUS_WIDTH)?;
    let (verb, subject) = (verb.strip_prefix(' ')?.trim_start(), rest.strip_prefix(' ')?);
    let is_verb = verb.starts_with(char::is_uppercase) && verb.chars().all(char::is_alphabetic);
    let subject = subject.split_once(" (/").map_or(subject, |(package, _path)| package);
    is_verb.then(|| format!("{} {subject}", verb.to_lowercase()))
}

impl Report {
    /// The crate that was asked for is finished last, after all that it depends on.
    fn artefact(&self) -> Option<PathBuf> {
        let built =
            self.messages.iter().rfind(|message| message["reason"] == "compiler-artifact")?;
        let mut files = built["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    }

    fn failure(&self, dir: &Path) -> Error {
        let errors: Vec<_> = (self.messages.iter().map(|message| &message["message"]))
            .filter(|diagnostic| diagnostic["level"] == "error")
            .filter_map(|diagnostic| diagnostic["rendered"].as_str())
            .collect();
        let details = match errors.len() {
            0 => self.complaints.clone(),
            1..=MAX_ERRORS_SHOWN => errors.concat(),
            all => format!(
                "{}and {} more",
                errors[..MAX_ERRORS_SHOWN].concat(),
                all - MAX_ERRORS_SHOWN
            ),
        };
        Error::manifest(format!("`{}` does not build:\n{}", dir.display(), details.trim_end()))
    }
}

fn replace(dir: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
