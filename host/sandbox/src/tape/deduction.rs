//! Answers to requests that the recorded call never made, where the recorded answers imply them.

use std::collections::HashMap;

use super::contents::{Contents, Tree};
use super::{Answer, Request, Tape};
use crate::{CtxError, ErrorKind};

/// What a tape says of the files that its call left alone.
pub(super) struct Facts {
    files: HashMap<String, Contents>,
    /// The error for each path that was looked for and never found.
    missing: HashMap<String, CtxError>,
    inodes: HashMap<String, u64>,
}

impl Facts {
    pub(super) fn of(tape: &Tape) -> Self {
        let (mut missing, mut inodes) = (HashMap::new(), HashMap::new());
        for exchange in &tape.exchanges {
            match (&exchange.request, &exchange.answer) {
                (Request::Metadata { path, .. }, Answer::Metadata(Ok(about))) => {
                    inodes.insert(path.clone(), about.inode);
                }
                (Request::Open { path, .. }, Answer::Done(Err(failed)))
                | (Request::Stat { path }, Answer::Entry(Err(failed)))
                | (Request::Inode { path, .. }, Answer::Offset(Err(failed)))
                | (Request::Metadata { path, .. }, Answer::Metadata(Err(failed)))
                    if failed.kind == ErrorKind::NotFound =>
                {
                    missing.insert(path.clone(), failed.clone());
                }
                _ => {}
            }
        }
        // Forget the missing paths if the call may have created one later, under any spelling or
        // through a callee.
        if tape.exchanges.iter().any(|exchange| may_create(&exchange.request)) {
            missing.clear();
        }
        Self { files: Tree::of(tape).unchanged_files(), missing, inodes }
    }

    pub(super) fn deduce(&self, tape: &Tape, request: &Request) -> Option<Answer> {
        let missing = |path: &String| self.missing.get(path).cloned();
        Some(match request {
            Request::Read { path, offset, max } => Answer::Bytes(Ok(self
                .files
                .get(path)?
                .read(tape, *offset, *max as usize)?
                .to_vec())),
            Request::Seek { path, from, by } => {
                let from = from.or_else(|| self.files.get(path)?.size)?;
                Answer::Offset(Ok(from.checked_add_signed(*by)?))
            }
            Request::Inode { path, .. } => Answer::Offset(match missing(path) {
                Some(failed) => Err(failed),
                None => Ok(*self.inodes.get(path)?),
            }),
            Request::Open { path, mode } if mode == "r" => Answer::Done(Err(missing(path)?)),
            Request::Access { path, .. } => Answer::Done(Err(missing(path)?)),
            Request::Stat { path } => Answer::Entry(Err(missing(path)?)),
            Request::Metadata { path, follow: true } => Answer::Metadata(Err(missing(path)?)),
            _ => return None,
        })
    }
}

fn may_create(request: &Request) -> bool {
    match request {
        Request::Open { mode, .. } => mode.contains(['c', 'x']),
        Request::Mkdir { .. } | Request::Rename { .. } | Request::Symlink { .. } => true,
        request => request.runs_a_callee(),
    }
}
