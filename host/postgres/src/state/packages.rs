//! The packages that the host has used.

use async_trait::async_trait;
use neuron_core::Result;
use neuron_store::PackageStore;

use super::{PostgresStore, execute, query};
use crate::columns::name;

#[async_trait]
impl PackageStore for PostgresStore {
    async fn used_packages(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        names.sort_unstable();
        names.dedup();
        let read = self.database.run(move |client| async move {
            let stored: Vec<_> = names.iter().map(|it| name(it)).collect();
            let select = "SELECT name FROM used_packages WHERE name = ANY ($1)";
            let rows = query(&*client, select, &[&stored]).await?;
            let used = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<String>, _>>()?;
            names.retain(|it| used.contains(&name(it)));
            Ok(names)
        });
        read.await
    }

    async fn add_packages(&self, names: Vec<String>) -> Result<()> {
        let names: Vec<_> = names.iter().map(|it| name(it)).collect();
        let insert =
            "INSERT INTO used_packages SELECT unnest($1::text[]) ORDER BY 1 ON CONFLICT DO NOTHING";
        self.database
            .run(move |client| async move { execute(&*client, insert, &[&names]).await.map(drop) })
            .await
    }
}
