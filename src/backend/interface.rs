//! What every backend offers.

use super::meter::Meter;
use crate::array::{Array, DType};
use crate::compile::ir::Block;
use crate::compile::{Fault, Target};
use crate::diagnostic::Result;
use crate::graph::Prim;

/// Arithmetic on a half type is widened first, unless a backend asks for a product.
pub trait Backend {
    /// Computes a primitive on operands that may be strided. Views, lengths and checks of values
    /// never come here.
    ///
    /// # Safety
    /// The type rule has passed, and given `dtype` and `shape`.
    unsafe fn apply(
        &self,
        prim: &Prim,
        operands: &[&Array],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Array>;

    /// Whether `apply` takes a product of these halves as they are, and gives it in `f32`.
    fn multiplies_halves(&self, _operands: &[&Array], _shape: &[usize]) -> bool {
        false
    }

    /// `topk` of a host array that is not empty, if it has a quicker way than a whole sort.
    fn top(
        &self,
        _x: &Array,
        _axis: usize,
        _count: usize,
        _largest: bool,
    ) -> Option<Result<[Array; 2]>> {
        None
    }

    fn target(&self) -> Target;

    /// The block has its lengths, and no control unless the target takes them.
    fn plan(&self, block: Block) -> Result<Box<dyn Plan>>;
}

/// A block, ready to run.
pub trait Plan {
    /// `outputs` starts empty. Each is contiguous, and is either a whole slot or shares no memory with
    /// one. It may write to a slot, which it first makes its own.
    ///
    /// # Safety
    /// The slots are contiguous and have the types that were planned for.
    unsafe fn run(
        &self,
        slots: &mut [Array],
        outputs: &mut Vec<Array>,
        hooks: &mut Hooks,
    ) -> Result<(), Fault>;

    /// Adds a line for each step, and gives the names of the outputs.
    fn describe(&self, slots: &[String], lines: &mut Lines) -> Vec<String>;
}

/// Receives what `debug_print` shows.
pub type Printer<'a> = &'a mut dyn FnMut(&str, &Array);

/// Who watches a run.
pub struct Hooks<'a> {
    pub print: Printer<'a>,
    /// It gets a lap after each step.
    pub meter: Option<&'a mut Meter>,
    /// Only plans are wanted, so a loop that stacks nothing takes one step, and need not end.
    pub is_dry: bool,
}

impl<'a> Hooks<'a> {
    #[inline]
    pub fn new(print: Printer<'a>) -> Self {
        Self { print, meter: None, is_dry: false }
    }
}

/// The text of a plan. The blocks of a control are sections before its own line.
#[derive(Default)]
pub struct Lines {
    pub text: Vec<String>,
    depth: usize,
    names: usize,
}

impl Lines {
    pub fn push(&mut self, line: impl std::fmt::Display) {
        self.text.push(format!("{}{line}", "  ".repeat(self.depth)));
    }

    /// The first of `count` numbers that no other buffer has in its name.
    pub fn numbers(&mut self, count: usize) -> usize {
        self.names += count;
        self.names - count
    }

    /// `fill` adds the lines of a block, and gives the names of its outputs.
    pub fn section(&mut self, title: &str, fill: impl FnOnce(&mut Self) -> Vec<String>) {
        self.push(format_args!("{title}:"));
        self.depth += 1;
        let outputs = crate::stack::deeper(|| fill(self));
        self.push(format_args!("gives: {}", outputs.join(", ")));
        self.depth -= 1;
    }
}
