//! Looking a module up in `modules.txt`.

use std::collections::HashMap;
use std::sync::LazyLock;

/// By heading, its modules, each with its package.
static TABLE: LazyLock<HashMap<&str, HashMap<&str, &str>>> = LazyLock::new(|| {
    let section = |text: &'static str| {
        let mut words = text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        Some((words.next()?, words.map(|word| word.split_once('=').unwrap_or((word, word))).collect()))
    };
    include_str!("modules.txt").split("\n\n").filter_map(section).collect()
});

fn listed(heading: &str, module: &str) -> Option<&'static str> {
    TABLE.get(heading)?.get(module).copied()
}

fn lists(heading: &str, module: &str) -> bool {
    listed(heading, module).is_some()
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
    TABLE.get("[native]").is_some_and(|native| native.values().any(|name| *name == package))
}

/// The normal name of the package that most likely provides a top-level module.
pub(crate) fn package_of(module: &str) -> String {
    listed("[native]", module).or(listed("[renamed]", module)).unwrap_or(module).to_ascii_lowercase().replace('_', "-")
}
