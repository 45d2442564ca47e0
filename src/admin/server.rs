//! Serves HTTP within limits, so that clients cannot use up the descriptors that jobs need.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// How many connections may be open. Further ones wait in the system's queue.
    connections: usize,
    /// How long a connection may take to send a request's headers, idle time included.
    headers: Duration,
    /// How long a connection may go on beginning requests.
    reuse: Duration,
    /// The same, while all the connections are taken.
    reuse_when_full: Duration,
    /// How long its last request then has. This ends a client that sends its body or reads its
    /// answer slowly, for which hyper has no limit.
    last_request: Duration,
}

pub(super) const LIMITS: Limits = Limits {
    connections: 128,
    headers: Duration::from_secs(10),
    reuse: Duration::from_secs(30),
    reuse_when_full: Duration::from_secs(1),
    last_request: Duration::from_secs(30),
};

pub(super) async fn serve(
    mut listener: TcpListener,
    router: Router,
    limits: Limits,
) -> std::io::Result<()> {
    let places = Arc::new(Semaphore::new(limits.connections));
    while let Ok(place) = places.clone().acquire_owned().await {
        // Unlike tokio's own `accept`, axum's waits out an error such as a want of descriptors.
        let (stream, _) = Listener::accept(&mut listener).await;
        let (router, places) = (router.clone(), places.clone());
        tokio::spawn(async move {
            converse(stream, router, &places, limits).await;
            drop(place);
        });
    }
    Ok(())
}

async fn converse(stream: TcpStream, router: Router, places: &Semaphore, limits: Limits) {
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits.headers)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    let opened = Instant::now();
    while timeout(limits.reuse_when_full, connection.as_mut()).await.is_err() {
        if places.available_permits() == 0 || opened.elapsed() >= limits.reuse {
            // This closes it at once if it is idle, and otherwise after its answer.
            connection.as_mut().graceful_shutdown();
            timeout(limits.last_request, connection).await.ok();
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[test]
    fn a_client_that_never_finishes_its_body_gives_way_to_the_next() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let router = Router::new().fallback(async |body: String| body);
        let limits = Limits { connections: 1, last_request: Duration::from_millis(100), ..LIMITS };
        runtime.spawn(serve(listener, router, limits));
        let post = |body: &str| {
            let mut client = std::net::TcpStream::connect(address).unwrap();
            client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            let request = format!("POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\n{body}");
            client.write_all(request.as_bytes()).unwrap();
            client
        };
        let answers = [post("he"), post("hello")].map(|mut client| {
            let mut answer = String::new();
            client.read_to_string(&mut answer).map(|_| answer).unwrap()
        });
        assert_eq!(answers[0], "");
        assert!(answers[1].ends_with("\r\n\r\nhello"), "{answers:?}");
    }
}
