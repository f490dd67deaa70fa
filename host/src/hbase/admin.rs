//! Looks at a table, and creates it or its column family.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use log::debug;
use prost::Message;

use super::messages::{
    AboutTable, AddFamily, CreateTable, Descriptors, Family, Procedure, ProcedureResult, Scan,
    StateResponse, TableSchema,
};
use super::regions::{self, Regions};
use super::rpc::{Service, Thrown};
use super::{Cluster, TableName};
use crate::problem::{problem, summarise, with_hint};
use crate::runtime::{self, Cancel};

const ENABLED: i32 = 0;
const RUNNING: i32 = 1;

pub struct Admin<'a> {
    pub cluster: &'a Cluster,
    pub table: &'a TableName,
    pub cancel: &'a Cancel,
}

impl Admin<'_> {
    /// `None` if there is no such table.
    pub fn families(&self) -> Result<Option<Vec<String>>> {
        let about = AboutTable { table: self.table.message() };
        let found = self.cluster.retry_with_backoff(self.cancel, || {
            let mut master = self.cluster.master(self.cancel)?;
            let Some(schema) =
                master.call::<Descriptors>("GetTableDescriptors", &about)?.tables.pop()
            else {
                return Ok(None);
            };
            // Writing would find this out only by waiting. HBase 1 lacks the call.
            if master
                .call::<StateResponse>("GetTableState", &about)
                .is_ok_and(|found| found.table.state != ENABLED)
            {
                return Err(problem(
                    "it is disabled",
                    format!("in HBase's shell: enable '{}'", self.table),
                ));
            }
            Ok(Some(schema))
        })?;
        Ok(found.map(|schema| schema.families.into_iter().map(|family| family.name).collect()))
    }

    /// Each of `split_keys` begins a region.
    pub fn create(&self, family: &str, split_keys: Vec<Vec<u8>>) -> Result<()> {
        let schema = TableSchema {
            table: self.table.message(),
            families: vec![Family { name: family.into() }],
        };
        self.run_procedure("CreateTable", &CreateTable { schema, split_keys }).map_err(|error| {
            match error
                .downcast_ref::<Thrown>()
                .is_some_and(|thrown| thrown.class == "NamespaceNotFoundException")
            {
                true => with_hint(
                    error,
                    format!("in HBase's shell: create_namespace '{}'", self.table.namespace),
                ),
                false => error,
            }
        })
    }

    pub fn add_family(&self, family: &str) -> Result<()> {
        self.run_procedure(
            "AddColumn",
            &AddFamily { table: self.table.message(), family: Family { name: family.into() } },
        )
    }

    /// Whether the family is known to have no cell. A user who may only write cannot know.
    pub fn is_empty(&self, family: &str) -> bool {
        const MOST_REGIONS_ASKED: usize = 64;
        let ask = || {
            let regions = Regions::of(self.table, self.cluster, self.cancel)?;
            for region in regions.0.iter().take(MOST_REGIONS_ASKED) {
                let wanted =
                    Scan { families: vec![Family { name: family.into() }], ..Default::default() };
                let mut server =
                    self.cluster.open(&region.server, Service::Reading, self.cancel)?;
                if !regions::scan(&mut server, &region.name, wanted, 1)?.is_empty() {
                    return Ok(false);
                }
            }
            anyhow::Ok(regions.0.len() <= MOST_REGIONS_ASKED && regions.are_complete())
        };
        ask()
            .inspect_err(|error| debug!("Cannot look into {}: {}", self.table, summarise(error)))
            .unwrap_or(false)
    }

    /// Starts a procedure on the master, and waits for its end. The request is sent only once.
    fn run_procedure(&self, method: &str, request: &impl Message) -> Result<()> {
        let Self { cluster, cancel, .. } = *self;
        let mut master = cluster.retry_with_backoff(cancel, || cluster.master(cancel))?;
        let procedure: Procedure = master.call(method, request)?;
        let start_time = Instant::now();
        // A procedure survives a restart of the master.
        let mut master = Some(master);
        loop {
            let result: ProcedureResult = cluster.retry_with_backoff(cancel, || {
                let mut connection = master.take().map_or_else(|| cluster.master(cancel), Ok)?;
                let result = connection.call("getProcedureResult", &procedure)?;
                master = Some(connection);
                Ok(result)
            })?;
            if result.state != RUNNING {
                return result.failure.map_or(Ok(()), |failure| Err(failure.exception.into()));
            }
            ensure!(
                start_time.elapsed() < cluster.operation_timeout,
                "{method} is still running after hbase.client.operation.timeout, {:?}",
                cluster.operation_timeout
            );
            runtime::sleep(cancel, Duration::from_millis(25))?;
        }
    }
}
