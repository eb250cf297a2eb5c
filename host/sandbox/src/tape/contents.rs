//! The files that a recorded call found, pieced together from what it asked.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use neuron_files::{FileKind, TEMP_DIR};

use super::{Answer, MAX_TAPE_BYTES, Request, Tape};
use crate::ErrorKind;

/// What is known of one file.
#[derive(Default)]
pub(super) struct Contents {
    /// By offset, the position on the tape of the longest read there.
    reads: BTreeMap<u64, usize>,
    pub(super) size: Option<u64>,
    /// Where a read stopped short, which a regular file does only at its end.
    short_at: Option<u64>,
    /// The position on the tape at which it was last opened for reading.
    opened: Option<usize>,
}

impl Contents {
    /// Up to `max` bytes from `offset`, if the tape has any.
    pub(super) fn read<'a>(&self, tape: &'a Tape, offset: u64, max: usize) -> Option<&'a [u8]> {
        if self.size.is_some_and(|size| offset >= size) {
            return Some(&[]);
        }
        self.reads.range(..=offset).rev().find_map(|(start, &position)| {
            let rest = bytes_at(tape, position).get((offset - start) as usize..)?;
            (!rest.is_empty()).then(|| &rest[..rest.len().min(max)])
        })
    }

    /// The offset of the first byte that was not read.
    fn read_up_to(&self, tape: &Tape) -> u64 {
        self.reads.iter().fold(0, |end, (&start, &at)| match start <= end {
            true => end.max(start + bytes_at(tape, at).len() as u64),
            false => end,
        })
    }

    fn is_whole(&self, tape: &Tape) -> bool {
        self.size.is_some_and(|size| self.read_up_to(tape) >= size)
    }

    fn length(&self, tape: &Tape) -> u64 {
        let ends = self
            .reads
            .iter()
            .map(|(start, &at)| start.saturating_add(bytes_at(tape, at).len() as u64));
        ends.chain(self.size).max().unwrap_or(0)
    }
}

fn bytes_at(tape: &Tape, position: usize) -> &[u8] {
    match &tape.exchanges[position].answer {
        Answer::Bytes(Ok(bytes)) => bytes,
        _ => &[],
    }
}

/// Each path as it was before the call changed it.
pub(super) struct Tree<'a> {
    tape: &'a Tape,
    files: HashMap<String, Contents>,
    pub(super) directories: BTreeSet<String>,
    /// What the call changed, or found missing and may have made.
    changed: HashSet<&'a Path>,
    /// A callee may have appended to a file. On older tapes, a read stops short where those bytes
    /// begin.
    has_called: bool,
    /// Directories that the call would make again if they were missing.
    ensured: HashSet<&'a Path>,
}

impl<'a> Tree<'a> {
    pub(super) fn of(tape: &'a Tape) -> Self {
        let mut tree = Self {
            tape,
            files: HashMap::new(),
            directories: BTreeSet::new(),
            changed: HashSet::from([Path::new(TEMP_DIR)]),
            has_called: false,
            ensured: HashSet::new(),
        };
        for (position, exchange) in tape.exchanges.iter().enumerate() {
            tree.learn(position, &exchange.request, &exchange.answer);
        }
        for file in tree.files.values_mut() {
            file.size = file.size.or(file.short_at.filter(|&end| end == file.length(tape)));
        }
        // A listing does not say which names are directories, but later requests may have.
        let paths = tree.files.keys().chain(&tree.directories);
        let parents: HashSet<_> = paths
            .flat_map(|path| Path::new(path).ancestors().skip(1))
            .map(Path::to_owned)
            .collect();
        let directories = &tree.directories;
        tree.files
            .retain(|path, _| !directories.contains(path) && !parents.contains(Path::new(path)));
        tree
    }

    pub(super) fn unchanged_files(mut self) -> HashMap<String, Contents> {
        let mut files = std::mem::take(&mut self.files);
        files.retain(|path, _| !self.is_changed(path));
        files
    }

    /// The unchanged files that were opened and not read whole, latest first, each with the
    /// offset of its first unread byte.
    pub(super) fn unfinished_reads(self) -> Vec<(String, u64)> {
        let tape = self.tape;
        let mut files = Vec::from_iter(self.unchanged_files());
        files.retain(|(_, file)| file.opened.is_some() && !file.is_whole(tape));
        files.sort_by_key(|(_, file)| Reverse(file.opened));
        files.into_iter().map(|(path, file)| (path, file.read_up_to(tape))).collect()
    }

    pub(super) fn incomplete_files(self) -> BTreeSet<String> {
        let incomplete = self.files.into_iter().filter(|(_, file)| !file.is_whole(self.tape));
        incomplete.map(|(path, _)| path).collect()
    }

    /// Whole files, padded to their sizes for as long as that stays within a tape's own limit.
    pub(super) fn files(self) -> BTreeMap<String, Vec<u8>> {
        let mut files: Vec<_> = self.files.into_iter().collect();
        files.sort_by_cached_key(|(path, file)| {
            (file.reads.is_empty(), file.length(self.tape), path.clone())
        });
        let mut room = MAX_TAPE_BYTES as u64;
        let assemble = |(path, file): (String, Contents)| {
            let padded = file.length(self.tape);
            let mut bytes = vec![0; if padded <= room { padded as usize } else { 0 }];
            room -= bytes.len() as u64;
            for (&start, &position) in &file.reads {
                let (start, read) = (start as usize, bytes_at(self.tape, position));
                if start <= bytes.len() {
                    bytes.resize(bytes.len().max(start + read.len()), 0);
                    bytes[start..][..read.len()].copy_from_slice(read);
                }
            }
            (path, bytes)
        };
        files.into_iter().map(assemble).collect()
    }

    fn learn(&mut self, position: usize, request: &'a Request, answer: &Answer) {
        match (request, answer) {
            (Request::Open { path, mode }, Answer::Done(Ok(()))) => {
                if mode.contains(['c', 'x']) {
                    self.parent(path);
                } else if let Some(file) = self.file(path) {
                    file.opened = mode.contains('r').then_some(position).or(file.opened);
                }
                if mode.contains(['t', 'x']) {
                    self.changed.insert(path.as_ref());
                }
            }
            (Request::Read { path, offset, max }, Answer::Bytes(Ok(bytes))) if *max > 0 => {
                let (tape, has_called) = (self.tape, self.has_called);
                let Some(file) = self.file(path) else { return };
                if (1..*max as usize).contains(&bytes.len()) && !has_called {
                    file.short_at = offset.checked_add(bytes.len() as u64);
                }
                if bytes.is_empty() {
                    // A read beyond the end is empty too, so an empty read marks the end only if it
                    // directly follows the known bytes.
                    if file.size.is_none() && file.length(tape) == *offset {
                        file.size = Some(*offset);
                    }
                } else if file
                    .reads
                    .get(offset)
                    .is_none_or(|&at| bytes_at(tape, at).len() < bytes.len())
                {
                    file.reads.insert(*offset, position);
                }
            }
            (Request::Seek { path, from: None, by }, Answer::Offset(Ok(at))) => {
                if let Some(file) = self.file(path) {
                    file.size = at.checked_sub_signed(*by);
                }
            }
            (Request::Stat { path }, Answer::Entry(Ok(entry))) => {
                self.entry(path, entry.is_dir, Some(entry.size));
            }
            (Request::Metadata { path, .. }, Answer::Metadata(Ok(about))) => match about.kind {
                FileKind::Dir | FileKind::File => {
                    self.entry(path, about.kind == FileKind::Dir, Some(about.size));
                }
                // A test cannot hold a link or a device.
                _ => {}
            },
            (Request::Metadata { path, .. }, Answer::Metadata(Err(failed)))
            | (Request::Inode { path, .. }, Answer::Offset(Err(failed)))
                if failed.kind == ErrorKind::NotFound =>
            {
                self.changed.insert(path.as_ref());
            }
            (Request::ReadDir { path }, Answer::DirEntries(Ok(entries))) => {
                self.directory(path);
                for entry in entries {
                    let path = Path::new(path).join(&entry.name);
                    self.entry(&path.to_string_lossy(), entry.kind == FileKind::Dir, None);
                }
            }
            (Request::WalkOn { .. }, Answer::Entries(Ok(entries))) => {
                for entry in entries {
                    self.entry(&entry.path, entry.is_dir, Some(entry.size));
                }
            }
            (
                Request::Walk { root: path, .. } | Request::OpenDir { path, .. },
                Answer::Done(Ok(())),
            ) => self.directory(path),
            (Request::List { path }, Answer::Names(Ok(names))) => {
                self.directory(path);
                for name in names {
                    self.file(&Path::new(path).join(name).to_string_lossy());
                }
            }
            (Request::Rename { source, target, .. }, Answer::Done(Ok(()))) => {
                self.file(source);
                self.parent(target);
                self.changed.extend([Path::new(source), Path::new(target)]);
            }
            (
                Request::Remove { path }
                | Request::RemoveFile { path }
                | Request::RemoveDir { path },
                Answer::Done(Ok(())),
            ) => {
                self.entry(path, matches!(request, Request::RemoveDir { .. }), None);
                self.changed.insert(path.as_ref());
            }
            (Request::Mkdir { path, parents, exist_ok }, Answer::Done(Ok(()))) => {
                if *parents {
                    self.ensured.extend(Path::new(path).ancestors());
                } else {
                    self.parent(path);
                    self.ensured.insert(path.as_ref());
                }
                if !exist_ok {
                    self.changed.insert(path.as_ref());
                }
            }
            (Request::Write { path, .. } | Request::SetSize { path, .. }, Answer::Done(Ok(()))) => {
                self.changed.insert(path.as_ref());
            }
            (Request::Symlink { path, .. }, Answer::Done(Ok(()))) => {
                self.parent(path);
                self.changed.insert(path.as_ref());
            }
            (Request::SetAttributes { path, .. }, Answer::Done(Ok(()))) => {
                self.file(path);
            }
            _ if request.runs_a_callee() => self.has_called = true,
            _ => {}
        }
    }

    fn entry(&mut self, path: &str, is_dir: bool, size: Option<u64>) {
        if is_dir {
            self.directory(path);
        } else if let Some(file) = self.file(path) {
            file.size = size.or(file.size);
        }
    }

    fn directory(&mut self, path: &str) {
        if path != "/" && !self.is_changed(path) {
            self.directories.insert(path.into());
        }
    }

    /// Notes that the directory of a new entry was there.
    fn parent(&mut self, path: &str) {
        let parent = Path::new(path).parent().filter(|parent| !self.ensured.contains(parent));
        if let Some(parent) = parent.and_then(Path::to_str).filter(|parent| !parent.is_empty()) {
            self.directory(parent);
        }
    }

    /// Notes that a file was there, unless the call has had a hand in it.
    fn file(&mut self, path: &str) -> Option<&mut Contents> {
        if self.is_changed(path) {
            return None;
        }
        Some(self.files.entry(path.into()).or_default())
    }

    fn is_changed(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|place| self.changed.contains(place))
    }
}
