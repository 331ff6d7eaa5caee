//! What a URL says: where the server is and how to log in.

use std::fmt;

use redis::{ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo};

use crate::Error;

/// Where one server listens.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) enum Location {
    Tcp {
        host: String,
        port: u16,
    },
    #[cfg(unix)]
    Unix(std::path::PathBuf),
}

impl Location {
    /// Another node, as this one names it. An empty host stands for its own.
    pub(super) fn neighbour(&self, host: &str, port: u16) -> Option<Self> {
        let host = match (host, self) {
            ("?", _) => return None,
            ("", Self::Tcp { host, .. }) => host,
            _ => host,
        };
        Some(Self::Tcp {
            host: host.to_owned(),
            port,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => {
                write!(f, "[{}]:{port}", host.escape_debug())
            }
            Self::Tcp { host, port } => write!(f, "{}:{port}", host.escape_debug()),
            #[cfg(unix)]
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

/// A parsed URL. Nothing that it prints holds the password.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(super) location: Location,
    pub(super) tls: bool,
    pub(super) login: RedisConnectionInfo,
}

impl Endpoint {
    /// No error quotes the URL: in a malformed one, any part may be the password.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let bad = |why: &str| Error::new(format!("invalid Redis URL: {why}"));
        let url = redis::parse_redis_url(url).ok_or_else(|| {
            bad("expected redis://[user:password@]host[:port][/database], or rediss:// for TLS")
        })?;
        if url.fragment() == Some("insecure") {
            return Err(bad(
                "certificates are always verified; name your authority's in SSL_CERT_FILE",
            ));
        }
        // A bare `#`, `?` or `/` in a password makes what precedes it parse as a host and port.
        let by_path = url.scheme().ends_with("unix");
        let tail = [url.path(), url.query().unwrap_or("")];
        if url.fragment().is_some() || !by_path && tail.iter().any(|part| part.contains('@')) {
            return Err(bad(
                "write `#`, `?` and `/` in a password as %23, %3F and %2F",
            ));
        }
        if url.query_pairs().any(|(name, _)| {
            name != "protocol" && !(by_path && matches!(&*name, "db" | "user" | "pass"))
        }) {
            return Err(bad("unknown parameter after `?`"));
        }
        let info = url.into_connection_info().map_err(|error| {
            // The detail, where there is one, is a piece of the URL.
            let message = error.to_string();
            bad(message.split(" - ").next().unwrap_or_default())
        })?;
        let (location, tls) = match info.addr().clone() {
            ConnectionAddr::Tcp(host, port) => (Location::Tcp { host, port }, false),
            ConnectionAddr::TcpTls { host, port, .. } => (Location::Tcp { host, port }, true),
            #[cfg(unix)]
            ConnectionAddr::Unix(path) => (Location::Unix(path), false),
            _ => return Err(bad("this kind of address is not supported")),
        };
        Ok(Self {
            location,
            tls,
            login: info.redis_settings().clone(),
        })
    }

    /// Makes a server's words fit to show.
    pub(super) fn quote(&self, text: &str) -> String {
        let text = match self.login.password() {
            Some(password) if !password.is_empty() => text.replace(password, "***"),
            _ => text.to_owned(),
        };
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        text.chars().take(300).map(printable).collect()
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("address", &format_args!("{}", self.location))
            .field("tls", &self.tls)
            .field("database", &self.login.db())
            .finish_non_exhaustive()
    }
}
