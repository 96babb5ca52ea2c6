//! Access to a mount's real folder: one name at a time, and never through a symlink.
//!
//! Protection goes by name, so the kernel must resolve no name that the host has not judged. Every name and path here
//! is in the form that [`names`](super::names) gives it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, DirEntry, Metadata, MetadataExt, OpenOptions};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use rustix::fs::{Access, AtFlags};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use xattr::FileExt;

use super::names::{as_text, on_disk};
use crate::contract::change::{Attributes, Permissions, Stamp};

const SECOND: i64 = 1_000_000_000;

/// Opens a mount. `root` held no symlink when it was bound, and must hold none now.
pub(crate) fn open_root(root: &Path) -> io::Result<Dir> {
    let root = root.to_str().ok_or(io::ErrorKind::InvalidFilename)?;
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        if let Ok(folder) = openat2(CWD, &*on_disk(root), flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            return Ok(folder.into());
        }
    }
    // Older kernels and some containers lack `openat2`. This walk also gives the right error.
    descend(Dir::open_ambient_dir("/", cap_std::ambient_authority())?, root.split('/').filter(|name| !name.is_empty()))
}

/// Opens a folder within another.
pub(crate) fn descend(top: Dir, mut names: impl Iterator<Item = impl AsRef<str>>) -> io::Result<Dir> {
    names.try_fold(top, |folder, name| open_folder(&folder, name.as_ref()))
}

pub(crate) fn open_folder(folder: &Dir, name: &str) -> io::Result<Dir> {
    folder.open_dir_nofollow(on_disk(name))
}

pub(crate) fn name_of(entry: &DirEntry) -> String {
    as_text(&entry.file_name()).into_owned()
}

pub(crate) fn link_target(folder: &Dir, name: &str) -> io::Result<String> {
    Ok(as_text(folder.read_link_contents(on_disk(name))?.as_os_str()).into_owned())
}

/// The metadata of `name`, without following a symlink. None if it does not exist.
pub(crate) fn look(folder: &Dir, name: &str) -> io::Result<Option<Metadata>> {
    match folder.symlink_metadata(on_disk(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// The folder that holds a real path which is free of symlinks, and its name there.
pub(crate) fn open_parent(path: &Path) -> io::Result<(Dir, &str)> {
    let (folder, name) = path.parent().zip(path.file_name().and_then(OsStr::to_str)).ok_or(io::ErrorKind::NotFound)?;
    Ok((open_root(folder)?, name))
}

/// The metadata at a real path. None if nothing is there, or if the path leads through anything but folders.
pub(crate) fn look_at(path: &Path) -> io::Result<Option<Metadata>> {
    match open_parent(path) {
        Err(error) if is_gone(&error) => Ok(None),
        opened => opened.and_then(|(folder, name)| look(&folder, name)),
    }
}

/// Whether a folder could not be opened because it is not there, or is no folder.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || matches!(Errno::from_io_error(error), Some(Errno::NOTDIR | Errno::LOOP))
}

/// Opens a file for reading. It does not block, in case a FIFO has taken the file's place: check the stamp next.
pub(crate) fn open_file(folder: &Dir, name: &str) -> io::Result<File> {
    Ok(folder
        .open_with(on_disk(name), OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?
        .into_std())
}

pub(crate) fn stamp(metadata: &Metadata) -> Stamp {
    Stamp {
        inode: metadata.ino(),
        size: metadata.size(),
        modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
        changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
    }
}

pub(crate) fn stamp_of(file: &File) -> io::Result<Stamp> {
    Metadata::from_file(file).map(|metadata| stamp(&metadata))
}

/// The mode and owner, without the attributes.
pub(crate) fn permissions(metadata: &Metadata) -> Permissions {
    Permissions { mode: metadata.mode() & 0o7777, user: metadata.uid(), group: metadata.gid(), attributes: None }
}

/// The extended attributes of an open file or folder, but for those that the kernel derives from its content.
pub(crate) fn attributes(file: &File) -> io::Result<Attributes> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    const DERIVED: [&str; 2] = ["security.evm", "security.ima"];
    let names = match file.list_xattr() {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(Attributes::new()),
        names => names?,
    };
    let encode = |bytes: &[u8]| percent_encode(bytes, ESCAPED).to_string();
    let mut attributes = Attributes::new();
    for name in names.filter(|name| DERIVED.iter().all(|derived| name != derived)) {
        attributes.extend(file.get_xattr(&name)?.map(|value| (encode(name.as_bytes()), encode(&value))));
    }
    Ok(attributes)
}

/// Whether the kernel would let this process write to a file, by its mode, its ACL and its flags.
pub(crate) fn may_write(folder: &Dir, name: &str) -> bool {
    rustix::fs::accessat(folder, &*on_disk(name), Access::WRITE_OK, AtFlags::EACCESS).is_ok()
}

/// Whether a folder is on overlayfs, on which containers run.
pub(crate) fn is_overlay(folder: &Dir) -> bool {
    const OVERLAYFS: u32 = 0x794c_7630;
    rustix::fs::fstatfs(folder).is_ok_and(|found| found.f_type as u32 == OVERLAYFS)
}

/// Waits until any further write must change the stamp. File times move in ticks, so a file that was written in this
/// tick could be written again and look the same. That takes up to two seconds on a disk that counts in seconds.
pub(crate) fn settle(stamp: &Stamp) {
    // A time that is further ahead is from another clock, and waiting for it could take any time.
    const FURTHEST_AHEAD: i64 = 20_000_000;
    while (-tick(stamp)..FURTHEST_AHEAD).contains(&ahead_of_the_clock(stamp)) {
        std::thread::sleep(Duration::from_micros(500));
    }
}

/// Whether any further write must change the stamp.
pub(crate) fn is_settled(stamp: &Stamp) -> bool {
    ahead_of_the_clock(stamp) < -tick(stamp)
}

/// The longest tick that the stamp's disk may count in, where that is longer than the kernel's: two seconds for FAT, one
/// for HFS+ and many shares, and 10 ms for exFAT.
fn tick(stamp: &Stamp) -> i64 {
    [2 * SECOND, SECOND, SECOND / 100].into_iter().find(|tick| stamp.changed % tick == 0).unwrap_or(0)
}

/// How many nanoseconds the stamp's ctime is ahead of the clock from which the kernel takes file times.
fn ahead_of_the_clock(stamp: &Stamp) -> i64 {
    #[cfg(target_os = "linux")]
    const FILE_CLOCK: ClockId = ClockId::RealtimeCoarse;
    #[cfg(not(target_os = "linux"))]
    const FILE_CLOCK: ClockId = ClockId::Realtime;

    let now = clock_gettime(FILE_CLOCK);
    stamp.changed.saturating_sub(nanoseconds(now.tv_sec, now.tv_nsec))
}

fn nanoseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_on_a_disk_that_counts_in_seconds_settles_once_its_second_is_over() {
        let stamp = |changed| Stamp { inode: 1, size: 1, modified: changed, changed };
        let second = || -ahead_of_the_clock(&stamp(0)) / SECOND;
        let written = second();
        settle(&stamp(written * SECOND));
        assert!(second() > written);
    }
}
