//! The hash chain of one writer. Each time that a record is written, a link with its digest joins the chain.

use std::collections::HashMap;
use std::sync::LazyLock;

use rusqlite::types::{ToSql, Value};
use rusqlite::{params, params_from_iter};

use super::sqlite::abort;
use super::store::{self, Params, Row, Store};
use super::{Open, Statements};
use crate::contract::{Code, Digest, Error, Hasher, Result, words};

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
    insert: String,
    select: String,
}

impl Table {
    pub(super) fn cell<'a>(&self, cells: &'a [Value], column: &str) -> Option<&'a Value> {
        cells.get(self.columns.iter().position(|name| *name == column)?)
    }
}

impl Kind {
    pub(super) fn table(self) -> &'static Table {
        static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| Kind::ALL.iter().map(|kind| kind.describe()).collect());
        &TABLES[self as usize]
    }

    fn describe(self) -> Table {
        let own = match self {
            Self::Call => {
                "nonce started run client traceparent purpose cause tool toolset digest publisher identity standing marks \
                 hashed arguments | outcome fate observed micros denials code error result_digest trace result"
            }
            Self::Request => "at call digest method origin url",
            Self::Decision => "at who action pack subject detail",
            Self::Toolset => "digest packs listing",
            Self::Listing => "at run client toolset shown",
            Self::Denial => "at denial",
            Self::Gap => "at first last opening closing",
        };
        let (fixed, rest) = own.split_once('|').unwrap_or((own, ""));
        let mut columns: Vec<&str> = ["host"].into_iter().chain(fixed.split_whitespace()).collect();
        let fixed = columns.len();
        columns.extend(rest.split_whitespace());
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

/// It is read as text, so that one which has been tampered with can still be named.
pub(super) struct Link {
    pub(super) n: i64,
    pub(super) kind: String,
    pub(super) seq: i64,
    pub(super) bytes: i64,
    pub(super) digests: Digests,
    pub(super) hash: String,
}

/// Of a record's columns that never change, and of the rest. So a later link cannot vouch for other arguments.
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

/// Each cell is a letter for its type, and then 8 bytes: a number, or the length of the text that follows.
pub(super) fn spell(cells: &[Value], mut write: impl FnMut(&[u8])) {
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

/// About how many bytes a record takes.
pub(super) fn weight(cells: &[Value]) -> usize {
    cells.iter().map(|cell| if let Value::Text(text) = cell { text.len() } else { 8 }).sum()
}

fn digest(cells: &[Value]) -> Digest {
    let mut hasher = Hasher::default();
    spell(cells, |part| hasher.update(part));
    hasher.finish()
}

impl Kind {
    pub(super) fn digests(self, cells: &[Value]) -> Digests {
        let (fixed, rest) = cells.split_at(self.table().fixed);
        Digests { fixed: digest(fixed).into(), rest: if rest.is_empty() { String::new() } else { digest(rest).into() } }
    }
}

impl Open<'_> {
    /// Writes a new record, whose values are those of its columns after `host`. Gives its number.
    pub(super) fn add(&self, kind: Kind, values: Params) -> rusqlite::Result<i64> {
        let mut cells = store::cells(values)?;
        cells.insert(0, self.book.host.clone().into());
        self.add_cells(kind, None, &cells)
    }

    /// The same from all of its columns, with a number if it has one already.
    pub(super) fn add_cells(&self, kind: Kind, seq: Option<i64>, cells: &[Value]) -> rusqlite::Result<i64> {
        let tip = self.tip()?;
        let own = [self.book.writer.clone().into(), (tip.n + 1).into(), seq.into()];
        self.run(&kind.table().insert, params_from_iter(cells.iter().chain(&own)))?;
        let seq = self.last_insert_rowid();
        self.link(tip, kind, seq, cells).map(|()| seq)
    }

    /// A call's columns, if they are as its latest link says.
    pub(super) fn intact(&self, seq: i64) -> rusqlite::Result<Option<Vec<Value>>> {
        static SELECT: LazyLock<String> = LazyLock::new(|| {
            let list = Kind::Call.table().columns.join(", ");
            format!("SELECT {list}, fixed, rest FROM calls JOIN links ON n = link WHERE calls.seq = ?")
        });
        let count = Kind::Call.table().columns.len();
        let read = |row: &rusqlite::Row| {
            let cells = (0..count).map(|index| row.get(index)).collect::<Result<Vec<Value>, _>>()?;
            let linked = Digests { fixed: row.get(count)?, rest: row.get(count + 1)? };
            Ok((Kind::Call.digests(&cells) == linked).then_some(cells))
        };
        Ok(self.first(&SELECT, [seq], read)?.flatten())
    }

    /// Changes some columns of a call. One that was tampered with is refused, since a new link would vouch for it.
    pub(super) fn amend(&self, seq: i64, changes: &[(&str, &dyn ToSql)]) -> rusqlite::Result<()> {
        let columns = &Kind::Call.table().columns;
        let Some(mut cells) = self.intact(seq)? else {
            let message =
                format!("the record of call {seq} has been altered or removed: run `toolpen verify --ledger`");
            return Err(abort(Error::environment(Code::Ledger, message)));
        };
        let (tip, (names, values)): (_, (Vec<_>, Vec<_>)) = (self.tip()?, changes.iter().copied().unzip());
        let values = store::cells(&values)?;
        let sql = format!("UPDATE calls SET {} = ?, link = ? WHERE seq = ?", names.join(" = ?, "));
        self.run(&sql, params_from_iter(values.iter().chain(&[(tip.n + 1).into(), seq.into()])))?;
        for (name, value) in names.into_iter().zip(values) {
            let place = columns.iter().position(|column| *column == name);
            cells[place.ok_or_else(|| rusqlite::Error::InvalidColumnName(name.into()))?] = value;
        }
        self.link(tip, Kind::Call, seq, &cells)
    }

    fn tip(&self) -> rusqlite::Result<Tip> {
        let last = self.first("SELECT n, hash FROM links ORDER BY n DESC LIMIT 1", [], |row| {
            Ok(Tip { n: row.get(0)?, hash: row.get(1)? })
        });
        Ok(last?.unwrap_or_else(|| Tip::start(&self.book.writer)))
    }

    fn link(&self, tip: Tip, kind: Kind, seq: i64, cells: &[Value]) -> rusqlite::Result<()> {
        let (n, digests) = (tip.n + 1, kind.digests(cells));
        let bytes = weight(cells);
        let hash = tip.next(n, kind.word(), seq, &digests);
        let sql = "INSERT INTO links (n, writer, kind, seq, bytes, fixed, rest, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(sql, params![n, self.book.writer, kind.word(), seq, bytes as i64, digests.fixed, digests.rest, hash])
            .map(drop)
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

/// The next few links after `n`. None are left if it is empty.
pub(super) fn entries(store: &dyn Store, writer: &str, n: i64) -> Result<Vec<Entry>> {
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
    Ok(links.into_iter().map(entry).collect())
}

pub(super) fn last_link(store: &dyn Store, writer: &str) -> Result<Option<i64>> {
    Ok(store.column::<Option<i64>>("SELECT max(n) FROM links WHERE writer = ?", &[&writer])?.pop().flatten())
}

/// Up to the head as it is now, since the writer may go on.
pub(super) fn each_entry(store: &dyn Store, writer: &str, mut visit: impl FnMut(&Entry) -> Result<()>) -> Result<()> {
    let (last, mut done) = (last_link(store, writer)?, i64::MIN);
    while Some(done) < last {
        let batch = entries(store, writer, done)?;
        done = batch.last().map_or(i64::MAX, |entry| entry.link.n);
        batch.iter().try_for_each(&mut visit)?;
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
        if let Value::Text(text) = self.kind.table().cell(&self.cells, column)? { Some(text) } else { None }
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
