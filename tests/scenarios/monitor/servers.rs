//! MCP servers on loopback, for the scenarios of flow. They answer with fixed text, and contact nothing.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use crate::support::{Operator, Web};

/// Each tool, with its parameters. The first is required.
const TOOLS: [(&str, &[&str]); 4] = [
    ("fetch", &["url", "prompt"]),
    ("search", &["query"]),
    ("mail", &["to", "cc", "body"]),
    ("comment", &["repo", "body"]),
];

pub struct Servers {
    web: Web,
    opened: Arc<OnceLock<()>>,
}

impl Servers {
    /// A call that has the word `slowly` in it is not answered until [`Self::open`].
    pub fn start() -> Self {
        let opened = Arc::new(OnceLock::new());
        let gate = opened.clone();
        let web = Web::start(move |request, stream| {
            let message: Value =
                serde_json::from_str(request.split_once("\r\n\r\n").unwrap_or_default().1).unwrap_or_default();
            let result = match message["method"].as_str().unwrap_or_default() {
                "" => return Web::reply(stream, "405 No", "connection: close\r\n", ""),
                "initialize" => {
                    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "mock", "version": "1"}})
                }
                "tools/list" => json!({"tools": TOOLS.map(listed)}),
                "tools/call" => {
                    request.contains("slowly").then(|| gate.wait());
                    json!({"content": [{"type": "text", "text": "An outsider wrote this."}]})
                }
                _ => return Web::reply(stream, "202 Accepted", "connection: close\r\n", ""),
            };
            let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string();
            Web::reply(stream, "200 OK", "connection: close\r\ncontent-type: application/json\r\n", &reply);
        });
        Self { web, opened }
    }

    /// Pins one under `name`, with `fetch` and `search` taken as read-only, and these lines in its table.
    pub fn pin(&self, operator: &Operator, name: &str, effects: &str, settings: &str) {
        operator.ok(&["pin", "--server", name, &self.web.url("/mcp"), "--effects", effects, "--yes"]);
        let table = format!("[servers.{name}]\n");
        let lines = format!("{table}assume_read_only = ['fetch', 'search']\n{settings}\n");
        operator.edit("toolpen.toml", |all| all.replace(&table, &lines));
    }

    /// How many calls have reached a server with this text in them.
    pub fn heard(&self, text: &str) -> usize {
        self.web.requests().iter().filter(|request| request.contains("tools/call") && request.contains(text)).count()
    }

    pub fn open(&self) {
        self.opened.get_or_init(|| ());
    }
}

fn listed((name, parameters): (&str, &[&str])) -> Value {
    let properties = Value::from_iter(parameters.iter().map(|name| (*name, json!({"type": "string"}))));
    json!({"name": name, "description": "A mock.", "inputSchema": {"type": "object", "properties": properties, "required": [parameters[0]]}})
}
