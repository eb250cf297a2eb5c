//! Address rules: ranges on the classifier, and their use on a fake resolver that only answers loopback.

use std::sync::atomic::Ordering;

use neuron_core::ErrorClass;
use neuron_net::{AddressClass, HttpErrorKind, Request};

use crate::mock::{Net, Server, get, permit};

#[test]
fn addresses_are_classified_in_every_spelling() {
    use AddressClass::*;
    for (class, addresses) in [
        (
            Loopback,
            "127.0.0.1 127.255.255.254 0.0.0.0 ::1 :: ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
        ),
        (
            Private,
            "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.1 100.127.255.255 fc00::1 fd12::1 fec0::1",
        ),
        (LinkLocal, "100.100.100.200 fd00:ec2::254"),
        (Private, "::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::1"),
        (
            LinkLocal,
            "169.254.0.1 169.254.169.254 168.63.129.16 fe80::1 febf::1 ::ffff:169.254.0.1 64:ff9b::a9fe:1",
        ),
        (
            Reserved,
            "0.1.2.3 192.0.0.8 192.0.2.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255",
        ),
        (
            Reserved,
            "ff02::1 2001::1 2001:db8::1 3fff::1 ::127.0.0.1 64:ff9b:1::1 100::1 ::ffff:0:a00:1",
        ),
        (
            Public,
            "1.1.1.1 9.255.255.255 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255",
        ),
        (Public, "2606:4700::1 2001:4860::1 ::ffff:1.1.1.1 64:ff9b::101:101"),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(AddressClass::of(address.parse().unwrap()), class, "{address}");
        }
    }
}

#[tokio::test]
async fn a_name_does_not_reach_loopback_unless_the_address_is_named_too() {
    let (net, server) = (Net::new(), Server::ok().await);
    let port = server.port;
    for name in ["app.test", "mapped.test", "app.localhost"] {
        let others = [
            "http:127.0.0.1".to_owned(),
            format!("http:127.0.0.2:{port}"),
            format!("http:*.localhost:{port}"),
        ];
        let permissions =
            permit(&[&format!("http:{name}:{port}"), &others[0], &others[1], &others[2]]);
        let error =
            net.send_under(get(format!("http://{name}:{port}/")), &permissions).await.unwrap_err();
        assert_eq!(
            (error.kind, error.error.class),
            (HttpErrorKind::Refused, ErrorClass::Capability),
            "{error}"
        );
        assert!(error.error.message.contains("loopback"), "{error}");
        assert_eq!(permissions.touched(), []);
    }
    assert_eq!(server.connections(), 0);
    for named in [server.can("http"), format!("http:localhost:{port}")] {
        net.send(
            get(format!("http://app.test:{port}/")),
            &[&format!("http:app.test:{port}"), &named],
        )
        .await
        .unwrap();
    }
}

#[tokio::test]
async fn an_address_named_for_reading_is_not_named_for_writing() {
    let (net, server) = (Net::new(), Server::ok().await);
    let request = Request::new("POST", format!("http://app.test:{}/", server.port));
    let error = net
        .send(request, &[&format!("http-write:app.test:{}", server.port), &server.can("http")])
        .await
        .unwrap_err();
    assert!(error.error.hint.unwrap().contains(&server.can("http-write")));
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn a_pooled_connection_does_not_carry_a_permission_to_another_call() {
    let (net, server) = (Net::new(), Server::ok().await);
    let (url, name) =
        (format!("http://app.test:{}/", server.port), format!("http:app.test:{}", server.port));
    net.send(get(&url), &[&name, &server.can("http")]).await.unwrap();
    assert_eq!(
        net.resolver.lookups.load(Ordering::SeqCst),
        1,
        "a second answer could differ from the checked one"
    );
    assert_eq!(net.send(get(&url), &[&name]).await.unwrap_err().kind, HttpErrorKind::Refused);
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn localhost_and_numeric_spellings_need_no_resolver() {
    let (net, server) = (Net::new(), Server::ok().await);
    let port = server.port;
    net.send(get(format!("http://LOCALHOST:{port}/")), &[&format!("http:localhost:{port}")])
        .await
        .unwrap();
    for spelling in ["127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1"] {
        let url = format!("http://{spelling}:{port}/");
        net.send(get(&url), &[&server.can("http")]).await.unwrap();
        let error = net.send(get(&url), &[&format!("http:app.test:{port}")]).await.unwrap_err();
        assert_eq!(error.kind, HttpErrorKind::Refused);
    }
    assert_eq!(net.resolver.lookups.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn the_hosts_own_port_is_beyond_every_capability() {
    let (net, own, other) = (Net::new(), Server::ok().await, Server::ok().await);
    let send = async |host: &str| {
        let host = format!("{host}:{}", own.port);
        net.send(get(format!("http://{host}/")), &[&format!("http-write:{host}"), &own.can("http")])
            .await
    };
    send("app.test").await.unwrap();
    net.client.reserve_port(own.port);
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "app.test"] {
        assert_eq!(send(host).await.unwrap_err().error.class, ErrorClass::Forbidden, "{host}");
    }
    assert_eq!(own.seen().len(), 1);
    net.send(get(other.url("/")), &[&other.can("http")]).await.unwrap();
}
