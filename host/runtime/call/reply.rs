//! A finished call, as its caller gets it.

use serde_json::{Value, json};

use crate::contract::{Code, Effect, Failure, Fate, MarkKind, Outcome, WRAPPED_RESULT, content, text};
use crate::ledger::Record;
use crate::runtime::toolset::pinned::PinnedTool;

const DRY_RUN: &str = "Dry run, not applied: no file changed.";
const DRAFTED: &str = "Drafted, not applied yet: your later calls see this change, but the real files do not have it \
                       until a person approves the draft";

/// A call and how it ended. It is on record under its [`id`](Self::id).
#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) record: Record,
    id: String,
    diff: Option<String>,
    /// What its landing left otherwise than its changes say.
    pub(crate) notes: Vec<String>,
    form: Form,
}

/// How a result is given to a model.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// As text, or as JSON for which no schema is listed.
    Plain,
    /// As the tool's `outputSchema` describes it, which may be wrapped in an object.
    Structured { is_wrapped: bool },
    /// It is a list of content blocks.
    Blocks,
    /// It is a server's own reply, with its blocks and perhaps structured content, for which a schema may be listed.
    Mcp { is_promised: bool },
}

impl Call {
    /// Without its tool, a result is taken for plain text or JSON.
    pub(crate) fn new(mut record: Record, tool: Option<&PinnedTool>) -> Self {
        let form = match tool.map(|tool| &tool.manifest().contract) {
            _ if record.is_of_server() => {
                Form::Mcp { is_promised: tool.is_some_and(|tool| tool.listing.get("outputSchema").is_some()) }
            }
            Some(contract) if contract.output_schema.is_some() => {
                Form::Structured { is_wrapped: contract.wraps_result() }
            }
            Some(contract) if contract.returns_content => Form::Blocks,
            _ => Form::Plain,
        };
        let waiting = match record.fate {
            Some(Fate::Pending) => Some("the changes wait for a person's approval"),
            Some(Fate::Held) if record.marks.iter().any(|mark| mark.kind == MarkKind::Flow) => {
                Some("it could send private data away, so it has not run")
            }
            Some(Fate::Held) if !record.marks.is_empty() => {
                Some("its arguments come from another pack's text or result, so it has not run")
            }
            Some(Fate::Held) if record.is_of_server() => {
                Some("a call of a server cannot be taken back, so it has not been sent")
            }
            Some(Fate::Held) => Some("the tool may send a request that cannot be taken back, so it has not run"),
            _ => None,
        };
        let id = record.id.to_string();
        if let Some(why) = waiting {
            let ask = format!("Ask the user to run `toolpen approve {id}`{}", record.on_host());
            let then = "After that, the same call in this run gives its result, and does not run a second time";
            record.failure = Some(Failure::new(Code::Staged, format!("staged, not applied: {why}. {ask}. {then}")));
        }
        Self { record, id, diff: None, notes: Vec::new(), form }
    }

    /// Adds a diff, and sentences for the caller: to the error of a call that waits, or beside the result of one that
    /// landed.
    pub(crate) fn with(mut self, diff: Option<String>, notes: Vec<String>) -> Self {
        match &mut self.record.failure {
            Some(failure) => failure.message.extend(notes.iter().map(|note| format!(". {note}"))),
            None => self.notes = notes,
        }
        Self { diff, ..self }
    }

    /// Adds one sentence for the caller, as [`Self::with`] does.
    pub(crate) fn with_note(mut self, note: &str) -> Self {
        let diff = self.diff.take();
        self.with(diff, vec![note.to_owned()])
    }

    pub(crate) fn code(&self) -> Option<&Code> {
        Some(&self.record.failure.as_ref()?.code)
    }

    /// Whether it has landed, and has file changes that an undo would take back.
    #[cfg(feature = "cli")]
    pub(crate) fn has_landed_files(&self) -> bool {
        self.record.fate == Some(Fate::Landed)
    }

    /// What `toolpen show`, `approve` and `undo` take.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.record.outcome
    }

    /// What the tool returned, if the outcome is `ok`, `landed`, `drafted` or `dry-run`. A server's tool returns
    /// `{"content": [...]}`, with `structuredContent` if it gave one.
    pub fn result(&self) -> Option<&Value> {
        self.record.result.as_ref().filter(|_| self.record.failure.is_none())
    }

    /// Why there is no result. It is written for the model to read.
    pub fn error(&self) -> Option<&str> {
        Some(&self.record.failure.as_ref()?.message)
    }

    /// A stable word for the error, such as `bad_arguments`, `tool_error` or `limit_timeout`.
    pub fn error_code(&self) -> Option<&str> {
        Some(self.code()?.as_str())
    }

    /// What the call tried to change, whether or not that landed. Only the first 1,000 are listed.
    pub fn effects(&self) -> Vec<Effect> {
        self.record
            .trace
            .effects()
            .map(|event| Effect { kind: event.kind.to_string(), path: event.path.clone() })
            .collect()
    }

    /// The changes of a staged call or a dry run, as `git diff` writes them, cut at 64 KiB.
    pub fn diff(&self) -> Option<&str> {
        self.diff.as_deref()
    }

    /// What to give the model: the result or else the error. A dry run or a drafted change is marked as not applied.
    pub fn text(&self) -> String {
        self.notes().fold(self.bare_text(), |text, note| format!("{text}\n{note}"))
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        self.drafted().into_iter().chain(self.notes.iter().cloned()).map(|note| format!("Note from toolpen: {note}."))
    }

    /// What the model is told of changes that went into the draft.
    fn drafted(&self) -> Option<String> {
        let review = || {
            format!(
                "{DRAFTED}. `toolpen show --run {}` has it{}",
                text::shell_word(&self.record.run),
                self.record.on_host()
            )
        };
        (self.record.fate == Some(Fate::Drafted)).then(review)
    }

    fn bare_text(&self) -> String {
        if let Some(structured) = self.structured().filter(|_| !self.record.is_of_server()) {
            return structured.to_string();
        }
        let text = match self.result() {
            _ if let Some(text) = self.blocks_as_text() => text,
            Some(Value::String(text)) => text.clone(),
            Some(Value::Null) => "Done.".to_owned(),
            Some(other) => other.to_string(),
            None => return self.error().unwrap_or_default().to_owned(),
        };
        match self.dry_run() {
            Some(diff) => {
                format!("{DRY_RUN}\nThe tool said: {text}\nIt would have changed:\n{diff}")
            }
            None => text,
        }
    }

    /// What [`text`](Self::text) gives, in MCP's content blocks, which keep a tool's images, audio and links.
    pub fn content(&self) -> Vec<Value> {
        let text = |text: String| Value::from_iter([("type", "text".to_owned()), ("text", text)]);
        let notes = self.notes().map(text);
        let Some(blocks) = self.blocks() else { return [text(self.bare_text())].into_iter().chain(notes).collect() };
        let dry_run = self.dry_run().map(|diff| text(format!("{DRY_RUN}\nIt would have changed:\n{diff}")));
        dry_run.into_iter().chain(blocks.iter().cloned()).chain(notes).collect()
    }

    fn blocks(&self) -> Option<&Vec<Value>> {
        match self.form {
            Form::Mcp { .. } => self.result()?["content"].as_array(),
            Form::Blocks => self.result()?.as_array(),
            Form::Plain | Form::Structured { .. } => None,
        }
    }

    pub(crate) fn blocks_as_text(&self) -> Option<String> {
        Some(self.blocks()?.iter().map(content::as_text).collect::<Vec<_>>().join("\n"))
    }

    /// The result as the tool's listed `outputSchema` describes it, if it has one.
    pub(crate) fn structured(&self) -> Option<Value> {
        let mut object = match (self.form, self.result()?) {
            // Some clients give a model this alone, and it has no place to say that the changes are not applied.
            (Form::Mcp { is_promised: false }, _) if matches!(self.outcome(), Outcome::DryRun | Outcome::Drafted) => {
                return None;
            }
            (Form::Mcp { .. }, reply) => return reply.get("structuredContent").cloned(),
            (Form::Structured { is_wrapped: false }, object @ Value::Object(_)) => object.clone(),
            (Form::Structured { .. }, result) => json!({WRAPPED_RESULT: result}),
            (Form::Plain | Form::Blocks, _) => return None,
        };
        if let Some(diff) = self.dry_run() {
            object["_dry_run"] = json!({"note": DRY_RUN, "diff": diff});
        }
        // Some clients give a model this alone.
        if let notes @ [_, ..] = &Vec::from_iter(self.notes())[..] {
            object["_notes"] = json!(notes);
        }
        Some(object)
    }

    fn dry_run(&self) -> Option<&str> {
        // A server with no sandbox was not called, and its result says so.
        (self.outcome() == Outcome::DryRun && (self.diff.is_some() || !self.record.is_of_server()))
            .then(|| self.diff().unwrap_or_default())
    }
}
