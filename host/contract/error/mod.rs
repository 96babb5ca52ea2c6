//! The two ways in which something goes wrong, and the [`Code`]s that both carry.
//!
//! A [`Failure`] is why one call has no result. It is written for the model, and goes on the call's record. An
//! [`Error`] is why an operation of the host's did not happen. It is written for an operator, and may name the host's
//! paths, so it carries a second text for the model: see [`Error::for_model`].

mod code;

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

pub(crate) use self::code::Code;
use super::limits::Exceeded;
use super::text;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call has no result. It goes to the model, so it names the guest's paths and never the host's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) code: Code,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(crate) fn drifted(server: &str, tool: &str) -> Self {
        let message = format!(
            "`{tool}` has drifted: its server no longer offers it as it was pinned. Use another tool. An operator can see \
             what changed, and pin it again, with `toolpen pin --server {server}`"
        );
        Self::new(Code::Drifted, message)
    }

    pub(crate) fn revoked(tool: &str) -> Self {
        let next = "An operator can pin another version, or roll back";
        Self::new(Code::Revoked, format!("`{tool}` is revoked, and will not run again. {next}"))
    }

    pub(crate) fn pin_changed(tool: &str) -> Self {
        Self::new(Code::PinChanged, format!("the version of `{tool}` that was called is no longer pinned and trusted"))
    }

    /// A decision is on what a person was shown, and on nothing else.
    pub(crate) fn changed_since_shown(what: &str) -> Self {
        Self::new(
            Code::Changed,
            format!("{what} has changed since it was shown, so nothing was done: look at it again"),
        )
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(Code::Cancelled, "the call was cancelled, and no file changed")
    }
}

impl From<Exceeded> for Failure {
    fn from(exceeded: Exceeded) -> Self {
        Self::new(Code::Limit(exceeded.limit), exceeded.to_string())
    }
}

/// Whose move it is after an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request was understood, and a check said no.
    Refused,
    /// The request, or a file that it names, is malformed.
    Usage,
    /// The machine is in the way: a disk, a permission, the ledger.
    Environment,
}

/// A failure, with a stable code for programs and a message that names the cause and the next step.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    pub(crate) code: Code,
    message: String,
    for_model: ForModel,
    /// It is only ever read, so it need not cost a caller's `catch_unwind` the use of an `Error`.
    source: Option<Arc<AssertUnwindSafe<Box<dyn std::error::Error + Send + Sync>>>>,
}

/// What a model may read of an [`Error`].
#[derive(Clone, Debug)]
enum ForModel {
    /// Its code alone. Every error starts so, since its message may name a path of the host's.
    Code,
    /// Its cause, in words that were chosen for the model.
    Cause(String),
    /// Its message, which was written for the model too. Whatever is added later is for the operator alone.
    Message(String),
}

impl Error {
    fn new(kind: ErrorKind, code: Code, message: String) -> Self {
        Self { kind, code, message, for_model: ForModel::Code, source: None }
    }

    pub(crate) fn refused(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, code, message.into())
    }

    pub(crate) fn usage(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, code, message.into())
    }

    pub(crate) fn environment(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Environment, code, message.into())
    }

    /// Keeps the lower error that led to this one, for [`std::error::Error::source`].
    pub(crate) fn caused_by(self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { source: Some(Arc::new(AssertUnwindSafe(source.into()))), ..self }
    }

    /// Lets the model read the message as it is now. The caller vouches that it names no path of the host's.
    pub(crate) fn shown_to_model(self) -> Self {
        Self { for_model: ForModel::Message(self.message.clone()), ..self }
    }

    /// Gives the model this cause in place of the message.
    pub(crate) fn telling_model(self, cause: impl Into<String>) -> Self {
        Self { for_model: ForModel::Cause(cause.into()), ..self }
    }

    /// Says what the error is about, ahead of the operator's message.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Adds a sentence after the operator's message.
    pub(crate) fn and(mut self, more: impl fmt::Display) -> Self {
        self.message = format!("{}. {more}", self.message);
        self
    }

    /// Rewords the message for the operator, and for the model too if it may read the message.
    pub(crate) fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        self.message = reword(&self.message);
        if let ForModel::Message(message) = &mut self.for_model {
            *message = reword(message);
        }
        self
    }

    /// All that a model may be told of this error.
    pub(crate) fn for_model(&self) -> Failure {
        let text = match &self.for_model {
            ForModel::Code if self.code == Code::Ledger => {
                "toolpen's ledger cannot be used just now, so no call runs. Try again shortly".to_owned()
            }
            ForModel::Code => format!("toolpen cannot work just now ({})", self.code),
            ForModel::Cause(text) | ForModel::Message(text) => text.clone(),
        };
        Failure::new(self.code.clone(), text)
    }

    /// As [`for_model`](Self::for_model), where the error goes no further. What the model is not told goes to the log.
    pub(crate) fn logged_for_model(&self) -> Failure {
        if !self.is_shown_to_model() {
            tracing::warn!(code = self.code(), "{}", text::one_line(&self.message));
        }
        self.for_model()
    }

    /// Whether [`for_model`](Self::for_model) gives the message itself. If not, an operator has more to learn.
    pub(crate) fn is_shown_to_model(&self) -> bool {
        matches!(self.for_model, ForModel::Message(_))
    }

    /// The broad class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// A snake-case word for the cause, such as `unknown_key`. It stays the same when the message is reworded.
    pub fn code(&self) -> &str {
        self.code.as_str()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::refused(failure.code, failure.message).shown_to_model()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_ref()?.0.as_ref())
    }
}

/// Gives an I/O error its verb, its path and a next step.
pub(crate) trait IoContext<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let (code, next) = match error.kind() {
                io::ErrorKind::NotFound => (Code::NotFound, "; check the path"),
                io::ErrorKind::PermissionDenied => (Code::Io, "; check its owner and permissions"),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                    (Code::Io, "; free some space and try again")
                }
                _ => (Code::Io, ""),
            };
            // A library may have put a path into the error's text. The system's own words for it have none.
            let bare = error.raw_os_error().map_or(error.kind().into(), io::Error::from_raw_os_error);
            // A model would take advice about the path to be about its own argument.
            let advice = if code == Code::NotFound { "" } else { next };
            Error::environment(code, format!("cannot {verb} {}: {error}{next}", path.as_ref().display()))
                .telling_model(format!("the host's storage failed: {bare}{advice}"))
                .caused_by(error)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_model_is_told_only_the_code_of_an_error_that_says_no_more() {
        let error = Error::refused(Code::TooLarge, "/srv/ops/toolpen.lock is too large");
        assert_eq!(error.for_model().message, "toolpen cannot work just now (too_large)");
    }

    #[test]
    fn what_is_added_for_the_operator_does_not_reach_the_model() {
        let error = Error::from(Failure::new(Code::Conflict, "/workspace/a changed")).about("/srv/ops").and("See /srv");
        let error = error.reworded(|text| format!("it cannot land: {text}"));
        assert_eq!(error.to_string(), "it cannot land: /srv/ops: /workspace/a changed. See /srv");
        assert_eq!(error.for_model().message, "it cannot land: /workspace/a changed");
    }

    #[test]
    fn an_io_error_keeps_its_source_and_tells_the_model_no_path() {
        let inner = io::Error::new(io::ErrorKind::StorageFull, "no room at srv: ops");
        let error = Err::<(), _>(inner).cannot("write", "/srv/ops").unwrap_err();
        assert_eq!(error.source().unwrap().downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::StorageFull);
        let told = error.for_model().message;
        assert!(told.contains("free some space") && !told.contains("srv"), "{told}");
    }
}
