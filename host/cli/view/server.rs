//! The review of an MCP server.

use serde_json::{Value, json};

use super::pack;
use crate::contract::{EffectsMode, text};
use crate::operator::Review;
use crate::policy::ServerSettings;
use crate::review::render;
use crate::runtime::backend::Server;
use crate::upstream::Endpoint;

pub(in crate::cli) fn review(review: &Review<Server>, settings: &ServerSettings) -> String {
    let (snapshot, pin) = (&review.pack.snapshot, &review.pin);
    let mut screen = format!("{} {}, an MCP server\n", pin.name, pin.version);
    let mut row = |name: &str, value: &str| screen += &format!("  {name:<10} {}\n", text::one_line(value));
    let reach = match snapshot.endpoint() {
        Endpoint::Command(_) => {
            row("command", pin.source.trim_start_matches("-- "));
            "it runs as you, from the operator's folder, with all your files and your network"
        }
        Endpoint::Url(url) => {
            row("url", url.as_str());
            "it runs elsewhere, and can do as it likes with what it is sent"
        }
    };
    row("its name", &text::cut(snapshot.server(), pack::DESCRIPTION_BYTES));
    row("digest", &pin.digest.to_string());
    row("sandbox", &format!("no sandbox: {reach}. Only its contracts are pinned"));
    settings.describe().iter().for_each(|given| row("given", given));
    let meaning = match review.effects {
        EffectsMode::Auto => "calls are sent at once, and cannot be undone",
        EffectsMode::Ask | EffectsMode::Draft => "each call waits for a person's approval before it is sent",
        EffectsMode::DryRun => "calls are checked and never sent",
    };
    row("effects", &format!("{}: {meaning}", review.effects));

    screen.push('\n');
    let width = pin.tools.keys().map(String::len).max().unwrap_or(0);
    for (tool, listed) in snapshot.tools().iter().zip(snapshot.listed()) {
        let (name, description) = (&tool.contract.name, &tool.contract.description);
        let class = match listed["annotations"]["readOnlyHint"].as_bool() {
            _ if settings.assumes_read_only(tool) => "read-only, by `assume_read_only`",
            Some(true) => "mutating (its claim to be read-only is not believed)",
            _ => "mutating",
        };
        screen += &format!("  {name:width$}  {class}\n");
        if !description.is_empty() {
            screen += &format!("      > {}\n", text::one_line(&text::cut(description, pack::DESCRIPTION_BYTES)));
        }
    }
    screen + &pack::consequences(review)
}

pub(in crate::cli) fn review_json(review: &Review<Server>, settings: &ServerSettings) -> Value {
    let (snapshot, pin) = (&review.pack.snapshot, &review.pin);
    let tools = snapshot.tools().iter().map(|tool| {
        let mut json = render::as_written(&tool.contract);
        let class = if settings.assumes_read_only(tool) { "read_only" } else { "mutating" };
        (json["class"], json["export"]) = (class.into(), json!(tool.export));
        json
    });
    let json = json!({
        "name": pin.name,
        "version": pin.version,
        "digest": pin.digest,
        "endpoint": snapshot.endpoint(),
        "server": snapshot.server(),
        "sandboxed": false,
        "given": settings.describe(),
        "tools": tools.collect::<Vec<_>>(),
    });
    pack::with_consequences(json, review)
}
