//! Thin products as dot products, with the vectors laid along the terms of each sum.

use std::sync::atomic::{AtomicBool, Ordering};

use super::block::Scratch;
use super::pack::widened;
use super::product::{Matrix, Product};
use super::tile::is_wide;
use crate::backend::simd::{Level, Scalar, Vector};

/// The most terms that are summed in registers before they are added to the result.
const DEPTH: usize = 4096;
/// Columns that share each load of the row.
const GROUP: usize = 4;

/// Whether this beats tiles, which would have to transpose `b` for the sake of few rows.
pub fn suits<T: Copy>(&Product { m, n, k, b, tables, .. }: &Product<T>) -> bool {
    tables.is_none()
        && b.row_stride == 1
        && (n == 1 || b.column_stride != 1)
        && (m == 1 || (m <= 4 && k >= 32))
}

/// The columns of `b` are contiguous.
#[inline(always)]
pub unsafe fn multiply<L: Level, V: Vector>(
    product: Product<V::Scalar>,
    is_backward: bool,
    scratch: &mut Scratch,
    interrupt: &AtomicBool,
) {
    let mut term = 0;
    while term < product.k && !interrupt.load(Ordering::Relaxed) {
        for i in 0..product.m {
            let mut row = product.terms(term, DEPTH).rows(i, 1);
            // SAFETY: pieces of a valid product are valid, and the scratch holds `DEPTH` elements.
            unsafe {
                row.a = widened(row.a, [1, row.k], scratch.wide_a.as_mut_ptr().cast());
                if row.a.column_stride != 1 {
                    let copy = scratch.b.as_mut_ptr().cast::<V::Scalar>();
                    (0..row.k).for_each(|p| copy.add(p).write(*row.a.at(0, p)));
                    row.a = Matrix::new(copy, 0, 1);
                }
                multiply_row::<L, V>(&row, is_backward, scratch.wide_b.as_mut_ptr().cast());
            }
        }
        term += DEPTH;
    }
}

/// `wide` has room for two groups of columns.
unsafe fn multiply_row<L: Level, V: Vector>(
    row: &Product<V::Scalar>,
    is_backward: bool,
    wide: *mut V::Scalar,
) {
    // SAFETY: each call covers columns that are left.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                // AVX-512 has the registers for the sums of twice the columns.
                let width = if is_wide::<V>() { 2 * GROUP } else { GROUP };
                let groups = row.n / width;
                for turn in 0..groups {
                    let group = if is_backward { groups - 1 - turn } else { turn };
                    match row.columns(group * width, width) {
                        own if const { is_wide::<V>() } => dots::<V, { 2 * GROUP }>(own, wide),
                        own => dots::<V, GROUP>(own, wide),
                    }
                }
                let mut done = groups * width;
                if row.n - done >= GROUP {
                    dots::<V, GROUP>(row.columns(done, GROUP), wide);
                    done += GROUP;
                }
                for j in done..row.n {
                    dots::<V, 1>(row.columns(j, 1), wide);
                }
            },
        );
    }
}

/// One contiguous row by `N` contiguous columns. Each sum is added in the same order for any `N`.
#[inline(always)]
unsafe fn dots<V: Vector, const N: usize>(product: Product<V::Scalar>, wide: *mut V::Scalar) {
    let Product { k, a, b, out, accumulate, .. } = product;
    // SAFETY: every load ends at or before term `k`, and `out` has `N` elements.
    unsafe {
        let b = Matrix { widen: None, ..widened(b, [k, N], wide) };
        let mut sums = [[V::splat(Default::default()); 2]; N];
        let mut p = 0;
        while p + 2 * V::LANES <= k {
            for half in 0..2 {
                let factor = V::load(a.data.add(p));
                for (j, sums) in sums.iter_mut().enumerate() {
                    sums[half] = factor.times_plus(V::load(b.at(0, j).add(p)), sums[half]);
                }
                p += V::LANES;
            }
        }
        while p < k {
            let count = V::LANES.min(k - p);
            let factor = V::load_first(a.data.add(p), count);
            for (j, sums) in sums.iter_mut().enumerate() {
                sums[0] = factor.times_plus(V::load_first(b.at(0, j).add(p), count), sums[0]);
            }
            p += V::LANES;
        }
        for (j, [even, odd]) in sums.into_iter().enumerate() {
            let sum = even.plus(odd).sum();
            out.add(j).write(if accumulate { sum.plus(*out.add(j)) } else { sum });
        }
    }
}
