//! Walks two schemas in step, breadth first, and gives each difference its class.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use serde_json::Value;

use super::document::{Document, Entry};
use super::form::Form;
use super::keyword::Kind;
use super::notes::Branches;
use super::pairing::Pairing;
use super::place::{Place, Step};
use super::reader::{Node, Reader};
use super::{Owner, Side};
use crate::review::diff::bounds::{Bounded, Budget, MAX_LEVELS, Spent};
use crate::review::diff::{Change, Risk, Signal};

/// What a difference does to the values that pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// A type, a list of values or a bound lets more through.
    WiderValues,
    /// More passes, in some other way.
    Wider,
    Narrower,
    /// A change whose class is fixed, whatever it does to the values.
    Classed(Risk, Option<Signal>),
    Unproven,
}

/// Two nodes that are still to be compared, for all kinds of value or for just one.
struct Job<'a> {
    old: Rc<Node<'a>>,
    new: Rc<Node<'a>>,
    only: Option<Kind>,
    place: Place<'a>,
}

/// The nodes, the kind, and whether the place is inverted.
type Visit = (usize, usize, Option<Kind>, bool);

pub(super) struct Walk<'a> {
    pub(super) owner: Owner<'a>,
    pub(super) old: Reader<'a>,
    pub(super) new: Reader<'a>,
    pub(super) budget: &'a Budget,
    jobs: VecDeque<Job<'a>>,
    /// A pair is compared once for each top-level parameter. That ends cycles, and keeps shared definitions from
    /// multiplying, while still naming each parameter that a changed definition touches.
    visited: HashSet<(Visit, Option<&'a str>)>,
    reported: HashSet<(String, String)>,
    changes: Vec<Change>,
}

pub(super) fn compare<'a>(
    owner: Owner<'a>,
    old: &'a Document<'a>,
    new: &'a Document<'a>,
    budget: &'a Budget,
) -> Vec<Change> {
    budget.start_schema();
    let mut walk = Walk {
        owner,
        old: Reader::new(old, budget),
        new: Reader::new(new, budget),
        budget,
        jobs: VecDeque::new(),
        visited: HashSet::new(),
        reported: HashSet::new(),
        changes: Vec::new(),
    };
    let spent = walk.run().err().map(|Spent| "is too large or too intricate to compare in full");
    let has_format = |entry: &Entry<'_>| {
        ["format", "contentEncoding", "contentMediaType"].iter().any(|key| entry.schema[key].is_string())
    };
    let formats = (old.dialect != new.dialect && new.entries.iter().any(has_format))
        .then_some("moved between draft 7 and 2020-12, which differ on whether formats are checked");
    if let Some(doubt) = walk.new.doubt.get().or(walk.old.doubt.get()).or(spent).or(formats) {
        walk.changes.push(Change::unproven(owner.path(), format!("{} changed, and it {doubt}", owner.schema())));
    }
    walk.changes
}

impl<'a> Walk<'a> {
    fn run(&mut self) -> Bounded<()> {
        self.descend(&[self.old.document.root], &[self.new.document.root], None, Place::default())?;
        while let Some(job) = self.jobs.pop_front() {
            if job.place.depth > MAX_LEVELS {
                return Err(Spent);
            }
            self.nodes(&job)?;
        }
        Ok(())
    }

    /// Queues the schemas at a place for comparison, unless they have been visited.
    pub(super) fn descend(
        &mut self,
        old: &[&'a Value],
        new: &[&'a Value],
        only: Option<Kind>,
        place: Place<'a>,
    ) -> Bounded<()> {
        if old.is_empty() && new.is_empty() {
            return Ok(());
        }
        self.budget.spend(Budget::steps_for(place.top.map_or(0, str::len)))?;
        let (old, new) = (self.old.node(old)?, self.new.node(new)?);
        let visit = (old.id, new.id, only, place.inverted_by.is_some());
        if !self.visited.contains(&(visit, None)) && self.visited.insert((visit, place.top)) {
            self.jobs.push_back(Job { old, new, only, place });
        }
        Ok(())
    }

    fn nodes(&mut self, job: &Job<'a>) -> Bounded<()> {
        self.budget.spend(job.old.weight + job.new.weight)?;
        let kinds = Kind::ALL.into_iter().filter(|kind| job.only.is_none_or(|only| only == *kind));
        let forms = kinds.map(|kind| Ok((self.old.forms(&job.old, kind)?, self.new.forms(&job.new, kind)?)));
        let forms: Vec<_> = forms.collect::<Bounded<_>>()?;
        let (mut added, mut dropped, mut branches) = (Vec::new(), Vec::new(), Vec::new());
        for (old, new) in &forms {
            let pairing = Pairing::of_forms((&self.old, old), (&self.new, new))?;
            for (a, b) in pairing.pairs {
                let is_alone = old.len() == 1 && new.len() == 1;
                let place =
                    if is_alone { job.place.clone() } else { job.place.then(Step::Form(self.new.label(&new[b])?)) };
                self.forms(&old[a], &new[b], &place)?;
                branches.extend(Branches::of(&old[a], &new[b], &place));
            }
            added.extend(pairing.added.into_iter().map(|index| &new[index]));
            let takes_any_text =
                new.iter().any(|form| form.kind == Kind::Text && form.values.is_none() && form.is_bare());
            dropped.extend(pairing.dropped.into_iter().filter(|_| !takes_any_text).map(|index| &old[index]));
        }
        self.unpaired(job, &added, &dropped)?;
        self.notes(&job.old, &job.new, &branches, &job.place)
    }

    fn forms(&mut self, old: &Form<'a>, new: &Form<'a>, place: &Place<'a>) -> Bounded<()> {
        self.budget.spend(old.weight() + new.weight())?;
        self.scalars(old, new, place)?;
        match new.kind {
            Kind::List => self.items(&old.shape, &new.shape, place)?,
            Kind::Object => self.members(&old.shape, &new.shape, place)?,
            _ => {}
        }
        self.rules(old, new, place)
    }

    /// Reports the forms that only one version has.
    fn unpaired(&mut self, job: &Job<'a>, added: &[&Form<'a>], dropped: &[&Form<'a>]) -> Bounded<()> {
        let (side, place) = (self.owner.side, &job.place);
        if !added.is_empty() {
            let predicate = if job.new.admits_anything() {
                let (now, before) = (self.new.describe(&job.new, true)?, self.old.describe(&job.old, true)?);
                format!("{} {now}, not only {before}", side.pick("now accepts", "can now be"))
            } else {
                let also = if dropped.is_empty() { "also " } else { "" };
                let verb = side.pick(format!("now {also}accepts"), format!("can now {also}be"));
                format!("{verb} {}", self.new.describe_all(added, true)?)
            };
            self.report(Effect::WiderValues, place, "/type", &predicate)?;
        }
        if !dropped.is_empty() {
            let predicate = if job.old.admits_anything() {
                let now = self.new.describe(&job.new, true)?;
                format!("could be any value, and {} {now}", side.pick("must now be", "is now"))
            } else {
                format!(
                    "{} {}",
                    side.pick("no longer accepts", "can no longer be"),
                    self.old.describe_all(dropped, true)?
                )
            };
            // An output field that can have no value is gone.
            let effect =
                if job.new.admits_nothing() { Effect::Classed(Risk::Destructive, None) } else { Effect::Narrower };
            self.report(effect, place, "/type", &predicate)?;
        }
        Ok(())
    }

    /// Records a difference in what passes. `below` continues the place's path.
    pub(super) fn report(&mut self, effect: Effect, place: &Place<'a>, below: &str, predicate: &str) -> Bounded<()> {
        if let Some((rule, keyword)) = place.inverted_by.as_deref() {
            let predicate = match *keyword {
                "oneOf" => "changed alternatives that may overlap, of which exactly one must match".to_owned(),
                _ => format!("changed its `{keyword}` condition"),
            };
            return self.record(Effect::Unproven, rule, &format!("/{keyword}"), &predicate, false);
        }
        self.record(effect, place, below, predicate, true)
    }

    /// Adds a change. With `remark`, its sentence also says if the tool's description gives no notice of it.
    pub(super) fn record(
        &mut self,
        effect: Effect,
        place: &Place<'a>,
        below: &str,
        predicate: &str,
        remark: bool,
    ) -> Bounded<()> {
        let path = place.path(self.owner) + below;
        let mut summary = format!("{} {predicate}", place.subject(self.owner));
        self.budget.spend(Budget::steps_for(path.len() + summary.len()) + place.depth)?;
        if !self.reported.insert((path.clone(), summary.clone())) {
            return Ok(());
        }
        // A caller writes the input and reads the output, so a narrower input breaks it, and so does a wider output.
        let (risk, signal) = match (effect, self.owner.side) {
            (Effect::Unproven, _) => {
                self.changes.push(Change::unproven(path, summary));
                return Ok(());
            }
            (Effect::Classed(risk, signal), _) => (risk, signal),
            (Effect::WiderValues, Side::Input) => (Risk::Widening, Some(Signal::WidenedValues)),
            (Effect::Wider, Side::Input) => (Risk::Widening, None),
            (Effect::Narrower, Side::Input) | (Effect::WiderValues | Effect::Wider, Side::Output) => {
                (Risk::Destructive, None)
            }
            (Effect::Narrower, Side::Output) => (Risk::Compatible, None),
        };
        if remark && risk >= Risk::Widening && self.owner.description_risk <= Risk::Cosmetic {
            let is_about_tool = place.depth == 0 && self.owner.side == Side::Input && !predicate.contains('”');
            summary += if is_about_tool { "; its description" } else { "; the tool's description" };
            summary += if self.owner.description_risk == Risk::None {
                " did not change"
            } else {
                " changed only cosmetically"
            };
        }
        self.changes.push(Change { signals: Vec::from_iter(signal), ..Change::new(risk, path, summary) });
        Ok(())
    }
}
