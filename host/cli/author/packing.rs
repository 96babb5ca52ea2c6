//! The commands that need no operator's folder: `keygen`, `pack`, `inspect`, `diff`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::author::{self, advice};
use crate::cli::shell::{self, Reply, Shell};
use crate::cli::view::skills::Shown;
use crate::cli::{progress, view};
use crate::contract::limits::MAX_KEY_FILE_BYTES;
use crate::contract::{Code, Descriptions, Error, IoContext, Limits, Result, json, text};
use crate::os::files::{self, Readers};
use crate::pack::{self, Draft, KEY_VARIABLE, KeyText, Manifest, Signed, SigningKey};
use crate::policy::Folder;
use crate::review::diff::{self, Risk, Version};
use crate::runtime::toolset::findings::{self, Remainder};
use crate::sandbox::{CompiledCache, Sandbox};

#[derive(Args)]
pub(crate) struct Keygen {
    file: PathBuf,
}

pub(crate) fn keygen(args: &Keygen) -> Result<Reply> {
    let key = SigningKey::generate()?;
    let (public, fingerprint) = (key.write(&args.file)?, key.public().fingerprint());
    let (private, public) = (args.file.display().to_string(), public.display().to_string());
    let text = format!(
        "Wrote {private}, which is secret, and {public}, which operators pass to `toolpen trust`.\n{fingerprint}"
    );
    Ok(Reply::new(json!({"private": private, "public": public, "key": key.public(), "fingerprint": fingerprint}), text))
}

#[derive(Args)]
pub(crate) struct Pack {
    /// The folder that holds pack.toml
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// First build the component with the toolchain that pack.toml names. This runs the folder's build scripts
    #[arg(long)]
    build: bool,
    /// An Ed25519 private key in OpenSSH's format [default: the key's text in TOOLPEN_KEY]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Where to write the pack [default: DIR/NAME-VERSION.wasm]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Read the key's passphrase from a file, or from stdin for `-` [default: TOOLPEN_KEY_PASSPHRASE, or ask]
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

pub(crate) fn pack(shell: &Shell, args: &Pack) -> Result<Reply> {
    // Read first, so that a slip in naming the key does not cost a build.
    let key = stored_key(args)?;
    if args.build {
        author::build_component(&args.folder)?;
    }
    let draft = read_draft(&args.folder)?;
    let (mut inputs, mut warnings) = (draft.inputs.clone(), draft.notes.clone());
    inputs.extend(args.key.iter().flat_map(|key| [key.clone(), key.with_added_extension("pub")]));
    let (pack, _) = draft.sign(&SigningKey::parse(&key, || passphrase(shell, args))?, "author".parse()?)?;
    let output = output_path(args, pack.manifest(), &inputs)?;
    // Linking runs no code, and shows an import that no host of ours could satisfy.
    let (limits, cache) = (Limits::default(), Folder::unpinned_cache().map(CompiledCache));
    progress::during("Compiling the component", |_| Sandbox::new(&limits)?.load(&pack, &limits, cache.as_ref()))
        .map_err(|error| error.about("the component"))?;
    let folder = files::parent(&output);
    std::fs::create_dir_all(folder).cannot("create", folder)?;
    files::write(&output, pack.bytes(), Readers::Anyone)?;

    let mut reply = describe(&Signed::inspect(pack.bytes())?);
    reply.json["path"] = output.display().to_string().into();
    warnings.extend(advice::on_contracts(pack.manifest()));
    // The pack is written even so: whether a finding is harmless is for each operator to say.
    let (manifest, digest) = (pack.manifest(), pack.digest());
    let findings = findings::judge_unpinned(|| vec![manifest.as_source(digest, Descriptions::Raw)])?;
    let is_emptied = Remainder::of(&findings, digest, &manifest.tools, &manifest.skills).is_emptied;
    warnings.extend(view::finding::forecast(&findings, is_emptied));
    reply.json["findings"] = view::finding::json(&findings);
    reply.text += &view::finding::section(&findings, &view::finding::by_lint(&output));
    reply.json["warnings"] = json!(warnings);
    let warnings: String = warnings.iter().map(|warning| format!("warning: {}\n", text::one_line(warning))).collect();
    Ok(reply.remark(format!("{warnings}Wrote {}.", output.display())))
}

pub(super) fn read_draft(folder: &Path) -> Result<Draft> {
    progress::during("Reading the pack", |bar| author::read_draft(folder, &|doing| bar.doing(doing)))
}

fn stored_key(args: &Pack) -> Result<KeyText> {
    let Some(file) = &args.key else {
        return KeyText::from_environment()?.ok_or_else(|| {
            let message = format!("no key was given: add --key FILE, or put the private key's text in {KEY_VARIABLE}");
            Error::usage(Code::NoKey, message).and("`toolpen keygen FILE` makes one")
        });
    };
    KeyText::read(file)
}

fn output_path(args: &Pack, manifest: &Manifest, inputs: &[PathBuf]) -> Result<PathBuf> {
    let recipe = pack::recipe::path(&args.folder);
    let folder = files::parent(&recipe);
    let output =
        args.output.clone().unwrap_or_else(|| folder.join(format!("{}-{}.wasm", manifest.name, manifest.version)));
    let is_output = |input: &&PathBuf| {
        output.canonicalize().is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output))
    };
    match inputs.iter().find(is_output) {
        Some(input) => Err(Error::usage(
            Code::Exists,
            format!("{} is an input, and would be overwritten: choose another name with -o", input.display()),
        )),
        None => Ok(output),
    }
}

fn passphrase(shell: &Shell, args: &Pack) -> Result<Zeroizing<String>> {
    let given = match (&args.passphrase_file, std::env::var("TOOLPEN_KEY_PASSPHRASE")) {
        (Some(file), _) => {
            Zeroizing::new(shell::read_input(file, MAX_KEY_FILE_BYTES)?).lines().next().unwrap_or_default().to_owned()
        }
        (None, Ok(passphrase)) => passphrase,
        _ if shell.is_interactive => {
            rpassword::prompt_password("Passphrase of the key: ").cannot("read", "the passphrase")?
        }
        _ => {
            return Err(Error::usage(
                Code::NoPassphrase,
                "the key has a passphrase: set TOOLPEN_KEY_PASSPHRASE, or give --passphrase-file",
            ));
        }
    };
    Ok(Zeroizing::new(given))
}

#[derive(Args)]
pub(crate) struct Inspect {
    #[arg(value_name = "PACK")]
    file: PathBuf,
}

pub(crate) fn inspect(args: &Inspect) -> Result<Reply> {
    Ok(describe(&signed(&args.file, &pack::read(&args.file)?)?))
}

fn signed(path: &Path, bytes: &[u8]) -> Result<Signed> {
    Signed::inspect(bytes).map_err(|refusal| Error::from(refusal).about(path.display()))
}

fn describe(Signed { manifest, digest }: &Signed) -> Reply {
    let head = view::pack::head(manifest, *digest, "");
    Reply::new(
        view::pack::json(manifest, Shown::all_of(manifest), *digest),
        format!("{head}\n{}", view::pack::tools(manifest, Shown::all_of(manifest), true)),
    )
}

#[derive(Args)]
pub(crate) struct Diff {
    /// A pack, or a JSON file of the form {"tools": [...]}
    old: PathBuf,
    new: PathBuf,
    /// Exit 0 in spite of changes of these classes
    #[arg(long, value_name = "CLASS,...", value_delimiter = ',')]
    accept: Vec<Risk>,
}

pub(crate) fn diff(args: &Diff) -> Result<Reply> {
    let report = diff::compare(&version(&args.old)?, &version(&args.new)?);
    Ok(Reply::new(report.to_json(), view::pack::report(&report)).failed_if(!report.unaccepted(&args.accept).is_empty()))
}

fn version(path: &Path) -> Result<Version> {
    match read_input(path)? {
        Input::Pack(signed) => Ok(signed.manifest.as_version()),
        Input::Json(listing) => Version::from_listing(&listing).map_err(|error| error.about(path.display())),
    }
}

pub(crate) enum Input {
    Pack(Box<Signed>),
    Json(Value),
}

pub(crate) fn read_input(path: &Path) -> Result<Input> {
    let bytes = pack::read(path)?;
    if bytes.starts_with(b"\0asm") {
        return Ok(Input::Pack(signed(path, &bytes)?.into()));
    }
    let neither = |error| {
        Error::usage(
            Code::BadFile,
            format!("it is neither a pack nor JSON ({error}): give a pack, or a `tools/list` result"),
        )
    };
    let listing = text::decode(bytes).and_then(|text| json::parse(text.as_bytes()).map_err(neither));
    listing.map(Input::Json).map_err(|error| error.about(path.display()))
}
