//! The registry's own tests on PostgreSQL, and what only several nodes can get wrong.

#[path = "../../../../registry/tests/registry/insight.rs"]
mod insight;
#[path = "../../../../registry/tests/registry/install.rs"]
mod install;
mod keys;
#[path = "../../../../registry/tests/registry/lifecycle.rs"]
mod lifecycle;
#[path = "../../../../registry/tests/registry/lookup.rs"]
mod lookup;
mod moving;
mod nodes;
mod store;
#[path = "../../../../registry/tests/registry/support.rs"]
mod support;
