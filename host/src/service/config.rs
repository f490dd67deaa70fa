//! The operator's file. What it does not grant is denied.

use std::collections::{BTreeMap, HashSet};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::fs::FileSystems;
use crate::grant::Grant;
use crate::plugin::Identity;
use crate::problem::{OrHint, problem};
use crate::{hadoop, text_file};

/// Relative paths start at the file's directory.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    #[serde(default = "usual_state")]
    pub state_directory: PathBuf,
    /// A plugin store, of which tenants may use the names that they are granted.
    pub plugin_directory: Option<PathBuf>,
    pub metrics_token_sha256: Option<String>,
    pub tls: Option<Tls>,
    pub tenants: BTreeMap<String, Tenant>,
}

fn usual_state() -> PathBuf {
    "state".into()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tls {
    pub certificate_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tenant {
    token_sha256: String,
    paths: Vec<String>,
    hive_databases: Vec<String>,
    hbase_namespaces: Vec<String>,
    pub plugins: Vec<String>,
    pub may_upload: bool,
    pub hadoop_user: Option<String>,
    pub connections: BTreeMap<String, Connection>,
    /// Names, and the files that hold them.
    secrets: BTreeMap<String, PathBuf>,
    pub limits: Limits,
    #[serde(skip)]
    prefixes: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Connection {
    pub url: String,
    pub username: String,
    password_file: Option<PathBuf>,
    #[serde(default)]
    pub may_eval: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    pub running_jobs: NonZeroU32,
    pub queued_jobs: NonZeroU32,
    pub plugins: u32,
    pub upload: ByteSize,
    /// The rest are for each job.
    pub connections: NonZeroU32,
    pub memory: ByteSize,
    pub cpu_seconds: NonZeroU64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            running_jobs: const { NonZeroU32::new(2).unwrap() },
            queued_jobs: const { NonZeroU32::new(500).unwrap() },
            plugins: 20,
            upload: ByteSize::mib(64),
            connections: const { NonZeroU32::new(4).unwrap() },
            memory: ByteSize::gib(2),
            cpu_seconds: const { NonZeroU64::new(3600).unwrap() },
        }
    }
}

pub fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

impl Config {
    pub fn load(file: &Path) -> Result<Self> {
        let text = text_file::read(file)?;
        let load = || {
            // The library's own message quotes the line, which may hold a password.
            let mut config: Self = toml::from_str(&text).map_err(|error| {
                let line =
                    error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
                anyhow::anyhow!("line {line}: {}", error.message())
            })?;
            config.settle(&file.canonicalize()?).map(|()| config)
        };
        load().with_context(|| format!("cannot use {}", file.display()))
    }

    fn settle(&mut self, file: &Path) -> Result<()> {
        let base = file.parent().unwrap_or(file);
        let tls =
            self.tls.iter_mut().flat_map(|tls| [&mut tls.certificate_file, &mut tls.key_file]);
        let mut own = vec![file.to_owned()];
        for path in tls.chain([&mut self.state_directory]).chain(&mut self.plugin_directory) {
            *path = base.join(&path);
            own.push(path.clone());
        }
        let mut tokens = HashSet::new();
        for token in self.metrics_token_sha256.iter_mut() {
            check_token(token, &mut tokens).context("metrics-token-sha256")?;
        }
        for (name, tenant) in &mut self.tenants {
            let mut settle = || {
                ensure!(
                    Identity::is_name(name),
                    "a name is up to 64 letters, digits, hyphens and underscores"
                );
                ensure!(
                    tenant.plugins.is_empty() || self.plugin_directory.is_some(),
                    "`plugins` needs a plugin-directory"
                );
                check_token(&mut tenant.token_sha256, &mut tokens).context("token-sha256")?;
                own.extend(tenant.settle(base)?);
                Ok(())
            };
            settle().with_context(|| format!("the tenant `{name}`"))?;
        }
        let files = FileSystems::new(hadoop::Config::default(), true);
        for path in own {
            let place = files.resolve(&path.to_string_lossy())?;
            let within = format!("{}/", place.path);
            for (name, tenant) in &self.tenants {
                let grant = Grant { paths: tenant.prefixes.clone(), ..Grant::default() };
                let is_inside = |(root, path): &(String, String)| {
                    root == place.fs.root_uri() && path.starts_with(&within)
                };
                if grant.has_path(place.fs.root_uri(), &place.path)
                    || grant.paths.iter().any(is_inside)
                {
                    bail!(
                        "the paths of `{name}` reach {}, which is the service's own",
                        path.display()
                    );
                }
            }
        }
        Ok(())
    }

    pub fn tenant_of(&self, token: &str) -> Option<&str> {
        let digest = digest(token);
        self.tenants
            .iter()
            .find(|(_, tenant)| tenant.token_sha256 == digest)
            .map(|(name, _)| name.as_str())
    }

    pub fn shared_plugins(&self, tenant: &Tenant) -> Option<(PathBuf, Vec<String>)> {
        self.plugin_directory.clone().map(|store| (store, tenant.plugins.clone()))
    }

    /// Reads the secrets afresh, and of the passwords only that of `connection`.
    pub fn grant(&self, tenant: &Tenant, connection: Option<&str>) -> Result<Grant> {
        let read = |file: &PathBuf| {
            anyhow::Ok(text_file::read(file)?.trim_end_matches(['\r', '\n']).to_owned())
        };
        let password_file =
            connection.and_then(|name| tenant.connections[name].password_file.as_ref());
        let secrets = tenant.secrets.iter().map(|(name, file)| Ok((name.clone(), read(file)?)));
        Ok(Grant {
            paths: tenant.prefixes.clone(),
            hive_databases: tenant.hive_databases.iter().map(|name| name.to_lowercase()).collect(),
            hbase_namespaces: tenant.hbase_namespaces.clone(),
            shared_plugins: self.shared_plugins(tenant),
            has_own_plugins: tenant.may_upload,
            upload: None,
            password: password_file.map(read).transpose()?,
            secrets: secrets.collect::<Result<_>>()?,
        })
    }
}

fn check_token(token: &mut String, taken: &mut HashSet<String>) -> Result<()> {
    *token = token.trim().to_lowercase();
    let is_digest = token.len() == 64 && token.bytes().all(|digit| digit.is_ascii_hexdigit());
    if !is_digest || *token == digest("") {
        return Err(problem(
            "it is not the 64 hex digits of a token's digest",
            "run `printf %s \"$TOKEN\" | sha256sum`",
        ));
    }
    ensure!(taken.insert(token.clone()), "it is another's too");
    Ok(())
}

impl Tenant {
    /// Returns the files that hold its secrets.
    fn settle(&mut self, base: &Path) -> Result<Vec<PathBuf>> {
        let files = FileSystems::new(hadoop::Config::discover()?, false);
        for typed in &self.paths {
            let beside = typed
                .strip_prefix("./")
                .map(|rest| format!("file://{}", base.join(rest).display()));
            let uri = beside.as_ref().unwrap_or(typed);
            ensure!(
                uri.contains("://"),
                "the path `{typed}` must start with hdfs://, file:// or ./"
            );
            let place = files.resolve(uri)?;
            self.prefixes.push((
                place.fs.root_uri().to_owned(),
                place.path.trim_end_matches('/').to_owned(),
            ));
        }
        let passwords =
            self.connections.values_mut().flat_map(|connection| &mut connection.password_file);
        let secrets = passwords.chain(self.secrets.values_mut()).map(|file| {
            *file = base.join(&file);
            text_file::read(file)
                .map(|_| file.clone())
                .hint("a relative path starts beside this file")
        });
        secrets.collect()
    }
}
