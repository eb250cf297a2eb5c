//! Checking that the audit log is as it was written.

use neuron_core::{Context, Result};
use rusqlite::{Row, Transaction};
use serde::Serialize;

use super::chain::{Chain, HeadFile, Link, Tip, Tips};
use super::{Audit, HEAD_LOST, stored_tips};

/// Verification goes on past this many problems, but lists no more.
const MAX_PROBLEMS: usize = 100;

/// What [`Audit::verify`] found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct AuditReport {
    /// Whether the log is as it was written.
    pub ok: bool,
    /// How many entries it holds.
    pub entries: u64,
    /// The first hundred problems.
    pub problems: Vec<AuditProblem>,
}

/// A place where the log is not as it was written.
#[derive(Clone, Debug, Serialize)]
pub struct AuditProblem {
    /// The entry at which it shows, if any.
    pub id: Option<i64>,
    /// What is wrong.
    pub message: String,
}

impl AuditReport {
    fn note(&mut self, id: Option<i64>, message: String) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(AuditProblem { id, message });
        }
    }
}

impl Audit {
    /// Looks for entries that were edited, added, deleted, reordered or cut off the end.
    pub fn verify(&self) -> Result<AuditReport> {
        let file = HeadFile::lock(&self.head_path).host_context(|| self.cannot_use_head())?;
        let head = file.read(&self.key).host_context(|| self.cannot_use_head())?;
        // Appends from here on only make the chains longer than the head says, which is sound.
        // Without a head they wait, or the log's first entry would look like one that lost it.
        let _still_locked = head.is_none().then_some(file);

        let (mut report, tips) = self.db.read(|transaction| self.walk(transaction))?;
        match head {
            None if report.entries == 0 => {}
            None => report.note(None, "the head file is missing or was altered".into()),
            Some(head) => {
                for chain in Chain::ALL {
                    let missing = head[chain].position.saturating_sub(tips[chain].position);
                    if missing > 0 {
                        report.note(None, format!("{missing} entries are missing at the end"));
                    } else if missing == 0 && head[chain] != tips[chain] {
                        report.note(None, "the last entry is not the one recorded".into());
                    }
                }
            }
        }
        report.ok = report.problems.is_empty();
        Ok(report)
    }

    fn walk(&self, transaction: &Transaction<'_>) -> rusqlite::Result<(AuditReport, Tips)> {
        let ends = stored_tips(transaction)?;
        let pruned = ends[Chain::Routine].position.saturating_sub(self.routine_kept);
        let mut report = AuditReport::default();
        let mut seen = Tips::default();
        seen[Chain::Routine].position = pruned.max(0);

        let mut select = transaction.prepare("SELECT * FROM audit ORDER BY id")?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            report.entries += 1;
            let id: i64 = row.get(0)?;
            let mut note = |what: &str| report.note(Some(id), format!("entry {id} {what}"));
            let Some((chain, link, hash)) = stored(row) else {
                note("was altered");
                continue;
            };
            let before = seen[chain];
            let follows_pruned = chain == Chain::Routine && pruned > 0 && before.position == pruned;
            if link.hash(&self.key) != hash {
                note("was altered, moved or added");
            } else if link.position != before.position.saturating_add(1) {
                note("comes after missing or misplaced entries");
            } else if link.previous != before.hash && !follows_pruned {
                note("does not follow from the entry before it");
            } else if link.event == HEAD_LOST {
                note("records that the head file was lost: entries before it may be missing");
            }
            let position = link.position;
            seen[chain] = Tip { position, hash };
        }
        Ok((report, ends))
    }
}

fn stored(row: &Row<'_>) -> Option<(Chain, Link, [u8; 32])> {
    let link = Link {
        id: row.get(0).ok()?,
        chain: row.get(1).ok()?,
        position: row.get(2).ok()?,
        at: row.get(3).ok()?,
        event: row.get(4).ok()?,
        neuron: row.get(5).ok()?,
        sender: row.get(6).ok()?,
        trace: row.get(7).ok()?,
        detail: row.get(8).ok()?,
        previous: row.get(9).ok()?,
    };
    let chain = *Chain::ALL.get(usize::try_from(link.chain).ok()?)?;
    Some((chain, link, row.get(10).ok()?))
}
