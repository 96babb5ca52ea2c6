//! The YAML at the head of a `SKILL.md`: parsed strictly if it is valid, and otherwise key by key.

use serde_json::{Map, Value};

use crate::contract::limits::{MAX_FRONT_MATTER_BYTES, MAX_NAME_CHARS, Unit};
use crate::contract::{SKILL_FILE, Skill, SkillFile, json, text};

#[derive(Default)]
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct FrontMatter {
    pub(crate) fields: Map<String, Value>,
    /// Why it was not read as YAML.
    pub(super) problem: Option<String>,
    /// It has escapes or tags, so a field may say what the file does not show.
    pub(crate) is_encoded: bool,
}

impl FrontMatter {
    pub(crate) fn of(skill: &Skill) -> Self {
        let text = skill.files.get(SKILL_FILE).map(|SkillFile(bytes)| {
            text::decode(bytes.to_vec()).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
        });
        Self::parse(&text.unwrap_or_default())
    }

    fn parse(markdown: &str) -> Self {
        let without = |problem: String| Self { problem: Some(problem), ..Self::default() };
        let Some(yaml) = fenced(markdown) else { return without("has no front matter between `---` lines".into()) };
        if yaml.len() > MAX_FRONT_MATTER_BYTES {
            return without(format!("has over {} of front matter", Unit::Bytes.show(MAX_FRONT_MATTER_BYTES as u64)));
        }
        let (fields, problem) = match strict(&yaml) {
            Ok(fields) => (fields, None),
            Err(problem) => {
                let problem = text::cut(problem.lines().next().unwrap_or_default(), 200);
                (
                    loose(&yaml),
                    Some(format!("has front matter that is not valid YAML ({problem}), which some agents reject")),
                )
            }
        };
        Self { fields, problem, is_encoded: yaml.contains(['\\', '!']) }
    }

    /// Its name, if that is one that Agent Skills allows.
    pub(crate) fn name(&self) -> Option<&str> {
        let is_letter = |c: char| c.is_ascii_digit() || (c.is_alphabetic() && !c.is_uppercase());
        self.fields.get("name")?.as_str().filter(|name| {
            name.chars().count() <= MAX_NAME_CHARS
                && name.split('-').all(|word| !word.is_empty() && word.chars().all(is_letter))
        })
    }

    pub(crate) fn description(&self) -> Option<&str> {
        self.fields.get("description")?.as_str().filter(|text| !text.trim().is_empty())
    }
}

fn fenced(markdown: &str) -> Option<String> {
    let mut lines = markdown.trim_start().lines();
    lines.next().filter(|line| line.trim_end() == "---")?;
    let end = lines.clone().position(|line| matches!(line.trim_end(), "---" | "..."))?;
    Some(lines.take(end).flat_map(|line| [line, "\n"]).collect())
}

fn strict(yaml: &str) -> Result<Map<String, Value>, String> {
    // Aliases let a few lines spell a great deal, so what they repeat is bounded too.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 1000 },
    };
    match serde_saphyr::from_str_with_options(yaml, options).map_err(|error| error.to_string())? {
        large if json::size(&large) > 2 * MAX_FRONT_MATTER_BYTES as u64 => Err("it expands too far".into()),
        Value::Object(fields) => Ok(fields),
        _ => Err("it is no mapping".into()),
    }
}

/// Each top-level `key: value` by itself. The usual fault is an unquoted `: ` in a description, which is kept as text.
fn loose(yaml: &str) -> Map<String, Value> {
    let lines: Vec<&str> = yaml.lines().collect();
    let entries = lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t', '-']));
    let field = |entry: &[&str]| {
        strict(&(entry.join("\n") + "\n")).ok().filter(|_| !entry.concat().contains('*')).or_else(|| {
            let (key, first) = entry[0].split_once(':').filter(|(key, _)| !key.contains([' ', '#']))?;
            let words = [first].into_iter().chain(entry[1..].iter().copied()).flat_map(str::split_whitespace);
            Some(Map::from_iter([(key.to_owned(), words.collect::<Vec<_>>().join(" ").into())]))
        })
    };
    entries.filter_map(field).flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn loose_front_matter_keeps_its_fields() {
        let read = |yaml: &str| FrontMatter::parse(&format!("\n---\n{yaml}\n--- \nText.\n"));
        let tidy = read("name: a-b\ndescription: >\n  One\n  two.\nmetadata: {on: yes, n: 1}");
        assert_eq!(
            json!(tidy.fields),
            json!({"name": "a-b", "description": "One two.\n", "metadata": {"on": "yes", "n": 1}})
        );
        assert_eq!(tidy.problem, None);

        let untidy = read("name: a\ndescription: Use when: it rains\n  or snows\ntags:\n- x\n- z");
        assert_eq!(
            json!(untidy.fields),
            json!({"name": "a", "description": "Use when: it rains or snows", "tags": ["x", "z"]})
        );
        assert!(untidy.problem.unwrap().contains("not valid YAML"));
        assert!(FrontMatter::parse("---\nname: a\n").problem.unwrap().contains("no front matter"));
        let long = read(&format!("name: a\n#{}", "x".repeat(MAX_FRONT_MATTER_BYTES)));
        assert!(long.fields.is_empty() && long.problem.unwrap().contains("over 64 KiB"));
        for name in ["My Skill", "a--b", "-a", "a/b", "''", "A"] {
            assert_eq!(read(&format!("name: {name}")).name(), None, "{name}");
        }
    }

    #[test]
    fn aliases_cannot_blow_front_matter_up() {
        let levels: String =
            (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
        let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(30_000), "*a,".repeat(50));
        for yaml in [format!("a0: &a0 x\n{levels}"), long] {
            let read = FrontMatter::parse(&format!("---\n{yaml}---\n"));
            assert!(read.problem.is_some() && json::size(&read.fields.into()) <= 2 * MAX_FRONT_MATTER_BYTES as u64);
        }
    }
}
