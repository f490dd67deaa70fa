//! The metastore's SASL handshake.

use std::io::Write;

use anyhow::Result;

use super::metastore::get_setting;
use crate::hadoop::Config;
use crate::hadoop::kerberos::{self, Channel, Sasl, Security};

const START: u8 = 1;
const OK: u8 = 2;
const COMPLETE: u8 = 5;

/// `None` if the metastore takes anyone's word.
pub fn security(config: &Config) -> Result<Option<Security>> {
    let get = |name: &str| get_setting(config, name);
    if !get("sasl.enabled").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    // HiveServer2's tokens are of the same kind.
    let signature = get("token.signature");
    let token =
        kerberos::tokens("HIVE_DELEGATION_TOKEN")?.into_iter().find(|token| match &signature {
            Some(signature) => token.service() == signature,
            None => !token.service().starts_with("hiveserver2"),
        });
    let principal = ["hive.metastore.kerberos.principal", "metastore.kerberos.principal"];
    Security::new(config, &principal, "hadoop.rpc.protection", token).map(Some)
}

pub fn log_in(channel: &mut Channel, mut sasl: Sasl) -> Result<()> {
    let send = |channel: &mut Channel, status, message: &[u8]| {
        channel.write_all(&[status]).and_then(|()| channel.send_frame(&[message]))
    };
    send(channel, START, if sasl.uses_token() { b"DIGEST-MD5" } else { b"GSSAPI" })?;
    send(channel, OK, &sasl.first_message()?)?;
    loop {
        let ([status], message) = (channel.read_array()?, channel.read_frame()?);
        match status {
            OK => {
                let answer = sasl.answer(&message)?;
                send(channel, if sasl.is_complete() { COMPLETE } else { OK }, &answer)?;
            }
            // The last message may be the server's own proof.
            COMPLETE
                if sasl.is_complete() || (sasl.answer(&message).is_ok() && sasl.is_complete()) =>
            {
                channel.protect(sasl, true);
                return Ok(());
            }
            _ => return Err(sasl.refusal(&String::from_utf8_lossy(&message))),
        }
    }
}
