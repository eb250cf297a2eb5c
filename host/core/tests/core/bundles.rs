use std::fs;

use neuron_core::{Bundle, Error, ErrorClass, Key};

use crate::MINIMAL;

fn bundle(extra: &[(&str, &str)]) -> Result<Bundle, Error> {
    let files = [("manifest.yaml", MINIMAL), ("body.py", "pass\n")];
    Bundle::from_files(
        files.iter().chain(extra).map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())),
    )
}

/// Installed neurons depend on these exact values, which Python's `hmac` and `hashlib` gave.
#[test]
fn the_signature_format_is_fixed() {
    let bundle = bundle(&[]).unwrap();
    assert_eq!(
        bundle.sign(&Key::new([7; 32])),
        "4bd70ac97e6806a7d8664fd159fd2ba178dc60fdaf97c063393f257f452bd7f8\n"
    );
    assert_eq!(
        bundle.digest().to_string(),
        "924e04fb7f06ebba58676657dddf5354337b8405857074cfe99673f93d8cc586"
    );
}

#[test]
fn a_signature_covers_every_name_and_byte_but_the_readme() {
    let key = Key::new([7; 32]);
    let signature = bundle(&[("fixtures/a", "bc")]).unwrap().sign(&key);
    let verifies = |extra: &[(&str, &str)]| bundle(extra).unwrap().verify(&key, &signature);
    assert!(verifies(&[("fixtures/a", "bc"), ("README.md", "hello")]));
    assert!(!verifies(&[("fixtures/ab", "c")]));
    assert!(!verifies(&[("fixtures/a", "bc"), ("birth.yaml", "")]));
    assert!(!verifies(&[("fixtures/a", "bc"), ("body.py", "pass \n")]));

    let signed = bundle(&[("fixtures/a", "bc")]).unwrap();
    assert!(signed.verify(&key, signature.replace('\n', "\r\n")));
    assert!(
        !signed.verify(&Key::new([8; 32]), &signature)
            && !signed.verify(&key, &signature[..32])
            && !signed.verify(&key, "")
    );
}

#[test]
fn names_cannot_leave_the_bundle() {
    for name in [
        "../x",
        "fixtures/../../x",
        "/fixtures/a",
        "fixtures//a",
        "fixtures",
        "signature.hmac",
        "body.wasm",
    ] {
        assert!(bundle(&[(name, "")]).is_err(), "{name}");
    }
    assert!(bundle(&[("fixtures/a", ""), ("fixtures/a/b", "")]).is_err());
}

#[test]
fn a_directory_is_read_without_following_links_or_reading_what_is_too_large() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name);
    fs::create_dir_all(path("fixtures/deep")).unwrap();
    for (name, text) in [
        ("manifest.yaml", MINIMAL),
        ("body.py", "pass\n"),
        ("fixtures/deep/a", "x"),
        ("notes.txt", ""),
    ] {
        fs::write(path(name), text).unwrap();
    }
    assert_eq!(
        Bundle::read(dir.path()).unwrap().digest(),
        bundle(&[("fixtures/deep/a", "x")]).unwrap().digest()
    );

    std::os::unix::fs::symlink(path("notes.txt"), path("fixtures/link")).unwrap();
    assert!(Bundle::read(dir.path()).unwrap_err().message.contains("not a regular file"));
    fs::remove_file(path("fixtures/link")).unwrap();

    fs::File::create(path("fixtures/huge")).unwrap().set_len(1 << 40).unwrap();
    assert!(Bundle::read(dir.path()).unwrap_err().message.contains("`fixtures/huge` is too large"));
    assert_eq!(Bundle::read(path("absent")).unwrap_err().class, ErrorClass::NotFound);
}

#[test]
fn birth_tests_keep_their_lines_and_tell_null_from_absent() {
    let tests = |text| bundle(&[("birth.yaml", text)]).unwrap().birth_tests();
    let read = tests("# first\n- input: {}\n  expect: { value: null }\n- name: fails\n  expect: { error: neuron }\n").unwrap();
    assert_eq!(
        (read[0].line, read[0].name.as_str(), read[0].expect.value.is_some()),
        (2, "test 1", true)
    );
    assert_eq!((read[1].line, read[1].expect.error), (4, Some(ErrorClass::Neuron)));
    assert!(tests("# none yet\n").unwrap().is_empty());
    let error = tests("- name: a\n  expects: {}\n").unwrap_err();
    assert!(
        error.message.starts_with("birth.yaml:2:") && error.message.contains("`expect`"),
        "{error}"
    );
}

#[test]
fn a_test_cannot_multiply_a_fixture_without_bound() {
    let fixture = "x".repeat(1 << 20);
    for (field, entry) in
        [("files", "{ from: fixtures/a }"), ("http", "[{ body: { from: fixtures/a } }]")]
    {
        let tests = |uses| {
            let entries: String = (0..uses).map(|n| format!("    a{n}: {entry}\n")).collect();
            let birth = format!("- {field}:\n{entries}");
            bundle(&[("birth.yaml", &birth), ("fixtures/a", &fixture)]).unwrap().birth_tests()
        };
        assert_eq!(tests(256).unwrap().len(), 1);
        assert!(tests(257).unwrap_err().message.contains("birth.yaml:1: the test uses more than"));
    }
}
