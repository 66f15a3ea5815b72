//! The backend itself.

use std::rc::Rc;

use super::machine::Machine;
use super::planner;
use super::values::Values;
use crate::array::{Array, DType, Pool};
use crate::backend::interface::{Backend, Plan};
use crate::backend::simd::Isa;
use crate::compile::Target;
use crate::compile::ir::Block;
use crate::diagnostic::Result;
use crate::graph::Prim;

pub struct Cpu(Values);

impl Cpu {
    pub fn new(isa: Isa, threads: usize, pool: Rc<Pool>) -> Result<Self> {
        Ok(Self(Values::new(Machine::new(isa, threads, pool)?.into())))
    }
}

impl Backend for Cpu {
    unsafe fn apply(
        &self,
        prim: &Prim,
        operands: &[&Array],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Array> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.0.apply(prim, operands, dtype, shape) }
    }

    fn top(
        &self,
        x: &Array,
        axis: usize,
        count: usize,
        largest: bool,
    ) -> Option<Result<[Array; 2]>> {
        Some(self.0.machine.top(x, axis, count, largest))
    }

    /// A run's arrays stay in the second cache.
    fn target(&self) -> Target {
        Target { run_bytes: 512 << 10, has_control: true, threads_for: |_, _| None }
    }

    fn plan(&self, block: Block) -> Result<Box<dyn Plan>> {
        Ok(Box::new(planner::plan(&self.0.machine, block)?))
    }
}
