//! The Tokio peer. Usage: peer WORKLOAD THREADS | peer lateness THREADS YIELDERS
use std::time::Instant;

mod embedding;
mod workloads;

async fn run(args: Vec<String>) {
    if args[1] == "lateness" {
        return println!("{:.1}", embedding::lateness(args[3].parse().unwrap()).await);
    }
    let mut costs = Vec::new();
    for _ in 0..5 {
        let began = Instant::now();
        let ops = match args[1].as_str() {
            "spawn" => workloads::spawn().await,
            "yield" => workloads::yields().await,
            "pingpong" => workloads::pingpong().await,
            "queue" => workloads::queue().await,
            "skynet" => workloads::skynet().await,
            "batch" => workloads::batch().await,
            "cancel" => workloads::cancel().await,
            "submit" => embedding::submit().await,
            _ => std::process::exit(3),
        };
        costs.push(began.elapsed().as_nanos() as f64 / ops as f64);
    }
    costs.sort_by(f64::total_cmp);
    println!("{:.1}", costs[2]);
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    // One thread is faster without the I/O driver, and several are faster with it.
    let mut builder = match args[2].parse().unwrap() {
        1 => tokio::runtime::Builder::new_current_thread(),
        threads => {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(threads).enable_io();
            builder
        }
    };
    let runtime = builder.enable_time().build().unwrap();
    runtime.block_on(runtime.spawn(run(args))).unwrap();
}
