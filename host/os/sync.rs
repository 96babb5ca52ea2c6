//! Making what has been written survive a power cut. Nothing else calls the system's own syncs.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::io::Errno;

use crate::contract::{IoContext, Result};

/// Syncs a file or a folder, with its metadata.
pub(crate) fn all(file: &File) -> io::Result<()> {
    or_plain(file.sync_all(), file)
}

/// Syncs several files. All are sent to the disk before any is waited for, so that one commit of the filesystem covers them.
/// Each comes with the name by which an error calls it.
pub(crate) fn together(files: &[(&File, &Path)]) -> Result<()> {
    #[cfg(target_os = "linux")]
    files.iter().for_each(|(file, _)| start_writing(file));
    files.iter().try_for_each(|(file, name)| all(file).cannot("write", name))
}

/// This is only a hint. The sync that follows reports any failure.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither std nor rustix has `sync_file_range`")]
fn start_writing(file: &File) {
    use std::os::fd::AsRawFd;

    // SAFETY: it takes only integers, and the descriptor is open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

/// Syncs a file's content.
pub(crate) fn data(file: &File) -> io::Result<()> {
    or_plain(file.sync_data(), file)
}

/// Syncs all that is written on a folder's filesystem, and waits for no other.
#[cfg(target_os = "linux")]
pub(crate) fn filesystem(folder: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}

/// Syncs all that is written on a folder's filesystem, and waits for no other.
#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "neither std nor rustix can sync one volume")]
pub(crate) fn filesystem(folder: &File) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    const SYNC_VOLUME_FULLSYNC: libc::c_int = 1;
    const SYNC_VOLUME_WAIT: libc::c_int = 2;
    // SAFETY: that is its signature in <unistd.h>. It takes two integers, and returns an error's number.
    unsafe extern "C" {
        safe fn fsync_volume_np(descriptor: libc::c_int, flags: libc::c_int) -> libc::c_int;
    }
    match fsync_volume_np(folder.as_raw_fd(), SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT) {
        0 => Ok(()),
        error => or_plain(Err(io::Error::from_raw_os_error(error)), folder),
    }
}

/// Other systems can only sync all filesystems.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn filesystem(folder: &File) -> io::Result<()> {
    rustix::fs::sync();
    all(folder)
}

/// On macOS, std asks the drive to empty its cache, with `F_FULLFSYNC`. A network share or a FUSE mount has no drive
/// and refuses that, and there `fsync` does all that can be done.
fn or_plain(full: io::Result<()>, file: &File) -> io::Result<()> {
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL];
    match full {
        Err(error) if Errno::from_io_error(&error).is_some_and(|it| refusals.contains(&it)) => {
            Ok(rustix::fs::fsync(file)?)
        }
        full => full,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_sync_that_is_refused_becomes_a_plain_one_and_one_that_fails_stays_an_error() {
        let file = tempfile::tempfile().unwrap();
        assert!(or_plain(Err(Errno::NOTSUP.into()), &file).is_ok());
        assert!(or_plain(Err(Errno::IO.into()), &file).is_err());
    }
}
