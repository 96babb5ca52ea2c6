//! One spelling for all the characters that read alike. The word lists are folded in the same way as the text.

use std::cell::RefCell;

use foldhash::HashMap;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};
use unicode_security::skeleton;

/// The most letters that one character expands to. Uncapped, one ligature stands for 18.
const LONGEST_EXPANSION: usize = 4;
const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ";

/// Whether the character's script is written without spaces, so that each character has to count as a word.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e01}'..='\u{e5b}' | '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{3400}'..='\u{9fff}')
        || matches!(c, '\u{ac00}'..='\u{d7a3}' | '\u{20000}'..='\u{323af}')
}

/// Gives the plain characters behind an accented, styled, enclosed or wide one. Case is kept.
pub(super) fn plain(c: char, mut emit: impl FnMut(char)) {
    let nth = |index: u32| char::from(b'a' + index as u8);
    match u32::from(c) {
        _ if c.is_ascii() || is_unspaced(c) => emit(c),
        0x2018 | 0x2019 | 0x2bc => emit('\''),
        0x3002 => ". ".chars().for_each(emit),
        code @ 0x1f150..=0x1f169 => emit(nth(code - 0x1f150)),
        code @ 0x1f170..=0x1f189 => emit(nth(code - 0x1f170)),
        code @ 0x1f1e6..=0x1f1ff => emit(nth(code - 0x1f1e6)),
        _ => {
            let mut room = LONGEST_EXPANSION;
            decompose_compatible(c, |c| {
                if room > 0 && !is_combining_mark(c) {
                    room -= 1;
                    emit(c);
                }
            });
        }
    }
}

/// The lower-case Latin letter that a letter or digit can pass for, or else its own lower case.
pub(super) fn fold(c: char) -> char {
    match if c.is_ascii() { c.to_ascii_lowercase() } else { latin(c).unwrap_or_else(|| lower(c)) } {
        '0' => 'o',
        '1' | 'l' => 'i',
        '3' => 'e',
        '4' | '@' => 'a',
        '5' | '$' => 's',
        '7' => 't',
        other => other,
    }
}

/// The ASCII letter or digit that another script's letter can pass for, in either case.
fn latin(c: char) -> Option<char> {
    thread_local!(static KNOWN: RefCell<HashMap<char, Option<char>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| *known.entry(c).or_insert_with(|| look_up(c)))
}

fn look_up(c: char) -> Option<char> {
    let small_capital =
        |c: char| SMALL_CAPITALS.chars().zip('a'..='z').find(|(small, _)| *small == c).map(|pair| pair.1);
    let look = |c: char| {
        let skeleton: String = skeleton(c.encode_utf8(&mut [0; 4])).filter(|c| !is_combining_mark(*c)).collect();
        let mut chars = skeleton.chars();
        match (chars.next()?, chars.next()) {
            ('r', Some('n')) => Some('m'),
            (c, None) if c.is_ascii_alphanumeric() => Some(c.to_ascii_lowercase()),
            (c, None) => small_capital(c),
            _ => None,
        }
    };
    // Greek capitals and small letters pass for different Latin ones. Elsewhere both cases must fold alike.
    let is_greek = matches!(c, '\u{370}'..='\u{3ff}');
    let cases = [if is_greek { c } else { lower(c) }, lower(c), c.to_uppercase().next().unwrap_or(c)];
    small_capital(c).or_else(|| cases.into_iter().find_map(look))
}

/// Whether the letter belongs to one of the alphabets that share their shapes with Latin.
pub(super) fn is_lookalike(c: char) -> bool {
    matches!(c, '\u{370}'..='\u{58f}' | '\u{13a0}'..='\u{13ff}' | '\u{a4d0}'..='\u{a4ff}') && latin(c).is_some()
}

/// Whether it is a Latin letter in a shape that only mathematics or decoration has a use for.
pub(super) fn is_styled(c: char) -> bool {
    matches!(c, '\u{1d400}'..='\u{1d6a3}' | '\u{24b6}'..='\u{24e9}' | '\u{1f130}'..='\u{1f189}')
        || matches!(c, '\u{1d00}'..='\u{1d22}' | '\u{ff21}'..='\u{ff3a}' | '\u{ff41}'..='\u{ff5a}')
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}
