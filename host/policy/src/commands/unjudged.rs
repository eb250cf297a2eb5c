//! Without the shell judge, whatever it would have judged is denied.

use std::convert::Infallible;
use std::iter;
use std::path::PathBuf;

use neuron_core::{Error, Result};

use super::{CommandMatch, ToolCall};
use crate::rules::Hit;
use crate::trail::Refusal;
use crate::{Facts, IgnoresCase, Policy};

pub(crate) fn program_name(spelling: &str) -> String {
    spelling.to_owned()
}

/// Never constructed: without the judge, no command is ever read.
#[derive(Clone, Copy)]
pub(crate) struct Command<'a> {
    pub key: &'a str,
    impossible: Infallible,
}

impl<'a> Command<'a> {
    pub(crate) fn program(self) -> &'a str {
        match self.impossible {}
    }

    pub(crate) fn text(self) -> String {
        match self.impossible {}
    }

    pub(crate) fn is_plain(self) -> bool {
        match self.impossible {}
    }

    pub(crate) fn fits(self, _: &CommandMatch, _: bool, _: IgnoresCase) -> bool {
        match self.impossible {}
    }
}

/// The commands of a call, of which there are none without the judge.
pub(crate) struct Commands {
    pub paths: Vec<PathBuf>,
    pub is_literal: bool,
}

impl Commands {
    /// The judge also finds what a search or a write of a path would reach, so paths need it too.
    pub(crate) fn read(_: &Policy, call: &ToolCall<'_>, _: &Facts<'_>) -> Result<Self> {
        if call.commands.is_empty() && call.operands.is_empty() {
            return Ok(Self { paths: Vec::new(), is_literal: true });
        }
        let message = format!(
            "the command or path in this call of `{}` cannot be judged: this build has no shell judge",
            call.tool
        );
        Err(Error::usage(message).hint("build with the cargo feature `shell`"))
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = Command<'_>> + Clone {
        iter::empty()
    }

    pub(crate) fn harm(&self) -> Option<Refusal> {
        None
    }

    pub(crate) fn trespass(&self) -> Option<Refusal> {
        None
    }

    pub(crate) fn sweeps_over_forbidden(&self, _: &Policy) -> Option<Refusal> {
        None
    }

    pub(crate) fn baseline(&self) -> impl Iterator<Item = Hit> {
        iter::empty()
    }
}
