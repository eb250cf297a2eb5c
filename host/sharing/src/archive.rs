//! The archive: a zip of a neuron and its callees, with a signed list of their files' hashes.
//!
//! An archive is only ever unpacked into memory, and only after its publisher has been checked.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read, Write};

use neuron_core::{Bundle, Context, DERIVED, Error, ErrorClass, README, Result, text};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::{Publisher, PublisherKey};

/// The most that an archive may take, both packed and unpacked.
pub const MAX_ARCHIVE_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 20_000;
const MAX_HASHES_BYTES: u64 = 8 << 20;

/// Every other file's hash, as `sha256sum` writes them.
const HASHES: &str = "SHA256SUMS";
const SIGNATURE: &str = "SHA256SUMS.sig";
const FORMAT: &str = "FORMAT";
const THIS_FORMAT: &[u8] = b"neuron archive 1\n";
const TAG: &str = "TAG";
const NEURON: &str = "neuron/";
const CALLEES: &str = "callees/";

type Files = BTreeMap<String, Vec<u8>>;

/// What travels from one workspace to another.
pub struct Archive {
    /// The neuron that was exported.
    pub neuron: Bundle,
    /// All the neurons that its `may_call` leads to.
    pub callees: Vec<Bundle>,
    /// The `NAME:TAG` that it was pushed as. It is signed, so that a registry cannot move a tag.
    pub tag: Option<String>,
}

impl Archive {
    /// The signed zip. The same archive and key always give the same bytes.
    pub fn seal(&self, key: &PublisherKey) -> Result<Vec<u8>> {
        let mut files = Files::from([(FORMAT.to_owned(), THIS_FORMAT.to_vec())]);
        files.extend(self.tag.clone().map(|tag| (TAG.to_owned(), tag.into_bytes())));
        files.extend(files_under(NEURON, &self.neuron));
        for callee in &self.callees {
            files.extend(files_under(&format!("{CALLEES}{}/", callee.manifest()?.name), callee));
        }
        let hashes: String = files.iter().map(hash_line).collect();
        files.insert(SIGNATURE.to_owned(), key.sign(hashes.as_bytes())?.into_bytes());
        files.insert(HASHES.to_owned(), hashes.into_bytes());
        let bytes: usize = files.values().map(Vec::len).sum();
        if files.len() > MAX_FILES || bytes as u64 > MAX_ARCHIVE_BYTES {
            return Err(too_large());
        }
        let pack = || -> zip::result::ZipResult<_> {
            let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
            for (name, bytes) in &files {
                zip.start_file(name, SimpleFileOptions::default())?;
                zip.write_all(bytes)?;
            }
            Ok(zip.finish()?.into_inner())
        };
        pack().host_context(|| "cannot pack the archive")
    }

    fn from_files(mut files: Files) -> Result<Self> {
        if files.remove(FORMAT).is_none_or(|format| format != THIS_FORMAT) {
            let message = "it has a format that this release does not read";
            return Err(Error::manifest(message).hint("upgrade neuron-host"));
        }
        let tag = files.remove(TAG).map(|tag| String::from_utf8_lossy(&tag).into_owned());
        let (mut neuron, mut callees) = (Files::new(), BTreeMap::<_, Files>::new());
        for (path, bytes) in files {
            let of_callee = path.strip_prefix(CALLEES).and_then(|rest| rest.split_once('/'));
            match (path.strip_prefix(NEURON), of_callee) {
                (Some(name), _) => neuron.insert(name.to_owned(), bytes),
                (_, Some((callee, name))) => {
                    callees.entry(callee.to_owned()).or_default().insert(name.to_owned(), bytes)
                }
                _ => return Err(faulty_entry(&path, "belongs to no neuron")),
            };
        }
        let callees = callees.into_values().map(Bundle::from_files).collect::<Result<_>>()?;
        let archive = Self { neuron: Bundle::from_files(neuron)?, callees, tag };
        archive.check_callees().map(|()| archive)
    }

    /// The callees must be exactly those that the neuron pins, so that nothing else rides along.
    fn check_callees(&self) -> Result<()> {
        let manifest = self.neuron.manifest()?;
        let mut present = BTreeMap::new();
        let mut called = BTreeSet::from_iter(manifest.may_call.clone());
        for callee in &self.callees {
            let of_callee = callee.manifest()?;
            present.insert(of_callee.name.to_string(), Some(callee.digest()));
            called.extend(of_callee.may_call);
        }
        called.remove(&*manifest.name);
        let pin = |name: String| (present.remove(&name).flatten(), name);
        let pins = called.into_iter().map(pin).map(|(digest, name)| (name, digest));
        let pins: BTreeMap<_, _> = pins.collect();
        if pins != manifest.pinned_callees || pins.values().flatten().count() != self.callees.len()
        {
            return Err(Error::manifest("its callees are not those that the neuron pins")
                .hint("ask its publisher to export it again"));
        }
        Ok(())
    }
}

/// An archive whose signature is valid, and whose files have not been unpacked yet.
pub struct Sealed {
    zip: ZipArchive<Cursor<Vec<u8>>>,
    hashes: Vec<u8>,
    /// Who signed it.
    pub publisher: Publisher,
}

impl Sealed {
    /// Checks the signature of the list of hashes.
    pub fn verify(bytes: Vec<u8>) -> Result<Self> {
        if bytes.len() as u64 > MAX_ARCHIVE_BYTES {
            return Err(too_large());
        }
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|cause| {
            Error::manifest(format!("it is not an archive, or it was cut short: {cause}"))
                .hint("give a file that `neuron export` wrote")
        })?;
        if zip.len() > MAX_FILES {
            return Err(too_large());
        }
        let mut read = |name| match zip.index_for_name(name) {
            Some(index) => read_entry(&mut zip, index, MAX_HASHES_BYTES),
            None => Err(Error::new(ErrorClass::Signature, format!("it has no `{name}`"))
                .hint("give a file that `neuron export` wrote")),
        };
        let (hashes, signature) = (read(HASHES)?.1, read(SIGNATURE)?.1);
        Ok(Self { publisher: Publisher::of_signature(&signature, &hashes)?, zip, hashes })
    }

    /// Unpacks it, and checks that its files are exactly those that were signed.
    pub fn open(mut self) -> Result<Archive> {
        let (mut files, mut room) = (Files::new(), MAX_ARCHIVE_BYTES);
        for index in 0..self.zip.len() {
            let (name, bytes) = read_entry(&mut self.zip, index, room)?;
            room -= bytes.len() as u64;
            if name.starts_with('/') || name.split(['/', '\\']).any(|part| part == "..") {
                return Err(faulty_entry(&name, "leads out of the archive"));
            }
            // Other programs add an entry for each directory when they pack a zip.
            if !name.ends_with('/') && name != HASHES && name != SIGNATURE {
                files.insert(name, bytes);
            }
        }
        let hashes = String::from_utf8_lossy(&self.hashes);
        let mut signed: BTreeSet<_> = hashes.split_inclusive('\n').collect();
        let changed = |what: String| {
            Error::new(ErrorClass::Signature, format!("it was changed after it was signed: {what}"))
                .hint("get the file again from its publisher")
        };
        if let Some((name, _)) = files.iter().find(|file| !signed.remove(&*hash_line(*file))) {
            return Err(changed(format!("`{}` differs", text::excerpt(name, 200))));
        }
        if let Some(line) = signed.first() {
            let name = line.split_once("  ").map_or(*line, |(_, name)| name.trim_end());
            return Err(changed(format!("`{}` is missing", text::excerpt(name, 200))));
        }
        Archive::from_files(files)
    }
}

/// What its author wrote. The importing host derives the rest again.
fn files_under(dir: &str, bundle: &Bundle) -> Vec<(String, Vec<u8>)> {
    let signed = bundle.files().iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()));
    let all = signed.chain(bundle.readme().map(|readme| (README, readme)));
    let written = all.filter(|(name, _)| *name != DERIVED);
    written.map(|(name, bytes)| (format!("{dir}{name}"), bytes.to_vec())).collect()
}

/// `sha256sum` escapes a name that could be misread, and marks its line with a backslash.
fn hash_line((name, bytes): (&String, &Vec<u8>)) -> String {
    let escaped = name.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r");
    let mark = if escaped == *name { "" } else { "\\" };
    format!("{mark}{}  {escaped}\n", hex::encode(Sha256::digest(bytes)))
}

fn read_entry(
    zip: &mut ZipArchive<Cursor<Vec<u8>>>,
    index: usize,
    most_bytes: u64,
) -> Result<(String, Vec<u8>)> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::manifest(format!("it is damaged: {cause}"))
            .hint("get the file again from its publisher")
    };
    let mut entry = zip.by_index(index).map_err(|cause| damaged(&cause))?;
    let mut bytes = Vec::new();
    // The size that an entry declares may be false, so the read is bounded as well.
    if entry.size() <= most_bytes {
        let mut bounded = entry.by_ref().take(most_bytes + 1);
        bounded.read_to_end(&mut bytes).map_err(|cause| damaged(&cause))?;
    }
    if entry.size().max(bytes.len() as u64) > most_bytes {
        return Err(too_large());
    }
    Ok((String::from_utf8_lossy(entry.name_raw()).into_owned(), bytes))
}

fn faulty_entry(name: &str, fault: &str) -> Error {
    Error::manifest(format!("`{}` {fault}", text::excerpt(name, 200)))
}

pub(crate) fn too_large() -> Error {
    Error::manifest(format!(
        "it is too large: an archive holds at most {} MiB, packed or not, and {MAX_FILES} files",
        MAX_ARCHIVE_BYTES >> 20
    ))
}
