//! Writes the first files of a new neuron.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use include_dir::{Dir, DirEntry, include_dir};
use neuron_core::{Context, Error, Result, check_name};

static RUST_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");
static RUST_SDK_SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/rust/src");
static PYTHON_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/python/template");
static PYTHON_STUBS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/python/stubs");
static JS_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/javascript/template");

/// The SDK keeps its place relative to the WIT that it reads. Its lock file starts the neuron's,
/// so the first build gets the versions that the SDK was tested with.
const RUST_SDK_FILES: [(&str, &str); 3] = [
    ("vendored/guest-sdk/rust/Cargo.toml", include_str!("../../../guest-sdk/rust/Cargo.toml")),
    ("vendored/wit/neuron.wit", include_str!("../../../wit/neuron.wit")),
    ("Cargo.lock", include_str!("../../../guest-sdk/rust/Cargo.lock")),
];

const NAME_PLACEHOLDER: &str = "{{name}}";
/// Hides a template's file from the tools that would act on it, such as cargo and git.
const TEMPLATE_SUFFIX: &str = ".in";

/// What a neuron is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// A crate, built into `body.wasm`.
    Rust,
    /// A `body.py`.
    Python,
    /// A `body.js`.
    JavaScript,
    /// A `body.ts`.
    TypeScript,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
            Self::TypeScript => "ts",
        })
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "rust" => Ok(Self::Rust),
            "python" => Ok(Self::Python),
            "js" | "javascript" => Ok(Self::JavaScript),
            "ts" | "typescript" => Ok(Self::TypeScript),
            _ => Err(Error::usage(format!("unknown language `{name}`"))
                .hint("use `python`, `js`, `ts` or `rust`")),
        }
    }
}

/// Writes a working neuron called `name` into `dir`, which is created if need be.
///
/// If any of its files exists already, nothing is written.
pub fn scaffold(dir: &Path, name: &str, language: Language) -> Result<()> {
    check_name(name)?;
    let files = files(language);
    if let Some((path, _)) =
        files.iter().find(|(path, _)| dir.join(path).symlink_metadata().is_ok())
    {
        return Err(Error::usage(format!("`{}` already exists", dir.join(path).display()))
            .hint("choose another name or directory"));
    }
    for (path, text) in files {
        let path = dir.join(path);
        create(&path, &text.replace(NAME_PLACEHOLDER, name))
            .host_context(|| format!("cannot create `{}`", path.display()))?;
    }
    Ok(())
}

fn files(language: Language) -> Vec<(PathBuf, &'static str)> {
    let mut files = Vec::new();
    match language {
        Language::Rust => {
            collect(&RUST_TEMPLATE, "", &mut files);
            collect(&RUST_SDK_SOURCES, "vendored/guest-sdk/rust/src", &mut files);
            files.extend(RUST_SDK_FILES.map(|(path, text)| (path.into(), text)));
        }
        Language::Python => {
            collect(&PYTHON_TEMPLATE, "", &mut files);
            collect(&PYTHON_STUBS, "typings", &mut files);
        }
        Language::JavaScript | Language::TypeScript => {
            collect(&JS_TEMPLATE, "", &mut files);
            let body = format!("body.{language}");
            files.retain(|(path, _)| {
                !path.with_extension("").ends_with("body") || path == Path::new(&body)
            });
        }
    }
    files
}

/// Adds the text files of `dir`, which leaves out any bytecode that Python cached there.
fn collect(dir: &'static Dir, under: &str, files: &mut Vec<(PathBuf, &'static str)>) {
    for entry in dir.entries() {
        match entry {
            DirEntry::Dir(dir) => collect(dir, under, files),
            DirEntry::File(file) => {
                let path = file.path().to_string_lossy();
                let path = Path::new(under).join(path.trim_end_matches(TEMPLATE_SUFFIX));
                files.extend(file.contents_utf8().map(|text| (path, text)));
            }
        }
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    File::create_new(path)?.write_all(text.as_bytes())
}
