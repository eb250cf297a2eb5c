//! What a command was reduced to.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use neuron_core::{ForbiddenPaths, text};

use crate::hazards::{self, Finding};
use crate::marks::{HOLES, is_mark, plain};
use crate::path::Relation;
use crate::programs::touches::{Touch, Usage};
use crate::{Context, flags, path};

/// Everything that a command may run.
#[derive(Debug, Default)]
pub struct Script {
    pub(crate) invocations: Vec<Invocation>,
    /// What shows in the command's structure, such as a fork bomb, and not in any one invocation.
    pub(crate) structural: Vec<Finding>,
    /// Something in it is known only at run time.
    pub(crate) is_opaque: bool,
    pub(crate) start_dir: String,
}

/// What a tool other than a shell does with its path arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathUse {
    /// Reads them, or does something unknown.
    Open,
    /// Reads all beneath them that is not hidden.
    Search,
    /// Replaces their contents.
    Write,
}

impl Script {
    /// One call of `tool` on these real paths, to be judged as a command on them would be.
    pub fn of_tool<'a>(
        tool: &str,
        path_use: PathUse,
        paths: impl IntoIterator<Item = &'a Path>,
        context: &Context<'_>,
    ) -> Self {
        let usage = match path_use {
            PathUse::Open => Usage::Name,
            PathUse::Search => Usage::ReadVisibleTree,
            PathUse::Write => Usage::Overwrite,
        };
        let text = |path: &Path| path::resolve("/", &plain(&path.to_string_lossy()));
        let invocation = Invocation {
            program: tool.to_owned(),
            args: Vec::new(),
            patterns: Vec::new(),
            touches: paths.into_iter().map(|path| Touch { path: text(path), usage }).collect(),
            is_literal: true,
            is_plain: true,
            downstream: Vec::new(),
            home: text(context.home).into(),
        };
        Self {
            invocations: vec![invocation],
            start_dir: context.cwd.map(text).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Every invocation, in every branch. A wrapper comes before what it wraps.
    pub fn invocations(&self) -> &[Invocation] {
        &self.invocations
    }

    /// Whether the invocations are the whole truth. If not, no rule should allow the command unasked.
    pub fn is_literal(&self) -> bool {
        !self.is_opaque && self.invocations.iter().all(Invocation::is_literal)
    }

    /// Every invocation that the output of `source` reaches through pipes.
    pub fn pipes_into<'a>(
        &'a self,
        source: &'a Invocation,
    ) -> impl Iterator<Item = &'a Invocation> {
        source.downstream.iter().filter_map(|range| self.invocations.get(range.clone())).flatten()
    }

    /// The paths of all invocations.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.invocations.iter().flat_map(Invocation::paths)
    }

    /// The first finding of each hazard, the unrecoverable ones first.
    pub fn findings(&self, forbidden: &ForbiddenPaths) -> Vec<Finding> {
        hazards::find(self, forbidden)
    }
}

/// One program with its expanded arguments.
#[derive(Debug)]
pub struct Invocation {
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    /// The arguments that have wildcards, still marked.
    pub(crate) patterns: Vec<String>,
    pub(crate) touches: Vec<Touch>,
    pub(crate) is_literal: bool,
    pub(crate) is_plain: bool,
    /// Indexes into the script's invocations.
    pub(crate) downstream: Vec<Range<usize>>,
    pub(crate) home: Arc<str>,
}

impl Invocation {
    /// As [`program_name`] gives it; empty for a redirection that belongs to no program.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// After expansion and quote removal. `…` stands for what is known only at run time.
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// Whether its program, arguments and redirections are all known now. A wildcard counts as known.
    pub fn is_literal(&self) -> bool {
        self.is_literal
    }

    /// Whether program and arguments say all that it does: it redirects into no file, has no
    /// `NAME=VALUE` before it, and is found on `PATH` or in a system directory.
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// The absolute paths that its arguments and redirections may name. Links are not followed.
    /// A path with a wildcard or an unknown part gives the directory before that part.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.touches.iter().filter_map(|Touch { path, .. }| match path.find(is_mark) {
            None => Some(Path::new(path)),
            Some(mark) => path[..mark].rfind('/').map(|slash| Path::new(&path[..slash.max(1)])),
        })
    }

    /// Whether it has the argument `wanted`, in any spelling of that flag or absolute path.
    pub fn has_arg(&self, wanted: &str) -> bool {
        if wanted.starts_with('-') && !matches!(wanted, "-" | "--") {
            return flags::has(&self.program, &self.args, wanted);
        }
        let mut paths = self.touches.iter().filter(|touch| !touch.path.contains(HOLES));
        self.args.iter().any(|arg| arg == wanted)
            || self
                .absolute(wanted)
                .is_some_and(|wanted| paths.any(|touch| plain(&touch.path) == wanted))
    }

    /// Whether a wildcard may expand to `wanted`, or to all that the directory `wanted` holds.
    pub fn may_have_arg(&self, wanted: &str) -> bool {
        let spells =
            |pattern: &String| !path::selects_all(pattern) && path::matches(pattern, wanted);
        let Some(wanted) = self.absolute(wanted) else { return self.patterns.iter().any(spells) };
        let mut paths = self
            .touches
            .iter()
            .flat_map(|touch| [&touch.path, path::without_contents(&touch.path)]);
        paths.any(|path| path::relation(path, &wanted) == Relation::Same && !wanted.contains('*'))
    }

    fn absolute(&self, wanted: &str) -> Option<String> {
        let wanted = match ["$HOME", "${HOME}"].iter().find_map(|home| wanted.strip_prefix(home)) {
            Some(rest) => format!("{}{rest}", self.home),
            None => path::expand_tilde(wanted, &self.home),
        };
        wanted.starts_with('/').then(|| path::resolve("/", &wanted))
    }
}

/// The words joined by spaces, with control and invisible characters escaped.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::visible(&self.program))?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", text::visible(arg)))
    }
}

/// The one name for every spelling of a program: its file name, in lower case.
pub fn program_name(spelling: &str) -> String {
    plain(path::file_name(spelling)).to_lowercase()
}
