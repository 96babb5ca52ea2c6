//! From requirements to wheels. A wheel that is at hand is preferred, and otherwise the newest that fits is taken.
//!
//! It does not search: if a later requirement rules a chosen version out, it starts again with both.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use bytes::Bytes;
use pep508_rs::pep440_rs::{VersionSpecifier, VersionSpecifiers};
use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder, PackageName, Requirement, VersionOrUrl};
use serde_json::json;

use super::Doing;
use super::pip::{self, Download, PYTHONS};
use super::wheel::Wheel;
use super::workshop::Workshop;
use crate::contract::limits::MAX_RESOLVED_PACKAGES;
use crate::contract::python::{Cause, Environment, Unmet};
use crate::contract::{Code, Digest, Error, Files, Result, text};
use crate::pack::VerifiedPack;
use crate::review::skill::Obstacle;
use crate::review::skill::python::modules;

const UNPACK: &str = include_str!("unpack.py");
const TRY_IMPORT: &str = include_str!("try_import.py");
const NOT_PLAIN: &str = "that is no package's name with versions. A URL, a path or an option is never followed";

/// What a package's name has resolved to.
type Choice = Result<Rc<Wheel>, Cause>;

pub(super) struct Resolver<'a> {
    interpreter: Bytes,
    /// It is opened at the first download, since that compiles the interpreter.
    workshop: Option<Workshop>,
    wheels: Vec<Rc<Wheel>>,
    /// The wheels that have been seen to work, by their files.
    tried: BTreeSet<Digest>,
    /// The packages that need native code, and the requirements that no usable wheel meets.
    failed: BTreeMap<String, Cause>,
    notes: Vec<String>,
    doing: Doing<'a>,
}

/// A requirement, and the digests to which `--hash` holds its wheel.
struct Wanted {
    requirement: Requirement,
    hashes: Vec<Digest>,
}

/// Refuses a requirement of the whole pack that could never be met.
pub(super) fn check(requirement: &str) -> Result<()> {
    let advice = "Give one such as openpyxl or 'pypdf>=5'";
    let message = || format!("`{}` cannot be required: {NOT_PLAIN}. {advice}", text::cut(requirement, 200));
    parse(requirement).map(drop).ok_or_else(|| Error::usage(Code::BadRequirement, message()))
}

/// The normal name of the package that a requirement is for.
pub(in crate::author) fn name_of(requirement: &str) -> Option<String> {
    parse(requirement).map(|wanted| wanted.requirement.name.to_string())
}

fn parse(line: &str) -> Option<Wanted> {
    let mut pieces = line.split("--hash=").map(str::trim);
    let requirement: Requirement = pieces.next()?.parse().ok()?;
    let hashes = pieces.map(|hash| hash.strip_prefix("sha256:")?.parse().ok()).collect::<Option<_>>()?;
    versions(&requirement).is_some().then_some(Wanted { requirement, hashes })
}

/// The versions that a requirement allows. None if it names a URL.
fn versions(requirement: &Requirement) -> Option<&[VersionSpecifier]> {
    match &requirement.version_or_url {
        None => Some(&[]),
        Some(VersionOrUrl::VersionSpecifier(versions)) => Some(versions),
        Some(VersionOrUrl::Url(_)) => None,
    }
}

impl<'a> Resolver<'a> {
    /// It starts with all that the pack's `earlier` version found out.
    pub(super) fn new(interpreter: Bytes, earlier: Option<&VerifiedPack>, doing: Doing<'a>) -> Self {
        let (mut wheels, mut failed) = (Vec::new(), BTreeMap::new());
        if let Some((pack, python)) = earlier.and_then(|pack| Some((pack, pack.manifest().python.as_ref()?))) {
            let read = python.packages.iter().filter_map(|it| Wheel::read(pack.part(it.files)?.clone(), it.wheel));
            wheels.extend(read.map(Rc::new));
            let unmet = python.environments.iter().flat_map(|environment| &environment.unmet);
            failed.extend(unmet.filter(|it| it.cause == Cause::Native).map(|it| (it.name.clone(), Cause::Native)));
        }
        let tried = wheels.iter().map(|wheel| wheel.package.files).collect();
        Self { interpreter, workshop: None, wheels, tried, failed, notes: Vec::new(), doing }
    }

    /// Resolves what an operator or an author asked for by name, and fails if any of that is not met.
    pub(super) fn resolve_all(&mut self, requirements: &[String]) -> Result<Environment> {
        let environment = self.resolve(requirements)?;
        let is_asked = |unmet: &&Unmet| requirements.iter().any(|it| name_of(it).as_ref() == Some(&unmet.name));
        let Some(unmet) = environment.unmet.iter().find(is_asked) else { return Ok(environment) };
        let error = Error::refused(Code::BadRequirement, format!("the pack cannot be made: {}", Obstacle::from(unmet)));
        Err(self.notes.iter().fold(error, Error::and).and("Mend that requirement, or leave it out"))
    }

    /// Resolves as many of the requirements as can be met.
    pub(super) fn resolve(&mut self, requirements: &[String]) -> Result<Environment> {
        let wanted: Vec<Wanted> = requirements.iter().filter_map(|line| parse(line)).collect();
        let mut chosen = self.choose(&wanted)?;
        while self.rule_one_out(&chosen)? {
            chosen = self.choose(&wanted)?;
        }
        for Wanted { requirement, hashes } in wanted.iter().filter(|wanted| !wanted.hashes.is_empty()) {
            if let Some(choice) = chosen.get_mut(&requirement.name)
                && choice.as_ref().is_ok_and(|wheel| !hashes.contains(&wheel.package.wheel))
            {
                *choice = Err(Cause::Unavailable("its wheel has none of the digests that --hash gives".into()));
            }
        }
        let unplain = requirements.iter().filter(|line| parse(line).is_none());
        let unplain = unplain
            .map(|line| Unmet { name: text::cut(line, 200).into(), cause: Cause::Unavailable(NOT_PLAIN.into()) });
        let unmet =
            chosen.iter().filter_map(|(name, it)| Some(Unmet { name: name.to_string(), cause: it.clone().err()? }));
        Ok(Environment {
            requirements: requirements.to_vec(),
            scripts: BTreeSet::new(),
            packages: chosen.values().flatten().map(|wheel| wheel.package.files).collect(),
            unmet: unmet.chain(unplain).collect(),
        })
    }

    /// The wheels that these environments use, by name, and what pip said of those that it did not find.
    pub(super) fn finish(mut self, environments: &[Environment]) -> (Vec<Rc<Wheel>>, Vec<String>) {
        self.wheels.retain(|wheel| environments.iter().any(|it| it.packages.contains(&wheel.package.files)));
        self.wheels.sort_by(|a, b| (&a.name, &a.version).cmp(&(&b.name, &b.version)));
        self.wheels.dedup_by_key(|wheel| wheel.package.files);
        (self.wheels, self.notes)
    }

    /// A wheel for each of the wanted packages, and for all that those need.
    fn choose(&mut self, wanted: &[Wanted]) -> Result<BTreeMap<PackageName, Choice>> {
        let (markers, mut allowed) = (markers()?, BTreeMap::<PackageName, BTreeSet<VersionSpecifier>>::new());
        let mut budget = MAX_RESOLVED_PACKAGES;
        'again: loop {
            let (mut chosen, mut followed) =
                (BTreeMap::<PackageName, Choice>::new(), BTreeSet::<(_, Vec<ExtraName>)>::new());
            let top = wanted.iter().map(|wanted| wanted.requirement.clone());
            let mut waiting: VecDeque<Requirement> = top.filter(|it| it.evaluate_markers(&markers, &[])).collect();
            while let Some(requirement) = waiting.pop_front() {
                let (name, fitting) = (&requirement.name, allowed.entry(requirement.name.clone()).or_default());
                let Some(versions) = versions(&requirement) else {
                    chosen.insert(name.clone(), Err(Cause::Unavailable(NOT_PLAIN.into())));
                    continue;
                };
                fitting.extend(versions.iter().cloned());
                let fitting: VersionSpecifiers = fitting.iter().cloned().collect();
                let choice = match chosen.get(name) {
                    Some(Ok(wheel)) if !fitting.contains(&wheel.version) => continue 'again,
                    Some(choice) => choice.clone(),
                    None => self.wheel(name, &fitting, &mut budget)?,
                };
                if let (Ok(wheel), true) = (&choice, followed.insert((name.clone(), requirement.extras.clone()))) {
                    let applies = |needed: &&Requirement| needed.evaluate_markers(&markers, &requirement.extras);
                    waiting.extend(wheel.requires.iter().filter(applies).cloned());
                }
                chosen.insert(name.clone(), choice);
            }
            return Ok(chosen);
        }
    }

    /// A wheel of one of these versions. A download spends from `budget`.
    fn wheel(&mut self, name: &PackageName, versions: &VersionSpecifiers, budget: &mut usize) -> Result<Choice> {
        let requirement = format!("{name}{versions}");
        if let Some(cause) = self.failed.get(name.as_ref()).or(self.failed.get(&requirement)) {
            return Ok(Err(cause.clone()));
        }
        if modules::is_native(name.as_ref()) {
            return Ok(Err(Cause::Native));
        }
        let fits = |wheel: &Wheel| wheel.name == *name && versions.contains(&wheel.version);
        if let Some(wheel) = self.wheels.iter().find(|wheel| fits(wheel)) {
            return Ok(Ok(wheel.clone()));
        }
        let Some(left) = budget.checked_sub(1) else {
            return Ok(Err(Cause::Unavailable(format!("a script may have {MAX_RESOLVED_PACKAGES} packages at most"))));
        };
        *budget = left;
        (self.doing)(&format!("Getting the Python package {requirement}"));
        let unpacked = match pip::download(name, versions)? {
            Download::Wheel(bytes) => {
                let digest = Digest::of(&bytes);
                let part = self.workshop()?.run(UNPACK, bytes.into(), Files::new())?;
                let part = part.map_err(|words| format!("its wheel cannot be unpacked: {words}"));
                part.and_then(|part| {
                    Wheel::read(part.into(), digest).filter(fits).ok_or("its wheel is malformed".into())
                })
            }
            Download::NotFound(words) => {
                self.notes.push(format!("pip said of `{requirement}`: {}", text::cut(&words, 500)));
                Err(format!("pip found no wheel of `{requirement}`. Source is never built"))
            }
            Download::Stopped(limit) => Err(limit),
        };
        let choice = unpacked.map(Rc::new).map_err(|why| Cause::Unavailable(text::cut(&why, 300).into()));
        match &choice {
            Ok(wheel) => self.wheels.push(wheel.clone()),
            Err(cause) => drop(self.failed.insert(requirement, cause.clone())),
        }
        Ok(choice)
    }

    /// Imports each wheel that may not work, until one fails. That is one which has lost native code, or any at all if
    /// another is missing.
    fn rule_one_out(&mut self, chosen: &BTreeMap<PackageName, Choice>) -> Result<bool> {
        let wheels = || chosen.values().flatten();
        let lacking: Vec<&Cause> = chosen.values().filter_map(|choice| choice.as_ref().err()).collect();
        let mut doubtful: Vec<_> = wheels().filter(|wheel| !wheel.lost.is_empty() || !lacking.is_empty()).collect();
        doubtful.retain(|wheel| !self.tried.contains(&wheel.package.files));
        doubtful.sort_by_key(|wheel| wheel.lost.is_empty());
        for wheel in doubtful {
            let site = wheels().flat_map(|wheel| wheel.files.clone()).collect();
            let about = json!({"modules": wheel.package.modules, "lost": wheel.lost}).to_string();
            if let Err(words) = self.workshop()?.run(TRY_IMPORT, about.into(), site)? {
                let cause = match wheel.lost.is_empty() && !lacking.contains(&&Cause::Native) {
                    true => Cause::Unavailable(format!("it cannot be imported: {}", text::cut(&words, 200))),
                    false => Cause::Native,
                };
                self.failed.insert(wheel.name.to_string(), cause);
                return Ok(true);
            }
            self.tried.insert(wheel.package.files);
        }
        Ok(false)
    }

    fn workshop(&mut self) -> Result<&Workshop> {
        let workshop = self.workshop.take().map_or_else(|| Workshop::open(&self.interpreter), Ok)?;
        Ok(self.workshop.insert(workshop))
    }
}

/// The interpreter, as a requirement's markers see it.
fn markers() -> Result<MarkerEnvironment> {
    let full_version = format!("{}.0", PYTHONS[0]);
    let markers = MarkerEnvironment::try_from(MarkerEnvironmentBuilder {
        implementation_name: "cpython",
        implementation_version: &full_version,
        os_name: "posix",
        platform_machine: "wasm32",
        platform_python_implementation: "CPython",
        platform_release: "",
        platform_system: "wasi",
        platform_version: "",
        python_full_version: &full_version,
        python_version: PYTHONS[0],
        sys_platform: "wasi",
    });
    markers.map_err(|error| Error::environment(Code::Internal, error.to_string()))
}
