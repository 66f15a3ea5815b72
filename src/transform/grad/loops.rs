//! The derivative of a loop: another loop, run the other way over what the loop has kept,
//! which does each step again and pulls its cotangents back.

use foldhash::{HashMap, HashSet};

use super::accumulate::accumulate;
use super::checkpoints::backward_loop;
use super::cotangent::{Cotangent, ReversePass, passes, zeros_for};
use super::edits::Editor;
use super::residuals::Residuals;
use super::scatters::Scatter;
use crate::diagnostic::{Result, error};
use crate::graph::{Binary, Builder, Expr, Flow, Loop, LoopBuilder, Op, Part, Prim, Walk};

/// How far down a sum its terms are looked for.
const TERMS: usize = 3;

/// The share of each of `sources`: the initial carries, the arrays and the captures, each with
/// whether it is wanted.
pub fn pull_back(
    b: &Builder,
    forward: &Expr,
    own: Loop,
    sources: &[(&Expr, bool)],
    cotangents: &[(Part, Cotangent)],
    reverse: ReversePass,
) -> Result<Vec<Option<Cotangent>>> {
    if cotangents.is_empty() {
        return Ok(Vec::new());
    }
    // A carry's cotangent is masked if it starts so or any step leaves it so.
    let last = |carry: u32| {
        cotangents
            .iter()
            .find(|(part, _)| *part == Part::Carry(carry))
            .map(|(_, cotangent)| cotangent)
    };
    let mut masked: Vec<bool> = (0..own.carries)
        .map(|carry| last(carry).is_none_or(|cotangent| cotangent.masked))
        .collect();
    let mut residuals = Residuals::new(Editor { b, of: forward }, own);
    loop {
        if let Some(shares) =
            backward(b, forward, own, sources, cotangents, reverse, (&mut masked, &mut residuals))?
        {
            return Ok(shares);
        }
    }
}

fn ids(sources: &[(&Expr, bool)]) -> HashSet<u64> {
    sources.iter().map(|source| source.0.id()).collect()
}

/// The carries that some step makes depend on a wanted source.
pub fn active_carries(forward: &Expr, own: Loop, sources: &[(&Expr, bool)]) -> Vec<usize> {
    let (carries, given) = (own.carries as usize, own.nexts().start - 1);
    let captured: HashSet<u64> =
        sources[given..].iter().filter(|source| source.1).map(|source| source.0.id()).collect();
    let outside = ids(&sources[given..]);
    let walk = Walk::pruned(&forward.operands()[own.nexts()], |expr| outside.contains(&expr.id()));
    let mut wanted: Vec<bool> = sources[..given].iter().map(|source| source.1).collect();
    loop {
        let mut active = Vec::with_capacity(walk.exprs.len());
        for (at, expr) in walk.exprs.iter().enumerate() {
            active.push(match *expr.op() {
                Op::Bound { binder, index: index @ 1.. } if binder == own.binder => {
                    wanted[index as usize - 1]
                }
                _ => {
                    captured.contains(&expr.id())
                        || passes(expr)
                            && walk.operands(at).iter().any(|&operand| active[operand as usize])
                }
            });
        }
        let is_new = |&at: &usize| {
            !wanted[at] && active[walk.roots[at] as usize] && sources[at].0.dtype().is_float()
        };
        let new: Vec<usize> = (0..carries).filter(is_new).collect();
        if new.is_empty() {
            return (0..carries).filter(|&at| wanted[at]).collect();
        }
        new.into_iter().for_each(|at| wanted[at] = true);
    }
}

/// A loop that stops by the size of a cotangent would take no step on the zeros that stand for one.
pub fn check_linear(of: &Expr, own: Loop, sources: &[(&Expr, bool)]) -> Result<()> {
    let test = Walk::pruned(&of.operands()[..1], |expr| !expr.varies_with(own.binder));
    let is_tested = |carry: usize| {
        let placeholder = Op::Bound { binder: own.binder, index: carry as u32 + 1 };
        test.exprs.iter().any(|expr| *expr.op() == placeholder)
    };
    if own.tested && active_carries(of, own, sources).into_iter().any(is_tested) {
        return Err(error!("forward mode needs a `custom_grad` rule that is linear in its gradient, but this loop's steps depend on that")
            .help("give the loop a `custom_grad` of its own, which may call itself; or use `grad` or `vjp`"));
    }
    Ok(())
}

/// `None` if it had to mark another carry as `masked`, or found that less can be kept.
fn backward(
    b: &Builder,
    forward: &Expr,
    own: Loop,
    sources: &[(&Expr, bool)],
    cotangents: &[(Part, Cotangent)],
    reverse: ReversePass,
    (masked, residuals): (&mut [bool], &mut Residuals),
) -> Result<Option<Vec<Option<Cotangent>>>> {
    let (operands, carries, given) =
        (forward.operands(), own.carries as usize, own.nexts().start - 1);
    let cotangent = |wanted: Part| {
        cotangents.iter().find(|(part, _)| *part == wanted).map(|(_, cotangent)| cotangent)
    };
    let moving = active_carries(forward, own, sources);
    let wanted =
        |range: std::ops::Range<usize>| range.filter(|&at| sources[at].1).collect::<Vec<_>>();
    let (arrays, captured) = (wanted(carries..given), wanted(given..sources.len()));

    let start = |&at: &usize| {
        cotangent(Part::Carry(at as u32))
            .filter(|_| at < carries)
            .map_or_else(|| zeros_for(b, sources[at].0), |last| Ok(last.expr.clone()))
    };
    let (logging, lasts) = residuals.logging()?;
    let inits = moving.iter().chain(&captured).map(start).chain(lasts.into_iter().map(Ok));
    let (mut draft, step, mut carried) = LoopBuilder::new(b, inits.collect::<Result<_>>()?);
    let afters = carried.split_off(moving.len() + captured.len());
    let mut values = [vec![step], residuals.carries(logging, afters, &mut draft)?].concat();
    values.extend(sources[carries..given].iter().map(|source| draft.element(source.0.clone())));
    let mut seeds: Vec<(&Expr, Cotangent)> = Vec::new();
    for (&at, placeholder) in moving.iter().zip(&carried) {
        seeds.push((
            &operands[own.nexts().start + at],
            Cotangent { expr: placeholder.clone(), masked: masked[at] },
        ));
    }
    for (part, stacked) in cotangents.iter().filter(|(part, _)| matches!(part, Part::Stacked(_))) {
        seeds.push((
            &operands[own.source(*part)],
            stacked.with(draft.element(stacked.expr.clone())),
        ));
    }
    let outputs = b.graph.bind(seeds.iter().map(|seed| seed.0), own.binder, &values)?;
    let seeds: Vec<(Expr, Cotangent)> =
        outputs.into_iter().zip(seeds.into_iter().map(|seed| seed.1)).collect();
    let inside =
        |&at: &usize| if at < given { values[at + 1].clone() } else { sources[at].0.clone() };
    let wrt: Vec<Expr> = moving.iter().chain(&captured).chain(&arrays).map(inside).collect();

    let outside = ids(&sources[given..]);
    let mut pulled = reverse(b.graph, &seeds, &wrt, &|expr| outside.contains(&expr.id()))?;

    for ((share, &at), carry) in pulled.iter_mut().zip(&moving).zip(&carried) {
        if let Some(history) = cotangent(Part::History(at as u32)) {
            *share = Some(accumulate(
                b,
                share.take(),
                &history.with(draft.element(history.expr.clone())),
            )?);
        }
        if !masked[at] && share.as_ref().is_none_or(|share| share.masked) {
            masked[at] = true;
            return Ok(None);
        }
        let is_plain_scalar = |share: &&mut Cotangent| !share.masked && share.expr.ty().rank() == 0;
        if let Some(share) = share.as_mut().filter(is_plain_scalar)
            && cotangent(Part::Carry(at as u32)).is_none()
            && !own.tested
        {
            let first = if own.reverse { b.int(0) } else { b.sub(&operands[0], &b.int(1))? };
            share.expr =
                masked_at_first(b, &share.expr, carry, &b.equal(&values[0], &first)?, TERMS)?;
        }
    }
    let (mut body, mut replaced) = (Vec::new(), HashMap::default());
    for (number, (share, like)) in pulled.iter().zip(&wrt).enumerate() {
        let total = carried.get(number).filter(|_| number >= moving.len());
        let others = pulled
            .iter()
            .enumerate()
            .filter(|(at, _)| *at != number)
            .filter_map(|(_, own)| Some(&own.as_ref()?.expr));
        let scatter =
            share.as_ref().and_then(|share| Scatter::in_step(&share.expr, others, draft.binder));
        body.push(match (share, total) {
            (_, Some(total)) if let Some(own) = scatter.filter(|own| !own.may_repeat(1)) => {
                own.onto(b, total, &mut replaced)?
            }
            (Some(share), total) => {
                accumulate(b, total.cloned().map(Cotangent::masked), share)?.expr
            }
            (None, Some(total)) => total.clone(),
            (None, None) => zeros_for(b, like)?,
        });
    }
    let Some(mut body) = residuals.finish(body, &values, replaced)? else { return Ok(None) };
    body[carried.len()..].rotate_left(arrays.len());
    let backward = match own.tested {
        true => backward_loop(b, (forward, own), draft, body)?,
        false => draft.finish(&operands[0], !own.reverse, body)?,
    };
    let mut shares = vec![None; sources.len()];
    for (number, (&at, share)) in moving
        .iter()
        .chain(&captured)
        .chain(&arrays)
        .zip(&pulled)
        .enumerate()
        .filter(|(_, (at, share))| **at < carries || share.is_some())
    {
        let part = number
            .checked_sub(carried.len())
            .map_or(Part::Carry(number as u32), |stacked| Part::Stacked(stacked as u32));
        let mut expr = b.flow(Flow::Part(part), &[&backward])?;
        if matches!(part, Part::Stacked(_)) && expr.ty().shape().is_none() {
            // After no steps, the lengths of an output are not known.
            expr = b.on(Prim::Reshape, &expr, &b.lengths(sources[at].0)?)?;
        }
        // What a loop of no steps captures does not reach the cost.
        let may_be_empty = at >= given && operands[0].fact().int.is_none_or(|steps| steps == 0);
        shares[at] = Some(Cotangent {
            expr,
            masked: if at < carries {
                masked[at]
            } else {
                may_be_empty || share.as_ref().is_some_and(|share| share.masked)
            },
        });
    }
    Ok(Some(shares))
}

/// `sum`, for a `carry` that stands for no cotangent in the first step alone. A factor that all steps
/// share is masked there instead, since a test of the carry would lengthen the chain from step to step.
/// Any other may be infinite in just the steps where the carry is zero.
fn masked_at_first(
    b: &Builder,
    sum: &Expr,
    carry: &Expr,
    is_first: &Expr,
    depth: usize,
) -> Result<Expr> {
    let is_shared = |x: &Expr| !carry.binders().iter().any(|&binder| x.varies_with(binder));
    match (sum.prim(), sum.operands()) {
        (Some(Prim::MulNoNan), [own, factor]) if own == carry && is_shared(factor) => {
            b.mul(carry, &b.select(is_first, &b.number(0.0, factor), factor)?)
        }
        (Some(Prim::Binary(Binary::Add)), [left, right]) if depth > 0 => {
            let [left, right] =
                [left, right].map(|it| masked_at_first(b, it, carry, is_first, depth - 1));
            b.add(&left?, &right?)
        }
        _ => Ok(sum.clone()),
    }
}

/// `r[i] = g[i] + x[i + 1] * r[i + 1]` along `axis`, which a running product's derivative needs.
pub fn suffix_products(b: &Builder, x: &Expr, g: &Cotangent, axis: usize) -> Result<Expr> {
    let rows = b.swap(x, 0, axis)?;
    let lengths = b.lengths(&rows)?;
    let (mut draft, _, carried) =
        LoopBuilder::new(b, vec![b.on(Prim::Broadcast, &b.number(0.0, x), &lengths[1..])?]);
    let (factor, own) = (draft.element(rows), draft.element(b.swap(&g.expr, 0, axis)?));
    let sum = b.add(&own, &carried[0])?;
    let next = g.with(sum.clone()).times(b, &factor)?.expr;
    let sums =
        b.flow(Flow::Part(Part::Stacked(0)), &[&draft.finish(&lengths[0], true, [next, sum])?])?;
    b.swap(&b.on(Prim::Reshape, &sums, &lengths)?, 0, axis)
}
