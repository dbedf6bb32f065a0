//! A loopback HTTP server with the starter, for the Kotlin and Swift tests of `ModelStore`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::project::{Project, STARTER_PATH};

/// Serves until the task exits. Exports the server's URL and the starter's SHA-256.
pub fn spawn_server(project: &Project) -> Result<()> {
    let model = Arc::new(project.shell.read_binary_file(STARTER_PATH)?);
    let sha256 =
        String::from_iter(Sha256::digest(&*model).iter().map(|byte| format!("{byte:02x}")));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    project.shell.set_var("SIDETALK_STARTER_SHA256", sha256);
    project.shell.set_var("SIDETALK_MODEL_SERVER", format!("http://{}", listener.local_addr()?));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let model = model.clone();
            thread::spawn(move || handle_request(&stream, &model));
        }
    });
    Ok(())
}

/// The request's path selects the behavior.
fn handle_request(mut stream: &TcpStream, model: &[u8]) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let lines = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let path = lines.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let offset = lines.iter().find_map(|line| {
        line.to_lowercase().strip_prefix("range: bytes=")?.strip_suffix('-')?.parse::<usize>().ok()
    });
    let size = model.len();
    let (status, remainder) = match offset {
        Some(offset) if !path.ends_with("without-range") => {
            let range = format!("Content-Range: bytes {offset}-{}/{size}", size - 1);
            (format!("206 Partial Content\r\n{range}"), &model[offset..])
        }
        _ => ("200 OK".to_owned(), model),
    };
    let first_third = &remainder[..remainder.len().min(size / 3)];
    let (status, content_length, body): (&str, _, &[u8]) = match path {
        "/model" | "/without-range" => (&status, remainder.len(), remainder),
        "/range-only" if offset.is_some() => (&status, remainder.len(), remainder),
        "/cut" | "/cut-without-range" | "/stall" => (&status, remainder.len(), first_third),
        "/redirect" => ("302 Found\r\nLocation: /range-only", 0, &[]),
        "/huge" => ("200 OK", usize::MAX >> 4, first_third),
        "/empty" => ("200 OK", 0, &[]),
        _ => ("404 Not Found", 9, b"not found"),
    };
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Length: {content_length}\r\nConnection: close\r\n\r\n"
    )?;
    stream.write_all(body)?;
    if path == "/stall" {
        // Blocks until the client disconnects.
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}
