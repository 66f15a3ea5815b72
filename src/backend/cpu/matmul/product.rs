//! Matrices as pointers and strides, and the pieces that a product is cut into.

use crate::array::DType;
use crate::backend::simd::Lanes;

/// An operand. Its strides count elements, and may be zero or negative.
#[derive(Clone, Copy)]
pub struct Matrix<T = u8> {
    pub data: *const T,
    pub row_stride: isize,
    pub column_stride: isize,
    /// If its elements are half floats: their dtype, and the loop that makes `f32`s of them. One stride is then 1.
    pub widen: Option<(DType, Lanes)>,
}

impl<T> Matrix<T> {
    #[inline(always)]
    pub fn new(data: *const T, row_stride: isize, column_stride: isize) -> Self {
        Self { data, row_stride, column_stride, widen: None }
    }

    pub(super) fn cast<U>(self) -> Matrix<U> {
        let Self { data, row_stride, column_stride, widen } = self;
        Matrix { data: data.cast(), row_stride, column_stride, widen }
    }

    #[inline(always)]
    fn moved(&self, elements: isize) -> *const T {
        let bytes = if self.widen.is_some() { size_of::<u16>() } else { size_of::<T>() };
        self.data.wrapping_byte_offset(elements * bytes as isize)
    }

    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> *const T {
        self.moved(row as isize * self.row_stride + column as isize * self.column_stride)
    }

    /// The part whose first element is at `row` and `column`.
    #[inline(always)]
    pub(super) fn starting_at(self, row: usize, column: usize) -> Self {
        Self { data: self.at(row, column), ..self }
    }

    #[inline(always)]
    pub(super) fn offset(self, elements: isize) -> Self {
        Self { data: self.moved(elements), ..self }
    }

    pub(super) fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }
}

/// A `b` that was packed whole: one block of terms after another, each as a row of panels.
#[derive(Clone, Copy)]
pub struct Packed<T> {
    pub data: *const T,
    /// The columns of the whole, rounded up to panels.
    pub width: usize,
    /// The first column of this piece, at which a panel starts.
    pub column: usize,
}

impl<T> Packed<T> {
    /// The panel at this column of the piece, in the block of `depth` terms from `term` on.
    #[inline(always)]
    pub(super) fn at(&self, term: usize, depth: usize, column: usize) -> *const T {
        self.data.wrapping_add(term * self.width + (self.column + column) * depth)
    }
}

/// `out[m, n] = a[m, k] @ b[k, n]`, with no length 0: a product, or a piece of one.
///
/// It is valid when those elements of `a` and `b` may be read, and those of `out` may be written
/// and are used by nothing else. The functions that compute one are unsafe because they need it
/// to be valid, and need the processor to have the instruction set that they are compiled for.
#[derive(Clone, Copy)]
pub struct Product<T> {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Matrix<T>,
    pub b: Matrix<T>,
    /// If `a` has no strides: the offset of each of its rows, and of each of its columns.
    pub tables: Option<[*const isize; 2]>,
    /// If `b` has no row stride: the offset of each of its rows.
    pub b_table: Option<*const isize>,
    /// For a piece that has all the terms, this stands for `b`.
    pub packed: Option<Packed<T>>,
    pub out: *mut T,
    /// Elements from one row of `out` to the next.
    pub out_stride: usize,
    /// Whether to add to `out`, which is then initialised.
    pub accumulate: bool,
}

impl<T> Product<T> {
    /// At most `count` rows of the result, from `start`.
    #[inline(always)]
    pub(super) fn rows(self, start: usize, count: usize) -> Self {
        let (a, out) =
            (self.a.starting_at(start, 0), self.out.wrapping_add(start * self.out_stride));
        let tables = self.tables.map(|[rows, columns]| [rows.wrapping_add(start), columns]);
        Self { m: count.min(self.m - start), a, tables, out, ..self }
    }

    /// At most `count` columns of the result, from `start`.
    #[inline(always)]
    pub(super) fn columns(self, start: usize, count: usize) -> Self {
        let (b, out) = (self.b.starting_at(0, start), self.out.wrapping_add(start));
        let packed = self.packed.map(|own| Packed { column: own.column + start, ..own });
        Self { n: count.min(self.n - start), b, packed, out, ..self }
    }

    /// At most `count` terms of each sum, from `start`, to be added to the terms before them.
    #[inline(always)]
    pub(super) fn terms(self, start: usize, count: usize) -> Self {
        let (a, b) = (self.a.starting_at(0, start), self.b.starting_at(start, 0));
        Self {
            k: count.min(self.k - start),
            a,
            b,
            tables: self.tables.map(|[rows, columns]| [rows, columns.wrapping_add(start)]),
            b_table: self.b_table.map(|rows| rows.wrapping_add(start)),
            accumulate: self.accumulate || start > 0,
            ..self
        }
    }
}
