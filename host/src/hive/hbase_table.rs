//! The external table through which Hive and Impala query an imported HBase table.

use anyhow::Result;

use super::table::Column;
use super::types::HiveType;
use super::{Source, Storage, Table, TableName};
use crate::files::Container;
use crate::plugin::wit::DataType;
use crate::problem::problem;

pub const HANDLER_PROPERTY: &str = "storage_handler";
const HANDLER: &str = "org.apache.hadoop.hive.hbase.HBaseStorageHandler";
const CLASSES: [&str; 3] = [
    "hive.hbase.HBaseSerDe",
    "hive.hbase.HiveHBaseTableInputFormat",
    "hive.hbase.HiveHBaseTableOutputFormat",
];
const MAPPING: &str = "hbase.columns.mapping";
const HBASE_TABLE: &str = "hbase.table.name";

impl Table {
    /// `cells` are the fields that have cells. `key` is the one whose text is the row key, if any is.
    pub fn over_hbase(
        name: TableName,
        source: &Source,
        hbase_table: &str,
        family: &str,
        cells: &[usize],
        key: Option<usize>,
    ) -> Result<Self> {
        anyhow::ensure!(
            source.options.choice.partition.is_empty(),
            "a table over HBase has no partitions"
        );
        let mut table = Self::new(name, Storage::with_classes(CLASSES), true);
        source.define(&mut table, Container::Text)?;
        let mut all = std::mem::take(&mut table.storage.columns);
        // Cells hold bytes as hex digits.
        for column in
            all.iter_mut().filter(|column| column.hive_type.data_type() == Some(DataType::Binary))
        {
            column.hive_type = HiveType::exactly(DataType::Text);
        }
        let mut key_name = "row_key".to_owned();
        while all.iter().any(|column| column.name == key_name) {
            key_name.push('_');
        }
        let key_column = key
            .map_or(Column::new(&key_name, HiveType::exactly(DataType::Text), ""), |key| {
                all[key].clone()
            });
        let (mut columns, mut mapping) = (vec![key_column], ":key".to_owned());
        for &index in cells.iter().filter(|&&index| Some(index) != key) {
            let qualifier = &source.fields[index].name;
            if [family, qualifier].iter().any(|name| {
                name.contains([',', ':', '#']) || name.ends_with(".*") || name.trim() != *name
            }) {
                let message = format!("Hive cannot map the HBase column `{family}:{qualifier}`");
                return Err(problem(message, "give it a name without , : # or .* in a --query"));
            }
            mapping += &format!(",{family}:{qualifier}");
            columns.push(all[index].clone());
        }
        table.storage.columns = columns;
        table.storage.parameters.insert(MAPPING.into(), mapping);
        table.properties.extend(
            [(HANDLER_PROPERTY, HANDLER), (HBASE_TABLE, hbase_table)]
                .map(|(key, value)| (key.into(), value.into())),
        );
        Ok(table)
    }

    pub fn maps_the_same_cells(&self, other: &Self) -> bool {
        self.properties.get(HBASE_TABLE) == other.properties.get(HBASE_TABLE)
            && self.storage.parameters.get(MAPPING) == other.storage.parameters.get(MAPPING)
    }
}
