//! One Thrift connection to a metastore.

use std::io::{self, BufReader, Read, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol,
};

use super::login;
use super::thrift::{Struct, Value};
use crate::hadoop::kerberos::{Channel, Security};
use crate::hadoop::user_name;
use crate::runtime::Cancel;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: u64 = 256 << 20;

/// An exception that the metastore threw, after which the connection can still be used.
#[derive(Debug, thiserror::Error)]
#[error("the Hive metastore refuses {method}: {message}")]
pub struct ServerException {
    method: String,
    message: String,
    /// Its number among the method's declared exceptions. `None` for others, as for an unknown method.
    pub number: Option<i16>,
}

impl ServerException {
    pub fn is_unknown_method(&self) -> bool {
        self.number.is_none() && self.message.starts_with("Invalid method name")
    }
}

pub struct Connection {
    channel: BufReader<Channel>,
}

impl Connection {
    /// Connects and logs in. `socket_timeout` bounds each later read and write.
    pub fn open(
        address: &str,
        security: Option<&Security>,
        socket_timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self> {
        let login = security.map(|security| (security.clone(), address.to_owned()));
        let connect_timeout = CONNECT_TIMEOUT.min(socket_timeout);
        let channel = Channel::open(address, connect_timeout, cancel, move |channel| {
            login.map_or(Ok(()), |(security, address)| {
                login::log_in(channel, security.begin(&address)?)
            })
        })?;
        let mut connection = Self { channel: BufReader::new(channel) };
        if security.is_none() {
            // The metastore then checks and creates directories as this user.
            let user = Struct::default().with(1, &user_name()).with(2, Value::texts(&[]));
            connection.call_method("set_ugi", &user.into())?;
        }
        connection.channel.get_mut().set_timeout(socket_timeout)?;
        Ok(connection)
    }

    /// Returns false if the metastore has closed the connection since the last call.
    pub fn is_idle(&self) -> bool {
        self.channel.get_ref().is_idle()
    }

    /// Returns a struct whose field 0 is the result. A network failure is an [`io::Error`].
    pub fn call_method(&mut self, method: &str, arguments: &Value) -> Result<Struct> {
        let (message_type, response) = self
            .send_and_receive(method, arguments)
            .with_context(|| format!("the Hive metastore did not answer {method}"))?;
        let (number, message) = match response.0.range(1..).next() {
            _ if message_type == TMessageType::Exception => (None, response.text(1)),
            Some((&number, exception)) => (Some(number), exception.fields().text(1)),
            None => return Ok(response),
        };
        let message = message.lines().next().unwrap_or_default().to_owned();
        Err(ServerException { method: method.into(), message, number }.into())
    }

    fn send_and_receive(
        &mut self,
        method: &str,
        arguments: &Value,
    ) -> Result<(TMessageType, Struct)> {
        let mut request = Vec::new();
        let mut output = TBinaryOutputProtocol::new(&mut request, true);
        output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
        arguments.write(&mut output)?;
        let channel = self.channel.get_mut();
        channel.write_all(&request).and_then(|()| channel.flush())?;

        let mut reader =
            ResponseReader { input: (&mut self.channel).take(MAX_RESPONSE_BYTES), error: None };
        let mut input = TBinaryInputProtocol::new(&mut reader, true);
        let response = input.read_message_begin().map_err(anyhow::Error::from).and_then(|header| {
            ensure!(header.name == method, "the response is to another method");
            Ok((header.message_type, Value::read_struct(&mut input)?))
        });
        ensure!(reader.input.limit() > 0, "the response is over {MAX_RESPONSE_BYTES} bytes long");
        match reader.error {
            Some(error) => Err(error.into()),
            None => response.context("the response is malformed"),
        }
    }
}

/// Keeps a network error, whose type and message the Thrift library would discard.
struct ResponseReader<R> {
    input: io::Take<R>,
    error: Option<io::Error>,
}

impl<R: Read> Read for ResponseReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let error = match self.input.read(out) {
            Ok(0) if !out.is_empty() => {
                io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")
            }
            Err(error) if error.kind() != io::ErrorKind::Interrupted => error,
            result => return result,
        };
        Err(self.error.insert(error).kind().into())
    }
}
