//! TLS settings.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};

/// The PEM files with which this machine proves who it is.
#[derive(Clone)]
pub(super) struct ClientCertificate {
    pub(super) chain: PathBuf,
    pub(super) key: PathBuf,
}

/// Trusts the platform's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
///
/// The provider is named here rather than taken from the process, which may have none or two.
/// It is the one that `rustls` has by default, so that ours does not make that choice ambiguous.
pub(super) fn configure(certificate: Option<&ClientCertificate>) -> io::Result<Arc<ClientConfig>> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        return Err(io::Error::other(match found.errors.first() {
            Some(cause) => format!("no certificate authority is trusted: {cause}"),
            None => "no certificate authority is trusted: set SSL_CERT_FILE".to_owned(),
        }));
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots);
    let Some(ClientCertificate { chain, key }) = certificate else {
        return Ok(Arc::new(builder.with_no_client_auth()));
    };
    let certificates = CertificateDer::pem_file_iter(chain)
        .and_then(Iterator::collect)
        .map_err(unreadable("certificate", chain))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(unreadable("key", key))?;
    let config = builder.with_client_auth_cert(certificates, key);
    config
        .map(Arc::new)
        .map_err(|cause| io::Error::other(format!("cannot use the client certificate: {cause}")))
}

fn unreadable(what: &str, path: &Path) -> impl FnOnce(pem::Error) -> io::Error {
    move |cause| io::Error::other(format!("cannot read the client {what} {path:?}: {cause}"))
}

pub(super) fn session(config: &Arc<ClientConfig>, name: &str) -> io::Result<ClientConnection> {
    let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(Arc::clone(config), name).map_err(io::Error::other)
}
