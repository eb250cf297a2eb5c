//! How a neuron gives up.

use std::{error::Error as StdError, fmt};

use crate::ctx_error::{ErrorKind, Origin, chain};

/// What a neuron's function returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A neuron's failure. `?` makes one from any error or string.
pub struct Error(pub(crate) Box<Failure>);

pub(crate) struct Failure {
    pub message: String,
    pub hint: Option<String>,
    pub blames_input: bool,
    /// The `ctx` error behind it.
    pub origin: Option<Origin>,
}

impl Error {
    /// The neuron's own failure, of class `neuron`.
    pub fn new(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Failure { message, hint: None, blames_input: false, origin: None }))
    }

    /// Input that passed its schema but cannot be used, of class `input_schema`.
    pub fn input(message: impl fmt::Display) -> Self {
        let mut error = Self::new(message);
        error.0.blames_input = true;
        error
    }

    /// Tells the caller the smallest repair.
    #[must_use]
    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// The smallest repair, if one is known.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The class that the call gets from this error.
    pub fn class(&self) -> &str {
        match &self.0.origin {
            Some(origin) => &origin.class,
            None if self.0.blames_input => "input_schema",
            None => "neuron",
        }
    }

    /// The kind of the `ctx` error behind this one, if there is one.
    pub fn ctx_kind(&self) -> Option<ErrorKind> {
        self.0.origin.as_ref().map(|origin| origin.kind)
    }

    fn from_chain(error: &(dyn StdError + 'static)) -> Self {
        let mut this = Self::new(error);
        for source in chain(error).skip(1) {
            if let Some(origin) = source.downcast_ref::<Origin>() {
                this.0.hint.clone_from(&origin.hint);
                this.0.origin = Some(origin.clone());
                continue;
            }
            // Many errors repeat their source in their own message.
            let text = source.to_string();
            if !this.0.message.contains(&text) {
                this.0.message = format!("{}: {text}", this.0.message);
            }
        }
        #[cfg(target_family = "wasm")]
        if let Some(failed) = chain(error).find_map(|source| source.downcast_ref())
            && let Some(refusal) = crate::backend::refusal_behind(failed)
        {
            let message = this.0.message.replace(&failed.to_string(), &refusal.to_string());
            this = Self::from_chain(&refusal);
            this.0.message = message;
        }
        this
    }

    fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }
}

impl<E: Into<Box<dyn StdError>>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::from_chain(&*error.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.class())
    }
}

/// Says what was being done when an error arose. The error keeps its class and hint.
pub trait Context<T>: Sized {
    /// Puts `context` before the error's message.
    fn context(self, context: impl fmt::Display) -> Result<T> {
        self.with_context(|| context)
    }

    /// The same, worked out only if there is an error.
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().within(context()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::new(context()))
    }
}

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($format:tt)+) => {
        return ::std::result::Result::Err($crate::Error::new(::std::format!($($format)+)))
    };
}
