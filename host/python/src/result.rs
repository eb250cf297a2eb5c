//! A result that Python reads as little of as it needs.

use std::sync::Arc;

use jiter::{PythonParse, StringCacheMode};
use neuron_core::Context;
use neuron_host::{CallResult, Error, Json, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;

/// Every job ends in the one result shape, whether or not it called a neuron.
#[pyclass(frozen, module = "neuron_host._native")]
#[derive(Clone)]
pub struct RawResult(pub Arc<CallResult>);

#[pymethods]
impl RawResult {
    #[getter]
    fn ok(&self) -> bool {
        self.0.ok
    }

    /// A fresh copy of the value.
    fn value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let text = self.0.value.as_ref().map_or("null", Json::text).as_bytes();
        // A cache of all strings would keep what neurons returned for the life of the process.
        let parser = PythonParse { cache_mode: StringCacheMode::Keys, ..PythonParse::default() };
        // The text is valid, so only a long integer fails. Its limit is the interpreter's to set.
        let by_python = |_| py.import("json")?.call_method1("loads", (text,));
        parser.python_parse(py, text).or_else(by_python)
    }

    /// The whole result as JSON.
    fn json(&self) -> PyResult<String> {
        serde_json::to_string(&*self.0).map_err(|error| PyValueError::new_err(error.to_string()))
    }
}

impl From<CallResult> for RawResult {
    fn from(result: CallResult) -> Self {
        Self(Arc::new(result))
    }
}

impl From<Error> for RawResult {
    fn from(error: Error) -> Self {
        CallResult::from(error).into()
    }
}

/// A success whose value is `report`.
pub fn reporting(report: &impl Serialize) -> Result<CallResult> {
    let text = serde_json::to_string(report).host_context(|| "cannot write the report")?;
    Json::parse(text).map(CallResult::from)
}

/// The package's own exception for `error`.
pub fn exception(py: Python<'_>, error: Error) -> PyErr {
    let made = py.import("neuron_host._errors").and_then(|errors| {
        errors.call_method1("exception_for", (error.class.as_str(), error.message, error.hint))
    });
    made.map_or_else(|failure| failure, PyErr::from_value)
}
