//! The loops that transformations make.

use super::builder::Builder;
use crate::array::DType;
use crate::diagnostic::Result;
use crate::graph::{Expr, Flow, Loop, Operands, Type};

/// A loop that is being put together.
pub struct Draft<'a> {
    b: &'a Builder<'a>,
    binder: u64,
    inits: Vec<Expr>,
    pub arrays: Vec<Expr>,
}

impl<'a> Draft<'a> {
    /// Also returns the placeholders of the step and of each carry.
    pub fn new(b: &'a Builder<'a>, inits: Vec<Expr>) -> (Self, Expr, Vec<Expr>) {
        let binder = b.graph.binder();
        let carries = inits
            .iter()
            .zip(1..)
            .map(|(init, index)| b.graph.bound(binder, index, init.ty().clone(), b.span))
            .collect();
        (
            Self { b, binder, inits, arrays: Vec::new() },
            b.graph.bound(binder, 0, Type::scalar(DType::I64), b.span),
            carries,
        )
    }

    /// The placeholder for a step's element of `array`.
    pub fn element(&mut self, array: Expr) -> Expr {
        let mut ty = array.ty().clone();
        ty.dims.remove(0);
        self.arrays.push(array);
        self.b.graph.bound(
            self.binder,
            (self.inits.len() + self.arrays.len()) as u32,
            ty,
            self.b.span,
        )
    }

    pub fn finish(
        self,
        steps: &Expr,
        reverse: bool,
        body: impl IntoIterator<Item = Expr>,
    ) -> Result<Expr> {
        let own = Loop {
            binder: self.binder,
            carries: self.inits.len() as u32,
            xs: self.arrays.len() as u32,
            reverse,
            tested: false,
        };
        let operands: Operands =
            [steps.clone()].into_iter().chain(self.inits).chain(self.arrays).chain(body).collect();
        self.b.graph.flow(Flow::Loop(own), operands, self.b.span)
    }
}
