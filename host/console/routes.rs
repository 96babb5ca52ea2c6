//! What each address shows. Nothing here changes anything.

use bytes::Bytes;

use super::link::{self, Fields};
use super::view::{Frame, Page};
use super::{export, pages};
use crate::api::Host;
use crate::contract::limits::MAX_DIFF_BYTES;
use crate::contract::{Code, Error, Result};
use crate::operator::Update;
use crate::review::diff::texts::{self, Changed};
use crate::scratch::layer::Stacking;

const TEXT: &str = "text/plain; charset=utf-8";

pub(super) enum Content {
    Page(Page),
    /// A media type, and bytes to show.
    Data(&'static str, Bytes),
    /// A media type, a file name of our choosing, and bytes to save under it.
    File(&'static str, String, Bytes),
    Elsewhere(String),
}

/// The media type and text of a file that needs nothing from the host.
pub(super) fn asset(path: &[String]) -> Option<(&'static str, &'static str)> {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["console.css"] => Some(("text/css; charset=utf-8", include_str!("assets/console.css"))),
        ["console.js"] => Some(("text/javascript; charset=utf-8", include_str!("assets/console.js"))),
        ["icon.svg"] => Some(("image/svg+xml", include_str!("assets/icon.svg"))),
        _ => None,
    }
}

pub(super) fn get(host: &Host, frame: &Frame, path: &[String], query: &Fields) -> Result<Content> {
    let page = match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => pages::home(host, frame)?,
        ["tools"] => pages::tools(host, frame, query)?,
        ["tools", name] => pages::tool(host, frame, name)?,
        ["runs"] => pages::runs(host, query)?,
        ["runs", id] => pages::run(host, frame, id, None, query)?,
        ["runs", id, paged] => pages::run(host, frame, id, Some(paged.parse().map_err(|_| unknown())?), query)?,
        ["calls"] => pages::calls(host, query)?,
        ["calls", id] => pages::call(host, frame, &id.parse()?, query)?,
        ["updates"] => return Ok(Content::Elsewhere(link::home())),
        ["updates", pack] => pages::update(host, frame, pack)?,
        ["incidents"] => match query.get("of") {
            Some(given) => return Ok(Content::Elsewhere(link::incident(&host.operator.subject_named(given)?))),
            None => pages::incidents(host)?,
        },
        ["incidents", given] => pages::incident(host, frame, &host.operator.subject_named(given)?)?,
        ["history"] => pages::history(host, query)?,

        ["calls", id, "changes.patch"] => {
            let details = host.records.details(&id.parse()?, MAX_DIFF_BYTES)?;
            let diff =
                details.diff.ok_or_else(|| Error::refused(Code::UnknownDiff, "that call has no kept changes"))?;
            return Ok(Content::File(TEXT, format!("{}.patch", details.call.id()), diff.into()));
        }
        ["runs", id, which, "changes.patch"] => {
            let (changes, stacking) =
                (host.records.run(id, MAX_DIFF_BYTES)?.changes, which.parse::<Stacking>().map_err(|_| unknown())?);
            let stack = if stacking == Stacking::Landed { changes.landed } else { changes.waiting };
            let (name, diff) = stack
                .and_then(|stack| Some((stack.digest.short(), stack.diff?)))
                .ok_or_else(|| Error::refused(Code::UnknownDiff, "that run has no such changes"))?;
            return Ok(Content::File(TEXT, format!("run-{name}.patch"), diff.into()));
        }
        ["updates", pack, "changes.patch"] => {
            let Update { review, old, .. } = host.operator.update(pack)?.ok_or_else(unknown)?;
            let changed = texts::changed(&old.unwrap_or_default(), &review.pack.as_version());
            let name = format!("{}-{}.patch", review.pin.name, review.pin.digest.short());
            return Ok(Content::File(TEXT, name, changed.iter().map(Changed::patch).collect::<String>().into()));
        }
        ["incidents", given, file @ ("export.json" | "export.csv")] => {
            let subject = host.operator.subject_named(given)?;
            let short: String =
                subject.trim_start_matches("SHA256:").chars().filter(char::is_ascii_alphanumeric).take(12).collect();
            let radius = host.records.blast_radius(subject)?;
            return Ok(match file {
                "export.json" => {
                    Content::File("application/json", format!("incident-{short}.json"), export::json(&radius)?.into())
                }
                _ => Content::File(
                    "text/csv; charset=utf-8",
                    format!("incident-{short}.csv"),
                    export::csv(&radius)?.into(),
                ),
            });
        }
        ["pulse"] => return Ok(Content::Data(TEXT, frame.pulse()?.into())),
        _ => return Err(unknown()),
    };
    Ok(Content::Page(page))
}

pub(super) fn unknown() -> Error {
    Error::refused(Code::UnknownPage, "the console has nothing at this address: check the link")
}
