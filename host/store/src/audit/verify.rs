//! Checking that the audit log is as it was written.

use serde::Serialize;

use super::chain::{AuditChain, AuditEnd, AuditLink, Chain, HEAD_LOST, Tip, Tips};

/// Verification goes on past this many problems, but lists no more.
const MAX_PROBLEMS: usize = 100;

/// What a verification found.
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

impl AuditChain {
    /// Starts to verify one snapshot of a log, which ends at `end`.
    pub fn verifier(&self, end: AuditEnd) -> AuditVerifier<'_> {
        let pruned = end.tips[Chain::Routine].position.saturating_sub(self.routine_kept).max(0);
        let mut seen = Tips::default();
        seen[Chain::Routine].position = pruned;
        AuditVerifier { chain: self, ends: end.tips, pruned, seen, report: AuditReport::default() }
    }

    pub(super) fn is_sealed(&self, head: &[u8]) -> bool {
        Tips::decode(head, &self.key).is_some()
    }
}

/// Looks for entries that were edited, added, deleted, reordered or cut off the end.
pub struct AuditVerifier<'a> {
    chain: &'a AuditChain,
    ends: Tips,
    /// The position of the last routine entry that was deleted to make room.
    pruned: i64,
    seen: Tips,
    report: AuditReport,
}

impl AuditVerifier<'_> {
    /// Takes each entry in the order of ids. `link` is none if the entry cannot be read.
    pub fn check(&mut self, id: i64, link: Option<AuditLink>) {
        self.report.entries += 1;
        let mut note = |what: &str| self.report.note(Some(id), format!("entry {id} {what}"));
        let readable = link.and_then(|link| {
            Some((Chain::numbered(link.chain)?, link.hash.as_slice().try_into().ok()?, link))
        });
        let Some((chain, hash, link)) = readable else { return note("was altered") };
        let before = self.seen[chain];
        self.seen[chain] = Tip { position: link.position, hash };
        let follows_pruned =
            chain == Chain::Routine && self.pruned > 0 && before.position == self.pruned;
        if link.expected_hash(&self.chain.key) != hash {
            note("was altered, moved or added");
        } else if link.position != before.position.saturating_add(1) {
            note("comes after missing or misplaced entries");
        } else if link.previous != before.hash && !follows_pruned {
            note("does not follow from the entry before it");
        } else if link.event == HEAD_LOST {
            note("records that the log's head was lost: entries before it may be missing");
        }
    }

    /// Compares the end with the sealed head, which must not be newer than the snapshot.
    pub fn finish(self, head: &[u8]) -> AuditReport {
        let Self { mut report, ends, .. } = self;
        match Tips::decode(head, &self.chain.key) {
            None if report.entries == 0 => {}
            None => report.note(None, "the log's head is missing or was altered".into()),
            Some(head) => {
                for chain in Chain::ALL {
                    let missing = head[chain].position.saturating_sub(ends[chain].position);
                    if missing > 0 {
                        report.note(None, format!("{missing} entries are missing at the end"));
                    } else if missing == 0 && head[chain] != ends[chain] {
                        report.note(None, "the last entry is not the one recorded".into());
                    }
                }
            }
        }
        report.ok = report.problems.is_empty();
        report
    }
}
