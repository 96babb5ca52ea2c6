//! One line of requirements, and whether it applies to the interpreter.

use std::sync::LazyLock;

use pep440_rs::VersionSpecifier;
use pep508_rs::{ExtraName, MarkerEnvironment, Requirement, VersionOrUrl};

use super::pip::PYTHONS;
use crate::contract::{Code, Digest, Error, Result, text};

pub(super) const NOT_PLAIN: &str =
    "it is no package's name with versions. A URL, a path or an option is never followed";

/// The interpreter, as a requirement's markers see it.
static MARKERS: LazyLock<Option<MarkerEnvironment>> = LazyLock::new(|| {
    let full_version = || format!("{}.0", PYTHONS[0]).parse().ok();
    Some(MarkerEnvironment {
        implementation_name: "cpython".into(),
        implementation_version: full_version()?,
        os_name: "posix".into(),
        platform_machine: "wasm32".into(),
        platform_python_implementation: "CPython".into(),
        platform_release: String::new(),
        platform_system: "wasi".into(),
        platform_version: String::new(),
        python_full_version: full_version()?,
        python_version: PYTHONS[0].parse().ok()?,
        sys_platform: "wasi".into(),
    })
});

/// A requirement, and the digests to which `--hash` holds its wheel.
pub(super) struct Wanted {
    pub(super) requirement: Requirement,
    pub(super) hashes: Vec<Digest>,
}

/// None unless the line is a package's name, with extras, versions, markers and hashes if it likes.
pub(super) fn parse(line: &str) -> Option<Wanted> {
    let mut pieces = line.split("--hash").map(|piece| piece.trim_start_matches('=').trim());
    let requirement: Requirement = pieces.next()?.parse().ok()?;
    let hashes = pieces.map(|hash| hash.strip_prefix("sha256:")?.parse().ok()).collect::<Option<_>>()?;
    versions(&requirement).is_some().then_some(Wanted { requirement, hashes })
}

/// Refuses a requirement of the whole pack that could never be met.
pub(super) fn check(line: &str) -> Result<()> {
    let advice = "Give one such as openpyxl or 'pypdf>=5'";
    let message = || format!("`{}` cannot be required: {NOT_PLAIN}. {advice}", text::cut(line, 200));
    parse(line).map(drop).ok_or_else(|| Error::usage(Code::BadRequirement, message()))
}

/// The normal name of the package that a requirement is for.
pub(in crate::author) fn name_of(line: &str) -> Option<String> {
    parse(line).map(|wanted| wanted.requirement.name.to_string())
}

/// The versions that a requirement allows. None if it names a URL.
pub(super) fn versions(requirement: &Requirement) -> Option<&[VersionSpecifier]> {
    match &requirement.version_or_url {
        None => Some(&[]),
        Some(VersionOrUrl::VersionSpecifier(versions)) => Some(versions),
        Some(VersionOrUrl::Url(_)) => None,
    }
}

/// Whether its markers hold in the interpreter, for a package that is wanted with these extras.
pub(super) fn applies(requirement: &Requirement, extras: &[ExtraName]) -> bool {
    MARKERS.as_ref().is_some_and(|markers| requirement.evaluate_markers(markers, extras))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_its_markers_and_its_hashes_in_either_spelling() {
        let digest = Digest::of("");
        let wanted =
            parse(&format!("A_b[c]==1; python_version >= '3.13' --hash=sha256:{digest} --hash sha256:{digest}"))
                .unwrap();
        assert_eq!((wanted.requirement.name.as_ref(), &wanted.hashes[..]), ("a-b", &[digest; 2][..]));
        assert!(applies(&wanted.requirement, &[]));
        assert!(!applies(&parse("a; sys_platform == 'linux'").unwrap().requirement, &[]));
    }
}
