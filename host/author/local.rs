//! The packs that an operator makes with no `pack.toml`: one of a folder of skills, and the `python` sample.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::python::{self, Doing};
use crate::contract::{
    Access, Builtin, Class, Code, EffectsMode, Error, Grants, IoContext, Label, PackName, Result, WORKSPACE_MOUNT,
};
use crate::operator::{Operator, Review, Source};
use crate::pack::{Draft, Scripts, VerifiedPack, samples, skills};
use crate::policy::store;
use crate::review::skill::language;
use crate::review::skill::python::is_python;
use crate::runtime::backend::Component;
use crate::runtime::toolset::findings::LeftOut;

/// What an operator asks of such a pack.
pub(crate) struct Asked<'a> {
    pub(crate) mounts: &'a [(Label, PathBuf)],
    /// Packages to add to those that the pinned version was given.
    pub(crate) require: &'a [String],
    pub(crate) effects: Option<EffectsMode>,
    /// Scripts in other languages are to run too.
    pub(crate) native_scripts: bool,
    pub(crate) doing: Doing<'a>,
}

/// Packs the skills in a folder, and gives the review. One that the filter refuses is packed too, so that a waiver can
/// bring it back.
pub(crate) fn review_skills(
    operator: &Operator,
    name: PackName,
    folder: &Path,
    asked: &Asked,
) -> Result<Review<Component>> {
    let (toolset, earlier) = (operator.core.reload()?, operator.home_made_pack(&name)?);
    let earlier = earlier.as_ref();
    let real = operator.folder().expand(folder)?.canonicalize().cannot("open", folder)?;
    let origin = format!("{}{}", store::SKILLS, operator.folder().relative(&real).display());

    // The folder may be the operator's own, and the pack goes to the model and into version control.
    let protection = &toolset.protection;
    let withholds =
        |path: &str, content: &[u8]| protection.withholds(path, content).map(|rule| protection.explain(rule));
    let collected = skills::collect_for_operator(&real, &withholds)?;
    if let (Some(skills::Refused { name, error }), []) = (collected.refused.first(), &collected.skills[..]) {
        return Err(Error::refused(Code::BadSkill, format!("no skill can be taken. The first is `{name}`: {error}")));
    }
    let unpacked = |refused: skills::Refused| LeftOut::unpacked(&name, refused.name, refused.error.to_string());
    let unpacked = collected.refused.into_iter().map(unpacked).collect();
    let mut draft = Draft::empty(name);
    (draft.skills, draft.notes) = (collected.skills, collected.notes);

    let settings = toolset.settings.pack(&draft.name);
    let asked = &Asked { native_scripts: asked.native_scripts || settings.native_scripts, ..*asked };
    let bound = settings.mounts.keys().chain(asked.mounts.iter().map(|(mount, _)| mount));
    add_runner(&mut draft, bound.collect(), earlier, asked)?;
    let mounts = if draft.scripts.is_some() { asked.mounts } else { &[] };
    let mut review = review(operator, draft, origin, earlier, &Asked { mounts, ..*asked })?;
    review.unpacked = unpacked;
    Ok(review)
}

/// Asks for `run_script` on these mounts, if there are any and a skill has a script that can run. Otherwise it notes
/// why not.
fn add_runner(
    draft: &mut Draft,
    mounts: BTreeSet<&Label>,
    earlier: Option<&VerifiedPack>,
    asked: &Asked,
) -> Result<()> {
    let advice = format!("add --mount {WORKSPACE_MOUNT}=DIR");
    let can_run =
        |(path, file): (&String, _)| is_python(path, file) || (asked.native_scripts && language(path, file).is_some());
    if !draft.skills.iter().flat_map(|skill| &skill.files).any(can_run) {
        let note = "no skill has a Python script, so the pack needs no folder and no package. --native-scripts runs other kinds";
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
