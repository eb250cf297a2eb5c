//! Says what a slow command is doing: on a spinner at a terminal, otherwise line by line.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use neuron_core::text::visible;
use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(80);

/// The spinner and its thread exist only from a step until the next thing that is printed.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<Option<ProgressBar>>>);

impl Progress {
    /// A step that takes seconds, and so belongs in a log too.
    pub fn announce(&self, step: &str) {
        if io::stderr().is_terminal() {
            self.show(step);
        } else {
            let _ = writeln!(io::stderr(), "{}", visible(step));
        }
    }

    /// A step that is usually quick.
    pub fn show(&self, step: &str) {
        if io::stderr().is_terminal() {
            self.0.lock().get_or_insert_with(spinner).set_message(visible(step).into_owned());
        }
    }

    pub fn clear(&self) {
        if let Some(spinner) = self.0.lock().take() {
            spinner.finish_and_clear();
        }
    }
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:.dim} {wide_msg}")
        .expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(TICK);
    spinner
}
