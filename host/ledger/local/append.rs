//! Writing a record together with its link in the chain. Nothing else writes to a table of records, but pruning.

use std::sync::LazyLock;

use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};

use super::database::{Statements, Transaction, abort};
use crate::contract::{Code, Error, Result};
use crate::ledger::action::Decision;
use crate::ledger::chain::rows::{Closing, Opening};
use crate::ledger::chain::{self, Digests, Kind, Tip};
use crate::ledger::columns::Json;
use crate::ledger::store::{self, Cells, Params};

impl Transaction<'_> {
    /// Writes a new record, whose values are those of its columns after `host`. Gives its number.
    pub(in crate::ledger) fn add(&self, kind: Kind, values: Params) -> rusqlite::Result<i64> {
        let mut cells = store::cells(values)?;
        cells.insert(0, self.database.host.clone().into());
        self.add_cells(kind, None, &cells)
    }

    /// Writes a new record from all of its columns, under its number if it has one already.
    pub(in crate::ledger) fn add_cells(&self, kind: Kind, seq: Option<i64>, cells: &[Value]) -> rusqlite::Result<i64> {
        let tip = self.tip()?;
        let own = [self.database.writer.clone().into(), (tip.n + 1).into(), seq.into()];
        self.run(&kind.table().insert, params_from_iter(cells.iter().chain(&own)))?;
        let seq = self.last_insert_rowid();
        self.link(tip, kind, seq, cells).map(|()| seq)
    }

    /// A call's columns, if they are as its latest link says.
    pub(in crate::ledger) fn intact(&self, seq: i64) -> rusqlite::Result<Option<Vec<Value>>> {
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

    /// Changes a call's closing columns. One that was tampered with is refused, since a new link would vouch for it.
    pub(in crate::ledger) fn amend(&self, seq: i64, change: impl FnOnce(&mut Closing)) -> rusqlite::Result<()> {
        static UPDATE: LazyLock<String> = LazyLock::new(|| {
            format!("UPDATE calls SET {} = ?, link = ? WHERE seq = ?", Closing::COLUMNS.join(" = ?, "))
        });
        let Some(before) = self.intact(seq)? else {
            let message =
                format!("the record of call {seq} has been altered or removed: run `toolpen verify --ledger`");
            return Err(abort(Error::environment(Code::Ledger, message)));
        };
        let (opening, closing) = before.split_at(Opening::COLUMNS.len());
        let mut closing = Closing::take(&mut Cells::new(closing))?;
        change(&mut closing);
        let (tip, mut cells) = (self.tip()?, opening.to_vec());
        cells.extend(closing.cells()?);
        self.set_apart(seq, &mut cells, &before)?;
        self.run(&UPDATE, params_from_iter(cells[opening.len()..].iter().chain(&[(tip.n + 1).into(), seq.into()])))?;
        self.keep_if_evidence(seq)?;
        self.link(tip, Kind::Call, seq, &cells)
    }

    pub(in crate::ledger) fn add_decision(
        &self,
        Decision { at, who, pack, subject, action }: &Decision,
    ) -> rusqlite::Result<()> {
        let (action, detail) = action.stored();
        self.add(Kind::Decision, params![at, who, action, pack, subject, Json(detail)]).map(drop)
    }

    fn tip(&self) -> rusqlite::Result<Tip> {
        let last = self.first("SELECT n, hash FROM links ORDER BY n DESC LIMIT 1", [], |row| {
            Ok(Tip { n: row.get(0)?, hash: row.get(1)? })
        });
        Ok(last?.unwrap_or_else(|| Tip::start(&self.database.writer)))
    }

    fn link(&self, tip: Tip, kind: Kind, seq: i64, cells: &[Value]) -> rusqlite::Result<()> {
        let (n, digests) = (tip.n + 1, kind.digests(cells));
        let bytes = chain::weight(cells);
        let hash = tip.next(n, kind.word(), seq, &digests);
        let sql = "INSERT INTO links (n, writer, kind, seq, bytes, fixed, rest, hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(
            sql,
            params![n, self.database.writer, kind.word(), seq, bytes as i64, digests.fixed, digests.rest, hash],
        )
        .map(drop)
    }
}
