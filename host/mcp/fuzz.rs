//! Mutated sessions on stdio: a client's bytes in, messages and the protocol's errors out.

use rmcp::model::{ClientRequest, InitializeResult, JsonRpcMessage, ServerResult};
use rmcp::transport::Transport;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

use super::lines::Lines;
use crate::contract::Limits;
use crate::fuzz::run;
use crate::net::listener::Room;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;

const HANDSHAKE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}"#;
const CALL: &str = r#"{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"a_b","arguments":{"c":[1]}}}"#;
const CANCEL: &str = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"a"}}"#;
const RESPONSE: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

/// Sends the input `piece` bytes at a time, to a server that answers each request at once. Gives the ids of those
/// requests, and the lines that the client reads: sorted, since their order is not promised.
async fn serve(input: &[u8], piece: usize) -> (Vec<Value>, Vec<String>) {
    let ((mut client, stdin), (stdout, mut replies)) = (duplex(piece), duplex(1 << 16));
    let (mut served, mut output) = (Vec::new(), String::new());
    let server = async {
        let mut lines = Lines::new(stdin, stdout, Room::new(&Limits::default()));
        while let Some(message) = lines.receive().await {
            assert!(
                matches!(message, JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_)),
                "nothing was asked"
            );
            let JsonRpcMessage::Request(sent) = message else { continue };
            let result = match sent.request {
                ClientRequest::InitializeRequest(asked) => ServerResult::InitializeResult(
                    InitializeResult::default().with_protocol_version(asked.params.protocol_version),
                ),
                _ => ServerResult::empty(()),
            };
            served.push(json!(sent.id));
            lines.send(JsonRpcMessage::response(result, sent.id)).await.unwrap();
        }
    };
    let write = async move { client.write_all(input).await.unwrap() };
    tokio::join!(write, server, async { replies.read_to_string(&mut output).await.unwrap() });
    let mut lines = Vec::from_iter(output.lines().map(str::to_owned));
    lines.sort();
    (served, lines)
}

fn is_not_json(line: &[u8]) -> bool {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    !line.is_empty() && serde_json::from_slice::<IgnoredAny>(line).is_err()
}

#[test]
fn each_request_is_answered_once_and_no_line_stops_the_next() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let seeds = [
        format!("{HANDSHAKE}\n{CALL}\n{CANCEL}\n{RESPONSE}"),
        format!("{HANDSHAKE}\n[{PING},{RESPONSE},{CALL}]\n[{CANCEL},{CALL}]"),
        format!("\u{feff}{PING}\r\n\n[{PING}]\n{{"),
    ];
    let words = "jsonrpc|id|method|params|result|error|_meta|initialize|ping|tools/list|notifications/initialized|\
                 2025-06-18|null|1.5|[|]|{|}|,|[]|\\ud800|1e999|{\"code\":1,\"message\":\"a\"}";
    run(1000, words, &seeds, |input| {
        let input = [input, b"\n", PING.replace(":1", ":\"last\"").as_bytes()].concat();
        let (served, output) = runtime.block_on(serve(&input, input.len()));
        assert_eq!(served.last(), Some(&json!("last")));
        assert_eq!(runtime.block_on(serve(&input, 7)).1, output, "it matters how the bytes arrive");

        let lines = output.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let replies =
            lines.flat_map(|line| line.as_array().filter(|all| !all.is_empty()).cloned().unwrap_or(vec![line]));
        let (mut unanswered, mut codes) = (served, Vec::new());
        for reply in replies {
            assert!(reply["jsonrpc"] == "2.0" && reply.get("result").is_some() != reply.get("error").is_some());
            match reply["error"]["code"].as_i64() {
                Some(code) => codes.push(code),
                None => drop(unanswered.remove(unanswered.iter().position(|id| *id == reply["id"]).unwrap())),
            }
        }
        assert!(unanswered.is_empty(), "{unanswered:?}");
        assert!(codes.iter().all(|code| [PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS].contains(code)), "{codes:?}");
        let malformed = input.split(|byte| *byte == b'\n').filter(|line| is_not_json(line)).count();
        assert!(codes.iter().filter(|code| **code == PARSE_ERROR).count() >= malformed, "{output:?}");
        codes.is_empty()
    });
}
