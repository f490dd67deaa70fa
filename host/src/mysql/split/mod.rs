//! Cuts a relation into ranges with about the same number of rows.
//!
//! The ranges are half-open, the outer two are open-ended and the first takes NULL, so they hold
//! every row once wherever the cuts fall. Estimates and samples decide only the balance, and need
//! not come from the snapshot. Only the server ever compares keys.

mod dives;
mod explain;
mod key;
mod middle;
mod sample;

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use log::{info, warn};
use regex::Regex;
use serde::{Deserialize, Serialize};

use self::explain::Explained;
pub use self::key::has_fixed_zone;
use self::key::{Cut, Key};
use super::{Connection, Error, Relation};
use crate::problem::problem;

/// A smaller table is sampled, which is quick and more exact.
const MIN_ROWS_FOR_DIVES: u64 = 50_000;
const MAX_RANGES: i128 = 10_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SplitOptions {
    pub column: Option<String>,
    pub boundary_query: Option<String>,
    /// The widest range of an integer key.
    pub max_width: Option<NonZeroU64>,
}

pub struct Splits {
    /// A condition for each range. With none, one statement reads all rows.
    pub ranges: Vec<String>,
    /// How the cuts were found, or why there are none.
    pub method: String,
    pub estimated_rows: u64,
}

pub struct Splitter<'a> {
    pub relation: &'a Relation,
    pub options: &'a SplitOptions,
    pub connection: &'a mut Connection,
    pub parts: usize,
    /// How many parts there may be instead, to have about `rows_per_part` in each.
    pub leeway: RangeInclusive<usize>,
    pub rows_per_part: u64,
    /// Whether the ranges will be read at different moments, between which rows can change.
    pub spans_moments: bool,
    /// If only the first rows are wanted.
    pub limit: Option<NonZeroU64>,
}

impl Splitter<'_> {
    pub fn split(&mut self) -> Result<Splits> {
        let explained = Explained::of(self.connection, &self.relation.select("1", None));
        // A failed connection must not pass for a statement that cannot be explained.
        let explained = match explained {
            Err(error) if Error::is_outage(&error) || Error::is_ddl_conflict(&error) => {
                return Err(error);
            }
            explained => explained,
        };
        let estimated_rows = explained.as_ref().map_or(0, Explained::rows);
        let whole =
            |method: &str| Splits { ranges: Vec::new(), method: method.to_owned(), estimated_rows };
        let SplitOptions { boundary_query, max_width, .. } = self.options;
        let is_asked = self.parts == 1;
        self.parts = ((estimated_rows / self.rows_per_part) as usize)
            .clamp(*self.leeway.start(), *self.leeway.end());
        if self.parts == 1 && boundary_query.is_none() && max_width.is_none() {
            return Ok(whole(if is_asked {
                "one reader was asked for"
            } else {
                "the rows are few"
            }));
        }
        let key = match self.obstacle(explained.as_ref().ok()) {
            Some(reason) => Err(reason),
            None => self.key()?,
        };
        let (key, explained) = match key {
            Ok(key) => (key, explained?),
            Err(reason) => {
                info!("Reading in one piece: {reason}");
                return Ok(whole(reason));
            }
        };
        let (cuts, method) = self.cuts(&key, &explained).context("cannot find where to split")?;
        Ok(Splits {
            ranges: key.ranges(&cuts),
            method: format!("by {}, {method}", key.names()),
            estimated_rows,
        })
    }

    /// Why several statements might not add up to the one, or would each repeat all its work.
    fn obstacle(&self, explained: Option<&Explained>) -> Option<&'static str> {
        static LIMIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\blimit\b").unwrap());
        static ORDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)\border\s+by\b").unwrap());
        let query_has =
            |words: &Regex| self.relation.query.as_ref().is_some_and(|query| words.is_match(query));
        match explained {
            _ if self.limit.is_some() => Some("--limit takes the first rows"),
            _ if !self.relation.tables.have_snapshots => {
                Some("not all tables are known to be InnoDB, so they may keep no snapshot")
            }
            // It reads past the snapshot, and its metadata lock lasts until the transaction ends.
            _ if self.relation.has_locking_read() => Some("the query is a locking read"),
            _ if query_has(&LIMIT) => Some("the query has a LIMIT"),
            _ if self.connection.is_mariadb && query_has(&ORDER) => {
                Some("MariaDB would drop the query's ORDER BY")
            }
            Some(explained) if explained.is_materialised() => {
                Some("the server must compute the whole result first")
            }
            Some(_) => None,
            None => Some("the server will not explain the statement"),
        }
    }

    /// The key to cut along, or why there is none.
    fn key(&mut self) -> Result<Result<Key, &'static str>> {
        let relation = self.relation;
        let chosen = match self.options.column.as_deref().map(|column| relation.find(column)) {
            Some(Err(_)) if relation.query.is_some() => {
                return Ok(Err("the query does not select the --split-by column"));
            }
            chosen => chosen.transpose().context("cannot use --split-by")?,
        };
        if self.spans_moments && !relation.key_is_unique {
            return Ok(Err(
                "without a primary key, rows could move between ranges that are read at different moments",
            ));
        }
        // The table's own key breaks ties, so that one frequent value can be cut too.
        let chosen = chosen.filter(|_| !self.spans_moments);
        let indexes = chosen
            .into_iter()
            .chain(relation.key.iter().copied().filter(|&index| Some(index) != chosen));
        let key = Key::new(indexes.map(|index| &relation.columns[index]), self.connection)?;
        Ok(key.ok_or("there is no key, and no --split-by column that can be ordered"))
    }

    fn cuts(&mut self, key: &Key, explained: &Explained) -> Result<(Vec<Cut>, &'static str)> {
        let SplitOptions { boundary_query, max_width, .. } = self.options;
        let mut is_guided = boundary_query.is_some() || max_width.is_some();
        if is_guided && key.leading_integer().is_none() {
            info!(
                "--boundary-query and --split-limit have no effect, as the key is not an integer"
            );
            is_guided = false;
        }
        let can_dive = key.halvable(0).is_some()
            && explained.is_whole_table()
            && explained.rows() >= MIN_ROWS_FOR_DIVES;
        let may_step = is_guided || (can_dive && key.leads_uniquely());
        if let Some(column) = key.leading_integer().filter(|_| may_step) {
            let Some((low, high)) = self.bounds(column)? else {
                return Ok((Vec::new(), "with no bounds"));
            };
            if is_guided || ((high - low + 1) as f64) < 1.25 * explained.rows() as f64 {
                return Ok((self.steps(low, high)?, "in equal steps"));
            }
        }
        if can_dive && let Some(cuts) = dives::cuts(self, key)? {
            return Ok((cuts, "from the index's estimates"));
        }
        Ok((sample::cuts(self, key, explained.rows())?, "from a sample"))
    }

    fn steps(&self, low: i128, high: i128) -> Result<Vec<Cut>> {
        let values = high - low + 1;
        let needed =
            self.options.max_width.map_or(0, |width| (values - 1) / i128::from(width.get()) + 1);
        if needed > MAX_RANGES {
            return Err(problem(
                format!("--split-limit asks for {needed} files, and the most is {MAX_RANGES}"),
                "leave it out: ranges are balanced by rows without it",
            ));
        }
        let parts = needed.max(self.parts as i128).min(values);
        Ok((1..parts).map(|part| vec![Some((low + values * part / parts).to_string())]).collect())
    }

    fn bounds(&mut self, column: &str) -> Result<Option<(i128, i128)>> {
        let Some(query) = &self.options.boundary_query else {
            let row = self
                .connection
                .row(&self.relation.select(&format!("MIN({column}), MAX({column})"), None))?;
            return Ok(integer(&row[0]).zip(integer(&row[1])));
        };
        // Asked first, so that no other statement is run in its place.
        if self.connection.describe(query).context("--boundary-query failed")?.len() < 2 {
            return Err(problem(
                "--boundary-query returns one column, or none",
                "select a minimum and a maximum",
            ));
        }
        let row = self.connection.row(query).context("--boundary-query failed")?;
        let bounds = integer(&row[0]).zip(integer(&row[1])).filter(|(low, high)| low <= high);
        if let Some((low, high)) = bounds {
            let outside =
                self.relation.select("1", Some(&format!("{column} < {low} OR {column} > {high}")));
            if !self.connection.query(&format!("{outside} LIMIT 1"))?.is_empty() {
                warn!(
                    "Rows outside the --boundary-query are imported too; use --where to leave them out"
                );
            }
        }
        Ok(bounds)
    }
}

fn integer(cell: &Option<String>) -> Option<i128> {
    cell.as_ref()?.parse().ok()
}
