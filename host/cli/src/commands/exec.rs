//! `exec`.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::PathBuf;

use clap::Args;
use neuron_core::text;
use neuron_host::{Error, Language, MAX_INPUT_BYTES, Outcome, QuotaSpec, Result, Script};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Map, Number, Value};

use super::calls::RunFlags;
use crate::output::Continues;
use crate::prompt;
use crate::session::Session;
use crate::source::Source;

pub const EXAMPLES: &str = "Examples:
  neuron exec report.py --allow fs-read:~/logs
  neuron exec tidy.py --capability fs-read:. --capability fs-write:. --dry-run
  neuron exec convert.py --quota wall_time_s=120 -- --width 80 in.txt
  echo 'print(6 * 7)' | neuron exec -";

/// A script without any of these is taken not to read its standard input.
const SIGNS_OF_READING: [&str; 4] = ["stdin", "input(", "fileinput", "FileType"];
/// How long a pipe may stay silent before it is taken for one that nobody writes to.
const PIPE_WAIT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

#[derive(Args)]
pub struct Exec {
    /// The script, or - for standard input
    file: PathBuf,
    /// The script's own arguments; put `--` before any that starts with a dash
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    args: Vec<String>,
    /// The language, if the extension does not tell it: python, js or ts
    #[arg(long, value_name = "LANGUAGE")]
    lang: Option<String>,
    /// Declare a capability, which the policy then judges (repeatable); --allow also declares
    #[arg(long, value_name = "CAPABILITY")]
    capability: Vec<String>,
    /// Set a quota, such as wall_time_s=60 or ram_mb=1024 (repeatable)
    #[arg(long, value_name = "NAME=N", value_parser = quota)]
    quota: Vec<QuotaSpec>,
    /// Wait for standard input, however long it takes, and pass it to the script
    #[arg(long)]
    stdin: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Exec {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let script = self.script()?;
        let (operator, options) = (session.operator()?, self.run.into());
        let result = session.interruptible(async {
            prompt::settle(session, &operator, operator.exec(script, options).await).await
        })?;
        session.output.call(&result, Continues::OnApproval)
    }

    fn script(&self) -> Result<Script> {
        let language = self.lang.as_deref().map(Language::named).transpose()?;
        let mut script;
        if self.file.as_os_str() == "-" {
            script = Script::from_reader(io::stdin())
                .map_err(|cause| Error::usage(format!("cannot read standard input: {cause}")))?;
            script.language = language.unwrap_or(script.language);
        } else {
            script = Script::read(&self.file, language)?;
            script.stdin = self.standard_input(&script)?;
        }
        script.args.clone_from(&self.args);
        script.capabilities.clone_from(&self.capability);
        script.quotas = self.quota.iter().fold(script.quotas, |earlier, later| later.or(&earlier));
        Ok(script)
    }

    /// The input is part of what is decided, so it is read before the script starts. Many parents
    /// leave a pipe open and silent, and waiting for the end of that would never end.
    fn standard_input(&self, script: &Script) -> Result<Option<String>> {
        let mut sources = script.modules.values().map(Vec::as_slice).chain([script.source()]);
        let may_read = sources.any(|source| {
            let source = text::source(source);
            SIGNS_OF_READING.iter().any(|sign| source.contains(sign))
        });
        let stdin = io::stdin();
        let has_spoken = || {
            let descriptor = stdin.as_fd();
            poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&PIPE_WAIT)) != Ok(0)
        };
        if !(self.stdin || (may_read && !stdin.is_terminal() && has_spoken())) {
            return Ok(None);
        }
        let text = String::from_utf8(Source::Stdin.read(MAX_INPUT_BYTES)?).map_err(|_| {
            Error::usage("standard input is not UTF-8").hint("have the script read it from a file")
        })?;
        Ok(Some(text))
    }
}

fn quota(text: &str) -> Result<QuotaSpec, String> {
    let usage = "write a name and a number, such as `wall_time_s=60`";
    let (name, amount) = text.split_once('=').ok_or(usage)?;
    let amount: Number = amount.parse().map_err(|_| usage)?;
    let one = Map::from_iter([(name.to_owned(), Value::Number(amount))]);
    serde_json::from_value(one.into()).map_err(|cause| cause.to_string())
}
