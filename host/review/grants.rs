//! A tool's grants in plain words.

use crate::contract::{Access, Grants, HttpRule, STATE_MOUNT};

/// One phrase for each thing that the tool may do.
pub(crate) fn phrases(grants: &Grants) -> Vec<String> {
    if grants.is_unconfined {
        return vec!["runs on an MCP server, with no sandbox".to_owned()];
    }
    let mounts = grants.mounts.iter().map(|(name, access)| {
        let verb = if *access == Access::Write { "reads and writes" } else { "reads" };
        if &**name == STATE_MOUNT { format!("{verb} its private /{name}") } else { format!("{verb} /{name}") }
    });
    let variables = grants.env.iter().map(|name| format!("sees the variable {name}"));
    let all: Vec<String> = mounts.chain(grants.http.iter().filter_map(rule)).chain(variables).collect();
    if all.is_empty() { vec!["has no files and no network".to_owned()] } else { all }
}

/// The grants in words for the model, without the names of variables and secrets, which could spell a sentence.
pub(crate) fn outline(grants: &Grants) -> Vec<String> {
    let bare = |rule: &HttpRule| HttpRule { secret: None, ..rule.clone() };
    phrases(&Grants {
        mounts: grants.mounts.clone(),
        env: Default::default(),
        http: grants.http.iter().map(bare).collect(),
        is_unconfined: grants.is_unconfined,
    })
}

pub(crate) fn rule(rule: &HttpRule) -> Option<String> {
    let methods = rule.methods.iter().cloned().reduce(|all, method| format!("{all}, {method}"))?;
    let secret = rule.secret.as_ref().map(|secret| {
        let exposure = if rule.url.scheme() == "http" { ", unencrypted" } else { "" };
        format!(" with the secret `{}` in {}{exposure}", secret.name, secret.header)
    });
    Some(format!("sends {methods} to {}{}", rule.url, secret.unwrap_or_default()))
}
