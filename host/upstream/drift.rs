//! Which pinned tools a live server no longer offers as they were pinned.

use std::collections::{BTreeSet, HashMap};

use super::snapshot::{own_name, tool_version};
use super::{Live, Snapshot};
use crate::review::diff::{self, Report, Risk, Version};

pub(crate) struct Drift {
    /// The tools that have drifted, by the names that are served.
    pub(crate) drifted: BTreeSet<String>,
    pub(crate) report: Report,
}

impl Drift {
    /// A new tool is no drift: it is not pinned, so it stays hidden. Nor is a change of the class `none`, such as the
    /// order of `required`, which some servers shuffle at each start.
    pub(crate) fn between(pinned: &Snapshot, live: &Live) -> Self {
        let side = |name: &str| Version { name: Some(name.to_owned()), ..Version::default() };
        let (mut before, mut after) = (side(pinned.server()), side(&live.server));
        let mut by_name = HashMap::<_, Vec<_>>::new();
        live.tools.iter().for_each(|tool| by_name.entry(own_name(tool)).or_default().push(tool));
        for (served, listed) in pinned.tools().iter().zip(pinned.listed()) {
            let namesakes = by_name.get(served.export.as_str()).map_or(&[][..], Vec::as_slice);
            if namesakes != [listed] {
                before.tools.push(tool_version(served, listed));
                // A tool that is listed twice has no one contract, so it counts as gone.
                after.tools.extend((namesakes.len() == 1).then(|| tool_version(served, namesakes[0])));
            }
        }
        let mut report = diff::compare(&before, &after);
        report.changes.retain(|change| change.risk > Risk::None);
        let drifted = match pinned.server() == live.server {
            true => report.changes.iter().map(|change| change.tool.clone()).collect(),
            false => pinned.tools().iter().map(|tool| tool.contract.name.clone()).collect(),
        };
        Self { drifted, report }
    }
}
