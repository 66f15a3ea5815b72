//! Kinks, such as a norm's at zero. A gradient is given there by convention, and differentiating
//! that would give a finite number with no meaning. So the share is marked, and a second derivative
//! through the mark is NaN. A mark is its first operand, and costs a first derivative nothing.
//!
//! `jvp` transposes a gradient, which turns each mark into a forward one, on the kink's tangent.

use super::cotangent::{Cotangent, zeros_for};
use super::marks::{KINK, is_mark, mark};
use super::support::support;
use crate::diagnostic::Result;
use crate::graph::{Argument, Binary, Builder, Expr, Named, Op, Prim, Unary};
use crate::transform::masked::Masked;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kink {
    /// The curvature is unbounded near it.
    Curved,
    /// It joins flat pieces, so there is no curvature to miss unless the cotangent varies.
    Flat,
    /// As `Flat`, and only a cost that is level there may be smooth, with a curvature to miss.
    Level,
}

/// How many nodes a short formula has at most.
const FORMULA: usize = 96;

/// A product with a matrix, as in a layer.
fn is_product(x: &Expr) -> bool {
    let multiplies = match x.op() {
        Op::Named(own) => Masked::of(own).is_some() || ["conv2d", "einsum"].contains(&&*own.name),
        _ => x.prim() == Some(&Prim::MatMul),
    };
    multiplies && x.operands().iter().any(|side| side.ty().rank() > 1)
}

/// `g` where the kink is, and zeros elsewhere.
pub fn located(b: &Builder, at: &Expr, g: &Expr) -> Result<Expr> {
    b.select(at, g, &b.number(0.0, g))
}

/// Where a cost's slope is zero, or NaN, as a product of zero and infinity is.
fn may_be_level(b: &Builder, slope: &Expr) -> Result<Expr> {
    b.unary(Unary::Invert, &b.less(&b.number(0.0, slope), &b.unary(Unary::Abs, slope)?)?)
}

/// `share`, marked as `Level` wherever `at` holds and the cotangent `g` may be zero.
pub fn level(
    b: &Builder,
    share: Cotangent,
    at: &Expr,
    g: &Expr,
    along: &[&Expr],
) -> Result<Cotangent> {
    let is_level = b.binary(Binary::And, at, &may_be_level(b, g)?)?;
    Ok(Kink::Level.mark(b, share, &located(b, &is_level, g)?, along))
}

/// Whether the cotangent `g` is a short formula of `x`, as for `relu(x) ** 2`. One that has come
/// back through a layer is not, since its zeros are those of dead units. Nor is a layer's own, which
/// a blank input puts on the kink.
pub fn is_formula_of(g: &Expr, mut x: &Expr) -> bool {
    while let Some(Prim::Cast(_) | Prim::Binary(Binary::Maximum)) = x.prim() {
        x = &x.operands()[0];
    }
    let is_biased = x.prim() == Some(&Prim::Binary(Binary::Add));
    if is_product(x) || is_biased && x.operands().iter().any(is_product) {
        return false;
    }
    let (mut pending, mut is_met) = (vec![g], false);
    for _ in 0..FORMULA {
        let Some(node) = pending.pop() else { return is_met };
        is_met |= node == x;
        if node.id() > x.id() && node.dtype().is_float() {
            if is_product(node) {
                return false;
            }
            pending.extend(node.operands().iter().take(if is_mark(node) { 1 } else { usize::MAX }));
        }
    }
    false
}

impl Kink {
    /// `share`, with no derivative for any of `along` wherever `located` reaches the cost. Those
    /// all broadcast to its shape. A forward mark has a mask for `located`, and the mask's shape.
    pub fn mark(self, b: &Builder, share: Cotangent, located: &Expr, along: &[&Expr]) -> Cotangent {
        let operands = [&[&share.expr, located], along].concat();
        share.with(mark(b, KINK, &operands, [("kind", Argument::Int(self as i64))]))
    }

    pub fn of(mark: &Named) -> Self {
        let is_own =
            |&kind: &Self| mark.arguments.iter().any(|own| own.1 == Argument::Int(kind as i64));
        [Self::Flat, Self::Level].into_iter().find(is_own).unwrap_or(Self::Curved)
    }

    /// The transpose of `mark`, whose cotangent is the tangent `h`: the node that it gives a share,
    /// and that share. It is zeros, with a forward mark wherever `h` moves across a kink.
    pub fn transposed<'a>(
        self,
        b: &Builder,
        mark: &'a Expr,
        h: &Cotangent,
        along: &[&Expr],
    ) -> Result<(&'a Expr, Cotangent)> {
        let located = &mark.operands()[1];
        let size = b.sum_like(&b.unary(Unary::Abs, &h.expr)?, located)?;
        let moves = b.binary(Binary::NotEqual, &size, &b.number(0.0, &size))?;
        let crosses = within_support(b, moves, located)?;
        // Beside the true tangent, the zeros vanish and leave it their mark.
        let target = match (located.prim(), located.operands()) {
            (Some(Prim::Where), [_, g, _]) if g.ty() == located.ty() => g,
            _ => located,
        };
        Ok((target, self.mark(b, Cotangent::masked(zeros_for(b, target)?), &crosses, along)))
    }

    /// What a mark with the cotangent `h` gives to `x`: NaN over each kink that `h` reaches.
    pub fn undefined(self, b: &Builder, mark: &Expr, h: &Cotangent, x: &Expr) -> Result<Cotangent> {
        let (share, place, h) = (&mark.operands()[0], &mark.operands()[1], &h.expr);
        let spoiled = |x: &Expr| b.prim(Prim::MulNoNan, &[x, &b.number(f64::NAN, x)]);
        // `jvp` transposes this, so it is linear in `h`, and the sum is guarded on both sides.
        let each = if is_forward(mark) {
            let mut at = within_support(b, place.clone(), h)?;
            if self == Self::Level {
                at = b.binary(Binary::And, &at, &may_be_level(b, h)?)?;
            }
            // Here `h` is the cost's slope, and one that is computed as zero hides no kink.
            let whole = located(b, &at, &b.mul(h, &b.number(f64::NAN, h))?)?;
            spoiled(&b.graph.distinct(b.add(&whole, &zeros_for(b, x)?)?, b.span))?
        } else {
            let whole = b.sum_like(&spoiled(h)?, place)?;
            // Each `x` has its own copy, or else their tangents could cancel before they are spoiled.
            let each = spoiled(&b.graph.distinct(b.broadcast_like(&whole, share)?, b.span))?;
            support(b, place, 0.0)?.map_or(Ok(each.clone()), |at| located(b, &at, &each))?
        };
        Ok(Cotangent::masked(b.sum_like(&each, x)?))
    }
}

pub fn is_forward(mark: &Expr) -> bool {
    !mark.operands()[1].dtype().is_float()
}

/// `mask`, but false where the cotangent `g` is only filled in.
pub fn within_support(b: &Builder, mask: Expr, g: &Expr) -> Result<Expr> {
    support(b, g, 0.0)?.map_or(Ok(mask.clone()), |at| b.binary(Binary::And, &mask, &at))
}
