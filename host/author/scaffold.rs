//! `new`: a small working pack for an author to start from.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde::Serialize;
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{self, Code, Error, IoContext, PackName, Result, text};
use crate::os::files;

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Lang {
    Rust,
    #[cfg_attr(feature = "cli", value(alias = "py"))]
    Python,
    #[cfg_attr(feature = "cli", value(alias = "javascript"))]
    Js,
}

/// A path in the new folder, and its text with `{{placeholders}}`. The pack's name is in no identifier, so it may be
/// any language's keyword.
type Template = (&'static str, &'static str);

const COMMON: &[Template] = &[
    ("pack.toml", include_str!("templates/pack.toml.in")),
    ("tests.toml", include_str!("templates/tests.toml")),
    ("fixtures/notes.txt", include_str!("templates/notes.txt")),
    ("wit/pack.wit", include_str!("templates/pack.wit")),
    ("wit/deps/toolpen/tool.wit", include_str!("../../wit/tool.wit")),
    ("README.md", include_str!("templates/README.md.in")),
    (".gitignore", include_str!("templates/gitignore.in")),
];

struct Kit {
    /// The first is the tools' code.
    files: &'static [Template],
    /// The commands that install the toolchain.
    install: &'static [&'static str],
    ignored: &'static str,
    /// What the README says of this language.
    notes: &'static str,
}

impl Lang {
    fn kit(self) -> Kit {
        match self {
            Self::Rust => Kit {
                files: &[
                    ("src/lib.rs", include_str!("templates/rust/lib.rs")),
                    ("src/http.rs", include_str!("templates/rust/http.rs")),
                    ("Cargo.toml", include_str!("templates/rust/Cargo.toml.in")),
                ],
                install: &["rustup target add wasm32-wasip2"],
                ignored: "/target/",
                notes: include_str!("templates/rust/notes.md"),
            },
            Self::Python => Kit {
                files: &[
                    ("app.py", include_str!("templates/python/app.py")),
                    ("requirements.txt", include_str!("templates/python/requirements.txt")),
                ],
                install: &["python3 -m venv .venv", ".venv/bin/pip install -r requirements.txt"],
                ignored: "/.venv/\n__pycache__/",
                notes: include_str!("templates/python/notes.md"),
            },
            Self::Js => Kit {
                files: &[
                    ("app.js", include_str!("templates/js/app.js")),
                    ("files.js", include_str!("templates/js/files.js")),
                    ("package.json", include_str!("templates/js/package.json")),
                ],
                install: &["npm install"],
                ignored: "/node_modules/",
                notes: include_str!("templates/js/notes.md"),
            },
        }
    }
}

const THEN: [&str; 3] =
    ["toolpen test . --build", "toolpen keygen signing.key", "toolpen pack . --build --key signing.key"];

/// A pack that has just been written.
pub(crate) struct Scaffold {
    pub(crate) name: PackName,
    /// The first holds the tools' code.
    pub(crate) files: Vec<&'static str>,
    /// The commands that build, test and sign it.
    pub(crate) commands: Vec<&'static str>,
}

/// Writes a new pack into a folder, which may exist already. Without a `name` it takes the folder's.
pub(crate) fn scaffold(folder: &Path, lang: Lang, name: Option<PackName>) -> Result<Scaffold> {
    let absolute = resolve(folder)?;
    let name = name.map_or_else(|| name_from(&absolute), Ok)?;
    contract::tool_name(&name, &"append".parse()?).map_err(|error| error.and("Choose the pack's name with --name"))?;

    let (kit, lang) = (lang.kit(), json!(lang));
    let commands = [kit.install, &THEN].concat();
    let root = if is_claimed_by_a_workspace(&absolute) { "" } else { include_str!("templates/rust/root.toml") };
    let values = [
        ("{{notes}}", kit.notes.trim_end()),
        ("{{commands}}", &commands.join("\n")),
        ("{{ignored}}", kit.ignored),
        ("{{source}}", kit.files[0].0),
        ("{{root}}\n", root),
        ("{{lang}}", lang.as_str().unwrap_or_default()),
        ("{{name}}", &name),
    ];
    let templates = [kit.files, COMMON].concat();
    let paths: Vec<&str> = templates.iter().map(|(path, _)| *path).collect();
    check_free(folder, &paths)?;
    for (path, template) in templates {
        let content = values.iter().fold(template.to_owned(), |content, (key, value)| content.replace(key, value));
        create(&folder.join(path), &content)?;
    }

    Ok(Scaffold { name, files: paths, commands })
}

/// The folder's absolute path, which for `.` or `..` ends in its real name.
fn resolve(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().or_else(|_| std::path::absolute(folder)).cannot("open", folder)
}

/// `my-tools` gives `mytools`, and `Café 2` gives `cafe2`.
fn name_from(folder: &Path) -> Result<PackName> {
    let given = folder.file_name().unwrap_or_default().to_string_lossy();
    let kept = given.nfkd().filter(char::is_ascii_alphanumeric).skip_while(char::is_ascii_digit);
    kept.collect::<String>().to_ascii_lowercase().parse().map_err(|_| {
        let message =
            format!("the folder's name, `{}`, gives no pack name: choose one with --name", text::one_line(&given));
        Error::usage(Code::BadName, message)
    })
}

/// Whether the `members` of a Cargo workspace above the folder take it in, as `crates/*` would.
///
/// Such a crate must not be a workspace root, or the one above stops building. Any other must be, or it does not build.
fn is_claimed_by_a_workspace(folder: &Path) -> bool {
    let workspace = folder.ancestors().skip(1).find_map(|root| {
        let manifest = files::read_text(&root.join("Cargo.toml"), MAX_TEXT_FILE_BYTES).ok()?;
        Some((folder.strip_prefix(root).ok()?, manifest.parse::<toml::Table>().ok()?.remove("workspace")?))
    });
    let Some((within, workspace)) = workspace else { return false };
    let listed = |key: &str| {
        let paths = workspace.get(key).and_then(toml::Value::as_array).into_iter().flatten();
        paths.filter_map(|path| Some(path.as_str()?.trim_start_matches("./").trim_end_matches('/')))
    };
    let matches = |pattern| {
        GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .is_ok_and(|glob| glob.compile_matcher().is_match(within))
    };
    listed("members").any(matches) && !listed("exclude").any(|excluded| within.starts_with(excluded))
}

/// Checks every path before any is written, so that a refusal leaves the folder as it was.
fn check_free(folder: &Path, paths: &[&str]) -> Result<()> {
    let mut taken = Vec::new();
    for path in paths {
        match folder.join(path).symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => taken.push(found.map(|_| *path).cannot("create", folder.join(path))?),
        }
    }
    if taken.is_empty() {
        return Ok(());
    }
    let message = format!("it holds {} already, so nothing was written", taken.join(", "));
    Err(Error::refused(Code::Exists, message).about(folder.display()).and("Choose another folder, or move those away"))
}

fn create(path: &Path, content: &str) -> Result<()> {
    fs::create_dir_all(files::parent(path)).cannot("create", files::parent(path))?;
    File::create_new(path).and_then(|mut file| file.write_all(content.as_bytes())).cannot("write", path)
}
