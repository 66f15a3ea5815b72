//! The derivative of each elementwise primitive.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use super::cotangent::{Cotangent, may_stretch_to_nothing};
use super::kink::{Kink, is_formula_of, level, located};
use super::squares::summed_square;
use super::ties::Tie;
use crate::array::DType;
use crate::diagnostic::{Result, bail};
use crate::graph::{Binary, Builder, Expr, Operands, Prim, Reduce, Special, Unary, wide_type};
use crate::stack::deeper;

/// The share of `y`'s operand at `position`; `None` if it is zero.
pub fn pull_back(
    b: &Builder,
    prim: &Prim,
    y: &Expr,
    g: &Cotangent,
    position: usize,
) -> Result<Option<Cotangent>> {
    let (operands, zero) = (y.operands(), b.number(0.0, y));
    let own = &operands[position];
    let share = match prim {
        Prim::Unary(op) => return unary(b, *op, own, y, g),
        Prim::Cast(_) => return Ok(Some(g.with(b.cast(&g.expr, wide_type(own))?))),
        Prim::Binary(op) => binary(b, *op, y, g, position)?,
        Prim::Special { op, .. } if !op.is_smooth_in(position) => None,
        &Prim::Special { op, mut orders } => {
            orders[position] += 1;
            if !op.has_derivative(orders) {
                let name = if op == Special::GammaDraw {
                    "a draw of this kind"
                } else {
                    &format!("`{}`", op.name())
                };
                bail!("{name} has first and second derivatives, but no higher ones");
            }
            let operands: Vec<_> = operands.iter().collect();
            Some(g.times(b, &b.prim(Prim::Special { op, orders }, &operands)?)?)
        }
        Prim::MulNoNan if position == 0 => Some(g.times(b, &operands[1])?),
        Prim::MulNoNan => Some(Cotangent::masked(operands[0].clone()).times(b, &g.expr)?),
        _ if position == 1 => Some(Cotangent::masked(b.select(&operands[0], &g.expr, &zero)?)),
        _ => Some(Cotangent::masked(b.select(&operands[0], &zero, &g.expr)?)),
    };
    let alone = operands.iter().all(|other| other == own || other.ty().rank() == 0);
    let may_vanish =
        operands.iter().any(|other| other != own && may_stretch_to_nothing(own, other));
    let summed =
        |share: Cotangent| Ok(share.with(b.sum_like(&share.expr, own)?).masked_if(may_vanish));
    share.map(|share| if alone { Ok(share) } else { summed(share) }).transpose()
}

/// `share * e`, if that is the share of the divisor in some `y / e`. It holds `y / e / e`, which
/// leaves the range long before the product does.
fn times_divisor(b: &Builder, share: &Expr, e: &Expr) -> Result<Option<Expr>> {
    let is_over_e =
        |x: &Expr| x.prim() == Some(&Prim::Binary(Binary::Divide)) && x.operands()[1] == *e;
    let mut operands: Operands = share.operands().iter().cloned().collect();
    let is_linear = match share.prim() {
        Some(Prim::MulNoNan | Prim::Binary(Binary::Multiply))
            if is_over_e(&operands[1]) && is_over_e(&operands[1].operands()[0]) =>
        {
            operands[1] = operands[1].operands()[0].clone();
            return b.graph.rebuild(share, operands).map(Some);
        }
        // Such a sum undoes a broadcast of `e`.
        Some(Prim::Reduce { op: Reduce::Sum, axes, keep }) => {
            *keep || axes.iter().copied().eq(0..axes.len() as u8)
        }
        prim => matches!(prim, Some(Prim::Unary(Unary::Negative) | Prim::SumTo)),
    };
    if is_linear && let Some(inner) = deeper(|| times_divisor(b, &operands[0], e))? {
        operands[0] = inner;
        return b.graph.rebuild(share, operands).map(Some);
    }
    Ok(None)
}

fn unary(b: &Builder, op: Unary, x: &Expr, y: &Expr, g: &Cotangent) -> Result<Option<Cotangent>> {
    use Unary::*;
    let (n, f) = (|number| b.number(number, x), |op, x: &Expr| b.unary(op, x));
    let one_minus_square = || b.mul(&b.sub(&n(1.0), x)?, &b.add(&n(1.0), x)?);
    let one_plus_square = |x: &Expr| b.add(&n(1.0), &f(Square, x)?);
    Ok(Some(match op {
        Sign | Floor | Ceil | Rint | Invert => return Ok(None),
        Negative => g.negated(b)?,
        Abs => {
            let slope = f(Sign, &Tie::Side.mark(b, &[x, &n(0.0)], &[]))?;
            level(b, g.times(b, &slope)?, &b.equal(x, &n(0.0))?, &g.expr, &[x])?
        }
        Square => g.times(b, &b.mul(&n(2.0), x)?)?,
        Sqrt if let Some((term, _)) = summed_square(x) => {
            let at_zero = Tie::Origin.mark(b, &[&b.equal(y, &n(0.0))?, x, term], &[]);
            Cotangent::masked(b.select(&at_zero, &n(0.0), &g.expr)?)
                .times(b, &b.div(&n(0.5), &b.select(&at_zero, &n(1.0), y)?)?)?
        }
        Sqrt => g.times(b, &b.div(&n(0.5), y)?)?,
        Exp if let Some(product) = times_divisor(b, &g.expr, y)? => g.with(product),
        Exp => g.times(b, y)?,
        Expm1 => g.times(b, &f(Exp, x)?)?,
        Log => g.over(b, x)?,
        Log1p => g.over(b, &b.add(x, &n(1.0))?)?,
        Log2 => g.over(b, &b.mul(x, &n(LN_2))?)?,
        Log10 => g.over(b, &b.mul(x, &n(LN_10))?)?,
        Sin => g.times(b, &f(Cos, x)?)?,
        Cos => g.times(b, &b.neg(&f(Sin, x)?)?)?,
        Tan => g.times(b, &one_plus_square(y)?)?,
        Arcsin => g.over(b, &f(Sqrt, &one_minus_square()?)?)?,
        Arccos => g.over(b, &f(Sqrt, &one_minus_square()?)?)?.negated(b)?,
        Arctan => g.over(b, &one_plus_square(x)?)?,
        Sinh => g.times(b, &f(Cosh, x)?)?,
        Cosh => g.times(b, &f(Sinh, x)?)?,
        Tanh => g.times(b, &b.sub(&n(1.0), &f(Square, y)?)?)?,
        Arcsinh => g.over(b, &f(Cosh, y)?)?,
        Arccosh => g.over(b, &f(Sinh, y)?)?,
        Arctanh => g.over(b, &one_minus_square()?)?,
        Erf | Erfc => {
            let height = if op == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI };
            g.times(b, &b.mul(&n(height), &f(Exp, &b.neg(&f(Square, x)?)?)?)?)?
        }
        Erfinv | Erfcinv => {
            let height = if op == Erfinv { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI };
            g.times(b, &b.mul(&n(1.0 / height), &f(Exp, &f(Square, y)?)?)?)?
        }
        Erfcx => g.times(b, &b.cast(&erfcx_slope(b, &b.cast(x, DType::F64)?)?, x.dtype())?)?,
        Gammaln => g.times(b, &f(Digamma, x)?)?,
        Digamma => g.times(b, &b.binary(Binary::Polygamma, &n(1.0), x)?)?,
    }))
}

/// `2 x erfcx(x) - 2 / sqrt(pi)`. That cancels as `x` grows, and so its asymptotic series takes over.
fn erfcx_slope(b: &Builder, x: &Expr) -> Result<Expr> {
    let n = |number| b.number(number, x);
    let product = b.mul(&b.add(x, x)?, &b.unary(Unary::Erfcx, x)?)?;
    let step = b.div(&n(-0.5), &b.unary(Unary::Square, x)?)?;
    let series = (0..10).rev().try_fold(n(0.0), |rest, k| {
        b.mul(&b.mul(&step, &n(f64::from(2 * k + 1)))?, &b.add(&rest, &n(1.0))?)
    })?;
    let far = b.mul(&series, &n(FRAC_2_SQRT_PI))?;
    b.select(&b.less(&n(16.0), x)?, &far, &b.sub(&product, &n(FRAC_2_SQRT_PI))?)
}

/// The share has `y`'s shape.
fn binary(
    b: &Builder,
    op: Binary,
    y: &Expr,
    g: &Cotangent,
    position: usize,
) -> Result<Option<Cotangent>> {
    use Binary::*;
    let (left, right) = (&y.operands()[0], &y.operands()[1]);
    let (own, other) = if position == 0 { (left, right) } else { (right, left) };
    let n = |number| b.number(number, y);
    Ok(Some(match (op, position) {
        (Add, _) | (Subtract | Mod, 0) => g.clone(),
        (Subtract, _) => g.negated(b)?,
        (Multiply, _) => g.times(b, other)?,
        (Divide, 0) => g.over(b, right)?,
        (Divide, _) => g.times(b, &b.div(y, right)?)?.negated(b)?,
        (Mod, _) => g.times(b, &b.binary(FloorDivide, left, right)?)?.negated(b)?,
        (Power, 0) => match right.number().map(|power| power.to::<f64>()) {
            Some(0.0) => return Ok(None),
            Some(2.0) => return unary(b, Unary::Square, left, y, g),
            Some(0.5) => return unary(b, Unary::Sqrt, left, y, g),
            Some(power) => g.times(b, &b.mul(right, &b.binary(Power, left, &n(power - 1.0))?)?)?,
            None => {
                // `x ** 0` is flat at 0 too.
                let is_flat = b.binary(And, &b.equal(left, &n(0.0))?, &b.equal(right, &n(0.0))?)?;
                let lowered = b.select(&is_flat, &n(0.0), &b.sub(right, &n(1.0))?)?;
                let slope = b.mul(right, &b.binary(Power, left, &lowered)?)?;
                of_power(b, g, &slope, y, other)?
            }
        },
        (Power, _) => {
            let base = b.select(&b.equal(left, &n(0.0))?, &n(1.0), left)?;
            of_power(b, g, &b.mul(y, &b.unary(Unary::Log, &base)?)?, y, other)?
        }
        (Maximum | Minimum, _) => {
            let [one, two] =
                [[left, right], [right, left]].map(|pair| Tie::Side.mark(b, &pair, &[]));
            let is_above = (op == Maximum) != (position == 0);
            let loses = if is_above { b.less(&two, &one)? } else { b.less(&one, &two)? };
            let won = b.select(&b.equal(&one, &two)?, &b.mul(&g.expr, &n(0.5))?, &g.expr)?;
            let share = Cotangent::masked(b.select(&loses, &n(0.0), &won)?);
            if !is_formula_of(&g.expr, own) {
                return Ok(Some(share));
            }
            level(b, share, &b.equal(left, right)?, &g.expr, &[left, right])?
        }
        (Arctan2, _) => {
            // In units of the larger side, the squares neither overflow nor vanish.
            let size = |x| b.unary(Unary::Abs, x);
            let larger = b.binary(Maximum, &size(left)?, &size(right)?)?;
            let unit = b.select(&b.less(&larger, &n(f64::INFINITY))?, &larger, &n(1.0))?;
            let unit = b.prim(Prim::StopGradient, &[&unit])?;
            let (up, across) = (b.div(left, &unit)?, b.div(right, &unit)?);
            let squares =
                b.add(&b.unary(Unary::Square, &up)?, &b.unary(Unary::Square, &across)?)?;
            let side = if position == 0 { across } else { b.neg(&up)? };
            g.times(b, &b.div(&b.div(&side, &squares)?, &unit)?)?
        }
        (Polygamma, 1) => g.times(b, &b.binary(Polygamma, &b.add(left, &n(1.0))?, right)?)?,
        _ => return Ok(None),
    }))
}

/// `g * slope`. At a base of zero, the mixed derivative with `other` needs an exponent above 1.
fn of_power(b: &Builder, g: &Cotangent, slope: &Expr, y: &Expr, other: &Expr) -> Result<Cotangent> {
    let (base, exponent) = (&y.operands()[0], &y.operands()[1]);
    let is_low = b.binary(Binary::LessEqual, exponent, &b.number(1.0, y))?;
    let at = b.binary(Binary::And, &b.equal(base, &b.number(0.0, y))?, &is_low)?;
    Ok(Kink::Curved.mark(b, g.times(b, slope)?, &located(b, &at, &g.expr)?, &[other]))
}
