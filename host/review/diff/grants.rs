//! Compares what a tool may reach: authority gained is `widening`, and authority given up is `compatible`.

use std::collections::{BTreeMap, BTreeSet};

use super::phrase::{code, list, quote, step};
use super::{Change, Risk, side_by_side};
use crate::contract::{Access, Grants, HttpRule, SecretUse};

pub(super) fn compare(tool: &str, old: &Grants, new: &Grants) -> Vec<Change> {
    let mut changes = Vec::new();
    for (mount, before, after) in side_by_side(&old.mounts, &new.mounts).filter(|(_, before, after)| before != after) {
        let ability = match (before, after) {
            (None, Some(Access::Read)) => "may now read",
            (None, _) => "may now read and write",
            (_, Some(Access::Write)) => "may now write to, and not only read,",
            (_, Some(Access::Read)) => "may now only read, and no longer write to,",
            (_, None) => "no longer has",
        };
        let risk = if after > before { Risk::Widening } else { Risk::Compatible };
        let summary = format!("{tool} {ability} the mount {}", code(mount));
        changes.push(Change::new(risk, format!("/grants/mounts{}", step(mount)), summary));
    }
    for name in old.env.symmetric_difference(&new.env) {
        let (risk, when) =
            if new.env.contains(name) { (Risk::Widening, "now") } else { (Risk::Compatible, "no longer") };
        let summary = format!("{tool} is {when} given the variable {}", code(name));
        changes.push(Change::new(risk, format!("/grants/env{}", step(name)), summary));
    }
    changes.extend(http(tool, &old.http, &new.http));
    changes
}

/// Compares HTTP rules by asking both versions about each rule's URL, the only places where a verdict can change. This
/// also catches a dropped rule whose requests now fall to a wider one, and so gain its secret.
fn http(tool: &str, old: &[HttpRule], new: &[HttpRule]) -> Vec<Change> {
    let mut methods: BTreeMap<(Risk, String, String), BTreeSet<&str>> = BTreeMap::new();
    for (stated, method) in old.iter().chain(new).flat_map(|rule| rule.methods.iter().map(move |method| (rule, method)))
    {
        let url = &stated.url;
        let (before, after) = (HttpRule::deciding(old, url, method), HttpRule::deciding(new, url, method));
        for (these, those, risk, when) in
            [(after, before, Risk::Widening, "now"), (before, after, Risk::Compatible, "no longer")]
        {
            let Some(rule) = these else { continue };
            let is_in_part = risk == Risk::Compatible
                && new.iter().any(|kept| stated.covers(&kept.url) && kept.methods.contains(method));
            let target =
                format!("{}{}", if is_in_part && those.is_none() { "all of " } else { "" }, code(url.as_str()));
            let mut note = |verb| methods.entry((risk, verb, target.clone())).or_default().insert(method);
            if those.is_none() {
                note(format!("may {when} send"));
            }
            if let Some(secret) = &rule.secret
                && those.is_none_or(|other| other.secret != rule.secret)
            {
                note(format!("{when} has {} added to its", secret_in(secret)));
            }
        }
    }
    let changes = methods.into_iter().map(|((risk, verb, target), methods)| {
        let methods = list(methods.into_iter().map(code), "and");
        Change::new(risk, "/grants/http", format!("{tool} {verb} {methods} requests to {target}"))
    });
    changes.collect()
}

fn secret_in(secret: &SecretUse) -> String {
    let prefix = if secret.prefix.is_empty() { String::new() } else { format!(", after {}", quote(&secret.prefix)) };
    format!("the secret {} (in the header {}{prefix})", code(&secret.name), code(&secret.header))
}
