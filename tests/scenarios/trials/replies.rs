//! `[[case.http]]`: the recorded replies that a case's requests get.

use std::fs;

use serde_json::{Value, json};

use super::{author, case};
use crate::support::{Operator, Web, assert_has, text};

/// A folder whose one tool may ask under `/v1/` of a server on loopback, with a secret that nobody has set.
fn with_rule(web: &Web, cases: &str) -> Operator {
    let tools = format!(
        "[tools.act]\nclass = 'mutating'\ndescription = 'Acts.'\n[[tools.act.http]]\nurl = '{}'\n\
         methods = ['GET', 'POST']\nsecret = {{ name = 'token', header = 'Authorization' }}\n\
         [tools.nothing]\nclass = 'read_only'\ndescription = 'Does nothing.'\nread = ['workspace']\n",
        web.url("/v1/")
    );
    author(&tools, cases)
}

fn reply(url: &str, more: &str) -> String {
    format!("[[case.http]]\nurl = '{url}'\n{more}\n")
}

/// What `test` says of a folder's first case, which must fail.
fn problems(operator: &Operator) -> Vec<String> {
    serde_json::from_value(operator.json(&["test", "probe-1"], 1)["cases"][0]["problems"].take()).unwrap()
}

#[test]
fn requests_get_their_recorded_replies_and_none_is_sent() {
    let web = Web::echo();
    let (page, post) = (web.url("/v1/a?b=c"), web.url("/v1/new"));
    let steps = json!([["http", "POST", post, "a note"], ["http", "GET", page], ["http", "GET", page]]);
    let replies = [
        reply(&page, "status = 503\nheaders = { Retry-After = '1', Content-Length = '99' }"),
        reply(&web.url("/v1/x/../a?b=c#part"), "body_file = 'fixtures/a.txt'"),
        reply(&post, "method = 'post'\nrequest_contains = 'note'\nstatus = 201\nbody = 'é'"),
    ];
    let report = with_rule(&web, &case("act", steps, &replies.concat())).ok(&["test", "probe-1"]);
    let expected = [
        "201\ncontent-length: 2\n\né",
        "503\ncontent-length: 0\nretry-after: 1\n\n",
        "200\ncontent-length: 4\n\none\n",
    ];
    assert_eq!(report["cases"][0]["result"], json!(expected));
    assert_eq!(report["warnings"], json!(["`probe_nothing` has no case"]));
    assert!(web.requests().is_empty());
}

#[test]
fn a_request_without_a_reply_fails_its_case_with_the_lines_that_mend_it() {
    let web = Web::echo();
    let url = web.url("/v1/a?b=\\c");
    let cases = case("act", json!([["http", "POST", url, "a note"]]), "");
    let problems = problems(&with_rule(&web, &cases));
    let (complaint, lines) = problems[0].split_once('\n').unwrap();
    assert_has(complaint, &format!("POST {url} has no recorded reply."));
    with_rule(&web, &(cases + lines)).ok(&["test", "probe-1"]);
    assert!(web.requests().is_empty());
}

#[test]
fn a_reply_answers_one_request_with_its_method_url_and_body() {
    let web = Web::echo();
    let url = web.url("/v1/a");
    let get = json!(["http", "GET", url]);
    let differing: [(Value, &str, &str); 5] = [
        (json!([get, get]), "", "has no recorded reply left, since each answers once"),
        (json!([get]), "method = 'POST'", "has no recorded reply."),
        (json!([["http", "GET", format!("{url}?b")]]), "", "a?b has no recorded reply."),
        (json!([["http", "POST", url, "tea"]]), "method = 'POST'\nrequest_contains = 'milk'", "and it was: tea"),
        (json!([]), "", &format!("the recorded reply to GET {url} was never used")),
    ];
    for (steps, more, complaint) in differing {
        assert_has(&problems(&with_rule(&web, &case("act", steps, &reply(&url, more))))[0], complaint);
    }
}

#[test]
fn a_recorded_reply_opens_nothing_that_the_rules_deny() {
    let web = Web::echo();
    for (method, url) in [("GET", web.url("/v2/a")), ("DELETE", web.url("/v1/a"))] {
        let cases = case("act", json!([["http", method, url]]), &reply(&url, &format!("method = '{method}'")));
        let report = with_rule(&web, &cases).json(&["test", "probe-1"], 1);
        assert_has(text(&report["cases"][0]["result"][0]), "HttpRequestDenied");
        assert_has(text(&report["cases"][0]["problems"][0]), "was never used");
        assert_has(&report["warnings"].to_string(), "`probe_act` was denied");
        assert_has(&report["warnings"].to_string(), "and never used it");
    }
}

#[test]
fn recorded_requests_and_replies_count_against_the_limits() {
    let web = Web::echo();
    let (url, long) = (web.url("/v1/a"), "x".repeat(2000));
    let get = json!(["http", "GET", url]);
    for (limit, steps, more) in [
        ("http_requests = 1", json!([get, get]), String::new()),
        ("http_bytes = '1KiB'", json!([get]), format!("body = '{long}'")),
        ("http_bytes = '1KiB'", json!([["http", "POST", url, long]]), "method = 'POST'".to_owned()),
    ] {
        let cases = format!("limits.{limit}\n{}", case("act", steps, &reply(&url, &more)));
        let report = with_rule(&web, &cases).json(&["test", "probe-1"], 1);
        assert_eq!(report["cases"][0]["code"], format!("limit_{}", limit.split(' ').next().unwrap()));
    }
}

#[test]
fn a_slip_in_a_reply_is_named_before_any_case_runs() {
    let web = Web::echo();
    let url = web.url("/v1/a");
    let operator = with_rule(&web, "");
    fs::write(operator.path("outside.txt"), "mine").unwrap();
    std::os::unix::fs::symlink("../outside.txt", operator.path("probe-1/link")).unwrap();
    for name in ["probe-1/big", "probe-1/large"] {
        fs::File::create(operator.path(name)).unwrap().set_len(33 << 20).unwrap();
    }
    for (replies, complaint) in [
        (reply("/v1/a", ""), "must be a whole URL"),
        (reply(&url.replace("//", "//me@"), ""), "user name or password"),
        (reply(&url, "methods = ['GET']"), "did you mean `method`?"),
        (reply(&url, "method = 'GET, POST'"), "must be one method"),
        (reply(&url, "status = 100"), "from 200 to 599"),
        (reply(&url, "status = 204\nbody = 'a'"), "has no body"),
        (reply(&url, "headers.'Accept:' = 'a'"), "`Accept:` is not a header's name"),
        (reply(&url, "headers.a = \"b\\nc\""), "holds a line break"),
        (reply(&url, &format!("headers.a = '{}'", "b".repeat(65536))), "the limit is 64 KiB"),
        (reply(&url, "body = ''\nbody_file = 'big'"), "keep one"),
        (reply(&url, "body_file = 'absent'"), "Give its path from the folder of tests.toml"),
        (reply(&url, "body_file = 'fixtures'"), "it is not a file"),
        (reply(&url, "body_file = '../outside.txt'"), "outside the pack's folder"),
        (reply(&url, "body_file = 'link'"), "outside the pack's folder"),
        (reply(&url, "body_file = 'big'") + &reply(&url, "body_file = 'large'"), "may total 64 MiB"),
    ] {
        fs::write(operator.path("probe-1/tests.toml"), case("act", json!([]), &replies)).unwrap();
        assert_has(text(&operator.json(&["test", "probe-1"], 2)["error"]), complaint);
    }
}
