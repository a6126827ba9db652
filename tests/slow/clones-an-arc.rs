// Each call gets its own clone of an Arc. Built without debug information, so no name tells that.
// build: -O
// expect: reference count on make_limits
use std::hint::black_box;
use std::sync::Arc;

#[inline(never)]
fn make_limits() -> Arc<[u64; 4]> {
    Arc::new(black_box([3; 4]))
}

#[inline(never)]
fn owned(limits: Arc<[u64; 4]>, row: u64) -> u64 {
    limits[1] ^ row
}

#[inline(never)]
fn borrowed(limits: &[u64; 4], row: u64) -> u64 {
    limits[1] ^ row
}

fn main() {
    let fixed = std::env::args().len() > 1;
    let limits = make_limits();
    let mut sum: u64 = 0;
    for row in 0..100_000_000 {
        sum ^= if fixed {
            borrowed(black_box(&limits), row)
        } else {
            owned(Arc::clone(&limits), row)
        };
    }
    println!("{sum}");
}
