//! The user's index settings: uv's and pip's, from the environment and from their own files.
//!
//! No project file (`uv.toml`, `pyproject.toml`) is ever read, since an agent may have written it.

mod files;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use neuron_core::{Error, Result};
use neuron_net::Proxies;
use url::Url;

const PYPI: &str = "https://pypi.org/simple/";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

/// The variables from which settings are read, and their files are found.
#[derive(Clone, Default)]
pub enum Environment {
    /// Those of this process.
    #[default]
    Process,
    /// Only these.
    Given(BTreeMap<String, String>),
}

/// Values by uv's name for the setting.
type Values = BTreeMap<String, Vec<String>>;

/// pip's name for each setting, and then uv's.
const PIP_SETTINGS: [(&str, &str); 10] = [
    ("index-url", "index-url"),
    ("extra-index-url", "extra-index-url"),
    ("find-links", "find-links"),
    ("no-index", "no-index"),
    ("trusted-host", "allow-insecure-host"),
    ("cert", "cert"),
    ("client-cert", "client-cert"),
    ("proxy", "proxy"),
    ("timeout", "timeout"),
    ("default-timeout", "timeout"),
];
/// The variable of each setting, and then its name. The earlier of two variables wins.
const UV_VARIABLES: [(&str, &str); 11] = [
    ("UV_DEFAULT_INDEX", "index-url"),
    ("UV_INDEX_URL", "index-url"),
    ("UV_INDEX", "extra-index-url"),
    ("UV_EXTRA_INDEX_URL", "extra-index-url"),
    ("UV_FIND_LINKS", "find-links"),
    ("UV_INSECURE_HOST", "allow-insecure-host"),
    ("UV_INDEX_STRATEGY", "index-strategy"),
    ("UV_EXCLUDE_NEWER", "exclude-newer"),
    ("UV_OFFLINE", "offline"),
    ("UV_HTTP_TIMEOUT", "timeout"),
    ("SSL_CLIENT_CERT", "client-cert"),
];

/// It has no `Debug`, since its URLs may hold passwords.
pub(crate) struct Settings {
    /// In order of priority, so the default index is the last.
    pub indexes: Vec<Url>,
    pub find_links: Vec<Url>,
    pub insecure_hosts: Vec<String>,
    pub certificates: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub timeout: Duration,
    pub is_offline: bool,
    /// The environment, in which a proxy from a file has become the usual variables.
    pub variables: BTreeMap<String, String>,
    values: Values,
}

impl Settings {
    /// Variables come before files, and uv's before pip's. Lists are joined.
    pub fn read(environment: &Environment) -> Result<Self> {
        let mut variables = environment.variables();
        let mut values = Values::new();
        let mut add = |name: &str, value: &str| {
            values.entry(name.to_owned()).or_default().push(value.trim().to_owned());
        };
        let of_pip = |name: &str| format!("PIP_{}", name.to_uppercase().replace('-', "_"));
        let of_uv = UV_VARIABLES.map(|(variable, name)| (variable.to_owned(), name));
        for (variable, name) in of_uv.into_iter().chain(PIP_SETTINGS.map(|it| (of_pip(it.0), it.1)))
        {
            match variables.get(&variable) {
                Some(list) if variable == "UV_FIND_LINKS" => add(name, &list.replace(',', " ")),
                Some(value) => add(name, value),
                None => {}
            }
        }
        files::of_uv(&variables, &mut add)?;
        let mut from_pip = files::of_pip(&variables);
        for (pip_name, name) in PIP_SETTINGS {
            // pip itself lets a variable replace a file's list.
            if let Some(value) = from_pip.remove(pip_name)
                && !variables.contains_key(&of_pip(pip_name))
            {
                add(name, &value);
            }
        }

        let first = |name: &str| values.get(name).and_then(|all| all.first());
        let all = |name: &str| values.get(name).into_iter().flatten().flat_map(|it| words(it));
        let is_on = |name| {
            first(name).is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.to_lowercase()))
        };
        for (name, variable) in [
            ("proxy", "http_proxy"),
            ("proxy", "https_proxy"),
            ("http-proxy", "http_proxy"),
            ("https-proxy", "https_proxy"),
        ] {
            if let Some(proxy) = first(name) {
                variables.insert(variable.to_uppercase(), proxy.clone());
                variables.insert(variable.to_owned(), proxy.clone());
            }
        }
        let default = first("index-url").map_or(PYPI, String::as_str);
        let indexes = all("extra-index-url").chain([default]).filter(|_| !is_on("no-index"));
        let certificates = ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"].iter();
        let certificates = certificates.filter_map(|name| variables.get(*name));
        let seconds = first("timeout").and_then(|seconds| seconds.parse().ok());
        Ok(Self {
            indexes: indexes.map(|index| location(index, &variables)).collect::<Result<_>>()?,
            // As for pip, a directory that is missing has no wheels.
            find_links: all("find-links")
                .map(|links| location(links, &variables))
                .filter(|url| !url.as_ref().is_ok_and(is_missing_directory))
                .collect::<Result<_>>()?,
            insecure_hosts: all("allow-insecure-host").map(str::to_owned).collect(),
            certificates: first("cert").into_iter().chain(certificates).next().map(PathBuf::from),
            client_certificate: first("client-cert").map(PathBuf::from),
            timeout: seconds
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
                .unwrap_or(DEFAULT_TIMEOUT),
            is_offline: is_on("offline"),
            variables,
            values,
        })
    }

    /// A setting that only the resolver needs.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.first().map(String::as_str)
    }

    /// Every page that may list a package's files, in order.
    pub fn pages_of(&self, package: &str) -> Vec<Url> {
        let page = |index: &Url| {
            let mut page = index.clone();
            page.set_path(&format!("{}/{package}/", index.path().trim_end_matches('/')));
            page
        };
        self.find_links.iter().cloned().chain(self.indexes.iter().map(page)).collect()
    }

    pub fn proxies(&self) -> Proxies {
        Proxies::from_variables(|name| self.variables.get(name).cloned())
    }

    /// Whether the user turned off the check of this server's certificate.
    pub fn is_insecure(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let mut listed = self.insecure_hosts.iter().map(|it| it.trim_start_matches("https://"));
        listed.any(|listed| listed == host || listed == with_port)
    }

    /// The URL with the credentials of an index on the same server, or else those in `.netrc`.
    pub fn with_credentials(&self, url: &Url) -> Url {
        let mut known = [url].into_iter().chain(&self.indexes).chain(&self.find_links);
        let credentials = known
            .find(|known| known.origin() == url.origin() && !known.username().is_empty())
            .map(|known| (known.username().to_owned(), known.password().map(str::to_owned)));
        let mut url = url.clone();
        if let Some((user, password)) = credentials {
            let _ = (url.set_username(&user), url.set_password(password.as_deref()));
        } else if let Some((user, password)) = files::netrc(&self.variables, url.host_str()) {
            set_credentials(&mut url, &user, &password);
        }
        url
    }
}

impl Environment {
    fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = match self {
            Self::Given(variables) => variables.clone(),
            Self::Process => std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
                .collect(),
        };
        variables.retain(|_, value| !value.trim().is_empty());
        variables
    }
}

fn is_missing_directory(url: &Url) -> bool {
    url.scheme() == "file" && url.to_file_path().is_ok_and(|path| !path.exists())
}

/// The entries of a list. A directory that exists is one entry, even with spaces in its name.
fn words(list: &str) -> Vec<&str> {
    if std::path::Path::new(list).is_dir() { vec![list] } else { list.split_whitespace().collect() }
}

/// The URL of an index that is written as `URL`, `NAME=URL` or a path.
fn location(written: &str, variables: &BTreeMap<String, String>) -> Result<Url> {
    let named = written.split_once('=').filter(|(name, _)| !name.contains([':', '/']));
    let (name, written) = named.unwrap_or(("", written));
    let url = match written.strip_prefix("~/").zip(variables.get("HOME")) {
        Some((rest, home)) => Url::from_file_path(format!("{home}/{rest}")).ok(),
        None if written.contains("://") => Url::parse(written).ok(),
        None => std::path::absolute(written).ok().and_then(|path| Url::from_file_path(path).ok()),
    };
    // The message does not quote the setting, which may hold a password.
    let mut url =
        url.filter(|url| ["http", "https", "file"].contains(&url.scheme())).ok_or_else(|| {
            Error::host("an index in the settings of uv or pip is neither a URL nor a path")
        })?;
    let prefix = format!("UV_INDEX_{}", name.to_uppercase().replace(['-', '.'], "_"));
    let credential = |part| variables.get(&format!("{prefix}_{part}")).map_or("", String::as_str);
    if !credential("USERNAME").is_empty() || !credential("PASSWORD").is_empty() {
        set_credentials(&mut url, credential("USERNAME"), credential("PASSWORD"));
    }
    Ok(url)
}

fn set_credentials(url: &mut Url, user: &str, password: &str) {
    // The setters escape all but `%`. Only a file's URL refuses them.
    let _ = url.set_username(&user.replace('%', "%25"));
    let _ = url.set_password(Some(&password.replace('%', "%25")));
}
