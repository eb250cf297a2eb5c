//! Which arguments of a tool are paths, and where they lead.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use neuron_core::{Error, ForbiddenPaths, Json, Result};

use crate::rules::leaves;
use crate::rules::pattern::Pattern;
use crate::tokens::string_field;
use crate::{Policy, Resolve};

/// The most paths in one request's arguments.
pub const MAX_PATHS: usize = 10_000;

/// The arguments that are paths in the tools of opencode and Claude Code, and by the same names in most others.
pub(crate) const DEFAULT_PATH_ARGS: &[(&str, &[&str])] = &[
    ("*", &["filePath", "file_path", "notebook_path", "path", "paths", "cwd", "workdir"]),
    ("glob", &["pattern"]),
    ("grep", &["include", "glob"]),
];
/// Where the other paths start.
pub(super) const DIRECTORY_ARGS: [&str; 2] = ["cwd", "workdir"];
/// The argument of opencode's patch tools, and the lines in it that name a file.
const PATCH_ARG: &str = "patchText";
const PATCH_HEADERS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// The arguments that are paths, for the tools that a glob matches.
#[derive(Debug)]
pub(crate) struct PathArgs {
    pub glob: String,
    pub tools: Pattern,
    pub keys: Vec<String>,
}

/// `workdir`, which starts at `cwd`; or whichever of the two is given.
pub(super) fn working_directory(args: &Json, resolve: Resolve<'_>) -> Result<Option<PathBuf>> {
    let mut spellings = DIRECTORY_ARGS.into_iter().filter_map(|key| string_field(args, key));
    spellings.try_fold(None, |cwd: Option<PathBuf>, next| {
        real_path(cwd.as_deref(), &next, resolve).map(Some)
    })
}

/// The real path of each path argument, by key.
pub(super) fn path_arguments(
    policy: &Policy,
    tool: &str,
    args: &Json,
    cwd: Option<&Path>,
    resolve: Resolve<'_>,
) -> Result<Vec<(Rc<str>, PathBuf)>> {
    let lower_case = tool.to_ascii_lowercase();
    let entries = policy
        .path_args
        .iter()
        .filter(|entry| entry.tools.matches(tool) || entry.tools.matches(&lower_case));
    let keys: Vec<_> = entries.flat_map(|entry| &entry.keys).collect();
    let is_path = |key: &str| {
        keys.iter().any(|wanted| *wanted == key || key.rsplit('.').next() == Some(wanted))
    };
    let named =
        leaves(args.text(), is_path).filter_map(|leaf| Some((leaf.key, leaf.value.as_str()?)));
    let named = named.filter(|(_, spelling)| !spelling.is_empty());

    let patch = string_field(args, PATCH_ARG).unwrap_or_default();
    let patched = patch.lines().filter_map(|line| {
        let path = PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header))?;
        Some((PATCH_ARG.into(), path.trim().into()))
    });
    let url = string_field(args, "url").unwrap_or_default();
    let local = url
        .strip_prefix("file://")
        .map(|path| ("url".into(), path.trim_start_matches("localhost").into()));
    let spellings: Vec<_> = named.chain(local).chain(patched).take(MAX_PATHS + 1).collect();
    if spellings.len() > MAX_PATHS {
        return Err(Error::usage(format!("the arguments hold more than {MAX_PATHS} paths")));
    }
    let searched =
        string_field(args, "path").map(|path| real_path(cwd, &path, resolve)).transpose()?;
    let real = |(key, spelling): (Rc<str>, Cow<'_, str>)| {
        let spelling = &*spelling;
        let path = match (&*key, cwd) {
            ("workdir", Some(cwd)) => cwd.to_owned(),
            ("cwd", _) => real_path(None, spelling, resolve)?,
            ("pattern" | "include" | "glob", _) => {
                real_path(searched.as_deref().or(cwd), spelling, resolve)?
            }
            _ => real_path(cwd, spelling, resolve)?,
        };
        Ok((key, path))
    };
    spellings.into_iter().map(real).collect()
}

fn real_path(cwd: Option<&Path>, spelling: &str, resolve: Resolve<'_>) -> Result<PathBuf> {
    let is_in_home = spelling == "~" || spelling.starts_with("~/");
    let anchored = if is_in_home {
        PathBuf::from(spelling)
    } else {
        cwd.unwrap_or(Path::new(".")).join(spelling)
    };
    // `~/.ssh` may be a link to a folder of another name, which the forbidden paths would not know.
    if anchored.iter().any(ForbiddenPaths::is_credential_folder) {
        return Ok(anchored);
    }
    resolve(&anchored.to_string_lossy())
}
