//! The derivative of each primitive that reduces or moves elements.

use std::sync::Arc;

use super::cotangent::{Cotangent, may_stretch_to_nothing};
use super::kink::{is_formula_of, level};
use super::support::support;
use super::ties::{Tie, take_along, with_orders_marked};
use super::{fourier, linalg, loops};
use crate::array::DType;
use crate::diagnostic::{Result, error, try_map};
use crate::graph::{Along, Binary, Builder, Expr, Item, Prim, Reduce, Step, Write};

/// The share of `y`'s operand at `position`; `None` if it is zero.
pub fn pull_back(
    b: &Builder,
    prim: &Prim,
    y: &Expr,
    g: &Cotangent,
    position: usize,
) -> Result<Option<Cotangent>> {
    let operands = y.operands();
    let x = &operands[position];
    Ok(Some(match prim {
        Prim::Reduce { op, axes, keep } => reduce(b, *op, axes, *keep, y, g)?,
        Prim::Along { op, axis } => return along(b, *op, *axis, y, g),
        Prim::MatMul => linalg::of_product(b, operands, g, position, None)?,
        Prim::Linalg(op) => linalg::pull_back(b, *op, y, g, position)?,
        Prim::Fourier(op) => g.with(fourier::pull_back(b, *op, y, &g.expr, position)?),
        Prim::Transpose(axes) => {
            let back = (0..axes.len() as u8)
                .filter_map(|axis| axes.iter().position(|&own| own == axis))
                .map(|axis| axis as u8);
            g.with(b.prim(Prim::Transpose(back.collect()), &[&g.expr])?)
        }
        Prim::Reshape => g.with(b.on(Prim::Reshape, &g.expr, &b.lengths(x)?)?),
        Prim::Broadcast => g.with(b.sum_like(&g.expr, x)?).masked_if(may_stretch_to_nothing(x, y)),
        Prim::SumTo => g.with(b.broadcast_like(&g.expr, x)?),
        Prim::Concatenate { axis } => {
            let axis = *axis as usize;
            let end = |count: usize| {
                let known = operands[..count]
                    .iter()
                    .filter_map(|part| part.ty().dims[axis].known())
                    .sum::<usize>();
                let mut unknown =
                    operands[..count].iter().filter(|part| part.ty().dims[axis].known().is_none());
                unknown
                    .try_fold(b.int(known as i64), |end, part| b.add(&end, &b.length(part, axis)?))
            };
            let part = b.along(
                &g.expr,
                axis,
                Item::Range([true, true, false]),
                &[&end(position)?, &end(position + 1)?],
            )?;
            g.with(if part.ty() == x.ty() {
                part
            } else {
                b.on(Prim::Reshape, &part, &b.lengths(x)?)?
            })
        }
        Prim::Index(_) | Prim::Windows { .. } => {
            let write = Write {
                path: vec![Step { prim: prim.clone(), arity: operands.len() - 1 }],
                combine: Some(Binary::Add),
            };
            // So few operations lie between an `argsort` and the places that `topk` reads.
            let places = try_map(&operands[1..], |own| with_orders_marked(b, own, 5))?;
            Cotangent::masked(b.on(
                Prim::Write(Arc::new(write)),
                &b.zeros_like(x)?,
                &[std::slice::from_ref(&g.expr), &places].concat(),
            )?)
        }
        Prim::Write(write) => written(b, write, operands, g, position)?,
        Prim::CheckLength { .. } | Prim::Require(_) | Prim::DebugPrint(_) => g.clone(),
        _ => return Ok(None),
    }))
}

fn along(b: &Builder, op: Along, axis: u8, y: &Expr, g: &Cotangent) -> Result<Option<Cotangent>> {
    let (x, at) = (&y.operands()[0], axis as usize);
    let apply = |op, x: &Expr| b.prim(Prim::Along { op, axis }, &[x]);
    Ok(Some(match op {
        Along::Cumsum => g.with(b.flip(&apply(op, &b.flip(&g.expr, at)?)?, at)?),
        Along::Cumprod => {
            g.with(loops::suffix_products(b, x, g, at)?).times(b, &shifted(b, y, at)?)?
        }
        Along::Sort => {
            let order = with_orders_marked(b, &apply(Along::Argsort, x)?, 0)?;
            g.with(take_along(b, &g.expr, &apply(Along::Argsort, &order)?, at)?)
        }
        Along::Argmax | Along::Argmin | Along::Argsort => return Ok(None),
    }))
}

fn reduce(
    b: &Builder,
    op: Reduce,
    axes: &[u8],
    keep: bool,
    y: &Expr,
    g: &Cotangent,
) -> Result<Cotangent> {
    let x = &y.operands()[0];
    let kept = |reduced: &Expr| {
        let items: Vec<Item> = (0..x.ty().rank() as u8)
            .map(|axis| if axes.contains(&axis) { Item::NewAxis } else { Item::WHOLE })
            .collect();
        if keep || reduced.ty().rank() == 0 {
            Ok(reduced.clone())
        } else {
            b.index(reduced, &items, &[])
        }
    };
    let spread = kept(&g.expr)?;
    match op {
        // The gradient may need nothing else of `x`, and must not hide a mismatch in it.
        Reduce::Sum if x.reads().doubt => {
            Ok(g.with(b.on(Prim::Broadcast, &spread, &b.graph.checked_lengths(x, b.span)?)?))
        }
        Reduce::Sum => Ok(g.with(b.broadcast_like(&spread, x)?)),
        Reduce::Max | Reduce::Min => {
            let mut wins =
                b.binary(Binary::Or, &b.equal(x, &kept(y)?)?, &b.binary(Binary::NotEqual, x, x)?)?;
            // Padding is there never to win, so it takes no share of a tie at infinity.
            let padding = if op == Reduce::Max { f64::NEG_INFINITY } else { f64::INFINITY };
            if let Some(is_real) = support(b, x, padding)? {
                wins = b.binary(Binary::And, &wins, &is_real)?;
            }
            let tie = if op == Reduce::Max { Tie::Largest } else { Tie::Smallest };
            let wins = tie.mark(b, &[&wins, x], axes);
            let ties = b.reduce(Reduce::Sum, &b.cast(&wins, x.dtype())?, axes, true)?;
            let share =
                Cotangent::masked(b.select(&wins, &b.div(&spread, &ties)?, &b.number(0.0, x))?);
            if !is_formula_of(&g.expr, x) {
                return Ok(share);
            }
            level(b, share, &b.less(&b.number(1.0, x), &ties)?, &spread, &[x])
        }
        // The product of all the others, without dividing, so that zeros are no exception.
        Reduce::Prod => {
            let (mut share, mut partial) = (g.with(b.broadcast_like(&spread, x)?), x.clone());
            for &axis in axes {
                let before = |x: &Expr| {
                    shifted(
                        b,
                        &b.prim(Prim::Along { op: Along::Cumprod, axis }, &[x])?,
                        axis as usize,
                    )
                };
                let after = b.flip(&before(&b.flip(&partial, axis as usize)?)?, axis as usize)?;
                share = share.times(b, &b.mul(&before(&partial)?, &after)?)?;
                partial = b.reduce(op, &partial, &[axis], true)?;
            }
            Ok(share)
        }
    }
}

/// `x` moved one place along `axis`, with ones coming in.
fn shifted(b: &Builder, x: &Expr, axis: usize) -> Result<Expr> {
    let mut lengths = b.lengths(x)?;
    let length = std::mem::replace(&mut lengths[axis], b.int(1));
    let longer = b.prim(
        Prim::Concatenate { axis: axis as u8 },
        &[&b.on(Prim::Broadcast, &b.number(1.0, x), &lengths)?, x],
    )?;
    b.along(&longer, axis, Item::Range([false, true, false]), &[&length])
}

fn written(
    b: &Builder,
    write: &Write,
    operands: &[Expr],
    g: &Cotangent,
    position: usize,
) -> Result<Cotangent> {
    let (base, value, rest) = (&operands[0], &operands[1], &operands[2..]);
    let part = |whole: &Expr| {
        write
            .steps(rest)
            .try_fold(whole.clone(), |part, (prim, own)| b.on(prim.clone(), &part, own))
    };
    let put = |whole: &Expr, value: &Expr, combine| {
        b.on(
            Prim::Write(Arc::new(Write { path: write.path.clone(), combine })),
            whole,
            &[std::slice::from_ref(value), rest].concat(),
        )
    };
    let may_repeat = rest.iter().any(|index| index.ty().rank() > 0);
    let (zero, own_part) = (b.number(0.0, base), part(&g.expr)?);
    let own = g.with(own_part.clone());
    let share = match (write.combine, position) {
        (None, 0) => return Ok(Cotangent::masked(put(&g.expr, &zero, None)?)),
        (Some(Binary::Add | Binary::Subtract), 0) => return Ok(g.clone()),
        (Some(Binary::Multiply | Binary::Divide), 0) => {
            return g.times(
                b,
                &put(&b.broadcast_like(&b.number(1.0, base), base)?, value, write.combine)?,
            );
        }
        // Of the writes to one element, only the last counts.
        (None, _) if may_repeat => {
            let lengths = b.lengths(&own.expr)?;
            let turns =
                b.on(Prim::Reshape, &b.prim(Prim::Iota, &[&b.product(&lengths)?])?, &lengths)?;
            let last = part(&put(&b.cast(&b.zeros_like(base)?, DType::I64)?, &turns, None)?)?;
            Cotangent::masked(b.select(&b.equal(&last, &turns)?, &own.expr, &zero)?)
        }
        (None | Some(Binary::Add), _) => own,
        (Some(Binary::Subtract), _) => g.with(b.neg(&own.expr)?),
        (Some(Binary::Divide), _) if may_repeat => {
            let quotient =
                b.div(&part(&put(base, value, write.combine)?)?, &trimmed(b, value, &own.expr)?)?;
            own.times(b, &b.neg(&quotient)?)?
        }
        // The product of an element's other factors, with those that are zero kept apart from the rest.
        (Some(Binary::Multiply), _) if may_repeat => {
            let (factors, one) =
                (b.broadcast_like(&trimmed(b, value, &own.expr)?, &own.expr)?, b.number(1.0, base));
            let is_zero = b.equal(&factors, &zero)?;
            let others = |each: &Expr| {
                b.sub(&part(&put(&b.zeros_like(base)?, each, Some(Binary::Add))?)?, each)
            };
            let (count, lone) = (
                others(&b.cast(&is_zero, base.dtype())?)?,
                others(&b.select(&is_zero, &factors, &zero)?)?,
            );
            let zeros = b.select(
                &b.equal(&count, &zero)?,
                &one,
                &b.select(&b.equal(&count, &one)?, &lone, &zero)?,
            )?;
            let rest = b.select(&is_zero, &one, &factors)?;
            own.times(
                b,
                &b.mul(&zeros, &b.div(&part(&put(base, &rest, write.combine)?)?, &rest)?)?,
            )?
        }
        (Some(op), _) if may_repeat => {
            return Err(error!(
                "`{}` into elements that index arrays pick has no derivative",
                op.name()
            )
            .help("if the indices do not repeat, write set_subtensor(a[i], ...) with the operation spelled out"));
        }
        (Some(op), _) => {
            let combined = b.binary(
                op,
                &part(base)?,
                &b.broadcast_like(&trimmed(b, value, &own.expr)?, &own.expr)?,
            )?;
            let share =
                super::elementwise::pull_back(b, &Prim::Binary(op), &combined, &own, position)?;
            let share = share.map_or_else(|| b.zeros_like(&own.expr).map(Cotangent::masked), Ok)?;
            if position == 0 {
                return Ok(Cotangent::masked(put(&g.expr, &share.expr, None)?));
            }
            share
        }
    };
    let fitting = trimmed(b, value, &share.expr)?;
    let total = b.sum_like(&share.expr, &fitting)?;
    let share = share.masked_if(may_stretch_to_nothing(&fitting, &own_part));
    Ok(share.with(if fitting == *value {
        total
    } else {
        b.on(Prim::Reshape, &total, &b.lengths(value)?)?
    }))
}

/// A stored value without the leading axes of length 1 that its part lacks.
fn trimmed(b: &Builder, value: &Expr, part: &Expr) -> Result<Expr> {
    match value.ty().rank().saturating_sub(part.ty().rank()) {
        0 => Ok(value.clone()),
        extra => b.on(Prim::Reshape, value, &b.lengths(value)?[extra..]),
    }
}
