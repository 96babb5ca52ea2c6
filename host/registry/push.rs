//! Publishing a pack to a registry.

use std::path::Path;

use super::artifact::Artifact;
use super::location::{Reference, bad_reference, is_tag};
use super::repository::{Repository, if_found};
use super::transport::Progress;
use super::version;
use crate::contract::{Code, Digest, Error, Result};
use crate::pack::{self, Signed};

pub(crate) struct Pushed {
    pub(crate) pack: Signed,
    /// Where the pack now is, with its tag.
    pub(crate) reference: Reference,
    pub(crate) manifest: Digest,
    /// Whether the tag named this pack already, so that nothing was sent.
    pub(crate) was_there: bool,
}

/// Publishes a pack. Without `force`, the tag of a version stays on the pack that it names.
pub(crate) fn push(path: &Path, to: &Reference, force: bool, progress: Progress) -> Result<Pushed> {
    if to.manifest.is_some() {
        return Err(bad_reference("a push takes a tag, and no digest"));
    }
    let bytes = pack::read(path)?;
    let pack = Signed::inspect(&bytes).map_err(|refusal| Error::from(refusal).about(path.display()))?;
    let artifact = Artifact::of(&pack, &bytes).map_err(|error| error.about(path.display()))?;
    let own_tag = version::to_tag(&pack.manifest.version);
    let tag = to.tag.as_ref().unwrap_or(&own_tag);
    if !is_tag(tag) {
        return Err(bad_reference("it needs a tag, since the pack's version cannot be one"));
    }
    let is_fixed = !force && (*tag == own_tag || version::of_tag(tag).is_some());

    let publish = || {
        let repository = Repository::for_push(to)?;
        if is_fixed && let Some(manifest) = published(&repository, tag, pack.digest)? {
            return Ok((manifest, true));
        }
        repository.put_blob(bytes.into(), progress)?;
        repository.put_blob(artifact.config.into(), &|_, _| {})?;
        repository.put_manifest(tag, artifact.manifest.into()).map(|manifest| (manifest, false))
    };
    let reference = to.with_tag(tag);
    let (manifest, was_there) = publish().map_err(|error| error.about(&reference))?;
    Ok(Pushed { pack, reference, manifest, was_there })
}

/// The manifest under the tag, if it holds this pack. Anything else under the tag is an error.
fn published(repository: &Repository, tag: &str, pack: Digest) -> Result<Option<Digest>> {
    let other = match if_found(repository.tagged(tag)) {
        Ok(None) => return Ok(None),
        Ok(Some((layer, manifest))) if layer.digest == pack => return Ok(Some(manifest)),
        Ok(Some((layer, _))) => format!("another pack, {}", layer.digest),
        Err(error) if error.code == Code::NotAPack => "something that is no pack".to_owned(),
        Err(error) => return Err(error),
    };
    let next = "Raise the version in pack.toml and pack it again, or add --force";
    Err(Error::refused(Code::TagExists, format!("this version is published already, as {other}. {next}")))
}
