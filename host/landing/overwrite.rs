//! Writing into a file itself, where a new file in its place would lose something.
//!
//! There are two such cases: another user's file, whose owner only root could give to a new one; and a file that a
//! program has open to write, which would go on writing to the old one. A file with a second name is never overwritten.
//!
//! No system call shortens a file only if nobody has appended to it, so an edit that would shorten a file with a writer
//! is refused.
//!
//! Both versions lie beside the file as hidden copies, so a write that is cut short can be told from a person's edit.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use cap_std::fs::{Metadata, MetadataExt};
use rustix::fs::{OFlags, fcntl_setfl};

use super::folders::Folders;
use super::plan::{Plan, Seen};
use super::{check, step};
use crate::os::real;
use crate::os::sync;

/// Writes a step's new content into the file itself. False, with nothing written, if the file has changed.
pub(super) fn apply(plan: &Plan, index: usize, seen: &Seen, folders: &mut Folders) -> io::Result<bool> {
    let (place, copy, aside) = (&plan.steps[index].place, plan.copy(index), plan.aside(index));
    let (file, content) = (folders.open_to_write(place)?, folders.open_file(&plan.staged(index))?);
    folders.rename(&copy, &aside)?;
    folders.sync_parent(&aside)?;
    step()?;
    let found = Metadata::from_file(&file)?;
    // On overlayfs, opening a file of the image to write has copied it up.
    let is_same = check::is_untouched(&found, seen)
        || (real::is_overlay(&folders.parent(place)?.0) && check::is_copy(folders, place, &found, seen)?);
    if found.nlink() > 1 || !is_same {
        return folders.rename(&aside, &copy).map(|()| false);
    }
    write(&file, found.len(), content).map(|()| true)
}

/// Gives a file its old content again. Fails with `AlreadyExists` if it holds anything of a person's.
pub(super) fn reverse(plan: &Plan, index: usize, seen: &Seen, folders: &mut Folders) -> io::Result<()> {
    let (place, old, new) = (&plan.steps[index].place, plan.aside(index), plan.staged(index));
    step()?;
    let found = folders.look(place)?.filter(|found| found.ino() == seen.stamp.inode && found.nlink() == 1);
    let size = found.ok_or(ErrorKind::AlreadyExists)?.len();
    let file = folders.open_file(place)?;
    if !is_mixed_from(&file, [folders.open_file(&old)?, folders.open_file(&new)?])? || file.metadata()?.len() != size {
        return Err(ErrorKind::AlreadyExists.into());
    }
    write(&folders.open_to_write(place)?, size, folders.open_file(&old)?)?;
    folders.rename(&old, &plan.copy(index))
}

/// Replaces the first `size` bytes of a file. The size changes first, so whatever another program appends from then on
/// comes after the content.
fn write(mut file: &File, size: u64, mut content: File) -> io::Result<()> {
    let wanted = content.metadata()?.len();
    if wanted < size {
        file.set_len(wanted)?;
    } else if wanted > size {
        let mut tail = Vec::new();
        content.seek(SeekFrom::Start(size)).and_then(|_| content.read_to_end(&mut tail))?;
        grow(file, size, &tail)?;
    }
    file.rewind().and_then(|()| content.rewind())?;
    step()?;
    io::copy(&mut content.take(size), &mut file)?;
    sync::all(file)
}

/// Inserts `tail` at what was the file's end. What another program has appended since then comes after it.
fn grow(mut file: &File, end: u64, tail: &[u8]) -> io::Result<()> {
    step()?;
    // The kernel orders this append among the others, and the position then tells how much came before it.
    fcntl_setfl(file, OFlags::APPEND)?;
    file.write_all(tail)?;
    fcntl_setfl(file, OFlags::empty())?;
    let (reached, due) = (file.stream_position()?, end + tail.len() as u64);
    if reached == due {
        return Ok(());
    }
    let mut theirs = vec![0; reached.saturating_sub(due) as usize];
    file.read_exact_at(&mut theirs, end)?;
    file.write_all_at(&[tail, &theirs].concat(), end)
}

/// Whether a file could be a half-done [`write`] of one version over the other: in size, and in every byte.
fn is_mixed_from(file: &File, versions: [File; 2]) -> io::Result<bool> {
    let size = |file: &File| real::stamp_of(file).map(|stamp| stamp.size);
    let (first, second) = (size(&versions[0])?, size(&versions[1])?);
    if !(first.min(second)..=first.max(second)).contains(&size(file)?) {
        return Ok(false);
    }
    let [old, new] = versions.map(|version| BufReader::new(version.chain(io::repeat(0))).bytes());
    for (found, (old, new)) in BufReader::new(file).bytes().zip(old.zip(new)) {
        if ![old?, new?].contains(&found?) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether any process has a file open to write. The kernel tells by refusing a read lease on it.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither std nor rustix can ask for a lease")]
pub(super) fn has_writer(file: &File) -> bool {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;
    /// NFS, CIFS and SMB2 also refuse a lease that their server has not granted.
    const NETWORK_FILESYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    // SAFETY: the descriptor is open, and each command takes one integer and touches no memory.
    let control = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) } == 0;

    // A writer that comes while the lease is held raises a signal. SIGIO would end this process, and SIGURG is ignored.
    if !control(F_SETSIG, libc::SIGURG) {
        return false;
    }
    if control(libc::F_SETLEASE, libc::F_RDLCK) {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return false;
    }
    io::Error::last_os_error().kind() == ErrorKind::WouldBlock
        && rustix::fs::fstatfs(file).is_ok_and(|found| !NETWORK_FILESYSTEMS.contains(&(found.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_writer(_: &File) -> bool {
    false
}
