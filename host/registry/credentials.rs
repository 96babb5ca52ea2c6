//! The user's credentials for a registry, from Docker's and Podman's files and the helpers that those name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use docker_credential::{CredentialRetrievalError as Fault, DockerCredential};
use serde::Deserialize;
use serde::de::IgnoredAny;
use zeroize::Zeroizing;

use super::location::Reference;
use crate::contract::limits::MAX_TEXT_FILE_BYTES;
use crate::contract::{Code, Error, Result};
use crate::os::files;

/// A user's login to a registry. It has no `Debug`, so that it cannot be printed.
pub(super) enum Credential {
    Password {
        user: String,
        password: Zeroizing<String>,
    },
    /// An OAuth 2 refresh token, which a token realm exchanges.
    IdentityToken(Zeroizing<String>),
}

/// The credential in the first file that has one for this repository.
pub(super) fn find(reference: &Reference) -> Result<Option<Credential>> {
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let in_home = |path| std::env::home_dir().map(|home| home.join(path));
    let paths = [
        variable("REGISTRY_AUTH_FILE"),
        variable("DOCKER_CONFIG").or_else(|| in_home(".docker")).map(|folder| folder.join("config.json")),
        variable("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
        variable("XDG_CONFIG_HOME").or_else(|| in_home(".config")).map(|folder| folder.join("containers/auth.json")),
    ];
    paths.iter().flatten().filter(|path| path.is_file()).find_map(|path| read(path, reference).transpose()).transpose()
}

/// The narrowest key that a file names, or else the registry's own. A helper overrides every entry.
fn key_in(text: &str, reference: &Reference) -> String {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Named {
        cred_helpers: Option<HashMap<String, IgnoredAny>>,
        auths: Option<HashMap<String, IgnoredAny>>,
    }
    let (Named { cred_helpers, auths }, keys) =
        (serde_json::from_str(text).unwrap_or_default(), reference.login_keys());
    let named =
        [cred_helpers, auths].iter().flatten().find_map(|named| keys.iter().find(|key| named.contains_key(*key)));
    named.or(keys.last()).cloned().unwrap_or_default()
}

fn read(path: &Path, reference: &Reference) -> Result<Option<Credential>> {
    let text = Zeroizing::new(files::read_text(path, MAX_TEXT_FILE_BYTES)?);
    let host = &key_in(&text, reference);
    // The library's messages quote what a helper printed, which may be the secret.
    let problem = match docker_credential::get_credential_from_reader(text.as_bytes(), host) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            return Ok(Some(Credential::Password { user, password: password.into() }));
        }
        Ok(DockerCredential::IdentityToken(token)) => return Ok(Some(Credential::IdentityToken(token.into()))),
        Err(Fault::NoCredentialConfigured) => return Ok(None),
        // The helpers' protocol has no other sign for it than these words.
        Err(Fault::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => return Ok(None),
        Err(Fault::HelperFailure { helper, .. }) => {
            format!("its credential helper failed. To see why, run: echo {host} | {helper} get")
        }
        Err(Fault::HelperCommunicationError) => "its credential helper cannot be run. Put it on the PATH".to_owned(),
        Err(Fault::MalformedHelperResponse) => "its credential helper's answer is malformed. Log in again".to_owned(),
        Err(Fault::CredentialDecodingError | Fault::CredentialMismatchError) => {
            format!("its entry for {host} is malformed. Log in again")
        }
        Err(Fault::ConfigNotFound | Fault::ConfigReadError) => "it is not JSON in Docker's form. Mend it".to_owned(),
    };
    Err(Error::environment(Code::BadCredentials, problem).about(path.display()))
}
