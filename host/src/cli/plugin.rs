//! The commands for plugins' authors, and for the store.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Session;
use super::flags::{PluginTool, Remote, Test, list};
use crate::authoring::{Project, Sample, Trial};
use crate::mysql::Selection;
use crate::plugin::{BUILT_IN, Identity, Limits, Module, Origin, Plugin, PluginRef, Store};
use crate::problem::{OrHint, problem};
use crate::runtime::Cancel;
use crate::service::client::Client;

pub fn run(tool: PluginTool) -> Result<()> {
    let mut out = io::stdout();
    match tool {
        PluginTool::New { name, kind, lang } => {
            let source = Project::create(&name, kind, lang)?;
            Ok(writeln!(
                out,
                "Edit {}, and run `sqooner plugin test` in {}",
                source.display(),
                name.display()
            )?)
        }
        PluginTool::Build { directory } => {
            let built = build(&directory)?;
            Ok(writeln!(out, "Built {}: {}", built.origin, line(&load(&built)?.identity))?)
        }
        PluginTool::Test(flags) => test(*flags),
        PluginTool::Inspect { plugin } => inspect(&load(&or_project(plugin)?)?),
        PluginTool::Install { plugin, force, remote } => match client(remote)? {
            None => install(&or_project(plugin)?, force),
            Some(client) => {
                let Origin::File(path) = or_project(plugin)?.origin else {
                    bail!("name a .wasm file to upload")
                };
                let file =
                    File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
                Ok(writeln!(out, "{}", client.install(file, force)?)?)
            }
        },
        PluginTool::List(remote) => {
            let installed =
                client(remote)?.map_or_else(|| Store::open()?.all(), |client| client.plugins())?;
            for (name, _) in BUILT_IN {
                let module = load(&name.parse()?)?;
                writeln!(out, "{}  built-in {}", line(&module.identity), module.kinds())?;
            }
            installed
                .iter()
                .try_for_each(|plugin| Ok(writeln!(out, "{}  installed", line(plugin))?))
        }
        PluginTool::Remove { plugin, remote } => {
            let removed = client(remote)?.map_or_else(
                || Store::open()?.remove_matching(&plugin),
                |client| client.remove(&plugin),
            )?;
            removed.iter().try_for_each(|plugin| Ok(writeln!(out, "Removed {}", line(plugin))?))
        }
    }
}

fn client(Remote { server }: Remote) -> Result<Option<Client>> {
    server.as_deref().map(Client::new).transpose()
}

fn install(reference: &PluginRef, replaces: bool) -> Result<()> {
    let Module { identity, bytes, .. } = load(reference)?;
    let owner = match BUILT_IN.iter().any(|&(name, _)| name == identity.name) {
        true => Some("a built-in"),
        false => Store::shared(&identity.name).map(|_| "one of the operator's plugins"),
    };
    if let Some(owner) = owner {
        return Err(problem(
            format!("`{}` is the name of {owner}", identity.name),
            "give the plugin another",
        ));
    }
    Store::open()?.add(&identity, &bytes, replaces)?;
    Ok(writeln!(io::stdout(), "Installed {}", line(&identity))?)
}

/// In the form that pins it.
fn line(Identity { name, version, sha256 }: &Identity) -> String {
    format!("{name}@{version}#{sha256}")
}

fn build(directory: &Path) -> Result<PluginRef> {
    let file = Project::open(directory)?.build().context("cannot build the plugin")?;
    Ok(PluginRef { origin: Origin::File(file), digest: None, settings: Vec::new() })
}

fn or_project(plugin: Option<PluginRef>) -> Result<PluginRef> {
    plugin.map_or_else(|| build(".".as_ref()), Ok)
}

fn load(reference: &PluginRef) -> Result<Module> {
    Module::load(reference, Limits::default()).with_context(|| reference.failure())
}

fn inspect(module: &Module) -> Result<()> {
    let (Identity { name, version, sha256 }, mut out) = (&module.identity, io::stdout().lock());
    writeln!(out, "Name:    {name}\nVersion: {version}\nKind:    {}", module.kinds())?;
    writeln!(out, "SHA-256: {sha256}\nSize:    {}", bytesize::ByteSize(module.bytes.len() as u64))?;
    let (wasi, others): (Vec<_>, Vec<_>) =
        module.imports.iter().map(String::as_str).partition(|name| name.starts_with("wasi:"));
    writeln!(
        out,
        "Imports: {}{}",
        others.join(", "),
        if wasi.is_empty() { "" } else { ", and WASI, with no capability" }
    )?;
    writeln!(out, "Options:")?;
    module.description.options.iter().try_for_each(|option| {
        Ok(writeln!(
            out,
            "  {}{}: {}",
            option.key,
            if option.secret { " (secret)" } else { "" },
            option.help
        )?)
    })
}

fn test(flags: Test) -> Result<()> {
    super::logging::set_verbose(flags.common.general.verbose);
    ensure!(flags.common.general.server.is_none(), "a plugin is tested here, without --server");
    let (mut reference, limits) = (or_project(flags.plugin)?, flags.sandbox.limits());
    for setting in &flags.set {
        let (key, value) = setting.split_once('=').context("--set takes KEY=VALUE")?;
        reference.set(key, Some(value));
    }
    let table = flags.table.map(Selection::whole_table);
    let (sample, cancel) = match table.or(flags.query.map(Selection::Query)) {
        Some(selection) => {
            let Session { login, cancel, .. } = Session::start(&flags.common, false)?;
            (Sample::of_mysql(&selection, login.endpoint, limits, &cancel), cancel)
        }
        None => {
            let sample =
                Sample::of_file(&flags.sample, flags.input.options(), limits, &Cancel::new());
            (
                sample.hint("a sample's first line names each column, with no title above it"),
                Cancel::new(),
            )
        }
    };
    let sample = sample.context("cannot read the sample")?;
    let module = load(&reference)?;
    ensure!(!module.description.kinds.is_empty(), "the plugin is of no kind");
    writeln!(
        io::stdout(),
        "{} {}, a {} plugin",
        module.identity.name,
        module.identity.version,
        module.kinds()
    )?;
    module.description.kinds.iter().try_for_each(|&kind| {
        let (plugin, key) = (&Plugin::load(&reference, kind, limits)?, &list(flags.key.as_deref()));
        Trial { plugin, sample: &sample, key, limits, cancel: &cancel, out: io::stdout() }.run(kind)
    })
}
