//! `serve`, and `token` for its HTTP clients.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::calling::Run;
use super::explore;
use crate::api::Host;
use crate::cli::args;
use crate::cli::logging::Log;
use crate::cli::shell::{Reply, Shell};
use crate::cli::view::table;
use crate::contract::{Label, Result, Time, text};
use crate::mcp::{self, Metrics, http};
use crate::net::listener::{Guard, Listen};
use crate::policy::tokens::{self, Holder};

#[derive(Args)]
#[command(mut_group("Exposure", |flags| flags.requires("http")))]
pub(crate) struct Serve {
    /// Serve Streamable HTTP here, to clients with a token. A port alone is on 127.0.0.1
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "7341", value_parser = address)]
    http: Option<SocketAddr>,
    #[command(flatten)]
    exposure: Exposure,
    /// A web page's origin that may call the server
    #[arg(long, value_name = "URL", requires = "http")]
    allow_origin: Vec<String>,
    /// Never ask a client for approval, so that a staged call waits for `toolpen approve`
    #[arg(long)]
    no_approve: bool,
    /// Serve these instead, unpinned: packs by any key, or folders with a pack.toml. They get throwaway folders, and no
    /// network or secrets
    #[arg(long, value_name = "PACK", num_args = 1.., conflicts_with = "http")]
    explore: Vec<PathBuf>,
    /// Bind a mount to this folder, for this server's clients alone. With --explore, the mount starts as a copy of it
    #[arg(long, value_name = "NAME=DIR", value_parser = args::mount)]
    mount: Vec<(Label, PathBuf)>,
    /// Serve /metrics, /healthz and /readyz here, to anyone who can reach it. A port alone is on 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = address, conflicts_with = "explore")]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    log: Log,
    #[command(flatten)]
    run: Run,
}

/// How a server may be reached from beyond loopback.
#[derive(Args, Default)]
pub(crate) struct Exposure {
    /// The certificate chain, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve plain HTTP beyond loopback, since a proxy in front provides TLS
    #[arg(long)]
    behind_proxy: bool,
    /// A name by which it is reached, beside its address and localhost
    #[arg(long, value_name = "NAME")]
    pub(crate) allow_host: Vec<String>,
}

impl Exposure {
    pub(crate) fn at(&self, address: SocketAddr) -> Listen {
        Listen { address, tls: self.tls_cert.clone().zip(self.tls_key.clone()), is_behind_proxy: self.behind_proxy }
    }
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = port.parse::<u16>().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(|_| "give a port, or an address and a port such as 0.0.0.0:8443")
}

pub(crate) async fn serve(shell: &Shell, args: &Serve) -> Result<Reply> {
    args.log.start();
    if !args.explore.is_empty() {
        return explore::serve(shell, &args.explore, &args.mount, args.run.name()).await;
    }
    let (host, may_approve) = (args.run.host(shell, "mcp", &args.mount).await?, !args.no_approve);
    host.records
        .settle()
        .into_iter()
        .chain(host.operator.hashes_only()?)
        .for_each(|warning| tracing::warn!("{}", text::one_line(&warning)));
    let metrics = LazyLock::new(|| Metrics::of(&host.session));
    if let Some(address) = args.metrics {
        Arc::clone(&metrics).listen(address).await?;
    }
    if let Some(address) = args.http {
        let guard = Guard::new(address.ip(), &args.exposure.allow_host, &args.allow_origin)?;
        http::serve(host.session.clone(), args.exposure.at(address), guard, may_approve, Arc::clone(&metrics)).await?;
    } else {
        if shell.is_interactive {
            shell.note("Serving MCP on stdin and stdout. A client usually starts this: see `toolpen connect`.");
        }
        mcp::serve(host.session.clone(), may_approve).await?;
    }
    Ok(Reply::new(json!({}), ""))
}

#[derive(Subcommand)]
pub(crate) enum Token {
    /// Make a token, and print it this once
    Create {
        /// The name that goes on the record of its calls
        client: Label,
        /// The packs that it may see and call, with their skills, such as `acme*` [default: all, unless --tools is
        /// given]
        #[arg(long, value_name = "GLOB,...", value_delimiter = ',')]
        packs: Vec<String>,
        /// Single tools that it may see and call, such as `files_read`
        #[arg(long, value_name = "GLOB,...", value_delimiter = ',')]
        tools: Vec<String>,
        /// Bind a mount to this folder, for this client alone
        #[arg(long, value_name = "NAME=DIR", value_parser = args::mount)]
        mount: Vec<(Label, PathBuf)>,
        /// How long it lasts, such as 30d [default: until it is revoked]
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
        /// Never ask this client for approval
        #[arg(long)]
        no_approve: bool,
    },
    /// List the tokens
    List,
    /// Withdraw a token, or all of a client's
    Revoke {
        #[arg(value_name = "ID-OR-CLIENT")]
        named: String,
    },
}

pub(crate) fn token(shell: &Shell, host: &Host, command: Token) -> Result<Reply> {
    let many = |tokens: &[tokens::Token]| json!({"tokens": tokens.iter().map(describe).collect::<Vec<_>>()});
    match command {
        Token::Create { client, packs, tools, mount, expires, no_approve } => {
            let mounts = host.operator.bind_for_client(&mount)?;
            let (holder, status) =
                (Holder { client, packs, tools, may_approve: !no_approve, mounts }, host.records.status()?);
            let (token, secret) = host.operator.create_token(holder, expires.map(|age| Time::now().after(age)))?;
            let scope = token.holder.scope()?;
            let names: Vec<_> = status.tools.iter().map(|tool| tool.name.as_str()).collect();
            // Otherwise it may cover tools that are not among these.
            let are_all_known = status.problems.is_empty();
            for pattern in token.holder.unmatched(&names).into_iter().filter(|_| are_all_known) {
                shell.note(&format!("warning: `{}` matches no tool that is pinned now", text::one_line(pattern)));
            }
            let shared = host.operator.still_shared(&token.holder.mounts, |tool| scope.has_tool(tool))?;
            shared.inspect(|warning| shell.note(&format!("warning: {warning}")));
            let tools = text::count(status.tools.iter().filter(|tool| scope.has_tool(&tool.name)).count(), "tool");
            let reach = if are_all_known { format!(", for {tools} now") } else { String::new() };
            let mut json = describe(&token);
            json["token"] = secret.as_str().into();
            let remark =
                format!("That is token {} of `{}`{reach}. It cannot be shown again.", token.id(), token.holder.client);
            let travel = host.records.fleet().map(|_| " Commit trust-roots/, so that the fleet's other hosts know it.");
            Ok(Reply::new(json, secret.as_str()).remark(remark + travel.unwrap_or_default()))
        }
        Token::List => {
            let tokens = host.session.tokens()?;
            let rows = tokens.iter().map(|token| {
                let Holder { client, packs, tools, may_approve, mounts } = &token.holder;
                let scope = if packs.is_empty() && tools.is_empty() {
                    "all".to_owned()
                } else {
                    [&packs[..], tools].concat().join(",")
                };
                let expires = token.expires.map_or("never".to_owned(), |time| time.to_string());
                let expires = if token.has_expired() { "expired".to_owned() } else { expires };
                let mounts = Vec::from_iter(mounts.iter().map(|(name, path)| format!("{name}={}", path.display())));
                let approves = if *may_approve { "yes" } else { "no" }.to_owned();
                [token.id(), client.to_string(), scope, approves, expires, mounts.join(",")]
            });
            let text = match tokens.is_empty() {
                true => "There are no tokens. Run `toolpen token create CLIENT`.".to_owned(),
                false => table(["ID", "CLIENT", "SCOPE", "APPROVES", "EXPIRES", "MOUNTS"], rows),
            };
            Ok(Reply::new(many(&tokens), text))
        }
        Token::Revoke { named } => {
            let gone = host.operator.revoke_tokens(&named)?;
            Ok(Reply::new(many(&gone), format!("Withdrew {}.", text::count(gone.len(), "token"))))
        }
    }
}

fn describe(token: &tokens::Token) -> Value {
    let mut json = json!(token.holder);
    (json["id"], json["created"], json["expires"]) = (token.id().into(), json!(token.created), json!(token.expires));
    json
}
