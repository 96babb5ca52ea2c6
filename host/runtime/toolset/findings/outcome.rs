//! What follows from a block's findings: what is left out, what remains of a pack, and why a pin stops.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use serde::Serialize;

use super::{Cost, Judged};
use crate::contract::{Builtin, Code, Digest, Error, Result, Skill, pack_of, text};
use crate::pack::ToolManifest;
use crate::review::filter::Finding;

/// The tools and skills of one pack that its findings leave. The model can reach no others.
pub(crate) struct Remainder {
    /// Each tool's place among its pack's.
    pub(crate) tools: Vec<usize>,
    pub(crate) skills: Vec<Skill>,
    /// Whether the findings have taken all that the pack had.
    pub(crate) is_emptied: bool,
}

impl Remainder {
    /// What remains of the pack that has this digest, these tools and these skills.
    pub(crate) fn of(findings: &[Judged], digest: Digest, tools: &[ToolManifest], skills: &[Skill]) -> Self {
        let out = findings.iter().filter_map(Judged::leaves_out).filter(|owner| owner.digest == digest);
        let out_tools: HashSet<&str> = out.clone().map(|owner| &*owner.name).collect();
        let out_skills: HashSet<&str> = out.filter_map(|owner| owner.skill.as_deref()).collect();
        let skills: Vec<Skill> = skills.iter().filter(|skill| !out_skills.contains(&*skill.name)).cloned().collect();
        // The tools that read and run skills go with the last skill.
        let has_lost_skills = skills.is_empty() && !out_skills.is_empty();
        let stays = |tool: &ToolManifest| {
            let needs_skills = matches!(tool.builtin, Some(Builtin::ReadSkill | Builtin::RunScript));
            !(out_tools.contains(&*tool.contract.name) || (needs_skills && has_lost_skills))
        };
        let tools: Vec<usize> = (0..tools.len()).filter(|place| stays(&tools[*place])).collect();
        Self { is_emptied: tools.is_empty() && skills.is_empty() && !out_tools.is_empty(), tools, skills }
    }
}

/// The skills and tools that are left out of packs which otherwise serve.
#[derive(Default, Serialize)]
pub(crate) struct Omissions {
    #[serde(rename = "left_out")]
    pub(crate) skills: Vec<LeftOut>,
    #[serde(rename = "without")]
    pub(crate) tools: Vec<LeftOut>,
}

/// One skill or tool that is left out.
#[derive(Clone, Serialize)]
pub(crate) struct LeftOut {
    pub(crate) pack: String,
    #[serde(flatten)]
    pub(crate) name: Name,
    /// It may quote the pack, so it is for an operator alone.
    pub(crate) reason: String,
    /// The findings that must be waived for it to be taken, if the filter refused it.
    pub(crate) waive: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Name {
    /// Its name within its pack.
    Skill(String),
    Tool(String),
}

impl Omissions {
    pub(crate) fn of<'a>(findings: impl IntoIterator<Item = &'a Judged>) -> Self {
        let mut by_owner = BTreeMap::<_, Vec<&Judged>>::new();
        for (owner, judged) in findings.into_iter().filter_map(|judged| Some((judged.leaves_out()?, judged))) {
            by_owner.entry((&owner.name, &owner.skill)).or_default().push(judged);
        }
        let mut omissions = Self::default();
        for ((full, skill), own) in by_owner {
            let (list, pack, name) = match skill {
                Some(skill) => {
                    let pack = full.split_once('/').map_or("", |(pack, _)| pack);
                    (&mut omissions.skills, pack, Name::Skill(skill.clone()))
                }
                None => (&mut omissions.tools, pack_of(full), Name::Tool(full.clone())),
            };
            list.push(LeftOut { pack: pack.to_owned(), name, reason: grounds(&own), waive: ids(&own) });
        }
        omissions
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &LeftOut> {
        self.skills.iter().chain(&self.tools)
    }
}

impl LeftOut {
    /// A skill that could not be packed at all.
    pub(crate) fn unpacked(pack: &str, skill: String, reason: String) -> Self {
        Self { pack: pack.to_owned(), name: Name::Skill(skill), reason, waive: Vec::new() }
    }

    /// Its name as a finding has it: a tool's, or `pack/skill`.
    pub(crate) fn owner(&self) -> String {
        match &self.name {
            Name::Skill(skill) => format!("{}/{skill}", self.pack),
            Name::Tool(tool) => tool.clone(),
        }
    }

    /// Why it is left out, and how to take it.
    pub(crate) fn explain(&self, remedy: Remedy) -> String {
        let advice = remedy.waive(&self.waive).map(|waive| format!(". If it is harmless, {waive}"));
        format!("{}{}", self.reason, advice.unwrap_or_default())
    }

    /// A whole sentence about it, for when its pack is pinned.
    pub(crate) fn notice(&self) -> String {
        text::one_line(&format!("{self} is left out: {}", self.explain(Remedy::Commands))).into_owned()
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if matches!(self.name, Name::Skill(_)) { "skill" } else { "tool" };
        write!(f, "the {kind} `{}`", text::one_line(&self.owner()))
    }
}

/// How the operator can overrule a refusal, from where they are.
#[derive(Clone, Copy)]
pub(crate) enum Remedy {
    /// By adding flags to the `pin` command that they ran.
    Flags,
    /// By a command of its own, since the pack is pinned.
    Commands,
    /// By pinning the pack's file, since the command that they ran has no such flags.
    PinAgain,
    None,
}

impl Remedy {
    fn waive(self, ids: &[String]) -> Option<String> {
        let how = match self {
            Self::Flags => "add --waive",
            Self::Commands => "run: toolpen waive",
            Self::PinAgain => "pin its file with --waive",
            Self::None => return None,
        };
        (!ids.is_empty()).then(|| format!("{how} {} --reason WHY", ids.join(",")))
    }

    fn without(self, tools: &[String]) -> Option<String> {
        let how = match self {
            Self::Flags => "add",
            Self::Commands => "run: toolpen pin",
            Self::PinAgain => "pin its file with",
            Self::None => return None,
        };
        Some(format!("{how} --without {}", tools.join(",")))
    }
}

/// The refused tools without which the operator has yet to accept a pack. None if accepting that would not be enough.
pub(crate) fn unaccepted_tools(findings: &[Judged], is_emptied: bool) -> Vec<String> {
    if is_emptied || findings.iter().any(|judged| judged.cost() == Cost::Pack) {
        return Vec::new();
    }
    let blocking = findings.iter().filter(|judged| judged.blocks()).filter_map(Judged::leaves_out);
    blocking.map(|owner| owner.name.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Fails if a finding stops the pack, or if nothing of the pack remains.
pub(crate) fn check(findings: &[Judged], is_emptied: bool, remedy: Remedy) -> Result<()> {
    let mut causes: Vec<&Judged> = findings.iter().filter(|judged| judged.blocks()).collect();
    causes.sort_by_key(|judged| judged.cost() != Cost::Pack);
    if causes.is_empty() && is_emptied {
        let first = findings.iter().find_map(Judged::leaves_out);
        causes.extend(findings.iter().filter(|judged| first.is_some() && judged.leaves_out() == first));
    }
    let Some(first) = causes.first() else { return Ok(()) };
    let mut error = Error::refused(Code::Filtered, grounds(&causes)).and(first.finding.advice());
    let tools = unaccepted_tools(findings, is_emptied);
    if first.cost() == Cost::Pack {
        error = error.and("That casts doubt on all of its tools and skills, so none can be served");
    } else if is_emptied {
        error = error.and("Without what is refused, nothing would be left to serve");
    } else if let Some(without) = remedy.without(&tools) {
        error = error.and(format!("Its other tools run the same code. To accept them all the same, {without}"));
    }
    Err(remedy
        .waive(&ids(&causes))
        .into_iter()
        .fold(error, |error, waive| error.and(format!("If it is harmless, {waive}"))))
}

/// What the refusals among these findings do to a pin, in a clause for each cost. `is_emptied` is whether they leave
/// nothing of some pack.
pub(crate) fn forecast(findings: &[Judged], is_emptied: bool) -> Vec<String> {
    let (out, stopping) = (Omissions::of(findings), findings.iter().filter(|judged| judged.cost() == Cost::Pack));
    let unaccepted = findings.iter().filter(|judged| judged.blocks()).filter_map(Judged::leaves_out);
    let unaccepted = unaccepted.map(|owner| &owner.name).collect::<HashSet<_>>().len();
    let clauses = [
        (stopping.count(), "finding", "would stop a whole pack or server"),
        (unaccepted, "tool", "would stop a pin, unless --without accepts the rest"),
        (out.tools.len() - unaccepted, "tool", "would be left out"),
        (out.skills.len(), "skill", "would be left out"),
    ];
    let said = clauses.into_iter().filter(|(count, ..)| *count > 0);
    let emptied = is_emptied.then(|| "a pin would be refused, since nothing would be left to serve".to_owned());
    said.map(|(count, noun, fate)| format!("{} {fate}", text::count(count, noun))).chain(emptied).collect()
}

/// The first of these refusals with its quote, and how many more there are.
fn grounds(refusals: &[&Judged]) -> String {
    let Some((Judged { finding: finding @ Finding { rule, quotes, .. }, .. }, others)) = refusals.split_first() else {
        return String::new();
    };
    let quote = quotes.first().map(|quote| format!(": \"{}\"", quote.text)).unwrap_or_default();
    let more = match others.len() {
        0 => String::new(),
        more => format!(" (and for {})", text::count(more, "more finding")),
    };
    format!("the filter's rule `{rule}` refuses it, since {}{quote}{more}", finding.headline())
}

fn ids(findings: &[&Judged]) -> Vec<String> {
    findings.iter().map(|judged| judged.finding.id()).collect()
}
