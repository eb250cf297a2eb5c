//! The model's operations as system calls.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use neuron_files::ErrorCode;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use rustix::io::Errno;

use super::{HANDLES, HandleOp, Op, TEMP, flags, set_time};

pub(super) struct Native {
    home: PathBuf,
    temp: PathBuf,
    call: i64,
    handles: [Option<File>; HANDLES],
}

impl Native {
    pub fn new(home: &Path, temp: &Path, call: i64) -> Self {
        Self { home: home.into(), temp: temp.into(), call, handles: Default::default() }
    }

    pub fn for_callee(&self) -> Self {
        Self::new(&self.home, &self.temp, self.call)
    }

    pub fn perform(&mut self, op: &Op) -> Result<String, ErrorCode> {
        self.on_path(op).map_err(|cause| match Errno::from_io_error(&cause).unwrap() {
            Errno::BADF => ErrorCode::BadDescriptor,
            Errno::EXIST => ErrorCode::Exist,
            Errno::INVAL => ErrorCode::Invalid,
            Errno::ISDIR => ErrorCode::IsDirectory,
            Errno::LOOP => ErrorCode::Loop,
            Errno::NOENT => ErrorCode::NoEntry,
            Errno::NOTDIR => ErrorCode::NotDirectory,
            Errno::NOTEMPTY => ErrorCode::NotEmpty,
            other => panic!("{op:?}: {other}"),
        })
    }

    fn real(&self, path: &str) -> PathBuf {
        path.strip_prefix(TEMP).map_or_else(|| self.home.join(path), |rest| self.temp.join(rest))
    }

    fn on_path(&mut self, op: &Op) -> io::Result<String> {
        match op {
            Op::Open { handle, path, mode, text } => {
                let mode = flags(mode);
                let file = (File::options().read(mode.read).write(mode.write).append(mode.append))
                    .create(mode.create)
                    .create_new(mode.exclusive)
                    .truncate(mode.truncate)
                    .open(self.real(path))?;
                if file.metadata()?.is_dir() {
                    return Err(Errno::ISDIR.into());
                }
                if mode.write || mode.append {
                    file.write_all_at(text.as_bytes(), 0)?;
                }
                self.handles[*handle] = Some(file);
            }
            Op::Handle(handle, op) => {
                return self.handles[*handle]
                    .as_ref()
                    .map_or(Ok(String::new()), |file| self.on_file(file, op));
            }
            Op::Mkdir(path) => fs::create_dir(self.real(path))?,
            Op::Rename(from, to) => fs::rename(self.real(from), self.real(to))?,
            Op::Unlink(path) => fs::remove_file(self.real(path))?,
            Op::Rmdir(path) => fs::remove_dir(self.real(path))?,
            Op::Symlink { target, path } => std::os::unix::fs::symlink(target, self.real(path))?,
            Op::ReadLink(path) => return Ok(fs::read_link(self.real(path))?.display().to_string()),
            Op::Chmod(path, mode) => {
                fs::set_permissions(self.real(path), Permissions::from_mode(*mode))?
            }
            Op::SetTime { path, follow, at_ns } => {
                let flags = if *follow { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
                rustix::fs::utimensat(CWD, self.real(path), &timestamps(*at_ns), flags)?;
            }
            Op::List(path) => {
                let describe = |entry: io::Result<fs::DirEntry>| {
                    let entry = entry.unwrap();
                    (entry.file_name().into_string().unwrap(), kind(entry.file_type().unwrap()))
                };
                let mut entries: Vec<_> = fs::read_dir(self.real(path))?.map(describe).collect();
                entries.sort();
                return Ok(entries.iter().map(|(name, kind)| format!("{name} {kind},")).collect());
            }
            Op::Stat { path, follow } => {
                let stat = if *follow { fs::metadata } else { fs::symlink_metadata };
                return Ok(self.describe(&stat(self.real(path))?));
            }
            Op::Callee { .. } => unreachable!(),
        }
        Ok(String::new())
    }

    fn on_file(&self, file: &File, op: &HandleOp) -> io::Result<String> {
        match op {
            HandleOp::Read(offset) => {
                let mut bytes = [0; 4096];
                let len = file.read_at(&mut bytes, *offset)?;
                return Ok(String::from_utf8(bytes[..len].to_vec()).unwrap());
            }
            HandleOp::Write(offset, text) => drop(file.write_at(text.as_bytes(), *offset)?),
            // To the same length, Linux moves the time and the view changes nothing.
            HandleOp::Truncate(len) if file.metadata()?.len() == *len => {}
            HandleOp::Truncate(len) => file.set_len(*len)?,
            HandleOp::Chmod(mode) => file.set_permissions(Permissions::from_mode(*mode))?,
            HandleOp::SetTime(at_ns) => rustix::fs::futimens(file, &timestamps(*at_ns))?,
            HandleOp::Stat => return Ok(self.describe(&file.metadata()?)),
        }
        Ok(String::new())
    }

    fn describe(&self, found: &fs::Metadata) -> String {
        let size = (!found.is_dir()).then_some(found.len());
        let time =
            set_time(found.mtime() * 1_000_000_000 + found.mtime_nsec(), found.is_dir(), self.call);
        format!("{} {size:?} {:o} {time:?}", kind(found.file_type()), found.mode() & 0o7777)
    }
}

fn kind(kind: fs::FileType) -> &'static str {
    match (kind.is_dir(), kind.is_symlink()) {
        (true, _) => "Dir",
        (_, true) => "Link",
        _ => "File",
    }
}

fn timestamps(at_ns: i64) -> Timestamps {
    let time = Timespec { tv_sec: at_ns / 1_000_000_000, tv_nsec: at_ns % 1_000_000_000 };
    Timestamps { last_access: time, last_modification: time }
}
