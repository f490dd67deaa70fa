//! Settles schemas, plugins, ranges and destinations. Nothing is written yet.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use log::warn;

use super::hive::HivePlanner;
use super::table::TablePlanner;
use super::{TablePlan, spark};
use crate::files::{Flavor, Writing};
use crate::fs::FileSystems;
use crate::hive;
use crate::job::{Executor, ImportJob, Source};
use crate::mysql::{self, Catalog, Connection, Schema, SchemaChanged, Selection, TableName};
use crate::plugin::{self, Identity};
use crate::problem::problem;
use crate::report::Report;
use crate::runtime::Cancel;
use crate::scan::Pipeline;

pub struct Plan {
    pub job: ImportJob,
    pub pipeline: Arc<Pipeline>,
    pub tables: Vec<TablePlan>,
    /// The tables that the user excluded.
    pub skipped: Vec<String>,
    /// What must stand still while the readers take their snapshot.
    pub to_lock: BTreeSet<TableName>,
    /// The table definitions that the plan relies on.
    pub schema: Schema,
    pub plugins: Vec<Identity>,
}

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Run,
    /// Hive and HBase are not asked, so their tables are taken to be new.
    Show,
    /// One range of another process's plan, with the Hive table that it settled on.
    Task(Option<&'a hive::Table>),
}

impl Plan {
    /// Plans again after a server outage or concurrent DDL.
    pub fn new(
        job: ImportJob,
        purpose: Purpose,
        file_systems: &FileSystems,
        cancel: &Cancel,
    ) -> Result<Self> {
        mysql::retry(cancel, || Self::build(job.clone(), purpose, file_systems, cancel))
    }

    /// Calls `plan_and_run`, and again whenever concurrent DDL has invalidated its plan or snapshot.
    pub fn retry_after_ddl(
        report: &mut Report,
        cancel: &Cancel,
        mut plan_and_run: impl FnMut(&mut Report) -> Result<()>,
    ) -> Result<()> {
        let is_retryable = |error: &anyhow::Error| error.is::<SchemaChanged>();
        let mut earlier_retry_count = 0;
        mysql::retry_if(cancel, "Starting again with a new plan and snapshot", is_retryable, || {
            report.retries = 0;
            let result = plan_and_run(report);
            report.retries += earlier_retry_count;
            earlier_retry_count = report.retries + 1;
            result
        })
    }

    fn build(
        mut job: ImportJob,
        purpose: Purpose,
        file_systems: &FileSystems,
        cancel: &Cancel,
    ) -> Result<Self> {
        if job.executor == Executor::Spark {
            spark::check(&job)?;
        }
        let pipeline = Pipeline::load(&job.codec, &job.transforms, job.plugin_limits)?;
        let writing = Arc::new(Writing::load(
            &job.format,
            job.compression,
            Flavor::General,
            job.plugin_limits,
        )?);
        if job.hive.is_none() && job.hbase.is_none() {
            // A bad path is told before any server is asked.
            job.output.directory.of_table("", file_systems)?;
        }
        let mut catalog = Catalog::connect(&mut job.endpoint, cancel)?;
        let connection = Connection::open(&job.endpoint, cancel)?;
        let hive = job
            .hive
            .as_ref()
            .map(|options| HivePlanner::new(&job, options, purpose, file_systems, cancel));
        let hive = hive.transpose()?;

        let (selections, skipped) = selections(&job.source, &mut catalog)?;
        let mut planner = TablePlanner {
            job: &job,
            purpose,
            pipeline: &pipeline,
            writing,
            hive: hive.as_ref(),
            catalog,
            connection,
            to_lock: BTreeSet::new(),
            file_systems,
            cancel,
        };
        let tables = selections.iter().map(|selection| {
            let table =
                planner.plan(selection).map_err(|error| planner.catalog.classify_error(error));
            table.with_context(|| failure(selection.name()))
        });
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let TablePlanner { to_lock, catalog, .. } = { planner };
        let schema = catalog.into_schema();
        check_distinct(&tables)?;

        let others = tables
            .iter()
            .filter_map(|table| table.sink.plugin())
            .chain(hive.as_ref().map(|hive| &hive.naming));
        let plugins = plugin::identities(pipeline.plugins().chain(others));
        Ok(Self { job, pipeline, tables, skipped, to_lock, schema, plugins })
    }
}

/// Hive ignores letter case, and mended names can meet.
fn check_distinct(tables: &[TablePlan]) -> Result<()> {
    let mut taken = HashMap::new();
    tables.iter().try_for_each(|TablePlan { scan, sink, .. }| {
        match taken.insert(sink.to_string(), &scan.name) {
            Some(other) => Err(problem(
                format!("`{other}` and `{}` would both go to {sink}", scan.name),
                "leave one out with --exclude-tables, and import it alone under another name",
            )),
            None => Ok(()),
        }
    })
}

pub fn failure(name: &str) -> String {
    format!("cannot import `{name}`")
}

/// What to read, and the names left out.
fn selections(source: &Source, catalog: &mut Catalog) -> Result<(Vec<Selection>, Vec<String>)> {
    let except = match source {
        Source::One(selection) => return Ok((vec![selection.clone()], Vec::new())),
        Source::AllTables { except } => except,
    };
    let all = catalog.load_all_tables(except)?;
    for name in except.iter().filter(|name| !all.contains(name)) {
        // Importing a table that was meant to stay behind could leak it.
        if let Some(meant) = all.iter().find(|table| table.eq_ignore_ascii_case(name)) {
            return Err(problem(
                format!("there is no table `{name}` to exclude"),
                format!("did you mean `{meant}`?"),
            ));
        }
        warn!("There is no table `{name}` to exclude");
    }
    let (skipped, names): (_, Vec<_>) = all.into_iter().partition(|name| except.contains(name));
    Ok((names.into_iter().map(Selection::whole_table).collect(), skipped))
}
