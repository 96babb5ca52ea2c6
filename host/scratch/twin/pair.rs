//! Runs each operation on a scratch layer and, through Linux, on a twin folder. Their answers must agree.
//!
//! These are all the differences that are intended:
//! 1. A path that leaves the mount, or the folder that it starts from, is `NotPermitted`.
//! 2. An edit replaces its file, so the file has a new inode and loses its other hard links.
//! 3. Renaming or removing `.` or `..` is `Invalid`, where Linux says `EBUSY` or `ENOTEMPTY`.
//! 4. Writing to or resizing a folder is `IsDirectory`, and a file that is not open for writing `BadDescriptor`.
//! 5. A new file under a name that had one lands with the old one's mode, unless it is given one. So does a new
//!    folder in the place of one that was removed. The mode of the mount's own folder cannot be changed.
//! 6. Of two faults in one rename, a file taken for a folder or a folder that is gone may be the one that is named.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use rustix::fs::{self as os, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno as Os;

use super::super::{Errno, Fault, Follow, Handle, Kind, OpenHow, Stat};
use super::disk::walk;
use super::generate::{Case, Operation, Route, Start, bytes};
use super::{Call, Item, Site, Snapshot, snapshot};
use crate::os::names::{as_text, on_disk};

/// Modes that no generated tree has, and that no usual umask narrows. They mark what is new in the twin.
const NEW_FILE: u32 = 0o700;
const NEW_FOLDER: u32 = 0o1700;

pub(crate) struct Pair {
    pub(crate) call: Call,
    first: Snapshot,
    twin: PathBuf,
    /// The root comes first. None is ever closed.
    handles: Vec<(Handle, File)>,
    /// The twin's first files by inode, each with its path then. A descriptor keeps the inode from being used again.
    originals: HashMap<u64, (String, Option<File>)>,
    /// The inodes of the twin's files that were written, truncated or given a mode.
    written: HashSet<u64>,
    /// The inodes of those that were given a mode.
    given_modes: HashSet<u64>,
    /// Whether an operation that changes something has succeeded.
    pub(crate) has_written: bool,
}

/// An index into the handles, and a path from there.
type Path = (usize, String);

impl Pair {
    /// Runs a case. The site's mount holds the case's tree.
    pub(crate) fn run(site: &Site, call: Call, case: &Case) -> Self {
        let twin = site.build("twin", &case.tree);
        let handles = vec![(call.root, File::open(&twin).unwrap())];
        let keep = |(path, found): (String, std::fs::Metadata)| {
            let held = (!found.is_symlink()).then(|| File::open(twin.join(on_disk(&path))).unwrap());
            (found.ino(), (path, held))
        };
        let (originals, written) = (walk(&twin).into_iter().map(keep).collect(), HashSet::new());
        let (first, given_modes) = (case.tree.clone(), HashSet::new());
        let mut pair = Self { call, first, twin, handles, originals, written, given_modes, has_written: false };
        case.operations.iter().for_each(|operation| pair.apply(operation));
        pair
    }

    /// Each path that holds one of the first files or folders, with the path that it had and whether it was written.
    pub(crate) fn survivors(&self) -> BTreeMap<String, (String, bool)> {
        let survivor = |(path, found): (String, std::fs::Metadata)| {
            let (first, _) =
                self.originals.get(&found.ino()).filter(|(_, held)| held.is_some() != found.is_symlink())?;
            Some((path, (first.clone(), self.written.contains(&found.ino()))))
        };
        walk(&self.twin).into_iter().filter_map(survivor).collect()
    }

    pub(crate) fn was_given_a_mode(&self, path: &str) -> bool {
        self.given_modes.contains(&self.twin.join(on_disk(path)).symlink_metadata().unwrap().ino())
    }

    /// What was first at a new item's name: in the same folder, wherever that has been moved.
    fn predecessor(&self, path: &str) -> Option<&Item> {
        let survivors = self.survivors();
        let folders = path.rmatch_indices('/').filter_map(|(end, _)| Some((end, &survivors.get(&path[..end])?.0)));
        let (end, folder) = folders.into_iter().next().map_or((0, ""), |(end, first)| (end, first.as_str()));
        let first = format!("{folder}{}", &path[end..]);
        let survives = |path: &str| survivors.values().any(|(first, _)| first == path);
        let has_left = first.match_indices('/').any(|(end, _)| end > folder.len() && survives(&first[..end]));
        self.first.get(&first).filter(|item| !has_left && (matches!(item, Item::File { .. }) || !survives(&first)))
    }

    /// What the mount should hold once the call has landed.
    pub(crate) fn expected(&self) -> Snapshot {
        let probe = self.twin.with_file_name("probe");
        std::fs::create_dir_all(&probe).unwrap();
        let usual = probe.metadata().unwrap().mode() & 0o777;
        let mut expected = snapshot(&self.twin);
        for (path, item) in &mut expected {
            match (item, self.predecessor(path)) {
                (Item::File { mode: mode @ NEW_FILE, .. }, Some(Item::File { mode: old, .. }))
                | (Item::Folder { mode: mode @ NEW_FOLDER }, Some(Item::Folder { mode: old })) => *mode = *old,
                (Item::File { mode: mode @ NEW_FILE, .. }, _) => *mode = usual & 0o666,
                (Item::Folder { mode: mode @ NEW_FOLDER }, _) => *mode = usual,
                _ => {}
            }
        }
        expected
    }

    /// Compares all that every handle and every path shows.
    pub(crate) fn compare_everything(&mut self) {
        for path in std::iter::once(".".to_owned()).chain(walk(&self.twin).into_keys()) {
            self.open(&(0, path), OpenHow { follow: Follow::OnSlash, ..OpenHow::default() });
        }
        for (handle, (ours, theirs)) in self.handles.iter().enumerate() {
            assert_eq!(shape(self.call.scratch.stat(*ours)), os_shape(os::fstat(theirs).unwrap()), "handle {handle}");
            for (other, file) in &self.handles[..handle] {
                let is_same = self.call.scratch.stat(*ours).serial == self.call.scratch.stat(*other).serial;
                assert_eq!(is_same, theirs.metadata().unwrap().ino() == file.metadata().unwrap().ino());
            }
        }
        for index in 0..self.handles.len() {
            self.list(index);
            self.read(index, 0, self.handles[index].1.metadata().unwrap().len() as usize + 1);
        }
    }

    fn apply(&mut self, operation: &Operation) {
        // Counted from the newest, which is the likeliest to be an open file.
        let count = self.handles.len();
        let index = |handle: &usize| count - 1 - handle % count;
        match operation {
            Operation::Open(route, how) => self.open(&self.path(route), *how),
            Operation::Rename(from, to) => self.rename(&self.path(from), &self.path(to)),
            Operation::Stat(route, follow) => {
                let flags = if *follow == Follow::Always { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
                let path = self.path(route);
                let ours = self.call.scratch.stat_at(self.handles[path.0].0, &path.1, *follow).map(shape);
                self.agree_at(&path, ours, |base| os::statat(base, &*on_disk(&path.1), flags).map(os_shape));
            }
            Operation::ReadLink(route) => {
                let path = self.path(route);
                let ours = self.call.scratch.read_link(self.handles[path.0].0, &path.1);
                self.agree_at(&path, ours, |base| Ok(text(&os::readlinkat(base, &*on_disk(&path.1), [])?)));
            }
            Operation::Remove(route) => {
                let path = self.path(route);
                let ours = self.call.scratch.remove_file(self.handles[path.0].0, &path.1);
                self.has_written |=
                    self.agree_at(&path, ours, |base| os::unlinkat(base, &*on_disk(&path.1), AtFlags::empty()));
            }
            Operation::Mkdir(route) => {
                let (path, mode) = (self.path(route), Mode::from_raw_mode(NEW_FOLDER as _));
                let ours = self.call.scratch.create_folder(self.handles[path.0].0, &path.1);
                self.has_written |= self.agree_at(&path, ours, |base| os::mkdirat(base, &*on_disk(&path.1), mode));
            }
            Operation::Rmdir(route) => {
                let path = self.path(route);
                let ours = self.call.scratch.remove_folder(self.handles[path.0].0, &path.1);
                let is_dots = path.1.trim_end_matches('/').ends_with("..");
                self.has_written |= self.agree_at(&path, ours, |base| {
                    os::unlinkat(base, &*on_disk(&path.1), AtFlags::REMOVEDIR)
                        .map_err(|errno| if errno == Os::NOTEMPTY && is_dots { Os::INVAL } else { errno })
                });
            }
            Operation::Symlink(route, target) => {
                let path = self.path(route);
                let ours = self.call.scratch.create_symlink(self.handles[path.0].0, &path.1, target);
                self.has_written |=
                    self.agree_at(&path, ours, |base| os::symlinkat(&*on_disk(target), base, &*on_disk(&path.1)));
            }
            Operation::Chmod { handle, mode } => {
                let (ours, file) = &self.handles[index(handle)];
                let theirs = || os::fchmod(file, Mode::from_raw_mode(*mode as _));
                let is_root = file.metadata().unwrap().ino() == self.twin.metadata().unwrap().ino();
                if !is_root && agree(operation, self.call.scratch.set_mode(*ours, *mode), theirs()) {
                    assert_eq!(self.call.scratch.mode(*ours), *mode);
                    self.given_modes.insert(file.metadata().unwrap().ino());
                    self.note_written(index(handle));
                }
            }
            Operation::List { handle } => self.list(index(handle)),
            Operation::Read { handle, offset, length } => self.read(index(handle), *offset, *length),
            Operation::Write { handle, offset, length, seed } => {
                let ((ours, file), bytes) = (&self.handles[index(handle)], bytes(*seed, *length));
                let theirs = rustix::io::pwrite(file, &bytes, offset.unwrap_or(file.metadata().unwrap().len()));
                let theirs = theirs.map(drop).map_err(|_| not_writable(file));
                if agree(operation, self.call.scratch.write(*ours, *offset, &bytes), theirs) && *length > 0 {
                    self.note_written(index(handle));
                }
            }
            Operation::Truncate { handle, size } => {
                let (ours, file) = &self.handles[index(handle)];
                let theirs = os::ftruncate(file, *size).map_err(|_| not_writable(file));
                if agree(operation, self.call.scratch.set_size(*ours, *size), theirs) {
                    self.note_written(index(handle));
                }
            }
        }
    }

    fn note_written(&mut self, handle: usize) {
        self.has_written = true;
        self.written.insert(self.handles[handle].1.metadata().unwrap().ino());
    }

    fn open(&mut self, path: &Path, how: OpenHow) {
        let flag = |is_set, flag| if is_set { flag } else { OFlags::empty() };
        let flags = flag(how.write, if how.read { OFlags::RDWR } else { OFlags::WRONLY })
            | flag(how.create, OFlags::CREATE)
            | flag(how.exclusive, OFlags::EXCL)
            | flag(how.truncate, OFlags::TRUNC)
            | flag(how.folder, OFlags::DIRECTORY)
            | flag(how.follow != Follow::Always, OFlags::NOFOLLOW)
            | OFlags::CLOEXEC;
        let is_new = os::statat(&self.handles[path.0].1, &*on_disk(&path.1), AtFlags::empty()).is_err();
        let ours = self.call.scratch.open(self.handles[path.0].0, &path.1, how);
        let mut opened = None::<OwnedFd>;
        self.agree_at(path, ours.clone().map(drop), |base| {
            os::openat(base, &*on_disk(&path.1), flags, Mode::from_raw_mode(NEW_FILE as _))
                .map(|file| opened = Some(file))
        });
        if let (Ok(ours), Some(theirs)) = (ours, opened) {
            self.has_written |= is_new;
            self.handles.push((ours, theirs.into()));
            if how.truncate {
                self.note_written(self.handles.len() - 1);
            }
        }
    }

    fn rename(&mut self, from: &Path, to: &Path) {
        let ((source, os_source), (target, os_target)) = (&self.handles[from.0], &self.handles[to.0]);
        let ours = self.call.scratch.rename(*source, &from.1, *target, &to.1);
        if self.leaves(from) || self.leaves(to) || self.was_confined(from, &ours) || self.was_confined(to, &ours) {
            return assert!(matches!(ours, Err(Fault::Guest(_))), "{from:?} to {to:?}: {ours:?}");
        }
        let inode = |base, path: &str| {
            os::statat(base, &*on_disk(path), AtFlags::SYMLINK_NOFOLLOW).ok().map(|stat| stat.st_ino)
        };
        let moved = inode(os_source, &from.1).filter(|moved| Some(*moved) != inode(os_target, &to.1));
        let mut theirs = os::renameat(os_source, &*on_disk(&from.1), os_target, &*on_disk(&to.1));
        if ours == Err(Errno::NotDirectory.into()) && (from.1.ends_with('/') || to.1.ends_with('/')) {
            theirs = theirs.map_err(|_| Os::NOTDIR);
        }
        if ours == Err(Errno::NoEntry.into())
            && [os_source, os_target].iter().any(|base| base.metadata().unwrap().nlink() == 0)
        {
            theirs = theirs.map_err(|_| Os::NOENT);
        }
        self.has_written |= agree(&(from, to), ours, theirs) && moved.is_some();
    }

    fn list(&mut self, index: usize) {
        let (ours, file) = &self.handles[index];
        let theirs = os::fstat(file).map(os_shape).and_then(|(kind, _)| {
            let entries = if kind == Kind::Folder { os::Dir::read_from(file)? } else { return Err(Os::NOTDIR) };
            let entry = |entry: os::DirEntry| (text(entry.file_name()), os_kind(entry.file_type()));
            let mut names: Vec<_> = entries.flatten().map(entry).filter(|(name, _)| !name.starts_with('.')).collect();
            names.sort();
            Ok(names)
        });
        agree(&("list", index), self.call.entries(*ours), theirs);
    }

    fn read(&mut self, index: usize, offset: u64, length: usize) {
        let (ours, file) = &self.handles[index];
        let mut bytes = vec![0; length];
        let theirs = file.read_at(&mut bytes, offset).map_err(|error| Os::from_io_error(&error).unwrap());
        let brief = |bytes| Item::File { bytes, mode: 0 };
        let ours = self.call.scratch.read(*ours, offset, length).map(brief);
        agree(&("read", index, offset), ours, theirs.map(|count| brief(bytes[..count].to_vec())));
    }

    fn path(&self, route: &Route) -> Path {
        let pick = |paths: Vec<String>, n: usize| paths.get(n % paths.len().max(1)).cloned().unwrap_or("a".into());
        let (base, start) = match route.start {
            Start::Root => (0, None),
            Start::Handle(n) => (n % self.handles.len(), None),
            Start::AnyPath(n) => (0, Some(pick(walk(&self.twin).into_keys().collect(), n))),
            Start::FirstPath(n) => (0, Some(pick(self.first.keys().cloned().collect(), n))),
            Start::Folder(n) => {
                let folders = walk(&self.twin).into_iter().filter(|(_, found)| found.is_dir()).map(|(path, _)| path);
                (0, Some(pick(folders.chain([".".into()]).collect(), n)))
            }
        };
        let names: Vec<&str> = start.as_deref().into_iter().chain(route.names.iter().copied()).collect();
        (base, names.join("/") + if route.slash { "/" } else { "" })
    }

    /// Asserts that both sides agree on an operation at a path. The twin is not asked about a path that leaves it.
    fn agree_at<T: PartialEq + std::fmt::Debug>(
        &self,
        path: &Path,
        ours: Result<T, Fault>,
        theirs: impl FnOnce(&File) -> Result<T, Os>,
    ) -> bool {
        let leaves = self.leaves(path) || self.was_confined(path, &ours);
        agree(path, ours, if leaves { Err(Os::PERM) } else { theirs(&self.handles[path.0].1) })
    }

    /// Whether a path was refused for leaving the folder that it starts from, and cap-std agrees that it does.
    fn was_confined<T>(&self, (base, path): &Path, ours: &Result<T, Fault>) -> bool {
        let start = || cap_std::fs::Dir::from_std_file(self.handles[*base].1.try_clone().unwrap());
        matches!(ours, Err(Fault::Guest(Errno::NotPermitted)))
            && start().metadata(on_disk(path)).is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    }

    fn leaves(&self, (base, path): &Path) -> bool {
        let outside = self.twin.parent().unwrap().metadata().unwrap().ino();
        path.match_indices("..").any(|(at, _)| {
            os::statat(&self.handles[*base].1, &*on_disk(&path[..at + 2]), AtFlags::empty())
                .is_ok_and(|stat| stat.st_ino == outside)
        })
    }
}

/// Asserts that both sides gave the same answer, and returns whether it was a success.
fn agree<T: PartialEq + std::fmt::Debug>(
    what: &dyn std::fmt::Debug,
    ours: Result<T, Fault>,
    theirs: Result<T, Os>,
) -> bool {
    let errno = |errno| match errno {
        Os::BADF => Errno::BadDescriptor,
        Os::EXIST => Errno::Exist,
        Os::INVAL | Os::BUSY => Errno::Invalid,
        Os::ISDIR => Errno::IsDirectory,
        Os::LOOP => Errno::Loop,
        Os::NOENT => Errno::NoEntry,
        Os::NOTDIR => Errno::NotDirectory,
        Os::NOTEMPTY => Errno::NotEmpty,
        Os::PERM => Errno::NotPermitted,
        other => panic!("{what:?}: {other}"),
    };
    assert_eq!(ours, theirs.map_err(|theirs| errno(theirs).into()), "{what:?}");
    ours.is_ok()
}

fn text(name: &CStr) -> String {
    as_text(OsStr::from_bytes(name.to_bytes())).into_owned()
}

fn not_writable(file: &File) -> Os {
    if file.metadata().unwrap().is_dir() { Os::ISDIR } else { Os::BADF }
}

/// The part of a `Stat` that is the same on every filesystem: the kind, and a file's size.
fn shape(stat: Stat) -> (Kind, Option<u64>) {
    (stat.kind, (stat.kind == Kind::File).then_some(stat.size))
}

fn os_shape(stat: os::Stat) -> (Kind, Option<u64>) {
    let kind = os_kind(FileType::from_raw_mode(stat.st_mode));
    (kind, (kind == Kind::File).then_some(stat.st_size as u64))
}

fn os_kind(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}
