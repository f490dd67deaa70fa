//! Gets programs from conda-forge, Debian and Maven Central, once, without root.

use std::env::{self, consts};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::Run;

const MICROMAMBA_RELEASE: &str =
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download";

/// The cache's folder `name`, which `fill` makes unless an earlier call has.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let root = match env::var_os("SQOONER_TESTBED") {
        Some(root) => PathBuf::from(root),
        None => {
            env::home_dir().context("there is no home directory")?.join(".cache/sqooner-testbed")
        }
    };
    fs::create_dir_all(&root)?;
    let lock = File::create(root.join(format!("{name}.lock")))?;
    lock.lock()?;
    let (folder, done) = (root.join(name), root.join(format!("{name}.done")));
    if !done.exists() {
        eprintln!("testbed: preparing {}", folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fill(&folder).with_context(|| format!("cannot prepare {name}"))?;
        File::create(done)?;
    }
    Ok(folder)
}

/// The same, and made anew when the file `recipe` changes.
pub fn cached_for(
    name: &str,
    recipe: &Path,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let edition = BuildHasherDefault::<DefaultHasher>::new().hash_one(fs::read(recipe)?) as u32;
    cached(&format!("{name}-{edition:08x}"), fill)
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// The `bin` folder of an environment with these conda-forge packages.
pub fn conda(packages: &[&str]) -> Result<PathBuf> {
    let name = packages[0].replace('=', "-");
    let prefix = cached(&name, |prefix| {
        let mut create = Command::new(micromamba()?);
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
        ]);
        create.arg("--prefix").arg(prefix).args(packages).run().map(drop)
    })?;
    Ok(prefix.join("bin"))
}

fn micromamba() -> Result<PathBuf> {
    if let Some(installed) = on_path("micromamba") {
        return Ok(installed);
    }
    let platform = match (consts::OS, consts::ARCH) {
        ("macos", "aarch64") => "osx-arm64",
        ("macos", _) => "osx-64",
        (_, "aarch64") => "linux-aarch64",
        _ => "linux-64",
    };
    let release = env::var("MICROMAMBA_RELEASE").unwrap_or(MICROMAMBA_RELEASE.to_owned());
    let folder = cached("micromamba", |folder| {
        let file = folder.join("micromamba");
        let mut curl = Command::new("curl");
        curl.args(["--fail", "--location", "--no-progress-meter", "--create-dirs", "--output"]);
        curl.arg(&file).arg(format!("{release}/micromamba-{platform}")).run()?;
        Ok(fs::set_permissions(file, fs::Permissions::from_mode(0o755))?)
    })?;
    Ok(folder.join("micromamba"))
}

/// A Debian package, unpacked with the libraries that this machine lacks.
pub struct Debian {
    pub usr: PathBuf,
}

impl Debian {
    pub fn unpack(package: &str) -> Result<Self> {
        let root = cached(package, |root| {
            let state = tempfile::tempdir()?;
            let (lists, archives) = (state.path().join("lists"), state.path().join("archives"));
            for folder in [lists.join("partial"), archives.join("partial"), root.to_owned()] {
                fs::create_dir_all(folder)?;
            }
            let apt = |arguments: &[&str]| {
                let mut apt = Command::new("apt-get");
                apt.arg(format!("-oDir::State::Lists={}", lists.display()));
                apt.arg(format!("-oDir::Cache={}", state.path().display()));
                apt.arg("-oDebug::NoLocking=1").args(arguments).run()
            };
            apt(&["update"])?;
            apt(&[
                "install",
                "--yes",
                "--download-only",
                "--reinstall",
                "--no-install-recommends",
                package,
            ])?;
            for archive in fs::read_dir(archives)? {
                let archive = archive?.path();
                if archive.extension().is_some_and(|extension| extension == "deb") {
                    Command::new("dpkg").arg("--extract").arg(archive).arg(root).run()?;
                }
            }
            Ok(())
        })?;
        Ok(Self { usr: root.join("usr") })
    }

    /// `program` is relative to `/usr`.
    pub fn command(&self, program: &str) -> Command {
        let libraries = format!("lib/{}-linux-gnu", consts::ARCH);
        let folders = [self.usr.join(&libraries), self.usr.with_file_name(&libraries)];
        let mut command = Command::new(self.usr.join(program));
        command.env(
            "LD_LIBRARY_PATH",
            env::join_paths(folders).expect("the cache's path has no colon"),
        );
        command
    }
}

const JAVA: [&str; 2] = ["openjdk=25", "maven"];

pub fn java() -> Result<PathBuf> {
    on_path("java").map_or_else(|| Ok(conda(&JAVA)?.join("java")), Ok)
}

/// A folder with the jars of `maven/NAME.pom.xml`.
pub fn jars(name: &str) -> Result<PathBuf> {
    let pom = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("maven/{name}.pom.xml"));
    cached_for(&format!("{name}-jars"), &pom, |folder| {
        let mut maven = match on_path("mvn") {
            Some(installed) => Command::new(installed),
            None => {
                let bin = conda(&JAVA)?;
                let mut maven = Command::new(bin.join("mvn"));
                maven.env("JAVA_HOME", bin.with_file_name("lib/jvm"));
                maven
            }
        };
        maven.current_dir(pom.with_file_name(""));
        maven.args(["--quiet", "--batch-mode", "--settings", "central-only.xml", "--file"]);
        maven.arg(&pom);
        maven.args(["dependency:copy-dependencies", "-DincludeScope=runtime"]);
        maven.arg(format!("-DoutputDirectory={}", folder.display())).run().map(drop)
    })
}
