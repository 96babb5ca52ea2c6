//! Ranking skills by how well their names and descriptions fit a few words.

/// A word in a skill's name counts this many times as much as one in its description.
const NAME_WEIGHT: f64 = 3.0;
/// Words are compared by their first letters, so that "charts" finds "charting".
const STEM_CHARS: usize = 5;

/// The places of the skills that have any of the query's words, best first. Each skill is its name and description.
pub(crate) fn search(skills: &[(&str, &str)], query: &str) -> Vec<usize> {
    let mut wanted = stems(query);
    wanted.sort();
    wanted.dedup();
    let texts: Vec<_> = skills.iter().map(|(name, description)| (stems(name), stems(description))).collect();
    let mut scores = vec![0.0; skills.len()];
    for stem in &wanted {
        let weight = |(name, description): &(Vec<String>, Vec<String>)| match name.contains(stem) {
            true => NAME_WEIGHT,
            false => f64::from(description.contains(stem)),
        };
        let weights: Vec<f64> = texts.iter().map(weight).collect();
        // A word that few skills have says more.
        let rarity =
            (1.0 + skills.len() as f64 / weights.iter().filter(|weight| **weight > 0.0).count().max(1) as f64).ln();
        scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * rarity);
    }
    let mut found: Vec<usize> = (0..skills.len()).filter(|at| scores[*at] > 0.0).collect();
    found.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]).then(texts[*a].0.len().cmp(&texts[*b].0.len())));
    found
}

fn stems(text: &str) -> Vec<String> {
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

    #[test]
    fn a_name_outranks_a_description_and_a_rare_word_a_common_one() {
        let skills = [
            ("slides", "Makes a deck, with charts from a PDF."),
            ("pdf", "Makes and reads a PDF."),
            ("mail", "Makes a letter. 写邮件"),
        ];
        assert_eq!(search(&skills, "PDFs"), [1, 0]);
        assert_eq!(search(&skills, "make charting")[0], 0);
        assert_eq!(search(&skills, "邮件"), [2]);
        assert_eq!(search(&skills, "video"), [0; 0]);
    }
}
