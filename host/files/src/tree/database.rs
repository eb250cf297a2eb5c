//! An SQLite database as a guest's SQLite must see it.
//!
//! A guest has no shared memory and no locks, so it cannot use a write-ahead log. Its handle shows
//! the database in rollback mode, with the log's committed pages in place. The journals that it
//! writes are private, since the commit is atomic anyway.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::{Arc, Weak};

use neuron_core::FileStamp;

use super::{Content, Found, Tree};
use crate::error::Fault;
use crate::overlay::{DraftId, Frame, Node};
use crate::sqlite::wal::{self, WalIndex};
use crate::sqlite::{
    COMPANIONS, HOT_JOURNAL, HOT_JOURNAL_MAGIC, JOURNAL, JOURNAL_MODE_OFFSETS, LIVE_WAL, MAGIC,
    ROLLBACK_MODE, WAL, WAL_MODE,
};
use crate::{path, temp};

#[derive(Default)]
pub(crate) struct Databases {
    attached: HashMap<(Frame, String), Attached>,
    /// The files that SQLite has been shown with pages from their logs.
    behind_their_logs: HashSet<Source>,
    /// A database that must not be committed as it is, and why.
    pub unsafe_to_commit: Option<(String, String)>,
}

/// Names a file's bytes, which a rename does not change.
#[derive(PartialEq, Eq, Hash)]
enum Source {
    Disk((u64, u64)),
    Draft(DraftId),
}

struct Attached {
    number: usize,
    /// The next handle to be opened is SQLite's.
    is_awaited: bool,
    /// Alive while SQLite has a handle.
    handles: Weak<()>,
}

/// What one of SQLite's handles needs besides the file's content.
pub(crate) struct Database {
    path: String,
    is_in_wal_mode: bool,
    /// The disk's file and its stamp at the opening, since no lock keeps writers away.
    original: Option<(fs::File, FileStamp)>,
    log: Option<(Content, WalIndex)>,
    handle: Arc<()>,
}

impl Tree {
    /// Makes the next handle of `path` one for SQLite.
    pub fn attach_database(&mut self, path: String) -> Result<(), Fault> {
        let (number, key) = (self.databases.attached.len(), (self.frame, path));
        if !self.databases.attached.contains_key(&key) {
            self.overlay.reserve(1, key.1.len())?;
        }
        let fresh = Attached { number, is_awaited: true, handles: Weak::new() };
        self.databases.attached.entry(key).or_insert(fresh).is_awaited = true;
        self.ensure_private_dir(temp::journals(self.frame));
        Ok(())
    }

    /// The private key of a file that SQLite keeps beside a database which it has open.
    pub(super) fn journal_key(&self, path: &str) -> Option<String> {
        if self.databases.attached.is_empty() {
            return None;
        }
        COMPANIONS.iter().find_map(|suffix| {
            let database = (self.frame, path.strip_suffix(suffix)?.to_owned());
            let attached = self.databases.attached.get(&database)?;
            (attached.handles.strong_count() > 0).then(|| attached.key(self.frame, suffix))
        })
    }

    /// Completes the opening of `content`, if SQLite awaits it.
    pub fn open_database(
        &mut self,
        path: &str,
        content: &mut Content,
    ) -> Result<Option<Database>, Fault> {
        if self.databases.attached.is_empty() {
            return Ok(None);
        }
        let key = (self.frame, path.to_owned());
        if !self.databases.attached.get(&key).is_some_and(|attached| attached.is_awaited) {
            return self.require_whole(content).map(|()| None);
        }
        let mut database = match self.paused().database.take().filter(|it| it.path == path) {
            Some(database) => database,
            None => Database::open(self, path, content)?,
        };
        if let Err(fault) = database.index_log(self) {
            self.paused().database = Some(database);
            return Err(fault);
        }
        if database.len(self, content).is_some() {
            let source = self.source_of(content)?;
            self.databases.behind_their_logs.extend(source);
        }
        if let Some(attached) = self.databases.attached.get_mut(&key) {
            database.handle = attached.handles.upgrade().unwrap_or_default();
            (attached.is_awaited, attached.handles) = (false, Arc::downgrade(&database.handle));
        }
        Ok(Some(database))
    }

    /// Fails if `content` is a database whose latest pages are only in its write-ahead log. Native
    /// SQLite would have moved them into the file at a checkpoint or on closing, so the guest would
    /// wrongly take a copy of the file to be complete.
    pub(crate) fn require_whole(&mut self, content: &mut Content) -> Result<(), Fault> {
        if self.databases.behind_their_logs.is_empty() {
            return Ok(());
        }
        let Some(source) = self.source_of(content)? else { return Ok(()) };
        let draft = draft_of(content).map(|id| &self.overlay.drafts[id]);
        if draft.is_some_and(|draft| draft.is_checkpointed) {
            return Ok(());
        }
        // An emptied draft keeps its number, but is another file from now on.
        if draft.is_some_and(|draft| draft.len == 0) {
            self.databases.behind_their_logs.remove(&source);
        }
        let is_behind = self.databases.behind_their_logs.contains(&source);
        if is_behind { Err(Fault::BehindItsLog) } else { Ok(()) }
    }

    fn source_of(&self, content: &mut Content) -> Result<Option<Source>, Fault> {
        let entry = content.entry(self)?;
        Ok(match self.origin_of(&entry) {
            Some((_, stamp)) if !is_rewritten(self, content) => {
                Some(Source::Disk(stamp.identity()))
            }
            _ => draft_of(content).map(Source::Draft),
        })
    }

    /// Notes a database that `frame` has changed and leaves in the middle of a transaction.
    pub fn close_databases(&mut self, frame: Frame) {
        let journals: Vec<_> = (self.databases.attached.iter())
            .filter(|((own, path), _)| *own == frame && !temp::contains(path))
            .map(|((_, path), attached)| (path.clone(), attached.key(frame, JOURNAL)))
            .collect();
        for (path, journal) in journals {
            let is_changed = matches!(self.overlay.nodes.get(&path),
                Some(Node::File(id)) if self.overlay.drafts[*id].blob.is_some());
            if is_changed && self.is_hot_journal(&journal).unwrap_or(true) {
                self.databases.unsafe_to_commit = Some((path, HOT_JOURNAL.into()));
            }
        }
    }

    fn is_hot_journal(&mut self, path: &str) -> Result<bool, Fault> {
        let Some(mut journal) = self.open_companion(path)? else { return Ok(false) };
        Ok(journal.read_fully(self, 0, HOT_JOURNAL_MAGIC.len() as u64)? == HOT_JOURNAL_MAGIC)
    }

    fn open_companion(&mut self, path: &str) -> Result<Option<Content>, Fault> {
        Ok(match self.lookup(path) {
            Ok(Found::Disk(origin, _)) => Some(Content::on_disk(self, origin)?),
            Ok(Found::Draft(id)) => Some(Content::draft(id)),
            Err(fault) if !fault.is(rustix::io::Errno::NAMETOOLONG) => return Err(fault),
            _ => None,
        })
    }
}

impl Attached {
    fn key(&self, frame: Frame, suffix: &str) -> String {
        path::join(&temp::journals(frame), &format!("{}{suffix}", self.number))
    }
}

impl Database {
    fn open(tree: &mut Tree, path: &str, content: &mut Content) -> Result<Self, Fault> {
        let (original, log, handle) = Default::default();
        let mut this = Self { path: path.to_owned(), is_in_wal_mode: false, original, log, handle };
        let entry = content.entry(tree)?;
        if let Some(origin) = tree.origin_of(&entry).map(|(origin, _)| origin.to_owned())
            && !is_rewritten(tree, content)
        {
            let (file, _) = tree.disk.open_to_read(&origin)?;
            let stamp = FileStamp::of_content(&file.metadata()?);
            this.original = Some((file, stamp));
        }
        let header = content.read_fully(tree, 0, JOURNAL_MODE_OFFSETS[1] + 1)?;
        if !header.starts_with(MAGIC) {
            return Ok(this);
        }
        if tree.is_hot_journal(&format!("{path}{JOURNAL}"))? {
            return Err(Fault::Conflict("the database is in the middle of another's transaction"));
        }
        this.is_in_wal_mode = header.last() == Some(&WAL_MODE);
        if let Some(mut log) = tree.open_companion(&format!("{path}{WAL}"))? {
            let index = WalIndex::new(&log.read_fully(tree, 0, wal::HEADER_BYTES)?);
            this.log = index.map(|index| (log, index));
        }
        Ok(this)
    }

    fn index_log(&mut self, tree: &mut Tree) -> Result<(), Fault> {
        if let Some((log, index)) = &mut self.log {
            while index.add(&log.read_fully(tree, index.next, index.frame_len())?) {
                tree.disk.pace.check()?;
            }
        }
        self.log.take_if(|(_, index)| index.database_len.is_none());
        Ok(())
    }

    /// The database's size, if its log still decides that.
    pub fn len(&self, tree: &Tree, main: &Content) -> Option<u64> {
        let is_checkpointed =
            draft_of(main).is_some_and(|id| tree.overlay.drafts[id].is_checkpointed);
        self.log.as_ref().filter(|_| !is_checkpointed)?.1.database_len
    }

    pub fn read(
        &mut self,
        tree: &mut Tree,
        main: &mut Content,
        at: u64,
        max: u64,
    ) -> Result<Vec<u8>, Fault> {
        // This also finds a draft that another handle has begun.
        main.read(tree, at, 0)?;
        let mut bytes = match (self.len(tree, main), &mut self.log) {
            (Some(len), Some((log, index))) => {
                let (page, within) = (at / index.page_size, at % index.page_size);
                let wanted = max.min(len.saturating_sub(at)).min(index.page_size - within);
                let mut bytes = match index.frames.get(&page) {
                    Some(frame) => read_page(tree, log, index, *frame)?.split_off(within as usize),
                    None => main.read_fully(tree, at, wanted)?,
                };
                bytes.resize(wanted as usize, 0);
                bytes
            }
            _ => main.read(tree, at, max)?,
        };
        if let Some((file, stamp)) = &self.original
            && !is_rewritten(tree, main)
            && FileStamp::of_content(&file.metadata()?) != *stamp
        {
            return Err(Fault::REPLACED);
        }
        self.set_journal_mode(&mut bytes, at, ROLLBACK_MODE);
        Ok(bytes)
    }

    /// What a write must store for `bytes`, so that the file keeps its journal mode.
    pub fn to_stored(&self, at: u64, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        self.set_journal_mode(&mut bytes, at, WAL_MODE);
        bytes
    }

    fn set_journal_mode(&self, bytes: &mut [u8], at: u64, mode: u8) {
        let offsets = JOURNAL_MODE_OFFSETS.iter().filter_map(|offset| offset.checked_sub(at));
        for offset in offsets.filter(|_| self.is_in_wal_mode) {
            if let Some(byte) = bytes.get_mut(offset as usize) {
                *byte = mode;
            }
        }
    }

    /// The most that [`Self::checkpoint`] stages.
    pub fn checkpoint_cost(&self, tree: &Tree, main: &Content) -> u64 {
        let copied = draft_of(main).map_or(0, |id| tree.overlay.drafts[id].len);
        self.len(tree, main).map_or(0, |len| len.max(copied))
    }

    /// Moves the log's pages into the draft, before the first write.
    pub fn checkpoint(&mut self, tree: &mut Tree, main: &mut Content) -> Result<(), Fault> {
        let (Some(len), Some((log, index)), Content::Draft(draft)) =
            (self.len(tree, main), &mut self.log, main)
        else {
            return Ok(());
        };
        // The log would stay beside the new content, and be applied to it a second time.
        if !temp::contains(&self.path) {
            tree.databases.unsafe_to_commit = Some((self.path.clone(), LIVE_WAL.into()));
        }
        while let Some((&page, &frame)) = index.frames.first_key_value() {
            let bytes = read_page(tree, log, index, frame)?;
            draft.write(tree, page * index.page_size, &bytes)?;
            index.frames.remove(&page);
            tree.disk.pace.check()?;
        }
        draft.set_len(tree, len)?;
        tree.overlay.edit_draft(tree.frame, draft.id).is_checkpointed = true;
        Ok(())
    }
}

fn read_page(
    tree: &mut Tree,
    log: &mut Content,
    index: &WalIndex,
    frame: u64,
) -> Result<Vec<u8>, Fault> {
    let page = log.read_fully(tree, frame + wal::FRAME_HEADER_BYTES, index.page_size)?;
    // A writer that reuses the log writes a frame's header first, so this order cannot miss it.
    let header = log.read_fully(tree, frame, wal::FRAME_HEADER_BYTES)?;
    let is_intact = index.owns(&header) && page.len() as u64 == index.page_size;
    if is_intact { Ok(page) } else { Err(Fault::REPLACED) }
}

fn draft_of(content: &Content) -> Option<DraftId> {
    match content {
        Content::Draft(draft) => Some(draft.id),
        Content::Disk(_) | Content::Null => None,
    }
}

fn is_rewritten(tree: &Tree, content: &Content) -> bool {
    draft_of(content).is_some_and(|id| tree.overlay.drafts[id].rewritten)
}
