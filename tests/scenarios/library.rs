//! The public Rust API.

use serde_json::json;
use toolpen::{Class, ErrorKind, Host, Outcome, Standing};

use crate::support::{Operator, assert_has, wait_until};

async fn open(operator: &Operator) -> Host {
    Host::options().state(&operator.state).open(&operator.dir).await.unwrap()
}

#[tokio::test]
async fn a_framework_lists_calls_and_decides_through_a_host_that_threads_can_share() {
    let operator = Operator::with_probe("ask");
    operator.promote("probe_look");
    let host = open(&operator).await.new_run("framework").unwrap();
    let tools = host.tools().await.unwrap();
    let look = tools.iter().find(|tool| tool.name() == "probe_look").unwrap();
    assert_eq!(
        (look.class(), look.standing(), &look.input_schema()["required"]),
        (Class::ReadOnly, Standing::Promoted, &json!(["steps"]))
    );
    assert_eq!(look.to_mcp()["description"], look.description());

    let clone = host.clone();
    let write = async move { clone.call("probe_act", json!({"steps": [["write", "/workspace/a", "a\n"]]})).await };
    let staged = tokio::spawn(write).await.unwrap().unwrap();
    assert_eq!((staged.outcome(), staged.result(), staged.error_code()), (Outcome::Staged, None, Some("staged")));
    assert_eq!((staged.effects()[0].kind.as_str(), staged.effects()[0].path.as_str()), ("create", "/workspace/a"));
    assert_has(staged.diff().unwrap(), "+a\n");
    host.reject(staged.id()).await.unwrap();
    let error = host.approve(staged.id()).await.unwrap_err();
    assert_eq!((error.kind(), error.code()), (ErrorKind::Refused, "wrong_outcome"));
    assert_eq!(operator.calls(&[])[0]["client"], "framework");
    assert_eq!(Host::open(operator.path("nowhere")).await.unwrap_err().kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn dropping_a_call_stops_the_guest_and_still_records_it() {
    let operator = Operator::with_probe("auto");
    operator.add_settings("[limits]\ntimeout = '1h'");
    let host = open(&operator).await;
    let task = tokio::spawn(async move {
        host.call("probe_act", json!({"steps": [["write", "/workspace/a", "a"], ["spin"]]})).await
    });
    tokio::task::yield_now().await;
    operator.wait_until_running(1);
    task.abort();
    assert!(task.await.is_err());
    wait_until("it is recorded", || operator.calls(&[])[0]["code"] == "cancelled");
    assert!(!operator.has("a"));
}

#[tokio::test]
async fn a_framework_reviews_approves_rejects_and_undoes_a_run() {
    let operator = Operator::with_sample("files", "draft");
    let host = open(&operator).await;
    let write = async |path: &str| host.call("files_write", json!({"path": path, "content": "text\n"})).await.unwrap();
    assert!(host.review_run(host.run_id()).await.unwrap().is_none());
    assert_eq!(write("seen").await.outcome(), Outcome::Drafted);
    let review = host.review_run(host.run_id()).await.unwrap().unwrap();
    assert_eq!(review.files(), ["seen"]);
    assert_has(review.diff(), "+text");
    assert_has(&write("unseen").await.text(), "not applied yet");

    host.approve_run(&review).await.unwrap();
    host.reject_run(host.run_id()).await.unwrap();
    assert_eq!((operator.has("seen"), operator.has("unseen")), (true, false));
    host.undo_run(host.run_id(), false).await.unwrap();
    assert!(!operator.has("seen"));
}
