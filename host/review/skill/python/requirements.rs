//! The packages that a script declares: in its PEP 723 block, or else in its skill's `requirements.txt`.

use serde::Deserialize;

use super::{folder_of, source};
use crate::contract::Skill;

const FILE: &str = "requirements.txt";

#[derive(Deserialize)]
struct Block {
    #[serde(default)]
    dependencies: Vec<String>,
}

/// Each requirement as it is written. A line that is none is kept too, so that resolving it says so.
pub(crate) fn of(skill: &Skill, script: &str) -> Vec<String> {
    let text = |path: &str| skill.files.get(path).map(source);
    if let Some(block) = text(script).as_deref().and_then(block) {
        let unread = |_| vec![format!("the PEP 723 block of {script}")];
        return toml::from_str(&block).map_or_else(unread, |block: Block| block.dependencies);
    }
    let is_above =
        |path: &&String| path.strip_suffix(FILE) == Some(folder_of(path)) && script.starts_with(folder_of(path));
    skill.files.keys().filter(is_above).filter_map(|path| text(path)).flat_map(|text| lines(&text)).collect()
}

/// The TOML between `# /// script` and `# ///`.
fn block(source: &str) -> Option<String> {
    let lines = source.lines().map(str::trim_end);
    let comments = lines.skip_while(|line| *line != "# /// script").skip(1).map_while(|line| line.strip_prefix('#'));
    let comments: Vec<&str> = comments.collect();
    Some(comments[..comments.iter().rposition(|line| *line == " ///")?].join("\n"))
}

fn lines(file: &str) -> Vec<String> {
    let joined = file.replace("\\\n", " ");
    let uncommented =
        |line: &str| line.split_whitespace().take_while(|word| !word.starts_with('#')).collect::<Vec<_>>().join(" ");
    joined.lines().map(uncommented).filter(|line| !line.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contract::SkillFile;

    fn declared(files: &[(&str, &str)]) -> Vec<String> {
        let files = files.iter().map(|(path, text)| (path.to_string(), SkillFile(text.to_string().into()))).collect();
        of(&Skill { name: "a".into(), files }, "scripts/a.py")
    }

    #[test]
    fn a_script_has_the_requirements_of_the_folders_above_it() {
        let found = declared(&[
            ("requirements.txt", "\u{feff}# Tables\r\nopenpyxl>=3  # why\r\n\r\nsix \\\r\n  ==1.17.0\r\n"),
            ("scripts/requirements.txt", "# Forms\rpypdf\r"),
            ("tests/requirements.txt", "pytest"),
            ("dev-requirements.txt", "ruff"),
        ]);
        assert_eq!(found, ["openpyxl>=3", "six ==1.17.0", "pypdf"]);
    }

    #[test]
    fn a_block_in_the_script_takes_their_place() {
        let script =
            "#!/usr/bin/env python\r\n# /// script\r\n# dependencies = [\r\n#   'rich',\r\n# ]\r\n#\r\n# ///\r\n";
        assert_eq!(declared(&[("requirements.txt", "six"), ("scripts/a.py", script)]), ["rich"]);
        assert_eq!(
            declared(&[("scripts/a.py", "# /// script\n# dependencies = [\n# ///")]),
            ["the PEP 723 block of scripts/a.py"]
        );
    }
}
