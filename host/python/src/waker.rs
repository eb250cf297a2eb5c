//! Tells an event loop which of its jobs have news, without taking the GIL.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;

/// A descriptor that is readable while some job has news.
#[pyclass(frozen, module = "neuron_host._native")]
pub struct LoopWaker(Arc<WakeHandle>);

/// The end that jobs hold.
pub struct WakeHandle {
    /// The socket holds one byte exactly while this is not empty.
    woken: Mutex<Vec<u64>>,
    reader: UnixStream,
    writer: UnixStream,
}

impl LoopWaker {
    /// The end for a job to hold.
    pub fn handle(&self) -> Arc<WakeHandle> {
        self.0.clone()
    }
}

#[pymethods]
impl LoopWaker {
    #[new]
    fn new() -> PyResult<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        Ok(Self(Arc::new(WakeHandle { woken: Mutex::default(), reader, writer })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// The ids of the jobs that have had news since the last look.
    fn take(&self) -> PyResult<Vec<u64>> {
        let woken = &mut *self.0.woken.lock();
        if !woken.is_empty() {
            (&self.0.reader).read_exact(&mut [0])?;
        }
        Ok(std::mem::take(woken))
    }
}

impl WakeHandle {
    /// Says that this job has news.
    pub fn wake(&self, job: u64) {
        let woken = &mut *self.woken.lock();
        if woken.is_empty() {
            // Cannot fail: the socket is empty, and `self` keeps its other end open.
            let _ = (&self.writer).write_all(&[0]);
        }
        woken.push(job);
    }
}
