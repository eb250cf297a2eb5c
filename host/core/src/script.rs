//! Code that runs once, with no name, manifest or test.

pub(crate) mod header;
mod neighbours;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::bundle::{MAX_SOURCE_BYTES, SCRIPT_JSON, javascript};
use crate::{
    Bundle, Capability, Context, Error, ErrorClass, Json, Language, Manifest, PathSpec, QuotaSpec,
    Requirement, Result, check_callee, text,
};

/// The name under which every script is judged and journalled. No neuron can have it.
pub const SCRIPT: &str = "_script";

/// The most capabilities of one script, as of one manifest.
const MAX_CAPABILITIES: usize = 256;

/// A script, and what it is run with.
#[derive(Clone, Debug)]
pub struct Script {
    /// What it is written in.
    pub language: &'static Language,
    /// Its name in `sys.argv[0]`, `__file__` and tracebacks.
    pub file_name: Option<String>,
    /// The rest of `sys.argv`.
    pub args: Vec<String>,
    /// Its standard input. With None, reading it is an error.
    pub stdin: Option<String>,
    /// What it may touch besides what its header declares. `tool:NAME` lets it call NAME.
    pub capabilities: Vec<String>,
    /// These take the place of the same quotas in its header.
    pub quotas: QuotaSpec,
    /// Modules that it may import, by paths such as `util.py`.
    pub modules: BTreeMap<String, Vec<u8>>,
    /// Whether it starts with its session's variables, and keeps them for the next such script.
    pub keep: bool,
    /// Whether its session's variables are forgotten first.
    pub restart: bool,
    source: Vec<u8>,
    is_text: bool,
}

/// What a script's bundle holds in place of a manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptSpec {
    /// The name of a [`Language`].
    pub language: String,
    /// See [`Script::file_name`].
    pub file_name: String,
    /// Whether the source and its modules came as text, so that a coding line means nothing.
    pub is_text: bool,
    capabilities: Vec<Capability>,
    may_call: Vec<String>,
    quotas: QuotaSpec,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<Requirement>,
}

impl Script {
    /// A Python script that may touch nothing but what its header declares.
    pub fn new(code: impl Into<String>) -> Self {
        Self { is_text: true, ..Self::from_bytes(code.into().into_bytes()) }
    }

    /// As [`Script::new`], from a file's bytes, which may have a byte-order mark or a coding line.
    pub fn from_bytes(source: Vec<u8>) -> Self {
        Self {
            language: Language::python(),
            file_name: None,
            args: Vec::new(),
            stdin: Some(String::new()),
            capabilities: Vec::new(),
            quotas: QuotaSpec::default(),
            modules: BTreeMap::new(),
            keep: false,
            restart: false,
            source,
            is_text: false,
        }
    }

    /// As [`Script::from_bytes`]. Reads no further than one byte past the limit on a source.
    pub fn from_reader(reader: impl Read) -> std::io::Result<Self> {
        let mut source = Vec::new();
        reader.take(MAX_SOURCE_BYTES + 1).read_to_end(&mut source)?;
        Ok(Self::from_bytes(source))
    }

    /// Reads a file, with the modules beside it that it imports.
    /// Without a `language`, the file's extension tells it.
    pub fn read(path: impl AsRef<Path>, language: Option<&'static Language>) -> Result<Self> {
        let path = path.as_ref();
        let script = File::open(path).and_then(Self::from_reader).map_err(|cause| {
            let is_absent = cause.kind() == std::io::ErrorKind::NotFound;
            let class = if is_absent { ErrorClass::NotFound } else { ErrorClass::Usage };
            Error::new(class, format!("cannot read `{}`: {cause}", path.display()))
        })?;
        let language = language.map_or_else(|| Language::of_file(path), Ok)?;
        // Python too looks beside the file that a link leads to. A pipe has no such place.
        let modules = match path.canonicalize().ok().as_deref().and_then(Path::parent) {
            Some(dir) if path.is_file() && !language.is_python() => {
                javascript::imported(dir, &script.source)?
            }
            Some(dir) if path.is_file() => neighbours::imported(dir, &script.source)?,
            _ => BTreeMap::new(),
        };
        Ok(Self { language, file_name: Some(path.display().to_string()), modules, ..script })
    }

    /// Declares a capability.
    #[must_use]
    pub fn capability(mut self, capability: impl Into<String>) -> Self {
        self.capabilities.push(capability.into());
        self
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(mut self, argument: impl Into<String>) -> Self {
        self.args.push(argument.into());
        self
    }

    /// The source as it was given.
    pub fn source(&self) -> &[u8] {
        &self.source
    }

    /// Whether the source came as text, so that a coding line in it means nothing.
    pub fn is_text(&self) -> bool {
        self.is_text
    }

    /// The call's input, which an approver sees and an approval is bound to.
    pub fn input(&self) -> Json {
        let mut input = json!({});
        if !self.args.is_empty() {
            input["args"] = json!(self.args);
        }
        if self.stdin.as_deref() != Some("") {
            input["stdin"] = json!(self.stdin);
        }
        if self.keep {
            input["keep"] = true.into();
        }
        input.into()
    }

    /// Checks the script and packs it. A relative path in a capability starts at `directory`.
    pub fn into_bundle(self, directory: &Path) -> Result<Bundle> {
        let Language { main_file, title, .. } = *self.language;
        if self.keep && !self.language.is_python() {
            return Err(Error::usage(format!("`keep` works only for Python, not for {title}"))
                .hint("leave it out, and pass data on in a file or in `ctx.kv`"));
        }
        let file_name = match self.file_name {
            Some(name) if name.is_empty() || name.len() > 4096 || name.contains('\0') => {
                return Err(Error::usage("the script's file name is not a path"));
            }
            Some(name) => name,
            None => format!("script.{}", self.language.extensions[0]),
        };
        if self.source.len() as u64 > MAX_SOURCE_BYTES {
            let limit = MAX_SOURCE_BYTES >> 20;
            return Err(Error::manifest(format!("`{file_name}` is larger than {limit} MiB"))
                .hint("keep large data in a file that the script reads"));
        }
        let header::Header { dependencies, settings } = match self.language.is_python() {
            true => header::read(&file_name, &self.source)?,
            false => header::read_javascript(&file_name, &self.source)?,
        };
        let header = settings.unwrap_or_default();
        let mut spec = ScriptSpec {
            language: self.language.name.to_owned(),
            is_text: self.is_text,
            capabilities: Vec::new(),
            may_call: Vec::new(),
            quotas: self.quotas.or(&header.quotas),
            file_name: file_name.clone(),
            dependencies,
        };
        spec.quotas.validate()?;
        for line in &header.capabilities {
            spec.declare(line, directory).map_err(|error| {
                error
                    .with_class(ErrorClass::Manifest)
                    .at(format_args!("the header of `{file_name}`"))
            })?;
        }
        self.capabilities.iter().try_for_each(|line| spec.declare(line, directory))?;
        let spec = serde_json::to_vec(&spec).host_context(|| "cannot describe the script")?;
        let mut files = self.modules;
        // Drop any lock that came with the script. The host makes one, once the policy has seen its
        // packages.
        files.remove(crate::LOCK);
        files.extend([(main_file.to_owned(), self.source), (SCRIPT_JSON.to_owned(), spec)]);
        Bundle::restore(files)
    }
}

impl ScriptSpec {
    pub(crate) fn manifest(&self) -> Result<Manifest> {
        let manifest =
            Manifest::of_script(self.capabilities.clone(), self.may_call.clone(), self.quotas)?;
        Ok(Manifest { dependencies: self.dependencies.clone(), ..manifest })
    }

    fn declare(&mut self, line: &str, directory: &Path) -> Result<()> {
        let (kind, target) = line.split_once(':').unwrap_or((line, ""));
        if target.trim_start().starts_with('$') {
            let line = text::excerpt(line, 80);
            return Err(Error::usage(format!(
                "`{line}` names an input field, but a script has none"
            ))
            .hint("write the path or the host itself; the home directory is `~`"));
        }
        if kind == "tool" {
            check_callee(target)?;
            add(&mut self.may_call, target.to_owned());
        } else {
            let mut capability = line.parse()?;
            if let Capability::FsRead(PathSpec::Fixed(path))
            | Capability::FsWrite(PathSpec::Fixed(path)) = &mut capability
                && path != "~"
                && !path.starts_with("~/")
            {
                let absolute: std::path::PathBuf = directory.join(&*path).components().collect();
                *path = absolute.into_os_string().into_string().map_err(|_| {
                    Error::usage("the name of the current directory is not UTF-8")
                        .hint("run the script from another directory")
                })?;
            }
            add(&mut self.capabilities, capability);
        }
        if self.capabilities.len() + self.may_call.len() > MAX_CAPABILITIES {
            return Err(Error::usage(format!(
                "there are more than {MAX_CAPABILITIES} capabilities"
            ))
            .hint("name a directory in place of its files"));
        }
        Ok(())
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
