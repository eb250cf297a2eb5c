//! Bodies that pass in pieces, and their encodings.

use std::time::Duration;

use neuron_net::{HttpErrorKind, Request, RequestBody};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::mock::{Net, Server, chunked, get, gzip, gzipped, permit, reply, with_header};

const MIB: usize = 1 << 20;
/// Far more than the buffers of a loopback connection hold.
const LARGE_MIB: usize = 96;
/// How long a writer must be stuck to count as held back. A busy machine can only end it sooner.
const STUCK: Duration = Duration::from_millis(200);

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    (listener, host)
}

fn streamed(url: String, length: Option<u64>) -> (Request, mpsc::Sender<Vec<u8>>) {
    let (sender, pieces) = mpsc::channel(4);
    (Request { body: RequestBody::Streamed { length, pieces }, ..Request::new("PUT", url) }, sender)
}

#[tokio::test]
async fn a_server_sends_only_as_fast_as_the_reply_is_read() {
    let (net, (listener, host)) = (Net::new(), listen().await);
    let permissions = permit(&[&format!("http:{host}")]);
    let accept = async {
        let mut socket = listener.accept().await.unwrap().0;
        socket.read_u8().await.unwrap();
        let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", LARGE_MIB * MIB);
        socket.write_all(head.as_bytes()).await.unwrap();
        socket
    };
    let (response, mut socket) =
        tokio::join!(net.client.send(get(format!("http://{host}/")), &permissions), accept);
    let (mut body, zeros) = (response.unwrap().body, vec![0; LARGE_MIB * MIB]);
    let mut unsent = &zeros[..];
    while timeout(STUCK, socket.write_buf(&mut unsent)).await.is_ok() {
        assert!(!unsent.is_empty(), "the client took it all without being asked");
    }
    let read = async {
        let mut length = 0;
        while let Some(piece) = body.next().await.unwrap() {
            length += piece.len();
        }
        length
    };
    assert_eq!(tokio::join!(read, socket.write_all(unsent)).0, zeros.len());
}

#[tokio::test]
async fn a_body_is_taken_only_as_fast_as_the_server_reads() {
    let (net, (_listener, host)) = (Net::new(), listen().await);
    let (request, body) = streamed(format!("http://{host}/"), None);
    let write = async {
        for _ in 0..LARGE_MIB {
            if timeout(STUCK, body.send(vec![0; MIB])).await.is_err() {
                return true;
            }
        }
        false
    };
    let capability = format!("http-write:{host}");
    let send = async { net.send(request, &[&capability]).await };
    tokio::select! {
        ended = send => panic!("{ended:?}"),
        held_back = write => assert!(held_back),
    }
}

#[tokio::test]
async fn a_streamed_body_is_framed_and_one_that_is_broken_off_never_looks_whole() {
    for (length, ends, expected) in [
        (Some(5), true, "content-length: 5"),
        (None, true, "\r\n\r\n2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n"),
        (None, false, "0\r\n\r\n"),
    ] {
        let (net, (listener, host)) = (Net::new(), listen().await);
        let (request, body) = streamed(format!("http://{host}/"), length);
        for piece in ["ab", "cde"].into_iter().chain(ends.then_some("")) {
            body.send(piece.into()).await.unwrap();
        }
        drop(body);
        let serve = async {
            let (mut socket, mut received) = (listener.accept().await.unwrap().0, Vec::new());
            let is_whole =
                |bytes: &[u8]| bytes.ends_with(b"abcde") || bytes.ends_with(b"\n0\r\n\r\n");
            while socket.read_buf(&mut received).await.is_ok_and(|read| read > 0) {
                if is_whole(&received) {
                    socket.write_all(&reply(200, "connection: close\r\n", "")).await.unwrap();
                }
            }
            String::from_utf8(received).unwrap()
        };
        let capability = format!("http-write:{host}");
        let (response, received) =
            tokio::join!(async { net.send(request, &[&capability]).await }, serve);
        assert_eq!((response.is_ok(), received.contains(expected)), (ends, ends), "{received}");
    }
}

#[tokio::test]
async fn a_streamed_body_needs_http_write_and_is_not_sent_twice() {
    let (net, server) = (Net::new(), Server::redirecting(307, "/next".into()).await);
    let (request, _body) = streamed(server.url("/"), None);
    let disguised = Request { method: "GET".into(), ..request };
    let refused = net.send(disguised, &[&server.can("http")]).await.unwrap_err();
    assert_eq!((refused.kind, server.connections()), (HttpErrorKind::Refused, 0));

    let (request, body) = streamed(server.url("/"), Some(2));
    body.send("ab".into()).await.unwrap();
    let failed = net.send(request, &[&server.can("http-write")]).await.unwrap_err();
    assert!(failed.error.message.contains("asks for the body again"), "{failed}");
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn every_member_of_a_gzip_reply_is_decoded_under_either_name() {
    let long = "long ".repeat(50_000);
    let members =
        [gzip(b"one "), gzip(b""), gzip(long.as_bytes()), vec![0; 9], gzip(b"end")].concat();
    for (name, cut) in [("gzip", 1), ("x-gzip", 13), ("GZip", MIB), ("identity, gzip", 4096)] {
        let answer = chunked(&format!("content-encoding: {name}\r\n"), members.chunks(cut));
        let server = Server::start(move |_| answer.clone()).await;
        let response = Net::new().send(get(server.url("/")), &[&server.can("http")]).await.unwrap();
        assert!(response.body == format!("one {long}end").as_bytes(), "{name}");
        assert_eq!(response.header("content-encoding"), None);
    }
}

#[tokio::test]
async fn damaged_gzip_is_an_error_and_never_a_shorter_body() {
    let member = gzip(b"some text");
    let mut wrong_sum = member.clone();
    wrong_sum[member.len() - 6] ^= 1;
    let cut_short = (1..member.len()).map(|length| [&member[..], &member[..length]].concat());
    for damaged in cut_short.chain([wrong_sum, [&member[..], b"and then plain text"].concat()]) {
        let server =
            Server::start(move |_| reply(200, "content-encoding: gzip\r\n", &damaged)).await;
        let failed = Net::new().send(get(server.url("/")), &[&server.can("http")]).await;
        assert!(failed.unwrap_err().error.message.contains("not valid gzip"));
    }
}

#[tokio::test]
async fn a_reply_that_inflates_a_thousandfold_still_comes_in_small_pieces() {
    let answer = gzipped(&vec![0; 16 * MIB]);
    let (net, server) = (Net::new(), Server::start(move |_| answer.clone()).await);
    let permissions = permit(&[&server.can("http")]);
    let mut body = net.client.send(get(server.url("/")), &permissions).await.unwrap().body;
    let mut length = 0;
    while let Some(piece) = body.next().await.unwrap() {
        assert!(piece.len() <= 256 << 10, "{}", piece.len());
        length += piece.len();
    }
    assert_eq!(length, 16 * MIB);
}

#[tokio::test]
async fn a_guest_may_follow_redirects_and_decode_by_itself() {
    let headers = "location: /next\r\ncontent-encoding: gzip\r\n";
    let (net, server) = (Net::new(), Server::start(|_| reply(302, headers, gzip(b"moved"))).await);
    let request = with_header(get(server.url("/")), "accept-encoding", "br, gzip");
    let request = Request { follow_redirects: false, decompress: false, ..request };
    let response = net.send(request, &[&server.can("http")]).await.unwrap();
    assert_eq!((response.status, response.header("content-encoding")), (302, Some("gzip")));
    assert_eq!(response.body, gzip(b"moved"));
    let [seen] = &server.seen()[..] else { panic!("the redirect was followed") };
    assert_eq!(seen.header("accept-encoding"), Some("br, gzip"));
}
