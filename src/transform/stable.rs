//! Stable forms: spellings that overflow or cancel, and what is computed and differentiated instead.

use super::builder::Builder;
use super::library::{is_shifted, log_softmax, logsumexp, sigmoid, softplus};
use crate::diagnostic::Result;
use crate::graph::{Binary, Expr, Graph, Op, Prim, Reduce, Unary, Walk};

/// The library's functions that a form may be found through.
const VIEWS: [&str; 12] = [
    "ravel",
    "flatten",
    "squeeze",
    "expand_dims",
    "swapaxes",
    "moveaxis",
    "flip",
    "roll",
    "take",
    "take_along_axis",
    "diagonal",
    "repeat",
];

/// A better spelling, and the one node of the old that it reads, apart from indices and sizes.
pub struct Stable {
    pub expr: Expr,
    pub base: Expr,
}

/// Every stable form under some roots, replaced.
pub fn stabilise(graph: &Graph, walk: &Walk) -> Result<Vec<Expr>> {
    walk.map(|old, operands| stabilised(graph, graph.rebuild_quietly(old, operands)?, &|_| false))
}

pub fn stabilised(graph: &Graph, expr: Expr, is_fixed: &dyn Fn(&Expr) -> bool) -> Result<Expr> {
    Ok(stable_form(graph, &expr, is_fixed)?.map_or(expr, |stable| stable.expr))
}

/// A quick test that is true of every stable form.
pub fn may_be_unstable(expr: &Expr) -> bool {
    match expr.prim() {
        Some(Prim::Unary(Unary::Log | Unary::Log1p)) => true,
        Some(Prim::Binary(Binary::Divide)) => {
            let (above, below) = (&expr.operands()[0], &expr.operands()[1]);
            (is(above, 1.0) || above.prim() == Some(&Prim::Unary(Unary::Exp)))
                && (is_view(below) || below.prim() == Some(&Prim::Binary(Binary::Add)))
        }
        Some(Prim::Binary(Binary::Add | Binary::Subtract)) => {
            expr.operands().iter().any(|x| is(x, 1.0) || is(x, -1.0))
                && expr
                    .operands()
                    .iter()
                    .any(|x| is_view(x) || x.prim() == Some(&Prim::Unary(Unary::Exp)))
        }
        _ => false,
    }
}

fn is(x: &Expr, number: f64) -> bool {
    x.number().is_some_and(|own| own.to::<f64>() == number)
}

/// Whether it only moves the elements of its first operand.
fn is_view(x: &Expr) -> bool {
    match x.op() {
        Op::Prim(prim) => matches!(prim, Prim::Index(_) | Prim::Transpose(_) | Prim::Reshape),
        Op::Named(named) => VIEWS.contains(&&*named.name) && named.takes_array_first(),
        _ => false,
    }
}

/// Looks down from a node, through views, and remembers those views.
#[derive(Clone)]
struct Cursor<'a> {
    at: &'a Expr,
    views: Vec<&'a Expr>,
    is_fixed: &'a dyn Fn(&Expr) -> bool,
}

impl<'a> Cursor<'a> {
    /// The first node from `operand` down that is no view. `None` if it, or a view, must not be looked into.
    fn down(&self, mut operand: &'a Expr) -> Option<Self> {
        let mut views = self.views.clone();
        while !(self.is_fixed)(operand) {
            if !is_view(operand) {
                return Some(Self { at: operand, views, is_fixed: self.is_fixed });
            }
            views.push(operand);
            operand = &operand.operands()[0];
        }
        None
    }

    fn operand(&self) -> &'a Expr {
        &self.at.operands()[0]
    }

    fn is_exp(&self) -> bool {
        self.at.prim() == Some(&Prim::Unary(Unary::Exp))
    }

    /// The other operand, if this is `x + number` or `number + x`.
    fn added_to(&self, number: f64) -> Option<&'a Expr> {
        match (self.at.prim()?, self.at.operands()) {
            (Prim::Binary(Binary::Add), [x, other]) if is(other, number) => Some(x),
            (Prim::Binary(Binary::Add), [other, x]) if is(other, number) => Some(x),
            (Prim::Binary(Binary::Subtract), [x, other]) if is(other, -number) => Some(x),
            _ => None,
        }
    }

    /// The other operand, if this is `1 - x`.
    fn taken_from_one(&self) -> Option<&'a Expr> {
        (self.at.prim() == Some(&Prim::Binary(Binary::Subtract)) && is(self.operand(), 1.0))
            .then(|| &self.at.operands()[1])
    }

    /// If this is the logistic function in any spelling: the node whose operand it is of, and
    /// whether that is negated first.
    fn logistic(&self) -> Option<(Self, bool)> {
        if Builder::is_named(self.at, "sigmoid") {
            return (self.operand().dtype() == self.at.dtype()).then(|| (self.clone(), false));
        }
        let (Prim::Binary(Binary::Divide), [above, below]) = (self.at.prim()?, self.at.operands())
        else {
            return None;
        };
        let sum = self.down(below)?;
        let exp = sum.down(sum.added_to(1.0)?).filter(Self::is_exp)?;
        let is_own = exp.at == above && exp.views.len() == self.views.len();
        (is_own || is(above, 1.0)).then_some((exp, !is_own))
    }

    /// `inner` under the views that were passed.
    fn viewed(&self, b: &Builder, inner: Expr) -> Result<Expr> {
        self.views.iter().rev().try_fold(inner, |inner, view| {
            b.graph.rebuild_quietly(
                view,
                [inner].into_iter().chain(view.operands()[1..].iter().cloned()).collect(),
            )
        })
    }
}

/// No form looks into a node for which `is_fixed` holds, such as what a gradient is taken of.
pub fn stable_form(
    graph: &Graph,
    expr: &Expr,
    is_fixed: &dyn Fn(&Expr) -> bool,
) -> Result<Option<Stable>> {
    if !may_be_unstable(expr) {
        return Ok(None);
    }
    let b = &Builder { graph, span: expr.span() };
    let top = Cursor { at: expr, views: Vec::new(), is_fixed };
    // Elementwise forms are applied after the views, so that they cost only what is read.
    let of_operand = |cursor: &Cursor, form: &dyn Fn(&Expr) -> Result<Expr>| {
        let base = cursor.operand().clone();
        Ok(Some(Stable { expr: form(&cursor.viewed(b, base.clone())?)?, base }))
    };

    let signed = |x: &Expr, negated: bool| if negated { b.neg(x) } else { Ok(x.clone()) };

    match expr.prim() {
        Some(Prim::Unary(Unary::Log)) => {}
        Some(Prim::Binary(Binary::Divide)) => {
            let Some((of, negated)) = top.logistic() else { return Ok(None) };
            return of_operand(&of, &|x| sigmoid(b, &signed(x, negated)?));
        }
        Some(Prim::Unary(_)) => {
            return top
                .down(top.operand())
                .filter(|exp| exp.is_exp() && !is_minus_abs(exp.operand()))
                .map_or(Ok(None), |exp| of_operand(&exp, &|x| softplus(b, x)));
        }
        _ => {
            return top
                .added_to(-1.0)
                .and_then(|x| top.down(x))
                .filter(Cursor::is_exp)
                .map_or(Ok(None), |exp| of_operand(&exp, &|x| b.unary(Unary::Expm1, x)));
        }
    }
    let Some(inner) = top.down(top.operand()) else { return Ok(None) };
    if let Some((of, negated)) = inner.logistic() {
        return of_operand(&of, &|x| b.neg(&softplus(b, &signed(x, !negated)?)?));
    }
    if let Some(x) = inner.added_to(1.0) {
        return match inner.down(x).filter(Cursor::is_exp) {
            Some(exp) => of_operand(&exp, &|x| softplus(b, x)),
            None => Ok(Some(Stable {
                expr: b.unary(Unary::Log1p, &inner.viewed(b, x.clone())?)?,
                base: x.clone(),
            })),
        };
    }
    if let Some(x) = inner.taken_from_one() {
        return match inner.down(x).and_then(|under| under.logistic()) {
            Some((of, negated)) => of_operand(&of, &|x| b.neg(&softplus(b, &signed(x, negated)?)?)),
            None => Ok(Some(Stable {
                expr: b.unary(Unary::Log1p, &b.neg(&inner.viewed(b, x.clone())?)?)?,
                base: x.clone(),
            })),
        };
    }
    let (base, form) = match inner.at.op() {
        Op::Named(named)
            if Builder::is_named(inner.at, "softmax")
                && named.takes_array_first()
                && inner.operand().dtype() == expr.dtype() =>
        {
            (inner.operand(), log_softmax(b, named, inner.operand())?)
        }
        Op::Prim(Prim::Reduce { op: Reduce::Sum, axes, keep }) => {
            let Some(exp) = Cursor { views: Vec::new(), ..inner.clone() }
                .down(inner.operand())
                .filter(Cursor::is_exp)
            else {
                return Ok(None);
            };
            if is_shifted(exp.operand()) {
                return Ok(None);
            }
            let x = exp.viewed(b, exp.operand().clone())?;
            (exp.operand(), logsumexp(b, &x, axes, *keep)?)
        }
        _ => return Ok(None),
    };
    Ok(Some(Stable { expr: inner.viewed(b, form)?, base: base.clone() }))
}

/// Whether this is `softplus`'s own exponent, which cannot overflow.
fn is_minus_abs(x: &Expr) -> bool {
    let negates = |side: &Expr, other: &Expr| {
        side.prim() == Some(&Prim::Unary(Unary::Negative)) && side.operands()[0] == *other
    };
    matches!((x.prim(), x.operands()), (Some(Prim::Where), [below, own, negated]) if negates(negated, own) && below.prim() == Some(&Prim::Binary(Binary::Less)))
}
