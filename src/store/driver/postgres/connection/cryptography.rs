//! Chooses the cryptography that TLS is built on.
//!
//! Cargo merges the features of rustls across a program, and rustls panics in the application's own
//! set-up if both `ring` and `aws_lc_rs` are on. So the library turns on neither, and never installs
//! a default. Graviola is a provider that needs no feature of rustls.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

use crate::{Error, Result};

/// The provider that the application has installed, or else Graviola.
pub(super) fn provider() -> Result<Arc<CryptoProvider>> {
    CryptoProvider::get_default().cloned().or_else(|| graviola().map(Arc::new)).ok_or_else(|| {
        let reason = "on this processor TLS needs the application's provider: call rustls's \
                      CryptoProvider::install_default before opening the store, or give sslmode=disable";
        Error::Database(reason.into())
    })
}

/// Graviola panics on a processor that lacks any of these instructions.
#[cfg(target_arch = "x86_64")]
fn graviola() -> Option<CryptoProvider> {
    use std::arch::is_x86_feature_detected as has;
    let has_vectors = has!("ssse3") && has!("avx") && has!("avx2");
    let has_arithmetic = has!("adx") && has!("bmi1") && has!("bmi2");
    (has_vectors && has_arithmetic && has!("aes") && has!("pclmulqdq"))
        .then(rustls_graviola::default_provider)
}

#[cfg(target_arch = "aarch64")]
fn graviola() -> Option<CryptoProvider> {
    use std::arch::is_aarch64_feature_detected as has;
    (has!("neon") && has!("aes") && has!("pmull") && has!("sha2"))
        .then(rustls_graviola::default_provider)
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn graviola() -> Option<CryptoProvider> {
    None
}
