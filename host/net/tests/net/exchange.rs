//! One request and its reply.

use std::time::Duration;

use neuron_net::{HttpErrorKind, Request};

use crate::mock::{Net, Server, get, permit, reply, whole, with_header};

#[tokio::test]
async fn a_request_arrives_as_written_and_any_status_is_a_reply() {
    let (net, server) =
        (Net::new(), Server::start(|_| reply(503, "Retry-After: 3\r\n", [0, 255])).await);
    let request =
        Request { body: whole(b"\x00data"), ..Request::new("put", server.url("/a b?q=é#part")) };
    let response = net
        .send(with_header(request, "X-Name", " zoë "), &[&server.can("http-write")])
        .await
        .unwrap();
    assert_eq!((response.status, response.body), (503, vec![0, 255]));
    assert!(response.headers.contains(&("retry-after".into(), "3".into())));
    let seen = &server.seen()[0];
    assert_eq!(
        (&*seen.method, &*seen.path, &*seen.body),
        ("PUT", "/a%20b?q=%C3%A9", &b"\x00data"[..])
    );
    assert_eq!(seen.header("x-name"), Some("zoë"));
}

#[tokio::test]
async fn the_client_frames_the_message_whatever_the_guest_says() {
    let (net, server) = (Net::new(), Server::ok().await);
    for body in ["", "abc"] {
        let mut request = Request { body: whole(body), ..Request::new("POST", server.url("/")) };
        for (name, value) in
            [("content-length", "1"), ("transfer-encoding", "chunked"), ("accept-encoding", "br")]
        {
            request = with_header(request, name, value);
        }
        net.send(request, &[&server.can("http-write")]).await.unwrap();
        let seen = server.seen().pop().unwrap();
        assert_eq!(seen.header("content-length"), Some(&*body.len().to_string()));
        assert_eq!(
            (seen.header("transfer-encoding"), seen.header("accept-encoding")),
            (None, Some("gzip"))
        );
    }
    net.send(with_header(get(server.url("/")), "range", "bytes=0-1"), &[&server.can("http")])
        .await
        .unwrap();
    assert_eq!(server.seen()[2].header("accept-encoding"), Some("identity"));
}

#[tokio::test]
async fn calls_share_a_connection_but_no_cookie() {
    let (net, server) =
        (Net::new(), Server::start(|_| reply(200, "set-cookie: a=b\r\n", "ok")).await);
    for _ in 0..20 {
        net.send(get(server.url("/")), &[&server.can("http")]).await.unwrap();
    }
    assert_eq!(server.connections(), 1);
    assert!(server.seen().iter().all(|seen| seen.header("cookie").is_none()));
}

#[tokio::test]
async fn the_timeout_covers_a_body_that_stalls_and_the_host_is_on_record() {
    let (net, server) = (
        Net::new(),
        Server::start(|_| b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nab".to_vec()).await,
    );
    let permissions = permit(&[&server.can("http")]);
    let request = Request { timeout: Some(Duration::from_millis(300)), ..get(server.url("/")) };
    let error = net.send_under(request, &permissions).await.unwrap_err();
    assert_eq!(error.kind, HttpErrorKind::Timeout);
    assert_eq!(permissions.touched()[0].to_string(), format!("GET {}", server.host()));
}

#[tokio::test]
async fn network_errors_name_the_host_and_cause_but_not_the_query() {
    let (net, server) = (Net::new(), Server::start(|_| b"nonsense\r\n\r\n".to_vec()).await);
    let error =
        net.send(get("http://missing.test/?private"), &["http:missing.test"]).await.unwrap_err();
    assert_eq!(error.error.message, "the request to `missing.test` failed: no such name");
    let error = net.send(get(server.url("/?private")), &[&server.can("http")]).await.unwrap_err();
    assert_eq!(error.kind, HttpErrorKind::Network);
    assert!(!error.error.message.contains("private"), "{error}");
}

#[tokio::test]
async fn https_never_falls_back_to_clear_text() {
    let (net, server) = (Net::new(), Server::ok().await);
    let error = net
        .send(get(format!("https://{}/", server.host())), &[&server.can("http")])
        .await
        .unwrap_err();
    assert_eq!(error.kind, HttpErrorKind::Network);
    assert_eq!((server.connections(), server.seen().len()), (1, 0), "{error}");
}

#[tokio::test]
async fn a_dry_run_sends_reads_only() {
    let (net, server) = (Net::new(), Server::ok().await);
    let permissions = permit(&[&server.can("http-write")]).dry_run(true);
    let send = |method| net.send_under(Request::new(method, server.url("/")), &permissions);
    assert_eq!(send("DELETE").await.unwrap_err().kind, HttpErrorKind::Refused);
    send("GET").await.unwrap();
    assert_eq!((server.seen().len(), permissions.touched().len()), (1, 1));
}
