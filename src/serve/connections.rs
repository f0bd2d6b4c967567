//! Accepts connections, and bounds what any client can hold: time, memory and a connection slot.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::routes;
use super::state::{Shared, are_too_many_pages_held};

/// Half of the usual limit on open files.
const MAX_CONNECTIONS: usize = 512;
const MAX_REQUEST_BYTES: usize = 16 * 1024;
/// Left alone, the kernel takes megabytes for a client that reads nothing.
const SEND_BUFFER_BYTES: u32 = 128 * 1024;
const REQUEST_TIME: Duration = Duration::from_secs(10);
const CONNECTION_TIME: Duration = Duration::from_secs(120);
/// How long answers that are under way get after a signal.
const GRACE: Duration = Duration::from_secs(1);
/// The longest that a signal waits to be noticed.
const TICK: Duration = Duration::from_millis(100);

/// Binds with a queue long enough for a burst of clients. Needs a runtime to be entered.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.bind(address)?;
    socket.listen(2 * MAX_CONNECTIONS as u32)
}

/// Answers clients until `stop` is set.
pub async fn accept(listener: TcpListener, shared: &Shared, stop: &AtomicBool) {
    let mut open = VecDeque::<JoinHandle<()>>::new();
    while !stop.load(Ordering::Relaxed) {
        while let Some(oldest) = open.pop_front_if(|_| are_too_many_pages_held()) {
            oldest.abort();
            let _cancelled = oldest.await;
        }
        let Ok(accepted) = timeout(TICK, listener.accept()).await else { continue };
        open.retain(|connection| !connection.is_finished());
        // The oldest connection is closed, since idle clients could otherwise lock everyone out.
        let full = match &accepted {
            Ok(_) => open.len() >= MAX_CONNECTIONS,
            Err(error) => matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)),
        };
        if let Some(oldest) = open.pop_front_if(|_| full) {
            oldest.abort();
            let _cancelled = oldest.await;
        } else if accepted.is_err() {
            sleep(TICK).await;
        }
        if let Ok((stream, _)) = accepted {
            open.push_back(tokio::spawn(answer(stream, Arc::clone(shared))));
        }
    }
    drop(listener);
    let finished = async {
        for connection in open {
            let _ended = connection.await;
        }
    };
    let _cut_short = timeout(GRACE, finished).await;
}

/// Answers one request. Whatever goes wrong concerns that client alone.
async fn answer(stream: TcpStream, shared: Shared) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| async {
        Ok::<_, Infallible>(routes::respond(request, &shared).await)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIME)
        .max_buf_size(MAX_REQUEST_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    let _ = timeout(CONNECTION_TIME, connection).await;
}
