//! The pinned tools that build the component, in a virtual environment of their own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use neuron_core::{Context, Error, Result};

use super::sources::{GUEST_DIR, WIT_DIR};

pub(super) const PINS: &[&str] = &["componentize-py==0.25.1", "tzdata==2026.6"];

const PYTHON_VARIABLE: &str = "NEURON_PYTHON";
const MOST_OUTPUT_LINES: usize = 30;

pub(super) struct Tools {
    venv: PathBuf,
}

impl Tools {
    /// Installs the tools under `dir`, unless they are there and still run.
    pub(super) fn install(dir: &Path, progress: &dyn Fn(&str)) -> Result<Self> {
        let cannot = || format!("cannot write in `{}`", dir.display());
        let venv = std::path::absolute(dir.join("venv")).host_context(cannot)?;
        let tools = Self { venv };
        // Written last, so it also says that the installation was not interrupted.
        let receipt = tools.venv.join("pins.txt");
        let pins = PINS.join("\n");
        if fs::read_to_string(&receipt).is_ok_and(|installed| installed == pins)
            && run(tools.componentize_py().arg("--version"), "run componentize-py").is_ok()
        {
            return Ok(tools);
        }

        progress("installing componentize-py, which builds the Python interpreter");
        let python = system_python();
        let mut create = Command::new(&python);
        create.args(["-I", "-m", "venv", "--clear"]).arg(&tools.venv);
        let task = format!("make a virtual environment with `{}`", python.display());
        run(&mut create, &task).map_err(needs_python)?;

        let mut pip = tools.python();
        pip.args(["-m", "pip", "install", "--quiet", "--no-input", "--no-deps", "--no-user"])
            .args(["--disable-pip-version-check", "--only-binary=:all:"])
            .args(PINS);
        run(&mut pip, "install the tools that build the Python interpreter").map_err(|error| {
            let packages = PINS.join(" ");
            error.hint(format!("check that `pip download {packages}` works here, then try again"))
        })?;
        fs::write(receipt, pins).host_context(cannot)?;
        Ok(tools)
    }

    /// Runs the guest runtime in `work` up to its snapshot, and returns that as a component.
    pub(super) fn componentize(&self, work: &Path) -> Result<Vec<u8>> {
        const OUTPUT: &str = "snapshot.wasm";
        let mut command = self.componentize_py();
        command
            .current_dir(work)
            .args(["--wit-path", WIT_DIR, "--world", "interpreter", "componentize"])
            .args(["--python-path", GUEST_DIR, "--output", OUTPUT, "interpreter"]);
        run(&mut command, "build the Python interpreter")?;
        fs::read(work.join(OUTPUT)).host_context(|| "componentize-py wrote no component")
    }

    fn componentize_py(&self) -> Command {
        let mut command = self.python();
        command.arg(self.venv.join("bin/componentize-py"));
        command
    }

    fn python(&self) -> Command {
        let mut command = Command::new(self.venv.join("bin/python"));
        // Without this variable, componentize-py would show the guest the user's own packages.
        command.arg("-I").env("VIRTUAL_ENV", &self.venv).env("RUST_BACKTRACE", "0");
        command
    }
}

/// Checks that the machine's Python could make the virtual environment.
pub(super) fn check_python() -> Result<()> {
    let python = system_python();
    let task = format!("import `venv` and `ensurepip` in `{}`", python.display());
    run(Command::new(&python).args(["-I", "-c", "import venv, ensurepip"]), &task)
        .map_err(needs_python)
}

fn system_python() -> OsString {
    env::var_os(PYTHON_VARIABLE).unwrap_or_else(|| "python3".into())
}

fn needs_python(error: Error) -> Error {
    error.hint(format!(
        "Python neurons need Python 3.9 or later, once: install it with its `venv` module \
         (on Debian or Ubuntu, `apt install python3-venv`), or name one in `{PYTHON_VARIABLE}`"
    ))
}

fn run(command: &mut Command, task: &str) -> Result<()> {
    let cannot = || format!("cannot {task}");
    let output = command.stdin(Stdio::null()).output().host_context(cannot)?;
    if output.status.success() {
        return Ok(());
    }
    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    let lines: Vec<_> = said.trim().lines().collect();
    let last = lines[lines.len().saturating_sub(MOST_OUTPUT_LINES)..].join("\n");
    Err(Error::host(format!("{} ({})\n{last}", cannot(), output.status).trim_end()))
}
