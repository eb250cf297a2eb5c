//! The tables, and the migrations that bring them up to this release.

use jiff::tz::TimeZone;
use neuron_core::Error;
use tokio_postgres::error::SqlState;

use crate::{Client, Fault};

/// Each version's files, in order. A released version never changes.
const MIGRATIONS: &[&[&str]] = &[&[
    include_str!("../migrations/1/base.sql"),
    include_str!("../migrations/1/audit.sql"),
    include_str!("../migrations/1/state.sql"),
    include_str!("../migrations/1/usage.sql"),
    include_str!("../migrations/1/documents.sql"),
    include_str!("../migrations/1/catalogue.sql"),
    include_str!("../migrations/1/journal.sql"),
    include_str!("../migrations/1/kv.sql"),
    include_str!("../migrations/1/recordings.sql"),
    include_str!("../migrations/1/nodes.sql"),
    include_str!("../migrations/1/console.sql"),
]];

/// The lock lets one of several nodes that start together do the work. The schema is created only if
/// it is missing, since a role may own one without the right to create any.
const BEGIN: &str = "
    SET LOCAL statement_timeout = 0;
    SELECT pg_advisory_xact_lock(hashtext('neuron_host'), hashtext('migration'));
    DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'neuron_host') THEN
            CREATE SCHEMA neuron_host;
        END IF;
    END $$;
    CREATE TABLE IF NOT EXISTS neuron_host.store (id text NOT NULL, version integer NOT NULL);
    INSERT INTO neuron_host.store
        SELECT gen_random_uuid(), 0 WHERE NOT EXISTS (SELECT FROM neuron_host.store);
";
const READ: &str = "
    SELECT id, version, current_setting('server_encoding'), current_setting('TimeZone')
    FROM neuron_host.store
";

/// What never changes while a node runs.
pub(crate) struct Store {
    pub id: String,
    pub time_zone: TimeZone,
}

impl Store {
    fn read(row: &tokio_postgres::Row) -> Result<Self, Fault> {
        // PostgreSQL also takes settings that name no zone, such as a bare offset.
        let time_zone = TimeZone::get(row.try_get(3)?).unwrap_or(TimeZone::UTC);
        Ok(Self { id: row.try_get(0)?, time_zone })
    }
}

/// Creates or upgrades the tables in one transaction.
pub(crate) async fn migrate(client: &mut Client) -> Result<Store, Fault> {
    match client.query_typed(READ, &[]).await {
        Ok(rows) => {
            if let Some(row) = rows.first()
                && missing_versions(row)?.is_empty()
            {
                return Store::read(row);
            }
        }
        Err(cause) if cause.code() == Some(&SqlState::UNDEFINED_TABLE) => {}
        Err(cause) => return Err(cause.into()),
    }
    let transaction = client.transaction().await?;
    transaction.batch_execute(BEGIN).await?;
    let row = transaction.query_one(READ, &[]).await?;
    for file in missing_versions(&row)?.concat() {
        transaction.batch_execute(file).await?;
    }
    transaction.execute("UPDATE store SET version = $1", &[&(MIGRATIONS.len() as i32)]).await?;
    transaction.commit().await?;
    Store::read(&row)
}

fn missing_versions(
    store: &tokio_postgres::Row,
) -> Result<&'static [&'static [&'static str]], Fault> {
    let (version, encoding): (i32, &str) = (store.try_get(1)?, store.try_get(2)?);
    if encoding != "UTF8" {
        let error =
            Error::host(format!("its encoding is {encoding}, which cannot hold every name"));
        return Err(error.hint("use `createdb --encoding UTF8 --template template0`").into());
    }
    let newer = || {
        let known = MIGRATIONS.len();
        Error::host(format!("its tables have version {version}, and this release knows {known}"))
            .hint("upgrade neuron-host")
    };
    Ok(MIGRATIONS.get(version as usize..).ok_or_else(newer)?)
}
