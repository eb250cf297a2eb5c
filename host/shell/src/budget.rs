//! The limits of one analysis. Work is paid for before it is done.

use neuron_core::{Error, ErrorClass};

/// The longest command, here-documents included.
pub const MAX_COMMAND_BYTES: usize = 1 << 20;
/// How deep groups, substitutions, wrappers and nested shells may go, all counted together.
pub const MAX_NESTING: usize = 32;

/// In units of about one byte handled.
const MAX_WORK: usize = 16 << 20;
/// What a token, a field or a path costs beside its text.
pub(crate) const ITEM_COST: usize = 128;

/// Why an analysis ended early.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The text is no shell command; says what is wrong and where.
    Syntax(String),
    TooDeep,
    TooMuch,
}

pub(crate) type Step<T> = Result<T, Stop>;

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        let split = "split it into several commands, or put it in a script file";
        let (message, hint) = match stop {
            Stop::Syntax(cause) => {
                (format!("the command cannot be parsed: {cause}"), "write it in bash syntax")
            }
            Stop::TooDeep => {
                (format!("the command nests more than {MAX_NESTING} levels deep"), split)
            }
            Stop::TooMuch => ("the command expands to more than can be judged".to_owned(), split),
        };
        Self::new(ErrorClass::Policy, message).hint(hint)
    }
}

#[derive(Default)]
pub(crate) struct Budget {
    spent: usize,
    pub(crate) depth: usize,
}

impl Budget {
    pub(crate) fn spend(&mut self, work: usize) -> Step<()> {
        self.spent = self.spent.saturating_add(work);
        if self.spent > MAX_WORK { Err(Stop::TooMuch) } else { Ok(()) }
    }

    /// Past this, each command is still judged once, but no longer for every value, pass and caller.
    pub(crate) fn is_low(&self) -> bool {
        self.spent > MAX_WORK / 2
    }

    pub(crate) fn descend(&mut self) -> Step<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(Stop::TooDeep) } else { Ok(()) }
    }

    pub(crate) fn ascend(&mut self) {
        self.depth -= 1;
    }
}
