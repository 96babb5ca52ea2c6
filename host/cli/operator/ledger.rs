//! The ledger as a whole: `verify --ledger`, `ledger move` and `ledger export`.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::folder;
use crate::api::{Host, Options, Sharing};
use crate::cli::shell::{Reply, Shell, escaped, lenient, read_input};
use crate::cli::{progress, view};
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Error, IoContext, Result, text};
use crate::ledger::Head;

#[derive(Args)]
pub(crate) struct Verify {
    /// Check the ledger's hash chains instead, and print their heads
    #[arg(long)]
    ledger: bool,
    /// Also check against the heads in what `verify --ledger` printed earlier, as text or as JSON. Only this shows a
    /// cut tail
    #[arg(long, value_name = "FILE", requires = "ledger")]
    heads: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Ledger {
    /// Copy this host's records into the PostgreSQL ledger that is set. After an interruption, run it again
    Move,
    /// Print every record, as JSON Lines
    Export,
}

async fn host(shell: &Shell, only_reads: bool) -> Result<Host> {
    shell.open_aside(&shell.root()?, Options { sharing: Sharing::Passive, only_reads, ..lenient() }).await
}

pub(crate) async fn verify(shell: &Shell, args: &Verify) -> Result<Reply> {
    if !args.ledger {
        return folder::verify(&shell.reader(Host::options()).await?);
    }
    let (saved, host) = (args.heads.as_deref().map_or(Ok(Vec::new()), read_heads)?, host(shell, true).await?);
    let mut audit = progress::during("Checking the ledger", |_| host.records.audit(&saved))?;
    audit.warnings.extend(host.operator.hashes_only()?);
    let heads =
        audit.heads.iter().map(|Head { writer, host, link, hash }| format!("head {writer} {link} {hash} {host}"));
    let findings = audit.findings.iter().take(view::LISTED).map(|finding| format!("FAILED {}", finding.text));
    let warnings = audit.warnings.iter().map(|warning| format!("warning: {warning}"));
    let faults = audit.findings.len() as u64 + audit.unlisted;
    let pruned =
        if audit.pruned > 0 { format!(", and {} pruned", text::count(audit.pruned, "link")) } else { String::new() };
    let sum = format!(
        "{} in {} checked{pruned}; {}.",
        text::count(audit.records, "record"),
        text::count(audit.heads.len(), "chain"),
        if faults == 0 { "all are whole".to_owned() } else { text::count(faults, "fault") }
    );
    let lines: Vec<String> =
        heads.chain(findings).chain(warnings).chain([sum]).map(|line| text::one_line(&line).into_owned()).collect();
    Ok(Reply::new(&audit, lines.join("\n")).failed_if(faults > 0))
}

fn read_heads(file: &Path) -> Result<Vec<Head>> {
    let source = read_input(file, MAX_TEXT_FILE_BYTES)?;
    let bad = |problem: String| {
        Error::usage(Code::BadFile, format!("{problem}: give what `toolpen verify --ledger` printed"))
            .about(file.display())
    };
    let of_line = |(number, line): (usize, &str)| {
        let mut words = line.split_whitespace().skip(1);
        let mut head = || {
            Some(Head {
                writer: words.next()?.into(),
                link: words.next()?.parse().ok()?,
                hash: words.next()?.parse().ok()?,
                host: String::new(),
            })
        };
        head().ok_or_else(|| bad(format!("line {number} is not `head WRITER LINK HASH`")))
    };
    let heads: Vec<Head> = if source.trim_start().starts_with('{') {
        let heads =
            serde_json::from_str::<Value>(&source).and_then(|mut json| serde_json::from_value(json["heads"].take()));
        heads.map_err(|error| bad(format!("its `heads` cannot be read ({error})")))?
    } else {
        let lines = (1..).zip(source.lines()).filter(|(_, line)| line.split_whitespace().next() == Some("head"));
        lines.map(of_line).collect::<Result<_>>()?
    };
    // An empty file would pass for a check.
    if heads.is_empty() { Err(bad("it holds no head".into())) } else { Ok(heads) }
}

pub(crate) async fn run(shell: &Shell, command: Ledger) -> Result<Reply> {
    let host = host(shell, matches!(command, Ledger::Export)).await?;
    match command {
        Ledger::Move => {
            let span = Cell::new(None);
            let fleet = progress::during("Moving the ledger", |bar| {
                host.operator.move_ledger(&|done, total| {
                    span.set(Some((span.get().map_or(done, |(start, _)| start), done)));
                    bar.steps(done, total);
                })
            })?;
            let (start, links) = span.get().unwrap_or_default();
            let text = format!(
                "{fleet} has this host's whole chain, of {}. This sent {}.",
                text::count(links, "link"),
                text::count(links.saturating_sub(start), "link")
            );
            Ok(Reply::new(
                json!({"ledger": fleet, "writer": host.session.writer(), "links": links, "sent": links.saturating_sub(start)}),
                text,
            ))
        }
        Ledger::Export => {
            let mut out = BufWriter::new(io::stdout().lock());
            let written = |outcome: io::Result<()>| match outcome {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Error::environment(Code::Closed, "")),
                outcome => outcome.cannot("write", "the export"),
            };
            match host
                .records
                .export(|record| written(writeln!(out, "{}", escaped(&record.to_string()))))
                .and_then(|()| written(out.flush()))
            {
                // Its reader has gone, as `head` does.
                Err(error) if error.code != Code::Closed => Err(error),
                _ => {
                    let left_out = host.operator.core.ledger.fleet_left_out();
                    Ok(Reply::silent().remark(left_out.map(|note| format!("warning: {note}")).unwrap_or_default()))
                }
            }
        }
    }
}
