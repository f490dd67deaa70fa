//! Decodes ORC files.

mod metadata;
mod stripe;
mod timestamps;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_cast::cast;
use arrow_schema::{DataType as Arrow, SchemaRef, TimeUnit};
use orc_rust::proto::CalendarKind;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::schema::DataType as OrcType;

use self::metadata::{Codec, Footer};
use self::stripe::StripeInput;
use self::timestamps::convert_to_instants;
use super::java_zone::parse_zone_id;
use super::{DecodedBatch, DecodedBatches, DecodedColumn, find_projected_position};
use crate::files::read::conform::Habits;
use crate::files::read::instants::{Calendar, LegacyZone, PROCESS_ZONE, ZoneRule};
use crate::fs::Input;

const JAVA_WRITER: u32 = 0;

pub struct OrcFile {
    metadata: FileMetadata,
    footer: Footer,
    codec: Codec,
    schema: SchemaRef,
}

/// The step from a column as orc-rust decodes it to its values.
enum Conversion {
    None,
    /// From nanoseconds, counted from 2015-01-01 in a zone with this offset.
    Timestamp {
        base_offset_seconds: i64,
    },
    /// Spark stores its `TIMESTAMP_NTZ` as a `BIGINT` of microseconds.
    SparkLocalTimestamp,
}

impl OrcFile {
    pub(super) fn open(input: &Input) -> Result<Self> {
        let (codec, footer) = metadata::read_footer(input).context("invalid ORC footer")?;
        let metadata = read_metadata(&mut input.clone()).context("invalid ORC footer")?;
        let stripes = metadata.stripe_metadatas().iter();
        let total: u128 = stripes.map(|stripe| u128::from(stripe.number_of_rows())).sum();
        let declared = metadata.number_of_rows();
        ensure!(
            total == declared.into(),
            "the ORC footer declares {declared} rows, but its stripes declare {total}"
        );
        let schema = Arc::new(metadata.root_data_type().create_arrow_schema(&Default::default()));
        Ok(Self { metadata, footer, codec, schema })
    }

    pub(super) fn get_schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub(super) fn get_row_counts(&self) -> Vec<u64> {
        self.metadata.stripe_metadatas().iter().map(|stripe| stripe.number_of_rows()).collect()
    }

    pub(super) fn read_stripe<'a>(
        &'a self,
        input: &Input,
        stripe_index: usize,
        indexes: &'a [usize],
    ) -> Result<DecodedBatches<'a>> {
        let stripe = &self.metadata.stripe_metadatas()[stripe_index];
        let mut stripe = StripeInput::open(input, self.codec, stripe)
            .with_context(|| format!("invalid footer of ORC stripe {stripe_index}"))?;
        let mut rules = Vec::new();
        let mut column_ids = Vec::new();
        let mut timestamp_ids = Vec::new();
        for &index in indexes {
            let data_type = self.metadata.root_data_type().children()[index].data_type();
            let (conversion, quirks) =
                self.get_column_rules(data_type, &stripe.footer.writer_timezone)?;
            if matches!(conversion, Conversion::Timestamp { .. }) {
                timestamp_ids.push(data_type.column_index());
            }
            column_ids.push(data_type.column_index());
            rules.push((conversion, quirks));
        }
        let decoder = stripe.open_decoder(&self.metadata, &column_ids)?;
        stripe.replace_data_with_zeros(&timestamp_ids)?;
        let fraction_decoder = stripe.open_decoder(&self.metadata, &timestamp_ids)?;
        Ok(Box::new(decoder.zip(fraction_decoder).map(move |(batch, fractions)| {
            let batch = batch?;
            let fractions = fractions?;
            let columns = column_ids.iter().zip(&rules).map(|(&id, (conversion, quirks))| {
                let decoded = batch.column(find_projected_position(&column_ids, id));
                let mut rounded_count = 0;
                let array = match *conversion {
                    Conversion::None => decoded.clone(),
                    Conversion::Timestamp { base_offset_seconds } => convert_to_instants(
                        decoded,
                        fractions.column(find_projected_position(&timestamp_ids, id)),
                        base_offset_seconds,
                        &mut rounded_count,
                    )?,
                    Conversion::SparkLocalTimestamp => {
                        cast(decoded, &Arrow::Timestamp(TimeUnit::Microsecond, None))?
                    }
                };
                Ok(DecodedColumn { array, quirks: quirks.clone(), rounded_count })
            });
            let columns = columns.collect::<Result<_>>()?;
            Ok(DecodedBatch { row_count: batch.num_rows(), columns })
        })))
    }

    /// Returns how the writer's own reader interprets a column of a stripe in the zone `zone_id`.
    fn get_column_rules(&self, data_type: &OrcType, zone_id: &str) -> Result<(Conversion, Habits)> {
        let is_from_java = self.footer.writer == JAVA_WRITER;
        let calendar = match CalendarKind::try_from(self.footer.calendar) {
            Ok(CalendarKind::JulianGregorian) => Calendar::Hybrid,
            Ok(CalendarKind::ProlepticGregorian) => Calendar::Proleptic,
            // Before the footer had this field, Hive 2 used one calendar and Hive 3 the other.
            _ if is_from_java => Calendar::Unknown,
            _ => Calendar::Proleptic,
        };
        let quirks = Habits { calendar, ..Habits::default() };
        let attributes = &self.footer.types[data_type.column_index()].attributes;
        let is_spark_local_timestamp = attributes.iter().any(|attribute| {
            attribute.key == "spark.sql.catalyst.type" && attribute.value == "timestamp_ntz"
        });
        Ok(match data_type {
            OrcType::Timestamp { .. } => {
                // Before Hive 1.2 the zone was not recorded, and readers assume their own.
                let zone = match zone_id {
                    "" => PROCESS_ZONE.clone(),
                    id => parse_zone_id(id)?,
                };
                let base_offset_seconds = timestamps::get_base_offset(&zone)?;
                let zone_rule = match is_from_java {
                    true => ZoneRule::Legacy(LegacyZone::new(zone)),
                    false => ZoneRule::Tzdb(zone),
                };
                (Conversion::Timestamp { base_offset_seconds }, Habits { zone_rule, ..quirks })
            }
            OrcType::TimestampWithLocalTimezone { .. } => {
                (Conversion::Timestamp { base_offset_seconds: 0 }, quirks)
            }
            OrcType::Long { .. } if is_spark_local_timestamp => {
                (Conversion::SparkLocalTimestamp, Habits::default())
            }
            _ => (Conversion::None, quirks),
        })
    }
}
