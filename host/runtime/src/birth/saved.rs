//! The birth test of a saved script, which is the run that it was saved from.

use std::collections::BTreeMap;

use neuron_core::birth::RECORDED_CALL;
use neuron_core::birth::{BirthTest, Content, HttpReplies};
use neuron_core::{BIRTH_YAML, Bundle, Error, ErrorClass, FIXTURES, Result};
use neuron_files::Scratch;
use neuron_sandbox::{Tape, Taping};

use super::{expect, placing, recorded};
use crate::Host;
use crate::recording::Recording;
use crate::request::Request;

/// Longer contents become fixtures, which keeps `birth.yaml` short enough for a person to read.
const MAX_INLINE_BYTES: usize = 256;
/// A larger file that the run never read is empty in its test.
const MAX_UNREAD_BYTES: usize = 64 << 10;

impl Host {
    /// `birth.yaml` and its fixtures for a script's run, with warnings about what the test lacks.
    ///
    /// `neuron` is the script as a neuron with no test yet.
    pub(crate) async fn test_of_run(
        &self,
        request: &Request,
        neuron: &Bundle,
        recording: &Recording,
        tape: &Tape,
    ) -> Result<(BTreeMap<String, Vec<u8>>, Vec<String>)> {
        let name = format!("{RECORDED_CALL} that was saved");
        let mut test = recorded::test_of(name, tape, &recording.ending)?;
        let was_step = test.input.remove("keep").is_some();
        test.input.retain(|_, value| !value.is_null());
        empty_unread_files(&mut test, tape);
        let unfit = |error: Error| explain(error, was_step);

        let (bench, _slot) = self.bench(neuron, request.account()).await?;
        placing::place_files(&bench, &mut test, tape).await.map_err(unfit)?;
        let (scratch, mut logs) = (Scratch::new(&self.0.anchors)?, Vec::new());
        let after = Box::pin(bench.perform(&test, &scratch, Taping::Record, &mut logs)).await;
        let after = after.map_err(unfit)?;
        let value = after.ending.clone().map_err(unfit)?;

        let mut warnings = Vec::new();
        if let Err(difference) = expect::ending(&test.expect, Ok(value)) {
            test.expect.value = None;
            warnings.push(format!(
                "the birth test expects only that the script succeeds, since a second run, with \
                 other clocks, file times and random numbers, gave another result: {difference}"
            ));
        }
        match after.tape.as_ref().map(|again| (again, recorded::first_change_unlike(tape, again))) {
            Some((again, None)) => recorded::expect_writes(&mut test, again, &scratch, &after)
                .unwrap_or_else(|error| warnings.push(no_writes(&error.message))),
            Some((_, Some(change))) => {
                warnings
                    .push(no_writes(&format!("a second run differs where it asks to {change}")));
            }
            None => {}
        }
        let mut files = move_to_fixtures(&mut test)?;
        files.insert(BIRTH_YAML.to_owned(), recorded::write(&test)?.into_bytes());
        Ok((files, warnings))
    }
}

/// Empties the large files that the run only listed or moved. A test holds such a file as zeros of
/// the same size, which could fill the whole bundle.
fn empty_unread_files(test: &mut BirthTest, tape: &Tape) {
    for path in tape.files_read_in_part() {
        if let Some(Some(Content::Text(text))) = test.files.get_mut(&path)
            && text.len() > MAX_UNREAD_BYTES
            && text.bytes().all(|byte| byte == 0)
        {
            *text = String::new();
        }
    }
}

fn no_writes(reason: &str) -> String {
    format!("the birth test does not check all that the script writes: {reason}")
}

fn explain(error: Error, was_step: bool) -> Error {
    if matches!(error.class, ErrorClass::Host | ErrorClass::Overloaded) {
        return error;
    }
    let error = error.with_class(ErrorClass::BirthTest).at("the run does not repeat as a test");
    error.hint(match was_step {
        true => "a neuron has no variables of earlier steps: run all the code as one script, and save that",
        false => "a test has only the files and replies that the run read; create this neuron with a test of your own",
    })
}

/// Replaces each long content of a test with the name of a fixture, and returns the fixtures.
fn move_to_fixtures(test: &mut BirthTest) -> Result<BTreeMap<String, Vec<u8>>> {
    let replies = test.http.values_mut().flat_map(|replies| match replies {
        HttpReplies::InOrder(replies) => replies.as_mut_slice(),
        _ => &mut [],
    });
    let files = test.files.values_mut().chain(test.expect.files.values_mut());
    let mut fixtures = BTreeMap::new();
    for content in files.chain(replies.map(|reply| &mut reply.body)).flatten() {
        let bytes = content.bytes(None)?.into_owned();
        if bytes.len() > MAX_INLINE_BYTES {
            let from = format!("{FIXTURES}/{}", fixtures.len() + 1);
            fixtures.insert(from.clone(), bytes);
            *content = Content::Fixture { from };
        }
    }
    Ok(fixtures)
}
