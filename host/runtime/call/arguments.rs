//! A caller's arguments, held to the contract. An error gives a model what it needs to correct itself.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::contract::{Code, Failure, Limit, Result, json, nulls, schema, text};
use crate::runtime::toolset::pinned::PinnedTool;
use crate::sandbox::Granted;

const ERRORS_SHOWN: usize = 5;
/// The validator builds every error before it yields one, so larger arguments are told only of their first.
const ALL_ERRORS_BYTES: u64 = 64 << 10;

/// The arguments without the nulls that mean "left out", if they then fit the tool's schema.
pub(super) fn check(tool: &PinnedTool, granted: &Granted, given: &Value) -> Result<Value, Failure> {
    let size = json::size(given);
    granted.limits.check(Limit::ArgumentBytes, size)?;
    let input = tool.pack.backend.input_schema(tool.index);
    let validator = tool.validator.get_or_init(|| schema::validator(input)).as_ref();
    let validator = validator.map_err(|problem| Failure::new(Code::BadManifest, problem))?;
    let mut arguments = given.clone();
    nulls::omit(input, &mut arguments);
    if let Err(first) = validator.validate(&arguments) {
        let errors = if size > ALL_ERRORS_BYTES {
            vec![first]
        } else {
            validator.iter_errors(&arguments).take(ERRORS_SHOWN).collect()
        };
        let problems: Vec<String> = errors.iter().map(|error| explain(error, input)).collect();
        return Err(refusal(tool, &problems.join("; ")));
    }

    Ok(arguments)
}

/// Says what is wrong with the arguments, and what the tool takes.
pub(super) fn refusal(tool: &PinnedTool, problem: &str) -> Failure {
    let input = &tool.manifest().contract.input_schema;
    let parameter = |(name, parameter): (&String, &Value)| {
        let kind =
            nulls::alternatives(input, [parameter]).into_iter().flat_map(schema::types).find(|kind| *kind != "null");
        let kind = kind.unwrap_or("any");
        format!("{name} ({kind}, {})", if schema::is_required(input, name) { "required" } else { "optional" })
    };
    let parameters: Vec<String> = schema::properties(input).map(parameter).collect();
    let takes = if parameters.is_empty() { "no parameters".to_owned() } else { parameters.join(", ") };
    let stop = if problem.ends_with('?') { "" } else { "." };
    Failure::new(Code::BadArguments, format!("bad arguments: {problem}{stop} `{}` takes {takes}", tool.name()))
}

fn explain(error: &ValidationError, input: &Value) -> String {
    let place = error.instance_path().to_string();
    let place = text::cut(place.trim_start_matches('/'), 100);
    let subject = if place.is_empty() { "the arguments".to_owned() } else { format!("`{place}`") };
    let within = if place.is_empty() { String::new() } else { format!(" in {subject}") };
    let keyword = input.pointer(&error.schema_path().to_string()).unwrap_or(&Value::Null);
    let parent =
        error.schema_path().to_string().rsplit_once('/').and_then(|(parent, _)| input.pointer(parent)).unwrap_or(input);
    let is_unlisted =
        ["/allOf", "/anyOf", "/oneOf"].iter().any(|root| error.schema_path().to_string().starts_with(root));
    match error.kind() {
        // A server's combinator at the root is not listed, so the filter has not read it, and none of it is quoted.
        _ if is_unlisted => format!("{subject} must fit one of the forms that the tool's description gives"),
        ValidationErrorKind::Required { property } => {
            format!("`{}` is missing{within}", property.as_str().unwrap_or_default())
        }
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            let key = unexpected.first().map_or("", String::as_str);
            let advice = text::suggest(key, schema::properties(parent).map(|(name, _)| name.as_str()));
            format!("`{}` is not declared{within} ({advice})", text::cut(key, 100))
        }
        ValidationErrorKind::Enum { options } => {
            format!("{subject} must be one of {}", text::cut(&options.to_string(), 1000))
        }
        ValidationErrorKind::AnyOf { .. } if keyword[0]["properties"]["case"]["const"].is_string() => {
            let cases = keyword
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|case| case["properties"]["case"]["const"].as_str());
            format!(
                "{subject} must be {{\"case\": NAME, \"value\": ...}}, with the value that fits one of: {}",
                cases.collect::<Vec<_>>().join(", ")
            )
        }
        // A value that may be null is explained by its other form.
        ValidationErrorKind::AnyOf { context }
            if let [one, other] = context.as_slice()
                && let Some(at) = (0..2).find(|at| keyword[*at]["type"] == "null")
                && let Some(inner) = [other, one][at].first() =>
        {
            explain(inner, input)
        }
        _ => format!("{subject}: {}", error.masked_with(text::cut(&error.instance().to_string(), 60))),
    }
}
