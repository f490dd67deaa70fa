//! The files in which a Hadoop user keeps settings and secrets.

mod config;
pub(crate) mod kerberos;
pub mod keystore;

pub use config::{Config, user_name};
