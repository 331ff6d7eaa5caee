//! TLS settings.

use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

/// Trusts the platform's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
///
/// The provider is named here rather than taken from the process, which may have none or two.
/// It is the one that `rustls` has by default, so that ours does not make that choice ambiguous.
pub(super) fn configure() -> io::Result<Arc<ClientConfig>> {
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
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config))
}

/// The handshake takes place with the first write.
pub(super) fn session(config: &Arc<ClientConfig>, host: &str) -> io::Result<ClientConnection> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(Arc::clone(config), name).map_err(io::Error::other)
}
