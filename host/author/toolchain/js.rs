//! Building with jco. The author's world is given WASI's imports here, from the WIT that jco ships.
//!
//! The folder `js` has the scripts that a build stages: `bundle.mjs` and `lower.mjs` configure the bundler, and the
//! rest go into the component. Of those, start with `quickjs.js` or `starlingmonkey.js`.

use std::path::{Path, PathBuf};

use serde_json::json;
use wit_component::WitPrinter;
use wit_parser::Resolve;

use super::Site;
use super::program::{self, Program};
use crate::contract::{Code, Error, Result};
use crate::os::files;
use crate::pack::recipe::{Engine, JsBuild};

const INSTALL: &str = "in the pack's folder, run `npm install --save-dev @bytecodealliance/jco@1.42`";
const INSTALL_NODE: &str = "install version 20.19 or later from https://nodejs.org";

/// The version that an author's `import` statements name.
const WASI: &str = "0.2.12";
/// The WASI packages, each after those that it depends on.
const WASI_PACKAGES: [&str; 7] = ["io", "clocks", "random", "filesystem", "sockets", "cli", "http"];
const WASI_IMPORTS: [&str; 7] = [
    "filesystem/types",
    "filesystem/preopens",
    "cli/environment",
    "cli/stderr",
    "random/random",
    "http/types",
    "http/outgoing-handler",
];

/// A staged file's name and text.
type Script = (&'static str, &'static str);

const COMMON_SCRIPTS: &[Script] = &[
    ("bundle.mjs", include_str!("js/bundle.mjs")),
    ("lower.mjs", include_str!("js/lower.mjs")),
    ("exports.js", include_str!("js/exports.js")),
    ("fetch.js", include_str!("js/fetch.js")),
    ("exchange.js", include_str!("js/exchange.js")),
    ("url.js", include_str!("js/url.js")),
    ("bytes.js", include_str!("js/bytes.js")),
];
/// Of an engine's own scripts, the first is the one that the entry module imports.
const QUICKJS_SCRIPTS: &[Script] = &[
    ("quickjs.js", include_str!("js/quickjs.js")),
    ("promise.js", include_str!("js/promise.js")),
    ("messages.js", include_str!("js/messages.js")),
];
const STARLINGMONKEY_SCRIPTS: &[Script] = &[("starlingmonkey.js", include_str!("js/starlingmonkey.js"))];

pub(super) fn build(options: &JsBuild, site: &Site) -> Result<PathBuf> {
    let source = site.source(options.source.as_deref(), "app.js")?;
    Program::find("node", site, INSTALL_NODE)?;
    let mut jco = Program::find("jco", site, INSTALL)?;
    let wit = site.write_temp("world.wit", &world(&site.wit, options.world.as_deref(), &shipped_wit(&jco.path)?)?)?;
    let output = site.temp_path("component.wasm");

    let (scripts, flags) = match options.engine {
        Engine::QuickJs => (QUICKJS_SCRIPTS, ["--backend=quickjs", "--backend-qjs-disable-async"]),
        Engine::StarlingMonkey => (STARLINGMONKEY_SCRIPTS, ["--backend=starlingmonkey", "--disable=fetch-event"]),
    };
    for (name, script) in COMMON_SCRIPTS.iter().chain(scripts) {
        site.write_temp(name, script)?;
    }
    // The engine's script comes first, so that the author's modules find its globals.
    let (engine, source) = (scripts[0].0, json!(source.to_string_lossy()));
    let entry = format!("export {{ wrapExport as toolpenWrapExport }} from './{engine}'; export * from {source};");
    let entry = site.write_temp("entry.js", &entry)?;
    let command = &mut jco.command;
    command.arg("componentize").arg(entry).arg("--wit").arg(wit).arg("--out").arg(&output).args(flags);
    command.arg("--bundle").arg("--bundle-config").arg(site.temp_path("bundle.mjs"));
    // jco's stdout says only that it wrote the temporary file.
    jco.run(Some(&site.temp_path("jco.log")))?;
    Ok(output)
}

/// Finds the WASI WIT in jco's package. npm's `jco` is a symlink into it, and pnpm's a script beside the packages.
fn shipped_wit(jco: &Path) -> Result<PathBuf> {
    let linked = jco.canonicalize().unwrap_or_default();
    let beside = files::parent(jco).join("../@bytecodealliance/jco");
    let mut folders = linked.ancestors().chain([&*beside]).map(|package| package.join("lib/wit/builtin").join(WASI));
    let what = format!("a jco that ships the WIT of WASI {WASI} (which {} does not)", jco.display());
    folders.find(|folder| folder.is_dir()).ok_or_else(|| program::missing(&what, INSTALL))
}

/// One WIT file with every package, whose only world is the author's with the WASI imports added.
fn world(wit: &Path, name: Option<&str>, shipped: &Path) -> Result<String> {
    let mut resolve = Resolve::default();
    let bad = |problem: String| Error::usage(Code::BadWit, format!("{}: {problem}", wit.display()));
    let (package, _) = resolve.push_path(wit).map_err(|error| bad(resolve.render_error(&error)).and("Mend it"))?;
    let theirs = resolve
        .select_world(&[package], name)
        .map_err(|error| bad(format!("{error:#}")).and("Name the one to build with `world` under [build]"))?;

    for name in WASI_PACKAGES {
        if !resolve.package_names.keys().any(|known| known.to_string() == format!("wasi:{name}@{WASI}")) {
            let folder = shipped.join(format!("wasi-{name}"));
            resolve.push_path(folder).map_err(|error| bad(resolve.render_error(&error)).and("Install jco again"))?;
        }
    }
    let id = &resolve.packages[package].name;
    let version = id.version.as_ref().map(|version| format!("@{version}")).unwrap_or_default();
    let include = format!("include %{}:%{}/%{}{version};", id.namespace, id.name, resolve.worlds[theirs].name);
    let imports = WASI_IMPORTS.map(|interface| format!("import wasi:{interface}@{WASI};")).concat();
    let source = format!("package toolpen:build; world build {{ {include} {imports} }}");
    let ours = resolve.push_str("build.wit", &source).map_err(|error| bad(resolve.render_error(&error)))?;

    let others: Vec<_> = resolve.packages.iter().map(|(id, _)| id).filter(|id| *id != ours).collect();
    let mut printer = WitPrinter::default();
    printer.print(&resolve, ours, &others).map_err(|error| bad(format!("{error:#}")))?;
    Ok(printer.output.to_string())
}
