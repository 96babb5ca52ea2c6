//! Resolving and installing with npm.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use url::Url;

use super::bench::{Bench, CACHE, Tool};
use super::command::{Request, unpinnable};
use crate::confine::Route;
use crate::contract::confinement::{Archives, HostGrant};
use crate::contract::{Result, has_userinfo, json, text};

pub(super) const PROGRAMS: &str = "node_modules/.bin";
const LOCK: &str = "package-lock.json";

/// Without a registry's address in the lock, a clone can use its own mirror, and any address in it is another source's.
const SETTINGS: [(&str, &str); 5] = [
    ("npm_config_omit_lockfile_registry_resolved", "true"),
    ("npm_config_cache", CACHE),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
    ("npm_config_update_notifier", "false"),
];

/// The program to run, and the lock.
pub(super) fn resolve(bench: &Bench, request: &Request) -> Result<(String, String)> {
    let (npm, registries) = find()?;
    bench.write("package.json", r#"{"name": "server"}"#)?;
    let mut arguments =
        vec!["install", "--package-lock-only", "--lockfile-version=3", "--ignore-scripts", "--save-exact"];
    arguments.extend(request.packages.iter().map(String::as_str));
    bench.run(&npm, &arguments, Route::Registry(Some(registries)))?;
    let lock = parse(&bench.read(LOCK)?)?;
    let program = request.program.clone().map_or_else(|| program_of(&lock, &request.packages[0]), Ok)?;
    Ok((program, lock.to_string()))
}

/// Gives a warning if a package's install script has failed, which many servers work without.
pub(super) fn install(bench: &Bench, lock: &str) -> Result<Option<String>> {
    let ((npm, registries), parsed) = (find()?, parse(lock)?);
    bench.write(
        "package.json",
        &json!({"name": "server", "dependencies": parsed["packages"][""]["dependencies"]}).to_string(),
    )?;
    bench.write(LOCK, lock)?;
    bench.run(&npm, &["ci", "--ignore-scripts"], Route::Registry(Some(registries)))?;
    let with_scripts = packages(&parsed).filter(|(_, package)| package["hasInstallScript"] == true);
    let with_scripts: Vec<&str> = with_scripts.map(|(name, _)| name).collect();
    let has_failed = !with_scripts.is_empty() && bench.run(&npm.offline(), &["rebuild"], Route::Nowhere).is_err();
    Ok(has_failed.then(|| {
        format!(
            "an install script of {} has failed. They run without a network, so that they fetch no code that is not \
             pinned. If the server needs one, install it yourself and pin that program",
            text::cut(&with_scripts.join(", "), 200)
        )
    }))
}

pub(super) fn archives(lock: &str) -> Result<Archives> {
    let mut archives = Archives::new();
    // A bundled package lies within another's archive.
    let is_bundled = |package: &Value| package["inBundle"] == true && package["resolved"].is_null();
    for (name, package) in packages(&parse(lock)?).filter(|(_, package)| !is_bundled(package)) {
        let version = package["version"].as_str().filter(|version| semver::Version::parse(version).is_ok());
        let (Some(version), Some(digests), Value::Null) =
            (version, package["integrity"].as_str(), &package["resolved"])
        else {
            return Err(unpinnable(format!("`{}` comes from no registry, or has no digest", text::cut(name, 200))));
        };
        archives.entry(format!("{name}@{version}")).or_default().extend(digests.split(' ').map(str::to_owned));
    }
    Ok(archives)
}

fn parse(lock: &str) -> Result<Value> {
    let lock =
        json::parse(lock.as_bytes()).ok().filter(|lock| lock["lockfileVersion"] == 3 && lock["packages"].is_object());
    lock.ok_or_else(|| unpinnable("npm's lock file cannot be read. It needs npm 9 or later"))
}

/// Each package of a lock, under its own name.
fn packages(lock: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = lock["packages"].as_object().into_iter().flatten().filter(|(place, _)| !place.is_empty());
    all.map(|(place, package)| {
        (package["name"].as_str().or(place.rsplit("node_modules/").next()).unwrap_or_default(), package)
    })
}

/// As npx chooses it: the package's only program, or else the one that has the package's name.
fn program_of(lock: &Value, wanted: &str) -> Result<String> {
    let name = wanted.rsplit_once('@').map(|(name, _)| name).filter(|name| !name.is_empty()).unwrap_or(wanted);
    let programs = lock["packages"][format!("node_modules/{name}")]["bin"].as_object().cloned().unwrap_or_default();
    let is_only = programs.values().all(|script| Some(script) == programs.values().next());
    let mut fitting = programs.keys().filter(|program| is_only || name.rsplit('/').next() == Some(program));
    fitting.next().cloned().ok_or_else(|| {
        unpinnable(format!("`{name}` has no one program. Name it, as in `npx --package {name} PROGRAM`"))
    })
}

/// npm, with the operator's registries and certificates but none of their credentials, and those registries' hosts.
fn find() -> Result<(Tool, BTreeSet<HostGrant>)> {
    let (mut npm, mut hosts) = (Tool::find("npm")?, BTreeSet::new());
    let settings = json::parse(npm.ask(&["config", "list", "--json"])?.as_bytes()).unwrap_or_default();
    for (key, value) in settings.as_object().into_iter().flatten() {
        let url = value.as_str().and_then(|text| Url::parse(text).ok()).filter(|url| !has_userinfo(url));
        if let Some(url) = url.filter(|_| key == "registry" || (key.starts_with('@') && key.ends_with(":registry"))) {
            hosts.extend(url.host().map(|host| HostGrant::allowing(&host.to_owned(), url.port())));
            npm.env.push((format!("npm_config_{key}"), url.to_string()));
        }
    }
    if !npm.env.iter().any(|(name, _)| name == "npm_config_registry") {
        return Err(unpinnable("the address of npm's registry holds a credential, which an installer is not given"));
    }
    settings["cafile"].as_str().inspect(|file| npm.name_file("npm_config_cafile", file));
    npm.env.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    Ok((npm, hosts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_with_a_package_from_elsewhere_or_without_a_digest_is_refused() {
        let lock = |package: Value| json!({"lockfileVersion": 3, "packages": {"": {}, "node_modules/a/node_modules/@b/c": package}});
        let listed = archives(&lock(json!({"version": "1.0.0", "integrity": "sha512-x"})).to_string()).unwrap();
        assert_eq!(json!(listed), json!({"@b/c@1.0.0": ["sha512-x"]}));
        for package in [
            json!({"version": "1.0.0"}),
            json!({"version": "1.0.0", "inBundle": true, "resolved": "https://a.example/c.tgz"}),
            json!({"version": "1.0.0", "integrity": "sha512-x", "resolved": "https://a.example/c.tgz"}),
            json!({"version": "https://a.example/c.tgz", "integrity": "sha512-x"}),
        ] {
            assert!(archives(&lock(package).to_string()).is_err());
        }
    }
}
