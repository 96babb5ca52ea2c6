//! Cutting a net change in two: the files that a person has chosen, and the rest.

use std::collections::{BTreeSet, HashMap};

use crate::contract::change::{Change, ChangeSet, Entry, Place};
use crate::contract::{Code, Error, Result};
use crate::scratch::logs_of;

/// One change or move.
struct Unit {
    /// Where it is before and after.
    places: [Place; 2],
    kind: Kind,
    is_chosen: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It makes a folder where nothing was. A chosen file brings along those that it needs.
    NewFolder,
    /// It removes a folder, or changes its permissions. That can wait for all that the folder holds.
    OldFolder,
    Other,
}

/// Gives the changes at or below the `chosen` places, and the rest. It refuses if either needs the other, so each can
/// land alone, and the rest has the same paths once the chosen ones have.
pub(crate) fn choose(set: &ChangeSet, chosen: &BTreeSet<Place>) -> Result<[ChangeSet; 2]> {
    let mut units = units(set);
    let above = |place: &Place| place.way().map(|path| place.at(path)).collect::<Vec<_>>();
    for unit in &mut units {
        unit.is_chosen = unit.places.iter().flat_map(above).any(|place| chosen.contains(&place));
    }
    let needed: BTreeSet<Place> =
        units.iter().filter(|unit| unit.is_chosen).flat_map(|unit| &unit.places).flat_map(above).collect();
    for unit in units.iter_mut().filter(|unit| unit.kind == Kind::NewFolder) {
        unit.is_chosen |= needed.contains(&unit.places[1]);
    }

    let mut by_place = HashMap::<&Place, Vec<&Unit>>::new();
    units.iter().for_each(|unit| unit.places.iter().for_each(|place| by_place.entry(place).or_default().push(unit)));
    for (inner, place) in units.iter().flat_map(|unit| unit.places.iter().map(move |place| (unit, place))) {
        for (outer_place, outer) in
            above(place).iter().flat_map(|at| by_place.get(at).into_iter().flatten().map(move |unit| (at, unit)))
        {
            let may_come_apart =
                outer_place != place && outer.kind == if outer.is_chosen { Kind::NewFolder } else { Kind::OldFolder };
            if outer.is_chosen != inner.is_chosen && !may_come_apart {
                let [chosen, other] = if inner.is_chosen { [inner, outer] } else { [outer, inner] };
                let [chosen, other] = [chosen, other].map(|unit| &unit.places[1].path);
                let message = format!("{chosen} cannot land without the change to {other}: choose that too");
                return Err(Error::refused(Code::Conflict, message));
            }
        }
    }

    let (changes, moves) = units.split_at(set.changes.len());
    Ok([true, false].map(|is_chosen| {
        let own = units.iter().filter(|unit| unit.is_chosen == is_chosen);
        let places: BTreeSet<&Place> = own.flat_map(|unit| &unit.places).collect();
        let is_logged = |place: &Place| logs_of(&place.path).iter().any(|log| places.contains(&place.at(log)));
        ChangeSet {
            roots: set.roots.clone(),
            changes: pick(&set.changes, changes, is_chosen),
            moves: pick(&set.moves, moves, is_chosen),
            reads: set.reads.iter().filter(|(place, _)| places.contains(place) || is_logged(place)).cloned().collect(),
            sensitive: set.sensitive.clone(),
            authors: set.authors.iter().filter(|(place, _)| places.contains(place)).cloned().collect(),
        }
    }))
}

/// The set's changes, and then its moves.
fn units(set: &ChangeSet) -> Vec<Unit> {
    let forward = set.forward();
    let changes = set.changes.iter().map(|change @ Change { place, before, after }| {
        let kind = match (before, after) {
            (None, Some(Entry::Folder { .. })) => Kind::NewFolder,
            (Some(Entry::Folder { .. }), None | Some(Entry::Folder { .. })) => Kind::OldFolder,
            _ => Kind::Other,
        };
        ([place.clone(), change.later_place(&forward)], kind)
    });
    let moves = set.moves.iter().map(|moved| ([moved.from.clone(), moved.to.clone()], Kind::Other));
    changes.chain(moves).map(|(places, kind)| Unit { places, kind, is_chosen: false }).collect()
}

fn pick<T: Clone>(items: &[T], units: &[Unit], is_chosen: bool) -> Vec<T> {
    items.iter().zip(units).filter(|(_, unit)| unit.is_chosen == is_chosen).map(|(item, _)| item.clone()).collect()
}
