//! What a manifest asks for, as it is written.

use std::fmt;
use std::str::FromStr;

use crate::{Error, HostPattern, Result, serde_as_text, text};

const KINDS: [&str; 6] = ["fs-read", "fs-write", "http", "http-write", "secret", "kv"];

/// One line of a manifest's `capabilities`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Capability {
    /// Read, list and stat a path and what is beneath it.
    FsRead(PathSpec),
    /// Create, write, append and remove there.
    FsWrite(PathSpec),
    /// GET and HEAD.
    Http(HostSpec),
    /// Any method.
    HttpWrite(HostSpec),
    /// Have the host attach a secret to requests.
    Secret(String),
    /// A store that lasts between calls.
    Kv,
}

/// Where a file capability applies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PathSpec {
    /// This path, which may be relative or start with `~`.
    Fixed(String),
    /// The path or paths in this top-level field of a call's input.
    Field(String),
}

/// Where an HTTP capability applies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostSpec {
    /// These hosts.
    Fixed(HostPattern),
    /// The host of each URL or host in this top-level field of a call's input.
    Field(String),
}

impl Capability {
    /// The input field that it takes its target from, if it is written as `$FIELD`.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::FsRead(PathSpec::Field(field))
            | Self::FsWrite(PathSpec::Field(field))
            | Self::Http(HostSpec::Field(field))
            | Self::HttpWrite(HostSpec::Field(field)) => Some(field),
            _ => None,
        }
    }
}

impl FromStr for Capability {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let (kind, target) = line.split_once(':').unwrap_or((line, ""));
        let (kind, target) = (kind.trim(), target.trim());
        let needs = |what: &str| {
            Error::usage(format!("the capability `{line}` has no valid target"))
                .hint(format!("write `{kind}:{what}`"))
        };
        match kind {
            "kv" if target.is_empty() => Ok(Self::Kv),
            "kv" => Err(Error::usage(format!("`kv` takes no target, but has `{target}`"))
                .hint("write `kv`")),
            "fs-read" | "fs-write" if target.is_empty() => Err(needs("PATH")),
            "fs-read" => target.parse().map(Self::FsRead),
            "fs-write" => target.parse().map(Self::FsWrite),
            "http" | "http-write" if target.is_empty() => Err(needs("HOST")),
            "http" => target.parse().map(Self::Http),
            "http-write" => target.parse().map(Self::HttpWrite),
            "secret" if is_word(target) => Ok(Self::Secret(target.to_owned())),
            "secret" => Err(needs("NAME")),
            _ => Err(Error::usage(format!("unknown capability `{line}`"))
                .hint(text::suggest(kind, KINDS))),
        }
    }
}

impl FromStr for PathSpec {
    type Err = Error;

    fn from_str(path: &str) -> Result<Self> {
        match path.strip_prefix('$') {
            Some(field) if is_word(field) => Ok(Self::Field(field.to_owned())),
            Some(_) => Err(Error::usage(format!("`{path}` does not name a top-level input field"))
                .hint("write `$FIELD` alone, such as `$path`; the home directory is `~`")),
            None if path.contains('\0') => Err(Error::usage("a path cannot hold a NUL character")),
            // Taken literally, a pattern would match nothing, which would show only when a call is
            // refused.
            None if path.contains('*') => {
                Err(Error::usage(format!("`{path}` is a pattern, not a path"))
                    .hint("name the directory: a capability covers all that is beneath it"))
            }
            None => Ok(Self::Fixed(path.to_owned())),
        }
    }
}

impl FromStr for HostSpec {
    type Err = Error;

    fn from_str(host: &str) -> Result<Self> {
        match host.strip_prefix('$') {
            Some(field) if is_word(field) => Ok(Self::Field(field.to_owned())),
            // Taken as a host, this would match nothing, which would show only when a request is
            // refused.
            _ if host.contains('$') => {
                Err(Error::usage(format!("`{host}` does not name a top-level input field"))
                    .hint("write `$FIELD` alone, such as `$url`; the field gives the port too"))
            }
            _ => host.parse().map(Self::Fixed),
        }
    }
}

fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FsRead(path) => write!(f, "fs-read:{path}"),
            Self::FsWrite(path) => write!(f, "fs-write:{path}"),
            Self::Http(host) => write!(f, "http:{host}"),
            Self::HttpWrite(host) => write!(f, "http-write:{host}"),
            Self::Secret(name) => write!(f, "secret:{name}"),
            Self::Kv => f.write_str("kv"),
        }
    }
}

impl fmt::Display for PathSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(path) => f.write_str(path),
            Self::Field(field) => write!(f, "${field}"),
        }
    }
}

impl fmt::Display for HostSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(host) => host.fmt(f),
            Self::Field(field) => write!(f, "${field}"),
        }
    }
}

serde_as_text!(Capability);
