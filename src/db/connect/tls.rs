//! Builds the TLS connector for one connection.

use super::certificate;
use super::chain::Chain;
use crate::config::{SslMode, Tls};
use crate::decoding;
use crate::error::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::Encode;

const DEFAULT_ROOTS: &str = if cfg!(windows) { r"%APPDATA%\postgresql\root.crt" } else { "~/.postgresql/root.crt" };

pub struct Connector {
    pub driver: MakeRustlsConnect,
    pub config: Arc<ClientConfig>,
    verifier: Arc<Verifier>,
}

#[derive(Debug)]
struct Verifier {
    /// None accepts any issuer.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
    was_used: AtomicBool,
}

impl Connector {
    /// Reads the files each time, so that renewed certificates need no restart.
    pub fn new(tls: &Tls, may_encrypt: bool) -> Result<Self> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds small and anywhere")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        // As in libpq, a root certificate is checked in every mode that has one.
        let roots = match &tls.roots {
            _ if !may_encrypt => None,
            Some(path) => Some(read_certificates(path, "PG_SSLROOTCERT")?),
            // Anyone can get a certificate from a public authority, so it proves nothing unless its name is checked.
            None if tls.mode == SslMode::VerifyCa => {
                return Err(Error::connection(
                    format!("verify-ca needs a root certificate, and {DEFAULT_ROOTS} does not exist"),
                    "Set PG_SSLROOTCERT, or use PG_SSLMODE=verify-full with the system's roots.",
                ));
            }
            None if tls.mode == SslMode::VerifyFull => Some(rustls_native_certs::load_native_certs().certs),
            None => None,
        };
        let verifier = Arc::new(Verifier {
            roots,
            checks_name: tls.mode == SslMode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
            was_used: AtomicBool::new(false),
        });
        let versions = if tls.only_1_3 { &[&rustls::version::TLS13] } else { rustls::ALL_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)
            .expect("ring supports TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let mut config = match tls.identity.as_ref().filter(|_| may_encrypt) {
            Some((certificate, key)) => builder.with_client_cert_resolver(identity(certificate, key, &provider)?),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        // A cancel request would try to resume the session, which old servers answer with an error.
        config.resumption = rustls::client::Resumption::disabled();
        Ok(Self { driver: MakeRustlsConnect::new(config.clone()), config: Arc::new(config), verifier })
    }

    /// Whether a server got as far as showing its certificate. Behind a pooler, only we can tell.
    pub fn was_used(&self) -> bool {
        self.verifier.was_used.load(Ordering::Relaxed)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> std::result::Result<ServerCertVerified, rustls::Error> {
        self.was_used.store(true, Ordering::Relaxed);
        if let Some(roots) = &self.roots {
            Chain { leaf, intermediates, roots, now, algorithms: &self.algorithms }.check()?;
        }
        if self.checks_name {
            certificate::check_name(leaf, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    // rustls's own two checks parse the certificate first, and so refuse version 1.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, rustls::Error> {
        let mapping = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = mapping.flat_map(|(_, algorithms)| algorithms.iter());
        certificate::is_signed_by(&certificate::parse(leaf)?, algorithms, message, signed.signature())
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, rustls::Error> {
        let key = certificate::parse(leaf)?.tbs_certificate.subject_public_key_info.to_der();
        let key = SubjectPublicKeyInfoDer::from(key.map_err(|_| CertificateError::BadEncoding)?);
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Skips rustls's check that the key matches, which would refuse a version 1 certificate.
fn identity(certificate: &Path, key: &Path, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
    let chain = read_certificates(certificate, "PG_SSLCERT")?;
    let unusable = |problem: String| {
        Error::connection(
            format!("Cannot use the client key in {}: {problem}", key.display()),
            "PG_SSLKEY must be an unencrypted PEM key. A provider's CA file belongs in PG_SSLROOTCERT.",
        )
    };
    let key =
        PrivateKeyDer::from_pem_slice(&read_pem(key, "PG_SSLKEY")?).map_err(|error| unusable(error.to_string()))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(error.to_string()))?;
    Ok(Arc::new(CertifiedKey::new(chain, key).into()))
}

fn read_certificates(path: &Path, setting: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(&read_pem(path, setting)?).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(certificates) if certificates.is_empty() => Err(unreadable(path, setting, "it holds no certificate")),
        certificates => certificates.map_err(|error| unreadable(path, setting, error)),
    }
}

fn read_pem(path: &Path, setting: &str) -> Result<Vec<u8>> {
    decoding::read_file(path).map_err(|error| unreadable(path, setting, error))
}

fn unreadable(path: &Path, setting: &str, problem: impl std::fmt::Display) -> Error {
    Error::connection(format!("Cannot read {}: {problem}", path.display()), format!("Point {setting} at a PEM file."))
}
