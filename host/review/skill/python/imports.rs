//! The import statements of Python source, found line by line once its strings and comments are blank.

/// What an `if` tests when the imports under it are not for every run.
const CONDITIONS: [&str; 4] = ["TYPE_CHECKING", "sys.platform", "os.name", "platform.system"];
/// No real module has a longer name.
const LONGEST_NAME: usize = 200;

/// One module that a statement imports.
#[derive(Debug, PartialEq)]
pub(crate) struct Import {
    /// As it is written, with the dots of a relative import.
    pub(crate) module: String,
    /// The names after `from MODULE import`. Each may be a module too.
    pub(crate) names: Vec<String>,
}

/// The source without its comments and the insides of its strings, and with each statement on one line.
pub(crate) fn bare(source: &str) -> String {
    let (mut bare, mut rest, mut depth) = (String::new(), source, 0_usize);
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => {
                bare.push_str("''");
                string_length(rest)
            }
            '\\' => rest.find('\n').map_or(rest.len(), |end| end + 1),
            _ => {
                depth = match c {
                    '(' | '[' | '{' => depth + 1,
                    ')' | ']' | '}' => depth.saturating_sub(1),
                    _ => depth,
                };
                bare.push(if c == '\n' && depth > 0 { ' ' } else { c });
                c.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    bare
}

/// The length of the string literal that begins the text. One that is not closed ends with its line, or the text.
fn string_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let quote = if bytes.starts_with(&[bytes[0]; 3]) { &bytes[..3] } else { &bytes[..1] };
    let mut at = quote.len();
    while at < bytes.len() {
        match bytes[at] {
            b'\\' => at += 2,
            b'\n' if quote.len() == 1 => return at,
            _ if bytes[at..].starts_with(quote) => return at + quote.len(),
            _ => at += 1,
        }
    }
    bytes.len()
}

/// The imports of [`bare`] source that it cannot do without. Those for a type checker or for some platforms are left
/// out, and so are those in a `try` whose handler carries on without them.
pub(crate) fn needed(bare: &str) -> Vec<Import> {
    let lines = bare.lines().filter(|line| !line.trim().is_empty());
    let lines: Vec<(usize, &str)> = lines.map(|line| (line.len() - line.trim_start().len(), line.trim())).collect();
    let (mut imports, mut at) = (Vec::new(), 0);
    while let Some((_, line)) = lines.get(at) {
        let is_optional = match *line {
            "try:" => carries_on(&lines[at + block_length(&lines[at..])..], lines[at].0),
            _ => line.starts_with("if ") && CONDITIONS.iter().any(|condition| line.contains(condition)),
        };
        imports.extend(line.split([';', ':']).flat_map(|statement| parse(statement.trim())));
        at += if is_optional { block_length(&lines[at..]) } else { 1 };
    }
    imports
}

/// How many lines the first one takes up, with those that are indented under it.
fn block_length(lines: &[(usize, &str)]) -> usize {
    1 + lines[1..].iter().take_while(|(indent, _)| *indent > lines[0].0).count()
}

/// Whether the lines begin with an `except` that catches a failed import, and then does not give up.
fn carries_on(lines: &[(usize, &str)], indent: usize) -> bool {
    let catches =
        |line: &str| ["except:", "ImportError", "ModuleNotFoundError", "Exception"].iter().any(|it| line.contains(it));
    let gives_up =
        |(_, line): &(usize, &str)| line.contains("exit(") || line.starts_with("raise") || *line == "return 1";
    lines.first().is_some_and(|(at, line)| *at == indent && line.starts_with("except") && catches(line))
        && !lines[..block_length(lines)].iter().any(gives_up)
}

fn parse(statement: &str) -> Vec<Import> {
    let names = |list: &str| -> Vec<String> {
        let first_word = |item: &str| item.trim_matches(['(', ')', ' ']).split_whitespace().next().map(str::to_owned);
        list.split(',').filter_map(first_word).filter(|name| name.len() <= LONGEST_NAME).collect()
    };
    if let Some(list) = statement.strip_prefix("import ") {
        return names(list).into_iter().map(|module| Import { module, names: Vec::new() }).collect();
    }
    let from = statement.strip_prefix("from ").and_then(|rest| rest.split_once(" import"));
    let from = from.filter(|(module, _)| module.len() <= LONGEST_NAME);
    from.map(|(module, list)| Import { module: module.trim().to_owned(), names: names(list) }).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn modules(source: &str) -> Vec<String> {
        needed(&bare(source)).into_iter().map(|import| import.module).collect()
    }

    #[test]
    fn imports_are_found_in_code_and_not_in_strings_or_comments() {
        let source = "import a.b as c, d  # import no\r\n'''\nimport no\n'''\nx = \"\\\"é\"; import e\n\
                      def f():\n    from .g import (\n  h,\n  i as j,\n)\nif x: import k\n";
        assert_eq!(modules(source), ["a.b", "d", "e", ".g", "k"]);
        assert_eq!(needed(&bare(source))[3].names, ["h", "i"]);
    }

    #[test]
    fn an_import_with_a_fallback_is_not_needed() {
        let guarded = |handler: &str| modules(&format!("try:\n  import a\nexcept ImportError:\n  {handler}\nimport z"));
        assert_eq!(guarded("a = None"), ["z"]);
        assert_eq!(guarded("import b as a"), ["b", "z"]);
        assert_eq!(guarded("sys.exit('install a')"), ["a", "z"]);
        assert_eq!(modules("try:\n  import a\nexcept ValueError:\n  pass"), ["a"]);
        assert_eq!(modules("if sys.platform == 'win32':\n  import a\nimport z"), ["z"]);
        assert_eq!(modules("if typing.TYPE_CHECKING:\n  import a\nimport z"), ["z"]);
    }
}
