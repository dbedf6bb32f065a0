//! A mock HTTP server on loopback, with a request log.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

pub struct MockServer {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The path, or the host and port of a CONNECT request.
    pub target: String,
    /// The start offset in the Range header.
    pub range_start: Option<usize>,
    /// The request line and headers, in lower case.
    pub head: String,
}

impl MockServer {
    /// Serves each connection by writing the bytes that `handle_request` returns and closing it.
    pub fn start(mut handle_request: impl FnMut(&Request) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let range_start = head.iter().find_map(|line| {
                    let line = line.to_lowercase();
                    line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok()
                });
                let target = head[0].split(' ').nth(1).unwrap().into();
                let request = Request { target, range_start, head: head.join("\n").to_lowercase() };
                log.lock().unwrap().push(request.clone());
                // Ignore write errors, since the client may have timed out.
                let _ = stream.write_all(&handle_request(&request));
            }
        });
        Self { address, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Builds a raw HTTP response. `headers` are CRLF-terminated lines.
pub fn build_response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} Status\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n"
    );
    [head.as_bytes(), body].concat()
}
