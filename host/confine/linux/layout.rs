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
    /// That path of the FUSE mount, read-only. It is a folder of the toolchain that lies in a grant. The process may
    /// have made it look like one, so it must not be seen without the grant's protection.
    Library,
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
        let has_system_files = |folder: &Path| {
            holder(&system, folder) == Some(&Item::Folder) || system.keys().any(|known| known.starts_with(folder))
        };
        for View { at, file, .. } in &plan.views {
            // The view of one file must not hide the system's files beside it. It then goes without its side files.
            let alone = file.as_ref().filter(|_| has_system_files(at));
            items.insert(alone.map_or(at.clone(), |file| at.join(file)), Item::Scratch);
        }
        items.extend(plan.output.clone().map(|(real, at)| (at, Item::Output(real))));
        let mut views = plan.views.clone();
        for (path, part) in &plan.toolchain.parts {
            if matches!(holder(&items, path), Some(Item::Folder | Item::Library | Item::Output(_))) {
                continue;
            }
            let item = match (part, at_real_path(plan, path)) {
                (Part::Folder, Some(grant)) => {
                    views.extend(Some(grant).filter(|grant| !views.contains(grant)));
                    Item::Library
                }
                (Part::Folder, None) => Item::Folder,
                (Part::File, _) => Item::File,
                (Part::Link(target), _) => Item::Link(target.clone()),
            };
            items.entry(path.clone()).or_insert(item);
        }
        for path in plan.sealed.iter().filter(|path| path.exists()) {
            if matches!(holder(&items, path), Some(Item::Folder | Item::File)) {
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
        Self { items, views, fixtures }
    }

    /// Whether a folder exists in the sandbox without being made there.
    pub(super) fn provides(&self, folder: &Path) -> bool {
        holder(&self.items, folder).is_some_and(|item| *item != Item::Memory)
    }
}

/// The view of the grant that holds a path, placed at its real path. Installed packages lie in the state, and in no
/// grant.
fn at_real_path(plan: &Plan, path: &Path) -> Option<View> {
    let holding = plan.views.iter().filter(|view| view.real.as_ref().is_some_and(|real| path.starts_with(real)));
    let view = holding.max_by_key(|view| &view.real)?;
    let is_sealed = plan.sealed.iter().any(|sealed| path.starts_with(sealed));
    view.real.clone().filter(|_| !is_sealed).map(|at| View { at, ..view.clone() })
}

/// The innermost item that is a path, or holds it.
fn holder<'a>(items: &'a BTreeMap<PathBuf, Item>, path: &Path) -> Option<&'a Item> {
    path.ancestors().find_map(|above| items.get(above))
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
