//! The process's one Kerberos identity, kept valid for as long as it runs.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use hdfs_native::Token;
use log::{debug, warn};

use super::gssapi::Credential;
use crate::grant;
use crate::hadoop::Config;
use crate::problem::OrHint;
use crate::remote_call::{retry_with_backoff, run_with_timeout};
use crate::runtime::Cancel;

/// The library's own timeouts grow with the number of KDCs in `krb5.conf`.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
const LOGIN_RETRY_TIMEOUT: Duration = Duration::from_secs(15);

static LOGIN: OnceLock<Login> = OnceLock::new();

pub struct Login {
    pub principal: String,
    pub keytab: Option<String>,
}

impl Login {
    /// The properties that `--keytab` and `--principal` set.
    pub const KEYTAB: &str = "sqooner.kerberos.keytab";
    pub const PRINCIPAL: &str = "sqooner.kerberos.principal";
    /// A keytab's tickets never reach the user's own cache.
    pub const PRIVATE_CACHE: &str = "MEMORY:sqooner";

    /// `None` until a server has asked for it.
    pub fn current() -> Option<&'static Self> {
        LOGIN.get()
    }

    pub fn get(config: &Config) -> Result<&'static Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap();
        if let Some(login) = LOGIN.get() {
            return Ok(login);
        }
        // Every tenant would act as the service's own principal.
        ensure!(grant::current().is_none(), "the service runs no jobs on a cluster with Kerberos");
        let keytab = config.get(Self::KEYTAB);
        if let Some(file) = &keytab {
            fs::File::open(file).with_context(|| format!("cannot read the keytab {file}"))?;
        }
        let principal = log_in(config.get(Self::PRINCIPAL), keytab.clone())?;
        let login = LOGIN.get_or_init(|| Self { principal, keytab });
        if login.keytab.is_none() {
            let kinit = config.get("hadoop.kerberos.kinit.command").unwrap_or("kinit".into());
            thread::spawn(move || login.keep_renewing(&kinit));
        }
        Ok(login)
    }

    /// Hadoop's default rule.
    pub fn short_name(&self) -> &str {
        self.principal.split(['/', '@']).next().unwrap_or_default()
    }

    pub fn time_left(&self) -> Result<Duration> {
        Ok(acquire(Some(&self.principal), self.keytab.as_deref())?.2)
    }

    pub(super) fn credential(&self) -> Result<Credential> {
        Ok(acquire(Some(&self.principal), self.keytab.as_deref())?.0)
    }

    /// As Hadoop's own client does. The library renews only what comes from a keytab.
    fn keep_renewing(&self, kinit: &str) {
        let mut has_warned = false;
        while let Ok(left) = self.time_left() {
            thread::sleep((left / 2).max(Duration::from_secs(1)));
            let outcome = Command::new(kinit).arg("-R").output();
            if outcome.is_ok_and(|outcome| outcome.status.success()) {
                debug!("Renewed the ticket of {}", self.principal);
            } else if !std::mem::replace(&mut has_warned, true) {
                let seconds = left.as_secs() / 2;
                warn!(
                    "`{kinit} -R` cannot renew the Kerberos ticket, which ends in {seconds} s; a long job needs --keytab"
                );
            }
        }
    }
}

/// Acquires the first ticket, and returns its principal. Retries while no KDC can be reached.
fn log_in(principal: Option<String>, keytab: Option<String>) -> Result<String> {
    let cancel = Cancel::new();
    let is_retryable = |error: &anyhow::Error| error.is::<std::io::Error>();
    retry_with_backoff("the KDC", LOGIN_RETRY_TIMEOUT, &cancel, is_retryable, || {
        let [principal, keytab] = [&principal, &keytab].map(Option::clone);
        run_with_timeout(LOGIN_TIMEOUT, &cancel, move || {
            Ok(acquire(principal.as_deref(), keytab.as_deref())?.1)
        })
    })
    .context("cannot log in to Kerberos")
}

/// With its principal and the time that it has left.
fn acquire(
    principal: Option<&str>,
    keytab: Option<&str>,
) -> Result<(Credential, String, Duration)> {
    let store = keytab.map(|keytab| [("ccache", Login::PRIVATE_CACHE), ("client_keytab", keytab)]);
    let acquired = Credential::acquire(principal, store.as_ref().map_or(&[][..], |store| store))
        .and_then(|credential| {
            let (principal, left) = credential.inquire()?;
            ensure!(!left.is_zero(), "the ticket of {principal} has expired");
            Ok((credential, principal, left))
        });
    match keytab {
        None => acquired
            .context("the cluster needs Kerberos, and there is no valid ticket")
            .hint("run kinit, and set KRB5CCNAME if it does; or pass --keytab FILE"),
        Some(keytab) => acquired.with_context(|| format!("cannot log in with the keytab {keytab}")).hint(
            "`klist -k` shows its principals for --principal; check too that krb5.conf names a KDC that runs, and the clock",
        ),
    }
}

/// Oozie and YARN name it so.
pub fn token_file() -> Option<PathBuf> {
    env::var_os("HADOOP_TOKEN_FILE_LOCATION").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// The delegation tokens of one kind. They take the place of a ticket.
pub fn tokens(kind: &str) -> Result<Vec<Token>> {
    let Some(file) = token_file() else { return Ok(Vec::new()) };
    let mut tokens = Token::read_token_file(&file)
        .with_context(|| format!("cannot read the tokens in {}", file.display()))
        .hint("check HADOOP_TOKEN_FILE_LOCATION")?;
    tokens.retain(|token| token.kind() == kind);
    Ok(tokens)
}
