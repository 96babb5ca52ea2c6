//! The wheels at hand while one pack is made: those of its earlier version, and those that are downloaded for it.

use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;
use pep440_rs::VersionSpecifiers;
use pep508_rs::PackageName;
use serde_json::json;

use super::Doing;
use super::pip::{self, Download};
use super::wheel::Wheel;
use super::workshop::{Ended, Workshop};
use crate::contract::limits::{MAX_DOWNLOADS, MAX_WHEEL_BYTES, Unit, WHEEL_TIMEOUT};
use crate::contract::python::{Cause, Environment};
use crate::contract::{Code, Digest, Error, Files, Result, text};
use crate::pack::VerifiedPack;
use crate::review::skill::python::modules;

const UNPACK: &str = include_str!("unpack.py");
const TRY_IMPORT: &str = include_str!("try_import.py");

/// What a requirement comes to.
#[derive(Clone)]
pub(super) enum Choice {
    Met(Rc<Wheel>),
    Unmet(Cause),
}

pub(super) struct Stock<'a> {
    interpreter: Bytes,
    /// It is opened at the first download, since that compiles the interpreter.
    workshop: Option<Workshop>,
    wheels: Vec<Rc<Wheel>>,
    /// What each download came to, by its requirement.
    downloads: BTreeMap<String, Choice>,
    earlier: &'a [Environment],
    /// What pip and the packages have said, which is for the operator alone.
    pub(super) notes: Vec<String>,
    doing: Doing<'a>,
}

impl<'a> Stock<'a> {
    pub(super) fn new(interpreter: Bytes, earlier: Option<&'a VerifiedPack>, doing: Doing<'a>) -> Self {
        let python = earlier.and_then(|pack| pack.manifest().python.as_ref());
        let packages = python.into_iter().flat_map(|python| &python.packages);
        let wheels = packages.filter_map(|it| Wheel::read(earlier?.part(it.files)?.clone(), it.wheel)).map(Rc::new);
        let (earlier, wheels) = (python.map_or(&[][..], |python| &python.environments), wheels.collect());
        Self { interpreter, workshop: None, wheels, downloads: BTreeMap::new(), earlier, notes: Vec::new(), doing }
    }

    /// What the earlier version made of these very requirements, unless another try might do better.
    pub(super) fn settled(&self, requirements: &[String]) -> Option<&Environment> {
        let is_settled = |environment: &&Environment| !environment.unmet.iter().any(|unmet| unmet.cause.may_pass());
        self.earlier.iter().find(|environment| environment.requirements == requirements).filter(is_settled)
    }

    /// A wheel of one of these versions: one that is at hand, or else the newest.
    pub(super) fn wheel(&mut self, name: &PackageName, versions: &VersionSpecifiers) -> Result<Choice> {
        let requirement = format!("{name}{versions}");
        if modules::is_native(name.as_ref()) {
            return Ok(Choice::Unmet(Cause::Native));
        }
        let at_hand = self.wheels.iter().find(|wheel| wheel.fits(name, versions)).cloned().map(Choice::Met);
        if let Some(known) = self.downloads.get(&requirement).cloned().or(at_hand) {
            return Ok(known);
        }
        if self.downloads.len() == MAX_DOWNLOADS {
            let message = format!("the scripts need over {MAX_DOWNLOADS} packages: pin fewer skills at a time");
            return Err(Error::refused(Code::TooLarge, message));
        }
        (self.doing)(&format!("Getting the Python package {requirement}"));
        let choice = match pip::download(name, versions)? {
            Download::Wheel(bytes) => self.unpack(bytes, name, versions)?,
            Download::NotFound(words) => self.unmet(&requirement, Cause::NoWheel, &words),
            Download::TooLarge => {
                self.unmet(&requirement, Cause::TooLarge, &format!("it is over {}", Unit::Bytes.show(MAX_WHEEL_BYTES)))
            }
            Download::TooSlow => {
                let words = format!("its download took over {}", humantime::format_duration(WHEEL_TIMEOUT));
                self.unmet(&requirement, Cause::NoWheel, &words)
            }
        };
        self.downloads.insert(requirement, choice.clone());
        Ok(choice)
    }

    fn unpack(&mut self, bytes: Vec<u8>, name: &PackageName, versions: &VersionSpecifiers) -> Result<Choice> {
        let digest = Digest::of(&bytes);
        let part = match self.workshop()?.run(UNPACK, bytes.into(), Files::new())? {
            Ended::Well(part) => part,
            Ended::Badly(words) => return Ok(self.unmet(name.as_ref(), Cause::Unusable, &words)),
        };
        let Some(wheel) = Wheel::read(part.into(), digest).filter(|wheel| wheel.fits(name, versions)).map(Rc::new)
        else {
            return Ok(self.unmet(name.as_ref(), Cause::Unusable, "its paths or its metadata are not a wheel's"));
        };
        self.wheels.push(wheel.clone());
        Ok(Choice::Met(wheel))
    }

    fn unmet(&mut self, requirement: &str, cause: Cause, words: &str) -> Choice {
        self.notes.push(format!("the Python package `{requirement}`: {}", text::cut(words, 500)));
        Choice::Unmet(cause)
    }

    /// Imports a wheel's modules, among the files of `site`.
    pub(super) fn try_import(&mut self, wheel: &Wheel, site: Files) -> Result<Ended> {
        let about = json!({"modules": wheel.package.modules, "lost": wheel.lost}).to_string();
        self.workshop()?.run(TRY_IMPORT, about.into(), site)
    }

    /// The wheels that these environments use, by name, and the notes.
    pub(super) fn finish(mut self, environments: &[Environment]) -> (Vec<Rc<Wheel>>, Vec<String>) {
        self.wheels.retain(|wheel| environments.iter().any(|it| it.packages.contains(&wheel.package.files)));
        self.wheels.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
        self.wheels.dedup_by_key(|wheel| wheel.package.files);
        self.notes.sort();
        self.notes.dedup();
        (self.wheels, self.notes)
    }

    fn workshop(&mut self) -> Result<&Workshop> {
        let workshop = self.workshop.take().map_or_else(|| Workshop::open(&self.interpreter), Ok)?;
        Ok(self.workshop.insert(workshop))
    }
}
