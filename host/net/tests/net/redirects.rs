//! Every hop is judged as the first was.

use neuron_net::{HttpErrorKind, MAX_REDIRECTS, Request};

use crate::mock::{Net, Server, get, permit, whole, with_header};

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_allowlist() {
    let (net, second) = (Net::new(), Server::ok().await);
    let first = Server::redirecting(302, second.url("/next")).await;
    let error = net.send(get(first.url("/")), &[&first.can("http")]).await.unwrap_err();
    assert_eq!(error.kind, HttpErrorKind::Refused);
    assert!(
        error.error.message.contains(&first.host()) && error.error.message.contains(&second.host()),
        "{error}"
    );
    assert_eq!(second.connections(), 0);

    let permissions = permit(&[&first.can("http"), &second.can("http")]);
    assert_eq!(net.send_under(get(first.url("/")), &permissions).await.unwrap().body, b"ok");
    assert_eq!(permissions.touched().len(), 2);
}

#[tokio::test]
async fn a_redirect_meets_the_address_and_scheme_rules() {
    let (net, inner) = (Net::new(), Server::ok().await);
    for target in [format!("http://app.test:{}/", inner.port), "file:///tmp/a".to_owned()] {
        let first = Server::redirecting(301, target).await;
        let error = net
            .send(
                get(first.url("/")),
                &[&first.can("http"), &format!("http:app.test:{}", inner.port)],
            )
            .await;
        assert_eq!(error.unwrap_err().kind, HttpErrorKind::Refused);
    }
    assert_eq!(inner.connections(), 0);
}

#[tokio::test]
async fn a_post_stays_a_post_only_under_307_and_308_and_http_write() {
    let net = Net::new();
    for (status, stays) in [(301, false), (302, false), (303, false), (307, true), (308, true)] {
        let second = Server::ok().await;
        let first = Server::redirecting(status, second.url("/next")).await;
        let post = || Request { body: whole(b"data"), ..Request::new("POST", first.url("/")) };
        let read_only = net.send(post(), &[&first.can("http-write"), &second.can("http")]).await;
        assert_eq!(read_only.is_err(), stays, "{status}");
        net.send(post(), &[&first.can("http-write"), &second.can("http-write")]).await.unwrap();
        let seen = &second.seen()[0];
        assert_eq!(
            (&*seen.method, &*seen.body),
            if stays { ("POST", &b"data"[..]) } else { ("GET", &b""[..]) }
        );
    }
}

#[tokio::test]
async fn credentials_stay_at_their_origin() {
    let (net, second) = (Net::new(), Server::ok().await);
    let first = Server::redirecting(307, second.url("/next")).await;
    let request = with_header(
        with_header(get(first.url("/")), "cookie", "a=b"),
        "authorization",
        "Basic YTpi",
    );
    net.send(
        with_header(request, "accept", "text/csv"),
        &[&first.can("http"), &second.can("http")],
    )
    .await
    .unwrap();
    let seen = &second.seen()[0];
    assert_eq!(
        (seen.header("cookie"), seen.header("authorization"), seen.header("accept")),
        (None, None, Some("text/csv"))
    );
}

#[tokio::test]
async fn a_loop_of_redirects_ends() {
    let (net, server) = (Net::new(), Server::redirecting(302, "/".into()).await);
    let error = net.send(get(server.url("/")), &[&server.can("http")]).await.unwrap_err();
    assert_eq!((error.kind, server.seen().len()), (HttpErrorKind::Network, MAX_REDIRECTS + 1));
}
