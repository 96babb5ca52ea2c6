//! The comparison on public data: the JSON Schema Test Suite, and real tools and their histories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::super::{Risk, Version, compare};
use super::soundness::check_witness;
use super::{is_proven, listing};

fn files(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(&std::env::var("TOOLPEN_TEST_DATA").unwrap()).join(folder);
    let mut files: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn read(file: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

#[test]
#[ignore = "needs the JSON Schema Test Suite in $TOOLPEN_TEST_DATA/json-schema-suite"]
fn no_two_schemas_of_the_test_suite_that_differ_are_below_widening() {
    let mut witnessed = 0;
    for (draft, uri) in [
        ("draft7", "http://json-schema.org/draft-07/schema#"),
        ("draft2020-12", "https://json-schema.org/draft/2020-12/schema"),
    ] {
        let groups =
            files(&format!("json-schema-suite/{draft}")).into_iter().flat_map(|file| read(&file).as_array().cloned());
        let groups: Vec<Value> = groups.flatten().collect();
        let instances: Vec<&Value> =
            groups.iter().flat_map(|group| group["tests"].as_array().unwrap()).map(|test| &test["data"]).collect();
        let judged = groups.iter().filter_map(|group| {
            let mut schema = group["schema"].clone();
            schema.as_object_mut().map(|members| members.entry("$schema").or_insert(uri.into()));
            // Schemas that refer to other documents do not compile.
            let validator = jsonschema::validator_for(&schema).ok()?;
            Some((schema, instances.iter().map(|instance| validator.is_valid(instance)).collect::<Vec<bool>>()))
        });
        let judged: Vec<_> = judged.collect();
        let against_all = |(wide, passes): &(Value, Vec<bool>)| {
            let witnesses = judged.iter().filter_map(|(narrow, also_passes)| {
                Some((narrow, instances[(0..instances.len()).find(|index| passes[*index] && !also_passes[*index])?]))
            });
            witnesses.inspect(|(narrow, instance)| check_witness(wide, narrow, instance)).count()
        };
        // On one core this takes minutes.
        witnessed += thread::scope(|scope| {
            let workers = judged.chunks(32).map(|some| scope.spawn(|| some.iter().map(against_all).sum::<usize>()));
            Vec::from_iter(workers).into_iter().map(|worker| worker.join().unwrap()).sum::<usize>()
        });
    }
    println!("{witnessed} ordered pairs differ on an instance");
    assert!(witnessed > 100_000);
}

#[test]
#[ignore = "needs the real pairs of versions in $TOOLPEN_TEST_DATA/changes"]
fn under_one_real_change_in_twenty_ends_in_cannot_prove() {
    let lines: String = files("changes").iter().map(|file| std::fs::read_to_string(file).unwrap() + "\n").collect();
    let pairs = lines.lines().filter(|line| !line.is_empty()).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let pairs: Vec<_> = pairs.map(|pair| (listing(pair["old"].clone()), listing(pair["new"].clone()))).collect();
    let start = Instant::now();
    let reports: Vec<_> = pairs.iter().map(|(old, new)| compare(old, new)).collect();
    let elapsed = start.elapsed();
    let mut risks = BTreeMap::new();
    for report in &reports {
        *risks.entry(report.risk()).or_insert(0) += 1;
        report.changes.iter().for_each(|change| println!("{:11} {}", change.risk, change.summary));
        println!();
    }
    let unproven = reports.iter().filter(|report| !is_proven(report)).count();
    println!("{} pairs in {elapsed:.2?}, {unproven} with a change that cannot be proved: {risks:?}", pairs.len());
    assert!(pairs.len() >= 691 && unproven * 20 < pairs.len());
}

#[test]
#[ignore = "needs the real tool listings in $TOOLPEN_TEST_DATA/tools"]
fn a_real_tool_is_unchanged_by_moving_its_schema_behind_a_ref() {
    let (mut moved, mut unproven) = (0, 0);
    for file in files("tools") {
        for tool in read(&file)["tools"].as_array().unwrap() {
            let old =
                Version::from_listing(&json!([tool])).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            let mut new = old.clone();
            let Some(schema) = new.tools[0].listing.get_mut("inputSchema").and_then(Value::as_object_mut) else {
                continue;
            };
            let mut root: Value =
                ["$schema", "$defs", "definitions"].into_iter().filter_map(|key| schema.remove_entry(key)).collect();
            root["$defs"]["moved"] = serde_json::from_str(
                &json!(schema).to_string().replace("\"#/properties/", "\"#/$defs/moved/properties/"),
            )
            .unwrap();
            root["$ref"] = "#/$defs/moved".into();
            new.tools[0].listing["inputSchema"] = root;
            let report = compare(&old, &new);
            assert!(report.risk() == Risk::None || !is_proven(&report), "{}: {report:#?}", file.display());
            moved += 1;
            unproven += usize::from(!is_proven(&report));
        }
    }
    println!("{moved} tools, {unproven} not proved the same");
    assert!(unproven * 100 < moved);
}
