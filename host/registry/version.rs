//! A pack's version as a tag, and the order of versions.

use std::cmp::Ordering;

use semver::Version;

use super::location::is_tag;

/// A tag cannot hold `+`.
pub(super) fn to_tag(version: &str) -> String {
    version.replace('+', "_")
}

/// The release that a tag names. `1` and `1.2` name none, since by custom they move with each release.
pub(super) fn of_tag(tag: &str) -> Option<Version> {
    let version = tag.strip_prefix('v').unwrap_or(tag).replace('_', "+");
    version.parse().ok().filter(|_| is_tag(tag))
}

/// A pack's own version, in which `1.2` stands for 1.2.0.
pub(super) fn of_pack(version: &str) -> Option<Version> {
    ["", ".0", ".0.0"].iter().find_map(|rest| of_tag(&format!("{}{rest}", to_tag(version))))
}

/// The order of two packs' versions, if they have one.
pub(crate) fn compare(a: &str, b: &str) -> Option<Ordering> {
    Some(of_pack(a)?.cmp_precedence(&of_pack(b)?))
}

/// The tag of the highest version that is above `floor`. A pre-release counts only if `floor` is one.
pub(super) fn newest(tags: impl IntoIterator<Item = String>, floor: Option<&Version>) -> Option<String> {
    let counts = |version: &Version| match floor {
        Some(floor) => version.cmp_precedence(floor).is_gt() && (version.pre.is_empty() || !floor.pre.is_empty()),
        None => version.pre.is_empty(),
    };
    tags.into_iter().filter_map(|tag| Some((of_tag(&tag).filter(counts)?, tag))).max().map(|(_, tag)| tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_tag_is_by_precedence_and_a_pre_release_only_follows_another() {
        let tags = ["latest", "9", "9.9", "1.9.0", "v1.10.0_build.5", "2.0.0-rc.2", "3.0.0+no", "4.0.0/../x"];
        for (pinned, expected) in [
            ("1", Some("v1.10.0_build.5")),
            ("1.10.0", None),
            ("1.10.0+build.1", None),
            ("2.0.0-rc.1", Some("2.0.0-rc.2")),
            ("2.0.0-rc.2", None),
        ] {
            assert_eq!(newest(tags.map(String::from), of_pack(pinned).as_ref()).as_deref(), expected, "{pinned}");
        }
    }
}
