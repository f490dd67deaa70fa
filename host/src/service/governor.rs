//! Shares the processors among tenants, and ends the children that are cancelled or log too much.
//!
//! The kernel shares by thread, and a priority that was lowered cannot be raised again without
//! privileges. So while several tenants run, one that is over its share is stopped for a moment.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::Workspace;

const TICK: Duration = Duration::from_millis(25);
/// The CPU seconds that a tenant can save up, so that a small job is never held back.
const BURST: f64 = 0.25;
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(30);
const MAX_PRINTED_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Governor(Mutex<HashMap<String, Account>>);

#[derive(Default)]
struct Account {
    children: Vec<Child>,
    /// CPU seconds.
    debt: f64,
    used: f64,
}

struct Child {
    pid: Pid,
    workspace: Workspace,
    cpu_seconds: f64,
    is_stopped: bool,
    told_to_end: Option<Instant>,
}

pub struct Governed<'a>(&'a Governor, Pid);

impl Drop for Governed<'_> {
    fn drop(&mut self) {
        let mut accounts = self.0.0.lock().unwrap();
        accounts
            .values_mut()
            .for_each(|account| account.children.retain(|child| child.pid != self.1));
    }
}

impl Governor {
    pub fn govern(&self, tenant: &str, workspace: &Workspace, pid: Pid) -> Governed<'_> {
        let cpu_seconds = cpu_seconds(pid).unwrap_or(0.0);
        // An earlier server may have left it stopped.
        let child = Child {
            pid,
            workspace: workspace.clone(),
            cpu_seconds,
            is_stopped: true,
            told_to_end: None,
        };
        self.0.lock().unwrap().entry(tenant.to_owned()).or_default().children.push(child);
        Governed(self, pid)
    }

    pub fn cpu_seconds(&self, tenant: &str) -> f64 {
        self.0.lock().unwrap().get(tenant).map_or(0.0, |account| account.used)
    }

    pub fn run(&self) -> ! {
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
        loop {
            let began = Instant::now();
            std::thread::sleep(TICK);
            let mut accounts = self.0.lock().unwrap();
            let busy = accounts.values().filter(|account| !account.children.is_empty()).count();
            // One share is left for the server and whatever else the machine runs.
            let earned = if busy > 1 {
                began.elapsed().as_secs_f64() * cores / (busy + 1) as f64
            } else {
                f64::INFINITY
            };
            for account in accounts.values_mut() {
                let used: f64 = account.children.iter_mut().map(Child::newly_used).sum();
                account.used += used;
                account.debt = (account.debt + used - earned).max(0.0);
                account.children.iter_mut().for_each(|child| child.steer(account.debt > BURST));
            }
        }
    }
}

impl Child {
    fn newly_used(&mut self) -> f64 {
        let now = cpu_seconds(self.pid).unwrap_or(self.cpu_seconds);
        now - std::mem::replace(&mut self.cpu_seconds, now)
    }

    fn steer(&mut self, must_wait: bool) {
        // It may just have ended.
        let send = |signal| kill_process(self.pid, signal).unwrap_or(());
        if std::mem::replace(&mut self.is_stopped, must_wait) != must_wait {
            send(if must_wait { Signal::STOP } else { Signal::CONT });
        }
        let printed =
            self.workspace.length(Workspace::LOG) + self.workspace.length(Workspace::OUTPUT);
        let is_loud = printed > MAX_PRINTED_BYTES;
        match self.told_to_end {
            Some(time) if time.elapsed() > TIME_TO_CLEAN_UP || printed > 2 * MAX_PRINTED_BYTES => {
                send(Signal::KILL)
            }
            None if is_loud || self.workspace.has(Workspace::CANCELLED) => {
                if is_loud {
                    let _ = self
                        .workspace
                        .tell(&format!("A job may print {} MiB", MAX_PRINTED_BYTES >> 20));
                }
                send(Signal::TERM);
                self.told_to_end = Some(Instant::now());
            }
            _ => {}
        }
    }
}

fn cpu_seconds(pid: Pid) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // After the program's name, the twelfth and thirteenth fields are its user and system time.
    let ticks = status
        .rsplit_once(") ")?
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|field| field.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / rustix::param::clock_ticks_per_second() as f64)
}
