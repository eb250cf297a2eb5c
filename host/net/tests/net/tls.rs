//! Handshakes with a loopback server, whose certificate is the one root that the client trusts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use neuron_net::HttpErrorKind;
use ring::signature::{Ed25519KeyPair, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::mock::{Net, get, reply};

const NAME: &str = "secure.test";
const TRUSTED: [u8; 32] = [1; 32];
const UNTRUSTED: [u8; 32] = [2; 32];
const IS_CHILD: &str = "NEURON_TEST_TRUSTS_ITS_ROOT";

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..0x80] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [vec![tag], length, content].concat()
}

fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    der(0x30, parts)
}

fn ed25519() -> Vec<u8> {
    sequence(&[&der(6, &[&[43, 101, 112]])])
}

/// A self-signed X.509 certificate for [`NAME`] that never expires.
fn certificate(seed: &[u8; 32]) -> Vec<u8> {
    let key = Ed25519KeyPair::from_seed_unchecked(seed).unwrap();
    let bits = |bytes: &[u8]| der(3, &[&[0], bytes]);
    let common_name = sequence(&[&der(6, &[&[85, 4, 3]]), &der(0x0c, &[NAME.as_bytes()])]);
    let subject = sequence(&[&der(0x31, &[&common_name])]);
    let dns_names = sequence(&[&der(0x82, &[NAME.as_bytes()])]);
    let alternative_names = sequence(&[&der(6, &[&[85, 29, 17]]), &der(4, &[&dns_names])]);
    let (version, serial) = (der(0xa0, &[&der(2, &[&[2]])]), der(2, &[&[1]]));
    let validity = sequence(&[&der(0x17, &[b"200101000000Z"]), &der(0x18, &[b"99991231235959Z"])]);
    let public_key = sequence(&[&ed25519(), &bits(key.public_key().as_ref())]);
    let extensions = der(0xa3, &[&sequence(&[&alternative_names])]);
    let signed = sequence(&[
        &version,
        &serial,
        &ed25519(),
        &subject,
        &validity,
        &subject,
        &public_key,
        &extensions,
    ]);
    sequence(&[&signed, &ed25519(), &bits(key.sign(&signed).as_ref())])
}

/// Answers each request with the name that its handshake asked for, and gives the port.
fn serve(seed: &[u8; 32]) -> u16 {
    let key = sequence(&[&der(2, &[&[0]]), &ed25519(), &der(4, &[&der(4, &[seed])])]);
    #[allow(deprecated, reason = "only because ring has no post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider);
    let config = (builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth())
        .with_single_cert(vec![certificate(seed).into()], PrivatePkcs8KeyDer::from(key).into());
    let (config, listener) = (Arc::new(config.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for socket in listener.incoming() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            let mut stream = StreamOwned::new(connection, socket.unwrap());
            let mut lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            if lines.any(|line| line.is_empty()) {
                let name = stream.conn.server_name().unwrap().to_owned();
                stream.write_all(&reply(200, "connection: close\r\n", name)).unwrap();
                stream.flush().unwrap();
            }
        }
    });
    port
}

/// The roots come from the environment, so the test runs again in a process of its own.
fn run_again_trusting(root: &[u8]) {
    let dir = tempfile::tempdir().unwrap();
    let (file, root) = (dir.path().join("root.pem"), BASE64_STANDARD.encode(root));
    fs::write(&file, format!("-----BEGIN CERTIFICATE-----\n{root}\n-----END CERTIFICATE-----\n"))
        .unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "tls::a_handshake_needs_a_trusted_certificate_for_that_name"]);
    command.env(IS_CHILD, "1").env("SSL_CERT_FILE", file).env_remove("SSL_CERT_DIR");
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

#[tokio::test]
async fn a_handshake_needs_a_trusted_certificate_for_that_name() {
    if env::var_os(IS_CHILD).is_none() {
        return run_again_trusting(&certificate(&TRUSTED));
    }
    let (net, trusted, untrusted) = (Net::new(), serve(&TRUSTED), serve(&UNTRUSTED));
    let fetch = async |name: &str, port: u16| {
        let [named, address] = [name, "127.0.0.1"].map(|host| format!("http:{host}:{port}"));
        net.send(get(format!("https://{name}:{port}/")), &[&named, &address]).await
    };
    let response = fetch(NAME, trusted).await.unwrap();
    assert_eq!((response.status, &*response.body), (200, NAME.as_bytes()));

    for (name, port) in [("other.test", trusted), (NAME, untrusted)] {
        let failure = fetch(name, port).await.unwrap_err();
        assert_eq!(failure.kind, HttpErrorKind::Network);
        assert!(failure.error.message.contains("certificate"), "{failure:?}");
    }
}
