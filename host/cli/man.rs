//! `man`: manual pages, made from the same text as `--help`.

use std::fs;
use std::path::PathBuf;

use clap::{Args, Command, CommandFactory};
use serde_json::json;

use super::args::Cli;
use super::shell::Reply;
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::os::files::{self, Readers};

#[derive(Args)]
pub(super) struct Man {
    /// The command whose page it is, such as `token create` [default: toolpen itself]
    command: Vec<String>,
    /// Write that page, and one for each command under it, into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub(super) fn man(args: &Man) -> Result<Reply> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let command = args.command.iter().try_fold(&root, |command, word| {
        command.find_subcommand(word).ok_or_else(|| {
            let advice = text::suggest(word, command.get_subcommands().map(Command::get_name));
            Error::usage(Code::Usage, format!("`{}` has no command `{word}`; {advice}", command.get_name()))
        })
    })?;
    let Some(folder) = &args.output else {
        let (name, page) = render(command)?;
        return Ok(Reply::new(json!({"name": name, "page": page}), page.trim_end()));
    };
    fs::create_dir_all(folder).cannot("create", folder)?;
    let (mut names, mut pending) = (Vec::new(), vec![command]);
    while let Some(command) = pending.pop() {
        let (name, page) = render(command)?;
        files::write(&folder.join(&name), page.as_bytes(), Readers::Anyone)?;
        names.push(name);
        pending.extend(command.get_subcommands());
    }
    names.sort();
    let said = format!("Wrote {} to {}.", text::count(names.len(), "page"), folder.display());
    Ok(Reply::new(json!({"folder": folder.display().to_string(), "files": names}), said))
}

/// A page's file name, and its roff.
fn render(command: &Command) -> Result<(String, String)> {
    // With no date, the title line's later fields would each move up by one.
    let man = clap_mangen::Man::new(command.clone()).date(" ").source(concat!("toolpen ", env!("CARGO_PKG_VERSION")));
    let (name, mut page) = (man.get_filename(), Vec::new());
    man.render(&mut page).cannot("write", &name)?;
    Ok((name, String::from_utf8_lossy(&page).into_owned()))
}
