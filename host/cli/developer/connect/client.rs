//! The MCP clients: where each keeps its servers, and how it reads that file.

use std::path::PathBuf;

use clap::ValueEnum;
use etcetera::BaseStrategy;
use serde::Serialize;

use crate::contract::{Code, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "gemini-cli")]
    Gemini,
    #[value(alias = "vs-code")]
    Vscode,
}

/// What a client can read.
pub(super) enum Syntax {
    Json { comments: bool, trailing_commas: bool },
    Toml,
}

impl Client {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Vscode => "VS Code",
        }
    }

    /// A relative path is a project's file.
    pub(super) fn default_file(self) -> Result<PathBuf> {
        let homeless =
            |_| Error::environment(Code::NoHome, "there is no home folder: name the client's file with --file");
        Ok(match self {
            Self::ClaudeCode => ".mcp.json".into(),
            Self::Cursor => ".cursor/mcp.json".into(),
            Self::Gemini => ".gemini/settings.json".into(),
            Self::Vscode => ".vscode/mcp.json".into(),
            Self::ClaudeDesktop => {
                let folders = etcetera::base_strategy::choose_native_strategy().map_err(homeless)?;
                // On macOS the data directory is `~/Library/Application Support`.
                let folder = if cfg!(target_os = "macos") { folders.data_dir() } else { folders.config_dir() };
                folder.join("Claude/claude_desktop_config.json")
            }
            Self::Codex => match std::env::var_os("CODEX_HOME").filter(|folder| !folder.is_empty()) {
                Some(folder) => PathBuf::from(folder).join("config.toml"),
                None => etcetera::home_dir().map_err(homeless)?.join(".codex/config.toml"),
            },
        })
    }

    /// The top-level key that holds the servers by name.
    pub(super) fn servers_key(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            Self::ClaudeCode | Self::ClaudeDesktop | Self::Cursor | Self::Gemini => "mcpServers",
        }
    }

    /// Whether an entry says `"type": "stdio"`.
    pub(super) fn names_transport(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Cursor | Self::Vscode)
    }

    pub(super) fn syntax(self) -> Syntax {
        match self {
            Self::ClaudeCode | Self::ClaudeDesktop => Syntax::Json { comments: false, trailing_commas: false },
            Self::Gemini => Syntax::Json { comments: true, trailing_commas: false },
            Self::Cursor | Self::Vscode => Syntax::Json { comments: true, trailing_commas: true },
            Self::Codex => Syntax::Toml,
        }
    }

    /// What begins a variable that the client would replace in an entry's strings.
    pub(super) fn variable_mark(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode | Self::Cursor | Self::Vscode => Some("${"),
            Self::Gemini => Some("$"),
            Self::ClaudeDesktop | Self::Codex => None,
        }
    }

    pub(super) fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Restart Claude Code, and approve the server when it asks.",
            Self::ClaudeDesktop => "Quit Claude Desktop, and open it again.",
            Self::Codex => "Restart Codex.",
            Self::Cursor => "Enable the server in Cursor's MCP settings.",
            Self::Gemini => "Restart Gemini CLI. It starts the server only in a folder that it trusts.",
            Self::Vscode => "Start the server from `MCP: List Servers` in VS Code.",
        }
    }
}
