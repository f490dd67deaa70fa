//! Finds a component's bytes, compiles them, and has it describe itself.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wasmtime::component::Component;

use super::log::Log;
use super::sandbox::{ENGINE, Sandboxes};
use super::wit::{self, Description};
use super::{Limits, Origin, PluginRef, Store, cache};
use crate::grant;
use crate::problem::{closest, problem};
use crate::runtime::Cancel;

/// Ten times a Python plugin.
const MAX_BYTES: u64 = 256 << 20;

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("../../assets/", $name, ".wasm")))),*] };
}

pub const BUILT_IN: &[(&str, &[u8])] = built_in!(
    "composite",
    "delimited",
    "hive-keywords",
    "insert",
    "jsonl",
    "map",
    "mask",
    "mysql",
    "newer-wins",
    "update",
    "upsert"
);

/// Exactly which code ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub version: Version,
    pub sha256: String,
}

impl Identity {
    pub fn is_name(name: &str) -> bool {
        let is_plain =
            |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        (1..=64).contains(&name.len()) && name.chars().all(is_plain)
    }
}

/// A compiled component, before it is given options.
pub struct Module {
    pub identity: Identity,
    /// Its texts are safe to print.
    pub description: Description,
    pub bytes: Cow<'static, [u8]>,
    /// The names of its imports.
    pub imports: Vec<String>,
    pub(super) sandboxes: Sandboxes,
}

impl Module {
    pub fn load(reference: &PluginRef, limits: Limits) -> Result<Self> {
        let (bytes, stored) = find(reference)?;
        let sha256 = hex::encode(Sha256::digest(&bytes));
        if stored.is_some_and(|stored| stored.sha256 != sha256) {
            return Err(problem("its file in the store is damaged", "install it again"));
        }
        if !reference.is_pinned_to(&sha256) {
            return Err(problem(
                format!("its digest is {sha256}, not the pinned one"),
                "use the code that was pinned, or pin this",
            ));
        }
        let component = cache::compile(&bytes, &sha256)?;
        check_interfaces(&component)?;
        let sandboxes = Sandboxes::new(&component, limits)?;
        let log = Arc::new(Log::new(&reference.origin.to_string(), &[]));
        let mut description = sandboxes.start(log.clone(), &Cancel::new())?.describe()?;
        for text in
            description.options.iter_mut().flat_map(|option| [&mut option.key, &mut option.help])
        {
            *text = log.printable(text);
        }
        ensure!(
            Identity::is_name(&description.name),
            "its name is not 1 to 64 letters, digits, hyphens and underscores"
        );
        let version = description.version.parse().context("its version is not a semantic one")?;
        let identity = Identity { name: description.name.clone(), version, sha256 };
        ensure!(
            reference.allows(&identity),
            "its version is {}, which was not asked for",
            identity.version
        );
        let imports =
            component.component_type().imports(&ENGINE).map(|(name, _)| name.to_owned()).collect();
        Ok(Self { identity, description, bytes, imports, sandboxes })
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.bytes, Cow::Borrowed(_))
    }

    pub fn kinds(&self) -> String {
        self.description.kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" and ")
    }
}

/// The bytes, and what the store says they are if they come from there.
fn find(reference: &PluginRef) -> Result<(Cow<'static, [u8]>, Option<Identity>)> {
    let name = match &reference.origin {
        Origin::File(path)
            if grant::current().is_some_and(|grant| grant.upload.as_ref() != Some(path)) =>
        {
            let hint = "upload it with `sqooner plugin install --server URL`, and give its name";
            return Err(problem("a plugin's file is not granted", hint));
        }
        Origin::File(path) => return Ok((read(path)?.into(), None)),
        Origin::Named { name, .. } => name,
    };
    if let Some(&(_, bytes)) = BUILT_IN.iter().find(|(known, _)| known == name) {
        return Ok((bytes.into(), None));
    }
    let store = match (Store::shared(name), grant::current()) {
        (Some(shared), _) => shared,
        (None, Some(grant)) if !grant.has_own_plugins => {
            return Err(grant::refusal(
                "it",
                grant.shared_plugins.iter().flat_map(|(_, names)| names),
            ));
        }
        (None, _) => Store::open()?,
    };
    let installed = store.versions(name)?;
    if let Some(newest) = installed.iter().rfind(|plugin| reference.allows(plugin)) {
        return Ok((read(&store.path(newest))?.into(), Some(newest.clone())));
    }
    if !installed.is_empty() {
        let versions: Vec<_> = installed
            .iter()
            .map(|plugin| format!("{}#{:.12}", plugin.version, plugin.sha256))
            .collect();
        return Err(problem(
            "no installed version fits",
            format!("install one that does, or ask for one of {}", versions.join(", ")),
        ));
    }
    let others = store.all()?;
    let known = BUILT_IN
        .iter()
        .map(|&(name, _)| name)
        .chain(others.iter().map(|plugin| plugin.name.as_str()));
    let usual = "`sqooner plugin list` shows the names, and a file's path ends in .wasm";
    let message =
        format!("there is none of that name, built in or in {}", store.directory.display());
    Err(problem(
        message,
        closest(name, known).map_or(usual.into(), |meant| format!("did you mean `{meant}`?")),
    ))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let metadata = file.metadata()?;
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_BYTES,
        "it is not a file of up to {} MiB",
        MAX_BYTES >> 20
    );
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A host runs the plugins of its own and of compatible earlier versions of the WIT.
fn check_interfaces(component: &Component) -> Result<()> {
    let (component, ours) = (component.component_type(), Version::parse(wit::VERSION)?);
    let names = component.imports(&ENGINE).chain(component.exports(&ENGINE)).map(|(name, _)| name);
    for theirs in
        names.filter_map(|name| Some(name.strip_prefix("sqooner:plugin/")?.split_once('@')?.1))
    {
        if !VersionReq::parse(theirs).is_ok_and(|wanted| wanted.matches(&ours)) {
            let is_newer = Version::parse(theirs).is_ok_and(|theirs| theirs > ours);
            let hint = format!(
                "{}{}",
                if is_newer { "upgrade Sqooner, or " } else { "" },
                wit::rebuild_hint()
            );
            return Err(problem(
                format!("it was built for sqooner:plugin@{theirs}, and this Sqooner has {ours}"),
                hint,
            ));
        }
    }
    Ok(())
}
