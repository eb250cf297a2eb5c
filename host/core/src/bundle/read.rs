//! Reads a bundle's files from a directory, refusing what is too large before reading it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::{Budget, FIXTURES, README, SIGNED_FILES, check_file_name};
use crate::{Error, Result};

/// What file managers leave in a directory that someone has looked at.
const LITTER: [&str; 2] = [".DS_Store", "Thumbs.db"];

pub(super) fn files(dir: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    if !dir.is_dir() {
        return Err(Error::not_found(format!("there is no directory `{}`", dir.display()))
            .hint("give the directory that holds manifest.yaml"));
    }
    let mut pending: Vec<String> =
        SIGNED_FILES.into_iter().chain([README, FIXTURES]).map(str::to_owned).collect();
    let mut budget = Budget::default();
    let mut files = Vec::new();
    while let Some(name) = pending.pop() {
        let path = dir.join(&name);
        let unreadable =
            |cause: io::Error| Error::host(format!("cannot read `{}`: {cause}", path.display()));
        let metadata = match fs::symlink_metadata(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            found => found.map_err(unreadable)?,
        };
        if metadata.is_dir() && name.starts_with(FIXTURES) {
            budget.spend(&name, 0)?;
            for entry in fs::read_dir(&path).map_err(unreadable)? {
                let child =
                    entry.map_err(unreadable)?.file_name().into_string().map_err(|child| {
                        Error::manifest(format!(
                            "the name of `{}` is not UTF-8",
                            path.join(child).display()
                        ))
                    })?;
                if !LITTER.contains(&child.as_str()) {
                    let child = format!("{name}/{child}");
                    check_file_name(&child)?;
                    pending.push(child);
                }
            }
        } else if metadata.is_file() {
            budget.spend(&name, metadata.len())?;
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            File::open(&path)
                .and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes))
                .map_err(unreadable)?;
            files.push((name, bytes));
        } else if name != README {
            // A link could carry any of the operator's files into a birth test.
            return Err(Error::manifest(format!("`{}` is not a regular file", path.display()))
                .hint("put the file itself there, not a link"));
        }
    }
    Ok(files)
}
