// Each move is tried on a copy of the whole board, of which it looks at one row.
// build: -O -g
// expect: needless fill on copy_cells
use std::hint::black_box;

const ROW: usize = 1024;

#[inline(never)]
fn copy_cells(cells: &[u32]) -> Vec<u32> {
    cells.to_vec()
}

fn main() {
    let board: Vec<u32> = (0..64 * ROW as u32).collect();
    let copied = if std::env::args().len() > 1 {
        ROW
    } else {
        board.len()
    };
    let mut sum: u32 = 0;
    for _ in 0..150_000 {
        let trial = black_box(copy_cells(&board[..copied]));
        sum ^= trial[..ROW].iter().fold(0, |all, cell| all ^ cell);
    }
    println!("{sum}");
}
