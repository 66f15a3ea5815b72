//! NumPy's `matmul` on strided operands, as a batch of plain matrix products.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::machine::Machine;
use super::matmul::{Finish, Matrix, Order};
use super::packings::Packing;
use crate::array::{DType, Layout, reserved};
use crate::backend::simd::{Isa, Lanes};
use crate::diagnostic::Result;

/// A smaller right operand is packed in about the time that it takes to look up its packing.
const LEAST_PACKED_BYTES: usize = 8 << 10;

pub struct Product {
    dtype: DType,
    /// Rows, columns, and the inner length.
    lengths: [usize; 3],
    /// Each operand's row and column strides.
    strides: [[isize; 2]; 2],
    batch: Vec<[isize; 2]>,
    /// If the left operand has no strides: the offset of each of its rows, and of each column.
    tables: Option<[Vec<isize>; 2]>,
    /// If the right operand has no row stride: the offset of each of its rows.
    right_table: Option<Vec<isize>>,
    /// For each operand of half floats, the loop that widens them.
    widen: [Option<(DType, Lanes)>; 2],
    /// The entry of the address table for the packed right operand, which may be null.
    pub packed: Option<u32>,
    /// The entries of the address table for the operands and the result.
    pub entries: [u32; 3],
    /// Each operand as an entry and an offset in bytes.
    pub finish: Finish<(u32, isize)>,
    /// The position of the operand whose zeros win, if those of either do.
    pub mask: Option<u8>,
    /// Every other run goes backward, and so starts with what the last left in the cache.
    is_backward: AtomicBool,
}

impl Product {
    /// The type rule has passed for these layouts.
    pub fn new(dtype: DType, a: &Layout, b: &Layout) -> Result<Self> {
        let (mut a, mut b) = (a.clone(), b.clone());
        if a.rank() == 1 {
            a.shape.insert(0, 1);
            a.strides.insert(0, 0);
        }
        if b.rank() == 1 {
            b.push(1, 1);
        }
        // A stack of matrices times one matrix is one tall product, if its rows are evenly spaced.
        let rows = a.pick(0..a.rank() - 1).coalesced();
        if b.pick(0..b.rank() - 2).size() == 1 && rows.rank() <= 1 {
            let ((m, row_stride), n, k) = (rows.row(), b.row().0, a.row().0);
            let strides = [[row_stride, a.row().1], [b.strides[b.rank() - 2], b.row().1]];
            return Ok(Self::of(dtype, [m, n, k], strides, vec![[a.offset, b.offset]]));
        }
        Self::batched(dtype, &a, &b)
    }

    /// For operands of rank 2 or more.
    fn batched(dtype: DType, a: &Layout, b: &Layout) -> Result<Self> {
        let (a_batch, b_batch) = (a.pick(0..a.rank() - 2), b.pick(0..b.rank() - 2));
        let (long, short) = if a_batch.rank() >= b_batch.rank() {
            (&a_batch, &b_batch)
        } else {
            (&b_batch, &a_batch)
        };
        let mut shape = long.shape.clone();
        shape
            .iter_mut()
            .rev()
            .zip(short.shape.iter().rev())
            .filter(|(length, _)| **length == 1)
            .for_each(|(length, other)| *length = *other);
        let pair = [a_batch.broadcast(&shape), b_batch.broadcast(&shape)];
        let mut batch = reserved(pair[0].size())?;
        batch.extend((0..pair[0].size()).map(|at| [pair[0].offset_of(at), pair[1].offset_of(at)]));
        let strides = [a, b].map(|own| [own.strides[own.rank() - 2], own.row().1]);
        Ok(Self::of(dtype, [a.shape[a.rank() - 2], b.row().0, a.row().0], strides, batch))
    }

    /// For left matrices whose element is at the sum of two offsets, one from each of `lines`.
    /// `a` has strides only for a stack of them.
    pub fn gathering(dtype: DType, a: &Layout, lines: &[Layout; 2], b: &Layout) -> Result<Self> {
        let (mut a, mut rows) = (a.clone(), lines[0].clone());
        if a.rank() == 3 && b.pick(0..b.rank() - 2).size() == 1 {
            // A stack of matrices times one matrix is one tall product.
            rows.shape.insert(0, std::mem::replace(&mut a.shape[0], 1));
            rows.strides.insert(0, a.strides[0]);
            a.shape[1] = rows.size();
        }
        let tables = Some([table(&rows)?, table(&lines[1])?]);
        Ok(Self { tables, ..Self::batched(dtype, &a, b)? })
    }

    /// The rows of the right operand, whose stride was given as 0, are at these offsets.
    pub fn gather_right(&mut self, rows: &Layout) -> Result<()> {
        match rows.rank() {
            0 | 1 => self.strides[1][0] = rows.row().1,
            _ => self.right_table = Some(table(rows)?),
        }
        Ok(())
    }

    /// Of these operands, those of half floats are read as they are. Their matrices have a stride
    /// of 1, along an axis that is longer than 1 if any is.
    pub fn widen(&mut self, isa: Isa, dtypes: [DType; 2]) {
        self.widen = dtypes.map(|own| own.is_half().then(|| (own, isa.cast(own, DType::F32))));
    }

    /// How its right operand could be packed ahead. `rows` are those that it gathers.
    pub fn packing(&self, machine: &Machine, rows: Option<Layout>) -> Option<Packing> {
        let ([_, n, k], [row_stride, column_stride]) = (self.lengths, self.strides[1]);
        let (bytes, form) = machine.multiplier.packing(&self.order(|_| std::ptr::null_mut()))?;
        let rows =
            rows.unwrap_or(Layout { strides: [row_stride][..].into(), ..Layout::contiguous(&[k]) });
        let rows = Layout { offset: self.batch[0][1], ..rows };
        let packing = Packing { dtype: self.dtype, rows, columns: (n, column_stride), bytes, form };
        (bytes >= LEAST_PACKED_BYTES).then_some(packing)
    }

    fn of(
        dtype: DType,
        lengths: [usize; 3],
        strides: [[isize; 2]; 2],
        batch: Vec<[isize; 2]>,
    ) -> Self {
        let (finish, is_backward) = Default::default();
        Self {
            dtype,
            lengths,
            strides,
            batch,
            tables: None,
            right_table: None,
            widen: [None; 2],
            packed: None,
            entries: [0, 1, 2],
            finish,
            mask: None,
            is_backward,
        }
    }

    /// `address` gives each entry of the address table.
    #[inline(always)]
    fn order(&self, address: impl Fn(u32) -> *mut u8) -> Order<'_> {
        let [a, b] = [0, 1].map(|side| {
            let [row_stride, column_stride] = self.strides[side];
            let data = address(self.entries[side]).cast_const();
            Matrix { data, row_stride, column_stride, widen: self.widen[side] }
        });
        Order {
            dtype: self.dtype,
            lengths: self.lengths,
            a,
            b,
            tables: self.tables.as_ref().map(|[rows, columns]| [&rows[..], &columns[..]]),
            b_table: self.right_table.as_deref(),
            packed: self
                .packed
                .map(|entry| address(entry).cast_const())
                .filter(|own| !own.is_null()),
            batch: &self.batch,
            finish: self
                .finish
                .map(|(entry, offset)| address(entry).wrapping_offset(offset).cast_const()),
            mask: self.mask,
            is_backward: self.is_backward.load(Relaxed),
            out: address(self.entries[2]),
        }
    }

    /// An interrupt may leave the result partly unwritten.
    ///
    /// # Safety
    /// The layouts that it was made for are readable from `table`, as are the operands of its
    /// finish, and the result has room there apart from them.
    #[inline]
    pub unsafe fn run(&self, machine: &Machine, table: &[*mut u8]) {
        let order = self.order(|entry| table[entry as usize]);
        if self.lengths[0].min(self.lengths[1]) == 1 {
            self.is_backward.store(!order.is_backward, Relaxed);
        }
        // SAFETY: the batch's offsets, the tables and the strides are those of the two layouts.
        unsafe { machine.multiplier.multiply(&machine.threads, &order) }
    }
}

fn table(line: &Layout) -> Result<Vec<isize>> {
    let mut table = reserved(line.size())?;
    line.offsets(|offset| table.push(offset));
    Ok(table)
}
