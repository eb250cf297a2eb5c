//! Reads the keyword arguments of a call.

use neuron_core::text;
use neuron_host::{CallOptions, Notes, Result};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

const NOTES: [&str; 4] = ["goal", "gap_pre", "gap_post", "cost_eur"];
const OPTIONS: [&str; 8] =
    ["sender", "trace", "autonomy", "provenance", "allow", "cwd", "dry_run", "record"];

/// A wrong name or type is raised, as for any function. A wrong value is the call's error.
pub fn call_options(keywords: &Bound<'_, PyDict>) -> PyResult<Result<CallOptions>> {
    let mut options = CallOptions::default();
    let (mut autonomy, mut provenance) = (None::<String>, None::<String>);
    read(keywords, &[&OPTIONS, &NOTES], |name, value| {
        match name {
            "sender" => options.sender = value.extract()?,
            "trace" => options.trace = value.extract()?,
            "autonomy" => autonomy = value.extract()?,
            "provenance" => provenance = value.extract()?,
            "allow" if value.is_instance_of::<PyString>() => options.allow.push(value.extract()?),
            "allow" => {
                for entry in value.try_iter()? {
                    options.allow.push(entry?.extract()?);
                }
            }
            "cwd" => {
                options.cwd = Some(std::path::absolute(value.extract::<std::path::PathBuf>()?)?)
            }
            "dry_run" => options.dry_run = value.extract()?,
            "record" => options.record = value.extract()?,
            _ => set_note(&mut options.notes, name, value)?,
        }
        Ok(())
    })?;
    Ok(with_words(options, autonomy, provenance))
}

/// What only the caller knows about a call.
pub fn notes(keywords: &Bound<'_, PyDict>) -> PyResult<Notes> {
    let mut notes = Notes::default();
    read(keywords, &[&NOTES], |name, value| set_note(&mut notes, name, value))?;
    Ok(notes)
}

fn with_words(
    mut options: CallOptions,
    autonomy: Option<String>,
    provenance: Option<String>,
) -> Result<CallOptions> {
    options.autonomy = autonomy.map(|word| word.parse()).transpose()?;
    if let Some(word) = provenance {
        options.provenance = word.parse()?;
    }
    Ok(options)
}

fn set_note(notes: &mut Notes, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    match name {
        "goal" => notes.goal = value.extract()?,
        "gap_pre" => notes.gap_pre = value.extract()?,
        "gap_post" => notes.gap_post = value.extract()?,
        _ => notes.cost_eur = value.extract()?,
    }
    Ok(())
}

/// Gives `set` each keyword that is not `None`. All must be `known`.
fn read(
    keywords: &Bound<'_, PyDict>,
    known: &[&[&str]],
    mut set: impl FnMut(&str, &Bound<'_, PyAny>) -> PyResult<()>,
) -> PyResult<()> {
    for (name, value) in keywords {
        let name: &str = name.extract()?;
        if !known.iter().any(|names| names.contains(&name)) {
            let hint = text::suggest(name, known.concat());
            return Err(PyTypeError::new_err(format!("unknown option `{name}`; {hint}")));
        }
        if !value.is_none() {
            set(name, &value).map_err(|error| {
                PyTypeError::new_err(format!("the option `{name}`: {}", error.value(value.py())))
            })?;
        }
    }
    Ok(())
}
