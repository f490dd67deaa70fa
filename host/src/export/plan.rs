//! Binds the files to the table, asks the strategy, and decides how many may write.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use log::warn;

use super::source::{self, Opened};
use super::staging;
use crate::files::{Chunk, Dataset};
use crate::fs::{FileSystems, Location};
use crate::job::{Destination, ExportJob};
use crate::mysql::write::{Statement, Target, TargetColumn, Verb};
use crate::mysql::{Catalog, Connection, column_position, retry};
use crate::plugin::wit::Field;
use crate::plugin::wit::strategy::{self, Action, Operation};
use crate::plugin::{Chain, Kind, Plugin, Strategy};
use crate::problem::{problem, with_hint};
use crate::runtime::Cancel;

/// Selects the values of `max_packet_bytes`, `logs_statements` and `has_durable_commits`.
const SERVER_SETTINGS: &str = "SELECT @@max_allowed_packet, @@log_bin AND @@binlog_format = 'STATEMENT', \
    @@innodb_flush_log_at_trx_commit = 1 AND (@@sync_binlog = 1 OR NOT @@log_bin)";

pub struct Plan {
    pub job: ExportJob,
    /// The path or the Hive table.
    pub source: String,
    pub rejects: Option<Location>,
    /// What the writers write to.
    pub target: Target,
    /// Where the rows go from there, if that is a staging table.
    pub final_table: Option<Target>,
    pub dataset: Dataset,
    pub chunks: Vec<Chunk>,
    /// What is read from the files.
    pub stored_fields: Vec<Field>,
    pub transforms: Vec<Plugin>,
    /// What the transforms make of that, and the same as `fields`.
    pub columns: Vec<TargetColumn>,
    pub fields: Vec<Field>,
    pub strategy: Plugin,
    pub strategy_target: strategy::Target,
    /// The columns of `--update-key`, or else of a unique key.
    pub key: Vec<usize>,
    /// The columns of `key` whose values choose a row's writer.
    pub routing_key: Vec<usize>,
    /// The columns by which a statement finds an existing row. Their values must not be rounded.
    pub lookup_columns: Vec<usize>,
    /// One for each of the strategy's actions.
    pub statements: Vec<Statement>,
    /// Why only one connection may write, if so.
    pub one_writer: Option<&'static str>,
    pub max_packet_bytes: usize,
    /// A binary log of statements forbids READ COMMITTED.
    pub logs_statements: bool,
    /// Whether a commit that the server has acknowledged survives a crash.
    pub has_durable_commits: bool,
}

impl Plan {
    pub fn new(mut job: ExportJob, file_systems: &FileSystems, cancel: &Cancel) -> Result<Self> {
        let rejects = job
            .rejects
            .as_ref()
            .map(|rejects| file_systems.resolve(&rejects.directory))
            .transpose()?;
        let strategy = Plugin::load(&job.strategy, Kind::ExportStrategy, job.plugin_limits)?;
        // As in Connector/J, the hosts after the first are read-only.
        job.endpoint.addresses.truncate(1);
        let mut catalog = Catalog::connect(&mut job.endpoint, cancel)?;
        let (target, final_table) = targets(&job, &mut catalog)?;

        let all: Vec<_> = target.columns.iter().map(|column| column.field.clone()).collect();
        let Opened { source, dataset, names } = source::open(&job, &all, file_systems, cancel)?;
        let names = names.unwrap_or_else(|| target.list_visible_columns());
        let in_table =
            |name: &String| column_position(all.iter().map(|field| field.name.as_str()), name);
        let column = |name: &String| {
            in_table(name)
                .map_or_else(|_| TargetColumn::extra(name), |index| target.columns[index].clone())
        };
        let stored_fields: Vec<_> = names.iter().map(|name| column(name).field).collect();
        let transforms = Plugin::load_transforms(&job.transforms, job.plugin_limits)?;
        Chain::check_rules_match(&transforms, [&stored_fields[..]], cancel)?;
        let names: Vec<_> = Chain::open(&transforms, &stored_fields, cancel)?
            .fields
            .into_iter()
            .map(|field| field.name)
            .collect();
        let columns: Vec<_> = names.iter().map(column).collect();
        let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
        let exported =
            |name: &str| column_position(fields.iter().map(|field| field.name.as_str()), name);
        for (index, field) in fields.iter().enumerate() {
            ensure!(exported(&field.name)? == index, "column `{}` is named twice", field.name);
        }

        let unique_keys = target.indexes.iter().filter(|index| index.is_unique);
        let unique_keys: Vec<Vec<_>> = unique_keys
            .filter_map(|index| {
                index.columns.iter().map(|name| exported(name.as_ref()?).ok()).collect()
            })
            .collect();
        let key = match &job.update_key[..] {
            [] => unique_keys.first().cloned().unwrap_or_default(),
            listed => listed
                .iter()
                .map(|name| in_table(name).and_then(|_| exported(name)))
                .collect::<Result<_>>()
                .context("cannot use --update-key")?,
        };
        let extra: Vec<_> =
            (0..names.len()).filter(|&index| in_table(&names[index]).is_err()).collect();
        let as_u32 = |indexes: &[usize]| indexes.iter().map(|&index| index as u32).collect();
        let strategy_target =
            strategy::Target { columns: fields.clone(), key: as_u32(&key), extra: as_u32(&extra) };
        let strategy::Plan { actions, inputs } =
            Strategy::open(&strategy, &strategy_target, cancel)?.plan;
        if let Some(&unused) = extra.iter().find(|&&index| !inputs.contains(&(index as u32))) {
            let unknown = match names[unused].as_str() {
                "" => {
                    anyhow!("a column has no name, as after a final delimiter or for pandas' index")
                }
                _ => in_table(&names[unused]).expect_err("it is not in the table"),
            };
            return Err(with_hint(
                unknown,
                "--columns chooses among the columns that the files name",
            ));
        }

        if let Some(table) = &final_table {
            staging::check_column_order(&target, table, &fields)?;
        }

        let written: Vec<_> = (0..columns.len())
            .filter(|index| !extra.contains(index) && !columns[*index].is_generated)
            .collect();
        ensure!(!written.is_empty(), "none of the columns can be written");
        actions.iter().try_for_each(|action| check_key(action, &key, &unique_keys, &written))?;
        let statements = if target.is_procedure {
            let arguments =
                all.iter().map(|parameter| exported(&parameter.name)).collect::<Result<_>>();
            vec![Statement::call(
                &target.name,
                arguments.context("the files must hold every parameter")?,
            )]
        } else {
            actions
                .iter()
                .map(|action| Statement::of(action, &target.name, &columns, &written, &key))
                .collect()
        };

        let server = retry(cancel, || {
            let mut connection = Connection::open(&job.endpoint, cancel)?;
            for statement in &statements {
                connection.prepare(&statement.sql(1))?;
            }
            connection.row(SERVER_SETTINGS)
        })?;
        let mut plan = Self {
            chunks: dataset.chunks(&stored_fields)?,
            max_packet_bytes: server[0].as_deref().unwrap_or_default().parse()?,
            logs_statements: server[1].as_deref() == Some("1"),
            has_durable_commits: server[2].as_deref() == Some("1"),
            lookup_columns: list_lookup_columns(&statements, &key, &unique_keys),
            routing_key: Vec::new(),
            one_writer: None,
            job,
            source,
            rejects,
            target,
            final_table,
            dataset,
            stored_fields,
            transforms,
            columns,
            fields,
            strategy,
            strategy_target,
            key,
            statements,
        };
        plan.routing_key = plan.choose_routing_key();
        plan.one_writer = plan.find_single_writer_reason();
        Ok(plan)
    }
}

fn list_lookup_columns(
    statements: &[Statement],
    key: &[usize],
    unique_keys: &[Vec<usize>],
) -> Vec<usize> {
    let columns = statements.iter().flat_map(|statement| match statement.verb {
        Verb::Insert | Verb::Call => Vec::new(),
        Verb::Update | Verb::Delete => key.to_vec(),
        Verb::Upsert => unique_keys.concat(),
    });
    BTreeSet::from_iter(columns).into_iter().collect()
}

/// What to write to, and the table behind it if that is for staging.
fn targets(job: &ExportJob, catalog: &mut Catalog) -> Result<(Target, Option<Target>)> {
    let database = job.endpoint.database.as_deref();
    match &job.destination {
        Destination::Table(name) => Ok((Target::table(name, database, catalog)?, None)),
        Destination::Procedure(name) => Ok((Target::procedure(name, database, catalog)?, None)),
        Destination::Staged { table, staging, .. } => {
            let staging = Target::table(staging, database, catalog)
                .with_context(|| format!("cannot stage in `{staging}`"))?;
            let table = Target::table(table, database, catalog)?;
            ensure!(staging.name != table.name, "the staging table must be another table");
            Ok((staging, Some(table)))
        }
    }
}

fn check_key(
    action: &Action,
    key: &[usize],
    unique_keys: &[Vec<usize>],
    written: &[usize],
) -> Result<()> {
    let is_the_key = |unique: &Vec<usize>| {
        unique.len() == key.len() && unique.iter().all(|column| key.contains(column))
    };
    match action.operation {
        Operation::Update | Operation::Delete if key.is_empty() => {
            Err(problem("the strategy needs a key", "name one with --update-key"))
        }
        Operation::Update
            if !action
                .assignments
                .iter()
                .any(|assignment| written.contains(&(assignment.column as usize))) =>
        {
            Err(problem(
                "there is nothing to update, as every column is part of the key",
                "use --update-mode allowinsert",
            ))
        }
        Operation::Upsert if unique_keys.is_empty() => Err(problem(
            "the files hold no unique key of the table, so every row would be added again",
            "give the table a unique key on the --update-key columns",
        )),
        Operation::Upsert if !unique_keys.iter().any(is_the_key) => {
            warn!(
                "--update-key is not a unique key; as in Sqoop, the table's unique keys decide which rows exist"
            );
            Ok(())
        }
        _ => Ok(()),
    }
}
