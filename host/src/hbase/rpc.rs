//! One connection to a master or a region server, with one call in flight.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use prost::Message;

use super::messages::{
    CellBlock, ConnectionHeader, Exception, RequestHeader, ResponseHeader, User,
};
use crate::hadoop::kerberos::{Channel, Sasl, Security};
use crate::hadoop::user_name;
use crate::runtime::Cancel;

/// The magic and the version. One of the ways to log in follows.
const PREAMBLE: &[u8] = b"HBas\x00";
const SIMPLE: u8 = 80;
const KERBEROS: u8 = 81;
const TOKEN: u8 = 82;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The exceptions that end when a region has moved, a server has started or a load has eased.
const PASSING: [&str; 18] = [
    "CallDroppedException",
    "CallQueueTooBigException",
    "DroppedSnapshotException",
    "MasterNotRunningException",
    "MultiActionResultTooLarge",
    "NotServingRegionException",
    "PleaseHoldException",
    "RegionInRecoveryException",
    "RegionMovedException",
    "RegionOpeningException",
    "RegionServerAbortedException",
    "RegionServerStoppedException",
    "RegionTooBusyException",
    "RpcThrottlingException",
    "ServerNotRunningYetException",
    "ThrottlingException",
    "TimeoutIOException",
    "UnknownScannerException",
];

#[derive(Clone, Copy)]
pub enum Service {
    Master,
    /// Cells come back within the messages.
    Reading,
    /// Cells follow the message in a block.
    Writing,
}

/// What a server threw.
#[derive(Debug, thiserror::Error)]
#[error("HBase answers {class}: {message}")]
pub struct Thrown {
    pub class: String,
    message: String,
}

/// Marks a state of the cluster that time may mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsettled(pub String);

impl From<Exception> for anyhow::Error {
    fn from(Exception { class, trace }: Exception) -> Self {
        let trace = String::from_utf8_lossy(&trace);
        let message = trace.lines().next().unwrap_or_default().replace(&format!("{class}: "), "");
        Thrown { class: class.rsplit('.').next().unwrap_or_default().into(), message }.into()
    }
}

pub fn is_retryable(error: &anyhow::Error) -> bool {
    let is_passing = |thrown: &Thrown| PASSING.contains(&thrown.class.as_str());
    error.is::<io::Error>()
        || error.is::<Unsettled>()
        || error.downcast_ref().is_some_and(is_passing)
}

pub struct Connection {
    address: String,
    channel: Channel,
    call: u32,
}

impl Connection {
    pub fn open(
        address: &str,
        service: Service,
        security: Option<Security>,
        rpc_timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Self> {
        let header = ConnectionHeader {
            user: security.is_none().then(|| User { name: user_name() }),
            service: if matches!(service, Service::Master) {
                "MasterService"
            } else {
                "ClientService"
            }
            .into(),
            codec: matches!(service, Service::Writing)
                .then(|| "org.apache.hadoop.hbase.codec.KeyValueCodec".into()),
        };
        let header = header.encode_to_vec();
        let server_address = address.to_owned();
        let send_header = move |channel: &mut Channel| -> Result<()> {
            channel.write_all(PREAMBLE)?;
            match security {
                Some(security) => log_in(channel, security.begin(&server_address)?)?,
                None => channel.write_all(&[SIMPLE])?,
            }
            Ok(channel.send_frame(&[&header])?)
        };
        let open = || {
            let connect_timeout = CONNECT_TIMEOUT.min(rpc_timeout);
            let mut channel = Channel::open(address, connect_timeout, cancel, send_header)?;
            channel.set_timeout(rpc_timeout)?;
            anyhow::Ok(Self { address: address.into(), channel, call: 0 })
        };
        open().with_context(|| format!("cannot reach the HBase server {address}"))
    }

    pub fn call<R: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
    ) -> Result<R> {
        self.send(method, request, &[])?;
        self.receive()
    }

    pub fn send(&mut self, method: &str, request: &impl Message, cells: &[u8]) -> Result<()> {
        self.call += 1;
        let block = (!cells.is_empty()).then_some(CellBlock { length: cells.len() as u32 });
        let header = RequestHeader {
            call: self.call,
            method: method.into(),
            has_request: true,
            cells: block,
        };
        let body =
            [header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec()]
                .concat();
        self.channel.send_frame(&[&body, cells]).with_context(|| self.loss())
    }

    pub fn receive<R: Message + Default>(&mut self) -> Result<R> {
        let frame = self.channel.read_frame().with_context(|| self.loss())?;
        let mut rest = &frame[..];
        let malformed = || format!("the HBase server {} sent a malformed response", self.address);
        let header = ResponseHeader::decode_length_delimited(&mut rest).with_context(malformed)?;
        if let Some(exception) = header.exception {
            return Err(exception.into());
        }
        ensure!(header.call == self.call, "{} answered another call", self.address);
        R::decode_length_delimited(rest).with_context(malformed)
    }

    fn loss(&self) -> String {
        format!("the connection to the HBase server {} was lost", self.address)
    }
}

fn log_in(channel: &mut Channel, mut sasl: Sasl) -> Result<()> {
    channel.write_all(&[if sasl.uses_token() { TOKEN } else { KERBEROS }])?;
    channel.send_frame(&[&sasl.first_message()?])?;
    while !sasl.is_complete() {
        let (status, message) = (channel.read_array()?, channel.read_frame());
        // A server without Kerberos answers with a negative length.
        let message = message.map_err(|error| sasl.refusal(&error.to_string()))?;
        if status != [0; 4] {
            // That was the exception's class.
            return Err(sasl.refusal(&String::from_utf8_lossy(&channel.read_frame()?)));
        }
        let answer = sasl.answer(&message)?;
        if !answer.is_empty() || !sasl.is_complete() {
            channel.send_frame(&[&answer])?;
        }
    }
    channel.protect(sasl, false);
    Ok(())
}
