//! Kinks, such as a norm's at zero. A gradient is given there by convention, and differentiating
//! that would give a finite number with no meaning. So the share is marked, and a second derivative
//! through the mark is NaN. A mark is its first operand, and costs a first derivative nothing.

use std::rc::Rc;

use super::Cotangent;
use super::support::support;
use crate::diagnostic::Result;
use crate::graph::{Argument, Expr, Named, Op, Prim};
use crate::transform::builder::Builder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kink {
    /// The curvature is unbounded near it.
    Curved,
    /// It joins flat pieces, so there is no curvature to miss unless the cotangent varies.
    Flat,
}

const NAME: &str = "kink";

pub fn is_mark(x: &Expr) -> bool {
    matches!(x.op(), Op::Named(named) if &*named.name == NAME)
}

/// `g` where the kink is, and zeros elsewhere.
pub fn located(b: &Builder, at: &Expr, g: &Expr) -> Result<Expr> {
    b.select(at, g, &b.number(0.0, g))
}

impl Kink {
    /// `share`, with no derivative for any of `along` wherever `located` reaches the cost. Those
    /// all broadcast to its shape.
    pub fn mark(self, b: &Builder, share: Cotangent, located: &Expr, along: &[&Expr]) -> Cotangent {
        let operands = [&[&share.expr, located], along].concat();
        let arguments = vec![
            ("x".into(), Argument::List(vec![Argument::Operand { weak: false }; operands.len()])),
            ("flat".into(), Argument::Bool(self == Self::Flat)),
        ];
        let body = b.graph.parameter(0, share.expr.ty(), b.span);
        let named = Rc::new(Named { name: NAME.into(), arguments, body });
        share.with(b.graph.named(named, operands.into_iter().cloned().collect(), b.span))
    }

    pub fn of(mark: &Named) -> Self {
        let is_flat = mark.arguments.iter().any(|own| own.1 == Argument::Bool(true));
        if is_flat { Self::Flat } else { Self::Curved }
    }
}

/// `mark`, moved from the zeros that it was put on to `share`; `None` if it is no such mark.
pub fn moved(b: &Builder, mark: &Expr, share: &Expr) -> Result<Option<Expr>> {
    if !is_mark(mark) || !super::is_zeros(&mark.operands()[0]) {
        return Ok(None);
    }
    let operands = [share].into_iter().chain(&mark.operands()[1..]).cloned().collect();
    b.graph.node(mark.op(), operands, b.span).map(Some)
}

/// What a mark with the cotangent `h` gives to `x`: NaN over each kink that `h` is not zero on.
pub fn undefined(b: &Builder, mark: &Expr, h: &Cotangent, x: &Expr) -> Result<Cotangent> {
    let (share, located) = (&mark.operands()[0], &mark.operands()[1]);
    let spoiled = |x: &Expr| b.prim(Prim::Scale, &[x, &b.number(f64::NAN, x)]);
    // `jvp` transposes this, so it is linear in `h`, and the sum is guarded on both sides.
    let whole = b.sum_like(&spoiled(&h.expr)?, located)?;
    let mut each = spoiled(&b.broadcast_like(&whole, share)?)?;
    if let Some(reaches) = support(b, located, 0.0)? {
        each = self::located(b, &reaches, &each)?;
    }
    Ok(Cotangent::masked(b.sum_like(&each, x)?))
}
