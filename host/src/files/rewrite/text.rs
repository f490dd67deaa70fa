//! Text is copied as bytes, around the records to leave out.

use std::io::{self, BufReader, Read, Write};

use anyhow::Result;

use super::{Output, Source};
use crate::files::Compression;
use crate::files::read::plain_text;
use crate::files::write::BYTE_ORDER_MARK;
use crate::publish::marker;

const PIECE_BYTES: usize = 1 << 20;

pub fn copy(sources: Vec<Source>, compression: Compression, out: &mut Output) -> Result<()> {
    let compressor =
        (compression != Compression::None).then(|| compression.writer(out.spool.clone()));
    let starts_with_value = sources[0].file.text().is_some_and(|(plugin, preamble)| {
        plugin.identity.name == marker::DEFAULT_FORMAT && preamble.is_empty()
    });
    let mut text =
        Text { compressor: compressor.transpose()?, piece: Vec::new(), starts_with_value, out };
    for (index, Source { file, left_out }) in sources.into_iter().enumerate() {
        let (plugin, preamble) = file.text().expect("the container is text");
        let plain = plain_text(&file.location.open()?, Compression::of_file(file.location.name()))?;
        let mut plain = BufReader::with_capacity(256 << 10, plain);
        // Only the first file's header is kept.
        let header = (index > 0).then_some(Ok(0..preamble.len() as u64));
        let (mut at, mut last_byte) = (0, None);
        for extent in header.into_iter().chain(left_out) {
            let extent = extent?;
            last_byte = text.take((&mut plain).take(extent.start - at))?.or(last_byte);
            io::copy(&mut (&mut plain).take(extent.end - extent.start), &mut io::sink())?;
            at = extent.end;
        }
        last_byte = text.take(plain)?.or(last_byte);

        // A file's last line may lack its end, and would run into the next file's first.
        let own_end = plugin.options.iter().find(|(key, _)| key == "lines");
        let end = own_end.map_or("\n", |(_, end)| end).as_bytes();
        let has_lines = ["delimited", "jsonl"].contains(&plugin.identity.name.as_str());
        if has_lines && last_byte.is_some_and(|byte| Some(&byte) != end.last()) {
            text.piece.extend(end);
        }
    }
    text.pass_on()
}

struct Text<'a, 'b> {
    compressor: Option<Box<dyn Write>>,
    piece: Vec<u8>,
    /// Whether `piece` starts the file, and with the bytes of a value.
    starts_with_value: bool,
    out: &'a mut Output<'b>,
}

impl Text<'_, '_> {
    /// Copies all of `plain`, and returns its last byte.
    fn take(&mut self, mut plain: impl Read) -> Result<Option<u8>> {
        let mut last_byte = None;
        loop {
            if self.piece.len() >= PIECE_BYTES {
                self.pass_on()?;
            }
            let room = PIECE_BYTES - self.piece.len();
            if (&mut plain).take(room as u64).read_to_end(&mut self.piece)? == 0 {
                return Ok(last_byte);
            }
            last_byte = self.piece.last().copied();
        }
    }

    fn pass_on(&mut self) -> Result<()> {
        if std::mem::take(&mut self.starts_with_value) && self.piece.starts_with(BYTE_ORDER_MARK) {
            self.piece = [BYTE_ORDER_MARK, &self.piece].concat();
        }
        let piece = std::mem::replace(&mut self.piece, Vec::with_capacity(PIECE_BYTES));
        match &mut self.compressor {
            Some(compressor) => {
                compressor.write_all(&piece).map_err(Into::into).and_then(|()| self.out.drain())
            }
            None => self.out.write(piece),
        }
    }
}
