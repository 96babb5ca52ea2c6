//! FUSE's requests and replies, translated. A request that is not here fails as unsupported: extended attributes,
//! devices, sockets and pipes.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{
    AccessFlags, BsdFileFlags, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo, InitFlags,
    KernelConfig, LockOwner, OpenAccMode, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request, TimeOrNow, WriteFlags,
};
use rustix::process::{getegid, geteuid};

use super::super::{Door, Stage};
use super::operations::{Attributes, New, Operations};
use crate::os::names::{as_text, on_disk};
use crate::scratch::{Errno, Fault, Kind};

/// The kernel may keep what it is told until the stretch ends, which says so.
const UNTIL_TOLD: Duration = Duration::from_secs(3600);
const BLOCK: u32 = 4096;

pub(super) struct Protocol {
    door: Door,
    owner: (u32, u32),
    /// Zero before Linux 6.2, which cannot be told to drop an entry without unmounting what lies below it.
    lifetime: Duration,
}

/// Sends a reply with one of its methods, or else the error.
macro_rules! answer {
    ($reply:ident, $result:expr, |$value:pat_param| $send:expr) => {
        match $result {
            Ok($value) => $send,
            Err(errno) => $reply.error(errno),
        }
    };
}

impl Protocol {
    pub(super) fn new(door: Door) -> Self {
        Self { door, owner: (geteuid().as_raw(), getegid().as_raw()), lifetime: Duration::ZERO }
    }

    /// Does a request's work on these inodes, once a stretch is open. A fatal fault ends the stretch.
    fn work<T>(
        &self,
        on: &[INodeNo],
        work: impl FnOnce(&mut Operations) -> Result<T, Fault>,
    ) -> Result<T, fuser::Errno> {
        let mut stage = self.door.enter().ok_or(fuser::Errno::EIO)?;
        let Stage { files: Some(files), stretch: Some(stretch), stretches, .. } = &mut *stage else {
            return Err(fuser::Errno::EIO);
        };
        if stretch.fault.is_some() || !on.iter().all(|inode| files.inodes.has(inode.0)) {
            return Err(fuser::Errno::EIO);
        }
        work(&mut Operations { files, stretch, stretch_number: *stretches }).map_err(|fault| match fault {
            Fault::Guest(errno) => errno.into(),
            Fault::Fatal(failure) => {
                stretch.fault = Some(failure);
                fuser::Errno::EIO
            }
        })
    }

    /// Notes what needs no stretch, and so never waits.
    fn note(&self, note: impl FnOnce(&mut super::Files)) {
        self.door.look().as_mut().and_then(|stage| stage.files.as_mut()).map(note);
    }

    fn make(&self, folder: INodeNo, name: &OsStr, new: New, reply: ReplyEntry) {
        let on = [folder, if let New::HardLink(file) = new { INodeNo(file) } else { folder }];
        let made = self.work(&on, |files| files.create(folder.0, &as_text(name), new));
        answer!(reply, made, |made| reply.entry(&self.lifetime, &self.attr(made), Generation(0)));
    }

    fn attr(&self, Attributes { number, kind, size, modified, mode, has_name }: Attributes) -> FileAttr {
        let time = UNIX_EPOCH + Duration::from_nanos(modified.max(0) as u64);
        FileAttr {
            ino: INodeNo(number),
            size,
            blocks: size.div_ceil(512),
            atime: time,
            mtime: time,
            ctime: time,
            crtime: time,
            kind: file_type(kind),
            perm: mode as u16,
            nlink: has_name.into(),
            uid: self.owner.0,
            gid: self.owner.1,
            rdev: 0,
            blksize: BLOCK,
            flags: 0,
        }
    }
}

impl Filesystem for Protocol {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        if config.capabilities().contains(InitFlags::FUSE_HAS_EXPIRE_ONLY) {
            self.lifetime = UNTIL_TOLD;
        }
        Ok(())
    }

    fn lookup(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let found = self.work(&[folder], |files| files.look_up(folder.0, &as_text(name)));
        answer!(reply, found, |found| reply.entry(&self.lifetime, &self.attr(found), Generation(0)));
    }

    fn forget(&self, _: &Request, inode: INodeNo, lookups: u64) {
        self.note(|files| files.inodes.forget(inode.0, lookups));
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let found = self.work(&[inode], |files| files.attributes(inode.0));
        answer!(reply, found, |found| reply.attr(&self.lifetime, &self.attr(found)));
    }

    fn setattr(
        &self,
        _: &Request,
        inode: INodeNo,
        mode: Option<u32>,
        user: Option<u32>,
        group: Option<u32>,
        size: Option<u64>,
        _: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        _: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let changed = self.work(&[inode], |files| {
            if (user.unwrap_or(self.owner.0), group.unwrap_or(self.owner.1)) != self.owner {
                return Err(Errno::NotPermitted.into());
            }
            let found = files.find(inode.0)?;
            mode.map_or(Ok(()), |mode| files.scratch().set_mode(found, mode))?;
            match (size, modified) {
                (Some(size), _) => files.set_size(inode.0, size)?,
                (None, Some(time)) => files.scratch().touch(found, None, Some(nanoseconds(time)))?,
                (None, None) => {}
            }
            files.attributes(inode.0)
        });
        answer!(reply, changed, |changed| reply.attr(&self.lifetime, &self.attr(changed)));
    }

    fn access(&self, _: &Request, inode: INodeNo, wanted: AccessFlags, reply: ReplyEmpty) {
        let allowed = self.work(&[inode], |files| {
            let mode = files.attributes(inode.0)?.mode;
            let lacks = |flag, bits| wanted.contains(flag) && mode & bits == 0;
            if lacks(AccessFlags::X_OK, 0o111) || lacks(AccessFlags::W_OK, 0o222) {
                Err(Errno::Access.into())
            } else {
                Ok(())
            }
        });
        answer!(reply, allowed, |()| reply.ok());
    }

    fn readlink(&self, _: &Request, link: INodeNo, reply: ReplyData) {
        answer!(reply, self.work(&[link], |files| files.link_target(link.0)), |to| reply.data(on_disk(&to).as_bytes()));
    }

    fn mkdir(&self, _: &Request, folder: INodeNo, name: &OsStr, mode: u32, _: u32, _: Owner, reply: ReplyEntry) {
        self.make(folder, name, New::Folder { mode }, reply);
    }

    fn symlink(&self, _: &Request, folder: INodeNo, name: &OsStr, target: &Path, _: Owner, reply: ReplyEntry) {
        self.make(folder, name, New::Symlink(&as_text(target.as_os_str())), reply);
    }

    fn link(&self, _: &Request, file: INodeNo, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.make(folder, name, New::HardLink(file.0), reply);
    }

    fn create(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        mode: u32,
        _: u32,
        _: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let made = self.work(&[folder], |files| {
            let made = files.create(folder.0, &as_text(name), New::File { mode })?;
            files.files.inodes.note_opened(made.number, true);
            Ok(made)
        });
        answer!(reply, made, |made| {
            reply.created(&self.lifetime, &self.attr(made), Generation(0), FileHandle(0), FopenFlags::empty())
        });
    }

    fn unlink(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, self.work(&[folder], |files| files.remove(folder.0, &as_text(name), false)), |()| reply.ok());
    }

    fn rmdir(&self, _: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(reply, self.work(&[folder], |files| files.remove(folder.0, &as_text(name), true)), |()| reply.ok());
    }

    fn rename(
        &self,
        _: &Request,
        from: INodeNo,
        name: &OsStr,
        to: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        // The kernel has seen to `RENAME_NOREPLACE` already.
        let renamed = self.work(&[from, to], |files| match RenameFlags::RENAME_NOREPLACE.contains(flags) {
            true => files.rename((from.0, &as_text(name)), (to.0, &as_text(new_name))),
            false => Err(Errno::Invalid.into()),
        });
        answer!(reply, renamed, |()| reply.ok());
    }

    /// The kernel drops a file's cached content as it is opened, so each stretch that reads a file is seen to.
    fn open(&self, _: &Request, file: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let write = flags.acc_mode() != OpenAccMode::O_RDONLY;
        let opened = self
            .work(&[file], |files| files.open(file.0, write).map(|_| files.files.inodes.note_opened(file.0, write)));
        answer!(reply, opened, |()| reply.opened(FileHandle(0), FopenFlags::empty()));
    }

    fn read(
        &self,
        _: &Request,
        file: INodeNo,
        _: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let read = self.work(&[file], |files| {
            files.open(file.0, false).and_then(|file| files.scratch().read(file, offset, size as usize))
        });
        answer!(reply, read, |bytes| reply.data(&bytes));
    }

    fn write(
        &self,
        _: &Request,
        file: INodeNo,
        _: FileHandle,
        offset: u64,
        bytes: &[u8],
        source: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // The kernel appends at the size that it knew last, which may be an earlier stretch's.
        let appends = flags.0 & libc::O_APPEND != 0 && !source.contains(WriteFlags::FUSE_WRITE_CACHE);
        let written = self.work(&[file], |files| files.write(file.0, (!appends).then_some(offset), bytes));
        answer!(reply, written, |()| reply.written(bytes.len() as u32));
    }

    fn release(
        &self,
        _: &Request,
        file: INodeNo,
        _: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.note(|files| files.inodes.note_closed(file.0));
        reply.ok();
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let mut listing = 0;
        self.note(|files| {
            files.listings_opened += 1;
            listing = files.listings_opened;
        });
        reply.opened(FileHandle(listing), FopenFlags::empty());
    }

    fn readdir(&self, _: &Request, folder: INodeNo, listing: FileHandle, offset: u64, mut reply: ReplyDirectory) {
        let listed = self.work(&[folder], |files| {
            if offset == 0 {
                files.list(folder.0, listing.0)?;
            }
            let names = files.files.listings.get(&listing.0).into_iter().flatten().map(|(name, kind)| (&**name, *kind));
            let all = [(".", Kind::Folder), ("..", Kind::Folder)].into_iter().chain(names);
            for ((name, kind), next) in all.skip(offset as usize).zip(offset + 1..) {
                // A name gets its inode when it is looked up.
                if reply.add(INodeNo(u32::MAX.into()), next, file_type(kind), on_disk(name)) {
                    break;
                }
            }
            Ok(())
        });
        answer!(reply, listed, |()| reply.ok());
    }

    fn releasedir(&self, _: &Request, _: INodeNo, listing: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.note(|files| files.close_listing(listing.0));
        reply.ok();
    }

    /// Some programs write nothing to a disk that has no room. The real limit is `scratch_bytes`.
    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        let plenty = u32::MAX.into();
        reply.statfs(plenty, plenty, plenty, plenty, plenty, BLOCK, 255, BLOCK);
    }
}

/// Something special is shown as a socket that nobody listens on. The kernel would open a pipe without asking.
fn file_type(kind: Kind) -> FileType {
    match kind {
        Kind::File => FileType::RegularFile,
        Kind::Folder => FileType::Directory,
        Kind::Link => FileType::Symlink,
        Kind::Special => FileType::Socket,
    }
}

fn nanoseconds(time: TimeOrNow) -> i64 {
    let time = if let TimeOrNow::SpecificTime(time) = time { time } else { SystemTime::now() };
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(i64::MAX))
}

impl From<Errno> for fuser::Errno {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::Access => Self::EACCES,
            Errno::BadDescriptor => Self::EBADF,
            Errno::CrossDevice => Self::EXDEV,
            Errno::Exist => Self::EEXIST,
            Errno::Invalid => Self::EINVAL,
            Errno::Io => Self::EIO,
            Errno::IsDirectory => Self::EISDIR,
            Errno::Loop => Self::ELOOP,
            Errno::NameTooLong => Self::ENAMETOOLONG,
            Errno::NoEntry => Self::ENOENT,
            Errno::NotDirectory => Self::ENOTDIR,
            Errno::NotEmpty => Self::ENOTEMPTY,
            Errno::NotPermitted => Self::EPERM,
            Errno::ReadOnly => Self::EROFS,
        }
    }
}
