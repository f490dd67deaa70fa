//! HDFS, through hdfs-native.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, Credentials, HdfsError, SerializedFormat, WriteOptions};

use log::warn;

use super::hdfs_calls::Calls;
use super::{Entry, FileReader, FileSystem, FileWriter, Status, TRASH};
use crate::hadoop::kerberos::{self, Login};
use crate::hadoop::{Config, user_name};
use crate::network;
use crate::problem::{summarise, with_hint};
use crate::runtime::{Cancel, RUNTIME};

const TOKEN: &str = "HDFS_DELEGATION_TOKEN";

pub struct Hdfs {
    uri: String,
    client: Client,
    calls: Arc<Calls>,
    is_secured: bool,
    /// True if the client's configuration enables the trash. The NameNode's can enable it too.
    has_trash_interval: bool,
}

impl Hdfs {
    pub fn connect(uri: &str, config: &Config) -> Result<Self> {
        // The client of the key server for encryption zones takes the process's default provider.
        let _ = network::cryptography().as_ref().clone().install_default();
        let mut properties: HashMap<_, _> = config.all().collect();
        if !properties.keys().any(|name| name.starts_with("dfs.ha.namenodes.")) {
            // With no other NameNode to fail over to, the default would wait for minutes.
            properties.entry("dfs.client.failover.max.attempts".into()).or_insert("2".into());
        }
        let mut builder = ClientBuilder::new()
            .with_url(uri)
            // The library would read the site files again, without variables or includes.
            .with_config_dir("/dev/null")
            .with_config(properties)
            .with_io_runtime(RUNTIME.handle().clone());
        let is_secured = config.is("hadoop.security.authentication", "kerberos");
        if is_secured
            && kerberos::tokens(TOKEN)?.is_empty()
            && let Login { principal, keytab: Some(keytab) } = Login::get(config)?
        {
            builder = builder
                .with_kerberos_principal(principal)
                .with_kerberos_keytab(keytab)
                .with_kerberos_cache(Login::PRIVATE_CACHE);
        }
        let client = builder.build().with_context(|| format!("cannot use {uri}"));
        let hint = "check the NameNode's address and port, or the name service in hdfs-site.xml";
        let client = client.map_err(|error| with_hint(error, hint))?;
        let trash_interval =
            config.get("fs.trash.interval").and_then(|text| text.trim().parse::<f64>().ok());
        Ok(Self {
            uri: uri.to_owned(),
            client,
            calls: Arc::new(Calls::new(uri, config)),
            is_secured,
            has_trash_interval: trash_interval.is_some_and(|minutes| minutes > 0.0),
        })
    }

    fn is_trash_enabled(&self) -> Result<bool> {
        if self.has_trash_interval {
            return Ok(true);
        }
        // The library has no other way to ask the NameNode. It leaves a path in the trash alone.
        self.calls.retry(async || match self.client.trash(TRASH).await {
            Err(HdfsError::TrashNotEnabled) => Ok(false),
            Ok(_) | Err(HdfsError::FileNotFound(_)) => Ok(true),
            Err(error) => Err(error),
        })
    }

    /// Returns the user's trash in the encryption zone of `path`, whose files cannot leave the zone.
    fn find_zone_trash(&self, path: &str) -> Result<Option<String>> {
        for (index, _) in path.rmatch_indices('/') {
            let trash_root = format!("{}/{TRASH}", &path[..index]);
            if self.status(&trash_root)?.is_some() {
                return Ok(Some(format!("{trash_root}/{}", user_name())));
            }
        }
        Ok(None)
    }

    /// Follows Hadoop's layout, including the timestamp after a name that is taken.
    fn rename_into_trash(&self, path: &str, original_path: &str, trash: &str) -> Result<()> {
        let mut destination = format!("{trash}/Current{original_path}");
        let (parent, _) = destination.rsplit_once('/').expect("the path is absolute");
        self.calls.retry(|| self.client.mkdirs(parent, 0o700, true))?;
        if self.status(&destination)?.is_some() {
            destination += &jiff::Timestamp::now().as_millisecond().to_string();
        }
        self.rename(path, &destination)
    }
}

impl FileSystem for Hdfs {
    fn root_uri(&self) -> &str {
        &self.uri
    }

    fn delegate(&self) -> Result<Option<Vec<u8>>> {
        if !self.is_secured {
            return Ok(None);
        }
        let (mut tokens, mut file) = (kerberos::tokens(TOKEN)?, Credentials::new());
        if tokens.is_empty() {
            let renewer = user_name();
            tokens = self.calls.retry(|| self.client.get_delegation_tokens(&renewer))?;
        }
        tokens.into_iter().for_each(|token| file.add_token(token.service().to_owned(), token));
        Ok(Some(file.to_bytes(SerializedFormat::Writable)))
    }

    fn has_directory_policies(&self) -> bool {
        true
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        let found = self.calls.retry(async || if_found(self.client.get_file_info(path).await))?;
        Ok(found.as_ref().map(status))
    }

    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        let found = self
            .calls
            .retry(async || if_found(self.client.list_status(directory, false).await))?
            .unwrap_or_default();
        let entry = |file: &FileStatus| Entry {
            name: file.path.rsplit('/').next().unwrap_or_default().to_owned(),
            status: status(file),
        };
        Ok(found.iter().map(entry).collect())
    }

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        Ok(Box::new(Reader {
            file: self.calls.retry(|| self.client.read(path))?,
            path: path.to_owned(),
            client: self.client.clone(),
            calls: self.calls.clone(),
        }))
    }

    fn create(&self, path: &str, cancel: &Cancel) -> Result<Box<dyn FileWriter>> {
        let options = WriteOptions::default().overwrite(true).create_parent(false);
        let file = self.calls.write(cancel, self.client.create(path, options))?;
        Ok(Box::new(Writer { file, calls: self.calls.clone(), cancel: cancel.clone() }))
    }

    fn make_dirs(&self, path: &str) -> Result<()> {
        self.calls.retry(|| self.client.mkdirs(path, 0o777, true))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let mut is_repeated = false;
        let exists = async |path| {
            if_found(self.client.get_file_info(path).await).map(|found| found.is_some())
        };
        self.calls.retry(|| {
            let is_repeated = std::mem::replace(&mut is_repeated, true);
            async move {
                // The earlier request may have succeeded although its response was lost.
                if is_repeated && !exists(from).await? && exists(to).await? {
                    return Ok(());
                }
                self.client.rename(from, to, false).await
            }
        })
    }

    /// As in Hive, files that the trash cannot take are deleted.
    fn move_to_trash(&self, path: &str, original_path: &str) -> Result<()> {
        if self.is_trash_enabled()? && self.status(path)?.is_some() {
            let moved = self.rename_into_trash(path, original_path, TRASH).or_else(|error| {
                let zone_trash = self.find_zone_trash(path)?.ok_or(error)?;
                self.rename_into_trash(path, original_path, &zone_trash)
            });
            match moved {
                Ok(()) => return Ok(()),
                Err(error) => warn!(
                    "Deleting the old files of {original_path}, which cannot go to the trash: {}",
                    summarise(&error)
                ),
            }
        }
        self.remove(path)
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.calls.retry(|| self.client.delete(path, true)).map(drop)
    }

    fn removes_trees_atomically(&self) -> bool {
        true
    }

    fn remove_empty_dir(&self, path: &str) -> Result<()> {
        self.calls.retry(|| self.client.delete(path, false)).map(drop)
    }

    /// The file stays open, and the library renews its lease.
    fn hold(&self, path: &str) -> Result<Box<dyn Send + Sync>> {
        // Each run's lock has its own name, so only a repeated request can overwrite it.
        let file = self
            .calls
            .retry(|| self.client.create(path, WriteOptions::default().overwrite(true)))?;
        Ok(Box::new(std::sync::Mutex::new(file)))
    }

    /// The NameNode refuses an append for as long as another writer's lease is alive.
    fn is_held(&self, path: &str) -> Result<bool> {
        self.calls.retry(async || {
            match self.client.append(path).await {
                // Another user's lock cannot be tested.
                Err(HdfsError::AlreadyExists(_) | HdfsError::PermissionDenied(_)) => Ok(true),
                Err(HdfsError::RPCError(class, _))
                    if class.ends_with("RecoveryInProgressException") =>
                {
                    Ok(false)
                }
                Err(HdfsError::FileNotFound(_)) => Ok(false),
                Err(error) => Err(error),
                Ok(mut file) => file.close().await.map(|()| false),
            }
        })
    }
}

struct Reader {
    file: hdfs_native::file::FileReader,
    path: String,
    client: Client,
    calls: Arc<Calls>,
}

impl FileReader for Reader {
    fn length(&self) -> u64 {
        self.file.file_length() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<Bytes> {
        let mut is_repeated = false;
        self.calls.retry(|| {
            let is_repeated = std::mem::replace(&mut is_repeated, true);
            async move {
                if !is_repeated {
                    return self.file.read_range(offset as usize, length).await;
                }
                // The blocks may be elsewhere by now, and the open file avoids DataNodes that failed.
                let file = self.client.read(&self.path).await?;
                if file.file_length() != self.file.file_length() {
                    return Err(HdfsError::FileNotFound(
                        "it was replaced while this job read it".into(),
                    ));
                }
                file.read_range(offset as usize, length).await
            }
        })
    }
}

struct Writer {
    file: hdfs_native::file::FileWriter,
    calls: Arc<Calls>,
    cancel: Cancel,
}

impl FileWriter for Writer {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.calls.write(&self.cancel, self.file.write_bytes(bytes.into())).map(drop)
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        // Delay complete() until the DataNode has reported the last block; otherwise hdfs-native
        // sleeps 500 ms.
        const PAUSE: Duration = Duration::from_millis(4);
        let mut closing = pin!(self.file.close());
        let mut pause = Duration::ZERO;
        let delayed = poll_fn(|context| {
            std::thread::sleep(std::mem::replace(&mut pause, PAUSE));
            closing.as_mut().poll(context)
        });
        self.calls.write(&self.cancel, delayed)
    }
}

fn if_found<T>(result: Result<T, HdfsError>) -> Result<Option<T>, HdfsError> {
    match result {
        Err(HdfsError::FileNotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

fn status(file: &FileStatus) -> Status {
    Status { is_dir: file.isdir, length: file.length as u64, modified: file.modification_time }
}
