//! Ranking skills by how well they fit a few words.

use std::collections::{BTreeSet, HashSet};

use super::FrontMatter;
use crate::contract::{SKILL_FILE, Skill};

/// What a word counts for in a skill's name, in its description, and in the start of its guide.
const WEIGHTS: [f64; 3] = [2.0, 1.0, 0.4];
const GUIDE_BYTES: usize = 3000;
/// A skill is found only if it scores this share of what the best one does.
const LEAST_SHARE: f64 = 0.4;
/// Words are compared by their first letters, so that "charts" finds "charting".
const STEM_CHARS: usize = 5;
const FILLERS: [&str; 12] = ["a", "an", "and", "for", "from", "in", "my", "of", "on", "the", "to", "with"];

/// The skills that fit a query, best first.
pub(crate) fn search<'a>(skills: &'a [Skill], query: &str) -> Vec<&'a Skill> {
    let wanted: BTreeSet<String> = stems(query).into_iter().filter(|stem| !FILLERS.contains(&stem.as_str())).collect();
    let texts: Vec<[HashSet<String>; 3]> = skills.iter().map(texts).collect();
    let mut scores = vec![0.0; skills.len()];
    for stem in &wanted {
        let weight = |texts: &[HashSet<String>; 3]| texts.iter().position(|it| it.contains(stem)).map(|at| WEIGHTS[at]);
        let weights: Vec<Option<f64>> = texts.iter().map(weight).collect();
        // A word that few skills have says more.
        let rarity = (1.0 + skills.len() as f64 / weights.iter().flatten().count().max(1) as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight.unwrap_or(0.0) * rarity);
    }
    let least = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max) * LEAST_SHARE;
    let mut found: Vec<(&Skill, f64)> = skills.iter().zip(scores).filter(|(_, score)| *score >= least).collect();
    found.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.name.len().cmp(&b.0.name.len())));
    found.into_iter().map(|(skill, _)| skill).collect()
}

/// A skill's words, in the order of [`WEIGHTS`].
fn texts(skill: &Skill) -> [HashSet<String>; 3] {
    let guide = skill.files.get(SKILL_FILE).map_or(&[][..], |file| &file.0[..file.0.len().min(GUIDE_BYTES)]);
    let front = FrontMatter::of(skill);
    [&skill.name, front.description().unwrap_or_default(), &String::from_utf8_lossy(guide)].map(stems)
}

fn stems(text: &str) -> HashSet<String> {
    // Chinese and Japanese have no spaces, so each of their characters is a word.
    let is_ideograph = |c: char| matches!(c, '\u{3040}'..='\u{9fff}');
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() || is_ideograph(c)).filter(|word| !word.is_empty());
    let stem = |word: &str| {
        let singular = word.strip_suffix('s').filter(|rest| rest.len() > 2).unwrap_or(word);
        let is_number = word.contains(|c: char| c.is_ascii_digit());
        singular.chars().take(if is_number { usize::MAX } else { STEM_CHARS }).collect()
    };
    words.map(stem).chain(text.chars().filter(|c| is_ideograph(*c)).map(String::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::SkillFile;

    fn found(query: &str) -> Vec<String> {
        let skill = |(name, description, guide): (&str, &str, &str)| {
            let main = SkillFile(format!("---\ndescription: {description}\n---\n{guide}").into());
            Skill { name: name.into(), files: [(SKILL_FILE.into(), main)].into() }
        };
        let skills = [
            ("slides", "Makes a deck, with charts from a PDF.", ""),
            ("pdf", "Makes and reads a PDF.", "As Acrobat does."),
            ("write-a-letter", "Makes mail. 写邮件", ""),
        ];
        search(&skills.map(skill), query).iter().map(|skill| skill.name.clone()).collect()
    }

    #[test]
    fn a_name_outranks_a_description_and_a_rare_word_a_common_one() {
        assert_eq!(found("a PDF"), ["pdf", "slides"]);
        assert_eq!(found("make charting"), ["slides"]);
    }

    #[test]
    fn a_word_is_found_in_the_guide_and_in_a_script_without_spaces() {
        assert_eq!([found("acrobat"), found("邮件"), found("video")].concat(), ["pdf", "write-a-letter"]);
    }
}
