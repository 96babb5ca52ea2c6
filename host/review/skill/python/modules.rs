//! Looking a module up in `modules.txt`.

const TABLE: &str = include_str!("modules.txt");

/// The modules under a heading, each with its package.
fn under(heading: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = TABLE.lines().skip_while(move |line| *line != heading).skip(1).take_while(|line| !line.is_empty());
    lines.flat_map(str::split_whitespace).map(|word| word.split_once('=').unwrap_or((word, word)))
}

fn lists(heading: &str, module: &str) -> bool {
    under(heading).any(|(listed, _)| listed == module)
}

/// Whether the interpreter has a top-level module by itself.
pub(crate) fn is_standard(module: &str) -> bool {
    module.starts_with("__") || lists("[standard]", module)
}

/// Whether a top-level module is part of CPython elsewhere, and not in WebAssembly.
pub(crate) fn is_absent(module: &str) -> bool {
    lists("[absent]", module.trim_start_matches('_'))
}

pub(crate) fn makes_requests(module: &str) -> bool {
    lists("[http]", module)
}

/// Whether a package is well known to need native code. Any other is tried.
pub(crate) fn is_native(package: &str) -> bool {
    under("[native]").any(|(_, native)| native == package)
}

/// The normal name of the package that most likely provides a top-level module.
pub(crate) fn package_of(module: &str) -> String {
    let known = under("[native]").chain(under("[renamed]")).find(|(listed, _)| *listed == module);
    known.map_or(module, |(_, package)| package).to_ascii_lowercase().replace('_', "-")
}
