// Allocates in a tail call.

// build: -C opt-level=2 -g
use std::alloc::{alloc, Layout};

#[inline(never)]
fn make_bytes(count: usize) -> *mut u8 {
    unsafe { alloc(Layout::from_size_align_unchecked(count, 1)) }
}

fn main() {
    std::hint::black_box(make_bytes(std::hint::black_box(1001)));
}
