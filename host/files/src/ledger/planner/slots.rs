//! Preparing new entries in slots, the transaction's private places, until their steps move them
//! in.

use std::fs::{self, File};
use std::io;

use super::Planner;
use crate::ledger::step::{Item, Step};
use crate::ledger::{attributes, copy};
use crate::metadata::{self, Attributes, FileKind, SET_ID_BITS};
use crate::path;
use crate::staging::{self, Blob};
use crate::stamp::Stamp;

impl Planner<'_, '_> {
    /// A vacant slot on the file system of `path`. Its name is never a blob's.
    pub(super) fn slot_near(&mut self, path: &str) -> io::Result<String> {
        let name = self.own_slot();
        let holding = self.transaction.holding_for(self.footing(path))?;
        Ok(holding.map_or(name.clone(), |holding| format!("{holding}.{name}")))
    }

    /// A vacant slot in the transaction's own directory.
    fn own_slot(&mut self) -> String {
        self.slots += 1;
        format!("s{}", self.slots)
    }

    fn attributes(&self, path: &str) -> Attributes {
        self.edits.retouched.get(path).map(|retouch| retouch.attributes).unwrap_or_default()
    }

    pub(super) fn new_link(&mut self, path: &str, target: &str) -> io::Result<(String, Item)> {
        let (slot, set) = (self.slot_near(path)?, self.attributes(path));
        let site = &mut self.transaction.site;
        std::os::unix::fs::symlink(path::to_os(target), site.os_path(&slot))?;
        let stamp = attributes::set(site, &slot, set)?;
        Ok((slot, Item::unhashed(stamp)))
    }

    pub(super) fn new_dir(&mut self, path: &str, like: Option<&str>) -> io::Result<(String, Item)> {
        let (slot, footing) = (self.slot_near(path)?, self.footing(path));
        let site = &mut self.transaction.site;
        if let Some(like) = like {
            copy::entry(&site.os_path(like), &site.os_path(&slot), &mut site.syncer)?;
        } else {
            fs::create_dir(site.os_path(&slot))?;
            copy::inherit_group(&*site.disk.dir(footing)?, &File::open(site.os_path(&slot))?)?;
        }
        let stamp = Stamp::of_file(&File::open(site.os_path(&slot))?)?;
        Ok((slot, Item::unhashed(stamp)))
    }

    /// Readies new content, with the permissions of the file at `like` if the change takes one.
    pub(super) fn new_file(
        &mut self,
        path: &str,
        like: Option<&str>,
        blob: Option<Blob>,
        len: u64,
    ) -> io::Result<(String, Item)> {
        let (mut slot, footing) = (self.slot_near(path)?, self.footing(path));
        let staged = blob.map(|blob| self.open_blob(blob, len)).transpose()?;
        let set = self.attributes(path);
        let site = &mut self.transaction.site;
        let file = match staged {
            Some((name, file)) if !slot.contains('.') => {
                slot = name;
                file
            }
            staged => {
                let file = File::create_new(site.os_path(&slot))?;
                if let Some((name, staged)) = staged {
                    copy::content(&staged, &file)?;
                    fs::remove_file(site.own(name))?;
                }
                file
            }
        };
        let was_file = |like: &&str| {
            self.edits.taken.get(*like).is_some_and(|old| old.kind() == FileKind::File)
        };
        if let Some(like) = like.filter(was_file) {
            if let Ok((old, _)) = site.disk.open_to_read(like) {
                copy::extended_attributes(&old, &file);
            }
            copy::permissions(&fs::symlink_metadata(site.os_path(like))?, &file, SET_ID_BITS)?;
        } else {
            copy::inherit_group(&*site.disk.dir(footing)?, &file)?;
        }
        // Hashing comes first, as it would move the access time. Undo cannot read an unreadable file.
        let hash = Item::of(&file)?.hash.filter(|_| set.mode.is_none_or(|mode| mode & 0o400 != 0));
        // Set the time explicitly: the kernel's clock may tick too slowly to tell two commits
        // apart.
        let now = Attributes { modified_ns: Some(metadata::now_ns()), ..Attributes::default() };
        attributes::set_on_file(&file, set.over(now))?;
        let stamp = Stamp::of_file(&file)?;
        site.syncer.add(file)?;
        Ok((slot, Item { stamp, hash }))
    }

    /// The step for a file that is mounted on its path, and so can only be written in place.
    pub(super) fn overwrite(
        &mut self,
        path: &str,
        blob: Option<Blob>,
        len: u64,
    ) -> io::Result<Step> {
        let (old_slot, mut new_slot, set) =
            (self.own_slot(), self.own_slot(), self.attributes(path));
        let new = match blob.map(|blob| self.open_blob(blob, len)).transpose()? {
            Some((name, file)) => {
                new_slot = name;
                file
            }
            None => File::create_new(self.transaction.site.own(&new_slot))?,
        };
        let site = &mut self.transaction.site;
        let old = File::create_new(site.own(&old_slot))?;
        copy::content(&site.disk.open_to_read(path)?.0, &old)?;
        site.syncer.add(old)?;
        site.syncer.add(new)?;
        self.kept_bytes = self.kept_bytes.saturating_add(len);
        let before = self.edits.taken[path];
        let now = Stamp {
            size: len,
            mtime_ns: metadata::now_ns(),
            mode: before.mode & !SET_ID_BITS,
            ..before
        };
        Ok(Step::Overwrite {
            path: path.to_owned(),
            old_slot,
            new_slot,
            before,
            after: now.with(set),
        })
    }

    pub(super) fn append(
        &mut self,
        path: &str,
        short: Stamp,
        blob: Blob,
        len: u64,
    ) -> io::Result<Step> {
        let (slot, file) = self.open_blob(blob, len)?;
        self.transaction.site.syncer.add(file)?;
        self.kept_bytes = self.kept_bytes.saturating_add(len);
        let long = Stamp { size: short.size + len, ..short };
        Ok(Step::Append { slot, path: path.to_owned(), short, long, cut: false })
    }

    fn open_blob(&self, blob: Blob, len: u64) -> io::Result<(String, File)> {
        let name = blob.to_string();
        let file = File::options().read(true).write(true).open(self.transaction.site.own(&name))?;
        staging::trim_blob(&file, len)?;
        Ok((name, file))
    }
}
