//! `sqooner job`: saves a command line, and runs it again.

use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use log::{info, warn};

use super::flags::{self, Connection, Tool};
use super::login::Login;
use super::{
    AlreadyShown, Commands, Session, definition, dispatch, file_systems, import_job, logging,
};
use crate::fs::FileSystems;
use crate::problem::{explain, problem, summarise};
use crate::saved::{Definition, Job, Place, Run, Store};

/// The names under which Sqoop shows some flags, and scripts look for them.
const PROPERTIES: [(&str, &str); 13] = [
    ("check-column", "incremental.col"),
    ("connect", "db.connect.string"),
    ("hive-table", "hive.table.name"),
    ("incremental", "incremental.mode"),
    ("last-value", "incremental.last.value"),
    ("merge-key", "merge.key.col"),
    ("num-mappers", "mapreduce.num.mappers"),
    ("password-file", "db.password.file"),
    ("query", "db.query"),
    ("table", "db.table"),
    ("target-dir", "hdfs.target.dir"),
    ("username", "db.username"),
    ("where", "db.where.clause"),
];

pub fn run(flags: &flags::Job, commands: &Commands) -> Result<()> {
    logging::set_verbose(flags.general.verbose);
    let takes_more = flags.create.is_some() || flags.exec.is_some();
    ensure!(takes_more || flags.rest.is_empty(), "only --create and --exec take more after `--`");
    let mut store = Store::open(place(flags, &file_systems(&flags.hadoop, commands.as_sqoop)?)?)?;
    let mut out = io::stdout();
    if let Some(name) = &flags.create {
        store.create(name, &define(flags, commands)?)
    } else if let Some(name) = &flags.exec {
        // `Run::begin` reports a missing job.
        if let Ok(definition) = store.get_definition(name) {
            super::report_file::begin_from_arguments(&definition.arguments)?;
        }
        execute(Run::begin(store, name)?, flags, commands)
    } else if let Some(name) = &flags.show {
        show(name, store.job(name)?)
    } else if let Some(name) = &flags.history {
        let runs = store.history(name)?;
        writeln!(out, "run\tstarted\tseconds\toutcome\trows\tlast-value\terror")?;
        runs.into_iter().try_for_each(|run| {
            let cells = run.map(|cell| cell.unwrap_or_default().replace(['\n', '\t'], " "));
            Ok(writeln!(out, "{}", cells.join("\t"))?)
        })
    } else if let Some(name) = &flags.delete {
        // Scripts delete a job before they create it, and Sqoop lets that pass.
        if !store.delete(name)? {
            warn!("There is no job `{name}` to delete");
        }
        Ok(())
    } else {
        writeln!(out, "Available jobs:")?;
        store.names()?.iter().try_for_each(|name| Ok(writeln!(out, "  {name}")?))
    }
}

fn place(flags: &flags::Job, file_systems: &FileSystems) -> Result<Place> {
    let setting = |flag: &Option<String>, name: &str| {
        flag.clone().or_else(|| {
            file_systems.config.get(&format!("sqoop.metastore.client.autoconnect.{name}"))
        })
    };
    let Some(url) = setting(&flags.meta_connect, "url") else { return Place::usual() };
    match url.trim_start_matches("jdbc:").split_once(':') {
        Some(("sqlite", path)) => return Ok(Place::File(path.into())),
        Some(("hsqldb", _)) => {
            return Err(problem(
                "Sqoop's HSQLDB metastore cannot be read",
                "point --meta-connect or sqoop.metastore.client.autoconnect.url at MySQL, and create the jobs there",
            ));
        }
        _ => {}
    }
    let connection = Connection {
        connect: url,
        username: setting(&flags.meta_username, "username"),
        password: flags.meta_password.clone(),
        password_file: flags.meta_password_file.clone(),
        ..Connection::default()
    };
    let otherwise = std::env::var("SQOONER_META_PASSWORD").ok().or(setting(&None, "password"));
    let login =
        Login::new(&connection, otherwise, file_systems).context("cannot use --meta-connect")?;
    Ok(Place::Server(login.endpoint.into()))
}

/// Checks all that can be checked without the servers.
fn define(flags: &flags::Job, commands: &Commands) -> Result<Definition> {
    let Some((tool, words)) = flags.rest.split_first() else {
        bail!("--create needs `--` and then a tool, as in `-- import --connect …`");
    };
    let command = commands.find(tool)?;
    let arguments = [flags.hadoop.arguments(), commands.normalise(&command, words)?].concat();
    let unprompted = arguments.iter().filter(|word| *word != "-P").cloned();
    let parsed = commands.parse(tool, unprompted.collect())?;
    check_is_local(&arguments)?;
    let Some(hadoop) = parsed.hadoop() else { bail!("`{tool}` cannot be saved as a job") };
    let file_systems = file_systems(hadoop, commands.as_sqoop)?;
    let arguments = definition::to_save(&command, arguments, &file_systems)?;
    match &parsed {
        Tool::Import(flags) => {
            import_job::one(flags, &Session::start(&flags.shared.common, commands.as_sqoop)?, None)
                .map(drop)?
        }
        Tool::ImportAllTables(flags) => {
            import_job::all(flags, &Session::start(&flags.shared.common, commands.as_sqoop)?)
                .map(drop)?
        }
        _ => {}
    }
    Ok(Definition { tool: tool.clone(), arguments })
}

fn check_is_local(arguments: &[String]) -> Result<()> {
    ensure!(
        !arguments.iter().any(|word| word.starts_with("--server=")),
        "a saved job runs here, without --server"
    );
    Ok(())
}

fn execute(run: Run, flags: &flags::Job, commands: &Commands) -> Result<()> {
    let work = || {
        let Definition { tool, arguments } = &run.definition;
        let command = commands.find(tool)?;
        let verbose = flags.general.verbose.then(|| "--verbose".to_owned());
        let typed: Vec<_> =
            flags.hadoop.arguments().into_iter().chain(verbose).chain(flags.rest.clone()).collect();
        let overrides = commands.normalise(&command, &typed)?;
        check_is_local(&overrides)?;
        let is_overridden = |flag| overrides.iter().any(|word| definition::flag_of(word) == flag);
        let saved = Saved {
            run: &run,
            restarts: is_overridden("--last-value"),
            rebinds: flags.rebind,
            overrides_directory: definition::DIRECTORY_FLAGS.into_iter().any(is_overridden),
        };
        let effective = definition::overridden(&command, arguments, overrides);
        let parsed = commands.parse(tool, effective.clone())?;
        if let Some(hadoop) = parsed.hadoop() {
            let file_systems = file_systems(hadoop, commands.as_sqoop)?;
            definition::check_default_file_system(arguments, &effective, &file_systems)?;
        }
        info!("Running the job {}", run.name);
        dispatch(parsed, commands, Some(saved))
    };
    let outcome = work();
    let told = outcome.as_ref().copied().map_err(|error| match error.downcast_ref() {
        Some(AlreadyShown(message)) => message.clone(),
        None => explain(error),
    });
    if let Err(error) = run.end(told) {
        warn!("The history will show this run as killed: {}", summarise(&error));
    }
    outcome.map(drop)
}

/// The saved job that a tool runs as.
#[derive(Clone, Copy)]
pub struct Saved<'a> {
    pub run: &'a Run,
    /// Whether the user named a value to go on from, in place of the mark.
    pub restarts: bool,
    /// Whether the watermark is to be bound to this run's source and destination.
    pub rebinds: bool,
    /// Whether the user named the destination directory of this run.
    pub overrides_directory: bool,
}

fn show(name: &str, Job { definition, mark, is_unsettled }: Job) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "Job: {name}\nTool: {}\nOptions:\n{}", definition.tool, "-".repeat(28))?;
    let last = mark.and_then(|mark| mark.last).map(|last| format!("--last-value={last}"));
    let is_outdated = |word: &String| last.is_some() && word.starts_with("--last-value=");
    for word in definition.arguments.iter().filter(|word| !is_outdated(word)).chain(&last) {
        let setting = word.strip_prefix("-D=").unwrap_or(word.trim_start_matches('-'));
        let (flag, value) = setting.split_once('=').unwrap_or((setting, "true"));
        let value = match (flag, value.to_lowercase().as_str()) {
            ("incremental", "append") => "AppendRows",
            ("incremental", _) => "DateLastModified",
            _ => value,
        };
        let property = PROPERTIES.iter().find(|(known, _)| *known == flag);
        writeln!(out, "{} = {value}", property.map_or(flag, |(_, property)| property))?;
    }
    if is_unsettled {
        warn!("A run is publishing, or was cut off then, so the last value may yet move");
    }
    Ok(())
}
