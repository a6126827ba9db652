// Reads one field of Item through each kind of container.
// build: -O -g
use std::collections::VecDeque;
use std::mem::MaybeUninit;

const COUNT: usize = 1 << 15;
const READS: usize = 6_000_000;

#[derive(Clone, Copy, Default)]
struct Item {
    in_slice: u64,
    in_iterator: u64,
    in_member: u64,
    in_box: u64,
    in_deque: u64,
    in_rows: u64,
    in_option: u64,
    in_uninit: u64,
}

struct World {
    items: Vec<Item>,
    boxed: Box<[Item]>,
    deque: VecDeque<Item>,
    rows: Vec<Vec<Item>>,
    optional: Option<Box<[Item; COUNT]>>,
    uninit: Vec<MaybeUninit<Item>>,
}

fn hidden<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

macro_rules! reader {
    ($name:ident($from:ident: $kind:ty, $index:ident) $read:expr) => {
        #[inline(never)]
        fn $name($from: $kind) -> u64 {
            let mut x = 1u64;
            for _ in 0..READS {
                let $index = (x >> 32) as usize % COUNT;
                x = x.wrapping_mul(6364136223846793005).wrapping_add($read | 1);
            }
            x
        }
    };
}

reader!(slice(items: &[Item], i) items[i].in_slice);
reader!(member(world: &World, i) world.items[i].in_member);
reader!(boxed(world: &World, i) world.boxed[i].in_box);
reader!(deque(world: &World, i) world.deque[i].in_deque);
reader!(rows(world: &World, i) world.rows[i % 2][i].in_rows);
reader!(optional(world: &World, i) world.optional.as_ref().unwrap()[i].in_option);
reader!(uninit(world: &World, i) unsafe { world.uninit[i].assume_init_ref().in_uninit });

#[inline(never)]
fn iterate(items: &Vec<Item>) -> u64 {
    items.iter().fold(0, |sum: u64, item| sum.rotate_left(1) ^ item.in_iterator)
}

fn main() {
    let items = vec![Item::default(); COUNT];
    let world = World {
        items: items.clone(),
        boxed: items.clone().into(),
        deque: items.clone().into(),
        rows: vec![items.clone(); 2],
        optional: std::convert::TryFrom::try_from(items.clone().into_boxed_slice()).ok(),
        uninit: items.iter().copied().map(MaybeUninit::new).collect(),
    };
    let mut sum = slice(hidden(&items[..]));
    // Through pointers, or the compiler passes the members instead, and describes none of them.
    for read in [member, boxed, deque, rows, optional, uninit] {
        sum ^= hidden(read as fn(&World) -> u64)(&world);
    }
    for _ in 0..3000 {
        sum ^= iterate(hidden(&items));
    }
    println!("{}", sum);
}
