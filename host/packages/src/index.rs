//! Reads the list of a package's files: a simple index's page (PEP 503), or a flat list of links.

use neuron_core::{Result, normalized_name};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::http;
use crate::settings::Settings;

const MAX_PAGE_BYTES: u64 = 64 << 20;

pub(crate) struct Link {
    pub url: Url,
}

impl Link {
    pub fn is_wheel_of(&self, name: &str, version: &str) -> bool {
        let file = self.url.path().rsplit('/').next().unwrap_or_default();
        let file = percent_decode_str(file).decode_utf8_lossy();
        let mut parts = file.split('-');
        file.ends_with(".whl")
            && parts.next().is_some_and(|its| normalized_name(its) == name)
            && parts.next().is_some_and(|its| release(its) == release(version))
    }

    pub fn sha256(&self) -> Option<String> {
        Some(self.url.fragment()?.strip_prefix("sha256=")?.to_ascii_lowercase())
    }
}

/// A version's leading numbers. A file's name may spell them otherwise than a lock, as `2024.01`.
fn release(version: &str) -> Vec<u64> {
    let mut numbers = Vec::from_iter(version.split('.').map_while(|part| part.parse().ok()));
    while numbers.last() == Some(&0) {
        numbers.pop();
    }
    numbers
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
                return Ok(urls.map(|url| Link { url }).collect());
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
        // A page from the network may not point at this machine's files.
        (url.scheme() != "file" || base.scheme() == "file").then_some(Link { url })
    };
    Ok(html.split('<').filter(|tag| tag.starts_with(['a', 'A'])).filter_map(link).collect())
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, value) = tag.split_once(&format!("{name}="))?;
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split([' ', '>']).next()?,
    };
    Some(value.replace("&#43;", "+").replace("&amp;", "&"))
}
