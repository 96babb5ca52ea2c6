//! Verification: the only way to a [`VerifiedPack`].

use bytes::Bytes;
use globset::Glob;

use super::manifest::{FORMAT, Parts};
use super::{Manifest, PublicKey, archive, envelope, section};
use crate::contract::limits::{MAX_FILES_IN_PACKAGE, MAX_MANIFEST_BYTES};
use crate::contract::python::Environment;
use crate::contract::{Code, Digest, Error, Files, Hasher, Label, PackName, Result};

/// Each reason for which a pack is refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "its digest is {found}, not the expected {expected}. Get the right file, or review this one with `toolpen pin`"
    )]
    OtherDigest { expected: Digest, found: Digest },
    #[error("it is not a WebAssembly component. Check that it is the right file")]
    NotAComponent,
    #[error("it is a core WebAssembly module, not a component. Its author adapts and signs it with `toolpen pack`")]
    CoreModule,
    #[error("it is cut short, or its sections are damaged. Get a fresh copy")]
    Truncated,
    #[error("it is not signed. Its author signs it with `toolpen pack`")]
    Unsigned,
    #[error("it has trailing bytes: {0} follow its signature, which must end the file. Get a fresh copy")]
    TrailingBytes(usize),
    #[error("its manifest is too large: the limit is {} MiB. Its author must split the pack", MAX_MANIFEST_BYTES >> 20)]
    ManifestTooLarge,
    #[error("its signature's envelope is malformed ({0}). Get a fresh copy")]
    BadEnvelope(String),
    #[error("its manifest was altered after it was signed. Get a fresh copy from its publisher")]
    AlteredManifest,
    #[error(
        "its signature is bad: the key that it names did not sign this manifest. Get a fresh copy from its publisher"
    )]
    BadSignature,
    #[error("its code was altered after it was signed. Get a fresh copy from its publisher")]
    AlteredCode,
    #[error("its skills or its Python were altered after it was signed. Get a fresh copy from its publisher")]
    AlteredParts,
    #[error(
        "it is signed by an unknown key, {0}. If that is your publisher's, get the key from them and run \
         `toolpen trust NAME KEY.pub`; a running server sees a new trust root when it restarts"
    )]
    UnknownKey(String),
    #[error(
        "its key is out of scope: the trust root `{root}` may sign only {scope}, not `{pack}`. If it should, run \
         `toolpen trust` for it again with --packs"
    )]
    OutOfScope { root: Label, scope: String, pack: PackName },
    #[error("it has a newer format, version {0}, and this toolpen reads up to {FORMAT}. Upgrade toolpen")]
    NewerFormat(u64),
    #[error("its manifest is invalid: {0}. Its author must pack it again")]
    BadManifest(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::OtherDigest { .. } => Code::OtherDigest,
            Refusal::NotAComponent | Refusal::CoreModule => Code::NotAComponent,
            Refusal::Truncated => Code::Truncated,
            Refusal::Unsigned => Code::Unsigned,
            Refusal::TrailingBytes(_) => Code::TrailingBytes,
            Refusal::ManifestTooLarge => Code::TooLarge,
            Refusal::BadEnvelope(_) => Code::BadEnvelope,
            Refusal::AlteredManifest => Code::AlteredManifest,
            Refusal::BadSignature => Code::BadSignature,
            Refusal::AlteredCode | Refusal::AlteredParts => Code::AlteredCode,
            Refusal::UnknownKey(_) => Code::UnknownKey,
            Refusal::OutOfScope { .. } => Code::OutOfScope,
            Refusal::NewerFormat(_) => Code::NewerFormat,
            Refusal::BadManifest(_) => Code::BadManifest,
        };
        Self::refused(code, refusal.to_string()).caused_by(refusal)
    }
}

/// A publisher's key, and the pack names that it may sign.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TrustRoot {
    pub(crate) name: Label,
    pub(crate) key: PublicKey,
    pub(crate) packs: Vec<Glob>,
}

impl TrustRoot {
    /// The root that lets this key sign this pack.
    pub(crate) fn find<'a>(roots: &'a [Self], key: &PublicKey, pack: &PackName) -> Result<&'a Self, Refusal> {
        let mut holders = roots.iter().filter(|root| root.key == *key);
        let first = holders.clone().next().ok_or_else(|| Refusal::UnknownKey(key.fingerprint()))?;
        holders.find(|root| root.covers(pack)).ok_or_else(|| Refusal::OutOfScope {
            root: first.name.clone(),
            scope: first.scope(),
            pack: pack.clone(),
        })
    }

    pub(crate) fn covers(&self, pack: &PackName) -> bool {
        let pack: &str = pack;
        self.packs.iter().any(|glob| [pack, "*"].contains(&glob.glob()) || glob.compile_matcher().is_match(pack))
    }

    pub(crate) fn scope(&self) -> String {
        match self.packs.iter().map(Glob::glob).collect::<Vec<_>>().as_slice() {
            [] => "no pack".to_owned(),
            ["*"] => "any pack".to_owned(),
            globs => format!("`{}`", globs.join("`, `")),
        }
    }
}

pub(crate) fn check_digest(bytes: &[u8], expected: Digest) -> Result<()> {
    let found = Digest::of(bytes);
    if found == expected { Ok(()) } else { Err(Refusal::OtherDigest { expected, found }.into()) }
}

/// A pack that is whole, and signed by the key that it names. Nobody has vouched for that key, so it cannot run.
#[derive(Debug)]
pub(crate) struct Signed {
    pub(crate) manifest: Manifest,
    pub(crate) digest: Digest,
}

impl Signed {
    pub(crate) fn inspect(bytes: &[u8]) -> Result<Self, Refusal> {
        open(&Bytes::copy_from_slice(bytes), Digests::of(bytes), |_| Ok(())).map(|(signed, _)| signed)
    }
}

/// A pack that a trust root signed, with the very bytes that were checked.
#[derive(Debug)]
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only that feature reads it all"))]
pub(crate) struct VerifiedPack {
    signed: Signed,
    root: Label,
    bytes: Bytes,
    contents: Contents,
}

/// What a pack holds before its envelope.
#[derive(Debug)]
struct Contents {
    code: Bytes,
    parts: Parts,
}

/// A component out of a [`VerifiedPack`], with its digest. The sandbox compiles nothing else.
#[derive(Clone, Copy)]
pub(crate) struct VerifiedCode<'a> {
    bytes: &'a [u8],
    digest: Digest,
}

impl VerifiedCode<'_> {
    pub(crate) fn bytes(&self) -> &[u8] {
        self.bytes
    }

    pub(crate) fn digest(&self) -> Digest {
        self.digest
    }
}

impl VerifiedPack {
    /// Verifies a pack against the trust roots. Without a `pinned` digest it is fit for review, and must not yet run.
    pub(crate) fn verify(bytes: Vec<u8>, pinned: Option<Digest>, roots: &[TrustRoot]) -> Result<Self, Refusal> {
        let digests @ Digests { whole: found, .. } = Digests::of(&bytes);
        if let Some(expected) = pinned.filter(|expected| *expected != found) {
            return Err(Refusal::OtherDigest { expected, found });
        }
        let known = |key: &PublicKey| match roots.iter().any(|root| root.key == *key) {
            true => Ok(()),
            false => Err(Refusal::UnknownKey(key.fingerprint())),
        };
        let bytes = Bytes::from(bytes);
        let (signed, contents) = open(&bytes, digests, known)?;
        let root = TrustRoot::find(roots, &signed.manifest.publisher, &signed.manifest.name)?.name.clone();
        Ok(Self { signed, root, bytes, contents })
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.signed.manifest
    }

    pub(crate) fn digest(&self) -> Digest {
        self.signed.digest
    }

    /// The name of the trust root that vouched for it.
    #[cfg(feature = "cli")]
    pub(crate) fn root(&self) -> &Label {
        &self.root
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The pack's own component.
    pub(crate) fn code(&self) -> VerifiedCode<'_> {
        VerifiedCode { bytes: &self.contents.code, digest: self.manifest().code }
    }

    pub(crate) fn interpreter(&self) -> Option<VerifiedCode<'_>> {
        let digest = self.manifest().python.as_ref()?.interpreter;
        Some(VerifiedCode { bytes: self.part(digest)?, digest })
    }

    /// One of its parts, by the digest under which its manifest names it.
    pub(crate) fn part(&self, digest: Digest) -> Option<&Bytes> {
        self.contents.parts.get(&digest)
    }

    /// The files of an environment's packages, as one folder. None if its signer gave one a part that is no archive.
    pub(crate) fn site(&self, environment: &Environment) -> Option<Files> {
        let packages = environment.packages.iter().map(|files| archive::read(self.part(*files)?, MAX_FILES_IN_PACKAGE));
        Some(packages.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// The digests of a pack's whole file, and of the code before its sections.
#[derive(Clone, Copy)]
struct Digests {
    whole: Digest,
    code: Digest,
}

impl Digests {
    /// Computes both in one pass, since hashing is most of the time that a large pack takes to load.
    fn of(bytes: &[u8]) -> Self {
        let (code, section) = bytes.split_at(section::split(bytes).map_or(0, |split| split.code.len()));
        let mut hasher = Hasher::default();
        hasher.update(code);
        let code = hasher.clone().finish();
        hasher.update(section);
        Self { whole: hasher.finish(), code }
    }
}

/// Checks the signature, then the signer, and only then reads the manifest and the parts.
fn open(
    bytes: &Bytes,
    Digests { whole: digest, code }: Digests,
    check_signer: impl FnOnce(&PublicKey) -> Result<(), Refusal>,
) -> Result<(Signed, Contents), Refusal> {
    let split = section::split(bytes)?;
    if split.envelope.len() as u64 > MAX_MANIFEST_BYTES {
        return Err(Refusal::ManifestTooLarge);
    }
    let (payload, signer, signature) = envelope::open(split.envelope)?;
    check_signer(&signer)?;
    let mut manifest = Manifest::parse(&payload)?;
    if manifest.publisher != signer {
        return Err(Refusal::BadManifest("it names another publisher than the key that signed it".into()));
    }
    if manifest.code != code {
        return Err(Refusal::AlteredCode);
    }
    // The signature covers neither the layout nor the envelope. If those could be respelt, anyone could give a revoked
    // pack a new digest.
    let named = manifest.parts();
    if named.len() != split.parts.len() || named.iter().zip(&split.parts).any(|(name, part)| Digest::of(part) != *name)
    {
        return Err(Refusal::AlteredParts);
    }
    let is_canonical = envelope::encode(&payload, signer, &signature).is_ok_and(|plain| plain == split.envelope);
    if !is_canonical || split.plain_length() != bytes.len() {
        return Err(Refusal::BadEnvelope("it is not written in its canonical form".into()));
    }
    let parts = named.into_iter().zip(split.parts.iter().map(|part| bytes.slice_ref(part))).collect();
    manifest.unpack_skills(&parts).and_then(|()| manifest.check()).map_err(Refusal::BadManifest)?;
    Ok((Signed { manifest, digest }, Contents { code: bytes.slice_ref(split.code), parts }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::contract::{Skill, SkillFile, json};
    use crate::pack::{Draft, SigningKey};

    fn key() -> SigningKey {
        SigningKey::from_seed([3; 32])
    }

    /// Signs whatever manifest `edit` leaves, as a publisher with tools of their own could.
    fn signed(edit: impl FnOnce(&mut Value)) -> Vec<u8> {
        let code = wat::parse_str("(component (core module (func)))").unwrap();
        let mut manifest = json!({
            "format": 1, "name": "notes", "version": "1.0.0", "publisher": key().public(), "code": Digest::of(&code),
            "tools": [{
                "contract": {
                    "name": "notes_find", "description": "Finds.", "annotations": {"class": "read_only"},
                    "input_schema": {"type": "object", "additionalProperties": false},
                },
                "grants": {"mounts": {}, "env": [], "http": []}, "export": "find", "paths": {}, "builtin": null,
            }],
            "skills": [],
        });
        edit(&mut manifest);
        section::assemble(&code, [], &envelope::seal(&json::canonical(&manifest).unwrap(), &key()).unwrap())
    }

    fn verify(bytes: Vec<u8>) -> Result<VerifiedPack, Refusal> {
        let root =
            TrustRoot { name: "acme".parse().unwrap(), key: key().public(), packs: vec![Glob::new("no*").unwrap()] };
        VerifiedPack::verify(bytes, None, &[root])
    }

    #[test]
    fn no_change_to_a_single_byte_passes_even_without_a_pin() {
        let pack = signed(|_| {});
        verify(pack.clone()).unwrap();
        for (at, flip) in (0..pack.len()).flat_map(|at| [(at, 0x01), (at, 0x20), (at, 0x80)]) {
            let mut altered = pack.clone();
            altered[at] ^= flip;
            assert!(verify(altered).is_err(), "byte {at} ^ {flip:#x}");
        }
        assert!((0..pack.len()).all(|length| verify(pack[..length].to_vec()).is_err()));
    }

    fn with_skills() -> VerifiedPack {
        let skill = |name: &str| Skill {
            name: name.into(),
            files: [("SKILL.md".into(), SkillFile(name.to_owned().into()))].into(),
        };
        let mut draft = Draft::empty("notes".parse().unwrap());
        draft.skills = vec![skill("a"), skill("b")];
        draft.sign(&key(), "acme".parse().unwrap()).unwrap().0
    }

    #[test]
    fn no_change_to_a_single_byte_of_a_pack_with_parts_passes() {
        let pack = with_skills().bytes().to_vec();
        for at in 0..pack.len() {
            let mut altered = pack.clone();
            altered[at] ^= 1;
            assert!(verify(altered).is_err(), "byte {at}");
        }
    }

    #[test]
    fn nobody_can_give_a_pack_a_new_digest_by_laying_its_parts_out_anew() {
        let pack = with_skills();
        let section::Split { code, parts, envelope } = section::split(pack.bytes()).unwrap();
        let [a, b] = parts[..] else { panic!("{parts:?}") };
        for parts in [vec![b, a], vec![a], vec![a, b, b], vec![a, b, b"more"]] {
            assert!(matches!(verify(section::assemble(code, parts, envelope)), Err(Refusal::AlteredParts)));
        }
        let mut padded = code.to_vec();
        [(section::PART, a), ("padding", b"")].iter().for_each(|(name, it)| section::append(&mut padded, name, it));
        assert!(matches!(verify(section::assemble(&padded, [b], envelope)), Err(Refusal::BadEnvelope(_))));
    }

    #[test]
    fn a_trusted_signer_is_held_to_the_manifests_rules() {
        let post = json!([{"url": "https://example.com/", "methods": ["POST"]}]);
        for (pointer, value, complaint) in [
            ("/tools/0/contract/name", json!("files_read"), "must be `notes_`"),
            ("/tools/0/grants/mounts", json!({"workspace": "write"}), "read_only, but may write"),
            ("/tools/0/grants/mounts", json!({"../etc": "read"}), "not a valid name"),
            ("/tools/0/grants/http", post, "other than GET and HEAD"),
            ("/tools/0/grants", json!({"mounts": {}, "env": [], "http": [], "sockets": true}), "`sockets`"),
            ("/tools/0/contract/input_schema", json!({"type": "object"}), "closed object"),
            (
                "/tools/0/contract/input_schema",
                json!({"type": "object", "additionalProperties": false, "properties": {"a": {"$ref": "#"}}}),
                "`$ref`",
            ),
            ("/skills", json!([{"name": "..", "files": {"SKILL.md": ""}}]), "plain name"),
            ("/skills", json!([{"name": "a", "files": {"SKILL.md": "", "../b": ""}}]), "plain path"),
            ("/skills", json!([{"name": "a", "files": {"SKILL.md": "", ".GIT/config": ""}}]), "plain path"),
            ("/skills", json!([{"name": "a", "files": {"SKILL.md": "", "SKILL.md/b": ""}}]), "plain path"),
            ("/tools/0/builtin", json!("read_skill"), "need format 2"),
            ("/version", json!("1\u{1b}[2J"), "version must look like"),
            ("/publisher", json!(SigningKey::from_seed([4; 32]).public()), "another publisher"),
            ("/format", json!(3), "newer format, version 3"),
            ("/name", json!("other"), "must be `other_`"),
        ] {
            let refusal = verify(signed(|manifest| *manifest.pointer_mut(pointer).unwrap() = value)).unwrap_err();
            assert!(refusal.to_string().contains(complaint), "{pointer}: {refusal}");
        }
    }
}
