//! A keep-alive HTTP server with a fixed reply.
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 13\r\nContent-Type: text/plain\r\n\r\nHello, World!";

async fn answer(mut conn: TcpStream) -> Option<()> {
    let (mut input, mut held, mut output) = (vec![0; 4096], 0, Vec::new());
    let limit = Duration::from_secs(30);
    conn.set_nodelay(true).ok()?;
    loop {
        let n = timeout(limit, conn.read(&mut input[held..])).await.ok()?.ok().filter(|&n| n > 0)?;
        let (mut from, end) = (0, held + n);
        output.clear();
        while let Some(at) = input[from..end].windows(4).position(|w| w == b"\r\n\r\n") {
            output.extend_from_slice(REPLY);
            from += at + 4;
        }
        input.copy_within(from..end, 0);
        held = end - from;
        timeout(limit, conn.write_all(&output)).await.ok()?.ok()?;
    }
}

pub async fn serve(port: &str) {
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap();
    loop {
        tokio::spawn(answer(listener.accept().await.unwrap().0));
    }
}
