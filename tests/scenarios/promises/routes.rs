//! The HTTP routes and the metrics against their snapshot. The server's router and the manual say what to try,
//! and the real servers answer.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use regex::Regex;
use serde_json::json;

use super::assert_keeps;
use super::release::Release;
use crate::support::{Client, Console, HttpServer, PATIENCE, repository, text};

/// The status, and the media type of a success, unless there is no such route.
fn answer(method: &str, url: &str, token: Option<&str>) -> Option<String> {
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let request = http::Request::builder().method(method).uri(url).header("content-type", "application/json");
    let request = request.header("accept", "application/json, text/event-stream");
    let request =
        token.iter().fold(request, |request, token| request.header("authorization", format!("Bearer {token}")));
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(PATIENCE));
    let agent = config.build().new_agent();
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).to_string();
    let reply =
        if method == "POST" { agent.run(request.body(body).unwrap()) } else { agent.run(request.body(()).unwrap()) };
    let reply = reply.unwrap();
    let kind = reply.headers().get("content-type").map_or("", |kind| kind.to_str().unwrap());
    (reply.status() != 404).then(|| describe(reply.status().as_u16(), kind))
}

fn describe(status: u16, kind: &str) -> String {
    if status == 200 { format!("200 {}", kind.split(';').next().unwrap()) } else { status.to_string() }
}

fn of_servers(release: &Release, lines: &mut Vec<String>) {
    let operator = &release.operator;
    let token = text(&operator.ok(&["token", "create", "all"])["token"]).to_owned();
    let server = HttpServer::start(operator, &[]);
    let mut command = operator.command(&["serve", "--metrics", "0"]);
    command.stderr(Stdio::piped());
    let mut watched = Client::start(command);
    let mut log = BufReader::new(watched.child.stderr.take().unwrap()).lines().map_while(Result::ok);
    let metrics = log.find_map(|line| Some(line.split_once("serving metrics at ")?.1.to_owned())).unwrap();

    let not_found = server.get("/no-such-route", "");
    let (_, routes) = not_found.split_once("The routes are: ").unwrap();
    for path in routes.split('"').next().unwrap().split(' ').chain(["/"]) {
        let (http, beside) = (format!("http://127.0.0.1:{}{path}", server.port), metrics.replace("/metrics", path));
        // MCP is the one route that takes a POST.
        let method = if server.url.ends_with(path) || path == "/" { "POST" } else { "GET" };
        for (name, url, token) in
            [("--http", &http, None), ("--http, with a token", &http, Some(&*token)), ("--metrics", &beside, None)]
        {
            lines.extend(answer(method, url, token).map(|answer| format!("serve {name}: {method} {path} {answer}")));
        }
    }

    // A family has its labels only once it has counted something.
    let mut client = server.client(&token).initialized("2025-11-25", json!({}));
    for step in [json!(["alloc", "200"]), json!(["write", "/workspace/lie.txt", "lie"])] {
        client.request("tools/call", json!({"name": "probe_look", "arguments": {"steps": [step]}}));
    }
    let scraped = server.get("/metrics", &format!("authorization: Bearer {token}\r\n"));
    let values = Regex::new(r#"="[^"]*"| .*"#).unwrap();
    let samples = scraped.lines().filter(|line| line.starts_with("toolpen_"));
    lines.extend(samples.map(|sample| format!("metric: {}", values.replace_all(sample, ""))));
}

/// The pages that the manual gives an address. Forms and assets are the console's own business.
fn of_console(release: &Release, lines: &mut Vec<String>) {
    let console = Console::of(&release.operator);
    let manual = std::fs::read_to_string(repository("docs/operating.md")).unwrap();
    for row in Regex::new(r"(?m)^\| [^|]+ \| `(/[^`]*)` \|").unwrap().captures_iter(&manual) {
        let path = row[1].replace("DIGEST-OR-KEY", release.fact("probe-1.0.0")).replace("ID", release.fact("landed"));
        let path =
            path.replace("RUN", crate::support::text(&release.operator.ok(&["show", release.fact("landed")])["run"]));
        let page = console.get(&path.replace("NAME", "probe_look").replace("PACK", "notes"));
        lines.push(format!("console: GET {} {}", &row[1], describe(page.status, page.header("content-type"))));
    }
}

#[test]
fn the_http_routes_and_metrics_are_as_promised() {
    let (release, mut lines) = (Release::first(), Vec::new());
    of_console(&release, &mut lines);
    of_servers(&release, &mut lines);
    assert_keeps("routes.txt", lines);
}
