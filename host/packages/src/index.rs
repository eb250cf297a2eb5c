//! Reads the list of a package's files: a simple index's page (PEP 503), or a flat list of links.

use neuron_core::{Result, normalized_name};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::http;
use crate::settings::Settings;

const MAX_PAGE_BYTES: u64 = 64 << 20;

/// One file of an index.
pub(crate) struct Link {
    pub url: Url,
    pub is_yanked: bool,
    /// Whether the index serves the file's metadata apart from it.
    pub has_metadata: bool,
}

impl Link {
    fn to(url: Url) -> Self {
        Self { url, is_yanked: false, has_metadata: false }
    }

    pub fn file_name(&self) -> String {
        file_name(self.url.path())
    }

    pub fn is_wheel(&self) -> bool {
        self.url.path().ends_with(".whl")
    }

    /// Whether it is a wheel for any Python, or for the sandbox's version.
    pub fn is_usable_wheel(&self) -> bool {
        let name = self.file_name();
        self.is_wheel() && ["-none-", "-abi3-", "-cp314-"].iter().any(|tag| name.contains(tag))
    }

    pub fn is_wheel_of(&self, name: &str, version: &str) -> bool {
        let is_same = |its: (String, String)| its.0 == name && release(&its.1) == release(version);
        self.is_wheel() && self.name_and_version().is_some_and(is_same)
    }

    /// The version, unless that is a pre-release.
    pub fn final_version(&self) -> Option<String> {
        let (_, version) = self.name_and_version()?;
        version
            .replace("post", "")
            .chars()
            .all(|c| c.is_ascii_digit() || c == '.')
            .then_some(version)
    }

    fn name_and_version(&self) -> Option<(String, String)> {
        let file = self.file_name();
        let (name, version) = match file.strip_suffix(".tar.gz").or(file.strip_suffix(".zip")) {
            Some(stem) => stem.rsplit_once('-')?,
            None => {
                let (name, rest) = file.strip_suffix(".whl")?.split_once('-')?;
                (name, rest.split_once('-')?.0)
            }
        };
        Some((normalized_name(name), version.to_owned()))
    }

    pub fn sha256(&self) -> Option<String> {
        Some(self.url.fragment()?.strip_prefix("sha256=")?.to_ascii_lowercase())
    }
}

/// A version's leading numbers. A file's name may spell them otherwise than a lock, as `2024.01`.
pub(crate) fn release(version: &str) -> Vec<u64> {
    let mut numbers = Vec::from_iter(version.split('.').map_while(|part| part.parse().ok()));
    while numbers.last() == Some(&0) {
        numbers.pop();
    }
    numbers
}

/// The last part of a URL or a path.
pub(crate) fn file_name(place: &str) -> String {
    let name = place.split(['?', '#']).next().and_then(|path| path.rsplit('/').next());
    percent_decode_str(name.unwrap_or_default()).decode_utf8_lossy().into_owned()
}

/// A package's files in the flat lists and in the first index that has any, as uv sees them.
pub(crate) fn files_of(settings: &Settings, package: &str) -> Result<Vec<Link>> {
    let mut files = Vec::new();
    for page in settings.pages_of(package) {
        let mut found = links(settings, &page)?;
        found.retain(|link| link.name_and_version().is_some_and(|(name, _)| name == package));
        let is_last = !found.is_empty() && !settings.find_links.contains(&page);
        files.append(&mut found);
        if is_last && settings.value("index-strategy").is_none_or(|it| it == "first-index") {
            break;
        }
    }
    Ok(files)
}

/// The links on a page, or the files in a local directory. A missing page has none.
pub(crate) fn links(settings: &Settings, page: &Url) -> Result<Vec<Link>> {
    let mut page = page.clone();
    if let Some(dir) = page.to_file_path().ok().filter(|it| page.scheme() == "file" && it.is_dir())
    {
        match Url::from_file_path(dir.join("index.html")) {
            Ok(listing) if dir.join("index.html").is_file() => page = listing,
            _ => {
                let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
                let urls = entries.filter_map(|entry| Url::from_file_path(entry.path()).ok());
                return Ok(urls.map(Link::to).collect());
            }
        }
    }
    let mut html = Vec::new();
    let found = http::get(settings, &page, MAX_PAGE_BYTES, &mut |bytes, _| {
        html.extend_from_slice(bytes);
        Ok(())
    })?;
    let Some(base) = found else { return Ok(Vec::new()) };
    let html = String::from_utf8_lossy(&html);
    let link = |tag: &str| {
        let url = base.join(&attribute(tag, "href")?).ok()?;
        let is_yanked = tag.contains(" data-yanked");
        let has_metadata = (["data-core-metadata", "data-dist-info-metadata"].iter())
            .any(|name| attribute(tag, name).is_some_and(|value| value != "false"));
        // A page from the network may not point at this machine's files.
        (url.scheme() != "file" || base.scheme() == "file").then_some(Link {
            url,
            is_yanked,
            has_metadata,
        })
    };
    Ok(html.split("<a").skip(1).filter_map(link).collect())
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, value) = tag.split_once(&format!("{name}="))?;
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split([' ', '>']).next()?,
    };
    Some(value.replace("&#43;", "+").replace("&amp;", "&"))
}
