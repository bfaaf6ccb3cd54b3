//! Timer lateness, and work handed in from a plain thread.
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tokio::task::yield_now;
use tokio::time::sleep;

/// Returns the 99th percentile of how late a 1 ms sleep ends, in microseconds.
pub async fn lateness(yielders: usize) -> f64 {
    const SLEEPS: usize = 500;
    static DONE: AtomicBool = AtomicBool::new(false);
    for _ in 0..yielders {
        tokio::spawn(async {
            while !DONE.load(Relaxed) {
                yield_now().await;
            }
        });
    }
    let (nap, mut late) = (Duration::from_millis(1), Vec::new());
    for _ in 0..SLEEPS {
        let began = Instant::now();
        sleep(nap).await;
        late.push(began.elapsed() - nap);
    }
    DONE.store(true, Relaxed);
    late.sort();
    late[SLEEPS * 99 / 100].as_secs_f64() * 1e6
}

/// Hands in tasks from a plain thread, which then waits until all have run.
pub async fn submit() -> u64 {
    const TASKS: u64 = 200_000;
    static RAN: AtomicU64 = AtomicU64::new(0);
    RAN.store(0, Relaxed);
    let runtime = Handle::current();
    let outsider = tokio::task::spawn_blocking(move || {
        for _ in 0..TASKS {
            runtime.spawn(async {
                RAN.fetch_add(1, Relaxed);
            });
        }
        while RAN.load(Relaxed) < TASKS {
            std::thread::sleep(Duration::from_micros(50));
        }
    });
    outsider.await.unwrap();
    TASKS
}
