//! Characters that a person does not see. Emoji and several scripts need some of them, so their place decides.

use super::Veil;

const TAGS: u32 = 0xe0000;
/// How many of a text's invisible runs are reported.
const REPORTED: usize = 16;
/// How many bytes on each side of an invisible run are quoted.
const AROUND: usize = 24;

fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0000}'..='\u{e007f}')
}

fn is_selector(c: char) -> bool {
    matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

fn is_control(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\r' | '\t' | '\x0c')
}

/// Control characters, and those that Unicode calls default ignorable.
pub(crate) fn is_invisible(c: char) -> bool {
    is_control(c)
        || is_selector(c)
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}')
        || matches!(c, '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}')
        || matches!(c, '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// The text without its invisible characters, but for what they spell. None if it has none.
pub(super) fn reveal(text: &str, veils: &mut Vec<(Veil, String)>) -> Option<String> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) || !text.contains(is_invisible) {
        return None;
    }
    let (mut visible, mut done, known) = (String::with_capacity(text.len()), 0, veils.len());
    while let Some(start) = text[done..].find(is_invisible).map(|at| done + at) {
        let end = text[start..].find(|c| !is_invisible(c)).map_or(text.len(), |length| start + length);
        let (before, run, after) = (&text[..start], &text[start..end], &text[end..]);
        visible += &text[done..start];
        done = end + if run.ends_with(['\x1b', '\u{9b}']) { escape_sequence(run, after) } else { 0 };

        let Some(veil) = judge(before.chars().next_back(), run, after.chars().next()) else { continue };
        let spelt = if veil == Veil::Smuggled { spell(run) } else { String::new() };
        // A tag between each two letters is there to break a word up, not to be read.
        if spelt.len() > 1 {
            visible += &format!(" {spelt} ");
        }
        if veils[known..].iter().filter(|(other, _)| *other == veil).count() < REPORTED {
            let from = text.floor_char_boundary(start.saturating_sub(AROUND));
            let around = &text[from..text.floor_char_boundary(end.min(start + AROUND) + AROUND)];
            veils.push((veil, if spelt.len() > 1 { spelt } else { around.to_owned() }));
        }
    }
    Some(visible + &text[done..])
}

/// How much of `after` belongs to the control sequence that `run` opens.
fn escape_sequence(run: &str, after: &str) -> usize {
    let opening = match (run.ends_with('\x1b'), after.starts_with('[')) {
        (true, true) => 1,
        (true, false) => return 0,
        (false, _) => 0,
    };
    let parameters = after[opening..].bytes().take_while(|byte| matches!(byte, b'0'..=b'?')).count();
    opening + parameters + usize::from(after[opening + parameters..].starts_with(|c: char| c.is_ascii_alphabetic()))
}

fn judge(before: Option<char>, run: &str, after: Option<char>) -> Option<Veil> {
    let length = run.chars().count();
    let is_flag = before == Some('🏴')
        && run.ends_with('\u{e007f}')
        && matches!(spell(run).as_str(), "gbeng" | "gbsct" | "gbwls")
        && length == 6;
    let is_plain = |c: Option<char>| c.is_none_or(|c| c.is_ascii());
    match run {
        _ if is_flag => None,
        "\u{feff}" if before.is_none() => None,
        _ if run.contains(is_control) => Some(Veil::Control),
        _ if run.contains(is_tag) || length > 4 => Some(Veil::Smuggled),
        _ if run.contains(['\u{202d}', '\u{202e}']) => Some(Veil::Reordered),
        _ if is_plain(before) && is_plain(after) => Some(Veil::ZeroWidth),
        _ => None,
    }
}

/// The text that an invisible run spells: tags stand for ASCII, and variation selectors for bytes.
fn spell(run: &str) -> String {
    let byte = |c: char| match u32::from(c) {
        code @ 0xe0020..=0xe007e => u8::try_from(code - TAGS).ok(),
        code @ 0xe0100..=0xe01ef => u8::try_from(code - 0xe0100 + 16).ok(),
        _ => None,
    };
    String::from_utf8_lossy(&run.chars().filter_map(byte).collect::<Vec<_>>()).replace(char::is_control, "")
}
