//! Writes Python values as JSON, or says where one has no JSON form.

use std::fmt::Write;

use neuron_core::text;
use neuron_host::{Error, ErrorClass, Json, MAX_INPUT_BYTES, Result};
use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::Serialize;

/// As deep as the host parses.
const MAX_DEPTH: usize = 127;

/// A value's text, or why it has none. Parsing it needs no GIL.
pub struct Encoded(Result<String>);

impl Encoded {
    /// `name` starts the place in an error. Only an interrupt is raised.
    pub fn new(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let mut writer = Writer(Vec::with_capacity(128));
        match writer.value(value, 0) {
            Ok(()) => Ok(Self(Ok(String::from_utf8(writer.0)?))),
            Err(fault) if fault.cause.is_instance_of::<PyException>(value.py()) => {
                Ok(Self(Err(fault.describe(value.py(), name))))
            }
            Err(interrupt) => Err(interrupt.cause),
        }
    }

    /// The value, as the host takes it.
    pub fn parse(self) -> Result<Json> {
        Json::parse(self.0?).map_err(|error| error.with_class(ErrorClass::InputSchema))
    }
}

struct Fault {
    cause: PyErr,
    /// Keys and indices, innermost first.
    place: Vec<String>,
}

impl Fault {
    fn new(problem: impl Into<String>) -> Self {
        PyTypeError::new_err(problem.into()).into()
    }

    fn within(mut self, step: String) -> Self {
        self.place.push(step);
        self
    }

    fn describe(self, py: Python<'_>, name: &str) -> Error {
        let mut message = format!("{name} cannot be written as JSON");
        if !self.place.is_empty() {
            let place: String = self.place.iter().rev().map(|step| format!("[{step}]")).collect();
            let _ = write!(message, " at `{}`", text::excerpt(&place, 120));
        }
        Error::new(ErrorClass::InputSchema, format!("{message}: {}", self.cause.value(py)))
            .hint("use dicts, lists, strings, finite numbers, booleans and `None`")
    }
}

impl From<PyErr> for Fault {
    fn from(cause: PyErr) -> Self {
        Self { cause, place: Vec::new() }
    }
}

type Written = Result<(), Fault>;

struct Writer(Vec<u8>);

impl Writer {
    fn value(&mut self, value: &Bound<'_, PyAny>, depth: usize) -> Written {
        if let Ok(text) = value.cast::<PyString>() {
            self.scalar(text.to_str()?)
        } else if value.is_none() {
            self.scalar(())
        } else if let Ok(flag) = value.cast::<PyBool>() {
            self.scalar(flag.is_true())
        } else if let Ok(integer) = value.cast::<PyInt>() {
            self.integer(integer)
        } else if depth >= MAX_DEPTH && !value.is_instance_of::<PyFloat>() {
            Err(Fault::new(format!("it contains itself, or is nested over {MAX_DEPTH} deep")))
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            self.object(dict, depth + 1)
        } else if let Ok(list) = value.cast::<PyList>() {
            self.array(list.iter(), depth + 1)
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            self.array(tuple.iter(), depth + 1)
        } else if let Ok(float) = value.cast::<PyFloat>() {
            match float.value() {
                finite if finite.is_finite() => self.scalar(finite),
                other => Err(Fault::new(format!("`{other}` is not a finite number"))),
            }
        } else {
            self.converted(value, depth + 1)
        }
    }

    fn converted(&mut self, value: &Bound<'_, PyAny>, depth: usize) -> Written {
        let py = value.py();
        let module = py.import(intern!(py, "neuron_host._plain"))?;
        let plain = module.call_method1(intern!(py, "plain"), (value,))?;
        if plain.is_instance(&module.getattr(intern!(py, "Digits"))?)? {
            return self.verbatim(plain.str()?.to_str()?);
        }
        self.value(&plain, depth)
    }

    fn object(&mut self, dict: &Bound<'_, PyDict>, depth: usize) -> Written {
        self.verbatim("{")?;
        // A copy, since a conversion runs Python code, during which the dict may change.
        for (index, (key, item)) in Vec::from_iter(dict).into_iter().enumerate() {
            if index > 0 {
                self.0.push(b',');
            }
            let key = match key.cast::<PyString>() {
                Ok(key) => key.clone(),
                Err(_) => {
                    let module = key.py().import("neuron_host._plain")?;
                    module.call_method1("plain_key", (&key,))?.str()?
                }
            };
            let key = key.to_str()?;
            self.scalar(key)?;
            self.0.push(b':');
            self.value(&item, depth).map_err(|fault| fault.within(format!("{key:?}")))?;
        }
        self.verbatim("}")
    }

    fn array<'py>(
        &mut self,
        items: impl Iterator<Item = Bound<'py, PyAny>>,
        depth: usize,
    ) -> Written {
        self.verbatim("[")?;
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.0.push(b',');
            }
            self.value(&item, depth).map_err(|fault| fault.within(index.to_string()))?;
        }
        self.verbatim("]")
    }

    fn integer(&mut self, integer: &Bound<'_, PyInt>) -> Written {
        if let Ok(small) = integer.extract::<i64>() {
            return self.scalar(small);
        }
        // Not its own `repr`, which a subclass may have changed.
        let digits = integer.py().get_type::<PyInt>().call_method1("__repr__", (integer,))?;
        self.verbatim(digits.str()?.to_str()?)
    }

    fn scalar(&mut self, scalar: impl Serialize) -> Written {
        serde_json::to_writer(&mut self.0, &scalar)
            .map_err(|error| Fault::new(error.to_string()))?;
        self.check_size()
    }

    fn verbatim(&mut self, text: &str) -> Written {
        self.0.extend_from_slice(text.as_bytes());
        self.check_size()
    }

    fn check_size(&self) -> Written {
        if self.0.len() > MAX_INPUT_BYTES {
            return Err(Fault::new(format!("it is larger than {} MiB", MAX_INPUT_BYTES >> 20)));
        }
        Ok(())
    }
}
