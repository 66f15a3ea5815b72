//! One operation on values, at once.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::rc::Rc;

use smallvec::SmallVec;

use super::fused::Fused;
use super::kernel::{Kernel, cost};
use super::machine::Machine;
use super::product::Product;
use super::quick::Hint;
use crate::array::{Array, DType, Layout, Shape, View, with_element};
use crate::compile::identity;
use crate::diagnostic::Result;
use crate::graph::{Prim, Reduce};

/// Up to this time, an operation on arrays that are whole or scalar needs no kernel around it.
const DIRECT_NANOS: usize = 8_000;
/// The bytes through which a scalar is repeated.
const SPREAD_BYTES: usize = 4096;
/// Up to here a row is reduced in one loop. A longer sum would lose digits so.
const DIRECT_ROW: usize = 4096;
const DIRECT_SEARCH: usize = 64 << 10;
/// An operation goes by pieces of this many bytes.
const PIECE_BYTES: usize = 8 << 10;

/// From this size on, the result of transposed operands is transposed too.
const LEAST_TRANSPOSED: usize = 1024;
const RECENT_KERNELS: usize = 16;

/// A kernel of one operation that ran lately, and the operands that it is for.
struct Recent {
    prim: Prim,
    operands: SmallVec<[(DType, Layout); 3]>,
    kernel: Rc<Kernel>,
}

/// The order of axes in which every operand but a scalar is dense, unless that is their own.
fn transposed_order(operands: &[&Array], shape: &[usize]) -> Option<Shape> {
    let mut arrays = operands.iter().map(|array| array.layout()).filter(|layout| layout.rank() > 0);
    let first =
        arrays.next().filter(|first| !first.is_contiguous() && first.size() >= LEAST_TRANSPOSED)?;
    let is_alike = |other: &Layout| other.shape == first.shape && other.strides == first.strides;
    first.dense_order().filter(|_| first.shape[..] == *shape && arrays.all(is_alike))
}

pub struct Values {
    pub machine: Rc<Machine>,
    recent: RefCell<VecDeque<Recent>>,
    /// Every other operation goes backward, and so starts with what the last left in the first cache.
    is_backward: Cell<bool>,
}

impl Values {
    pub fn new(machine: Rc<Machine>) -> Self {
        Self { machine, recent: RefCell::default(), is_backward: Cell::default() }
    }

    /// # Safety
    /// The type rule has passed, and given `dtype` and `shape`.
    pub unsafe fn apply(
        &self,
        prim: &Prim,
        operands: &[&Array],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Array> {
        if matches!(prim, Prim::Unary(_) | Prim::Binary(_))
            && shape.len() > 1
            && let Some(order) = transposed_order(operands, shape)
        {
            // SAFETY: the caller makes the same promise.
            return unsafe { self.apply_transposed(prim, operands, dtype, shape, &order) };
        }
        let views: SmallVec<[View; 3]> = operands.iter().map(|array| array.view()).collect();
        // SAFETY: the type rule has passed, the result is new, and each branch fills it from the
        // operands' own layouts or returns an error, as an interrupted one does at the end.
        unsafe {
            let result = Array::blank(dtype, shape, &self.machine.pool)?;
            let (size, out) = (result.size(), result.data());
            let table = || {
                views
                    .iter()
                    .map(|view| view.base().cast_mut())
                    .chain([out])
                    .collect::<SmallVec<[_; 4]>>()
            };
            match prim {
                _ if size == 0 && !matches!(prim, Prim::Index(_) | Prim::Write(_)) => {}
                Prim::MatMul | Prim::MaskedMatMul(_) => {
                    let mut product = Product::new(dtype, views[0].layout(), views[1].layout())?;
                    product.mask = prim.mask();
                    product.run(&self.machine, &table())
                }
                Prim::Reduce { op, .. } if operands[0].size() == 0 => {
                    with_element!(dtype, T => (0..size).for_each(|at| out.cast::<T>().add(at).write(identity(*op, dtype).to())))
                }
                Prim::Reduce { op, .. }
                    if size == 1
                        && operands[0].size()
                            <= if *op == Reduce::Sum { DIRECT_ROW } else { DIRECT_SEARCH }
                        && views[0].layout().is_contiguous()
                        && let Some(run) = self.machine.isa.reduce_rows(*op, dtype) =>
                {
                    run(1, operands[0].size(), out, views[0].first())
                }
                _ if prim.is_elementwise() && self.directly(prim, &views, size, dtype, out) => {}
                _ if prim.is_elementwise() || matches!(prim, Prim::Reduce { .. }) => self
                    .kernel(prim, &views, dtype, shape)
                    .run(&self.machine, &table())
                    .map_err(|fault| fault.error)?,
                _ => self.machine.compute((prim, &Hint::None), &views, shape, out)?,
            }
            self.machine.interrupt.check().map(|()| result)
        }
    }

    unsafe fn apply_transposed(
        &self,
        prim: &Prim,
        operands: &[&Array],
        dtype: DType,
        shape: &[usize],
        order: &[usize],
    ) -> Result<Array> {
        let turn =
            |layout: &Layout| layout.pick(order.iter().copied().filter(|_| layout.rank() > 0));
        // SAFETY: each layout has its array's offsets, in another order.
        unsafe {
            let transposed: SmallVec<[Array; 2]> =
                operands.iter().map(|array| array.with_layout(turn(array.layout()))).collect();
            let layout = Layout::dense(shape, order);
            let result = self.apply(
                prim,
                &transposed.iter().collect::<SmallVec<[_; 2]>>(),
                dtype,
                &turn(&layout).shape,
            )?;
            Ok(result.with_layout(layout))
        }
    }

    fn kernel(&self, prim: &Prim, views: &[View], dtype: DType, shape: &[usize]) -> Rc<Kernel> {
        let mut recent = self.recent.borrow_mut();
        let fits = |((dtype, layout), view): (&(DType, Layout), &View)| {
            *dtype == view.dtype && layout == view.layout()
        };
        if let Some(known) =
            recent.iter().rfind(|own| own.prim == *prim && own.operands.iter().zip(views).all(fits))
        {
            return known.kernel.clone();
        }
        let types: SmallVec<[_; 3]> =
            views.iter().map(|view| (view.dtype, view.layout())).collect();
        let kernel =
            Rc::new(Kernel::portable(self.machine.isa, &Fused::single(prim, &types, dtype, shape)));
        if recent.len() == RECENT_KERNELS {
            recent.pop_front();
        }
        let operands = types.iter().map(|&(dtype, layout)| (dtype, layout.clone())).collect();
        recent.push_back(Recent { prim: prim.clone(), operands, kernel: kernel.clone() });
        kernel
    }

    /// Runs an elementwise operation's own loop, if that is all that it takes.
    ///
    /// # Safety
    /// `out` has room for the `size` elements of `dtype` that `prim` gives for these operands.
    unsafe fn directly(
        &self,
        prim: &Prim,
        operands: &[View],
        size: usize,
        dtype: DType,
        out: *mut u8,
    ) -> bool {
        let last = operands[operands.len() - 1].dtype;
        let is_whole = |view: &View| view.layout().size() == size && view.layout().is_contiguous();
        let nanos = size.saturating_mul((cost(prim) + 50) * last.size()) / 1000;
        if nanos > DIRECT_NANOS || prim.forbids(last).is_some() {
            return false;
        }
        let mut room = MaybeUninit::<[[u64; SPREAD_BYTES / 8]; 3]>::uninit();
        let (mut streams, mut chunk) =
            ([(std::ptr::null(), 0); 3], size.min(PIECE_BYTES / last.size()));
        for (at, view) in operands.iter().enumerate() {
            streams[at] = (view.first(), view.dtype.size());
            if !is_whole(view) {
                if view.layout().size() > 1 {
                    return false;
                }
                chunk = size.min(SPREAD_BYTES / last.size());
                let spread = room.as_mut_ptr().cast::<u8>().wrapping_add(at * SPREAD_BYTES);
                // SAFETY: no operand is wider than the last, so a chunk fits its part of the room.
                unsafe { self.machine.isa.spread(view.dtype)(1, chunk, spread, view.first()) };
                streams[at] = (spread.cast_const(), 0);
            }
        }
        let (run, is_backward) = (self.machine.isa.elementwise(prim, last), self.is_backward.get());
        let pieces = if size == chunk { 1 } else { size.div_ceil(chunk) };
        self.is_backward.set(is_backward ^ (pieces > 1));
        for piece in 0..pieces {
            let done = chunk * if is_backward { pieces - 1 - piece } else { piece };
            let [a, b, c] = std::array::from_fn(|at| {
                let (first, width) = streams[at.min(operands.len() - 1)];
                first.wrapping_add(done * width)
            });
            // SAFETY: each operand has these elements, or a chunk of its one.
            unsafe { run(chunk.min(size - done), out.add(done * dtype.size()), a, b, c) };
        }
        true
    }
}
