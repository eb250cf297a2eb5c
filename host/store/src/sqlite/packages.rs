//! The packages that the workspace has used, in `packages.sqlite`.

use async_trait::async_trait;
use neuron_core::Result;

use super::SqliteStore;
use crate::PackageStore;
use crate::lazy::AsJson;

#[async_trait]
impl PackageStore for SqliteStore {
    async fn used_packages(&self, names: Vec<String>) -> Result<Vec<String>> {
        let select = "SELECT name FROM packages WHERE name IN (SELECT value FROM json_each(?))";
        let read = self.packages.read(move |connection| {
            let mut select = connection.prepare_cached(select)?;
            select.query_map([AsJson(&names)], |row| row.get(0))?.collect()
        });
        read.await
    }

    async fn add_packages(&self, names: Vec<String>) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO packages SELECT value FROM json_each(?)";
        let write =
            self.packages.write(move |connection| connection.execute(insert, [AsJson(&names)]));
        write.await.map(drop)
    }
}
