//! An open file, to be read at any place or as a stream.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};

use super::FileReader;

#[derive(Clone)]
pub struct Input(Arc<dyn FileReader>);

impl Input {
    pub(super) fn new(reader: Box<dyn FileReader>) -> Self {
        Self(reader.into())
    }

    pub fn length(&self) -> u64 {
        self.0.length()
    }

    pub fn read_up_to(&self, offset: u64, limit: usize) -> Result<Bytes> {
        match self.length().saturating_sub(offset).min(limit as u64) {
            0 => Ok(Bytes::new()),
            length => self.0.read_at(offset, length as usize),
        }
    }

    pub fn read_exactly(&self, offset: u64, length: usize) -> Result<Bytes> {
        ensure!(length as u64 <= self.length().saturating_sub(offset), "the file is cut short");
        self.read_up_to(offset, length)
    }

    pub fn tail(&self, limit: usize) -> Result<Bytes> {
        self.read_up_to(self.length().saturating_sub(limit as u64), limit)
    }

    pub fn stream(&self, range: Range<u64>) -> Stream {
        let end = range.end.min(self.length());
        Stream {
            input: self.clone(),
            unread: range.start..end,
            buffer: Bytes::new(),
            step: 32 << 10,
        }
    }
}

pub struct Stream {
    input: Input,
    unread: Range<u64>,
    buffer: Bytes,
    /// Grows, as each read of HDFS has a cost, but some readers want only a header.
    step: u64,
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.buffer.is_empty() && !self.unread.is_empty() {
            let length = self.step.min(self.unread.end - self.unread.start);
            self.buffer = self
                .input
                .read_exactly(self.unread.start, length as usize)
                .map_err(io::Error::other)?;
            self.unread.start += length;
            self.step = (self.step * 8).min(4 << 20);
        }
        (&mut self.buffer).reader().read(out)
    }
}
