//! Copying parts of operands into the layouts that tiles read fastest.

use super::product::{Matrix, Product};
use super::tile::VECTORS;
use crate::backend::simd::{Level, Vector, transpose, transposed_block};

/// Copies `k` columns of `M` rows, so that each column is contiguous.
pub unsafe fn pack_a<T: Copy, const M: usize>(
    a: Matrix<T>,
    k: usize,
    to: *mut [T; M],
) -> Matrix<T> {
    for p in 0..k {
        // SAFETY: `a` has `M` rows and `k` columns, and `to` has room for them.
        unsafe {
            to.add(p).write(match a.row_stride {
                1 => a.at(0, p).cast::<[T; M]>().read(),
                _ => std::array::from_fn(|i| *a.at(i, p)),
            });
        }
    }
    Matrix::new(to.cast(), 1, M as isize)
}

/// The first of the contiguous panels at `data`, each of a tile's width.
#[inline(always)]
pub fn panels<V: Vector>(data: *const V::Scalar) -> Matrix<V::Scalar> {
    Matrix::new(data, (VECTORS * V::LANES) as isize, 1)
}

/// Copies `b`, which holds no half floats, into [`panels`].
pub unsafe fn pack_b<L: Level, V: Vector>(product: &Product<V::Scalar>, to: *mut V::Scalar) {
    /// Columns that are read side by side. More would evict each other at some strides.
    const GROUP: usize = 4;
    let Product { n, k, b, b_table, .. } = *product;
    // SAFETY: `b` has `k` rows and `n` columns, and `to` has room for them in whole panels.
    unsafe {
        L::enter(
            #[inline(always)]
            move || {
                let width = VECTORS * V::LANES;
                let place = |p: usize, j: usize| to.add((j / width * k + p) * width + j % width);
                let row = |p: usize| match b_table {
                    Some(table) => b.data.wrapping_offset(*table.add(p)),
                    None => b.data.wrapping_offset(p as isize * b.row_stride),
                };
                let at = |p: usize, j: usize| row(p).wrapping_offset(j as isize * b.column_stride);
                let [lines, length] = transposed_block::<V>();
                let mut done = 0;
                if b.column_stride == 1 {
                    done = n - n % V::LANES;
                    for p in 0..k {
                        let (from, to) = (row(p), place(p, 0));
                        for panel in 0..n / width {
                            for j in (0..VECTORS).map(|vector| vector * V::LANES) {
                                V::load(from.add(panel * width + j))
                                    .store(to.add(panel * k * width + j));
                            }
                        }
                        if n % width >= V::LANES {
                            V::load(from.add(done - V::LANES)).store(place(p, done - V::LANES));
                        }
                    }
                }
                while b.row_stride == 1 && width >= lines && done % lines == 0 && done + lines <= n
                {
                    let (from, to) = (at(0, done), place(0, done));
                    for p in (0..k / length).map(|block| block * length) {
                        transpose::<V>(from.add(p), b.column_stride, to.add(p * width), width);
                    }
                    for p in k - k % length..k {
                        (done..done + lines).for_each(|j| place(p, j).write(*at(p, j)));
                    }
                    done += lines;
                }
                while width.is_multiple_of(GROUP) && done.is_multiple_of(GROUP) && done + GROUP <= n
                {
                    let to = place(0, done);
                    for p in 0..k {
                        let group: [_; GROUP] = std::array::from_fn(|j| *at(p, done + j));
                        to.add(p * width).cast::<[V::Scalar; GROUP]>().write(group);
                    }
                    done += GROUP;
                }
                for j in done..n {
                    for p in 0..k {
                        place(p, j).write(*at(p, j));
                    }
                }
            },
        );
    }
}

/// A matrix of half floats as a dense copy at `to`, and any other as it is.
///
/// # Safety
/// It has these rows and columns, and `to` has room for them.
#[inline(always)]
pub unsafe fn widened<T>(matrix: Matrix<T>, [rows, columns]: [usize; 2], to: *mut T) -> Matrix<T> {
    let Some((_, widen)) = matrix.widen else { return matrix };
    let by_rows = matrix.column_stride == 1 && (columns > 1 || matrix.row_stride != 1);
    let (lines, [count, length]) =
        if by_rows { (matrix, [rows, columns]) } else { (matrix.transposed(), [columns, rows]) };
    for line in 0..count {
        let from = lines.at(line, 0).cast();
        // SAFETY: half floats have a stride of one along one axis, which is that of the lines.
        unsafe { widen(length, to.add(line * length).cast(), from, from, from) }
    }
    let dense = Matrix::new(to.cast_const(), length as isize, 1);
    if by_rows { dense } else { dense.transposed() }
}
