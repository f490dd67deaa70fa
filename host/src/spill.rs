//! Sorts records into groups in bounded memory, through a nameless temporary file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

use crate::problem::OrHint;

const BUFFERED_BYTES: usize = 8 << 20;
/// About how much a reader gets at once.
const PIECE_BYTES: usize = 512 << 10;

pub struct Spill {
    file: BufWriter<File>,
    /// Written or waiting to be.
    pub bytes: u64,
    buffered: usize,
    groups: HashMap<Vec<u8>, Group>,
}

#[derive(Default)]
struct Group {
    /// Records, each after its length.
    buffer: Vec<u8>,
    /// The offset and length of the last piece. A piece ends with those of the one before it.
    last_piece: [u64; 2],
}

impl Spill {
    pub fn new() -> Result<Self> {
        let file = BufWriter::with_capacity(PIECE_BYTES, advised(tempfile::tempfile())?);
        Ok(Self { file, bytes: 0, buffered: 0, groups: HashMap::new() })
    }

    pub fn push(&mut self, name: &[u8], record: &[u8]) -> Result<()> {
        let group = match self.groups.get_mut(name) {
            Some(known) => known,
            None => self.groups.entry(name.to_vec()).or_default(),
        };
        group.buffer.extend((record.len() as u32).to_le_bytes());
        group.buffer.extend(record);
        self.buffered += 4 + record.len();
        if group.buffer.len() >= PIECE_BYTES {
            self.buffered -= group.write_piece(&mut self.file, &mut self.bytes)?;
        }
        if self.buffered >= BUFFERED_BYTES { self.flush() } else { Ok(()) }
    }

    /// Makes all records readable, and frees their memory.
    pub fn flush(&mut self) -> Result<()> {
        for group in self.groups.values_mut().filter(|group| !group.buffer.is_empty()) {
            self.buffered -= group.write_piece(&mut self.file, &mut self.bytes)?;
        }
        advised(self.file.flush())
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.groups.keys().map(Vec::as_slice)
    }

    /// Passes on a group's records in batches, in no particular order.
    pub fn read(&self, name: &[u8], mut take: impl FnMut(Vec<&[u8]>) -> Result<()>) -> Result<()> {
        let [mut offset, mut length] =
            self.groups.get(name).map_or([0, 0], |group| group.last_piece);
        let mut bytes = Vec::new();
        while length > 0 {
            let start = bytes.len();
            bytes.resize(start + length as usize, 0);
            advised(self.file.get_ref().read_exact_at(&mut bytes[start..], offset))?;
            let link = bytes.split_off(bytes.len() - 16);
            [offset, length] = [0, 1].map(|word| u64::from_le_bytes(link.as_chunks().0[word]));
            if bytes.len() >= PIECE_BYTES || length == 0 {
                let mut rest = &bytes[..];
                let records = std::iter::from_fn(|| {
                    let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
                    rest.split_off(..length as usize)
                });
                take(records.collect())?;
                bytes.clear();
            }
        }
        Ok(())
    }
}

impl Group {
    /// Returns the bytes that left the buffer.
    fn write_piece(&mut self, file: &mut impl Write, file_bytes: &mut u64) -> Result<usize> {
        let mut piece = std::mem::take(&mut self.buffer);
        let freed = piece.len();
        piece.extend(self.last_piece.into_iter().flat_map(u64::to_le_bytes));
        advised(file.write_all(&piece))?;
        self.last_piece = [*file_bytes, piece.len() as u64];
        *file_bytes += piece.len() as u64;
        Ok(freed)
    }
}

fn advised<T>(result: std::io::Result<T>) -> Result<T> {
    let place = || format!("cannot use a temporary file in {}", std::env::temp_dir().display());
    result.with_context(place).hint("point TMPDIR at a disk with room for the imported rows")
}

#[test]
fn every_record_comes_back_in_its_group() {
    let (mut random, mut spill) = (fastrand::Rng::with_seed(3), Spill::new().unwrap());
    let mut expected = vec![Vec::new(); 256];
    for _ in 0..30_000 {
        let (group, record) =
            (random.u8(..) >> random.u8(0..8), vec![random.u8(..); random.usize(0..1000)]);
        spill.push(&[group], &record).unwrap();
        expected[usize::from(group)].push(record);
        assert!(spill.buffered < BUFFERED_BYTES);
    }
    spill.flush().unwrap();
    for (group, mut expected) in (0..=255).zip(expected) {
        let mut found = Vec::new();
        let keep = |records: Vec<&[u8]>| {
            found.extend(records.into_iter().map(<[u8]>::to_vec));
            Ok(())
        };
        spill.read(&[group], keep).unwrap();
        found.sort();
        expected.sort();
        assert!(found == expected);
    }
}
