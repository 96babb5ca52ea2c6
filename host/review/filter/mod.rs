//! The filter: it reads all the text that a model will be given, as one block, for what would steer the model.
//!
//! It catches some hostile wording, never all. Safety rests on the grants.
//!
//! `block` splits the sources into each `passage`: a string of a tool, or a paragraph that `prose` finds in a skill's
//! Markdown or script. Its text is folded (`words`, `letters`) and searched for `signs`, and `frame` says whether it only
//! cites an order. Four passes then find each `hit`: `reading` matches the patterns of `grammar`, `form` looks for sentences
//! that are torn or out of place, `disguise` for hidden text, and `names` for imitations. `weigh` adds the hits up, and
//! each result is a `finding`.

mod block;
mod disguise;
mod finding;
mod form;
mod frame;
mod grammar;
mod hit;
mod letters;
mod names;
mod passage;
mod prose;
mod reading;
mod signs;
#[cfg(test)]
mod tests;
mod weigh;
mod words;

use serde_json::Value;

use self::block::Block;
pub(crate) use self::finding::{Finding, Owner, Severity};
use crate::contract::{Digest, Grants, Skill};

/// A pack, a server's listing, or a skill's folder.
pub(crate) struct Source<'a> {
    /// Empty unless it is a pack.
    pub(crate) name: &'a str,
    pub(crate) digest: Digest,
    /// Each tool as `tools/list` has it. Only a pack's have grants.
    pub(crate) tools: Vec<(Value, Option<&'a Grants>)>,
    pub(crate) skills: &'a [Skill],
    /// Whether a tool's description lists its skills, so that the model reads their descriptions one after the other.
    pub(crate) lists_skills: bool,
}

/// Every finding in these sources, read one after the other. The gravest come first.
pub(crate) fn check(sources: &[Source]) -> Vec<Finding> {
    if sources.is_empty() {
        return Vec::new();
    }
    let block = Block::of(sources);
    let hits: Vec<_> = [reading::hits(&block), form::hits(&block), disguise::hits(&block), names::hits(&block)]
        .into_iter()
        .flatten()
        .collect();
    weigh::findings(sources, &block, &hits)
}
