//! Turns requirements into a lock.

mod freshness;
mod remembered;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use neuron_core::{Context, Error, Lock, Requirement, Result, Wheel, normalized_name, text};
use serde::Deserialize;
use url::Url;

use self::remembered::LOCKS;
use crate::http::CHECK_THE_INDEX;
use crate::index::{self, Link};
use crate::settings::Settings;
use crate::{Packages, support, uv};

/// What is to be resolved.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// Sorted, as [`neuron_core::Bundle::requirements`] gives them.
    pub requirements: Vec<Requirement>,
    /// The name and version of each package in the data image.
    pub image: &'static [(&'static str, &'static str)],
    /// Names the workspace, which keeps its locks even when the index settings change.
    pub workspace: String,
}

/// What the host reads of `pylock.toml`.
#[derive(Deserialize)]
struct Resolution {
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    #[serde(default)]
    wheels: Vec<Candidate>,
}

#[derive(Deserialize)]
struct Candidate {
    name: Option<String>,
    url: Option<String>,
    path: Option<String>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl Wanted {
    /// The declared packages that an index would be asked about.
    pub fn from_index(&self) -> Vec<String> {
        let supplied = self.supplied(self.needs_image());
        let mut names = Vec::from_iter(self.requirements.iter().map(Requirement::name));
        names.retain(|name| !supplied.contains_key(name));
        names.sort();
        names.dedup();
        names
    }

    fn needs_image(&self) -> bool {
        let only_there = self.supplied(false);
        self.requirements.iter().any(|it| only_there.contains_key(&it.name()))
    }

    /// The versions of `all` the image's packages, or of those that can come from nowhere else.
    fn supplied(&self, all: bool) -> BTreeMap<String, &'static str> {
        let image = self.image.iter().map(|(name, version)| (normalized_name(name), *version));
        image.filter(|(name, _)| all || support::ONLY_IN_IMAGE.contains(&name.as_str())).collect()
    }

    /// The lock, if it takes no resolver: the image has each package, and any version will do.
    fn met_by_image(&self) -> Option<Lock> {
        let supplied = self.supplied(self.needs_image());
        let pin = |requirement: &Requirement| {
            let name = normalized_name(&requirement.to_string());
            Some(format!("{name}=={}", supplied.get(&name)?))
        };
        let built_in = self.requirements.iter().map(pin).collect::<Option<_>>()?;
        Some(Lock { requirements: self.requirements.clone(), built_in, wheels: Vec::new() })
    }
}

impl Packages {
    /// Asks the indexes for the newest versions that fit, and remembers the lock.
    pub fn resolve(&self, wanted: &Wanted) -> Result<Lock> {
        if let Some(lock) = wanted.met_by_image() {
            return Ok(lock);
        }
        let settings = Settings::read(&self.0.environment)?;
        let keys = remembered::keys(wanted, &settings);
        let names = Vec::from_iter(wanted.requirements.iter().map(Requirement::name));
        self.announce(&format!("resolving {}", names.join(", ")));
        let turn = self.0.cache.turn(LOCKS, &keys[1], || {})?;
        let attempt =
            |all| self.resolve_with(wanted, &wanted.supplied(all), &settings, &turn.work_dir);
        // Where the image is used anyway, its pure packages serve too, if their versions fit.
        let lock = match attempt(wanted.needs_image()) {
            Err(_) if wanted.needs_image() && wanted.has_other_versions() => attempt(false),
            resolved => resolved,
        }?;
        self.remember(&keys, &lock, &turn)?;
        Ok(lock)
    }

    /// Whether [`Packages::resolve`] can do without reading any wheel. It looks `names` up.
    ///
    /// Unless an index serves each wheel's metadata apart (PEP 658), uv reads it from the wheel.
    pub fn resolves_without_wheels(&self, names: &[String]) -> Result<bool> {
        let settings = Settings::read(&self.0.environment)?;
        for name in names {
            let mut pages = settings.pages_of(name);
            pages.retain(|page| page.scheme() != "file");
            let links = match &pages[..] {
                [] => continue,
                [page] => index::links(&settings, page)?,
                // A dependency could come from an index that has none of these names.
                _ => return Ok(false),
            };
            let mut wheels = links.iter().filter(|link| link.is_wheel()).peekable();
            if wheels.peek().is_some() && !wheels.any(|it| it.has_metadata && it.sha256().is_some())
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn resolve_with(
        &self,
        wanted: &Wanted,
        supplied: &BTreeMap<String, &str>,
        settings: &Settings,
        work_dir: &Path,
    ) -> Result<Lock> {
        let declared = Vec::from_iter(wanted.requirements.iter().map(Requirement::name));
        let left_out =
            support::LEFT_OUT.iter().filter(|name| !declared.iter().any(|it| it == *name));
        let input = uv::Input {
            requirements: wanted.requirements.iter().map(|line| format!("{line}\n")).collect(),
            constraints: (supplied.iter().map(|(name, version)| stand_in(name, version, work_dir)))
                .collect::<Result<_>>()?,
            excludes: left_out.map(|name| format!("{name}\n")).collect(),
            preferred: wanted.preferred_versions(),
        };
        let resolution = (self.run_uv(settings, &input, work_dir)?)
            .map_err(|said| failure(&said, supplied, work_dir))?;
        let resolution: Resolution =
            toml::from_str(&resolution).host_context(|| "cannot read what uv resolved")?;

        let mut lock = Lock { requirements: wanted.requirements.clone(), ..Lock::default() };
        let mut chosen = Vec::new();
        for package in &resolution.packages {
            let Package { name, version, wheels } = package;
            if supplied.contains_key(name) {
                lock.built_in.push(format!("{name}=={version}"));
                continue;
            }
            let pure = wheels.iter().find(|it| it.file_name().ends_with("-none-any.whl"));
            support::check(name, version, pure.is_some(), &declared)?;
            let wheel = pure.or(wheels.first());
            chosen.push((
                package,
                wheel.ok_or_else(|| Error::manifest(format!("`{name}` has no wheel")))?,
            ));
        }
        for (Package { name, version, .. }, candidate) in chosen {
            let links = index::files_of(settings, name)?;
            if settings.value("exclude-newer").is_none() {
                freshness::check(name, version, &links, &wanted.requirements)?;
            }
            let sha256 = self.hash_of(candidate, &links, settings, work_dir)?;
            lock.wheels.push(Wheel { name: name.clone(), version: version.clone(), sha256 });
        }
        lock.check().map(|()| lock)
    }

    /// A directory of wheels, or a bare index, lists no hashes.
    fn hash_of(
        &self,
        candidate: &Candidate,
        links: &[Link],
        settings: &Settings,
        work_dir: &Path,
    ) -> Result<String> {
        if let Some(listed) = candidate.hashes.get("sha256") {
            return Ok(listed.to_ascii_lowercase());
        }
        let name = candidate.file_name();
        let link = links.iter().find(|link| link.file_name() == name);
        let link = link.ok_or_else(|| Error::host(format!("no index lists `{name}` any more")))?;
        self.save(settings, &link.url, &work_dir.join("wheel"))
    }
}

impl Wanted {
    /// The image's versions of what it imports ahead, for packages that are only dependencies.
    /// Code that also uses the data stack can then start from its ready snapshot.
    fn preferred_versions(&self) -> String {
        let is_declared = |name: &str| self.requirements.iter().any(|it| it.name() == name);
        let preferred = (self.image.iter())
            .filter(|(name, _)| support::IMPORTED_AHEAD.contains(name) && !is_declared(name))
            .map(|(name, version)| format!("{{ name = '{name}', version = '{version}' }},"));
        let packages = String::from_iter(preferred);
        format!("lock-version = '1.0'\ncreated-by = 'neuron-host'\npackages = [{packages}]\n")
    }

    /// Whether a pure package of the image could be the cause of a conflict.
    fn has_other_versions(&self) -> bool {
        let only_there = self.supplied(false);
        self.requirements.iter().any(|it| !only_there.contains_key(&it.name()))
    }
}

impl Candidate {
    fn file_name(&self) -> String {
        let place = self.name.as_ref().or(self.url.as_ref()).or(self.path.as_ref());
        index::file_name(place.map_or("", String::as_str))
    }
}

/// Writes an empty wheel for a package of the image, and returns the constraint that makes uv take
/// it. So uv checks the image's version against every requirement, and asks no index about it.
fn stand_in(name: &str, version: &str, work_dir: &Path) -> Result<String> {
    let stem = format!("{}-{version}", name.replace('-', "_"));
    let path = work_dir.join(format!("{stem}-py3-none-any.whl"));
    let write = || {
        let mut wheel = zip::ZipWriter::new(File::create(&path)?);
        let options = zip::write::SimpleFileOptions::default();
        wheel.start_file(format!("{stem}.dist-info/METADATA"), options)?;
        write!(wheel, "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")?;
        std::io::Result::Ok(wheel.finish().map(drop)?)
    };
    write().host_context(|| format!("cannot write in `{}`", work_dir.display()))?;
    let url =
        Url::from_file_path(&path).map_err(|()| Error::host("the cache's path is relative"))?;
    Ok(format!("{name} @ {url}\n"))
}

/// What uv said, for a reader who did not run it and may not see the user's settings.
fn failure(said: &str, supplied: &BTreeMap<String, &str>, work_dir: &Path) -> Error {
    let said = said.replace(&format!("{}/", work_dir.display()), "");
    let lines = said.lines().map(str::trim).filter(|line| !line.starts_with("hint: Wheels"));
    let words = lines.flat_map(str::split_whitespace).map(|word| match word {
        "error:" => String::new(),
        "cause:" => "-".to_owned(),
        // The path of an index's URL may hold a token.
        _ => match word.find("http").and_then(|at| Url::parse(&word[at..]).ok()) {
            Some(url) if url.has_host() => url.origin().ascii_serialization(),
            _ => word.to_owned(),
        },
    });
    let words = Vec::from_iter(words).join(" ");
    let message = format!("cannot resolve `dependencies`: {}", text::excerpt(words.trim(), 2000));
    let mentions = |name: &str| {
        said.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').any(|word| word == name)
    };
    let fixed = supplied.iter().filter(|(name, _)| mentions(name));
    let fixed = Vec::from_iter(fixed.map(|(name, version)| format!("{name} {version}")));
    let hint = if said.contains("parse requirement") {
        "write a name and versions, such as `pypdf>=5`".to_owned()
    } else if ["Failed to fetch", "Request failed", "401 Unauthorized", "403 Forbidden"]
        .iter()
        .any(|it| said.contains(it))
    {
        return Error::host(message.replacen(": ", ": the package index failed: ", 1))
            .hint(CHECK_THE_INDEX);
    } else if said.contains("was not found in the") {
        "check the name: a package's name often differs from the name that is imported".to_owned()
    } else if said.contains("no usable wheels") || said.contains("no wheels") {
        "only wheels are taken, since building a package would run its code outside the sandbox; \
         use another package"
            .to_owned()
    } else if !fixed.is_empty() {
        format!("the sandbox has {} built in, and can run no other version", fixed.join(" and "))
    } else if said.contains("URL dependenc") {
        "a package that depends on a URL cannot be used".to_owned()
    } else if said.contains("No solution") {
        "loosen the versions".to_owned()
    } else {
        return Error::host(message);
    };
    Error::manifest(message).hint(hint)
}
