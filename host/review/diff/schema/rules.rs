//! Compares the conditions that stand apart from a shape, such as `not`, `if`, `contains` and an overlapping `oneOf`.

use serde_json::Value;

use super::form::Form;
use super::keyword::Kind;
use super::pairing::{Pairing, hash};
use super::place::{Place, Step};
use super::reader::Reader;
use super::shape::{Condition, Rule};
use super::walk::{Effect, Walk};
use crate::contract::json;
use crate::review::diff::bounds::{Bounded, Budget};
use crate::review::diff::phrase::{code, literal};
use crate::review::diff::side_by_side;

impl<'a> Walk<'a> {
    /// Compares two forms' rules. All must hold, so a new one can only narrow, and dropping one can only widen.
    pub(super) fn rules(&mut self, old: &Form<'a>, new: &Form<'a>, place: &Place<'a>) -> Bounded<()> {
        let (old_rules, new_rules) = (old.shape.rules_of(old.kind), new.shape.rules_of(new.kind));
        for (condition, before, after) in side_by_side(&old_rules, &new_rules) {
            let (before, after) = (before.copied().unwrap_or_default(), after.copied().unwrap_or_default());
            let pairing =
                Pairing::in_order(&rule_fingerprints(&self.old, before)?, &rule_fingerprints(&self.new, after)?);
            for (a, b) in pairing.pairs {
                self.rule(condition, &before[a], &after[b], new.kind, place)?;
            }
            let below = format!("/{}", condition.keyword());
            let added = pairing.added.iter().map(|index| (&after[*index], true));
            for (rule, is_new) in added.chain(pairing.dropped.iter().map(|index| (&before[*index], false))) {
                let (effect, has) =
                    if is_new { (Effect::Narrower, "now has") } else { (Effect::Wider, "no longer has") };
                let predicate = format!("{has} {}", self.named(condition, rule)?);
                self.report(effect, place, &below, &predicate)?;
                // A pattern also exempts the members that it matches from `additionalProperties`.
                let others =
                    if is_new { self.old.node(&old.shape.others)? } else { self.new.node(&new.shape.others)? };
                self.budget.spend(others.weight)?;
                if let (Condition::Pattern(pattern), false) = (condition, others.admits_anything()) {
                    let (effect, when) = if is_new { (Effect::Wider, "now") } else { (Effect::Narrower, "no longer") };
                    let predicate =
                        format!("{when} makes an exception for undeclared members that match {}", code(pattern));
                    self.report(effect, place, &below, &predicate)?;
                }
            }
        }
        self.overlaps(old, new, place)
    }

    fn rule(
        &mut self,
        condition: &Condition<'a>,
        old: &Rule<'a>,
        new: &Rule<'a>,
        kind: Kind,
        place: &Place<'a>,
    ) -> Bounded<()> {
        for ((keyword, before), (_, after)) in old.iter().zip(new) {
            let (only, within) = match (condition, *keyword) {
                (_, "not" | "if") => (Some(kind), place.inverted(keyword)),
                (Condition::Contains(_, Some(_)), _) => (None, place.inverted(keyword)),
                (Condition::Contains(..), _) => (None, place.then(Step::Rule(keyword, None))),
                (Condition::Pattern(pattern), _) => (None, place.then(Step::Rule(keyword, Some(pattern)))),
                (Condition::Brings(name), _) => (Some(kind), place.then(Step::Rule(keyword, Some(name)))),
                _ => (Some(kind), place.then(Step::Rule(keyword, None))),
            };
            self.descend(before, after, only, within)?;
        }
        Ok(())
    }

    fn named(&self, condition: &Condition<'_>, rule: &Rule<'_>) -> Bounded<String> {
        let schema = rule.first().and_then(|(_, view)| view.first().copied()).unwrap_or(&Value::Null);
        self.budget.spend(Budget::steps_for(json::size(schema) as usize))?;
        let schema = literal(schema);
        Ok(match condition {
            Condition::AnyOf => format!("to fit one of {schema}"),
            Condition::Not => format!("a rule against {schema}"),
            Condition::If => format!("a rule for values that fit {schema}"),
            Condition::Contains(least, None) => format!("to have {least} or more items that fit {schema}"),
            Condition::Contains(least, Some(most)) => format!("to have {least} to {most} items that fit {schema}"),
            Condition::Pattern(pattern) => format!("a rule for members that match {}: {schema}", code(pattern)),
            Condition::Needs(name, needed) => format!("to have {} whenever it has {}", code(needed), code(name)),
            Condition::Brings(name) => format!("to fit {schema} whenever it has {}", code(name)),
        })
    }

    /// Compares overlapping `oneOf` branches. They must stay equivalent: a wider one can make a value match twice.
    fn overlaps(&mut self, old: &Form<'a>, new: &Form<'a>, place: &Place<'a>) -> Bounded<()> {
        let within = place.inverted("oneOf");
        for index in 0..old.overlaps.len().max(new.overlaps.len()) {
            match (old.overlaps.get(index), new.overlaps.get(index)) {
                (Some(before), Some(after)) if before.len() == after.len() => {
                    for (a, b) in
                        Pairing::in_order(&fingerprints(&self.old, before)?, &fingerprints(&self.new, after)?).pairs
                    {
                        self.descend(&[before[a]], &[after[b]], Some(new.kind), within.clone())?;
                    }
                }
                (Some(_), Some(_)) => self.report(Effect::Unproven, &within, "", "")?,
                (Some(_), None) => {
                    self.report(
                        Effect::Wider,
                        place,
                        "/oneOf",
                        "no longer rules out a value that fits two alternatives",
                    )?;
                }
                (None, _) => {
                    self.report(Effect::Narrower, place, "/oneOf", "now rules out a value that fits two alternatives")?;
                }
            }
        }
        Ok(())
    }
}

fn fingerprints<'a>(reader: &Reader<'a>, branches: &[&'a Value]) -> Bounded<Vec<u64>> {
    branches.iter().map(|branch| reader.fingerprint(&[branch])).collect()
}

fn rule_fingerprints<'a>(reader: &Reader<'a>, rules: &[Rule<'a>]) -> Bounded<Vec<u64>> {
    let fingerprint =
        |rule: &Rule<'a>| rule.iter().map(|(_, view)| reader.fingerprint(view)).collect::<Bounded<Vec<_>>>().map(hash);
    rules.iter().map(fingerprint).collect()
}
