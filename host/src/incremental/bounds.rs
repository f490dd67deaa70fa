//! Asks the server how far this run goes, and narrows the relation to those rows.

mod queries;

use std::num::NonZeroU64;

use anyhow::{Context, Result};
use log::{info, warn};
use mysql_common::constants::ColumnFlags;
use serde::{Deserialize, Serialize};

use self::queries::MAX_COUNTED_ROWS;
use super::clock::{self, Clock};
use super::gaps::IdSet;
use super::scale::Scale;
use super::{Binding, BindingKey, Mark, Mode, Options, Start};
use crate::mysql::{Connection, Relation, quote, source_column};
use crate::plugin::wit::MysqlType;
use crate::problem::{OrHint, problem};

/// One run's rows: those above `floor` and up to `upper`, and those in `gaps`.
#[derive(Serialize, Deserialize)]
pub struct Increment {
    /// The `--last-value` that goes on from here.
    pub next_value: Option<String>,
    /// Whether there was no run before. Such a run publishes even no rows.
    pub is_first: bool,
    /// Whether it is known without reading that no row is new.
    pub is_empty: bool,
    pub(super) scale: Scale,
    pub(super) floor: Option<i128>,
    pub(super) upper: Option<i128>,
    /// `None` unless the job is saved.
    pub(super) memory: Option<Memory>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Memory {
    /// Indexes of fetched columns: the check column, and those that tell rows apart.
    pub column: usize,
    pub identity: Vec<usize>,
    pub has_ids: bool,
    /// The next run's.
    pub floor: Option<i128>,
    /// No row up to this step is waited for any more.
    pub settled: Option<i128>,
    /// Whether a row without a value that was not seen before is new.
    pub takes_unvalued: bool,
    /// Still without its gaps and rows.
    pub next: Mark,
}

struct Planner<'a> {
    options: &'a Options,
    relation: &'a Relation,
    connection: &'a mut Connection,
    index: usize,
    /// The check column, quoted.
    name: String,
    scale: Scale,
    /// Whether the server stores the check column in UTC, and converts it to local time.
    is_timestamp: bool,
    clock: Clock,
}

impl Increment {
    /// `appends` says that a row which is read twice would be there twice.
    pub fn plan(
        options: &Options,
        limit: Option<NonZeroU64>,
        appends: bool,
        relation: &mut Relation,
        connection: &mut Connection,
    ) -> Result<Self> {
        let unusable = || format!("cannot use `{}` as the check column", options.column);
        let index = relation.find(&options.column).with_context(unusable)?;
        let scale = Scale::of(&relation.columns[index]).with_context(unusable)?;
        if options.mode == Mode::LastModified && scale.micros().is_none() {
            let hint = "for a number that only grows, use --incremental append";
            return Err(problem("it is no DATE, DATETIME or TIMESTAMP", hint).context(unusable()));
        }
        if relation.ends_in_limit() {
            let message = "the query's LIMIT would give the same rows every time";
            return Err(problem(message, "cap a run's rows with --limit"));
        }
        relation.watched = Some(index);
        let clock = Clock::read(connection)?;
        let is_timestamp =
            matches!(source_column(&relation.columns[index])?.mysql_type, MysqlType::Timestamp);
        let name = quote(&relation.columns[index].name_str());
        let mut planner =
            Planner { options, relation, connection, index, name, scale, is_timestamp, clock };
        let (increment, condition) = planner.plan(limit, appends)?;
        relation.restrict(&condition);
        Ok(increment)
    }
}

impl Planner<'_> {
    fn plan(&mut self, limit: Option<NonZeroU64>, appends: bool) -> Result<(Increment, String)> {
        let (options, scale) = (self.options, self.scale);
        let binding = options.late_seconds.map(|_| self.check_binding()).transpose()?;
        let watermark = options.start.get_watermark();
        let (floor, last) = match &options.start {
            Start::Beginning => (None, None),
            Start::Value(typed) => {
                let last = self.start(typed, appends)?;
                // With a limit, each run must advance.
                let can_reread = !options.merge_key.is_empty() && limit.is_none();
                let last =
                    if can_reread { self.move_before_repeated_interval(last)? } else { last };
                (last, last)
            }
            Start::Mark(mark) => (self.stored(&mark.floor)?, self.stored(&mark.last)?),
        };
        let is_first = last.is_none() && watermark.is_none();
        let (mut upper, mut complete) = self.find_upper_bounds(last, appends)?;
        if let Some(limit) = limit.filter(|_| upper > last) {
            let order = format!("{} ASC", self.name);
            upper = self.find_nth_value(last, upper, &order, limit.get() - 1)?.or(upper);
            complete = complete.min(upper);
        }
        let next_value = complete.map(|step| self.value_after(step));
        info!(target: "tool::ImportTool", "Incremental import based on column {}", self.name);
        for (which, step) in [("Lower", last), ("Upper", upper)] {
            if let Some(step) = step {
                info!(target: "tool::ImportTool", "{which} bound value: {}", scale.literal(step));
            }
        }

        let mut ways = Vec::from_iter(
            (upper > floor).then(|| self.build_range_condition(floor, upper)).transpose()?,
        );
        ways.extend(watermark.and_then(|watermark| self.build_gap_condition(&watermark.gaps)));
        let unvalued = self.count_null_rows()?;
        let remembers_unvalued = options.late_seconds.is_some();
        let takes_unvalued =
            is_first || watermark.is_some_and(|watermark| watermark.has_seen_unvalued);
        ways.extend(
            (unvalued > 0 && (is_first || remembers_unvalued)).then(|| self.build_null_condition()),
        );
        if unvalued > 0 && !takes_unvalued {
            warn!(
                "{}{unvalued} row(s) have no value in {}, and are left out as nothing shows if they are new",
                if unvalued > MAX_COUNTED_ROWS { "At least " } else { "" },
                self.name
            );
        }
        let memory = options.late_seconds.map(|late| self.memory(late, floor, upper));
        let mut memory = memory.transpose()?;
        if let Some(memory) = &mut memory {
            memory.takes_unvalued = takes_unvalued;
            memory.next.binding = binding.unwrap_or_default();
        }
        let is_empty = ways.is_empty() && !is_first;
        let condition = if ways.is_empty() { "FALSE".to_owned() } else { ways.join(" OR ") };
        Ok((Increment { next_value, is_first, is_empty, scale, floor, upper, memory }, condition))
    }

    /// Returns the next watermark's binding. Fails if this run does not match the stored one.
    fn check_binding(&mut self) -> Result<Binding> {
        let mut current = self.options.binding.clone();
        current.add_server_id(self.connection)?;
        if self.scale.micros().is_some() {
            current.add(BindingKey::TimeZone, [clock::describe_time_zone(self.connection)?]);
        }
        let stored = self.options.start.get_watermark().map(|watermark| watermark.binding.clone());
        stored.unwrap_or_default().check_and_update(current)
    }

    /// A typed time that occurs twice may be the first occurrence, so lower times may be newer.
    fn move_before_repeated_interval(&mut self, last: Option<i128>) -> Result<Option<i128>> {
        let Some((step, step_length)) = last.zip(self.scale.micros()) else { return Ok(last) };
        let repeated = clock::find_repeated_interval(self.connection, step * step_length)?;
        Ok(repeated.map_or(last, |interval| self.scale.get_step_at(interval.local_times.start - 1)))
    }

    /// The step that a typed value's rows lie above.
    fn start(&self, typed: &str, appends: bool) -> Result<Option<i128>> {
        let parsed = self.scale.parse(typed);
        let parsed = parsed
            .with_context(|| format!("--last-value `{typed}` is no value of {}", self.name))
            .hint("give what the last run printed, or leave it out to import all rows")?;
        // A row may change again on the day that it was read.
        let repeats_day = self.scale == Scale::Days && !appends;
        let is_included =
            |is_exact| self.options.mode == Mode::LastModified && (is_exact || repeats_day);
        Ok(parsed.map(|parsed| parsed.step - i128::from(is_included(parsed.is_exact))))
    }

    fn stored(&self, text: &Option<String>) -> Result<Option<i128>> {
        let Some(text) = text else { return Ok(None) };
        let parsed = self.scale.parse(text);
        let parsed = parsed
            .with_context(|| format!("the job's mark, {text}, is no value of {}", self.name))
            .hint("start from another with `-- --last-value VALUE`")?;
        Ok(parsed.map(|parsed| parsed.step))
    }

    /// Returns the highest step to read, and the step above which the next run must start. Neither
    /// is below `last`.
    fn find_upper_bounds(
        &mut self,
        last: Option<i128>,
        appends: bool,
    ) -> Result<(Option<i128>, Option<i128>)> {
        // Rows may yet be written in this second, on this day, or in the rest of a repeated interval.
        let complete =
            self.scale.get_step_at(self.clock.get_min_future_time()).map(|step| step - 1);
        let elapsed = self.scale.get_step_at(self.clock.get_max_past_time());
        let is_repeated = self.clock.repeated.is_some() && self.scale != Scale::Days;
        let ceiling = match (self.options.mode, self.options.late_seconds) {
            (Mode::LastModified, None) => {
                let rereads = (self.scale == Scale::Days && !appends)
                    || (is_repeated && !self.options.merge_key.is_empty());
                let upper = if rereads { elapsed } else { complete };
                return Ok((upper.max(last), complete.max(last)));
            }
            (Mode::LastModified, Some(_)) => elapsed,
            (Mode::Append, None) if is_repeated => complete,
            (Mode::Append, _) => None,
        };
        let highest = self.find_highest(ceiling)?;
        if highest < last && self.options.mode == Mode::Append {
            warn!(
                "No row reaches the last value, which is kept; if {} began again, lower it",
                self.name
            );
        }
        let upper = highest.max(last);
        Ok((upper, upper))
    }

    /// As in Sqoop, a time's rows are read from it, and other rows from above it.
    fn value_after(&self, step: i128) -> String {
        match (self.options.mode, self.scale) {
            (Mode::Append, scale) => scale.text(step),
            (_, Scale::Days) => format!("{} 00:00:00.0", self.scale.text(step + 1)),
            (_, scale) => scale.text(step + 1),
        }
    }

    fn memory(&mut self, late: u32, floor: Option<i128>, upper: Option<i128>) -> Result<Memory> {
        let (Self { options, relation, index, scale, .. }, late) = (&*self, i64::from(late));
        let (options, relation, index, scale) = (*options, *relation, *index, *scale);
        let has = |flag| relation.columns[index].flags().contains(flag);
        let has_ids = scale == Scale::Exact(0)
            && has(ColumnFlags::NOT_NULL_FLAG)
            && (relation.key == [index] || has(ColumnFlags::AUTO_INCREMENT_FLAG));
        let before = options.start.get_watermark();

        // A far-off date says nothing of the rows that are being written now.
        let now = scale.get_step_at(self.clock.local_time);
        let reached = upper.map(|upper| upper.min(now.unwrap_or(upper)));
        let mut checkpoint = before.and_then(|mark| mark.checkpoint.clone());
        let ripe = checkpoint.take_if(|(_, time)| self.clock.instant - *time > late);
        let expired = if late == 0 { reached } else { self.stored(&ripe.map(|ripe| ripe.0))? };
        // A day or a batch's number may be given to more rows at any later time.
        let may_recur = !has_ids && !matches!(scale, Scale::Seconds(_));
        let settled = expired.map(|step| step - i128::from(may_recur));
        let by_clock = reached
            .zip(scale.micros())
            .map(|(reached, step)| reached - (i128::from(late) * 1_000_000 + step - 1) / step - 1);
        let mut passed = settled.max(by_clock);
        if scale.micros().is_some() {
            // Across a change of the UTC offset, the window starts lower than a subtraction gives.
            let window_start =
                self.clock.get_past_clock(self.connection, late)?.get_min_future_time();
            passed = passed.min(scale.get_step_at(window_start).map(|step| step - 1));
        }
        let next_floor = if has_ids { upper } else { floor.max(passed) };

        let fetched = relation.fetched();
        let place = |index: &usize| fetched.iter().position(|other| other == index);
        Ok(Memory {
            column: place(&index).expect("it is watched"),
            identity: match options.mode {
                Mode::Append if !relation.key.is_empty() => {
                    relation.key.iter().chain([&index]).filter_map(place).collect()
                }
                _ => (0..fetched.len()).collect(),
            },
            has_ids,
            floor: next_floor,
            settled,
            takes_unvalued: false,
            next: Mark {
                mode: options.mode,
                column: options.column.clone(),
                last: upper.map(|step| scale.text(step)),
                floor: next_floor.map(|step| scale.text(step)),
                checkpoint: checkpoint
                    .or(reached.map(|step| (scale.text(step), self.clock.instant))),
                gaps: IdSet::default(),
                seen: Vec::new(),
                has_seen_unvalued: true,
                overwritten: before.and_then(|mark| mark.overwritten.clone()),
                binding: Binding::default(),
            },
        })
    }
}
