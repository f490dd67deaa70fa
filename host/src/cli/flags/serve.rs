//! The flags of the service.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

pub const SERVE_EXAMPLE: &str = r"Example:
  sqooner serve --config /etc/sqooner/tenants.toml --listen 127.0.0.1:8642
  SQOONER_TOKEN=... sqooner import --server http://127.0.0.1:8642 --connect shop \
    --table orders --target-dir /data/acme/orders";

#[derive(Args)]
pub struct Serve {
    /// The tenants, and what each is granted
    #[arg(long, value_name = "FILE")]
    pub config: PathBuf,
    /// Any but a loopback address needs TLS
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8642")]
    pub listen: SocketAddr,
    /// Show this help
    #[arg(long, short)]
    help: bool,
}
