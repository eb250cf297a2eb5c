//! Holding directories. A rename cannot leave its file system, so a transaction keeps a private
//! directory on each other file system that it changes, and removes it at the end.

use std::{fs, io};

use rustix::fs::Mode;

use super::site::Site;
use super::transaction::{Transaction, ignore_missing};
use super::{HOLDING_PREFIX, attributes, copy};
use crate::metadata::{Attributes, OWNER_EDITS};
use crate::{path, staging};

impl Transaction<'_> {
    /// The holding directory for the file system of `dir`; none if that is the ledger's own.
    pub fn holding_for(&mut self, dir: &str) -> io::Result<Option<usize>> {
        let Site { disk, home, holdings, .. } = &mut self.site;
        let mount = disk.dir(dir)?.mount();
        if disk.dir(home)?.mount() == mount {
            return Ok(None);
        }
        for (index, holding) in holdings.iter().enumerate() {
            if disk.dir(holding)?.mount() == mount {
                return Ok(Some(index));
            }
        }
        let name = format!("{HOLDING_PREFIX}{}", staging::unique_name());
        holdings.push(path::join(dir, &name));
        // Recorded before it exists, so that a crash cannot leave it behind.
        self.plan.holdings.clone_from(holdings);
        self.save_plan()?;
        self.create_holding(self.plan.holdings.len() - 1).map(Some)
    }

    fn create_holding(&mut self, index: usize) -> io::Result<usize> {
        let holding = self.site.holdings[index].clone();
        let (parent, name) = path::split(&holding);
        self.site.dirty(parent)?;
        let open = self.site.disk.dir(parent)?;
        self.edit_unnoticed(parent, || Ok(rustix::fs::mkdirat(&open.dir, name, Mode::RWXU)?))?;
        Ok(index)
    }

    /// Runs an edit of `dir`. If the change also sets that directory's mode or time, the mode does
    /// not block the edit, and the edit does not alter the time.
    fn edit_unnoticed(
        &mut self,
        dir: &str,
        edit: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let before = if self.retouched.contains(dir) { self.site.stat(dir)? } else { None };
        let Some(before) = before else { return edit() };
        let mode = Some(before.permissions()).filter(|mode| mode & OWNER_EDITS != OWNER_EDITS);
        let writable =
            Attributes { mode: mode.map(|mode| mode | OWNER_EDITS), ..Attributes::default() };
        attributes::set(&mut self.site, dir, writable)?;
        let outcome = edit();
        let back = Attributes { mode, modified_ns: Some(before.mtime_ns), accessed_ns: None };
        attributes::set(&mut self.site, dir, back).and(outcome)
    }

    /// Copies what a commit displaced on other file systems into its own directory.
    pub fn drain_holdings(&mut self) -> io::Result<()> {
        let site = &mut self.site;
        for holding in &self.plan.holdings {
            for entry in fs::read_dir(path::to_os(holding)).into_iter().flatten() {
                let entry = entry?;
                copy::entry(&entry.path(), &site.own(entry.file_name()), &mut site.syncer)?;
            }
            site.dirty(&site.home.clone())?;
        }
        site.syncer.finish()
    }

    /// Copies the displaced entries back to their file systems, for an undo.
    pub fn fill_holdings(&mut self) -> io::Result<()> {
        if self.plan.holdings.is_empty() {
            return Ok(());
        }
        self.save_plan()?;
        for index in 0..self.plan.holdings.len() {
            self.create_holding(index)?;
        }
        for entry in fs::read_dir(self.site.own("."))? {
            let entry = entry?;
            let slot = self.site.os_path(&path::to_text(&entry.file_name()));
            if slot != self.site.own(entry.file_name()) {
                copy::entry(&entry.path(), &slot, &mut self.site.syncer)?;
            }
        }
        Ok(())
    }

    pub fn remove_holdings(&mut self) -> io::Result<()> {
        self.plan.holdings.clone().iter().try_for_each(|holding| {
            let remove = || ignore_missing(fs::remove_dir_all(path::to_os(holding)));
            self.edit_unnoticed(path::parent(holding), remove)
        })
    }
}
