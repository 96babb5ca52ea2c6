//! `push` and `outdated`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use crate::cli::shell::Reply;
use crate::cli::{progress, view};
use crate::contract::Result;
use crate::operator::{Candidate, Checked, Operator};
use crate::policy::{Pin, PinKind};
use crate::registry::{self, Reference};
use crate::review::diff::Risk;

#[derive(Args)]
pub(crate) struct Push {
    /// The signed pack's file
    pack: PathBuf,
    /// Where it goes: [oci://]HOST/NAME[:TAG]. Without a tag, the pack's version is the tag
    // Parsed later, since clap would quote a password in it.
    #[arg(value_name = "REF")]
    reference: String,
    /// Move a version's tag, though it names other bytes
    #[arg(long)]
    force: bool,
}

pub(crate) fn push(args: &Push) -> Result<Reply> {
    let to: Reference = args.reference.parse()?;
    let pushed = progress::during(&format!("Pushing to {to}"), |bar| {
        registry::push(&args.pack, &to, args.force, &|done, total| bar.bytes(done, total))
    })?;
    let (manifest, digest, reference) = (&pushed.pack.manifest, pushed.pack.digest, pushed.reference.to_string());
    let command = registry::pin_command(&reference, digest);
    let json = json!({
        "name": manifest.name,
        "version": manifest.version,
        "digest": digest,
        "reference": reference,
        "manifest": format!("sha256:{}", pushed.manifest),
        "pushed": !pushed.was_there,
        "command": command,
    });
    let name = format!("{} {}", manifest.name, manifest.version);
    let done = if pushed.was_there {
        format!("{name} is at {reference} already")
    } else {
        format!("Pushed {name} to {reference}")
    };
    Ok(Reply::new(json, format!("{done}. An operator who trusts your key pins it with:\n  {command}")))
}

#[derive(Args)]
pub(crate) struct Outdated {
    /// The packs to check [default: all that are pinned]
    #[arg(value_name = "PACK")]
    packs: Vec<String>,
    /// Also exit 1 if a source has a newer or changed pack
    #[arg(long)]
    exit_code: bool,
}

type Row = (Pin, Result<Checked>);

pub(crate) fn outdated(operator: &Operator, args: &Outdated) -> Result<Reply> {
    let check = |pin: Pin| {
        let checked = progress::during(&format!("Checking {}", pin.name), |bar| {
            operator.check_source(&pin, &|done, total| bar.bytes(done, total))
        });
        (pin, checked)
    };
    let rows: Vec<Row> = operator.pins(&args.packs)?.into_iter().map(check).collect();
    let has_failed = rows.iter().any(|(_, checked)| checked.is_err());
    let has_other = rows.iter().any(|row| candidate(row).is_some());
    let reply = Reply::new(json!({"packs": rows.iter().map(row_json).collect::<Vec<_>>()}), screen(&rows));
    Ok(reply.failed_if(has_failed || (args.exit_code && has_other)))
}

fn candidate((_, checked): &Row) -> Option<&Candidate> {
    checked.as_ref().ok()?.candidate.as_ref()
}

fn status((_, checked): &Row) -> &'static str {
    checked.as_ref().map_or("failed", |checked| checked.freshness.word())
}

/// The command that would pin a candidate. It has no `--yes`, so that the review is read first.
fn command(Candidate { pin, report, is_revoked, .. }: &Candidate) -> Option<String> {
    let classes: Vec<String> = report.unaccepted(&[]).iter().map(Risk::to_string).collect();
    let accept = if classes.is_empty() { String::new() } else { format!(" --accept {}", classes.join(",")) };
    let command = if pin.kind() == PinKind::Server {
        format!("toolpen pin --server {}", pin.name)
    } else {
        registry::pin_command(&pin.source, pin.digest)
    };
    (!is_revoked).then(|| command + &accept)
}

fn row_json(row @ (pin, checked): &Row) -> Value {
    let pin_json =
        |pin: &Pin| json!({"name": pin.name, "version": pin.version, "digest": pin.digest, "source": pin.source});
    let mut json = pin_json(pin);
    json["status"] = status(row).into();
    json["candidate"] = candidate(row).map_or(Value::Null, |candidate| {
        let mut json = pin_json(&candidate.pin);
        (json["risk"], json["diff"]) = (json!(candidate.report.risk()), candidate.report.to_json());
        (json["revoked"], json["filtered"]) = (candidate.is_revoked.into(), candidate.is_filtered.into());
        json["command"] = command(candidate).into();
        json
    });
    json["warnings"] = json!(checked.as_ref().map_or(&[][..], |checked| &checked.warnings));
    if let Err(error) = checked {
        (json["error"], json["code"]) = (error.to_string().into(), error.code().into());
    }
    json
}

fn screen(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "No pack is pinned.".to_owned();
    }
    let cells = |row @ (pin, _): &Row| {
        let (version, class) = match candidate(row) {
            Some(candidate) => (candidate.pin.version.clone(), candidate.report.risk().to_string()),
            None => ("-".to_owned(), "-".to_owned()),
        };
        [pin.name.to_string(), pin.version.clone(), status(row).replace('_', " "), version, class]
    };
    let details: String = rows.iter().map(|row| view::section(&row.0.name, details(row).into_iter())).collect();
    format!("{}\n{details}", view::table(["PACK", "PINNED", "STATUS", "FOUND", "CLASS"], rows.iter().map(cells)))
}

fn details((_, checked): &Row) -> Vec<String> {
    let Checked { candidate, warnings, .. } = match checked {
        Ok(checked) => checked,
        Err(error) => return vec![format!("error: {error}")],
    };
    let mut lines: Vec<String> = warnings.iter().map(|warning| format!("warning: {warning}")).collect();
    if let Some(candidate) = candidate {
        let version = &candidate.pin.version;
        if candidate.is_filtered {
            lines.push(format!("The filter would refuse {version}. Its review shows why."));
        }
        lines.push(match command(candidate) {
            Some(command) => format!("To review and pin {version}: {command}"),
            None => format!("{version}, or the key that signed it, is revoked, so it cannot be pinned."),
        });
    }
    lines
}
