//! Narrowing a tool's mounts to the subfolder that a run is confined to, and keeping other runs' folders out of the rest.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Toolset, mounts};
use crate::contract::run::Subfolder;
use crate::contract::{Code, Failure};
use crate::ledger::Workspace;
use crate::os::real;
use crate::policy::Folder;
use crate::scratch::{Guard, Judge, Mount};

/// A mount with only that subfolder in it. The subfolder must be there, be reached by no symlink, and not be hidden.
pub(super) fn to_subfolder(toolset: &Toolset, whole: Mount, within: &Subfolder) -> Result<Arc<Mount>, Failure> {
    let mount = Arc::new(Mount { root: whole.root.join(within.as_str()), within: within.as_str().into(), ..whole });
    let refuse = |why: String| {
        Failure::new(Code::BadMount, format!("this run is within `{within}` of /{}, which {why}", mount.name))
    };
    let judge = Judge::new(&toolset.protection, &mount);
    // First, so that the answer does not tell what a hidden folder holds.
    let ruling = judge.on_root();
    if ruling.guard == Guard::Hidden {
        return Err(refuse(format!("is hidden {}", judge.explain(&ruling))));
    }
    match real::open_root(&mount.root) {
        Ok(_) => Ok(mount.clone()),
        Err(error) if real::is_gone(&error) => {
            Err(refuse("is no folder there, or leads through a symlink. The application can create it".into()))
        }
        Err(error) => Err(refuse(format!("cannot be opened: {error}"))),
    }
}

/// A confined server's own code, which is not narrowed, with the folders hidden in which other runs have theirs.
pub(super) fn without_data(
    folder: &Folder,
    toolset: &Toolset,
    workspace: &Workspace,
    mut code: Mount,
) -> Result<Arc<Mount>, Failure> {
    let (mut seen, mut apart) = (HashSet::new(), Vec::new());
    for tool in toolset.tools.iter().chain(&toolset.background_tools) {
        let (pack, grants) = (&tool.pack.pin.name, &tool.manifest().grants);
        let own =
            mounts::for_data(grants).filter(|name| workspace.within.is_some() || workspace.mounts.contains_key(*name));
        for name in own.filter(|name| seen.insert((pack, *name))) {
            // The operator's folder, and the client's.
            let roots =
                [None, Some(workspace)].map(|whose| mounts::root_in(folder, toolset, whose, (pack, grants, name)));
            apart.extend(roots.into_iter().flatten());
        }
    }
    if apart.contains(&code.root) {
        let message = format!(
            "the server needs all of /{}, in which other runs have their folders. An operator can move those to a \
             folder of their own",
            code.name
        );
        return Err(Failure::new(Code::BadMount, message));
    }
    apart.iter().for_each(|data| code.hide(data));
    Ok(code.into())
}
