//! The CNCF Wasm OCI artifact layout: writing it for a pack, and finding the pack in a manifest.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use wasmparser::{BinaryReaderError, Parser, Payload};

use super::location::sha256;
use super::transport::{bad_reply, quote};
use crate::contract::{Code, Digest, Error, Result, json};
use crate::pack::Signed;

pub(super) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// Indexes and Docker's forms too, so that a registry shows an image and does not deny that the tag exists.
pub(super) const ANY_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const IMAGE_CONFIGS: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const LAYER: &str = "application/wasm";
const TITLE: &str = "org.opencontainers.image.title";
/// Readers of the layout require a time. A real one would give each push another digest.
const CREATED: &str = "1970-01-01T00:00:00Z";

/// What a registry holds beside the pack. It follows from the pack's bytes alone.
pub(super) struct Artifact {
    pub(super) config: Vec<u8>,
    pub(super) manifest: Vec<u8>,
}

impl Artifact {
    pub(super) fn of(pack: &Signed, bytes: &[u8]) -> Result<Self> {
        let component = component(bytes).map_err(|error| {
            Error::refused(Code::BadComponent, format!("its code is malformed: {error}. Build it again"))
                .caused_by(error)
        })?;
        let (name, layer) = (&pack.manifest.name, format!("sha256:{}", pack.digest));
        let config = json::canonical(&json!({
            "created": CREATED,
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer],
            "component": component,
        }))?;
        let manifest = json::canonical(&json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": {"mediaType": CONFIG, "digest": format!("sha256:{}", Digest::of(&config)), "size": config.len()},
            "layers": [{
                "mediaType": LAYER,
                "digest": layer,
                "size": bytes.len(),
                "annotations": {TITLE: format!("{name}.wasm")},
            }],
            "annotations": {TITLE: name, "org.opencontainers.image.version": pack.manifest.version},
        }))?;
        Ok(Self { config, manifest })
    }
}

/// The names that the outermost component imports and exports.
fn component(bytes: &[u8]) -> Result<Value, BinaryReaderError> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                section.into_iter().try_for_each(|import| import.map(|import| imports.push(import.name.name)))?;
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                section.into_iter().try_for_each(|export| export.map(|export| exports.push(export.name.name)))?;
            }
            _ => {}
        }
    }
    Ok(json!({"imports": imports, "exports": exports}))
}

/// A manifest's word on the pack that it holds.
#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub(super) digest: Digest,
    pub(super) size: u64,
}

#[derive(Deserialize)]
struct Manifest {
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
    /// Only an index lists other manifests.
    manifests: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
    annotations: Option<BTreeMap<String, String>>,
}

impl Layer {
    /// The one Wasm layer, whichever tool pushed it. Its type only picks it out: the signature decides what it is.
    pub(super) fn of(manifest: &[u8]) -> Result<Self> {
        let Manifest { config, layers, manifests } =
            serde_json::from_slice(manifest).map_err(|_| bad_reply("it is no OCI manifest"))?;
        let config = config.map(|config| config.media_type).unwrap_or_default();
        let is_image = IMAGE_CONFIGS.contains(&config.as_str());
        let is_wasm = |layer: &&Descriptor| {
            // Unless it is told a type, oras calls any file a tar archive.
            let title = layer.annotations.as_ref().and_then(|annotations| annotations.get(TITLE));
            layer.media_type == LAYER
                || layer.media_type.ends_with("+wasm")
                || (!is_image && title.is_some_and(|title| title.ends_with(".wasm")))
        };
        let what = match layers.iter().flatten().filter(is_wasm).collect::<Vec<_>>().as_slice() {
            [layer] => {
                let digest = sha256(&layer.digest).ok_or_else(|| bad_reply("its layer's digest is no SHA-256"))?;
                return Ok(Self { digest, size: layer.size });
            }
            [] if manifests.is_some() => "an index, as of a container image for several platforms".to_owned(),
            [] if is_image => "a container image".to_owned(),
            [] => format!("an artifact of the type {}, with no Wasm layer", quote(&config)),
            several => format!("an artifact with {} Wasm layers", several.len()),
        };
        let next = "Check the reference: `toolpen push` publishes a pack";
        Err(Error::refused(Code::NotAPack, format!("it is {what}, and not a pack. {next}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_components_names_are_listed_and_there_may_be_none() {
        let nested = r#"(component
            (import "a:b/c@1.0.0" (instance))
            (component $inner (import "hidden" (func $f)) (export "unseen" (func $f)))
            (core module)
            (export "outer" (component $inner)))"#;
        let names = |source| component(&wat::parse_str(source).unwrap()).unwrap();
        assert_eq!(names(nested), json!({"imports": ["a:b/c@1.0.0"], "exports": ["outer"]}));
        assert_eq!(names("(component)"), json!({"imports": [], "exports": []}));
    }
}
