//! What is installed: `list`, `search`, `verify` and `reload`.

use clap::Subcommand;
use neuron_core::text::excerpt;
use neuron_host::{Match, Outcome, Result, State, Status};
use serde_json::json;

use crate::arguments::parsed;
use crate::output::Row;
use crate::output::layout::{counted, or_blank, table, unwrapped};
use crate::session::Session;

/// How much of a purpose a table shows.
const PURPOSE_CHARS: usize = 120;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the installed neurons
    List {
        /// Only those that are newborn, active, dormant, quarantined or extinct
        #[arg(long, value_parser = parsed::<State>)]
        state: Option<State>,
    },
    /// Find callable neurons by purpose and tags, the best fit first
    #[command(after_help = "Example:\n  neuron search count errors in logs")]
    Search {
        /// What the neuron should do
        #[arg(required = true)]
        text: Vec<String>,
        /// At most this many
        #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Check signatures: a mismatch quarantines, and a repaired neuron is callable again
    Verify {
        /// The neuron [default: all]
        name: Option<String>,
    },
    /// Read neurons from disk again, as after moving one in by hand
    Reload {
        /// The neuron [default: all]
        name: Option<String>,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let operator = session.operator()?;
        match self {
            Self::List { state } => {
                let mut listed = session.wait(operator.neurons())?;
                listed.retain(|status| state.is_none_or(|state| state == status.state));
                session.output.list(&listed)
            }
            Self::Search { text, limit } => {
                session.output.list(&session.wait(operator.search_all(&text.join(" "), limit))?)
            }
            Self::Verify { name: Some(name) } => {
                check_one(session, &session.wait(operator.verify(&name))?)
            }
            Self::Verify { name: None } => check_all(session, operator.verify_all()),
            Self::Reload { name: Some(name) } => {
                check_one(session, &session.wait(operator.reload(&name))?)
            }
            Self::Reload { name: None } => check_all(session, operator.neurons()),
        }
    }
}

fn check_one(session: &Session, status: &Status) -> Result<Outcome> {
    session.output.conclude(status.problem.clone(), status, || table(&[], [verdict(status)]))
}

fn check_all(
    session: &Session,
    check: impl Future<Output = Result<Vec<Status>>>,
) -> Result<Outcome> {
    session.output.progress().show("checking signatures");
    let neurons = session.wait(check)?;
    let problems: Vec<_> = neurons.iter().filter_map(|status| status.problem.as_ref()).collect();
    let failure = problems.first().map(|&first| first.clone());
    session.output.conclude(failure, &json!({ "neurons": neurons }), || {
        let sound = neurons.len() - problems.len();
        let all = counted(neurons.len(), "neuron", "neurons");
        let table = table(&[], neurons.iter().map(verdict));
        format!("{table}\n{sound} of {all} verified").trim_start().to_owned()
    })
}

fn verdict(status: &Status) -> Vec<String> {
    let verdict = if status.problem.is_none() { "ok" } else { "FAILED" };
    let (state, problem) = (status.state.to_string(), or_blank(status.problem.as_ref()));
    vec![verdict.to_owned(), status.name.clone(), state, problem]
}

impl Row for Status {
    const HEADER: &[&str] = &["NAME", "VERSION", "STATE", "CALLS", "PURPOSE"];
    const NONE: &str = "no neurons: `neuron new NAME` starts one, and `neuron install DIR` adds it";

    fn cells(&self) -> Vec<String> {
        let about = match &self.problem {
            Some(problem) => format!("({problem})"),
            None => excerpt(&unwrapped(&self.purpose), PURPOSE_CHARS).into_owned(),
        };
        let (version, calls) = (or_blank(self.version.as_ref()), self.calls.to_string());
        vec![self.name.clone(), version, self.state.to_string(), calls, about]
    }
}

impl Row for Match {
    const HEADER: &[&str] = Status::HEADER;
    const NONE: &str = "no callable neuron fits";

    fn cells(&self) -> Vec<String> {
        self.status.cells()
    }
}
