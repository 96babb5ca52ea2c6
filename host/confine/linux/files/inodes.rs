//! The paths that the kernel knows by number.
//!
//! The mount's root stands for `/`. Some inodes are *fixed*: the views of the scratch layer, the layout's fixtures, and
//! the folders on the way to those. They exist whatever the layer has. All others come and go with the kernel's
//! lookups.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::super::layout::{Item, Layout};
use crate::confine::View;
use crate::confine::toolchain::Part;
use crate::os::names::as_text;
use crate::scratch::{Handle, Kind};

pub(super) type Number = u64;
const ROOT: Number = 1;

pub(super) struct Inodes {
    all: HashMap<Number, Inode>,
    last: Number,
    /// Those of which the kernel has been told in this stretch.
    told: HashSet<Number>,
    open: HashMap<Number, Opened>,
}

pub(super) struct Inode {
    /// Its folder and its name. None for the root, and once its name is gone.
    pub(super) spot: Option<(Number, Arc<str>)>,
    pub(super) kind: Kind,
    pub(super) children: BTreeMap<Arc<str>, Number>,
    pub(super) fixed: Option<Box<Fixed>>,
    pub(super) handles: Handles,
    /// It is part of the toolchain, so what the process has mapped of it stays cached from stretch to stretch.
    is_library: bool,
    lookups: u64,
}

pub(super) struct Fixed {
    pub(super) part: Part,
    /// Those that are at this very path.
    pub(super) views: Vec<View>,
}

/// What an inode is in the scratch layer of one stretch.
#[derive(Clone, Copy, Default)]
pub(super) struct Handles {
    pub(super) stretch: u64,
    pub(super) found: Option<Handle>,
    pub(super) opened: Option<Handle>,
}

#[derive(Default)]
struct Opened {
    count: u64,
    may_write: bool,
}

impl Inodes {
    pub(super) fn new(layout: &Layout) -> Self {
        let mut inodes =
            Self { all: HashMap::default(), last: ROOT - 1, told: HashSet::default(), open: HashMap::default() };
        inodes.add(None, Kind::Folder);
        for (path, part) in &layout.fixtures {
            let number = inodes.fix(path);
            inodes[number].kind = match part {
                Part::Folder => Kind::Folder,
                Part::File => Kind::File,
                Part::Link(_) => Kind::Link,
            };
            inodes.as_fixed(number).part = part.clone();
        }
        for view in &layout.views {
            let number = inodes.fix(&view.at);
            inodes.as_fixed(number).views.push(view.clone());
        }
        for (path, _) in layout.items.iter().filter(|(_, item)| **item == Item::Library) {
            let number = inodes.fix(path);
            inodes[number].is_library = true;
        }
        inodes
    }

    fn fix(&mut self, path: &Path) -> Number {
        self.as_fixed(ROOT);
        path.iter().skip(1).fold(ROOT, |folder, name| {
            let name = as_text(name);
            let number =
                self.child(folder, &name).unwrap_or_else(|| self.add(Some((folder, name.into())), Kind::Folder));
            self.as_fixed(number);
            number
        })
    }

    fn as_fixed(&mut self, number: Number) -> &mut Fixed {
        self[number].fixed.get_or_insert_with(|| Fixed { part: Part::Folder, views: Vec::new() }.into())
    }

    fn add(&mut self, spot: Option<(Number, Arc<str>)>, kind: Kind) -> Number {
        self.last += 1;
        let is_library = spot.as_ref().is_some_and(|(folder, _)| self[*folder].is_library);
        let (children, handles) = Default::default();
        let inode = Inode { spot: None, kind, children, fixed: None, handles, is_library, lookups: 0 };
        self.all.insert(self.last, inode);
        spot.into_iter().for_each(|(folder, name)| self.attach(self.last, folder, name));
        self.last
    }

    pub(super) fn has(&self, number: Number) -> bool {
        self.all.contains_key(&number)
    }

    pub(super) fn child(&self, folder: Number, name: &str) -> Option<Number> {
        self[folder].children.get(name).copied()
    }

    /// The inode of a name that the kernel is about to be told of. A name that has changed its kind gets a new one.
    pub(super) fn look_up(&mut self, folder: Number, name: &str, kind: Kind) -> Number {
        let known = self.child(folder, name).filter(|known| self[*known].kind == kind);
        let number = known.unwrap_or_else(|| self.add(Some((folder, name.into())), kind));
        self[number].lookups += 1;
        number
    }

    /// Gives an inode a name, which whatever had it loses.
    pub(super) fn attach(&mut self, number: Number, folder: Number, name: Arc<str>) {
        self.child(folder, &name).into_iter().chain([number]).for_each(|named| self.detach(named));
        self[folder].children.insert(name.clone(), number);
        self[number].spot = Some((folder, name));
    }

    pub(super) fn detach(&mut self, number: Number) {
        if let Some((folder, name)) = self[number].spot.take() {
            self[folder].children.remove(&name);
        }
    }

    pub(super) fn forget(&mut self, number: Number, lookups: u64) {
        let Some(inode) = self.all.get_mut(&number).filter(|inode| inode.fixed.is_none()) else { return };
        inode.lookups = inode.lookups.saturating_sub(lookups);
        if inode.lookups == 0 {
            std::mem::take(&mut inode.children).into_values().for_each(|child| self[child].spot = None);
            self.detach(number);
            self.all.remove(&number);
            self.told.remove(&number);
            self.open.remove(&number);
        }
    }

    pub(super) fn note_told(&mut self, number: Number) {
        self.told.insert(number);
    }

    /// Each inode of which the kernel has been told, with its folder and its name.
    pub(super) fn take_told(&mut self) -> Vec<(Number, Number, Arc<str>)> {
        let told = std::mem::take(&mut self.told).into_iter();
        told.filter_map(|number| self[number].spot.clone().map(|(folder, name)| (number, folder, name))).collect()
    }

    pub(super) fn note_opened(&mut self, number: Number, may_write: bool) {
        let opened = self.open.entry(number).or_default();
        (opened.count, opened.may_write) = (opened.count + 1, opened.may_write || may_write);
    }

    pub(super) fn note_closed(&mut self, number: Number) {
        match self.open.get_mut(&number) {
            Some(Opened { count: count @ 2.., .. }) => *count -= 1,
            _ => drop(self.open.remove(&number)),
        }
    }

    /// Each file that is open but for libraries, and whether it has been opened to write.
    pub(super) fn open_files(&self) -> impl Iterator<Item = (Number, bool)> {
        self.open
            .iter()
            .filter(|(number, _)| !self[**number].is_library)
            .map(|(number, opened)| (*number, opened.may_write))
    }
}

/// A number from the kernel is checked with [`Inodes::has`] first. All others are the table's own.
impl Index<Number> for Inodes {
    type Output = Inode;

    fn index(&self, number: Number) -> &Inode {
        &self.all[&number]
    }
}

impl IndexMut<Number> for Inodes {
    fn index_mut(&mut self, number: Number) -> &mut Inode {
        self.all.get_mut(&number).expect("the table names only inodes that it has")
    }
}
