//! A loopback relay in front of one of our servers, so that a test can act at an exact moment.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use sqooner_testbed::wait_until;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToServer,
    ToClient,
}

/// Sees each piece before it is passed on, with the bytes that went before it in that direction
/// of its connection. It may wait, or end the connection by returning false.
type Watcher = dyn Fn(Direction, &[u8], usize) -> bool + Send + Sync;

pub struct Proxy {
    pub port: u16,
}

impl Proxy {
    pub fn to(
        server_port: u16,
        watcher: impl Fn(Direction, &[u8], usize) -> bool + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let watcher: Arc<Watcher> = Arc::new(watcher);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                for (from, to, direction) in [
                    (&client, &server, Direction::ToServer),
                    (&server, &client, Direction::ToClient),
                ] {
                    let (from, to, watcher) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), watcher.clone());
                    thread::spawn(move || relay(from, to, direction, &*watcher));
                }
            }
        });
        Self { port }
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, direction: Direction, watcher: &Watcher) {
    let _ = to.set_nodelay(true);
    let (mut buffer, mut before) = (vec![0; 64 << 10], 0);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !watcher(direction, &buffer[..length], before)
            || to.write_all(&buffer[..length]).is_err()
        {
            break;
        }
        before += length;
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

/// Holds each MySQL connection back once it has delivered a megabyte, until it is opened.
pub struct Gate {
    pub port: u16,
    held: Arc<AtomicUsize>,
    is_open: Arc<AtomicBool>,
}

impl Gate {
    pub fn before(server_port: u16) -> Self {
        let (held, is_open) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let (count, open) = (held.clone(), is_open.clone());
        let proxy = Proxy::to(server_port, move |direction, _, before| {
            if direction == Direction::ToClient && before > 1 << 20 && !open.load(SeqCst) {
                count.fetch_add(1, SeqCst);
                return wait_until("the gate opens", || open.load(SeqCst)).is_ok();
            }
            true
        });
        Self { port: proxy.port, held, is_open }
    }

    pub fn held(&self) -> usize {
        self.held.load(SeqCst)
    }

    pub fn wait_for(&self, readers: usize) {
        wait_until("the readers reach the gate", || self.held() >= readers).unwrap();
    }

    pub fn open(&self) {
        self.is_open.store(true, SeqCst);
    }
}
