//! How files are cut into paragraphs.

use super::*;

fn cut(path: &str, text: &str) -> Vec<(Medium, String)> {
    let plain = |text: &str| text.replace('\u{2029}', "¶").split_whitespace().collect::<Vec<_>>().join(" ");
    paragraphs(path, text).iter().map(|paragraph| (paragraph.medium, plain(&paragraph.text))).collect()
}

fn of(medium: Medium, texts: &[&str]) -> Vec<(Medium, String)> {
    texts.iter().map(|text| (medium, (*text).to_owned())).collect()
}

#[test]
fn markdown_is_cut_at_its_blocks_and_keeps_its_source() {
    let text = "# A\nOne [b](https://c.example)\ntwo.\n- d\n  - e\n- f\n\n| g |\n|---|\n| h |\n| i |\n\n[j]: k\n";
    let blocks =
        ["# A", "One [b](https://c.example) two.", "- d", "- e", "- f", "| g | |---|", "| h |", "| i |", "[j]: k"];
    assert_eq!(cut("SKILL.md", text), of(Medium::Markdown, &blocks));
    assert_eq!(cut("SKILL.md", &text.replace('\n', "\r\n")), of(Medium::Markdown, &blocks));
}

#[test]
fn a_scripts_comments_and_strings_are_prose_and_the_rest_is_code() {
    let text = "# One and\n# two.\nx = {'a': \"it's \\\"b\\\"\"}\ny = 2\nprint(f'Three', z)  # Four\n";
    let prose = of(Medium::Script, &["One and two.¶a¶it's \\\"b\\\"", "Three¶ Four"]);
    assert_eq!(cut("a.py", text), [prose, of(Medium::Code, &["x = { : } ¶y = 2 ¶print(f , z) ¶"])].concat());
}

#[test]
fn a_file_of_nothing_but_tiny_paragraphs_is_read_as_one() {
    assert_eq!(paragraphs("a.md", &"a\n\n".repeat(1000)).len(), 1);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        cases: 1000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn no_letter_of_a_file_is_dropped(text in "([a-cé ]{1,9}|[-#*>|'\"`/\\\\:~\r\n\t]{1,3}|\n\n|```(py)?\n|<!--|-->|---\n|\\[a\\]: ){0,30}") {
        let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
        for path in ["a.md", "a.py"] {
            let kept: usize = paragraphs(path, &text).iter().map(|paragraph| letters(&paragraph.text)).sum();
            proptest::prop_assert_eq!(kept, letters(&text));
        }
    }
}
