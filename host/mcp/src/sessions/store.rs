//! Keeps each session's `initialize` request where every node can read it.

use async_trait::async_trait;
use neuron_host::Peers;
use rmcp::transport::streamable_http_server::session::{
    SessionState, SessionStore, SessionStoreError,
};

use super::relay::Relayed;

pub(super) struct Store(pub Peers);

#[async_trait]
impl SessionStore for Store {
    async fn load(&self, id: &str) -> Result<Option<SessionState>, SessionStoreError> {
        let state = self.0.connection(id).await?;
        Ok(state.map(|state| serde_json::from_slice(&state)).transpose()?)
    }

    async fn store(&self, id: &str, state: &SessionState) -> Result<(), SessionStoreError> {
        // A client's icons can be large, and nothing here uses them.
        let mut state = state.clone();
        state.initialize_params.client_info.icons = None;
        Ok(self.0.add_connection(id, serde_json::to_vec(&state)?).await?)
    }

    async fn delete(&self, id: &str) -> Result<(), SessionStoreError> {
        self.0.remove_connection(id).await?;
        self.0.tell_all(Relayed::Close { session: id.to_owned() }.to_json()).await;
        Ok(())
    }
}
