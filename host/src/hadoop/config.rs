//! Hadoop's properties: the site files, then `-conf` files, then `-D`.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node, ParsingOptions};

use crate::hadoop::kerberos::Login;
use crate::problem::problem;
use crate::text_file;

/// Hadoop's own bound on variables within variables; it also ends a loop of includes.
const MAX_DEPTH: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Config {
    properties: BTreeMap<String, String>,
    finals: BTreeSet<String>,
    /// Where the site files were found.
    pub directory: Option<PathBuf>,
}

/// The name under which HDFS knows us.
pub fn user_name() -> String {
    let own = || {
        Login::current().map_or(env::var("HADOOP_USER_NAME"), |login| Ok(login.short_name().into()))
    };
    let named = env::var("HADOOP_PROXY_USER").or_else(|_| own());
    named.unwrap_or_else(|_| whoami::username().unwrap_or_default())
}

impl Config {
    pub fn discover() -> Result<Self> {
        let directory = find_directory("HADOOP", "etc/hadoop", "/etc/hadoop/conf")?;
        let sqoop = sqoop_directory()?;
        let site_files = ["core-site.xml", "hdfs-site.xml", "mapred-site.xml"];
        let files =
            directory.iter().flat_map(|directory| site_files.map(|name| directory.join(name)));
        let mut config = Self::default();
        for file in files.chain(sqoop.map(|directory| directory.join("sqoop-site.xml"))) {
            if file.exists() {
                config.load(&file)?;
            }
        }
        Ok(Self { directory, ..config })
    }

    /// These properties over those of `hive-site.xml` or `hbase-site.xml`. Users often copy that
    /// file to Hadoop's or Sqoop's directory.
    pub fn over_site(&self, product: &str, home: Option<&Path>) -> Result<Self> {
        let usual =
            find_directory(&product.to_uppercase(), "conf", &format!("/etc/{product}/conf"))?;
        let directories =
            [sqoop_directory()?, self.directory.clone(), usual, home.map(|home| home.join("conf"))];
        let mut config = Self::default();
        for directory in directories.into_iter().flatten() {
            let file = directory.join(format!("{product}-site.xml"));
            if file.exists() {
                config.load(&file)?;
            }
            // Clients of Hive 3 and later read this too. A server's copy may be private.
            let file = directory.join("metastore-site.xml");
            if product == "hive" && std::fs::File::open(&file).is_ok() {
                config.load(&file)?;
            }
        }
        config.properties.extend(self.properties.clone());
        Ok(config)
    }

    pub fn load(&mut self, file: &Path) -> Result<()> {
        self.include(file, 0)
    }

    /// Sets a property even if a file made it final, as `-D` does.
    pub fn set(&mut self, name: &str, value: &str) {
        self.properties.insert(current_name(name).to_owned(), value.to_owned());
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.properties.get(name).map(|value| self.expand(value.trim(), 0))
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    pub fn all(&self) -> impl Iterator<Item = (String, String)> {
        self.properties.keys().filter_map(|name| Some((name.clone(), self.get(name)?)))
    }

    fn include(&mut self, file: &Path, depth: usize) -> Result<()> {
        let text = text_file::read(file)?;
        let mut parse = || {
            ensure!(depth < MAX_DEPTH, "it includes itself");
            let options = ParsingOptions { allow_dtd: true, ..Default::default() };
            let document = Document::parse_with_options(text.trim_start(), options)?;
            for node in document.descendants() {
                match (node.tag_name().name(), node.attribute("href")) {
                    ("property", _) => self.add(node),
                    ("include", Some(href)) => {
                        let included = file.with_file_name(href.trim_start_matches("file://"));
                        if included.exists() || child(node, "fallback").is_none() {
                            self.include(&included, depth + 1)?;
                        }
                    }
                    _ => {}
                }
            }
            Ok(())
        };
        parse().with_context(|| format!("cannot read the settings in {}", file.display()))
    }

    fn add(&mut self, property: Node) {
        let part = |tag| property.attribute(tag).or_else(|| child(property, tag)?.text());
        let (Some(name), Some(value)) = (part("name"), part("value")) else { return };
        let name = current_name(name.trim());
        if !self.finals.contains(name) {
            self.set(name, value);
        }
        if part("final").is_some_and(|flag| flag.trim() == "true") {
            self.finals.insert(name.to_owned());
        }
    }

    /// Replaces `${property}`, `${env.NAME}` and `${env.NAME:-default}`. Unknown ones stay.
    fn expand(&self, value: &str, depth: usize) -> String {
        let reference =
            value.split_once("${").and_then(|(head, rest)| Some((head, rest.split_once('}')?)));
        let Some((head, (name, tail))) = reference.filter(|_| depth < MAX_DEPTH) else {
            return value.to_owned();
        };
        let found = match name.strip_prefix("env.") {
            Some(variable) => match variable.split_once(":-") {
                Some((variable, default)) => Some(env::var(variable).unwrap_or(default.to_owned())),
                None => env::var(variable).ok(),
            },
            None if name == "user.name" => whoami::username().ok(),
            None => {
                self.properties.get(current_name(name)).map(|inner| self.expand(inner, depth + 1))
            }
        };
        let found = found.unwrap_or_else(|| format!("${{{name}}}"));
        format!("{head}{found}{}", self.expand(tail, depth + 1))
    }
}

fn child<'a>(node: Node<'a, 'a>, tag: &str) -> Option<Node<'a, 'a>> {
    node.children().find(|child| child.tag_name().name() == tag)
}

fn current_name(name: &str) -> &str {
    match name {
        "fs.default.name" => "fs.defaultFS",
        "mapred.output.compress" => "mapreduce.output.fileoutputformat.compress",
        "mapred.output.compression.codec" => "mapreduce.output.fileoutputformat.compress.codec",
        current => current,
    }
}

fn sqoop_directory() -> Result<Option<PathBuf>> {
    find_directory("SQOOP", "conf", "/etc/sqoop/conf")
}

/// `$X_CONF_DIR`, else below `$X_HOME`, else the packages' place: cron sets no variables.
fn find_directory(product: &str, below_home: &str, packaged: &str) -> Result<Option<PathBuf>> {
    let variable = |suffix| {
        env::var_os(format!("{product}_{suffix}"))
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(named) = variable("CONF_DIR") {
        if !named.is_dir() {
            let message =
                format!("{product}_CONF_DIR is {}, which is no directory", named.display());
            return Err(problem(message, "point it at the directory with the *-site.xml files"));
        }
        return Ok(Some(named));
    }
    let candidates = variable("HOME").map(|home| home.join(below_home)).into_iter();
    Ok(candidates.chain([packaged.into()]).find(|directory| directory.is_dir()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_may_use_variables_includes_finals_and_old_names() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, body: &str| {
            let xml = format!(
                "\u{feff}<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>"
            );
            std::fs::write(folder.path().join(name), xml).unwrap();
        };
        write(
            "hosts.xml",
            "<property><name>nn</name><value>a</value><final>true</final></property>",
        );
        write(
            "site.xml",
            "<xi:include href='hosts.xml'/><property name='nn' value='b'/>
             <property name='loop' value='${loop}'/>
             <property><name> fs.default.name </name>
               <value> hdfs://${nn}:${env.NO_SUCH_VARIABLE:-8020}/${unknown} </value></property>",
        );
        let mut config = Config::default();
        config.load(&folder.path().join("site.xml")).unwrap();
        assert_eq!(config.get("fs.defaultFS").unwrap(), "hdfs://a:8020/${unknown}");
        assert_eq!(config.get("loop").unwrap(), "${loop}");
    }
}
