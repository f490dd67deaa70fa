//! Partition values in paths, such as `dt=2024-01-01/shop=a%2Fb`, as Hive, Spark and Arrow write them.

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;

use super::Dataset;
use crate::fs::Location;
use crate::hadoop::Config;
use crate::hive::DefaultPartition;

/// The value that stands for NULL.
const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// One `key=value` directory name.
pub struct Segment<'a> {
    pub directory_name: &'a str,
    pub key: String,
    escaped_value: &'a str,
}

impl Segment<'_> {
    /// Returns the unescaped value, or `None` for NULL.
    pub fn decode_value(&self) -> Result<Option<String>> {
        let value = percent_decode_str(self.escaped_value).decode_utf8();
        let value = value.with_context(|| {
            format!("the partition value in `{}` is not UTF-8", self.directory_name)
        })?;
        Ok((value != DEFAULT_PARTITION).then(|| value.into_owned()))
    }
}

pub fn parse_segment(directory_name: &str) -> Option<Segment<'_>> {
    let (key, escaped_value) = directory_name.split_once('=').filter(|(key, _)| !key.is_empty())?;
    let key = percent_decode_str(key).decode_utf8_lossy().into_owned();
    Some(Segment { directory_name, key, escaped_value })
}

/// Parses the `key=value` directories above `file`, from the innermost to the outermost.
pub fn parse_path(file: &Location) -> impl Iterator<Item = Segment<'_>> {
    file.path.rsplit('/').skip(1).filter_map(parse_segment)
}

impl Dataset {
    /// Also reads as NULL the default partition name that `config` or `hive-site.xml` sets.
    pub fn apply_default_partition(&mut self, config: &Config) -> Result<()> {
        if self.files.iter().all(|file| file.constants.is_empty()) {
            return Ok(());
        }
        let default_partition = DefaultPartition::from_site(&config.over_site("hive", None)?);
        for constant in self.files.iter_mut().flat_map(|file| &mut file.constants) {
            if let Some(name) = &constant.directory_name {
                constant.value = default_partition.parse_values(name).next().flatten();
            }
        }
        Ok(())
    }
}
