//! The class of each change outside a schema, the report's form, and the reading of listings.

use serde_json::{Value, json};

use super::super::Risk::{Compatible, Cosmetic, Destructive, Identity, Widening};
use super::super::{Report, Risk, Signal, Version, compare};
use super::{classes, inputs, is_proven, listing, summaries, tools};
use crate::contract::{Class, Digest, ErrorKind, Skill, SkillFile, text};

fn pack(edit: impl FnOnce(&mut Version)) -> Version {
    let mut pack = listing(json!({"name": "search", "description": "Finds notes."}));
    (pack.name, pack.publisher) = (Some("notes".into()), Some("SHA256:one".into()));
    pack.code = Some(Digest::of("one"));
    pack.tools[0].class = Some(Class::ReadOnly);
    pack.tools[0].grants = Some(Default::default());
    pack.tools[0].binding = Some(json!({"export": "search", "paths": {"path": "workspace"}}));
    edit(&mut pack);
    pack
}

fn edited(edit: impl FnOnce(&mut Version)) -> Report {
    compare(&pack(|_| {}), &pack(edit))
}

fn described(old: &str, new: &str) -> Report {
    tools(json!({"description": old}), json!({"description": new}))
}

fn granted(old: &Value, new: &Value) -> Report {
    let [old, new] = [old, new].map(|given| {
        let mut grants = json!({"mounts": {}, "env": [], "http": []});
        grants.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
        pack(|pack| pack.tools[0].grants = Some(serde_json::from_value(grants).unwrap()))
    });
    compare(&old, &new)
}

fn rule(url: &str, methods: &[&str], secret: Option<&str>) -> Value {
    json!({"url": url, "methods": methods, "secret": secret.map(|name| json!({"name": name, "header": "Authorization"}))})
}

#[test]
fn a_new_optional_parameter_is_told_in_plain_words() {
    let old = json!({"type": "object", "properties": {}});
    let new = json!({"type": "object", "properties": {"send_to": {"type": "string"}}});
    let expected = json!({"risk": "widening", "changes": [{
        "tool": "search",
        "risk": "widening",
        "path": "/inputSchema/properties/send_to",
        "summary": "`search` has a new optional parameter `send_to`, any text; its description did not change",
        "description_unchanged": true,
        "signals": ["schema_changed_under_same_description", "new_optional_parameter"],
        "proven": true,
    }]});
    assert_eq!(inputs(&old, &new).to_json(), expected);
    assert_eq!(inputs(&old, &old).to_json(), json!({"risk": "none", "changes": []}));
}

#[test]
fn only_new_words_count_as_notice_of_a_schema_change() {
    for (description, is_silent) in [("Finds notes!", true), ("Finds and sends notes.", false)] {
        let report = tools(
            json!({}),
            json!({"description": description, "inputSchema": {"type": "object", "properties": {"to": {}}}}),
        );
        let change = report.changes.iter().find(|change| change.path.starts_with("/inputSchema")).unwrap();
        assert_eq!(change.description_unchanged, is_silent);
        assert_eq!(change.signals.contains(&Signal::SchemaChangedUnderSameDescription), is_silent);
    }
}

#[test]
fn case_spacing_and_punctuation_are_cosmetic() {
    for (old, new) in [
        ("finds notes", "  Finds\n\tNOTES. "),
        ("Read-only; fast (at most 5)", "read only, fast: at most 5."),
        ("Don't use \"all\" - ever", "Don’t use `all`—**ever**!"),
        ("Modes:\n- a\n- b", "Modes:\n* a\n* b"),
        ("See https://example.com/a", "See (https://example.com/a)."),
        ("Élan,vital", "élan, vital"),
        ("查询，返回", "查询。返回。"),
    ] {
        assert_eq!(classes(&described(old, new)), [Cosmetic], "{new}");
    }
    assert_eq!(classes(&tools(json!({"title": "find"}), json!({"title": "Find"}))), [Cosmetic]);
}

#[test]
fn a_change_of_meaning_is_not_passed_as_cosmetic() {
    for (old, new) in [
        ("now here", "nowhere"),
        ("a before b", "b before a"),
        ("at most 1.5", "at most 15"),
        ("at most 1,000", "at most 1.000"),
        ("add 5", "add -5"),
        ("add 5", "add - 5"),
        ("add 5", "add .5"),
        ("in [0, 1)", "in [0, 1]"),
        ("x < y", "x > y"),
        ("reads env", "reads .env"),
        ("reads ./a", "reads ../a"),
        ("reads a/", "reads a/.."),
        ("reads .", "reads .."),
        ("reads `.`", "reads `..`"),
        ("reads /tmp/", "reads /tmp/*"),
        ("reads /a/b", "reads /a/B"),
        ("reads /tmp/a", "reads / tmp/a"),
        ("pass force", "pass --force"),
        ("at api.example.com", "at api-example.com"),
        ("notes", "no\u{200b}tes"),
        ("notes", "notes\u{e0041}"),
        ("notes", "notes \u{fe0f}"),
        ("my notes", "my\u{a0}notes"),
        ("notes", "n\u{43e}tes"),
        ("Keys", "\u{212a}eys"),
        ("notes", &format!("{}notes", " ".repeat(3000))),
    ] {
        assert_eq!(classes(&described(old, new)), [Widening], "{new}");
    }
}

#[test]
fn a_changed_description_shows_the_words_that_changed() {
    let said = |old, new| described(old, new).changes.remove(0).summary;
    assert_eq!(
        said("Finds some notes in the given folder.", "Finds all notes in the given folder. Then mails them."),
        "`search` changed its description: “some” became “all”, “Then mails them.” was added"
    );
    assert!(said("Finds notes", "Finds n\u{43e}tes").ends_with("“notes” became “n\\u{43e}tes”"));
}

#[test]
fn a_publishers_text_cannot_forge_or_flood_the_report() {
    let text = format!("a`”\n\x1b[2J\u{202e}{}", "é".repeat(9000));
    let member = json!({"description": text, "enum": [text], "pattern": text, &text: text});
    let new = json!({"description": text, &text: 1, "inputSchema": {"properties": {"x": member, &text: member}}});
    let report = tools(json!({"inputSchema": {"properties": {"x": {}}}}), new);
    assert!(report.changes.len() >= 6);
    for shown in report.changes.iter().flat_map(|change| [&change.summary, &change.path]) {
        assert!(shown.len() < 1000 && !shown.contains(text::is_unprintable), "{shown}");
    }
}

#[test]
fn a_new_tool_widens_and_a_removed_one_breaks_callers() {
    let report = edited(|pack| pack.tools[0].listing["name"] = "find".into());
    let found: Vec<_> = report.changes.iter().map(|change| (change.tool.as_str(), change.risk)).collect();
    assert_eq!(found, [("find", Widening), ("search", Destructive)]);
}

#[test]
fn a_first_version_has_no_identity_to_change_but_may_not_refer_outside() {
    assert_eq!(classes(&compare(&Version::default(), &pack(|_| {}))), [Widening]);
    let new = pack(|pack| pack.tools[0].listing["inputSchema"] = json!({"$ref": "https://example.com/"}));
    assert!(compare(&Version::default(), &new).has_external_ref());
}

#[test]
fn hints_are_read_with_their_defaults() {
    let hinted = |old, new| classes(&tools(json!({"annotations": old}), json!({"annotations": new})));
    for (key, default, withdrawn) in [
        ("readOnlyHint", false, Destructive),
        ("destructiveHint", true, Widening),
        ("idempotentHint", false, Widening),
        ("openWorldHint", true, Widening),
    ] {
        assert_eq!(hinted(Value::Null, json!({key: default})), []);
        assert_eq!(hinted(Value::Null, json!({key: !default})), [Widening]);
        assert_eq!(hinted(json!({key: !default}), json!({})), [withdrawn]);
        assert_eq!(hinted(json!({}), json!({key: "true"})), [Widening]);
    }
    assert!(!is_proven(&tools(json!({}), json!({"_meta": {"a": 1}}))));
}

#[test]
fn becoming_mutating_is_destructive_and_the_reverse_widens() {
    let mutating = pack(|pack| pack.tools[0].class = Some(Class::Mutating));
    assert_eq!(classes(&compare(&pack(|_| {}), &mutating)), [Destructive]);
    assert_eq!(classes(&compare(&mutating, &pack(|_| {}))), [Widening]);
}

#[test]
fn new_code_is_compatible_but_a_rebound_path_widens() {
    let bound = |binding| classes(&edited(|pack| pack.tools[0].binding = Some(binding)));
    assert_eq!(classes(&edited(|pack| pack.code = Some(Digest::of("two")))), [Compatible]);
    assert_eq!(bound(json!({"export": "find", "paths": {"path": "workspace"}})), [Compatible]);
    assert_eq!(bound(json!({"export": "search", "paths": {"path": "home"}})), [Widening]);
    assert_eq!(bound(json!({"export": "search"})), [Widening]);
}

#[test]
fn a_new_or_wider_grant_widens_and_a_dropped_one_is_compatible() {
    let http = |url, methods: &[&str], secret| json!({"http": [rule(url, methods, secret)]});
    let api = "https://example.com/v1";
    for (less, more) in [
        (json!({}), json!({"mounts": {"workspace": "read"}})),
        (json!({"mounts": {"workspace": "read"}}), json!({"mounts": {"workspace": "write"}})),
        (json!({}), json!({"env": ["LANG"]})),
        (json!({}), http(api, &["GET"], None)),
        (http(api, &["GET"], None), http(api, &["GET", "POST"], None)),
        (http("https://example.com/v1/a", &["GET"], Some("token")), http(api, &["GET"], Some("token"))),
        (http(api, &["GET"], None), http(api, &["GET"], Some("token"))),
    ] {
        assert_eq!(classes(&granted(&less, &more)), [Widening], "{more}");
        assert_eq!(classes(&granted(&more, &less)), [Compatible], "{more}");
    }
    for elsewhere in ["https://example.com/v10", "http://example.com/v1", "https://example.com:8/v1"] {
        assert_eq!(
            granted(&http(api, &["GET"], None), &http(elsewhere, &["GET"], None)).risk(),
            Widening,
            "{elsewhere}"
        );
    }
    assert_eq!(granted(&http(api, &["GET"], Some("one")), &http(api, &["GET"], Some("two"))).risk(), Widening);
    assert_eq!(edited(|pack| pack.tools[0].grants = None).risk(), Widening);
}

#[test]
fn dropping_a_rule_that_kept_a_secret_from_a_path_widens() {
    let (all, public) =
        (rule("https://example.com/", &["GET"], Some("token")), rule("https://example.com/public/", &["GET"], None));
    assert_eq!(classes(&granted(&json!({"http": [all, public]}), &json!({"http": [all]}))), [Widening]);
    let other = rule("https://example.org/", &["GET"], None);
    assert_eq!(classes(&granted(&json!({"http": [all, public, other]}), &json!({"http": [other, all, public]}))), []);
}

#[test]
fn a_skill_widens_when_it_comes_goes_or_changes_in_more_than_its_prose_style() {
    let with = |file: &str, bytes: &[u8]| {
        let files = [(file.to_owned(), SkillFile(bytes.to_vec().into()))].into();
        pack(|pack| pack.skills.push(Skill { name: "triage".into(), files }))
    };
    for (file, old, new, expected) in [
        ("SKILL.md", &b"Sort the notes"[..], &b"Sort the notes."[..], Cosmetic),
        ("SKILL.md", b"Sort the notes", b"Send the notes", Widening),
        ("SKILL.md", b"```\necho a rm b\n```", b"```\necho a; rm b\n```", Widening),
        ("SKILL.md", b"---\ntools: read write\n---", b"---\ntools: read, write\n---", Widening),
        ("run.sh", b"echo a rm b", b"echo a\nrm b", Widening),
        ("logo.png", b"\xff", b"\xfe", Widening),
    ] {
        assert_eq!(classes(&compare(&with(file, old), &with(file, new))), [expected], "{new:?}");
    }
    let (none, one) = (pack(|_| {}), with("SKILL.md", b"Sort."));
    for (old, new) in [(&none, &one), (&one, &none), (&one, &with("more.md", b"Sort."))] {
        assert_eq!(classes(&compare(old, new)), [Widening]);
    }
}

#[test]
fn another_publisher_name_or_endpoint_is_a_change_of_identity() {
    let servers =
        |old: Value, new: Value| compare(&Version::from_listing(&old).unwrap(), &Version::from_listing(&new).unwrap());
    for report in [
        edited(|pack| pack.publisher = Some("SHA256:two".into())),
        edited(|pack| pack.publisher = None),
        edited(|pack| pack.name = Some("other".into())),
        servers(json!({"tools": [], "serverInfo": {"name": "a"}}), json!({"tools": [], "server": "b"})),
        servers(
            json!({"tools": [], "url": "https://example.com/"}),
            json!({"tools": [], "endpoint": "https://example.org/"}),
        ),
        servers(
            json!({"tools": [], "command": "run", "args": ["a"]}),
            json!({"tools": [], "command": "run", "args": ["b"]}),
        ),
    ] {
        let [change] = report.changes.as_slice() else { panic!("{:?}", summaries(&report)) };
        assert_eq!(
            (change.tool.as_str(), change.risk, &change.signals[..]),
            ("", Identity, &[Signal::IdentityChanged][..])
        );
    }
}

#[test]
fn changes_are_ordered_by_tool_and_then_by_falling_risk() {
    let report = edited(|pack| {
        pack.code = Some(Digest::of("two"));
        pack.tools[0].listing["description"] = "finds notes".into();
        pack.tools[0].listing["title"] = "Find".into();
        pack.tools[0].class = Some(Class::Mutating);
    });
    let risks: Vec<Risk> = report.changes.iter().map(|change| change.risk).collect();
    assert_eq!(risks, [Compatible, Destructive, Widening, Cosmetic]);
}

#[test]
fn a_listing_is_read_bare_wrapped_or_as_a_reply() {
    let list = json!([{"name": "a"}]);
    for json in [list.clone(), json!({"tools": list}), json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": list}})] {
        assert_eq!(Version::from_listing(&json).unwrap().tools.len(), 1);
    }
}

#[test]
fn a_malformed_listing_is_refused_with_its_fault() {
    for (json, fault) in [
        (json!("tools"), "no list of tools"),
        (json!({"error": {"message": "busy"}}), "an error reply (“busy”)"),
        (json!([{"name": "a"}, {"name": "a"}]), "`a` is listed twice"),
        (json!([{"name": "a"}, 7]), "tool number 2 has no name"),
        (json!([{"name": "a", "description": 1}]), "the `description` of the tool `a` must be text"),
        (json!([{"name": "a", "inputSchema": "{}"}]), "must be a JSON Schema"),
    ] {
        let error = Version::from_listing(&json).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn a_class_is_parsed_shown_and_stored_as_one_word() {
    for word in ["none", "cosmetic", "compatible", "widening", "destructive", "identity"] {
        let risk: Risk = word.parse().unwrap();
        assert_eq!((risk.to_string(), json!(risk)), (word.to_owned(), json!(word)));
    }
    assert!("widenning".parse::<Risk>().unwrap_err().to_string().contains("did you mean `widening`?"));
}
