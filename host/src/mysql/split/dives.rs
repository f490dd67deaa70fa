//! Finds cuts in an indexed key without a scan: the index estimates the rows between any two
//! values, so the heaviest spans are halved until all are light.

use anyhow::Result;

use super::Splitter;
use super::explain::Explained;
use super::key::{Cut, Key};

const SPANS_PER_PART: u64 = 12;
/// Spans asked about in one statement.
const SPANS_PER_ROUND: usize = 32;
/// Keys that halve badly are sampled instead.
const MAX_ROUNDS: usize = 64;

/// The rows whose key starts with `prefix`, and goes on with a value from `low` to `high`. All are
/// literals of values that exist.
#[derive(Clone)]
struct Span {
    prefix: Vec<String>,
    low: String,
    high: String,
    rows: u64,
}

struct Diver<'a, 'b> {
    splitter: &'a mut Splitter<'b>,
    key: &'a Key,
}

/// `None` if the index cannot tell, or one value is too frequent to balance around.
pub fn cuts(splitter: &mut Splitter, key: &Key) -> Result<Option<Vec<Cut>>> {
    let parts = splitter.parts as u64;
    let Some(spans) = (Diver { splitter, key }).light_spans(parts)? else { return Ok(None) };
    let total: u64 = spans.iter().map(|span| span.rows).sum();
    if spans.iter().any(|span| span.rows > total / parts / 4) {
        return Ok(None);
    }
    let (mut cuts, mut rows_before) = (Vec::new(), 0);
    for Span { prefix, low, rows, .. } in spans {
        if (rows_before + rows / 2) * parts > total * (cuts.len() as u64 + 1) {
            cuts.push(prefix.into_iter().chain([low]).map(Some).collect());
        }
        rows_before += rows;
    }
    Ok(Some(cuts))
}

impl Diver<'_, '_> {
    /// In the key's order, as the server compares.
    fn light_spans(&mut self, parts: u64) -> Result<Option<Vec<Span>>> {
        let Some(whole) = self.below(Vec::new(), u32::MAX.into())? else { return Ok(None) };
        let mut spans = vec![whole];
        for _ in 0..MAX_ROUNDS + parts as usize {
            let light =
                1 + spans.iter().map(|span| span.rows).sum::<u64>() / (parts * SPANS_PER_PART);
            let mut heavy = Vec::new();
            for (index, span) in spans.iter_mut().enumerate().filter(|(_, span)| span.rows > light)
            {
                // A frequent value is cut along the key's next column.
                while span.low == span.high
                    && let Some(inner) = self.below(
                        [&span.prefix[..], std::slice::from_ref(&span.low)].concat(),
                        span.rows,
                    )?
                {
                    *span = inner;
                }
                heavy.extend((span.low != span.high).then_some(index));
            }
            heavy.truncate(SPANS_PER_ROUND);
            if heavy.is_empty() {
                return Ok(Some(spans));
            }
            let halved: Vec<_> = heavy.iter().map(|&index| &spans[index]).collect();
            let Some(halves) = self.halve(&halved)? else { break };
            for (&index, pair) in heavy.iter().zip(halves.chunks(2)).rev() {
                spans.splice(index..=index, pair.iter().cloned());
            }
        }
        Ok(None)
    }

    /// All that has this prefix, if an index finds its ends at once.
    fn below(&mut self, prefix: Vec<String>, rows: u64) -> Result<Option<Span>> {
        let Some(part) = self.key.halvable(prefix.len()) else { return Ok(None) };
        let ends = ["MIN", "MAX"].map(|end| part.literal(&format!("{end}({})", part.expression)));
        let select = self.select(&ends.join(", "), &prefix, None);
        if !Explained::of(self.splitter.connection, &select)?.needs_no_rows() {
            return Ok(None);
        }
        let mut ends = self.splitter.connection.row(&select)?.into_iter().flatten();
        Ok(ends.next().zip(ends.next()).map(|(low, high)| Span { prefix, low, high, rows }))
    }

    fn halve(&mut self, spans: &[&Span]) -> Result<Option<Vec<Span>>> {
        let mut nearest_keys = Vec::new();
        for Span { prefix, low, high, .. } in spans {
            let part = self.key.halvable(prefix.len()).expect("it has a span");
            let (Some(middle), column) = (part.middle(low, high), &part.expression) else {
                return Ok(None);
            };
            for (end, side, within) in
                [("MAX", "<", format!(">= {low}")), ("MIN", ">=", format!("<= {high}"))]
            {
                let key = format!("{end}({column})");
                let list = format!("IF({key} {within}, {}, NULL)", part.literal(&key));
                let select = self.select(&list, prefix, Some(format!("{column} {side} {middle}")));
                nearest_keys.push(format!("({select})"));
            }
        }
        let row = self.splitter.connection.row(&format!("SELECT {}", nearest_keys.join(", ")))?;
        // Rows may be deleted while we look, and a collation may put the middle elsewhere.
        let Some(keys) = row.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let halves = spans.iter().zip(keys.chunks(2)).flat_map(|(&span, keys)| {
            let [below, above] = [keys[0].clone(), keys[1].clone()];
            [Span { high: below, ..span.clone() }, Span { low: above, ..span.clone() }]
        });
        self.estimate(halves.collect())
    }

    fn estimate(&mut self, spans: Vec<Span>) -> Result<Option<Vec<Span>>> {
        let counts = spans.iter().map(|Span { prefix, low, high, .. }| {
            let column = &self.key.0[prefix.len()].expression;
            self.select("1", prefix, Some(format!("{column} BETWEEN {low} AND {high}")))
        });
        let counts = counts.collect::<Vec<_>>().join(" UNION ALL ");
        let Explained(steps) = Explained::of(self.splitter.connection, &counts)?;
        if steps.len() < spans.len() {
            return Ok(None);
        }
        let estimated = spans.into_iter().zip(steps).map(|(span, step)| {
            let is_from_index = ["range", "ref", "const"].contains(&&*step.access);
            is_from_index.then_some(Span { rows: step.rows, ..span })
        });
        Ok(estimated.collect())
    }

    fn select(&self, list: &str, prefix: &[String], condition: Option<String>) -> String {
        let equal = self
            .key
            .0
            .iter()
            .zip(prefix)
            .map(|(part, value)| format!("{} = {value}", part.expression));
        let all = equal.chain(condition).reduce(|all, next| format!("{all} AND {next}"));
        self.splitter.relation.select(list, all.as_deref())
    }
}
