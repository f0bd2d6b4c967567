//! The HTTP server. Scans run on a thread of their own, and requests are answered from the last one.

mod connections;
mod routes;
mod state;

use std::io;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::runtime::{self, Runtime};
use tokio::sync::watch;

use crate::pipeline::monitor::{Monitor, Round};
use crate::report::prometheus::MetricSet;
use state::Snapshot;

/// A bound socket that does not answer yet.
pub struct Server {
    listener: TcpListener,
    runtime: Runtime,
}

impl Server {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        // With one thread for rendering, clients that ask for a page together share one rendering.
        let runtime =
            runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?;
        let listener = runtime.block_on(async { connections::listen(address) })?;
        Ok(Self { listener, runtime })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until the monitor's stop flag is set. `log` sees each round before any client does.
    pub fn run(
        self,
        monitor: Monitor,
        set: MetricSet,
        mut log: impl FnMut(&Round) + Send,
    ) -> io::Result<()> {
        let shared =
            Arc::new(watch::Sender::new(Arc::new(Snapshot::starting(monitor.interval(), set))));
        let stop = monitor.stop_flag();
        let publish = |round| {
            log(&round);
            let next = shared.borrow().followed_by(round);
            shared.send_replace(Arc::new(next));
            ControlFlow::Continue(())
        };
        let serve = || self.runtime.block_on(connections::accept(self.listener, &shared, &stop));
        monitor.run_beside(publish, serve)?;
        self.runtime.shutdown_background();
        Ok(())
    }
}
