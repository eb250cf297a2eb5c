//! Requests and their answers, as a tape stores them.

use std::fmt;
use std::io::SeekFrom;

use neuron_core::text::excerpt;
use neuron_files::{DirEntry, Metadata, OpenMode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bindings::ctx::Quotas;
use crate::bindings::files::Entry;
use crate::bindings::system::UtcOffset;
use crate::engine::Key;
use crate::{CtxError, HttpRequest, HttpResponse, Log, Reply, Usage};

/// How much of a path or an input an error quotes.
const SHOWN_CHARS: usize = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Exchange {
    pub(super) request: Request,
    pub(super) answer: Answer,
}

/// What a guest asked. Open files are known by path and offset, which other versions share.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// `mode` has a letter for each flag: read, write, append, create, exclusive (x), truncate,
    /// and not following a link (n).
    Open {
        path: String,
        mode: String,
    },
    Read {
        path: String,
        offset: u64,
        max: u32,
    },
    Write {
        path: String,
        offset: u64,
        digest: String,
    },
    Seek {
        path: String,
        from: Option<u64>,
        by: i64,
    },
    List {
        path: String,
    },
    Walk {
        root: String,
        skip_dirs: Vec<String>,
    },
    WalkOn {
        root: String,
        skip_dirs: Vec<String>,
        batch: u64,
    },
    Stat {
        path: String,
    },
    Mkdir {
        path: String,
        parents: bool,
        exist_ok: bool,
    },
    Rename {
        source: String,
        target: String,
        overwrite: bool,
    },
    Remove {
        path: String,
    },
    SetSize {
        path: String,
        size: u64,
    },
    Metadata {
        path: String,
        follow: bool,
    },
    Inode {
        path: String,
        follow: bool,
    },
    /// Times are left out, since a guest usually takes them from the clock.
    SetAttributes {
        path: String,
        mode: Option<u32>,
    },
    Access {
        path: String,
        mode: u32,
    },
    OpenDir {
        path: String,
        follow: bool,
    },
    ReadDir {
        path: String,
    },
    PathOf {
        path: String,
    },
    RemoveFile {
        path: String,
    },
    RemoveDir {
        path: String,
    },
    Symlink {
        path: String,
        target: String,
    },
    HardLink {
        source: String,
        target: String,
    },
    ReadLink {
        path: String,
    },
    Database {
        path: String,
    },
    UtcOffset {
        seconds: i64,
    },
    Http(HttpRequest),
    Secret {
        name: String,
    },
    KvGet {
        key: String,
    },
    KvSet {
        key: String,
        json: String,
    },
    KvDelete {
        key: String,
    },
    Call {
        name: String,
        input: String,
    },
    /// Which of these tasks were ready first.
    Wait {
        tasks: Vec<u32>,
    },
    /// How much of this task's response had arrived.
    Piece {
        task: u32,
    },
    Quotas,
    Random {
        length: u64,
    },
}

impl Request {
    pub(crate) fn open(path: &str, mode: OpenMode, follow: bool) -> Self {
        let OpenMode { read, write, append, create, exclusive, truncate } = mode;
        let flags = [read, write, append, create, exclusive, truncate, !follow];
        let letters =
            "rwacxtn".chars().zip(flags).filter_map(|(letter, set)| set.then_some(letter));
        Self::Open { path: path.into(), mode: letters.collect() }
    }

    pub(crate) fn write(path: &str, offset: u64, bytes: &[u8]) -> Self {
        Self::Write { path: path.into(), offset, digest: Key::of([bytes]).hex() }
    }

    /// A seek from no offset is one from the end.
    pub(crate) fn seek(path: &str, offset: u64, to: SeekFrom) -> Self {
        let (from, by) = match to {
            SeekFrom::Start(to) => (Some(to), 0),
            SeekFrom::Current(by) => (Some(offset), by),
            SeekFrom::End(by) => (None, by),
        };
        Self::Seek { path: path.into(), from, by }
    }

    /// The request without what two versions of a neuron may spell differently and mean alike.
    pub(super) fn content(mut self) -> Self {
        match &mut self {
            Self::Call { input: json, .. } | Self::KvSet { json, .. } => {
                if let Ok(mut value) = serde_json::from_str::<Value>(json) {
                    value.sort_all_objects();
                    *json = value.to_string();
                }
            }
            Self::Http(request) => {
                request.method.make_ascii_uppercase();
                request.headers.iter_mut().for_each(|(name, _)| name.make_ascii_lowercase());
                request.headers.sort();
                request.timeout = None;
            }
            Self::Walk { skip_dirs, .. } | Self::WalkOn { skip_dirs, .. } => skip_dirs.sort(),
            _ => {}
        }
        self
    }

    /// A callee can change files without the tape knowing which.
    pub(super) fn runs_a_callee(&self) -> bool {
        matches!(self, Self::Call { .. })
    }

    /// Whether asking once more than was recorded would have got the same answer again.
    pub(super) fn is_repeatable(&self) -> bool {
        match self {
            Self::Open { mode, .. } => !mode.contains('x'),
            Self::Http(request) => matches!(&*request.method, "GET" | "HEAD"),
            Self::Mkdir { exist_ok, .. } => *exist_ok,
            Self::Wait { .. } | Self::Piece { .. } => false,
            Self::Rename { .. } | Self::Symlink { .. } | Self::HardLink { .. } => false,
            Self::Remove { .. } | Self::RemoveFile { .. } | Self::RemoveDir { .. } => false,
            Self::Call { .. } | Self::Random { .. } => false,
            _ => true,
        }
    }
}

/// Completes "the neuron asked to …".
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, object, detail) = match self {
            Self::Open { path, mode } => ("open", path, format!(" in mode `{mode}`")),
            Self::Read { path, offset, .. } => ("read", path, format!(" at byte {offset}")),
            Self::Write { path, .. } => ("write to", path, String::new()),
            Self::Seek { path, .. } => ("seek in", path, String::new()),
            Self::List { path } | Self::ReadDir { path } => ("list", path, String::new()),
            Self::Walk { root, .. } | Self::WalkOn { root, .. } => ("walk", root, String::new()),
            Self::Stat { path }
            | Self::Metadata { path, .. }
            | Self::Inode { path, .. }
            | Self::PathOf { path } => ("stat", path, String::new()),
            Self::SetSize { path, .. } => ("resize", path, String::new()),
            Self::SetAttributes { path, .. } => ("set the mode or times of", path, String::new()),
            Self::Access { path, .. } => ("check its access to", path, String::new()),
            Self::OpenDir { path, .. } => ("open the directory", path, String::new()),
            Self::Symlink { path, .. } | Self::HardLink { target: path, .. } => {
                ("make the link", path, String::new())
            }
            Self::ReadLink { path } => ("read the link", path, String::new()),
            Self::Database { path } => ("open the database", path, String::new()),
            Self::Mkdir { path, .. } => ("make the directory", path, String::new()),
            Self::Rename { source, target, .. } => {
                ("rename", source, format!(" to `{}`", excerpt(target, SHOWN_CHARS)))
            }
            Self::Remove { path } | Self::RemoveFile { path } | Self::RemoveDir { path } => {
                ("remove", path, String::new())
            }
            Self::Http(request) => {
                let method = excerpt(&request.method, SHOWN_CHARS);
                ("send", &request.url, format!(" a `{method}` with these headers and body"))
            }
            Self::Secret { name } => ("use the secret", name, String::new()),
            Self::KvGet { key } => ("get the key", key, String::new()),
            Self::KvSet { key, .. } => ("set the key", key, String::new()),
            Self::KvDelete { key } => ("delete the key", key, String::new()),
            Self::Call { name, input } => {
                ("call", name, format!(" with `{}`", excerpt(input, SHOWN_CHARS)))
            }
            Self::Wait { .. } | Self::Piece { .. } => return f.write_str("wait for a task"),
            Self::UtcOffset { .. } => return f.write_str("see the local time"),
            Self::Quotas => return f.write_str("see its quotas"),
            Self::Random { length } => return write!(f, "draw {length} random bytes"),
        };
        write!(f, "{verb} `{}`{detail}", excerpt(object, SHOWN_CHARS))
    }
}

/// A nested call's reply, and what it cost the caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Called {
    pub(crate) reply: Reply<String>,
    pub(crate) usage: Usage,
    pub(crate) logs: Vec<Log>,
    /// The caller went on meanwhile, and was charged only when it closed the task.
    #[serde(default)]
    pub(crate) overlapped: bool,
}

/// A response whose body the guest did not read to its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartialResponse {
    pub(crate) response: HttpResponse,
    /// What the next read gave, if the guest tried one.
    pub(crate) failure: Option<CtxError>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Random(#[serde(with = "base64_bytes")] pub(crate) Vec<u8>);

/// A type that a host function answers with.
pub(crate) trait Taped: Clone {
    fn into_answer(self) -> Answer;
    fn from_answer(answer: Answer) -> Option<Self>;
}

macro_rules! answers {
    ($($variant:ident($(#[$attribute:meta])* $type:ty),)*) => {
        /// What a guest was told.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum Answer {
            $($variant($(#[$attribute])* $type),)*
        }

        $(impl Taped for $type {
            fn into_answer(self) -> Answer {
                Answer::$variant(self)
            }

            fn from_answer(answer: Answer) -> Option<Self> {
                if let Answer::$variant(value) = answer { Some(value) } else { None }
            }
        })*
    };
}

answers! {
    Done(Reply<()>),
    Bytes(#[serde(with = "base64_reply")] Reply<Vec<u8>>),
    Offset(Reply<u64>),
    Names(Reply<Vec<String>>),
    Entry(Reply<Entry>),
    Entries(Reply<Vec<Entry>>),
    Metadata(Reply<Metadata>),
    DirEntries(Reply<Vec<DirEntry>>),
    UtcOffset(UtcOffset),
    Http(Reply<HttpResponse>),
    Text(Reply<String>),
    Stored(Reply<Option<String>>),
    Called(Called),
    PartialHttp(PartialResponse),
    Abandoned(Usage),
    Ready(Vec<u32>),
    Length(usize),
    Quotas(Quotas),
    Random(Random),
}

pub(crate) mod base64_bytes {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)
    }
}

mod base64_reply {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Reply;

    pub fn serialize<S: Serializer>(reply: &Reply<Vec<u8>>, to: S) -> Result<S::Ok, S::Error> {
        reply.as_ref().map(|bytes| STANDARD.encode(bytes)).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Reply<Vec<u8>>, D::Error> {
        match Reply::<String>::deserialize(from)? {
            Ok(text) => STANDARD.decode(text).map(Ok).map_err(D::Error::custom),
            Err(failed) => Ok(Err(failed)),
        }
    }
}
