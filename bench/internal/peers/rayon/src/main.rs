//! The Rayon contestant. Arguments: WORKLOAD SIZE WORKERS SETTING CONTESTANT.
//! Each line of input asks for one round.

mod uts;

use rayon::prelude::*;
use std::hint::black_box;
use std::time::Instant;

fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

/// Sums `count` sibling subtrees of `size` leaves each, of which the first starts at `first`.
fn skynet(first: u64, size: u64, count: u64) -> u64 {
    match (count, size) {
        (1, 1) => first,
        (1, _) => skynet(first, size / 10, 10),
        _ => {
            let half = count / 2;
            let (a, b) = rayon::join(
                || skynet(first, size, half),
                || skynet(first + half * size, size, count - half),
            );
            a + b
        }
    }
}

/// The attacked squares of the next row. Columns beyond the board count as taken.
#[derive(Clone, Copy)]
struct Board {
    columns: u32,
    left: u32,
    right: u32,
}

/// Counts the solutions that have a queen on one of the squares in `open`.
fn queens(b: Board, open: u32) -> u64 {
    let rest = open & (open - 1);
    if rest != 0 {
        let (x, y) = rayon::join(|| queens(b, open ^ rest), || queens(b, rest));
        return x + y;
    }
    let b = Board { columns: b.columns | open, left: (b.left | open) << 1, right: (b.right | open) >> 1 };
    match !(b.columns | b.left | b.right) {
        0 => u64::from(b.columns == u32::MAX),
        open => queens(b, open),
    }
}

/// SplitMix64's output function.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(1).wrapping_mul(0x9e3779b97f4a7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d049bb133111eb);
    x ^ (x >> 31)
}

fn cpu_nanos() -> i64 {
    let mut ts = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: ts is a valid timespec to write to.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut ts) }, 0);
    ts.tv_sec as i64 * 1_000_000_000 + ts.tv_nsec as i64
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let workload = args[1].as_str();
    let serial = args[5].starts_with("serial");
    let size: u64 = args[2].parse().expect("SIZE");
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(args[3].parse().expect("WORKERS"))
        .stack_size(64 << 20) // UTS T3 is deep
        .build()
        .expect("thread pool");

    let sorting = workload == "sort/uint64";
    let input: Vec<u64> = if sorting { (0..size).map(mix).collect() } else { Vec::new() };
    let mut keys = input.clone();

    for _ in std::io::stdin().lines() {
        keys.copy_from_slice(&input);
        let size = black_box(size);
        let (cpu, start) = (cpu_nanos(), Instant::now());
        let mut answer = pool.install(|| match workload {
            "fib" => fib(size),
            "skynet" => skynet(0, size, 1),
            "queens" => queens(Board { columns: u32::MAX << size, left: 0, right: 0 }, (1 << size) - 1),
            "uts/t1" => uts::search(&uts::Tree::t1(size as u32), serial),
            "uts/t3" => uts::search(&uts::Tree::t3(size as u32), serial),
            "sort/uint64" => {
                keys.par_sort_unstable();
                0
            }
            _ => panic!("unknown workload {workload}"),
        });
        let (time, cpu) = (start.elapsed().as_nanos(), cpu_nanos() - cpu);
        if sorting && keys.windows(2).all(|w| w[0] <= w[1]) {
            answer = keys.iter().fold(0, |sum, &k| mix(k).wrapping_add(sum));
        }
        println!(r#"{{"answer":{answer},"values":{{"time":{time},"CPU":{cpu}}}}}"#);
    }
}
