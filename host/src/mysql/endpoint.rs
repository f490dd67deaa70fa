//! Where a server is, and how to log in to it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Text that is never printed or stored.
#[derive(Clone, Default, PartialEq)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("***")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    /// Hosts and ports. A job that only reads uses the first that answers, for all its connections.
    /// A job that writes uses only the first.
    pub addresses: Vec<(String, u16)>,
    pub database: Option<String>,
    pub user: String,
    #[serde(skip)]
    pub password: Secret,
    pub tls: Tls,
    /// Assignments for a `SET` on each connection that runs the user's SQL.
    pub session_variables: Option<String>,
    pub multiple_statements: bool,
    /// Whether a row that an UPDATE leaves as it was counts as affected, as in JDBC.
    pub counts_found_rows: bool,
    pub connect_timeout: Duration,
    pub read_timeout: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tls {
    pub mode: TlsMode,
    /// PEM certificates to trust instead of the system's.
    pub authorities: Option<String>,
    /// A PEM certificate to log in with.
    pub certificate: Option<String>,
    #[serde(skip)]
    pub key: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum TlsMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let addresses = self.addresses.iter().map(|(host, port)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{host}:{port}"),
        });
        let addresses = addresses.collect::<Vec<_>>().join(",");
        write!(out, "mysql://{}@{addresses}/{}", self.user, self.database.as_deref().unwrap_or(""))
    }
}
