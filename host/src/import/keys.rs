//! Keeps distinct keys distinct on their way from the source to a row key, merge key or partition.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use arrow_array::{ArrayRef, BinaryArray};
use arrow_row::{RowConverter, SortField};
use log::info;
use xxhash_rust::xxh3::xxh3_64;

use super::{Purpose, Sink, TablePlan, hbase, merge};
use crate::job::ImportJob;
use crate::mysql::{Connection, Relation, has_fixed_zone};
use crate::plugin::wit::MysqlType;
use crate::plugin::{Codec, RowKey, arrow_type};
use crate::problem::problem;
use crate::runtime::Cancel;
use crate::scan::{Pipeline, Scan};
use crate::spill::Spill;

/// A codec that declares this option fails on a value of that column which it could confuse with another.
const LOSSLESS_OPTION: &str = "lossless-column";
/// Keys are compared in this many groups, one in memory at a time.
const KEY_GROUP_COUNT: u16 = 4096;

/// Makes each lossy conversion of a key an error. Where that cannot be decided value by value, it
/// checks all of the source's keys. `whole` is the source before it is narrowed to an increment.
pub fn protect_keys(
    table: &mut TablePlan,
    job: &ImportJob,
    whole: &Relation,
    purpose: Purpose,
    connection: &mut Connection,
    cancel: &Cancel,
) -> Result<()> {
    let TablePlan { scan, sink, .. } = table;
    let merge_key = job.incremental.as_ref().map_or(&[][..], |options| &options.merge_key);
    let is_run = matches!(purpose, Purpose::Run);
    if let Sink::HBase(sink) = sink {
        let is_injective = require_lossless_decoding(scan, &sink.key, connection, cancel)?;
        sink.has_distinct_keys &= is_injective;
        // The load compares the keys that it reads, which for an increment are not all.
        let is_computed = sink.key.iter().any(|&field| scan.origin(field).is_none());
        let mut row_key = RowKey::open(&sink.row_key, &scan.fields, &sink.key, cancel)?;
        let is_lossless = is_injective && !is_computed && row_key.promises.distinct;
        if is_run && job.incremental.is_some() && !is_lossless {
            let spill =
                read_source_keys(scan, whole, connection, cancel, |batch| row_key.keys(batch))?;
            check_distinct(&[spill], hbase::duplicate_key_error, drop)?;
        }
        return Ok(());
    }
    if let Sink::Hive(sink) = sink {
        let partition_fields: Vec<_> = sink.layout.get_partition_fields().collect();
        require_lossless_decoding(scan, &partition_fields, connection, cancel)?;
    }
    if merge_key.is_empty() {
        return Ok(());
    }

    let file_columns = merge::plan_key(merge_key, scan, sink)?;
    if let Sink::Hive(sink) = sink {
        file_columns.iter().for_each(|&index| sink.layout.mark_as_key(index));
    }
    sink.files_mut().expect("only HBase has no files").merge_key = file_columns;
    let fields = merge::find_key_fields(merge_key, scan)?;
    if require_lossless_decoding(scan, &fields, connection, cancel)? || !is_run {
        return Ok(());
    }
    let types =
        fields.iter().map(|&field| SortField::new(arrow_type(scan.fields[field].data_type)));
    let converter = RowConverter::new(types.collect())?;
    let spill = read_source_keys(scan, whole, connection, cancel, |batch| {
        let columns: Vec<_> = fields.iter().map(|&field| batch[field].clone()).collect();
        Ok(converter.convert_columns(&columns)?.try_into_binary()?)
    })?;
    let duplicate_error = |_: &[u8]| {
        problem(
            format!(
                "several rows get the same --merge-key {}, so a merge would lose all but one",
                merge_key.join(",")
            ),
            "the source codec, or the server's time zone for a TIMESTAMP, makes their keys equal; merge by another key",
        )
    };
    check_distinct(&[spill], duplicate_error, drop)
}

/// Tells the codec to fail on a lossy conversion of the columns behind `fields`. Returns whether
/// distinct values of those columns are then certain to be decoded as distinct values.
fn require_lossless_decoding(
    scan: &mut Scan,
    fields: &[usize],
    connection: &mut Connection,
    cancel: &Cancel,
) -> Result<bool> {
    let columns: Vec<_> = fields.iter().filter_map(|&field| scan.origin(field)).collect();
    if columns.is_empty() {
        return Ok(true);
    }
    let Pipeline { codec, transforms } = &*scan.pipeline;
    if codec.has_option(LOSSLESS_OPTION) {
        let mut codec = codec.clone();
        for &column in &columns {
            codec.add_setting(LOSSLESS_OPTION, &scan.columns[column].name);
        }
        scan.pipeline = Arc::new(Pipeline { codec, transforms: transforms.clone() });
    } else {
        let codec = Codec::open(codec, &scan.columns[..scan.decoded.len()], cancel)?;
        if columns.iter().any(|&column| codec.converts(column)) {
            return Ok(false);
        }
    }
    // When daylight saving time ends, the server shows two instants as the same time.
    let has_timestamp =
        columns.iter().any(|&column| scan.columns[column].mysql_type == MysqlType::Timestamp);
    Ok(!has_timestamp || has_fixed_zone(connection)?)
}

/// Reads every row of `whole` through the plugins of `scan`, and returns the keys that `encode` makes.
fn read_source_keys(
    scan: &Scan,
    whole: &Relation,
    connection: &mut Connection,
    cancel: &Cancel,
    mut encode: impl FnMut(&[ArrayRef]) -> Result<BinaryArray>,
) -> Result<Spill> {
    info!("Reading all of `{}`, to check that no new key equals an older row's key", scan.name);
    let mut scan = scan.clone();
    scan.statements = vec![whole.read(None, false)];
    scan.limit = None;
    // An increment may fetch its check column too.
    scan.columns.truncate(whole.fetched().len());
    let mut spill = Spill::new()?;
    let spill_batch = |batch: &[ArrayRef]| spill_keys(&mut spill, &encode(batch)?);
    scan.read(0, connection, cancel, |batch, _| Ok(batch), spill_batch)
        .context("cannot check the keys")?;
    spill.flush().map(|()| spill)
}

/// Adds `keys` to `spill`, grouped by their hashes.
pub fn spill_keys(spill: &mut Spill, keys: &BinaryArray) -> Result<()> {
    keys.iter()
        .flatten()
        .try_for_each(|key| spill.push(&(xxh3_64(key) as u16 % KEY_GROUP_COUNT).to_le_bytes(), key))
}

/// Fails with `duplicate_error` if a key occurs twice in `spills`. Passes each group of keys, which is
/// a uniform sample, to `take_group`.
pub fn check_distinct(
    spills: &[Spill],
    duplicate_error: impl Fn(&[u8]) -> Error,
    mut take_group: impl FnMut(HashSet<Vec<u8>>),
) -> Result<()> {
    for group in 0..KEY_GROUP_COUNT {
        let mut keys = HashSet::new();
        let mut add_keys = |batch: Vec<&[u8]>| {
            let duplicate = batch.into_iter().find(|&key| !keys.insert(key.to_vec()));
            duplicate.map_or(Ok(()), |key| Err(duplicate_error(key)))
        };
        spills.iter().try_for_each(|spill| spill.read(&group.to_le_bytes(), &mut add_keys))?;
        take_group(keys);
    }
    Ok(())
}
