//! An author's Python tool with installed packages: their HTTP, their data files and their metadata.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::{env, fs};

use serde_json::{Value, json};

use super::write;
use crate::support::{ALLOW_LOOPBACK, Operator, Output, Web, assert_has, repository, text};

/// It names nothing of WASI, and has an interface with the name of one of WASI's.
const WIT: &str = "package local:pack;
interface types { record answer { text: string } }
world pack {
    use types.{answer};
    export evaluate: func(expression: string) -> result<answer, string>;
}";

const APP: &str = r#"
import asyncio, datetime, http.client, importlib.metadata, importlib.resources, os, pkgutil, socket, urllib.request

import certifi, dateutil.tz, httpx, requests
from componentize_py_types import Err
from wit_world.imports.types import Answer

async def get_both(url):
    async with httpx.AsyncClient() as client:
        return [response.status_code for response in await asyncio.gather(client.get(url), client.get(url))]

class WitWorld:
    def evaluate(self, expression):
        try:
            return Answer(str(eval(expression)))
        except Exception as error:
            raise Err(f"{type(error).__module__}.{type(error).__name__}: {error}")
"#;

/// Builds and pins the pack `py`. Its tool `read` may GET under `/v1/`, and `send` may POST there.
fn built(web: &Web) -> Operator {
    let operator = Operator::new();
    let url = web.url("/v1/");
    let recipe = format!(
        "name = 'py'\nversion = '1.0.0'\ncomponent = 'c.wasm'\n[build]\nlang = 'python'
         [tools.read]\nexport = 'evaluate'\nclass = 'read_only'\ndescription = 'Reads.'\nread = ['workspace']
         http = [{{ url = '{url}', methods = ['GET', 'HEAD'] }}]
         [tools.send]\nexport = 'evaluate'\nclass = 'mutating'\ndescription = 'Sends.'
         http = [{{ url = '{url}', methods = ['POST'] }}]"
    );
    write(&operator, "tools/pack.toml", recipe);
    write(&operator, "tools/wit/pack.wit", WIT);
    write(&operator, "tools/app.py", APP);
    let packages = operator.path("tools/.venv/lib/python3/site-packages");
    fs::create_dir_all(packages.parent().unwrap()).unwrap();
    symlink(repository("target/toolchains/python-packages"), packages).unwrap();

    let others = env::var_os("PATH").unwrap();
    let path = [repository("target/toolchains/python/bin")].into_iter().chain(env::split_paths(&others));
    let mut pack = operator.command(&["pack", "tools", "--build", "--key", "key", "--json"]);
    let output = Output::of(pack.env("PATH", env::join_paths(path).unwrap()), b"");
    assert_eq!(output.status, 0, "{}", output.stderr);
    operator.pin(text(&output.json()["path"]), "auto");
    operator.add_settings(ALLOW_LOOPBACK);
    operator
}

/// Echoes a request, but for a redirect, an error and a chunked reply.
fn server() -> Web {
    Web::start(|request, stream| match request.split(' ').nth(1).unwrap_or_default() {
        "/v1/moved" => Web::reply(stream, "302 Found", "location: /v1/there\r\n", ""),
        "/v1/absent" => Web::reply(stream, "404 Not Found", "", "none"),
        "/v1/chunked" => {
            let _ =
                write!(stream, "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n");
        }
        _ => Web::reply(stream, "200 OK", "", request),
    })
}

fn evaluate(operator: &Operator, tool: &str, expression: &str) -> Value {
    operator.call(tool, json!({"expression": expression}))
}

/// Evaluates with the read-only tool, which must have no effect and no denial.
#[track_caller]
fn assert_gives(operator: &Operator, expression: &str, expected: &str) {
    let call = evaluate(operator, "py_read", expression);
    assert_eq!([&call["effects"], &call["denials"]], [&json!([]); 2], "{call}");
    assert!(call["result"]["text"].as_str().is_some_and(|found| found.contains(expected)), "{expression}: {call}");
}

#[track_caller]
fn assert_raises(operator: &Operator, expression: &str, class: &str, reason: &str) -> Value {
    let call = evaluate(operator, "py_read", expression);
    assert_eq!(call["code"], "tool_error", "{expression}: {call}");
    assert_has(text(&call["error"]), class);
    assert_has(text(&call["error"]), reason);
    call
}

fn check_data_files(operator: &Operator) {
    let certificate = "BEGIN CERTIFICATE";
    for (expression, expected) in [
        ("datetime.datetime(2024, 7, 1, tzinfo=dateutil.tz.gettz('Europe/Berlin'))", "00:00:00+02:00"),
        ("pkgutil.get_data('certifi', 'cacert.pem')[:4000]", certificate),
        ("importlib.resources.files('certifi').joinpath('cacert.pem').read_text()[:4000]", certificate),
        ("open(os.path.dirname(certifi.__file__) + '/cacert.pem').read(4000)", certificate),
        ("importlib.metadata.version('requests') == requests.__version__", "True"),
    ] {
        assert_gives(operator, expression, expected);
    }
    assert_raises(operator, "open(certifi.where(), 'w')", "OSError", "Read-only file system");
}

fn check_requests(operator: &Operator, web: &Web) {
    let url = web.url("/v1");
    let connection = format!("http.client.HTTPConnection('127.0.0.1', {})", web.port);
    for (expression, expected) in [
        (format!("urllib.request.urlopen('{url}/a?b=c').read()"), "GET /v1/a?b=c HTTP/1.1"),
        (format!("[c := {connection}, c.request('HEAD', '/v1/'), c.getresponse().reason][2]"), "OK"),
        (format!("requests.get('{url}/', headers={{'X-Tea': 'green'}}).text"), "x-tea: green"),
        (format!("requests.get('{url}/moved', timeout=20).text"), "GET /v1/there"),
        (format!("requests.get('{url}/chunked').content"), "b'ab'"),
        (format!("httpx.get('{url}/absent').status_code"), "404"),
        (format!("asyncio.run(get_both('{url}/'))"), "[200, 200]"),
    ] {
        assert_gives(operator, &expression, expected);
    }
    for (expression, body) in [
        (format!("requests.post('{url}/', data='x' * 100_000 + 'y').text[-3:]"), "xxy"),
        (format!("httpx.post('{url}/', content=iter([b'one', b'two'])).text[-6:]"), "onetwo"),
    ] {
        let call = evaluate(operator, "py_send", &expression);
        assert_eq!(call["result"]["text"], body, "{call}");
    }
}

fn check_denials(operator: &Operator, web: &Web) {
    let (sent, url) = (web.requests().len(), web.url("/v1/").replace("http:", "https:"));
    for (function, class) in [
        ("urllib.request.urlopen", "urllib.error.URLError"),
        ("requests.get", "requests.exceptions.ConnectionError"),
        ("httpx.get", "httpx.ConnectError"),
        ("(lambda url: asyncio.run(get_both(url)))", "httpx.ConnectError"),
    ] {
        let call = assert_raises(operator, &format!("{function}('{url}')"), class, "The sandbox denied GET https://");
        assert_has(&call["denials"].to_string(), &url);
    }
    let connect = format!("socket.socket().connect(('127.0.0.1', {}))", web.port);
    assert_raises(operator, &connect, "PermissionError", "only HTTP requests");
    assert_eq!(web.requests().len(), sent);
}

/// One story, since a build is slow.
#[test]
#[ignore = "needs componentize-py and some packages, which .ci/toolchains installs"]
fn installed_packages_have_their_data_and_send_http_through_the_gate() {
    let web = server();
    let operator = built(&web);
    check_data_files(&operator);
    check_requests(&operator, &web);
    check_denials(&operator, &web);
}
