use std::path::Path;

use neuron_core::{Capability, Effect, ForbiddenPaths, HostPattern, text};

#[test]
fn capabilities_print_as_they_are_written() {
    for line in [
        "fs-read:~/logs",
        "fs-write:$out",
        "http:*.example.com",
        "http-write:[::1]:8080",
        "http:$url",
        "http-write:$hook",
        "secret:api_key",
        "kv",
    ] {
        assert_eq!(line.parse::<Capability>().unwrap().to_string(), line);
    }
    for line in [
        "",
        "fs-read",
        "fs-read:",
        "fs-read:$HOME/x",
        "fs-read:~/*.log",
        "http:*",
        "http:a*.com",
        "http:a.com:0",
        "http:$host:8080",
        "http:api.$domain",
        "secret:",
        "kv:x",
    ] {
        assert!(line.parse::<Capability>().is_err(), "{line}");
    }
}

#[test]
fn an_input_names_one_host_by_a_url_or_by_itself() {
    for (text, host) in [
        ("https://Example.com/a?b=http://other.test", Some("example.com")),
        ("http://example.com:80", Some("example.com")),
        ("http://example.com:443", Some("example.com:443")),
        ("example.com", Some("example.com")),
        ("example.com:8080/a?b=http://other.test", Some("example.com:8080")),
        ("http://0x7f.1:81/", Some("127.0.0.1:81")),
        ("[::1]:81", Some("[::1]:81")),
        ("https://bücher.example.", Some("xn--bcher-kva.example")),
        ("https://example.com@other.test/", None),
        ("https://*.com/", None),
        ("*.com", None),
        ("file:///etc/hosts", None),
        ("/a/path", None),
        ("two words", None),
    ] {
        let found = HostPattern::of_url(text).ok().map(|host| host.to_string());
        assert_eq!(found.as_deref(), host, "{text}");
    }
}

#[test]
fn hosts_match_by_label_and_port() {
    for (pattern, host, port, matches) in [
        ("Example.COM", "example.com", 443, true),
        ("example.com", "example.com.", 443, true),
        ("example.com", "example.com", 8443, false),
        ("example.com:8443", "example.com", 443, false),
        ("example.com", "a.example.com", 443, false),
        ("*.example.com", "a.b.example.com", 443, true),
        ("*.example.com", "example.com", 443, false),
        ("*.example.com", "badexample.com", 443, false),
        ("bücher.example", "xn--bcher-kva.example", 443, true),
    ] {
        assert_eq!(
            pattern.parse::<HostPattern>().unwrap().matches(host, port, 443),
            matches,
            "{pattern} {host}:{port}"
        );
    }
}

#[test]
fn an_effect_covers_only_what_lies_within_it() {
    for (outer, inner, covers) in [
        ("fs-read:/data", "fs-read:/data/a", true),
        ("fs-read:/data", "fs-read:/database", false),
        ("fs-write:/data", "fs-read:/data", false),
        ("http-write:a.com", "http:a.com", true),
        ("http:a.com", "http-write:a.com", false),
        ("http:*.a.com", "http:*.b.a.com", true),
        ("http:a.com", "http:*.a.com", false),
    ] {
        assert_eq!(
            outer.parse::<Effect>().unwrap().covers(&inner.parse().unwrap()),
            covers,
            "{outer} {inner}"
        );
    }
}

#[test]
fn the_floor_compares_components() {
    let forbidden = ForbiddenPaths::new("/home/u", ["/w/state".into()], ["/home/u/private".into()]);
    for path in [
        "/etc",
        "/etc/passwd",
        "/root/x",
        "/w/state/db",
        "/home/u/private/a",
        "/srv/.SSH/id",
        "/home/u/.aws",
        "//w//state/db",
        "/w/./state/",
    ] {
        assert!(forbidden.forbids(Path::new(path)).is_some(), "{path}");
    }
    for path in ["/", "/etcetera", "/w/statement", "/home/u/.ssh-notes", "/var/log"] {
        assert_eq!(forbidden.forbids(Path::new(path)), None, "{path}");
    }
    assert!(forbidden.shelters(Path::new("/w")) && !forbidden.shelters(Path::new("/w/files")));
    assert!(
        forbidden.forbids_own(Path::new("/etc/hosts")).is_none()
            && forbidden.forbids_own(Path::new("/w/state")).is_some()
    );
    assert_eq!(ForbiddenPaths::new("/root", [], []).forbids(Path::new("/root/logs")), None);
}

#[test]
fn hidden_characters_are_shown() {
    assert_eq!(text::visible("a\u{202e}b\x1b[2J\nè"), "a\\u{202e}b\\u{1b}[2J\\nè");
}
