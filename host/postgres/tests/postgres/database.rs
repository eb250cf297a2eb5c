//! Connecting, migrating, and following other nodes' changes.

use std::process::Command;
use std::time::Duration;

use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::{Server, new_database};
use neuron_core::{Error, ErrorClass};
use neuron_postgres::{Database, Topic};

use crate::{connect, eventually};

fn execute(database: &Database, sql: &'static str) {
    database
        .change_blocking(move |client| async move { Ok(client.batch_execute(sql).await?) })
        .unwrap();
}

fn refusal(url: &str) -> Error {
    url.parse().and_then(|address| Database::connect(&address)).err().expect("it connected")
}

#[test]
fn nodes_that_start_together_make_one_store() {
    let url = new_database();
    let ids: Vec<_> = std::thread::scope(|scope| {
        let nodes: Vec<_> = (0..4).map(|_| scope.spawn(|| connect(&url).id().to_owned())).collect();
        nodes.into_iter().map(|node| node.join().unwrap()).collect()
    });
    assert!(ids.iter().all(|id| *id == ids[0] && id.len() == 36), "{ids:?}");
}

#[test]
fn the_tables_of_a_later_release_are_refused() {
    let url = new_database();
    execute(&connect(&url), "UPDATE store SET version = 99");
    let error = refusal(&url);
    assert!(error.message.contains("version 99"), "{error}");
}

#[test]
fn the_time_zone_is_the_databases() {
    assert_eq!(connect(&new_database()).time_zone().iana_name(), Some("Asia/Kathmandu"));
}

#[test]
fn the_time_is_the_databases() {
    let url = new_database();
    // A function earlier on the search path stands in for a server whose clock is a day ahead.
    let ahead = "CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql \
                 AS $$ SELECT pg_catalog.clock_timestamp() + interval '24 hours' $$";
    execute(&connect(&url), ahead);
    let node = connect(&format!("{url}?options=-c%20search_path%3Dneuron_host,pg_catalog"));
    let minutes = node.clock().now().duration_since(jiff::Timestamp::now()).as_mins();
    assert!((1439..=1440).contains(&minutes), "{minutes}");
}

#[test]
fn a_missed_notification_hides_a_change_for_less_than_a_second() {
    let url = new_database();
    let link = Link::to(&url);
    let (here, there) = (connect(link.url()), connect(&url));
    let mut signals = here.signals();
    eventually(|| {
        execute(&there, "SELECT signal('hello')");
        signals.try_recv().is_ok()
    });
    let before = here.revision_blocking(Topic::Standing).unwrap();

    link.stall_notifications(true);
    execute(&there, "SELECT bump('standing')");
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(here.revision_blocking(Topic::Standing).unwrap().number, before.number + 1);
}

#[test]
fn a_node_that_is_cut_off_vouches_for_nothing_and_then_recovers() {
    let link = Link::to(&new_database());
    let node = connect(link.url());
    link.stall(true);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(node.known_revision(Topic::Standing), None);
    assert_eq!(node.revision_blocking(Topic::Standing).unwrap_err().class, ErrorClass::Unavailable);

    link.cut();
    link.stall(false);
    eventually(|| node.known_revision(Topic::Standing).is_some());
    eventually(|| node.confirm_blocking().is_ok());
}

#[test]
fn tls_checks_the_certificate_and_its_name() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name).display().to_string();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for arguments in [
        "-subj /CN=root -keyout root.key -out root.pem",
        "-subj /CN=other -keyout other.key -out other.pem",
        "-subj /CN=db -keyout db.key -out db.pem -CA root.pem -CAkey root.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let words = request.split(' ').chain(arguments.split_whitespace());
        let made = Command::new("openssl").args(words).current_dir(&dir).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let (certificate, key) = (path("db.pem"), path("db.key"));
    let server = Server::start(&[
        "ssl=on",
        &format!("ssl_cert_file={certificate}"),
        &format!("ssl_key_file={key}"),
    ]);
    let url = server.new_database();
    let trusting = |root| format!("{url}?sslmode=verify-full&sslrootcert={}", path(root));

    let is_encrypted = connect(&trusting("root.pem")).wait(|client| async move {
        let query = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        Ok(client.query_one(query, &[]).await?.get::<_, bool>(0))
    });
    assert!(is_encrypted.unwrap());
    for wrong in [
        trusting("other.pem"),
        trusting("root.pem").replace("127.0.0.1", "localhost"),
        format!("{url}?sslmode=require"),
    ] {
        let error = refusal(&wrong);
        assert!(error.message.contains("certificate"), "{wrong}: {error}");
    }
}

#[test]
fn a_server_on_another_machine_must_offer_tls() {
    // `hostaddr` says where to connect, so only the name is that of another machine.
    let url = new_database().replace("127.0.0.1", "db.example.com") + "?hostaddr=127.0.0.1";
    assert!(refusal(&url).message.contains("TLS"));
    assert_eq!(connect(&format!("{url}&sslmode=disable")).id().len(), 36);
}
