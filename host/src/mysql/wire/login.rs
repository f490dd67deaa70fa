//! The handshake. mysql_common makes the packets and answers the password challenges.

use anyhow::{Result, ensure};
use mysql_common::auth::plugins::{self, ChallengeResponsePlugin};
use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};
use mysql_common::proto::MySerialize;

use super::packets::Packets;
use super::socket::Socket;
use super::{answer, tls};
use crate::mysql::error::network;
use crate::mysql::{Endpoint, TlsMode};
use crate::problem::problem;

const MAX_PACKET: u32 = 1 << 30;
const UTF8MB4: u8 = 45;

/// What the server announced in its first packet.
pub struct Handshake {
    pub is_mariadb: bool,
    pub connection_id: u32,
}

pub fn log_in(packets: &mut Packets, socket: &Socket, endpoint: &Endpoint) -> Result<Handshake> {
    let greeting = ParseBuf(answer(packets)?).parse::<HandshakePacket>(())?.into_owned();
    let mut wanted = Can::CLIENT_PROTOCOL_41
        | Can::CLIENT_SECURE_CONNECTION
        | Can::CLIENT_LONG_PASSWORD
        | Can::CLIENT_LONG_FLAG
        | Can::CLIENT_PS_MULTI_RESULTS
        | Can::CLIENT_TRANSACTIONS
        | Can::CLIENT_MULTI_RESULTS
        | Can::CLIENT_PLUGIN_AUTH
        | Can::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA;
    wanted.set(Can::CLIENT_SSL, endpoint.tls.mode != TlsMode::Disabled);
    wanted.set(Can::CLIENT_FOUND_ROWS, endpoint.counts_found_rows);
    wanted.set(Can::CLIENT_MULTI_STATEMENTS, endpoint.multiple_statements);
    wanted.set(Can::CLIENT_CONNECT_WITH_DB, endpoint.database.is_some());
    let agreed = wanted & greeting.capabilities();

    let encrypted = agreed.contains(Can::CLIENT_SSL);
    if encrypted {
        send(packets, &SslRequest::new(agreed, MAX_PACKET, UTF8MB4))?;
        packets.start_tls(tls::client(&endpoint.tls, &endpoint.addresses[0].0)?, socket.clone());
    } else if endpoint.tls.mode >= TlsMode::Required {
        return Err(problem(
            "the server does not offer TLS",
            "turn it on there, or set sslMode=PREFERRED",
        ));
    }

    let mut login = Login { password: &endpoint.password.0, encrypted, scramble: greeting.nonce() };
    let method = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut exchange = method.init()?;
    let proof = exchange.run(&login, &login.scramble)?;
    let (user, database) =
        (endpoint.user.as_bytes(), endpoint.database.as_ref().map(String::as_bytes));
    let version = greeting.server_version_parsed().unwrap_or_default();
    send(
        packets,
        &HandshakeResponse::new(
            proof.data(),
            version,
            Some(user),
            database,
            Some(method),
            agreed,
            None,
            MAX_PACKET,
        ),
    )?;

    loop {
        let response = match answer(packets)? {
            [0, ..] => {
                return Ok(Handshake {
                    is_mariadb: greeting.server_version_str().contains("MariaDB"),
                    connection_id: greeting.connection_id(),
                });
            }
            switch @ [0xfe, ..] => {
                let request = ParseBuf(switch).parse::<AuthSwitchRequest>(())?;
                let method = request.auth_plugin();
                ensure!(
                    method != AuthPlugin::MysqlClearPassword
                        || endpoint.tls.mode >= TlsMode::Required,
                    "the server wants the password in the clear, which needs sslMode=REQUIRED or stricter"
                );
                login.scramble = request.plugin_data().to_vec();
                exchange = method.init()?;
                exchange.run(&login, &login.scramble)?
            }
            [1, challenge @ ..] | challenge => exchange.run(&login, challenge)?,
        };
        if let Some(data) = response.data() {
            packets.send(data).map_err(network)?;
        }
    }
}

fn send(packets: &mut Packets, packet: &impl MySerialize) -> Result<()> {
    let mut payload = Vec::new();
    packet.serialize(&mut payload);
    packets.send(&payload).map_err(network)
}

struct Login<'a> {
    password: &'a str,
    encrypted: bool,
    scramble: Vec<u8>,
}

impl plugins::Context for &Login<'_> {
    fn pass(&self) -> &[u8] {
        self.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        false
    }

    fn is_tls_transport(&self) -> bool {
        self.encrypted
    }

    fn scramble(&self) -> &[u8] {
        &self.scramble
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}
