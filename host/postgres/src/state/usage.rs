//! Rates, hourly quotas and money.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::rules::spending::signed;
use neuron_store::{
    AuditEvent, Charge, Charged, Periods, RaisedCaps, Spend, Totals, Usage, UsageStore,
};

use super::PostgresStore;
use super::spending::{self, Locked};
use super::windows::{Add, COUNT_CALLS, Counted, Windows};
use crate::columns::name;
use crate::{Client, Fault};

#[async_trait]
impl UsageStore for PostgresStore {
    async fn charge(&self, charge: Charge) -> Result<Charged<Usage>> {
        self.database.run(move |client| apply(client, charge)).await
    }

    async fn spend(&self, spend: Spend) -> Result<Charged<Totals>> {
        let Spend { amount, reporter, periods, fits } = spend;
        let spend = self.database.run(move |mut client| async move {
            let transaction = client.transaction().await?;
            let locked = Locked::take(&transaction).await?;
            let (before, _) = spending::totals(&transaction, periods).await?;
            let fits = fits(&before);
            if fits {
                locked.add(periods.now, reporter.as_deref(), signed(amount)).await?;
            }
            transaction.commit().await?;
            Ok(Charged { before, fits })
        });
        spend.await
    }

    async fn settle(&self, at: Timestamp, reserved: u64, actual: u64) -> Result<()> {
        let settle = self.database.run(move |mut client| async move {
            let transaction = client.transaction().await?;
            Locked::take(&transaction)
                .await?
                .add(at, None, signed(actual) - signed(reserved))
                .await?;
            Ok(transaction.commit().await?)
        });
        settle.await
    }

    async fn totals(&self, periods: Periods) -> Result<Totals> {
        self.database
            .run(move |client| async move { Ok(spending::totals(&*client, periods).await?.0) })
            .await
    }

    async fn set_raise(&self, raise: Option<RaisedCaps>, entry: AuditEvent) -> Result<()> {
        let auditor = self.auditor.clone();
        let set = self.database.run(move |mut client| async move {
            let transaction = client.transaction().await?;
            Locked::take(&transaction).await?.set_raise(raise).await?;
            auditor.append(&transaction, entry).await?;
            Ok(transaction.commit().await?)
        });
        set.await
    }

    async fn count_event(
        &self,
        sender: &str,
        name: &str,
        limit: u64,
        now: Timestamp,
    ) -> Result<bool> {
        let windows = Windows::of_event(sender, name, limit, now);
        let count = self.database.run(move |client| async move {
            Ok(windows.count(&*client, Add::IfRoom, None).await?.has_room)
        });
        count.await
    }

    async fn prepare(&self) -> Result<()> {
        self.database
            .run(|client| async move { Ok(client.prepare_cached(COUNT_CALLS).await.map(drop)?) })
            .await
    }
}

/// A call that involves no money takes one statement, whether it has room or is refused. A refused
/// call writes nothing, so a flood of them uses up nobody's share.
async fn apply(mut client: Client, charge: Charge) -> Result<Charged<Usage>, Fault> {
    let (windows, copies) = (Windows::of_call(&charge), charge.copies.as_ref());
    let moves_money = charge.take.cost > 0 || charge.approved_by.is_some();
    if !moves_money && charge.periods.is_none() {
        let Counted { usage: before, has_room } =
            windows.count(&*client, Add::IfRoom, copies).await?;
        let fits = !before.is_outdated && (charge.fits)(&before);
        if has_room || !fits || !windows.adds_any() {
            return Ok(Charged { before, fits });
        }
        // Others have used up the tool's limit, but this sender has some of its share left.
    }

    let transaction = client.transaction().await?;
    let mut before = windows.count(&transaction, Add::Later, copies).await?.usage;
    if before.is_outdated {
        return Ok(Charged { before, fits: false });
    }
    let locked = if moves_money { Some(Locked::take(&transaction).await?) } else { None };
    if let Some((locked, proposal)) = locked.as_ref().zip(charge.approved_by.as_deref()) {
        locked.release(&name(proposal)).await?;
    }
    if let Some(periods) = charge.periods {
        let (totals, version) = spending::totals(&transaction, periods).await?;
        (before.totals, before.spending_version) = (Some(totals), version);
    }
    let fits = (charge.fits)(&before);
    if fits && windows.adds_any() {
        windows.count(&transaction, Add::Always, None).await?;
    }
    if let Some(locked) = locked.filter(|_| fits && charge.take.cost > 0) {
        locked.add(charge.now, None, signed(charge.take.cost)).await?;
    }
    transaction.commit().await?;
    Ok(Charged { before, fits })
}
