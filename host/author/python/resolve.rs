//! From one list of requirements to an environment: a wheel for each package that they need, if it works here.
//!
//! It does not search. If a later requirement rules a chosen version out, it starts again with that one known.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use pep440_rs::{VersionSpecifier, VersionSpecifiers};
use pep508_rs::{PackageName, Requirement};

use super::requirement::{NOT_PLAIN, Wanted, applies, name_of, parse, versions};
use super::stock::{Choice, Stock};
use super::wheel::Wheel;
use super::workshop::Ended;
use crate::contract::python::{Cause, Environment, Unmet};
use crate::contract::{Code, Digest, Error, Result, text};
use crate::review::skill::Obstacle;

/// One list's resolution, under way. What it finds out holds for no other list.
struct Resolution<'a, 'b> {
    stock: &'a mut Stock<'b>,
    wanted: Vec<Wanted>,
    /// The requirements that have ruled a chosen version out, by package.
    learned: BTreeMap<PackageName, Vec<VersionSpecifier>>,
    /// The wheels that could not be imported, by their files.
    failed: BTreeMap<Digest, Cause>,
}

/// A choice for each package, and the packages that each needs directly.
#[derive(Default)]
struct Chosen {
    choices: BTreeMap<PackageName, Choice>,
    needs: BTreeMap<PackageName, BTreeSet<PackageName>>,
}

/// Resolves what an operator or an author asked for by name, and fails if any of that is not met.
pub(super) fn resolve_all(requirements: &[String], stock: &mut Stock) -> Result<Environment> {
    let environment = resolve(requirements, stock)?;
    let is_asked = |unmet: &&Unmet| requirements.iter().any(|line| name_of(line).as_ref() == Some(&unmet.name));
    let Some(unmet) = environment.unmet.iter().find(is_asked) else { return Ok(environment) };
    let error = Error::refused(Code::BadRequirement, format!("the pack cannot be made: {}", Obstacle::from(unmet)));
    let with_note = |error: Error, note: &String| error.and(format!("Of {note}"));
    Err(stock.notes.iter().fold(error, with_note).and("Mend that requirement, or leave it out"))
}

/// Resolves as many of the requirements as can be met.
pub(super) fn resolve(requirements: &[String], stock: &mut Stock) -> Result<Environment> {
    let unplain = requirements.iter().filter(|line| parse(line).is_none());
    stock.notes.extend(unplain.map(|line| format!("the requirement `{}`: {NOT_PLAIN}", text::cut(line, 200))));
    if let Some(settled) = stock.settled(requirements) {
        return Ok(Environment { scripts: BTreeSet::new(), ..settled.clone() });
    }
    let wanted =
        requirements.iter().filter_map(|line| parse(line)).filter(|it| applies(&it.requirement, &[])).collect();
    let mut resolution = Resolution { stock, wanted, learned: BTreeMap::new(), failed: BTreeMap::new() };
    let chosen = loop {
        if let Some(chosen) = resolution.choose()?
            && resolution.all_work(&chosen)?
        {
            break chosen;
        }
    };
    let unmet = |name: &PackageName| Some(Unmet { name: name.to_string(), cause: chosen.cause(name)? });
    Ok(Environment {
        requirements: requirements.to_vec(),
        scripts: BTreeSet::new(),
        packages: chosen.wheels().map(|wheel| wheel.package.files).collect(),
        unmet: chosen.choices.keys().filter_map(unmet).collect(),
    })
}

impl Resolution<'_, '_> {
    /// Chooses for each wanted package, and for all that those need. None if it has learned that it must start again.
    fn choose(&mut self) -> Result<Option<Chosen>> {
        let (mut chosen, mut followed) = (Chosen::default(), BTreeSet::new());
        let mut waiting: VecDeque<Requirement> = self.wanted.iter().map(|it| it.requirement.clone()).collect();
        while let Some(requirement) = waiting.pop_front() {
            let Requirement { name, extras, .. } = &requirement;
            let choice = match (versions(&requirement), chosen.choices.get(name)) {
                (None, _) => Choice::Unmet(Cause::ByUrl),
                (Some(versions), Some(Choice::Met(wheel)))
                    if !versions.iter().all(|it| it.contains(&wheel.version)) =>
                {
                    self.learned.entry(name.clone()).or_default().extend(versions.iter().cloned());
                    return Ok(None);
                }
                (Some(_), Some(choice)) => choice.clone(),
                (Some(versions), None) => self.choose_one(name, versions)?,
            };
            if let (Choice::Met(wheel), true) = (&choice, followed.insert((name.clone(), extras.clone()))) {
                let needed = || wheel.requires.iter().filter(|needed| applies(needed, extras));
                chosen.needs.entry(name.clone()).or_default().extend(needed().map(|needed| needed.name.clone()));
                waiting.extend(needed().cloned());
            }
            chosen.choices.insert(name.clone(), choice);
        }
        Ok(Some(chosen))
    }

    fn choose_one(&mut self, name: &PackageName, versions: &[VersionSpecifier]) -> Result<Choice> {
        let all: VersionSpecifiers = self.learned.get(name).into_iter().flatten().chain(versions).cloned().collect();
        let choice = self.stock.wheel(name, &all)?;
        let Choice::Met(wheel) = &choice else { return Ok(choice) };
        let mut hashed = self.wanted.iter().filter(|it| it.requirement.name == *name && !it.hashes.is_empty());
        if hashed.any(|wanted| !wanted.hashes.contains(&wheel.package.wheel)) {
            return Ok(Choice::Unmet(Cause::OtherHash));
        }
        Ok(self.failed.get(&wheel.package.files).copied().map_or(choice, Choice::Unmet))
    }

    /// Imports each wheel that has lost native code or lacks a package that it needs, and stops at one that fails.
    fn all_work(&mut self, chosen: &Chosen) -> Result<bool> {
        for wheel in chosen.wheels() {
            let lacks: Vec<Cause> = chosen.needs[&wheel.name].iter().filter_map(|name| chosen.cause(name)).collect();
            if wheel.lost.is_empty() && lacks.is_empty() {
                continue;
            }
            let site = chosen.wheels().flat_map(|wheel| wheel.files.clone()).collect();
            if let Ended::Badly(words) = self.stock.try_import(wheel, site)? {
                let is_native = !wheel.lost.is_empty() || lacks.contains(&Cause::Native);
                let note = format!("the Python package `{}`: {}", wheel.name, text::cut(&words, 500));
                self.stock.notes.extend((!is_native).then_some(note));
                self.failed.insert(wheel.package.files, if is_native { Cause::Native } else { Cause::Unusable });
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Chosen {
    fn wheels(&self) -> impl Iterator<Item = &Wheel> {
        self.choices.values().filter_map(|choice| if let Choice::Met(wheel) = choice { Some(&**wheel) } else { None })
    }

    /// Why a package is missing, if it is.
    fn cause(&self, name: &PackageName) -> Option<Cause> {
        if let Choice::Unmet(cause) = self.choices.get(name)? { Some(*cause) } else { None }
    }
}
