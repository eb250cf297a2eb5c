//! A package index on the loopback interface, and the wheels that it serves.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use neuron_core::Wheel;
use sha2::{Digest, Sha256};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub struct Index {
    /// Unlike any earlier run's, so that no lock is remembered for it.
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By file name.
    files: BTreeMap<String, Published>,
    heads: Vec<String>,
    /// Leaves out the metadata files of PEP 658, as many mirrors do.
    pub is_plain: bool,
    /// Answers every request with an error.
    pub is_down: bool,
    /// Sends half of a wheel, and then waits for the client to go away.
    pub stalls: bool,
    /// Serves other bytes than those whose hash it lists.
    pub tampers: bool,
}

struct Published {
    bytes: Vec<u8>,
    metadata: String,
}

/// A wheel in the making.
pub struct Package {
    name: String,
    version: String,
    tags: &'static str,
    metadata: String,
    pub archive: ZipWriter<Cursor<Vec<u8>>>,
}

pub fn package(name: &str, version: &str) -> Package {
    Package {
        name: name.to_owned(),
        version: version.to_owned(),
        tags: "py3-none-any",
        metadata: format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"),
        archive: ZipWriter::new(Cursor::default()),
    }
}

impl Package {
    pub fn file(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        self.archive.start_file(name, options).unwrap();
        self.archive.write_all(content.as_ref()).unwrap();
        self
    }

    pub fn requires(mut self, requirement: &str) -> Self {
        self.metadata += &format!("Requires-Dist: {requirement}\n");
        self
    }

    pub fn native(self) -> Self {
        Self { tags: "cp314-cp314-manylinux_2_17_x86_64", ..self }.file("_speed.so", "ELF")
    }

    /// Gives it a hash that no cache has seen.
    pub fn unique(self) -> Self {
        let name = format!("{}.txt", self.name);
        self.file(&name, fastrand::u128(..).to_string())
    }

    /// The file's name, its metadata and its bytes.
    pub fn finish(self) -> (String, String, Vec<u8>) {
        let stem = format!("{}-{}", self.name.replace('-', "_"), self.version);
        let (name, metadata) = (format!("{stem}-{}.whl", self.tags), self.metadata.clone());
        let finished = self.file(&format!("{stem}.dist-info/METADATA"), &metadata);
        (name, metadata, finished.archive.finish().unwrap().into_inner())
    }
}

impl Index {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/{}", listener.local_addr().unwrap(), fastrand::u64(..));
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || answer(&socket, &state));
            }
        });
        Self { url, state }
    }

    pub fn publish(&self, package: Package) -> Wheel {
        let (name, version) = (package.name.clone(), package.version.clone());
        let (file, metadata, bytes) = package.finish();
        let sha256 = hex::encode(Sha256::digest(&bytes));
        self.state.lock().unwrap().files.insert(file, Published { bytes, metadata });
        Wheel { name, version, sha256 }
    }

    pub fn publish_source(&self, name: &str, version: &str) {
        let source = Published { bytes: Vec::new(), metadata: String::new() };
        self.state.lock().unwrap().files.insert(format!("{name}-{version}.tar.gz"), source);
    }

    pub fn set(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
    }

    /// The head of each request so far.
    pub fn seen(&self) -> Vec<String> {
        self.state.lock().unwrap().heads.clone()
    }

    /// How many requests were for a wheel, or for a part of one.
    pub fn wheel_requests(&self) -> usize {
        self.seen().iter().filter(|head| head.contains(".whl HTTP")).count()
    }
}

fn answer(mut socket: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let (status, kind, body, stalls) = {
        let mut state = state.lock().unwrap();
        state.heads.push(head.clone());
        let path = head.split(' ').nth(1).unwrap_or_default();
        let kind = if path.ends_with('/') { "text/html" } else { "application/octet-stream" };
        match state.content(path) {
            _ if state.is_down => (503, kind, Vec::new(), false),
            Some(body) => (200, kind, body, state.stalls && path.ends_with(".whl")),
            None => (404, kind, Vec::new(), false),
        }
    };
    let headers = format!("content-type: {kind}\r\ncontent-length: {}", body.len());
    write!(socket, "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n\r\n")?;
    if stalls {
        socket.write_all(&body[..body.len() / 2])?;
        return io::copy(&mut reader, &mut io::sink()).map(drop);
    }
    socket.write_all(if head.starts_with("HEAD") { &[] } else { &body })
}

impl State {
    fn content(&self, path: &str) -> Option<Vec<u8>> {
        let last = path.trim_end_matches('/').rsplit('/').next()?;
        if let Some(wheel) = last.strip_suffix(".metadata") {
            return Some(self.files.get(wheel)?.metadata.clone().into());
        }
        if let Some(file) = self.files.get(last) {
            return Some([&file.bytes[..], if self.tampers { b"!" } else { b"" }].concat());
        }
        let prefix = last.replace('-', "_") + "-";
        let links = self.files.iter().filter(|(name, _)| name.starts_with(&prefix));
        let links = links.map(|(name, file)| {
            let metadata = if self.is_plain { "" } else { r#" data-core-metadata="true""# };
            let hash = hex::encode(Sha256::digest(&file.bytes));
            format!(r#"<a href="../files/{name}#sha256={hash}"{metadata}>{name}</a>"#)
        });
        Some(String::from_iter(links).into_bytes()).filter(|page| !page.is_empty())
    }
}
