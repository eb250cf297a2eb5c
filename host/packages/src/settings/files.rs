//! The user's and the system's `uv.toml`, `pip.conf` and `.netrc`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use neuron_core::{Error, Result};
use toml::{Table, Value};

type Variables = BTreeMap<String, String>;

/// The settings of `uv.toml` that have a plain value or a list of them.
const UV_SETTINGS: [&str; 10] = [
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "allow-insecure-host",
    "index-strategy",
    "exclude-newer",
    "offline",
    "http-proxy",
    "https-proxy",
];

fn in_home(variables: &Variables, name: &str) -> Option<PathBuf> {
    variables.get("HOME").map(|home| Path::new(home).join(name))
}

/// The file of this name among the user's settings, and then among the system's.
fn in_config_dirs(variables: &Variables, name: &str) -> Vec<PathBuf> {
    let user = variables.get("XDG_CONFIG_HOME").map(PathBuf::from);
    let user = user.filter(|dir| dir.is_absolute()).or_else(|| in_home(variables, ".config"));
    let system = variables.get("XDG_CONFIG_DIRS").map_or("/etc/xdg", String::as_str);
    let dirs = user.into_iter().chain(system.split(':').map(PathBuf::from));
    dirs.filter(|dir| dir.is_absolute()).map(|dir| dir.join(name)).collect()
}

/// Gives `add` each setting, the one that wins first.
pub(super) fn of_uv(variables: &Variables, add: &mut impl FnMut(&str, &str)) -> Result<()> {
    let paths = match (variables.get("UV_CONFIG_FILE"), variables.get("UV_NO_CONFIG")) {
        (Some(path), _) => vec![path.into()],
        (None, Some(flag)) if !["0", "false"].contains(&flag.as_str()) => Vec::new(),
        _ => [in_config_dirs(variables, "uv/uv.toml"), vec!["/etc/uv/uv.toml".into()]].concat(),
    };
    for path in paths {
        let Ok(text) = fs::read_to_string(&path) else { continue };
        // Going on without it could send a private package's name to the public index.
        let file: Table = toml::from_str(&text).map_err(|cause| {
            Error::host(format!("cannot read `{}`: {}", path.display(), cause.message()))
        })?;
        for index in file.get("index").and_then(Value::as_array).into_iter().flatten() {
            let text = |key: &str| index.get(key).and_then(Value::as_str).unwrap_or_default();
            let is = |key: &str| index.get(key).and_then(Value::as_bool).unwrap_or_default();
            let setting = match (text("format"), is("default")) {
                _ if is("explicit") => continue,
                ("flat", _) => "find-links",
                (_, true) => "index-url",
                (_, false) => "extra-index-url",
            };
            add(setting, &format!("{}={}", text("name"), text("url")));
        }
        for table in file.get("pip").and_then(Value::as_table).into_iter().chain([&file]) {
            for (name, value) in UV_SETTINGS.iter().filter_map(|it| Some((it, table.get(*it)?))) {
                for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    match value {
                        Value::String(text) => add(name, text),
                        Value::Boolean(flag) => add(name, &flag.to_string()),
                        Value::Datetime(time) => add(name, &time.to_string()),
                        _ => {}
                    }
                }
            }
        }
    }
    Ok(())
}

/// The settings that `pip install` would take from its files, by pip's names.
pub(super) fn of_pip(variables: &Variables) -> BTreeMap<String, String> {
    let named = variables.get("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_deref() == Some(Path::new("/dev/null")) {
        return BTreeMap::new();
    }
    let mut paths = Vec::from_iter(named);
    paths.extend(in_home(variables, "Library/Application Support/pip/pip.conf"));
    let mut in_dirs = in_config_dirs(variables, "pip/pip.conf").into_iter();
    paths.extend(in_dirs.next().into_iter().chain(in_home(variables, ".pip/pip.conf")));
    paths.extend([PathBuf::from("/etc/pip.conf")].into_iter().chain(in_dirs));
    let texts = Vec::from_iter(paths.iter().filter_map(|path| fs::read_to_string(path).ok()));
    let section = |name| texts.iter().rev().flat_map(move |text| ini_section(text, name));
    // The later of two entries wins.
    section("global").chain(section("install")).filter(|(_, value)| !value.is_empty()).collect()
}

/// As Python's `configparser` reads it: a line that is indented further continues a value.
fn ini_section(text: &str, wanted: &str) -> Vec<(String, String)> {
    let (mut entries, mut section) = (Vec::<(String, String)>::new(), "");
    let mut entry_indent = usize::MAX;
    for line in text.lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (section, entry_indent) = (name, usize::MAX);
        } else if section != wanted || line.starts_with(['#', ';']) {
            continue;
        } else if let Some((_, value)) = entries.last_mut().filter(|_| indent > entry_indent) {
            *value = format!("{value} {line}");
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            entries.push((name.trim().to_lowercase().replace('_', "-"), value.trim().to_owned()));
            entry_indent = indent;
        }
    }
    entries
}

/// The login and password that `.netrc` has for a host.
pub(super) fn netrc(variables: &Variables, host: Option<&str>) -> Option<(String, String)> {
    let path = variables.get("NETRC").map(PathBuf::from).or_else(|| in_home(variables, ".netrc"));
    let (text, host) = (fs::read_to_string(path?).ok()?, host?);
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = Vec::from_iter(lines.flat_map(str::split_whitespace));
    let start = words.windows(2).position(|pair| pair == ["machine", host])?;
    let fields = words[start + 2..].chunks_exact(2);
    let fields = fields.take_while(|pair| !["machine", "default"].contains(&pair[0]));
    let field = |name: &str| {
        fields.clone().find(|pair| pair[0] == name).map(|pair| pair[1].trim_matches('"').to_owned())
    };
    Some((field("login").unwrap_or_default(), field("password")?))
}
