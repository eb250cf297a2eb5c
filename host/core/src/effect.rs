//! What a call can do to the world, with every path resolved: what the policy judges.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::{Capability, Error, Flow, HostPattern, Result, serde_as_text, text};

/// A capability with its real target, or an act that no manifest declares.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// Reads at or beneath a real path.
    FsRead(PathBuf),
    /// Writes at or beneath a real path.
    FsWrite(PathBuf),
    /// GET and HEAD requests.
    Http(HostPattern),
    /// Requests of any method.
    HttpWrite(HostPattern),
    /// Use of a named secret.
    Secret(String),
    /// Use of the neuron's own store.
    Kv,
    /// Fetching a package that the workspace has not used before.
    Package(String),
    /// Installing a neuron under this name.
    Install(String),
    /// Calling a tool of the embedding runtime.
    Tool(String),
    /// Letting private data reach a host or a tool.
    Flow(Box<Flow>),
}

/// An [`Effect`] without its target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EffectClass {
    /// `fs-read`
    FsRead,
    /// `fs-write`
    FsWrite,
    /// `http`
    Http,
    /// `http-write`
    HttpWrite,
    /// `secret`
    Secret,
    /// `kv`
    Kv,
    /// `package`
    Package,
    /// `install`
    Install,
    /// `tool:NAME`
    Tool(String),
    /// `flow`
    Flow,
}

impl Effect {
    /// Its class.
    pub fn class(&self) -> EffectClass {
        match self {
            Self::FsRead(_) => EffectClass::FsRead,
            Self::FsWrite(_) => EffectClass::FsWrite,
            Self::Http(_) => EffectClass::Http,
            Self::HttpWrite(_) => EffectClass::HttpWrite,
            Self::Secret(_) => EffectClass::Secret,
            Self::Kv => EffectClass::Kv,
            Self::Package(_) => EffectClass::Package,
            Self::Install(_) => EffectClass::Install,
            Self::Tool(name) => EffectClass::Tool(name.clone()),
            Self::Flow(_) => EffectClass::Flow,
        }
    }

    /// Whether permitting this permits all of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::FsRead(outer), Self::FsRead(inner))
            | (Self::FsWrite(outer), Self::FsWrite(inner)) => inner.starts_with(outer),
            (Self::Http(outer), Self::Http(inner))
            | (Self::HttpWrite(outer), Self::Http(inner) | Self::HttpWrite(inner)) => {
                outer.covers(inner)
            }
            (Self::Flow(outer), Self::Flow(inner)) => {
                outer.source.covers(&inner.source) && outer.destination.covers(&inner.destination)
            }
            _ => self == other,
        }
    }

    /// The path of a file effect.
    pub fn path(&self) -> Option<&std::path::Path> {
        match self {
            Self::FsRead(path) | Self::FsWrite(path) => Some(path),
            _ => None,
        }
    }

    /// The hosts of an HTTP effect.
    pub fn host(&self) -> Option<&HostPattern> {
        match self {
            Self::Http(host) | Self::HttpWrite(host) => Some(host),
            _ => None,
        }
    }

    /// The same effect with its path, if it has one, put through `resolve`.
    pub fn resolved(self, resolve: impl FnOnce(&str) -> Result<PathBuf>) -> Result<Self> {
        Ok(match self {
            Self::FsRead(path) => Self::FsRead(resolve(&path.to_string_lossy())?),
            Self::FsWrite(path) => Self::FsWrite(resolve(&path.to_string_lossy())?),
            Self::Flow(mut flow) => {
                if let Self::FsRead(path) = &mut flow.source {
                    *path = resolve(&path.to_string_lossy())?;
                }
                Self::Flow(flow)
            }
            other => other,
        })
    }
}

/// Reads what `Display` writes. A path is taken as it stands: see [`Effect::resolved`].
impl FromStr for Effect {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        Ok(match line.split_once(':').filter(|(_, target)| !target.is_empty()) {
            Some(("fs-read", path)) => Self::FsRead(path.into()),
            Some(("fs-write", path)) => Self::FsWrite(path.into()),
            Some(("package", name)) => Self::Package(crate::normalized_name(name.trim())),
            Some(("install", name)) => Self::Install(name.to_owned()),
            Some(("tool", name)) => Self::Tool(name.to_owned()),
            Some(("flow", pair)) => Flow::parse(pair)?,
            _ => match line.parse()? {
                Capability::FsRead(path) => Self::FsRead(path.to_string().into()),
                Capability::FsWrite(path) => Self::FsWrite(path.to_string().into()),
                Capability::Http(host) => Self::Http(host.to_string().parse()?),
                Capability::HttpWrite(host) => Self::HttpWrite(host.to_string().parse()?),
                Capability::Secret(name) => Self::Secret(name),
                Capability::Kv => Self::Kv,
            },
        })
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = self.class();
        match self {
            Self::FsRead(path) | Self::FsWrite(path) => write!(f, "{class}:{}", path.display()),
            Self::Package(name) => write!(f, "{class}:{name}"),
            Self::Http(host) | Self::HttpWrite(host) => write!(f, "{class}:{host}"),
            Self::Secret(name) | Self::Install(name) => write!(f, "{class}:{name}"),
            Self::Flow(flow) => write!(f, "{class}:{flow}"),
            Self::Kv | Self::Tool(_) => class.fmt(f),
        }
    }
}

const CLASSES: [(&str, EffectClass); 9] = [
    ("fs-read", EffectClass::FsRead),
    ("fs-write", EffectClass::FsWrite),
    ("http", EffectClass::Http),
    ("http-write", EffectClass::HttpWrite),
    ("secret", EffectClass::Secret),
    ("kv", EffectClass::Kv),
    ("package", EffectClass::Package),
    ("install", EffectClass::Install),
    ("flow", EffectClass::Flow),
];

impl FromStr for EffectClass {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(tool) = name.strip_prefix("tool:").filter(|tool| !tool.is_empty()) {
            return Ok(Self::Tool(tool.to_owned()));
        }
        CLASSES.into_iter().find(|(known, _)| *known == name).map(|(_, class)| class).ok_or_else(
            || {
                let known = CLASSES.map(|(known, _)| known).into_iter().chain(["tool:NAME"]);
                Error::usage(format!("unknown effect class `{name}`"))
                    .hint(text::suggest(name, known))
            },
        )
    }
}

impl fmt::Display for EffectClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(name) => write!(f, "tool:{name}"),
            plain => CLASSES
                .iter()
                .filter(|(_, class)| class == plain)
                .try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

serde_as_text!(Effect);
serde_as_text!(EffectClass);
