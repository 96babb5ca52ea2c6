//! A client's file on disk. Its byte order mark, line endings, mode and symlinks outlast a change to its text.

use std::path::{Path, PathBuf};
use std::{fs, io};

use similar::{Algorithm, DiffTag};

use crate::contract::limits::{MAX_SYMLINKS_IN_PATH, MAX_TEXT_FILE_BYTES};
use crate::contract::{Code, Error, IoContext, Result};
use crate::os::files::{self, Readers};

const BOM: &str = "\u{feff}";

pub(super) struct SettingsFile {
    target: PathBuf,
    has_bom: bool,
    /// Empty if there is no such file yet.
    pub(super) text: String,
}

impl SettingsFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Ok(found) if !found.is_file() => {
                let message = format!("{} is not a file: name the client's file with --file", path.display());
                return Err(Error::usage(Code::BadFile, message));
            }
            _ => files::read(path, MAX_TEXT_FILE_BYTES)?,
        };
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = memchr::memchr_iter(b'\n', valid).count() + 1;
            Error::usage(Code::BadEncoding, format!("line {line} is not UTF-8; save it as UTF-8")).about(path.display())
        })?;
        let body = text.strip_prefix(BOM);
        Ok(Self { target: follow_links(path), has_bom: body.is_some(), text: body.unwrap_or(&text).to_owned() })
    }

    pub(super) fn write(&self, text: &str) -> Result<()> {
        let folder = files::parent(&self.target);
        fs::create_dir_all(folder).cannot("create", folder)?;
        let text = [if self.has_bom { BOM } else { "" }, &keep_line_endings(&self.text, text)].concat();
        files::write(&self.target, text.as_bytes(), Readers::Anyone)
    }
}

/// Where a write must go, even through a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(files::parent(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_SYMLINKS_IN_PATH + 1).last().unwrap_or_default()
}

/// The new text, where a line that was there ends as it did, and any other as most lines do.
fn keep_line_endings(old: &str, new: &str) -> String {
    let usual = if old.matches("\r\n").count() * 2 > old.matches('\n').count() { "\r\n" } else { "\n" };
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let [old_whole, new_whole] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut kept = String::with_capacity(new.len());
    for step in similar::capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
        let (tag, before, after) = step.as_tag_tuple();
        for (offset, index) in after.enumerate() {
            let same = (tag == DiffTag::Equal).then(|| old_whole[before.start + offset]);
            match same.filter(|line| line.ends_with('\n')) {
                Some(line) => kept.push_str(line),
                None => kept.extend([new_lines[index], if new_whole[index].ends_with('\n') { usual } else { "" }]),
            }
        }
    }
    kept
}
