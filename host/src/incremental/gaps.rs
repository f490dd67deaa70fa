//! Compact sets of integer ids, for the gaps that a late commit may fill.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first and the last id of a range.
pub type Span = (i128, i128);

const SPANS_PER_BLOCK: usize = 64;
const MAX_BUFFERED_SPANS: usize = 1 << 16;

/// Ascending, disjoint spans. Each is two LEB128 numbers: its distance from the end of the previous
/// span, and its length less one. A table with a gap after every row thus takes a few bytes a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IdSet {
    bytes: Vec<u8>,
    blocks: Vec<Block>,
}

/// A position from which spans can be decoded.
#[derive(Clone, Debug, PartialEq)]
struct Block {
    first_id: i128,
    previous_end: i128,
    offset: usize,
}

impl IdSet {
    /// `spans` must be sorted by their first id. They may overlap.
    pub fn from_sorted(spans: impl IntoIterator<Item = Span>) -> Self {
        let mut set = Self::default();
        let mut spans = spans.into_iter().peekable();
        let mut previous_end = 0;
        let mut span_count = 0;
        while let Some((first, mut last)) = spans.next() {
            while let Some(next) = spans.next_if(|next| next.0 <= last.saturating_add(1)) {
                last = last.max(next.1);
            }
            if span_count % SPANS_PER_BLOCK == 0 {
                set.blocks.push(Block { first_id: first, previous_end, offset: set.bytes.len() });
            }
            write_varint(&mut set.bytes, first.wrapping_sub(previous_end) as u128);
            write_varint(&mut set.bytes, last.wrapping_sub(first) as u128);
            previous_end = last;
            span_count += 1;
        }
        set
    }

    pub fn union(sets: &[&Self]) -> Self {
        let mut iterators: Vec<_> = sets.iter().map(|set| set.iter_spans()).collect();
        let heads = iterators.iter_mut().enumerate();
        let mut heads: BinaryHeap<_> =
            heads.filter_map(|(index, spans)| Some(Reverse((spans.next()?, index)))).collect();
        Self::from_sorted(std::iter::from_fn(|| {
            let Reverse((span, index)) = heads.pop()?;
            heads.extend(iterators[index].next().map(|next| Reverse((next, index))));
            Some(span)
        }))
    }

    pub fn difference(&self, removed: &Self) -> Self {
        let mut spans = self.iter_spans();
        let mut holes = removed.iter_spans().peekable();
        let mut remainder = None;
        Self::from_sorted(std::iter::from_fn(|| {
            loop {
                let (first, last) = remainder.take().or_else(|| spans.next())?;
                while holes.next_if(|hole| hole.1 < first).is_some() {}
                let Some(&hole) = holes.peek().filter(|hole| hole.0 <= last) else {
                    return Some((first, last));
                };
                remainder = (hole.1 < last).then(|| (hole.1 + 1, last));
                if first < hole.0 {
                    return Some((first, hole.0 - 1));
                }
            }
        }))
    }

    pub fn iter_spans(&self) -> impl Iterator<Item = Span> {
        decode_spans(&self.bytes, 0)
    }

    pub fn contains(&self, id: i128) -> bool {
        let block_count = self.blocks.partition_point(|block| block.first_id <= id);
        self.blocks[..block_count].last().is_some_and(|block| {
            let mut spans = decode_spans(&self.bytes[block.offset..], block.previous_end);
            spans.find(|span| id <= span.1).is_some_and(|span| span.0 <= id)
        })
    }

    /// Returns at most `max_span_count` spans that hold all ids, and as few others as possible.
    pub fn get_covering_spans(&self, max_span_count: usize) -> Vec<Span> {
        let mut spans = self.iter_spans();
        let Some((first, mut last)) = spans.next() else { return Vec::new() };
        let mut widest_holes = BinaryHeap::new();
        for span in spans {
            widest_holes.push(Reverse((span.0.abs_diff(last), last, span.0)));
            if widest_holes.len() >= max_span_count {
                widest_holes.pop();
            }
            last = span.1;
        }
        let hole_bounds =
            widest_holes.into_iter().flat_map(|Reverse((_, end, start))| [end, start]);
        let mut bounds: Vec<_> = hole_bounds.chain([first, last]).collect();
        bounds.sort_unstable();
        bounds.as_chunks().0.iter().map(|&[first, last]| (first, last)).collect()
    }
}

/// Collects ids that arrive in any order.
#[derive(Default)]
pub struct IdSetBuilder {
    buffer: Vec<Span>,
    sorted_runs: Vec<IdSet>,
}

impl IdSetBuilder {
    pub fn insert(&mut self, id: i128) {
        match self.buffer.last_mut() {
            Some(span) if span.1 + 1 == id => span.1 = id,
            _ => self.buffer.push((id, id)),
        }
        if self.buffer.len() >= MAX_BUFFERED_SPANS {
            self.flush_buffer();
        }
    }

    fn flush_buffer(&mut self) {
        self.buffer.sort_unstable();
        self.sorted_runs.push(IdSet::from_sorted(self.buffer.drain(..)));
    }

    pub fn build(mut self) -> IdSet {
        self.flush_buffer();
        IdSet::union(&Vec::from_iter(&self.sorted_runs))
    }
}

fn write_varint(bytes: &mut Vec<u8>, mut value: u128) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn decode_spans(bytes: &[u8], mut previous_end: i128) -> impl Iterator<Item = Span> {
    let mut numbers = bytes.split_inclusive(|&byte| byte < 0x80).map(|varint| {
        varint.iter().rev().fold(0, |value, byte| value << 7 | i128::from(byte & 0x7f))
    });
    std::iter::from_fn(move || {
        let first = previous_end.wrapping_add(numbers.next()?);
        previous_end = first.wrapping_add(numbers.next()?);
        Some((first, previous_end))
    })
}

impl Serialize for IdSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.bytes))
    }
}

impl<'de> Deserialize<'de> for IdSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdSetVisitor)
    }
}

struct IdSetVisitor;

impl<'de> Visitor<'de> for IdSetVisitor {
    type Value = IdSet;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Base64, or an array of spans")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<IdSet, E> {
        let bytes = BASE64_STANDARD.decode(text).map_err(E::custom)?;
        Ok(IdSet::from_sorted(decode_spans(&bytes, 0)))
    }

    /// Reads the array of a version 1 watermark.
    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<IdSet, A::Error> {
        let spans = std::iter::from_fn(|| array.next_element::<Span>().transpose());
        Ok(IdSet::from_sorted(spans.collect::<Result<Vec<_>, _>>()?))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn operations_match_those_of_a_btree_set() {
        let mut random = fastrand::Rng::with_seed(7);
        for base in [0, -500, 10i128.pow(37), -10i128.pow(37)].repeat(25) {
            let [(left, left_ids), (right, right_ids)] = [(); 2].map(|()| {
                let mut builder = IdSetBuilder::default();
                let mut ids = BTreeSet::new();
                for _ in 0..random.usize(..800) {
                    let id = base + random.i128(0..1000);
                    builder.insert(id);
                    ids.insert(id);
                    if random.u8(..100) == 0 {
                        builder.flush_buffer();
                    }
                }
                (builder.build(), ids)
            });
            let union = IdSet::union(&[&left, &right]);
            let difference = left.difference(&right);
            let cover = left.get_covering_spans(3);
            assert!(cover.len() <= 3);
            let cover = IdSet::from_sorted(cover);
            for id in base - 5..base + 1005 {
                let [in_left, in_right] = [&left_ids, &right_ids].map(|ids| ids.contains(&id));
                assert_eq!(union.contains(id), in_left || in_right);
                assert_eq!(difference.contains(id), in_left && !in_right);
                assert!(!in_left || cover.contains(id));
            }
            let spans: Vec<_> = left.iter_spans().collect();
            for json in [serde_json::to_string(&left), serde_json::to_string(&spans)] {
                assert_eq!(serde_json::from_str::<IdSet>(&json.unwrap()).unwrap(), left);
            }
        }
    }
}
