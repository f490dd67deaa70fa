//! Sqoop's command line. No other module knows its flags.

mod arguments;
mod commands;
mod definition;
mod doctor;
mod dry_run;
mod escapes;
mod eval;
mod export;
mod flags;
mod foreign_flags;
mod hive_job;
mod import;
mod import_job;
mod incremental_job;
mod jdbc;
mod job;
mod logging;
mod login;
mod merge;
mod options_file;
mod plugin;
mod progress;
mod record_class;
mod remote;
mod report_file;
mod reporting;
mod session;
mod setup;
mod tenant;
mod verify;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use log::error;

use self::commands::Commands;
use self::flags::{Common, Tool};
use self::job::Saved;
use self::session::{Session, before_commit, blame_signal, cancel_on_signal, file_systems, log_in};
use crate::import::spark;
use crate::mysql::Catalog;
use crate::problem::explain;
use crate::saved::Definition;
use crate::service::{self, Order, Workspace};
use crate::{grant, runtime};

/// Exits 0, or 1 for any failure, as Sqoop does.
pub fn main() -> ExitCode {
    runtime::keep_freed_memory();
    logging::start();
    let outcome = std::panic::catch_unwind(run);
    if let Ok(Err(error)) = &outcome {
        let reader_left = error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if !reader_left && !error.is::<AlreadyShown>() {
            error!(target: "sqoop::Sqoop", "{}", explain(error));
        }
    }
    let failure = describe_failure(&outcome);
    report_file::finish(failure.as_deref());
    let succeeded = failure.is_none();
    if let Some(Err(error)) = grant::current().map(|_| Workspace::own().note_end(succeeded)) {
        error!("Cannot tell the service how the job ended: {error}");
    }
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns the report's `error` for the result of [`run`], or for a panic in it or in its workers.
fn describe_failure(outcome: &std::thread::Result<Result<()>>) -> Option<String> {
    let message = match outcome {
        Ok(Ok(())) => return None,
        Ok(Err(error)) => match error.downcast_ref() {
            Some(AlreadyShown(message)) if !message.is_empty() => message.clone(),
            Some(_) => "the job failed; see its log".to_owned(),
            None => explain(error),
        },
        Err(_) => "internal error: a thread panicked; see the log".to_owned(),
    };
    Some(message)
}

/// Returns false for the commands that accept `--report` without running a tool.
fn runs_tool(words: &[String]) -> bool {
    let mut flags = words
        .iter()
        .take_while(|word| *word != "--")
        .map(|word| word.trim_start_matches('-').split('=').next().unwrap_or_default());
    match flags.next() {
        Some("help" | "h" | "version") => false,
        Some("job") => !flags.any(|flag| flag == "create"),
        _ => !words.iter().any(|word| word == "--help" || word == "-h"),
    }
}

/// With its message.
#[derive(Debug, Default, thiserror::Error)]
#[error("the failure has been shown")]
struct AlreadyShown(String);

fn run() -> Result<()> {
    // They are returned only after the report's file is found.
    let mut errors = Vec::new();
    let words = std::env::args_os().map(|word| {
        word.into_string().unwrap_or_else(|word| {
            errors.push(anyhow!("an argument is not UTF-8"));
            word.display().to_string()
        })
    });
    let mut words: Vec<_> = words.collect();
    if words[1..] == [spark::ARGUMENT] {
        return spark::run_task(words[0].as_ref());
    }
    let program = Path::new(&words.remove(0)).file_name().unwrap_or_default().display().to_string();
    let as_sqoop = program == "sqoop" || program.starts_with("sqoop-");
    if let Some(tool) = program.strip_prefix("sqoop-") {
        words.insert(0, tool.to_owned());
    }
    if words == [Order::ARGUMENT] {
        let (Definition { tool, arguments }, commands) = (Order::take()?, Commands::new(false));
        return dispatch(commands.parse(&tool, arguments)?, &commands, None).map(drop);
    }
    let words = options_file::expand(words, &mut errors);
    if runs_tool(&words) {
        // Only a saved job takes flags after `--`.
        let is_job = words.first().is_some_and(|tool| tool == "job");
        let flag_count = words.iter().take_while(|word| is_job || *word != "--").count();
        report_file::begin_from_arguments(&words[..flag_count])?;
    }
    errors.into_iter().next().map_or(Ok(()), Err)?;

    let mut commands = Commands::new(as_sqoop);
    let Some((name, words)) = words.split_first() else {
        commands.all.print_help()?;
        bail!(AlreadyShown::default());
    };
    match (name.trim_start_matches('-'), words) {
        ("help" | "h", []) => return Ok(commands.all.print_help()?),
        ("help" | "h", [tool, rest @ ..]) => return print_help(&mut commands.find(tool)?, rest),
        ("version", _) => return version(as_sqoop),
        _ => {}
    }
    let mut tool = commands.find(name)?;
    let (is_sqoops, mut flags) =
        (Commands::follows_sqoop(&tool), commands.normalise(&tool, words)?);
    if flags.iter().any(|flag| flag == "--help" || flag == "-h") || (flags.is_empty() && !is_sqoops)
    {
        print_help(&mut tool, &flags)?;
        // Sqoop counts this as a failure.
        return if is_sqoops { Err(AlreadyShown::default().into()) } else { Ok(()) };
    }
    if is_sqoops && let Some(url) = remote::take(&mut flags, "server") {
        return remote::run(&url, name, flags);
    }
    if name == "job" {
        flags.extend(words.iter().skip_while(|word| *word != "--").cloned());
    }
    dispatch(commands.parse(name, flags)?, &commands, None).map(drop)
}

/// That of the command which `words` start with, if the tool has one.
fn print_help(tool: &mut clap::Command, words: &[String]) -> Result<()> {
    match words.first().and_then(|word| tool.find_subcommand_mut(word)) {
        Some(inner) => Ok(inner.print_help()?),
        None => Ok(tool.print_help()?),
    }
}

/// Returns the rows that the tool moved.
fn dispatch(tool: Tool, commands: &Commands, saved: Option<Saved>) -> Result<u64> {
    let (as_sqoop, run) = (commands.as_sqoop, saved.map(|saved| saved.run));
    let list = |common: &Common, names: fn(&mut Catalog) -> Result<Vec<String>>| {
        let mut session = Session::start(common, as_sqoop)?;
        let mut catalog = Catalog::connect(&mut session.login.endpoint, &session.cancel)?;
        names(&mut catalog)?.iter().try_for_each(|name| Ok(writeln!(io::stdout(), "{name}")?))
    };
    let outcome = match tool {
        Tool::Import(flags) => {
            return import::run(&flags.shared, as_sqoop, run, |session| {
                import_job::one(&flags, session, saved)
            });
        }
        Tool::ImportAllTables(flags) => {
            return import::run(&flags.shared, as_sqoop, run, |session| {
                import_job::all(&flags, session)
            });
        }
        Tool::Merge(flags) => return merge::run(&flags, as_sqoop),
        Tool::Job(flags) => job::run(&flags, commands),
        Tool::CreateHiveTable(flags) => {
            import::create_hive_table(&flags, &Session::start(&flags.common, as_sqoop)?)
        }
        Tool::Export(flags) => return export::run(&flags, as_sqoop),
        Tool::Serve(flags) => {
            logging::show_only_service();
            service::serve(service::Config::load(&flags.config)?, flags.listen, tenant::admit)
        }
        Tool::Doctor(flags) => doctor::run(&flags, as_sqoop),
        Tool::Link(flags) => setup::link(&flags.directory),
        Tool::Completions(flags) => setup::completions(flags.shell, commands),
        Tool::Man(flags) => setup::manual(&flags.directory, commands),
        Tool::Plugin(tool) => plugin::run(tool),
        Tool::Verify(flags) => verify::run(&flags, as_sqoop),
        Tool::ListDatabases(common) => list(&common, Catalog::databases),
        Tool::ListTables(common) => list(&common, Catalog::tables),
        Tool::Eval(flags) => {
            let session = Session::start(&flags.common, as_sqoop)?;
            let cancel = session.cancel.clone();
            blame_signal(eval::run(session, &flags.query), &cancel)
        }
        Tool::Version | Tool::Help { .. } => {
            unreachable!("they take no flags, and were run before parsing")
        }
    };
    outcome.map(|()| 0)
}

fn version(as_sqoop: bool) -> Result<()> {
    // Scripts test for this line.
    let imitated = if as_sqoop { "Sqoop 1.4.7\n" } else { "" };
    Ok(writeln!(io::stdout(), "{imitated}Sqooner {}", env!("CARGO_PKG_VERSION"))?)
}
