//! From the files to rows that are ready for a writer.

use anyhow::{Context, Result};

use super::Plan;
use super::rejects::Rejects;
use super::route::Rows;
use crate::cells::bytes_in;
use crate::files::{Batch, Chunk, Habits, conform};
use crate::mysql::Throttle;
use crate::mysql::write::{Values, fit};
use crate::parallel;
use crate::plugin::{Chain, Count, Strategy};
use crate::progress::Progress;
use crate::runtime::Cancel;

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub plan: &'a Plan,
    pub rejects: &'a Rejects<'a>,
    pub progress: &'a Progress,
    pub throttle: &'a Throttle,
    pub cancel: &'a Cancel,
}

impl Reading<'_> {
    /// Decodes up to `threads` chunks at once, and passes their good rows on in order.
    pub fn read(
        self,
        chunks: &[Chunk],
        threads: usize,
        mut take: impl FnMut(Rows) -> Result<()>,
    ) -> Result<Vec<Count>> {
        let Self { plan, rejects, progress, throttle, cancel } = self;
        let mut strategy = Strategy::open(&plan.strategy, &plan.strategy_target, cancel)?;
        let all_bytes: u64 = plan.chunks.iter().map(|chunk| chunk.bytes).sum();
        let counts = parallel::in_order(
            chunks,
            threads,
            |chunk, send| {
                let (mut rounded, mut rows) = (Vec::new(), 0);
                let mut chain = Chain::open(&plan.transforms, &plan.stored_fields, cancel)?;
                let counts =
                    plan.dataset.read(chunk, &plan.stored_fields, cancel, |mut batch| {
                        reject_ambiguous_keys(plan, &mut batch)?;
                        if !plan.transforms.is_empty() {
                            rounded.extend(transform(plan, &mut chain, &mut batch)?);
                        }
                        rounded.extend(fit_to_table(plan, &mut batch)?);
                        rows += batch.rows() as u64;
                        send(batch)
                    })?;
                if progress.expected_rows() == 0 {
                    progress.expect(rows * (all_bytes / chunk.bytes.max(1)));
                }
                let counts = [counts, rounded, chain.counts().collect()].concat();
                for &index in &plan.lookup_columns {
                    let file = &plan.dataset.files[chunk.file];
                    file.check_key_not_rounded(&plan.fields[index].name, &counts)?;
                }
                Ok(counts)
            },
            |mut batch| {
                let bytes = bytes_in(&batch.columns)?;
                throttle.admit(batch.rows(), bytes, plan.job.writers.get(), cancel)?;
                let actions = choose(&mut strategy, &mut batch)?;
                std::mem::take(&mut batch.rejected)
                    .into_iter()
                    .try_for_each(|rejection| rejects.add(rejection))?;
                take(Rows { values: Values::of(&batch.columns, &plan.fields), batch, actions })
            },
        )?;
        Ok(counts.concat())
    }
}

/// Sets aside the rows whose key no longer identifies the instant that the file stores.
fn reject_ambiguous_keys(plan: &Plan, batch: &mut Batch) -> Result<()> {
    let file = &plan.dataset.files[batch.file];
    for &index in &plan.lookup_columns {
        let name = &plan.fields[index].name;
        if let Some(stored_index) = plan.stored_fields.iter().position(|field| field.name == *name)
        {
            batch.set_aside(file.reject_ambiguous_instants(name, batch, stored_index)?)?;
        }
    }
    Ok(())
}

/// What comes out is brought to the types of the table's columns.
fn transform(plan: &Plan, chain: &mut Chain, batch: &mut Batch) -> Result<Vec<Count>> {
    let outcome = chain.apply(batch.columns.clone()).map_err(|error| {
        batch
            .rejection_for(error)
            .map_or_else(|other| other, |(_, rejection)| plan.dataset.explain(rejection))
    })?;
    for error in outcome.rejected {
        batch.rejected.push(batch.rejection_for(error)?.1);
    }
    batch.transform(outcome.columns, &outcome.rows)?;
    let (mut counts, mut bad) = (Vec::new(), Vec::new());
    for (index, (made, field)) in chain.fields.iter().zip(&plan.fields).enumerate() {
        if made.data_type != field.data_type {
            let conformed = conform(&batch.columns[index], field.data_type, Habits::default())
                .with_context(|| format!("column `{}`, as the transforms leave it", field.name))?;
            counts.extend(Count::rounded(&field.name, conformed.rounded));
            for misfit in conformed.misfits {
                bad.push((
                    misfit.row,
                    batch.rejection(misfit.row, Some(&field.name), misfit.error())?,
                ));
            }
            batch.columns[index] = conformed.array;
        }
    }
    batch.set_aside(bad).map(|()| counts)
}

fn fit_to_table(plan: &Plan, batch: &mut Batch) -> Result<Vec<Count>> {
    let (mut counts, mut bad) = (Vec::new(), Vec::new());
    for (index, column) in plan.columns.iter().enumerate() {
        let (rounded, misfits) = fit(column, &mut batch.columns[index])?;
        counts.extend(Count::rounded(&column.field.name, rounded));
        for (row, error) in misfits {
            bad.push((row, batch.rejection(row, Some(&column.field.name), error)?));
        }
    }
    batch.set_aside(bad)?;
    Ok(counts)
}

/// Sets aside each row that the strategy refuses.
fn choose(strategy: &mut Strategy, batch: &mut Batch) -> Result<Vec<u8>> {
    loop {
        let error = match strategy.choose(&batch.columns) {
            Err(error) => error,
            chosen => return chosen,
        };
        batch.set_aside(vec![batch.rejection_for(error)?])?;
    }
}
