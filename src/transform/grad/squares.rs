//! Norms, and their squares. A norm has a kink at zero, where its gradient is taken as zero. Its
//! square has none, so that is differentiated without the root, and has every derivative there.

use crate::diagnostic::Result;
use crate::graph::{Binary, Expr, Op, Prim, Reduce, Unary};
use crate::transform::builder::Builder;

/// How many factors and views may stand between a root and its square.
const DEEPEST: usize = 4;

fn exponent(x: &Expr) -> Option<f64> {
    let is_power = x.prim() == Some(&Prim::Binary(Binary::Power));
    is_power.then(|| x.operands()[1].number())?.map(|power| power.to())
}

/// What this is the square of, in any spelling.
pub fn squared(x: &Expr) -> Option<&Expr> {
    let is_square = match (x.prim()?, x.operands()) {
        (Prim::Unary(Unary::Square), _) => true,
        (Prim::Binary(Binary::Multiply), [a, b]) => a == b,
        _ => exponent(x) == Some(2.0),
    };
    is_square.then(|| &x.operands()[0])
}

/// Whether `sqrt(x)` is a norm, perhaps scaled.
pub fn is_sum_of_squares(mut x: &Expr) -> bool {
    let is_square = |x: &Expr| squared(x).is_some();
    loop {
        match x.prim() {
            _ if Builder::is_named(x, "var") => return true,
            _ if Builder::is_named(x, "mean") => return is_square(&x.operands()[0]),
            Some(Prim::MatMul) => return x.ty().rank() == 0 && x.operands()[0] == x.operands()[1],
            Some(Prim::Reduce { op: Reduce::Sum, .. }) => return is_square(&x.operands()[0]),
            Some(
                Prim::Binary(Binary::Divide)
                | Prim::Cast(_)
                | Prim::Reshape
                | Prim::Index(_)
                | Prim::Transpose(_),
            ) => x = &x.operands()[0],
            _ => return false,
        }
    }
}

/// Another spelling of a node, and the nodes under that one which it is made from.
pub struct Rootless {
    pub expr: Expr,
    pub bases: Vec<Expr>,
}

/// An even power of a norm or of `abs`, without the kink. It looks under no node that `is_fixed`.
pub fn rootless(
    b: &Builder,
    power: &Expr,
    is_fixed: &dyn Fn(&Expr) -> bool,
) -> Result<Option<Rootless>> {
    let higher = exponent(power).filter(|&power| power > 2.0 && power % 2.0 == 0.0);
    if squared(power).is_none() && higher.is_none() {
        return Ok(None);
    }
    let Some(Smooth { mut expr, is_squared, bases }) =
        smooth(b, &power.operands()[0], is_fixed, DEEPEST)?
    else {
        return Ok(None);
    };
    if !is_squared {
        expr = b.unary(Unary::Square, &expr)?;
    }
    if let Some(higher) = higher {
        expr = b.binary(Binary::Power, &expr, &b.number(higher / 2.0, &expr))?;
    }
    Ok(Some(Rootless { expr: b.cast(&expr, power.dtype())?, bases }))
}

/// A node without its kink: the node itself but for the sign, or else its square. A square is never
/// narrowed, since it could overflow where the node does not.
struct Smooth {
    expr: Expr,
    is_squared: bool,
    bases: Vec<Expr>,
}

/// `None` if no kink would go.
fn smooth(
    b: &Builder,
    x: &Expr,
    is_fixed: &dyn Fn(&Expr) -> bool,
    depth: usize,
) -> Result<Option<Smooth>> {
    if depth == 0 || is_fixed(x) {
        return Ok(None);
    }
    let operands = x.operands();
    let inner = |x| smooth(b, x, is_fixed, depth - 1);
    let operand = |is_squared| Smooth {
        expr: operands[0].clone(),
        is_squared,
        bases: vec![operands[0].clone()],
    };
    Ok(match x.op() {
        Op::Named(named) if Builder::is_named(x, "norm") || Builder::is_named(x, "std") => {
            let body = b.graph.expand(named, operands, b.span)?;
            let under = smooth(b, &body, &|node| operands.contains(node), depth)?;
            // Any other base lies inside the body, whose own operand is the base.
            under.map(|under| Smooth { bases: operands.into(), ..under })
        }
        Op::Prim(prim) if *prim == Prim::Unary(Unary::Sqrt) || exponent(x) == Some(0.5) => {
            is_sum_of_squares(&operands[0]).then(|| operand(true))
        }
        Op::Prim(Prim::Unary(Unary::Abs)) => Some(operand(false)),
        Op::Prim(Prim::Unary(Unary::Negative)) => inner(&operands[0])?,
        Op::Prim(prim @ (Prim::Index(_) | Prim::Reshape | Prim::Transpose(_) | Prim::Cast(_)))
            if operands[0].dtype().is_float() =>
        {
            let Some(mut found) = inner(&operands[0])? else { return Ok(None) };
            found.expr = match *prim {
                Prim::Cast(dtype) if found.is_squared => {
                    b.cast(&found.expr, dtype.promote(found.expr.dtype()))?
                }
                _ => b.on(prim.clone(), &found.expr, &operands[1..])?,
            };
            Some(found)
        }
        Op::Prim(Prim::Binary(op @ (Binary::Multiply | Binary::Divide))) => {
            let (mut found, other) = match (inner(&operands[0])?, op) {
                (Some(root), _) => (root, &operands[1]),
                (None, Binary::Multiply) if let Some(root) = inner(&operands[1])? => {
                    (root, &operands[0])
                }
                _ => return Ok(None),
            };
            // Squaring the other factor could overflow where the product does not.
            let factor = b.cast(other, found.expr.dtype())?;
            for _ in 0..=usize::from(found.is_squared) {
                found.expr = b.binary(*op, &found.expr, &factor)?;
            }
            found.bases.push(other.clone());
            Some(found)
        }
        _ => None,
    })
}
