//! A running `toolpen serve`, and what the kernel says that it uses.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::setup::Bench;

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
        let mut server = Self { output: BufReader::new(child.stdout.take().unwrap()), child, last_id: 0 };
        let client = json!({"name": "bench", "version": "1"});
        server
            .request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server.receive();
        server.notify("notifications/initialized", json!({}));
        server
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
