//! The part of `.git` that a server with the grant for git may write: a repository's data, and nothing that git runs
//! or obeys.
//!
//! It is a list of what is allowed, since git finds commands and settings in many places: `config`, `hooks`,
//! `commondir`, `modules`, `worktrees`, `info`, and the script of a rebase.

/// Splits a path at its first `.git`, into that folder's own path and what lies below it.
pub(in crate::scratch) fn split(path: &str) -> Option<(&str, &str)> {
    let start = if path.starts_with(".git/") { 0 } else { path.find("/.git/")? + 1 };
    Some((&path[..start + 4], &path[start + 5..]))
}

/// Whether a path is a `HEAD` outside `.git`. Git may take its folder for a repository, and obey a `config` there.
pub(in crate::scratch) fn is_stray_head(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("head")) && split(path).is_none()
}

/// Whether a folded path below `.git` holds a repository's data.
pub(super) fn is_data(path: &str) -> bool {
    let path = path.strip_suffix(".lock").or(path.strip_suffix(".new")).unwrap_or(path);
    match path.split_once('/').unwrap_or((path, "")) {
        // `alternates` would make git read objects from anywhere.
        ("objects", rest) => rest.split('/').next() != Some("info"),
        ("refs" | "logs" | "reftable", _) => true,
        ("head" | "packed-refs" | "auto_merge" | "merge_mode" | "commit_editmsg", "") => true,
        // GitPython makes its temporary indexes here.
        (name, "") => {
            ["_head", "_msg"].iter().any(|end| name.ends_with(end))
                || ["index", "sharedindex.", "tmp"].iter().any(|start| name.starts_with(start))
        }
        _ => false,
    }
}
