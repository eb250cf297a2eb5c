//! Fetches a wheel by its hash.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, ErrorClass, Result, Wheel};
use sha2::{Digest, Sha256};
use url::Url;

use crate::cache::Folder;
use crate::settings::Settings;
use crate::{Packages, Progress, http, index};

const WHEELS: Folder = Folder { name: "wheels", max_bytes: 2 << 30, max_files: 4096 };
const MAX_WHEEL_BYTES: u64 = 256 << 20;

impl Packages {
    /// The path of the wheel in the cache, where it is downloaded if it is absent or damaged.
    pub fn fetch(&self, wheel: &Wheel) -> Result<PathBuf> {
        wheel.check()?;
        let (cache, name) = (&self.0.cache, format!("{}.whl", wheel.sha256));
        let is_cached = || cache.open(WHEELS, &name).is_some_and(|file| is_file_of(wheel, file));
        if is_cached() {
            return Ok(cache.path(WHEELS, &name));
        }
        let waiting = || self.announce("waiting for another download");
        let turn = cache.turn(WHEELS, &name, waiting)?;
        if is_cached() {
            return Ok(cache.path(WHEELS, &name));
        }
        self.announce(&format!("fetching {wheel}"));
        let partial = turn.work_dir.join("wheel");
        self.download(wheel, &partial)
            .map_err(|error| error.at(format_args!("cannot fetch {wheel}")))?;
        cache.insert(WHEELS, &name, &partial)
    }

    /// Any index may supply the file, since its hash is known.
    fn download(&self, wheel: &Wheel, to: &Path) -> Result<()> {
        let settings = Settings::read(&self.0.environment)?;
        let (mut failure, mut has_other_files) = (None, false);
        for page in settings.pages_of(&wheel.name) {
            let links = index::links(&settings, &page).unwrap_or_else(|error| {
                failure.get_or_insert(error);
                Vec::new()
            });
            for link in links.iter().filter(|link| link.is_wheel_of(&wheel.name, &wheel.version)) {
                let may_match = link.sha256().is_none_or(|listed| listed == wheel.sha256);
                match may_match.then(|| self.save(&settings, &link.url, to)) {
                    Some(Ok(sha256)) if sha256 == wheel.sha256 => return Ok(()),
                    Some(Err(error)) => failure = Some(error),
                    _ => has_other_files = true,
                }
            }
        }
        Err(match failure {
            Some(error) => error,
            None if has_other_files => Error::new(
                ErrorClass::Signature,
                "the wheel on the index has changed: its SHA-256 is not the locked hash",
            )
            .hint("tell whoever runs the index; `neuron prepare --upgrade` locks afresh"),
            None => Error::not_found("no package index has it")
                .hint("check the index settings of uv or pip"),
        })
    }

    /// Copies a URL to a file, and returns the hash of what came.
    pub(crate) fn save(&self, settings: &Settings, url: &Url, to: &Path) -> Result<String> {
        let cannot = || format!("cannot write `{}`", to.display());
        let mut file = File::create(to).host_context(cannot)?;
        let (mut hash, mut done) = (Sha256::new(), 0);
        let found = http::get(settings, url, MAX_WHEEL_BYTES, &mut |bytes, total| {
            hash.update(bytes);
            done += bytes.len() as u64;
            (self.0.progress)(Progress::Download { done, total });
            file.write_all(bytes).host_context(cannot)
        })?;
        found.ok_or_else(|| Error::host("the index lists the wheel, but does not serve it"))?;
        Ok(hex::encode(hash.finalize()))
    }
}

fn is_file_of(wheel: &Wheel, mut file: File) -> bool {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 256 << 10]);
    while let Ok(count @ 1..) = file.read(&mut buffer) {
        hash.update(&buffer[..count]);
    }
    hex::encode(hash.finalize()) == wheel.sha256
}
