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

#[test]
fn scalars_in_a_birth_test_are_those_of_yaml_1_2() {
    let text = "- name: 007\n  input: { month: 2027_01, n: 010 }\n  expect: { value: [010] }\n";
    let test = bundle(&[("birth.yaml", text)]).unwrap().birth_tests().unwrap().remove(0);
    assert_eq!(test.name, "007");
    assert_eq!(serde_json::to_string(&test.input).unwrap(), r#"{"month":"2027_01","n":10}"#);
    assert_eq!(test.expect.value.unwrap().to_string(), "[10]");
}

fn directory(extra: &[&str]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for name in ["body.py"].iter().chain(extra) {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "pass\n").unwrap();
    }
    fs::write(dir.path().join("manifest.yaml"), MINIMAL).unwrap();
    dir
}

#[test]
fn modules_and_packages_are_part_of_a_bundle_but_tools_and_links_are_not() {
    let own = ["pkg/__init__.py", "pkg/deep/a.py", "util.py"];
    let others = [
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "typings/a.py",
        "versions/a.py",
        "my-notes.py",
        ".git/a.py",
        "pkg/a.txt",
    ];
    let dir = directory(&[&own[..], &others].concat());
    std::os::unix::fs::symlink("util.py", dir.path().join("link.py")).unwrap();
    let read = Bundle::read(dir.path()).unwrap();
    assert_eq!(
        Vec::from_iter(read.sources().map(|(name, _)| name)),
        [&["body.py"][..], &own].concat()
    );
    for name in ["versions/a.py", "Body.py", "pkg/../a.py", "__main__.py", "script.json", "a.b.py"]
    {
        assert!(bundle(&[(name, "")]).is_err(), "{name}");
    }
}

#[test]
fn an_installed_bundle_is_the_files_that_were_signed() {
    let key = Key::new([7; 32]);
    let load = |dir: &tempfile::TempDir, signature: &str| {
        let read = Bundle::read_installed(dir.path(), |it| it.verify(&key, signature)).unwrap();
        read.verify(&key, signature).then(|| read.files().len())
    };
    let one_file = bundle(&[]).unwrap().sign(&key);
    assert_eq!(load(&directory(&["stray.py", "derived.json"]), &one_file), Some(2));

    let several = bundle(&[("util.py", "pass\n")]).unwrap().sign(&key);
    let dir = directory(&["util.py"]);
    assert_eq!(load(&dir, &several), Some(3));
    fs::write(dir.path().join("util.py"), "changed\n").unwrap();
    assert_eq!(load(&dir, &several), None);
    assert_eq!(load(&directory(&[]), &several), None);
    assert_eq!(load(&directory(&["util.py", "stray.py"]), &several), None);
}

#[test]
fn what_is_derived_is_signed_and_fills_only_what_the_manifest_omits() {
    let key = Key::new([7; 32]);
    let short =
        bundle(&[("manifest.yaml", "name: sample\nversion: 1.0.0\npurpose: Mine.\n")]).unwrap();
    assert_eq!(short.manifest().unwrap().omitted, ["input_schema", "output_schema"]);
    let derived = br#"{"purpose": "Other.", "input_schema": {"properties": {"a": {}}}}"#;
    let whole = short.clone().with_derived(Some(derived.to_vec())).unwrap();
    let manifest = whole.manifest().unwrap();
    assert_eq!(
        (&*manifest.purpose, manifest.input_schema.properties().next()),
        ("Mine.", Some("a"))
    );
    assert_eq!(whole.digest(), short.digest());
    assert!(!whole.verify(&key, short.sign(&key)));

    let files = [("manifest.yaml", "name: sample\nversion: 1.0.0\n"), ("body.wasm", "")];
    let component = Bundle::from_files(files.map(|(name, text)| (name.into(), text.into())));
    assert!(component.unwrap().manifest().unwrap_err().message.contains("missing field `purpose`"));
}
