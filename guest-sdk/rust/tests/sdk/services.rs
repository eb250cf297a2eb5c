use std::{collections::BTreeMap, time::Duration};

use neuron_sdk::{
    ErrorKind, Level, Quotas, Result, Value, json,
    testing::{FakeCtx, RequestParts, response},
};

#[test]
fn calls_are_typed_and_recorded() -> Result<()> {
    let ctx = FakeCtx::new().with_reply("count", json!({"lines": 2}));
    let reply: BTreeMap<String, u32> = ctx.call("count", &json!({"path": "a"}))?;
    assert_eq!(reply["lines"], 2);
    assert_eq!(ctx.calls(), [("count".into(), json!({"path": "a"}))]);

    let misfit = ctx.call::<BTreeMap<String, bool>>("count", &json!({})).unwrap_err().to_string();
    assert!(misfit.starts_with("the result of `count` does not fit: field `lines`"), "{misfit}");
    assert_eq!(ctx.call::<Value>("other", &json!({})).unwrap_err().class(), "undeclared_synapse");
    Ok(())
}

#[test]
fn requests_get_their_responses_in_turn() -> Result<()> {
    let url = "https://example.com/items";
    let ctx = FakeCtx::new()
        .with_secret("TOKEN")
        .with_response("POST", url, response(503, "later"))
        .with_response("POST", url, response(200, "\u{feff}[1]"));

    let request = ctx.http("post", url).header("authorization", ctx.secret("TOKEN")?);
    let busy = request.json(&json!({"a": 1})).timeout(Duration::from_secs(2)).send()?;
    assert_eq!((busy.is_success(), busy.text()?), (false, "later"));
    for _ in 0..2 {
        assert_eq!(ctx.http("POST", url).send()?.json::<Vec<u8>>()?, [1]);
    }
    assert_eq!(std::io::read_to_string(ctx.http("POST", url).stream()?)?, "\u{feff}[1]");
    assert_eq!(ctx.http("GET", url).send().unwrap_err().kind(), ErrorKind::Network);
    assert_eq!(ctx.secret("OTHER").unwrap_err().kind(), ErrorKind::Refused);

    let headers = [("authorization", "<secret:TOKEN>"), ("content-type", "application/json")];
    let expected = RequestParts {
        method: "POST".into(),
        url: url.into(),
        headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        body: br#"{"a":1}"#.into(),
        timeout: Some(Duration::from_secs(2)),
    };
    assert_eq!(ctx.requests()[0], expected);
    Ok(())
}

#[test]
fn kv_holds_typed_values() -> Result<()> {
    let ctx = FakeCtx::new();
    ctx.kv().set("seen", &["a"])?;
    assert_eq!(ctx.kv().get("seen")?, Some(vec!["a".to_owned()]));
    assert_eq!(ctx.kv().get::<u8>("seen").unwrap_err().kind(), ErrorKind::Invalid);
    ctx.kv().delete("seen")?;
    assert_eq!(ctx.kv().get::<u8>("seen")?, None);
    Ok(())
}

#[test]
fn logs_and_quotas_can_be_checked() {
    let quotas = Quotas { fuel: Some(5), ..FakeCtx::new().quota_remaining() };
    let ctx = FakeCtx::new().with_quotas(quotas);
    ctx.log(1);
    ctx.log_warning("low");
    assert_eq!(ctx.logs(), [(Level::Info, "1".into()), (Level::Warning, "low".into())]);
    assert_eq!(ctx.quota_remaining(), quotas);
}
