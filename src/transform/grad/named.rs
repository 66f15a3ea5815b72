//! The library functions whose derivatives are shorter, or better, than those of their bodies.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::cotangent::Cotangent;
use super::kink::{is_formula_of, level};
use super::squares::{Root, is_squeeze};
use super::ties::Tie;
use crate::diagnostic::Result;
use crate::graph::{Binary, Builder, Expr, Item, Named, Prim, Reduce, Unary, Walk};
use crate::transform::library::{sigmoid, softmax, summed_axes};
use crate::transform::patterns::squared;

/// The share of the first operand, which is the only float; `None` if the body has to give it.
pub fn pull_back(b: &Builder, named: &Named, y: &Expr, g: &Cotangent) -> Result<Option<Cotangent>> {
    let (x, zero) = (&y.operands()[0], b.number(0.0, y));
    if Builder::is_named(y, "relu") {
        let zero = &zero;
        let is_above = b.less(zero, &Tie::Side.mark(b, &[x, zero], &[]))?;
        let share = Cotangent::masked(b.select(&is_above, &g.expr, &b.number(0.0, &g.expr))?);
        if !is_formula_of(&g.expr, x) {
            return Ok(Some(share));
        }
        return level(b, share, &b.equal(x, zero)?, &g.expr, &[x]).map(Some);
    }
    if Builder::is_named(y, "sigmoid") && x.dtype() == y.dtype() && named.takes_array_first() {
        // `1 - y` would round the upper tail to zero.
        let x = b.wide(x)?;
        let own = if x.dtype() == y.dtype() { y.clone() } else { sigmoid(b, &x)? };
        return g.times(b, &b.mul(&own, &sigmoid(b, &b.neg(&x)?)?)?).map(Some);
    }
    // A body computes the half types in `f32`, and a list of operands is stacked in it.
    if x.dtype() != y.dtype() || y.dtype().is_half() || !named.takes_array_first() {
        return Ok(None);
    }
    let total = |share: &Cotangent| {
        b.reduce(Reduce::Sum, &share.expr, summed_axes(named), true).map(|sum| share.with(sum))
    };
    Ok(Some(match &*named.name {
        "softplus" => g.times(b, &sigmoid(b, x)?)?,
        "log1mexp" => {
            // At zero, the difference is a zero of the sign that makes the slope `-inf`.
            let rest = b.sub(&zero, &b.unary(Unary::Expm1, x)?)?;
            g.times(
                b,
                &b.neg(&b.mul(&b.unary(Unary::Exp, x)?, &b.div(&b.number(1.0, x), &rest)?)?)?,
            )?
        }
        "softmax" => {
            let weighted = g.times(b, y)?;
            g.with(b.sub(&weighted.expr, &total(&weighted)?.times(b, y)?.expr)?)
        }
        "log_softmax" => {
            let spread = total(g)?.times(b, &b.unary(Unary::Exp, y)?)?;
            g.with(b.sub(&g.expr, &spread.expr)?)
        }
        "logsumexp" if !summed_axes(named).is_empty() => {
            // Once they are finite, infinite terms share the gradient as ties do.
            let most = b.largest(x);
            let above = b.binary(Binary::Maximum, x, &b.number(-most, x))?;
            let finite = b.binary(Binary::Minimum, &above, &b.number(most, x))?;
            let axes = summed_axes(named);
            with_axes_kept(b, g, x, axes)?.times(b, &softmax(b, &finite, axes)?)?
        }
        "gelu" if named.arguments.len() == 1 => g.times(b, &gelu_slope(b, x)?)?,
        "var" if y.operands().len() == 1 => return of_variance(b, named, y, g),
        "norm" | "std" if y.operands().len() == 1 => return of_root(b, named, y, g),
        "cross_entropy" if named.arguments.len() == 2 => {
            // Its body ends in a division by the number of labels.
            let body = b.graph.expand(named, y.operands(), b.span)?;
            let parts = Walk::pruned([&body], |node| y.operands().contains(node)).exprs;
            let part = |name| {
                parts.iter().find(|node| node.op().name() == name && !y.operands().contains(node))
            };
            let (Some(logs), Some(hot)) = (part("log_softmax"), part("one_hot")) else {
                return Ok(None);
            };
            let errors = b.sub(&b.unary(Unary::Exp, logs)?, &b.cast(hot, y.dtype())?)?;
            g.over(b, &body.operands()[1])?.times(b, &errors)?
        }
        _ => return Ok(None),
    }))
}

/// The body of a function whose pieces meet where `where` compares its operand, with that marked.
pub fn with_ties(b: &Builder, named: &Named, y: &Expr) -> Result<Expr> {
    let body = b.graph.expand(named, y.operands(), b.span)?;
    let (true, Some(Prim::Where), [test, yes, no]) =
        (&*named.name == "leaky_relu", body.prim(), body.operands())
    else {
        return Ok(body);
    };
    let [x, zero] = test.operands() else { return Ok(body) };
    let sides = [Tie::Side.mark(b, &[x, zero], &[]), zero.clone()];
    b.select(&b.graph.rebuild(test, sides.into_iter().collect())?, yes, no)
}

/// The cotangent of a reduction of `x`, made to broadcast against `x`.
fn with_axes_kept(b: &Builder, g: &Cotangent, x: &Expr, axes: &[u8]) -> Result<Cotangent> {
    let rank = x.ty().rank();
    if [0, rank].contains(&g.expr.ty().rank()) {
        return Ok(g.clone());
    }
    let item = |axis: usize| if axes.contains(&(axis as u8)) { Item::NewAxis } else { Item::WHOLE };
    Ok(g.with(b.index(&g.expr, &(0..rank).map(item).collect::<Vec<_>>(), &[])?))
}

/// The normal distribution at `x`, plus `x` times its density.
fn gelu_slope(b: &Builder, x: &Expr) -> Result<Expr> {
    let n = |number| b.number(number, x);
    let z = b.mul(x, &n(FRAC_1_SQRT_2))?;
    let chance = b.mul(&n(0.5), &b.add(&n(1.0), &b.unary(Unary::Erf, &z)?)?)?;
    let bell = b.unary(Unary::Exp, &b.neg(&b.unary(Unary::Square, &z)?)?)?;
    b.add(&chance, &b.mul(&n(FRAC_2_SQRT_PI / 2.0), &b.prim(Prim::MulNoNan, &[&bell, &z])?)?)
}

/// The body is `sum(d ** 2) / count`. `d` is `x - mean(x)`, which sums to zero, so that nothing goes
/// back through the mean.
fn of_variance(b: &Builder, named: &Named, y: &Expr, g: &Cotangent) -> Result<Option<Cotangent>> {
    let body = b.graph.expand(named, y.operands(), b.span)?;
    let (Some(Prim::Binary(Binary::Divide)), [total, count]) = (body.prim(), body.operands())
    else {
        return Ok(None);
    };
    let Some(Prim::Reduce { op: Reduce::Sum, axes, .. }) = total.prim() else { return Ok(None) };
    let Some(d) = squared(&total.operands()[0]) else { return Ok(None) };
    let slope = b.mul(&b.number(2.0, y), d)?;
    with_axes_kept(b, &g.over(b, count)?, d, axes)?.times(b, &slope).map(Some)
}

/// The Euclidean norm is a `Root` of `x`, and `std` is one of the `d` of `of_variance`.
fn of_root(b: &Builder, named: &Named, y: &Expr, g: &Cotangent) -> Result<Option<Cotangent>> {
    let body = b.graph.expand(named, y.operands(), b.span)?;
    let kept = if is_squeeze(&body) { &body.operands()[0] } else { &body };
    let Some(root) = Root::of(kept) else { return Ok(None) };
    let keep = |x: &Cotangent| with_axes_kept(b, x, root.terms[0], root.axes);
    Ok(root.shares(b, &keep(&g.with(y.clone()))?.expr, &keep(g)?)?.pop())
}
