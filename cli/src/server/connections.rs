//! The accept loop, with an idle timeout and a connection limit.

use std::convert::Infallible;

use std::sync::Arc;
use std::time::Duration;
use std::{io, net};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::idle::IdleTimer;
use super::router::Router;
use super::task::AbortOnDrop;

/// Exceeds the maximum queue size, so that a full server always has an idle connection to evict.
const MAX_CONNECTIONS: usize = 512;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The maximum time spent waiting for a client to send a request or read a response.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The idle timeout that applies when `MAX_CONNECTIONS` is reached.
const EVICTION_TIMEOUT: Duration = Duration::from_millis(250);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Dropping it aborts `task`, which closes the socket.
struct Connection {
    task: AbortOnDrop<()>,
    idle_timer: IdleTimer,
}

/// Serves requests on `listener`. Returns only on a fatal error.
pub fn run_server(listener: net::TcpListener, router: Router) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(accept_connections(listener, Arc::new(router)))
}

async fn accept_connections(listener: net::TcpListener, router: Arc<Router>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let mut connections: Vec<Connection> = Vec::new();
    loop {
        let accepted = timeout(SWEEP_INTERVAL, listener.accept()).await;
        connections.retain(|connection| {
            !connection.task.0.is_finished() && connection.idle_timer.get_idle_time() < IDLE_TIMEOUT
        });
        match accepted {
            Ok(Ok((stream, _))) => {
                while connections.len() >= MAX_CONNECTIONS {
                    evict_idle_connection(&mut connections).await;
                }
                connections.push(spawn_connection(stream, router.clone()));
            }
            // An accept error usually means that the file descriptor limit is reached.
            Ok(Err(_)) => evict_idle_connection(&mut connections).await,
            Err(_elapsed) => {}
        }
    }
}

/// Closes the longest-idle connection, or sleeps briefly if none has reached `EVICTION_TIMEOUT`.
async fn evict_idle_connection(connections: &mut Vec<Connection>) {
    connections.retain(|connection| !connection.task.0.is_finished());
    let idle_times =
        connections.iter().map(|connection| connection.idle_timer.get_idle_time()).zip(0..);
    match idle_times.max().filter(|(idle_time, _)| *idle_time >= EVICTION_TIMEOUT) {
        Some((_, index)) => {
            connections.swap_remove(index);
            tokio::task::yield_now().await;
        }
        None => sleep(EVICTION_TIMEOUT / 10).await,
    }
}

fn spawn_connection(stream: TcpStream, router: Arc<Router>) -> Connection {
    let idle_timer = IdleTimer::default();
    idle_timer.mark_idle();
    let task_timer = idle_timer.clone();
    let task = AbortOnDrop::spawn(async move {
        let service = service_fn(|request| async {
            task_timer.mark_idle();
            Ok::<_, Infallible>(router.handle_request(request, &task_timer).await)
        });
        // Ignore errors: the client has disconnected, or hyper has sent an error response.
        let _ = stream.set_nodelay(true);
        let mut http = http1::Builder::new();
        let _ =
            http.max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(stream), service).await;
    });
    Connection { task, idle_timer }
}
