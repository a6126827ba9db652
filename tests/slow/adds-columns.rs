// Column sums of a row-major table. The compiler unrolls the loop, which must not change the stride.
// build: -O -g
// expect: large stride on make_table
use std::hint::black_box;

const ROWS: usize = 16000;
const COLUMNS: usize = 400;

#[inline(never)]
fn make_table() -> Vec<[f64; COLUMNS]> {
    black_box(vec![[1.5; COLUMNS]; ROWS])
}

fn main() {
    let fixed = std::env::args().len() > 1;
    let table = make_table();
    let mut sums = [0.0; COLUMNS];
    for _ in 0..30 {
        if fixed {
            for row in black_box(&table) {
                sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
            }
        } else {
            for (column, sum) in sums.iter_mut().enumerate() {
                *sum += black_box(&table).iter().map(|row| row[column]).sum::<f64>();
            }
        }
    }
    println!("{}", sums[7]);
}
