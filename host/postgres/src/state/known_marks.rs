//! The answers about marks that this process has had since they last changed.

use std::collections::HashMap;

use neuron_core::Sources;
use neuron_store::{Holder, Version};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// When there are this many, all are dropped.
const MAX_ANSWERS: usize = 4096;

#[derive(Default)]
pub(super) struct KnownMarks(Mutex<(Version, HashMap<Question, Sources>)>);

/// Stands for a list of holders, which may be long.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Question([u8; 32]);

impl Question {
    pub(super) fn about(holders: &[Holder]) -> Self {
        Self(Sha256::digest(format!("{holders:?}")).into())
    }
}

impl KnownMarks {
    pub(super) fn get(&self, revision: Version, question: Question) -> Option<Sources> {
        let (held, answers) = &*self.0.lock();
        answers.get(&question).filter(|_| *held == revision).cloned()
    }

    /// `revision` must have been taken before the question was asked.
    pub(super) fn insert(&self, revision: Version, question: Question, sources: Sources) {
        let (held, answers) = &mut *self.0.lock();
        if *held != revision || answers.len() >= MAX_ANSWERS {
            *held = revision;
            answers.clear();
        }
        answers.insert(question, sources);
    }
}
