//! The table of decompositions: primitives in terms of other primitives.
//!
//! It knows no backend and no format. Whoever lacks a primitive asks for it here, and is handed each
//! node of the answer to rewrite in its turn.

mod axes;
mod draws;
mod elementwise;
mod linalg;
mod special;
mod term;

pub use axes::WINDOW_FITS;
pub use draws::{draw, evaluation_key, step_key};
pub use term::{Term, Terms};

use crate::array::DType;
use crate::diagnostic::Result;
use crate::graph::{Along, Expr, Prim, Reduce, Rewriter};

/// Whether no engine applies it, so that it has to be decomposed first.
pub fn is_composite(prim: &Prim) -> bool {
    matches!(prim, Prim::MulNoNan | Prim::SumTo | Prim::DetachedMax(_))
}

/// The same value from other operations, if the table has a way. A `Graph` is a `Rewriter` too.
pub fn decompose(rewriter: &dyn Rewriter, expr: &Expr) -> Option<Result<Expr>> {
    let (prim, (x, rest)) = (expr.prim()?, expr.operands().split_first()?);
    let b = &Terms::new(rewriter, expr.span());
    Some(match *prim {
        Prim::Unary(op) => elementwise::unary(op, b.term(x))?.expr(),
        Prim::Binary(op) => elementwise::binary(op, b.term(x), b.term(&rest[0]))?.expr(),
        Prim::MulNoNan => (b.term(x) * b.term(&rest[0])).unless(b.term(x).eq(0), 0).expr(),
        Prim::DetachedMax(ref axes) => axes::peak(b, x, axes),
        Prim::SumTo => axes::sum_to(b, x, rest),
        Prim::Reduce { op, ref axes, keep } if x.dtype() == DType::Bool => {
            axes::of_booleans(b, op, x, axes, keep)
        }
        Prim::Reduce { op: op @ (Reduce::Sum | Reduce::Prod), ref axes, keep } => {
            axes::total(b, op, x, axes, keep)
        }
        Prim::Along { op: Along::Cumprod, axis } => axes::cumprod(b, x, axis),
        Prim::Windows { axis } => axes::windows(b, x, axis.into(), rest),
        Prim::FoldKey => step_key(b.term(x), b.term(&rest[0])).expr(),
        Prim::Draw { distribution, dtype, site } => {
            draw(b, (distribution, dtype, site), expr.operands())?
        }
        Prim::Linalg(op) => linalg::linalg(b, op, expr.operands())?,
        _ => return None,
    })
}
