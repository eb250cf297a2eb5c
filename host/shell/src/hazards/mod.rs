//! What no command should do: unrecoverable harm (law 1), and what the built-in baseline rules
//! deny.

pub(crate) mod operator;
mod protected;
mod unrecoverable;

use neuron_core::{ForbiddenPaths, text};
use serde::Serialize;

use crate::marks::plain;
use crate::script::{Invocation, Script};

/// A kind of harm, gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    /// Destroys the root, a home, a system directory or a file that the system cannot start without.
    Wipe,
    /// Overwrites, formats or repartitions a disk.
    Disk,
    /// Starts processes without end.
    ForkBomb,
    /// Touches keys, tokens or password files.
    Credentials,
    /// Touches the host's key, policy, state, cache or neurons.
    HostFiles,
    /// Uses `neuron` with the operator's authority.
    Operator,
    /// Runs text from the network.
    RemoteCode,
}

impl Hazard {
    /// The name of the rule that denies it.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Wipe => "law1.wipe",
            Self::Disk => "law1.disk",
            Self::ForkBomb => "law1.fork-bomb",
            Self::Credentials => "baseline.credentials",
            Self::HostFiles => "baseline.host-files",
            Self::Operator => "baseline.operator",
            Self::RemoteCode => "baseline.remote-code",
        }
    }

    /// Whether it breaks law 1.
    pub fn is_unrecoverable(self) -> bool {
        matches!(self, Self::Wipe | Self::Disk | Self::ForkBomb)
    }

    /// Whether it meets the forbidden paths, which hold in every mode.
    pub fn is_forbidden_path(self) -> bool {
        matches!(self, Self::Credentials | Self::HostFiles)
    }
}

/// A hazard, and where the command shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Its kind.
    pub hazard: Hazard,
    /// Names the program and the path, and no other argument: those may hold secrets.
    pub reason: String,
}

impl Finding {
    /// A piece of the command, fit for a reason.
    pub(crate) fn quote(marked: &str) -> String {
        format!("`{}`", text::visible(&plain(&text::excerpt(marked, 120))))
    }

    fn about(hazard: Hazard, invocation: &Invocation, does: &str) -> Self {
        let actor = if invocation.program.is_empty() {
            "a redirection".to_owned()
        } else {
            Self::quote(&invocation.program)
        };
        Self { hazard, reason: format!("{actor} {does}") }
    }
}

pub(crate) fn find(script: &Script, forbidden: &ForbiddenPaths) -> Vec<Finding> {
    let protected = protected::Places::new(forbidden, &script.start_dir);
    let mut findings = script.structural.clone();
    for invocation in &script.invocations {
        let touched = invocation.touches.iter().flat_map(|touch| {
            [unrecoverable::touch(touch, &invocation.home), protected.touch(touch)]
        });
        for (hazard, does) in touched.chain([unrecoverable::volume(invocation)]).flatten() {
            if findings.iter().all(|finding| finding.hazard != hazard) {
                findings.push(Finding::about(hazard, invocation, &does));
            }
        }
    }
    findings.sort_by_key(|finding| finding.hazard);
    findings
}
