//! The keys of a cluster. Each node has a copy, and the database has only their fingerprints.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use neuron_core::{Error, Key, Result};

use crate::keys::{self, LASTING_KEYS, NEXT_KEY, SIGNING_KEY};
use crate::node::STORE_ID;
use crate::{Locations, STATE, Workspace, disk};

/// The [fingerprint](crate::fingerprint) of each key, by the name of its file.
pub type Fingerprints = BTreeMap<String, String>;

impl Workspace {
    /// Opens a workspace with the keys of a cluster, and creates none.
    ///
    /// If any of them is missing or is another, this fails and changes nothing.
    pub fn open_with_keys(locations: Locations, wanted: &Fingerprints) -> Result<Arc<Self>> {
        Self::check_has_keys(&locations.config, wanted)?;
        let workspace = Self::create_directories(locations)?;
        workspace.make_known()?;
        Ok(Arc::new(workspace))
    }

    /// Fails, and says what to copy, unless a config directory has all of these keys.
    pub fn check_has_keys(config: &Path, wanted: &Fingerprints) -> Result<()> {
        let mut faults = Vec::new();
        for (name, fingerprint) in wanted {
            if find_key(config, name, fingerprint)?.is_none() {
                faults.push(name.as_str());
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(wrong_keys(config, &faults)) }
    }

    /// Those of the keys that are in the config directory now.
    pub fn fingerprints(&self) -> Result<Fingerprints> {
        let fingerprint = |name: &str| {
            Ok((name.to_owned(), keys::fingerprint(&keys::read_required(self.config(), name)?)))
        };
        [SIGNING_KEY].into_iter().chain(LASTING_KEYS).map(fingerprint).collect()
    }

    /// The signing key or its successor, whichever has the fingerprint that the cluster goes by.
    pub fn signing_key_with(&self, fingerprint: &str) -> Result<Key> {
        find_key(self.config(), SIGNING_KEY, fingerprint)?
            .ok_or_else(|| wrong_keys(self.config(), &[SIGNING_KEY]))
    }

    /// Refuses to go on with a rotation if the key also serves a node of another store than `own`,
    /// whose neurons would be left with the signatures of a destroyed key.
    pub fn check_no_other_store(&self, own: Option<&str>) -> Result<()> {
        for root in self.known_workspaces()? {
            let id = disk::read(&root.join(STATE).join(STORE_ID))?;
            if id.is_some_and(|id| Some(String::from_utf8_lossy(&id).trim()) != own) {
                return Err(Error::usage(format!(
                    "the key also signs the neurons in the PostgreSQL store of `{}`",
                    root.display()
                ))
                .hint(match own {
                    None => "rotate it from that workspace, with `--store`, which covers this one too; if that node is no longer used, move its directory away",
                    Some(_) => "give each store a config directory of its own, with a copy of the keys; if that node is no longer used, move its directory away",
                }));
            }
        }
        Ok(())
    }
}

fn find_key(config: &Path, name: &str, fingerprint: &str) -> Result<Option<Key>> {
    // Read the successor first, so that a rotation which ends between the two reads still yields
    // the new key.
    let successor = (name == SIGNING_KEY).then_some(NEXT_KEY);
    let found = successor.into_iter().chain([name]).map(|name| keys::read(&config.join(name)));
    let (mut wanted, mut unreadable) = (None, None);
    for key in found {
        match key {
            Ok(key) => wanted = wanted.or(key.filter(|key| keys::fingerprint(key) == fingerprint)),
            // A successor that is still being copied must not stop a node that does not need it.
            Err(error) => unreadable = Some(error),
        }
    }
    match (wanted, unreadable) {
        // A whole key may only need another mode, and its error says so.
        (None, Some(error)) if keys::is_whole(&config.join(name)) => Err(error),
        (None, Some(error)) => Err(error.hint(copy_hint(config, &[name]))),
        (wanted, _) => Ok(wanted),
    }
}

fn wrong_keys(config: &Path, names: &[&str]) -> Error {
    let fault = |name: &&str| match config.join(name).exists() {
        true => format!("`{name}` is another key"),
        false => format!("`{name}` is missing"),
    };
    let faults = Vec::from_iter(names.iter().map(fault)).join(", ");
    let config_shown = config.display();
    Error::host(format!("this node lacks the keys of the store: in `{config_shown}`, {faults}"))
        .hint(copy_hint(config, names))
}

fn copy_hint(config: &Path, names: &[&str]) -> String {
    let (names, config) = (names.join(", "), config.display());
    format!("copy {names} from a working node into `{config}`, with mode 0600")
}
