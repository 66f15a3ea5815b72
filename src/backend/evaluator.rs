//! A backend behind functions that are safe for any caller: primitives on values, writes and plans.

use std::cell::RefCell;
use std::rc::Rc;

use smallvec::SmallVec;

use super::device::{Device, InPlace};
use super::host::extent;
use super::host::write::Pending;
use super::interface::{Backend, Hooks, Lines, Plan};
use super::simd::Isa;
use crate::array::{Array, DType, Layout, Number, Pool, Shape, View};
use crate::compile::ir::{Block, Node};
use crate::compile::views::view;
use crate::compile::{Evaluate, Fault, Target};
use crate::diagnostic::{Result, bail};
use crate::graph::{
    Along, Binary, Fact, Item, Prim, Type, Write, check_operands, check_path, check_write, infer,
};
use crate::transform::cheaper_power;

#[derive(Clone)]
pub struct Evaluator {
    backend: Rc<dyn Backend>,
    /// The same backend, if it has memory of its own.
    pub device: Option<Rc<dyn Device>>,
    isa: Isa,
    pub pool: Rc<Pool>,
}

/// A plan, and the type of each slot that it reads.
pub struct Planned {
    plan: Box<dyn Plan>,
    slots: Vec<(usize, DType, Box<[usize]>)>,
}

fn int(array: &Array) -> Option<i64> {
    (array.rank() == 0 && array.dtype() == DType::I64).then(|| array.get(0).to())
}

fn with_facts<T>(operands: &[&Array], rule: impl FnOnce(&[Fact]) -> T) -> T {
    let types: SmallVec<[Type; 3]> = operands.iter().map(|array| Type::of(array)).collect();
    let facts = types.iter().zip(operands).map(|(ty, array)| Fact::new(ty, int(array)));
    rule(&facts.collect::<SmallVec<[Fact; 3]>>())
}

/// The type rule for the commonest cases, which need no broadcasting and make no view.
#[inline(always)]
fn plain_type(prim: &Prim, operands: &[&Array]) -> Option<(DType, Shape)> {
    let is_modest = |array: &Array| array.rank() > 0 && (1..1 << 24).contains(&array.size());
    match (prim, operands) {
        (Prim::Unary(op), &[a]) => (!a.dtype().is_half() && op.domain().contains(a.dtype()))
            .then(|| (a.dtype(), Shape::from_slice(a.shape()))),
        (Prim::Along { op: Along::Sort, axis: 0 }, &[a])
            if is_modest(a) && !a.dtype().is_half() =>
        {
            Some((a.dtype(), Shape::from_slice(a.shape())))
        }
        (Prim::Binary(op), &[a, b]) => {
            let is_plain = *op != Binary::Power
                && !a.dtype().is_half()
                && a.dtype() == b.dtype()
                && op.domain().contains(a.dtype())
                && (b.rank() == 0 || a.shape().iter().eq(b.shape()));
            is_plain.then(|| (op.gives(a.dtype()), Shape::from_slice(a.shape())))
        }
        (Prim::Index(items), &[table, picks])
            if items[..] == [Item::At]
                && (picks.dtype(), picks.rank()) == (DType::I64, 1)
                && is_modest(table)
                && is_modest(picks) =>
        {
            let mut shape = Shape::from_slice(table.shape());
            shape[0] = picks.size();
            Some((table.dtype(), shape))
        }
        (Prim::Concatenate { axis: 0 }, &[first, ..]) => {
            let fits = |part: &&Array| {
                is_modest(part)
                    && part.dtype() == first.dtype()
                    && part.shape()[1..].iter().eq(&first.shape()[1..])
            };
            operands.iter().all(fits).then(|| {
                let mut shape = Shape::from_slice(first.shape());
                shape[0] = operands.iter().map(|part| part.shape()[0]).sum();
                (first.dtype(), shape)
            })
        }
        _ => None,
    }
}

fn check_write_of(write: &Write, target: &Array, operands: &[&Array]) -> Result<()> {
    let all: SmallVec<[&Array; 6]> = [target].into_iter().chain(operands.iter().copied()).collect();
    with_facts(&all, |facts| check_path(write, facts).and_then(|()| check_write(write, facts)))
}

impl Evaluate for Evaluator {
    /// `Prim::DebugPrint` prints nothing here: that is for the caller.
    fn apply(&self, prim: &Prim, operands: &[&Array]) -> Result<Array> {
        if let Some((dtype, shape)) = plain_type(prim, operands) {
            // SAFETY: this is what the type rule gives.
            return unsafe { self.backend.apply(prim, operands, dtype, &shape) };
        }
        let ty = with_facts(operands, |facts| {
            check_operands(prim, facts).and_then(|()| infer(prim, facts))
        })?;
        let (shape, first) = (ty.shape().expect("known operands give known lengths"), operands[0]);
        if let Some(seen) = view(prim, first.layout(), &shape, |at| int(operands[at + 1]))?
            && seen.deferred.is_empty()
        {
            // SAFETY: a view only rearranges, repeats or leaves out offsets of `first`.
            return Ok(unsafe { first.with_layout(seen.layout) });
        }
        match prim {
            Prim::Reshape => {
                self.apply(prim, &[&[&first.copy(&self.pool)?], &operands[1..]].concat())
            }
            Prim::Length { axis } => Ok(Array::int(first.shape()[*axis as usize] as i64)),
            Prim::Extent { count, bounds } => {
                let operands: SmallVec<[i64; 4]> =
                    operands.iter().map(|array| array.get(0).to()).collect();
                extent(*count, *bounds, &operands).map(Array::int)
            }
            Prim::Require(message) if operands[1].get(0) != Number::Bool(true) => {
                bail!("{message}")
            }
            Prim::Require(_)
            | Prim::CheckLength { .. }
            | Prim::DebugPrint(_)
            | Prim::StopGradient => Ok(first.clone()),
            Prim::Cast(dtype) if *dtype == first.dtype() => Ok(first.clone()),
            _ if prim.is_product()
                && first.dtype().is_half()
                && self.backend.multiplies_halves(operands, &shape) =>
            {
                // SAFETY: the type rule has passed, and the backend has asked for this.
                let wide = unsafe { self.backend.apply(prim, operands, DType::F32, &shape) }?;
                self.cast(&wide, ty.dtype)
            }
            _ if prim.is_arithmetic() && first.dtype().is_half() => {
                let wide = operands
                    .iter()
                    .map(|array| self.cast(array, DType::F32))
                    .collect::<Result<Vec<_>>>()?;
                self.cast(&self.apply(prim, &wide.iter().collect::<Vec<_>>())?, ty.dtype)
            }
            Prim::Binary(Binary::Power)
                if operands[1].rank() == 0
                    && let Some(op) = cheaper_power(operands[1].get(0)) =>
            {
                self.apply(&Prim::Unary(op), &[first])
            }
            // SAFETY: the type rule has passed and given this type.
            _ => unsafe { self.backend.apply(prim, operands, ty.dtype, &shape) },
        }
    }

    fn pool(&self) -> &Pool {
        &self.pool
    }
}

impl Evaluator {
    pub(super) fn new(
        backend: Rc<dyn Backend>,
        device: Option<Rc<dyn Device>>,
        isa: Isa,
        pool: &Rc<Pool>,
    ) -> Self {
        Self { backend, device, isa, pool: pool.clone() }
    }

    pub fn target(&self) -> Target {
        self.backend.target()
    }

    pub fn plan(&self, block: Block) -> Result<Planned> {
        let slot = |node: &Node| Some((node.slot()?, node.dtype, node.shape[..].into()));
        let slots = block.nodes.iter().filter_map(slot).collect();
        Ok(Planned { plan: self.backend.plan(block)?, slots })
    }

    /// The values and positions that `topk` gives, if the backend has a way of its own for these.
    pub fn top(
        &self,
        x: &Array,
        axis: usize,
        count: usize,
        largest: bool,
    ) -> Option<Result<[Array; 2]>> {
        let fits = x.size() > 0 && !x.on_device() && (1..=*x.shape().get(axis)?).contains(&count);
        fits.then(|| self.backend.top(x, axis, count, largest))?
    }

    pub fn cast(&self, array: &Array, dtype: DType) -> Result<Array> {
        if array.rank() == 0 {
            Ok(Array::scalar(dtype, array.get(0)))
        } else {
            self.apply(&Prim::Cast(dtype), &[array])
        }
    }

    pub fn zeros(&self, dtype: DType, shape: &[usize]) -> Result<Array> {
        let sizes: Vec<Array> = shape.iter().map(|&length| Array::int(length as i64)).collect();
        let zero = Array::scalar(dtype, Number::Int(0));
        self.apply(&Prim::Broadcast, &Vec::from_iter([&zero].into_iter().chain(&sizes)))?
            .contiguous(&self.pool)
    }

    /// An array's row, as a view.
    #[inline]
    pub fn row(&self, array: &Array, number: usize) -> Array {
        let whole = array.layout();
        assert!(number < whole.shape[0], "an array that a loop steps through has its length");
        let offset = whole.offset + number as isize * whole.strides[0];
        // SAFETY: this is one row of the array.
        unsafe { array.with_layout(Layout { offset, ..whole.pick(1..whole.rank()) }) }
    }

    /// `Prim::Write` on `target` itself, which is copied only if something else holds it. `operands`
    /// are the value and then the path's. On an error `target` keeps its elements.
    pub fn write(&self, write: &Write, target: &mut Array, operands: &[&Array]) -> Result<()> {
        check_write_of(write, target, operands)?;
        if let Some(device) = &self.device
            && (target.on_device() || operands.iter().any(|array| array.on_device()))
        {
            device.unshare(target)?;
            let write = InPlace { write, target: target.clone(), operands: operands.to_vec() };
            // SAFETY: the type rule has passed, and the target has just been unshared.
            return unsafe { device.write(&[write]) }.map_err(|fault| fault.error);
        }
        target.unshare(&self.pool)?;
        let pending = self.pending(write, target, operands.iter().copied())?;
        // SAFETY: the write was made for `target`, which is contiguous and alone in its buffer.
        unsafe { pending.apply(target.data()) };
        Ok(())
    }

    /// A write into a host array that has been checked, and not yet made.
    #[inline(always)]
    pub fn pending<'a>(
        &self,
        write: &Write,
        target: &Array,
        operands: impl IntoIterator<Item = &'a Array>,
    ) -> Result<Pending<'a>> {
        let mut views = SmallVec::<[View; 6]>::new();
        operands.into_iter().for_each(|operand| views.push(operand.view()));
        assert!(views[0].dtype == target.dtype(), "a write keeps its target's dtype");
        Pending::new(self.isa, write, target.shape(), &views)
    }

    /// Makes all the writes, in order, or none. A fault's node is a position among them.
    #[inline]
    pub fn write_all<'a>(
        &self,
        writes: impl Iterator<Item = (&'a Write, &'a RefCell<Array>, &'a [Array])> + Clone,
    ) -> Result<(), Fault> {
        if let Some(device) = &self.device {
            for ((write, target, operands), at) in writes.clone().zip(0..) {
                let mut target = target.borrow_mut();
                check_write_of(write, &target, &Vec::from_iter(operands))
                    .and_then(|()| device.unshare(&mut target))
                    .map_err(Fault::at(at))?;
            }
            let writes = writes.map(|(write, target, operands)| InPlace {
                write,
                target: target.borrow().clone(),
                operands: operands.iter().collect(),
            });
            // SAFETY: each type rule has passed, and every target has just been unshared.
            return unsafe { device.write(&writes.collect::<Vec<_>>()) };
        }
        // The last write is made where it is checked, since moving it costs as much as a short line.
        let (mut earlier, mut writes) =
            (Vec::<(Pending, *mut u8)>::new(), writes.zip(0..).peekable());
        while let Some(((write, target, operands), at)) = writes.next() {
            let mut target = target.borrow_mut();
            target.unshare(&self.pool).map_err(Fault::at(at))?;
            let checked = self.pending(write, &target, operands);
            if let (Ok(last), None) = (&checked, writes.peek()) {
                // SAFETY: each write was made for its target, which is contiguous and alone in its
                // buffer. A second `unshare` leaves that where it is.
                unsafe {
                    earlier.iter().for_each(|(write, target)| write.apply(*target));
                    last.apply(target.data());
                }
                break;
            }
            earlier.push((checked.map_err(Fault::at(at))?, target.data()));
        }
        Ok(())
    }
}

impl Planned {
    #[inline(always)]
    pub fn run(
        &self,
        slots: &mut [Array],
        outputs: &mut Vec<Array>,
        hooks: &mut Hooks,
    ) -> Result<(), Fault> {
        for (at, dtype, shape) in &self.slots {
            let slot = &slots[*at];
            let own = slot.shape();
            let fits = slot.dtype() == *dtype
                && own.len() == shape.len()
                && (0..own.len()).all(|axis| own[axis] == shape[axis])
                && slot.is_contiguous();
            assert!(fits, "a plan gets the slots that it was made for");
        }
        assert!(outputs.is_empty());
        // SAFETY: the slots have just been checked. After a failure no output is read.
        unsafe { self.plan.run(slots, outputs, hooks) }.inspect_err(|_| outputs.clear())
    }

    pub fn describe(&self, slots: &[String], lines: &mut Lines) -> Vec<String> {
        self.plan.describe(slots, lines)
    }
}
