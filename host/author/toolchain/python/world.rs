//! Adds `wasi:http` to an author's world, and keeps the names under which the author's code knows its own imports.

use std::collections::BTreeMap;
use std::ffi::OsString;

use wit_parser::{InterfaceId, PackageId, PackageName, Resolve, WorldId, WorldItem};

use super::Site;
use super::sources::{FOLDER, HTTP_WIT, IO_WIT};
use crate::contract::Result;

/// The version that the embedded WIT names. Any other 0.2 is a superset of it.
const EMBEDDED_VERSION: &str = "0.2.0";
const WORLD: &str = "toolpen:python/build";

/// The arguments that tell componentize-py of the WIT and the world.
pub(super) fn arguments(world: Option<&str>, site: &Site) -> Result<Vec<OsString>> {
    let mut arguments = vec!["--wit-path".into(), site.wit.clone().into()];
    let mut resolve = Resolve::default();
    let package = resolve.push_path(&site.wit).ok();
    let Some(theirs) = package.and_then(|(package, _)| select(&resolve, package, world)) else {
        // componentize-py will find the same fault in the WIT, and say what it is.
        arguments.extend(world.map(|world| format!("--world={world}").into()));
        return Ok(arguments);
    };
    let addition = Addition::to(&resolve, theirs);
    for (name, text) in &addition.wit {
        arguments.extend(["--wit-path".into(), site.write_temp(name, text)?.into()]);
    }
    site.write_temp(&format!("{FOLDER}/toolpen_guest/bindings.py"), &addition.bindings)?;
    arguments.push(format!("--world={WORLD}").into());
    arguments.extend(addition.names.iter().map(|(id, name)| format!("--import-interface-name={id}={name}").into()));
    Ok(arguments)
}

/// Finds a world as componentize-py does: in the author's package, or else in any.
fn select(resolve: &Resolve, package: PackageId, world: Option<&str>) -> Option<WorldId> {
    let all: Vec<_> = resolve.packages.iter().map(|(id, _)| id).collect();
    resolve.select_world(&[package], world).or_else(|_| resolve.select_world(&all, world)).ok()
}

/// What a build needs beside the author's WIT.
struct Addition {
    /// Files of WIT by name, each after those that it uses.
    wit: Vec<(&'static str, String)>,
    /// The module of each imported interface, by the interface's full name.
    names: BTreeMap<String, String>,
    /// The text of the guest's `bindings.py`.
    bindings: String,
}

impl Addition {
    fn to(resolve: &Resolve, theirs: WorldId) -> Self {
        // A package cannot be defined twice, so the author's own copy serves where they have one.
        let (their_io, their_http) = (wasi_version(resolve, "io"), wasi_version(resolve, "http"));
        let io = their_io.as_deref().unwrap_or(EMBEDDED_VERSION);
        let http = their_http.as_deref().unwrap_or(EMBEDDED_VERSION);
        let mut wit = Vec::new();
        if their_io.is_none() {
            wit.push((IO_WIT.path, IO_WIT.text.to_owned()));
        }
        if their_http.is_none() {
            wit.push((HTTP_WIT.path, HTTP_WIT.text.replace(&format!("@{EMBEDDED_VERSION}."), &format!("@{io}."))));
        }
        let items = format!("include {}; import wasi:http/outgoing-handler@{http};", full_name(resolve, theirs));
        wit.push(("wit/build.wit", format!("package toolpen:python; world build {{ {items} }}")));

        // componentize-py would lengthen the name of an author's `types` or `error` once WASI's stood beside it.
        let mut names = module_names(resolve, theirs);
        let mut module = |package: &str, interface: &str, version: &str| {
            let id = format!("wasi:{package}/{interface}@{version}");
            names.entry(id).or_insert_with(|| format!("toolpen-{package}-{interface}")).replace('-', "_")
        };
        for interface in ["error", "poll", "streams"] {
            module("io", interface, io);
        }
        let (types, handler) = (module("http", "types", http), module("http", "outgoing-handler", http));
        let bindings = format!("from wit_world.imports import {handler} as outgoing_handler, {types} as types\n");
        Self { wit, names, bindings }
    }
}

/// A world's name with its package's, escaped since any part may be one of WIT's keywords.
fn full_name(resolve: &Resolve, world: WorldId) -> String {
    let world = &resolve.worlds[world];
    let Some(package) = world.package.map(|package| &resolve.packages[package].name) else {
        return format!("%{}", world.name);
    };
    let version = package.version.as_ref().map(|version| format!("@{version}")).unwrap_or_default();
    format!("%{}:%{}/%{}{version}", package.namespace, package.name, world.name)
}

/// The highest 0.2 version of a WASI package that the WIT defines.
fn wasi_version(resolve: &Resolve, name: &str) -> Option<String> {
    let packages = resolve.package_names.keys().filter(|package| package.namespace == "wasi" && package.name == name);
    let versions = packages.filter_map(|package| package.version.as_ref());
    versions.filter(|version| (version.major, version.minor) == (0, 2)).max().map(ToString::to_string)
}

/// The names that componentize-py gives a world's imports: the shortest that tell them apart.
fn module_names(resolve: &Resolve, world: WorldId) -> BTreeMap<String, String> {
    let describe = |id: InterfaceId| {
        let interface = &resolve.interfaces[id];
        Some((interface.name.as_deref()?, &resolve.packages[interface.package?].name))
    };
    let imports = resolve.worlds[world].imports.values().filter_map(|item| match item {
        WorldItem::Interface { id, .. } => describe(*id),
        _ => None,
    });
    let imports: Vec<_> = imports.collect();
    let name_of = |&(name, package): &(&str, &PackageName)| {
        let namesakes = || imports.iter().filter(|(other, of)| *other == name && *of != package);
        let has_other_version = namesakes().any(|(_, of)| of.namespace == package.namespace && of.name == package.name);
        let long = format!("{}-{}-{name}", package.namespace, package.name);
        let module = match &package.version {
            Some(version) if has_other_version => format!("{long}-{}", version.to_string().replace('.', "-")),
            _ if namesakes().next().is_some() => long,
            _ => name.to_owned(),
        };
        (package.interface_id(name), module)
    };
    imports.iter().map(name_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The addition to the last package's world, which must make valid WIT together with it.
    fn addition(packages: &[&str]) -> Addition {
        let mut resolve = Resolve::default();
        let ids: Vec<_> = packages.iter().map(|text| resolve.push_str("theirs.wit", text).unwrap()).collect();
        let addition = Addition::to(&resolve, resolve.select_world(&ids[ids.len() - 1..], None).unwrap());
        for (name, text) in &addition.wit {
            resolve.push_str(name, text).unwrap();
        }
        resolve.select_world(&ids, Some(WORLD)).unwrap();
        addition
    }

    #[test]
    fn an_authors_interface_keeps_its_name_beside_wasis_of_the_same() {
        let added = addition(&["package a:%use; interface types { f: func(); } world %world { import types; }"]);
        assert_eq!(added.names["a:use/types"], "types");
        assert_eq!(added.names["wasi:http/types@0.2.0"], "toolpen-http-types");
        assert!(added.bindings.contains("toolpen_http_types as types"));
    }

    #[test]
    fn an_authors_own_wasi_packages_serve_at_their_version() {
        let [io, http] = [IO_WIT, HTTP_WIT].map(|source| source.text.replace(EMBEDDED_VERSION, "0.2.3"));
        let added = addition(&[&io, "package a:b; world w { import wasi:io/poll@0.2.3; }"]);
        assert_eq!((added.wit.len(), added.names["wasi:io/poll@0.2.3"].as_str()), (2, "poll"));

        let added = addition(&[&io, &http, "package a:b; world w { import wasi:http/types@0.2.3; }"]);
        assert_eq!(added.wit.len(), 1);
        assert!(added.bindings.contains(" types as types"));
    }
}
