//! The names of tools and parameters, which must fit the rules of clients and providers.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use super::{Mock, names, tool};
use crate::support::{Client, Operator, assert_has, sha256, text};

const LONG: &str = "query_weekly_regional_warehouse_shipment_delay_statistics";

fn with_schema(input: Value) -> (Mock, Value) {
    let mock = Mock::new();
    mock.put("tools", json!([{"name": "echo", "inputSchema": input}]));
    mock.pin(&["--effects", "auto"], 0);
    let listed = mock.operator.ok(&["toolset"])["tools"][0]["inputSchema"].take();
    (mock, listed)
}

fn last_heard(mock: &Mock) -> Value {
    serde_json::from_str::<Value>(mock.get("heard").lines().last().unwrap()).unwrap()["params"].take()
}

#[test]
fn a_long_name_is_cut_to_fit_after_a_clients_prefix_and_settings_take_the_servers_own() {
    let mock = Mock::new();
    mock.put("tools", json!([tool(LONG, "Counts."), tool(&format!("{LONG}s"), "Counts more.")]));
    mock.pin(&["--effects", "auto"], 0);
    let tools = Client::connect(&mock.operator, "test").tools();
    let served = names(&tools);
    assert!(served[0] != served[1] && served.iter().all(|name| format!("mcp__toolpen__{name}").len() <= 64));
    assert_eq!(mock.operator.call(served[0], json!({}))["outcome"], "landed");
    assert_eq!(last_heard(&mock)["name"], LONG);
    mock.operator.add_settings(&format!("disabled = ['{LONG}']"));
    assert_eq!(names(&Client::connect(&mock.operator, "test").tools()), served[1..]);
}

#[test]
fn a_tool_that_is_pinned_under_a_long_name_keeps_it_and_its_listing_keeps_its_digest() {
    let mock = Mock::new();
    mock.put("tools", json!([tool(LONG, "Counts.")]));
    let pinned = mock.pin(&["--effects", "auto"], 0);
    // The listing as version 1 has it, which spells out no name.
    let file = fs::read_dir(mock.operator.dir.join("toolpen-packs")).unwrap().next().unwrap().unwrap().path();
    let mut listing: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    listing.as_object_mut().unwrap().shift_remove("names").unwrap();
    listing["format"] = 1.into();
    let (bytes, long) = (format!("{listing:#}\n"), format!("up_{LONG}"));
    let digest = sha256(&bytes);
    fs::write(file.with_file_name(format!("up-{}.json", &digest[..12])), bytes).unwrap();
    let old = text(&pinned["digest"]).trim_start_matches("sha256:");
    mock.operator
        .edit("toolpen.lock", |lock| lock.replace(old, &digest).replace(text(&pinned["tools"][0]["name"]), &long));

    let again = mock.pin(&[], 0);
    assert!(text(&again["digest"]).ends_with(&digest), "{again}");
    assert_has(&again["warnings"].to_string(), "unpin the server and pin it again");
    mock.put("tools", json!([tool(LONG, "Counts."), tool(&format!("{LONG}s"), "Counts more.")]));
    let upgraded = mock.pin(&["--accept", "widening"], 0);
    let served = names(upgraded["tools"].as_array().unwrap());
    assert!(served[0] == long && served[1].len() <= 50, "{served:?}");
    assert_eq!(mock.operator.call(&long, json!({}))["outcome"], "landed");
}

#[test]
fn each_parameter_is_renamed_for_the_model_and_back_for_the_server() {
    let own = ["$top", "filter[id]", "skip", "$skip", "a b", "a/b", "名前", "住所", "", &"x".repeat(65), "in.use-1"];
    let properties = Value::from_iter(own.iter().enumerate().map(|(place, name)| (*name, json!({"const": place}))));
    let (mock, listed) = with_schema(json!({"type": "object", "properties": properties, "required": own}));
    let served: Vec<&String> = listed["properties"].as_object().unwrap().keys().collect();
    let rule = Regex::new("^[a-zA-Z0-9_.-]{1,64}$").unwrap();
    assert!(served.len() == own.len() && served.iter().all(|name| rule.is_match(name)), "{served:?}");
    assert_eq!([served[0], served[1], served[2], served[10]], ["top", "filter_id", "skip", "in.use-1"]);
    assert_eq!(listed["required"], json!(served));
    assert_has(text(&listed["properties"][served[6]]["description"]), "名前");

    let arguments = Value::from_iter(served.iter().enumerate().map(|(place, name)| (*name, place)));
    assert_eq!(mock.operator.call("up_echo", arguments)["outcome"], "landed");
    assert_eq!(last_heard(&mock)["arguments"], Value::from_iter(own.iter().enumerate().map(|(at, name)| (*name, at))));
}

#[test]
fn a_renamed_parameter_keeps_every_rule_that_names_it_and_deeper_names_stay() {
    let form = |name: &str| json!({"properties": {name: {}}, "required": [name]});
    let (mock, listed) = with_schema(json!({
        "properties": {"$from": {}, "$to": {}, "$all": {}, "where": {"properties": {"$gt": {}}}},
        "propertyNames": {"pattern": "^[$w]"},
        "dependencies": {"$from": ["$to"]},
        "dependentRequired": {"$to": ["$from"]},
        "not": {"required": ["$all", "$id"]},
        "oneOf": [form("$id"), form("$name")],
    }));
    assert_eq!(listed.to_string().matches('$').count(), 1, "{listed}");
    for refused in [
        json!({}),
        json!({"$id": 1}),
        json!({"id": 1, "name": 1}),
        json!({"id": 1, "all": 1}),
        json!({"id": 1, "from": 1}),
        json!({"id": 1, "to": 1}),
    ] {
        assert_eq!(mock.operator.call("up_echo", refused.clone())["code"], "bad_arguments", "{refused}");
    }
    mock.operator.call("up_echo", json!({"id": 1, "from": 2, "to": 3, "where": {"$gt": 4}}));
    assert_eq!(last_heard(&mock)["arguments"], json!({"$id": 1, "$from": 2, "$to": 3, "where": {"$gt": 4}}));
}

#[test]
fn a_pack_is_not_made_with_a_name_that_would_not_fit() {
    let operator = Operator::new();
    let tools = format!("[tools.{LONG}]\nexport = 'nothing'\nclass = 'read_only'\n");
    let folder =
        operator.author("probe", "1.0.0", &crate::support::repository("tests/guests/prebuilt/probe.wasm"), &tools);
    assert_has(
        &operator.refused(&["pack", &folder, "--key", "key", "-o", "long.wasm"], "bad_tool"),
        "over 50 characters",
    );
}
