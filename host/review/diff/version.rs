//! One side of a comparison, and how it is read from a `tools/list` reply.

use std::sync::Arc;

use serde_json::Value;

use crate::contract::confinement::{Archives, Confinement};
use crate::contract::python::Python;
use crate::contract::{Class, Digest, Grants, Skill};

/// A pack or a server, as it was at one time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Version {
    pub(crate) name: Option<String>,
    /// The fingerprint of the publisher's key.
    pub(crate) publisher: Option<String>,
    /// A server's URL or command.
    pub(crate) endpoint: Option<String>,
    /// The digest of a pack's component.
    pub(crate) code: Option<Digest>,
    pub(crate) tools: Vec<ToolVersion>,
    pub(crate) skills: Vec<Skill>,
    pub(crate) python: Option<Python>,
    /// What a confined server is granted, and all that its package installs.
    pub(crate) sandbox: Option<(Arc<Confinement>, Arc<Archives>)>,
}

/// One tool. Only a pack's tools have more than a listing.
#[derive(Clone, Debug)]
pub(crate) struct ToolVersion {
    /// The tool as `tools/list` gives it.
    pub(crate) listing: Value,
    pub(crate) class: Option<Class>,
    pub(crate) grants: Option<Grants>,
    /// `{"export": NAME, "paths": {PARAMETER: MOUNT}}`.
    pub(crate) binding: Option<Value>,
}
