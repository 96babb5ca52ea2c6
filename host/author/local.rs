//! The packs that an operator makes with no `pack.toml`: one of a folder of skills, and the `python` sample.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::python::{self, Doing};
use crate::contract::{
    Access, Builtin, Class, Code, EffectsMode, Error, Grants, IoContext, Label, PackName, Result, WORKSPACE_MOUNT, text,
};
use crate::operator::{Operator, Review, Source};
use crate::pack::{Draft, Scripts, VerifiedPack, samples, skills};
use crate::policy::store;
use crate::review::filter::Finding;
use crate::review::skill::python::is_python;
use crate::runtime::backend::Component;
use crate::runtime::toolset::findings::Judged;

/// What an operator asks of such a pack.
pub(crate) struct Asked<'a> {
    pub(crate) mounts: &'a [(Label, PathBuf)],
    /// Packages to add to those that the pinned version was given.
    pub(crate) require: &'a [String],
    pub(crate) effects: Option<EffectsMode>,
    pub(crate) doing: Doing<'a>,
}

/// The findings that an operator waives, by their ids, and why.
pub(crate) struct Waived<'a> {
    pub(crate) ids: &'a [String],
    pub(crate) reason: &'a str,
}

/// A skill that is not in the pack.
#[derive(Serialize)]
pub(crate) struct LeftOut {
    pub(crate) skill: String,
    pub(crate) reason: String,
    /// The findings that must be waived for it to be taken, if the filter refused it.
    pub(crate) waive: Vec<String>,
}

/// Packs the skills in a folder, and gives the review with each skill that could not be taken.
pub(crate) fn review_skills(
    operator: &Operator,
    name: PackName,
    folder: &Path,
    asked: &Asked,
    waived: &Waived,
) -> Result<(Review<Component>, Vec<LeftOut>)> {
    let (toolset, earlier) = (operator.core.reload()?, operator.home_made_pack(&name)?);
    let earlier = earlier.as_ref();
    let real = operator.folder().expand(folder)?.canonicalize().cannot("open", folder)?;
    let origin = format!("{}{}", store::SKILLS, operator.folder().relative(&real).display());

    // The folder may be the operator's own, and the pack goes to the model and into version control.
    let protection = &toolset.protection;
    let withholds =
        |path: &str, content: &[u8]| protection.withholds(path, content).map(|rule| protection.explain(rule));
    let collected = skills::collect_for_operator(&real, &withholds)?;
    let left_out = |refused: skills::Refused| LeftOut {
        skill: refused.name,
        reason: refused.error.to_string(),
        waive: Vec::new(),
    };
    let mut left_out: Vec<LeftOut> = collected.refused.into_iter().map(left_out).collect();
    let mut draft = Draft::empty(name);
    (draft.skills, draft.notes) = (collected.skills, collected.notes);
    check_some(&draft, &left_out)?;

    let first = operator.review(&Source::Local(draft.clone().into(), origin.clone()), &[], None)?.findings;
    let is_waived = |judged: &&Judged| waived.ids.contains(&judged.finding.id());
    left_out.extend(drop_refused(&mut draft, earlier, first.iter().filter(|it| it.blocks() && !is_waived(it))));
    check_some(&draft, &left_out)?;

    let bound = toolset.settings.pack(&draft.name).mounts.keys();
    add_runner(&mut draft, bound.chain(asked.mounts.iter().map(|(mount, _)| mount)).collect(), earlier, asked)?;
    let mounts = if draft.scripts.is_some() { asked.mounts } else { &[] };
    let mut review = review(operator, draft, origin, earlier, &Asked { mounts, ..*asked })?;
    waive(&mut review, &first, waived)?;
    Ok((review, left_out))
}

/// Asks for `run_script` on these mounts, if there are any and a skill has Python. Otherwise it notes why not.
fn add_runner(
    draft: &mut Draft,
    mounts: BTreeSet<&Label>,
    earlier: Option<&VerifiedPack>,
    asked: &Asked,
) -> Result<()> {
    let advice = format!("add --mount {WORKSPACE_MOUNT}=DIR");
    if !draft.skills.iter().flat_map(|skill| &skill.files).any(|(path, file)| is_python(path, file)) {
        let note = "no skill has a Python script, so the pack needs no folder and no package";
        draft.notes.extend((!asked.mounts.is_empty() || !asked.require.is_empty()).then(|| note.to_owned()));
    } else if mounts.is_empty() {
        draft.notes.push(format!("no script can run until there is a folder for it: {advice}"));
    } else if mounts.iter().any(|mount| &***mount == WORKSPACE_MOUNT) {
        draft.scripts = Some(scripts(Builtin::RunScript, mounts, earlier, asked.require));
    } else {
        let message = format!("a script starts in /{WORKSPACE_MOUNT}, which has no folder: {advice}");
        return Err(Error::usage(Code::UnboundMount, message));
    }
    Ok(())
}

/// Waives findings by their ids in the review, or in the `first` reading of all the skills. An id covers the pack's
/// digest, so the two differ.
fn waive(review: &mut Review<Component>, first: &[Judged], Waived { ids, reason }: &Waived) -> Result<()> {
    let is_same = |a: &Finding, b: &Finding| (a.rule, a.severity, a.names()) == (b.rule, b.severity, b.names());
    for id in *ids {
        let Some(before) = first.iter().find(|judged| judged.finding.id() == *id) else {
            review.waive(id, reason)?;
            continue;
        };
        if let Some(now) = review.findings.iter().find(|now| is_same(&now.finding, &before.finding)) {
            review.waive(&now.finding.id(), reason)?;
        }
    }
    Ok(())
}

/// Builds the sample that runs a model's own Python, and gives its review.
pub(crate) fn review_python(operator: &Operator, asked: &Asked) -> Result<Review<Component>> {
    let mut draft = Draft::empty(samples::PYTHON.parse()?);
    let earlier = operator.home_made_pack(&draft.name)?;
    let earlier = earlier.as_ref();
    draft.scripts = Some(scripts(Builtin::RunCode, [&WORKSPACE_MOUNT.parse()?], earlier, asked.require));
    review(operator, draft, format!("{}{}", store::SAMPLE, samples::PYTHON), earlier, asked)
}

fn review(
    operator: &Operator,
    mut draft: Draft,
    origin: String,
    earlier: Option<&VerifiedPack>,
    asked: &Asked,
) -> Result<Review<Component>> {
    python::equip(&mut draft, earlier, asked.doing)?;
    let notes = std::mem::take(&mut draft.notes);
    let mut review = operator.review(&Source::Local(draft.into(), origin), asked.mounts, asked.effects)?;
    review.warnings.extend(notes);
    Ok(review)
}

/// A tool that may write these mounts. It keeps the earlier version's requirements, but for those that are given anew.
fn scripts<'a>(
    tool: Builtin,
    mounts: impl IntoIterator<Item = &'a Label>,
    earlier: Option<&VerifiedPack>,
    given: &[String],
) -> Scripts {
    let before = earlier.and_then(|pack| pack.manifest().python.as_ref()).map(|python| &python.common().requirements);
    let is_replaced = |old: &&String| given.iter().any(|new| python::name_of(new) == python::name_of(old));
    let require: BTreeSet<&String> =
        before.into_iter().flatten().filter(|old| !is_replaced(old)).chain(given).collect();
    let mounts = mounts.into_iter().map(|mount| (mount.clone(), Access::Write)).collect();
    let grants = Grants { mounts, ..Grants::default() };
    Scripts { tool, class: Class::Mutating, grants, require: require.into_iter().cloned().collect() }
}

/// Takes out each skill that the filter refuses. One that is pinned just as it is stays, since its findings were
/// waived: the operator is asked again, and does not lose it unawares.
fn drop_refused<'a>(
    draft: &mut Draft,
    earlier: Option<&VerifiedPack>,
    refusing: impl Iterator<Item = &'a Judged> + Clone,
) -> Vec<LeftOut> {
    let mut left_out = Vec::new();
    draft.skills.retain(|skill| {
        let name = format!("{}/{}", draft.name, skill.name);
        let own = refusing.clone().map(|judged| &judged.finding).filter(|finding| finding.names().contains(&&*name));
        let own: Vec<&Finding> = own.collect();
        let is_pinned = earlier.is_some_and(|pack| pack.manifest().skills.contains(skill));
        let Some(first) = own.first().filter(|_| !is_pinned) else { return true };
        let quote = first.quotes.first().map(|quote| format!(": \"{}\"", text::cut(&quote.text, 200)));
        let waive: Vec<String> = own.iter().map(|finding| finding.id()).collect();
        let (ids, quote) = (waive.join(","), quote.unwrap_or_default());
        let reason =
            format!("the filter's rule `{}` refuses it ({ids}), since {}{quote}", first.rule, first.headline());
        left_out.push(LeftOut { skill: skill.name.clone(), reason, waive });
        false
    });
    left_out
}

fn check_some(draft: &Draft, left_out: &[LeftOut]) -> Result<()> {
    match left_out.first() {
        Some(LeftOut { skill, reason, waive }) if draft.skills.is_empty() => {
            let error =
                Error::refused(Code::BadSkill, format!("no skill can be taken. The first is `{skill}`: {reason}"));
            let harmless = format!("If it is harmless, add --waive {} --reason WHY", waive.join(","));
            Err(if waive.is_empty() { error } else { error.and(harmless) })
        }
        _ => Ok(()),
    }
}
