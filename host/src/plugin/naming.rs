//! Calls a naming plugin, and checks its names against the rules.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::Plugin;
use super::wit::{Kind, Names, Rules};
use crate::runtime::Cancel;

/// The names are in lower case, as Hive keeps them.
pub fn rename(plugin: &Plugin, source: &Names, rules: &Rules, cancel: &Cancel) -> Result<Names> {
    let mut sandbox = plugin.start(cancel)?;
    let names: Names =
        sandbox.call(Kind::Naming, "rename", (&plugin.settings[..], source, rules))?;
    let names = Names {
        table: names.table.to_lowercase(),
        columns: names.columns.iter().map(|name| name.to_lowercase()).collect(),
    };
    let check = || {
        ensure!(names.columns.len() == source.columns.len(), "it did not answer for every column");
        ensure!(
            rules.allows_table(&names.table),
            "Hive cannot hold a table named {:.200?}",
            names.table
        );
        let mut taken: HashSet<_> = rules.taken.iter().collect();
        for name in &names.columns {
            ensure!(
                rules.allows_column(name),
                "this table cannot hold a column named {name:.200?}"
            );
            ensure!(taken.insert(name), "two columns would be named `{name}`");
        }
        Ok(())
    };
    check().with_context(|| sandbox.blame("chose a bad name"))?;
    Ok(names)
}

impl Rules {
    pub fn allows_table(&self, name: &str) -> bool {
        self.allows_length(name)
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    pub fn allows_column(&self, name: &str) -> bool {
        let is_plain = self.allows_table(name) && !name.starts_with(char::is_numeric);
        let is_forbidden =
            |character: char| character.is_control() || self.forbidden.contains(character);
        self.allows_length(name)
            && name.trim() == name
            && !name.contains(is_forbidden)
            && (is_plain || !self.plain)
    }

    fn allows_length(&self, name: &str) -> bool {
        (1..=self.max_length as usize).contains(&name.chars().count())
    }
}
