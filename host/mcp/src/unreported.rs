//! The proposals whose calls got no reply, so that the model was never told their ids.

use std::collections::VecDeque;

use parking_lot::Mutex;

const MAX_PROPOSALS: usize = 16;

/// Each proposal's id, and the tool that was called. The oldest is first.
#[derive(Default)]
pub(crate) struct Unreported(Mutex<VecDeque<(String, String)>>);

impl Unreported {
    pub fn add(&self, id: &str, tool: &str) {
        self.remove(id);
        let mut all = self.0.lock();
        if all.len() == MAX_PROPOSALS {
            all.pop_front();
        }
        all.push_back((id.to_owned(), tool.to_owned()));
    }

    /// Tells whether it was among them.
    pub fn remove(&self, id: &str) -> bool {
        let mut all = self.0.lock();
        all.iter().position(|(known, _)| known == id).and_then(|at| all.remove(at)).is_some()
    }

    /// A warning about each, for the next reply. They then count as reported.
    pub fn take_warnings(&self) -> impl Iterator<Item = String> {
        std::mem::take(&mut *self.0.lock()).into_iter().map(|(id, tool)| {
            format!(
                "an earlier call of `{tool}` got no reply while it waited for a person's approval; \
                 `proposal_outcome` with the id `{id}` tells what became of it"
            )
        })
    }
}
