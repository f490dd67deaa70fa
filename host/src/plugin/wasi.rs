//! WASI with no capability, for guests whose runtimes import it: no files, sockets, arguments or
//! variables. Clocks and random numbers work, and what is printed goes to the plugin's log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::{self, Host as Clock};
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView, async_trait};

use super::sandbox::State;

/// Nothing can interrupt a guest while it waits in the host.
const MAX_SLEEP: Duration = Duration::from_secs(1);
const MAX_RESOURCES: usize = 1000;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Between two looks at the output.
const MAX_PRINTED_BYTES: usize = 64 << 10;

pub struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    printed: Printed,
}

impl Wasi {
    pub fn new() -> Self {
        let (printed, mut table, mut builder) =
            (Printed::default(), ResourceTable::new(), WasiCtx::builder());
        table.set_max_capacity(MAX_RESOURCES);
        builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        builder.max_random_size(MAX_RANDOM_BYTES).stdout(printed.clone()).stderr(printed.clone());
        Self { context: builder.build(), table, printed }
    }

    pub fn take_printed(&self) -> String {
        String::from_utf8_lossy_owned(std::mem::take(&mut *self.printed.0.lock().unwrap()))
    }
}

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker.allow_shadowing(true), |state| state)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(Wasi::new);
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

impl Clock for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        wasmtime::ensure!(
            Duration::from_nanos(nanos) <= MAX_SLEEP,
            "it wanted to sleep for over {MAX_SLEEP:?}"
        );
        self.clocks().subscribe_duration(nanos)
    }
}

/// Keeps the end of the output, where a runtime reports its crash.
#[derive(Clone, Default)]
struct Printed(Arc<Mutex<Vec<u8>>>);

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut printed = self.0.lock().unwrap();
        if printed.len() > MAX_PRINTED_BYTES {
            // Whole lines go, so that no part of a secret is left.
            let end = printed
                .iter()
                .rposition(|&byte| byte == b'\n')
                .map_or(printed.len(), |end| end + 1);
            printed.drain(..end);
        }
        printed.extend(bytes.iter().take(MAX_PRINTED_BYTES));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_PRINTED_BYTES)
    }
}

#[async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}
