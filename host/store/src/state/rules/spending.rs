//! Money is summed by the second, the minute and the quarter of an hour, so that a total reads few rows.

use std::collections::BTreeMap;

use crate::{Periods, RaisedCaps, Spent, Totals};

const MINUTE: i64 = 60;
const HOUR: i64 = 3600;
/// A quarter of an hour. In every time zone, a day starts on such a boundary.
const QUARTER: i64 = HOUR / 4;
/// The spans that each amount is summed over, in seconds.
pub const SPANS: [i64; 3] = [1, MINUTE, QUARTER];
/// How many seconds a row is kept: longer than any local day.
pub const KEPT: i64 = 48 * HOUR;
/// This many of the latest rows stay whatever the clock says, so that a jump erases nothing.
pub const ROWS_KEPT: i64 = 20_000;
/// The most that one row holds, about 900 million euros: those of a total add up without overflow.
pub const MAX_AMOUNT: i64 = i64::MAX / 10_000;

/// An amount as it is stored.
pub fn signed(amount: u64) -> i64 {
    i64::try_from(amount).map_or(MAX_AMOUNT, |amount| amount.min(MAX_AMOUNT))
}

/// The rows that make up the totals: each span, with its first and last start.
///
/// A cost dated a little ahead counts, since the clock may have been set back. One that is dated
/// far ahead would otherwise hold the caps down until then.
pub fn ranges(periods: Periods) -> [[i64; 3]; 3] {
    let (now, midnight) = (periods.now.as_second(), periods.midnight.as_second());
    let last_of_day = (midnight + 24 * HOUR - 1).max(now);
    let first_whole_minute = (now - HOUR) / MINUTE * MINUTE + MINUTE;
    [
        [QUARTER, midnight, last_of_day],
        [1, now - HOUR, first_whole_minute - 1],
        [MINUTE, first_whole_minute, now + HOUR],
    ]
}

/// The totals, from the span, reporter and sum of the rows in the [`ranges`]. The host's own
/// spending has an empty reporter.
pub fn totals(sums: Vec<(i64, String, i64)>, raise: Option<RaisedCaps>) -> Totals {
    let mut by_reporter = BTreeMap::<String, Spent>::new();
    for (span, reporter, sum) in sums {
        let spent = by_reporter.entry(reporter).or_default();
        let period = if span == QUARTER { &mut spent.today } else { &mut spent.last_hour };
        *period += sum.unsigned_abs();
    }
    let all = by_reporter.values().fold(Spent::default(), |sum, spent| Spent {
        today: sum.today.saturating_add(spent.today),
        last_hour: sum.last_hour.saturating_add(spent.last_hour),
    });
    by_reporter.remove("");
    Totals { all, reported: by_reporter.into_iter().collect(), raise }
}
