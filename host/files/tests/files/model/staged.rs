//! The model's operations through a view.

use neuron_files::{File, FileKind, FileResult, Metadata, TEMP_DIR, View};

use super::{HANDLES, HandleOp, Op, TEMP, flags, set_time};
use crate::support::{finish, mode, times};

pub(super) struct Staged {
    pub call: i64,
    handles: [Option<File>; HANDLES],
}

impl Staged {
    pub fn new(call: i64) -> Self {
        Self { call, handles: Default::default() }
    }

    pub fn perform(&mut self, view: &View, op: &Op) -> FileResult<String> {
        match op {
            Op::Open { handle, path, mode, text } => {
                let mode = flags(mode);
                let mut file = finish(|| view.open(&real(path), mode))?;
                if mode.write || mode.append {
                    finish(|| file.write_at(Some(0), text.as_bytes()))?;
                }
                self.handles[*handle] = Some(file);
                Ok(String::new())
            }
            Op::Handle(handle, op) => match &mut self.handles[*handle] {
                Some(file) => finish(|| on_file(file, op, self.call)),
                None => Ok(String::new()),
            },
            _ => finish(|| on_path(view, op, self.call)),
        }
    }
}

fn on_path(view: &View, op: &Op, call: i64) -> FileResult<String> {
    match op {
        Op::Mkdir(path) => view.create_dir(&real(path))?,
        Op::Rename(from, to) => view.replace(&real(from), &real(to))?,
        Op::Unlink(path) => view.remove_file(&real(path))?,
        Op::Rmdir(path) => view.remove_dir(&real(path))?,
        Op::Symlink { target, path } => view.symlink(target, &real(path))?,
        Op::ReadLink(path) => return view.read_link(&real(path)),
        Op::Chmod(path, bits) => view.set_attributes(&real(path), true, mode(*bits))?,
        Op::SetTime { path, follow, at_ns } => {
            view.set_attributes(&real(path), *follow, times(*at_ns))?
        }
        Op::List(path) => {
            let entries = view.read_dir(&real(path))?;
            return Ok(entries.iter().map(|it| format!("{} {:?},", it.name, it.kind)).collect());
        }
        Op::Stat { path, follow } => {
            return Ok(describe(view.metadata(&real(path), *follow)?, call));
        }
        Op::Open { .. } | Op::Handle(..) | Op::Callee { .. } => unreachable!(),
    }
    Ok(String::new())
}

fn on_file(file: &mut File, op: &HandleOp, call: i64) -> FileResult<String> {
    match op {
        HandleOp::Read(offset) => {
            return Ok(String::from_utf8(file.read_at(*offset, 4096)?).unwrap());
        }
        HandleOp::Write(offset, text) => file.write_at(Some(*offset), text.as_bytes())?,
        HandleOp::Truncate(len) if file.metadata()?.size == *len => {}
        HandleOp::Truncate(len) => file.set_len(*len)?,
        HandleOp::Chmod(bits) => file.set_attributes(mode(*bits))?,
        HandleOp::SetTime(at_ns) => file.set_attributes(times(*at_ns))?,
        HandleOp::Stat => return Ok(describe(file.metadata()?, call)),
    }
    Ok(String::new())
}

fn describe(found: Metadata, call: i64) -> String {
    let is_dir = found.kind == FileKind::Dir;
    let (size, time) = ((!is_dir).then_some(found.size), set_time(found.modified_ns, is_dir, call));
    format!("{:?} {size:?} {:o} {time:?}", found.kind, found.mode)
}

fn real(path: &str) -> String {
    path.strip_prefix(TEMP).map_or_else(|| path.to_owned(), |rest| format!("{TEMP_DIR}/{rest}"))
}
