//! TLS, with the meanings that libpq gives to `sslmode` and its companions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate, Version};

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
        let (trusted, mut roots) = (self.trusted()?, RootCertStore::empty());
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Verifier {
            verify: self.verify,
            trusted,
            roots,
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

    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        let usual = || {
            std::env::home_dir()
                .map(|home| home.join(".postgresql/root.crt"))
                .filter(|path| path.exists())
        };
        Ok(match (self.verify, self.roots.clone().or_else(usual).filter(|_| !self.system_roots)) {
            (Verify::Nothing, _) => Vec::new(),
            (_, Some(path)) => certificates(&path)?,
            (Verify::IssuerAndName, None) => rustls_native_certs::load_native_certs().certs,
            (Verify::Issuer, None) => {
                return Err(Error::Database("sslmode=verify-ca needs sslrootcert".into()));
            }
        })
    }
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Unlike rustls's own parser this reads version 1, which older releases of OpenSSL make by default.
fn fields(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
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
        if self.verify == Verify::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let fields = fields(certificate)?;
        if self.trusted.contains(certificate) {
            // It is its own authority, which the usual check refuses in a server's certificate.
            let (from, until) = (fields.validity.not_before, fields.validity.not_after);
            if now.as_secs() < from.to_unix_duration().as_secs() {
                return Err(CertificateError::NotValidYet.into());
            } else if now.as_secs() > until.to_unix_duration().as_secs() {
                return Err(CertificateError::Expired.into());
            }
        } else if fields.version != Version::V3 {
            let reason = "the server's certificate is X.509 version 1, whose issuer cannot be \
                          checked; issue it again with a subjectAltName";
            return Err(rustls::Error::General(reason.into()));
        } else {
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                all,
            )?;
        }
        if self.verify == Verify::IssuerAndName {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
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
        let key = fields(certificate)?.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
