//! Asking a person about a staged call while its caller waits, and giving the caller what came of it.

use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::judge::is_for_the_model;
use super::{Call, Host};
use crate::contract::limits::MAX_DIFF_BYTES;
use crate::contract::{Code, Digest, Failure, Fate, Listener, Result, text};
use crate::ledger::Whose;
use crate::review::{grants, patch};

pub(super) type Approver = Arc<dyn Fn(Approval) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// A call that waits for a person: its changes are staged, or it has not run because they could not be taken back.
#[derive(Clone, Debug)]
pub struct Approval {
    pub(crate) call: Call,
    diff: Option<String>,
    text: String,
    pub(crate) seal: Digest,
}

impl Approval {
    /// The call's id.
    pub fn id(&self) -> &str {
        self.call.id()
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.call.record.tool
    }

    /// The arguments that the model gave.
    pub fn arguments(&self) -> &Value {
        &self.call.record.arguments
    }

    /// The changes, as `git diff` writes them. None if the call has not run.
    pub fn diff(&self) -> Option<&str> {
        self.diff.as_deref()
    }

    /// All that a person should read before they answer, safe to print on a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl Host {
    /// The same host and run, whose calls ask `approver` where they would otherwise end as staged.
    ///
    /// On `true` the changes land and the call returns its result. On `false` they are dropped, and the call returns an
    /// error that says so. The answer must be a person's, never the model's.
    #[must_use]
    pub fn with_approver<F>(&self, approver: impl Fn(Approval) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        Self { approver: Some(Arc::new(move |approval| Box::pin(approver(approval)))), ..self.clone() }
    }

    /// A held call can stage changes in its turn, so there may be two questions. A cancelled one stays staged.
    pub(super) async fn call_asking(&self, tool: &str, arguments: Value, cancel: CancellationToken) -> Result<Call> {
        let mut call = self.call_with(tool, arguments, None, cancel.clone()).await?;
        while let Some(approver) = &self.approver
            && let Some(approval) = self.approval(&call).await?
            && let Some(approves) = cancel.run_until_cancelled(approver(approval.clone())).await
        {
            call = Box::pin(self.answer(approval, approves, None, cancel.clone())).await?;
        }
        Ok(call)
    }

    /// What to ask about a call, if it waits for an answer.
    pub(crate) async fn approval(&self, call: &Call) -> Result<Option<Approval>> {
        if call.error_code() != Some("staged") || call.record.whose == Whose::Elsewhere {
            return Ok(None);
        }
        let call = call.clone();
        self.blocking(move |host| {
            let (record, id) = (&call.record, call.id());
            let seal = host.seal(record)?;
            let (tool, diff) = (&record.tool, host.details(&record.id, MAX_DIFF_BYTES)?.diff);
            let text = match (record.fate, &diff) {
                (Some(Fate::Pending), Some(diff)) => {
                    let warning = match patch::summaries(diff) {
                        0 => String::new(),
                        unseen => format!(
                            " The content of {} is NOT shown, being binary or very large.",
                            text::count(unseen, "file")
                        ),
                    };
                    format!("Apply the changes that {tool} made (call {id})?{warning}\n\n{diff}")
                }
                (Some(Fate::Held), _) => {
                    let pinned = host.core.toolset()?.tool(tool).cloned();
                    let grants =
                        pinned.map(|tool| grants::phrases(&tool.manifest().grants).join("; ")).unwrap_or_default();
                    let marks = record
                        .marks
                        .iter()
                        .map(|mark| format!("\nMarked by the monitor: {}", text::one_line(&mark.to_string())));
                    format!(
                        "Run {tool} (call {id})? What it sends cannot be taken back, and its file changes may land at \
                         once.\nIt {grants}.{}\n\n{:#}",
                        marks.collect::<String>(),
                        record.arguments
                    )
                }
                // Its changes have been pruned, so there is nothing to show.
                _ => return Ok(None),
            };
            Ok(Some(Approval { text: text::printable(&text).into_owned(), diff, call, seal }))
        })
        .await
    }

    /// Carries out a person's answer. If that is refused, as when a file has changed meanwhile, the call says why.
    pub(crate) async fn answer(
        &self,
        Approval { mut call, seal, .. }: Approval,
        approves: bool,
        listener: Option<Listener>,
        cancel: CancellationToken,
    ) -> Result<Call> {
        let decided = match approves {
            true => self.approve_call(call.record.id.clone(), Some(seal), listener, cancel).await.map(Some),
            false => self.reject(call.id()).await.map(|()| None),
        };
        call.record.failure = Some(match decided {
            Ok(Some(mut approved)) => {
                // The ledger keeps only the start of a long result.
                if call.record.fate == Some(Fate::Pending) {
                    (approved.record.result, approved.record.result_digest) = (call.record.result, None);
                }
                return Ok(approved);
            }
            Ok(None) => {
                call.record.fate = Some(Fate::Rejected);
                Failure::new(
                    Code::Rejected,
                    "the user declined, and no file changed. Do not repeat the call unless they ask",
                )
            }
            Err(error) if is_for_the_model(&error) => Failure::new(error.code.clone(), error.to_string()),
            Err(error) => return Err(error),
        });
        Ok(call)
    }
}
