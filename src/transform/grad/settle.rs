//! Settling a graph's ties before it is differentiated.

use super::cotangent::Sweep;
use super::jets::{Scope, holds_tie};
use super::marks::is_tie;
use super::ties::{Jet, Tie, any, reaching, unmarked};
use crate::array::DType;
use crate::diagnostic::{Result, try_map};
use crate::graph::{Binary, Builder, Expr, Flow, Graph, Loop, Part, Unary, Walk};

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
    let b = &Builder { graph, span: roots[0].span() };
    let Some(is_tied) = any_tie(b, &reaching(&roots, is_fixed))? else { return Ok(None) };
    let scope = Scope { graph, sweep, is_edge: is_fixed, starts: &starts };
    let new = match scope.settled(&roots, &[]) {
        Ok((new, _)) if new == roots => return Ok(None),
        Ok((new, _)) => new,
        // Something under a side has no second derivative, so a tie cannot be settled.
        Err(_) => try_map(&roots, |root| b.mul(root, &b.number(f64::NAN, root)))?,
    };
    // Jets cost more than a look for ties, and most calls have none.
    let plain = unmarked(graph, &roots, is_fixed)?;
    let chosen = |((new, old), plain): ((&Expr, &Expr), &Expr)| match new == old {
        true => Ok(old.clone()),
        false => b.flow(Flow::Cond, &[&is_tied, new, plain]),
    };
    try_map(new.iter().zip(&roots).zip(&plain), chosen).map(Some)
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
    if own.tested {
        let so_far = b.graph.bound(own.binder, own.carries + 1, flag.ty().clone(), b.span);
        let next = b.binary(Binary::Or, &so_far, &flag)?;
        return b.with_carry(of, own, [b.number(0.0, &flag), next]);
    }
    let place = (of.operands().len() - own.nexts().end) as u32;
    let operands = [of.operands(), &[flag]].concat();
    let longer = b.graph.flow(Flow::Loop(own), operands.into(), b.span)?;
    any(b, &b.flow(Flow::Part(Part::Stacked(place)), &[&longer])?)
}

/// An array like `x` whose elements bear no simple relation to each other, or to those for another `k`
/// or in another depth of loops.
fn direction(graph: &Graph, x: &Expr, k: usize) -> Result<Expr> {
    let b = Builder { graph, span: x.span() };
    let places = b.cast(&b.reshape(&b.iota(&b.size(x)?)?, &b.lengths(x)?)?, DType::F64)?;
    let angles =
        b.add(&places, &b.number((k as f64 + 2.0).ln() + x.binders().len() as f64, &places))?;
    b.cast(&b.unary(Unary::Exp, &b.unary(Unary::Sin, &angles)?)?, x.dtype())
}
