//! An incident, whole, as JSON and as CSV.

use serde::Serialize;

use crate::contract::{Code, Error, Fate, Result, text};
use crate::records::BlastRadius;

/// The report of `toolpen revoke`, and whether its subject is in fact revoked, by itself or by its key.
pub(super) fn json(report: &BlastRadius) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Export<'a> {
        subject: &'a str,
        is_revoked: bool,
        report: &'a BlastRadius,
    }
    let is_revoked = report.revocation.is_some();
    serde_json::to_vec_pretty(&Export { subject: &report.revoked, is_revoked, report }).map_err(unwritten)
}

/// One row for each call, each run that was only shown it, each file, each host, and each note on what
/// those may lack.
pub(super) fn csv(radius: &BlastRadius) -> Result<Vec<u8>> {
    // Excel takes a file for UTF-8 only by its mark. Where `;` parts the cells, only quotes keep one whole.
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from("\u{feff}"));
    let mut row = |cells: [&str; 9]| table.write_record(cells.map(inert)).map_err(unwritten);
    row(["kind", "name", "when", "tool", "outcome", "client", "run", "host", "fate"])?;
    for call in &radius.calls {
        let (id, when) = (call.id.to_string(), String::from(call.started));
        let fate = call.fate.map_or("", Fate::word);
        row(["call", &id, &when, &call.tool, call.outcome.word(), &call.client, &call.run, &call.host, fate])?;
    }
    for run in &radius.only_shown {
        row(["shown", "", &String::from(run.since), "", "", &run.client, &run.run, "", ""])?;
    }
    for (kind, names) in [("file", &radius.files), ("host", &radius.hosts)] {
        names.iter().try_for_each(|name| row([kind, name, "", "", "", "", "", "", ""]))?;
    }
    radius.caveats().iter().try_for_each(|note| row(["note", note, "", "", "", "", "", "", ""]))?;
    table.into_inner().map_err(unwritten)
}

/// A cell that no spreadsheet takes for a formula, whichever of the usual characters it parts cells by.
fn inert(cell: &str) -> String {
    let (mut safe, mut is_at_start) = (String::with_capacity(cell.len()), true);
    for c in text::one_line(cell).chars() {
        if is_at_start && "=+-@＝＋－＠".contains(c) {
            safe.push('\'');
        }
        is_at_start = matches!(c, ',' | ';') || (is_at_start && (c.is_whitespace() || c == '"'));
        safe.push(c);
    }
    safe
}

fn unwritten(error: impl std::fmt::Display) -> Error {
    Error::environment(Code::Internal, format!("the export cannot be written: {error}"))
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn no_cell_can_begin_a_formula() {
        for (cell, safe) in [
            ("=1+1", "'=1+1"),
            ("  @SUM(A1)", "  '@SUM(A1)"),
            ("\t=1", "\\t=1"),
            ("a\r\n-2", "a\\r\\n-2"),
            ("＝1", "'＝1"),
            ("a;\"+1", "a;\"'+1"),
            ("12-abc", "12-abc"),
        ] {
            assert_eq!(inert(cell), safe);
        }
    }
}
