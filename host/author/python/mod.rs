//! Giving a draft the Python that its scripts need: an interpreter, and packages.
//!
//! [`resolve`] turns each [`requirement`] into a [`wheel`] from the [`stock`], which has [`pip`] download it. Each is
//! unpacked, compiled and tried in the [`workshop`], which is the sandbox, so no package's code ever runs outside one.

mod pip;
mod requirement;
mod resolve;
mod stock;
mod wheel;
mod workshop;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bytes::Bytes;

pub(super) use self::requirement::name_of;
use self::resolve::{resolve, resolve_all};
use self::stock::Stock;
use super::toolchain::{build_interpreter, interpreter_source};
use crate::contract::limits::MAX_PACK_BYTES;
use crate::contract::python::{Environment, Python};
use crate::contract::{Digest, Result};
use crate::os::files::{self, Readers};
use crate::pack::{self, Draft, Parts, VerifiedPack};
use crate::policy::Folder;
use crate::review::skill::python::{is_python, requirements};

/// Told what the work has come to, since it may take minutes.
pub(crate) type Doing<'a> = &'a dyn Fn(&str);

/// Reads an author's folder or `pack.toml`, and gets the Python that its `[scripts]` need.
pub(crate) fn read_draft(path: &Path, doing: Doing) -> Result<Draft> {
    let mut draft = pack::read_recipe(path)?;
    equip(&mut draft, None, doing).map(|()| draft)
}

/// Gives a draft its Python, if it has a tool that needs one. What its `earlier` version has is used again, so an
/// upgrade keeps its interpreter's bytes and its packages' versions, and needs neither a toolchain nor the network.
pub(super) fn equip(draft: &mut Draft, earlier: Option<&VerifiedPack>, doing: Doing) -> Result<()> {
    let Some(common) = draft.scripts.as_ref().map(|scripts| scripts.require.clone()) else { return Ok(()) };
    common.iter().try_for_each(|line| requirement::check(line))?;
    let interpreter = interpreter(earlier, doing)?;

    let mut declared = BTreeMap::<Vec<String>, BTreeSet<String>>::new();
    for skill in &draft.skills {
        for (path, _) in skill.files.iter().filter(|(path, file)| is_python(path, file)) {
            declared.entry(requirements::of(skill, path)).or_default().insert(format!("{}/{path}", skill.name));
        }
    }
    declared.remove(&Vec::new());

    let mut stock = Stock::new(interpreter.clone(), earlier, doing);
    let mut environments = vec![resolve_all(&common, &mut stock)?];
    for (own, scripts) in declared {
        environments.push(Environment { scripts, ..resolve(&[&own[..], &common].concat(), &mut stock)? });
    }
    let (wheels, notes) = stock.finish(&environments);
    draft.notes.extend(notes);

    let digest = Digest::of(&interpreter);
    let mut parts = Parts::from([(digest, interpreter)]);
    parts.extend(wheels.iter().map(|wheel| (wheel.package.files, wheel.part.clone())));
    let packages = wheels.iter().map(|wheel| wheel.package.clone()).collect();
    draft.python = Some((Python { interpreter: digest, source: interpreter_source(), packages, environments }, parts));
    Ok(())
}

/// The interpreter of this version of toolpen: the earlier version's, or the machine's, or else a new build.
fn interpreter(earlier: Option<&VerifiedPack>, doing: Doing) -> Result<Bytes> {
    let source = interpreter_source();
    let of_pack = |pack: &VerifiedPack| {
        let python = pack.manifest().python.as_ref().filter(|python| python.source == source)?;
        pack.part(python.interpreter).cloned()
    };
    let kept = Folder::interpreter_cache().map(|folder| folder.join(format!("{source}.wasm")));
    let of_machine = || unseal(files::read(kept.as_ref()?, MAX_PACK_BYTES).ok()?.into());
    if let Some(found) = earlier.and_then(of_pack).or_else(of_machine) {
        return Ok(found);
    }
    doing("Building the Python interpreter, once for this machine");
    let built = build_interpreter()?;
    // A failed write only costs another build.
    kept.inspect(|path| {
        drop(files::write(path, &[&built, &Digest::of(&built).as_bytes()[..]].concat(), Readers::Owner))
    });
    Ok(built.into())
}

/// A kept interpreter without the digest that ends its file, unless the file is damaged.
fn unseal(mut kept: Bytes) -> Option<Bytes> {
    let digest = kept.split_off(kept.len().checked_sub(size_of::<Digest>())?);
    (Digest::of(&kept).as_bytes()[..] == digest).then_some(kept)
}
