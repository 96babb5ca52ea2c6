//! Looking after a folder: `trust`, `list`, `verify`, `secret`, `toolset`, `history`, `prune`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::api::{Host, Options};
use crate::cli::developer::skills;
use crate::cli::shell::{Reply, Shell, pretty, read_input};
use crate::cli::view::{self, table};
use crate::contract::limits::{MAX_SECRET_BYTES, Unit};
use crate::contract::{self, Class, Code, Error, IoContext, Label, Result, Standing, json, text};
use crate::ledger::PastDecision;
use crate::operator::Operator;
use crate::pack::PublicKey;
use crate::records::Records;
use crate::runtime::session::Tool;
use crate::runtime::toolset::findings::Remedy;

#[derive(Args)]
pub(crate) struct Trust {
    /// A name for the publisher. Removing trust-roots/NAME.toml takes the trust back
    name: Label,
    #[arg(value_name = "KEY.pub")]
    key: PathBuf,
    /// The pack names that the key may sign, such as `acme*`. Repeat it for more [default: any]
    #[arg(long, value_name = "GLOB")]
    packs: Vec<String>,
}

pub(crate) fn trust(operator: &Operator, args: Trust) -> Result<Reply> {
    let split = |glob: &String| {
        if glob.contains('{') { vec![glob.clone()] } else { glob.split(',').map(|one| one.trim().to_owned()).collect() }
    };
    let root = operator.trust(
        args.name,
        PublicKey::read(&args.key)?,
        &args.packs.iter().flat_map(split).collect::<Vec<_>>(),
    )?;
    let (fingerprint, packs) = (root.key.fingerprint(), root.packs.iter().map(|glob| glob.glob()).collect::<Vec<_>>());
    let text = format!(
        "Trusted {fingerprint} as `{}`, to sign {}. A running server sees that when it restarts.",
        root.name,
        root.scope()
    );
    Ok(Reply::new(json!({"name": root.name, "key": root.key, "fingerprint": fingerprint, "packs": packs}), text))
}

pub(crate) fn list(shell: &Shell, records: &Records) -> Result<Reply> {
    let status = records.status()?;
    status.problems.iter().for_each(|problem| shell.note(&format!("warning: {problem}")));
    let rows = status.tools.iter().map(|tool| {
        let note = match (tool.standing, &tool.quarantined_by) {
            (Standing::Revoked, _) => String::new(),
            (_, Some(call)) => format!("see `toolpen show {call}`"),
            _ if tool.drifted => format!("drifted: see `toolpen pin --server {}`", tool.pack),
            _ if tool.disabled => "disabled".to_owned(),
            _ if !tool.lacks.is_empty() => "lacks a mount, a site or a secret: see below".to_owned(),
            _ if tool.is_promotable => "ready for `toolpen promote`".to_owned(),
            _ if tool.class == Class::Mutating => format!("effects: {}", tool.effects),
            _ if tool.is_unobservable && tool.standing == Standing::Promoted => "assumed read-only".to_owned(),
            _ if tool.is_unobservable => format!("has a network, effects: {}", tool.effects),
            _ => String::new(),
        };
        let note = if tool.sandboxed { note } else { format!("no sandbox  {note}") };
        let evidence = if tool.class == Class::ReadOnly && !tool.is_unobservable {
            format!("{}/{}{}", tool.evidence, status.observations, tool.vouched_by.aside())
        } else {
            "-".to_owned()
        };
        [
            tool.name.clone(),
            tool.class.to_string(),
            tool.shown_standing().map_or("cannot run", Standing::word).to_owned(),
            evidence,
            tool.version.clone(),
            tool.digest.short(),
            note,
        ]
    });
    let tools = (!status.tools.is_empty())
        .then(|| table(["TOOL", "CLASS", "STANDING", "EVIDENCE", "VERSION", "DIGEST", ""], rows));
    let skills = (!status.skills.is_empty()).then(|| skills::list(status.skills.iter()));
    let text = tools.into_iter().chain(skills).reduce(|tools, skills| format!("{tools}\n\n{skills}"));
    let text =
        text.unwrap_or("No tools are in force. Run `toolpen init --with files=DIR`, or `toolpen pin`.".to_owned());
    let left_out = view::finding::left_out(&status.omissions, None, Remedy::Commands);
    let lacks = status.lacks().into_iter().map(|(lack, tools)| format!("{}: {lack}", tools.join(", ")));
    let lacks = view::section("Tools that cannot run", lacks);
    let unconfined =
        view::section("To give a server a sandbox", status.confining_commands().into_iter().map(str::to_owned));
    Ok(Reply::new(&status, format!("{text}\n{lacks}{unconfined}{left_out}")))
}

pub(crate) fn verify(host: &Host) -> Result<Reply> {
    let verified = host.operator.verify()?;
    let mut lines = Vec::new();
    for pack in &verified.packs {
        lines.push(format!(
            "{:<6} {} {}  {}",
            if pack.ok { "ok" } else { "FAILED" },
            pack.name,
            text::one_line(&pack.version),
            pack.digest
        ));
        let findings = verified.findings.iter().filter(|finding| finding.pack == pack.name);
        lines.extend(findings.map(|finding| view::indent(&finding.text, 7)));
    }
    let general = verified.findings.iter().filter(|finding| finding.pack.is_empty());
    lines.extend(general.map(|finding| format!("FAILED {}", finding.text)));
    let about = |pack: &str| if pack.is_empty() { String::new() } else { format!("{pack}: ") };
    lines.extend(verified.warnings.iter().map(|warning| format!("warning: {}{}", about(&warning.pack), warning.text)));
    let failed = verified.packs.iter().filter(|pack| !pack.ok).count();
    lines.push(format!("{} checked against the lock; {failed} failed.", text::count(verified.packs.len(), "pack")));
    Ok(Reply::new(&verified, lines.join("\n")).failed_if(!verified.findings.is_empty()))
}

#[derive(Subcommand)]
pub(crate) enum Secret {
    /// Store a secret, read from a prompt or from stdin
    Set { pack: String, name: Label },
}

pub(crate) fn secret(shell: &Shell, operator: &Operator, Secret::Set { pack, name }: Secret) -> Result<Reply> {
    let is_pinned = operator.set_secret(&pack, &name, || {
        let text = Zeroizing::new(match shell.is_interactive {
            true => rpassword::prompt_password(format!("Value of `{name}`: ")).cannot("read", "the secret")?,
            false => read_input(Path::new("-"), MAX_SECRET_BYTES)?,
        });
        contract::Secret::new(&text)
            .map_err(|problem| Error::usage(Code::BadSecret, format!("the secret was not stored: {problem}")))
    })?;
    Ok(Reply::new(
        json!({"pack": pack, "name": name}),
        format!("Stored `{name}` for {pack}. It holds from the next call."),
    )
    .remark(if is_pinned { String::new() } else { format!("warning: no pack or server `{pack}` is pinned yet") }))
}

pub(crate) fn toolset(host: &Host, which: Option<&str>) -> Result<Reply> {
    let (digest, tools) = match which {
        Some(which) => host.records.past_toolset(which)?,
        None => host.session.preview().map(|(digest, tools)| (digest, tools.iter().map(Tool::to_mcp).collect()))?,
    };
    let mut json = json!({"toolset": digest, "tools": tools});
    // A past run's instructions are not on record. They hold no pack's text.
    let instructions = which.is_none().then(|| host.session.instructions()).transpose()?;
    // Skills and resources are not counted: a client asks for them, and shows a model none until it is told to.
    let bytes = json::size(&json["tools"]) + instructions.as_ref().map_or(0, |text| text.len() as u64);
    let skills = if which.is_none() { host.session.preview_skills()? } else { Vec::new() };
    if !skills.is_empty() {
        json["skills"] = skills.iter().filter_map(|skill| skill.served.entry.clone()).collect();
        json["resources"] = skills.iter().flat_map(|skill| skill.served.resources.values().cloned()).collect();
    }
    if which.is_none() {
        host.session.preview_offers()?.add_to(&mut json);
    }
    (json["instructions"], json["bytes"]) = (instructions.into(), bytes.into());
    let remark = format!("{}, {} as the model gets them", text::count(tools.len(), "tool"), Unit::Bytes.show(bytes));
    Ok(Reply::new(&json, pretty(&json)).remark(remark))
}

pub(crate) fn history(host: &Host, pack: Option<&str>) -> Result<Reply> {
    let decisions = host.records.history(pack)?;
    let rows = decisions.iter().map(|made| {
        let PastDecision { at, who, action, pack, subject, detail, .. } = made;
        let who = if host.records.fleet().is_some() { format!("{who} on {}", made.host) } else { who.clone() };
        let subject = subject.parse::<crate::contract::Digest>().map_or(subject.clone(), |digest| digest.short());
        let words = |key: &str| match &detail[key] {
            Value::Array(items) => Some(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "))
                .filter(|all| !all.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            other => other.as_str().map(str::to_owned),
        };
        let keys = [
            "version",
            "accepted",
            "changes",
            "evidence",
            "rule",
            "tool",
            "client",
            "name",
            "packs",
            "reason",
            "records",
            "calls",
            "record",
            "notes",
            "allows",
            "destinations",
            "urls",
        ];
        let details: Vec<String> = keys.iter().filter_map(|key| Some(format!("{key}: {}", words(key)?))).collect();
        [at.to_string(), who, action.clone(), pack.clone().unwrap_or_default(), subject, details.join("; ")]
    });
    let text = if decisions.is_empty() {
        "No decisions are on record here.".to_owned()
    } else {
        table(["WHEN", "WHO", "ACTION", "PACK", "SUBJECT", ""], rows)
    };
    Ok(Reply::new(json!({"decisions": decisions}), text))
}

#[derive(Args)]
pub(crate) struct Prune {
    /// Drop kept changes and large values older than this, such as 7d or 0s. Their calls can then be neither approved
    /// nor undone, and may not be replayed [default: `age` under [retention]]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Also delete the records of calls older than this, but for violations and each tool's latest observations
    /// [default: keep all]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    records: Option<Duration>,
}

pub(crate) async fn prune(shell: &Shell, args: &Prune) -> Result<Reply> {
    let host = shell.open(&shell.root()?, Options { prunes: true, ..Host::options() }).await?;
    let pruned = host.operator.prune(args.older_than, args.records)?;
    let [changes, values, packs, records] =
        [(pruned.changes, "call"), (pruned.values, "call"), (pruned.packs, "unused pack"), (pruned.records, "record")]
            .map(|(n, noun)| text::count(n, noun));
    let [freed, spare] = [pruned.bytes, pruned.spare_bytes].map(|bytes| Unit::Bytes.show(bytes));
    let mut text = format!(
        "Dropped the changes of {changes}, the large values of {values}, {packs} and {records}, and freed {freed}."
    );
    if pruned.spare_bytes > 0 {
        text += &format!(" The ledger keeps {spare} more, which later records will use.");
    }
    Ok(Reply::new(pruned, text))
}
