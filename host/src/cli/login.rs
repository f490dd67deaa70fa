//! From the connection flags to an endpoint: the URL, TLS, and every way to give a password.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use log::warn;

use super::flags::Connection;
use super::jdbc::{Parameters, Url};
use crate::fs::FileSystems;
use crate::hadoop::keystore::KeyStore;
use crate::mysql::{Endpoint, Secret, Tls, TlsMode};
use crate::problem::{OrHint, problem};
use crate::{grant, text_file};

const MAX_SECRET_FILE_BYTES: usize = 16 << 20;

pub struct Login {
    pub endpoint: Endpoint,
    /// The URL's parameters that are really options of the source codec.
    pub tinyint1_is_boolean: Option<bool>,
    pub zero_dates: Option<&'static str>,
}

impl Login {
    /// `otherwise` is the password if the flags give none.
    pub fn new(
        flags: &Connection,
        otherwise: Option<String>,
        file_systems: &FileSystems,
    ) -> Result<Self> {
        let Url { addresses, database, mut parameters } = Url::parse(&flags.connect)?;
        if let Some(file) = &flags.connection_param_file {
            let text = text_file::read(file)?;
            java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
                .read_into(|name, value| parameters.set(&name, value))
                .with_context(|| format!("cannot read the properties in {}", file.display()))?;
        }
        let (url_user, url_password) = (parameters.take("user"), parameters.take("password"));
        let password = password(flags, file_systems)?.or(url_password).or(otherwise);
        let endpoint = Endpoint {
            addresses,
            database,
            user: flags.username.clone().or(url_user).unwrap_or_default(),
            password: Secret(password.unwrap_or_default()),
            tls: tls(&mut parameters)?,
            session_variables: parameters
                .take("sessionVariables")
                .filter(|text| !text.trim().is_empty()),
            multiple_statements: parameters.flag("allowMultiQueries")?.unwrap_or(false)
                && grant::current().is_none(),
            counts_found_rows: true,
            connect_timeout: parameters
                .timeout("connectTimeout")?
                .unwrap_or(Duration::from_secs(30)),
            read_timeout: parameters.timeout("socketTimeout")?,
        };
        let zero_dates = [("convertToNull", "null"), ("round", "round"), ("exception", "error")];
        let login = Self {
            endpoint,
            tinyint1_is_boolean: parameters.flag("tinyInt1isBit")?,
            zero_dates: parameters.choice("zeroDateTimeBehavior", &zero_dates)?,
        };
        parameters.warn_of_unknown();
        Ok(login)
    }
}

fn password(flags: &Connection, file_systems: &FileSystems) -> Result<Option<String>> {
    if flags.prompt {
        match rpassword::prompt_password("Enter password: ") {
            Ok(typed) => return Ok(Some(typed)),
            Err(_) => warn!("-P cannot ask for the password without a terminal"),
        }
    }
    if let Some(path) = &flags.password_file {
        if file_systems
            .config
            .get("org.apache.sqoop.credentials.loader.class")
            .is_some_and(|class| !class.ends_with(".FilePasswordLoader"))
        {
            return Err(problem(
                "Sqooner loads no Java class to read a password",
                "use --password-alias",
            ));
        }
        let text = file_systems
            .resolve(path)
            .and_then(|file| text_file::decode(&file.read(MAX_SECRET_FILE_BYTES)?));
        let text = text
            .context("cannot read --password-file")
            .hint("a local file needs file:// before its path")?;
        // Sqoop keeps the line break that editors add, and then fails to log in.
        return Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()));
    }
    if let Some(alias) = &flags.password_alias {
        return stored_password(alias, file_systems)
            .context("cannot resolve --password-alias")
            .map(Some);
    }
    if flags.password.is_some() {
        warn!("Other users can see --password; prefer --password-file, SQOONER_PASSWORD or -P");
    }
    Ok(flags.password.clone())
}

/// As Hadoop's `Configuration.getPassword`: the credential providers, then the property itself.
fn stored_password(alias: &str, file_systems: &FileSystems) -> Result<String> {
    const PROVIDERS: &str = "hadoop.security.credential.provider.path";
    let config = &file_systems.config;
    let password_file =
        config.get("hadoop.security.credstore.java-keystore-provider.password-file");
    let store_password = match (env::var("HADOOP_CREDSTORE_PASSWORD"), password_file) {
        (Ok(password), _) => password,
        (_, Some(name)) => {
            text_file::read(&config.directory.clone().unwrap_or_default().join(name))?
                .trim()
                .to_owned()
        }
        _ => "none".to_owned(),
    };
    for provider in config.get(PROVIDERS).unwrap_or_default().split_terminator(',').map(str::trim) {
        // jceks://hdfs@namenode:8020/path stands for hdfs://namenode:8020/path.
        let nested = provider.split_once("jceks://").and_then(|(_, nested)| nested.split_once('/'));
        let Some((authority, path)) = nested else {
            bail!("`{provider}` is not a jceks:// or localjceks:// provider")
        };
        let (scheme, host) = authority.split_once('@').unwrap_or((authority, ""));
        let file = file_systems.resolve(&format!("{scheme}://{host}/{path}"))?;
        if file.status()?.is_some() {
            let secret = KeyStore::parse(&file.read(MAX_SECRET_FILE_BYTES)?)
                .and_then(|store| store.secret(alias, &store_password));
            if let Some(secret) = secret
                .with_context(|| format!("cannot read {file}"))
                .hint("check HADOOP_CREDSTORE_PASSWORD")?
            {
                return text_file::decode(&secret);
            }
        }
    }
    config
        .get(alias)
        .with_context(|| format!("no provider has `{alias}`"))
        .hint(format!("check -D {PROVIDERS}"))
}

fn tls(parameters: &mut Parameters) -> Result<Tls> {
    let modes = [
        ("DISABLED", TlsMode::Disabled),
        ("PREFERRED", TlsMode::Preferred),
        ("REQUIRED", TlsMode::Required),
        ("VERIFY_CA", TlsMode::VerifyCa),
        ("VERIFY_IDENTITY", TlsMode::VerifyIdentity),
        // MariaDB's driver has its own names.
        ("disable", TlsMode::Disabled),
        ("trust", TlsMode::Required),
        ("verify-full", TlsMode::VerifyIdentity),
    ];
    if parameters.take("clientCertificateKeyStoreUrl").is_some() {
        return Err(problem(
            "a client key in a Java key store cannot be read",
            "export it as PEM, and set sslCert and sslKey",
        ));
    }
    let trusted =
        ["sslCa", "serverSslCert", "trustCertificateKeyStoreUrl"].map(|name| parameters.take(name));
    let authorities =
        trusted.into_iter().flatten().next().map(|path| authorities(&path)).transpose()?;
    let verifies = parameters.flag("verifyServerCertificate")?.unwrap_or(authorities.is_some());
    let older_flags = match (parameters.flag("useSSL")?, parameters.flag("requireSSL")?) {
        (Some(false), _) => TlsMode::Disabled,
        _ if verifies => TlsMode::VerifyCa,
        (_, Some(true)) => TlsMode::Required,
        _ => TlsMode::Preferred,
    };
    let mut pem =
        |name| parameters.take(name).map(|path| text_file::read(Path::new(&path))).transpose();
    let (certificate, key) = (pem("sslCert")?, Secret(pem("sslKey")?.unwrap_or_default()));
    let mode = parameters.choice("sslMode", &modes)?.unwrap_or(older_flags);
    let uses_system_store = mode >= TlsMode::VerifyCa && authorities.is_none();
    if parameters.flag("fallbackToSystemTrustStore")? == Some(false) && uses_system_store {
        return Err(problem(
            "fallbackToSystemTrustStore is false, and the URL names no certificate to trust",
            "set sslCa or trustCertificateKeyStoreUrl",
        ));
    }
    Ok(Tls { mode, authorities, certificate, key })
}

/// The certificates of a PEM file or a Java key store, as PEM.
fn authorities(path: &str) -> Result<String> {
    let path = path.trim_start_matches("file:");
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
    if !KeyStore::is_one(&bytes) {
        let pem = String::from_utf8(bytes).ok().filter(|text| text.contains("BEGIN CERTIFICATE"));
        let hint = "convert a PKCS12 store with `keytool -list -rfc -keystore STORE > ca.pem`";
        return pem
            .with_context(|| format!("{path} is neither PEM nor a JKS key store"))
            .hint(hint);
    }
    let certificates = KeyStore::parse(&bytes)?.certificates.into_iter().map(|der| {
        let body = base64::prelude::BASE64_STANDARD.encode(der);
        format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
    });
    Ok(certificates.collect())
}
