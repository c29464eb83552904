//! One runtime with one thread for each core. A tunnel stays on one of them, and so do the
//! connections that it opens to its site, so that a request never has to wake another thread.

use std::io;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::runtime::{Builder, Handle, Runtime};

/// Each takes a few file descriptors, and the one thread that commits could not keep up with more.
const MAX_WORKERS: usize = 8;

pub(crate) struct Workers {
    runtimes: Vec<Runtime>,
    turn: AtomicUsize,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let mut workers = Self {
            runtimes: Vec::new(),
            turn: AtomicUsize::new(0),
        };
        for _ in 0..cores.min(MAX_WORKERS) {
            // Unlike a current-thread runtime, this lets a task block while it waits for the store.
            let mut runtime = Builder::new_multi_thread();
            runtime.worker_threads(1).thread_name("tunnels");
            workers.runtimes.push(runtime.enable_all().build()?);
        }
        Ok(workers)
    }

    pub(super) fn next(&self) -> &Handle {
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        self.runtimes[turn % self.runtimes.len()].handle()
    }
}

/// A plain drop would wait for the threads, which a task may not do.
impl Drop for Workers {
    fn drop(&mut self) {
        self.runtimes
            .drain(..)
            .for_each(Runtime::shutdown_background);
    }
}
