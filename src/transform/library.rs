//! The few library functions that transformations bring into a graph, as the prelude's own nodes.

use std::rc::Rc;

use smallvec::smallvec;

use super::builder::Builder;
use crate::array::DType;
use crate::diagnostic::Result;
use crate::graph::{Argument, Binary, Expr, Named, Prim, Reduce, Unary, Walk};

/// The axes along which a `softmax`, a `log_softmax` or a `logsumexp` works.
pub fn summed_axes(named: &Named) -> &[u8] {
    let sum = Walk::new([&named.body]).exprs.into_iter().rev().find_map(|node| match node.prim() {
        Some(Prim::Reduce { op: Reduce::Sum, axes, .. }) => Some(&axes[..]),
        _ => None,
    });
    sum.unwrap_or_default()
}

/// The node that the library makes for a function of one float array. `body` means what its own does.
fn library_node(
    b: &Builder,
    name: &str,
    arguments: Vec<(Rc<str>, Argument)>,
    x: &Expr,
    body: impl FnOnce(&Expr) -> Result<Expr>,
) -> Result<Expr> {
    let wide = if x.dtype().is_half() { DType::F32 } else { x.dtype() };
    let body = body(&b.cast(&b.graph.parameter(0, x.ty(), b.span), wide)?)?;
    let named = Named { name: name.into(), arguments, body: b.cast(&body, x.dtype())? };
    Ok(b.graph.named(Rc::new(named), smallvec![x.clone()], b.span))
}

/// `log(1 + exp(x))`.
pub fn softplus(b: &Builder, x: &Expr) -> Result<Expr> {
    library_node(b, "softplus", of_x(), x, |x| {
        let (below, small) = lower_tail(b, x)?;
        b.add(&b.select(&below, &b.number(0.0, x), x)?, &b.unary(Unary::Log1p, &small)?)
    })
}

pub fn log_softmax(b: &Builder, softmax: &Named, x: &Expr) -> Result<Expr> {
    library_node(b, "log_softmax", softmax.arguments.clone(), x, |x| {
        let axes = summed_axes(softmax);
        let shifted = b.sub(x, &b.prim(Prim::Peak(axes.into()), &[x])?)?;
        b.sub(&shifted, &log_total(b, &shifted, axes, true)?)
    })
}

pub fn softmax(b: &Builder, x: &Expr, axes: &[u8]) -> Result<Expr> {
    let is_last = matches!(axes, &[axis] if axis as usize + 1 == x.ty().rank());
    let arguments = of_x().into_iter().chain((!is_last).then(|| along(axes)));
    library_node(b, "softmax", arguments.collect(), x, |x| {
        let top = b.prim(Prim::Peak(axes.into()), &[x])?;
        let weights = b.unary(Unary::Exp, &b.sub(x, &top)?)?;
        b.div(&weights, &b.reduce(Reduce::Sum, &weights, axes, true)?)
    })
}

/// `log(sum(exp(x)))`.
pub fn logsumexp(b: &Builder, x: &Expr, axes: &[u8], keep: bool) -> Result<Expr> {
    let arguments = [
        Some(("a".into(), Argument::Operand { weak: false })),
        (axes.len() < x.ty().rank()).then(|| along(axes)),
        keep.then(|| ("keepdims".into(), Argument::Bool(true))),
    ];
    library_node(b, "logsumexp", arguments.into_iter().flatten().collect(), x, |x| {
        let top = largest(b, x, axes)?;
        let total = log_total(b, &b.sub(x, &top)?, axes, keep)?;
        b.add(&total, &if keep { top } else { b.reduce(Reduce::Sum, &top, axes, false)? })
    })
}

/// What to shift by: the largest element where that is finite, and else 0.
fn largest(b: &Builder, x: &Expr, axes: &[u8]) -> Result<Expr> {
    let zero = b.number(0.0, x);
    let top = b.prim(Prim::Peak(axes.into()), &[x])?;
    b.select(&b.equal(&b.sub(&top, &top)?, &zero)?, &top, &zero)
}

/// Whether this is the outcome of `largest`'s shift, which needs no other.
pub fn is_shifted(x: &Expr) -> bool {
    let is_largest = |top: &Expr| {
        top.prim() == Some(&Prim::Where) && matches!(top.operands()[1].prim(), Some(Prim::Peak(_)))
    };
    x.prim() == Some(&Prim::Binary(Binary::Subtract)) && is_largest(&x.operands()[1])
}

pub fn sigmoid(b: &Builder, x: &Expr) -> Result<Expr> {
    library_node(b, "sigmoid", of_x(), x, |x| {
        let ((below, small), one) = (lower_tail(b, x)?, b.number(1.0, x));
        b.div(&b.select(&below, &small, &one)?, &b.add(&one, &small)?)
    })
}

fn of_x() -> Vec<(Rc<str>, Argument)> {
    vec![("x".into(), Argument::Operand { weak: false })]
}

fn along(axes: &[u8]) -> (Rc<str>, Argument) {
    let int = |axis: &u8| Argument::Int(i64::from(*axis));
    let value = match axes {
        [axis] => int(axis),
        _ => Argument::List(axes.iter().map(int).collect()),
    };
    ("axis".into(), value)
}

/// `x < 0`, and `exp(-abs(x))`. Unlike `abs`, `where` leaves every derivative right at zero.
fn lower_tail(b: &Builder, x: &Expr) -> Result<(Expr, Expr)> {
    let below = b.less(x, &b.number(0.0, x))?;
    let small = b.unary(Unary::Exp, &b.select(&below, x, &b.neg(x)?)?)?;
    Ok((below, small))
}

fn log_total(b: &Builder, shifted: &Expr, axes: &[u8], keep: bool) -> Result<Expr> {
    b.unary(Unary::Log, &b.reduce(Reduce::Sum, &b.unary(Unary::Exp, shifted)?, axes, keep)?)
}
