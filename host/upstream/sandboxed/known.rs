//! What common servers need in a sandbox, and their commands do not show.

use zeroize::Zeroizing;

use crate::confine::HOME;

/// Servers that write beside their own code, which is read-only here, unless a variable names another file. Each has
/// its package's name, that variable, and the file's name in the private home.
const DATA_FILES: [(&str, &str, &str); 1] = [("server-memory", "MEMORY_FILE_PATH", "memory.jsonl")];

/// The variables that name a file which this command's server writes, each with the file's name by default.
pub(super) fn data_files(words: &[String]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let is_it = |package: &str| words.iter().any(|word| word.contains(package));
    DATA_FILES.into_iter().filter(move |(package, ..)| is_it(package)).map(|(_, variable, file)| (variable, file))
}

/// Puts those files in the private home, unless the settings say otherwise.
pub(super) fn variables(words: &[String]) -> impl Iterator<Item = (String, Zeroizing<String>)> {
    data_files(words).map(|(variable, file)| (variable.to_owned(), format!("{HOME}/{file}").into()))
}
