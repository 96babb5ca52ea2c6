//! `init`, `pin`, `unpin` and `rollback`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::servers;
use crate::api::Host;
use crate::author::local::{self, Asked};
use crate::cli::shell::{Reply, Shell};
use crate::cli::{args, progress, view};
use crate::contract::{
    Class, Code, Digest, EffectsMode, Error, Label, PackName, Result, Site, SiteBindings, WORKSPACE_MOUNT, text,
};
use crate::operator::{Exceptions, Needs, Operator, Review, Screening, Source, Unconfirmed, WEB_SAMPLE};
use crate::pack::samples;
use crate::policy::{Folder, names_tool};
use crate::registry::{self, Location, Reference};
use crate::review::diff::{Report, Risk};
use crate::runtime::backend::Component;
use crate::runtime::toolset::findings::Remedy;

#[derive(Args)]
pub(crate) struct Consent {
    /// What becomes of a mutating tool's changes: auto, ask, draft or dry-run [default: as it is set, or ask]
    #[arg(long, value_name = "MODE")]
    pub(crate) effects: Option<EffectsMode>,
    /// Accept a first pin, or a change up to `compatible`, without being asked
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// Also accept changes of these classes: widening, destructive, identity
    #[arg(long, value_name = "CLASS,...", value_delimiter = ',')]
    pub(crate) accept: Vec<Risk>,
}

#[derive(Args)]
pub(crate) struct Init {
    /// Sign and pin a sample that is built in (files, web, liar, python), with DIR as its mount. `web` takes the
    /// sites that it may reach, as web=URL[,URL]...
    #[arg(long, value_name = "SAMPLE[=DIR]")]
    with: Vec<String>,
    /// Give the sample `python` a pure-Python package, such as openpyxl or 'pypdf>=5'. Repeat it for more
    #[arg(long, value_name = "PACKAGE")]
    require: Vec<String>,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) async fn init(shell: &Shell, args: &Init) -> Result<Reply> {
    let samples: Vec<_> = args
        .with
        .iter()
        .map(|with| with.split_once('=').map_or((with.as_str(), None), |(name, dir)| (name, Some(dir))))
        .collect();
    let (python, others): (Vec<_>, Vec<_>) =
        samples.iter().map(|(name, _)| *name).partition(|it| *it == samples::PYTHON);
    others.iter().try_for_each(|name| samples::draft(name).map(drop))?;
    samples.iter().try_for_each(|(name, given)| sample_sites(name, *given).map(drop))?;
    if python.is_empty() && !args.require.is_empty() {
        return Err(Error::usage(Code::Usage, "--require is for the sample `python`: add --with python=DIR"));
    }
    if let (Some(_), true) = (args.consent.effects, samples.is_empty()) {
        shell.note("note: --effects is set for each pack, and there is none yet: give it to `toolpen pin`");
    }
    let root = shell.dir.as_deref().unwrap_or(Path::new("."));
    Folder::left_behind(root, shell.state.as_deref()).inspect(|note| shell.note(&format!("warning: {note}")));
    let found = Folder::unadopted_pins(root, shell.state.as_deref(), view::server::reach)?;
    if !found.is_empty() {
        let will_ask = shell.is_interactive && !args.consent.yes;
        let lines: String = found.iter().map(|line| format!("\n  {}", text::one_line(line))).collect();
        shell.note(&format!("This folder came with pins and settings of its own. Adopting it lets these run:{lines}"));
        if will_ask {
            shell.confirm("Adopt it?", "--yes")?;
        }
    }
    let host = shell.open(root, Host::options().create(true)).await?;
    let folder = host.operator.folder().root.display().to_string();
    let unconfirmed = host.operator.unconfirmed_sites(!found.is_empty(), !samples.is_empty())?;
    unconfirmed.iter().try_for_each(|binding| confirm_sites(shell, &host.operator, binding, args.consent.yes))?;
    let mut reply = Reply::new(
        json!({"folder": folder, "state": host.operator.folder().state.display().to_string(), "packs": []}),
        "",
    );
    let mut pinned = Vec::new();
    for (name, given) in samples {
        let mut review = review_sample(&host.operator, name, given, args)?;
        let screen = shown(&review);
        let one = consent(shell, &host, &mut review, screen, &args.consent);
        if one.status != 0 {
            shell.note(&format!("{folder} is an operator's folder, but this did not pin that sample."));
            return Ok(one);
        }
        shell.show(&one.text, false);
        pinned.push(one.json);
    }
    reply.json["packs"] = pinned.into();
    // A clone's packs were pinned on another machine.
    progress::during("Compiling the pinned packs", |_| host.session.warm());
    let warnings = progress::during("Installing the pinned servers", |_| host.operator.install_pinned())?;
    warnings.iter().for_each(|warning| shell.note(&format!("warning: {warning}")));
    let status = host.records.status()?;
    status.problems.iter().for_each(|problem| shell.note(&format!("warning: {problem}")));
    let next = match status.tools.len() + status.skills.len() {
        0 if !status.problems.is_empty() => "mend what the warnings name, and run `toolpen list`",
        0 => "run `toolpen init --with files=DIR`, or `toolpen trust` and `toolpen pin`",
        _ => "run `toolpen connect CLIENT` to give them to an agent",
    };
    let skills = if status.skills.is_empty() {
        String::new()
    } else {
        format!(" and {}", text::count(status.skills.len(), "skill"))
    };
    reply.text = format!("{folder} is ready, with {}{skills}. Next, {next}.", text::count(status.tools.len(), "tool"));
    Ok(reply)
}

/// Shows a binding that would take a secret somewhere new, and confirms it if it gets what it needs.
fn confirm_sites(shell: &Shell, operator: &Operator, binding: &Unconfirmed, yes: bool) -> Result<()> {
    let Unconfirmed { pack, slot, secret, sites, before, needs } = binding;
    let was = before.as_ref().map(|before| format!(", and was {}", Site::list(before))).unwrap_or_default();
    let shown = format!("the secret `{secret}` to its site `{slot}`, which is {}{was}", Site::list(sites));
    if *needs == Needs::OwnCommand {
        shell.note(&format!(
            "warning: {pack} does not yet send {shown}. To confirm that, run `toolpen init` without --with, or pin \
             {pack} with --site"
        ));
        return Ok(());
    }
    shell.note(&format!("{pack} sends {shown}"));
    if *needs == Needs::Consent && !yes {
        shell.confirm("Send it there?", "--yes")?;
    }
    operator.confirm_shown_sites(binding)
}

/// The sites after `web=`. What follows another sample's name is a folder.
fn sample_sites(name: &str, given: Option<&str>) -> Result<Vec<Site>> {
    let sites = given.filter(|_| name == WEB_SAMPLE).map(|sites| Site::parse_all(sites.split(',')));
    Ok(sites.transpose().map_err(|error| error.about("--with web"))?.unwrap_or_default())
}

fn review_sample(operator: &Operator, name: &str, given: Option<&str>, args: &Init) -> Result<Review<Component>> {
    let (effects, workspace) = (args.consent.effects, given.filter(|_| name != WEB_SAMPLE).map(PathBuf::from));
    if name != samples::PYTHON {
        return operator.review_sample(name, workspace, &sample_sites(name, given)?, effects);
    }
    let mounts = Vec::from_iter(Some(WORKSPACE_MOUNT.parse()?).zip(workspace));
    progress::during("Packing Python", |bar| {
        let asked = Asked {
            mounts: &mounts,
            require: &args.require,
            effects,
            native_scripts: false,
            doing: &|step| bar.doing(step),
        };
        local::review_python(operator, &asked)
    })
}

#[derive(Args)]
pub(crate) struct Pin {
    /// The pack's file, oci://HOST/NAME[:TAG] or https://...; or, with --from, its name or digest; or, with --server, a
    /// URL; or, with --skills, a folder
    #[arg(required_unless_present_any = ["server", "import", "without"])]
    pub(crate) source: Option<String>,
    /// Pack the skills that lie at any depth in the folder, sign them with a local key, and pin them under this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["from", "digest", "server", "import"])]
    skills: Option<PackName>,
    /// Give the skills' scripts a pure-Python package, such as openpyxl or 'pypdf>=5'. Repeat it for more
    #[arg(long, value_name = "PACKAGE", requires = "skills")]
    require: Vec<String>,
    /// Let this machine's own interpreters run, confined, the skills' scripts that WebAssembly cannot
    #[arg(long, requires = "source", conflicts_with_all = ["server", "import"])]
    native_scripts: bool,
    /// Take the pin that another operator's folder has, such as a staging one
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Refuse any pack but the one with this digest, as sha256sum prints it
    #[arg(long, value_name = "SHA256")]
    digest: Option<Digest>,
    /// Bind one of the pack's mounts to a folder
    #[arg(long, value_name = "NAME=DIR", value_parser = args::mount)]
    mount: Vec<(Label, PathBuf)>,
    /// Bind one of the pack's sites to a URL, to a pattern such as 'https://*.example.com', or to '*' for any public site.
    /// Repeat it, or use commas, for more. Together they replace what the site was bound to
    #[arg(long, value_name = "NAME=URL", requires = "source", conflicts_with_all = ["server", "import", "skills"])]
    site: Vec<String>,
    /// Waive a finding of the filter, by the id that the review shows. It holds while the paragraph, the grants and the
    /// publisher are unchanged
    #[arg(long, value_name = "FINDING,...", value_delimiter = ',', requires = "reason")]
    waive: Vec<String>,
    /// Why what is waived is harmless, for the lock and the history
    #[arg(long, requires = "waive")]
    reason: Option<String>,
    /// Accept a pack or a server without these tools, which the filter refuses. With no SOURCE: one that is pinned
    #[arg(long, value_name = "TOOL,...", value_delimiter = ',')]
    pub(crate) without: Vec<String>,
    #[command(flatten)]
    pub(crate) consent: Consent,
    #[command(flatten)]
    pub(crate) servers: servers::Servers,
}

impl Pin {
    /// What `--site` binds. clap does not parse it, since its error would repeat a password in a URL.
    fn sites(&self) -> Result<SiteBindings> {
        let mut bindings = SiteBindings::new();
        for given in &self.site {
            let malformed =
                || Error::usage(Code::Usage, "write --site as NAME=URL, such as api=https://git.example.com");
            let (slot, sites) = given.split_once('=').filter(|(slot, _)| !slot.contains(':')).ok_or_else(malformed)?;
            let slot: Label = slot.parse()?;
            let sites = Site::parse_all(sites.split(',')).map_err(|error| error.about(format!("--site {slot}")))?;
            bindings.entry(slot).or_default().extend(sites);
        }
        Ok(bindings)
    }

    pub(crate) fn exceptions(&self) -> Exceptions<'_> {
        Exceptions { waive: &self.waive, reason: self.reason.as_deref().unwrap_or_default(), without: &self.without }
    }
}

pub(crate) async fn pin(shell: &Shell, args: &Pin) -> Result<Reply> {
    let host = shell.host().await?;
    if let Some(reply) = servers::pin(shell, &host, args) {
        return reply;
    }
    let Some(named) = args.source.clone() else { return accept_rest(&host.operator, args) };
    let sites = args.sites()?;
    let mut review = match &args.skills {
        Some(name) => progress::during("Packing the skills", |bar| {
            let (mounts, require, effects) = (&args.mount, &args.require, args.consent.effects);
            let asked =
                Asked { mounts, require, effects, native_scripts: args.native_scripts, doing: &|step| bar.doing(step) };
            local::review_skills(&host.operator, name.clone(), Path::new(&named), &asked)
        }),
        None => host.operator.review(&source(&host, named, args)?, &args.mount, args.consent.effects),
    }?;
    host.operator.bind_reachable_sites(&mut review, sites)?;
    if args.native_scripts {
        host.operator.allow_native_scripts(&mut review)?;
    }
    args.exceptions().apply(&mut review)?;
    let screen = shown(&review);
    Ok(consent(shell, &host, &mut review, screen, &args.consent))
}

fn source(host: &Host, named: String, args: &Pin) -> Result<Source> {
    Ok(match &args.from {
        Some(folder) => Source::Folder(folder.clone(), named, args.digest),
        None if registry::is_url(&named) => {
            let location: Location = named.parse()?;
            progress::during(&format!("Fetching {location}"), |bar| {
                host.operator.download(&location, args.digest, &|done, total| bar.bytes(done, total))
            })?
        }
        // `push` takes a reference without its scheme. Here that would let a mistyped path reach the network.
        None if is_bare_reference(&named) => {
            let message = format!("there is no such file. For a registry, write oci://{named}");
            return Err(Error::environment(Code::NotFound, message));
        }
        None => Source::File(named.into(), args.digest),
    })
}

/// `pin --without` with no source, which is about packs that are pinned already.
fn accept_rest(operator: &Operator, args: &Pin) -> Result<Reply> {
    let Pin { skills, from, digest, mount, waive, consent, .. } = args;
    let has_source_flag = skills.is_some() || from.is_some() || digest.is_some() || consent.effects.is_some();
    if has_source_flag || !mount.is_empty() || !waive.is_empty() {
        return Err(Error::usage(Code::Usage, "name what to pin, or give --without alone for what is pinned already"));
    }
    let Screening { omissions, stopped, .. } = operator.accept_without(&args.without)?;
    let reply = Reply::new(&omissions, view::finding::left_out(&omissions, None, Remedy::Commands));
    let is_accepted = |name: &String| omissions.tools.iter().any(|tool| names_tool(name, &tool.owner()));
    Ok(match args.without.iter().all(is_accepted) {
        true => reply.remark("The rest is served. Commit toolpen.lock."),
        false => reply.with_error(&Error::refused(Code::Filtered, format!("even so, {}", stopped.join("; ")))),
    })
}

fn shown(review: &Review<Component>) -> (String, Value) {
    (view::pack::review(review), view::pack::review_json(review))
}

/// `../notes` and `v1.2/notes` have the form too, but begin with a folder that exists.
fn is_bare_reference(source: &str) -> bool {
    source.parse::<Reference>().is_ok() && source.split_once('/').is_some_and(|(host, _)| !Path::new(host).exists())
}

/// Shows the review, and pins the pack if the flags or a person accept it. The reply holds the review either way.
pub(crate) fn consent(
    shell: &Shell,
    host: &Host,
    review: &mut Review,
    (screen, mut json): (String, Value),
    given: &Consent,
) -> Reply {
    shell.show(&screen, !given.yes);
    let name = format!("{} {}", review.pin.name, review.pin.version);
    let will_ask = shell.is_interactive && !given.yes;
    let accepts_rest = |tools: &[String]| {
        let question =
            format!("The filter refuses {}. The other tools run the same code. Accept those?", tools.join(" and "));
        if will_ask { shell.confirm(&question, "--without").map(|()| true) } else { Ok(false) }
    };
    let choose = |report: &Report| {
        let asked = if will_ask { report.unaccepted(&given.accept) } else { Vec::new() };
        asked.iter().try_for_each(|class| shell.confirm(&format!("Accept the {class} changes?"), "--accept"))?;
        Ok([&given.accept[..], &asked].concat())
    };
    let confirm = || if given.yes { Ok(()) } else { shell.confirm(&format!("Pin {name}?"), "--yes") };
    let doing = if review.pack.code().is_some() { "Compiling" } else { "Pinning" };
    let pin = |accepted| progress::during(&format!("{doing} {name}"), |_| host.operator.pin(accepted));
    let pinned = host.operator.consider(review, accepts_rest, choose, confirm).and_then(pin);
    json["pinned"] = pinned.is_ok().into();
    match pinned {
        Ok(()) => Reply::new(json, format!("Pinned {name}.{}", probation_advice(review))),
        Err(error) => Reply::new(json, "").with_error(&error),
    }
}

fn probation_advice(review: &Review) -> &'static str {
    let has_read_only = review.pack.tools().iter().any(|tool| tool.class() == Class::ReadOnly);
    match &review.current {
        Some(current) if has_read_only && current.digest != review.pin.digest => {
            " Evidence belongs to a digest: `toolpen observe TOOL --from-history` earns it again."
        }
        _ => "",
    }
}

pub(crate) fn unpin(operator: &Operator, pack: &str) -> Result<Reply> {
    let pin = operator.unpin(pack)?;
    let text =
        format!("Unpinned {} {}. Its earlier pins go too. Its settings and secrets stay.", pin.name, pin.version);
    Ok(Reply::new(json!({"name": pin.name, "version": pin.version, "digest": pin.digest}), text))
}

#[derive(Args)]
pub(crate) struct Rollback {
    pack: String,
    /// On a terminal, do not ask first
    #[arg(long, short)]
    yes: bool,
}

/// The earlier pin was reviewed and accepted in its day, so a script needs no flag.
pub(crate) fn rollback(shell: &Shell, operator: &Operator, args: &Rollback) -> Result<Reply> {
    let will_ask = shell.is_interactive && !args.yes;
    let name = |pin: &crate::policy::Pin| format!("{} ({})", text::one_line(&pin.version), pin.digest.short());
    let done = operator.rollback(&args.pack, |plan| {
        let left_out = view::finding::left_out(&plan.omissions, None, Remedy::Commands);
        shell.show(&format!("{}\n{left_out}", view::pack::report(&plan.report)), will_ask);
        if will_ask { shell.confirm(&format!("Roll back to {}?", name(&plan.to)), "--yes") } else { Ok(()) }
    })?;
    let (from, to) = (&done.from, &done.to);
    let json = json!({
        "name": to.name,
        "version": to.version,
        "digest": to.digest,
        "previous": from.digest,
        "diff": done.report.to_json(),
        "left_out": done.omissions.skills,
        "without": done.omissions.tools,
    });
    Ok(Reply::new(json, format!("Rolled {} back from {} to {}.", to.name, name(from), name(to))))
}
