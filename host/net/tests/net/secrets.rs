//! Where a secret goes, and that it never comes back.

use std::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use neuron_net::{HttpError, HttpErrorKind, Request};

use crate::mock::{
    Net, Response, Server, chunked, get, gzip, gzipped, hosts, permit, reply, whole, with_header,
};

const VALUE: &str = "Tk/9+f<A>\"z&q 7?~x";

fn authorized(url: String) -> Request {
    let placeholder = permit(&["secret:token"]).placeholder("token").unwrap();
    with_header(get(url), "x-key", &format!("Bearer {placeholder}!"))
}

/// Binds the secret to `server`, and sends it there.
async fn send_to(server: &Server, also: &[&str]) -> Result<Response, HttpError> {
    let net = Net::new();
    net.secrets.set("token", VALUE, &hosts(&[&server.host()])).unwrap();
    net.send(authorized(server.url("/")), &[&[&server.can("http"), "secret:token"], also].concat())
        .await
}

#[tokio::test]
async fn a_running_client_follows_the_store() {
    let (net, server) = (Net::new(), Server::ok().await);
    let send = async || {
        net.send(authorized(server.url("/")), &[&server.can("http"), "secret:token"]).await
    };
    assert!(send().await.unwrap_err().error.hint.unwrap().contains("neuron secret set token"));
    for value in ["first", "again"] {
        net.secrets
            .set("token", &format!("\u{feff}{value}\r\n"), &hosts(&[&server.host()]))
            .unwrap();
        send().await.unwrap();
        assert_eq!(
            server.seen().pop().unwrap().header("x-key"),
            Some(&*format!("Bearer {value}!"))
        );
    }
    net.secrets.remove("token").unwrap();
    assert_eq!(send().await.unwrap_err().kind, HttpErrorKind::Refused);
}

#[tokio::test]
async fn a_secret_goes_only_in_headers_to_its_hosts_for_a_neuron_that_declares_it() {
    let (net, own, other) = (Net::new(), Server::ok().await, Server::ok().await);
    net.secrets.set("token", VALUE, &hosts(&[&own.host()])).unwrap();
    let elsewhere =
        net.send(authorized(other.url("/")), &[&other.can("http"), "secret:token"]).await;
    let undeclared = net.send(authorized(own.url("/")), &[&own.can("http")]).await;
    assert_eq!(
        [elsewhere.unwrap_err().kind, undeclared.unwrap_err().kind],
        [HttpErrorKind::Refused; 2]
    );
    assert_eq!(own.connections() + other.connections(), 0);

    let placeholder = permit(&["secret:token"]).placeholder("token").unwrap();
    let request = Request {
        body: whole(&placeholder),
        ..Request::new("POST", own.url(&format!("/?{placeholder}")))
    };
    net.send(request, &[&own.can("http-write"), "secret:token"]).await.unwrap();
    assert_eq!(
        (&own.seen()[0].path, &own.seen()[0].body[..]),
        (&format!("/?{placeholder}"), placeholder.as_bytes())
    );
}

#[tokio::test]
async fn clear_text_needs_loopback_or_a_named_port() {
    let (net, server) = (Net::new(), Server::ok().await);
    for host in ["missing.test", "missing.test:443"] {
        net.secrets.set("token", VALUE, &hosts(&[host])).unwrap();
        let error = net
            .send(authorized(format!("http://{host}/")), &[&format!("http:{host}"), "secret:token"])
            .await;
        assert!(error.unwrap_err().error.message.contains("clear text"), "{host}");
    }
    assert_eq!(net.resolver.lookups.load(Ordering::SeqCst), 0);
    let host = format!("app.test:{}", server.port);
    net.secrets.set("token", VALUE, &hosts(&[&host])).unwrap();
    net.send(
        authorized(format!("http://{host}/")),
        &[&format!("http:{host}"), &server.can("http"), "secret:token"],
    )
    .await
    .unwrap();
}

#[tokio::test]
async fn a_secret_follows_a_redirect_only_within_its_origin() {
    let staying = Server::redirecting(302, "/next".into()).await;
    send_to(&staying, &[]).await.unwrap();
    assert_eq!(staying.seen()[1].header("x-key"), Some(&*format!("Bearer {VALUE}!")));

    let other = Server::ok().await;
    send_to(&Server::redirecting(307, other.url("/next")).await, &[&other.can("http")])
        .await
        .unwrap();
    assert_eq!(other.seen()[0].header("x-key"), None);

    let reflecting =
        Server::redirecting(302, other.url(&format!("/?key={}", hex::encode(VALUE)))).await;
    assert_eq!(
        send_to(&reflecting, &[&other.can("http")]).await.unwrap_err().kind,
        HttpErrorKind::Refused
    );
    assert_eq!(other.seen().len(), 1);
}

#[tokio::test]
async fn the_value_is_scrubbed_in_its_common_spellings() {
    let spellings = [
        VALUE.to_owned(),
        VALUE.to_uppercase(),
        hex::encode(VALUE),
        STANDARD.encode(VALUE),
        URL_SAFE.encode(VALUE),
        "Tk%2F9%2Bf%3CA%3E%22z%26q%207%3F~x".to_owned(),
        "Tk%2f9%2bf%3cA%3e%22z%26q+7%3f%7ex".to_owned(),
        r#"Tk/9+f<A>\"z&q 7?~x"#.to_owned(),
        r#"Tk\/9+f<A>\"z&q 7?~x"#.to_owned(),
        r#"Tk/9+f\u003cA\u003e\"z\u0026q 7?~x"#.to_owned(),
        "Tk/9+f&lt;A&gt;&quot;z&amp;q 7?~x".to_owned(),
    ];
    for spelling in spellings {
        let text = format!("({spelling})");
        let server =
            Server::start(move |_| reply(401, &format!("x-echo: {text}\r\n"), &text)).await;
        let response = send_to(&server, &[]).await.unwrap();
        assert_eq!(response.body, b"([secret])", "{spelling}");
        assert_eq!(response.headers, [("x-echo".into(), "([secret])".into())], "{spelling}");
    }
    for prefix in ["Bearer ", "Bearer: ", "Bearer = "] {
        let server = Server::start(move |_| {
            gzipped(STANDARD.encode(format!("{prefix}{VALUE} and more")).as_bytes())
        })
        .await;
        let body = String::from_utf8(send_to(&server, &[]).await.unwrap().body).unwrap();
        assert!(body.contains("[secret]"), "{body}");
    }
}

#[tokio::test]
async fn a_value_that_a_server_kept_is_scrubbed_for_other_neurons_and_overlaps_leave_nothing() {
    let (net, server) =
        (Net::new(), Server::start(|_| reply(200, "", "<abcdefghij> abcdef")).await);
    net.secrets.set("short", "abcdef", &hosts(&[&server.host()])).unwrap();
    net.secrets.set("long", "cdefghij", &hosts(&[&server.host()])).unwrap();
    assert_eq!(
        net.send(get(server.url("/")), &[&server.can("http")]).await.unwrap().body,
        b"<[secret]> [secret]"
    );
}

#[tokio::test]
async fn errors_and_unreadable_replies_give_nothing_away() {
    let scheme = format!("a{}", hex::encode(VALUE));
    let error =
        send_to(&Server::redirecting(302, format!("{scheme}://x/")).await, &[]).await.unwrap_err();
    assert!(!format!("{error:?}").contains(&scheme[1..12]), "{error}");

    let server = Server::start(|_| reply(200, "content-encoding: br\r\n", "opaque")).await;
    assert_eq!(send_to(&server, &[]).await.unwrap_err().kind, HttpErrorKind::Network);
}

#[tokio::test]
async fn a_guest_cannot_have_a_reply_cut_into_pieces_of_a_secret() {
    let (net, server) = (Net::new(), Server::ok().await);
    net.secrets.set("token", VALUE, &hosts(&[&server.host()])).unwrap();
    // Without the secret too, since its host may have kept it from another call.
    let send = async |range| {
        net.send(with_header(get(server.url("/")), "range", range), &[&server.can("http")]).await
    };
    for range in ["bytes=0-3", "BYTES=-3"] {
        assert_eq!(send(range).await.unwrap_err().kind, HttpErrorKind::Refused);
    }
    assert!(server.seen().is_empty());
    send("items=0-9").await.unwrap();
}

#[tokio::test]
async fn a_secret_is_scrubbed_wherever_the_reply_is_cut() {
    let spellings = [VALUE.to_owned(), hex::encode(VALUE), STANDARD.encode(VALUE)];
    let (mut random, long) = (fastrand::Rng::with_seed(7), "-".repeat(150));
    for round in 0..60 {
        let (mut sent, mut expected) = (String::new(), String::new());
        for _ in 0..random.usize(1..8) {
            let between = random.choice(["", "|", "\n", "|Tk/9+f|", &long]).unwrap();
            sent += &(between.to_owned() + random.choice(&spellings).unwrap() + ";");
            expected += &(between.to_owned() + "[secret];");
        }
        let (header, wire) = match round % 3 {
            0 => ("content-encoding: gzip\r\n", sent.as_bytes().chunks(7).flat_map(gzip).collect()),
            _ => ("", sent.into_bytes()),
        };
        let answer = chunked(header, wire.chunks(round / 2 + 1));
        let server = Server::start(move |_| answer.clone()).await;
        let body = send_to(&server, &[]).await.unwrap().body;
        assert_eq!(String::from_utf8(body).unwrap(), expected, "round {round}");
    }
}

#[tokio::test]
async fn how_a_reply_is_cut_says_nothing_about_a_guess_at_the_secret() {
    let mut cuts = Vec::new();
    for guess in [&VALUE[..9], "123456789"] {
        let text = format!("event\n{}{guess}", "-".repeat(200));
        let answer = chunked("", text.as_bytes().chunks(6));
        let (net, server) = (Net::new(), Server::start(move |_| answer.clone()).await);
        net.secrets.set("token", VALUE, &hosts(&[&server.host()])).unwrap();
        let permissions = permit(&[&server.can("http")]);
        let mut body = net.client.send(get(server.url("/")), &permissions).await.unwrap().body;
        assert_eq!(body.next().await.unwrap().unwrap(), b"event\n");
        let mut lengths = Vec::new();
        while let Some(piece) = body.next().await.unwrap() {
            lengths.push(piece.len());
        }
        cuts.push(lengths);
    }
    assert_eq!(cuts[0], cuts[1]);
}

#[tokio::test]
async fn a_reply_that_breaks_off_inside_a_secret_shows_none_of_it() {
    let cut_off = format!(
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nb\r\na\n{}\r\nzz\r\n",
        &VALUE[..9]
    );
    let (net, server) = (Net::new(), Server::start(move |_| cut_off.clone().into()).await);
    net.secrets.set("token", VALUE, &hosts(&[&server.host()])).unwrap();
    let permissions = permit(&[&server.can("http")]);
    let mut body = net.client.send(get(server.url("/")), &permissions).await.unwrap().body;
    assert_eq!(body.next().await.unwrap().unwrap(), b"a\n");
    assert_eq!(body.next().await.unwrap_err().kind, HttpErrorKind::Network);
    assert_eq!(body.next().await.unwrap(), None);
}

#[tokio::test]
async fn a_length_is_given_only_when_it_is_that_of_the_scrubbed_body() {
    let large = "-".repeat(100_000) + VALUE;
    for (body, length) in [("clean", Some("5")), (VALUE, None), (&large, None)] {
        let answer = reply(200, "", body);
        let response = send_to(&Server::start(move |_| answer.clone()).await, &[]).await.unwrap();
        assert_eq!(response.header("content-length"), length);
        assert_eq!(response.body, body.replace(VALUE, "[secret]").as_bytes());
    }
}

#[tokio::test]
async fn a_guest_that_handles_redirects_and_encodings_itself_sees_no_secret() {
    let server = Server::start(|seen| match seen.path.as_str() {
        "/moved" => reply(302, &format!("location: /?{}\r\n", hex::encode(VALUE)), ""),
        "/gzip" => gzipped(VALUE.as_bytes()),
        "/twice" => reply(200, "content-encoding: gzip, gzip\r\n", gzip(&gzip(VALUE.as_bytes()))),
        _ => {
            let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: gzip, chunked\r\n\r\n";
            format!("{head}1\r\nx\r\n0\r\n\r\n").into()
        }
    })
    .await;
    let net = Net::new();
    net.secrets.set("token", VALUE, &hosts(&[&server.host()])).unwrap();
    let send = async |path| {
        let request = with_header(get(server.url(path)), "accept-encoding", "br, gzip");
        let request = Request { follow_redirects: false, decompress: false, ..request };
        net.send(request, &[&server.can("http")]).await
    };
    assert_eq!(send("/moved").await.unwrap().header("location"), Some("/?[secret]"));
    assert_eq!(server.seen()[0].header("accept-encoding"), Some("identity"));
    let decoded = send("/gzip").await.unwrap();
    assert_eq!((decoded.header("content-encoding"), &*decoded.body), (None, &b"[secret]"[..]));
    for path in ["/twice", "/transfer"] {
        assert!(send(path).await.unwrap_err().error.message.contains("cannot be searched"));
    }
}
