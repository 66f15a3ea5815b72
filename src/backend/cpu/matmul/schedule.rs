//! Cutting a batch of products into tasks, and running them.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::block::{Scratch, strips};
use super::dots;
use super::finish::Ending;
use super::mend::mend;
use super::method::Method;
use super::order::Order;
use super::pack::pack_b;
use super::product::{Packed, Product};
use super::tile::{ROWS, VECTORS, height};
use crate::array::DType;
use crate::backend::cpu::threads::Threads;
use crate::backend::simd::{Baseline, Isa, Level, Portable, Scalar, Vector, with_level};

/// The most rows in a task, which bounds the time between two looks at the interrupt.
const TASK_ROWS: usize = 256 * ROWS;
/// A product that takes longer is cut into tasks, between which the interrupt is looked at.
const LONE_NANOS: usize = 1_000_000;

/// A `b` that was packed ahead, and is no larger, is read by every thread.
const SHARED_BYTES: usize = 2 << 20;
const ROW_AXIS: usize = 3;

/// Memory that lasts between calls. Only the vectors' capacity is used, and a page of it costs
/// nothing until it is touched.
#[derive(Default)]
struct Workspace {
    scratches: Vec<Scratch>,
    partial_sums: Vec<u64>,
}

/// # Safety
/// Each product is valid for `V`'s scalars, and the processor has `L`, to which `V` belongs.
unsafe fn run<L: Level, V: Vector>(order: &Order, threads: &Threads, workspace: &mut Workspace) {
    // SAFETY: both ask what this function does, and an interrupted product is not mended.
    unsafe {
        multiply::<L, V>(order, threads, workspace);
        if let Some(mask) = order.mask {
            mend::<L, V, _>(order, mask, threads.interrupt());
        }
    }
}

/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn multiply<L: Level, V: Vector>(
    order: &Order,
    threads: &Threads,
    workspace: &mut Workspace,
) {
    let Order { lengths: [m, n, k], batch, finish, .. } = *order;
    let (first, out) = (order.first::<V::Scalar>(), order.out.cast::<V::Scalar>());
    let (whole, elements) = (Product { m: m * batch.len(), ..first }, batch.len() * m * n);
    let ending = Ending { finish, first: order.out, row: n };
    let ending = (!finish.is_idle()).then_some(&ending);
    if elements == 0 || k == 0 {
        // SAFETY: these are the bytes of `out`, and zero bytes are zero in every dtype.
        return unsafe {
            out.write_bytes(0, elements);
            ending.filter(|_| elements > 0).inspect(|ending| ending.apply::<L, V>(&whole));
        };
    }
    let mut method = Method::<V::Scalar>::choose(order);
    let width = n.next_multiple_of(VECTORS * V::LANES);
    method.first.packed = order.packed.map(|data| Packed { data: data.cast(), width, column: 0 });
    let parts = method.parts;
    if parts > 1 {
        workspace.partial_sums.reserve(parts * elements);
        method.first.out = workspace.partial_sums.as_mut_ptr().cast();
    }
    let Method { first, batch, .. } = method;
    let nanos = nanos::<V>(&first).saturating_mul(batch.len());
    workspace.scratches.reserve_exact(threads.count());
    let (width, scratches) = (threads.width(nanos), workspace.scratches.as_mut_ptr());
    let is_lone = width == 1
        && parts == 1
        && first.n <= method.widest()
        && first.m <= TASK_ROWS
        && nanos < LONE_NANOS;
    // For a small product, the steps that are skipped here would take a tenth of the time.
    if let (true, false, Some(blocking), &[[a, b]]) =
        (is_lone, method.swapped, method.blocking, batch)
        && blocking.is_plain(&first)
    {
        let whole = Product { a: first.a.offset(a), b: first.b.offset(b), ..first };
        // SAFETY: it is the whole of a valid product, and a scratch needs no initialising.
        return unsafe {
            strips::<L, V>(&whole, VECTORS * V::LANES, None, ending, &mut *scratches)
        };
    }
    let job = ProductJob {
        method: &method,
        ending: ending.filter(|_| parts == 1),
        is_backward: order.is_backward,
        scratches,
        interrupt: threads.interrupt(),
    };
    if is_lone {
        // SAFETY: there is one piece, no wider than its method allows.
        return unsafe { job.multiply::<L, V>(first, 0, 0..batch.len(), 0) };
    }
    let grid = Grid::new::<V>(&method, width);
    // SAFETY: tasks write disjoint pieces, and no two that run at once have the same worker.
    let task = |task, worker| unsafe { job.run::<L, V>(&grid, task, worker) };
    threads.run(grid.counts.iter().product(), nanos, &task);

    if parts > 1 && !job.interrupt.load(Ordering::Relaxed) {
        // SAFETY: no task was skipped, so every part is written. `out` has `elements`.
        unsafe {
            let sums = std::slice::from_raw_parts_mut(first.out, parts * elements);
            add_pairwise(sums, elements);
            out.copy_from_nonoverlapping(sums.as_ptr(), elements);
            ending.inspect(|ending| ending.apply::<L, V>(&whole));
        }
    }
}

/// The depth and the width at which all of `b` is packed, if that would spare the order packing it.
fn packing<V: Vector>(order: &Order) -> Option<[usize; 2]> {
    let is_empty = order.batch.is_empty() || order.lengths.contains(&0);
    let depth = (!is_empty).then(|| Method::<V::Scalar>::choose(order).packing_depth())??;
    Some([depth, order.lengths[1].next_multiple_of(VECTORS * V::LANES)])
}

/// # Safety
/// As for [`Multiplier::pack`], and the processor has `L`, to which `V` belongs.
unsafe fn pack<L: Level, V: Vector>(order: &Order, threads: &Threads, [depth, width]: [usize; 2]) {
    /// The columns in a task, which are whole panels.
    const COLUMNS: usize = 64;
    struct Job<T>(Product<T>, Packed<T>);
    // SAFETY: tasks only read `b`, and each writes its own panels.
    unsafe impl<T> Sync for Job<T> {}

    let ([_, n, k], mut first) = (order.lengths, order.first::<V::Scalar>());
    first.b = first.b.offset(order.batch[0][1]);
    let job = &Job(first, Packed { data: first.out.cast_const(), width, column: 0 });
    let blocks = k.div_ceil(depth);
    threads.run(n.div_ceil(COLUMNS) * blocks, n * k / 2, &|task, _| {
        let (Job(first, packed), term, column) =
            (job, task % blocks * depth, task / blocks * COLUMNS);
        let block = first.terms(term, depth).columns(column, COLUMNS);
        // SAFETY: the block is part of `b`, and its panels are part of the packing.
        unsafe { pack_b::<L, V>(&block, packed.at(term, block.k, column).cast_mut()) }
    });
}

/// The time of one product on one thread, roughly: its arithmetic and its traffic.
fn nanos<V: Vector>(&Product { m, n, k, .. }: &Product<V::Scalar>) -> usize {
    let arithmetic = (m * n.div_ceil(V::LANES)).saturating_mul(k) / 6;
    let traffic = (m + n).saturating_mul(k).saturating_add(m * n) / (3 * V::LANES);
    arithmetic.saturating_add(traffic).saturating_add(10)
}

/// Adds up the parts of `sums`, each of `len` elements, into the first.
fn add_pairwise<T: Scalar>(mut sums: &mut [T], len: usize) {
    while sums.len() > len {
        let (front, back) = sums.split_at_mut((sums.len() / len).div_ceil(2) * len);
        front.iter_mut().zip(back).for_each(|(sum, other)| *sum = sum.plus(*other));
        sums = front;
    }
}

/// The tasks, as a grid over the batch, the terms, the columns and the rows, in that order.
struct Grid {
    lengths: [usize; 4],
    /// The pieces of an axis have nearly equal numbers of these, and the last takes what is left.
    units: [usize; 4],
    counts: [usize; 4],
    /// Whether a thread's tasks share their rows, or else their columns.
    is_by_rows: bool,
}

impl Grid {
    fn new<V: Vector>(method: &Method<V::Scalar>, threads: usize) -> Self {
        let (Product { m, n, k, tables, packed, .. }, batch, parts) =
            (method.first, method.batch.len(), method.parts);
        let (panel, strip) = (VECTORS * V::LANES, height::<V>(TASK_ROWS, tables.is_some()));
        // Spare tasks let a thread that starts late, or runs slowly, be relieved of some.
        let wanted = if threads == 1 { 1 } else { 2 * threads };
        let items = batch.min(4 * wanted);
        let pieces = wanted.div_ceil(items * parts);
        // Cutting the rows repeats the packing of `b`, and cutting the columns only rereads `a`. But
        // a thread that keeps its rows finds them in its cache, from one layer to the next.
        let is_ready = packed.is_some()
            && n * k * size_of::<V::Scalar>() <= SHARED_BYTES
            && m >= pieces * strip;
        let cuts_columns = (method.packs_b() && n >= m / 4 && !is_ready) || m < pieces * ROWS;
        let mut columns = n.div_ceil(method.widest());
        if cuts_columns {
            columns = columns.next_multiple_of(pieces).min(n.div_ceil(4 * panel));
        }
        let least = if is_ready { pieces } else { pieces.div_ceil(columns) };
        let rows =
            m.div_ceil(TASK_ROWS).next_multiple_of(least).min((m + strip / 2) / strip).max(1);
        let terms = k.div_ceil(parts);
        Self {
            lengths: [batch, k, n, m],
            units: [1, terms, panel, strip],
            counts: [items, k.div_ceil(terms), columns, rows],
            is_by_rows: is_ready,
        }
    }

    /// The start and the length of a piece along an axis.
    fn piece(&self, axis: usize, at: usize) -> (usize, usize) {
        let (length, unit, count) = (self.lengths[axis], self.units[axis], self.counts[axis]);
        let units =
            if axis == ROW_AXIS { (length + unit / 2) / unit } else { length.div_ceil(unit) };
        let bound = |at: usize| if at == count { length } else { at * units / count * unit };
        (bound(at), bound(at + 1) - bound(at))
    }

    fn position(&self, mut task: usize) -> [usize; 4] {
        let mut position = [0; 4];
        for axis in if self.is_by_rows { [2, ROW_AXIS, 1, 0] } else { [ROW_AXIS, 2, 1, 0] } {
            if task > 0 {
                (position[axis], task) = (task % self.counts[axis], task / self.counts[axis]);
            }
        }
        position
    }
}

struct ProductJob<'a, T> {
    /// Each part of the terms has a whole batch of results, after those of the part before.
    method: &'a Method<'a, T>,
    ending: Option<&'a Ending>,
    is_backward: bool,
    scratches: *mut Scratch,
    interrupt: &'a AtomicBool,
}

// SAFETY: the pointers are followed only by `multiply`, whose callers keep tasks and workers apart.
unsafe impl<T> Sync for ProductJob<'_, T> {}

impl<T: Scalar> ProductJob<'_, T> {
    /// # Safety
    /// As for [`run`], and no other thread has the same `task` or `worker`.
    unsafe fn run<L: Level, V: Vector<Scalar = T>>(&self, grid: &Grid, task: usize, worker: usize) {
        let position = grid.position(task);
        let [items, terms, columns, rows] =
            [0, 1, 2, 3].map(|axis| grid.piece(axis, position[axis]));
        let piece = self.method.first.terms(terms.0, terms.1);
        let piece = piece.columns(columns.0, columns.1).rows(rows.0, rows.1);
        let (part, items) = (position[1], items.0..items.0 + items.1);
        // SAFETY: the grid's pieces are no wider than their method allows.
        unsafe { self.multiply::<L, V>(piece, part, items, worker) }
    }

    /// One piece of the first product, for these items of the batch.
    #[inline]
    unsafe fn multiply<L: Level, V: Vector<Scalar = T>>(
        &self,
        piece: Product<T>,
        part: usize,
        items: Range<usize>,
        worker: usize,
    ) {
        // SAFETY: there is a scratch for each worker, and it needs no initialising.
        let scratch = unsafe { &mut *self.scratches.add(worker) };
        for item in items {
            let [a, b] = self.method.batch[item];
            let (a, b) = if self.method.swapped { (b, a) } else { (a, b) };
            let result = part * self.method.batch.len() + item;
            let piece = Product {
                a: piece.a.offset(a),
                b: piece.b.offset(b),
                out: piece.out.wrapping_add(result * self.method.first.m * self.method.first.n),
                accumulate: false,
                ..piece
            };
            // SAFETY: this is a piece of a valid product, and is finished only once it is written.
            unsafe {
                match self.method.blocking {
                    Some(blocking) => {
                        blocking.multiply::<L, V>(piece, self.ending, scratch, self.interrupt)
                    }
                    None => {
                        dots::multiply::<L, V>(piece, self.is_backward, scratch, self.interrupt);
                        let ending =
                            self.ending.filter(|_| !self.interrupt.load(Ordering::Relaxed));
                        ending.inspect(|ending| ending.apply::<L, V>(&piece));
                    }
                }
            }
        }
    }
}

/// Multiplies matrices, keeping its working memory from call to call.
pub struct Multiplier {
    isa: Isa,
    workspace: RefCell<Workspace>,
}

impl Multiplier {
    pub fn new(isa: Isa) -> Self {
        Self { isa, workspace: RefCell::default() }
    }

    /// The bytes of a packing of all of `b`, if the order has use for one, and its form, in which
    /// two orders must agree to share it. The order's addresses are not followed.
    pub fn packing(&self, order: &Order) -> Option<(usize, [usize; 2])> {
        let form @ [_, width] = match order.dtype {
            DType::F32 => with_level!(self.isa, L => packing::<<L as Level>::F32>(order)),
            DType::F64 => with_level!(self.isa, L => packing::<<L as Level>::F64>(order)),
            _ => None,
        }?;
        Some((width.checked_mul(order.lengths[2])?.checked_mul(order.dtype.size())?, form))
    }

    /// Packs `b` into `out`, in this form. After an interrupt, part of the packing may be left unwritten.
    ///
    /// # Safety
    /// `b` is valid as for [`Self::multiply`], and `out` has the bytes that came with the form.
    pub unsafe fn pack(&self, threads: &Threads, order: &Order, form: [usize; 2]) {
        // SAFETY: the caller vouches for the memory, and `self.isa` for the instruction set.
        with_level!(self.isa, L => unsafe {
            match order.dtype {
                DType::F32 => pack::<L, <L as Level>::F32>(order, threads, form),
                _ => pack::<L, <L as Level>::F64>(order, threads, form),
            }
        })
    }

    /// After an interrupt, part of the result may be left unwritten.
    ///
    /// # Safety
    /// Every element that the lengths, strides and offsets reach is an aligned `dtype`. Those of
    /// `out` may be uninitialised, and overlap no operand.
    ///
    /// # Panics
    /// On booleans and the half types. A product of half floats is one of `f32`s.
    #[inline]
    pub unsafe fn multiply(&self, threads: &Threads, order: &Order) {
        let workspace = &mut self.workspace.borrow_mut();
        // SAFETY: the caller vouches for the memory, and `self.isa` for the instruction set.
        unsafe {
            match order.dtype {
                DType::F32 => {
                    with_level!(self.isa, L => run::<L, <L as Level>::F32>(order, threads, workspace))
                }
                DType::F64 => {
                    with_level!(self.isa, L => run::<L, <L as Level>::F64>(order, threads, workspace))
                }
                DType::U8 => run::<Baseline, Portable<u8, 8>>(order, threads, workspace),
                DType::I32 => run::<Baseline, Portable<i32, 4>>(order, threads, workspace),
                DType::I64 => run::<Baseline, Portable<i64, 1>>(order, threads, workspace),
                dtype => panic!("{dtype} matrices must be widened"),
            }
        }
    }
}
