//! `docs/security.md` names only tests that exist.

use std::fs;
use std::path::Path;

#[test]
fn each_promise_names_a_test_that_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = fs::read_to_string(root.join("docs/security.md")).unwrap();
    let promises = page.split("\n## ").find(|section| section.starts_with("Promises")).unwrap();
    let is_promise = |row: &&str| row.starts_with("| ") && !row.starts_with("| Promise |");
    let rows: Vec<_> = promises.lines().filter(is_promise).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let links: Vec<_> = row.rsplit(" | ").next().unwrap().split("[`").skip(1).collect();
        assert!(!links.is_empty(), "no test holds: {row}");
        for link in links {
            let (test, rest) = link.split_once("`](").unwrap();
            let file = rest.split_once(')').unwrap().0;
            let source = fs::read_to_string(root.join("docs").join(file))
                .unwrap_or_else(|_| panic!("there is no `{file}`"));
            if file.ends_with(".py") {
                assert!(source.contains(&format!("def {test}(")), "`{file}` has no `{test}`");
                continue;
            }
            let (before, _) = source
                .split_once(&format!("fn {test}("))
                .unwrap_or_else(|| panic!("`{file}` has no `{test}`"));
            let attributes = before.rsplit("\n\n").next().unwrap();
            let runs = attributes.contains("#[test]") || attributes.contains("#[tokio::test");
            assert!(runs && !attributes.contains("#[ignore"), "`{test}` does not run");
        }
    }
}
