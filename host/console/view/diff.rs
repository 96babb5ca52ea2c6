//! One page of a call's or a run's diff.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{Tone, badge, block, code, count, list, number, pager};
use crate::console::link::Fields;
use crate::review::patch::{Kind, Line, Page, Shown};

/// How many folders the summary of a diff on several pages lists.
const FOLDERS: usize = 12;

/// `path` is the address of the page that shows it.
pub(in crate::console) fn diff(page: &Page, path: &str) -> Markup {
    let is_whole = page.next.is_none() && page.from == Default::default();
    let at = |from: &dyn std::fmt::Display| format!("{}#changes", Fields::default().with("from", from).on(path));
    let pages = || {
        pager([
            ("First page", (page.from != Default::default()).then(|| at(&""))),
            ("Next page", page.next.map(|next| at(&next))),
        ])
    };
    html! {
        p.muted {
            (kinds(page.totals.iter().map(|((_, kind), count)| (*kind, *count)))) ". "
            a href={ (path) "/changes.patch" } { "Download the patch" }
        }
        @if !is_whole {
            div.note.wait {
                p {
                    strong { "This is one page of a long diff: " }
                    @if page.files.is_empty() { "it begins past the last file" } @else {
                        "files " (number(page.from.file + 1)) " to " (number(page.from.file + page.files.len())) " of " (number(page.total()))
                    }
                    ". A decision covers all of it."
                }
                (folders(page))
                form.filters action={ (path) "#changes" } {
                    label { span { "File number" } input type="number" name="from" min="1" max=(page.total()) required; }
                    button { "Go" }
                }
            }
            (pages())
        }
        @for (place, shown) in page.files.iter().enumerate() { (file(shown, place == 0 && page.from.line > 0)) }
        (pages())
    }
}

fn kinds(counts: impl Iterator<Item = (Kind, usize)>) -> String {
    let mut sums = BTreeMap::<Kind, usize>::new();
    counts.for_each(|(kind, count)| *sums.entry(kind).or_default() += count);
    sums.iter().map(|(kind, sum)| format!("{} {kind}", count(*sum, "path"))).collect::<Vec<_>>().join(", ")
}

/// The smallest first: one odd file among thousands is what a reader must not miss.
fn folders(page: &Page) -> Markup {
    let mut folders = BTreeMap::<&str, Vec<(Kind, usize)>>::new();
    page.totals.iter().for_each(|((folder, kind), count)| folders.entry(folder).or_default().push((*kind, *count)));
    let mut folders: Vec<_> = folders.into_iter().collect();
    folders.sort_by_key(|(_, counts)| counts.iter().map(|(_, count)| count).sum::<usize>());
    let others = folders.split_off(folders.len().min(FOLDERS));
    let named = folders.into_iter().map(|(folder, counts)| {
        html! { @if folder.is_empty() { "At the top" } @else { (code(&format!("{folder}/"))) } ": " (kinds(counts.into_iter())) }
    });
    let rest = (!others.is_empty())
        .then(|| html! { (count(others.len(), "other folder")) ": " (kinds(others.iter().flat_map(|(_, counts)| counts.clone()))) });
    list(named.chain(rest).collect::<Vec<_>>().into_iter())
}

fn file(Shown { name, kind, lines }: &Shown, is_continued: bool) -> Markup {
    let tone = match kind {
        Kind::Added => Tone::Good,
        Kind::Deleted => Tone::Bad,
        Kind::Changed | Kind::Renamed => Tone::Info,
    };
    html! {
        div.file {
            h3 { (badge(tone, kind.word())) " " (code(name)) @if is_continued { span.muted { " continued" } } }
            @for Line { sign, old, new, text, is_continued } in lines {
                @match sign {
                    None => div.about { (block(text)) },
                    Some(sign) => div.row.added[*sign == '+'].removed[*sign == '-'] data-old=[old] data-new=[new] {
                        span { @if *is_continued { "↳" } @else { (sign) } (block(text)) }
                    },
                }
            }
        }
    }
}
