//! Screens and JSON shapes. Text from elsewhere is put on one line or indented, so that it cannot forge ours.

pub(super) mod call;
pub(super) mod evidence;
pub(super) mod finding;
pub(super) mod observed;
pub(super) mod pack;
pub(super) mod run;
pub(super) mod server;
pub(super) mod skills;

use crate::contract::text;

/// How many items of a list a screen shows. `--json` has the rest.
pub(super) const LISTED: usize = 40;

pub(super) fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = std::iter::once(head.map(str::to_owned))
        .chain(rows.map(|row| row.map(|cell| text::one_line(&cell).into_owned())))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A heading and its items, or nothing if there are none.
pub(super) fn section(heading: &str, items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    let lines: String = items.iter().take(LISTED).map(|item| format!("\n  {}", text::one_line(item))).collect();
    if items.is_empty() { lines } else { format!("\n{heading}:{lines}{}\n", more(items.len())) }
}

pub(super) fn more(total: usize) -> String {
    if total > LISTED { format!("\n  and {} more, which --json lists", total - LISTED) } else { String::new() }
}

pub(super) fn indent(lines: &str, spaces: usize) -> String {
    lines
        .lines()
        .map(|line| format!("{:width$}{line}", "", width = if line.is_empty() { 0 } else { spaces }))
        .collect::<Vec<_>>()
        .join("\n")
}
