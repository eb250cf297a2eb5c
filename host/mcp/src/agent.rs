//! The client on stdio, or all the clients that hold one token.

use std::sync::Arc;

use neuron_host::Caller;
use neuron_http::Tasks;
use tokio_util::sync::CancellationToken;

use crate::catalog::Catalog;
use crate::sessions::Relayed;
use crate::unreported::Unreported;

pub(crate) struct Agent {
    pub caller: Caller,
    pub catalog: Arc<Catalog>,
    /// Its requests that have no answer yet.
    pub requests: Tasks,
    pub unreported: Arc<Unreported>,
    /// Ends subscriptions and open questions. Running calls go on.
    pub closing: CancellationToken,
}

impl Agent {
    pub fn new(caller: Caller, closing: CancellationToken) -> Arc<Self> {
        let catalog = Arc::new(Catalog::new(caller.clone()));
        tokio::spawn(closing.clone().run_until_cancelled_owned(catalog.clone().watch()));
        let (requests, unreported) = Default::default();
        Arc::new(Self { caller, catalog, requests, unreported, closing })
    }

    /// Notes that the client has come back for a proposal, on whichever node it was put to it.
    pub async fn note_reported(&self, proposal: &str) {
        if !self.unreported.remove(proposal)
            && let Some(peers) = self.caller.peers()
        {
            peers.tell_all(Relayed::Reported { proposal: proposal.to_owned() }.to_json()).await;
        }
    }
}
