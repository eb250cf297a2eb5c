//! The tool list of one agent, and when it changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_host::{CallOptions, Caller, Result, ToolDefinition};
use rmcp::model::{ListToolsResult, Tool, ToolAnnotations};
use tokio::sync::watch;

use crate::schema::{self, Structured};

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

    /// The list is bounded, so it is one page.
    pub async fn list(&self, output: Structured) -> Result<ListToolsResult> {
        let offered = self.refresh().await?;
        Ok(ListToolsResult::with_all_items(offered.iter().map(|it| tool(it, output)).collect()))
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
        let offered = Arc::new(self.caller.tools(CallOptions::default()).await?);
        self.latest.send_if_modified(|latest| {
            latest.replace(offered.clone()).is_some_and(|earlier| earlier != offered)
        });
        Ok(offered)
    }
}

fn tool(definition: &ToolDefinition, output: Structured) -> Tool {
    let input = definition.input_schema.as_object().cloned().unwrap_or_default();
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
