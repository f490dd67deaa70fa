//! JDBC URLs and their parameters, as Connector/J reads them. No error here repeats the URL,
//! which may hold a password.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use log::warn;
use percent_encoding::percent_decode_str;

use crate::problem::{OrHint, problem};

const FORM: &str = "write jdbc:mysql://HOST[:PORT]/DATABASE[?NAME=VALUE&...]";
const ENCODING_HINT: &str = "write one USER:PASSWORD@ before the first host; within it and in a \
    database name, write `/` as %2F, `,` as %2C and `?` as %3F";

/// They tune the Java driver, or choose what is always so here: Unicode, and the server's clock.
const NO_EFFECT: &str = "useunicode characterencoding charactersetresults connectioncollation servertimezone \
    connectiontimezone usetimezone uselegacydatetimecode usejdbccomplianttimezoneshift autoreconnect \
    failoverreadonly maxreconnects allowpublickeyretrieval rewritebatchedstatements usecursorfetch \
    defaultfetchsize donttrackopenresources useserverprepstmts cacheprepstmts usecompression tcpkeepalive \
    yearisdatetype transformedbitisboolean jdbccomplianttruncation nettimeoutforstreamingresults \
    enabledtlsprotocols tlsversions trustcertificatekeystorepassword trustcertificatekeystoretype \
    useoldaliasmetadatabehavior nullcatalogmeanscurrent maxallowedpacket";

pub struct Url {
    pub addresses: Vec<(String, u16)>,
    pub database: Option<String>,
    pub parameters: Parameters,
}

impl Url {
    pub fn parse(typed: &str) -> Result<Self> {
        let url = typed.trim().split_once("//").filter(|(scheme, _)| !scheme.contains(['/', '?']));
        let (scheme, rest) = url.context("--connect is not a JDBC URL").hint(FORM)?;
        let product = scheme.trim_start_matches("jdbc:").split(':').next().unwrap_or_default();
        if !["mysql", "mariadb"].contains(&product.to_ascii_lowercase().as_str()) {
            return Err(problem("Sqooner reads only MySQL and MariaDB", FORM));
        }
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut parameters = Parameters::default();
        let (authority, database) = location.split_once('/').unwrap_or((location, ""));
        let (account, hosts) = split_authority(authority)?;
        for (name, value) in ["user", "password"].into_iter().zip(account.splitn(2, ':')) {
            parameters.set(name, decode(value));
        }
        // A URL that was copied from an XML file keeps its entities.
        for pair in query
            .split('&')
            .map(|pair| pair.trim_start_matches("amp;"))
            .filter(|pair| !pair.is_empty())
        {
            let (name, value) =
                pair.split_once('=').context("a URL parameter has no value").hint(FORM)?;
            parameters.set(name, decode(value));
        }
        // Taken for the database's name, a password would show in messages.
        if database.contains('=') {
            return Err(problem("the URL's parameters must follow a `?`", FORM));
        }
        if database.contains('/') {
            return Err(problem("the URL's database name contains a `/`", ENCODING_HINT));
        }
        let addresses = hosts.into_iter().map(address).collect::<Option<_>>();
        Ok(Self {
            addresses: addresses.context("the URL's host or port is malformed").hint(FORM)?,
            database: Some(decode(database)).filter(|name| !name.is_empty()),
            parameters,
        })
    }
}

/// Returns the `USER[:PASSWORD]` before the first host, and each `HOST[:PORT]`.
fn split_authority(authority: &str) -> Result<(&str, Vec<&str>)> {
    let entries = authority.split(',').map(|entry| entry.rsplit_once('@').unwrap_or(("", entry)));
    let (accounts, hosts): (Vec<_>, Vec<_>) = entries.unzip();
    // A host must never receive the password that was written for another.
    if accounts.iter().any(|account| !account.is_empty() && account.trim() != accounts[0].trim()) {
        return Err(problem("the URL's hosts have different users or passwords", ENCODING_HINT));
    }
    Ok((accounts[0], hosts))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or(text.to_owned(), Into::into)
}

fn address(text: &str) -> Option<(String, u16)> {
    let (host, port) =
        text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "3306"));
    let host = host.trim().trim_matches(['[', ']']);
    let is_plain =
        host.chars().all(|character| character.is_alphanumeric() || ".-_:%".contains(character));
    is_plain.then_some((
        if host.is_empty() { "localhost" } else { host }.to_owned(),
        port.parse().ok()?,
    ))
}

/// Names ignore case. Each is taken once, so that what is left over can be reported.
#[derive(Default)]
pub struct Parameters(BTreeMap<String, (String, String)>);

impl Parameters {
    pub fn set(&mut self, name: &str, value: String) {
        self.0.insert(name.trim().to_ascii_lowercase(), (name.to_owned(), value));
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(&name.to_ascii_lowercase()).map(|(_, value)| value)
    }

    /// One of `choices`, whose names ignore case, hyphens and underscores.
    pub fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        let plain = |text: &str| text.trim().replace(['-', '_'], "").to_ascii_lowercase();
        let Some(&(_, chosen)) = choices.iter().find(|(known, _)| plain(known) == plain(&value))
        else {
            let names: Vec<_> = choices.iter().map(|&(known, _)| known).collect();
            bail!("the URL parameter {name} must be one of {}", names.join(", "));
        };
        Ok(Some(chosen))
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>> {
        self.choice(name, &[("true", true), ("false", false), ("yes", true), ("no", false)])
    }

    /// Milliseconds, where 0 means no limit.
    pub fn timeout(&mut self, name: &str) -> Result<Option<Duration>> {
        let millis = self.take(name).map(|value| value.trim().parse()).transpose();
        let millis = millis
            .map_err(|_| anyhow!("the URL parameter {name} must be a number of milliseconds"))?;
        Ok(millis.filter(|&millis| millis > 0).map(Duration::from_millis))
    }

    pub fn warn_of_unknown(self) {
        for (key, (name, _)) in self.0 {
            if NO_EFFECT.split(' ').all(|known| known != key) {
                warn!("The URL parameter {name} is unknown and has no effect");
            }
        }
    }
}

#[test]
fn urls_take_the_forms_that_users_write() {
    let mut url =
        Url::parse("jdbc:mysql:replication://u:p%40@a,[::1]:7/d%20b?useSSL=No&amp;x=a=b").unwrap();
    assert_eq!(url.addresses, [("a".to_owned(), 3306), ("::1".to_owned(), 7)]);
    assert_eq!(url.database.unwrap(), "d b");
    assert_eq!(
        ["user", "password", "X"].map(|name| url.parameters.take(name).unwrap()),
        ["u", "p@", "a=b"]
    );
    assert_eq!(url.parameters.flag("usessl").unwrap(), Some(false));
    assert_eq!(Url::parse("jdbc:mariadb:///").unwrap().addresses, [("localhost".to_owned(), 3306)]);
    for bad in
        ["jdbc:postgresql://a/b", "jdbc:mysql://a:b/c", "a:3306/b", "jdbc:mysql://a/b;password=c"]
    {
        assert!(Url::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn authority_ends_at_first_slash() {
    for (url, user, database) in [
        ("jdbc:mysql://host/my@db", None, "my@db"),
        ("jdbc:mysql://u@host/a:b@c?x=d@e/f", Some("u"), "a:b@c"),
        ("jdbc:mysql://u@host,u@host/a%2Fb", Some("u"), "a/b"),
    ] {
        let mut parsed = Url::parse(url).unwrap();
        assert!(parsed.addresses.iter().all(|(host, _)| host == "host"), "{url}");
        assert_eq!(parsed.database.unwrap(), database);
        assert_eq!(parsed.parameters.take("user").unwrap_or_default(), user.unwrap_or_default());
    }
    for invalid_url in [
        "jdbc:mysql://u:12/secret@host/db",
        "jdbc:mysql://u:a@host,v:b@other/db",
        "jdbc:mysql:?sslCa=file://host/ca.pem",
    ] {
        assert!(Url::parse(invalid_url).is_err(), "{invalid_url}");
    }
}
