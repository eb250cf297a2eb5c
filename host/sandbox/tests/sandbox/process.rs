//! The environment, the time zone, a script's output, and exiting.

use neuron_core::ErrorClass;
use neuron_sandbox::{Process, Usage, check_time_zone};
use serde_json::{Value, json};

use crate::replay::record;
use crate::rig::Rig;

const WINTER: i64 = 1_700_000_000;
const SUMMER: i64 = 1_690_000_000;

async fn in_zone(name: &str) -> Rig {
    let process = Process { time_zone: Some(name.into()), ..Process::default() };
    Rig { process, ..Rig::probe().await }
}

fn local_times() -> Value {
    json!([{"op": "utc_offset", "at": WINTER}, {"op": "utc_offset", "at": SUMMER}])
}

#[tokio::test]
async fn the_environment_is_fixed_and_inherits_nothing() {
    let probe = in_zone("Asia/Tokyo").await;
    let vars = json!({
        "HOME": probe.root.path(), "PWD": probe.files, "TMPDIR": "/dev/tmp", "TZ": "Asia/Tokyo",
        "LANG": "C.UTF-8", "USER": "neuron", "LOGNAME": "neuron", "PATH": "/usr/bin:/bin",
    });
    assert_eq!(
        probe.steps(json!([{"op": "env"}])).await.value(),
        json!([{"vars": vars, "args": []}])
    );
}

#[tokio::test]
async fn local_time_follows_the_zones_rules() {
    for name in ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"] {
        let expected = json!([[3600, false, "CET"], [7200, true, "CEST"]]);
        assert_eq!(in_zone(name).await.steps(local_times()).await.value(), expected);
    }
    let extremes =
        json!([{"op": "utc_offset", "at": i64::MIN}, {"op": "utc_offset", "at": i64::MAX}]);
    assert!(in_zone("Europe/Berlin").await.steps(extremes).await.result.is_ok());
    in_zone("Mars/Olympus").await.steps(local_times()).await.error(ErrorClass::Usage);
    assert!(check_time_zone("UTC").is_ok() && check_time_zone("../../etc/passwd").is_err());
}

#[tokio::test]
async fn a_replay_has_the_recorded_environment_and_zone() {
    let berlin = in_zone("Europe/Berlin").await;
    let (recorded, replaying) = record(&berlin, json!([{"op": "env"}])).await;
    let elsewhere = Rig { tape: replaying.tape, ..in_zone("Asia/Tokyo").await };
    assert_eq!(elsewhere.steps(json!([{"op": "env"}])).await.value(), recorded.value());
    assert_eq!(elsewhere.steps(local_times()).await.value()[0][0], 3600);
}

#[tokio::test]
async fn a_scripts_output_is_kept_exactly_however_it_ends() {
    let process = Process { is_script: true, ..Process::default() };
    let script = Rig { process, ..Rig::probe().await.with(|quotas| quotas.output_bytes = 1000) };
    let print =
        |to: &str, text: &str| json!({"op": "write", "std": true, "path": to, "text": text});
    for (last, class, status) in [
        (json!({"op": "exit", "code": 0}), None, Some(0)),
        (json!({"op": "exit_with", "status": 3}), Some(ErrorClass::Neuron), Some(3)),
        (json!({"op": "trap"}), Some(ErrorClass::Trap), None),
    ] {
        let log = json!({"op": "log", "message": "logged"});
        let steps = [
            print("/dev/stdout", "a\r\n\n"),
            print("/dev/stderr", "b"),
            log,
            print("/dev/stdout", "c"),
            last,
        ];
        let ended =
            script.run_into(&json!({"steps": steps}).to_string(), &mut Usage::default()).await;
        assert_eq!(
            (ended.result.err().map(|error| error.class), ended.exit_status),
            (class, status)
        );
        assert_eq!(
            (&ended.stdout[..], &ended.stderr[..], ended.logs.len()),
            (&b"a\r\n\nc"[..], &b"b"[..], 1)
        );
    }
    let flood = json!({"steps": [{"op": "print_flood"}]}).to_string();
    let ended = script.run_into(&flood, &mut Usage::default()).await;
    assert_eq!((ended.result.unwrap_err().class, ended.stdout.len()), (ErrorClass::Output, 1000));
}

#[tokio::test]
async fn a_neuron_that_exits_has_failed() {
    let ran = Rig::probe().await.steps(json!([{"op": "exit", "code": 0}])).await;
    assert!(ran.error(ErrorClass::Neuron).message.contains("status 0 instead of returning"));
}
