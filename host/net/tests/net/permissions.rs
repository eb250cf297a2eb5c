//! The permission check alone: nothing here is sent.

use neuron_core::ErrorClass;
use neuron_net::{HttpErrorKind, MAX_HEADER_BYTES, MAX_HEADERS, MAX_URL_BYTES, Request};

use crate::mock::{get, permit, whole, with_header};

const URL: &str = "https://api.example.com/v1";
const READ: &[&str] = &["http:api.example.com"];
const WRITE: &[&str] = &["http-write:api.example.com"];

fn verdict(capabilities: &[&str], request: &Request) -> Result<(), HttpErrorKind> {
    permit(capabilities).check(request).map_err(|error| error.kind)
}

#[test]
fn an_empty_allowlist_denies_and_names_the_repair() {
    for capabilities in [&[][..], &["kv", "fs-read:/", "secret:token"]] {
        let error = permit(capabilities).check(&get(URL)).unwrap_err();
        assert_eq!(
            (error.kind, error.error.class),
            (HttpErrorKind::Refused, ErrorClass::Capability)
        );
        assert!(error.error.hint.unwrap().contains("`http:api.example.com`"));
    }
}

#[test]
fn http_reads_and_http_write_does_anything() {
    for (method, reads) in [
        ("GET", true),
        ("head", true),
        ("POST", false),
        ("delete", false),
        ("OPTIONS", false),
        ("PURGE", false),
    ] {
        assert_eq!(verdict(READ, &Request::new(method, URL)).is_ok(), reads, "{method}");
        assert_eq!(verdict(WRITE, &Request::new(method, URL)), Ok(()), "{method}");
    }
    assert_eq!(verdict(WRITE, &Request::new("CONNECT", URL)), Err(HttpErrorKind::Refused));
}

#[test]
fn hosts_match_as_the_url_parser_reads_them() {
    let capabilities = ["http:api.example.com", "http:*.example.org", "http:example.net:8443"];
    for url in [
        "https://API.Example.com./",
        "http://api.example.com:80",
        "https://a.b.example.org",
        "https://example.net:8443",
    ] {
        assert_eq!(verdict(&capabilities, &get(url)), Ok(()), "{url}");
    }
    for url in [
        "https://api.example.com.other.test/",
        "https://api.example.com@other.test/",
        "https://user:word@api.example.com/",
        "https://other.test\\@api.example.com/",
        "https://other.test#api.example.com",
        "https://api.example.com:8443/",
        "https://example.org/",
        "https://notexample.org/",
        "https://example.net/",
        "ftp://api.example.com/",
        "file:///tmp/a",
    ] {
        assert_eq!(verdict(&capabilities, &get(url)), Err(HttpErrorKind::Refused), "{url}");
    }
}

#[test]
fn a_write_dressed_as_a_read_needs_http_write_and_is_no_dry_run() {
    for request in [
        Request::new("POST", URL),
        with_header(get(URL), "X-HTTP-Method-Override", "DELETE"),
        with_header(get(URL), "x_http_method", "put"),
        with_header(with_header(get(URL), "x-method-override", "GET"), "x-method-override", "POST"),
        get(format!("{URL}?a=1&%5Fmethod=DELETE")),
        Request { body: whole(b"_method=DELETE"), ..get(URL) },
    ] {
        assert_eq!(verdict(READ, &request), Err(HttpErrorKind::Refused), "{request:?}");
        assert_eq!(verdict(WRITE, &request), Ok(()), "{request:?}");
        let error = permit(WRITE).dry_run(true).check(&request).unwrap_err();
        assert!(error.error.message.contains("dry run"), "{error}");
    }
    assert!(permit(WRITE).dry_run(true).check(&get(URL)).is_ok());
}

#[test]
fn headers_cannot_name_another_host_or_protocol() {
    for name in ["Host", "X-Forwarded-Host", "x_forwarded_host", "Forwarded", "Upgrade"] {
        assert_eq!(
            verdict(WRITE, &with_header(get(URL), name, "other.test")),
            Err(HttpErrorKind::Refused),
            "{name}"
        );
    }
    assert_eq!(verdict(READ, &with_header(get(URL), "Host", "API.example.com")), Ok(()));
}

#[test]
fn malformed_and_oversized_requests_are_invalid() {
    for request in [
        get("api.example.com/v1"),
        get(""),
        get(format!("{URL}/{}", "a".repeat(MAX_URL_BYTES))),
        Request::new("", URL),
        Request::new("GET /other HTTP/1.1", URL),
        with_header(get(URL), "a b", "c"),
        with_header(get(URL), "a", "b\r\nhost: other.test"),
        with_header(get(URL), "a", &"b".repeat(MAX_HEADER_BYTES)),
        Request { headers: vec![("a".into(), "b".into()); MAX_HEADERS + 1], ..get(URL) },
    ] {
        assert_eq!(verdict(WRITE, &request), Err(HttpErrorKind::Invalid), "{}", request.method);
    }
}

#[test]
fn a_placeholder_is_of_no_use_without_the_capability() {
    let placeholder = permit(&["secret:token"]).placeholder("token").unwrap();
    let request = with_header(get(URL), "authorization", &placeholder);
    assert_eq!(verdict(&[READ[0], "secret:token"], &request), Ok(()));
    assert_eq!(verdict(&[READ[0], "secret:other"], &request), Err(HttpErrorKind::Refused));
    assert!(
        permit(READ)
            .placeholder("token")
            .unwrap_err()
            .error
            .hint
            .unwrap()
            .contains("`secret:token`")
    );
}

#[test]
fn a_callee_is_handed_only_what_its_caller_reaches() {
    for (own, wanted, handed) in [
        ("http:*.a.test", "http:b.a.test", vec!["http:b.a.test"]),
        ("http:a.test", "http:b.test", vec![]),
        ("http:a.test", "http:a.test:8080", vec![]),
        ("http:a.test:443", "http:a.test", vec!["http:a.test:443"]),
        ("http:a.test", "http-write:a.test", vec!["http:a.test"]),
        ("http-write:a.test", "http:a.test", vec!["http:a.test"]),
        ("http-write:a.test", "http-write:a.test", vec!["http-write:a.test"]),
        ("http:$url", "http:a.test", vec![]),
    ] {
        let part = permit(&[own]).shared_part(&wanted.parse().unwrap());
        assert_eq!(
            part.iter().map(ToString::to_string).collect::<Vec<_>>(),
            handed,
            "{own} {wanted}"
        );
    }
}

#[test]
fn only_a_manifest_can_name_a_link_local_or_reserved_address() {
    for (host, input_may) in [
        ("127.0.0.1:81", true),
        ("10.0.0.5", true),
        ("169.254.0.1", false),
        ("[fe80::1]", false),
        ("192.0.2.1", false),
    ] {
        let (request, capability) = (get(format!("http://{host}/")), format!("http:{host}"));
        permit(&[&capability]).check(&request).unwrap();
        let from_input = permit(&[]).with_input([&capability.parse().unwrap()]);
        assert_eq!(from_input.check(&request).is_ok(), input_may, "{host}");
    }
}
