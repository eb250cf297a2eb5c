//! A loopback server, a fake resolver, and a client set up with both.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use neuron_core::{HostPattern, Key};
use neuron_net::{
    Client, HttpError, Lookup, Permissions, Proxies, Request, RequestBody, Resolver, Secrets,
};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub fn key() -> Key {
    Key::new([7; 32])
}

/// A request as the server received it.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

pub struct Server {
    pub port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
    connections: Arc<AtomicUsize>,
}

impl Server {
    /// `answer` gives the reply's bytes as they go on the wire.
    pub async fn start(answer: impl Fn(&Seen) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            port: listener.local_addr().unwrap().port(),
            seen: Arc::default(),
            connections: Arc::default(),
        };
        let (answer, seen, connections) =
            (Arc::new(answer), server.seen.clone(), server.connections.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::SeqCst);
                let (answer, seen, mut stream) =
                    (answer.clone(), seen.clone(), BufReader::new(stream));
                tokio::spawn(async move {
                    while let Some(request) = receive(&mut stream).await {
                        seen.lock().push(request.clone());
                        let _ = stream.write_all(&answer(&request)).await;
                    }
                });
            }
        });
        server
    }

    pub async fn ok() -> Self {
        Self::start(|_| reply(200, "", "ok")).await
    }

    pub async fn redirecting(status: u16, to: String) -> Self {
        Self::start(move |seen| match seen.path.as_str() {
            "/" => reply(status, &format!("location: {to}\r\n"), ""),
            _ => reply(200, "", "arrived"),
        })
        .await
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host())
    }

    pub fn can(&self, kind: &str) -> String {
        format!("{kind}:{}", self.host())
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

async fn receive(stream: &mut BufReader<TcpStream>) -> Option<Seen> {
    if !stream.fill_buf().await.ok()?.first()?.is_ascii_uppercase() {
        return None;
    }
    let mut lines = (&mut *stream).lines();
    let first = lines.next_line().await.ok()??;
    let mut first = first.split(' ').map(str::to_owned);
    let mut seen =
        Seen { method: first.next()?, path: first.next()?, headers: Vec::new(), body: Vec::new() };
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        seen.headers.push((name.to_owned(), value.to_owned()));
    }
    seen.body = vec![0; seen.header("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut seen.body).await.ok()?;
    Some(seen)
}

pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let head = format!("HTTP/1.1 {status} Mock\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub fn gzip(body: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, body).unwrap();
    encoder.finish().unwrap()
}

pub fn gzipped(body: &[u8]) -> Vec<u8> {
    reply(200, "content-encoding: gzip\r\n", gzip(body))
}

/// A reply whose pieces reach the client one by one.
pub fn chunked<'a>(headers: &str, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 200 Mock\r\ntransfer-encoding: chunked\r\n{headers}\r\n");
    let framed = pieces
        .into_iter()
        .chain([&b""[..]])
        .flat_map(|piece| [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
    head.bytes().chain(framed).collect()
}

/// Resolves a name to loopback or to nothing, so that no test can leave this machine. The one
/// exception, `inner.test`, leads to a documentation address that no test permits.
#[derive(Default)]
pub struct FakeResolver {
    pub lookups: AtomicUsize,
}

impl Resolver for FakeResolver {
    fn lookup(&self, name: &str) -> Lookup {
        self.lookups.fetch_add(1, Ordering::SeqCst);
        let answer: std::io::Result<Vec<IpAddr>> = match name {
            "missing.test" => Err(std::io::Error::other("no such name")),
            "inner.test" => Ok(vec!["192.0.2.1".parse().unwrap()]),
            "mapped.test" => Ok(vec!["::ffff:127.0.0.1".parse().unwrap()]),
            _ => Ok(vec!["127.0.0.1".parse().unwrap()]),
        };
        Box::pin(async { answer })
    }
}

pub struct Net {
    pub client: Client,
    pub resolver: Arc<FakeResolver>,
    /// Opened apart from the client's, as another process would.
    pub secrets: Secrets,
    _dir: TempDir,
}

impl Net {
    pub fn new() -> Self {
        Self::behind(&[])
    }

    /// With these proxy variables, whatever this machine's are.
    pub fn behind(variables: &[(&str, &str)]) -> Self {
        let proxies = Proxies::from_variables(|name| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
        });
        let (dir, resolver) = (TempDir::new().unwrap(), Arc::new(FakeResolver::default()));
        let open = || Secrets::new(dir.path().join("secrets"), key());
        Self {
            client: Client::with_network(Arc::new(open()), resolver.clone(), proxies),
            resolver,
            secrets: open(),
            _dir: dir,
        }
    }

    pub async fn send(
        &self,
        request: Request,
        capabilities: &[&str],
    ) -> Result<Response, HttpError> {
        self.send_under(request, &permit(capabilities)).await
    }

    pub async fn send_under(
        &self,
        request: Request,
        permissions: &Permissions,
    ) -> Result<Response, HttpError> {
        let mut reply = self.client.send(request, permissions).await?;
        let mut body = Vec::new();
        while let Some(piece) = reply.body.next().await? {
            body.extend(piece);
        }
        Ok(Response { status: reply.status, headers: reply.headers, body })
    }
}

/// A reply that was read to its end.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

pub fn whole(body: impl AsRef<[u8]>) -> RequestBody {
    RequestBody::Whole(body.as_ref().to_vec())
}

pub fn permit(capabilities: &[&str]) -> Permissions {
    Permissions::new(&capabilities.iter().map(|line| line.parse().unwrap()).collect::<Vec<_>>())
}

pub fn hosts(hosts: &[&str]) -> Vec<HostPattern> {
    hosts.iter().map(|host| host.parse().unwrap()).collect()
}

pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

pub fn with_header(mut request: Request, name: &str, value: &str) -> Request {
    request.headers.push((name.to_owned(), value.to_owned()));
    request
}
