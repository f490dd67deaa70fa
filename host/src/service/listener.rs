//! Accepts HTTP connections, with or without TLS, and does not wait long for any of them.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use log::{info, warn};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use super::config::Tls;
use crate::problem::problem;

const MAX_CONNECTIONS: usize = 512;
/// For a handshake, and for a request's headers.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<&Tls>) -> Result<Self> {
        check_privacy(address, tls.is_some())?;
        let tls = tls.map(acceptor).transpose().context("cannot use the [tls] files")?;
        let socket =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, tls })
    }

    pub async fn serve(self, routes: Router) -> Result<()> {
        let (socket, places) = (
            tokio::net::TcpListener::from_std(self.socket)?,
            Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        );
        info!(
            "Listening on http{}://{}",
            if self.tls.is_some() { "s" } else { "" },
            socket.local_addr()?
        );
        loop {
            let place = places.clone().acquire_owned().await?;
            let stream = match socket.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    warn!("Cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let (routes, tls) = (routes.clone(), self.tls.clone());
            tokio::spawn(async move {
                let (_place, _) = (place, stream.set_nodelay(true));
                let Some(tls) = tls else { return answer(stream, routes).await };
                if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
                    answer(stream, routes).await;
                }
            });
        }
    }
}

/// A connection's failure is its client's concern.
async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

fn acceptor(tls: &Tls) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(&tls.certificate_file)?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(&tls.key_file)?;
    let config = ServerConfig::builder_with_provider(crate::network::cryptography());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(Arc::new(config.with_single_cert(chain, key)?).into())
}

fn check_privacy(address: SocketAddr, has_tls: bool) -> Result<()> {
    if has_tls || address.ip().is_loopback() {
        return Ok(());
    }
    let message = format!("on {address}, tokens would cross the network in the clear");
    Err(problem(message, "add a [tls] section, or listen on 127.0.0.1"))
}

#[test]
fn only_loopback_goes_without_tls() {
    let passes = |address: &str, has_tls| check_privacy(address.parse().unwrap(), has_tls).is_ok();
    assert!(passes("127.0.0.1:1", false) && passes("[::1]:1", false) && passes("0.0.0.0:1", true));
    assert!(!passes("0.0.0.0:1", false) && !passes("[::]:1", false));
}
