//! The files outside the system's folders that a program needs to run: itself, its interpreter and their libraries.
//!
//! Outside its grants, a process sees these directly, with no name hidden and no secret masked. So a folder is taken
//! only where a known layout says that it holds libraries, and never for being near a program: `~/.cargo` has
//! credentials beside `bin`. The process may have written its own first line or links, so those lead only to an
//! interpreter.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::contract::limits::{MAX_PATH_BYTES, MAX_SYMLINKS_IN_PATH, MAX_TOML_BYTES};
use crate::os::files;
use crate::os::program::is_executable;

/// Where toolpen looks for a program that it runs by itself. A `PATH` may lead into a folder that a server can write.
const SYSTEM_PATH: &str = "/usr/bin:/usr/local/bin:/bin:/run/current-system/sw/bin";
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "fish"];
const LANGUAGES: [&str; 11] = ["python", "pypy", "node", "nodejs", "deno", "bun", "uv", "ruby", "perl", "php", "lua"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Toolchain {
    /// By real path. None lies below a link.
    pub(super) parts: BTreeMap<PathBuf, Part>,
    pub(super) env: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Folder,
    File,
    Link(PathBuf),
}

/// The first program of this name in the absolute folders of a `PATH`.
pub(crate) fn which(name: &str, path: &str) -> Option<PathBuf> {
    std::env::split_paths(path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|it| is_executable(it))
}

pub(crate) fn system_program(name: &str) -> Option<PathBuf> {
    which(name, SYSTEM_PATH)
}

impl Toolchain {
    /// Adds a program, by its absolute path. `path` is the `PATH` on which its first line may look for an interpreter.
    pub(crate) fn add_program(&mut self, program: &Path, path: &str) {
        if !is_executable(program) {
            return;
        }
        let hops = self.add_links(program);
        let Some(real) = hops.last().filter(|real| self.parts.insert(real.to_path_buf(), Part::File).is_none()) else {
            return;
        };
        // A virtual environment's `python` is a link, so each hop may be in one.
        hops.iter().filter_map(|hop| hop.parent()?.parent()).for_each(|root| self.add_environment(root, path));
        self.add_installation(real, path);
        match interpreter_of(real) {
            Some(named) if named.starts_with('/') => self.add_interpreter(Path::new(&named), path),
            Some(name) => self.add_named(&name, path),
            None => {}
        }
    }

    /// Adds a program that the operator has not named, if its real name is an interpreter's, such as `python3.14t`.
    pub(crate) fn add_interpreter(&mut self, program: &Path, path: &str) {
        let real = program.canonicalize().unwrap_or_default();
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let (name, version) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        let is_version = version.trim_end_matches('t').chars().all(|c| c.is_ascii_digit() || c == '.');
        if is_version && (SHELLS.contains(&name) || LANGUAGES.contains(&name)) {
            self.add_program(program, path);
        }
    }

    /// Adds the interpreter of this name on a `PATH`, if there is one.
    pub(crate) fn add_named(&mut self, name: &str, path: &str) {
        which(name, path).inspect(|program| self.add_interpreter(program, path));
    }

    /// Whether one of its programs is a shell.
    pub(crate) fn has_shell(&self) -> bool {
        self.parts.keys().any(|path| SHELLS.iter().any(|shell| path.ends_with(shell)))
    }

    /// Adds the packages that are installed in a project's folder.
    pub(crate) fn add_project(&mut self, folder: &Path, path: &str) {
        self.add_folder(&folder.join("node_modules"));
        self.add_environment(&folder.join(".venv"), path);
    }

    /// Adds a file that is no program, such as a bundle of certificates.
    pub(crate) fn add_file(&mut self, file: &Path) {
        let real = self.add_links(file).pop().filter(|real| real.is_file());
        self.parts.extend(real.map(|real| (real, Part::File)));
    }

    /// Adds each link on the way to an absolute path. Gives the links that its last name led through, and its real
    /// path.
    pub(crate) fn add_links(&mut self, path: &Path) -> Vec<PathBuf> {
        let (mut at, mut rest, mut hops, mut links) = (PathBuf::new(), path.to_owned(), Vec::new(), 0);
        while links <= MAX_SYMLINKS_IN_PATH {
            let mut names = rest.components();
            match names.next() {
                None => return hops.into_iter().chain([at]).collect(),
                Some(Component::CurDir) => {}
                Some(Component::ParentDir) => drop(at.pop()),
                Some(name) => at.push(name),
            }
            rest = names.as_path().to_owned();
            if let Ok(target) = at.read_link() {
                hops.extend(rest.as_os_str().is_empty().then(|| at.clone()));
                self.parts.insert(at.clone(), Part::Link(target.clone()));
                (rest, links) = (target.join(rest), links + 1);
                at.pop();
            }
        }
        Vec::new()
    }

    /// Adds the libraries that go with a program at its real path.
    fn add_installation(&mut self, program: &Path, path: &str) {
        program
            .ancestors()
            .filter(|folder| folder.ends_with("node_modules"))
            .last()
            .inspect(|top| self.add_folder(top));
        let Some((bin, prefix)) = program.parent().and_then(|bin| Some((bin, bin.parent()?))) else { return };
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let (own, libraries): (&[&str], _) = (&["shims", "libexec", "versions", "plugins"], python_libraries(prefix));
        if bin.ends_with("shims") && prefix.join("versions").is_dir() {
            // pyenv, and the version managers that copy it. One from a system package has its `libexec` elsewhere.
            own.iter().for_each(|part| self.add_folder(&prefix.join(part)));
            self.parts.extend(Some(prefix.join("version")).filter(|it| is_plain_file(it)).map(|it| (it, Part::File)));
            self.add_named("bash", path);
        } else if prefix.join("conda-meta").is_dir() {
            ["bin", "lib", "libexec", "share", "ssl"].iter().for_each(|part| self.add_folder(&prefix.join(part)));
        } else if name == "node" {
            ["lib/node_modules", "include/node"].iter().for_each(|part| self.add_folder(&prefix.join(part)));
        } else if name.starts_with("python") && libraries.iter().any(|library| library.join("os.py").is_file()) {
            self.add_folder(&prefix.join("lib"));
        } else if prefix.ends_with(".local") && interpreter_of(program).is_some_and(|it| it.contains("python")) {
            // From `pip install --user`, which Python looks for in a home folder.
            libraries.iter().for_each(|library| self.add_folder(library));
            self.env.push(("PYTHONUSERBASE", prefix.display().to_string()));
        }
    }

    /// Adds a Python virtual environment, if one is at `root`.
    fn add_environment(&mut self, root: &Path, path: &str) {
        let settings = root.join("pyvenv.cfg");
        if !is_plain_file(&settings) || self.parts.insert(settings.clone(), Part::File).is_some() {
            return;
        }
        python_libraries(root).iter().chain([&root.join("bin")]).for_each(|folder| self.add_folder(folder));
        self.add_links(&root.join("lib64"));
        self.add_interpreter(&root.join("bin/python"), path);
        // An environment that was made with `--copies` names its interpreter only here.
        let text = files::read_text(&settings, MAX_TOML_BYTES).unwrap_or_default();
        let home = text.lines().find_map(|line| Some(line.strip_prefix("home")?.split_once('=')?.1.trim()));
        home.inspect(|home| self.add_named("python3", home));
    }

    /// Adds a folder, unless it is reached by a link, which a tool that may write beside it could point anywhere.
    fn add_folder(&mut self, folder: &Path) {
        if folder.is_dir() && is_as_named(folder) {
            self.parts.insert(folder.to_owned(), Part::Folder);
        }
    }
}

fn is_as_named(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

fn is_plain_file(path: &Path) -> bool {
    path.is_file() && is_as_named(path)
}

/// The folders `lib/python3.N` under a prefix.
fn python_libraries(prefix: &Path) -> Vec<PathBuf> {
    let entries = prefix.join("lib").read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|entry| entry.path())
        .collect()
}

fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    fs::File::open(script).ok()?.take(MAX_PATH_BYTES as u64).read_to_end(&mut start).ok()?;
    interpreter_in(&start)
}

/// What a script's first line runs it with: a path, or the name that it gives `env`.
pub(crate) fn interpreter_in(script: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(script.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?);
    let mut words = start.split_whitespace();
    let first = words.next()?;
    let named = first.ends_with("/env").then(|| words.find(|word| !word.starts_with('-') && !word.contains('=')));
    Some(named.flatten().unwrap_or(first).to_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// The parts that a program gets, in a home folder with these files and links.
    fn parts(files: &[(&str, &str)], program: &str) -> Vec<String> {
        let home = tempfile::tempdir().unwrap();
        let home = &home.path().canonicalize().unwrap();
        for (path, content) in files {
            let (path, content) = (home.join(path), content.replace('~', home.to_str().unwrap()));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match content.strip_prefix("-> ") {
                Some(target) => symlink(target, &path).unwrap(),
                None => fs::write(&path, content)
                    .and_then(|()| fs::set_permissions(&path, PermissionsExt::from_mode(0o755)))
                    .unwrap(),
            }
        }
        let mut toolchain = Toolchain::default();
        toolchain.add_program(&home.join(program), home.join(".nvm/v22/bin").to_str().unwrap());
        toolchain.add_project(&home.join("project"), "");
        toolchain.parts.keys().filter_map(|path| Some(path.strip_prefix(home).ok()?.display().to_string())).collect()
    }

    #[test]
    fn a_program_brings_none_of_its_neighbours() {
        assert_eq!(
            parts(&[(".cargo/bin/a", ""), (".cargo/bin/b", ""), (".cargo/lib/c", "")], ".cargo/bin/a"),
            [".cargo/bin/a"]
        );
    }

    #[test]
    fn a_node_script_brings_its_packages_and_the_node_on_its_path() {
        let files = [
            (".nvm/v22/bin/node", ""),
            (".nvm/v22/etc/npmrc", ""),
            ("app/node_modules/.bin/a", "-> ../a/cli.js"),
            ("app/node_modules/a/cli.js", "#!/usr/bin/env -S node --flag"),
        ];
        let found = parts(&files, "app/node_modules/.bin/a");
        assert_eq!(found, [".nvm/v22/bin/node", "app/node_modules", files[2].0, files[3].0]);
    }

    #[test]
    fn a_virtual_environment_brings_its_libraries_and_its_interpreters_but_not_the_folder_that_it_is_in() {
        let files = [
            ("app/pyvenv.cfg", ""),
            ("app/bin/a", "#!~/app/bin/python"),
            ("app/bin/python", "-> ~/py/bin/python3"),
            ("app/lib/python3.12/site-packages/a.py", ""),
            ("app/lib/secret", ""),
            ("py/bin/python3", ""),
            ("py/lib/python3.12/os.py", ""),
        ];
        let wanted = [
            "app/bin",
            "app/bin/a",
            "app/bin/python",
            "app/lib/python3.12",
            "app/pyvenv.cfg",
            "py/bin/python3",
            "py/lib",
        ];
        assert_eq!(parts(&files, "app/bin/a"), wanted);
    }

    #[test]
    fn what_a_program_can_write_itself_leads_to_no_other_program_or_file() {
        let secrets = [("bin/python-deploy", ""), (".nvm/v22/bin/deploy", ""), (".ssh/id", "")];
        for planted in [
            &[("app/bin/a", "#!~/bin/python-deploy")][..],
            &[("app/bin/a", "#!/usr/bin/env deploy")],
            &[("app/bin/a", ""), ("app/pyvenv.cfg", ""), ("app/bin/python", "-> ~/bin/python-deploy")],
            &[
                ("app/bin/a", "#!~/app/shims/python"),
                ("app/shims/python", ""),
                ("app/versions/a", ""),
                ("app/version", "-> ~/.ssh/id"),
            ],
        ] {
            let found = parts(&[&secrets, planted].concat(), "app/bin/a");
            assert!(found.iter().all(|part| part.starts_with("app/")), "{found:?}");
        }
    }

    #[test]
    fn a_link_in_a_project_brings_no_folder() {
        assert_eq!(parts(&[("project/node_modules", "-> ~/.ssh"), (".ssh/id", "")], "none"), [""; 0]);
    }
}
