//! Large values in the fleet's database.

use serde_json::{Value, json};

use super::pair;
use crate::ledger::values::{noise, read};
use crate::support::text;

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn another_host_reads_a_value_until_its_writer_drops_it_or_prunes_its_record() {
    let (postgres, a, b) = pair("auto");
    let stored = || postgres.sql("SELECT count(*) FROM contents WHERE length(data) > 2000");
    let shown = |call: &Value| b.ok(&["show", text(&call["id"])]);
    let [first, again] = [0, 0].map(|seed| read(&a, seed));
    let lie = a.steps("probe_glance", json!([["write", "/workspace/lie", noise(1, 8192)]]), "violation");
    // So that the range of the calls that are dropped spans the violation.
    read(&a, 0);
    assert_eq!((&shown(&first)["result"], stored().as_str()), (&first["result"], "2"));

    assert_eq!(a.ok(&["prune", "--older-than", "0s"])["values"], 3);
    assert_eq!((&shown(&again)["gone"][0]["value"], stored().as_str()), (&json!("result"), "1"));
    assert_eq!(shown(&lie)["arguments"], lie["arguments"]);
    b.ok(&["verify", "--ledger"]);

    a.steps("probe_look", json!([["fail", noise(2, 8192)]]), "failed");
    a.call("probe_nothing", json!({}));
    assert_eq!(stored(), "3");
    a.ok(&["prune", "--records", "0s"]);
    assert_eq!(stored(), "1");
    b.ok(&["verify", "--ledger"]);
}

#[test]
#[ignore = "needs PostgreSQL's server programs"]
fn a_value_that_is_altered_or_removed_in_the_database_is_found_out() {
    for (sql, finding) in [("UPDATE contents SET data = 'x'", "edited"), ("DELETE FROM contents", "removed")] {
        let (postgres, a, b) = pair("auto");
        let call = read(&a, 0);
        postgres.sql(sql);
        assert_eq!(b.run(&["show", text(&call["id"]), "--json"]).json()["result"], Value::Null);
        assert_eq!(b.run(&["verify", "--ledger", "--json"]).json()["findings"][0]["code"], finding);
    }
}
