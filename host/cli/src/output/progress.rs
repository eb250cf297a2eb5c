//! Says what a slow command is doing: on a spinner or a bar at a terminal, otherwise line by line.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use neuron_core::text::visible;
use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(80);
const SPINNER: &str = "{spinner:.cyan} {elapsed:.dim} {wide_msg}";
const BAR: &str = "{spinner:.cyan} {elapsed:.dim} {msg} {wide_bar:.cyan/dim} {bytes}/{total_bytes}";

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
            let mut shown = self.0.lock();
            let spinner = shown.get_or_insert_with(spinner);
            spinner.unset_length();
            spinner.set_style(style(SPINNER));
            spinner.set_message(visible(step).into_owned());
        }
    }

    /// Turns the spinner into a bar while its step downloads something.
    pub fn advance(&self, done: u64, total: Option<u64>) {
        if let (Some(bar), Some(total)) = (&*self.0.lock(), total) {
            if bar.length() != Some(total) {
                bar.set_length(total);
                bar.set_style(style(BAR));
            }
            bar.set_position(done);
        }
    }

    pub fn clear(&self) {
        if let Some(spinner) = self.0.lock().take() {
            spinner.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

fn spinner() -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_style(style(SPINNER));
    spinner.enable_steady_tick(TICK);
    spinner
}
