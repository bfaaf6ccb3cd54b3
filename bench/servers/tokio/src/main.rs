//! The server workloads of ../README.md on Tokio.
use std::future::{poll_fn, Future};
use std::io::{ErrorKind, Result};
use std::os::unix::io::OwnedFd;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::pin;
use tokio::runtime::Builder;
use tokio::time::{sleep, Sleep};

const INPUT_SIZE: usize = 4096;
const IDLE_LIMIT: Duration = Duration::from_secs(30);
const ECHO_PAIRS: u32 = 1000;
const ECHO_TRIPS: u8 = 100;
const ECHO_SIZE: usize = 64;

/// Accepted sockets inherit TCP_NODELAY, which Tokio can only set through a stream.
fn listen() -> Result<TcpListener> {
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let as_stream = std::net::TcpStream::from(OwnedFd::from(socket.listen(4096)?.into_std()?));
    as_stream.set_nodelay(true)?;
    TcpListener::from_std(OwnedFd::from(as_stream).into())
}

/// Moving one timer is cheaper than a `timeout` for each call.
async fn before<T>(mut idle: Pin<&mut Sleep>, work: impl Future<Output = Result<T>>) -> Result<T> {
    pin!(work);
    poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Pending => idle
            .as_mut()
            .poll(context)
            .map(|()| Err(ErrorKind::TimedOut.into())),
        ready => ready,
    })
    .await
}

async fn answer(
    mut stream: TcpStream,
    replies: &[u8],
    reply_size: usize,
    once: bool,
) -> Result<()> {
    let mut input = Vec::with_capacity(INPUT_SIZE);
    let mut recent = 0u32;
    let idle = sleep(IDLE_LIMIT);
    pin!(idle);
    while before(idle.as_mut(), stream.read_buf(&mut input)).await? > 0 {
        let mut requests = 0;
        for byte in input.drain(..) {
            recent = recent << 8 | u32::from(byte);
            requests += usize::from(recent == 0x0d0a0d0a);
        }
        before(
            idle.as_mut(),
            stream.write_all(&replies[..requests * reply_size]),
        )
        .await?;
        if once && requests > 0 {
            break;
        }
        idle.as_mut().reset((Instant::now() + IDLE_LIMIT).into());
    }
    Ok(())
}

async fn serve(header: &str) -> Result<()> {
    let reply = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: 13\r\nContent-Type: text/plain\r\n{header}\r\nHello, World!"
    );
    let replies: &[u8] = reply.repeat(INPUT_SIZE / 2).into_bytes().leak();
    let listener = listen()?;
    println!("{}", listener.local_addr()?.port());
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(answer(stream, replies, reply.len(), !header.is_empty()));
    }
}

async fn echo_server(mut stream: TcpStream) -> Result<()> {
    let mut input = Vec::with_capacity(INPUT_SIZE);
    while stream.read_buf(&mut input).await? > 0 {
        stream.write_all(&input).await?;
        input.clear();
    }
    Ok(())
}

async fn echo_client(mut stream: TcpStream) -> Result<()> {
    // A read that leaves room tells Tokio that the socket is drained, which saves it another.
    let mut received = Vec::with_capacity(2 * ECHO_SIZE);
    for trip in 0..ECHO_TRIPS {
        stream.write_all(&[trip; ECHO_SIZE]).await?;
        while received.len() < ECHO_SIZE {
            assert!(stream.read_buf(&mut received).await? > 0);
        }
        assert_eq!(received, [trip; ECHO_SIZE]);
        received.clear();
    }
    Ok(())
}

async fn echo() -> Result<()> {
    let listener = listen()?;
    let mut pairs = Vec::new();
    for _ in 0..ECHO_PAIRS {
        let client = TcpStream::connect(listener.local_addr()?).await?;
        client.set_nodelay(true)?;
        pairs.push((client, listener.accept().await?.0));
    }
    let began = Instant::now();
    let mut tasks = Vec::new();
    for (client, server) in pairs {
        tasks.push(tokio::spawn(echo_server(server)));
        tasks.push(tokio::spawn(echo_client(client)));
    }
    for task in tasks {
        task.await??;
    }
    let trips = f64::from(ECHO_PAIRS) * f64::from(ECHO_TRIPS);
    println!("{:.1}", began.elapsed().as_nanos() as f64 / trips);
    Ok(())
}

async fn run(workload: String) -> Result<()> {
    match workload.as_str() {
        "http" => serve("").await,
        "http-close" => serve("Connection: close\r\n").await,
        "echo" => echo().await,
        _ => panic!("unknown workload {workload}"),
    }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut argument = || arguments.next().expect("usage: WORKLOAD THREADS");
    let (workload, threads) = (argument(), argument().parse().expect("THREADS is a number"));
    let runtime = match threads {
        1 => Builder::new_current_thread().enable_all().build()?,
        _ => Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()?,
    };
    runtime.block_on(runtime.spawn(run(workload)))?
}
