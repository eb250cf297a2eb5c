//! Arguments that several commands share, and the parsers of their values.
//!
//! The structs have no doc comments, which clap would take for the description of the command.

use std::str::FromStr;

use clap::Args;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use neuron_host::policy::MicroEuros;
use neuron_host::{Autonomy, CallOptions, DEFAULT_SENDER, Error, Notes};

#[derive(Args)]
pub struct Sender {
    /// On whose behalf
    #[arg(long, value_name = "S", default_value = DEFAULT_SENDER)]
    pub sender: String,
}

#[derive(Args)]
pub struct CallFlags {
    #[command(flatten)]
    who: Sender,
    /// Group this call with others
    #[arg(long, value_name = "T")]
    trace: Option<String>,
    /// Use this level instead of the policy's: read_only, supervised or full
    #[arg(long, value_name = "LEVEL", value_parser = parsed::<Autonomy>)]
    autonomy: Option<Autonomy>,
    /// Say yes in advance to a capability or effect class (repeatable); it never lifts a deny
    #[arg(long, value_name = "CAPABILITY")]
    allow: Vec<String>,
}

impl From<CallFlags> for CallOptions {
    fn from(CallFlags { who, trace, autonomy, allow }: CallFlags) -> Self {
        Self { trace, autonomy, allow, ..Self::sent_by(who.sender) }
    }
}

#[derive(Args)]
pub struct Remarks {
    /// What the call is for; the journal keeps a keyed hash
    #[arg(long, value_name = "TEXT")]
    goal: Option<String>,
    /// The distance from the goal before the call
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    gap_pre: Option<f64>,
    /// The distance from the goal after it
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    gap_post: Option<f64>,
    /// What the call cost you; it counts against the budget
    #[arg(long, value_name = "EUR", allow_negative_numbers = true)]
    cost: Option<f64>,
}

impl Remarks {
    pub fn at_least_one(self) -> Result<Notes, Error> {
        if let Self { goal: None, gap_pre: None, gap_post: None, cost: None } = self {
            return Err(Error::usage("there is nothing to attach")
                .hint("give `--goal`, `--gap-pre`, `--gap-post` or `--cost`"));
        }
        Ok(self.into())
    }
}

impl From<Remarks> for Notes {
    fn from(Remarks { goal, gap_pre, gap_post, cost }: Remarks) -> Self {
        Self { goal, gap_pre, gap_post, cost_eur: cost }
    }
}

#[derive(Args)]
pub struct Period {
    /// Only from then: 2h or 7d ago, a local date or time, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub since: Option<Timestamp>,
    /// Only before then
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub until: Option<Timestamp>,
}

#[derive(Args)]
pub struct Limit {
    /// At most this many, newest first [default: 50, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
}

/// Parses one of the host's types, keeping the hint of its error.
pub fn parsed<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error| format!("{error:#}"))
}

pub fn euros(text: &str) -> Result<MicroEuros, String> {
    let amount = text.parse().map_err(|_| "use an amount such as `2` or `0.35`")?;
    MicroEuros::from_eur(amount).map_err(|error| format!("{error:#}"))
}

pub fn duration(text: &str) -> Result<SignedDuration, String> {
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .map_err(|_| "use a duration such as `90m`, `24h` or `7d`".to_owned())
}

/// A moment: absolute, local, or so long ago.
pub fn time(text: &str) -> Result<Timestamp, String> {
    let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?.abs()).ok();
    text.parse().ok().or_else(|| Some(local()?.timestamp())).or_else(ago).ok_or_else(|| {
        "use `2h`, `7d`, `2027-01-31`, `2027-01-31 18:00` or `2027-01-31T18:00:00Z`".to_owned()
    })
}

/// An effect whose relative path starts at the current directory, as every path in a command does.
pub fn effect_from_here(effect: &str) -> std::io::Result<String> {
    let is_pair = effect.starts_with("flow:");
    let Some((kind, path)) = effect.trim_start_matches("flow:").split_once(':') else {
        return Ok(effect.to_owned());
    };
    let path = path.trim_start();
    if !kind.trim().starts_with("fs-") || path.is_empty() || path.starts_with(['/', '~', '$']) {
        return Ok(effect.to_owned());
    }
    let path = std::env::current_dir()?.join(path);
    Ok(format!("{}{kind}:{}", if is_pair { "flow:" } else { "" }, path.display()))
}
