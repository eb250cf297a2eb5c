//! What a guest knows of itself as a process: its environment and its time zone.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use neuron_core::{Error, Result, text};

use crate::bindings::system::UtcOffset;

/// The settings of a call that a process would get from its parent.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// An IANA name or a POSIX rule. Without one, the guest gets the host's own zone.
    pub time_zone: Option<Arc<str>>,
    /// A script's prints are kept exactly, apart from its logs, and it may end with `exit(0)`.
    pub is_script: bool,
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
