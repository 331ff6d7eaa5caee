//! What a URL says: where the server is and how to log in.

use std::fmt;

use redis::{ConnectionAddr, IntoConnectionInfo, ServerError};

use super::tls::ClientCertificate;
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
    pub(super) certificate: Option<ClientCertificate>,
    pub(super) credentials: Option<Credentials>,
    pub(super) database: i64,
    /// With these, `location` is the first of them.
    pub(super) sentinels: Option<Sentinels>,
}

#[derive(Clone)]
pub(super) struct Credentials {
    pub(super) user: Option<String>,
    pub(super) password: String,
}

impl Credentials {
    /// A user who needs no password must still log in, and any password will do.
    fn new(user: Option<&str>, password: Option<&str>) -> Option<Self> {
        user.or(password).map(|_| Self {
            user: user.map(str::to_owned),
            password: password.unwrap_or_default().to_owned(),
        })
    }
}

/// The sentinels that know where the primary is.
#[derive(Clone)]
pub(super) struct Sentinels {
    pub(super) master_name: String,
    pub(super) all: Vec<Location>,
    pub(super) credentials: Option<Credentials>,
}

impl Endpoint {
    /// No error quotes the URL: in a malformed one, any part may be the password.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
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
        let parameters: Vec<_> = url.query_pairs().into_owned().collect();
        let values = |name: &'static str| {
            let named = parameters.iter().filter(move |(it, _)| it == name);
            named.map(|(_, value)| value.as_str())
        };
        let value = |name| values(name).next_back();

        let info = url.into_connection_info().map_err(|error| {
            // The detail, where there is one, is a piece of the URL.
            let message = error.to_string();
            bad(message.split(" - ").next().unwrap_or_default())
        })?;
        let (location, tls) = locate(info.addr())?;
        for (name, _) in &parameters {
            let (is_allowed, needs) = match name.as_str() {
                "protocol" => continue,
                "db" | "user" | "pass" if by_path => continue,
                "master_name" if !by_path => continue,
                "cert" => (tls, "rediss://"),
                "key" => (value("cert").is_some(), "`cert`"),
                "addr" | "sentinel_username" | "sentinel_password" => {
                    (value("master_name").is_some(), "`master_name`")
                }
                _ => return Err(bad("unknown parameter after `?`")),
            };
            if !is_allowed {
                return Err(bad(&format!("`{name}` needs {needs}")));
            }
        }

        let other_sentinels = values("addr").map(|address| {
            let info = format!("redis://{address}").into_connection_info();
            Ok(locate(
                info.map_err(|_| bad("`addr` is not a host and port"))?
                    .addr(),
            )?
            .0)
        });
        let all = [Ok(location.clone())].into_iter().chain(other_sentinels);
        let all = all.collect::<Result<_, Error>>()?;
        let login = info.redis_settings();
        Ok(Self {
            location,
            tls,
            certificate: value("cert").map(|chain| ClientCertificate {
                chain: chain.into(),
                key: value("key").unwrap_or(chain).into(),
            }),
            credentials: Credentials::new(login.username(), login.password()),
            database: login.db(),
            sentinels: value("master_name").map(|name| Sentinels {
                master_name: name.to_owned(),
                all,
                credentials: Credentials::new(
                    value("sentinel_username"),
                    value("sentinel_password"),
                ),
            }),
        })
    }

    /// Makes a server's words fit to show.
    pub(super) fn quote(&self, error: &ServerError) -> String {
        let mut text = format!("{} {}", error.code(), error.details().unwrap_or_default());
        // The rest would repeat the arguments, and so make every message a new one.
        text.truncate(text.find(", with args").unwrap_or(text.len()));
        let of_sentinels = self.sentinels.iter().flat_map(|it| &it.credentials);
        for Credentials { password, .. } in self.credentials.iter().chain(of_sentinels) {
            if !password.is_empty() {
                text = text.replace(password, "***");
            }
        }
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        text.chars().take(300).map(printable).collect()
    }
}

/// With whether it speaks TLS.
fn locate(address: &ConnectionAddr) -> Result<(Location, bool), Error> {
    match address.clone() {
        ConnectionAddr::Tcp(host, port) => Ok((Location::Tcp { host, port }, false)),
        ConnectionAddr::TcpTls { host, port, .. } => Ok((Location::Tcp { host, port }, true)),
        #[cfg(unix)]
        ConnectionAddr::Unix(path) => Ok((Location::Unix(path), false)),
        _ => Err(bad("this kind of address is not supported")),
    }
}

fn bad(why: &str) -> Error {
    Error::new(format!("invalid Redis URL: {why}"))
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("address", &format_args!("{}", self.location))
            .field("tls", &self.tls)
            .field("database", &self.database)
            .finish_non_exhaustive()
    }
}
