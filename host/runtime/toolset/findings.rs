//! The filter, applied to the packs of a folder: what it finds, and what an operator has waived.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::contract::limits::{MAX_KEPT_VERDICTS, MAX_REASON_BYTES, MAX_TEXT_FILE_BYTES};
use crate::contract::{Code, Descriptions, Digest, Error, Identity, Result, Time, text};
use crate::os::files::{self, Readers};
use crate::policy::{self, Folder, Pin, Settings, Waiver};
use crate::review::filter::{self, Finding, Owner, Severity};
use crate::runtime::backend::Backend;

/// A finding, and what an operator has said of it.
#[derive(Clone)]
pub(crate) struct Judged {
    pub(crate) finding: Finding,
    /// The reason for its waiver.
    pub(crate) waived: Option<String>,
    /// What a waiver must name.
    identities: BTreeMap<String, Identity>,
    is_of_summary: bool,
}

/// The findings for each block that a load has read. Most reloads change no text.
pub(crate) type Screened = HashMap<Digest, Arc<Vec<Finding>>>;

/// A pin with its file, as the filter is to read them.
pub(crate) type Candidate<'a> = (&'a Pin, &'a dyn Backend);

impl Judged {
    pub(crate) fn blocks(&self) -> bool {
        self.finding.severity == Severity::Refuse && self.waived.is_none()
    }

    /// The pack that was admitted last of those that contribute.
    pub(crate) fn blamed(&self) -> Option<&Owner> {
        self.finding.owners.iter().max_by_key(|owner| owner.source)
    }

    /// A waiver covers no more than its operator was shown.
    fn is_covered_by(&self, waiver: &Waiver) -> bool {
        waiver.rule == self.finding.rule.word()
            && waiver.identities == self.identities
            && waiver.severity >= self.finding.severity
            && waiver.about.is_superset(&self.finding.about)
            && (self.is_of_summary || !waiver.summary_only)
    }

    /// Marks it as waived, and gives the lock's entry for that.
    pub(crate) fn waive(&mut self, reason: &str) -> Result<Waiver> {
        let reason = reason.trim();
        if reason.is_empty() || reason.len() > MAX_REASON_BYTES {
            let message =
                format!("a waiver needs a reason of at most {MAX_REASON_BYTES} bytes: give one with --reason");
            return Err(Error::usage(Code::NoReason, message));
        }
        self.waived = Some(reason.to_owned());
        Ok(Waiver {
            rule: self.finding.rule.to_string(),
            severity: self.finding.severity,
            summary_only: self.is_of_summary,
            about: self.finding.about.clone(),
            reason: reason.to_owned(),
            by: policy::operator(),
            at: Time::now(),
            identities: self.identities.clone(),
        })
    }

    /// The error that this finding is. `waive` is the command that would waive it, up to its id.
    pub(crate) fn refusal(&self, waive: Option<&str>) -> Error {
        let Finding { rule, quotes, .. } = &self.finding;
        let quote = quotes.first().map(|quote| format!(": \"{}\"", quote.text)).unwrap_or_default();
        let or_else = waive.map(|waive| format!(". If it is harmless, {waive} {} --reason WHY", self.finding.id()));
        let (headline, advice) = (self.finding.headline(), self.finding.advice());
        let message = format!(
            "the filter's rule `{rule}` refuses it, since {headline}{quote}. {advice}{}",
            or_else.unwrap_or_default()
        );
        Error::refused(Code::Filtered, message)
    }
}

/// Fails on the first finding that refuses and is not waived. `waive` is the way to waive it, if there is one.
pub(crate) fn check(findings: &[Judged], waive: Option<&str>) -> Result<()> {
    findings.iter().find(|judged| judged.blocks()).map_or(Ok(()), |judged| Err(judged.refusal(waive)))
}

/// The finding that a person means by an id.
pub(crate) fn named<'a>(findings: &'a mut [Judged], id: &str) -> Result<&'a mut Judged> {
    let ids: Vec<String> = findings.iter().map(|judged| judged.finding.id()).collect();
    let advice = || text::suggest(id, ids.iter().map(String::as_str));
    let unknown =
        || Error::usage(Code::UnknownFinding, format!("no finding has the id `{}`; {}", text::cut(id, 100), advice()));
    ids.iter().position(|known| known == id.trim()).map(|index| &mut findings[index]).ok_or_else(unknown)
}

/// The findings in a block of packs, each with its waiver. With a `folder`, they are kept in its state.
pub(crate) fn judge(
    settings: &Settings,
    block: &[Candidate],
    folder: Option<&Folder>,
    before: &Screened,
    screened: &mut Screened,
) -> Vec<Judged> {
    let inputs: Vec<_> = block.iter().map(|(pin, _)| (pin.digest, &settings.pack(&pin.name).disabled)).collect();
    let key = Digest::of(json!([settings.descriptions, inputs]).to_string());
    let findings = before.get(&key).cloned().unwrap_or_else(|| {
        let sources = block.iter().map(|(pin, pack)| {
            let mut source = pack.as_source(pin.digest, settings.descriptions);
            source
                .tools
                .retain(|(tool, _)| !settings.pack(&pin.name).disables(tool["name"].as_str().unwrap_or_default()));
            source
        });
        let find = || filter::check(&sources.collect::<Vec<_>>());
        match folder.filter(|_| !block.is_empty()) {
            Some(folder) => remembered(folder, key, find).into(),
            None => find().into(),
        }
    });
    screened.insert(key, findings.clone());
    let judged = |finding: &Finding| {
        // A skill's identity is its pack's digest.
        let identity =
            |owner: &Owner| block[owner.source].0.tools.get(&owner.name).copied().unwrap_or(Identity(owner.digest));
        let identities = finding.owners.iter().map(|owner| (owner.name.clone(), identity(owner))).collect();
        let is_of_summary = settings.descriptions == Descriptions::Summary;
        let judged = Judged { finding: finding.clone(), waived: None, identities, is_of_summary };
        let waiver = block.iter().flat_map(|(pin, _)| &pin.waivers).find(|waiver| judged.is_covered_by(waiver));
        Judged { waived: waiver.map(|waiver| waiver.reason.clone()), ..judged }
    };
    findings.iter().map(judged).collect()
}

/// The findings in the block that `key` names, kept between processes, since some clients start a server for each call.
/// A file that is missing or damaged only costs `find` its time.
fn remembered(folder: &Folder, key: Digest, find: impl FnOnce() -> Vec<Finding>) -> Vec<Finding> {
    let Some(path) = path(folder, key) else { return find() };
    let kept = files::read(&path, MAX_TEXT_FILE_BYTES).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    kept.unwrap_or_else(|| {
        let findings = find();
        if let (Ok(()), Ok(bytes)) = (files::create_private_folder(&folder.findings()), serde_json::to_vec(&findings)) {
            files::keep_newest(&folder.findings(), MAX_KEPT_VERDICTS);
            let _ = files::write(&path, &bytes, Readers::Owner);
        }
        findings
    })
}

/// Where findings are kept. Any other build may have other rules, so the name also tells which program this is.
fn path(folder: &Folder, key: Digest) -> Option<PathBuf> {
    // That link leads to the running program even once an upgrade has replaced its file.
    let program = std::fs::metadata("/proc/self/exe").ok()?;
    let build = (env!("CARGO_PKG_VERSION"), program.ino(), program.len(), program.ctime(), program.ctime_nsec());
    Some(folder.findings().join(format!("{}.json", Digest::of(format!("{key} {build:?}")))))
}
