//! What a guest knows of itself as a process: its environment and its time zone.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use neuron_core::{Error, Result, text};
use neuron_files::TEMP_DIR;
use serde::{Deserialize, Serialize};

use crate::bindings::system::UtcOffset;
use crate::state::State;

/// The settings of a call that a process would get from its parent.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// An IANA name or a POSIX rule. Without one, the guest gets the host's own zone.
    pub time_zone: Option<Arc<str>>,
    /// A script's prints are kept exactly, apart from its logs, and it may end with `exit(0)`.
    pub is_script: bool,
    /// Where a script finds the variables of earlier ones, and leaves its own.
    pub kept: Option<crate::KeptInterpreter>,
}

/// What differs from one call's variables to another's. Nothing else of the host's is inherited.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub(crate) cwd: String,
    pub(crate) home: String,
    pub(crate) time_zone: Option<String>,
}

impl Environment {
    pub(crate) fn variables(self) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("HOME", self.home),
            ("LANG", "C.UTF-8".into()),
            ("LOGNAME", "neuron".into()),
            ("PATH", "/usr/bin:/bin".into()),
            ("PWD", self.cwd),
            ("TMPDIR", TEMP_DIR.into()),
            ("USER", "neuron".into()),
        ];
        variables.extend(self.time_zone.map(|name| ("TZ", name)));
        variables
    }
}

impl State {
    /// Gives the call its time zone, and a recording its environment.
    pub(crate) fn become_process(&mut self, process: &Process) {
        self.zone = Zone::new(match self.deck.playing() {
            // Format 1 has no environment. Every call was in UTC then.
            Some(tape) => Some(tape.time_zone().unwrap_or("UTC").into()),
            None => process.time_zone.clone(),
        });
        if self.deck.is_recording() {
            let environment = self.environment();
            self.deck.record_environment(environment);
        }
    }

    pub(crate) fn environment(&mut self) -> Environment {
        if let Some(recorded) = self.deck.playing().and_then(|tape| tape.environment.clone()) {
            return recorded;
        }
        let home = self.files.as_ref().map_or("/", |view| view.anchors().home()).into();
        Environment { cwd: self.cwd(), home, time_zone: self.zone.name() }
    }

    pub(crate) fn cwd(&self) -> String {
        let live = || self.files.as_ref().map_or("/", |view| view.anchors().cwd());
        self.deck.playing().and_then(|tape| tape.cwd()).unwrap_or_else(live).into()
    }
}

/// Fails unless `name` is an IANA time zone that this machine knows, or a POSIX rule.
pub fn check_time_zone(name: &str) -> Result<()> {
    find_zone(name).map(drop)
}

fn find_zone(name: &str) -> Result<TimeZone> {
    if name == "UTC" {
        return Ok(TimeZone::UTC);
    }
    TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(|_| {
        Error::usage(format!("`{}` is not a known time zone", text::excerpt(name, 64)))
            .hint("use a name such as `Europe/Berlin`; the machine needs the `tzdata` package")
    })
}

/// A call's time zone. Its rules are read on first use, which most calls never reach.
pub(crate) struct Zone {
    name: Option<Arc<str>>,
    rules: Option<TimeZone>,
}

impl Zone {
    pub(crate) fn new(name: Option<Arc<str>>) -> Self {
        Self { name, rules: None }
    }

    /// The value of `TZ`. The host's own zone may have no name.
    pub(crate) fn name(&mut self) -> Option<String> {
        if let Some(name) = &self.name {
            return Some(name.to_string());
        }
        let named = self.rules().ok()?.iana_name().map(str::to_owned);
        named.or_else(|| std::env::var("TZ").ok().filter(|rule| TimeZone::posix(rule).is_ok()))
    }

    pub(crate) fn offset_at(&mut self, seconds: i64) -> Result<UtcOffset> {
        let nearest = if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
        let instant = Timestamp::from_second(seconds).unwrap_or(nearest);
        let info = self.rules()?.to_offset_info(instant);
        Ok(UtcOffset {
            seconds: info.offset().seconds(),
            is_dst: info.dst().is_dst(),
            abbreviation: info.abbreviation().to_owned(),
        })
    }

    fn rules(&mut self) -> Result<&TimeZone> {
        let rules = match (self.rules.take(), &self.name) {
            (Some(rules), _) => rules,
            (None, Some(name)) => find_zone(name)?,
            // The C library, too, takes a zone that it cannot find for UTC.
            (None, None) => TimeZone::try_system().unwrap_or(TimeZone::UTC),
        };
        Ok(self.rules.insert(rules))
    }
}
