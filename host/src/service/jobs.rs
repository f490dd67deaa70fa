//! Each tenant's queue, and the workers that run it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use log::{error, info, warn};

use super::{Admitted, Service, Workspace};
use crate::problem::explain;
use crate::saved::{State, Submission};

const KEPT_JOBS: u32 = 1000;
/// These change nothing before they note that they publish, or are safe to run again.
const REPEATABLE: [&str; 6] =
    ["import", "import-all-tables", "list-databases", "list-tables", "merge", "verify"];

pub fn start_workers(service: &Arc<Service>) -> Result<()> {
    for (tenant, settings) in &service.config.tenants {
        let mut orphans =
            service.store.lock().unwrap().submissions_in(tenant, State::Running, u32::MAX)?;
        let workers = settings.limits.running_jobs.get() as usize;
        for worker in 0..workers.max(orphans.len()) {
            let (service, tenant, orphan) = (service.clone(), tenant.clone(), orphans.pop());
            std::thread::spawn(move || {
                orphan.into_iter().for_each(|job| log_failure(service.adopt(&tenant, &job)));
                if worker < workers {
                    loop {
                        log_failure(
                            service.next(&tenant).and_then(|job| service.run(&tenant, &job)),
                        );
                    }
                }
            });
        }
    }
    Ok(())
}

fn log_failure(outcome: Result<()>) {
    if let Err(failure) = outcome {
        error!("{}", explain(&failure));
        std::thread::sleep(Duration::from_secs(1));
    }
}

impl Service {
    /// `id` must come from the store.
    pub(super) fn workspace(&self, tenant: &str, id: &str) -> Workspace {
        Workspace(self.home(tenant).join("jobs").join(id))
    }

    pub(super) fn cancel(&self, tenant: &str, job: &Submission) -> Result<()> {
        if self.store.lock().unwrap().move_submission(&job.id, State::Queued, State::Cancelled)? {
            self.ended.notify_waiters();
        } else if !job.state.is_final() {
            let workspace = self.workspace(tenant, &job.id);
            workspace.open_log().and_then(|_| workspace.mark(Workspace::CANCELLED))?;
        }
        Ok(())
    }

    fn next(&self, tenant: &str) -> Result<Submission> {
        let mut store = self.store.lock().unwrap();
        loop {
            if let Some(job) = store.submissions_in(tenant, State::Queued, 1)?.pop() {
                return store.move_submission(&job.id, State::Queued, State::Running).map(|_| job);
            }
            store = self.submitted.wait(store).unwrap();
        }
    }

    fn run(&self, tenant: &str, job: &Submission) -> Result<()> {
        let (settings, workspace) = (&self.config.tenants[tenant], self.workspace(tenant, &job.id));
        let command = self.store.lock().unwrap().submitted_command(job);
        // The grant may have changed since the job was submitted.
        let failure = match command.and_then(|command| (self.admit)(settings, &command)) {
            Err(refusal) => Some(explain(&refusal)),
            Ok(Admitted { definition, connection }) => {
                let grant = self.config.grant(settings, connection.as_deref());
                grant
                    .and_then(|grant| self.run_child(tenant, &workspace, definition, grant))
                    .err()
                    .map(|error| {
                        error!("Cannot run the job {} of {tenant}: {}", job.id, explain(&error));
                        "The service could not run the job; its own log says why".to_owned()
                    })
            }
        };
        let told = failure.as_ref().map_or(Ok(()), |message| workspace.tell(message));
        let state = match outcome(&workspace) {
            Some(state) => state,
            None if failure.is_none() && !is_repeatable(job, &workspace) => interrupted(&workspace),
            None if workspace.has(Workspace::CANCELLED) => State::Cancelled,
            None => State::Failed,
        };
        self.end(tenant, job, state).and(told.map_err(Into::into))
    }

    /// Takes over a job that was running when the last server ended.
    fn adopt(&self, tenant: &str, job: &Submission) -> Result<()> {
        let workspace = self.workspace(tenant, &job.id);
        self.supervise(tenant, &workspace, workspace.pid())?;
        let state = match outcome(&workspace) {
            Some(state) => state,
            None if !is_repeatable(job, &workspace) => interrupted(&workspace),
            None if workspace.has(Workspace::CANCELLED) => State::Cancelled,
            None => State::Queued,
        };
        self.end(tenant, job, state)
    }

    fn end(&self, tenant: &str, job: &Submission, state: State) -> Result<()> {
        let mut store = self.store.lock().unwrap();
        store.move_submission(&job.id, State::Running, state)?;
        info!("The job {} of {tenant} is {}", job.id, state.name());
        self.ended.notify_waiters();
        self.submitted.notify_all();
        for id in store.outdated_submissions(tenant, KEPT_JOBS)? {
            // One that was cancelled in the queue has no directory.
            let _ = std::fs::remove_dir_all(self.workspace(tenant, &id).0);
            store.forget_submission(&id)?;
        }
        Ok(())
    }
}

/// As the child noted it.
fn outcome(workspace: &Workspace) -> Option<State> {
    if workspace.has(Workspace::SUCCEEDED) {
        return Some(State::Succeeded);
    }
    let failure =
        if workspace.has(Workspace::CANCELLED) { State::Cancelled } else { State::Failed };
    workspace.has(Workspace::FAILED).then_some(failure)
}

fn is_repeatable(job: &Submission, workspace: &Workspace) -> bool {
    REPEATABLE.contains(&job.tool.as_str()) && !workspace.has(Workspace::PUBLISHING)
}

fn interrupted(workspace: &Workspace) -> State {
    let message = "The job was cut off, and may have committed. Check its destination before you submit it again";
    workspace.tell(message).unwrap_or_else(|error| warn!("Cannot write to a job's log: {error}"));
    State::Interrupted
}
