//! TLS, with the meanings that libpq gives to `sslmode` and its companions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Verify {
    #[default]
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Default)]
pub(super) struct Trust {
    pub verify: Verify,
    pub roots: Option<PathBuf>,
    pub system_roots: bool,
    /// The client's own certificate and key.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

fn unusable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::Database(format!("cannot use {}: {error}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(path, error))
}

impl Trust {
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let failure = |error: rustls::Error| Error::Database(format!("cannot set up TLS: {error}"));
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = Verifier {
            verify: self.verify,
            roots: self.root_store()?,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(failure)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let key =
                    PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, error))?;
                builder.with_client_auth_cert(certificates(certificate)?, key).map_err(failure)?
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err(Error::Database("give both sslcert and sslkey, or neither".into())),
        }))
    }

    fn root_store(&self) -> Result<RootCertStore> {
        let usual = || {
            std::env::home_dir()
                .map(|home| home.join(".postgresql/root.crt"))
                .filter(|path| path.exists())
        };
        let found =
            match (self.verify, self.roots.clone().or_else(usual).filter(|_| !self.system_roots)) {
                (Verify::Nothing, _) => Vec::new(),
                (_, Some(path)) => certificates(&path)?,
                (Verify::IssuerAndName, None) => rustls_native_certs::load_native_certs().certs,
                (Verify::Issuer, None) => {
                    return Err(Error::Database("sslmode=verify-ca needs sslrootcert".into()));
                }
            };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found);
        Ok(roots)
    }
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verify != Verify::Nothing {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.verify == Verify::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
