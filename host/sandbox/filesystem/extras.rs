//! `toolpen:tool/filesystem` over the scratch layer. This file only translates: every decision is made there.

use std::sync::Arc;

use wasmtime::component::{ComponentType, Linker, Lower};

use crate::sandbox::instance::Instance;
use crate::scratch::{Errno, Fault, Kind};

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
enum GuestError {
    #[component(name = "not-found")]
    NotFound,
    #[component(name = "not-a-file")]
    NotAFile,
    #[component(name = "denied")]
    Denied,
    #[component(name = "other")]
    Other,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
enum GuestKind {
    #[component(name = "file")]
    File,
    #[component(name = "folder")]
    Folder,
    #[component(name = "link")]
    Link,
    #[component(name = "other")]
    Other,
}

impl From<Kind> for GuestKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::File => Self::File,
            Kind::Folder => Self::Folder,
            Kind::Link => Self::Link,
            Kind::Special => Self::Other,
        }
    }
}

pub(super) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    let mut extras = linker.instance("toolpen:tool/filesystem@1.0.0")?;
    extras.func_wrap("is-executable", |store, (path,): (String,)| {
        Ok((for_guest(store.data().scratch.lock().is_executable(&path))?.unwrap_or(false),))
    })?;
    extras.func_wrap("set-executable", |store, (path, executable): (String, bool)| {
        Ok((for_guest(store.data().scratch.lock().set_executable(&path, executable))?,))
    })?;
    extras.func_wrap("list-folder", |store, (path,): (String,)| {
        let entry = |(name, kind): (Arc<str>, Kind)| (name, kind.into());
        let listed = for_guest(store.data().scratch.lock().list_folder(&path))?;
        Ok((listed.map(|names| names.into_iter().map(entry).collect::<Vec<(_, GuestKind)>>()),))
    })?;
    extras.func_wrap("read-files", |store, (paths,): (Vec<String>,)| {
        Ok((for_guest(store.data().scratch.lock().read_files(&paths))?.unwrap_or_default(),))
    })?;
    extras.func_wrap("similar-names", |store, (folder, name): (String, String)| {
        Ok((for_guest(store.data().scratch.lock().similar_names(&folder, &name))?.unwrap_or_default(),))
    })
}

/// What the guest is told, unless the fault ends its call.
fn for_guest<T>(result: Result<T, Fault>) -> wasmtime::Result<Result<T, GuestError>> {
    Ok(match result {
        Ok(value) => Ok(value),
        Err(Fault::Fatal(failure)) => return Err(failure.into()),
        Err(Fault::Guest(Errno::NoEntry | Errno::NotDirectory)) => Err(GuestError::NotFound),
        Err(Fault::Guest(Errno::IsDirectory)) => Err(GuestError::NotAFile),
        Err(Fault::Guest(Errno::Access | Errno::NotPermitted | Errno::ReadOnly)) => Err(GuestError::Denied),
        Err(Fault::Guest(_)) => Err(GuestError::Other),
    })
}
