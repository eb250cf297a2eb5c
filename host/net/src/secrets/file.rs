//! The sealed secrets in a file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use neuron_core::{Context, Result};

use super::store::{Reseal, SecretStore};

/// A file of sealed secrets.
pub struct SecretsFile {
    path: PathBuf,
}

impl SecretsFile {
    /// Its name in a workspace's `state/`.
    pub const NAME: &str = "secrets";

    /// Touches nothing until it is used. Writers also use `PATH.lock` and `PATH.new`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    fn directory(&self) -> &Path {
        self.path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
    }

    fn lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.directory())?;
        let file = create_private(&self.path.with_added_extension("lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// Readers take no lock: they see the old file or the new one.
    fn replace(&self, sealed: &[u8]) -> io::Result<()> {
        let staged = self.path.with_added_extension("new");
        let mut file = create_private(&staged)?;
        file.write_all(sealed)?;
        file.sync_all()?;
        fs::rename(staged, &self.path)?;
        File::open(self.directory())?.sync_all()
    }
}

#[async_trait]
impl SecretStore for SecretsFile {
    fn read(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).host_context(|| "cannot read the secrets file"),
        }
    }

    /// The file is small, so reading it costs less than moving to another thread.
    async fn read_async(&self) -> Result<Option<Vec<u8>>> {
        self.read()
    }

    fn update(&self, change: Reseal<'_>) -> Result<()> {
        let failed = || format!("cannot write `{}`", self.path.display());
        let _lock = self.lock().host_context(failed)?;
        self.replace(&change(self.read()?.as_deref())?).host_context(failed)
    }

    fn place(&self) -> &'static str {
        "the secrets file"
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}
