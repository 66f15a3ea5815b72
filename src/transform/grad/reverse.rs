//! The reverse pass: from the outputs down, it sums each node's shares and applies its rule.

use std::cell::RefCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::accumulate::accumulate;
use super::cotangent::{AtLoops, Cotangent, is_discrete, passes, sources, zeros_for};
use super::kink::{self, Kink};
use super::marks::{KINK, REMAT, is_mark, is_marked, is_tie};
use super::remat::{Region, finish_together};
use super::{custom, elementwise, linalg, loops, named, settle, squares, structure};
use crate::diagnostic::Result;
use crate::graph::{
    ALWAYS, Binary, Builder, Condition, Expr, Flow, Graph, Loop, Op, Part, Placement, Prim,
    Sharing, Unary, Walk, captures, last_choice,
};
use crate::stack::deeper;
use crate::transform::masked::Masked;
use crate::transform::stable::{stabilised, stable_form};

/// The cotangent of each of `wrt`, given those of some outputs; `None` where it is zero. Nothing
/// under a node for which `is_boundary` holds is looked at.
pub fn pull_back(
    graph: &Graph,
    seeds: &[(Expr, Cotangent)],
    wrt: &[Expr],
    is_boundary: &dyn Fn(&Expr) -> bool,
) -> Result<Vec<Option<Cotangent>>> {
    let widen = |(y, g): &(Expr, Cotangent)| {
        Ok((y.clone(), g.with(Builder { graph, span: y.span() }.wide(&g.expr)?)))
    };
    let seeds = seeds.iter().map(widen).collect::<Result<Vec<_>>>()?;
    let narrow = |(g, x): (Option<Cotangent>, &Expr)| {
        g.map(|g| Ok(g.with(graph.cast(g.expr.clone(), x.dtype(), g.expr.span())?))).transpose()
    };
    cotangents(graph, &seeds, wrt, is_boundary)?.into_iter().zip(wrt).map(narrow).collect()
}

/// As `pull_back`, with no cotangent of a half type.
fn cotangents(
    graph: &Graph,
    seeds: &[(Expr, Cotangent)],
    wrt: &[Expr],
    is_boundary: &dyn Fn(&Expr) -> bool,
) -> Result<Vec<Option<Cotangent>>> {
    sweep(graph, seeds, wrt, is_boundary, AtLoops::Reverse)
}

/// As `cotangents`, for a graph that is linear in `wrt`.
fn transposed(
    graph: &Graph,
    seeds: &[(Expr, Cotangent)],
    wrt: &[Expr],
    is_boundary: &dyn Fn(&Expr) -> bool,
) -> Result<Vec<Option<Cotangent>>> {
    sweep(graph, seeds, wrt, is_boundary, AtLoops::Transpose)
}

/// As `cotangents`, with a choice of what happens at loops.
pub fn sweep(
    graph: &Graph,
    seeds: &[(Expr, Cotangent)],
    wrt: &[Expr],
    is_boundary: &dyn Fn(&Expr) -> bool,
    at_loops: AtLoops,
) -> Result<Vec<Option<Cotangent>>> {
    let wanted: HashSet<u64> = wrt.iter().map(Expr::id).collect();
    // A node is younger than every node under it.
    let oldest = wanted.iter().copied().min().unwrap_or(u64::MAX);
    let stops = |expr: &Expr| expr.id() <= oldest || is_boundary(expr);
    let roots = || seeds.iter().map(|seed| &seed.0);
    let is_opaque = |expr: &Expr| wanted.contains(&expr.id()) || is_boundary(expr);
    let is_fixed = |expr: &Expr| is_opaque(expr) || expr.id() <= oldest;
    // A stable form may span a loop's edge, so a body is stabilised before its captures are taken.
    let mut loops = HashMap::default();
    for expr in Walk::pruned(roots(), stops).exprs {
        if let Some(Flow::Loop(own)) = expr.flow() {
            let (given, body) = expr.operands().split_at(own.nexts().start);
            let body =
                Walk::pruned(body, |node| node.is_outside(expr)).map(|old, operands| match old
                    .is_outside(expr)
                {
                    true => Ok(old.clone()),
                    false => stabilised(graph, graph.rebuild_quietly(old, operands)?, &is_fixed),
                })?;
            let edges: Vec<Expr> = given[1..]
                .iter()
                .chain(captures(&body.iter().collect::<Vec<_>>(), expr, &is_fixed))
                .cloned()
                .collect();
            loops.insert(
                expr.id(),
                (graph.rebuild_quietly(expr, given.iter().cloned().chain(body).collect())?, edges),
            );
        }
    }
    let walk = Walk::along(roots(), |expr| match expr.flow() {
        _ if stops(expr) => &[],
        Some(Flow::Loop(_)) => &loops[&expr.id()].1,
        _ => sources(expr),
    });
    let mut active = Vec::with_capacity(walk.exprs.len());
    for (at, expr) in walk.exprs.iter().enumerate() {
        active.push(
            wanted.contains(&expr.id())
                || passes(expr)
                    && walk.operands(at).iter().any(|&operand| active[operand as usize]),
        );
    }
    if let Some(roots) = settle::settled(graph, &walk, &active, wrt, &is_fixed, sweep)? {
        let seeds: Vec<_> =
            roots.into_iter().zip(seeds.iter().map(|seed| seed.1.clone())).collect();
        return sweep(graph, &seeds, wrt, &|expr| is_tie(expr) || is_boundary(expr), at_loops);
    }
    let placement = Placement::new(&walk, walk.roots.len(), Sharing::All);
    // What lies beyond a boundary is for the pass around this one to check.
    let is_own = |expr: &Expr| wanted.contains(&expr.id()) && !is_boundary(expr);
    let mut pass = Pass {
        at_loops,
        limits: [&stops, &is_own],
        graph,
        placement: &placement,
        conditions: Default::default(),
        shares: vec![SmallVec::new(); active.len()],
        parts: HashMap::default(),
        walk: &walk,
        active,
        is_fixed: &is_opaque,
        loops: &loops,
    };
    for (&root, seed) in walk.roots.iter().zip(seeds) {
        pass.give(root, ALWAYS, seed.1.clone());
    }
    let mut found = HashMap::default();
    for (at, expr) in walk.exprs.iter().enumerate().rev() {
        let shares = std::mem::take(&mut pass.shares[at]);
        if wanted.contains(&expr.id()) {
            found.insert(expr.id(), pass.total(expr, &shares, ALWAYS)?);
        }
        if walk.operands(at).iter().any(|&operand| pass.active[operand as usize]) {
            let is_cut =
                matches!((at_loops, expr.flow()), (AtLoops::Cut { .. }, Some(Flow::Loop(_))));
            for &context in if is_cut { &[ALWAYS] } else { placement.contexts(at) } {
                pass.node(at, &shares, context).map_err(|error| {
                    error.because(expr.span(), "the derivative passes through this")
                })?;
            }
        }
    }
    Ok(wrt.iter().map(|expr| found.get(&expr.id()).cloned().flatten()).collect())
}

/// A contribution to a cotangent, and the context in which alone it may be computed.
type Share = (u32, Cotangent);

type PartShares<'a> = (Part, &'a Expr, Vec<Share>);

struct Pass<'a> {
    graph: &'a Graph,
    at_loops: AtLoops<'a>,
    /// Where the pass stops, and what a `custom_grad` function must not read by itself.
    limits: [&'a dyn Fn(&Expr) -> bool; 2],
    walk: &'a Walk<'a>,
    placement: &'a Placement,
    /// By a context and one around it: whether the inner holds.
    conditions: RefCell<HashMap<(u32, u32), Expr>>,
    /// Depends on something in `wrt`.
    active: Vec<bool>,
    shares: Vec<SmallVec<[Share; 1]>>,
    /// By the number of a loop or of a region of `remat`: its parts that have cotangents.
    parts: HashMap<u32, Vec<PartShares<'a>>>,
    /// No other spelling may look into such a node.
    is_fixed: &'a dyn Fn(&Expr) -> bool,
    /// By a loop's node: the same loop with a stable body, and what that reads.
    loops: &'a HashMap<u64, (Expr, Vec<Expr>)>,
}

impl<'a> Pass<'a> {
    fn give(&mut self, node: u32, context: u32, cotangent: Cotangent) {
        if self.active[node as usize] {
            self.shares[node as usize].push((context, cotangent));
        }
    }

    fn give_to_part(&mut self, whole: u32, part: Part, node: &'a Expr, share: Share) {
        let parts = self.parts.entry(whole).or_default();
        match parts.iter_mut().find(|known| known.0 == part) {
            Some(known) => known.2.push(share),
            None => parts.push((part, node, vec![share])),
        }
    }

    /// The sum of the shares in `context`, each under the branches that it is not sure to be within.
    fn total(&self, of: &Expr, shares: &[Share], context: u32) -> Result<Option<Cotangent>> {
        let (b, mut sums, mut total) =
            (&Builder { graph: self.graph, span: of.span() }, BTreeMap::new(), None);
        for (own, share) in shares {
            let sum = accumulate(b, sums.remove(own), share)?;
            sums.insert(*own, sum);
        }
        while let Some((own, sum)) = sums.pop_last() {
            if self.placement.is_within(context, own) {
                total = Some(accumulate(b, total, &sum)?);
                continue;
            }
            let zeros = || zeros_for(b, of).map(Cotangent::masked);
            let [yes, no] = match last_choice(own).1 {
                true => [sum, zeros()?],
                false if self.placement.is_within(context, own - 1) => [zeros()?, sum],
                false => [sums.remove(&(own - 1)).map_or_else(zeros, Ok)?, sum],
            };
            let expr = b.flow(Flow::Cond, &[&self.condition(b, own)?, &yes.expr, &no.expr])?;
            let parent = self.placement.parent(own);
            let sum = accumulate(
                b,
                sums.remove(&parent),
                &Cotangent { expr, masked: yes.masked || no.masked },
            )?;
            sums.insert(parent, sum);
        }
        Ok(total)
    }

    /// That of the last choice of a context.
    fn condition(&self, b: &Builder, context: u32) -> Result<Expr> {
        let choice = self.placement.choice(last_choice(context).0);
        match &choice.condition {
            Condition::Node(at) => Ok(self.walk.exprs[*at as usize].clone()),
            Condition::AnyOf(members) => {
                let holds = |member: &u32| deeper(|| self.holds(b, *member, choice.parent));
                let either = |any, member| b.binary(Binary::Or, &any, &holds(member)?);
                members[1..].iter().try_fold(holds(&members[0])?, either)
            }
        }
    }

    /// Whether `context` holds, where `outer` does.
    fn holds(&self, b: &Builder, context: u32, outer: u32) -> Result<Expr> {
        if let Some(known) = self.conditions.borrow().get(&(context, outer)) {
            return Ok(known.clone());
        }
        let (mut holds, parent) = (self.condition(b, context)?, self.placement.parent(context));
        if !last_choice(context).1 {
            holds = b.unary(Unary::Invert, &holds)?;
        }
        if parent != outer {
            let so_far = deeper(|| self.holds(b, parent, outer))?;
            holds = b.flow(Flow::Cond, &[&so_far, &holds, &b.number(0.0, &holds)])?;
        }
        self.conditions.borrow_mut().insert((context, outer), holds.clone());
        Ok(holds)
    }

    /// Passes one node's cotangent, in one context, on to its operands.
    fn node(&mut self, at: usize, shares: &[Share], context: u32) -> Result<()> {
        let (expr, edges) = (self.walk.exprs[at], self.walk.operands(at));
        let (b, operands) = (&Builder { graph: self.graph, span: expr.span() }, expr.operands());
        let mut parts = Vec::new();
        for (part, node, shares) in self.parts.get(&(at as u32)).into_iter().flatten() {
            parts.extend(self.total(node, shares, context)?.map(|cotangent| (*part, cotangent)));
        }
        if !parts.is_empty() {
            return match (expr.flow(), Region::of(expr)) {
                (Some(Flow::Loop(own)), _) => self.repeat((at, own), parts, context),
                (_, Some(region)) => self.rematerialise((at, &region), parts, context),
                _ => unreachable!("only loops and regions have parts"),
            };
        }
        let Some(g) = self.total(expr, shares, context)? else { return Ok(()) };
        if let Some(stable) = stable_form(self.graph, expr, self.is_fixed)? {
            return self.through(&stable.expr, g, &stable.bases, context);
        }
        if let Some(smooth) = squares::rootless(b, expr, self.is_fixed)? {
            return self.through(&smooth.expr, g, &smooth.bases, context);
        }
        if let Some(root) = squares::Root::of(expr).filter(|root| !self.is_active_if(root.count)) {
            for (term, share) in root.terms.iter().zip(root.shares(b, expr, &g)?) {
                self.give_to(term, context, share);
            }
            return Ok(());
        }
        if let Some(under) = squares::under_root(expr).filter(|under| self.is_active(under.0)) {
            self.give_to(under.0, context, squares::marked_zeros(b, expr, under, &g, cotangents)?);
        }
        match expr.op() {
            Op::Named(own) if is_marked(expr, KINK) => {
                self.across(b, Kink::of(own), expr, &g, context)?;
                self.give(edges[0], context, g);
            }
            _ if is_marked(expr, REMAT)
                && !matches!(self.at_loops, AtLoops::Cut { .. })
                && let Some(region) = operands.get(1).and_then(Region::of)
                && !(self.is_fixed)(&operands[1])
                && let Some(place) = region.outputs.iter().position(|it| *it == operands[0]) =>
            {
                self.give_to_part(edges[1], Part::Stacked(place as u32), expr, (context, g))
            }
            _ if is_mark(expr) => self.give(edges[0], context, g),
            Op::Named(own) if let Some(op) = Masked::of(own) => {
                for (position, &edge) in edges.iter().enumerate() {
                    if self.active[edge as usize] {
                        self.give(edge, context, linalg::of_masked(b, op, expr, &g, position)?);
                    }
                }
            }
            Op::Named(own) => match named::pull_back(b, own, expr, &g)? {
                Some(share) => self.give(edges[0], context, share),
                None => self.through(&named::with_ties(b, own, expr)?, g, operands, context)?,
            },
            Op::Flow(Flow::Cond) => {
                for (&edge, side) in edges[1..].iter().zip(self.placement.sides(context, edges[0]))
                {
                    self.give(edge, side, g.clone());
                }
            }
            Op::Flow(Flow::Part(part)) => self.give_to_part(edges[0], *part, expr, (context, g)),
            Op::Flow(Flow::Custom { binder }) => {
                custom::check_arguments([expr], &|node| node != expr, self.limits)?;
                let narrow = g.with(b.cast(&g.expr, expr.dtype())?);
                let pulled = custom::pull_back(b, expr, *binder, &narrow)?;
                for (&edge, pulled) in edges[1..].iter().zip(pulled) {
                    self.give(edge, context, g.with(b.wide(&pulled)?));
                }
            }
            Op::Prim(prim) => {
                let wide = &widened(b, prim, expr)?;
                for (position, &edge) in edges.iter().enumerate() {
                    if self.active[edge as usize] {
                        let rule = if prim.is_elementwise()
                            || matches!(prim, Prim::MulNoNan | Prim::Special { .. })
                        {
                            elementwise::pull_back
                        } else {
                            structure::pull_back
                        };
                        rule(b, prim, wide, &g, position)?
                            .into_iter()
                            .for_each(|share| self.give(edge, context, share));
                    }
                }
            }
            _ => self.give(edges[0], context, g),
        }
        Ok(())
    }

    /// Passes the cotangents of a loop's parts on to its sources.
    fn repeat(
        &mut self,
        (at, own): (usize, Loop),
        parts: Vec<(Part, Cotangent)>,
        context: u32,
    ) -> Result<()> {
        let (expr, edges) = (self.walk.exprs[at], self.walk.operands(at));
        let (b, stable) =
            (&Builder { graph: self.graph, span: expr.span() }, &self.loops[&expr.id()].0);
        let outputs = parts.iter().map(|part| own.source(part.0));
        let body = own.nexts().chain(outputs).map(|at| &stable.operands()[at]);
        custom::check_arguments(body, &|node| node.is_outside(expr), self.limits)?;
        let sources: Vec<(&Expr, bool)> = edges
            .iter()
            .map(|&edge| (self.walk.exprs[edge as usize], self.active[edge as usize]))
            .collect();
        let pulled = match self.at_loops {
            AtLoops::Reverse => loops::pull_back(b, stable, own, &sources, &parts, cotangents)?,
            AtLoops::Transpose => {
                loops::check_linear(stable, own, &sources)?;
                loops::pull_back(b, stable, own, &sources, &parts, transposed)?
            }
            AtLoops::Cut { rule, .. } => rule(stable, own, &sources, parts),
        };
        for (&edge, share) in edges.iter().zip(pulled) {
            share.into_iter().for_each(|share| self.give(edge, context, share));
        }
        Ok(())
    }

    /// Passes the cotangents of a region's outputs through a second computation of it.
    fn rematerialise(
        &mut self,
        (at, region): (usize, &Region),
        parts: Vec<(Part, Cotangent)>,
        context: u32,
    ) -> Result<()> {
        let b = &Builder { graph: self.graph, span: self.walk.exprs[at].span() };
        let output = |(part, g)| match part {
            Part::Stacked(place) => Some((region.outputs[place as usize].clone(), g)),
            _ => None,
        };
        let mut seeds: Vec<_> = parts.into_iter().filter_map(output).collect();
        custom::check_arguments(seeds.iter().map(|seed| &seed.0), &region.edge(), self.limits)?;
        let inputs = region.again(b, &mut seeds, self.is_fixed)?;
        let input = |node: &Expr| inputs.iter().position(|own| own == node);
        let original = |node: &Expr| input(node).map_or(node, |at| &region.inputs[at]).clone();
        // The rest is what the region reads besides its inputs, and this pass has yet to visit.
        let is_base = |node: &Expr| {
            let is_ahead = self.walk.number(node).is_some_and(|own| (own as usize) < at);
            is_ahead && !matches!(node.flow(), Some(Flow::Loop(_))) || input(node).is_some()
        };
        let read = Walk::pruned(seeds.iter().map(|seed| &seed.0), is_base).exprs.into_iter();
        let wrt = read.filter(|node| is_base(node) && self.is_active(&original(node)));
        let wrt: Vec<Expr> = wrt.cloned().collect();
        let pulled = deeper(|| cotangents(self.graph, &seeds, &wrt, &is_base))?;
        let shares = wrt.iter().zip(pulled).filter_map(|(to, share)| Some((original(to), share?)));
        let mut shares: Vec<_> = shares.collect();
        finish_together(b, &mut shares);
        shares.into_iter().for_each(|(to, share)| self.give_to(&to, context, share));
        Ok(())
    }

    /// What a kink's mark, with the cotangent `h`, gives to the operands after its first.
    fn across(
        &mut self,
        b: &Builder,
        kink: Kink,
        mark: &Expr,
        h: &Cotangent,
        context: u32,
    ) -> Result<()> {
        let located = &mark.operands()[1];
        let (moving, still): (Vec<&Expr>, Vec<&Expr>) =
            mark.operands()[2..].iter().partition(|x| self.is_active(x));
        let slope = if kink::is_forward(mark) { &h.expr } else { located };
        let is_unseen =
            kink::is_forward(mark) && matches!(self.at_loops, AtLoops::Cut { is_step: true, .. });
        if !moving.is_empty() && (kink == Kink::Curved || is_unseen || self.varies(slope)) {
            for x in moving {
                self.give_to(x, context, kink.undefined(b, mark, h, x)?);
            }
        }
        if !still.is_empty() && self.is_active(located) {
            let (target, share) = kink.transposed(b, mark, h, &still)?;
            self.give_to(target, context, share);
        }
        Ok(())
    }

    /// As `is_active`, also for a cotangent. One that comes in at a loop's edge may vary.
    fn varies(&self, expr: &Expr) -> bool {
        let is_old = |node: &Expr| self.walk.number(node).is_some();
        let is_edge = |node: &Expr| !is_old(node) && matches!(node.op(), Op::Bound { .. });
        let made = Walk::pruned([expr], |node| is_old(node) || is_discrete(node));
        made.exprs.iter().any(|node| self.is_active(node) || is_edge(node))
    }

    fn is_active(&self, expr: &Expr) -> bool {
        self.walk.number(expr).is_some_and(|at| self.active[at as usize])
    }

    fn is_active_if(&self, expr: Option<&Expr>) -> bool {
        expr.is_some_and(|expr| self.is_active(expr))
    }

    fn give_to(&mut self, expr: &Expr, context: u32, cotangent: Cotangent) {
        if let Some(at) = self.walk.number(expr) {
            self.give(at, context, cotangent);
        }
    }

    /// Differentiates another spelling of a node, down to the nodes that it is made from.
    fn through(
        &mut self,
        spelling: &Expr,
        g: Cotangent,
        bases: &[Expr],
        context: u32,
    ) -> Result<()> {
        let all: HashSet<u64> = bases.iter().map(Expr::id).collect();
        let mut seen = HashSet::default();
        let wrt: Vec<Expr> = bases
            .iter()
            .filter(|base| self.is_active(base) && seen.insert(base.id()))
            .cloned()
            .collect();
        let is_base = |expr: &Expr| all.contains(&expr.id()) || is_discrete(expr);
        let pulled = cotangents(self.graph, &[(spelling.clone(), g)], &wrt, &is_base)?;
        for (base, share) in wrt.iter().zip(pulled) {
            share.into_iter().for_each(|share| self.give_to(base, context, share));
        }
        Ok(())
    }
}

/// A primitive of half floats as engines compute it, in `f32`.
fn widened(b: &Builder, prim: &Prim, y: &Expr) -> Result<Expr> {
    if !y.dtype().is_half() || matches!(prim, Prim::Cast(_)) {
        return Ok(y.clone());
    }
    let operands = y.operands().iter().map(|operand| b.wide(operand));
    b.graph.apply(prim.clone(), operands.collect::<Result<_>>()?, b.span)
}
