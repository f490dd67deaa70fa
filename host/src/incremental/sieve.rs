//! Drops the rows that a saved job has already published, and notes those that it sees.

use std::collections::HashMap;

use anyhow::Result;
use arrow_array::{ArrayRef, BooleanArray};
use serde::{Deserialize, Serialize};

use super::bounds::Memory;
use super::gaps::{IdSet, IdSetBuilder};
use super::mark::{fingerprint, salt};
use super::{Increment, Mark, Options};
use crate::cells::Cells;
use crate::plugin::Count;
use crate::plugin::wit::SourceColumn;

/// What one range held.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Observed {
    ids: IdSet,
    rows: Vec<u64>,
}

/// It serves one reading of one range. Equal rows fall into one range, so it can count them.
pub struct Sieve<'a> {
    increment: &'a Increment,
    memory: &'a Memory,
    columns: &'a [SourceColumn],
    gaps: Option<&'a IdSet>,
    seen: &'a [u64],
    /// Ranks: of this run's floor, and of the next one's.
    floors: [Option<i128>; 2],
    /// How often each of `seen` has come again.
    met: HashMap<u64, usize>,
    dropped: u64,
    observed_ids: IdSetBuilder,
    observed_rows: Vec<u64>,
}

impl Increment {
    /// `None` unless the job is saved.
    pub fn sieve<'a>(
        &'a self,
        options: &'a Options,
        columns: &'a [SourceColumn],
    ) -> Option<Sieve<'a>> {
        let memory = self.memory.as_ref()?;
        let watermark = options.start.get_watermark();
        Some(Sieve {
            increment: self,
            memory,
            columns,
            gaps: watermark.map(|watermark| &watermark.gaps),
            seen: watermark.map_or(&[], |watermark| &watermark.seen),
            floors: [self.floor, memory.floor].map(|step| step.map(|step| self.scale.rank(step))),
            met: HashMap::new(),
            dropped: 0,
            observed_ids: IdSetBuilder::default(),
            observed_rows: Vec::new(),
        })
    }

    /// What a saved job knows once the rows of these ranges are published.
    pub fn mark<'a>(
        &self,
        options: &Options,
        ranges: impl Iterator<Item = &'a Observed> + Clone,
    ) -> Option<Mark> {
        const LOWEST_ID: i128 = i64::MIN as i128;
        let memory = self.memory.as_ref()?;
        let new_ids = self.upper.filter(|_| memory.has_ids && self.upper > self.floor);
        let new_ids = new_ids.map(|upper| (self.floor.map_or(LOWEST_ID, |floor| floor + 1), upper));
        let new_ids = IdSet::from_sorted(new_ids.filter(|(first, last)| first <= last));
        let old_gaps = options.start.get_watermark().map(|watermark| &watermark.gaps);
        let requested: Vec<_> = old_gaps.into_iter().chain([&new_ids]).collect();
        let expired = IdSet::from_sorted(memory.settled.map(|settled| (i128::MIN, settled)));
        let mut closed: Vec<_> = ranges.clone().map(|range| &range.ids).collect();
        closed.push(&expired);
        let gaps = IdSet::union(&requested).difference(&IdSet::union(&closed));
        let mut seen: Vec<_> = ranges.flat_map(|range| &range.rows).copied().collect();
        seen.sort_unstable();
        Some(Mark { gaps, seen, ..memory.next.clone() })
    }
}

impl Sieve<'_> {
    /// The new rows among those delivered.
    pub fn pass(&mut self, delivered: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let Memory { column, identity, has_ids, settled, takes_unvalued, next, .. } = self.memory;
        let identity: Vec<_> = identity
            .iter()
            .map(|&index| (salt(&self.columns[index].name), Cells::of(&delivered[index])))
            .collect();
        let ([floor, next_floor], ranks) =
            (self.floors, self.increment.scale.ranks(&delivered[*column])?);
        let mut is_new = Vec::with_capacity(ranks.len());
        for (row, rank) in ranks.into_iter().enumerate() {
            let is_below = rank.is_some() && rank <= floor;
            if let Some(id) = rank.filter(|_| (*has_ids && rank > *settled) || is_below) {
                self.observed_ids.insert(id);
            }
            let is_noted = if rank.is_some() { rank > next_floor } else { next.has_seen_unvalued };
            let hash = (is_noted || !self.seen.is_empty()).then(|| fingerprint(&identity, row));
            self.observed_rows.extend(hash.filter(|_| is_noted));
            is_new.push(match rank {
                Some(id) if is_below => self.gaps.is_some_and(|gaps| gaps.contains(id)),
                None if !takes_unvalued => false,
                _ => !hash.is_some_and(|hash| self.meet(hash)),
            });
        }
        let is_new = BooleanArray::from(is_new);
        self.dropped += is_new.false_count() as u64;
        Ok(delivered
            .iter()
            .map(|column| arrow_select::filter::filter(column, &is_new))
            .collect::<Result<_, _>>()?)
    }

    /// Whether the last run saw this row, as often as it has now come.
    fn meet(&mut self, hash: u64) -> bool {
        let equal = &self.seen[self.seen.partition_point(|&other| other < hash)..];
        equal.first() == Some(&hash) && {
            let met = self.met.entry(hash).or_default();
            *met += 1;
            equal.get(*met - 1) == Some(&hash)
        }
    }

    pub fn finish(self) -> (Observed, Option<Count>) {
        let what = "rows were read again, and are not new".to_owned();
        (
            Observed { ids: self.observed_ids.build(), rows: self.observed_rows },
            (self.dropped > 0).then_some(Count { column: None, what, count: self.dropped }),
        )
    }
}
