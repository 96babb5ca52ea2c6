//! Mutated front matter.

use super::{FrontMatter, warnings};
use crate::contract::limits::MAX_FRONT_MATTER_BYTES;
use crate::contract::{Descriptions, SKILL_FILE, Skill, SkillFile, is_skill_name, json, text};
use crate::fuzz::run;
use crate::review::render::Served;

const SEEDS: [&str; 2] = [
    "---\nname: sort-notes\ndescription: >\n  Sorts the\n  notes.\nmetadata: &m {a: [1, 0.5], \"b\\u00e9\": ~}\nhooks: *m\n---\n\
     See [a](a%20b.md#c) and ```[b](../d)```.\n",
    "\n---\nname: sort\ndescription: Use when: it rains\n  or snows\ntags:\n- 'x'\n- !!str z\n...\n",
];

fn skill(bytes: impl Into<Vec<u8>>) -> Skill {
    Skill { name: "sort".into(), files: [(SKILL_FILE.into(), SkillFile(bytes.into().into()))].into() }
}

#[test]
fn front_matter_is_bounded_and_the_same_however_its_file_was_saved() {
    let words = "---\n|\n...\n|: |- |? |&m |*m|<<: *m\n|!!binary |!x |[|]|{|}|>-|#|%YAML 1.2\n|name: |.nan|.inf|1e999|\
                 0x|99999999999999999999|\\x|\\ud800|\n  |](|%ff";
    run(1000, words, &SEEDS, |input| {
        let (front, said) = (FrontMatter::of(&skill(input)), warnings(&skill(input)));
        assert!(json::size(&front.fields.clone().into()) <= 2 * MAX_FRONT_MATTER_BYTES as u64 + 6 * input.len() as u64);
        assert!(front.name().is_none_or(is_skill_name));
        let is_listed = Served::new("a", &skill(input), Descriptions::Quoted).entry.is_some();
        assert!(is_listed || said.iter().any(|said| said.contains("leaves it out")), "{said:?}");
        if let Ok(plain) = text::decode(input.into()) {
            let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
            for saved in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()] {
                assert_eq!(FrontMatter::of(&skill(saved)).fields, front.fields);
            }
        }
        front.problem.is_none()
    });
}
