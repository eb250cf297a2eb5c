//! Runs uv, the resolver. It builds nothing, and reads no settings but those that it is given.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use neuron_core::{Context, Error, Result, Wheel};
use url::Url;

use crate::Packages;
use crate::cache::Folder;
use crate::settings::Settings;

const VERSION: &str = "0.14.0";
/// The hash of uv's wheel for each system and processor. Those for Linux need no C library.
const HASHES: [(&str, &str, &str); 4] = [
    ("linux", "x86_64", "f8931a38a233d76dcd5ce36056d53d5e9cd3d68b0eecbd8a4efdf059abdd731c"),
    ("linux", "aarch64", "8e0f49f43a6b8dffa1101e53543e751f8ef2b89e2554b820dfd556bc4a4ae3c3"),
    ("macos", "x86_64", "278b26679b8213678e50c675d44fe374086ae4451c10503021fba1745af1317f"),
    ("macos", "aarch64", "facb765f1064d5831935155ff350e181a691aeb57671edac3df03e4fc19c43ee"),
];
const TOOLS: Folder = Folder { name: "tools", max_bytes: 256 << 20, max_files: 4 };
const UV_VARIABLE: &str = "NEURON_UV";
const PYTHON_VARIABLE: &str = "NEURON_PYTHON";

/// The platform to resolve for. It is Linux, because for WebAssembly uv would go back to any old
/// version that is pure Python.
const TARGET: [&str; 4] =
    ["--python-version", "3.14", "--python-platform", "x86_64-manylinux_2_34"];
const RESOLUTION: &str = "pylock.toml";
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// The files that uv reads.
pub(crate) struct Input {
    pub requirements: String,
    pub constraints: String,
    pub excludes: String,
    /// An earlier `pylock.toml`, whose versions uv keeps wherever they fit.
    pub preferred: String,
}

impl Packages {
    /// Fetches the resolver ahead of need.
    pub fn prepare(&self) -> Result<()> {
        self.uv(&Settings::read(&self.0.environment)?).map(drop)
    }

    /// The resolution as `pylock.toml`, or else what uv said.
    pub(crate) fn run_uv(
        &self,
        settings: &Settings,
        input: &Input,
        work_dir: &Path,
    ) -> Result<Result<String, String>> {
        let cannot = || format!("cannot write in `{}`", work_dir.display());
        let mut command = Command::new(self.uv(settings)?);
        command.args(["pip", "compile", "--only-binary", ":all:", "--format", "pylock.toml"]);
        command.args(["--no-config", "--no-cache", "--no-python-downloads", "--no-header"]);
        command.args(["--quiet", "--color", "never"]).args(TARGET);
        // Left to itself, uv would run the Python of any `.venv` above its directory.
        command.arg("--python").arg(python(settings)?).current_dir("/");
        for (option, name, text) in [
            ("--output-file", RESOLUTION, &input.preferred),
            ("--constraints", "constraints.txt", &input.constraints),
            ("--excludes", "excludes.txt", &input.excludes),
            ("--", "requirements.in", &input.requirements),
        ] {
            if option == "--" {
                pass_settings(&mut command, settings);
            }
            fs::write(work_dir.join(name), text).host_context(cannot)?;
            command.arg(option).arg(work_dir.join(name));
        }
        let [resolution, stderr] = [RESOLUTION, "stderr"].map(|name| work_dir.join(name));
        command.env("TMPDIR", work_dir).stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(File::create(&stderr).host_context(cannot)?);
        let succeeded = spawn(&mut command).and_then(wait).host_context(|| "cannot run uv")?;
        let said = fs::read(if succeeded { resolution } else { stderr }).host_context(cannot)?;
        let said = String::from_utf8_lossy(&said).into_owned();
        Ok(if succeeded { Ok(said) } else { Err(said) })
    }

    /// The user's choice, else the pinned release, else any uv that is installed.
    fn uv(&self, settings: &Settings) -> Result<PathBuf> {
        if let Some(named) = settings.variables.get(UV_VARIABLE) {
            return find_program(settings, named)
                .ok_or_else(|| Error::host(format!("`{UV_VARIABLE}` names no program")));
        }
        self.pinned_uv().or_else(|error| {
            let hint = format!(
                "resolving packages needs uv: check the network and the index settings of uv or \
                 pip, or install uv and name it in `{UV_VARIABLE}`"
            );
            find_program(settings, "uv").ok_or_else(|| Error::host(error.message).hint(hint))
        })
    }

    fn pinned_uv(&self) -> Result<PathBuf> {
        let (cache, name) = (&self.0.cache, format!("uv-{VERSION}"));
        if cache.open(TOOLS, &name).is_some() {
            return Ok(cache.path(TOOLS, &name));
        }
        let machine = (std::env::consts::OS, std::env::consts::ARCH);
        let (.., sha256) = (HASHES.into_iter().find(|(os, arch, _)| (*os, *arch) == machine))
            .ok_or_else(|| Error::host("no uv is pinned for this kind of machine"))?;
        let wheel = Wheel { name: "uv".into(), version: VERSION.into(), sha256: sha256.into() };
        let wheel = self.fetch(&wheel)?;
        let turn = cache.turn(TOOLS, &name, || {})?;
        let unpacked = turn.work_dir.join("uv");
        let unpack = || {
            let mut archive = zip::ZipArchive::new(File::open(wheel)?)?;
            let mut file =
                File::options().write(true).create_new(true).mode(0o700).open(&unpacked)?;
            io::copy(&mut archive.by_name(&format!("{name}.data/scripts/uv"))?, &mut file)?;
            file.sync_all()
        };
        unpack().host_context(|| "cannot unpack uv")?;
        cache.insert(TOOLS, &name, &unpacked)
    }
}

/// Indexes go in variables, since anyone on the machine can read a command line.
fn pass_settings(command: &mut Command, settings: &Settings) {
    let inherited = settings.variables.iter().filter(|(name, _)| !name.starts_with("UV_"));
    command.env_clear().envs(inherited);
    let joined = |urls: &[Url], by| Vec::from_iter(urls.iter().map(Url::as_str)).join(by);
    let (default, others) = settings.indexes.split_last().unzip();
    if default.is_none() {
        command.arg("--no-index");
    }
    let path = |path: &Option<PathBuf>| {
        let absolute = path.as_deref().and_then(|path| std::path::absolute(path).ok());
        absolute.unwrap_or_default().display().to_string()
    };
    let variables = [
        ("UV_DEFAULT_INDEX", default.map(Url::to_string).unwrap_or_default()),
        ("UV_INDEX", joined(others.unwrap_or_default(), " ")),
        ("UV_FIND_LINKS", joined(&settings.find_links, ",")),
        ("UV_INSECURE_HOST", settings.insecure_hosts.join(" ")),
        ("UV_INDEX_STRATEGY", settings.value("index-strategy").unwrap_or_default().to_owned()),
        ("UV_EXCLUDE_NEWER", settings.value("exclude-newer").unwrap_or_default().to_owned()),
        ("UV_OFFLINE", settings.is_offline.to_string()),
        ("UV_HTTP_TIMEOUT", settings.timeout.as_secs().max(1).to_string()),
        ("UV_HTTP_RETRIES", "1".to_owned()),
        ("UV_SYSTEM_CERTS", "true".to_owned()),
        ("SSL_CERT_FILE", path(&settings.certificates)),
        ("SSL_CLIENT_CERT", path(&settings.client_certificate)),
    ];
    command.envs(variables.into_iter().filter(|(_, value)| !value.is_empty()));
}

/// uv asks some Python about itself, whatever the version that it resolves for.
fn python(settings: &Settings) -> Result<PathBuf> {
    let name = settings.variables.get(PYTHON_VARIABLE).map_or("python3", String::as_str);
    find_program(settings, name).ok_or_else(|| {
        Error::host(format!("resolving packages needs Python, and there is no `{name}`"))
            .hint(format!("install Python 3.9 or later, or name one in `{PYTHON_VARIABLE}`"))
    })
}

fn find_program(settings: &Settings, name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return std::path::absolute(name).ok().filter(|path| path.is_file());
    }
    let dirs = std::env::split_paths(settings.variables.get("PATH")?);
    dirs.map(|dir| dir.join(name)).find(|path| path.is_absolute() && path.is_file())
}

/// A program that was just written is busy while another thread's new child still has it open.
fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..20 {
        match command.spawn() {
            Err(cause) if cause.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(Duration::from_millis(50));
            }
            started => return started,
        }
    }
    command.spawn()
}

fn wait(mut child: Child) -> io::Result<bool> {
    let started = Instant::now();
    while started.elapsed() < TIME_LIMIT {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().and_then(|()| child.wait())?;
    Err(io::Error::other(format!("it took more than {} s", TIME_LIMIT.as_secs())))
}
