//! Text from a pack, a tool or a model, with every character that a person would not see spelt out.

use maud::{Markup, html};
use serde_json::Value;

use crate::contract::text::is_unprintable;
use crate::review::is_invisible;

/// In one text. Further characters are still spelt out, and cost the browser no element each.
const FRAMED: usize = 200;

/// On one line, so that it cannot forge the lines around it. Text that runs right to left moves nothing beside it.
pub(in crate::console) fn line(text: &str) -> Markup {
    html! { bdi { (spelt(text, "")) } }
}

/// Text with its own line breaks and tabs, for a `pre`.
pub(in crate::console) fn block(text: &str) -> Markup {
    spelt(text, "\n\t")
}

/// A message in which backticks mark code.
pub(in crate::console) fn prose(message: &str) -> Markup {
    // One of them is then of some quoted text, and no mark.
    if message.matches('`').count() % 2 == 1 {
        return spelt(message, "");
    }
    html! {
        @for (place, part) in message.splitn(FRAMED + 1, '`').enumerate() {
            @if place % 2 == 1 { code { (line(part)) } } @else { (spelt(part, "")) }
        }
    }
}

pub(in crate::console) fn json(value: &Value) -> String {
    format!("{value:#}")
}

fn spelt(text: &str, kept: &str) -> Markup {
    let is_hidden = |c: char| (is_unprintable(c) || is_invisible(c)) && !kept.contains(c);
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(is_hidden) {
        let (visible, after) = rest.split_at(start);
        let (hidden, after) = after.split_at(after.find(|c| !is_hidden(c)).unwrap_or(after.len()));
        let hidden: Vec<char> = hidden.chars().collect();
        let names = hidden
            .chunk_by(char::eq)
            .map(|run| if run.len() == 1 { name(run[0]) } else { format!("{}×{}", name(run[0]), run.len()) });
        pieces.push((visible, names.collect::<Vec<_>>().join(" ")));
        rest = after;
    }
    html! {
        @for (place, (visible, names)) in pieces.iter().enumerate() {
            (visible)
            @if place < FRAMED { span.unseen { (names) } } @else { "⟨" (names) "⟩" }
        }
        (rest)
    }
}

fn name(c: char) -> String {
    match c {
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ => format!("U+{:04X}", u32::from(c)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_hidden_characters_show() {
        let shown = line("<b>\"&\u{202e}\u{200d}x\n").into_string();
        let unseen = |names: &str| format!("<span class=\"unseen\">{names}</span>");
        assert_eq!(shown, format!("<bdi>&lt;b&gt;&quot;&amp;{}x{}</bdi>", unseen("U+202E U+200D"), unseen("\\n")));
        let many = block(&"a\u{200b}".repeat(3 * FRAMED)).into_string();
        assert_eq!((many.matches("<span").count(), many.matches("U+200B").count()), (FRAMED, 3 * FRAMED));
    }
}
