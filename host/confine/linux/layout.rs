//! The sandbox's file tree. It starts empty and read-only, and has only what is listed here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::confine::toolchain::Part;
use crate::confine::{Plan, View};

/// The system's programs and libraries. The rest of `/usr` is left out, since containers keep projects in `/usr/src`.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
    "/usr/bin", "/usr/sbin", "/usr/include", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/share",
    "/usr/local/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec", "/usr/local/share",
];

/// The settings that programs need, and that hold no secret. One that ends in `*` is the start of a name in `/etc`.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "alternatives", "ca-certificates", "crypto-policies", "fonts", "java*", "ld.so.*", "localtime", "mime.types",
    "os-release", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "protocols", "python3*",
    "services", "ssl/cert.pem", "ssl/certs", "ssl/openssl.cnf",
];

/// What is at one path.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Item {
    /// The real folder or file of that path, read-only.
    Folder,
    File,
    Link(PathBuf),
    /// A real folder from elsewhere, which it writes directly.
    Output(PathBuf),
    /// That path of the FUSE mount.
    Scratch,
    /// A private folder in memory.
    Memory,
    /// An empty folder or file, over one of the host's own.
    Cover {
        is_folder: bool,
    },
}

pub(super) struct Layout {
    /// A folder comes before all that lies in it.
    pub(super) items: BTreeMap<PathBuf, Item>,
    pub(super) views: Vec<View>,
    /// What the FUSE mount must have for the sandbox's sake: the links and mount points that lie within it, and the
    /// folder that the process starts in.
    pub(super) fixtures: Vec<(PathBuf, Part)>,
}

impl Layout {
    pub(super) fn of(plan: &Plan) -> Self {
        let mut items: BTreeMap<PathBuf, Item> = system_paths().filter_map(as_found).collect();
        items.insert("/tmp".into(), Item::Memory);
        let system = items.clone();
        let has_system_files =
            |folder: &Path| is_shown(&system, folder) || system.keys().any(|known| known.starts_with(folder));
        for View { at, file, .. } in &plan.views {
            // The view of one file must not hide the system's files beside it. It then goes without its side files.
            let alone = file.as_ref().filter(|_| has_system_files(at));
            items.insert(alone.map_or(at.clone(), |file| at.join(file)), Item::Scratch);
        }
        items.extend(plan.output.clone().map(|(real, at)| (at, Item::Output(real))));
        for (path, part) in &plan.toolchain.parts {
            let item = match part {
                Part::Folder => Item::Folder,
                Part::File => Item::File,
                Part::Link(target) => Item::Link(target.clone()),
            };
            if !is_shown(&items, path) && !matches!(holder(&items, path), Some(Item::Output(_))) {
                items.entry(path.clone()).or_insert(item);
            }
        }
        for path in plan.sealed.iter().filter(|path| path.exists()) {
            if is_shown(&items, path) {
                items.insert(path.clone(), Item::Cover { is_folder: path.is_dir() });
            }
        }

        let mut fixtures = vec![(plan.start_in.clone(), Part::Folder)];
        for (path, item) in items.clone() {
            if path.parent().and_then(|folder| holder(&items, folder)) == Some(&Item::Scratch) {
                match item {
                    Item::Scratch => drop(items.remove(&path)),
                    Item::Link(target) => fixtures.extend(items.remove(&path).map(|_| (path, Part::Link(target)))),
                    Item::File => fixtures.push((path, Part::File)),
                    _ => fixtures.push((path, Part::Folder)),
                }
            }
        }
        Self { items, views: plan.views.clone(), fixtures }
    }

    /// Whether a folder exists in the sandbox without being made there.
    pub(super) fn provides(&self, folder: &Path) -> bool {
        holder(&self.items, folder).is_some_and(|item| *item != Item::Memory)
    }
}

/// The innermost item that is a path, or holds it.
fn holder<'a>(items: &'a BTreeMap<PathBuf, Item>, path: &Path) -> Option<&'a Item> {
    path.ancestors().find_map(|above| items.get(above))
}

/// Whether the real file of a path is seen directly.
fn is_shown(items: &BTreeMap<PathBuf, Item>, path: &Path) -> bool {
    holder(items, path) == Some(&Item::Folder)
}

fn system_paths() -> impl Iterator<Item = PathBuf> {
    let etc = Path::new("/etc");
    let starts: Vec<&str> = SETTINGS.iter().filter_map(|name| name.strip_suffix('*')).collect();
    let by_start = etc.read_dir().into_iter().flatten().flatten().filter(move |entry| {
        starts.iter().any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
    });
    let by_name = SETTINGS.iter().map(|name| etc.join(name));
    SYSTEM.iter().map(PathBuf::from).chain(by_name).chain(by_start.map(|entry| entry.path()))
}

fn as_found(path: PathBuf) -> Option<(PathBuf, Item)> {
    let item = match path.symlink_metadata().ok()?.file_type() {
        kind if kind.is_symlink() => Item::Link(path.read_link().ok()?),
        kind if kind.is_dir() => Item::Folder,
        _ => Item::File,
    };
    Some((path, item))
}
