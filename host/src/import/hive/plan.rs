//! Finds or defines the table, and fits the source to it.

use std::sync::Arc;

use anyhow::{Context, Result};
use log::info;

use super::{HiveSink, Place};
use crate::files::{Container, Flavor, Writing};
use crate::fs::FileSystems;
use crate::hive::{
    Client, Creation, HiveCatalog, Layout, Metastore, Options, Source, Storage, Table, TableName,
};
use crate::import::part::Files;
use crate::import::{HBaseSink, Purpose};
use crate::job::{self, ImportJob};
use crate::mysql::{Catalog, Relation};
use crate::plugin::{Kind, Plugin, TextForms};
use crate::problem::problem;
use crate::publish::Mode;
use crate::runtime::Cancel;
use crate::scan::Scan;

pub struct HivePlanner<'a> {
    job: &'a ImportJob,
    options: &'a Options,
    pub naming: Plugin,
    metastore: Option<Metastore>,
    settled: Option<&'a Table>,
    file_systems: &'a FileSystems,
    cancel: &'a Cancel,
}

/// A table over HBase's cells.
pub struct Mapping {
    pub table: Table,
    /// Checks each value against its column's type, if `--map-column-hive` names any.
    pub layout: Option<Layout>,
    /// `None` if there is nothing to create.
    metastore: Option<Metastore>,
}

impl Mapping {
    pub fn create(&self) -> Result<()> {
        let Some(metastore) = &self.metastore else { return Ok(()) };
        metastore.connect(&Cancel::new())?.create_table(&self.table)?;
        info!("Created the Hive table {}", self.table.name);
        Ok(())
    }
}

impl<'a> HivePlanner<'a> {
    pub fn new(
        job: &'a ImportJob,
        options: &'a Options,
        purpose: Purpose<'a>,
        file_systems: &'a FileSystems,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let naming = Plugin::load(&options.choice.naming, Kind::Naming, job.plugin_limits)?;
        let metastore = matches!(purpose, Purpose::Run)
            .then(|| Metastore::configured(&file_systems.config, options.choice.home.as_deref()));
        let settled = if let Purpose::Task(table) = purpose { table } else { None };
        Ok(Self {
            job,
            options,
            naming,
            settled,
            metastore: metastore.transpose()?,
            file_systems,
            cancel,
        })
    }

    pub fn source<'s>(
        &'s self,
        scan: &'s Scan,
        relation: &Relation,
        catalog: &mut Catalog,
    ) -> Result<Source<'s>> {
        Ok(Source {
            name: &scan.name,
            fields: &scan.fields,
            comments: relation.comments(catalog)?,
            is_query: relation.query.is_some(),
            is_alone: matches!(self.job.source, job::Source::One(_)),
            options: self.options,
            naming: &self.naming,
            cancel: self.cancel,
        })
    }

    pub fn sink(&self, source: &Source) -> Result<HiveSink> {
        let name = self.options.choice.name(|| source.table_name())?;
        self.fit(source, &name).with_context(|| format!("cannot use the Hive table {name}"))
    }

    pub fn mapping(&self, source: &Source, sink: &HBaseSink) -> Result<Mapping> {
        let name = self.options.choice.name(|| source.table_name())?;
        let (hbase_table, family) = (sink.options.table.to_string(), &sink.options.family);
        let table =
            Table::over_hbase(name, source, &hbase_table, family, &sink.cells, sink.plain_key())?;
        let mut layout = None;
        if !self.options.types.is_empty() {
            let mut text_table = self.define(source, &table.name)?;
            let bindings = source.bind(&mut text_table, None, Container::Text)?;
            let default_partition = &text_table.default_partition;
            layout =
                Some(Layout::new(bindings, source.fields, Container::Text, default_partition)?);
        }
        let mut client = self.connect()?;
        client
            .iter_mut()
            .try_for_each(|client| client.database_location(&table.name.database).map(drop))?;
        match client.map(|mut client| client.table(&table.name)).transpose()?.flatten() {
            None => Ok(Mapping { table, layout, metastore: self.metastore.clone() }),
            Some(found)
                if found.maps_the_same_cells(&table)
                    && self.options.creation != Creation::Always =>
            {
                Ok(Mapping { table, layout, metastore: None })
            }
            Some(_) => Err(problem(
                format!("the Hive table {} already exists", table.name),
                "drop it, or name another with --hive-table",
            )),
        }
    }

    fn connect(&self) -> Result<Option<Client>> {
        self.metastore.as_ref().map(|metastore| metastore.connect(self.cancel)).transpose()
    }

    fn fit(&self, source: &Source, name: &TableName) -> Result<HiveSink> {
        let Self { job, options, file_systems, cancel, .. } = *self;
        let mut client = self.connect()?;
        let found = match client.as_mut().zip(self.metastore.as_ref()) {
            Some((client, metastore)) => {
                HiveCatalog::new(metastore, file_systems).get_committed_table(client, name)?
            }
            None => None,
        };
        let mut table = match (&found, options.creation) {
            _ if let Some(settled) = self.settled => settled.clone(),
            (Some(found), Creation::Afresh) => {
                found.check_is_plain().and_then(|()| self.define(source, name))?
            }
            (Some(found), _) => found.clone(),
            (None, Creation::Never) if client.is_some() => {
                return Err(problem("it does not exist", "add --create-hcatalog-table"));
            }
            (None, _) => self.define(source, name)?,
        };
        table.check_is_plain()?;
        if table.storage.is_bucketed() {
            return Err(problem(
                "it is bucketed or skewed",
                "import into a plain table, and copy from there with INSERT … SELECT",
            ));
        }
        let format = table.storage.stored(&table.properties)?.for_writing(&job.format)?;
        let schema = table.storage.schema_columns(&table.properties, file_systems)?;
        let bindings = source.bind(&mut table, schema, format.container())?;
        if let Some(metastore) = &self.metastore {
            table.default_partition = metastore.default_partition.clone();
        }
        let layout =
            Layout::new(bindings, source.fields, format.container(), &table.default_partition)?;

        let usual = table
            .properties
            .get("parquet.compression")
            .filter(|_| format.container() == Container::Parquet);
        let compression = job.compression.or(usual.and_then(|codec| codec.parse().ok()));
        let mut writing = Writing::load(&format, compression, Flavor::Hive, job.plugin_limits)?;
        writing.null_columns = layout.null_columns.clone();
        let mut sink = HiveSink {
            files: Files::plan(&name.table, layout.fields(), Arc::new(writing), cancel)?,
            mode: if options.overwrite { Mode::Replace } else { Mode::Append },
            text_forms: TextForms::load_plugin(job.plugin_limits)?,
            place: None,
            table,
            layout,
        };
        if let Some((client, metastore)) = client.as_mut().zip(self.metastore.clone()) {
            self.locate(&mut sink, source, client, metastore, found)?;
        }
        Ok(sink)
    }

    fn define(&self, source: &Source, name: &TableName) -> Result<Table> {
        let external = self.options.external_directory.as_ref();
        let mut table =
            Table::new(name.clone(), Storage::new(&self.job.format)?, external.is_some());
        source.define(&mut table, self.job.format.container())?;
        if let Some(directory) = external {
            let directory = self.file_systems.resolve(directory)?;
            table.storage.location =
                if source.is_alone { directory } else { directory.join(&name.table) }.to_string();
        }
        Ok(table)
    }

    fn locate(
        &self,
        sink: &mut HiveSink,
        source: &Source,
        client: &mut Client,
        metastore: Metastore,
        found: Option<Table>,
    ) -> Result<()> {
        let Self { job, options, file_systems, .. } = *self;
        let table = &mut sink.table;
        let is_afresh = options.creation == Creation::Afresh;
        // Replacing its directory is what dropping it would do.
        let dropped = found.as_ref().filter(|found| is_afresh && found.owns_its_files());
        if let Some(dropped) = dropped.filter(|_| table.storage.location.is_empty()) {
            table.storage.location = dropped.storage.location.clone();
            sink.mode = Mode::Replace;
        }
        if table.storage.location.is_empty() {
            table.storage.location = client.get_default_location(&table.name)?;
        }
        let root = file_systems.resolve(&table.storage.location)?;
        let is_elsewhere = |directory: &&String| {
            file_systems.resolve(directory).is_ok_and(|directory| directory != root)
        };
        if let Some(directory) =
            options.external_directory.as_ref().filter(is_elsewhere).filter(|_| source.is_alone)
        {
            let hint = "leave --external-table-dir out, or drop the table first";
            return Err(problem(format!("it is at {root}, not at {directory}"), hint));
        }

        let directory = match sink.layout.fixed_partition().filter(|_| !is_afresh) {
            Some(name) => {
                let known = found
                    .as_ref()
                    .map(|_| client.partitions(&table.name, std::slice::from_ref(&name)))
                    .transpose()?;
                let location =
                    known.into_iter().flatten().next().map(|partition| partition.storage.location);
                location.map_or(Ok(root.join(&name)), |location| file_systems.resolve(&location))?
            }
            None => root.clone(),
        };
        // Otherwise the target directory is Sqoop's scratch space, which we do not need.
        let scratch = job.output.directory.of_table(source.name, file_systems);
        if job.output.mode == Mode::Replace
            && scratch.is_ok_and(|scratch| scratch == root || scratch == directory)
        {
            sink.mode = Mode::Replace;
        }
        sink.place = Some(Place { metastore, creation: options.creation, found, directory });
        Ok(())
    }
}
