//! MySQL's framing. Packets are lent straight from the read buffer.

use std::io::{self, ErrorKind, Read, Write};

use rustls::{ClientConnection, StreamOwned};

use super::socket::Socket;

/// A payload this long continues in the next frame.
const FULL_FRAME: usize = 0xff_ffff;
const HEADER: usize = 4;
const BUFFER: usize = 256 << 10;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Packets {
    stream: Box<dyn Stream>,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is read but not yet lent.
    start: usize,
    end: usize,
    /// Holds a packet that does not fit the buffer.
    large: Vec<u8>,
    outgoing: Vec<u8>,
    sequence: u8,
    /// A longer packet is skipped, with `ErrorKind::OutOfMemory`.
    pub limit: usize,
}

impl Packets {
    pub fn new(socket: Socket) -> Self {
        let (stream, buffer) = (Box::new(socket), vec![0; BUFFER]);
        Self {
            stream,
            buffer,
            start: 0,
            end: 0,
            large: Vec::new(),
            outgoing: Vec::new(),
            sequence: 0,
            limit: 1 << 30,
        }
    }

    pub fn start_tls(&mut self, tls: ClientConnection, socket: Socket) {
        self.stream = Box::new(StreamOwned::new(tls, socket));
        // Nothing that came in the clear may pass for part of the encrypted stream.
        self.start = self.end;
    }

    pub fn send_command(&mut self, payload: &[u8]) -> io::Result<()> {
        self.sequence = 0;
        self.send(payload)
    }

    pub fn queue_command(&mut self, payload: &[u8]) {
        self.sequence = 0;
        self.queue(payload);
    }

    pub fn send(&mut self, payload: &[u8]) -> io::Result<()> {
        self.queue(payload);
        self.flush()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let sent = self.stream.write_all(&self.outgoing).and_then(|()| self.stream.flush());
        self.outgoing.clear();
        sent
    }

    fn queue(&mut self, payload: &[u8]) {
        // A payload that fills its last frame is followed by an empty one.
        let end = payload.len().is_multiple_of(FULL_FRAME).then_some(&[][..]);
        for frame in payload.chunks(FULL_FRAME).chain(end) {
            let header = frame.len() as u32 | u32::from(self.sequence) << 24;
            self.sequence = self.sequence.wrapping_add(1);
            self.outgoing.extend_from_slice(&header.to_le_bytes());
            self.outgoing.extend_from_slice(frame);
        }
    }

    #[inline]
    pub fn receive(&mut self) -> io::Result<&[u8]> {
        let length = self.header()?;
        if length > BUFFER {
            return self.receive_large(length);
        }
        self.take(length)
    }

    #[cold]
    fn receive_large(&mut self, mut length: usize) -> io::Result<&[u8]> {
        let mut large = std::mem::take(&mut self.large);
        large.clear();
        let mut room = Some(self.limit);
        loop {
            room = room.and_then(|room| room.checked_sub(length));
            for done in (0..length).step_by(BUFFER) {
                let piece = self.take(BUFFER.min(length - done))?;
                large.extend_from_slice(if room.is_some() { piece } else { &[] });
            }
            if length < FULL_FRAME {
                self.large = large;
                return room.map(|_| &self.large[..]).ok_or(ErrorKind::OutOfMemory.into());
            }
            length = self.header()?;
        }
    }

    #[inline]
    fn header(&mut self) -> io::Result<usize> {
        let header = u32::from_le_bytes(self.take(HEADER)?.try_into().expect("four bytes"));
        self.sequence = ((header >> 24) as u8).wrapping_add(1);
        Ok(header as usize & FULL_FRAME)
    }

    #[inline]
    fn take(&mut self, length: usize) -> io::Result<&[u8]> {
        if self.end - self.start < length {
            self.fill(length)?;
        }
        self.start += length;
        Ok(&self.buffer[self.start - length..self.start])
    }

    #[inline(never)]
    fn fill(&mut self, length: usize) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < length {
            match self.stream.read(&mut self.buffer[self.end..]) {
                Ok(0) => {
                    return Err(io::Error::new(
                        ErrorKind::UnexpectedEof,
                        "the server closed the connection",
                    ));
                }
                Ok(count) => self.end += count,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
