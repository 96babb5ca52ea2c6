//! Giving a new file or folder the owner, mode, ACL and other attributes of the one that it stands for.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use percent_encoding::percent_decode_str;
use xattr::FileExt;

use crate::contract::change::{Attributes, CAPABILITY, Permissions};
use crate::os::real;

/// Gives a file its user and group, as far as this process may. Returns whether it has both.
pub(super) fn give_owner(file: &File, wanted: &Permissions) -> io::Result<bool> {
    // Only root can give a file away, and some filesystems refuse even root. What counts is the result.
    let _ = fchown(file, Some(wanted.user), Some(wanted.group)).or_else(|_| fchown(file, None, Some(wanted.group)));
    file.metadata().map(|now| (now.uid(), now.gid()) == wanted.owner())
}

/// Gives a file the wanted permissions, and returns those that it got.
///
/// If the owner cannot be set, nobody gains access by that: setuid, setgid and capabilities are dropped, and a
/// different group gets no more rights than everybody else has.
pub(super) fn give(file: &File, wanted: &Permissions) -> io::Result<Permissions> {
    let mut given = if give_owner(file, wanted)? { wanted.clone() } else { wanted.without_privilege() };
    let now = file.metadata()?;
    if now.gid() != wanted.group {
        given.mode &= !0o070 | (given.mode & 0o007) << 3;
    }
    (given.user, given.group) = (now.uid(), now.gid());
    given.attributes.as_ref().map_or(Ok(()), |attributes| set_attributes(file, attributes))?;
    file.set_permissions(PermissionsExt::from_mode(given.mode)).map(|()| given)
}

fn set_attributes(file: &File, wanted: &Attributes) -> io::Result<()> {
    let decode = |text: &str| percent_decode_str(text).collect::<Vec<u8>>();
    let present = real::attributes(file)?;
    // Drop what the new file inherited, such as its folder's default ACL. A `security.` label cannot be removed.
    for name in present.keys().filter(|name| !wanted.contains_key(*name) && !name.starts_with("security.")) {
        file.remove_xattr(OsString::from_vec(decode(name)))?;
    }
    // In reverse order, `user.` comes before `system.`, whose ACL may take away our right to set attributes.
    for (name, value) in wanted.iter().rev().filter(|(name, value)| present.get(*name) != Some(value)) {
        match file.set_xattr(OsString::from_vec(decode(name)), &decode(value)) {
            Err(error) if name == CAPABILITY && error.kind() == io::ErrorKind::PermissionDenied => {}
            set => set?,
        }
    }
    Ok(())
}
