//! From nothing to an installed neuron: `init`, `new`, `build`, `test` and `install`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use neuron_host::toolchain::{self, Build, Language};
use neuron_host::{Actor, Bundle, Error, Installed, Outcome, Result, TestReport, Workspace};
use serde_json::json;

use crate::arguments::parsed;
use crate::output::layout::{counted, fields, joined, milliseconds, table};
use crate::session::{CHANNEL, Session};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Create the workspace and the signing key, and say where they are
    Init {
        /// Start over with the present keys, when those of the workspace are lost
        #[arg(long)]
        adopt_keys: bool,
    },
    /// Write a working neuron into ./NAME
    #[command(after_help = "Example:\n  neuron new word-count --lang rust")]
    New {
        /// 3 to 32 lower-case letters, digits, `-` and `_`
        name: String,
        /// python, js, ts or rust
        #[arg(long, default_value = "python", value_parser = parsed::<Language>)]
        lang: Language,
    },
    /// Compile a Rust neuron into DIR/body.wasm
    Build(Directory),
    /// Build a neuron and run all its birth tests
    Test(Directory),
    /// Build, test, sign and install a neuron, or upgrade it
    Install(Directory),
}

#[derive(Args)]
pub struct Directory {
    /// The directory that holds manifest.yaml
    #[arg(default_value = ".")]
    pub dir: PathBuf,
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        match self {
            Self::Init { adopt_keys } => init(session, adopt_keys),
            Self::New { name, lang } => new(session, &name, lang),
            Self::Build(Directory { dir }) => build(session, &dir),
            Self::Test(Directory { dir }) => test(session, &dir),
            Self::Install(Directory { dir }) => install(session, &dir),
        }
    }
}

/// The neuron in `dir`, after building its crate if it has one.
pub async fn built(session: &Session, dir: &Path) -> Result<(Bundle, Build)> {
    let (crate_dir, progress) = (dir.to_owned(), session.output.progress().clone());
    let build =
        session.detached(move || toolchain::build(&crate_dir, |step| progress.announce(step)));
    let build = build.await??;
    Ok((Bundle::read(dir)?, build))
}

/// What an install or a rollback changed, after the line that says which it was.
pub fn describe_change(headline: String, installed: &Installed) -> String {
    let is_upgrade = installed.previous.is_some();
    let [can, calls] =
        if is_upgrade { ["can now also", "now also calls"] } else { ["can", "calls"] };
    let details = fields([
        ("digest", installed.digest.to_string()),
        (can, joined(&installed.added_capabilities)),
        (calls, joined(&installed.added_callees)),
    ]);
    format!("{headline}\n{details}")
}

fn init(session: &Session, adopt_keys: bool) -> Result<Outcome> {
    let locations = session.new_locations()?;
    if adopt_keys && session.has_store()? {
        return Err(Error::usage("a PostgreSQL store cannot adopt other keys").hint(
            "copy the keys from a working node or a backup, or start with an empty database",
        ));
    }
    if adopt_keys {
        Workspace::adopt_keys(locations.clone(), &Actor::operator(CHANNEL))?;
    }
    let operator = session.operator_in(locations)?;
    let workspace = operator.workspace()?;
    workspace.signing_key()?;
    operator.check_no_stray_policy()?;
    let places = [
        ("workspace", workspace.root()),
        ("files", workspace.files()),
        ("policy", operator.policy_file()?.unwrap_or(Path::new("(in the database)"))),
        ("key", &workspace.signing_key_file()),
        ("cache", workspace.cache()),
    ]
    .map(|(name, path)| (name, path.display().to_string()));
    let details: serde_json::Map<_, _> =
        places.iter().map(|(name, path)| (name.to_string(), json!(path))).collect();
    session.output.report(&details, || fields(places))
}

fn new(session: &Session, name: &str, language: Language) -> Result<Outcome> {
    toolchain::scaffold(Path::new(name), name, language)?;
    let details =
        json!({ "name": name, "lang": language.to_string(), "path": format!("./{name}") });
    session.output.report(&details, || {
        format!("created ./{name}\nedit it, then `neuron test {name}` and `neuron install {name}`")
    })
}

fn build(session: &Session, dir: &Path) -> Result<Outcome> {
    let (bundle, build) = session.interruptible(built(session, dir))?;
    let name = bundle.manifest()?.name;
    let details =
        json!({ "name": *name, "changed": build == Build::Written, "digest": bundle.digest() });
    session.output.report(&details, || match build {
        Build::NoCrate => format!("{name} has no Cargo.toml, so there is nothing to build"),
        Build::Unchanged => format!("{name} is up to date"),
        Build::Written => format!("built {}", dir.join("body.wasm").display()),
    })
}

fn test(session: &Session, dir: &Path) -> Result<Outcome> {
    let (operator, output) = (session.operator()?, &session.output);
    let report = session.interruptible(async {
        let (bundle, _) = built(session, dir).await?;
        output.progress().show("running the birth tests");
        operator.test(&bundle).await
    })?;
    report.warnings.iter().for_each(|warning| output.warn(warning));
    let failure = report.clone().passed().err();
    if output.is_json() {
        return output.conclude(failure, &report, String::new);
    }
    output.report(&report, || describe_tests(&report))?;
    let mut outcome = Outcome::Success;
    for test in report.tests {
        if let Some(error) = test.error {
            output.logs(&test.logs);
            outcome = output.fail(error);
        }
    }
    Ok(outcome)
}

fn describe_tests(report: &TestReport) -> String {
    let rows = report.tests.iter().map(|test| {
        let verdict = if test.ok { "ok" } else { "FAILED" };
        vec![verdict.to_owned(), milliseconds(test.wall_ms), test.name.clone()]
    });
    let passed = report.tests.iter().filter(|test| test.ok).count();
    let all = counted(report.tests.len(), "test", "tests");
    format!("{}\n{}: {passed} of {all} passed", table(&[], rows), report.name)
}

fn install(session: &Session, dir: &Path) -> Result<Outcome> {
    let (operator, output) = (session.operator()?, &session.output);
    let report = session.interruptible(async {
        let (bundle, _) = built(session, dir).await?;
        output.progress().show("running the birth tests");
        operator.install(bundle).await
    })?;
    report.warnings.iter().for_each(|warning| output.warn(warning));
    output.report(&report, || {
        let Installed { name, version, previous, .. } = &report.installed;
        let done = match previous {
            Some(previous) => format!("replaced {name} {} with {version}", previous.version),
            None => format!("installed {name} {version}"),
        };
        let tests = counted(report.tests_passed, "birth test", "birth tests");
        describe_change(format!("{done}; {tests} passed"), &report.installed)
    })
}
