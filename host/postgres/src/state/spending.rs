//! Money: what is spent, and what a yes holds for its call.

use deadpool_postgres::{GenericClient, Transaction};
use jiff::Timestamp;
use neuron_core::{Context, Result};
use neuron_store::rules::proposals::HOLD_LIFETIME;
use neuron_store::rules::spending::{self, KEPT, MAX_AMOUNT, ROWS_KEPT, SPANS, signed};
use neuron_store::{Hold, Periods, RaisedCaps, Totals};
use serde::Deserialize;

use super::{execute, moment, query, query_one};
use crate::columns::{text, unescaped};
use crate::{Client, Fault};

const ADD: &str = "
    WITH announced AS (UPDATE spending_version SET number = number + 1),
    pruned AS (
        DELETE FROM spending WHERE place = ANY (ARRAY(SELECT place FROM spending ORDER BY place LIMIT 4))
          AND place <= (SELECT max(place) FROM spending) - $6 AND abs(start - $2) > $7)
    INSERT INTO spending AS held
    SELECT coalesce((SELECT max(place) FROM spending), 0) + number, span, $2::bigint / span * span,
           $3, greatest($4::bigint, 0)
    FROM unnest($1::bigint[]) WITH ORDINALITY AS spans (span, number)
    ON CONFLICT (span, start, reporter) DO UPDATE SET amount = least(greatest(held.amount + $4, 0), $5)";

/// What the SQL function `read_spending` gives.
#[derive(Deserialize)]
struct Stored {
    sums: Vec<(i64, String, i64)>,
    raise: Option<StoredRaise>,
}

/// The soft, hard and hourly caps, and their end.
#[derive(Deserialize)]
struct StoredRaise(Option<u64>, Option<u64>, Option<u64>, i64);

/// Proof that a transaction is the only one that can change the spending.
pub(super) struct Locked<'a>(&'a Transaction<'a>);

impl<'a> Locked<'a> {
    pub(super) async fn take(transaction: &'a Transaction<'a>) -> Result<Self, Fault> {
        query_one(transaction, "SELECT FROM spending_version FOR UPDATE", &[]).await?;
        Ok(Self(transaction))
    }

    pub(super) async fn add(
        &self,
        at: Timestamp,
        reporter: Option<&str>,
        amount: i64,
    ) -> Result<(), Fault> {
        let (second, reporter) = (at.as_second(), text(reporter.unwrap_or_default()));
        let spans = SPANS.as_slice();
        execute(self.0, ADD, &[&spans, &second, &reporter, &amount, &MAX_AMOUNT, &ROWS_KEPT, &KEPT])
            .await
            .map(drop)
    }

    /// Gives back what is held for a proposal, if anything is.
    pub(super) async fn release(&self, proposal: &str) -> Result<(), Fault> {
        let delete = "DELETE FROM holds WHERE proposal = $1 RETURNING at, amount";
        for held in query(self.0, delete, &[&proposal]).await? {
            self.add(moment(held.try_get(0)?)?, None, -held.try_get::<_, i64>(1)?).await?;
        }
        Ok(())
    }

    pub(super) async fn set_raise(&self, raise: Option<RaisedCaps>) -> Result<(), Fault> {
        execute(self.0, "DELETE FROM raised_caps", &[]).await?;
        if let Some(raise) = raise {
            let [soft, hard, hourly] = [raise.soft, raise.hard, raise.hourly]
                .map(|cap| cap.map(|cap| i64::try_from(cap).unwrap_or(i64::MAX)));
            let insert = "INSERT INTO raised_caps VALUES ($1, $2, $3, $4)";
            execute(self.0, insert, &[&soft, &hard, &hourly, &raise.until.as_microsecond()])
                .await?;
        }
        execute(self.0, "UPDATE spending_version SET number = number + 1", &[]).await.map(drop)
    }
}

/// The totals, and the version that they have at the least.
pub(super) async fn totals(
    client: &impl GenericClient,
    periods: Periods,
) -> Result<(Totals, i64), Fault> {
    let select = "SELECT read_spending($1), number FROM spending_version";
    let row = query_one(client, select, &[&ranges(periods)]).await?;
    Ok((read_totals(row.try_get(0)?)?, row.try_get(1)?))
}

/// The argument of the SQL function `read_spending`.
pub(super) fn ranges(periods: Periods) -> Vec<i64> {
    spending::ranges(periods).concat()
}

/// Reads the result of that function.
pub(super) fn read_totals(stored: &str) -> Result<Totals> {
    let Stored { mut sums, raise } =
        serde_json::from_str(stored).host_context(|| "cannot read the spending in the database")?;
    sums.iter_mut().for_each(|(_, reporter, _)| *reporter = unescaped(reporter));
    let raise = raise.map(|StoredRaise(soft, hard, hourly, until)| {
        moment(until).map(|until| RaisedCaps { soft, hard, hourly, until })
    });
    Ok(spending::totals(sums, raise.transpose()?))
}

/// Sets the money aside, or fails if the budget does not cover it.
pub(super) async fn hold(
    transaction: &Transaction<'_>,
    proposal: &str,
    hold: Hold,
) -> Result<(), Fault> {
    let spending = Locked::take(transaction).await?;
    spending.release(proposal).await?;
    let (before, _) = totals(transaction, hold.periods).await?;
    (hold.afford)(&before)?;
    let (now, amount) = (hold.periods.now, signed(hold.amount));
    let insert = "INSERT INTO holds VALUES ($1, $2, $3)";
    execute(transaction, insert, &[&proposal, &now.as_microsecond(), &amount]).await?;
    spending.add(now, None, amount).await
}

pub(super) async fn release_if_held(client: &mut Client, proposal: &str) -> Result<(), Fault> {
    let held =
        query(&**client, "SELECT proposal FROM holds WHERE proposal = $1", &[&proposal]).await?;
    release_each(client, held).await
}

pub(super) async fn release_old_holds(client: &mut Client, now: Timestamp) -> Result<(), Fault> {
    let (now, lifetime) = (now.as_microsecond(), HOLD_LIFETIME.as_micros() as i64);
    let held =
        query(&**client, "SELECT proposal FROM holds WHERE abs(at - $1) >= $2", &[&now, &lifetime])
            .await?;
    release_each(client, held).await
}

async fn release_each(client: &mut Client, held: Vec<tokio_postgres::Row>) -> Result<(), Fault> {
    for row in held {
        let transaction = client.transaction().await?;
        Locked::take(&transaction).await?.release(row.try_get(0)?).await?;
        transaction.commit().await?;
    }
    Ok(())
}
