//! One running instance of a plugin. It gets a log and counters and nothing else, and its memory,
//! time and output are capped.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use wasmtime::component::{
    Component, ComponentNamedList, HasSelf, Instance, InstancePre, Lift, Linker, Lower, TypedFunc,
};
use wasmtime::{Config, Engine, ResourceLimiter, Store, UpdateDeadline};

use super::log::{LINE_BYTES, Log};
use super::wasi::{self, Wasi};
use super::wit::{self, Kind, Level};
use super::{BadRow, Count};
use crate::problem::{OrHint, with_hint};
use crate::runtime::{Cancel, Interrupted};

/// One call that logs more is stopped.
const FLOOD_BYTES: usize = 64 << 20;
const MAX_COUNTERS: usize = 10_000;
/// A counter with this `column` names a rule that a transform skips, as its table lacks the column.
const SKIPPED_RULE_COLUMN: usize = u32::MAX as usize;
const MAX_TABLE_ELEMENTS: usize = 100_000;
/// A component is made of several core instances, tables and memories.
const MAX_PARTS: usize = 256;

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let engine =
        Engine::new(Config::new().epoch_interruption(true)).expect("the settings are valid");
    let clock = engine.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_millis(100));
            clock.increment_epoch();
        }
    });
    engine
});

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// For each instance. No call can return more than this either.
    pub memory_bytes: usize,
    pub call_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 1 << 30, call_time: Duration::from_secs(60) }
    }
}

impl Limits {
    /// A row is in memory several times over on its way to text, which for binary is thrice its size.
    pub fn max_row_bytes(&self) -> usize {
        self.memory_bytes / 8
    }
}

#[derive(Clone)]
pub struct Sandboxes {
    linked: InstancePre<State>,
    pub limits: Limits,
}

impl Sandboxes {
    pub fn new(component: &Component, limits: Limits) -> Result<Self> {
        let mut linker = Linker::new(&ENGINE);
        wit::host::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        if component.component_type().imports(&ENGINE).any(|(name, _)| name.starts_with("wasi:")) {
            wasi::add_to_linker(&mut linker)?;
        }
        let hint = format!(
            "a plugin may import only sqooner:plugin@{} and WASI 0.2 without HTTP",
            wit::VERSION
        );
        Ok(Self { linked: linker.instantiate_pre(component).hint(hint)?, limits })
    }

    pub fn start(&self, log: Arc<Log>, cancel: &Cancel) -> Result<Sandbox> {
        let state = State {
            log,
            wasi: None,
            limits: self.limits,
            call_began: Instant::now(),
            memory_bytes: 0,
            logged_bytes: 0,
            last_error: None,
            counters: BTreeMap::new(),
        };
        let mut store = Store::new(&ENGINE, state);
        store.limiter(|state| state);
        store.set_hostcall_fuel(self.limits.memory_bytes);
        store.set_epoch_deadline(1);
        let cancel = cancel.clone();
        store.epoch_deadline_callback(move |store| {
            if cancel.is_cancelled() {
                return Err(wasmtime::Error::new(Interrupted));
            }
            let State { call_began, limits, .. } = store.data();
            if call_began.elapsed() > limits.call_time {
                wasmtime::bail!("one call took over {:?}, the --plugin-timeout", limits.call_time);
            }
            Ok(UpdateDeadline::Continue(1))
        });
        let instance = self.linked.instantiate(&mut store);
        let instance = store.data_mut().after_call(instance)?;
        Ok(Sandbox { store, instance, columns: Vec::new() })
    }
}

pub struct Sandbox {
    store: Store<State>,
    instance: Instance,
    /// The names of the columns in its batches, for its errors and counts.
    pub columns: Vec<String>,
}

/// An exported function that takes the tuple `P`, and may fail.
type Fallible<P, T> = TypedFunc<P, (Result<T, wit::Error>,)>;

impl Sandbox {
    pub fn describe(&mut self) -> Result<wit::Description> {
        let describe =
            self.instance.get_typed_func(&mut self.store, "describe").hint(wit::rebuild_hint())?;
        self.timed(describe, ()).map(|(description,)| description)
    }

    pub fn call<P, T>(&mut self, kind: Kind, function: &str, parameters: P) -> Result<T>
    where
        P: ComponentNamedList + Lower,
        T: Lift + 'static,
    {
        let interface = format!("sqooner:plugin/{}@{}", kind.name(), wit::VERSION);
        let (store, instance) = (&mut self.store, self.instance);
        let mut find = || -> Option<Fallible<P, T>> {
            let interface = instance.get_export_index(&mut *store, None, &interface)?;
            let index = instance.get_export_index(&mut *store, Some(&interface), function)?;
            instance.get_typed_func(&mut *store, index).ok()
        };
        let found =
            find().with_context(|| self.blame(&format!("lacks `{function}` of {interface}")));
        let (answer,) = self.timed(found.hint(wit::rebuild_hint())?, parameters)?;
        let log = &self.store.data().log;
        answer.map_err(|error| match error {
            wit::Error::BadRow(error) => self.bad_row(error),
            wit::Error::BadOption(error) => anyhow!(log.printable(&error.message)).context(
                self.blame(&format!("refuses its option `{}`", log.printable(&error.key))),
            ),
            wit::Error::Failure(message) => {
                anyhow!(log.printable(&message)).context(self.blame("failed"))
            }
        })
    }

    /// The error holds a [`BadRow`].
    pub fn bad_row(&self, error: wit::RowError) -> anyhow::Error {
        let (log, column) = (
            &self.store.data().log,
            error.column.and_then(|column| self.columns.get(column as usize)),
        );
        let bad = BadRow::new(error.row as usize, column, log.printable(&error.message));
        match error.hint {
            Some(hint) => with_hint(bad, log.printable(&hint)),
            None => bad.into(),
        }
    }

    pub fn name(&self) -> &str {
        &self.store.data().log.name
    }

    pub fn blame(&self, what: &str) -> String {
        format!("the plugin `{}` {what}", self.name())
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        let counters = self.store.data().counters.iter();
        counters.filter_map(|((column, what), &count)| {
            Count::of(self.columns.get(*column)?, what, count)
        })
    }

    /// Returns the options that the plugin has reported as skipped, as `KEY=COLUMN`.
    pub fn get_skipped_rules(&self) -> impl Iterator<Item = &String> {
        let counters = self.store.data().counters.keys();
        counters.filter(|(column, _)| *column == SKIPPED_RULE_COLUMN).map(|(_, rule)| rule)
    }

    fn timed<P, R>(&mut self, function: TypedFunc<P, R>, parameters: P) -> Result<R>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift + 'static,
    {
        let state = self.store.data_mut();
        (state.call_began, state.logged_bytes, state.last_error) = (Instant::now(), 0, None);
        let outcome = function.call(&mut self.store, parameters);
        self.store.data_mut().after_call(outcome)
    }
}

pub struct State {
    log: Arc<Log>,
    /// Made when the guest first uses it.
    pub wasi: Option<Wasi>,
    limits: Limits,
    call_began: Instant,
    memory_bytes: usize,
    /// In this call.
    logged_bytes: usize,
    /// The SDK logs a panic's message and place just before the trap.
    last_error: Option<String>,
    counters: BTreeMap<(usize, String), u64>,
}

impl State {
    fn after_call<T>(&mut self, outcome: wasmtime::Result<T>) -> Result<T> {
        let printed = self.wasi.as_ref().map(Wasi::take_printed).unwrap_or_default();
        printed.lines().for_each(|line| self.log.write(log::Level::Info, line));
        outcome.map_err(|error| {
            if error.is::<Interrupted>() {
                return Interrupted.into();
            }
            let cause = self.last_error.take().filter(|_| error.is::<wasmtime::Trap>());
            let cause =
                cause.unwrap_or_else(|| self.log.printable(&error.root_cause().to_string()));
            anyhow!(cause).context(format!("the plugin `{}` was stopped", self.log.name))
        })
    }
}

impl wit::host::Host for State {
    fn log(&mut self, level: Level, message: String) -> wasmtime::Result<()> {
        self.logged_bytes += message.len() + LINE_BYTES;
        wasmtime::ensure!(
            self.logged_bytes <= FLOOD_BYTES,
            "one call logged over {} MiB",
            FLOOD_BYTES >> 20
        );
        self.last_error = (level == Level::Error).then(|| self.log.printable(&message));
        let level = match level {
            Level::Debug => log::Level::Debug,
            Level::Info => log::Level::Info,
            Level::Warn => log::Level::Warn,
            Level::Error => log::Level::Error,
        };
        self.log.write(level, &message);
        Ok(())
    }

    fn count(&mut self, what: String, column: u32, amount: u64) -> wasmtime::Result<()> {
        let key = (column as usize, self.log.printable(&what));
        if self.counters.len() < MAX_COUNTERS || self.counters.contains_key(&key) {
            let total = self.counters.entry(key).or_default();
            *total = total.saturating_add(amount);
        }
        Ok(())
    }
}

impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // Summed, since a component may have several memories.
        self.memory_bytes = self.memory_bytes.saturating_add(desired - current);
        if self.memory_bytes > self.limits.memory_bytes {
            wasmtime::bail!(
                "it wanted over {} MiB, the --plugin-memory",
                self.limits.memory_bytes >> 20
            );
        }
        Ok(true)
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        wasmtime::bail!(
            "it wanted {} MiB of memory, which the job cannot get",
            self.memory_bytes >> 20
        )
    }

    fn table_growing(
        &mut self,
        _: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}
