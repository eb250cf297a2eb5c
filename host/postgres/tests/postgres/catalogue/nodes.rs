//! Nodes with connections of their own, and rows that change behind their backs.

use std::sync::Arc;

use neuron_artifacts::link::Link;
use neuron_core::{ErrorClass, Outcome};
use neuron_insight::Insight;
use neuron_registry::{InstallOptions, Registry, State};

use super::store::current;
use super::support::{OPERATOR, Site, bundle, described, version};
use crate::eventually;

fn found(registry: &Registry, text: &str) -> Vec<String> {
    let matches = Insight::new(registry).search(text, 5).unwrap();
    matches.into_iter().map(|found| found.status.name).collect()
}

/// Edits a body so that no node hears of it: only one that reads the row again can notice.
fn edit_unheard(site: &Site, name: &str) {
    site.store.execute("ALTER TABLE neuron_versions DISABLE TRIGGER changed");
    site.edit(&format!("{name}/body.py"), "tampered");
    site.store.execute("ALTER TABLE neuron_versions ENABLE TRIGGER changed");
}

#[test]
fn a_new_neuron_is_found_at_once_by_a_node_that_hears_no_notification() {
    let site = Site::with(&["old"]);
    let link = Link::to(&site.store.url);
    let other = site.node("other", link.url());
    assert_eq!(other.get("new").unwrap_err().class, ErrorClass::NotFound);
    assert_eq!(other.awake(9).unwrap(), ["old"]);
    link.stall_notifications(true);

    site.install(&described("new", 1, "purpose: sorts photos"));
    assert_eq!(version(&other, "new"), 1);
    assert_eq!(found(&other, "photos"), ["new"]);
    site.set("new", State::Quarantined);
    assert_eq!(other.status("new").unwrap().state, State::Quarantined);
    assert_eq!(other.awake(9).unwrap(), ["old"]);
}

#[test]
fn a_change_to_one_neuron_makes_a_node_read_no_other_again() {
    let site = Site::with(&["changed", "unchanged"]);
    let other = site.node("other", &site.store.url);
    let held = other.get("unchanged").unwrap();
    other.load_all().unwrap();
    edit_unheard(&site, "unchanged");

    site.install(&bundle("changed", 2));
    eventually(|| version(&other, "changed") == 2);
    assert!(other.load_all().unwrap().iter().all(|status| status.callable));
    assert!(Arc::ptr_eq(&held, &other.get("unchanged").unwrap()));
    eventually(|| other.cached("unchanged").is_some());
    assert!(!other.reload("unchanged").unwrap().signature_ok);
}

#[test]
fn a_new_node_searches_without_reading_the_neurons_that_do_not_fit() {
    let site = Site::with(&["other"]);
    site.install(&described("sorter", 1, "purpose: sorts photos\nmay_call: [wanted]"));
    edit_unheard(&site, "other");
    assert_eq!(found(&site.node("fresh", &site.store.url), "photos"), ["sorter"]);
    assert!(site.audited("neuron.signature.invalid").is_empty());
}

#[test]
fn a_running_node_refuses_and_quarantines_any_edit_of_a_row() {
    let site = Site::with(&["donor"]);
    let other = site.node("other", &site.store.url);
    let from_donor = format!(
        "(paths, contents, signature) = (SELECT paths, contents, signature FROM neuron_versions WHERE {})",
        current("donor")
    );
    let changes = [
        "contents[1] = 'x'",
        "contents[1] = NULL",
        "contents = contents[2:]",
        "paths = paths || 'test_birth.py'::text, contents = contents || ''::bytea",
        "paths[1] = '../body.py'",
        "signature = '00'",
        "signature = NULL",
        &from_donor,
    ];
    let edits = changes.map(|change| format!("UPDATE neuron_versions SET {change}"));
    for (at, edit) in edits.into_iter().chain(["DELETE FROM neuron_versions".into()]).enumerate() {
        let name = format!("row{at}");
        site.install(&bundle(&name, 1));
        other.get(&name).unwrap();
        site.store.execute(format!("{edit} WHERE {}", current(&name)));
        eventually(|| other.get(&name).is_err());
        assert_eq!(site.refusal(&name), ErrorClass::Signature, "{edit}");
        assert_eq!(other.status(&name).unwrap().state, State::Quarantined);
        assert_eq!(site.audited("neuron.signature.invalid").len(), at + 1, "{edit}");
        site.install(&bundle(&name, 2));
        eventually(|| other.get(&name).is_ok());
    }
}

#[test]
fn of_creations_that_race_on_several_nodes_one_wins() {
    let site = Site::new();
    let nodes = ["a", "b", "c", "d"].map(|name| site.node(name, &site.store.url));
    let only_new = InstallOptions { only_new: true, ..InstallOptions::default() };
    let results = std::thread::scope(|scope| {
        let create =
            |node| move || Registry::install_with(node, &bundle("echo", 1), &OPERATOR, only_new);
        nodes.each_ref().map(|node| scope.spawn(create(node))).map(|race| race.join().unwrap())
    });
    let losses = Vec::from_iter(results.into_iter().filter_map(Result::err).map(|it| it.class));
    assert_eq!(losses, [ErrorClass::Conflict; 3]);
    assert_eq!(site.audited("neuron.installed").len(), 1);
    assert_eq!(site.store.value("SELECT count(*) FROM neuron_versions"), "1");
}

#[test]
fn a_change_that_cannot_be_audited_is_not_made() {
    let site = Site::with(&["echo"]);
    site.store.execute("ALTER TABLE audit ADD CONSTRAINT is_full CHECK (false) NOT VALID");
    site.registry.install(&bundle("echo", 2), &OPERATOR).unwrap_err();
    site.registry.set_state("echo", State::Extinct, "done", &OPERATOR).unwrap_err();
    site.registry.remove("echo", true, &OPERATOR).unwrap_err();
    assert_eq!(version(&site.another_host(), "echo"), 1);
}

#[test]
fn a_node_that_freezes_within_a_change_holds_up_no_call_and_no_change_for_good() {
    let site = Site::with(&["echo"]);
    let link = Link::to(&site.store.url);
    let frozen = site.node("frozen", link.url());
    // This pause inside the transaction is when the node falls silent.
    site.store.execute(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
         CREATE TRIGGER pause AFTER INSERT ON neuron_names FOR EACH ROW
             WHEN (NEW.name = 'lost') EXECUTE FUNCTION pause()",
    );
    let (release, released) = tokio::sync::oneshot::channel::<()>();
    let _holding = site.store.database.run(|client| async move {
        client.batch_execute("SELECT pg_advisory_lock(1)").await?;
        let _ = released.await;
        Ok(client.batch_execute("SELECT pg_advisory_unlock(1)").await?)
    });
    let locks = || {
        site.store.value(
            "SELECT count(*) FROM pg_locks JOIN pg_database ON database = pg_database.oid
             WHERE locktype = 'advisory' AND objid = 1 AND datname = current_database()",
        )
    };
    eventually(|| locks() == "1");
    std::thread::scope(|scope| {
        let install = scope.spawn(|| frozen.install(&bundle("lost", 1), &OPERATOR));
        eventually(|| locks() == "2");
        link.stall(true);
        drop(release);

        let echo = site.registry.get("echo").unwrap();
        site.registry.note_call(&echo, Outcome::Success).unwrap();
        site.install(&bundle("echo", 2));
        link.cut();
        assert_eq!(install.join().unwrap().unwrap_err().class, ErrorClass::Unavailable);
    });
    assert_eq!(site.registry.names().unwrap(), ["echo"]);
}

#[test]
fn a_node_follows_a_database_that_went_back_to_a_backup() {
    const TABLES: [&str; 5] =
        ["revisions", "catalogue_revisions", "neuron_names", "neurons", "neuron_versions"];
    let site = Site::with(&["echo", "other"]);
    let each = |sql: fn(&str) -> String| TABLES.map(sql).join(";");
    site.store.execute(each(|table| format!("CREATE TABLE old_{table} AS TABLE {table}")));
    site.install(&described("echo", 2, "purpose: sorts photos"));
    assert_eq!((version(&site.registry, "echo"), found(&site.registry, "photos").len()), (2, 1));

    let restore = each(|table| {
        format!(
            "DELETE FROM {table}; INSERT INTO {table} OVERRIDING SYSTEM VALUE TABLE old_{table}"
        )
    });
    site.store.execute(format!("SET LOCAL session_replication_role = replica; {restore}"));
    // Other changes bring the count of revisions past the one that this node knows.
    let other = site.node("other", &site.store.url);
    (2..5).for_each(|major| drop(other.install(&bundle("other", major), &OPERATOR).unwrap()));
    assert!(found(&site.registry, "photos").is_empty());
    assert_eq!(version(&site.registry, "echo"), 1);
}

#[test]
fn a_removed_neuron_comes_back_with_its_journal_when_its_row_is_put_back() {
    let site = Site::with(&["echo"]);
    site.call("echo");
    let kept_at = site.registry.remove("echo", false, &OPERATOR).unwrap().kept_at.unwrap();
    let id = kept_at.strip_prefix("neuron_host.neurons, id ").unwrap();
    site.store.execute(format!("UPDATE neurons SET shelf = 'installed' WHERE id = {id}"));
    assert_eq!(site.registry.status("echo").unwrap().calls, 1);

    site.registry.remove("echo", true, &OPERATOR).unwrap();
    for table in ["invocations", "neuron_versions"] {
        assert_eq!(site.store.value(&format!("SELECT count(*) FROM {table}")), "0");
    }
}

#[test]
fn runs_are_refused_under_more_names_than_the_limit() {
    let site = Site::new();
    site.store.execute("INSERT INTO run_names SELECT 'run' || generate_series(1, 1000)");
    site.registry.transient(bundle("run7", 1)).unwrap();
    let error = site.registry.transient(bundle("another", 1)).unwrap_err();
    assert!(error.class == ErrorClass::Overloaded && error.hint.unwrap().contains("run_names"));
}
