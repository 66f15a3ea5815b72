//! The checks that an engine's kernels make, and those of a call's arguments, each as a `Require`.

use crate::array::DType;
use crate::diagnostic::Result;
use crate::graph::{Bounds, Expr, Linalg, Prim, Reduce, spread_bounds};
use crate::transform::{Term, Terms, draw, step_key};

/// A primitive of the IR, as a graph that fails when it does.
pub fn checked(b: &Terms, prim: &Prim, operands: &[Expr]) -> Result<Expr> {
    let plain = b.on(prim.clone(), &operands[0], &operands[1..]);
    match *prim {
        // A graph has only one key at a time, where a block may have one for each lane.
        Prim::FoldKey => step_key(b.term(&operands[0]), b.term(&operands[1])).expr(),
        Prim::Draw { distribution, dtype, site } => {
            draw(b, (distribution, dtype, site), operands).unwrap_or(plain)
        }
        Prim::Extent { count: false, bounds } => start(b, bounds, operands).unwrap_or(plain),
        Prim::Linalg(op) if operands[0].ty().shape().is_some_and(|all| !all.contains(&0)) => {
            linalg(b, op, operands, b.attempt(plain)).expr()
        }
        _ => plain,
    }
}

/// The `result`, which fails or is NaN for the matrices on which an engine's does.
fn linalg<'a>(b: &'a Terms, op: Linalg, operands: &[Expr], result: Term<'a>) -> Term<'a> {
    let (matrices, down) = (b.term(&operands[0]), operands[0].ty().rank() as u8 - 2);
    let total = |op, x: Term<'a>, axes: &[u8]| x.then(|x| b.reduce(op, x, axes, true));
    let throughout = |ok| total(Reduce::Min, ok, &[down, down + 1]);
    let is_finite = |x: Term<'a>| x.abs().lt(f64::INFINITY);
    let demand = |result: Term<'a>, ok: Term<'a>, message: &str| match op == op.checked() {
        true => result.requiring(ok.all(), message),
        false => result.unless(!throughout(ok), f64::NAN),
    };
    let of_finite = || {
        let message = format!("`{}` needs finite numbers", op.function());
        operands.iter().fold(result, |result, x| demand(result, is_finite(b.term(x)), &message))
    };
    match op.checked() {
        Linalg::Cholesky => {
            let message = "`cholesky` needs a positive definite matrix, and this one is not";
            demand(result, is_finite(result), message)
        }
        Linalg::SolveLower | Linalg::SolveUpper => {
            let columns = b.attempt(b.length(&operands[0], down.into())).then(|n| b.iota(n));
            let is_off = columns.then(|all| b.expand_dims(all, 1)).ne(columns);
            result.unless(!throughout(is_off | (is_finite(matrices) & matrices.ne(0))), f64::NAN)
        }
        Linalg::Det | Linalg::Slogdet | Linalg::Cofactors => of_finite(),
        // The condition number is under the reciprocal of the rounding error. As in the engines,
        // the rows and the columns are first brought to one size.
        Linalg::Solve | Linalg::Inv => {
            let rows = total(Reduce::Max, matrices.abs(), &[down + 1]);
            let columns = total(Reduce::Max, matrices.abs() / rows, &[down]);
            let inverses =
                matrices.then(|x| b.swap_last(&b.prim(Prim::Linalg(Linalg::Inv), &[x])?));
            let [own, other] = [matrices / rows / columns, inverses * rows * columns]
                .map(|x| total(Reduce::Sum, x * x, &[down, down + 1]));
            let message =
                "the matrix is singular, or so nearly that no digit of its inverse would be right";
            demand(of_finite(), (own * other).lt(f64::EPSILON.powi(-2)), message)
        }
        _ => result,
    }
}

/// Where a slice begins whose count was taken as fixed.
fn start(b: &Terms, bounds: Bounds, operands: &[Expr]) -> Option<Result<Expr>> {
    let ([start, stop, _], length) = (spread_bounds(bounds, &operands[1..]), b.term(&operands[0]));
    let (start, stop) = (b.term(start?), b.term(stop?));
    let [first, last] = [start, stop].map(|at| at.unless(at.lt(0), at + length).max(0).min(length));
    let message = "a slice is cut short by an end of its axis, but its length has been fixed";
    Some(first.requiring((last - first).eq(stop - start), message).expr())
}

/// `x` in another dtype, which must hold it if both are integers. `what` names it.
pub fn converted(b: &Terms, x: &Expr, to: DType, what: &str) -> Result<Expr> {
    let (old, new) = (b.term(x), b.term(x).cast(to));
    if to.is_float() || x.dtype() <= to {
        return new.expr();
    }
    let message = format!("{what} holds an integer that does not fit in {to}");
    new.requiring(new.cast(x.dtype()).eq(old).all(), &message).expr()
}
