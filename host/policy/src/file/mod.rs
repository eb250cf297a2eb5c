//! Reads `policy.yaml`. Every error names its line.

mod examples;
mod rule;
mod scopes;
mod servers;
mod shape;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use neuron_core::yaml::{self, Spanned};
use neuron_core::{EffectClass, Error, ErrorClass, Result};

pub use self::scopes::MAX_SCOPE_DEPTH;
use self::scopes::Tree;
pub(crate) use self::shape::MatchFile;
use self::shape::{BudgetFile, DataFlowFile, PolicyFile, ScopeFile, Words};
use crate::data_flow::{DataFlow, DataFlowView, Destination, tool_pattern};
use crate::rules::pattern::Pattern;
use crate::tools::{DEFAULT_PATH_ARGS, PathArgs};
use crate::{Autonomy, Caps, MicroEuros, Policy, Resolve, Selector, Telegram};

const FILE: &str = "policy.yaml";
const VERSION: u32 = 1;
/// A day. Staged changes wait on the disk for as long as their proposal does.
const MAX_PROPOSAL_MINUTES: u32 = 24 * 60;

impl Policy {
    /// Reads a policy. An empty file gives the defaults. Errors have the class `policy`.
    pub fn parse(bytes: &[u8], resolve: Resolve<'_>) -> Result<Self> {
        let written: Option<PolicyFile> = yaml::parse(FILE, bytes, ErrorClass::Policy)
            .map_err(|error| examples::with_example(error, bytes))?;
        build(written.unwrap_or_default(), resolve)
            .map_err(|error| error.with_class(ErrorClass::Policy))
    }
}

fn build(file: PolicyFile, resolve: Resolve<'_>) -> Result<Policy> {
    checked(file.version, |version| match version {
        VERSION => Ok(()),
        _ => Err(Error::usage(format!(
            "this release reads version {VERSION} of the file, not {version}"
        ))),
    })?;
    let company =
        ScopeFile { parent: None, mode: file.mode, escalation: file.escalation, rules: file.rules };
    let mut tree = Tree::new(company, file.scopes.unwrap_or_default(), resolve)?;
    let senders = tree.place_senders(file.senders.unwrap_or_default())?;
    let place = |spelling: &str| match spelling.trim() {
        "" => Err(Error::usage("a forbidden path is blank")),
        _ if spelling.contains('*') => {
            Err(Error::usage(format!("`{spelling}` is a glob, but `forbidden` takes paths"))
                .hint("name a file or a directory; all beneath a directory is forbidden too"))
        }
        _ if spelling.starts_with('$') => {
            Err(Error::usage(format!("`{spelling}` starts with a variable, which is not expanded"))
                .hint("write `~` for the home, or the path in full"))
        }
        // A space at either end is most likely a slip, but may be part of a name. Both are forbidden.
        trimmed if trimmed != spelling => Ok(vec![resolve(trimmed)?, resolve(spelling)?]),
        _ => Ok(vec![resolve(spelling)?]),
    };
    let base_url = file.telegram.unwrap_or_default().base_url;

    let defaults = Policy::blank();
    Ok(Policy {
        home: resolve("~")?,
        files: resolve(".")?,
        autonomy: file.autonomy.unwrap_or(defaults.autonomy),
        default_effect: file.default_effect.unwrap_or(defaults.default_effect),
        language: file.language.unwrap_or(defaults.language),
        time_zone: checked(file.time_zone, time_zone)?,
        writing_rules: file.writing_rules.unwrap_or(defaults.writing_rules),
        green: each(file.green, |entry| Selector::parse(entry, resolve))?,
        forbidden: each(file.forbidden, place)?.concat(),
        data_flow: data_flow(file.data_flow.unwrap_or_default())?,
        proposal_minutes: checked(file.proposal_minutes, proposal_minutes)?
            .unwrap_or(defaults.proposal_minutes),
        rates: file.rates.unwrap_or_default(),
        caps: caps(file.budget.unwrap_or_default())?,
        quota_ceilings: checked(file.quota_ceilings, |ceilings| {
            ceilings.validate().map(|()| ceilings)
        })?
        .unwrap_or_default()
        .or(&defaults.quota_ceilings),
        tiers: file.tiers.unwrap_or_default(),
        trust: trust(file.trust.unwrap_or_default())?,
        path_args: path_args(file.path_args.unwrap_or_default())?,
        publishers: publishers(file.publishers.unwrap_or_default())?,
        telegram: checked(base_url, telegram)?.unwrap_or_default(),
        mcp_servers: servers::read(file.mcp_servers.unwrap_or_default(), resolve)?,
        scopes: tree.scopes,
        senders,
        broken: None,
    })
}

fn data_flow(DataFlowFile { private_tools, trusted }: DataFlowFile) -> Result<DataFlow> {
    let texts = |list: &Option<Vec<Spanned<String>>>| {
        list.iter().flatten().map(|entry| entry.value.clone()).collect()
    };
    Ok(DataFlow {
        written: DataFlowView { private_tools: texts(&private_tools), trusted: texts(&trusted) },
        private_tools: each(private_tools, tool_pattern)?,
        trusted: each(trusted, Destination::parse)?,
    })
}

fn proposal_minutes(minutes: u32) -> Result<u32> {
    match minutes {
        1..=MAX_PROPOSAL_MINUTES => Ok(minutes),
        _ => Err(Error::usage(format!(
            "a proposal lasts from 1 to {MAX_PROPOSAL_MINUTES} minutes, not {minutes}"
        ))),
    }
}

fn publishers(written: BTreeMap<String, Spanned<String>>) -> Result<BTreeMap<String, String>> {
    let public_key = |line: String| match ssh_key::PublicKey::from_openssh(line.trim()) {
        Ok(key) if key.algorithm().is_ed25519() => Ok(line),
        _ => Err(Error::usage("a publisher is a public key that starts with `ssh-ed25519`")
            .hint("copy it from what `neuron export` prints, or from a `.pub` file")),
    };
    written.into_iter().map(|(name, key)| Ok((name, yaml::check(FILE, key, public_key)?))).collect()
}

fn caps(written: BudgetFile) -> Result<Caps> {
    let defaults = Caps::default();
    Ok(Caps {
        soft: checked(written.soft_eur, MicroEuros::from_eur)?.unwrap_or(defaults.soft),
        hard: checked(written.hard_eur, MicroEuros::from_eur)?.unwrap_or(defaults.hard),
        hourly: checked(written.hourly_eur, MicroEuros::from_eur)?.unwrap_or(defaults.hourly),
    })
}

fn trust(
    written: BTreeMap<Autonomy, BTreeMap<String, Spanned<f64>>>,
) -> Result<BTreeMap<Autonomy, f64>> {
    let mut thresholds = BTreeMap::new();
    for (autonomy, classes) in written {
        for (class, threshold) in classes {
            let threshold = yaml::check(FILE, threshold, |threshold| {
                if class.parse::<EffectClass>()? != EffectClass::FsRead {
                    return Err(Error::usage(format!(
                        "trust never lifts `{class}`: only `fs-read` is low risk"
                    ))
                    .hint("use `green`, or a standing grant"));
                }
                if !(threshold > 0.0 && threshold <= 1.0) {
                    return Err(Error::usage(format!(
                        "a trust threshold is above 0 and at most 1, not `{threshold}`"
                    )));
                }
                Ok(threshold)
            })?;
            thresholds.insert(autonomy, threshold);
        }
    }
    Ok(thresholds)
}

/// What the file lists adds to the defaults, so that no edit hides a path from the forbidden paths.
fn path_args(written: BTreeMap<String, Spanned<Words>>) -> Result<Vec<PathArgs>> {
    let entry =
        |glob: &str, keys| Ok(PathArgs { glob: glob.to_owned(), tools: Pattern::new(glob)?, keys });
    let defaults = DEFAULT_PATH_ARGS
        .iter()
        .map(|(glob, keys)| entry(glob, keys.iter().map(ToString::to_string).collect()));
    let added = written.iter().map(|(glob, keys)| {
        let names = each_word(glob, Some(keys), |key| Ok(key.to_owned()))?;
        entry(glob, names).map_err(|error| at_line(keys.referenced.line(), error))
    });
    defaults.chain(added).collect()
}

fn telegram(base_url: String) -> Result<Telegram> {
    let rest = base_url.strip_prefix("https://").or(base_url.strip_prefix("http://"));
    if rest.is_none_or(|rest| {
        rest.is_empty() || rest.starts_with('/') || rest.contains([' ', '?', '#'])
    }) {
        return Err(Error::usage(format!("`{base_url}` is not a base URL"))
            .hint("write it as `https://HOST[:PORT]`"));
    }
    Ok(Telegram { base_url: base_url.trim_end_matches('/').to_owned() })
}

fn time_zone(name: String) -> Result<TimeZone> {
    TimeZone::get(&name).ok().filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        Error::usage(format!("`{name}` is not a time zone that this machine knows"))
            .hint("use an IANA name such as `Europe/Berlin`, and check that tzdata is installed")
    })
}

fn at_line(line: u64, error: Error) -> Error {
    error.at(format_args!("{FILE}:{line}"))
}

fn checked<T, U>(
    written: Option<Spanned<T>>,
    check: impl FnOnce(T) -> Result<U>,
) -> Result<Option<U>> {
    written.map(|written| yaml::check(FILE, written, check)).transpose()
}

fn each<U>(list: Option<Vec<Spanned<String>>>, read: impl Fn(&str) -> Result<U>) -> Result<Vec<U>> {
    list.into_iter().flatten().map(|entry| yaml::check(FILE, entry, |entry| read(&entry))).collect()
}

/// Reads each word of a key that is either absent or has some.
fn each_word<U>(
    key: &str,
    words: Option<&Spanned<Words>>,
    read: impl Fn(&str) -> Result<U>,
) -> Result<Vec<U>> {
    let Some(words) = words else { return Ok(Vec::new()) };
    let read = match &words.value.0[..] {
        [] => {
            Err(Error::usage(format!("`{key}` is empty")).hint("give it a value, or leave it out"))
        }
        words => words.iter().map(|word| read(word)).collect(),
    };
    read.map_err(|error| at_line(words.referenced.line(), error))
}
