//! The open stretch's scratch layer as a FUSE filesystem.
//!
//! The process outlives each layer, and its open files with it. So an inode stands for a path, in `inodes`, and is
//! looked up again in each layer. `operations` has what the process can do, and `protocol` hands it the kernel's
//! requests. The kernel may cache what it is told for one stretch. It keeps locks and mapped pages by itself.

mod inodes;
mod operations;
mod protocol;

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use fuser::{Config, INodeNo, Notifier, Session, SessionACL};

use self::inodes::{Inodes, Number};
use self::operations::Operations;
use self::protocol::Protocol;
use super::layout::Layout;
use super::{Door, Stage};
use crate::os::names::on_disk;
use crate::scratch::Kind;

/// What the kernel knows of one process's files.
pub(super) struct Files {
    inodes: Inodes,
    /// The names in each folder that is open, as they were when it was first read.
    listings: HashMap<u64, Vec<(Arc<str>, Kind)>>,
    listings_opened: u64,
    listed_names: u64,
    kernel: Notifier,
}

/// What the kernel may have cached, and must not go on using.
pub(super) struct Cached {
    /// Each inode with its folder and its name.
    entries: Vec<(Number, Number, Arc<str>)>,
    contents: Vec<Number>,
    kernel: Notifier,
}

/// Serves a process's mount on threads of its own, which end when the mount does.
pub(super) fn serve(device: OwnedFd, layout: &Layout, door: &Door) -> io::Result<()> {
    let session = Session::from_fd(Protocol::new(door.clone()), device, SessionACL::Owner, Config::default())?;
    let files = Files {
        inodes: Inodes::new(layout),
        listings: HashMap::new(),
        listings_opened: 0,
        listed_names: 0,
        kernel: session.notifier(),
    };
    door.look().ok_or(io::ErrorKind::Interrupted)?.files = Some(files);
    std::thread::Builder::new().name("files".into()).spawn(move || session.run()).map(drop)
}

/// Tells the open stretch which files the process holds open to write. It keeps the first version that it sees of each.
pub(super) fn note_held(stage: &mut Stage) {
    if let Stage { files: Some(files), stretch: Some(stretch), stretches, .. } = stage {
        let held = Operations { files, stretch, stretch_number: *stretches }.held_files();
        held.into_iter().for_each(|file| stretch.scratch.note_held(file));
    }
}

impl Files {
    /// All that the kernel has been told since this was last called, and the content of every open file.
    pub(super) fn take_cached(&mut self) -> Cached {
        let contents = self.inodes.open_files().map(|(number, _)| number).collect();
        Cached { entries: self.inodes.take_told(), contents, kernel: self.kernel.clone() }
    }

    /// The files that the process may have mapped and changed.
    pub(super) fn open_to_write(&self) -> Cached {
        let contents = self.inodes.open_files().filter_map(|(number, may_write)| may_write.then_some(number)).collect();
        Cached { entries: Vec::new(), contents, kernel: self.kernel.clone() }
    }
}

impl Cached {
    /// The kernel first writes back any page that the process has changed. What it has forgotten already is no error.
    pub(super) fn drop_from_kernel(&self) {
        let kernel = &self.kernel;
        for (number, folder, name) in &self.entries {
            // To remove an entry would also unmount whatever lies below it.
            let _ = kernel.expire_entry(INodeNo(*folder), &on_disk(name));
            let _ = kernel.inval_inode(INodeNo(*number), -1, 0);
        }
        self.contents.iter().for_each(|number| drop(kernel.inval_inode(INodeNo(*number), 0, 0)));
    }
}
