//! Well-known packages from the user's own index, used as their documentation says.

use neuron_host::{CallOptions, ErrorClass, Script};
use serde_json::json;

use super::{exec, result};
use crate::harness::{World, class};
use crate::network::mock::Mock;

#[tokio::test]
async fn well_known_packages_work() {
    let mut script = Script::new(include_str!("documents.py"));
    script.quotas =
        serde_json::from_value(json!({ "cpu_time_s": 60, "wall_time_s": 300 })).unwrap();
    let ran = World::new().operator().exec(script, CallOptions::default()).await;
    assert_eq!(result(ran), "all is well");
}

#[tokio::test]
async fn pandas_knows_the_zones_of_a_locked_pytz() {
    let code = "# /// script\n# dependencies = ['pytz']\n# ///\nimport pandas, pytz\n\
                str(pandas.to_datetime(['2020-01-01']).tz_localize(pytz.timezone('Asia/Tokyo'))[0])";
    let ran = World::new().operator().exec(Script::new(code), CallOptions::default()).await;
    assert_eq!(result(ran), "2020-01-01 00:00:00+09:00");
}

#[tokio::test]
async fn python_docx_gets_its_lxml_from_the_data_stack() {
    let code = "\
import docx
document = docx.Document()
document.add_heading('Città')
document.save('/dev/tmp/a.docx')
docx.Document('/dev/tmp/a.docx').paragraphs[0].text";
    let world = World::new();
    assert_eq!(result(exec(world.host(), &["python-docx<2"], code).await), "Città");
    // It takes a refused file for a missing one.
    let code = format!("import docx\ndocx.Document({:?})", world.write("home/b.docx", ""));
    assert_eq!(class(&exec(world.host(), &["python-docx<2"], &code).await), ErrorClass::Capability);
}

#[tokio::test]
async fn requests_and_httpx_go_through_the_host() {
    let (world, mock, other) = (World::new(), Mock::start(), Mock::start());
    world.host().secrets().set("token", "s3cr3t-value", &[mock.host.parse().unwrap()]).unwrap();
    let run = async |arguments: &[&str]| {
        let mut script = Script::new(include_str!("clients.py"));
        script.args = arguments.iter().map(|it| (*it).to_owned()).collect();
        let allow = vec![format!("http-write:{}", mock.host), "secret:token".into()];
        world.operator().exec(script, CallOptions { allow, ..CallOptions::default() }).await
    };
    let ran = run(&["all", &mock.url("")]).await;
    assert_eq!(
        ran.value.as_ref().map(|it| it.value()["stderr"].clone()),
        Some(json!("")),
        "{ran:?}"
    );
    assert_eq!(mock.seen().iter().filter(|head| head.contains("Bearer s3cr3t-value")).count(), 3);

    let secure = other.url("/").replace("http:", "https:");
    for client in ["requests", "httpx", "async"] {
        for url in [&secure, &mock.url(&format!("/to/{}", other.url("/")))] {
            let error = run(&[client, url]).await.error.unwrap();
            assert_eq!(error.class, ErrorClass::Capability, "{client}: {error}");
            assert!(error.hint.unwrap().contains(&format!("`http:{}`", other.host)));
        }
    }
    assert!(other.seen().is_empty());
}
