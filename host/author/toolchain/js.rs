//! Building with jco. The author's world is given WASI's imports here, from the WIT that jco ships.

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
const WASI_PACKAGES: [&str; 6] = ["io", "clocks", "random", "filesystem", "sockets", "cli"];
const WASI_IMPORTS: [&str; 5] =
    ["filesystem/types", "filesystem/preopens", "cli/environment", "cli/stderr", "random/random"];

pub(super) fn build(options: &JsBuild, site: &Site) -> Result<PathBuf> {
    let source = site.source(options.source.as_deref(), "app.js")?;
    Program::find("node", site, INSTALL_NODE)?;
    let mut jco = Program::find("jco", site, INSTALL)?;
    let wit = site.write_temp("world.wit", &world(&site.wit, options.world.as_deref(), &shipped_wit(&jco.path)?)?)?;
    let output = site.temp_path("component.wasm");

    let source = json!(source.to_string_lossy());
    let (entry, flags) = match options.engine {
        Engine::QuickJs => {
            site.write_temp("quickjs.js", include_str!("quickjs.js"))?;
            ("import './quickjs.js';".to_owned(), ["--backend=quickjs", "--backend-qjs-disable-async"])
        }
        Engine::StarlingMonkey => {
            site.write_temp("starlingmonkey.js", include_str!("starlingmonkey.js"))?;
            let entry = format!(
                "import * as app from {source}; import {{ logErrors }} from './starlingmonkey.js'; logErrors(app);"
            );
            (entry, ["--backend=starlingmonkey", "--disable=fetch-event"])
        }
    };
    let entry = site.write_temp("entry.js", &format!("{entry} export * from {source};"))?;
    let command = &mut jco.command;
    command.arg("componentize").arg(entry).arg("--wit").arg(wit).arg("--out").arg(&output).args(flags);
    command.arg("--bundle").arg("--bundle-config").arg(site.write_temp("bundle.mjs", include_str!("bundle.mjs"))?);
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
