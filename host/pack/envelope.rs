//! The DSSE envelope around a manifest, with exactly one Ed25519 signature.
//!
//! DSSE has a reader ignore unknown fields and do without a `keyid`. This one must not: nothing signs the envelope, so
//! each other spelling would be the same pack under a digest that no revocation names.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde::Deserialize;
use serde_json::json;

use super::verify::Refusal;
use super::{PublicKey, SigningKey};
use crate::contract::{Digest, Result, json};

const PAYLOAD_TYPE: &str = "application/vnd.toolpen.manifest+json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Envelope {
    payload: String,
    payload_type: String,
    /// The payload's digest. It is unsigned, and serves only to tell an altered manifest from an altered signature.
    payload_sha256: Option<String>,
    signatures: [Signature; 1],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    keyid: PublicKey,
    sig: String,
}

pub(super) fn seal(payload: &[u8], key: &SigningKey) -> Result<Vec<u8>> {
    encode(payload, key.public(), &key.sign(&pre_authentication_encoding(payload)))
}

/// Encodes an envelope in its canonical form, the only one that a pack may have.
pub(super) fn encode(payload: &[u8], key: PublicKey, signature: &[u8]) -> Result<Vec<u8>> {
    json::canonical(&json!({
        "payload": BASE64_STANDARD.encode(payload),
        "payloadType": PAYLOAD_TYPE,
        "payloadSha256": Digest::of(payload),
        "signatures": [{"keyid": key, "sig": BASE64_STANDARD.encode(signature)}],
    }))
}

/// The payload, the key that signed it, and the signature. Whether that key is trusted is the caller's question.
pub(super) fn open(bytes: &[u8]) -> Result<(Vec<u8>, PublicKey, Vec<u8>), Refusal> {
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(|error| Refusal::BadEnvelope(error.to_string()))?;
    if envelope.payload_type != PAYLOAD_TYPE {
        return Err(Refusal::BadEnvelope(format!("its payload type is not {PAYLOAD_TYPE}")));
    }
    let [Signature { keyid, sig }] = envelope.signatures;
    let payload = decode(&envelope.payload).ok_or(Refusal::AlteredManifest)?;
    if envelope.payload_sha256.is_some_and(|digest| digest != Digest::of(&payload).to_string()) {
        return Err(Refusal::AlteredManifest);
    }
    let signature = decode(&sig).filter(|signature| keyid.signed(&pre_authentication_encoding(&payload), signature));
    Ok((payload, keyid, signature.ok_or(Refusal::BadSignature)?))
}

/// Decodes base64 in either alphabet, as DSSE requires.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).ok()
}

fn pre_authentication_encoding(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEED: [u8; 32] = [9; 32];

    fn peer() -> dsse::Ed25519Signer {
        dsse::Ed25519Signer::from_bytes(&SEED).unwrap().with_key_id(SigningKey::from_seed(SEED).public().to_string())
    }

    #[test]
    fn a_second_implementation_verifies_our_envelope() {
        let ours = seal("{\"é\":1}".as_bytes(), &SigningKey::from_seed(SEED)).unwrap();
        let verified = dsse::verify(&dsse::Envelope::from_json(&ours).unwrap(), &[&peer().verifier()], 1).unwrap();
        assert_eq!(
            (verified.payload.as_slice(), verified.payload_type.as_str()),
            ("{\"é\":1}".as_bytes(), PAYLOAD_TYPE)
        );
    }

    #[test]
    fn we_verify_a_second_implementations_envelope_of_our_type_alone() {
        let theirs = |payload_type| dsse::sign(payload_type, b"{}", &peer()).unwrap().to_json().unwrap();
        let (payload, key, _) = open(&theirs(PAYLOAD_TYPE)).unwrap();
        assert_eq!((payload, key), (b"{}".to_vec(), SigningKey::from_seed(SEED).public()));

        let other = theirs("application/vnd.in-toto+json");
        assert!(matches!(open(&other), Err(Refusal::BadEnvelope(_))));
        let relabelled = String::from_utf8(other).unwrap().replace("application/vnd.in-toto+json", PAYLOAD_TYPE);
        assert!(matches!(open(relabelled.as_bytes()), Err(Refusal::BadSignature)));
    }
}
