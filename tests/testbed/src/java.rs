//! What the Java servers share: settings, our own small classes, and clients that stay running.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Result, bail};

use crate::{Realm, Run, fetch};

pub const LOG_SETTINGS: &str = "log4j.rootLogger=${level},console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
";

pub fn site_xml(properties: &[(&str, String)]) -> String {
    let properties = properties.iter().map(|(name, value)| {
        format!("<property><name>{name}</name><value>{value}</value></property>\n")
    });
    format!("<configuration>\n{}</configuration>\n", properties.collect::<String>())
}

/// A class path that starts with a folder of settings and of classes from `java/`.
pub struct Jvm {
    java: PathBuf,
    class_path: String,
    variables: Vec<(&'static str, String)>,
}

impl Jvm {
    /// The compiler's warnings are errors. `jars` are names for [`fetch::jars`].
    pub fn new(
        folders: &[&Path],
        jars: &[&str],
        classes: &[&str],
        realm: Option<&Realm>,
    ) -> Result<Self> {
        let jars = jars.iter().map(|name| Ok(fetch::jars(name)?.join("*")));
        let entries = folders.iter().map(|&folder| Ok(folder.to_owned())).chain(jars);
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let jvm = Self {
            // Hive and HBase bring Hadoop libraries that cannot find their user on Java 25.
            java: fetch::conda(&["openjdk=17"])?.join("java"),
            variables: realm.map(Realm::java_variables).unwrap_or_default(),
            class_path: std::env::join_paths(entries)?.display().to_string(),
        };
        fs::write(folders[0].join("log4j.properties"), LOG_SETTINGS)?;
        let mut javac = Command::new(jvm.java.canonicalize()?.with_file_name("javac"));
        javac
            .args([
                "-Xlint:all,-path,-classfile",
                "-Werror",
                "-proc:none",
                "-cp",
                &jvm.class_path,
                "-d",
            ])
            .arg(folders[0]);
        javac.args(classes.iter().map(|class| source(&format!("{class}.java")))).run()?;
        Ok(jvm)
    }

    pub fn command(&self, log_level: &str, options: &[&str], class: &str) -> Command {
        let mut java = Command::new(&self.java);
        java.arg(format!("@{}", source("opens.flags").display()))
            .arg(format!("-Dlevel={log_level}"));
        java.args(["-Dfile.encoding=UTF-8", "-Duser.timezone=UTC"]).args(options);
        java.envs(self.variables.clone()).args(["-cp", &self.class_path, class]);
        java
    }
}

/// For programs that end before the optimising compiler pays.
pub const QUICK_START: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("java").join(name)
}

/// A class that extends `Shell.java`. It ends when its input does.
pub struct Shell(Mutex<Child>);

impl Shell {
    pub fn start(mut command: Command, log: &Path) -> Result<Self> {
        command.current_dir(log.with_file_name("")).stderr(File::create(log)?);
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?.into()))
    }

    /// The lines of the answer.
    pub fn ask(&self, request: &str) -> Result<Vec<String>> {
        let mut child = self.0.lock().unwrap();
        writeln!(child.stdin.as_mut().expect("it is piped"), "{}", request.replace('\n', " "))?;
        let mut answer = Vec::new();
        for line in BufReader::new(child.stdout.as_mut().expect("it is piped")).lines() {
            match line?.split_at_checked(1) {
                Some((">", text)) => answer.push(text.to_owned()),
                Some((".", _)) => return Ok(answer),
                other => bail!("`{request}` failed: {}", other.unwrap_or_default().1),
            }
        }
        bail!("the Java client ended at `{request}`")
    }
}
