//! A host's ledger as a whole: which one it uses, and checking, moving and exporting it.

use serde_json::Value;
use zeroize::Zeroizing;

use super::{Host, Options};
use crate::contract::limits::MAX_SECRET_BYTES;
use crate::contract::{Code, Error, Result, text};
use crate::ledger::{Address, Audit, Head, Keep, Ledger, Record};
use crate::os::files;
use crate::policy::secrets::Source;
use crate::policy::{Folder, Settings};

/// A fleet that cannot be reached is no error here: calls are refused until it can.
pub(super) fn open_ledger(folder: &Folder, options: &Options) -> Result<Ledger> {
    let ledger = Ledger::open(&folder.ledger(), &folder.changes())?.following(folder.check_in()?);
    let Some(address) = address(folder, options)? else { return Ok(ledger) };
    let ledger = ledger.join(&address)?;
    if !options.is_passive {
        let _ = ledger.share();
        ledger.follow();
    }
    Ok(ledger)
}

fn address(folder: &Folder, options: &Options) -> Result<Option<Address>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    // A slip in the settings is reported when they are loaded, after any landing has been settled.
    let settings = Settings::read(folder).map(|settings| settings.ledger).unwrap_or_default();
    let url = options.ledger.clone().or_else(|| variable("TOOLPEN_LEDGER").map(Into::into)).or(settings.url);
    let Some(url) = url.filter(|_| !options.is_alone) else { return Ok(None) };
    let password = match &settings.password {
        None => variable("PGPASSWORD"),
        Some(Source::Env(name)) => Some(variable(name).ok_or_else(|| {
            Error::environment(Code::NoSecret, format!("the ledger's password is to be in the variable {name}: set it"))
        })?),
        Some(Source::File(path)) => {
            Some(files::read_text(&folder.resolve(path), MAX_SECRET_BYTES)?.trim_end_matches('\n').to_owned())
        }
    };
    Ok(Some(Address { url, password: password.map(Zeroizing::new), folder: folder.root.clone() }))
}

impl Host {
    /// The name of the fleet's ledger, if this host is in one.
    pub(crate) fn fleet(&self) -> Option<String> {
        self.core.ledger.fleet()
    }

    /// What tells this host from the others of its fleet.
    pub(crate) fn writer(&self) -> &str {
        self.core.ledger.writer()
    }

    /// Sends the fleet what a command has written. It gives a warning if that fails, or if what was read is not whole.
    pub(crate) fn settle(&self) -> Option<String> {
        let ledger = &self.core.ledger;
        if ledger.has_deferred() {
            let warning = "another process has locked the ledger, so a listing, a recovery, or a revocation or pardon from \
                           the lock is not on record. The next command copies the lock's decisions again";
            return Some(warning.to_owned());
        }
        if let Some(error) = ledger.arrears() {
            return Some(format!("the latest read-only calls wait in the intake, and are left out here: {error}"));
        }
        if let (false, Ok(Some(former))) = (ledger.is_shared(), ledger.former_fleet()) {
            return Some(format!(
                "this host has been in the fleet at {former}, and has no URL for it now, so it hears of no quarantine there. \
                 Set TOOLPEN_LEDGER, or `url` under [ledger] in toolpen.toml"
            ));
        }
        let error = (ledger.health().unsent > 0).then(|| ledger.share())?.err()?;
        Some(format!(
            "some records are on this host alone, until a later command or a running server can send them: {error}"
        ))
    }

    /// Sends the fleet all that it lacks of this host's. `progress` is told how many links of how many it has.
    pub(crate) fn move_ledger(&self, progress: &dyn Fn(u64, u64)) -> Result<String> {
        let unset = || {
            Error::usage(
                Code::NoFleet,
                "no PostgreSQL URL is set: set TOOLPEN_LEDGER, or `url` under [ledger] in toolpen.toml",
            )
        };
        let fleet = self.fleet().ok_or_else(unset)?;
        self.core.ledger.share_reporting(progress).map_err(|error| error.and("Run this again to go on")).map(|()| fleet)
    }

    pub(crate) fn audit(&self, saved: &[Head]) -> Result<Audit> {
        let mut audit = self.core.ledger.audit(saved)?;
        audit.warnings.extend(self.hashes_only()?);
        Ok(audit)
    }

    pub(crate) fn export_records(&self, visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
        self.core.ledger.export(visit)
    }

    /// What an operator gives up under `keep = "hashes"`, if that is set.
    pub(crate) fn hashes_only(&self) -> Result<Option<String>> {
        let said = "the ledger keeps only the hashes of arguments and results, so `replay` and `observe --from-history` \
                    cannot work, and the monitor knows only the results of its own process";
        Ok((self.core.toolset()?.settings.ledger.keep == Keep::Hashes).then(|| said.to_owned()))
    }
}

/// No call is answered before the fleet has its record.
pub(super) fn unshared(record: &Record, error: Error) -> Error {
    let message = format!(
        "the call {} ended `{}`, and its record is on this host alone until the fleet's ledger is back. Do not repeat it",
        record.id, record.outcome
    );
    tracing::error!("{}", text::one_line(&error.about(&message).to_string()));
    Error::environment(Code::Unshared, message).shown_to_model()
}
