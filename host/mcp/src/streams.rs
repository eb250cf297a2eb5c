//! Standard input and output, whatever the client made them of.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;

use rmcp::transport::io::stdio_pipes;
use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) type Input = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub(crate) type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Node gives its children sockets, and most other clients give pipes. Both are polled directly.
///
/// Tokio's own standard input is never used: the runtime could not stop while a read of it waits.
pub(crate) fn open() -> io::Result<(Input, Output)> {
    let duplicate = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    let (mut stdin, stdout) = (duplicate(&io::stdin())?, duplicate(&io::stdout())?);
    let (reads, writes) = (stdin.metadata()?.file_type(), stdout.metadata()?.file_type());
    let (pipe_in, other_out) = stdio_pipes();
    let input: Input = if reads.is_socket() {
        Box::new(polled(stdin)?)
    } else if cfg!(target_os = "linux") && reads.is_fifo() && writes.is_fifo() {
        Box::new(pipe_in)
    } else {
        let (ours, mut theirs) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || io::copy(&mut stdin, &mut theirs))?;
        Box::new(polled(ours)?)
    };
    let output: Output =
        if writes.is_socket() { Box::new(polled(stdout)?) } else { Box::new(other_out) };
    Ok((input, output))
}

fn polled(socket: impl Into<OwnedFd>) -> io::Result<tokio::net::UnixStream> {
    let socket = UnixStream::from(socket.into());
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket)
}
