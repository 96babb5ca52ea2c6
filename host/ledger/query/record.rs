//! From a row of the table of calls, and its values, to a [`Record`].

use std::borrow::Cow;

use serde_json::Value;

use super::search::Weight;
use crate::contract::limits::MAX_BRIEF_CHARS;
use crate::contract::{Code, Digest, Error, Failure, Result, Trace, text};
use crate::ledger::Ledger;
use crate::ledger::columns::{Json, from_json};
use crate::ledger::local::database::abort;
use crate::ledger::record::{CallId, Record, Subject, Whose};
use crate::ledger::store::{Params, Row, Store};
use crate::ledger::values::Part;
use crate::ledger::values::reading::Values;

impl Ledger {
    /// Runs a query that selects the columns of this weight.
    pub(super) fn read_calls(
        &self,
        store: &dyn Store,
        sql: &str,
        params: Params,
        weight: Weight,
    ) -> Result<Vec<Record>> {
        store.with_values(sql, params, |row, values| {
            self.read_call(row, values, weight).map_err(|error| {
                let (seq, nonce) = (row.get::<i64>("seq").unwrap_or(0), row.text("nonce").unwrap_or_default());
                abort(Error::environment(Code::Ledger, format!("call {seq}-{}: {error}", text::cut(nonce, 32))))
            })
        })
    }

    pub(super) fn read_call(&self, row: &Row, values: &Values, weight: Weight) -> rusqlite::Result<Record> {
        let subject = |digest| {
            Ok::<_, rusqlite::Error>(Subject {
                digest,
                publisher: row.get("publisher")?,
                identity: row.get("identity")?,
            })
        };
        let mut gone = Vec::new();
        let [arguments, result, error, trace] =
            [Part::Arguments, Part::Result, Part::Error, Part::Trace].map(|part| values.text(row, part, &mut gone));
        let cut = |text: Cow<str>| match weight {
            Weight::Whole => text.into_owned(),
            Weight::Traced | Weight::Brief => text.chars().take(MAX_BRIEF_CHARS).collect(),
        };
        let micros: Option<i64> = row.get("micros")?;
        let failure = match (micros, row.get::<Option<String>>("code")?) {
            (None, _) => Some(Failure::new(
                Code::Unfinished,
                "the call is still running, or its process died. Its changes have not landed",
            )),
            (_, Some(code)) => {
                let message = error?.map_or("the ledger no longer keeps the text of this error".to_owned(), cut);
                Some(Failure { code: Code::stored(&code), message })
            }
            (_, None) => None,
        };
        let mut trace: Trace = trace?.map(|json| from_json(&json)).transpose()?.unwrap_or_default();
        // A brief record has no trace.
        trace.totals.denials = trace.totals.denials.max(row.get::<i64>("denials")?.max(0) as u64);
        Ok(Record {
            id: CallId { seq: row.get("seq")?, nonce: row.get("nonce")? },
            host: row.get("host")?,
            whose: match row.get::<String>("writer")? == self.writer() {
                false if self.is_shared() => Whose::Elsewhere,
                _ => self.whose(),
            },
            traceparent: row.get("traceparent")?,
            is_hashed: row.get("hashed")?,
            started: row.get("started")?,
            run: row.get("run")?,
            client: row.get("client")?,
            purpose: row.get("purpose")?,
            cause: row.get("cause")?,
            tool: row.get("tool")?,
            toolset: row.get("toolset")?,
            subject: row.get::<Option<Digest>>("digest")?.map(subject).transpose()?,
            standing: row.get("standing")?,
            // A refused call's may be nested too deeply to parse, and a brief record's may be cut.
            arguments: arguments?
                .map(cut)
                .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap_or(Value::String(text))),
            marks: row.get::<Option<Json<_>>>("marks")?.map(|json| json.0).unwrap_or_default(),
            outcome: row.get("outcome")?,
            fate: row.get("fate")?,
            is_evidence: row.get::<Option<String>>("observed")?.is_some(),
            micros,
            failure,
            result: result?.map(|json| from_json(&json)).transpose()?,
            result_digest: row.get("result_digest")?,
            trace,
            gone,
        })
    }
}
