//! What common servers need in a sandbox, and their commands do not show.

use zeroize::Zeroizing;

use crate::confine::HOME;
use crate::contract::confinement::Confinement;
use crate::upstream::Snapshot;

/// Servers that write beside their own code, which is read-only here, unless a variable names another file. Each has
/// its package's name, that variable, and the file's name in the private home.
const DATA_FILES: [(&str, &str, &str); 1] = [("server-memory", "MEMORY_FILE_PATH", "memory.jsonl")];

/// The variables that name a file which this command's server writes, each with the file's name by default.
pub(super) fn data_files(words: &[String]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_it = |package: &str| words.iter().any(|word| word.contains(package));
    DATA_FILES.into_iter().filter(move |(package, ..)| is_it(package)).map(|(_, variable, file)| (variable, file))
}

/// Puts those files in the private home, unless the settings say otherwise.
pub(super) fn variables(words: &[String]) -> impl Iterator<Item = (String, Zeroizing<String>)> {
    data_files(words).map(|(variable, file)| (variable.to_owned(), format!("{HOME}/{file}").into()))
}

/// A sentence on each grant that the server's tools seem to need, and that it lacks.
pub(crate) fn advice(snapshot: &Snapshot, confinement: &Confinement) -> Vec<String> {
    let again = format!("toolpen pin --server {}", snapshot.name());
    let is_git = snapshot
        .tools()
        .iter()
        .any(|tool| ["git_commit", "git_add"].iter().any(|end| tool.contract.name.ends_with(end)));
    let reaches_out = |tool: &serde_json::Value| {
        tool["annotations"]["openWorldHint"] == true || tool["inputSchema"]["properties"].get("url").is_some()
    };
    let git = (is_git && !confinement.git).then(|| {
        format!(
            "`.git` is read-only, so it can show a repository but not stage, commit or switch branches. `{again} --git` \
             allows that to this server alone, and its hooks and config stay read-only"
        )
    });
    let network = (confinement.hosts.is_empty() && snapshot.listed().iter().any(reaches_out)).then(|| {
        format!(
            "its tools seem to need a network, and it has none: `{again} --net HOST`, or `--net '*'` for any public one"
        )
    });
    git.into_iter().chain(network).collect()
}
