//! Reading a command that fetches its program: what it asks for, and the arguments that are the program's own.

use std::path::Path;

use crate::contract::confinement::Manager;
use crate::contract::{Code, Error, Result, text};

#[derive(Debug, PartialEq)]
pub(crate) struct Request {
    pub(super) manager: Manager,
    /// Each as its manager takes it. The first is the one that has the program.
    pub(super) packages: Vec<String>,
    /// Set if the command names it apart from its package.
    pub(super) program: Option<String>,
    pub(super) python: Option<String>,
    pub(crate) arguments: Vec<String>,
}

/// Options that change nothing of what is run.
const IGNORED: [&str; 13] = [
    "--",
    "-y",
    "--yes",
    "-q",
    "--quiet",
    "--silent",
    "--no-install",
    "--prefer-offline",
    "--prefer-online",
    "--isolated",
    "--no-cache",
    "--refresh",
    "--native-tls",
];

impl Request {
    /// None for a command that fetches nothing.
    pub(crate) fn of(words: &[String]) -> Result<Option<Self>> {
        let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
        words.first_mut().into_iter().for_each(|first| *first = first.rsplit('/').next().unwrap_or_default());
        match words[..] {
            ["npx", ref rest @ ..] | ["npm", "exec" | "x", ref rest @ ..] => Self::read(Manager::Npm, rest).map(Some),
            ["uvx", ref rest @ ..] | ["uv", "tool", "run", ref rest @ ..] => Self::read(Manager::Uv, rest).map(Some),
            [name @ ("bunx" | "pnpx"), ..] | [name @ ("pnpm" | "yarn"), "dlx", ..] | [name @ "pipx", "run", ..] => {
                Err(unpinnable(format!("`{name}` fetches the server at each start. Write `npx` or `uvx` in its place")))
            }
            [name @ ("docker" | "podman"), ..] => {
                Err(Error::refused(Code::CannotConfine, format!("`{name}` cannot run within toolpen's sandbox")))
            }
            _ => Ok(None),
        }
    }

    fn read(manager: Manager, words: &[&str]) -> Result<Self> {
        let (mut words, mut named, mut more, mut python) = (words.iter().copied(), Vec::new(), Vec::new(), None);
        let first = loop {
            let word = words.next().ok_or_else(|| unpinnable("its command names no package"))?;
            let (option, value) = word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
            let mut value = || value.or_else(|| words.next()).unwrap_or_default().to_owned();
            match (manager, option) {
                _ if !word.starts_with('-') => break word,
                _ if IGNORED.contains(&option) => {}
                (Manager::Npm, "-p" | "--package") | (Manager::Uv, "--from") => named.push(value()),
                (Manager::Uv, "-w" | "--with") => more.push(value()),
                (Manager::Uv, "-p" | "--python") => python = Some(value()),
                _ => return Err(unpinnable(format!("toolpen does not know the option `{}`", text::cut(option, 100)))),
            }
        };
        // uv runs any other word as a program, outside the sandbox, to see whether it is a Python.
        let is_version = |python: &&String| {
            let version = ["cpython", "python", "pypy"].iter().find_map(|name| python.strip_prefix(name));
            version.unwrap_or(python).chars().all(|c| c.is_ascii_digit() || ".,<>=!~@t".contains(c))
        };
        if let Some(python) = python.as_ref().filter(|python| !is_version(python)) {
            return Err(unpinnable(format!("--python must be a version, and not `{}`", text::cut(python, 200))));
        }
        let program = (!named.is_empty()).then(|| first.to_owned());
        named.extend(program.is_none().then(|| first.to_owned()));
        named.extend(more);
        let is_elsewhere = |package: &&String| {
            let unscoped = package.strip_prefix('@').and_then(|scoped| Some(scoped.split_once('/')?.1));
            let is_archive =
                Path::new(package).extension().is_some_and(|end| ["tgz", "gz", "whl"].iter().any(|it| end == *it));
            is_archive || package.starts_with(['.', '-', '~']) || unscoped.unwrap_or(package).contains([':', '/', '\n'])
        };
        if let Some(package) = named.iter().find(is_elsewhere) {
            return Err(unpinnable(format!("`{}` is no package of a registry", text::cut(package, 200))));
        }
        let arguments = words.map(str::to_owned).collect();
        Ok(Self { manager, packages: named, program, python, arguments })
    }
}

pub(super) fn unpinnable(problem: impl std::fmt::Display) -> Error {
    let message =
        format!("its code cannot be pinned: {problem}. You can also install it yourself, and pin that program");
    Error::refused(Code::NotInstalled, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(command: &str) -> Result<Option<String>> {
        let request = Request::of(&Vec::from_iter(command.split(' ').map(str::to_owned)))?;
        Ok(request.map(|it| format!("{} {:?} {}", it.packages.join("+"), it.program, it.arguments.join(" "))))
    }

    #[test]
    fn a_command_is_read_as_its_package_manager_reads_it() {
        for (command, request) in [
            ("npx -y @acme/notes@1.2 --yes a", "@acme/notes@1.2 None --yes a"),
            ("/opt/node/bin/npx --package=a -p b c d", "a+b Some(\"c\") d"),
            ("npm exec --yes -- a b", "a None b"),
            ("uvx --python 3.12 --with b a==1 --with", "a==1+b None --with"),
            ("uv tool run --from a[x] b", "a[x] Some(\"b\") "),
        ] {
            assert_eq!(read(command).unwrap().as_deref(), Some(request));
        }
        assert_eq!(read("uv run a.py").unwrap(), None);
    }

    #[test]
    fn what_no_registry_has_and_what_is_not_understood_are_refused() {
        for command in [
            "npx acme/notes",
            "npx ./a",
            "npx a.tgz",
            "uvx --from git+https://a.example/b c",
            "npx -c a",
            "uvx --python /opt/python a",
            "uvx --python reboot a",
            "npx",
            "bunx a",
        ] {
            assert_eq!(read(command).unwrap_err().code, Code::NotInstalled, "{command}");
        }
    }
}
