//! MySQL errors, their classification for retries, and their hints.

use std::io;

use super::retry::RetriesExhausted;
use crate::problem::with_hint;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("MySQL error {code}: {message}")]
    Server { code: u16, state: String, message: String },
    #[error("{0}")]
    Network(io::Error),
}

/// Marks an error that concurrent DDL caused. A new plan and a new snapshot may succeed.
#[derive(Debug, thiserror::Error)]
#[error("concurrent DDL changed or locked a source table")]
pub struct SchemaChanged;

impl SchemaChanged {
    pub(super) fn attach_to(cause: anyhow::Error) -> anyhow::Error {
        with_hint(cause.context(Self), "run the job again when the DDL has finished")
    }
}

const TLS_HINT: &str =
    "check sslMode and the certificates named in the URL; useSSL=false connects without TLS";

impl Error {
    pub fn code(error: &anyhow::Error) -> Option<u16> {
        match error.downcast_ref()? {
            Self::Server { code, .. } => Some(*code),
            Self::Network(_) => None,
        }
    }

    pub fn is_network(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::Network(_)))
    }

    /// Returns true if the server is unreachable, is shutting down or has closed the session,
    /// unless a retry loop has already given up on it.
    pub fn is_outage(error: &anyhow::Error) -> bool {
        use io::ErrorKind::*;
        let is_transient = match error.downcast_ref() {
            Some(Self::Server { code, .. }) => matches!(code, 1053 | 1927 | 3169 | 4031),
            Some(Self::Network(error)) => matches!(
                error.kind(),
                BrokenPipe
                    | ConnectionAborted
                    | ConnectionRefused
                    | ConnectionReset
                    | HostUnreachable
                    | NetworkDown
                    | NetworkUnreachable
                    | NotConnected
                    | TimedOut
                    | UnexpectedEof
            ),
            None => false,
        };
        is_transient && !error.is::<RetriesExhausted>()
    }

    /// Returns true for a lock wait timeout, a deadlock, a table that is newer than the snapshot
    /// (1412), and a statement that could not be prepared again (1615).
    pub(super) fn is_ddl_conflict(error: &anyhow::Error) -> bool {
        matches!(Self::code(error), Some(1205 | 1213 | 1412 | 1615))
    }

    pub fn is_deadlock(error: &anyhow::Error) -> bool {
        Self::code(error) == Some(1213)
    }

    pub fn is_lock_timeout(error: &anyhow::Error) -> bool {
        Self::code(error) == Some(1205)
    }

    /// Whether a statement failed for a value or a constraint, so that other rows may yet work.
    pub fn is_about_a_row(error: &anyhow::Error) -> bool {
        const WITHOUT_A_CLASS: [u16; 6] = [1300, 1366, 1526, 3819, 3854, 3988];
        let Some(Self::Server { code, state, .. }) = error.downcast_ref() else { return false };
        ["01", "22", "23", "45"].iter().any(|class| state.starts_with(class))
            || WITHOUT_A_CLASS.contains(code)
    }

    pub fn advised(self) -> anyhow::Error {
        let hint = match &self {
            Self::Network(error) if error.kind() == io::ErrorKind::InvalidData => TLS_HINT,
            Self::Network(_) => {
                "check the host and port in --connect, and that the server is running"
            }
            Self::Server { code, .. } => match code {
                1045 | 1698 => {
                    "check --username and the password, and that the user may log in from this host"
                }
                1044 | 1142 | 1143 => {
                    "check the name, and that the user is granted this: SHOW GRANTS"
                }
                1046 => "name a database after the last / of --connect, or write DATABASE.TABLE",
                1049 => "`sqooner list-databases` shows the names",
                1146 => "`sqooner list-tables` shows the names",
                1040 | 1203 | 1226 => {
                    "use a smaller -m, or raise the server's limit on connections"
                }
                1054 | 1064 => "mend the SQL; `sqooner eval` lets you try it",
                1062 => "to change existing rows, add --update-key and --update-mode allowinsert",
                1364 => "export that column too, or give it a default",
                3159 => "add sslMode=REQUIRED to the URL",
                _ => return self.into(),
            },
        };
        with_hint(self, hint)
    }
}

pub fn network(error: io::Error) -> anyhow::Error {
    Error::Network(error).advised()
}
