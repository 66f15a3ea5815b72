//! Jets: the slope and the curvature of a graph's nodes along one direction, which settle its ties.
//! A loop that holds a tie, or leads to one, carries the jets beside its carries.

use std::cell::{Cell, RefCell};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::cotangent::{Sweep, passes};
use super::forward::{Tangent, tangents};
use super::kink::is_forward;
use super::loops::active_carries;
use super::marks::{KINK, is_marked, is_tie};
use super::ties::{Jet, Tie, moved_by, reaching, unmarked};
use crate::diagnostic::{Result, bail, try_map};
use crate::graph::{Builder, Expr, Flow, Graph, Loop, LoopBuilder, Op, Part, Prim, Walk, captures};
use crate::stack::deeper;

/// By a node's number. One that does not move has none.
type Jets = HashMap<u64, Jet>;

/// Where a graph, or a loop's step, is entered.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub graph: &'a Graph,
    pub sweep: Sweep,
    /// Nothing under such a node is looked at.
    pub is_edge: &'a dyn Fn(&Expr) -> bool,
    /// The edges that move. Each slope and curvature is a node that nothing else holds.
    pub starts: &'a [(Expr, Jet)],
}

/// A loop, with its initial carries, its arrays and its captures.
struct Inner<'a> {
    of: &'a Expr,
    own: Loop,
    sources: Vec<Expr>,
}

impl Scope<'_> {
    /// `roots` with their ties settled, and the jet of each of `wanted`.
    pub fn settled(
        &self,
        roots: &[Expr],
        wanted: &[Expr],
    ) -> Result<(Vec<Expr>, Vec<Option<Jet>>)> {
        let Self { graph, is_edge, .. } = *self;
        let whole = reaching(roots.iter().chain(wanted), is_edge);
        let (needed, loops) = (self.needed(&whole, wanted), self.loops(&whole));
        let walk = Walk::along(roots.iter().chain(wanted), |x| match loops.get(&x.id()) {
            Some(inner) => &inner.sources,
            None if whole.number(x).is_none_or(|at| whole.operands(at as usize).is_empty()) => &[],
            None => moved_by(x),
        });
        let mut moving: HashSet<u64> = self.starts.iter().map(|start| start.0.id()).collect();
        let (mut starts, mut marks) = (self.starts.to_vec(), IndexMap::new());
        // By a loop: its parts that have jets, and what stands for those until the loop is made.
        let mut joined = IndexMap::<u64, Vec<(Part, Jet)>>::new();
        let mut ends = HashSet::default();
        for (at, &x) in walk.exprs.iter().enumerate() {
            let mut under = walk.operands(at).iter().map(|&own| walk.exprs[own as usize]);
            if !under.any(|own| moving.contains(&own.id())) {
                continue;
            }
            moving.extend(passes(x).then(|| x.id()));
            match x.flow() {
                None if is_tie(x) => _ = marks.insert(x.id(), x.clone()),
                Some(Flow::Loop(_)) if holds_tie(x, is_edge) => {
                    _ = joined.insert(x.id(), Vec::new())
                }
                Some(Flow::Part(part)) if needed.contains(&x.id()) => {
                    let [slope, bend] = [(); 2].map(|()| graph.distinct(x.clone(), x.span()));
                    let jet = Jet { slope, bend: Some(bend) };
                    joined.entry(x.operands()[0].id()).or_default().push((part, jet.clone()));
                    starts.push((x.clone(), jet));
                }
                _ => {}
            }
        }
        for (x, jet) in &starts {
            ends.extend([x].into_iter().chain(jet.nodes()).map(Expr::id));
        }
        let is_end = |x: &Expr| ends.contains(&x.id()) || is_edge(x);
        let entering = joined.keys().flat_map(|id| &loops[id].sources);
        let xs = entering.filter(|x| needed.contains(&x.id())).chain(wanted).cloned().collect();
        let jets = Scope { starts: &starts, is_edge: &is_end, ..*self }.jets(xs, &mut marks)?;

        let mut new = HashMap::default();
        for (id, mark) in &marks {
            new.extend(Tie::choice(graph, mark, &|x| jets.get(&x.id()))?.map(|it| (*id, it)));
        }
        for (id, parts) in &joined {
            deeper(|| self.join(&loops[id], parts, (&jets, &needed), &mut new))?;
        }
        let found = Vec::from_iter(wanted.iter().map(|x| jets.get(&x.id())));
        let all = roots.iter().chain(found.iter().flatten().flat_map(|jet| jet.nodes()));
        let is_given = |x: &Expr| is_edge(x) || ends.contains(&x.id()) && x.flow().is_none();
        let mut images = replaced(graph, all, &new, &is_given)?.into_iter();
        let roots = images.by_ref().take(roots.len()).collect();
        let mut image = |jet: &Jet| {
            let slope = images.next()?;
            Some(Jet { slope, bend: jet.bend.as_ref().and_then(|_| images.next()) })
        };
        Ok((roots, found.into_iter().map(|jet| image(jet?)).collect()))
    }

    /// The loops of `whole` that are in no other loop of it.
    fn loops<'a>(&self, whole: &Walk<'a>) -> HashMap<u64, Inner<'a>> {
        let all = || whole.exprs.iter().filter_map(|&x| Some((x, as_loop(x)?)));
        let binders: HashSet<u64> = all().map(|(_, own)| own.binder).collect();
        let is_outer = |x: &Expr| !x.binders().iter().any(|it| binders.contains(it));
        let inner = |(of, own): (&'a Expr, Loop)| {
            let (given, body) = of.operands().split_at(own.nexts().start);
            let captured = captures(&Vec::from_iter(body), of, self.is_edge);
            (
                of.id(),
                Inner { of, own, sources: given[1..].iter().chain(captured).cloned().collect() },
            )
        };
        all().filter(|(x, _)| is_outer(x) && !(self.is_edge)(x)).map(inner).collect()
    }

    /// The nodes of `whole`, in loops too, that `wanted` and the sides of ties are made of.
    fn needed(&self, whole: &Walk, wanted: &[Expr]) -> HashSet<u64> {
        let mut by_binder = HashMap::<u64, Vec<(&Expr, Loop)>>::default();
        let (mut pending, mut needed) = (Vec::from_iter(wanted), HashSet::default());
        for &x in whole.exprs.iter().filter(|x| !(self.is_edge)(x)) {
            pending.extend(Tie::sides(x));
            if let Some(own) = as_loop(x) {
                by_binder.entry(own.binder).or_default().push((x, own));
            }
        }
        // A carry is made of its first value and its next, and a row of its array.
        let fed = |own: Loop, at: usize| {
            let is_carry = own.inits().contains(&at);
            [at].into_iter().chain(is_carry.then(|| own.nexts().start + at - 1))
        };
        while let Some(x) = pending.pop() {
            if !passes(x) || !needed.insert(x.id()) || (self.is_edge)(x) {
                continue;
            }
            match (x.op(), x.operands()) {
                (&Op::Bound { binder, index }, _) => {
                    for &(of, own) in by_binder.get(&binder).into_iter().flatten() {
                        let places = fed(own, index as usize);
                        pending.extend(places.filter_map(|at| of.operands().get(at)));
                    }
                }
                (&Op::Flow(Flow::Part(part)), [of]) if let Some(own) = as_loop(of) => match part {
                    Part::Stacked(_) => pending.push(&of.operands()[own.source(part)]),
                    Part::Carry(at) | Part::History(at) => {
                        pending.extend(fed(own, 1 + at as usize).map(|at| &of.operands()[at]))
                    }
                },
                _ => pending.extend(moved_by(x)),
            }
        }
        needed
    }

    /// The jets of `xs` and of the sides of `marks`, to which it adds the ties that their slopes meet.
    fn jets(&self, mut xs: Vec<Expr>, marks: &mut IndexMap<u64, Expr>) -> Result<Jets> {
        let mut moves = Vec::new();
        for (x, Jet { slope, bend }) in self.starts {
            moves.push((x.clone(), Tangent::masked(slope.clone())));
            // A slope moves in turn, along the curvature.
            moves.extend(bend.clone().map(|bend| (slope.clone(), Tangent::masked(bend))));
        }
        let stops = |x: &Expr| is_tie(x) || (self.is_edge)(x);
        let moved = |pairs: Vec<(u64, Expr)>| -> Result<Vec<(u64, Expr)>> {
            let (ids, ys): (Vec<u64>, Vec<Expr>) = pairs.into_iter().unzip();
            let found = tangents(self.graph, self.sweep, &ys, &moves, &stops)?.into_iter().zip(&ys);
            let found = ids.into_iter().zip(found).filter_map(|(id, (own, y))| Some((id, own?, y)));
            let cast = |own: Tangent, y: &Expr| self.graph.cast(own.expr, y.dtype(), y.span());
            let (ids, found): (Vec<u64>, Vec<Expr>) =
                found.map(|(id, own, y)| Ok((id, cast(own, y)?))).collect::<Result<_>>()?;
            Ok(ids.into_iter().zip(self.without_later_ties(&found)?).collect())
        };
        let (mut slopes, mut known) = (Vec::new(), 0);
        while !xs.is_empty() || known < marks.len() {
            xs.extend(marks[known..].values().flat_map(Tie::sides).cloned());
            known = marks.len();
            let found = moved(xs.drain(..).filter(passes).map(|x| (x.id(), x)).collect())?;
            let read = Walk::along(found.iter().map(|own| &own.1), |x| match (self.is_edge)(x) {
                true => &[],
                false => &x.operands()[x.outside_its_body()],
            });
            let met = read.exprs.into_iter().filter(|x| is_tie(x) && !(self.is_edge)(x));
            marks.extend(met.map(|mark| (mark.id(), mark.clone())));
            slopes.extend(found);
        }
        let bends: HashMap<u64, Expr> = moved(slopes.clone())?.into_iter().collect();
        Ok(slopes
            .into_iter()
            .map(|(id, slope)| (id, Jet { slope, bend: bends.get(&id).cloned() }))
            .collect())
    }

    /// The mask of a kink in a tangent reads the choices that follow the kink. Those are settled by
    /// that very tangent, so the mask takes them as they were made.
    fn without_later_ties(&self, tangents: &[Expr]) -> Result<Vec<Expr>> {
        let walk = Walk::pruned(tangents, self.is_edge);
        let is_kink = |x: &Expr| is_marked(x, KINK) && is_forward(x) && !(self.is_edge)(x);
        let masks = walk.exprs.iter().filter(|x| is_kink(x)).map(|x| &x.operands()[1]);
        let mut plain = unmarked(self.graph, masks, self.is_edge)?.into_iter();
        walk.map(|old, mut operands| {
            if is_kink(old) {
                operands[1] = plain.next().expect("each kink has a mask");
            }
            match operands.is_empty() {
                true => Ok(old.clone()),
                false => self.graph.rebuild_quietly(old, operands),
            }
        })
    }

    /// Adds to `new` the loop with its ties settled, and the jets that `parts` stand for.
    fn join(
        &self,
        Inner { of, own, sources }: &Inner,
        parts: &[(Part, Jet)],
        (jets, needed): (&Jets, &HashSet<u64>),
        new: &mut HashMap<u64, Expr>,
    ) -> Result<()> {
        let (graph, all, carries) = (self.graph, of.operands(), own.carries as usize);
        let b = &Builder { graph, span: of.span() };
        let still = |x: &Expr| b.prim(Prim::StopGradient, &[x]);
        let whole =
            |jet: Option<&Jet>, like: &Expr| try_map(Jet::or_zeros(jet, b, like)?, |x| still(&x));
        let jet = |at: usize| jets.get(&sources[at].id());
        let given = Vec::from_iter((0..sources.len()).map(|at| (&sources[at], jet(at).is_some())));
        let mut moving = active_carries(of, *own, &given);
        moving.retain(|at| {
            [1 + at, own.nexts().start + at].iter().all(|&it| needed.contains(&all[it].id()))
        });
        let firsts = try_map(&moving, |&at| whole(jet(at), &sources[at]))?.concat();
        let (mut draft, step, mut values) =
            LoopBuilder::new(b, [&all[own.inits()], &firsts].concat());
        let carried = values.split_off(carries);
        values.extend(all[own.arrays()].iter().map(|array| draft.element(array.clone())));

        let carry = |(&at, own): (&usize, &[Expr])| {
            (values[at].clone(), Jet { slope: own[0].clone(), bend: Some(own[1].clone()) })
        };
        let mut starts = Vec::from_iter(moving.iter().zip(carried.chunks(2)).map(carry));
        for (at, jet) in (carries..sources.len()).filter_map(|at| Some((at, jet(at)?))) {
            starts.push(match values.get(at) {
                Some(row) => (row.clone(), jet.map(|all| Ok(draft.element(still(all)?)))?),
                None => {
                    (sources[at].clone(), jet.map(|it| Ok(graph.distinct(still(it)?, b.span)))?)
                }
            });
        }
        let captured: HashSet<u64> = sources[values.len()..].iter().map(Expr::id).collect();
        values.insert(0, step.clone());
        let mut body =
            graph.bind(all[..1].iter().chain(&all[own.nexts().start..]), own.binder, &values)?;
        let stacked = parts.iter().filter(|part| matches!(part.0, Part::Stacked(_)));
        let places = stacked.map(|part| own.source(part.0) - own.nexts().start);
        let ys =
            Vec::from_iter(moving.iter().copied().chain(places).map(|at| body[1 + at].clone()));
        let (head, is_captured) = (body.remove(0), |x: &Expr| captured.contains(&x.id()));
        let (mut body, found) =
            Scope { starts: &starts, is_edge: &is_captured, ..*self }.settled(&body, &ys)?;
        let mut nexts = try_map(found.iter().zip(&ys), |(jet, y)| whole(jet.as_ref(), y))?.concat();
        let mut outputs = (body.len() - carries) as u32..;
        body.extend(nexts.split_off(firsts.len()));
        body.splice(carries..carries, nexts);
        let (joint, operands) = draft.parts(&head, graph.pinned(&body, &step)?);
        let joint = Loop { reverse: own.reverse, tested: own.tested, ..joint };
        let joint = graph.merged_loop(joint, operands, b.span)?;

        for (part, jet) in parts {
            for (order, stand_in) in jet.nodes().enumerate() {
                let carry = |at: u32| {
                    Some(
                        (carries + 2 * moving.iter().position(|&it| it == at as usize)? + order)
                            as u32,
                    )
                };
                let part = match *part {
                    Part::Carry(at) => carry(at).map(Part::Carry),
                    Part::History(at) => carry(at).map(Part::History),
                    Part::Stacked(_) => outputs.next().map(Part::Stacked),
                };
                let found = part.map(|part| b.flow(Flow::Part(part), &[&joint]));
                new.insert(
                    stand_in.id(),
                    still(&found.unwrap_or_else(|| b.zeros_like(&stand_in.operands()[0]))?)?,
                );
            }
        }
        new.insert(of.id(), joint);
        Ok(())
    }
}

fn as_loop(x: &Expr) -> Option<Loop> {
    if let Some(Flow::Loop(own)) = x.flow() { Some(own) } else { None }
}

/// Whether it is a loop with a tie in its step.
pub fn holds_tie(of: &Expr, is_edge: &dyn Fn(&Expr) -> bool) -> bool {
    as_loop(of).is_some_and(|own| {
        let step = reaching(&of.operands()[own.nexts().start..], &|x| x.is_outside(of));
        step.exprs.iter().any(|x| is_tie(x) && !x.is_outside(of) && !is_edge(x))
    })
}

/// `roots` with each node that `new` has the number of replaced, and so within what replaces it.
fn replaced<'a>(
    graph: &Graph,
    roots: impl IntoIterator<Item = &'a Expr>,
    new: &'a HashMap<u64, Expr>,
    is_edge: &dyn Fn(&Expr) -> bool,
) -> Result<Vec<Expr>> {
    let (entered, is_circular) = (RefCell::new(HashSet::default()), Cell::new(false));
    let walk = Walk::along(roots, |x| match new.get(&x.id()) {
        Some(_) if !entered.borrow_mut().insert(x.id()) => {
            is_circular.set(true);
            &[]
        }
        Some(own) => std::slice::from_ref(own),
        // A tangent may take its lengths from nodes that follow it, and settling changes none.
        None if is_edge(x) || matches!(x.prim(), Some(Prim::Length { .. })) => &[],
        None => x.operands(),
    });
    if is_circular.get() {
        bail!("a tie depends on itself");
    }
    walk.map(|old, mut operands| match new.contains_key(&old.id()) {
        true => Ok(operands.remove(0)),
        false if operands.is_empty() => Ok(old.clone()),
        false => graph.rebuild_quietly(old, operands),
    })
}
