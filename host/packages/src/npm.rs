//! Fetches an npm package by its hash, for the JavaScript interpreter.

use std::fs;
use std::path::Path;

use neuron_core::{Context, Error, ErrorClass, Result};
use sha2::{Digest, Sha256};
use url::Url;

use crate::cache::Folder;
use crate::settings::Settings;
use crate::{Packages, http};

const ARCHIVES: Folder = Folder { name: "npm", max_bytes: 256 << 20, max_files: 256 };
const MAX_ARCHIVE_BYTES: u64 = 32 << 20;
const NPM: &str = "https://registry.npmjs.org";
const CHECK_THE_REGISTRY: &str =
    "check the network, and `registry` in ~/.npmrc or `NPM_CONFIG_REGISTRY`, then try again";

impl Packages {
    /// The package's archive, from the cache or else from the user's npm registry.
    pub fn fetch_npm(&self, name: &str, version: &str, sha256: &str) -> Result<Vec<u8>> {
        let (cache, entry) = (&self.0.cache, format!("{sha256}.tgz"));
        let is_pinned = |bytes: &Vec<u8>| hex::encode(Sha256::digest(bytes)) == sha256;
        if let Some(cached) = fs::read(cache.path(ARCHIVES, &entry)).ok().filter(is_pinned) {
            return Ok(cached);
        }
        let blame = |error: Error| {
            error.hint(CHECK_THE_REGISTRY).at(format_args!("cannot fetch {name}@{version}"))
        };
        let archive = self.download_npm(name, version).map_err(blame)?;
        if !is_pinned(&archive) {
            let message = "the registry's archive does not have the pinned SHA-256";
            return Err(blame(Error::new(ErrorClass::Signature, message)));
        }
        let turn = cache.turn(ARCHIVES, &entry, || {})?;
        let partial = turn.work_dir.join("archive");
        fs::write(&partial, &archive)
            .host_context(|| format!("cannot write `{}`", partial.display()))?;
        cache.insert(ARCHIVES, &entry, &partial)?;
        Ok(archive)
    }

    fn download_npm(&self, name: &str, version: &str) -> Result<Vec<u8>> {
        let settings = Settings::read(&self.0.environment)?;
        let registry = registry(&settings).unwrap_or_else(|| NPM.to_owned());
        let (registry, unscoped) = (registry.trim_end_matches('/'), name.rsplit('/').next());
        let url = format!("{registry}/{name}/-/{}-{version}.tgz", unscoped.unwrap_or(name));
        let url = Url::parse(&url).host_context(|| "npm's `registry` is not a URL")?;
        let mut archive = Vec::new();
        let found = http::get(&settings, &url, MAX_ARCHIVE_BYTES, &mut |bytes, _| {
            archive.extend_from_slice(bytes);
            Ok(())
        })?;
        found.map(|_| archive).ok_or_else(|| Error::host("the npm registry does not have it"))
    }
}

/// The registry that the user has set. A project's `.npmrc` is not read: an agent may write one.
fn registry(settings: &Settings) -> Option<String> {
    let mut variables = settings.variables.iter();
    if let Some((_, url)) = variables.find(|it| it.0.eq_ignore_ascii_case("npm_config_registry")) {
        return Some(url.clone());
    }
    let file =
        fs::read_to_string(Path::new(settings.variables.get("HOME")?).join(".npmrc")).ok()?;
    let mut pairs = file.lines().rev().filter_map(|line| line.split_once('='));
    let (_, url) = pairs.find(|(key, _)| key.trim() == "registry")?;
    Some(url.trim().trim_matches(['"', '\'']).to_owned())
}
