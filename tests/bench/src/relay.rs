//! A loopback relay that delays every byte, as a longer cable would.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

const PIECE_BYTES: usize = 256 << 10;
const PIECES_IN_FLIGHT: usize = 64;

/// Returns its port. It runs until the benchmark ends.
pub fn start(server_port: u16, round_trip: Duration) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        listener.incoming().try_for_each(|client| {
            let (client, server) = (client?, TcpStream::connect(("127.0.0.1", server_port))?);
            carry(client.try_clone()?, server.try_clone()?, round_trip / 2)?;
            carry(server, client, round_trip / 2)
        })
    });
    Ok(port)
}

fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, pieces) = mpsc::sync_channel(PIECES_IN_FLIGHT);
    thread::spawn(move || {
        let mut buffer = vec![0; PIECE_BYTES];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        let _ = pieces.iter().try_for_each(|(due, piece)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&piece)
        });
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
