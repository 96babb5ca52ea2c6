//! Finding calls. Each step starts from the best index and looks at a bounded number of records, so it takes no longer
//! on a large ledger, whatever is asked.

use rusqlite::ToSql;

use super::exposure::toolsets_with;
use super::place_of;
use crate::contract::limits::{MAX_BRIEF_CHARS, MAX_SEARCHED_RECORDS};
use crate::contract::{Fate, Identity, Outcome, Purpose, Result, Time};
use crate::ledger::Ledger;
use crate::ledger::evidence::IS_CLEAN;
use crate::ledger::record::{CallId, Record, Whose};
use crate::ledger::store::Store;

/// Which calls to list. Each part that is set must match.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub(crate) tool: Option<String>,
    pub(crate) outcome: Option<Outcome>,
    /// Without a `fate`, `staged` and `drafted` then match only the calls that still wait, and `landed` only those that
    /// are not undone.
    pub(crate) is_outcome_current: bool,
    pub(crate) fate: Option<Fate>,
    pub(crate) run: Option<String>,
    pub(crate) client: Option<String>,
    pub(crate) host: Option<String>,
    pub(crate) purpose: Option<Purpose>,
    /// Only the calls that the monitor marked.
    pub(crate) is_marked: bool,
    pub(crate) identity: Option<Identity>,
    /// The digest or the publisher of the pack that was called.
    pub(crate) subject: Option<String>,
    /// The digest or the publisher of a pack that was in force at the call, or that its run had been shown earlier.
    pub(crate) exposed_to: Option<String>,
    /// Only calls that count as evidence now. Of very many, a sample.
    pub(crate) evidence_for: Option<Identity>,
    /// Only calls older than this one.
    pub(crate) before: Option<CallId>,
    /// Only calls that started at this time or later.
    pub(crate) since: Option<Time>,
    pub(crate) limit: usize,
    pub(crate) weight: Weight,
    pub(crate) source: Source,
}

/// Whose calls to list, in a fleet.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Source {
    #[default]
    AnyHost,
    /// The fleet's database has no say in which these are.
    ThisHost,
    OtherHosts,
}

/// How much of each record is read.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Weight {
    #[default]
    Whole,
    /// No result, and only the start of long arguments or a long error.
    Traced,
    /// No trace either.
    Brief,
}

/// One step of a search, newest first.
pub(crate) struct Page {
    pub(crate) records: Vec<Record>,
    /// Where the next step begins, unless this one has reached the end. It may follow a page that is not full.
    pub(crate) older: Option<CallId>,
}

/// One condition, in SQL whose parameters are all `?`.
struct Term {
    sql: String,
    values: Vec<String>,
    /// Whether an index gives its matches in order. It then begins with that index's column.
    is_indexed: bool,
}

impl Ledger {
    /// The matching calls, newest first, however many steps it takes.
    pub(crate) fn calls(&self, filter: &Filter) -> Result<Vec<Record>> {
        let (mut found, mut rest) = (Vec::new(), filter.clone());
        while rest.limit > 0 {
            let Page { records, older } = self.page(&rest)?;
            rest.limit = if older.is_some() { rest.limit.saturating_sub(records.len()) } else { 0 };
            rest.before = older;
            found.extend(records);
        }
        Ok(found)
    }

    /// Visits every matching call, newest first, a page at a time.
    pub(crate) fn each_call(&self, filter: Filter, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let mut filter = Filter { limit: if filter.weight == Weight::Brief { 10_000 } else { 500 }, ..filter };
        loop {
            let Page { records, older } = self.page(&filter)?;
            records.into_iter().try_for_each(&mut visit)?;
            let Some(older) = older else { return Ok(()) };
            filter.before = Some(older);
        }
    }

    pub(crate) fn page(&self, filter: &Filter) -> Result<Page> {
        let store = if filter.source == Source::ThisHost { self.local() } else { self.fleet_or_local() };
        let before = filter.before.as_ref().map_or(Ok(i64::MAX), |id| place_of(store, id))?;
        let mut terms = terms(store, filter)?;
        if filter.source == Source::OtherHosts {
            terms.push(Term { sql: "writer != ?".into(), values: vec![self.writer().into()], is_indexed: false });
        }
        let (floor, reached) = lead(store, &mut terms, before)?.unzip();
        // A `+` keeps SQLite from starting at another index. PostgreSQL has statistics to choose by.
        let conditions = terms.iter().enumerate().map(|(place, term)| {
            format!(" AND {}{}", if term.is_indexed && place > 0 && !store.is_shared() { "+" } else { "" }, term.sql)
        });
        let sql = format!(
            "SELECT {} FROM calls WHERE {order} IN (
                 SELECT {order} FROM calls WHERE {order} >= ? AND {order} < ?{} ORDER BY {order} DESC LIMIT {}
             ) ORDER BY {order} DESC",
            columns(filter.weight),
            conditions.collect::<String>(),
            filter.limit.min(MAX_SEARCHED_RECORDS) + 1,
            order = store.order(),
        );
        let bounds = [floor.unwrap_or(0), before];
        let values: Vec<_> = bounds.iter().map(|bound| bound as _).chain(terms.iter().flat_map(Term::params)).collect();
        let mut records = self.read_calls(store, &sql, &values, filter.weight)?;
        let has_more = records.len() > filter.limit.min(MAX_SEARCHED_RECORDS);
        records.truncate(filter.limit);
        let older = if has_more { records.last().map(|last| last.id.clone()) } else { reached };
        // Whatever is asked of it, a database can answer with any row.
        records.retain(|record| filter.source != Source::OtherHosts || record.whose == Whose::Elsewhere);
        self.confirm_own(store, &mut records, filter.weight).map(|()| Page { older, records })
    }

    /// How many records that name a pack or a publisher are of calls that ran, and how many are not. If the two come to
    /// `most`, there may be more of each.
    pub(crate) fn count_calls(&self, subject: &str, most: u64) -> Result<[u64; 2]> {
        let store = self.fleet_or_local();
        let term = of_subject(store, subject)?;
        let count = |condition: &str| {
            let sql = format!("SELECT count(*) FROM (SELECT 1 FROM calls WHERE {condition} LIMIT {most}) AS found");
            let counts = store.column::<i64>(&sql, &term.params().collect::<Vec<_>>());
            counts.map(|counts| counts.into_iter().sum::<i64>() as u64)
        };
        // The first needs only an index. The second starts at the index of outcomes, which has few calls.
        let unindexed = if store.is_shared() { "" } else { "+" };
        let (all, unrun) = (count(&term.sql)?, count(&format!("{HAS_NOT_RUN} AND {unindexed}{}", term.sql))?);
        Ok([all.saturating_sub(unrun), unrun])
    }
}

/// The opposite of [`Record::has_run`].
const HAS_NOT_RUN: &str = "outcome != 'ok' AND outcome IN ('refused', 'staged')
    AND (outcome = 'refused' OR (micros = 0 AND fate IN ('held', 'rejected')))";

impl Record {
    /// Whether the tool was started: the call was not refused, and is no held call that lacks an approval.
    pub(crate) fn has_run(&self) -> bool {
        let is_unapproved = self.micros == Some(0) && matches!(self.fate, Some(Fate::Held | Fate::Rejected));
        !(self.outcome == Outcome::Refused || (self.outcome == Outcome::Staged && is_unapproved))
    }

    /// Whether it is still running, or its process died.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.micros.is_none()
    }
}

impl Term {
    fn params(&self) -> impl Iterator<Item = &dyn ToSql> {
        self.values.iter().map(|value| value as _)
    }
}

/// Puts first the term whose index reaches furthest back in one step, and gives the last call within that reach, with
/// its place. None if it reaches the start.
fn lead(store: &dyn Store, terms: &mut [Term], before: i64) -> Result<Option<(i64, CallId)>> {
    let reach = |term: Option<&Term>| {
        let sql = format!(
            "SELECT {order}, seq, nonce FROM calls WHERE {order} = (
                 SELECT {order} FROM calls WHERE {} AND {order} < ? ORDER BY {order} DESC LIMIT 1 OFFSET {}
             )",
            term.map_or("TRUE", |term| &term.sql),
            MAX_SEARCHED_RECORDS - 1,
            order = store.order(),
        );
        let values: Vec<_> = term.into_iter().flat_map(Term::params).chain([&before as _]).collect();
        store.first(&sql, &values, |row| Ok((row.at(0)?, CallId { seq: row.at(1)?, nonce: row.at(2)? })))
    };
    let indexed = terms.iter().enumerate().filter(|(_, term)| term.is_indexed);
    let floors = indexed.map(|(place, term)| Ok((place, reach(Some(term))?))).collect::<Result<Vec<_>>>()?;
    match floors.into_iter().min_by_key(|(_, floor)| floor.as_ref().map(|(place, _)| *place)) {
        Some((place, floor)) => {
            terms.swap(0, place);
            Ok(floor)
        }
        None => reach(None),
    }
}

fn terms(store: &dyn Store, filter: &Filter) -> Result<Vec<Term>> {
    let term = |sql: &str, value: Option<String>, is_indexed| {
        value.map(|value| Term { sql: sql.to_owned(), values: vec![value; sql.matches('?').count()], is_indexed })
    };
    let shown = toolsets_with("?");
    let exposed = format!(
        "(toolset IN {shown} OR EXISTS (SELECT 1 FROM runs WHERE run = calls.run AND since <= started AND toolset IN {shown}))"
    );
    let evidence = format!(
        "{} IN (SELECT call FROM evidence WHERE identity = ? LIMIT {})",
        store.order(),
        MAX_SEARCHED_RECORDS - 1
    );
    let outcome = filter.outcome.map(|outcome| outcome.to_string());
    let still = match (filter.outcome.filter(|_| filter.is_outcome_current), filter.fate) {
        (Some(Outcome::Drafted), None) => "fate = 'drafted'",
        (Some(Outcome::Staged), None) => "fate IN ('pending', 'held') AND purpose != 'explore'",
        (Some(Outcome::Landed), None) => "(fate IS NULL OR fate != 'undone')",
        _ => "",
    };
    let terms = [
        term("tool = ?", filter.tool.clone(), true),
        term("run = ?", filter.run.clone(), true),
        term("fate = ?", filter.fate.map(|fate| fate.to_string()), true),
        match filter.outcome {
            Some(Outcome::Ok) => term("outcome = ?", outcome, false),
            _ => term("outcome = ? AND outcome != 'ok'", outcome, true),
        },
        term(still, (!still.is_empty()).then(String::new), false),
        filter.since.and_then(|Time(since)| term(&format!("started >= {since}"), Some(String::new()), false)),
        term("marks IS NOT NULL", filter.is_marked.then(String::new), true),
        filter.subject.as_ref().map(|subject| of_subject(store, subject)).transpose()?,
        term(&evidence, filter.evidence_for.map(|identity| identity.0.to_string()), true),
        term(&format!("identity = ? AND {IS_CLEAN}"), filter.evidence_for.map(|it| it.0.to_string()), false),
        term("client = ?", filter.client.clone(), false),
        term("host = ?", filter.host.clone(), false),
        term("purpose != ?", Some(Purpose::Batch.to_string()), false),
        term("purpose = ?", filter.purpose.map(|purpose| purpose.to_string()), false),
        term("identity = ?", filter.identity.map(|identity| identity.0.to_string()), false),
        term(&exposed, filter.exposed_to.clone(), false),
    ];
    Ok(terms.into_iter().flatten().collect())
}

fn of_subject(store: &dyn Store, subject: &str) -> Result<Term> {
    let mut values = store.column("SELECT DISTINCT digest FROM callers WHERE publisher = ?", &[&subject])?;
    if values.is_empty() {
        values.push(subject.to_owned());
    }
    Ok(Term { sql: format!("digest IN ({})", vec!["?"; values.len()].join(", ")), values, is_indexed: true })
}

pub(super) fn columns(weight: Weight) -> String {
    if weight == Weight::Whole {
        return "*".to_owned();
    }
    format!(
        "seq, writer, host, traceparent, hashed, denials,
         nonce, started, run, client, purpose, cause, tool, toolset, digest, publisher, identity, standing, outcome,
         fate, observed, micros, code, substr(error, 1, {MAX_BRIEF_CHARS}) AS error, result_digest, {} AS trace,
         substr(arguments, 1, {MAX_BRIEF_CHARS}) AS arguments, NULL AS result, marks",
        if weight == Weight::Traced { "trace" } else { "NULL" }
    )
}
