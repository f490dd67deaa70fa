//! Sends rows to their region servers. It waits for each batch, so a slow server slows the reading.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Error, Result};
use bytes::Bytes;

use super::messages::{
    Action, MultiRequest, MultiResponse, Mutation, RegionAction, RegionSpecifier,
};
use super::regions::Regions;
use super::rpc::{self, Connection, Service, Unsettled};
use super::{Cluster, TableName};
use crate::runtime::Cancel;

const BATCH_BYTES: usize = 1 << 20;
/// A server warns of larger batches.
const BATCH_MUTATIONS: usize = 4000;
/// Stands for the server's time.
const LATEST: i64 = i64::MAX;

/// HBase's numbers for a kind of mutation and for its cells.
#[derive(Clone, Copy)]
struct Kind {
    mutation: i32,
    cell: u8,
}

const PUT: Kind = Kind { mutation: 2, cell: 4 };
/// Of all versions, so that no older value comes back.
const DELETE: Kind = Kind { mutation: 3, cell: 12 };

pub struct Writer<'a> {
    cluster: &'a Cluster,
    table: &'a TableName,
    family: &'a str,
    cancel: &'a Cancel,
    /// `None` when they must be looked up.
    regions: Option<Regions>,
    servers: HashMap<String, Connection>,
    /// Each with its place in `cells`.
    pending: Vec<(Mutation, Range<usize>)>,
    cells: Vec<u8>,
}

impl<'a> Writer<'a> {
    pub fn new(
        cluster: &'a Cluster,
        table: &'a TableName,
        family: &'a str,
        cancel: &'a Cancel,
    ) -> Self {
        Self {
            cluster,
            table,
            family,
            cancel,
            regions: None,
            servers: HashMap::new(),
            pending: Vec::new(),
            cells: Vec::new(),
        }
    }

    /// `cells` are qualifiers and values.
    pub fn put<'c>(
        &mut self,
        key: &[u8],
        cells: impl Iterator<Item = (&'c str, &'c str)>,
    ) -> Result<()> {
        self.add(PUT, key, cells)
    }

    pub fn delete<'c>(
        &mut self,
        key: &[u8],
        qualifiers: impl Iterator<Item = &'c str>,
    ) -> Result<()> {
        self.add(DELETE, key, qualifiers.map(|qualifier| (qualifier, "")))
    }

    /// Returns once every server has taken its rows.
    pub fn flush(&mut self) -> Result<()> {
        let Self { cluster, cancel, .. } = *self;
        cluster.retry_with_backoff(cancel, || {
            self.send_pending().inspect_err(|_| {
                self.regions = None;
                self.servers.clear();
            })
        })?;
        self.cells.clear();
        Ok(())
    }

    fn add<'c>(
        &mut self,
        kind: Kind,
        key: &[u8],
        cells: impl Iterator<Item = (&'c str, &'c str)>,
    ) -> Result<()> {
        let (start, mut count) = (self.cells.len(), 0);
        for (qualifier, value) in cells {
            let key_length =
                (2 + key.len() + 1 + self.family.len() + qualifier.len() + 8 + 1) as u32;
            let out = &mut self.cells;
            for length in [8 + key_length + value.len() as u32, key_length, value.len() as u32] {
                out.extend(length.to_be_bytes());
            }
            out.extend((key.len() as u16).to_be_bytes());
            out.extend(key);
            out.push(self.family.len() as u8);
            out.extend(self.family.as_bytes());
            out.extend(qualifier.as_bytes());
            out.extend(LATEST.to_be_bytes());
            out.push(kind.cell);
            out.extend(value.as_bytes());
            count += 1;
        }
        // A delete without cells would take the whole row.
        if count > 0 {
            let mutation =
                Mutation { row: Bytes::copy_from_slice(key), kind: kind.mutation, cells: count };
            self.pending.push((mutation, start..self.cells.len()));
        }
        let is_full = self.cells.len() >= BATCH_BYTES || self.pending.len() >= BATCH_MUTATIONS;
        if is_full { self.flush() } else { Ok(()) }
    }

    /// All servers work at once. What they confirm is no longer pending, even if others fail.
    fn send_pending(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let regions = match self.regions.take() {
            Some(known) => known,
            None => Regions::of(self.table, self.cluster, self.cancel)?,
        };
        let mut shares = BTreeMap::<&str, BTreeMap<usize, Vec<usize>>>::new();
        for (index, (mutation, _)) in self.pending.iter().enumerate() {
            let region = regions.find(&mutation.row)?;
            shares
                .entry(&regions.0[region].server)
                .or_default()
                .entry(region)
                .or_default()
                .push(index);
        }
        let sent: Vec<_> = shares
            .into_iter()
            .map(|(server, share)| (server, self.send(server, &regions, share)))
            .collect();

        let (mut is_done, mut failures) = (vec![false; self.pending.len()], Vec::new());
        for (server, sent) in sent {
            let connection = sent.map(|()| self.servers.get_mut(server).expect("it was just used"));
            let response = connection.and_then(Connection::receive::<MultiResponse>);
            for region in response.map_err(|error| failures.push(error)).unwrap_or_default().regions
            {
                failures.extend(region.exception.map(Error::from));
                for outcome in region.actions {
                    let index = outcome.index as usize;
                    match (outcome.exception, self.pending.get(index)) {
                        (None, Some(_)) => is_done[index] = true,
                        (Some(exception), Some((mutation, _))) => {
                            failures.push(
                                Error::from(exception)
                                    .context(format!("the row `{}`", mutation.row.escape_ascii())),
                            );
                        }
                        (_, None) => {}
                    }
                }
            }
        }
        self.regions = Some(regions);
        let mut is_done = is_done.into_iter();
        self.pending.retain(|_| is_done.next() == Some(false));
        match failures.into_iter().min_by_key(rpc::is_retryable) {
            Some(gravest) => Err(gravest),
            None if self.pending.is_empty() => Ok(()),
            None => Err(Unsettled("a server did not confirm every row".into()).into()),
        }
    }

    fn send(
        &mut self,
        server: &str,
        regions: &Regions,
        share: BTreeMap<usize, Vec<usize>>,
    ) -> Result<()> {
        let (mut request, mut cells) = (MultiRequest::default(), Vec::new());
        for (region, mut indexes) in share {
            // The server applies each run of one kind in one step.
            indexes.sort_by_key(|&index| self.pending[index].0.kind);
            let actions = indexes.into_iter().map(|index| {
                let (mutation, place) = &self.pending[index];
                cells.extend(&self.cells[place.clone()]);
                Action { index: index as u32, mutation: mutation.clone() }
            });
            request.regions.push(RegionAction {
                region: RegionSpecifier::by_name(&regions.0[region].name),
                actions: actions.collect(),
            });
        }
        if !self.servers.contains_key(server) {
            self.servers
                .insert(server.into(), self.cluster.open(server, Service::Writing, self.cancel)?);
        }
        self.servers.get_mut(server).expect("it is open").send("Multi", &request, &cells)
    }
}
