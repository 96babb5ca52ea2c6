//! The `glob` tool.

use crate::host::Kind;
use crate::page::{FULL, Page};
use crate::pattern::Pattern;
use crate::walk::Walk;
use crate::{Place, Result, lookalike};

pub fn glob(folder: &Place, pattern: &str) -> Result<String> {
    let folder = &lookalike::find(folder)?;
    let pattern = Pattern::new(folder, pattern)?;
    let mut walk = Walk::new(folder, |place| pattern.may_match_in(place))?;
    let mut page = Page::default();
    let complete = walk
        .by_ref()
        .filter(|entry| entry.kind != Kind::Folder && pattern.matches(&entry.place))
        .all(|entry| page.push(&entry.place.to_string()));
    if !complete {
        page.note(format!("{FULL}. For the rest, narrow path or pattern."));
    }
    Ok(walk.conclude(page, "No file matches"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Fixture;

    fn found(path: &str, pattern: &str) -> Result<String> {
        let fixture = Fixture::new(&["a.rs", "src/b.rs", "src/c.md", "src/x/d.rs", "dir.rs/"]);
        glob(&fixture.at(path), pattern)
    }

    #[test]
    fn a_pattern_with_no_slash_matches_file_names_at_any_depth() {
        assert_eq!(found(".", "*.rs").unwrap(), "a.rs\nsrc/b.rs\nsrc/x/d.rs\n");
    }

    #[test]
    fn a_pattern_with_a_slash_matches_below_the_folder() {
        assert_eq!(found(".", "./*.rs").unwrap(), "a.rs\n");
        assert_eq!(found(".", "src/*.{rs,md}").unwrap(), "src/b.rs\nsrc/c.md\n");
        assert_eq!(found(".", "src/x/**").unwrap(), "src/x/d.rs\n");
        assert_eq!(found("src", "x/d.rs").unwrap(), "src/x/d.rs\n");
    }

    #[test]
    fn a_leading_bang_inverts_a_pattern() {
        assert_eq!(found(".", "!*.rs").unwrap(), "src/c.md\n");
        assert_eq!(found("src", "!y/*").unwrap().lines().count(), 3);
    }

    #[test]
    fn brackets_and_braces_match_themselves() {
        let names =
            ["[lang]", "[...slug]", "[[...all]]", "(group)", "{x}", "{{name}}", "{a,b}", "[post-id]", "[id=int]"];
        for name in names.into_iter().chain(["(.)[id]", "[a]-[b]", "[!x]", "[]", "{}", "${x}", "Film [1080p]"]) {
            let path = format!("app/{name}/{name}.tsx");
            let fixture = Fixture::new(&[&path, "app/other/page.tsx"]);
            for pattern in [&path, &format!("app/{name}/**"), &format!("**/{name}/*.[jt]s{{x,}}"), &format!("{name}.*")]
            {
                assert_eq!(glob(&fixture.at("."), pattern).unwrap(), format!("{path}\n"), "{pattern}");
            }
            assert_eq!(glob(&fixture.at("."), &format!("!{{lib,app/{name}}}/**")).unwrap(), "app/other/page.tsx\n");
        }
    }

    #[test]
    fn a_class_keeps_its_meaning_and_an_escape_takes_it_away() {
        let fixture = Fixture::new(&["[ab]", "]", "a", "c"]);
        let found = |pattern| glob(&fixture.at("."), pattern).unwrap();
        assert_eq!(
            ["[ab]", r"\[ab\]", "[[]ab]", "[]c]", "[!]a]"].map(found),
            ["[ab]\na\n", "[ab]\n", "[ab]\n", "]\nc\n", "c\n"]
        );
    }

    #[test]
    fn no_match_is_an_answer_and_a_bad_pattern_an_error() {
        assert_eq!(found(".", "*.py").unwrap(), "[No file matches.]\n");
        assert!(found(".", "[a").unwrap_err().contains("unclosed"));
        assert!(found(".", "/src/*").unwrap_err().contains("as path"));
    }
}
