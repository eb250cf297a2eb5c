//! Requests to a package index, with the user's credentials, certificates and proxy.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use neuron_core::{Context, Error, Result};
use neuron_net::root_cause;
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Certificate, Client, Identity, Response, StatusCode};
use url::Url;

use crate::settings::Settings;

const MAX_REDIRECTS: usize = 10;
const ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends a download that trickles.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// Takes each piece of a body, with the body's length if that is known.
type Sink<'a> = dyn FnMut(&[u8], Option<u64>) -> Result<()> + Send + 'a;

/// Reads what is at a URL, and returns where that was after redirects, or None if it is not there.
pub(crate) fn get(
    settings: &Settings,
    url: &Url,
    max_bytes: u64,
    sink: &mut Sink<'_>,
) -> Result<Option<Url>> {
    let mut count = 0;
    let mut sink = |bytes: &[u8], total: Option<u64>| {
        count += bytes.len() as u64;
        if count.max(total.unwrap_or(0)) > max_bytes {
            return Err(Error::manifest(format!("it is larger than {} MiB", max_bytes >> 20)));
        }
        sink(bytes, total)
    };
    if url.scheme() == "file" {
        let path = url.to_file_path().unwrap_or_default();
        return Ok(read_file(&path, &mut sink)?.then(|| url.clone()));
    }
    // A thread of its own, because the caller's may belong to another runtime.
    std::thread::scope(|scope| {
        let download = scope.spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.host_context(|| "cannot start the download")?;
            runtime.block_on(download(settings, url.clone(), &mut sink))
        });
        download.join().unwrap_or_else(|_| Err(Error::host("the download was interrupted")))
    })
}

fn read_file(path: &Path, sink: &mut Sink<'_>) -> Result<bool> {
    let cannot = || format!("cannot read `{}`", path.display());
    let mut file = match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(false),
        opened => opened.host_context(cannot)?,
    };
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = file.read(&mut buffer).host_context(cannot)? {
        sink(&buffer[..count], None)?;
    }
    Ok(true)
}

async fn download(settings: &Settings, mut url: Url, sink: &mut Sink<'_>) -> Result<Option<Url>> {
    if settings.is_offline {
        return Err(Error::host("it is not in the cache, and uv's settings say `offline`"));
    }
    for _ in 0..MAX_REDIRECTS {
        let mut response = send(settings, &url).await?;
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        match (response.status(), location.and_then(|location| url.join(location).ok())) {
            (status, Some(next)) if status.is_redirection() => url = next,
            (StatusCode::NOT_FOUND, _) => return Ok(None),
            (StatusCode::OK, _) => {
                let total = response.content_length();
                while let Some(bytes) = response.chunk().await.map_err(|it| failed(&url, &it))? {
                    sink(&bytes, total)?;
                }
                return Ok(Some(url));
            }
            (status, _) => return Err(unreachable(&url, &format!("it answered {status}"))),
        }
    }
    Err(unreachable(&url, "it redirects without end"))
}

async fn send(settings: &Settings, url: &Url) -> Result<Response> {
    let (client, mut attempt) = (client(settings, url)?, 1);
    loop {
        // The library turns the user name and password of a URL into a header.
        let request = client.get(settings.with_credentials(url));
        let answer = request.header(ACCEPT, "text/html, */*;q=0.1").send().await;
        let may_pass = match &answer {
            Ok(response) => response.status().is_server_error(),
            Err(cause) => !cause.is_timeout(),
        };
        if !may_pass || attempt == ATTEMPTS {
            return answer.map_err(|cause| failed(url, &cause));
        }
        tokio::time::sleep(RETRY_PAUSE * attempt).await;
        attempt += 1;
    }
}

fn client(settings: &Settings, url: &Url) -> Result<Client> {
    let mut builder = (settings.proxies().client_for(url)?)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(settings.timeout)
        .timeout(TOTAL_TIMEOUT);
    if url.scheme() == "https" {
        if let Some(path) = &settings.certificates {
            builder = builder.tls_certs_merge(read_pem(path, Certificate::from_pem_bundle)?);
        }
        if let Some(path) = &settings.client_certificate {
            builder = builder.identity(read_pem(path, Identity::from_pem)?);
        }
        builder = builder.tls_danger_accept_invalid_certs(settings.is_insecure(url));
    }
    builder.build().map_err(|cause| failed(url, &cause))
}

fn read_pem<T>(path: &Path, parse: fn(&[u8]) -> reqwest::Result<T>) -> Result<T> {
    let cannot = || format!("cannot read the certificates in `{}`", path.display());
    parse(&fs::read(path).host_context(cannot)?).host_context(cannot)
}

fn failed(url: &Url, cause: &reqwest::Error) -> Error {
    unreachable(url, &root_cause(cause).to_string())
}

/// It names only the server, since the rest of a URL may hold a password or a token.
fn unreachable(url: &Url, why: &str) -> Error {
    let server = url.origin().ascii_serialization();
    Error::host(format!("the package index at {server} failed: {why}")).hint(CHECK_THE_INDEX)
}

pub(crate) const CHECK_THE_INDEX: &str =
    "check the network and the index settings of uv or pip, then try again";
