//! A plugin's project. It holds a copy of the SDK and the WIT, so it needs no registry for them.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use serde::{Deserialize, Serialize};
use wit_component::ComponentEncoder;

use crate::plugin::{BUILT_IN, Identity, Kind};
use crate::problem::{OrHint, problem};
use crate::text_file;

static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/wit");
/// For each language: `library/`, the files of a `project/`, and a source for each of the `kinds/`.
static KITS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/kits");

const MANIFEST: &str = "sqooner-plugin.json";
const VERSION: u32 = 1;
/// Each build writes this directory anew.
const LIBRARY: &str = "sqooner";
/// What the templates call the plugin.
const PLACEHOLDER: &str = "my-plugin";
const RUST_TARGET: &str = "wasm32-unknown-unknown";

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    /// Its directory among the kits, and the project's source file.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => ("rust", "src/lib.rs"),
            Self::Python => ("python", "plugin.py"),
            Self::Js => ("js", "plugin.js"),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Project {
    version: u32,
    name: String,
    kind: String,
    language: Language,
    #[serde(skip)]
    pub directory: PathBuf,
}

impl Project {
    /// The directory's last part is the plugin's name. Returns the source file.
    pub fn create(directory: &Path, kind: Kind, language: Language) -> Result<PathBuf> {
        let name = directory.file_name().unwrap_or_default().display().to_string();
        if !Identity::is_name(&name)
            || !name.starts_with(char::is_alphabetic)
            || name == "sqooner-sdk"
            || BUILT_IN.iter().any(|&(known, _)| known == name)
        {
            return Err(problem(
                format!("a plugin cannot be named {name:?}"),
                "start with a letter, use letters, digits, - and _, and avoid the built-ins' names",
            ));
        }
        if fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(problem(
                format!("{} is not empty", directory.display()),
                "choose another name",
            ));
        }
        let project = Self {
            version: VERSION,
            name,
            kind: kind.name().into(),
            language,
            directory: directory.into(),
        };
        let (kit, source) = language.names();
        project.unpack(kit_part(kit, "project"), "")?;
        let template = kit_part(kit, "kinds")
            .files()
            .find(|file| file.path().file_stem().is_some_and(|stem| stem == kind.name()));
        project.write(source, template.expect("each kit has every kind").contents())?;
        project.write(MANIFEST, (serde_json::to_string_pretty(&project)? + "\n").as_bytes())?;
        project.write("sample.csv", b"id,name,email\n1,first,first@example.com\n2,second,\n")?;
        project.unpack_library()?;
        Ok(directory.join(source))
    }

    pub fn open(directory: &Path) -> Result<Self> {
        let file = directory.join(MANIFEST);
        let text = text_file::read(&file)
            .hint("run this in a directory that `sqooner plugin new` made, or name a plugin")?;
        let project: Self = serde_json::from_str(&text)
            .with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(project.version == VERSION, "a newer Sqooner made this project");
        ensure!(Identity::is_name(&project.name), "the name in {} is no plugin's", file.display());
        Ok(Self { directory: directory.into(), ..project })
    }

    /// Returns the component's file.
    pub fn build(&self) -> Result<PathBuf> {
        self.unpack_library()?;
        let (output, world, wit) = (
            format!("{}.wasm", self.name),
            format!("{}-plugin", self.kind),
            format!("{LIBRARY}/wit"),
        );
        match self.language {
            Language::Rust => fs::write(self.directory.join(&output), self.build_rust()?)?,
            Language::Python => {
                let install = "pip install -r requirements.txt";
                let tool = |arguments: &[&str]| {
                    self.run(
                        "componentize-py",
                        &[&["-q", "-d", &wit, "-w", &world], arguments].concat(),
                        install,
                    )
                };
                // Editors and type checkers read these.
                tool(&["bindings", &format!("{LIBRARY}/bindings")])?;
                tool(&["componentize", "plugin", "-p", ".", "-p", LIBRARY, "-o", &output])?;
            }
            Language::Js => {
                let own = std::path::absolute(self.directory.join("node_modules/.bin/jco"))?;
                let jco = if own.exists() { own.display().to_string() } else { "jco".into() };
                let settings = format!("{LIBRARY}/bundle.js");
                let arguments = [
                    "componentize",
                    "plugin.js",
                    "--bundle",
                    "--bundle-config",
                    &settings,
                    "--wit",
                    &wit,
                    "-n",
                    &world,
                    "--disable",
                    "http",
                    "fetch-event",
                    "-o",
                    &output,
                ];
                self.run(&jco, &arguments, "npm install --ignore-scripts")?;
            }
        }
        Ok(self.directory.join(output))
    }

    fn build_rust(&self) -> Result<Vec<u8>> {
        let install = "install Rust 1.100 or later";
        let libraries =
            self.run("rustc", &["--print", "target-libdir", "--target", RUST_TARGET], install)?;
        if !Path::new(libraries.trim()).exists() {
            let hint = format!(
                "rustup target add {RUST_TARGET}, or use conda-forge's rust and rust-std-{RUST_TARGET}"
            );
            return Err(problem(format!("Rust lacks the target {RUST_TARGET}"), hint));
        }
        let arguments = [
            "build",
            "--release",
            "--lib",
            "--target",
            RUST_TARGET,
            "--message-format=json-render-diagnostics",
        ];
        let messages = self.run("cargo", &arguments, install)?;
        let built = messages.lines().rev().find_map(|line| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            message["filenames"]
                .as_array()?
                .iter()
                .filter_map(|name| name.as_str())
                .find(|name| name.ends_with(".wasm"))
                .map(PathBuf::from)
        });
        let module =
            fs::read(built.context("Cargo made no .wasm file; the crate must be a cdylib")?)?;
        ComponentEncoder::default().validate(true).module(&module)?.encode()
    }

    /// Returns standard output. The tool's complaints go to ours.
    fn run(&self, program: &str, arguments: &[&str], install: &str) -> Result<String> {
        let output = match Command::new(program)
            .args(arguments)
            .current_dir(&self.directory)
            .stderr(Stdio::inherit())
            .output()
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(problem(format!("`{program}` is not on PATH"), install));
            }
            other => other.with_context(|| format!("cannot start `{program}`"))?,
        };
        ensure!(output.status.success(), "`{program}` failed");
        Ok(String::from_utf8_lossy_owned(output.stdout))
    }

    fn unpack_library(&self) -> Result<()> {
        let bindings = self.directory.join(LIBRARY).join("bindings");
        if bindings.exists() {
            fs::remove_dir_all(bindings)?;
        }
        self.unpack(&WIT, &format!("{LIBRARY}/wit/"))?;
        self.unpack(kit_part(self.language.names().0, "library"), &format!("{LIBRARY}/"))
    }

    fn unpack(&self, directory: &Dir, below: &str) -> Result<()> {
        directory.entries().iter().try_for_each(|entry| {
            // Cargo would not package a manifest or a hidden file under its own name.
            let name = entry
                .path()
                .file_name()
                .unwrap_or_default()
                .display()
                .to_string()
                .replace("dot-", ".");
            match entry {
                DirEntry::Dir(inner) => self.unpack(inner, &format!("{below}{name}/")),
                DirEntry::File(file) => {
                    self.write(&format!("{below}{}", name.trim_end_matches(".in")), file.contents())
                }
            }
        })
    }

    /// A file that is already right keeps its time, so that nothing is rebuilt.
    fn write(&self, name: &str, template: &[u8]) -> Result<()> {
        let (path, text) = (
            self.directory.join(name),
            String::from_utf8_lossy(template).replace(PLACEHOLDER, &self.name),
        );
        if fs::read_to_string(&path).is_ok_and(|old| old == text) {
            return Ok(());
        }
        let written =
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

fn kit_part(kit: &str, part: &str) -> &'static Dir<'static> {
    KITS.get_dir(format!("{kit}/{part}")).expect("each kit has every part")
}
