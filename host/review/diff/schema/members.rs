//! Compares the members of two objects, and the items of two lists.

use super::Side;
use super::keyword::Kind;
use super::place::{Place, Step};
use super::shape::{End, Shape, View};
use super::walk::{Effect, Walk};
use crate::review::diff::bounds::Bounded;
use crate::review::diff::phrase::{code, step};
use crate::review::diff::value::Number;
use crate::review::diff::{Risk, Signal, side_by_side};

impl<'a> Walk<'a> {
    pub(super) fn members(&mut self, old: &Shape<'a>, new: &Shape<'a>, place: &Place<'a>) -> Bounded<()> {
        let side = self.owner.side;
        let noun = if side == Side::Input && place.top.is_none() { "parameter" } else { "field" };
        let (old_others, new_others) = (self.old.node(&old.others)?, self.new.node(&new.others)?);
        self.budget.spend(old_others.weight + new_others.weight)?;
        let [old_is_map, new_is_map] =
            [&old_others, &new_others].map(|rest| !rest.admits_nothing() && !rest.admits_anything());
        let successor = self.successor(old, new)?;
        for (&name, before, after) in side_by_side(&old.properties, &new.properties) {
            let within = place.then(Step::Property(name));
            let below = format!("/properties{}", step(name));
            match (before, after) {
                (Some(before), Some(after)) => self.descend(before, after, None, within)?,
                (None, Some(after)) => {
                    let is_required = new.required.contains(name);
                    let signal = (!is_required).then_some(Signal::NewOptionalParameter);
                    let effect =
                        side.pick(Effect::Classed(Risk::Widening, signal), Effect::Classed(Risk::Compatible, None));
                    let need = side.pick(if is_required { "required " } else { "optional " }, "");
                    let predicate = format!("has a new {need}{noun} {}, {}", code(name), self.new.introduce(after)?);
                    self.report(effect, place, &below, &predicate)?;
                    // The name was in use already, as a key of a map or as an undeclared requirement.
                    if old_is_map || old.required.contains(name) {
                        self.descend(&old.others, after, None, within)?;
                    }
                }
                (Some(before), None) => {
                    let hint = successor.map(|name| format!(", perhaps renamed to {}", code(name))).unwrap_or_default();
                    let predicate = format!("no longer has the {noun} {}{hint}", code(name));
                    self.report(Effect::Classed(Risk::Destructive, None), place, &below, &predicate)?;
                    if new_is_map || new.required.contains(name) {
                        self.descend(before, &new.others, None, within)?;
                    }
                }
                (None, None) => {}
            }
        }
        self.required(old, new, noun, place)?;
        let below = "/additionalProperties";
        match (old_others.admits_nothing(), new_others.admits_nothing()) {
            (true, false) => {
                let (verb, each) = (side.pick("now accepts", "can now have"), self.new.introduce(&new.others)?);
                let predicate = format!("{verb} {noun}s that it does not declare, each {each}");
                self.report(Effect::Classed(Risk::Widening, None), place, below, &predicate)?;
            }
            (false, true) => {
                let verb = side.pick("no longer accepts", "can no longer have");
                self.report(Effect::Narrower, place, below, &format!("{verb} {noun}s that it does not declare"))?;
            }
            _ => self.descend(&old.others, &new.others, None, place.then(Step::Others))?,
        }
        self.descend(&old.keys, &new.keys, Some(Kind::Text), place.then(Step::Keys))
    }

    /// Guesses a rename: the only added member, if exactly one was removed too and both take the same sort of value.
    fn successor(&self, old: &Shape<'a>, new: &Shape<'a>) -> Bounded<Option<&'a str>> {
        fn only_in<'s, 'a>(these: &'s Shape<'a>, those: &Shape<'a>) -> Option<(&'a str, &'s View<'a>)> {
            let mut extra = these.properties.iter().filter(|(name, _)| !those.properties.contains_key(*name));
            extra.next().filter(|_| extra.next().is_none()).map(|(name, view)| (*name, view))
        }
        let (Some((_, before)), Some((name, after))) = (only_in(old, new), only_in(new, old)) else { return Ok(None) };
        let (before, after) = (self.old.node(before)?, self.new.node(after)?);
        Ok((self.old.describe(&before, true)? == self.new.describe(&after, true)?).then_some(name))
    }

    fn required(&mut self, old: &Shape<'a>, new: &Shape<'a>, noun: &str, place: &Place<'a>) -> Bounded<()> {
        let side = self.owner.side;
        for name in old.required.symmetric_difference(&new.required) {
            let (effect, verb) = match (
                new.required.contains(name),
                old.properties.contains_key(name),
                new.properties.contains_key(name),
            ) {
                // A removed member, or a new output field, has been reported already.
                (false, true, false) => continue,
                (true, false, true) if side == Side::Output => continue,
                (true, ..) => (Effect::Narrower, side.pick("now requires", "now always has")),
                (false, ..) => (Effect::Wider, side.pick("no longer requires", "no longer guarantees")),
            };
            let outcome =
                if effect == Effect::Narrower { side.pick(", so calls without it will fail", "") } else { "" };
            self.report(effect, place, "/required", &format!("{verb} the {noun} {}{outcome}", code(name)))?;
        }
        Ok(())
    }

    pub(super) fn items(&mut self, old: &Shape<'a>, new: &Shape<'a>, place: &Place<'a>) -> Bounded<()> {
        match (old.is_unique, new.is_unique) {
            (true, false) => self.report(Effect::WiderValues, place, "/uniqueItems", "may now repeat an item")?,
            (false, true) => self.report(Effect::Narrower, place, "/uniqueItems", "may no longer repeat an item")?,
            _ => {}
        }
        let holds = |shape: &Shape<'_>, index: usize| {
            let most = shape.bounds.get(&(Kind::List, End::Upper));
            most.is_none_or(|most| most.at.order(Number::Whole(index as i128)).is_gt())
        };
        let positions = old.prefix.len().max(new.prefix.len());
        for index in 0..=positions {
            // A position that only one version allows comes with a change of length, which is reported.
            if holds(old, index) == holds(new, index) {
                let step = if index < positions { Step::Item(index) } else { Step::Items };
                self.descend(old.item(index), new.item(index), None, place.then(step))?;
            }
        }
        Ok(())
    }
}
