//! A call's changes, written as `git diff` writes them.
//!
//! `page` cuts the same patch into pages of numbered lines.

mod page;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::time::Duration;

use similar::TextDiff;

pub(crate) use self::page::{Cursor, Page, page};
#[cfg(feature = "cli")]
pub(crate) use self::page::{Line, Shown};
use crate::contract::change::{Blob, Change, ChangeSet, Entry, Move, Moved, Place};
use crate::contract::limits::{MAX_DIFFED_FILE_BYTES, Unit};
use crate::contract::{Digest, Result, text, words};

/// After this long on one file, the diff is still right but may be longer than it need be.
const EFFORT: Duration = Duration::from_secs(1);
/// How many files are named once the room for text is used up.
const NAMED_PAST_ROOM: usize = 100;

/// One file's part of a patch. A side that is `None` is no file.
struct FileChange<'a> {
    old: Option<(Place, &'a Entry)>,
    new: Option<(Place, &'a Entry)>,
}

words! {
    /// What became of a file or a folder.
    #[derive(PartialOrd, Ord)]
    pub(crate) enum Kind {
        Added = "added",
        Changed = "changed",
        Renamed = "renamed",
        Deleted = "deleted",
    }
}

/// What a patch says of one path.
struct Part<'a> {
    name: String,
    kind: Kind,
    place: Place,
    /// Where it was before, if it is renamed.
    from: Option<Place>,
    /// The lines before its hunks.
    header: String,
    /// The file's two sides, and its old name. None for a folder, and for a file that is only moved.
    file: Option<(FileChange<'a>, String)>,
}

/// One path of a patch.
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) kind: Kind,
    pub(crate) place: Place,
    /// Where it was before, if it is renamed.
    pub(crate) from: Option<Place>,
}

/// How a patch names places: relative to the mount, unless several changed.
#[derive(Clone, Copy)]
pub(crate) struct Names {
    has_one_mount: bool,
}

impl Names {
    pub(crate) fn of(set: &ChangeSet) -> Self {
        Self { has_one_mount: set.places().map(|place| &place.mount).collect::<HashSet<_>>().len() <= 1 }
    }

    pub(crate) fn name(self, place: &Place) -> String {
        if self.has_one_mount { place.path.clone() } else { format!("{}/{}", place.mount, place.path) }
    }
}

/// Each path that the patch of these changes has.
pub(crate) fn files(set: &ChangeSet, names: Names) -> Vec<File> {
    let file = |Part { kind, place, from, .. }| File { path: names.name(&place), kind, place, from };
    parts(set).into_iter().map(file).collect()
}

type Read<'a> = &'a dyn Fn(&Blob) -> Result<Vec<u8>>;

/// Splits the changes into one part for each path.
fn parts(set: &ChangeSet) -> Vec<Part<'_>> {
    let names = Names::of(set);
    let name = |place: &Place| names.name(place);
    let mut parts = Vec::new();

    // Git has no form for a folder, so one that no file's path implies gets a line of its own.
    let parents: HashSet<_> = set.places().map(|place| (&place.mount, place.split().0)).collect();
    for Change { place, before, after } in &set.changes {
        let is_implied = parents.contains(&(&place.mount, place.path.as_str()));
        let (kind, what) = match [before, after].map(|entry| entry.as_ref().is_some_and(Entry::is_folder)) {
            [true, true] => (Kind::Changed, "new permissions on the folder"),
            [false, true] if !is_implied => (Kind::Added, "new empty folder"),
            [true, false] if !is_implied => (Kind::Deleted, "deleted empty folder"),
            _ => continue,
        };
        parts.push(Part {
            name: name(place),
            kind,
            place: place.clone(),
            from: None,
            header: format!("{what} {}\n", quote("", &name(place))),
            file: None,
        });
    }
    let files = file_changes(set);
    let edited: HashSet<&Place> = files.iter().filter_map(|file| Some(&file.old.as_ref()?.0)).collect();
    for Move { from, to, what } in &set.moves {
        let ends = match what {
            Moved::Folder { files } if files.is_empty() => {
                let header = format!("renamed folder {} to {}\n", quote("", &name(from)), quote("", &name(to)));
                let (place, from) = (to.clone(), Some(from.clone()));
                parts.push(Part { name: name(to), kind: Kind::Renamed, place, from, header, file: None });
                continue;
            }
            Moved::Folder { files } => files.iter().map(|file| (from.child(file), to.child(file))).collect(),
            Moved::File { .. } | Moved::Link { .. } => vec![(from.clone(), to.clone())],
        };
        for (from, to) in ends.into_iter().filter(|(from, to)| from != to && !edited.contains(from)) {
            let header = header(None, &name(&from), &name(&to));
            parts.push(Part { name: name(&to), kind: Kind::Renamed, place: to, from: Some(from), header, file: None });
        }
    }
    for file in files {
        let Some((place, _)) = file.new.as_ref().or(file.old.as_ref()) else { continue };
        let (old_name, name) = (name(file.old.as_ref().map_or(place, |old| &old.0)), name(place));
        let kind = match file.entries() {
            [None, _] => Kind::Added,
            [_, None] => Kind::Deleted,
            _ if old_name != name => Kind::Renamed,
            _ => Kind::Changed,
        };
        // Git has no form for a file of which only the owner or other bits of the mode change.
        if kind == Kind::Changed
            && file.keeps_content()
            && matches!(file.entries(), [Some(old), Some(new)] if mode(old) == mode(new))
        {
            let header = format!("new permissions on the file {}\n", quote("", &name));
            parts.push(Part { header, name, kind, place: place.clone(), from: None, file: None });
            continue;
        }
        let (place, from) =
            (place.clone(), file.old.as_ref().filter(|_| kind == Kind::Renamed).map(|old| old.0.clone()));
        parts.push(Part {
            header: header(Some(&file), &old_name, &name),
            name,
            kind,
            place,
            from,
            file: Some((file, old_name)),
        });
    }
    parts
}

impl<'a> FileChange<'a> {
    fn entries(&self) -> [Option<&'a Entry>; 2] {
        [&self.old, &self.new].map(|side| side.as_ref().map(|(_, entry)| *entry))
    }

    fn keeps_content(&self) -> bool {
        matches!(self.entries(), [Some(Entry::File { content: old, .. }), Some(Entry::File { content: new, .. })] if old.digest == new.digest)
    }
}

impl Part<'_> {
    fn body(&self, read: Read) -> Result<String> {
        let Some((file, old_name)) = &self.file else { return Ok(String::new()) };
        let label =
            |side: Option<_>, prefix, name| if side.is_some() { quote(prefix, name) } else { "/dev/null".to_owned() };
        let [old, new] = file.entries();
        body(file, &label(old, "a/", old_name), &label(new, "b/", &self.name), read)
    }
}

/// The whole patch, in about `room` bytes.
pub(crate) fn patch(set: &ChangeSet, read: Read, room: usize) -> Result<String> {
    let mut out = String::new();
    let mut unshown = Vec::new();
    for part in parts(set) {
        if out.len() >= room {
            let is_file = part.header.starts_with("diff ");
            unshown.push(if is_file { quote("", &part.name) } else { part.header.trim_end().to_owned() });
            continue;
        }
        out += &part.header;
        let body = part.body(read)?;
        // Cut at the end of a line, or within one that alone is longer than a screen.
        let left = body.floor_char_boundary(room.saturating_sub(out.len()));
        let end = body[left..].find('\n').filter(|rest| *rest < 1000).map_or(left, |rest| left + rest + 1);
        out += &body[..end];
        if end < body.len() {
            let gap = if out.ends_with('\n') { "" } else { "\n" };
            let _ =
                writeln!(out, "{gap}[cut: {} for this file]", text::count(body[end..].lines().count(), "more line"));
        }
    }
    if !unshown.is_empty() {
        let _ = writeln!(out, "[{} not shown]", text::count(unshown.len(), "more change"));
        unshown.iter().take(NAMED_PAST_ROOM).for_each(|name| out += &format!("  {name}\n"));
    }
    Ok(out)
}

/// How many files a patch only summarises. Content cannot forge a summary: its lines begin with `+`, `-` or a space.
pub(crate) fn summaries(patch: &str) -> usize {
    patch.lines().filter(|line| line.starts_with("Binary files ") || line.starts_with("Large files ")).count()
}

/// Pairs each deleted file with a new one of the same content, as a rename. A sensitive file's content is always shown.
fn file_changes(set: &ChangeSet) -> Vec<FileChange<'_>> {
    let (mut files, forward) = (Vec::<FileChange>::new(), set.forward());
    let mut shown_whole = HashSet::new();
    for Move { from, to, what } in &set.moves {
        if let Moved::File { shown: Some(shown), .. } = what {
            let [old, new] = [(from, &shown[0]), (to, &shown[1])].map(|(place, entry)| Some((place.clone(), entry)));
            files.extend([FileChange { old, new: None }, FileChange { old: None, new }]);
            shown_whole.insert(from);
        }
    }
    let is_shown = |change: &Change| change.before.is_some() && shown_whole.contains(&change.place);
    for Change { place, before, after } in set.changes.iter().filter(|change| !is_shown(change)) {
        let later = if before.is_some() { forward.apply(place) } else { place.clone() };
        let [old, new] = [(place.clone(), before), (later, after)]
            .map(|(place, entry)| entry.as_ref().filter(|entry| !entry.is_folder()).map(|entry| (place, entry)));
        match (&old, &new) {
            (Some((_, a)), Some((_, b))) if std::mem::discriminant(*a) != std::mem::discriminant(*b) => {
                files.extend([FileChange { old, new: None }, FileChange { old: None, new }]);
            }
            _ => files.push(FileChange { old, new }),
        }
    }
    let mut deleted: HashMap<Digest, Vec<usize>> = HashMap::new();
    for (index, file) in files.iter().enumerate().rev() {
        if let [Some(Entry::File { content, .. }), None] = file.entries() {
            deleted.entry(content.digest).or_default().push(index);
        }
    }
    for index in 0..files.len() {
        if let (None, Some((place, Entry::File { content, .. }))) = (&files[index].old, &files[index].new)
            && set.sensitive.binary_search(place).is_err()
            && let Some(source) = deleted.get_mut(&content.digest).and_then(Vec::pop)
        {
            files[index].old = files[source].old.take();
        }
    }
    files
}

/// The git header of one file's diff. `file` is None for one that is only moved.
fn header(file: Option<&FileChange>, old_name: &str, new_name: &str) -> String {
    let mut out = format!("diff --git {} {}\n", quote("a/", old_name), quote("b/", new_name));
    let _ = match file.map_or([None; 2], |file| file.entries().map(|entry| entry.map(mode))) {
        [None, Some(mode)] => writeln!(out, "new file mode {mode}"),
        [Some(mode), None] => writeln!(out, "deleted file mode {mode}"),
        [Some(old), Some(new)] if old != new => writeln!(out, "old mode {old}\nnew mode {new}"),
        _ => Ok(()),
    };
    if old_name != new_name {
        let similarity = if file.is_none_or(FileChange::keeps_content) { "similarity index 100%\n" } else { "" };
        let _ = writeln!(out, "{similarity}rename from {}\nrename to {}", quote("", old_name), quote("", new_name));
    }
    out
}

fn body(file: &FileChange, old_label: &str, new_label: &str, read: Read) -> Result<String> {
    if file.keeps_content() {
        return Ok(String::new());
    }
    let sides = file.entries();
    let sizes = sides.map(|side| if let Some(Entry::File { content, .. }) = side { content.size } else { 0 });
    let summary = |kind: &str| {
        let [old, new] = sizes.map(|size| Unit::Bytes.show(size));
        Ok(format!("{kind} files {old_label} and {new_label} differ ({old} to {new})\n"))
    };
    if sizes.iter().any(|size| *size > MAX_DIFFED_FILE_BYTES) {
        return summary("Large");
    }
    let [old, new] = sides.map(|side| match side {
        Some(Entry::File { content, .. }) => read(content),
        Some(Entry::Link { target }) => Ok(target.clone().into_bytes()),
        _ => Ok(Vec::new()),
    });
    let (old, new) = (old?, new?);
    if old.contains(&0) || new.contains(&0) {
        return summary("Binary");
    }
    // Only `\n` ends a line, as in git.
    let [old, new] = [&old, &new].map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(EFFORT).diff_slices(&old, &new);
    let mut out = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = writeln!(out, "{}", hunk.header());
        for change in hunk.iter_changes() {
            let _ = write!(out, "{}", change.tag());
            for chunk in change.value().utf8_chunks() {
                out += chunk.valid();
                out.extend(chunk.invalid().escape_ascii().map(char::from));
            }
            if !out.ends_with('\n') {
                out += "\n\\ No newline at end of file\n";
            }
        }
    }
    // Git ends a name that holds a space with a tab, for `patch`.
    let [old_label, new_label] =
        [old_label, new_label].map(|label| if label.contains(' ') { format!("{label}\t") } else { label.to_owned() });
    Ok(if out.is_empty() { out } else { format!("--- {old_label}\n+++ {new_label}\n{out}") })
}

fn mode(entry: &Entry) -> &'static str {
    match entry {
        Entry::Link { .. } => "120000",
        Entry::File { permissions: Some(permissions), .. } if permissions.mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

/// Quotes a name as git does, so that none can forge a line of the patch.
fn quote(prefix: &str, name: &str) -> String {
    let is_special = |c: char| text::is_unprintable(c) || text::stray_byte(c).is_some() || matches!(c, '"' | '\\');
    if !name.contains(is_special) {
        return format!("{prefix}{name}");
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        c if let Some(byte) = text::stray_byte(c) => format!("\\{byte:03o}"),
        c if is_special(c) => c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect(),
        c => c.to_string(),
    };
    format!("\"{prefix}{}\"", name.chars().map(escape).collect::<String>())
}
