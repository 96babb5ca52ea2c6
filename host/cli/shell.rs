//! The edge of a command: its folder, its terminal, and its exit status. Every reply is printed here,
//! so no text from a pack or a model can steer a terminal.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::{Host, Options, Sharing};
use crate::contract::{Code, Error, ErrorKind, IoContext, Listener, Notice, Result, text};
use crate::os::files;
use crate::policy::Folder;
use crate::runtime::core::Reading;

pub(super) struct Shell {
    pub(super) json: bool,
    /// The operator's folder, if one was named.
    pub(super) dir: Option<PathBuf>,
    pub(super) state: Option<PathBuf>,
    /// Whether a person can be asked.
    pub(super) is_interactive: bool,
    opened: Mutex<Option<Host>>,
}

/// What a command has to say.
pub(super) struct Reply {
    pub(super) json: Value,
    /// For stdout.
    pub(super) text: String,
    /// For stderr, after the text.
    pub(super) remark: String,
    pub(super) status: u8,
    pub(super) code: Option<Code>,
}

impl Reply {
    pub(super) fn new(json: impl Serialize, text: impl Into<String>) -> Self {
        Self { json: json!(json), text: text.into(), remark: String::new(), status: 0, code: None }
    }

    /// The reply of a command that has said all as it went.
    pub(super) fn silent() -> Self {
        Self::new(Value::Null, "")
    }

    pub(super) fn remark(self, remark: impl Into<String>) -> Self {
        Self { remark: remark.into(), ..self }
    }

    /// Marks a refusal, a finding or a tool's error.
    pub(super) fn failed_if(self, failed: bool) -> Self {
        Self { status: failed.into(), ..self }
    }

    /// Adds an error to what was found before it.
    pub(super) fn with_error(mut self, error: &Error) -> Self {
        (self.json["error"], self.json["code"]) = (error.to_string().into(), error.code().into());
        Self {
            status: if error.kind() == ErrorKind::Refused { 1 } else { 2 },
            code: Some(error.code.clone()),
            ..self.remark(format!("error: {error}"))
        }
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::new(json!({}), "").with_error(&error)
    }
}

impl Shell {
    pub(super) fn new(json: bool, dir: Option<PathBuf>) -> Self {
        let dir = dir.or_else(|| std::env::var_os("TOOLPEN_DIR").filter(|dir| !dir.is_empty()).map(Into::into));
        let is_interactive = io::stdin().is_terminal() && io::stderr().is_terminal();
        Self { json, dir, state: None, is_interactive, opened: Mutex::default() }
    }

    pub(super) async fn host(&self) -> Result<Host> {
        self.open(&self.root()?, Host::options()).await
    }

    /// Opens the host even if the operator's files cannot be read, since in an incident a slip must not stand in the
    /// way.
    pub(super) async fn host_for_records(&self) -> Result<Host> {
        self.open(&self.root()?, lenient()).await
    }

    /// Opens the host for a command that only reads, which works on a read-only state too.
    pub(super) async fn reader(&self, options: Options) -> Result<Host> {
        self.open(&self.root()?, Options { only_reads: true, ..options }).await
    }

    pub(super) fn root(&self) -> Result<PathBuf> {
        self.dir.clone().map_or_else(|| Folder::find_upward(&std::env::current_dir().cannot("open", ".")?), Ok)
    }

    pub(super) async fn open(&self, root: &Path, options: Options) -> Result<Host> {
        let host = self.open_aside(root, options).await?;
        *self.opened.lock() = Some(host.clone());
        Ok(host)
    }

    /// Nothing is sent or said for it when the command ends. A shell with a state of its own is a throwaway's.
    pub(super) async fn open_aside(&self, root: &Path, options: Options) -> Result<Host> {
        self.state
            .iter()
            .fold(options, |options, state| Options { sharing: Sharing::Alone, ..options }.state(state))
            .open(root)
            .await?
            .new_run("cli")
    }

    /// Shows what a person must read before they answer. With `--json` it is shown only if they will be asked.
    pub(super) fn show(&self, screen: &str, will_ask: bool) {
        match will_ask && self.is_interactive {
            true if self.json || !io::stdout().is_terminal() => self.note(screen),
            _ if self.json => {}
            _ => print(&mut io::stdout(), screen),
        }
    }

    pub(super) fn note(&self, message: &str) {
        print(&mut io::stderr(), message);
    }

    /// Prints a tool's log on stderr, and its progress too if a person is there.
    pub(super) fn listener(&self) -> Listener {
        let shows_progress = self.is_interactive;
        Arc::new(move |notice| {
            let line = match notice {
                Notice::Log { level, message } => format!("[{level}] {message}"),
                Notice::Progress { .. } if !shows_progress => return,
                Notice::Progress { done, total, message } => {
                    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
                    format!("[{done}{total}] {}", message.unwrap_or_default())
                }
            };
            print(&mut io::stderr(), &text::one_line(&line));
        })
    }

    /// Asks for consent. Without a terminal there is none, and `flag` is the way to give it.
    pub(super) fn confirm(&self, question: &str, flag: &str) -> Result<()> {
        if !self.is_interactive {
            return Err(Error::refused(
                Code::Unconfirmed,
                format!("it was not done, since nobody can be asked here: read the review, and add {flag}"),
            ));
        }
        self.choose(question, None).map(drop)
    }

    /// Asks the person at the terminal for consent. True if they gave it by the letter `more`, and not by a yes.
    pub(super) fn choose(&self, question: &str, more: Option<&str>) -> Result<bool> {
        let letter = more.map(|letter| format!("/{letter}")).unwrap_or_default();
        let _ = write!(io::stderr(), "{} [y/N{letter}] ", text::one_line(question));
        let mut answer = String::new();
        io::stdin().lock().read_line(&mut answer).cannot("read", "the answer")?;
        match answer.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(false),
            answer if Some(answer) == more => Ok(true),
            _ => Err(Error::refused(Code::Declined, "declined, so it was not done")),
        }
    }

    pub(super) fn finish(&self, reply: Result<Reply>) -> ExitCode {
        let reply = reply.unwrap_or_else(Reply::from);
        for core in self.opened.lock().iter().map(|host| &host.operator.core) {
            core.stop_servers();
            core.ledger.close();
        }
        for notice in self.opened.lock().iter().flat_map(|host| host.session.take_notices()) {
            self.note(&format!("note: {notice}"));
        }
        for warning in self
            .opened
            .lock()
            .iter()
            .filter_map(|host| host.records.settle())
            .filter(|_| reply.code != Some(Code::Ledger))
        {
            self.note(&format!("warning: {warning}"));
        }
        print(&mut io::stdout(), &if self.json && !reply.json.is_null() { pretty(&reply.json) } else { reply.text });
        if !self.json || reply.remark.starts_with("error: ") {
            self.note(&reply.remark);
        }
        reply.status.into()
    }
}

/// The options of a host that opens with no tools if the operator's files cannot be read.
pub(super) fn lenient() -> Options {
    Options { reading: Reading { is_lenient: true, follows_roots: false }, ..Options::default() }
}

/// A reader that has gone, as `head` does, is no error of ours.
fn print(to: &mut impl Write, message: &str) {
    if !message.is_empty() {
        let _ = writeln!(to, "{}", text::printable(message.strip_suffix('\n').unwrap_or(message)));
    }
}

pub(super) fn pretty(json: &Value) -> String {
    escaped(&format!("{json:#}"))
}

/// JSON allows some characters raw that a terminal obeys. They can only be inside strings, where an escape is the same.
pub(super) fn escaped(json: &str) -> String {
    json.chars().fold(String::new(), |mut out, c| {
        if c != '\n' && text::is_unprintable(c) {
            out += &text::json_escape(c)
        } else {
            out.push(c)
        }
        out
    })
}

/// Reads a file that a person saved, or stdin for `-`.
pub(super) fn read_input(path: &Path, cap: u64) -> Result<String> {
    match path == Path::new("-") {
        true => text::decode(files::read_stream(io::stdin().lock(), 0, Path::new("the input"), cap)?),
        false => files::read_text(path, cap),
    }
}
