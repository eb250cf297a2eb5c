//! The operator's proxy settings, against a mock proxy that answers by itself and dials nothing.
//!
//! `missing.test` stands for an outside name on a network where only the proxy resolves those.

use std::sync::atomic::Ordering;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use neuron_core::ErrorClass;
use neuron_net::{HttpErrorKind, Proxies};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::mock::{Net, Server, get, reply};

const OUTSIDE: &str = "http:missing.test";

#[tokio::test]
async fn each_scheme_uses_its_own_variable_or_else_all_proxy() {
    let (proxy, unused) = (Server::ok().await, Server::ok().await);
    // The proxy's name leads to loopback, which no capability names.
    let (named, other) = (format!("proxy.test:{}", proxy.port), unused.url(""));
    for (variables, url, asked) in [
        ([("HTTP_PROXY", &*named), ("HTTPS_PROXY", &other)], "http", "GET http://missing.test/a"),
        ([("http_proxy", &named), ("HTTP_PROXY", &other)], "http", "GET http://missing.test/a"),
        ([("ALL_PROXY", &named), ("HTTP_PROXY", "")], "http", "GET http://missing.test/a"),
        ([("HTTPS_PROXY", &named), ("ALL_PROXY", &other)], "https", "CONNECT missing.test:443"),
    ] {
        let net = Net::behind(&variables);
        let response = net.send(get(format!("{url}://missing.test/a")), &[OUTSIDE]).await;
        // The mock speaks no TLS inside its tunnel.
        assert_eq!(response.is_ok(), url == "http", "{response:?}");
        let seen = proxy.seen().pop().unwrap();
        assert_eq!(format!("{} {}", seen.method, seen.path), asked);
    }
    assert_eq!((proxy.seen().len(), unused.connections()), (4, 0));
}

#[tokio::test]
async fn no_proxy_exempts_domains_with_their_subdomains() {
    let proxy = Server::ok().await;
    for (exceptions, is_proxied) in [
        ("*", false),
        ("missing.test", false),
        ("a.example, .TEST", false),
        ("*.test", false),
        ("missing.test:80", false),
        ("missing.test:81", true),
        ("sing.test,10.0.0.0/8,::1,[::1]:80,,", true),
    ] {
        let net = Net::behind(&[("HTTP_PROXY", &proxy.url("")), ("NO_PROXY", exceptions)]);
        let response = net.send(get("http://missing.test/"), &[OUTSIDE]).await;
        assert_eq!(response.is_ok(), is_proxied, "{exceptions}: {response:?}");
    }
}

#[test]
fn no_proxy_exempts_addresses_and_networks() {
    // A broken setting shows whether it would be used, and nothing is sent.
    let proxies = Proxies::from_variables(|name| match name {
        "ALL_PROXY" => Some("ftp://broken".into()),
        "NO_PROXY" => Some("192.0.2.0/25 2001:db8::1,[2001:db8::2]:81".into()),
        _ => None,
    });
    for (host, is_exempt) in [
        ("192.0.2.7", true),
        ("192.0.2.200", false),
        ("[2001:db8::1]", true),
        ("[2001:db8::2]:81", true),
        ("[2001:db8::2]", false),
        ("localhost", true),
    ] {
        let url = format!("http://{host}/").parse().unwrap();
        assert_eq!(proxies.client_for(&url).is_ok(), is_exempt, "{host}");
    }
}

#[tokio::test]
async fn the_allowlist_and_the_address_rules_hold_behind_a_proxy() {
    let proxy = Server::start(|_| reply(302, "location: http://other.test/\r\n", "")).await;
    let net = Net::behind(&[("ALL_PROXY", &proxy.url(""))]);
    for (url, capability) in
        [("missing.test", "http:other.test"), ("inner.test", "http:inner.test")]
    {
        let refused = net.send(get(format!("http://{url}/")), &[capability]).await.unwrap_err();
        assert_eq!(refused.kind, HttpErrorKind::Refused, "{refused}");
    }
    assert_eq!(proxy.connections(), 0);
    let refused = net.send(get("http://missing.test/"), &[OUTSIDE]).await.unwrap_err();
    assert!(refused.error.message.contains("covers `other.test`"), "{refused}");
    assert_eq!(proxy.seen().len(), 1);
}

#[tokio::test]
async fn this_machine_is_never_reached_through_the_proxy() {
    let (proxy, server) = (Server::ok().await, Server::ok().await);
    let net = Net::behind(&[("ALL_PROXY", &proxy.url(""))]);
    for name in ["127.0.0.1", "app.test", "app.localhost"] {
        let host = format!("{name}:{}", server.port);
        let (url, own) = (format!("http://{host}/"), format!("http:{host}"));
        assert_eq!(net.send(get(&url), &[&own]).await.is_ok(), name == "127.0.0.1");
        net.send(get(&url), &[&own, &server.can("http")]).await.unwrap();
    }
    assert_eq!(proxy.connections(), 0);
}

#[tokio::test]
async fn a_name_that_only_the_proxy_knows_is_looked_up_once() {
    let proxy = Server::ok().await;
    let net = Net::behind(&[("HTTP_PROXY", &proxy.url(""))]);
    for _ in 0..3 {
        net.send(get("http://missing.test/"), &[OUTSIDE]).await.unwrap();
    }
    assert_eq!(net.resolver.lookups.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn the_proxys_password_reaches_the_proxy_and_not_the_guest() {
    let proxy =
        Server::start(|seen| reply(403, "", seen.header("proxy-authorization").unwrap())).await;
    let net =
        Net::behind(&[("HTTP_PROXY", &format!("http://ada:open%20sesame1@{}", proxy.host()))]);
    let response = net.send(get("http://missing.test/"), &[OUTSIDE]).await.unwrap();
    let sent = format!("Basic {}", BASE64_STANDARD.encode("ada:open sesame1"));
    assert_eq!(proxy.seen()[0].header("proxy-authorization"), Some(&*sent));
    assert_eq!(response.body, b"Basic [secret]==");
}

#[tokio::test]
async fn a_setting_that_is_no_proxy_fails_the_request_and_is_named_but_not_quoted() {
    let net = Net::behind(&[("HTTP_PROXY", "gopher://ada:sesame@proxy.test")]);
    let failed = net.send(get("http://missing.test/"), &[OUTSIDE]).await.unwrap_err().error;
    assert_eq!(failed.class, ErrorClass::Host);
    assert!(failed.message.contains("`HTTP_PROXY`") && !format!("{failed:?}").contains("sesame"));
    assert_eq!(net.resolver.lookups.load(Ordering::SeqCst), 0);
}

/// Accepts SOCKS 5 connections, and answers each request with the name that it was asked to dial.
async fn socks_proxy() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("socks5h://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let (mut greeting, mut connect) = ([0; 3], [0; 5]);
            socket.read_exact(&mut greeting).await.unwrap();
            socket.write_all(&[5, 0]).await.unwrap();
            socket.read_exact(&mut connect).await.unwrap();
            let mut name = vec![0; connect[4].into()];
            socket.read_exact(&mut name).await.unwrap();
            socket.read_u16().await.unwrap();
            socket.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(socket.read_u8().await.unwrap());
            }
            socket.write_all(&reply(200, "connection: close\r\n", name)).await.unwrap();
        }
    });
    url
}

#[tokio::test]
async fn a_socks_proxy_serves_guests_and_the_hosts_own_clients() {
    let (proxy, url) = (socks_proxy().await, "http://missing.test/");
    let response = Net::behind(&[("ALL_PROXY", &proxy)]).send(get(url), &[OUTSIDE]).await;
    assert_eq!(response.unwrap().body, b"missing.test");

    let proxies = Proxies::from_variables(|name| (name == "ALL_PROXY").then(|| proxy.clone()));
    let client = proxies.client_for(&url.parse().unwrap()).unwrap().build().unwrap();
    assert_eq!(client.get(url).send().await.unwrap().text().await.unwrap(), "missing.test");
}
