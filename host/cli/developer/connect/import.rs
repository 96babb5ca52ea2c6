//! Reading the servers out of a client's settings. Whatever could be a secret is kept out of the operator's files.

use std::path::Path;

use serde_json::Value;

use super::jsonc;
use crate::contract::limits::{MAX_SERVER_NAME_CHARS, MAX_TEXT_FILE_BYTES};
use crate::contract::{Code, Error, Label, Result, Secret, json, snake_case};
use crate::os::files;
use crate::policy::secrets::Source;
use crate::policy::{Given, ServerBindings};
use crate::upstream::{Endpoint, may_hold_secret, names_secret};

pub(in crate::cli) struct Entry {
    /// The client's name for it, less what a pin's name cannot hold.
    pub(in crate::cli) name: String,
    pub(in crate::cli) launch: Result<(Endpoint, ServerBindings)>,
}

/// Every server that is enabled, but for toolpen itself.
pub(in crate::cli) fn read(path: &Path) -> Result<Vec<Entry>> {
    let text = files::read_text(path, MAX_TEXT_FILE_BYTES)?;
    // A parser's own error would quote a line, which may hold a secret.
    let settings = jsonc::to_value(&text).or_else(|| toml::from_str(&text).ok()).ok_or_else(|| {
        Error::usage(Code::BadFile, "it is neither JSON nor TOML: name a client's settings file").about(path.display())
    })?;
    let servers =
        ["mcpServers", "servers", "mcp_servers"].into_iter().filter_map(|key| settings[key].as_object()).flatten();
    let is_wanted = |server: &Value| {
        let is_toolpen = server["command"].as_str().is_some_and(|command| Path::new(command).ends_with("toolpen"));
        !is_toolpen && server["disabled"] != true && server["enabled"] != false
    };
    let entry = |(name, server): (&String, &Value)| {
        let name = snake_case(name).replace('_', "");
        let name = name.trim_start_matches(|c: char| c.is_ascii_digit()).chars().take(MAX_SERVER_NAME_CHARS).collect();
        Entry { name, launch: launch(server) }
    };
    Ok(servers.filter(|(_, server)| is_wanted(server)).map(entry).collect())
}

fn launch(server: &Value) -> Result<(Endpoint, ServerBindings)> {
    if server["type"] == "sse" {
        return Err(by_hand("it uses the older HTTP+SSE transport", "with its Streamable HTTP URL"));
    }
    if ["cwd", "envFile"].iter().any(|key| server.get(key).is_some()) {
        return Err(by_hand("it sets `cwd` or `envFile`", "with absolute paths and --env"));
    }
    let mut bindings = ServerBindings::default();
    let members = |key: &str| server[key].as_object().into_iter().flatten();
    let text = json::as_text;
    let passed = |variable: &Value, prefix: &str| Given::From(Source::Env(text(variable)), prefix.to_owned());
    let url = ["httpUrl", "url", "serverUrl"].into_iter().find_map(|key| server[key].as_str());
    let words: Vec<String> = match url {
        Some(url) => {
            for (name, value) in members("headers").chain(members("http_headers")) {
                let given = given(name, &text(value), &mut bindings)?;
                bindings.headers.insert(name.clone(), given);
            }
            bindings
                .headers
                .extend(members("env_http_headers").map(|(name, variable)| (name.clone(), passed(variable, ""))));
            let bearer = server.get("bearer_token_env_var").map(|variable| passed(variable, "Bearer "));
            bindings.headers.extend(bearer.map(|given| ("Authorization".to_owned(), given)));
            vec![url.to_owned()]
        }
        None => {
            for (name, value) in members("env") {
                let given = given(name, &text(value), &mut bindings)?;
                bindings.env.insert(name.clone(), given);
            }
            let variables = server["env_vars"].as_array().into_iter().flatten();
            bindings.env.extend(variables.map(|variable| (text(variable), passed(variable, ""))));
            server.get("command").into_iter().chain(server["args"].as_array().into_iter().flatten()).map(text).collect()
        }
    };
    if words.iter().any(|word| word.contains("${")) {
        return Err(by_hand("its command or URL holds one of the client's variables", "with the value in its place"));
    }
    let is_stored = |word: &String| {
        bindings.secrets.iter().any(|(name, secret)| names_secret(name) && word.contains(secret.expose()))
    };
    if words.iter().any(|word| is_stored(word) || may_hold_secret(word)) {
        let problem = "its command or URL, which would go into the lock, seems to hold a secret";
        return Err(by_hand(problem, "with the secret in --env, --bearer or --header"));
    }
    Ok((url.map_or_else(|| Endpoint::command(words), Endpoint::url)?, bindings))
}

/// Nothing tells a secret from a setting, so every value is stored as a secret, unless it only names a variable.
fn given(key: &str, value: &str, bindings: &mut ServerBindings) -> Result<Given> {
    let (prefix, value) = value.strip_prefix("Bearer ").map_or(("", value), |token| ("Bearer ", token));
    let named = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let variable = named.map(|name| name.trim_start_matches("env:"));
    if let Some(variable) = variable.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
        return Ok(Given::From(Source::Env(variable.to_owned()), prefix.to_owned()));
    }
    if value.is_empty() {
        return Ok(Given::Literal(prefix.to_owned()));
    }
    let label = snake_case(key).parse::<Label>().ok().filter(|label| !bindings.secrets.contains_key(label));
    let Some((label, secret)) = label.zip(Secret::new(value).ok().filter(|_| !value.contains("${"))) else {
        return Err(by_hand(&format!("`{key}` cannot be stored as a secret"), "with --env or --header"));
    };
    bindings.secrets.insert(label.clone(), secret);
    Ok(Given::Stored(label, prefix.to_owned()))
}

fn by_hand(problem: &str, how: &str) -> Error {
    Error::refused(Code::NotImported, format!("{problem}. Pin it with `toolpen pin --server`, {how}"))
}
