//! Strength reduction: a power or a quotient by a constant, as products.

use crate::diagnostic::Result;
use crate::graph::{Binary, Builder, Expr, Graph, Prim, Unary};

/// The whole exponents whose products lose no more than a library's function may.
const EXPONENTS: std::ops::RangeInclusive<f64> = -2.0..=6.0;

pub fn as_products(graph: &Graph, expr: &Expr) -> Result<Option<Expr>> {
    let (Some(&Prim::Binary(op)), [x, other]) = (expr.prim(), expr.operands()) else {
        return Ok(None);
    };
    let b = Builder { graph, span: expr.span() };
    // A root's derivative then shares its quotient with those of a logarithm or a division.
    if op == Binary::Divide
        && other.prim() == Some(&Prim::Unary(Unary::Sqrt))
        && x.number().is_some_and(|own| [0.5, -1.0].contains(&own.to::<f64>()))
    {
        return b.mul(x, &b.div(&b.number(1.0, x), other)?).map(Some);
    }
    let Some(number) = other.number().filter(|_| expr.dtype().is_float()) else { return Ok(None) };
    let number = number.to::<f64>();
    // The reciprocal of a power of two is exact.
    let is_exact = || libm::frexp(number).0.abs() == 0.5 && (1e-30..1e30).contains(&number.abs());
    Ok(match op {
        Binary::Divide if is_exact() => Some(b.mul(x, &b.number(1.0 / number, x))?),
        Binary::Power if EXPONENTS.contains(&number) && number.fract() == 0.0 && number != 0.0 => {
            let base = if number < 0.0 { b.div(&b.number(1.0, x), x)? } else { x.clone() };
            Some(power(&b, &base, number.abs() as u32)?)
        }
        _ => None,
    })
}

fn power(b: &Builder, base: &Expr, exponent: u32) -> Result<Expr> {
    if exponent == 1 {
        return Ok(base.clone());
    }
    let root = power(b, base, exponent / 2)?;
    let even = b.mul(&root, &root)?;
    if exponent % 2 == 1 { b.mul(&even, base) } else { Ok(even) }
}
