//! Who we are on a secured cluster, and how a connection proves it.

mod gssapi;
mod login;
mod sasl;

pub use login::{Login, token_file, tokens};
pub use sasl::{Channel, Sasl, Security};
