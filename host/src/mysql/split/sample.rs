//! Finds cuts in a sample that the server draws and sorts. It works for any key, but scans once.

use anyhow::Result;

use super::Splitter;
use super::key::{Cut, Key};

const SAMPLES_PER_PART: usize = 500;

pub fn cuts(splitter: &mut Splitter, key: &Key, estimated_rows: u64) -> Result<Vec<Cut>> {
    let wanted = SAMPLES_PER_PART * splitter.parts;
    let mut share = wanted as f64 / estimated_rows.max(1) as f64;
    let samples = loop {
        let samples = draw(splitter, key, share, wanted)?;
        // A filter can leave far fewer rows than the estimate.
        if share >= 1.0 || samples.len() >= wanted / 20 {
            break samples;
        }
        share *= wanted as f64 / samples.len().max(1) as f64;
    };
    let parts = splitter.parts.min(samples.len());
    let mut cuts: Vec<_> =
        (1..parts).map(|part| samples[samples.len() * part / parts].clone()).collect();
    cuts.dedup();
    // Nothing that we saw comes before the first sample.
    cuts.retain(|cut| *cut != samples[0]);
    Ok(cuts)
}

/// About `share` of the keys, in order, thinned evenly to no more than four times `wanted`.
fn draw(splitter: &mut Splitter, key: &Key, share: f64, wanted: usize) -> Result<Vec<Cut>> {
    let conditions: Vec<_> =
        [format!("RAND(1) < {share:e}")].into_iter().chain(key.can_be_written()).collect();
    let select = splitter.relation.select(&key.literals(), Some(&conditions.join(" AND ")));
    let (mut samples, mut seen, mut stride) = (Vec::new(), 0usize, 1);
    splitter.connection.for_each_row(&format!("{select} ORDER BY {}", key.order()), |_, row| {
        if seen.is_multiple_of(stride) {
            samples.push(row);
        }
        seen += 1;
        if samples.len() == 4 * wanted {
            samples = std::mem::take(&mut samples).into_iter().step_by(2).collect();
            stride *= 2;
        }
    })?;
    Ok(samples)
}
