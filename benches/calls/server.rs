//! The stdio driver: a running MCP server, its calls, and what the kernel says that it uses.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::setup::Bench;

/// How long a server may take to have a tool ready. Wassette compiles a component only after it has answered.
pub const LOADING_TIMEOUT: Duration = Duration::from_secs(300);

/// Dropping it kills the server.
pub struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Server {
    pub fn start(bench: &Bench) -> Self {
        Self::of(bench.command("serve"))
    }

    /// Any MCP server over stdio.
    pub fn of(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let output = BufReader::with_capacity(64 << 10, child.stdout.take().unwrap());
        let mut server = Self { output, child, last_id: 0 };
        let client = json!({"name": "bench", "version": "1"});
        server
            .request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server.receive();
        server.notify("notifications/initialized", json!({}));
        server
    }

    /// Lists the tools until the name of one ends so, and gives that name. `-` is taken for `_`.
    pub fn find_tool(&mut self, ending: &str) -> String {
        let started = Instant::now();
        loop {
            self.request("tools/list", json!({}));
            let listing = self.receive();
            let mut names =
                listing["result"]["tools"].as_array().unwrap().iter().flat_map(|tool| tool["name"].as_str());
            if let Some(name) = names.find(|name| name.replace('-', "_").ends_with(ending)) {
                return name.to_owned();
            }
            assert!(started.elapsed() < LOADING_TIMEOUT, "no tool's name ends in `{ending}`");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Makes one call, which must succeed, and gives its text.
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.send(tool, arguments);
        self.receive_text()
    }

    pub fn send(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn write(&mut self, message: &Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// The next reply.
    pub fn receive(&mut self) -> Value {
        let mut messages =
            (&mut self.output).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message.get("method").is_none()).expect("the server has ended")
    }

    /// The text of the next reply, which must be a call's success.
    pub fn receive_text(&mut self) -> String {
        let reply = self.receive();
        let text = reply["result"]["content"][0]["text"].as_str().filter(|_| reply["result"]["isError"] != true);
        text.unwrap_or_else(|| panic!("{reply}")).to_owned()
    }

    /// Closes its stdin, and waits until it has exited.
    pub fn close(mut self) {
        assert!(self.child.wait().unwrap().success());
    }

    pub fn status(&self, key: &str) -> f64 {
        status(&self.child, key).unwrap()
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count()
    }
}

/// A number from Linux's `status` file. Memory is in KiB, and a process that has ended has none.
pub fn status(child: &Child, key: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().nth(1)?.parse().ok())
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
