//! What the filter would make of a pack or a server, if it were pinned beside those in force.

use std::collections::HashSet;

use super::Toolset;
use super::findings::{self, Cache, Candidate, Cost, Judged, Remainder, Remedy, Screened};
use crate::contract::{Result, text};
use crate::policy::{Disposition, Lock, Pin};
use crate::review::diff::{Change, Risk};
use crate::review::filter::Severity;
use crate::runtime::backend::Backend;

pub(crate) struct Preview {
    /// The pin, with those of its own and its predecessor's decisions that cover a finding.
    pub(crate) pin: Pin,
    /// Its own findings, and those that it gives the packs in force.
    pub(crate) findings: Vec<Judged>,
    pub(crate) remainder: Remainder,
    /// The skills that are served now and would be left out, and whatever is left out now and would be served.
    pub(crate) changes: Vec<Change>,
}

impl Preview {
    /// Fails if the filter would stop the pin.
    pub(crate) fn check(&self, remedy: Remedy) -> Result<()> {
        findings::check(&self.findings, self.remainder.is_emptied, remedy)
    }
}

impl Toolset {
    /// `screened` keeps what the filter reads, for another preview of the same pack.
    pub(crate) fn preview(&self, pin: &Pin, pack: &dyn Backend, screened: &mut Screened) -> Result<Preview> {
        let mut pin = pin.clone();
        if let Some(current) = self.lock.pin(&pin.name) {
            let lasting = |list: &[Disposition]| list.iter().filter(|it| it.is_lasting()).cloned().collect();
            pin.add_earlier(lasting(&current.waivers), lasting(&current.without));
        }
        let mut lock = Lock::clone(&self.lock);
        lock.admit(pin.clone());
        let block = lock.pins.iter().filter_map(|other| match other.name == pin.name {
            true => Some((other, pack)),
            false => Some((other, &*self.pack(&other.name).filter(|loaded| !loaded.is_revoked)?.backend)),
        });
        let mut cache = Cache { before: &self.screened, now: screened, folder: None };
        let mut findings = findings::judge(&self.settings, &block.collect::<Vec<Candidate>>(), &mut cache)?;

        for list in [&mut pin.waivers, &mut pin.without] {
            list.retain(|decided| findings.iter().any(|judged| judged.is_covered_by(decided)));
        }
        let remainder = Remainder::of(&findings, pin.digest, pack.tools(), pack.packed_skills());
        let changes = self.losses(&findings).chain(self.returns(&findings, &pin, pack, &remainder)).collect();
        // Another pack's finding is news too if the decision on it goes with the replaced pin.
        let state = |judged: &Judged| (judged.finding.id(), judged.cost(), judged.blocks());
        let known: HashSet<_> = self.findings.iter().map(state).collect();
        findings.retain(|judged| {
            judged.finding.owners.iter().any(|owner| owner.digest == pin.digest) || !known.contains(&state(judged))
        });
        Ok(Preview { pin, findings, remainder, changes })
    }

    /// A skill is left out with no question asked, so the loss of one that is served now is a change of its own.
    fn losses(&self, findings: &[Judged]) -> impl Iterator<Item = Change> {
        let out = findings.iter().filter(|judged| judged.cost() == Cost::Skill).filter_map(Judged::leaves_out);
        let out: HashSet<String> = out.map(|owner| owner.name.clone()).collect();
        let served = self
            .packs_in_force()
            .flat_map(|pack| pack.skills.iter().map(|skill| format!("{}/{}", pack.pin.name, skill.name)));
        served.filter(move |name| out.contains(name)).map(|name| {
            let summary =
                format!("the skill `{name}` is served now, and would be left out, since the filter refuses it");
            Change::new(Risk::Destructive, "/skills", text::one_line(&summary))
        })
    }

    /// An edit of any class may get refused text past the filter, and the model would then read it for the first time.
    /// What a waiver brings back has the operator's consent already.
    fn returns(&self, findings: &[Judged], pin: &Pin, pack: &dyn Backend, remainder: &Remainder) -> Vec<Change> {
        let tools = remainder.tools.iter().map(|place| pack.tools()[*place].contract.name.clone());
        let skills = remainder.skills.iter().map(|skill| format!("{}/{}", pin.name, skill.name));
        let refusals = findings.iter().filter(|judged| judged.finding.severity == Severity::Refuse);
        let refused: HashSet<&str> = refusals.flat_map(|judged| judged.finding.names()).collect();
        let cleared: HashSet<String> = tools.chain(skills).filter(|name| !refused.contains(&**name)).collect();
        let change = |out| Change::new(Risk::Widening, "", format!("{out} is left out now, and would be served"));
        self.omissions().all().filter(|out| cleared.contains(&out.owner())).map(change).collect()
    }
}
