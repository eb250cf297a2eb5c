//! A loopback server, which also stands in for a proxy. It dials nothing.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

/// The first name in a path says how it is answered.
///
/// | Path | Reply |
/// |---|---|
/// | `/echo` | the request's head, three bytes at a time |
/// | `/count` | the length of the request's body |
/// | `/zeros/N` | N zeros |
/// | `/to/URL` | a redirect |
/// | `/meet/N` | `met`, once N requests have arrived |
/// | `/short` | less than it announces |
/// | `/cut` | a header that is not UTF-8, one chunk, and no end |
/// | any other | the request's target |
pub struct Mock {
    pub host: String,
    arrivals: Arc<Arrivals>,
}

#[derive(Default)]
struct Arrivals {
    heads: Mutex<Vec<String>>,
    grew: Condvar,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (host, arrivals) = (listener.local_addr().unwrap().to_string(), Arc::default());
        let shared = Arc::clone(&arrivals);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let arrivals = Arc::clone(&shared);
                thread::spawn(move || answer(&socket, &arrivals));
            }
        });
        Self { host, arrivals }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    /// The head of each request so far.
    pub fn seen(&self) -> Vec<String> {
        self.arrivals.heads.lock().unwrap().clone()
    }
}

fn answer(mut socket: &TcpStream, arrivals: &Arrivals) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let received = skip_body(&mut reader, &head)?;
    arrivals.heads.lock().unwrap().push(head.clone());
    arrivals.grew.notify_all();

    let target = head.split(' ').nth(1).unwrap_or_default();
    let (route, rest) = target[1..].split_once('/').unwrap_or((&target[1..], ""));
    let body = match route {
        "echo" => {
            write!(
                socket,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n"
            )?;
            for piece in head.as_bytes().chunks(3) {
                write!(socket, "{:x}\r\n{}\r\n", piece.len(), String::from_utf8_lossy(piece))?;
            }
            return write!(socket, "0\r\n\r\n");
        }
        "zeros" => {
            write!(
                socket,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {rest}\r\n\r\n"
            )?;
            return io::copy(&mut io::repeat(0).take(rest.parse().unwrap()), &mut socket).map(drop);
        }
        "to" => {
            let headers = format!("connection: close\r\nlocation: {rest}\r\ncontent-length: 0");
            return write!(socket, "HTTP/1.1 302 Found\r\n{headers}\r\n\r\n");
        }
        "short" => return write!(socket, "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nab"),
        "cut" => {
            socket.write_all(b"HTTP/1.1 200 OK\r\nETag: \xe9 \xc3\xa9\r\n")?;
            return write!(socket, "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n");
        }
        "meet" => {
            let (heads, count) = (arrivals.heads.lock().unwrap(), rest.parse().unwrap());
            drop(arrivals.grew.wait_while(heads, |heads| heads.len() < count));
            "met".to_owned()
        }
        "count" => received.to_string(),
        _ => target.to_owned(),
    };
    let length = body.len();
    write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
}

/// Gives the body's length.
fn skip_body(reader: &mut impl BufRead, head: &str) -> io::Result<u64> {
    if !head.contains("transfer-encoding: chunked") {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let length = length.map_or(0, |length| length.parse().unwrap());
        return io::copy(&mut reader.take(length), &mut io::sink());
    }
    let mut total = 0;
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        io::copy(&mut reader.take(length + 2), &mut io::sink())?;
        match length {
            0 => return Ok(total),
            _ => total += length,
        }
    }
}
