//! Calls a service as one of its tenants.

use std::fs::File;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::{Request, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody};

pub use super::api::Status;
use crate::plugin::Identity;
use crate::problem::{OrHint, problem};
use crate::remote_call::retry_with_backoff;
use crate::runtime::Cancel;
use crate::saved::{Definition, Submission};

/// Of a whole request. The server compiles a plugin before it answers an upload.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(660);
/// How long a refused connection is retried for, before a job is submitted.
const SUBMIT_RETRY_TIMEOUT: Duration = Duration::from_secs(15);
/// A report lists every file of its job.
const MAX_RESPONSE_BYTES: u64 = 256 << 20;

/// Marks a failure that a restart of the server would cause.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach the service at {0}")]
pub struct Unreachable(String);

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    token: String,
}

impl Client {
    pub fn new(url: &str) -> Result<Self> {
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.context("--server is not a URL").hint("write https://HOST:PORT")?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_here =
            host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_await_100(Some(Duration::from_secs(30)));
        if uri.scheme_str() == Some("https") {
            let trusted = rustls_native_certs::load_native_certs().certs;
            let trusted = trusted.iter().map(|der| Certificate::from_der(der).to_owned());
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::from(trusted))
                .unversioned_rustls_crypto_provider(crate::network::cryptography());
            config = config.tls_config(tls.build());
        } else if !is_here {
            return Err(problem("the token would cross the network in the clear", "use https://"));
        }
        if is_here {
            config = config.proxy(None);
        }
        let token = std::env::var("SQOONER_TOKEN")
            .ok()
            .context("--server needs your token in SQOONER_TOKEN")?;
        Ok(Self {
            agent: config.build().into(),
            url: url.trim_end_matches('/').to_owned(),
            token: token.trim().to_owned(),
        })
    }

    /// Retries only a refused connection, since any other failure may have queued the job.
    pub fn submit(&self, definition: &Definition, cancel: &Cancel) -> Result<Submission> {
        let is_refused = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(ureq::Error::Io(cause)) if cause.kind() == std::io::ErrorKind::ConnectionRefused);
        let body = serde_json::to_vec(definition)?;
        parse(retry_with_backoff("the service", SUBMIT_RETRY_TIMEOUT, cancel, is_refused, || {
            self.call("POST", "jobs", &[("content-type", "application/json")], &body[..])
        }))
    }

    /// Returns when the job has ended, or after `max_wait`.
    pub fn watch(&self, id: &str, max_wait: Duration) -> Result<Status> {
        parse(self.call("GET", &format!("jobs/{id}?wait_ms={}", max_wait.as_millis()), &[], ()))
    }

    /// The next piece of a job's log or output.
    pub fn printed(&self, id: &str, file: &str, from: u64) -> Result<Vec<u8>> {
        self.call("GET", &format!("jobs/{id}/{file}?from={from}"), &[], ())
    }

    pub fn cancel(&self, id: &str) -> Result<()> {
        self.call("POST", &format!("jobs/{id}/cancel"), &[], "").map(drop)
    }

    pub fn plugins(&self) -> Result<Vec<Identity>> {
        parse(self.call("GET", "plugins", &[], ()))
    }

    /// Returns the server's line about it.
    pub fn install(&self, component: File, replaces: bool) -> Result<String> {
        // A refusal then comes before the bytes are sent.
        let answer = self.call(
            "POST",
            &format!("plugins?force={replaces}"),
            &[("expect", "100-continue")],
            component,
        )?;
        Ok(String::from_utf8_lossy_owned(answer))
    }

    pub fn remove(&self, plugin: &str) -> Result<Vec<Identity>> {
        parse(self.call(
            "DELETE",
            &format!("plugins/{}", utf8_percent_encode(plugin, NON_ALPHANUMERIC)),
            &[],
            (),
        ))
    }

    fn call(
        &self,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Vec<u8>> {
        let request = Request::builder().method(method).uri(format!("{}/v1/{route}", self.url));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = request.header("authorization", format!("Bearer {}", self.token)).body(body);
        let unreachable = || Unreachable(self.url.clone());
        let is_upload = method == "POST" && route.starts_with("plugins");
        let request = (self.agent)
            .configure_request(request.context("SQOONER_TOKEN is not a token")?)
            .timeout_global(Some(if is_upload { UPLOAD_TIMEOUT } else { REQUEST_TIMEOUT }))
            .build();
        let mut answer = self.agent.run(request).with_context(unreachable)?;
        let body = answer.body_mut().with_config().limit(MAX_RESPONSE_BYTES);
        let bytes = body.read_to_vec().with_context(unreachable)?;
        let failure = || anyhow!("{}", String::from_utf8_lossy(&bytes));
        match answer.status().as_u16() {
            200..300 => Ok(bytes),
            502..=504 => Err(failure().context(unreachable())),
            status => Err(failure().context(format!("the service refuses ({status})"))),
        }
    }
}

fn parse<T: DeserializeOwned>(answer: Result<Vec<u8>>) -> Result<T> {
    serde_json::from_slice(&answer?).context("the answer is not a Sqooner service's")
}

/// Making a client opens no connection.
#[test]
fn only_loopback_gets_a_token_without_tls() {
    for url in
        ["http://service.invalid", "http://127.0.0.1.invalid", "http://localhost@service.invalid"]
    {
        let error = Client::new(url).err().unwrap();
        assert!(crate::problem::explain(&error).contains("in the clear"), "{url}");
    }
}
