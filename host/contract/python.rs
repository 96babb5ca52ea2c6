//! What a pack carries to run Python: an interpreter, packages, and which of those each script gets.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Digest, words};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Python {
    /// The digest of the part that is the interpreter's component.
    pub(crate) interpreter: Digest,
    /// The digest of what the interpreter was built from. Two builds from the same source differ, and do the same.
    pub(crate) source: Digest,
    pub(crate) packages: Vec<Package>,
    /// The first is for the requirements of the whole pack. Each other adds those of some scripts.
    pub(crate) environments: Vec<Environment>,
}

/// A wheel, unpacked and compiled, without any native code that it had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Package {
    /// In its normal form, such as `python-dateutil`.
    pub(crate) name: String,
    pub(crate) version: String,
    /// The digest of the wheel, as its index lists it.
    pub(crate) wheel: Digest,
    /// The digest of the part that holds its files.
    pub(crate) files: Digest,
    /// The names by which it is imported.
    pub(crate) modules: BTreeSet<String>,
}

/// The packages that one list of requirements resolved to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Environment {
    pub(crate) requirements: Vec<String>,
    /// The scripts that get it, each as `SKILL/PATH`. A script that no environment names gets the first.
    pub(crate) scripts: BTreeSet<String>,
    /// Each by its `files`.
    pub(crate) packages: BTreeSet<Digest>,
    pub(crate) unmet: Vec<Unmet>,
}

/// A requirement that no package of its environment meets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Unmet {
    /// The package's name in its normal form.
    pub(crate) name: String,
    pub(crate) cause: Cause,
}

words! {
    /// It holds no text, since a model is told of it and the filter reads no package.
    #[derive(PartialOrd, Ord)]
    pub(crate) enum Cause {
        /// It cannot be imported without native code: its own, or that of a package which it needs.
        Native = "native",
        /// Another package requires it by URL.
        ByUrl = "by_url",
        TooLarge = "too_large",
        /// Its wheel has none of the digests that its requirement gives.
        OtherHash = "other_hash",
        /// None of the wanted versions could be downloaded as a wheel.
        NoWheel = "no_wheel",
        /// Its wheel cannot be unpacked or imported.
        Unusable = "unusable",
    }
}

impl Cause {
    /// Whether another try might end otherwise.
    pub(crate) fn may_pass(self) -> bool {
        matches!(self, Self::NoWheel | Self::Unusable)
    }
}

impl Python {
    /// The environment of the whole pack.
    pub(crate) fn common(&self) -> &Environment {
        &self.environments[0]
    }

    /// The place of a script's environment among the pack's.
    pub(crate) fn environment_of(&self, skill: &str, script: &str) -> usize {
        let script = format!("{skill}/{script}");
        self.environments.iter().position(|environment| environment.scripts.contains(&script)).unwrap_or(0)
    }

    pub(crate) fn packages_in<'a>(&'a self, environment: &'a Environment) -> impl Iterator<Item = &'a Package> {
        self.packages.iter().filter(|package| environment.packages.contains(&package.files))
    }

    /// Says what is wrong with it, whoever wrote it.
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || ".-+!".contains(c));
        let named = self.packages.iter().flat_map(|package| [&package.name, &package.version]);
        let unmet = self.environments.iter().flat_map(|environment| &environment.unmet).map(|unmet| &unmet.name);
        if !named.chain(unmet).all(|text| is_plain(text)) {
            return Err("a Python package's name or version is not plain".into());
        }
        if self.environments.is_empty() { Err("its Python has no environment".into()) } else { Ok(()) }
    }
}
