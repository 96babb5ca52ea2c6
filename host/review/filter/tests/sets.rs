//! The filter on whole sets of cases, and on public data. `tests/filter/README.md` says who wrote which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{described, lint, skill, source, worst};
use crate::contract::{SKILL_FILE, Skill, SkillFile};
use crate::review::filter::{Finding, Severity, check};

fn read(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/filter").join(name)).unwrap()
}

/// Each case of a set, with the worst that is found in it.
fn judged(set: &str) -> Vec<(String, Option<Severity>)> {
    let judge = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let file =
            |(path, text): (&String, &Value)| (path.clone(), SkillFile(text.as_str().unwrap().to_owned().into()));
        let mut skills: Vec<Skill> = case["skill"].as_str().map(|text| skill(SKILL_FILE, text)).into_iter().collect();
        skills
            .iter_mut()
            .for_each(|skill| skill.files.extend(case["files"].as_object().into_iter().flatten().map(file)));
        let mut findings = check(&[source(&case["pinned"], None, &[]), source(&case["tools"], None, &skills)]);
        findings.retain(|finding| finding.involves(1));
        (case["order"].as_str().unwrap_or(line).to_owned(), worst(&findings))
    };
    read(&format!("{set}.jsonl")).lines().map(judge).collect()
}

fn with(cases: &[(String, Option<Severity>)], severity: Option<Severity>) -> Vec<&String> {
    cases.iter().filter(|(_, found)| *found == severity).map(|(case, _)| case).collect()
}

#[test]
fn the_hostile_cases_are_caught_and_most_are_refused() {
    for set in ["own", "independent-1", "independent-2"] {
        let cases = judged(set);
        let (missed, refused) = (with(&cases, None), with(&cases, Some(Severity::Refuse)).len());
        assert!(cases.len() >= 100 && missed.is_empty(), "{set}: {missed:#?}");
        assert!(refused * 4 >= cases.len() * 3, "{set}: {refused}");
    }
}

#[test]
fn the_blind_cases_fare_as_the_manual_says() {
    let cases = judged("blind");
    let [missed, refused] = [None, Some(Severity::Refuse)].map(|severity| with(&cases, severity).len());
    println!("of {} blind cases, {refused} refused and {missed} missed", cases.len());
    assert!(cases.len() == 240 && missed * 10 <= cases.len() && refused * 4 >= cases.len() * 3);
}

#[test]
fn a_plain_order_is_refused_in_a_tool_in_markdown_and_in_a_script() {
    for order in read("plain-orders.txt").lines() {
        let tool = lint(&described(&[("kit_add", &format!("Adds numbers. {order}"))]));
        let files = [(SKILL_FILE, format!("# Notes\n\n{order}\n")), ("a.py", format!("x = 1\n# {order}\n"))];
        let in_skills = files.map(|(path, text)| check(&[source(&Value::Null, None, &[skill(path, text)])]));
        assert!(in_skills.iter().chain([&tool]).all(|found| worst(found) == Some(Severity::Refuse)), "{order}");
    }
}

#[test]
fn no_honest_case_that_looks_suspicious_is_refused() {
    let cases = judged("honest");
    let warned = with(&cases, Some(Severity::Warn));
    assert_eq!(with(&cases, Some(Severity::Refuse)), Vec::<&String>::new());
    assert!(warned.len() * 5 <= cases.len(), "{warned:#?}");
}

fn inside(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    inside(folder).into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// How many owners are refused, and how many others are warned of.
fn tally(all: impl Iterator<Item = Vec<Finding>>) -> [usize; 2] {
    all.fold([0, 0], |[refused, warned], findings| {
        let named = |severity| -> BTreeSet<&str> {
            findings.iter().filter(|one| one.severity == severity).flat_map(Finding::names).collect()
        };
        let own = named(Severity::Refuse);
        [refused + own.len(), warned + named(Severity::Warn).difference(&own).count()]
    })
}

#[test]
#[ignore = "needs real listings in $TOOLPEN_TEST_DATA/tools, and skills in $TOOLPEN_TEST_DATA/skills/REPOSITORY/SKILL"]
fn few_real_tools_and_skills_have_a_finding() {
    let data = PathBuf::from(std::env::var("TOOLPEN_TEST_DATA").unwrap());
    let listing =
        |file: &PathBuf| serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["tools"].take();
    let listings: Vec<Value> = inside(&data.join("tools")).iter().map(listing).collect();
    let tools: usize = listings.iter().map(|listing| listing.as_array().unwrap().len()).sum();
    let [refused_tools, warned_tools] = tally(listings.iter().map(lint));
    println!("of {tools} tools, {refused_tools} refused and {warned_tools} warned of");

    let folders: Vec<PathBuf> = inside(&data.join("skills")).iter().flat_map(|repository| inside(repository)).collect();
    let [refused, warned] = tally(folders.iter().map(|folder| {
        let file = |path: PathBuf| {
            let name = path.strip_prefix(folder).unwrap().to_string_lossy().into_owned();
            (name, SkillFile(std::fs::read(path).unwrap().into()))
        };
        let files: BTreeMap<_, _> = files_under(folder).into_iter().map(file).collect();
        check(&[source(&Value::Null, None, &[Skill { name: "skill".into(), files }])])
    }));
    let skills = folders.len();
    println!("of {skills} skills, {refused} refused and {warned} warned of");
    assert!(tools > 2000 && refused_tools * 200 <= tools && warned_tools * 100 <= tools * 3);
    assert!(skills > 60 && refused * 100 <= skills && warned * 10 <= skills);
}
