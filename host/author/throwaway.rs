//! A throwaway operator's folder, in which `test` and `--explore` pin what nobody has vouched for.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::contract::{EffectsMode, IoContext, Label, Result, Site, SiteBindings};
use crate::ledger::Ledger;
use crate::operator::{Operator, Review, Source, bindable};
use crate::os::files;
use crate::policy::Folder;
use crate::review::diff::Risk;
use crate::runtime::backend::Component;
use crate::runtime::call::Runner;
use crate::runtime::core::{Core, Reading};
use crate::runtime::run::Run;
use crate::runtime::toolset::mounts;
use crate::scratch::{Protection, copy_visible};

/// A temporary operator's folder. Dropping this removes it, with its mounts and its state.
pub(super) struct Throwaway {
    /// It pins, and runs nothing.
    setup: Operator,
    top: TempDir,
}

impl Throwaway {
    pub(super) fn new(write_settings: impl FnOnce(&Folder) -> Result<()>) -> Result<Self> {
        let top = files::private_temporary_folder("toolpen-explore-")?;
        let folder = Folder::init(&top.path().join("ops"), Some(&top.path().join("state")))?;
        write_settings(&folder)?;
        let ledger = Ledger::open(&folder.ledger(), &folder.changes())?;
        Ok(Self { setup: Operator::new(open(folder, ledger, "cli", None)?), top })
    }

    pub(super) fn review(&self, source: &Source) -> Result<Review<Component>> {
        self.setup.review(source, &[], Some(EffectsMode::Auto))
    }

    /// Each mount gets an empty folder, and each slot that `sites` does not bind gets `https://SLOT.invalid`. Nothing is
    /// compiled yet, so that no client waits for its listing.
    pub(super) fn pin(&self, review: &mut Review<Component>, mut sites: SiteBindings) -> Result<()> {
        for slot in review.pack.manifest().slots() {
            sites.entry(slot.clone()).or_insert(vec![format!("https://{slot}.invalid").parse::<Site>()?]);
        }
        self.setup.bind_sites(review, sites)?;
        for mount in bindable(review.pack.manifest()) {
            let root = self.mount(mount);
            std::fs::create_dir_all(&root).cannot("create", &root)?;
            review.bindings.mounts.push((mount.clone(), root));
        }
        // A pack may cost an earlier one a skill, but nobody has been served that skill yet.
        let review: &Review = review;
        self.setup.pin_uncompiled(review.accept(&[Risk::Destructive])?)
    }

    pub(super) fn mount(&self, name: &Label) -> PathBuf {
        self.top.path().join("mounts").join(&**name)
    }

    /// Copies what a mount of `seed` would show, by the operator's rules if there is one.
    pub(super) fn copy(&self, seed: &Path, to: &Path, operator: Option<&Operator>) -> Result<()> {
        let mut protection = Protection::clone(&operator.unwrap_or(&self.setup).core.toolset()?.protection);
        // A folder to copy may hold the temporary one.
        protection.seal(self.top.path());
        copy_visible(&mounts::check_mountable(&self.setup.folder().expand(seed)?, &protection)?, to, &protection.into())
    }

    /// What runs its packs, with no network or secrets. Its records go to the operator's ledger if there is one.
    pub(super) fn runner(&self, operator: Option<&Operator>, client: &str, run: Option<&str>) -> Result<Runner> {
        let keeper = operator.unwrap_or(&self.setup);
        let folder = Folder { explored_for: Some(keeper.folder().ledger()), ..self.setup.folder().clone() };
        let ledger = keeper.core.ledger.with_changes(&folder.changes())?;
        open(folder, ledger, client, run)
    }
}

fn open(folder: Folder, ledger: Ledger, client: &str, run: Option<&str>) -> Result<Runner> {
    Ok(Runner::new(Core::open(folder, ledger, Reading::default())?, Run::new(client, run, Default::default())?))
}
