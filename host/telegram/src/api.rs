//! Calls to the Bot API. Its URLs hold the token, so no error of the client is passed on whole.

use std::time::Duration;

use neuron_core::{Context, text};
use neuron_host::{Error, Result};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::settings::Settings;

/// How long Telegram holds a request for updates open.
pub(crate) const LONG_POLL: Duration = Duration::from_secs(25);
/// For a reply, beyond any long poll.
const TIMEOUT: Duration = Duration::from_secs(10);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Api {
    client: reqwest::Client,
    settings: Settings,
}

/// A call that failed.
pub(crate) struct Failure {
    pub error: Error,
    /// Telegram will not take this very request, as when the user has blocked the bot.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, is_final: false, retry_after: None }
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    result: Option<T>,
    description: Option<String>,
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
}

impl Api {
    /// It waits on the disk, for the system's certificates.
    pub fn new(settings: Settings) -> Result<Self> {
        let builder = neuron_net::Proxies::from_env().client_for(&settings.base_url)?;
        let client = builder.build().host_context(|| "cannot start the HTTP client")?;
        Ok(Self { client, settings })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: &Value,
    ) -> Result<T, Failure> {
        let held_open = Duration::from_secs(arguments["timeout"].as_u64().unwrap_or_default());
        self.exchange(method, |post| post.json(arguments).timeout(held_open + TIMEOUT)).await
    }

    /// Sends `text` as a file called `name`.
    pub async fn send_document<T: DeserializeOwned>(
        &self,
        chat: i64,
        name: &str,
        text: &str,
    ) -> Result<T, Failure> {
        // A boundary follows a carriage return, and a review shows each of those as an escape.
        let part = "--neuron-host-review\r\nContent-Disposition: form-data; name=";
        let body = format!(
            "{part}\"chat_id\"\r\n\r\n{chat}\r\n\
             {part}\"document\"; filename=\"{name}\"\r\n\
             Content-Type: text/plain; charset=utf-8\r\n\r\n{text}\r\n--neuron-host-review--\r\n"
        );
        let form = |post: RequestBuilder| {
            let post =
                post.header("content-type", "multipart/form-data; boundary=neuron-host-review");
            post.body(body).timeout(UPLOAD_TIMEOUT)
        };
        self.exchange("sendDocument", form).await
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        method: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Failure> {
        let Settings { base_url, bot_id, secret } = &self.settings;
        let url =
            format!("{}/bot{bot_id}:{secret}/{method}", base_url.as_str().trim_end_matches('/'));
        let exchange = async {
            let response = fill(self.client.post(url)).send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        let (status, body) = exchange.await.map_err(|error: reqwest::Error| {
            let cause = neuron_net::root_cause(&error.without_url()).to_string();
            self.error(method, &cause)
        })?;
        let (description, parameters) = match serde_json::from_slice::<Envelope<T>>(&body) {
            Ok(Envelope { result: Some(result), .. }) if status.is_success() => return Ok(result),
            Ok(envelope) => (envelope.description, envelope.parameters),
            Err(_) => (None, None),
        };
        let mut error =
            self.error(method, &description.unwrap_or(format!("unexpected reply, {status}")));
        error.hint = match status.as_u16() {
            400 | 403 if method == "sendMessage" => {
                Some("the user must open the bot and press Start")
            }
            401 | 404 => Some("check the bot's token, and `telegram.base_url`"),
            409 => Some("give this workspace a bot of its own, with no webhook"),
            _ => None,
        }
        .map(str::to_owned);
        let retry_after = parameters.and_then(|parameters| parameters.retry_after);
        Err(Failure {
            error,
            is_final: matches!(status.as_u16(), 400 | 403),
            retry_after: retry_after
                .map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER)),
        })
    }

    /// A proxy's error may quote the URL.
    fn error(&self, method: &str, cause: &str) -> Error {
        let cause = cause.replace(&self.settings.secret, "[token]");
        Error::host(format!("`{method}` failed: {}", text::visible(&text::excerpt(&cause, 200))))
    }
}
