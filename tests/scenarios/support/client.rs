//! A bare MCP client over the real binary's stdio. Any line of its stdout that is not JSON-RPC fails the test.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Operator, PATIENCE, wait_until};

pub struct Client {
    pub child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    /// Messages that came while another was awaited.
    pub unread: Vec<Value>,
    last_id: u64,
}

impl Client {
    pub fn connect(operator: &Operator, name: &str) -> Self {
        Self::start(operator.command(&["serve"])).initialized(name)
    }

    pub fn in_run(operator: &Operator, run: &str, name: &str) -> Self {
        Self::start(operator.command(&["serve", "--run", run])).initialized(name)
    }

    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { stdin: child.stdin.take(), child, lines, unread: Vec::new(), last_id: 0 }
    }

    pub fn initialized(self, name: &str) -> Self {
        self.initialized_as(name, "2025-11-25", json!({}))
    }

    pub fn initialized_as(mut self, name: &str, revision: &str, capabilities: Value) -> Self {
        let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": {"name": name, "version": "1"}});
        assert_eq!(self.request("initialize", hello)["result"]["protocolVersion"], revision);
        self.notify("notifications/initialized", json!({}));
        self
    }

    pub fn write_line(&mut self, line: &str) {
        self.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write_line(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        self.last_id
    }

    pub fn send_steps(&mut self, tool: &str, steps: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": {"steps": steps}}))
    }

    #[track_caller]
    pub fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(index);
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("the server says no more");
            let message: Value =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("a stray line on stdout: {line}"));
            assert_eq!(message.get(0).unwrap_or(&message)["jsonrpc"], "2.0");
            self.unread.push(message);
        }
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)
    }

    #[track_caller]
    pub fn wait_for_list_changed(&mut self) {
        self.wait_for(|message| message["method"] == "notifications/tools/list_changed");
    }

    #[track_caller]
    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn tool(&mut self, name: &str) -> Option<Value> {
        self.tools().into_iter().find(|tool| tool["name"] == name)
    }

    /// The call's result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        reply.get("result").unwrap_or_else(|| panic!("{reply}")).clone()
    }

    /// Expects a success, and returns the call's id.
    #[track_caller]
    pub fn succeeds(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
        id_of(&result).to_owned()
    }

    /// Expects an error for the model, and returns its text.
    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert!(result["isError"] == true && result.get("structuredContent").is_none(), "{result}");
        super::text(&result["content"][0]["text"]).to_owned()
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Closes stdin, and waits for the server to exit.
    pub fn close(&mut self) -> ExitStatus {
        self.stdin = None;
        wait_until("the server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The id of the call that a result is about.
pub fn id_of(result: &Value) -> &str {
    super::text(&result["_meta"]["toolpen/call"]["id"])
}
