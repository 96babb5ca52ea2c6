//! The paths that a server answers over HTTP.

use crate::contract::words;

words! {
    pub(super) enum Route {
        Mcp = "/mcp",
        Metrics = "/metrics",
        Alive = "/healthz",
        Ready = "/readyz",
    }
}

impl Route {
    /// MCP is at the root too, and with a slash at its end, since people configure clients so.
    pub(super) fn of(path: &str) -> Option<Self> {
        let is_mcp = ["", Self::Mcp.word()].contains(&path.trim_end_matches('/'));
        Self::ALL.iter().copied().find(|route| path == route.word()).or(is_mcp.then_some(Self::Mcp))
    }

    /// What to answer a path that is none of a listener's routes.
    pub(super) fn not_found(routes: &[Self]) -> String {
        format!(
            "nothing is served at this path. The routes are: {}",
            routes.iter().map(|route| route.word()).collect::<Vec<_>>().join(" ")
        )
    }
}
