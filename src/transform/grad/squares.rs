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
    let Some(mut found) = square_of(b, &power.operands()[0], is_fixed, DEEPEST)? else {
        return Ok(None);
    };
    if let Some(higher) = higher {
        found.expr = b.binary(Binary::Power, &found.expr, &b.number(higher / 2.0, power))?;
    }
    Ok(Some(found))
}

/// `None` if no kink would go.
fn square_of(
    b: &Builder,
    x: &Expr,
    is_fixed: &dyn Fn(&Expr) -> bool,
    depth: usize,
) -> Result<Option<Rootless>> {
    if depth == 0 || is_fixed(x) {
        return Ok(None);
    }
    let operands = x.operands();
    let inner = |x| square_of(b, x, is_fixed, depth - 1);
    let plain = |x: &Expr| -> Result<Rootless> {
        Ok(Rootless { expr: b.unary(Unary::Square, x)?, bases: vec![x.clone()] })
    };
    Ok(match x.op() {
        Op::Named(named) if Builder::is_named(x, "norm") || Builder::is_named(x, "std") => {
            let body = b.graph.expand(named, operands, b.span)?;
            let under = square_of(b, &body, &|node| operands.contains(node), depth)?;
            // Any other base lies inside the body, whose own operand is the base.
            under.map(|under| Rootless { expr: under.expr, bases: operands.into() })
        }
        Op::Prim(prim) if *prim == Prim::Unary(Unary::Sqrt) || exponent(x) == Some(0.5) => {
            let under = &operands[0];
            is_sum_of_squares(under)
                .then(|| Rootless { expr: under.clone(), bases: vec![under.clone()] })
        }
        Op::Prim(Prim::Unary(Unary::Abs)) => Some(plain(&operands[0])?),
        Op::Prim(Prim::Unary(Unary::Negative)) => inner(&operands[0])?,
        Op::Prim(prim @ (Prim::Index(_) | Prim::Reshape | Prim::Transpose(_) | Prim::Cast(_)))
            if operands[0].dtype().is_float() =>
        {
            let Some(mut found) = inner(&operands[0])? else { return Ok(None) };
            found.expr = b.on(prim.clone(), &found.expr, &operands[1..])?;
            Some(found)
        }
        Op::Prim(Prim::Binary(op @ (Binary::Multiply | Binary::Divide))) => {
            // Squaring the other factor could overflow where the product does not.
            let (left, right) = match (inner(&operands[0])?, op) {
                (Some(root), _) => (root, &operands[1]),
                (None, Binary::Multiply) if let Some(root) = inner(&operands[1])? => {
                    (root, &operands[0])
                }
                _ => return Ok(None),
            };
            let expr = b.binary(*op, &b.binary(*op, &left.expr, right)?, right)?;
            Some(Rootless { expr, bases: [left.bases, vec![right.clone()]].concat() })
        }
        _ => None,
    })
}
