//! Reads `mcp_servers`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::yaml::{self, Spanned};
use neuron_core::{Error, Result, check_server_name};
use serde::Deserialize;

use super::FILE;
use crate::rules::pattern::Pattern;
use crate::{Endpoint, McpServer, MicroEuros, Resolve, Transport};

const DEFAULT_TIMEOUT_S: f64 = 60.0;
const MAX_TIMEOUT_S: f64 = 86_400.0;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ServerFile {
    /// Accepted because other MCP clients' configurations have this key, and people paste them in.
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<String>,
    url: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    secrets: Vec<String>,
    timeout_s: Option<f64>,
    read_only: Vec<String>,
    cost_eur: BTreeMap<String, f64>,
}

pub(super) fn read(
    written: BTreeMap<String, Spanned<ServerFile>>,
    resolve: Resolve<'_>,
) -> Result<BTreeMap<String, McpServer>> {
    let entry = |(name, server): (String, Spanned<ServerFile>)| {
        let server = yaml::check(FILE, server, |server| {
            check_server_name(&name)?;
            server.check(resolve).map_err(|error| error.at(format_args!("the server `{name}`")))
        })?;
        Ok((name, server))
    };
    written.into_iter().map(entry).collect()
}

impl ServerFile {
    fn check(self, resolve: Resolve<'_>) -> Result<McpServer> {
        let Self { kind, command, args, env, cwd, url, headers, secrets, .. } = self;
        let has_process_keys = args.is_some() || env.is_some() || cwd.is_some();
        let (transport, settings) = match (kind.as_deref(), command, url) {
            (None | Some("stdio"), Some(command), None)
                if headers.is_none() && !command.trim().is_empty() =>
            {
                let cwd = cwd.as_deref().map(resolve).transpose()?;
                (Transport::Stdio { command, args: args.unwrap_or_default(), cwd }, env)
            }
            (None | Some("http" | "streamable-http"), None, Some(url)) if !has_process_keys => {
                if !["https://", "http://", "${"].iter().any(|start| url.starts_with(start)) {
                    return Err(Error::usage("`url` must start with `https://` or `http://`"));
                }
                (Transport::Http { url }, headers)
            }
            _ => {
                let message = "it must be either a process or a streamable HTTP address";
                return Err(Error::usage(message)
                    .hint("give `command` with `args`, `env` and `cwd`, or `url` with `headers`"));
            }
        };
        let settings = settings.unwrap_or_default();
        if let Some(unknown) = secrets.iter().find(|name| !settings.contains_key(*name)) {
            let message =
                format!("`secrets` lists `{unknown}`, which is not in `env` or `headers`");
            return Err(Error::usage(message));
        }
        let timeout_s = self.timeout_s.unwrap_or(DEFAULT_TIMEOUT_S);
        if !(timeout_s > 0.0 && timeout_s <= MAX_TIMEOUT_S) {
            return Err(Error::usage(format!(
                "`timeout_s` is above 0 and at most {MAX_TIMEOUT_S}"
            )));
        }
        let cost =
            |(glob, eur): (&String, &f64)| Ok((Pattern::new(glob)?, MicroEuros::from_eur(*eur)?));
        Ok(McpServer {
            endpoint: Arc::new(Endpoint { transport, settings, secrets }),
            timeout: Duration::from_secs_f64(timeout_s),
            read_only: self
                .read_only
                .iter()
                .map(|glob| Pattern::new(glob))
                .collect::<Result<_>>()?,
            costs: self.cost_eur.iter().map(cost).collect::<Result<_>>()?,
        })
    }
}
