//! Resolving and installing with uv.
//!
//! It takes wheels alone, so no package's code runs, and it follows no package's link to another source. So it reaches
//! only its index and the hosts that the index names for its files, which toolpen cannot know beforehand.

use std::path::Path;
use std::sync::LazyLock;

use etcetera::BaseStrategy;
use regex::Regex;

use super::bench::{Bench, CACHE, Tool};
use super::command::{Request, unpinnable};
use crate::confine::Route;
use crate::contract::confinement::{Archives, Package};
use crate::contract::limits::MAX_TOML_BYTES;
use crate::contract::{Result, text};
use crate::os::files;

pub(super) const PROGRAMS: &str = "venv/bin";
pub(super) const PYTHON: &str = "venv/bin/python";
const LOCK: &str = "requirements.txt";

/// The variables by which an operator chooses an index. Without them, a private package's name would be looked for in
/// the public one.
const INDEXES: [&str; 6] =
    ["UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY", "UV_EXCLUDE_NEWER"];

/// The program to run, and the lock. That holds for every system, so a clone on another gets the same versions.
pub(super) fn resolve(bench: &Bench, request: &Request) -> Result<(String, String)> {
    let (uv, python) = find(request)?;
    let as_requirement = |package: &String| package.trim_end_matches("@latest").replace('@', "==") + "\n";
    bench.write("requirements.in", &String::from_iter(request.packages.iter().map(as_requirement)))?;
    let options = ["--universal", "--generate-hashes", "--no-build", "--no-header", "--no-annotate"];
    let compile = ["pip", "compile", "requirements.in", "--quiet", "--output-file", LOCK, "--python", &python];
    bench.run(&uv, &[&compile[..], &options].concat(), Route::Registry(None))?;
    let name = request.packages[0].split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next();
    let one_to_a_line = bench.read(LOCK)?.replace(" \\\n   ", "");
    Ok((request.program.as_deref().or(name).unwrap_or_default().to_owned(), one_to_a_line))
}

pub(super) fn install(bench: &Bench, package: &Package, request: &Request) -> Result<()> {
    let (uv, python) = find(request)?;
    bench.write(LOCK, &package.lock)?;
    bench.run(&uv, &["venv", "venv", "--relocatable", "--python", &python], Route::Nowhere)?;
    let sync = ["pip", "sync", LOCK, "--require-hashes", "--no-build", "--no-compile-bytecode", "--python", PYTHON];
    bench.run(&uv, &sync, Route::Registry(None))?;
    // uv's own compiling would run the wheels' `.pth` files, with the network. Code that does not compile only starts
    // slower.
    let python = Tool { program: python.into(), ..uv };
    let _ = bench.run(&python.offline(), &["-I", "-S", "-m", "compileall", "-qq", "-j0", "venv/lib"], Route::Nowhere);
    Ok(())
}

/// A line may have nothing but a version, markers and digests. Any other could name another source.
pub(super) fn archives(lock: &str) -> Result<Archives> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^([[:alnum:]][\w.-]*)==([\w.!+]+)(?: ;(?: [^-\s#\\][^\s#\\]*)+)?((?: --hash=sha256:[[:xdigit:]]{64})+)$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut archives = Archives::new();
    for line in lock.lines() {
        let (_, [name, version, digests]) = LINE.captures(line).map(|found| found.extract()).ok_or_else(|| {
            unpinnable(format!("`{}` comes from no registry, or has no digest", text::cut(line, 200)))
        })?;
        archives
            .entry(format!("{name}@{version}"))
            .or_default()
            .extend(digests.split(" --hash=").skip(1).map(str::to_owned));
    }
    Ok(archives)
}

/// uv, with the operator's index but none of their credentials, and the interpreter that it would use.
fn find(request: &Request) -> Result<(Tool, String)> {
    let mut uv = Tool::find("uv")?;
    let python = uv.ask(&Vec::from_iter(
        ["python", "find", "--system", "--no-project", "--"].into_iter().chain(request.python.as_deref()),
    ))?;
    uv.toolchain.add_program(Path::new(&python), "");
    let mut settings =
        Vec::from_iter(INDEXES.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))));
    let own = etcetera::choose_base_strategy().ok().map(|home| home.config_dir().join("uv/uv.toml"));
    let mut places =
        std::env::var_os("UV_CONFIG_FILE").map(Into::into).into_iter().chain(own).chain(["/etc/uv/uv.toml".into()]);
    let file = places.find(|file| file.is_file());
    let written = file.as_ref().map(|file| files::read_text(file, MAX_TOML_BYTES)).transpose()?;
    let has_credential =
        |text: &String| text.split("://").skip(1).any(|rest| rest.split('/').next().is_some_and(|it| it.contains('@')));
    if settings.iter().map(|(_, value)| value).chain(&written).any(has_credential) {
        return Err(unpinnable("the address of uv's index holds a credential, which an installer is not given"));
    }
    file.inspect(|file| uv.name_file("UV_CONFIG_FILE", &file.display().to_string()));
    let fixed =
        [("UV_CACHE_DIR", CACHE), ("UV_PYTHON_DOWNLOADS", "never"), ("UV_NATIVE_TLS", "1"), ("UV_NO_PROGRESS", "1")];
    settings.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    uv.env.extend(settings);
    Ok((uv, python))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_may_name_versions_and_digests_and_no_source() {
        let digest = format!("--hash=sha256:{}", "0".repeat(64));
        let listed = archives(&format!("a==1.0 {digest}\nb-c==2 ; sys_platform == 'win32' {digest}\n")).unwrap();
        assert_eq!(Vec::from_iter(listed.keys()), ["a@1.0", "b-c@2"]);
        for line in
            ["a==1", "--index-url https://a.example", "a @ https://a.example/a.whl DIGEST", "a==1 ; a -i b DIGEST"]
        {
            assert!(archives(&line.replace("DIGEST", &digest)).is_err(), "{line}");
        }
    }
}
