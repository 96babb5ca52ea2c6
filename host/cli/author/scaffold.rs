//! `new`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use crate::author::{self, Lang, Scaffold};
use crate::cli::shell::Reply;
use crate::contract::{PackName, Result, text};

#[derive(Args)]
pub(crate) struct New {
    /// The folder to write, which may exist already
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The language of the tools
    #[arg(long)]
    lang: Lang,
    /// The pack's name, in lower-case letters and digits [default: from the folder's]
    #[arg(long)]
    name: Option<PackName>,
}

pub(crate) fn new(args: &New) -> Result<Reply> {
    let Scaffold { name, files, commands } = author::scaffold(&args.folder, args.lang, args.name.clone())?;
    let next: Vec<String> = enter(&args.folder).into_iter().chain(commands.into_iter().map(Into::into)).collect();
    let shown = args.folder.display().to_string();
    let steps: String = next.iter().map(|command| format!("\n  {}", text::one_line(command))).collect();
    let text =
        format!("Wrote the pack `{name}` in {}. Its tools are in {}. Next:\n{steps}", text::one_line(&shown), files[0]);
    Ok(Reply::new(json!({"name": name, "lang": args.lang, "path": shown, "files": files, "next": next}), text))
}

/// The command that enters the folder, unless it is the current one.
fn enter(folder: &Path) -> Option<String> {
    if folder == Path::new(".") {
        return None;
    }
    let path = folder.to_string_lossy();
    let prefix = if path.starts_with('-') { "./" } else { "" };
    Some(format!("cd {prefix}{}", shlex::try_quote(&path).ok()?))
}
