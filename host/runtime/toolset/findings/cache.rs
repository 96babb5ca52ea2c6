//! The filter's findings in each block that it has read, kept in memory and in the state folder.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::contract::Digest;
use crate::contract::limits::{MAX_KEPT_VERDICTS, MAX_TEXT_FILE_BYTES};
use crate::os::files::{self, Readers};
use crate::policy::Folder;
use crate::review::filter::Finding;

/// The findings in each block, by a digest of all that decides its text.
pub(crate) type Screened = HashMap<Digest, Arc<Vec<Finding>>>;

/// Where findings are looked for before the filter runs. Most reloads change no text.
pub(crate) struct Cache<'a> {
    /// What the previous toolset read.
    pub(crate) before: &'a Screened,
    /// It gets every block that is asked for.
    pub(crate) now: &'a mut Screened,
    /// The folder whose state keeps findings between processes, if they are to be kept.
    pub(crate) folder: Option<&'a Folder>,
}

impl Cache<'_> {
    pub(super) fn get_or(&mut self, key: Digest, find: impl FnOnce() -> Vec<Finding>) -> Arc<Vec<Finding>> {
        let read = || match self.folder {
            Some(folder) => remembered(folder, key, find).into(),
            None => find().into(),
        };
        self.now.entry(key).or_insert_with(|| self.before.get(&key).cloned().unwrap_or_else(read)).clone()
    }
}

/// The findings in the block that `key` names, kept between processes, since some clients start a server for each call.
/// A file that is missing or damaged only costs `find` its time.
fn remembered(folder: &Folder, key: Digest, find: impl FnOnce() -> Vec<Finding>) -> Vec<Finding> {
    let path = path(folder, key);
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

/// Where findings are kept. A build of other sources may have other rules, so the name also tells which these are.
fn path(folder: &Folder, key: Digest) -> PathBuf {
    folder.findings().join(format!("{}.json", Digest::of(format!("{key} {}", env!("TOOLPEN_SOURCES")))))
}
