//! Which bot to be, and where.

use neuron_core::text;
use neuron_host::{Caller, Error, Result};
use url::Url;

/// The secret that holds the bot's token, unless one is given at start.
const TELEGRAM_SECRET: &str = "telegram";
/// Where `neuron serve` looks for the bot's token first.
pub const TELEGRAM_TOKEN_VARIABLE: &str = "NEURON_TELEGRAM_TOKEN";

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq)]
pub(crate) struct Settings {
    pub base_url: Url,
    /// The public half of the token, which outlives a revocation.
    pub bot_id: String,
    pub secret: String,
}

impl Settings {
    /// None while no sender is bound to a Telegram user.
    pub async fn load(operator: &Caller, given: Option<&str>) -> Result<Option<Self>> {
        let policy = operator.policy().await?.policy.clone();
        if !policy.uses_telegram() {
            return Ok(None);
        }
        let base_url = Url::parse(&policy.telegram().base_url)
            .map_err(|cause| Error::usage(format!("`telegram.base_url` is not a URL: {cause}")))?;
        if base_url.scheme() != "https" && !is_loopback(&base_url) {
            return Err(Error::usage(
                "`telegram.base_url` would send the bot's token in clear text",
            )
            .hint("use `https`, or a loopback address"));
        }
        let token = match given.filter(|token| !token.trim().is_empty()) {
            Some(token) => token.to_owned(),
            None => operator.secret_for(TELEGRAM_SECRET, &base_url).await?.ok_or_else(|| {
                Error::usage("a sender is bound to a Telegram user, but there is no bot token").hint(format!(
                    "set `{TELEGRAM_TOKEN_VARIABLE}`, or run `neuron secret set {TELEGRAM_SECRET} --host {}`",
                    &base_url[url::Position::BeforeHost..url::Position::AfterPort]
                ))
            })?,
        };
        let token = text::decode(token.as_bytes())?;
        let is_word = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        match token.trim().split_once(':') {
            Some((bot_id, secret)) if bot_id.parse::<u64>().is_ok() && is_word(secret) => {
                Ok(Some(Self { base_url, bot_id: bot_id.to_owned(), secret: secret.to_owned() }))
            }
            _ => Err(Error::usage("the bot token is malformed")
                .hint("copy all of `DIGITS:LETTERS` from @BotFather")),
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(url::Host::Domain("localhost")),
    }
}
