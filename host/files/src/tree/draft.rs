//! Reading and writing a draft. The first write into bytes that it does not own copies them.

use std::fs;
use std::os::unix::fs::FileExt;

use super::Tree;
use super::content::read_at;
use crate::error::Fault;
use crate::metadata;
use crate::overlay::{Draft, DraftId, Frame, Overlay};
use crate::staging::Blob;

const COPY_CHUNK_BYTES: u64 = 256 << 10;

/// A draft, with the descriptors that it has needed so far.
pub(crate) struct OpenDraft {
    pub id: DraftId,
    origin: Option<fs::File>,
    blob: Option<(Blob, fs::File)>,
    copy: Option<PartialCopy>,
}

/// A copy that paused.
struct PartialCopy {
    blob: Blob,
    file: fs::File,
    done: u64,
    /// The draft's blob, length and time when the copy began, and how much of it is copied.
    source: (Option<Blob>, u64, i64, u64),
}

impl OpenDraft {
    pub(super) fn new(id: DraftId) -> Self {
        Self { id, origin: None, blob: None, copy: None }
    }

    pub(super) fn read(&mut self, tree: &mut Tree, at: u64, max: u64) -> Result<Vec<u8>, Fault> {
        let Draft { kept, len, blob, .. } = tree.overlay.drafts[self.id];
        match blob {
            _ if at < kept => {
                let origin = match self.origin.take() {
                    Some(origin) => origin,
                    None => self.open_origin(tree)?,
                };
                let mut bytes = read_at(self.origin.insert(origin), at, max.min(kept - at))?;
                // Programs take a short read for the end of the file.
                if bytes.len() as u64 == kept - at && max > kept - at {
                    bytes.extend(self.read(tree, kept, max - (kept - at))?);
                }
                Ok(bytes)
            }
            Some(blob) if at < len => read_at(self.blob(tree, blob)?, at - kept, max.min(len - at))
                .map_err(Fault::Staging),
            _ => Ok(Vec::new()),
        }
    }

    /// What writing `len` bytes would stage: those, the hole before them, and any copy.
    pub fn write_cost(&self, overlay: &Overlay, frame: Frame, at: Option<u64>, len: u64) -> u64 {
        let size = overlay.drafts[self.id].len;
        let at = at.unwrap_or(size);
        let copied = if at.min(size) < overlay.frozen(frame, self.id) { size } else { 0 };
        copied.saturating_add(at.saturating_sub(size)).saturating_add(len)
    }

    pub fn set_len_cost(&self, overlay: &Overlay, frame: Frame, len: u64) -> u64 {
        let size = overlay.drafts[self.id].len;
        let is_copied = len != size && len.min(size) < overlay.frozen(frame, self.id);
        if is_copied { len } else { len.saturating_sub(size) }
    }

    pub fn write(&mut self, tree: &mut Tree, at: u64, bytes: &[u8]) -> Result<(), Fault> {
        let len = tree.overlay.drafts[self.id].len;
        tree.staging.require_room(bytes.len() as u64)?;
        let blob = self.own_bytes(tree, at.min(len), len)?;
        let kept = tree.overlay.drafts[self.id].kept;
        let file = self.blob(tree, blob)?;
        if at > len {
            // A failed callee may have left bytes where the hole will be.
            file.set_len(len - kept).map_err(Fault::Staging)?;
        }
        file.write_all_at(bytes, at - kept).map_err(Fault::Staging)?;
        self.mark_written(tree, len.max(at + bytes.len() as u64));
        Ok(())
    }

    pub fn set_len(&mut self, tree: &mut Tree, new_len: u64) -> Result<(), Fault> {
        let len = tree.overlay.drafts[self.id].len;
        if new_len == len {
            return Ok(());
        }
        let common = len.min(new_len);
        let blob = self.own_bytes(tree, common, common)?;
        let kept = tree.overlay.drafts[self.id].kept;
        let file = self.blob(tree, blob)?;
        // Cutting first clears whatever a failed callee left where the zeros will be.
        (file.set_len(common - kept).and_then(|()| file.set_len(new_len - kept)))
            .map_err(Fault::Staging)?;
        self.mark_written(tree, new_len);
        Ok(())
    }

    fn mark_written(&self, tree: &mut Tree, len: u64) {
        let draft = &mut tree.overlay.drafts[self.id];
        (draft.len, draft.modified_ns, draft.attributes.modified_ns) =
            (len, metadata::now_ns(), None);
    }

    /// Returns a blob that this frame may change from `from` on, with the first `keep` bytes.
    fn own_bytes(&mut self, tree: &mut Tree, from: u64, keep: u64) -> Result<Blob, Fault> {
        let draft = tree.overlay.edit_draft(tree.frame, self.id);
        let blob = match draft.blob {
            _ if from < draft.frozen => self.copy_up(tree, keep)?,
            Some(blob) => blob,
            None => self.blob.insert(tree.staging.create_blob()?).0,
        };
        tree.overlay.drafts[self.id].blob = Some(blob);
        Ok(blob)
    }

    /// Copies the first `len` bytes to a blob of the draft's own. Runs of zeros become holes.
    fn copy_up(&mut self, tree: &mut Tree, len: u64) -> Result<Blob, Fault> {
        let draft = &tree.overlay.drafts[self.id];
        let source = (draft.blob, draft.len, draft.modified_ns, len);
        let mut copy = match self.copy.take().filter(|copy| copy.source == source) {
            Some(copy) => copy,
            None => {
                let (blob, file) = tree.staging.create_blob()?;
                PartialCopy { blob, file, done: 0, source }
            }
        };
        while copy.done < len {
            let bytes = self.read(tree, copy.done, COPY_CHUNK_BYTES.min(len - copy.done))?;
            if bytes.is_empty() {
                return Err(Fault::REPLACED);
            }
            if bytes.iter().any(|byte| *byte != 0) {
                tree.staging.require_room(bytes.len() as u64)?;
                copy.file.write_all_at(&bytes, copy.done).map_err(Fault::Staging)?;
            }
            copy.done += bytes.len() as u64;
            if let Err(pause) = tree.disk.pace.check() {
                self.copy = Some(copy);
                return Err(pause.into());
            }
        }
        copy.file.set_len(len).map_err(Fault::Staging)?;
        let draft = &mut tree.overlay.drafts[self.id];
        (draft.kept, draft.len, draft.frozen, draft.rewritten) = (0, len, 0, true);
        Ok(self.blob.insert((copy.blob, copy.file)).0)
    }

    fn open_origin(&self, tree: &mut Tree) -> Result<fs::File, Fault> {
        let origin = tree.overlay.drafts[self.id].origin.as_ref().ok_or(Fault::REPLACED)?;
        let inode = tree.overlay.taken.get(origin).map(|taken| taken.stamp.inode);
        match tree.disk.open_to_read(origin) {
            Ok((file, stamp)) if Some(stamp.inode) == inode => Ok(file),
            Err(cause) if !crate::disk::is_misplaced(&cause) => Err(cause.into()),
            _ => Err(Fault::REPLACED),
        }
    }

    fn blob(&mut self, tree: &Tree, blob: Blob) -> Result<&fs::File, Fault> {
        let open = match self.blob.take().filter(|(open, _)| *open == blob) {
            Some(open) => open,
            None => (blob, tree.staging.open_blob(blob).map_err(Fault::Staging)?),
        };
        Ok(&self.blob.insert(open).1)
    }
}
