//! What EXPLAIN says about a statement.

use anyhow::Result;

use crate::mysql::Connection;

pub struct Explained(pub Vec<Step>);

pub struct Step {
    select_type: String,
    pub access: String,
    pub rows: u64,
    extra: String,
}

impl Explained {
    pub fn of(connection: &mut Connection, sql: &str) -> Result<Self> {
        let mut steps = Vec::new();
        connection.for_each_row(&format!("EXPLAIN FORMAT=TRADITIONAL {sql}"), |columns, row| {
            let cell = |name: &str| {
                let index = columns.iter().position(|column| column.name_str() == name);
                index.and_then(|index| row[index].clone()).unwrap_or_default()
            };
            let rows = cell("rows").parse().unwrap_or(0);
            steps.push(Step {
                select_type: cell("select_type"),
                access: cell("type"),
                rows,
                extra: cell("Extra"),
            });
        })?;
        Ok(Self(steps))
    }

    pub fn rows(&self) -> u64 {
        self.0.iter().map(|step| step.rows).max().unwrap_or(0)
    }

    /// True of LIMIT, GROUP BY, DISTINCT, UNION, window functions and user variables.
    pub fn is_materialised(&self) -> bool {
        self.0.iter().any(|step| step.select_type.contains("DERIVED"))
    }

    /// Whether the ends of an index hold the answer.
    pub fn needs_no_rows(&self) -> bool {
        matches!(&self.0[..], [only] if only.extra.contains("optimized away"))
    }

    pub fn is_whole_table(&self) -> bool {
        matches!(&self.0[..], [only] if ["ALL", "index"].contains(&&*only.access) && !only.extra.contains("where"))
    }
}
