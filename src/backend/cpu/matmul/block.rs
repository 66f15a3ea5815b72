//! One thread's piece of a product, in blocks that fit its caches.
//!
//! A block of `b` stays in the second-level cache while strips of `a`, which fit the first, pass
//! over it. An operand is copied into a better layout only if it has a bad one and is reused.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use super::finish::Ending;
use super::pack::{pack_a, pack_b, panels, widened};
use super::product::{Packed, Product};
use super::tile::{self, MOST_ROWS, Prefetch, ROWS, VECTORS};
use crate::backend::simd::{Level, Vector};

/// The most terms that are summed in registers before they are added to the result.
const DEPTH: usize = 256;
/// The depth at which few enough rows are read at once for the processor to prefetch them all.
const STREAMING_DEPTH: usize = 16;
/// The bytes in a row of a packed block.
pub const BLOCK_WIDTH: usize = 1024;
/// The bytes in a row of a piece that packs nothing.
pub const UNPACKED_WIDTH: usize = DEPTH * BLOCK_WIDTH / STREAMING_DEPTH;
/// An operand that spans no more bytes than this stays in the first-level cache as it lies.
const COMPACT: usize = 32 << 10;
/// The rows of half floats in `a` that are widened at once.
const WIDENED_ROWS: usize = 4 * MOST_ROWS;
/// So few rows would wait for a `b` that was packed before and has left the cache. They take it in
/// narrow blocks, and each prefetches the next.
const FEW_ROWS: usize = 256;
const NARROW_WIDTH: usize = 256;
/// So much of the result is finished at once. It is still in the first cache.
const FINISHED_BYTES: usize = 4 << 10;

/// A thread's memory for packed operands, and for widened ones.
#[repr(C, align(128))]
pub struct Scratch {
    pub b: MaybeUninit<[u8; DEPTH * BLOCK_WIDTH]>,
    a: MaybeUninit<[[u64; MOST_ROWS]; DEPTH]>,
    pub wide_b: MaybeUninit<[u8; DEPTH * BLOCK_WIDTH]>,
    pub wide_a: MaybeUninit<[[f32; DEPTH]; WIDENED_ROWS]>,
}

/// How a product is blocked. It is chosen from the whole, so that all its pieces agree.
#[derive(Clone, Copy)]
pub struct Blocking {
    pub depth: usize,
    pub packs_b: bool,
}

impl Blocking {
    pub fn choose<T: Copy>(&Product { m, n, k, b, b_table, .. }: &Product<T>) -> Self {
        let row = b.row_stride.unsigned_abs().max(if b.widen.is_some() { n } else { 0 });
        let depth = if k <= DEPTH { k } else { k.div_ceil(k.div_ceil(DEPTH)) };
        if b.column_stride != 1 || b_table.is_some() {
            Self { depth, packs_b: true }
        } else if depth * row * size_of::<T>() <= COMPACT {
            Self { depth, packs_b: false }
        } else if m <= 2 * ROWS {
            Self { depth: STREAMING_DEPTH, packs_b: false }
        } else {
            Self { depth, packs_b: true }
        }
    }

    /// A row of the product takes at most [`BLOCK_WIDTH`] bytes if `b` is packed, and otherwise
    /// at most [`UNPACKED_WIDTH`].
    #[inline(always)]
    pub unsafe fn multiply<L: Level, V: Vector>(
        self,
        product: Product<V::Scalar>,
        ending: Option<&Ending>,
        scratch: &mut Scratch,
        interrupt: &AtomicBool,
    ) {
        let width = VECTORS * V::LANES;
        let mut term = 0;
        while term < product.k && !interrupt.load(Ordering::Relaxed) {
            let block = product.terms(term, self.depth);
            let ending = ending.filter(|_| term + self.depth >= product.k);
            // SAFETY: pieces of a valid product are valid, and the scratch holds a whole block.
            unsafe {
                if let Some(packed) = product.packed {
                    self.prepacked::<L, V>(&product, packed, term, ending, scratch);
                } else if let Some(mut block) = self.in_pairs::<L, V>(block, ending, scratch) {
                    block.b =
                        widened(block.b, [block.k, block.n], scratch.wide_b.as_mut_ptr().cast());
                    if self.packs_b {
                        pack_b::<L, V>(&block, scratch.b.as_mut_ptr().cast());
                        block.b = panels::<V>(scratch.b.as_ptr().cast());
                    }
                    let panel_stride = if self.packs_b { block.k * width } else { width };
                    strips::<L, V>(&block, panel_stride, None, ending, scratch);
                }
            }
            term += self.depth;
        }
    }

    /// Whether a product is one block that is read as it lies, and so only [`strips`].
    #[inline(always)]
    pub fn is_plain<T>(self, product: &Product<T>) -> bool {
        !self.packs_b && product.k <= self.depth && product.b.widen.is_none()
    }

    /// Computes what it can of a block of `bf16`s without widening them, and gives the rest.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn in_pairs<L: Level, V: Vector>(
        self,
        block: Product<V::Scalar>,
        ending: Option<&Ending>,
        scratch: &mut Scratch,
    ) -> Option<Product<V::Scalar>> {
        use super::pairs;
        const { assert!(DEPTH <= 2 * pairs::PAIRS) };
        let suits = [block.a, block.b]
            .iter()
            .all(|own| matches!(own.widen, Some((crate::array::DType::BF16, _))))
            && tile::full_rows::<V>() == MOST_ROWS
            && self.packs_b
            && block.m >= MOST_ROWS
            && pairs::is_available();
        if !suits {
            return Some(block);
        }
        // SAFETY: a product of half floats is one of `f32`s, the scratch holds a block, and a strip
        // is finished once it is written.
        let done = unsafe {
            let finish = |row, count| {
                ending.into_iter().for_each(|own| own.apply::<L, V>(&block.rows(row, count)))
            };
            let rooms = [scratch.wide_a.as_mut_ptr().cast(), scratch.b.as_mut_ptr().cast()];
            pairs::multiply(&*(&raw const block).cast(), rooms, &finish)
        };
        (done < block.m).then(|| block.rows(done, block.m))
    }

    #[cfg(not(target_arch = "x86_64"))]
    unsafe fn in_pairs<L: Level, V: Vector>(
        self,
        block: Product<V::Scalar>,
        _: Option<&Ending>,
        _: &mut Scratch,
    ) -> Option<Product<V::Scalar>> {
        Some(block)
    }

    /// The block of terms from `term` on, for a `b` that was packed whole.
    unsafe fn prepacked<L: Level, V: Vector>(
        self,
        product: &Product<V::Scalar>,
        packed: Packed<V::Scalar>,
        term: usize,
        ending: Option<&Ending>,
        scratch: &mut Scratch,
    ) {
        let Product { m, n, k, a, .. } = *product;
        let at = |term: usize, column| packed.at(term, self.depth.min(k - term), column);
        // Each block would copy again an `a` that does not lie in rows.
        let is_narrow = m <= FEW_ROWS && a.column_stride.abs() <= 1 && a.widen.is_none();
        let step = if is_narrow { NARROW_WIDTH / size_of::<V::Scalar>() } else { n };
        for column in (0..n).step_by(step) {
            let mut block = product.terms(term, self.depth).columns(column, step);
            block.b = panels::<V>(at(term, column));
            let next = match (column + step < n, term + self.depth < k) {
                (true, _) => at(term, column + step),
                (false, true) => at(term + self.depth, 0),
                (false, false) => at(0, n),
            };
            let (next, panel) = (is_narrow.then_some(next.cast()), VECTORS * V::LANES);
            // SAFETY: this is a piece of a valid product, and its panels were packed at this depth.
            unsafe { strips::<L, V>(&block, block.k * panel, next, ending, scratch) }
        }
    }
}

/// Passes all of a block's rows over its `b`, and meanwhile prefetches as many bytes from `next`.
pub unsafe fn strips<L: Level, V: Vector>(
    block: &Product<V::Scalar>,
    panel_stride: usize,
    next: Option<*const u8>,
    ending: Option<&Ending>,
    scratch: &mut Scratch,
) {
    let (width, bytes) = (VECTORS * V::LANES, size_of::<V::Scalar>());
    let mut prefetch = next.map(|at| Prefetch {
        at,
        step: (width * bytes).div_ceil(block.m.div_ceil(tile::full_rows::<V>())),
    });
    let (mut first, count) = (0, if block.a.widen.is_some() { WIDENED_ROWS } else { block.m });
    // SAFETY: pieces of a valid product are valid, and the scratch holds a block's depth of them.
    unsafe {
        while first < block.m {
            let mut rows = block.rows(first, count);
            rows.a = widened(rows.a, [rows.m, rows.k], scratch.wide_a.as_mut_ptr().cast());
            let span = rows.a.column_stride.unsigned_abs() * bytes * rows.k;
            let (packs_a, to) = (rows.n > 2 * width && span > COMPACT, scratch.a.as_mut_ptr());
            // The processor does not prefetch several short rows that are read side by side.
            let streams_a = rows.m > FEW_ROWS
                && rows.n >= width
                && (rows.a.row_stride, rows.a.column_stride) == (rows.k as isize, 1);
            let (mut row, mut finished) = (0, 0);
            while row < rows.m {
                let height = tile::height::<V>(rows.m - row, rows.tables.is_some());
                let mut strip = rows.rows(row, height);
                match height {
                    ROWS if packs_a => strip.a = pack_a::<_, ROWS>(strip.a, strip.k, to.cast()),
                    MOST_ROWS if packs_a => {
                        strip.a = pack_a::<_, MOST_ROWS>(strip.a, strip.k, to.cast())
                    }
                    _ => {}
                }
                row += height;
                if streams_a {
                    let step = (height * bytes).div_ceil(rows.n / width);
                    prefetch = Some(Prefetch { at: rows.a.at(row, 0).cast(), step });
                }
                tile::strip::<L, V>(&strip, panel_stride, prefetch.as_mut());
                if let Some(ending) = ending
                    && (row == rows.m || (row - finished) * rows.n * bytes >= FINISHED_BYTES)
                {
                    ending.apply::<L, V>(&rows.rows(finished, row - finished));
                    finished = row;
                }
            }
            first += count;
        }
    }
}
