//! Blocking sockets that notice a vanished server, and a signal. And the ciphers for TLS.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use socket2::{SockRef, TcpKeepalive};
use tokio::task::JoinHandle;
use tokio::{net, time};

use crate::runtime::{self, Cancel, RUNTIME};

pub fn cryptography() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring builds without CMake")]
    rustls::crypto::ring::default_provider().into()
}

pub fn dial(server: impl ToSocketAddrs, timeout: Duration) -> io::Result<TcpStream> {
    let mut result = Err(ErrorKind::AddrNotAvailable.into());
    for address in server.to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    configure_socket(result?)
}

/// Like [`dial`], but `cancel` interrupts both the name lookup and the connection attempts.
pub fn dial_interruptibly(
    (host, port): &(String, u16),
    timeout: Duration,
    cancel: &Cancel,
) -> anyhow::Result<io::Result<TcpStream>> {
    runtime::wait(cancel, async {
        let mut result = Err(ErrorKind::AddrNotAvailable.into());
        for address in time::timeout(timeout, net::lookup_host((host.as_str(), *port))).await?? {
            let attempt = time::timeout(timeout, net::TcpStream::connect(address)).await;
            result = attempt.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()));
            if result.is_ok() {
                break;
            }
        }
        let socket = result?.into_std()?;
        socket.set_nonblocking(false)?;
        configure_socket(socket)
    })
}

fn configure_socket(socket: TcpStream) -> io::Result<TcpStream> {
    socket.set_nodelay(true)?;
    // Keeps firewalls from dropping a connection that waits, and finds a server that vanished.
    let minute = Duration::from_secs(60);
    SockRef::from(&socket)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(minute).with_interval(minute / 6))?;
    Ok(socket)
}

/// While it lives, cancelling shuts the socket, which wakes a thread that waits on it.
pub struct Interrupter(JoinHandle<()>);

impl Interrupter {
    pub fn of(socket: &TcpStream, cancel: &Cancel) -> io::Result<Self> {
        let (doomed, cancelled) = (socket.try_clone()?, cancel.clone().cancelled_owned());
        Ok(Self(RUNTIME.spawn(async move {
            cancelled.await;
            let _ = doomed.shutdown(Shutdown::Both);
        })))
    }
}

impl Drop for Interrupter {
    fn drop(&mut self) {
        self.0.abort();
    }
}
