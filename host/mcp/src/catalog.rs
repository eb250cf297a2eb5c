//! The tool list of one agent: its pages, and when it changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_host::{CallOptions, Caller, Error, Result, ToolDefinition};
use rmcp::model::{ListToolsResult, Tool, ToolAnnotations};
use tokio::sync::watch;

use crate::fixed;
use crate::schema::{self, Structured};

/// The most neurons that are listed. `search_neurons` finds the rest.
const MAX_LISTED: usize = 500;
/// Pages are large, as some clients read only the first, yet fit a client's limit on one event.
const PAGE_BYTES: usize = 512 << 10;
const CURSOR_PREFIX: &str = "from:";

/// How soon a change to the neurons or the policy is noticed, whichever process made it.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// The list also changes with nothing to signal it, as when a neuron falls dormant.
const REFRESH_INTERVAL: Duration = Duration::from_secs(60);

type Offered = Arc<Vec<ToolDefinition>>;

pub(crate) struct Catalog {
    caller: Caller,
    /// The list as it was last made. Its receivers are the clients that listen for changes.
    latest: watch::Sender<Option<Offered>>,
}

impl Catalog {
    pub fn new(caller: Caller) -> Self {
        Self { caller, latest: watch::Sender::new(None) }
    }

    /// The cursor names a neuron, so that a change between two pages hides no other.
    pub async fn page(&self, cursor: Option<&str>, output: Structured) -> Result<ListToolsResult> {
        let (mut page, first, known) = match cursor {
            None => (ListToolsResult::with_all_items(fixed::tools()), "", None),
            Some(cursor) => {
                let first = cursor.strip_prefix(CURSOR_PREFIX).ok_or_else(|| {
                    Error::usage("this server did not give that cursor")
                        .hint("list again without a cursor")
                })?;
                (ListToolsResult::default(), first, self.latest.borrow().clone())
            }
        };
        let offered = match known {
            Some(offered) => offered,
            None => self.refresh().await?,
        };
        let mut bytes = 0;
        for definition in offered.iter().filter(|definition| *definition.name >= *first) {
            let tool = tool(definition, output);
            bytes += serde_json::to_vec(&tool).map_or(0, |json| json.len());
            if bytes > PAGE_BYTES && !page.tools.is_empty() {
                page.next_cursor = Some(format!("{CURSOR_PREFIX}{}", definition.name));
                break;
            }
            page.tools.push(tool);
        }
        Ok(page)
    }

    /// Calls `announce` after each change, for as long as it returns true.
    pub async fn on_change<F: Future<Output = bool>>(&self, announce: impl Fn() -> F) {
        let mut changes = self.latest.subscribe();
        if changes.borrow().is_none() {
            self.recheck().await;
        }
        while changes.changed().await.is_ok() && announce().await {}
    }

    /// Looks for changes while anybody listens. It never returns.
    pub async fn watch(self: Arc<Self>) {
        let (mut seen, mut refreshed) = (None, Instant::now());
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if self.latest.receiver_count() == 0 {
                continue;
            }
            let Ok(revision) = self.caller.offer_revision().await else { continue };
            if seen.replace(revision) != Some(revision) || refreshed.elapsed() > REFRESH_INTERVAL {
                self.recheck().await;
                refreshed = Instant::now();
            }
        }
    }

    /// Announces a change that is known to have happened, without making the list again.
    pub fn announce_change(&self) {
        self.latest.send_replace(None);
    }

    /// Announces a change now, if there is one and anybody listens.
    async fn recheck(&self) {
        if self.latest.receiver_count() > 0
            && let Err(error) = self.refresh().await
        {
            tracing::warn!(%error, "cannot tell whether the tool list has changed");
        }
    }

    async fn refresh(&self) -> Result<Offered> {
        let offered = Arc::new(self.caller.offered(MAX_LISTED, CallOptions::default()).await?);
        self.latest.send_if_modified(|latest| {
            latest.replace(offered.clone()).is_some_and(|earlier| earlier != offered)
        });
        Ok(offered)
    }
}

fn tool(definition: &ToolDefinition, output: Structured) -> Tool {
    let input = schema::input(&definition.input_schema);
    let mut tool = Tool::new(definition.name.clone(), definition.description.clone(), input);
    tool.output_schema = schema::output(&definition.output_schema, output).map(Arc::new);
    tool.with_annotations(
        ToolAnnotations::new()
            .read_only(definition.read_only)
            .destructive(definition.destructive)
            .idempotent(definition.read_only)
            .open_world(definition.open_world),
    )
}
