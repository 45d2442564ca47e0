//! Sets up TLS, and checks a server's certificate.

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
    SupportedProtocolVersion,
};
use tokio_postgres::config::SslNegotiation;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::cryptography;
use crate::{Error, Result};

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verify {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub(crate) struct Trust {
    /// Whether a server that has no TLS is refused.
    pub is_required: bool,
    pub verify: Verify,
    /// The file of trusted issuers. Without one, they are the system's.
    pub roots: Option<PathBuf>,
    /// The client's own certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub versions: Vec<&'static SupportedProtocolVersion>,
    /// Whether the host's name is sent in the handshake (SNI).
    pub sends_name: bool,
    pub negotiation: SslNegotiation,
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
        let provider = cryptography::provider()?;
        let (trusted, mut roots) = (self.trusted()?, RootCertStore::empty());
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Verifier {
            verify: self.verify,
            trusted,
            roots,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(failure)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| {
                    unusable(key, format!("{error}; sslkey must be PEM, and not encrypted"))
                })?;
                builder.with_client_auth_cert(certificates(certificate)?, key).map_err(failure)?
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        if self.negotiation == SslNegotiation::Direct {
            config.alpn_protocols = vec![b"postgresql".to_vec()];
        }
        Ok(MakeRustlsConnect::new(config))
    }

    fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        match (self.verify, &self.roots) {
            (Verify::Nothing, _) => Ok(Vec::new()),
            (_, Some(path)) => certificates(path),
            (_, None) => Ok(rustls_native_certs::load_native_certs().certs),
        }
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
