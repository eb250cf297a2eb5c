//! `packages.lock`: the exact packages that a neuron or a script runs with.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Digest, Error, Requirement, Result, text};

/// The lock's file name in a bundle.
pub const LOCK: &str = "packages.lock";

const MAX_WHEELS: usize = 200;

/// What some requirements were resolved to. It names no index and no path, so it fits any machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    /// What the author declared, sorted.
    pub requirements: Vec<Requirement>,
    /// The packages that the data image supplies in place of a wheel, each as `NAME==VERSION`.
    pub built_in: Vec<String>,
    /// All the others, by name.
    pub wheels: Vec<Wheel>,
}

/// One exact wheel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wheel {
    /// The package's name, in lower case and with `-` between its words.
    pub name: String,
    /// The package's version.
    pub version: String,
    /// The hash of the file, in lower-case hex.
    pub sha256: String,
}

impl Lock {
    /// Parses and checks a lock, which may have come from anyone.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let invalid =
            |why: String| Error::manifest(why).hint("remove it, and it is made again").at(LOCK);
        let lock: Self = serde_json::from_slice(bytes).map_err(|why| invalid(why.to_string()))?;
        lock.check().map_err(|error| invalid(error.message))?;
        Ok(lock)
    }

    /// Refuses what could not safely be part of a URL or a file name.
    pub fn check(&self) -> Result<()> {
        if self.wheels.len() + self.built_in.len() > MAX_WHEELS {
            return Err(Error::manifest(format!("there are more than {MAX_WHEELS} packages")));
        }
        self.wheels.iter().try_for_each(Wheel::check)
    }

    /// The names of the packages that come as wheels.
    pub fn names(&self) -> Vec<String> {
        self.wheels.iter().map(|wheel| wheel.name.clone()).collect()
    }

    /// The content of the file.
    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{:#}\n", serde_json::json!(self)).into()
    }

    /// Identifies the packages, however they were asked for.
    pub fn digest(&self) -> Digest {
        let packages = serde_json::json!([self.built_in, self.wheels]).to_string();
        Digest(Sha256::digest(packages).into())
    }
}

impl Wheel {
    /// Refuses what could not safely be part of a URL or a file name.
    pub fn check(&self) -> Result<()> {
        let Self { name, version, sha256 } = self;
        let is_version = |c: char| c.is_ascii_alphanumeric() || ".+!".contains(c);
        let is_valid = name.parse::<Requirement>().is_ok_and(|parsed| parsed.name() == *name)
            && (1..=64).contains(&version.len())
            && version.chars().all(is_version)
            && sha256.parse::<Digest>().is_ok_and(|digest| digest.to_string() == *sha256);
        if is_valid {
            return Ok(());
        }
        let name = text::excerpt(name, 80);
        Err(Error::manifest(format!("`{name}` lacks a valid name, version or SHA-256")))
    }
}

impl std::fmt::Display for Wheel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}
