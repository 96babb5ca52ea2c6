//! How a tool's parameters become the arguments and stdin of a `wasi:cli` program. No shell is involved.

use std::collections::BTreeSet;
use std::fmt;

use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::prelude::Engine;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::limits::{MAX_ARGV_BYTES, MAX_COMMAND_WORDS, MAX_PATH_BYTES, Unit};
use super::{schema, text, words};

/// By convention, no word after this one is an option.
const END_OF_OPTIONS: &str = "--";
/// What begins an option, or names a file of more options, for one common parser or another.
const OPTION_MARKS: [char; 3] = ['-', '+', '@'];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Command {
    /// `argv[0]`. Without it, that is the tool's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(default)]
    args: Vec<Word>,
    /// The parameter that the program reads as its input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stdin: Option<String>,
    #[serde(default)]
    pub(crate) stdout: Encoding,
    /// The exit statuses that are no error.
    #[serde(default = "only_zero")]
    pub(crate) success: BTreeSet<u8>,
}

words! {
    #[derive(Default)]
    pub(crate) enum Encoding {
        #[default]
        Text = "text",
        Bytes = "bytes",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string, or a table with `param` and perhaps `flag` or `option`")]
enum Word {
    Literal(String),
    Slot(Slot),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Slot {
    param: String,
    /// Passed if the parameter is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    flag: Option<String>,
    /// Passed before each value: in the same word if it ends with `=`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    option: Option<String>,
}

/// What one run of a program is given.
#[derive(Debug)]
pub(crate) struct Invocation {
    pub(crate) argv: Vec<String>,
    pub(crate) stdin: Vec<u8>,
}

fn only_zero() -> BTreeSet<u8> {
    [0].into()
}

impl Command {
    /// Whether the result holds the exit status beside stdout, as it does if several statuses mean success.
    pub(crate) fn reports_status(&self) -> bool {
        self.success.len() > 1
    }

    /// The schema of the tool's result. None for plain text.
    pub(crate) fn output_schema(&self) -> Option<Value> {
        let stdout = match self.stdout {
            Encoding::Text => json!({"type": "string"}),
            Encoding::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
        };
        if !self.reports_status() {
            return (self.stdout == Encoding::Bytes).then_some(stdout);
        }
        let properties = json!({"exit_code": {"type": "integer", "enum": self.success}, "stdout": stdout});
        Some(json!({"type": "object", "properties": properties, "required": ["exit_code", "stdout"]}))
    }

    /// Checks the command against the tool's input schema. Every parameter must reach the program.
    pub(crate) fn check(&self, input: &Value) -> Result<(), String> {
        if self.args.len() > MAX_COMMAND_WORDS || self.success.is_empty() {
            return Err(format!("`args` holds at most {MAX_COMMAND_WORDS} words, and `success` at least one status"));
        }
        let fixed = self.args.iter().flat_map(|word| match word {
            Word::Literal(word) => [Some(word), None],
            Word::Slot(slot) => [slot.flag.as_ref(), slot.option.as_ref()],
        });
        if fixed.flatten().chain(&self.name).any(|word| word.contains('\0') || word.len() > MAX_PATH_BYTES) {
            return Err(format!("a word of the command holds a NUL, or is over {MAX_PATH_BYTES} bytes"));
        }
        let parameter = |name: &str| {
            let known = || schema::properties(input).map(|(name, _)| name.as_str());
            let unknown =
                || format!("the command uses `{name}`, which is no parameter; {}", text::suggest(name, known()));
            input["properties"].get(name).ok_or_else(unknown)
        };
        for (at, word) in self.args.iter().enumerate() {
            let Word::Slot(slot) = word else { continue };
            let ends_later = self.end_of_options().is_some_and(|end| at < end);
            slot.check(parameter(&slot.param)?, schema::is_required(input, &slot.param), ends_later)?;
        }
        if let Some(name) = &self.stdin
            && schema::types(parameter(name)?).first() != Some(&"string")
        {
            return Err(format!("`stdin` names `{name}`, which is neither a string nor bytes"));
        }
        let is_used = |name: &String| {
            self.stdin.as_ref() == Some(name)
                || self.args.iter().any(|word| matches!(word, Word::Slot(slot) if slot.param == *name))
        };
        match schema::properties(input).find(|(name, _)| !is_used(name)) {
            Some((name, _)) => Err(format!("`{name}` never reaches the program: name it in `args` or `stdin`")),
            None => Ok(()),
        }
    }

    fn end_of_options(&self) -> Option<usize> {
        self.args.iter().position(|word| matches!(word, Word::Literal(word) if word == END_OF_OPTIONS))
    }

    /// Builds argv and stdin from arguments that fit `input`. A value that could pass for an option is refused.
    pub(crate) fn invocation(&self, tool: &str, input: &Value, arguments: &Value) -> Result<Invocation, String> {
        let (mut argv, end) = (vec![self.name.as_deref().unwrap_or(tool).to_owned()], self.end_of_options());
        for (at, word) in self.args.iter().enumerate() {
            match word {
                Word::Literal(word) => argv.push(word.clone()),
                Word::Slot(slot) => slot.fill(&arguments[&slot.param], end.is_some_and(|end| at > end), &mut argv)?,
            }
        }
        if argv.iter().map(|word| word.len() + 8).sum::<usize>() > MAX_ARGV_BYTES {
            let limit = Unit::Bytes.show(MAX_ARGV_BYTES as u64);
            return Err(format!("a program's arguments may come to {limit}: give fewer or shorter ones"));
        }
        let stdin = match self.stdin.as_ref().and_then(|name| Some((name, arguments[name].as_str()?))) {
            Some((name, text)) if is_bytes(&input["properties"][name]) => {
                STANDARD_PAD_INDIFFERENT.decode(text).map_err(|_| format!("`{name}`: expected base64"))?
            }
            Some((_, text)) => text.into(),
            None => Vec::new(),
        };
        Ok(Invocation { argv, stdin })
    }
}

fn is_bytes(schema: &Value) -> bool {
    schema.get("contentEncoding").is_some()
}

impl Slot {
    fn check(&self, schema: &Value, is_required: bool, ends_later: bool) -> Result<(), String> {
        let (name, kind) = (&self.param, schema::types(schema).first().copied());
        let is_one_word = kind != Some("array") && (is_required || schema.get("default").is_some());
        match (&self.flag, &self.option) {
            (Some(_), Some(_)) => Err(format!("`{name}` has both `flag` and `option`: keep one")),
            (Some(_), None) if kind != Some("boolean") => {
                Err(format!("`flag` is for a boolean, and `{name}` is none: use `option`"))
            }
            _ if is_bytes(schema) || is_bytes(&schema["items"]) => {
                Err(format!("`{name}` is bytes, which only `stdin` can carry"))
            }
            // If the parameter were absent, an option before it would take the `--` for its value.
            (None, None) if ends_later && !is_one_word => {
                Err(format!("`{name}` may be absent, so it must come after the `--`, or have an `option`"))
            }
            _ => Ok(()),
        }
    }

    fn fill(&self, value: &Value, is_past_options: bool, argv: &mut Vec<String>) -> Result<(), String> {
        if let Some(flag) = &self.flag {
            argv.extend((*value == true).then(|| flag.clone()));
            return Ok(());
        }
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let word = match value {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                // JSON Schema counts 3.0 as an integer, and a program does not.
                Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
                other => other.to_string(),
            };
            if word.contains('\0') {
                return Err(format!("`{}` holds a NUL character, which no argument of a program can", self.param));
            }
            match (&self.option, word.chars().next()) {
                (Some(option), _) if option.ends_with('=') => argv.push(format!("{option}{word}")),
                (_, Some(mark)) if OPTION_MARKS.contains(&mark) && !is_past_options => {
                    return Err(format!("`{}` cannot begin with `{mark}`, as an option does", self.param));
                }
                (option, _) => argv.extend(option.iter().cloned().chain([word])),
            }
        }
        Ok(())
    }
}

/// Shows the command as a usage line, for a review.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        write!(f, "{}", self.name.as_deref().map_or("PROGRAM".to_owned(), quote))?;
        for word in &self.args {
            match word {
                Word::Literal(word) => write!(f, " {}", quote(word)),
                Word::Slot(Slot { flag: Some(flag), param, .. }) => write!(f, " [{} if {param}]", quote(flag)),
                Word::Slot(Slot { option: Some(option), param, .. }) => match option.strip_suffix('=') {
                    Some(option) => write!(f, " {}={{{param}}}", quote(option)),
                    None => write!(f, " {} {{{param}}}", quote(option)),
                },
                Word::Slot(Slot { param, .. }) => write!(f, " {{{param}}}"),
            }?;
        }
        self.stdin.iter().try_for_each(|param| write!(f, " < {{{param}}}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(args: Value) -> Command {
        serde_json::from_value(json!({"args": args})).unwrap()
    }

    fn argv(args: Value, value: Value) -> Result<Vec<String>, String> {
        Ok(command(args).invocation("tool", &Value::Null, &json!({"x": value}))?.argv.split_off(1))
    }

    #[test]
    fn a_value_is_one_word_and_never_an_option() {
        for value in [json!("-rf"), json!("--output=x"), json!("-"), json!("@more"), json!("+cmd"), json!(-1)] {
            let word = value.as_str().map_or(value.to_string(), str::to_owned);
            for given in [value.clone(), json!(["fine", value])] {
                assert!(argv(json!([{"param": "x"}]), given.clone()).unwrap_err().contains("cannot begin"));
                assert!(argv(json!([{"param": "x"}, "--"]), given.clone()).is_err());
                assert!(argv(json!([{"param": "x", "option": "-e"}]), given).is_err());
            }
            assert_eq!(argv(json!(["--", {"param": "x"}]), value.clone()).unwrap(), ["--", &word]);
            assert_eq!(argv(json!([{"param": "x", "option": "--e="}]), value).unwrap(), [format!("--e={word}")]);
        }
        assert_eq!(argv(json!([{"param": "x"}]), json!("a -b; $(c) *")).unwrap(), ["a -b; $(c) *"]);
        assert!(argv(json!(["--", {"param": "x"}]), json!("a\0-b")).unwrap_err().contains("NUL"));
        assert_eq!(argv(json!([{"param": "x", "option": "-n"}]), json!([3.0, 0.5])).unwrap(), ["-n", "3", "-n", "0.5"]);
        assert!(argv(json!([{"param": "x", "option": "-n"}]), Value::Null).unwrap().is_empty());
    }

    #[test]
    fn a_command_that_does_not_fit_its_parameters_is_refused() {
        let input = json!({"properties": {"x": {"type": ["string", "null"]}}, "required": []});
        for (args, complaint) in [
            (json!([]), "never reaches"),
            (json!([{"param": "y"}]), "no parameter"),
            (json!([{"param": "x", "flag": "-x"}]), "for a boolean"),
            (json!(["-e", {"param": "x"}, "--"]), "must come after"),
            (json!(["a\0", {"param": "x"}]), "NUL"),
        ] {
            assert!(command(args).check(&input).unwrap_err().contains(complaint), "{complaint}");
        }
        command(json!([{"param": "x", "option": "-e"}, "--"])).check(&input).unwrap();
    }
}
