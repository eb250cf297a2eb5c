//! The paths that each call of a chain has used, for its journal.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::grant::Access;
use crate::limits::MAX_TOUCHED_PATHS;
use crate::overlay::Frame;
use crate::temp;

/// The real paths that a call and its callees used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Touched {
    /// Opened, listed, walked or asked about.
    pub read: BTreeSet<String>,
    /// Staged, whether or not the change was committed.
    pub written: BTreeSet<String>,
    /// There were more than are listed.
    pub truncated: bool,
}

impl Touched {
    fn add(&mut self, access: Access, path: &str) {
        let paths = match access {
            Access::Read => &mut self.read,
            Access::Write => &mut self.written,
        };
        let full = paths.len() == MAX_TOUCHED_PATHS;
        if (full && self.truncated) || paths.contains(path) {
            return;
        }
        self.truncated |= full;
        if !full {
            paths.insert(path.to_owned());
        }
    }
}

/// What each running frame has touched. The root call comes first.
pub(crate) struct Touches(Vec<Running>);

struct Running {
    frame: Frame,
    caller: Frame,
    touched: Touched,
}

impl Touches {
    pub fn new() -> Self {
        Self(vec![Running { frame: 0, caller: 0, touched: Touched::default() }])
    }

    pub fn begin(&mut self, callee: Frame, caller: Frame) {
        self.0.push(Running { frame: callee, caller, touched: Touched::default() });
    }

    /// Hands a callee's paths to its caller, however it ended.
    pub fn end(&mut self, callee: Frame) {
        let at @ 1.. = self.position(callee) else { return };
        let Running { caller, touched: Touched { read, written, truncated }, .. } =
            self.0.remove(at);
        let at = self.position(caller);
        let caller = &mut self.0[at].touched;
        caller.truncated |= truncated;
        read.iter().for_each(|path| caller.add(Access::Read, path));
        written.iter().for_each(|path| caller.add(Access::Write, path));
    }

    pub fn add(&mut self, frame: Frame, access: Access, path: &str) {
        if !temp::contains(path) {
            let at = self.position(frame);
            self.0[at].touched.add(access, path);
        }
    }

    pub fn of(&self, frame: Frame) -> Touched {
        self.0[self.position(frame)].touched.clone()
    }

    /// The root call stands in for a frame that has ended.
    fn position(&self, frame: Frame) -> usize {
        self.0.iter().rposition(|running| running.frame == frame).unwrap_or(0)
    }
}
