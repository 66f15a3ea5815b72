//! The innermost loop: a few rows by a few vectors of the result, held in registers.

use super::product::Product;
use crate::backend::simd::{Level, Vector};

/// Twelve sums, two vectors of `b` and one of `a` fill all but one of AVX2's registers.
pub const ROWS: usize = 6;
pub const VECTORS: usize = 2;

/// AVX-512 has twice the registers.
pub const MOST_ROWS: usize = 2 * ROWS;
/// Rows that are gathered take a general register each.
const WIDE_GATHERED_ROWS: usize = 8;

pub const fn is_wide<V: Vector>() -> bool {
    V::LANES * size_of::<V::Scalar>() == 64
}

pub const fn full_rows<V: Vector>() -> usize {
    if is_wide::<V>() { MOST_ROWS } else { ROWS }
}

/// The rows of the next strip, when `left` remain. The last two strips are near in height, since
/// a strip of very few rows waits on its own sums.
#[inline(always)]
pub fn height<V: Vector>(left: usize, gathers: bool) -> usize {
    let full = full_rows::<V>();
    match left {
        WIDE_GATHERED_ROWS.. if gathers && is_wide::<V>() => WIDE_GATHERED_ROWS,
        _ if left == full || left > full + 4 => full,
        8 | 13.. if is_wide::<V>() => 8,
        ..=ROWS => left,
        _ => left.div_ceil(2),
    }
}

/// A lone row needs this many sums to hide the latency of adding to them.
const LONE_ROW_VECTORS: usize = 8;

/// Memory that is wanted soon: each term of each tile asks for `step` more bytes of it.
#[derive(Clone, Copy)]
pub struct Prefetch {
    pub at: *const u8,
    pub step: usize,
}

impl Prefetch {
    #[inline(always)]
    fn advance(&mut self) {
        #[cfg(target_arch = "x86_64")]
        #[allow(unused_unsafe)]
        // SAFETY: a prefetch reads nothing, so any address will do.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(self.at.cast());
        }
        self.at = self.at.wrapping_add(self.step);
    }
}

/// Computes a strip of a [`height`], with no half floats. `b` is read as panels of [`VECTORS`]
/// vectors' width, whose rows are contiguous, and which start `panel_stride` elements apart.
#[inline(always)]
pub unsafe fn strip<L: Level, V: Vector>(
    product: &Product<V::Scalar>,
    panel_stride: usize,
    prefetch: Option<&mut Prefetch>,
) {
    let of = match (product.m, product.tables.is_some()) {
        (8, true) if const { is_wide::<V>() } => strip_of::<L, V, WIDE_GATHERED_ROWS, true>,
        (..=4, true) => strip_of::<L, V, 4, true>,
        (5, true) => strip_of::<L, V, 5, true>,
        (_, true) => strip_of::<L, V, ROWS, true>,
        (8, _) if const { is_wide::<V>() } => strip_of::<L, V, 8, false>,
        (MOST_ROWS, _) if const { is_wide::<V>() } => strip_of::<L, V, MOST_ROWS, false>,
        (1, _) => strip_of::<L, V, 1, false>,
        (2, _) => strip_of::<L, V, 2, false>,
        (3, _) => strip_of::<L, V, 3, false>,
        (4, _) => strip_of::<L, V, 4, false>,
        (5, _) => strip_of::<L, V, 5, false>,
        _ => strip_of::<L, V, ROWS, false>,
    };
    // SAFETY: the product is valid, and has the number of rows that was chosen, or gathers fewer.
    unsafe { of(product, panel_stride, prefetch) }
}

unsafe fn strip_of<L: Level, V: Vector, const M: usize, const GATHERS: bool>(
    product: &Product<V::Scalar>,
    panel_stride: usize,
    prefetch: Option<&mut Prefetch>,
) {
    let width = VECTORS * V::LANES;
    // SAFETY: each tile covers columns that are left, and a ragged one covers just those.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                let (mut b, mut out, mut left) = (product.b.data, product.out, product.n);
                while M == 1 && panel_stride == width && left >= LONE_ROW_VECTORS * V::LANES {
                    tile::<V, M, LONE_ROW_VECTORS, false, GATHERS>(product, b, out, V::LANES, None);
                    let done = LONE_ROW_VECTORS * V::LANES;
                    (b, out, left) = (b.add(done), out.add(done), left - done);
                }
                if let Some(prefetch) = prefetch.filter(|_| M >= 4) {
                    let mut own = *prefetch;
                    while left >= width {
                        tile::<V, M, VECTORS, false, GATHERS>(
                            product,
                            b,
                            out,
                            V::LANES,
                            Some(&mut own),
                        );
                        (b, out, left) =
                            (b.wrapping_add(panel_stride), out.add(width), left - width);
                    }
                    *prefetch = own;
                }
                while left >= width {
                    tile::<V, M, VECTORS, false, GATHERS>(product, b, out, V::LANES, None);
                    (b, out, left) = (b.wrapping_add(panel_stride), out.add(width), left - width);
                }
                if left > V::LANES {
                    tile::<V, M, VECTORS, true, GATHERS>(product, b, out, left - V::LANES, None);
                } else if left > 0 {
                    tile::<V, M, 1, true, GATHERS>(product, b, out, left, None);
                }
            },
        );
    }
}

/// A loop over `M` rows that is always unrolled. Otherwise their sums would not stay in registers.
macro_rules! each_row {
    ($i:ident in $M:ident => $body:block) => {
        each_row!($i, $M, $body, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($i:ident, $M:ident, $body:block, $($row:literal)*) => {$(
        if const { $row < $M } {
            let $i = $row % $M;
            $body
        }
    )*};
}

/// Computes `M` rows by `N` vectors at `out`, from the columns at `b`. If the tile is `RAGGED`,
/// its last vector has only `last` lanes. If it `GATHERS`, `a` is read through its tables, and
/// rows that it lacks repeat its last.
#[inline(always)]
unsafe fn tile<
    V: Vector,
    const M: usize,
    const N: usize,
    const RAGGED: bool,
    const GATHERS: bool,
>(
    product: &Product<V::Scalar>,
    mut b: *const V::Scalar,
    out: *mut V::Scalar,
    last: usize,
    mut prefetch: Option<&mut Prefetch>,
) {
    let Product { m, k, a, out_stride, accumulate, .. } = *product;
    let [row_table, column_table] = product.tables.unwrap_or([std::ptr::null(); 2]);
    let b_stride = product.b.row_stride;
    // SAFETY: the tile lies within the valid product, and lanes beyond it are masked off.
    unsafe {
        let zero = V::splat(Default::default());
        let mut sums = [[zero; N]; M];
        let mut starts = [a.data; M];
        if GATHERS {
            each_row!(i in M => { starts[i] = a.data.wrapping_offset(*row_table.add(i.min(m - 1))) });
        }
        // A compiler that saw through these would reach each row by adding to the one before.
        let mut offsets: [isize; ROWS] =
            std::array::from_fn(|i| i as isize * a.row_stride * size_of::<V::Scalar>() as isize);
        let mut halves = [a.data, a.data.wrapping_offset(ROWS as isize * a.row_stride)];
        if M > ROWS && !GATHERS {
            (offsets, halves) = std::hint::black_box((offsets, halves));
        }
        for p in 0..k {
            let column = if GATHERS { *column_table.add(p) } else { 0 };
            if let Some(prefetch) = &mut prefetch {
                prefetch.advance();
            }
            let mut row = [zero; N];
            for (j, vector) in row.iter_mut().enumerate() {
                *vector = load(b.add(j * V::LANES), RAGGED && j == N - 1, last);
            }
            each_row!(i in M => {
                let factor = V::splat(if GATHERS {
                    *starts[i].wrapping_offset(column)
                } else {
                    *halves[i / ROWS].wrapping_byte_offset(offsets[i % ROWS])
                });
                for j in 0..N {
                    sums[i][j] = factor.times_plus(row[j], sums[i][j]);
                }
            });
            halves = halves.map(|half| half.wrapping_offset(a.column_stride));
            b = b.wrapping_offset(b_stride);
        }
        each_row!(i in M => {
            if !GATHERS || i < m {
                for (j, &sum) in sums[i].iter().enumerate() {
                    let (to, ragged) = (out.add(i * out_stride + j * V::LANES), RAGGED && j == N - 1);
                    let sum = if accumulate { sum.plus(load(to, ragged, last)) } else { sum };
                    if ragged { sum.store_first(to, last) } else { sum.store(to) }
                }
            }
        });
    }
}

#[inline(always)]
unsafe fn load<V: Vector>(from: *const V::Scalar, ragged: bool, count: usize) -> V {
    // SAFETY: `from` covers a vector, or `count` lanes if it is ragged.
    unsafe { if ragged { V::load_first(from, count) } else { V::load(from) } }
}
