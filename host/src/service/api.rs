//! The routes of `openapi.json`. Each takes the tenant from its token, and no other way.

use std::fmt::Write as _;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query, Request, State as Shared};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::{Service, Workspace, config, plugins};
use crate::plugin::Identity;
use crate::problem::explain;
use crate::progress::Snapshot;
use crate::saved::{Definition, State, Submission};

const MAX_JOB_BYTES: usize = 256 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Enough to send and compile a large plugin.
const LONGEST_REQUEST: Duration = Duration::from_secs(600);

pub fn routes(service: Arc<Service>) -> Router {
    let description = ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    Router::new()
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route("/v1/openapi.json", get(description))
        .route("/v1/jobs", get(list).post(submit))
        .route("/v1/jobs/{id}", get(watch))
        .route(
            "/v1/jobs/{id}/log",
            get(|caller, id, from| printed(caller, id, from, Workspace::LOG)),
        )
        .route(
            "/v1/jobs/{id}/output",
            get(|caller, id, from| printed(caller, id, from, Workspace::OUTPUT)),
        )
        .route("/v1/jobs/{id}/cancel", post(cancel))
        .route("/v1/plugins", get(list_plugins).post(upload))
        .route("/v1/plugins/{plugin}", delete(remove_plugin))
        .fallback(async || Refusal::missing("there is no such route; /v1/openapi.json lists them"))
        .layer(DefaultBodyLimit::max(MAX_JOB_BYTES))
        .layer(middleware::from_fn(async |request: Request, next: Next| {
            let answer = tokio::time::timeout(LONGEST_REQUEST, next.run(request)).await;
            answer.map_err(|_| {
                Refusal(StatusCode::REQUEST_TIMEOUT, "the request took too long".into())
            })
        }))
        .with_state(service)
}

/// Its message is the body, as plain text.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refusal(StatusCode, String);

impl Refusal {
    pub fn malformed(message: String) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    pub fn over_quota(message: String) -> Self {
        Self(StatusCode::TOO_MANY_REQUESTS, message)
    }

    /// Any other error is the operator's to read.
    fn of(error: impl Into<anyhow::Error>) -> Self {
        error.into().downcast().unwrap_or_else(|error| {
            log::error!("A request failed: {}", explain(&error));
            Self(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the service failed; its own log says why".into(),
            )
        })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

type Answer<T> = Result<T, Refusal>;

#[derive(Clone)]
struct Caller {
    service: Arc<Service>,
    tenant: String,
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Answer<Self> {
        match token(&parts.headers).and_then(|token| service.config.tenant_of(token)) {
            Some(tenant) => Ok(Self { service: service.clone(), tenant: tenant.to_owned() }),
            None => {
                Err(Refusal(StatusCode::UNAUTHORIZED, "the token is missing or unknown".into()))
            }
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Answer<T> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::of)?.map_err(Refusal::of)
}

impl Caller {
    async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service, &str) -> anyhow::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let Self { service, tenant } = self.clone();
        blocking(move || work(&service, &tenant)).await
    }

    /// Another tenant's job is as missing as one that never was.
    async fn job(&self, id: String) -> Answer<Submission> {
        let found =
            self.work(move |service, tenant| service.store.lock().unwrap().submission(tenant, &id));
        found.await?.ok_or_else(|| Refusal::missing("you have no such job"))
    }

    fn plugin_turn(&self) -> Answer<tokio::sync::OwnedMutexGuard<()>> {
        if !self.service.config.tenants[&self.tenant].may_upload {
            return Err(Refusal(
                StatusCode::FORBIDDEN,
                "plugins of your own are not granted".into(),
            ));
        }
        let turn = self.service.plugin_turns[&self.tenant].clone().try_lock_owned();
        turn.map_err(|_| Refusal::over_quota("another upload of yours is in progress".into()))
    }
}

async fn submit(caller: Caller, Json(definition): Json<Definition>) -> Answer<impl IntoResponse> {
    let job = caller.work(move |service, tenant| {
        let settings = &service.config.tenants[tenant];
        (service.admit)(settings, &definition)
            .map_err(|error| Refusal::malformed(explain(&error)))?;
        let (mut store, most) = (service.store.lock().unwrap(), settings.limits.queued_jobs);
        if store.count_submissions(tenant, State::Queued)? >= most.get().into() {
            return Err(Refusal::over_quota(format!(
                "you may have {most} job(s) waiting; submit it later"
            ))
            .into());
        }
        store.submit(tenant, &definition).inspect(|_| service.submitted.notify_all())
    });
    Ok((StatusCode::CREATED, Json(job.await?)))
}

async fn list(caller: Caller) -> Answer<Json<Vec<Submission>>> {
    caller.work(|service, tenant| service.store.lock().unwrap().submissions(tenant)).await.map(Json)
}

#[derive(Serialize, Deserialize)]
pub struct Status {
    #[serde(flatten)]
    pub job: Submission,
    pub arguments: Vec<String>,
    pub progress: Option<Snapshot>,
    pub log_bytes: u64,
    pub output_bytes: u64,
    pub report: Option<serde_json::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Parameters {
    wait_ms: u64,
    from: u64,
    force: bool,
}

async fn watch(
    caller: Caller,
    Path(id): Path<String>,
    Query(query): Query<Parameters>,
) -> Answer<Json<Status>> {
    let deadline =
        tokio::time::Instant::now() + Duration::from_millis(query.wait_ms).min(LONGEST_WAIT);
    let job = loop {
        // Asked for first, so that no end between the two is missed.
        let any_ended = caller.service.ended.notified();
        let job = caller.job(id.clone()).await?;
        if job.state.is_final() || tokio::time::timeout_at(deadline, any_ended).await.is_err() {
            break job;
        }
    };
    let status = caller.work(|service, tenant| {
        let workspace = service.workspace(tenant, &job.id);
        let arguments = service.store.lock().unwrap().submitted_command(&job)?.arguments;
        Ok(Status {
            arguments,
            progress: workspace.progress(),
            log_bytes: workspace.length(Workspace::LOG),
            output_bytes: workspace.length(Workspace::OUTPUT),
            // Until the end, the file says that the job has not finished.
            report: job.state.is_final().then(|| workspace.report()).flatten(),
            job,
        })
    });
    status.await.map(Json)
}

async fn printed(
    caller: Caller,
    Path(id): Path<String>,
    Query(query): Query<Parameters>,
    file: &'static str,
) -> Answer<Vec<u8>> {
    let job = caller.job(id).await?;
    caller
        .work(move |service, tenant| {
            Ok(service.workspace(tenant, &job.id).read(file, query.from)?)
        })
        .await
}

async fn cancel(caller: Caller, Path(id): Path<String>) -> Answer<StatusCode> {
    let job = caller.job(id).await?;
    caller
        .work(move |service, tenant| service.cancel(tenant, &job))
        .await
        .map(|()| StatusCode::ACCEPTED)
}

async fn list_plugins(caller: Caller) -> Answer<Json<Vec<Identity>>> {
    caller.work(Service::plugins).await.map(Json)
}

async fn upload(
    caller: Caller,
    Query(query): Query<Parameters>,
    headers: HeaderMap,
    mut body: Body,
) -> Answer<impl IntoResponse> {
    let (turn, most) =
        (caller.plugin_turn()?, caller.service.config.tenants[&caller.tenant].limits.upload);
    let check_size = |bytes: u64| match bytes <= most.as_u64() {
        true => Ok(()),
        false => Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("a plugin may be {most}"))),
    };
    check_size(
        headers
            .get(CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok())
            .unwrap_or(0),
    )?;
    let workspace = caller.work(Service::upload_workspace).await?;
    let (mut file, mut bytes) =
        (tokio::fs::File::create(workspace.file(plugins::UPLOAD)).await.map_err(Refusal::of)?, 0);
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|error| Refusal::malformed(format!("the upload broke off: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        bytes += data.len() as u64;
        check_size(bytes)?;
        file.write_all(&data).await.map_err(Refusal::of)?;
    }
    file.flush().await.map_err(Refusal::of)?;
    // The turn lasts as long as the child, even if the client leaves.
    let installed = caller.work(move |service, tenant| {
        service.install(tenant, &workspace, query.force).inspect(|_| drop(turn))
    });
    Ok((StatusCode::CREATED, installed.await?))
}

async fn remove_plugin(caller: Caller, Path(plugin): Path<String>) -> Answer<Json<Vec<Identity>>> {
    let _turn = caller.plugin_turn()?;
    caller.work(move |service, tenant| service.uninstall(tenant, &plugin)).await.map(Json)
}

async fn health(Shared(service): Shared<Arc<Service>>) -> Answer<&'static str> {
    blocking(move || service.store.lock().unwrap().names()).await.map(|_| "ok\n")
}

/// They name the tenants, so they take the operator's token.
async fn metrics(Shared(service): Shared<Arc<Service>>, headers: HeaderMap) -> Answer<String> {
    let expected = service.config.metrics_token_sha256.as_ref();
    if token(&headers).is_none_or(|token| Some(&config::digest(token)) != expected) {
        return Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "this takes the token of metrics-token-sha256".into(),
        ));
    }
    blocking(move || {
        let mut jobs =
            "# HELP sqooner_jobs The jobs that are kept.\n# TYPE sqooner_jobs gauge\n".to_owned();
        let mut cpu = "# HELP sqooner_cpu_seconds_total The CPU time of jobs and uploads.\n\
                       # TYPE sqooner_cpu_seconds_total counter\n"
            .to_owned();
        for tenant in service.config.tenants.keys() {
            for state in State::ALL {
                let count = service.store.lock().unwrap().count_submissions(tenant, state)?;
                writeln!(
                    jobs,
                    "sqooner_jobs{{tenant=\"{tenant}\",state=\"{}\"}} {count}",
                    state.name()
                )?;
            }
            writeln!(
                cpu,
                "sqooner_cpu_seconds_total{{tenant=\"{tenant}\"}} {:.2}",
                service.governor.cpu_seconds(tenant)
            )?;
        }
        Ok(jobs + &cpu)
    })
    .await
}
