//! SASL as the metastore and HBase speak it: GSSAPI with a ticket, or DIGEST-MD5 with a token.

use std::io::{self, Cursor, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;
use hdfs_native::Token;

use super::Login;
use super::gssapi::Context;
use crate::hadoop::Config;
use crate::network::{self, Interrupter};
use crate::problem::{OrHint, problem};
use crate::remote_call::{describe_timeout, run_with_timeout};
use crate::runtime::Cancel;

/// As RFC 4752 numbers them, from weakest to strongest.
const LAYERS: [(u8, &str); 3] = [(1, "authentication"), (2, "integrity"), (4, "privacy")];
const SEALED: u8 = 4;
const MAX_FRAME_BYTES: u32 = 256 << 20;

/// What one kind of server asks of its clients.
#[derive(Clone)]
pub struct Security {
    proof: Proof,
    /// The weakest layer that the configuration allows.
    least: u8,
}

#[derive(Clone)]
enum Proof {
    Token(Token),
    /// With the server's principal, which may hold `_HOST`.
    Ticket(&'static Login, String),
}

impl Security {
    /// `principal` and `protection` name properties. The first of `principal` that is set counts.
    pub fn new(
        config: &Config,
        principal: &[&str],
        protection: &str,
        token: Option<Token>,
    ) -> Result<Self> {
        ensure!(
            std::env::var_os("HADOOP_PROXY_USER").is_none() || token.is_some(),
            "with Kerberos, HADOOP_PROXY_USER works only for HDFS"
        );
        let allowed = config.get(protection).unwrap_or_default().to_lowercase();
        let least =
            LAYERS.iter().find(|(_, name)| allowed.contains(name)).map_or(1, |layer| layer.0);
        let proof = match (token, principal.iter().find_map(|name| config.get(name))) {
            (Some(token), _) => Proof::Token(token),
            (None, Some(server)) => Proof::Ticket(Login::get(config)?, server),
            (None, None) => {
                return Err(problem(
                    format!("Kerberos is on, but {} is not set", principal[0]),
                    "use the cluster's client configuration",
                ));
            }
        };
        Ok(Self { proof, least })
    }

    /// `address` is `HOST:PORT`.
    pub fn begin(&self, address: &str) -> Result<Sasl> {
        let mechanism = match &self.proof {
            Proof::Token(token) => Mechanism::Digest(
                DigestSaslSession::from_token("null".into(), "default".into(), token).into(),
            ),
            Proof::Ticket(login, server) => {
                let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
                let server = server.replace("/_HOST", &format!("/{}", host.to_lowercase()));
                let context = Context::new(login.credential()?, &server)?;
                Mechanism::Gssapi { context, server, is_trusted: false }
            }
        };
        Ok(Sasl { mechanism, least: self.least, layer: None })
    }
}

pub struct Sasl {
    mechanism: Mechanism,
    least: u8,
    /// Once it is agreed.
    layer: Option<u8>,
}

enum Mechanism {
    Gssapi { context: Context, server: String, is_trusted: bool },
    Digest(Box<DigestSaslSession>),
}

impl Sasl {
    pub fn uses_token(&self) -> bool {
        matches!(self.mechanism, Mechanism::Digest(_))
    }

    pub fn is_complete(&self) -> bool {
        self.layer.is_some()
    }

    pub fn first_message(&mut self) -> Result<Vec<u8>> {
        if self.uses_token() { Ok(Vec::new()) } else { self.answer(&[]) }
    }

    pub fn answer(&mut self, challenge: &[u8]) -> Result<Vec<u8>> {
        let answer = match &mut self.mechanism {
            Mechanism::Digest(session) => {
                let (answer, is_done) = session.step(Some(challenge))?;
                let layer = if session.has_security_layer() { 2 } else { 1 };
                let layer = if session.supports_encryption() { SEALED } else { layer };
                self.layer = is_done.then_some(layer);
                answer
            }
            Mechanism::Gssapi { context, server, is_trusted: is_trusted @ false } => {
                let stepped = context.step(challenge);
                let (answer, is_done) =
                    stepped.with_context(|| format!("cannot get a ticket for {server}")).hint(
                        "check the server's principal in the site file, and use its full host name",
                    )?;
                *is_trusted = is_done;
                answer
            }
            Mechanism::Gssapi { context, .. } => {
                let offered = context.unwrap(challenge, false)?.first().copied().unwrap_or(0);
                let (layer, _) = LAYERS
                    .into_iter()
                    .rfind(|(layer, _)| offered & layer != 0)
                    .context("the server offers no security layer")?;
                self.layer = Some(layer);
                // The last three bytes are the longest message that we take.
                context.wrap(&[layer, 0xff, 0xff, 0xff], false)?
            }
        };
        if self.layer.is_some_and(|layer| layer < self.least) {
            bail!("the server offers less protection than the configuration demands");
        }
        Ok(answer)
    }

    pub fn refusal(&self, message: &str) -> anyhow::Error {
        let hint = match self.uses_token() {
            true => "the delegation token may have expired; get a new one",
            false => {
                "check the server's principal in the site file, and the clocks; its log says more"
            }
        };
        problem(format!("the server refuses our login: {message}"), hint)
    }

    fn is_wrapping(&self) -> bool {
        self.layer > Some(1)
    }

    fn wrap(&mut self, message: Vec<u8>) -> Result<Vec<u8>> {
        match (self.is_wrapping(), &mut self.mechanism) {
            (false, _) => Ok(message),
            (_, Mechanism::Digest(session)) => Ok(session.encode(&message)?),
            (_, Mechanism::Gssapi { context, .. }) => {
                context.wrap(&message, self.layer == Some(SEALED))
            }
        }
    }

    fn unwrap(&mut self, frame: Vec<u8>) -> Result<Vec<u8>> {
        match (self.is_wrapping(), &mut self.mechanism) {
            (false, _) => Ok(frame),
            (_, Mechanism::Digest(session)) => Ok(session.decode(&frame)?),
            (_, Mechanism::Gssapi { context, .. }) => {
                context.unwrap(&frame, self.layer == Some(SEALED))
            }
        }
    }
}

/// A socket that sends at each `flush`: as the bytes are, or after a login in protected frames.
pub struct Channel {
    socket: Socket,
    sasl: Option<Sasl>,
    outgoing: Vec<u8>,
    incoming: Cursor<Vec<u8>>,
}

/// A TCP connection whose reads and writes time out, and end when its job is cancelled.
struct Socket {
    stream: TcpStream,
    timeout: Duration,
    _interrupter: Interrupter,
}

impl Read for Socket {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.stream.read(out).map_err(|error| describe_timeout(error, self.timeout))
    }
}

impl Channel {
    /// Connects to `address` and runs `log_in`. `timeout` bounds both, including the DNS lookup and
    /// calls to the KDC, and then each read and write.
    pub fn open(
        address: &str,
        timeout: Duration,
        cancel: &Cancel,
        log_in: impl FnOnce(&mut Self) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let address = address.to_owned();
        let socket_cancel = cancel.clone();
        run_with_timeout(timeout, cancel, move || {
            // Half of it, so that a host's second address is tried too.
            let stream = network::dial(address.as_str(), timeout / 2)?;
            let _interrupter = Interrupter::of(&stream, &socket_cancel)?;
            let mut channel = Self {
                socket: Socket { stream, timeout, _interrupter },
                sasl: None,
                outgoing: Vec::new(),
                incoming: Cursor::default(),
            };
            channel.set_timeout(timeout)?;
            log_in(&mut channel).map(|()| channel)
        })
    }

    /// Sets the timeout of each later read and write.
    pub fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.socket.timeout = timeout;
        self.socket.stream.set_read_timeout(Some(timeout))?;
        self.socket.stream.set_write_timeout(Some(timeout))
    }

    /// Returns false if the server has closed the connection, or sent bytes that nobody asked for.
    pub fn is_idle(&self) -> bool {
        let stream = &self.socket.stream;
        let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
        stream.set_nonblocking(false).is_ok()
            && peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Thrift frames its messages even where they are not protected, and HBase does not.
    pub fn protect(&mut self, sasl: Sasl, always_frames: bool) {
        self.sasl = Some(sasl).filter(|sasl| always_frames || sasl.is_wrapping());
    }

    pub fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Bytes that follow their length.
    pub fn read_frame(&mut self) -> io::Result<Vec<u8>> {
        read_frame(self)
    }

    pub fn send_frame(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        self.outgoing.extend((length as u32).to_be_bytes());
        parts.iter().for_each(|part| self.outgoing.extend_from_slice(part));
        self.flush()
    }
}

fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    match u32::from_be_bytes(length) {
        length @ ..=MAX_FRAME_BYTES => {
            let mut frame = vec![0; length as usize];
            input.read_exact(&mut frame).map(|()| frame)
        }
        _ => Err(io::Error::other("the server speaks another protocol, or has Kerberos off")),
    }
}

impl Read for Channel {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Some(sasl) = &mut self.sasl else { return self.socket.read(out) };
        while self.incoming.position() == self.incoming.get_ref().len() as u64 {
            let message = sasl.unwrap(read_frame(&mut self.socket)?).map_err(io::Error::other)?;
            self.incoming = Cursor::new(message);
        }
        self.incoming.read(out)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut message = std::mem::take(&mut self.outgoing);
        if let Some(sasl) = &mut self.sasl {
            let frame = sasl.wrap(message).map_err(io::Error::other)?;
            message = [&(frame.len() as u32).to_be_bytes(), &frame[..]].concat();
        }
        let Socket { stream, timeout, .. } = &mut self.socket;
        stream.write_all(&message).map_err(|error| describe_timeout(error, *timeout))
    }
}
