//! Derives a column's time zone and calendar from the key-value metadata of Parquet and Avro.

use std::collections::BTreeMap;

use anyhow::Result;
use arrow_schema::{DataType as Arrow, Field, Schema, SchemaRef};

use super::java_zone::parse_zone_id;
use crate::files::read::conform::Habits;
use crate::files::read::instants::{Calendar, LegacyZone, PROCESS_ZONE, ZoneRule};

pub const HIVE_ZONE: &str = "writer.time.zone";
const HIVE_LEGACY_ZONE: &str = "writer.zone.conversion.legacy";
const HIVE_AVRO_PROLEPTIC: &str = "writer.proleptic";
const HIVE_PARQUET_PROLEPTIC: &str = "writer.date.proleptic";
const SPARK_VERSION: &str = "org.apache.spark.version";
const SPARK_ZONE: &str = "org.apache.spark.timeZone";
const SPARK_LEGACY_DATETIME: &str = "org.apache.spark.legacyDateTime";
const SPARK_LEGACY_INT96: &str = "org.apache.spark.legacyINT96";

/// The stored types whose values depend on the writer.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeEncoding {
    AvroDate,
    AvroInstant,
    ParquetDate,
    ParquetInstant,
    Int96,
}

impl TimeEncoding {
    fn has_hive_zone(self) -> bool {
        matches!(self, Self::AvroInstant | Self::Int96)
    }
}

/// What is known of the writer apart from the keys of Hive and Spark.
#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    /// Follows the format's specification.
    Standard,
    /// Uses a Java library, so it may be Hive 2 or Spark 2, which record no key.
    Java,
    /// Wrote a file of a Hive table, which is read with Hive's defaults.
    HiveTable,
    Sqooner,
}

pub struct Conventions {
    pub metadata: BTreeMap<String, String>,
    pub writer: Writer,
}

impl Conventions {
    /// Returns true if Sqoop generated the Avro schema, which its Parquet files also carry.
    pub fn is_from_sqoop(&self) -> bool {
        let schema = self.get_value("parquet.avro.schema").or(self.get_value("avro.schema"));
        schema.is_some_and(|schema| schema.contains("\"sqlType\""))
    }

    /// `encoding` is `None` for a column that depends on neither zone nor calendar.
    pub fn get_quirks(&self, encoding: Option<TimeEncoding>) -> Result<Habits> {
        let is_from_spark = [SPARK_VERSION, SPARK_LEGACY_DATETIME, SPARK_LEGACY_INT96]
            .iter()
            .any(|key| self.metadata.contains_key(*key));
        let (calendar, zone_rule) = match encoding {
            None => Default::default(),
            Some(encoding) if is_from_spark => self.get_spark_rules(encoding)?,
            Some(encoding) => (self.get_calendar(encoding), self.get_zone_rule(encoding)?),
        };
        Ok(Habits { is_from_sqoop: self.is_from_sqoop(), calendar, zone_rule })
    }

    /// Returns `schema` with Hive's recorded zone in the type of each column that is shown in it.
    /// An instant whose type keeps UTC is shown in this process's zone.
    pub fn label_zones(
        &self,
        schema: &Schema,
        get_encoding: impl Fn(usize) -> Option<TimeEncoding>,
    ) -> SchemaRef {
        let fields = schema.fields().iter().enumerate().map(|(index, field)| {
            let has_hive_zone = get_encoding(index).is_some_and(TimeEncoding::has_hive_zone);
            let data_type = match (field.data_type(), self.get_value(HIVE_ZONE)) {
                (Arrow::Timestamp(unit, Some(_)), Some(id)) if has_hive_zone => {
                    Arrow::Timestamp(*unit, (id != "UTC").then(|| id.into()))
                }
                (data_type, _) => data_type.clone(),
            };
            Field::new(field.name(), data_type, field.is_nullable())
        });
        Schema::new(fields.collect::<Vec<_>>()).into()
    }

    /// Spark rebases in `LEGACY` mode, which was its only mode before 3.0, or 3.1 for INT96.
    fn get_spark_rules(&self, encoding: TimeEncoding) -> Result<(Calendar, ZoneRule)> {
        let (legacy_key, first_proleptic_version) = match encoding {
            TimeEncoding::Int96 => (SPARK_LEGACY_INT96, vec![3, 1]),
            _ => (SPARK_LEGACY_DATETIME, vec![3, 0]),
        };
        let is_old = self.get_value(SPARK_VERSION).is_some_and(|version| {
            let numbers = version.split('.').map(|number| number.parse::<u32>().unwrap_or(0));
            numbers.lt(first_proleptic_version)
        });
        if !is_old && !self.metadata.contains_key(legacy_key) {
            return Ok(Default::default());
        }
        let zone = self.get_value(SPARK_ZONE).map_or(Ok(PROCESS_ZONE.clone()), parse_zone_id)?;
        Ok((Calendar::Hybrid, ZoneRule::SparkRebase(LegacyZone::new(zone))))
    }

    fn get_calendar(&self, encoding: TimeEncoding) -> Calendar {
        let is_proleptic =
            self.get_flag(HIVE_AVRO_PROLEPTIC).or(self.get_flag(HIVE_PARQUET_PROLEPTIC));
        match (encoding, is_proleptic, self.writer) {
            // Hive's key covers only Parquet's DATE. Its INT96 always has hybrid day numbers.
            (TimeEncoding::Int96, Some(_), Writer::Java) => Calendar::Hybrid,
            (TimeEncoding::ParquetInstant, Some(_), _) | (_, Some(true), _) => Calendar::Proleptic,
            (_, Some(false), _) => Calendar::Hybrid,
            // Hive 3.1 records only its zone, and later releases disagree with it on the calendar.
            _ if self.metadata.contains_key(HIVE_ZONE) => Calendar::Unknown,
            (.., Writer::Java) => Calendar::Unknown,
            (.., Writer::HiveTable) => Calendar::Hybrid,
            (.., Writer::Standard | Writer::Sqooner) => Calendar::Proleptic,
        }
    }

    fn get_zone_rule(&self, encoding: TimeEncoding) -> Result<ZoneRule> {
        let is_legacy = self.get_flag(HIVE_LEGACY_ZONE) == Some(true);
        let process_zone = || LegacyZone::new(PROCESS_ZONE.clone());
        Ok(match (self.get_value(HIVE_ZONE), self.writer) {
            (Some(_), _) if !encoding.has_hive_zone() => ZoneRule::Process,
            (Some(id), _) if is_legacy => ZoneRule::Legacy(LegacyZone::new(parse_zone_id(id)?)),
            (Some(id), _) => ZoneRule::Tzdb(parse_zone_id(id)?),
            (None, Writer::Standard) => ZoneRule::Process,
            (None, Writer::Java) if encoding != TimeEncoding::Int96 => {
                ZoneRule::Unknown(process_zone())
            }
            (None, _) => ZoneRule::Legacy(process_zone()),
        })
    }

    pub fn get_value(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    fn get_flag(&self, key: &str) -> Option<bool> {
        self.get_value(key).map(|value| value.eq_ignore_ascii_case("true"))
    }
}
