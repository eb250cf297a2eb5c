//! The languages whose source the host runs in a shared interpreter.

use std::path::Path;

use crate::bundle::{BODY_JS, BODY_PY, BODY_TS};
use crate::{Error, Result};

/// One row of [`LANGUAGES`].
#[derive(Debug, PartialEq, Eq)]
pub struct Language {
    /// As `--lang` takes it.
    pub name: &'static str,
    /// As a person says it. `--lang` takes this and the extensions too.
    pub title: &'static str,
    /// Those of its files, the usual one first.
    pub extensions: &'static [&'static str],
    /// What a script is called in its bundle.
    pub main_file: &'static str,
    /// What a neuron's body is called.
    pub body_file: &'static str,
}

/// Every language that the host knows by name.
pub static LANGUAGES: [Language; 3] = [
    Language {
        name: "python",
        title: "Python",
        extensions: &["py", "pyw"],
        main_file: "__main__.py",
        body_file: BODY_PY,
    },
    Language {
        name: "js",
        title: "JavaScript",
        extensions: &["js", "mjs", "cjs"],
        main_file: "__main__.js",
        body_file: BODY_JS,
    },
    Language {
        name: "ts",
        title: "TypeScript",
        extensions: &["ts", "mts", "cts"],
        main_file: "__main__.ts",
        body_file: BODY_TS,
    },
];

impl Language {
    /// The language of a script that names none.
    pub fn python() -> &'static Self {
        &LANGUAGES[0]
    }

    /// The language of this name, title or extension, in any letter case.
    pub fn named(word: &str) -> Result<&'static Self> {
        let is_named = |language: &&Self| {
            let mut names = language.extensions.iter().chain([&language.name, &language.title]);
            names.any(|name| name.eq_ignore_ascii_case(word))
        };
        LANGUAGES.iter().find(is_named).ok_or_else(|| unsupported(&crate::text::excerpt(word, 40)))
    }

    /// The language that a file's extension stands for. A file without one is Python.
    pub fn of_file(path: &Path) -> Result<&'static Self> {
        let Some(extension) = path.extension() else { return Ok(Self::python()) };
        Self::named(&extension.to_string_lossy()).map_err(|_| {
            Error::usage(format!("files that end in `.{}` are not supported", extension.display()))
                .hint("if it is a Python script, add `--lang python`")
        })
    }

    /// Whether CPython runs it. The JavaScript engine runs the others.
    pub fn is_python(&self) -> bool {
        self == Self::python()
    }
}

fn unsupported(language: &str) -> Error {
    let names: Vec<_> = LANGUAGES.iter().map(|language| language.name).collect();
    Error::usage(format!("the language `{language}` is not supported"))
        .hint(format!("write the script in `{}`", names.join("` or `")))
}
