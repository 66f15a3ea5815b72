//! Settling a graph's ties before it is differentiated.

use super::cotangent::Sweep;
use super::jets::{Scope, holds_tie};
use super::kink::is_product;
use super::marks::is_tie;
use super::ties::{Jet, Tie, any, reaching};
use crate::array::DType;
use crate::diagnostic::{Result, try_map};
use crate::graph::{Binary, Builder, Expr, Flow, Graph, Loop, Part, Prim, Type, Unary, Walk};

/// `roots` with their ties settled, if any needs it. `walk` is of them, and `active` says which of its
/// nodes depend on `wrt`.
pub fn settled(
    graph: &Graph,
    walk: &Walk,
    active: &[bool],
    wrt: &[Expr],
    is_fixed: &dyn Fn(&Expr) -> bool,
    sweep: Sweep,
) -> Result<Option<Vec<Expr>>> {
    let may_be_tied = |(at, x): (usize, &&Expr)| {
        walk.operands(at).iter().any(|&own| active[own as usize])
            && (is_tie(x) || holds_tie(x, is_fixed))
    };
    if !walk.exprs.iter().enumerate().any(may_be_tied) {
        return Ok(None);
    }
    let roots = Vec::from_iter(walk.roots.iter().map(|&at| walk.exprs[at as usize].clone()));
    let starts = try_map(wrt.iter().filter(|x| x.dtype().is_float()).enumerate(), |(k, x)| {
        Ok((
            x.clone(),
            Jet { slope: graph.distinct(direction(graph, x, k)?, x.span()), bend: None },
        ))
    })?;
    let found = Scope { graph, sweep, is_edge: is_fixed, starts: &starts }.settled(&roots, &[]);
    let whole = reaching(&roots, is_fixed);
    let new = match found {
        Ok((new, _)) if new == roots => return Ok(None),
        // The jets of products cost more than a look for ties, and most networks have none.
        Ok((new, _)) if whole.exprs.iter().any(|x| is_product(x) && !is_fixed(x)) => new,
        Ok((new, _)) => return Ok(Some(new)),
        // Something under a side has no second derivative, so a tie cannot be settled.
        Err(_) => try_map(&roots, |root| {
            let b = Builder { graph, span: root.span() };
            b.mul(root, &b.number(f64::NAN, root))
        })?,
    };
    let b = &Builder { graph, span: roots[0].span() };
    let Some(is_tied) = any_tie(b, &whole)? else { return Ok(None) };
    let chosen = |(new, old): (&Expr, &Expr)| match new == old {
        true => Ok(old.clone()),
        false => b.flow(Flow::Cond, &[&is_tied, new, old]),
    };
    try_map(new.iter().zip(&roots), chosen).map(Some)
}

/// Whether computing the roots of `whole` meets a tie. `None` if it has no mark of one.
fn any_tie(b: &Builder, whole: &Walk) -> Result<Option<Expr>> {
    let either = |flags: &[&Option<Expr>]| {
        let mut flags = Vec::from_iter(flags.iter().copied().flatten());
        flags.sort_by_key(|flag| flag.id());
        flags.dedup();
        flags.into_iter().try_fold(None, |any: Option<Expr>, flag| {
            any.map_or(Ok(flag.clone()), |any| b.binary(Binary::Or, &any, flag)).map(Some)
        })
    };
    let mut flags: Vec<Option<Expr>> = Vec::with_capacity(whole.exprs.len());
    for (at, x) in whole.exprs.iter().enumerate() {
        let under = Vec::from_iter(whole.operands(at).iter().map(|&own| &flags[own as usize]));
        let own = match x.flow() {
            _ if under.is_empty() => None,
            Some(Flow::Cond) if under[1].is_some() || under[2].is_some() => {
                let test = &x.operands()[0];
                let [yes, no] = [1, 2].map(|at| under[at].clone().unwrap_or(b.number(0.0, test)));
                Some(b.flow(Flow::Cond, &[test, &yes, &no])?)
            }
            Some(Flow::Loop(own)) => {
                let within = either(&under[own.nexts().start..])?;
                let within = within.map(|flag| in_any_step(b, x, own, flag)).transpose()?;
                either(&[&under[1..own.nexts().start], &[&within]].concat())?
            }
            _ => either(&[&under[..], &[&Tie::occurs(b, x)?]].concat())?,
        };
        flags.push(own);
    }
    either(&Vec::from_iter(whole.roots.iter().map(|&at| &flags[at as usize])))
}

/// It reads the loop with one more result, which lowering runs in its place.
fn in_any_step(b: &Builder, of: &Expr, own: Loop, flag: Expr) -> Result<Expr> {
    let (given, body) = of.operands().split_at(own.nexts().start);
    let (operands, carries, part) = if own.tested {
        let so_far = b.graph.bound(own.binder, own.carries + 1, Type::scalar(DType::Bool), b.span);
        let (first, next) = (b.number(0.0, &flag), b.binary(Binary::Or, &so_far, &flag)?);
        ([given, &[first], body, &[next]].concat(), own.carries + 1, Part::Carry(own.carries))
    } else {
        (
            [given, body, &[flag]].concat(),
            own.carries,
            Part::Stacked(body.len() as u32 - own.carries),
        )
    };
    let longer = b.graph.flow(Flow::Loop(Loop { carries, ..own }), operands.into(), b.span)?;
    any(b, &b.flow(Flow::Part(part), &[&longer])?)
}

/// An array like `x` whose elements bear no simple relation to each other, or to those for another `k`
/// or in another depth of loops.
fn direction(graph: &Graph, x: &Expr, k: usize) -> Result<Expr> {
    let b = Builder { graph, span: x.span() };
    let lengths = b.lengths(x)?;
    let places = b.on(Prim::Reshape, &b.prim(Prim::Iota, &[&b.product(&lengths)?])?, &lengths)?;
    let places = b.cast(&places, DType::F64)?;
    let angles =
        b.add(&places, &b.number((k as f64 + 2.0).ln() + x.binders().len() as f64, &places))?;
    b.cast(&b.unary(Unary::Exp, &b.unary(Unary::Sin, &angles)?)?, x.dtype())
}
