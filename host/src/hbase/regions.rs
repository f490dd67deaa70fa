//! Which server holds which rows of a table, as `hbase:meta` says.

use anyhow::{Context, Result, bail};
use prost::Message;

use super::messages::{Family, RegionInfo, RegionSpecifier, Row, Scan, ScanRequest, ScanResponse};
use super::rpc::{Connection, Unsettled};
use super::{Cluster, TableName};
use crate::runtime::Cancel;

const META_REGION: &[u8] = b"hbase:meta,,1";
const ROWS_PER_CALL: u32 = 1000;
/// Ends a scan whose server never reports its end. It allows for a million regions.
const MAX_CALLS_PER_SCAN: usize = 1000;

pub struct Region {
    pub name: Vec<u8>,
    pub server: String,
    info: RegionInfo,
}

/// In the order of their keys. While one moves or splits, there can be a gap.
#[derive(Default)]
pub struct Regions(pub Vec<Region>);

impl Regions {
    pub fn of(table: &TableName, cluster: &Cluster, cancel: &Cancel) -> Result<Self> {
        // Rows are `TABLE,START,ID`, and the names compare apart from the rest.
        let [start, stop] = ["", " "].map(|after| format!("{table}{after},,").into_bytes());
        let wanted = Scan { families: vec![Family { name: "info".into() }], start, stop };
        let rows = scan(&mut cluster.meta_server(cancel)?, META_REGION, wanted, u32::MAX)?;
        let mut regions: Vec<_> = rows.iter().filter_map(region).collect();
        regions.retain(|region| !region.info.is_offline && !region.info.is_split);
        Ok(Self(regions))
    }

    pub fn are_complete(&self) -> bool {
        self.find(b"").is_ok() && self.0.iter().all(|region| self.find(&region.info.end).is_ok())
    }

    /// The index of a row's region.
    pub fn find(&self, key: &[u8]) -> Result<usize> {
        let last = self.0.partition_point(|region| *region.info.start <= *key).checked_sub(1);
        let holds =
            |&index: &usize| self.0[index].info.end.is_empty() || *key < *self.0[index].info.end;
        last.filter(holds).context(Unsettled("a region is not on any server".into()))
    }
}

fn region(row: &Row) -> Option<Region> {
    let cell =
        |qualifier: &str| row.cells.iter().find(|cell| cell.qualifier == qualifier.as_bytes());
    let info = cell("regioninfo")?;
    Some(Region {
        name: info.row.clone(),
        server: String::from_utf8(cell("server")?.value.clone())
            .ok()
            .filter(|server| !server.is_empty())?,
        info: RegionInfo::decode(info.value.strip_prefix(b"PBUF")?).ok()?,
    })
}

/// The first `limit` rows of one region.
pub fn scan(server: &mut Connection, region: &[u8], wanted: Scan, limit: u32) -> Result<Vec<Row>> {
    let (mut rows, step) = (Vec::new(), limit.min(ROWS_PER_CALL));
    let mut request = ScanRequest {
        region: Some(RegionSpecifier::by_name(region)),
        scan: Some(wanted),
        rows: step,
        ..Default::default()
    };
    for _ in 0..MAX_CALLS_PER_SCAN {
        let response: ScanResponse = server.call("Scan", &request)?;
        rows.extend(response.rows.into_iter().take(step as usize));
        request = ScanRequest { scanner: Some(response.scanner), rows: step, ..Default::default() };
        // The server closes a scanner that has reached its end.
        if !response.has_more {
            return Ok(rows);
        }
        if rows.len() >= limit as usize {
            server
                .call::<ScanResponse>("Scan", &ScanRequest { rows: 0, close: true, ..request })?;
            return Ok(rows);
        }
    }
    bail!("the scan of {} did not end within {MAX_CALLS_PER_SCAN} calls", region.escape_ascii())
}
