//! The scheduling workloads of docs/performance.md. Each returns its count of operations.
use std::future::Future;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::task::{yield_now, JoinHandle};
use tokio::time::{sleep, timeout};

async fn total(tasks: Vec<JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

fn many<F: Future<Output = u64> + Send + 'static>(n: u64, f: impl Fn(u64) -> F) -> Vec<JoinHandle<u64>> {
    (0..n).map(|i| tokio::spawn(f(i))).collect()
}

pub async fn spawn() -> u64 {
    for _ in 0..1000 {
        assert_eq!(total(many(1000, |_| async { 1 })).await, 1000);
    }
    1_000_000
}

pub async fn yields() -> u64 {
    total(many(100, |_| async {
        for _ in 0..20_000 {
            yield_now().await;
        }
        20_000
    }))
    .await
}

pub async fn pingpong() -> u64 {
    let (ping, mut pinged) = tokio::sync::mpsc::channel::<u64>(1);
    let (pong, mut ponged) = tokio::sync::mpsc::channel::<u64>(1);
    tokio::spawn(async move {
        while let Some(v) = pinged.recv().await {
            pong.send(v + 1).await.unwrap();
        }
    });
    let mut v = 0;
    for _ in 0..500_000 {
        ping.send(v).await.unwrap();
        v = ponged.recv().await.unwrap();
    }
    assert_eq!(v, 500_000);
    v
}

pub async fn queue() -> u64 {
    const EACH: u64 = 1_000_000;
    let (tx, rx) = async_channel::bounded::<u64>(1024);
    let tasks = many(8, |t| {
        let (tx, rx) = (tx.clone(), rx.clone());
        async move {
            let mut sum = 0;
            for i in 0..EACH {
                if t % 2 == 0 {
                    tx.send(i).await.unwrap();
                } else {
                    sum += rx.recv().await.unwrap();
                }
            }
            sum
        }
    });
    assert_eq!(total(tasks).await, 4 * EACH * (EACH - 1) / 2);
    4 * EACH
}

fn subtree(first: u64, size: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move {
        if size == 1 {
            return first;
        }
        total(many(10, |i| subtree(first + i * size / 10, size / 10))).await
    })
}

pub async fn skynet() -> u64 {
    assert_eq!(subtree(0, 1_000_000).await, 499_999_500_000);
    1_111_111
}

pub async fn batch() -> u64 {
    const COUNT: u64 = 1_000_000;
    let whole = async {
        let (tx, rx) = async_channel::bounded::<u64>(64);
        let workers = many(64, |_| {
            let rx = rx.clone();
            async move {
                let mut sum = 0;
                while let Ok(item) = rx.recv().await {
                    if timeout(Duration::from_secs(1), yield_now()).await.is_ok() {
                        sum += item;
                    }
                }
                sum
            }
        });
        for i in 0..COUNT {
            tx.send(i).await.unwrap();
        }
        tx.close();
        total(workers).await
    };
    assert_eq!(timeout(Duration::from_secs(60), whole).await.unwrap(), COUNT * (COUNT - 1) / 2);
    COUNT
}

pub async fn cancel() -> u64 {
    static ASLEEP: AtomicU64 = AtomicU64::new(0);
    for _ in 0..20 {
        ASLEEP.store(0, Relaxed);
        let tasks = many(10_000, |_| async {
            ASLEEP.fetch_add(1, Relaxed);
            sleep(Duration::from_secs(3600)).await;
            0
        });
        while ASLEEP.load(Relaxed) < 10_000 {
            yield_now().await;
        }
        tasks.iter().for_each(JoinHandle::abort);
        for task in tasks {
            assert!(task.await.unwrap_err().is_cancelled());
        }
    }
    200_000
}
