//! `observe`, `promote` and `pardon`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use crate::cli::shell::{Reply, Shell, read_input};
use crate::cli::view;
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Error, Outcome, Result, Standing, json, text};
use crate::operator::Operator;
use crate::runtime::session::Call;

/// How many of the cases that did not count are explained.
const EXPLAINED: usize = 20;

#[derive(Args)]
pub(crate) struct Observe {
    tool: String,
    /// JSON Lines: one object of arguments on each line. `-` is stdin
    #[arg(long, value_name = "FILE", required_unless_present = "from_history", conflicts_with = "from_history")]
    cases: Option<PathBuf>,
    /// Use the arguments of this tool's past calls, under any digest, until it has enough evidence
    #[arg(long)]
    from_history: bool,
}

pub(crate) async fn observe(operator: &Operator, args: &Observe) -> Result<Reply> {
    let tool = &args.tool;
    let (mut evidence, needed) = operator.progress(tool)?;
    let cases = match &args.cases {
        Some(file) => read_cases(file)?,
        None => (1..).zip(operator.past_cases(tool)?).collect(),
    };
    let (mut calls, mut lines) = (Vec::new(), Vec::new());
    for (number, case) in cases {
        if args.from_history && evidence >= needed {
            break;
        }
        let call = operator.observe(tool, case).await?;
        if call.record.is_evidence && args.from_history {
            (evidence, _) = operator.progress(tool)?;
        }
        let label = if args.from_history { "case" } else { "line" };
        lines.extend(
            why_not(&call)
                .filter(|_| lines.len() < EXPLAINED || call.outcome() == Outcome::Violation)
                .map(|why| format!("{label} {number}: {why}")),
        );
        let is_barred =
            matches!(call.code(), Some(Code::Violation | Code::Quarantined | Code::Revoked | Code::Disabled));
        let (outcome, counted) = (call.outcome(), call.record.is_evidence);
        let json = json!({"id": call.id(), "outcome": outcome, "evidence": counted, "error": call.error()});
        calls.push((outcome, counted, json));
        if is_barred {
            break;
        }
    }
    let (evidence, _) = operator.progress(tool)?;
    let counted = calls.iter().filter(|(_, counted, _)| *counted).count();
    let next = if evidence >= needed { format!(" Next, run `toolpen promote {tool}`.") } else { String::new() };
    lines.push(format!(
        "{}, {counted} counted. `{tool}` has {}, and needs {needed}.{next}",
        text::count(calls.len(), "call"),
        text::count(evidence, "observation")
    ));
    // Files come and go, so a past call that fails today is no fault.
    let has_failed = calls.iter().any(|(outcome, ..)| *outcome != Outcome::Ok);
    let failed = if args.from_history { evidence < needed } else { has_failed };
    let calls: Vec<Value> = calls.into_iter().map(|(.., json)| json).collect();
    Ok(Reply::new(
        json!({"tool": tool, "evidence": evidence, "needed": needed, "counted": counted, "calls": calls}),
        lines.join("\n"),
    )
    .failed_if(failed))
}

fn why_not(call: &Call) -> Option<String> {
    let record = &call.record;
    let why = match (call.error(), record.trace.denials().next()) {
        _ if record.is_evidence => return None,
        (Some(error), _) => format!("{}: {}", call.outcome(), text::cut(error, 400)),
        (None, Some(denial)) => format!("not counted, since it was denied {}", denial.path),
        _ if record.standing == Some(Standing::Promoted) => {
            "not counted, since the tool is promoted already".to_owned()
        }
        _ => "not counted, since neither its arguments nor the files that it read were new".to_owned(),
    };
    Some(text::one_line(&why).into_owned())
}

/// All are read before any runs, so that a slip on the last line costs nothing.
fn read_cases(file: &Path) -> Result<Vec<(usize, Value)>> {
    let bad = |problem: String| Error::usage(Code::BadFile, format!("{}: {problem}", file.display()));
    let source = read_input(file, MAX_TEXT_FILE_BYTES)?;
    let lines = (1..)
        .zip(source.lines().map(|line| line.trim().trim_start_matches('\u{feff}')))
        .filter(|(_, line)| !line.is_empty());
    let case = |(number, line): (usize, &str)| match json::parse(line.as_bytes()) {
        Ok(case) if case.is_object() => Ok((number, case)),
        Ok(_) => {
            Err(bad(format!("line {number} is not an object: write one such as {{\"path\": \"a.txt\"}} on each line")))
        }
        Err(error) => {
            let problem = error.to_string().replace("line 1 ", "");
            Err(bad(format!("line {number} is not JSON ({problem}): write one whole object on each line")))
        }
    };
    let cases = lines.map(case).collect::<Result<Vec<_>>>()?;
    if cases.is_empty() {
        Err(bad("it holds no cases: write one object of arguments on each line".into()))
    } else {
        Ok(cases)
    }
}

#[derive(Args)]
pub(crate) struct Promote {
    tool: String,
    /// Promote without being asked. The tool still needs its observations
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn promote(shell: &Shell, operator: &Operator, args: &Promote) -> Result<Reply> {
    let (tool, evidence) = (&args.tool, operator.evidence(&args.tool)?);
    let mut json = view::evidence::json(&evidence);
    if evidence.standing == Standing::Promoted {
        return Ok(Reply::new(json, format!("`{tool}` is promoted already.")));
    }
    let promoted = evidence.check().and_then(|()| {
        shell.show(&view::evidence::screen(&evidence), !args.yes);
        if !args.yes {
            shell.confirm(&format!("Promote {tool}?"), "--yes")?;
        }
        operator.promote(&evidence)
    });
    if let Err(error) = promoted {
        return Ok(Reply::new(json, "").with_error(&error));
    }
    json["standing"] = json!(Standing::Promoted);
    Ok(Reply::new(
        json,
        format!(
            "Promoted `{tool}`: clients are told that it is read-only, and its rate limit is lifted. Its sandbox is the same."
        ),
    ))
}

pub(crate) fn pardon(operator: &Operator, tool: &str) -> Result<Reply> {
    operator.pardon(tool, None)?;
    let json = json!({"tool": tool, "standing": Standing::Probation, "evidence": 0});
    Ok(Reply::new(
        json,
        format!("Pardoned `{tool}`: it is on probation, with no evidence. The pardon is in toolpen.lock."),
    ))
}
