//! The SQL conditions on the check column, and the queries that find its values.

use anyhow::{Context, Result};
use mysql_common::constants::ColumnFlags;

use super::Planner;
use crate::incremental::clock::{self, MAX_SHIFT_MICROS};
use crate::incremental::gaps::{IdSet, Span};
use crate::incremental::scale::FIRST_YEAR;
use crate::mysql::{RowReader, source_column};

/// Rows without a check value are counted only for a warning, and only up to this number.
pub(super) const MAX_COUNTED_ROWS: u64 = 500_000;
/// More would slow the server down. The sieve drops the rows between the gaps.
const MAX_GAPS_IN_SQL: usize = 200;

impl Planner<'_> {
    pub(super) fn find_highest(&mut self, ceiling: Option<i128>) -> Result<Option<i128>> {
        let order = format!("{} DESC", self.name);
        let Some(latest) = self.find_nth_value(None, ceiling, &order, 0)? else { return Ok(None) };
        if !self.needs_local_comparison(latest)? {
            return Ok(Some(latest));
        }
        // A TIMESTAMP sorts by its instant, and an earlier instant may have a higher local time.
        let order = format!("{} DESC", self.cast_to_local_time());
        Ok(self.find_nth_value(Some(latest), ceiling, &order, 0)?.or(Some(latest)))
    }

    /// The value of the row at `offset` in that order.
    pub(super) fn find_nth_value(
        &mut self,
        above: Option<i128>,
        up_to: Option<i128>,
        order: &str,
        offset: u64,
    ) -> Result<Option<i128>> {
        let condition = self.build_range_condition(above, up_to)?;
        let select = self.relation.select(&self.name, Some(&condition));
        let sql = format!("{select} ORDER BY {order} LIMIT 1 OFFSET {offset}");
        let columns = [source_column(&self.connection.describe(&sql)?[0])?];
        let (mut reader, mut rank) =
            (RowReader::start(self.connection, &sql, &columns, 1 << 20)?, None);
        while let Some(batch) = reader.next_batch()? {
            rank = self.scale.ranks(&batch[0])?[0];
        }
        let step = rank.map(|rank| self.scale.step(rank)).transpose();
        step.with_context(|| format!("{} holds a value that cannot be a mark", self.name))
    }

    pub(super) fn count_null_rows(&mut self) -> Result<u64> {
        let is_required =
            self.relation.columns[self.index].flags().contains(ColumnFlags::NOT_NULL_FLAG);
        if is_required && self.scale.micros().is_none() {
            return Ok(0);
        }
        let rows = self.relation.select("1", Some(&self.build_null_condition()));
        let sql =
            format!("SELECT COUNT(*) FROM ({rows} LIMIT {}) AS unvalued", MAX_COUNTED_ROWS + 1);
        Ok(self.connection.row(&sql)?[0].as_deref().unwrap_or_default().parse()?)
    }

    pub(super) fn build_null_condition(&self) -> String {
        let name = &self.name;
        match self.scale.micros() {
            Some(_) => format!("{name} <=> NULL OR {name} < '{FIRST_YEAR}-01-01'"),
            None => format!("{name} IS NULL"),
        }
    }

    pub(super) fn build_range_condition(
        &mut self,
        above: Option<i128>,
        up_to: Option<i128>,
    ) -> Result<String> {
        let lower = match (above, self.scale.micros()) {
            (Some(step), _) => self.build_comparison(">", step, -MAX_SHIFT_MICROS)?,
            (None, Some(_)) => format!("{} >= '{FIRST_YEAR}-01-01'", self.name),
            (None, None) => format!("{} IS NOT NULL", self.name),
        };
        let Some(step) = up_to else { return Ok(lower) };
        Ok(format!("{lower} AND {}", self.build_comparison("<=", step, MAX_SHIFT_MICROS)?))
    }

    /// Returns the condition that compares the check column with `step`. If local times must be
    /// compared, a second bound that is `margin_micros` wider lets the server use an index.
    fn build_comparison(
        &mut self,
        operator: &str,
        step: i128,
        margin_micros: i128,
    ) -> Result<String> {
        let literal = self.scale.literal(step);
        if !self.needs_local_comparison(step)? {
            return Ok(format!("{} {operator} {literal}", self.name));
        }
        let wider = self.scale.literal(step + self.scale.get_step_at(margin_micros).unwrap_or(0));
        let local_time = self.cast_to_local_time();
        Ok(format!("{} {operator} {wider} AND {local_time} {operator} {literal}", self.name))
    }

    /// Near a change of the UTC offset, an index on a TIMESTAMP compares instants while a table scan
    /// may compare local times, and the two select different rows.
    fn needs_local_comparison(&mut self, step: i128) -> Result<bool> {
        match self.scale.micros().filter(|_| self.is_timestamp) {
            Some(step_length) => clock::is_near_transition(self.connection, step * step_length),
            None => Ok(false),
        }
    }

    fn cast_to_local_time(&self) -> String {
        format!("CAST({} AS DATETIME(6))", self.name)
    }

    pub(super) fn build_gap_condition(&self, gaps: &IdSet) -> Option<String> {
        let within = |&(first, last): &Span| format!("{} BETWEEN {first} AND {last}", self.name);
        let spans = gaps.get_covering_spans(MAX_GAPS_IN_SQL);
        let each: Vec<_> = spans.iter().map(within).collect();
        // Without an index, the first test spares most rows the others.
        Some(format!(
            "{} AND ({})",
            within(&(spans.first()?.0, spans.last()?.1)),
            each.join(" OR ")
        ))
    }
}
