//! A table as the statement that would create it, for people to read and run.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Table;
use super::hbase_table::HANDLER_PROPERTY;
use super::table::Column;
use crate::files::Container;

impl Table {
    pub fn ddl(&self) -> Result<String> {
        let mut properties = self.properties.clone();
        // The statement says these in its own words, or Hive does.
        let [_, _, comment, handler] = ["EXTERNAL", "transactional", "comment", HANDLER_PROPERTY]
            .map(|key| properties.remove(key));
        let external = if self.is_external() { "EXTERNAL " } else { "" };
        let (database, table) = (name(&self.name.database), name(&self.name.table));
        let mut lines = vec![format!(
            "CREATE {external}TABLE {database}.{table} {}",
            columns(&self.storage.columns)
        )];
        lines.extend(comment.map(|comment| format!("COMMENT {}", literal(&comment))));
        if !self.partition_keys.is_empty() {
            lines.push(format!("PARTITIONED BY {}", columns(&self.partition_keys)));
        }
        let parameters = format!("WITH SERDEPROPERTIES {}", pairs(&self.storage.parameters));
        lines.push(match handler {
            Some(handler) => format!("STORED BY {}\n{parameters}", literal(&handler)),
            None => match self.storage.container()? {
                Container::Text => format!(
                    "ROW FORMAT SERDE {}\n{parameters}\nSTORED AS TEXTFILE",
                    literal(self.storage.serde())
                ),
                other => format!("STORED AS {}", other.to_string().to_uppercase()),
            },
        });
        if !self.storage.location.is_empty() {
            lines.push(format!("LOCATION {}", literal(&self.storage.location)));
        }
        lines.push(format!("TBLPROPERTIES {}", pairs(&properties)));
        Ok(lines.join("\n"))
    }
}

fn columns(columns: &[Column]) -> String {
    list(columns.iter().map(|column| match column.comment.as_str() {
        "" => format!("{} {}", name(&column.name), column.hive_type),
        comment => {
            format!("{} {} COMMENT {}", name(&column.name), column.hive_type, literal(comment))
        }
    }))
}

fn pairs(properties: &BTreeMap<String, String>) -> String {
    list(properties.iter().map(|(key, value)| format!("{}={}", literal(key), literal(value))))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {}\n)", items.collect::<Vec<_>>().join(",\n  "))
}

fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Hive's shells cut at a semicolon and expand `${…}`, even within quotes.
fn literal(text: &str) -> String {
    let characters = text.chars().map(|character| match character {
        '\\' | '\'' => format!("\\{character}"),
        '\0'..='\x1f' | ';' | '$' => format!("\\{:03o}", character as u8),
        plain => plain.into(),
    });
    format!("'{}'", characters.collect::<String>())
}
