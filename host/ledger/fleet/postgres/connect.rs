//! From a URL to a connection's settings. Beyond loopback it takes TLS unless the URL says otherwise, and TLS always
//! checks the certificate.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{self, DigitallySignedStruct, RootCertStore, SignatureScheme};
use zeroize::Zeroizing;

use crate::contract::limits::{FLEET_TIMEOUT, MAX_TEXT_FILE_BYTES};
use crate::contract::{Code, Error, Result};
use crate::ledger::Address;
use crate::net::tls;
use crate::os::files;

/// Also gives a name for it. Neither that nor an error holds any part of the password.
pub(super) fn configure(Address { url, password, folder }: &Address) -> Result<(Config, MakeRustlsConnect, String)> {
    let bad = |problem: &str| {
        let form =
            "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @, ?, / or & in a part percent-encoded";
        Error::usage(Code::BadLedger, format!("the ledger's URL {problem}: {form}"))
    };
    let (start, query) = url.0.split_once('?').unwrap_or((&url.0, ""));
    if !start.starts_with("postgres://") && !start.starts_with("postgresql://") {
        return Err(bad("is not PostgreSQL's"));
    }
    // The driver would take the rest of such a password for a host's name.
    if start.matches('@').count() > 1 || query.contains('@') {
        return Err(bad("has a stray @"));
    }
    // The driver knows only some of libpq's options on TLS.
    let (mut mode, mut roots, mut others) = (None, None, Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", value)) => {
                roots = Some(percent_decode_str(value).decode_utf8_lossy()).filter(|path| path != "system")
            }
            _ => others.push(option),
        }
    }
    let rest = Zeroizing::new(format!("{start}?{}", others.join("&")));
    let mut config: Config = rest.parse().map_err(|_| bad("has a port or an option that cannot be used"))?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(bad("names no host"));
    }
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    let is_local = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
    let has_tls = match mode {
        Some("disable") => false,
        None | Some("allow" | "prefer") => !is_local || roots.is_some(),
        Some("require" | "verify-ca" | "verify-full") => true,
        Some(_) => return Err(bad("has an unknown sslmode")),
    };
    config.ssl_mode(if has_tls { SslMode::Require } else { SslMode::Disable });
    if let (None, Some(password)) = (config.get_password(), password) {
        config.password(password.as_bytes());
    }
    if config.get_application_name().is_none() {
        config.application_name("toolpen");
    }
    config.connect_timeout(FLEET_TIMEOUT).tcp_user_timeout(4 * FLEET_TIMEOUT).keepalives_idle(Duration::from_secs(30));

    let trusted = match roots.filter(|_| has_tls).map(|path| folder.join(&*path)) {
        Some(path) => CertificateDer::pem_slice_iter(files::read_text(&path, MAX_TEXT_FILE_BYTES)?.as_bytes())
            .map_while(Result::ok)
            .collect(),
        None if has_tls => tls::system_certificates(),
        None => Vec::new(),
    };
    let name = name(&config);
    Ok((config, connector(trusted, has_tls)?, name))
}

fn name(config: &Config) -> String {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => config.get_hostaddrs().first().map(IpAddr::to_string).unwrap_or_default(),
    };
    let port = config.get_ports().first().copied().unwrap_or(5432);
    format!("postgres://{host}:{port}/{}", config.get_dbname().unwrap_or_default())
}

fn connector(trusted: Vec<CertificateDer<'static>>, has_tls: bool) -> Result<MakeRustlsConnect> {
    let unusable = |error: &dyn std::fmt::Display| {
        Error::usage(
            Code::Tls,
            format!(
                "no certificate vouches for the ledger's server ({error}): name one in PEM form with sslrootcert=FILE"
            ),
        )
    };
    let mut config = tls::client(trusted.clone()).map_err(|error| unusable(&error))?;
    if has_tls {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.clone());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), tls::provider())
            .build()
            .map_err(|error| unusable(&error))?;
        config.dangerous().set_certificate_verifier(Arc::new(Verifier { trusted, chains }));
    }
    Ok(MakeRustlsConnect::new(config))
}

/// The usual checks, but that a server may also show one of the very certificates that are trusted. The self-signed
/// ones that PostgreSQL's manual makes are marked as authorities, which no chain may end in.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.trusted.iter().any(|trusted| trusted == own) {
            true => Ok(ServerCertVerified::assertion()),
            false => self.chains.verify_server_cert(own, chain, name, ocsp, now),
        }
    }

    fn verify_tls12_signature(&self, message: &[u8], own: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        self.chains.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(&self, message: &[u8], own: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        self.chains.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(url: &str) -> Result<(SslMode, String)> {
        let address = Address { url: url.to_owned().into(), password: None, folder: ".".into() };
        configure(&address).map(|(config, _, name)| (config.get_ssl_mode(), name))
    }

    #[test]
    fn only_loopback_or_an_explicit_word_goes_without_tls() {
        for url in ["localhost/a", "[::1]/a?sslmode=prefer", "%2Frun%2Fpostgresql/a", "db.example/a?sslmode=disable"] {
            assert_eq!(configured(&format!("postgres://{url}")).unwrap().0, SslMode::Disable, "{url}");
        }
        for url in [
            "db.example/a",
            "db.example/a?sslmode=prefer",
            "localhost,db.example/a",
            "localhost/a?hostaddr=192.0.2.1",
            "localhost/a?sslmode=verify-full",
        ] {
            // A machine without any certificates refuses instead.
            let mode = configured(&format!("postgres://{url}")).map(|(mode, _)| mode);
            assert!(mode.map_or_else(|error| error.code == Code::Tls, |mode| mode == SslMode::Require), "{url}");
        }
    }

    #[test]
    fn no_name_or_error_holds_a_part_of_the_password() {
        for url in [
            "postgres://u:hunter2@localhost/a",
            "postgres://u:x@hunter2@localhost/a",
            "postgres://u:x?hunter2@localhost/a",
            "postgres://u:x/hunter2@localhost/a",
            "postgres://localhost/a?password=x@hunter2",
            "postgres://localhost/a?password=x&hunter2=y",
            "postgres://u:hunter2/a",
            "mysql://u:hunter2@localhost",
        ] {
            let said = configured(url).map_or_else(|error| error.to_string(), |(_, name)| name);
            assert!(!said.contains("hunter2"), "{said}");
        }
    }
}
