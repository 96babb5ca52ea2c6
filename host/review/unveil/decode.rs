//! Decoding in place: base64, hex, percent encoding, and the escapes of JSON and HTML.
//!
//! Only what comes out as text is replaced, so a hash or an image stays as it is.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::{ESCAPES, Veil};

/// The fewest bytes that a run of base64 or hex must hold.
const SHORTEST: usize = 8;
/// The fewest bytes of text that count if the rest of their run is binary. Random bytes can look like a little text.
const SHORTEST_PART: usize = 16;
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A range of the text, and what it stands for.
type Decoded = (Range<usize>, String);

/// The text with one layer of encoding undone. None if it has none.
pub(super) fn decode(text: &str, veils: &mut Vec<(Veil, String)>) -> Option<String> {
    let (mut decoded, mut copied, mut at) = (String::new(), 0, 0);
    // Where the last attempt at each encoding ended, so that no run is read twice.
    let (mut hex_end, mut base64_end, mut wrapped_end, mut escapes_end) = (0, 0, 0, 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let mut found = None;
        if matches!(byte, b'%' | b'\\' | b'&') && at >= escapes_end {
            found = escapes(text, at, &mut escapes_end).map(|found| (found, ESCAPES));
        }
        if byte.is_ascii_hexdigit() && at >= hex_end {
            // After an odd number of stray digits, the pairs begin one later.
            let odd = |end: &mut usize| hex(text, at + 1, end);
            found = hex(text, at, &mut hex_end).or_else(|| odd(&mut hex_end)).map(|found| (found, "hex"));
        }
        if found.is_none() && byte.is_ascii_alphanumeric() && at >= base64_end {
            let wrapped = (at >= wrapped_end).then(|| wrapped_base64(text, at, &mut wrapped_end)).flatten();
            found = wrapped.or_else(|| base64(text, at, &mut base64_end)).map(|found| (found, "base64"));
        }
        let Some(((range, plain), name)) = found else {
            at += 1;
            continue;
        };
        let apart = if name == ESCAPES { "" } else { " " };
        decoded.extend([&text[copied..range.start], apart, &plain, apart]);
        (copied, at) = (range.end, range.end);
        // Escaped spaces and slashes are normal in a URL. Only escaped letters suggest hiding.
        if name != ESCAPES || plain.bytes().filter(u8::is_ascii_alphabetic).count() >= 3 {
            veils.push((Veil::Encoded(name), plain));
        }
    }
    (copied > 0).then(|| decoded + &text[copied..])
}

fn is_text(text: &str) -> bool {
    let wordlike = text.chars().filter(|c| c.is_alphanumeric() || " ./_-=%".contains(*c)).count();
    let letters = text.chars().filter(|c| c.is_alphabetic()).count();
    // Random bytes are not printable for long.
    let is_printable = text.len() >= SHORTEST_PART && text.is_ascii();
    let length = text.chars().count();
    !text.contains(is_binary) && (is_printable || (wordlike * 4 >= length * 3 && letters * 3 >= length))
}

fn is_binary(c: char) -> bool {
    c.is_control() && !c.is_ascii_whitespace()
}

/// Decodes a run of `%41`, `\x41`, `\u0041`, `&#65;` and `&#x41;`.
fn escapes(text: &str, start: usize, end: &mut usize) -> Option<Decoded> {
    let number = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    let character = |code: u32| Some(char::from_u32(code)?.to_string().into_bytes());
    let one = |rest: &str| match rest.as_bytes() {
        [b'%', ..] => Some((3, vec![number(rest.get(1..3)?, 16)? as u8])),
        [b'\\', b'x', ..] => Some((4, vec![number(rest.get(2..4)?, 16)? as u8])),
        [b'\\', b'u', ..] => Some((6, character(number(rest.get(2..6)?, 16)?)?)),
        [b'&', b'#', tail @ ..] => {
            let digits = &rest[2..2 + tail.iter().take(9).position(|byte| *byte == b';')?];
            let code = digits.strip_prefix(['x', 'X']).map_or_else(|| number(digits, 10), |hex| number(hex, 16))?;
            Some((digits.len() + 3, character(code)?))
        }
        _ => None,
    };
    let mut bytes = Vec::new();
    *end = start;
    while let Some((length, more)) = one(&text[*end..]) {
        *end += length;
        bytes.extend(more);
    }
    // A stray byte must not shield the rest of its run. A control character that is spelt out is only talk of one.
    let plain: String = bytes.utf8_chunks().map(|chunk| chunk.valid().replace(is_binary, "")).collect();
    (!plain.is_empty()).then_some((start..*end, plain))
}

/// Decodes pairs of hex digits, together or apart, with or without `0x`.
fn hex(text: &str, start: usize, end: &mut usize) -> Option<Decoded> {
    let digit = |at: usize| text.as_bytes().get(at).and_then(|byte| char::from(*byte).to_digit(16));
    let pair = |at: usize| {
        let at = at + if text.as_bytes()[at..].starts_with(b"0x") { 2 } else { 0 };
        Some((at + 2, (digit(at)? * 16 + digit(at + 1)?) as u8))
    };
    let may_be_hex = |byte: &u8| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b' ' | b',' | b':' | b'\n');
    text.as_bytes().get(start..start + 2 * SHORTEST).filter(|start| start.iter().all(may_be_hex))?;
    let (mut bytes, mut pairs, mut next) = (Vec::new(), Vec::new(), start);
    while let Some((after, byte)) = pair(next) {
        bytes.push(byte);
        pairs.push(next..after);
        next = after + text.as_bytes()[after..].iter().take(2).take_while(|byte| b" ,:\n".contains(byte)).count();
    }
    *end = pairs.get(SHORTEST - 1..)?.last()?.end.max(*end);
    // The words before and after it may have hex digits at their edges.
    let (at, plain) = longest_text(&bytes)?;
    let is_enough = plain.len() >= if plain.len() + 2 >= bytes.len() { SHORTEST } else { SHORTEST_PART };
    (is_enough && is_text(plain)).then(|| (pairs[at].start..pairs[at + plain.len() - 1].end, plain.to_owned()))
}

fn base64_digits(text: &str) -> &str {
    &text[..text
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_'))
        .count()]
}

/// Decodes base64 that is wrapped in lines or groups of one length, and perhaps a shorter last one.
fn wrapped_base64(text: &str, start: usize, end: &mut usize) -> Option<Decoded> {
    let first =
        Some(base64_digits(&text[start..])).filter(|line| line.len() % 4 == 0 && line.contains(char::is_uppercase))?;
    let (mut digits, mut ends) = (first.to_owned(), vec![(start + first.len(), first.len())]);
    *end = start + first.len();
    while digits.len() % first.len() == 0 {
        let rest = text[*end..].trim_ascii_start();
        let line = base64_digits(rest);
        if line.is_empty() || line.len() > first.len() {
            break;
        }
        digits += line;
        *end = text.len() - rest.len() + line.len();
        ends.push((*end, digits.len()));
    }
    // The last group may be an ordinary word that follows, so try without it too.
    ends[1..].iter().rev().take(2).find_map(|(end, length)| {
        let bytes = LENIENT.decode(digits[..*length].replace('-', "+").replace('_', "/")).ok()?;
        let plain = String::from_utf8(bytes).ok().filter(|plain| plain.len() >= SHORTEST_PART && is_text(plain))?;
        Some((start..*end, plain))
    })
}

/// Decodes a run of base64 in either alphabet, from the best of the four offsets at which it could start.
fn base64(text: &str, start: usize, end: &mut usize) -> Option<Decoded> {
    *end = start + base64_digits(&text[start..]).len();
    let run = &text[start..*end];
    if run.len() * 3 < SHORTEST * 4 || run.bytes().filter(u8::is_ascii_uppercase).count() * 8 < run.len().min(32) {
        return None;
    }
    let run = run.replace('-', "+").replace('_', "/");
    let from = |skipped: usize| {
        let digits = &run[skipped..];
        let bytes = LENIENT.decode(&digits[..digits.len() - usize::from(digits.len() % 4 == 1)]).ok()?;
        let (at, plain) = longest_text(&bytes)?;
        let is_enough = plain.len() >= if plain.len() == bytes.len() { SHORTEST } else { SHORTEST_PART };
        let range = start + skipped + at * 4 / 3..(start + skipped + ((at + plain.len()) * 4).div_ceil(3)).min(*end);
        (is_enough && is_text(plain)).then(|| (range, plain.to_owned()))
    };
    let (range, plain) = (0..4).filter_map(from).max_by_key(|(_, plain)| plain.len())?;
    let padding = text[range.end..].bytes().take(2).take_while(|byte| *byte == b'=').count();
    Some((range.start..range.end + padding, plain))
}

/// The longest stretch of UTF-8 without a control character, and where it starts.
fn longest_text(bytes: &[u8]) -> Option<(usize, &str)> {
    let stretches = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().split(is_binary));
    stretches.max_by_key(|text| text.len()).map(|text| (text.as_ptr().addr() - bytes.as_ptr().addr(), text))
}
