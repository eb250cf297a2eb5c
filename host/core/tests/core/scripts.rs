//! A script's header, its neighbours and its bundle.

use std::fs;
use std::path::Path;

use neuron_core::{Bundle, Error, Language, Script};

const HEADER: &str = "#!/usr/bin/env python3\n# /// script\n# requires-python = \">=3.12\"\n# dependencies = []\n#\n\
    # [tool.uv]\n# any = 1\n# [tool.neuron]\n# capabilities = [\"fs-read:./data\", \"tool:echo\"]\n\
    # quotas = { wall_time_s = 90, ram_mb = 32 }\n# ///\nprint('é')\n";

fn pack(script: Script) -> Result<Bundle, Error> {
    script.into_bundle(Path::new("/here"))
}

#[test]
fn a_header_declares_the_same_however_the_script_was_saved() {
    let windows = format!("\u{feff}{}", HEADER.replace('\n', " \r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = HEADER.chars().map(|c| c as u8).collect();
    for source in
        [HEADER.into(), HEADER.replace('\n', "\r").into(), windows.into_bytes(), utf16, latin1]
    {
        let mut script = Script::from_bytes(source).capability("fs-write:~/out");
        script.quotas.ram_mb = Some(64.0);
        let manifest = pack(script).unwrap().manifest().unwrap();
        let capabilities = Vec::from_iter(manifest.capabilities.iter().map(ToString::to_string));
        assert_eq!(capabilities, ["fs-read:/here/data", "fs-write:~/out"]);
        assert_eq!(manifest.may_call, ["echo"]);
        assert_eq!(
            (manifest.quotas.wall_time.as_secs(), manifest.quotas.ram_bytes),
            (90, 64 << 20)
        );
    }
}

#[test]
fn a_fault_in_a_header_names_its_line_and_cause() {
    for (from, to, cause) in [
        (
            "dependencies = []",
            "dependencies = [\"-e .\"]",
            "script.py:2: `-e .` is not a package on an index",
        ),
        (
            "capabilities =",
            "capabilites =",
            "script.py:9: invalid script header: unknown field `capabilites`",
        ),
        ("ram_mb = 32", "ram_mb = 0", "above zero"),
        ("fs-read:./data", "fs-read:$path", "a script has none"),
        ("fs-read:./data", "shell:ls", "unknown capability"),
        ("# ///\n", "", "script.py:2: the `# /// script` header is never closed"),
        ("print", "\n# /// script\n# ///\nprint", "script.py:13: there is a second"),
    ] {
        let error = pack(Script::new(HEADER.replace(from, to))).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_script_is_known_by_the_digest_of_its_source_and_is_never_a_neuron() {
    let bundle = pack(Script::new("abc").capability("kv")).unwrap();
    let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(bundle.digest().to_string(), sha256);
    assert_eq!(Bundle::restore(bundle.files().clone()).unwrap().digest(), bundle.digest());
    assert!(Bundle::from_files(bundle.files().clone()).is_err());
    assert!(neuron_core::check_name(&bundle.manifest().unwrap().name).is_err());
}

#[test]
fn a_script_brings_the_modules_that_it_imports_and_no_others() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("pkg")).unwrap();
    for (name, text) in [
        ("job.py", "import os, first as f\n"),
        ("first.py", "def f():\n    from pkg.a import b\nimport first\n"),
        ("pkg/a.py", "b = 1\n"),
        ("private.py", "password = 'x'\n"),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let digest = || pack(Script::read(dir.path().join("job.py"), None).unwrap()).unwrap().digest();
    let script = Script::read(dir.path().join("job.py"), None).unwrap();
    assert_eq!(Vec::from_iter(script.modules.keys()), ["first.py", "pkg/a.py"]);
    let before = digest();
    fs::write(dir.path().join("pkg/a.py"), "b = 2\n").unwrap();
    assert_ne!(digest(), before);
}

#[test]
fn a_language_is_known_by_its_name_or_extension() {
    let mut script = Script::new("1");
    script.language = Language::of_file(Path::new("a.TS")).unwrap();
    assert_eq!(pack(script).unwrap().script().unwrap().file_name, "script.ts");
    assert!(Language::of_file(Path::new("a.rb")).unwrap_err().message.contains("not supported"));
    assert_eq!(Language::named("Python").unwrap(), Language::of_file(Path::new("job")).unwrap());
}
