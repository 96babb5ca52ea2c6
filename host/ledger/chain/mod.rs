//! The hash chain of one writer. Each time that a record is written, a link with its digest joins the chain.
//!
//! [`rows`] has the columns of a call, and [`hashed`] what stands in them under `keep = "hashes"`.

pub(super) mod hashed;
pub(super) mod rows;

use std::collections::HashMap;
use std::sync::LazyLock;

use rusqlite::types::{ToSql, Value};

use self::rows::{Closing, Opening};
use super::store::{Row, Store};
use super::values::Part;
use super::values::reading::Values;
use crate::contract::{Digest, Hasher, Result, words};

/// How much is read at a time. One larger record comes alone.
const BATCH_LINKS: usize = 500;
const BATCH_BYTES: i64 = 4 << 20;

words! {
    /// A kind of record. Its table has the same name, with an `s`.
    #[derive(Hash)]
    pub(super) enum Kind {
        Call = "call",
        Request = "request",
        Decision = "decision",
        Toolset = "toolset",
        Listing = "listing",
        Denial = "denial",
        Gap = "gap",
    }
}

/// The columns that a record's digest covers, in order, and the statements on them.
pub(super) struct Table {
    pub(super) columns: Vec<&'static str>,
    /// How many of those never change.
    pub(super) fixed: usize,
    pub(super) insert: String,
    select: String,
}

impl Table {
    /// Where a column stands among the others.
    pub(super) fn place(&self, column: &str) -> usize {
        self.columns.iter().take_while(|name| **name != column).count()
    }

    /// One column of a record's cells, if it is there and holds text.
    pub(super) fn text<'a>(&self, cells: &'a [Value], column: &str) -> Option<&'a str> {
        if let Value::Text(text) = cells.get(self.place(column))? { Some(text) } else { None }
    }
}

impl Kind {
    pub(super) fn table(self) -> &'static Table {
        static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| Kind::ALL.iter().map(|kind| kind.describe()).collect());
        &TABLES[self as usize]
    }

    fn describe(self) -> Table {
        let fixed: &[&str] = match self {
            Self::Call => &Opening::COLUMNS[1..],
            Self::Request => &["at", "call", "digest", "method", "origin", "url"],
            Self::Decision => &["at", "who", "action", "pack", "subject", "detail"],
            Self::Toolset => &["digest", "packs", "listing"],
            Self::Listing => &["at", "run", "client", "toolset", "shown"],
            Self::Denial => &["at", "denial"],
            Self::Gap => &["at", "first", "last", "opening", "closing"],
        };
        let rest = if self == Self::Call { Closing::COLUMNS } else { &[] };
        let (columns, fixed) = ([&["host"], fixed, rest].concat(), 1 + fixed.len());
        let list = columns.join(", ");
        Table {
            insert: format!(
                "INSERT INTO {self}s ({list}, writer, link, seq) VALUES ({}?, ?, ?)",
                "?, ".repeat(columns.len())
            ),
            select: format!("SELECT {list}, link, seq FROM {self}s"),
            columns,
            fixed,
        }
    }
}

/// A place in a chain. Before the first link, `n` is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tip {
    pub(super) n: i64,
    pub(super) hash: Digest,
}

/// One link of a chain. It is read as text, so that one which has been tampered with can still be named.
pub(super) struct Link {
    pub(super) n: i64,
    pub(super) kind: String,
    pub(super) seq: i64,
    pub(super) bytes: i64,
    pub(super) digests: Digests,
    pub(super) hash: String,
}

/// The digests of a record's fixed columns and of the rest. They are apart so that a later link cannot vouch for other
/// arguments.
#[derive(PartialEq)]
pub(super) struct Digests {
    pub(super) fixed: String,
    pub(super) rest: String,
}

/// A link, and its record as that is now.
pub(super) struct Entry {
    pub(super) link: Link,
    pub(super) record: Option<Stored>,
}

#[derive(Clone)]
pub(super) struct Stored {
    pub(super) kind: Kind,
    /// Its latest link.
    pub(super) link: i64,
    pub(super) cells: Vec<Value>,
}

impl Tip {
    pub(super) fn start(writer: &str) -> Self {
        Self { n: 0, hash: Digest::of(writer) }
    }

    /// The hash of the link that follows.
    pub(super) fn next(&self, n: i64, kind: &str, seq: i64, Digests { fixed, rest }: &Digests) -> Digest {
        Digest::of(format!("{} {n} {kind} {seq} {fixed} {rest}", self.hash))
    }

    pub(super) fn of(store: &dyn Store, writer: &str) -> Result<Self> {
        let sql = "SELECT n, hash FROM links WHERE writer = ? ORDER BY n DESC LIMIT 1";
        Ok(store
            .first(sql, &[&writer], |row| Ok(Self { n: row.at(0)?, hash: row.at(1)? }))?
            .unwrap_or(Self::start(writer)))
    }
}

/// The hash of a link. None if there is no such link, or it lies within a gap.
pub(super) fn hash_at(store: &dyn Store, writer: &str, n: i64) -> Result<Option<String>> {
    let sql = "SELECT hash FROM links WHERE writer = ?1 AND n = ?2
               UNION ALL SELECT closing FROM gaps WHERE writer = ?1 AND last = ?2 LIMIT 1";
    if n == 0 { Ok(Some(Tip::start(writer).hash.into())) } else { Ok(store.column(sql, &[&writer, &n])?.pop()) }
}

/// Writes cells as bytes. Each is a letter for its type, and then 8 bytes: a number, or the length of the text that
/// follows.
pub(super) fn encode(cells: &[Value], mut write: impl FnMut(&[u8])) {
    for cell in cells {
        let (letter, number, text) = match cell {
            Value::Null => (b'n', 0, ""),
            Value::Integer(number) => (b'i', *number, ""),
            Value::Text(text) => (b't', text.len() as i64, text.as_str()),
            Value::Real(_) | Value::Blob(_) => (b'?', 0, ""),
        };
        write(&[letter]);
        write(&number.to_be_bytes());
        write(text.as_bytes());
    }
}

pub(super) fn encoded_size(cells: &[Value]) -> usize {
    let mut size = 0;
    encode(cells, |part| size += part.len());
    size
}

/// The inverse of [`encode`].
pub(super) fn decode(mut bytes: &[u8]) -> Option<Vec<Value>> {
    let mut cells = Vec::new();
    while let Some((letter, rest)) = bytes.split_first() {
        let (number, rest) = rest.split_first_chunk().map(|(number, rest)| (i64::from_be_bytes(*number), rest))?;
        let (text, rest) = rest.split_at_checked(if *letter == b't' { number.try_into().ok()? } else { 0 })?;
        cells.push(match letter {
            b'n' => Value::Null,
            b'i' => Value::Integer(number),
            b't' => Value::Text(str::from_utf8(text).ok()?.to_owned()),
            _ => return None,
        });
        bytes = rest;
    }
    Some(cells)
}

/// About how many bytes a record takes, with the values that it refers to.
pub(super) fn weight(cells: &[Value]) -> u64 {
    cells.iter().map(|cell| if let Value::Text(text) = cell { super::values::size(text) } else { 8 }).sum()
}

fn digest(cells: &[Value]) -> Digest {
    let mut hasher = Hasher::default();
    encode(cells, |part| hasher.update(part));
    hasher.finish()
}

impl Kind {
    pub(super) fn digests(self, cells: &[Value]) -> Digests {
        let (fixed, rest) = cells.split_at(self.table().fixed);
        Digests { fixed: digest(fixed).into(), rest: if rest.is_empty() { String::new() } else { digest(rest).into() } }
    }
}

/// Each writer that has links in a store, with the number of its last. In a fleet it goes from one to the next by the
/// index, where a `GROUP BY` would read every link.
pub(super) fn ends(store: &dyn Store) -> Result<Vec<(String, i64)>> {
    let sql = "WITH RECURSIVE found (writer) AS (
                   SELECT min(writer) FROM links
                   UNION ALL SELECT (SELECT min(links.writer) FROM links WHERE links.writer > found.writer)
                   FROM found WHERE found.writer IS NOT NULL
               ) SELECT found.writer, (SELECT max(links.n) FROM links WHERE links.writer = found.writer)
                 FROM found WHERE found.writer IS NOT NULL ORDER BY found.writer";
    store.all(sql, &[], |row| Ok((row.at(0)?, row.at(1)?)))
}

/// The next few links after `n`, and the values of their records. No link is left if it has none.
pub(super) fn entries(store: &dyn Store, writer: &str, n: i64) -> Result<(Vec<Entry>, Values)> {
    let sql = format!(
        "SELECT n, kind, seq, bytes, fixed, rest, hash FROM links WHERE writer = ? AND n > ? ORDER BY n LIMIT {BATCH_LINKS}"
    );
    let read = |row: &Row| {
        Ok(Link {
            n: row.at(0)?,
            kind: row.at(1)?,
            seq: row.at(2)?,
            bytes: row.at(3)?,
            digests: Digests { fixed: row.at(4)?, rest: row.at(5)? },
            hash: row.at(6)?,
        })
    };
    let (mut links, mut bytes) = (store.all(&sql, &[&writer, &n], read)?, 0_i64);
    links.retain(|link| {
        let before = bytes;
        bytes = bytes.saturating_add(link.bytes.max(0));
        before < BATCH_BYTES
    });
    let mut records = HashMap::new();
    for kind in Kind::ALL {
        let wanted: Vec<&dyn ToSql> =
            links.iter().filter(|link| link.kind == kind.word()).map(|link| &link.seq as _).collect();
        if wanted.is_empty() {
            continue;
        }
        let Table { select, columns, .. } = kind.table();
        let sql = format!("{select} WHERE writer = ? AND seq IN ({})", vec!["?"; wanted.len()].join(", "));
        let read = |row: &Row| {
            let record =
                Stored { kind: *kind, link: row.at(columns.len())?, cells: row.cells[..columns.len()].to_vec() };
            Ok(((kind.word(), row.at::<i64>(columns.len() + 1)?), record))
        };
        records.extend(store.all(&sql, &[&[&writer as &dyn ToSql], &wanted[..]].concat(), read)?);
    }
    let entry = |link: Link| Entry { record: records.get(&(link.kind.as_str(), link.seq)).cloned(), link };
    let values = Values::fetch(store, records.values().flat_map(Stored::values).map(|(_, column)| (writer, column)))?;
    Ok((links.into_iter().map(entry).collect(), values))
}

pub(super) fn last_link(store: &dyn Store, writer: &str) -> Result<Option<i64>> {
    Ok(store.column::<Option<i64>>("SELECT max(n) FROM links WHERE writer = ?", &[&writer])?.pop().flatten())
}

/// Visits a writer's entries in order, up to its head as that is now, since the writer may go on.
pub(super) fn each_entry(
    store: &dyn Store,
    writer: &str,
    mut visit: impl FnMut(&Entry, &Values) -> Result<()>,
) -> Result<()> {
    let (last, mut done) = (last_link(store, writer)?, i64::MIN);
    while Some(done) < last {
        let (batch, values) = entries(store, writer, done)?;
        done = batch.last().map_or(i64::MAX, |entry| entry.link.n);
        batch.iter().try_for_each(|entry| visit(entry, &values))?;
    }
    Ok(())
}

impl Entry {
    /// Its record, unless a later link has written that again.
    pub(super) fn current(&self) -> Option<&Stored> {
        self.record.as_ref().filter(|record| record.link == self.link.n)
    }
}

impl Stored {
    pub(super) fn text(&self, column: &str) -> Option<&str> {
        self.kind.table().text(&self.cells, column)
    }

    /// Whether the record has this column, and it is not null.
    pub(super) fn has(&self, column: &str) -> bool {
        self.cells.get(self.kind.table().place(column)).is_some_and(|cell| *cell != Value::Null)
    }

    /// The columns that hold a call's values, or refer to them.
    pub(super) fn values(&self) -> impl Iterator<Item = (Part, &str)> {
        Part::ALL.iter().filter_map(|part| Some((*part, self.text(part.word())?)))
    }

    /// Each column as it is stored.
    pub(super) fn to_json(&self) -> serde_json::Map<String, serde_json::Value> {
        let json = |cell: &Value| match cell {
            Value::Integer(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            _ => serde_json::Value::Null,
        };
        self.kind.table().columns.iter().map(|name| name.to_string()).zip(self.cells.iter().map(json)).collect()
    }
}
