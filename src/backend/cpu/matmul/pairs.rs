//! Products of `bf16` matrices, on the instruction that takes two terms of each sum at once.
//!
//! It rounds as two fused multiplications and additions do, but takes subnormal numbers for zero.
//! Elements so small that a sum could be subnormal are left to the kernels that widen them.

use std::arch::x86_64::*;

use super::product::{Matrix, Product};
use super::tile::MOST_ROWS as ROWS;

const LANES: usize = 16;
const WIDTH: usize = 2 * LANES;
/// The most pairs of terms in a block.
pub const PAIRS: usize = 128;
/// The bits of `2 ** -56`. Any product of such numbers is a multiple of the least normal `f32`.
const LEAST: u32 = (127 - 56) << 7;

/// Only on AMD's processors, which alone have SSE4a, is it faster than those two.
pub fn is_available() -> bool {
    is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("sse4a")
}

/// Computes a block's first rows, passing each strip to `finish`, and says how many those were.
///
/// # Safety
/// The block is valid and of `bf16`s. `a` has room for [`PAIRS`] words for each row of a strip, and `b` for
/// as many for each column, in whole panels. The processor has AVX-512, and this [`is_available`].
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
pub unsafe fn multiply(
    block: &Product<f32>,
    [a, b]: [*mut u32; 2],
    finish: &dyn Fn(usize, usize),
) -> usize {
    let panels = || (0..block.n).step_by(WIDTH).map(|at| (at, b.wrapping_add(at * PAIRS)));
    // SAFETY: the parts are within the block, and the caller has the room.
    unsafe {
        for (column, panel) in panels() {
            let part = block.columns(column, WIDTH);
            if !pack::<WIDTH, 1, WIDTH>(part.b.transposed(), [part.n, part.k], panel) {
                return 0;
            }
        }
        for row in (0..block.m).step_by(ROWS) {
            let strip = block.rows(row, ROWS);
            if !pack::<ROWS, PAIRS, 1>(strip.a, [strip.m, strip.k], a) {
                return row;
            }
            panels().for_each(|(column, panel)| tile(&strip.columns(column, WIDTH), a, panel));
            finish(row, strip.m);
        }
    }
    block.m
}

/// Writes each two terms of `LINES` rows as one word, with the first above, and zeros for what the
/// matrix lacks. Rows are `LINE` words apart, and pairs `PAIR`. Says whether no element is too small.
#[inline(always)]
unsafe fn pack<const LINES: usize, const LINE: usize, const PAIR: usize>(
    matrix: Matrix<f32>,
    [lines, terms]: [usize; 2],
    to: *mut u32,
) -> bool {
    let (from, mut least) = (matrix.data.cast::<u16>(), u32::MAX);
    // SAFETY: the matrix has these elements, and `to` has room for their pairs.
    unsafe {
        let mut put = |line: usize, pair: usize, both: [u16; 2]| {
            let both = both.map(u32::from);
            least =
                both.iter().fold(least, |least, bits| least.min((bits & 0x7fff).wrapping_sub(1)));
            to.add(line * LINE + pair * PAIR).write(both[0] << 16 | both[1]);
        };
        let at = |line: usize, term: usize| matrix.at(line, term).cast::<u16>();
        if matrix.column_stride == 1 {
            for line in 0..lines {
                let own = from.offset(line as isize * matrix.row_stride);
                (0..terms / 2)
                    .for_each(|pair| put(line, pair, [*own.add(2 * pair), *own.add(2 * pair + 1)]));
            }
        } else {
            for pair in 0..terms / 2 {
                let [first, second] = [at(0, 2 * pair), at(0, 2 * pair + 1)];
                (0..lines).for_each(|line| put(line, pair, [*first.add(line), *second.add(line)]));
            }
        }
        if terms % 2 == 1 {
            (0..lines).for_each(|line| put(line, terms / 2, [*at(line, terms - 1), 0]));
        }
        for line in lines..LINES {
            (0..terms.div_ceil(2)).for_each(|pair| put(line, pair, [0; 2]));
        }
    }
    least >= LEAST - 1
}

/// A part of at most a strip and a panel, from their packings.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512bf16")]
unsafe fn tile(part: &Product<f32>, a: *const u32, b: *const u32) {
    use std::mem::transmute;
    let mut sums = [[_mm512_setzero_ps(); 2]; ROWS];
    // SAFETY: the packings are whole, any bits are `bf16`s, and lanes beyond the part are masked off.
    unsafe {
        for pair in 0..part.k.div_ceil(2) {
            let terms = b.add(pair * WIDTH).cast::<[__m512bh; 2]>().read_unaligned();
            for (row, sums) in sums.iter_mut().enumerate() {
                let factor = _mm512_set1_epi32(*a.add(row * PAIRS + pair) as i32);
                let factor = transmute::<__m512i, __m512bh>(factor);
                *sums = [
                    _mm512_dpbf16_ps(sums[0], factor, terms[0]),
                    _mm512_dpbf16_ps(sums[1], factor, terms[1]),
                ];
            }
        }
        let columns = u32::MAX >> (WIDTH - part.n);
        for (row, sums) in std::hint::black_box(sums).into_iter().enumerate().take(part.m) {
            for (at, mut sum) in sums.into_iter().enumerate() {
                let to = part.out.wrapping_add(row * part.out_stride + at * LANES);
                let mask = (columns >> (at * LANES)) as u16;
                if part.accumulate {
                    sum = _mm512_add_ps(sum, _mm512_maskz_loadu_ps(mask, to));
                }
                _mm512_mask_storeu_ps(to, mask, sum);
            }
        }
    }
}
