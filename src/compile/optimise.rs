//! Folding constants and dropping idle operations; and, for a plan, lowering to what engines run.

use std::cell::RefCell;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::if_conversion::is_light_branch;
use super::scatters::fuse_scatters;
use super::strength::as_products;
use crate::array::{Array, DType, Pool};
use crate::diagnostic::{Result, Span};
use crate::graph::{
    Binary, Body, Builder, Expr, Flow, Graph, Item, Op, Operands, Prim, Rewriter, Step, Walk,
    Write, item_operands, spread_bounds,
};
use crate::transform::{Masked, average_in_range, decompose, is_ordering, simplify, stabilise};

/// A folded constant may have this many elements even if its operands have fewer.
const SMALL: usize = 4096;
/// A constant with no more elements is read as it is, even if they are equal.
const LEAST_FILL: usize = 16;

/// The evaluation of primitives on values, which is the one constant folder.
pub trait Evaluate {
    fn apply(&self, prim: &Prim, operands: &[&Array]) -> Result<Array>;

    fn pool(&self) -> &Pool;
}

/// The input that holds an evaluation's key, and each draw's site by its serial number.
pub(super) struct Draws {
    pub key: Option<Expr>,
    pub sites: foldhash::HashMap<u64, u32>,
}

/// The site of each draw in a call, by its serial number.
pub fn draw_sites(walk: &Walk) -> foldhash::HashMap<u64, u32> {
    let mut sites = foldhash::HashMap::default();
    for expr in &walk.exprs {
        if let Op::Draw { serial, .. } = expr.op() {
            let site = sites.len() as u32;
            sites.entry(*serial).or_insert(site);
        }
    }
    sites
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Fold,
    Simplify,
    DecideBranch,
    CastLess,
}

pub struct Rewrite {
    pub rule: Rule,
    pub before: Expr,
    pub after: Expr,
}

#[derive(Clone, Copy)]
pub(super) struct Optimiser<'a> {
    pub evaluate: &'a dyn Evaluate,
    pub graph: &'a Graph,
    /// Opens named nodes, widens half arithmetic and turns ranges into windows.
    pub lower: Option<&'a Draws>,
    /// Folds arrays as well as scalars, which pays only if the graph is run again.
    pub fold_arrays: bool,
    pub fired: Option<&'a RefCell<Vec<Rewrite>>>,
}

/// The `optimized` stage, and the rewrites that led to it from the stable forms. Named nodes stay,
/// unless they come to nothing.
pub fn optimised(
    graph: &Graph,
    body: &Body,
    evaluate: &dyn Evaluate,
) -> Result<(Body, Vec<Rewrite>)> {
    let fired = RefCell::default();
    let stable = stabilise(graph, &Walk::new(body.roots()))?;
    let roots = Optimiser { evaluate, graph, lower: None, fold_arrays: true, fired: Some(&fired) }
        .run(&Walk::new(&stable))?;
    Ok((body.with_roots(roots), fired.into_inner()))
}

impl Rewriter for Optimiser<'_> {
    fn graph(&self) -> &Graph {
        self.graph
    }

    fn rewrite(&self, node: Expr) -> Result<Expr> {
        self.improve(node)
    }
}

impl Optimiser<'_> {
    pub fn run(self, walk: &Walk) -> Result<Vec<Expr>> {
        walk.map(|old, operands| {
            self.evaluate.pool().interrupt.check()?;
            let rebuilt = self.graph.rebuild_quietly(old, operands);
            rebuilt.and_then(|expr| self.improve(expr)).map_err(|error| error.at(old.span()))
        })
    }

    fn make(self, prim: Prim, operands: Operands, span: &Span) -> Result<Expr> {
        self.improve(self.graph.apply(prim, operands, span)?)
    }

    fn fire(self, rule: Rule, before: &Expr, after: Expr) -> Expr {
        if let Some(fired) = self.fired {
            fired.borrow_mut().push(Rewrite { rule, before: before.clone(), after: after.clone() });
        }
        after
    }

    /// The operands of `expr` are already as good as they get.
    fn improve(self, expr: Expr) -> Result<Expr> {
        let (operands, span) = (expr.operands(), expr.span());
        let prim = match expr.op() {
            Op::Prim(prim) => prim,
            Op::Named(named)
                if let (Some(_), Some(Masked::MatMul(mask))) = (self.lower, Masked::of(named)) =>
            {
                return self.make(Prim::MaskedMatMul(mask), operands.into(), span);
            }
            // Lowering makes a node's operands before it, and drops those that nothing else needs.
            _ if self.lower.is_some() && is_ordering(&expr) => {
                return self.graph.node(&Op::Distinct(0), operands.into(), span);
            }
            Op::Named(named) => {
                let scaled = self.lower.map(|_| average_in_range(self.graph, named, &expr));
                let scaled = scaled.transpose()?.flatten();
                let opened = self.graph.expand_with(
                    scaled.as_ref().unwrap_or(named),
                    operands,
                    |op, own| Self { fired: None, ..self }.improve(self.graph.node(op, own, span)?),
                )?;
                return Ok(match opened {
                    _ if self.lower.is_some() => opened,
                    _ if opened.constant().is_some() => self.fire(Rule::Fold, &expr, opened),
                    _ if operands.contains(&opened) => self.fire(Rule::Simplify, &expr, opened),
                    _ => expr,
                });
            }
            Op::Flow(Flow::Derivative | Flow::Custom { .. }) => return Ok(operands[0].clone()),
            Op::Flow(Flow::Cond) if let Some(known) = operands[0].number() => {
                let taken = operands[if known.to() { 1 } else { 2 }].clone();
                return Ok(self.fire(Rule::DecideBranch, &expr, taken));
            }
            Op::Flow(Flow::Cond) if self.lower.is_some() && is_light_branch(operands) => {
                return self.make(Prim::Where, operands.into(), span);
            }
            Op::Draw { distribution, dtype, serial, steps }
                if let Some(Draws { key: Some(key), sites }) = self.lower =>
            {
                let (steps, sizes) = operands.split_at(*steps as usize);
                let key = steps.iter().try_fold(key.clone(), |key, step| {
                    self.graph.apply(Prim::FoldKey, smallvec![key, step.clone()], span)
                })?;
                let prim =
                    Prim::Draw { distribution: *distribution, dtype: *dtype, site: sites[serial] };
                return self.graph.apply(
                    prim,
                    [key].into_iter().chain(sizes.iter().cloned()).collect(),
                    span,
                );
            }
            _ => return Ok(expr),
        };
        if let Some(folded) = self.fold(&expr, prim) {
            return Ok(self.fire(Rule::Fold, &expr, self.graph.constant(folded, span)));
        }
        if let Some(simpler) = simplify(self.graph, &expr)? {
            return self.improve(self.fire(Rule::Simplify, &expr, simpler));
        }
        match prim {
            // Reading part of a cast costs the part.
            Prim::Index(_) | Prim::Transpose(_) | Prim::Reshape
                if let Some(cast @ Prim::Cast(_)) = operands[0].prim() =>
            {
                let part = self.make(
                    prim.clone(),
                    operands[0].operands().iter().chain(&operands[1..]).cloned().collect(),
                    span,
                )?;
                Ok(self.fire(
                    Rule::CastLess,
                    &expr,
                    self.make(cast.clone(), smallvec![part], span)?,
                ))
            }
            _ if self.lower.is_none() => Ok(expr),
            Prim::MulNoNan => decompose(&self, &expr).expect("the table has it"),
            _ if prim.is_arithmetic() && operands[0].dtype().is_half() => {
                let widen = |operand: &Expr| {
                    if operand.dtype().is_half() {
                        self.make(Prim::Cast(DType::F32), smallvec![operand.clone()], span)
                    } else {
                        Ok(operand.clone())
                    }
                };
                let wide = operands.iter().map(widen);
                let result = self.make(prim.clone(), wide.collect::<Result<_>>()?, span)?;
                self.graph.cast(result, expr.dtype(), span)
            }
            Prim::Binary(op @ (Binary::Add | Binary::Subtract)) => {
                Ok(fuse_scatters(self.graph, &expr, *op)?.unwrap_or(expr))
            }
            Prim::Binary(_) => Ok(as_products(self.graph, &expr)?.unwrap_or(expr)),
            Prim::Index(items) if items.iter().any(is_range) => self.windowed(prim, operands, span),
            Prim::Concatenate { .. } => {
                let parts = operands.iter().map(|part| self.as_fill(part));
                self.graph.apply(prim.clone(), parts.collect::<Result<_>>()?, span)
            }
            Prim::Write(write) => self.windowed_write(write, operands, span),
            _ => Ok(expr),
        }
    }

    /// Padding is one number, spread. As an array it would have a layout, which might not be its neighbour's.
    fn as_fill(self, part: &Expr) -> Result<Expr> {
        let is_uniform = |array: &&Array| {
            let size = array.dtype().size();
            array.size() > LEAST_FILL
                && array.as_bytes().is_some_and(|all| all[size..] == all[..all.len() - size])
        };
        let Some(array) = part.constant().filter(is_uniform) else { return Ok(part.clone()) };
        let b = Builder { graph: self.graph, span: part.span() };
        b.broadcast(&b.constant(Array::scalar(array.dtype(), array.get(0))), &b.lengths(part)?)
    }

    /// A failure is left in the graph, to be reported by the call that meets it.
    fn fold(self, expr: &Expr, prim: &Prim) -> Option<Array> {
        let arrays = expr
            .operands()
            .iter()
            .map(Expr::constant)
            .collect::<Option<SmallVec<[&Array; 3]>>>()?;
        let size: usize = expr.ty().shape()?.iter().product();
        let given: usize = arrays.iter().map(|array| array.size()).sum();
        let pays = if self.fold_arrays { size <= given.max(SMALL) } else { expr.ty().rank() == 0 };
        if !pays
            || matches!(
                prim,
                Prim::DebugPrint(_) | Prim::MulNoNan | Prim::SumTo | Prim::DetachedMax(_)
            )
        {
            return None;
        }
        self.evaluate
            .apply(prim, &arrays)
            .and_then(|array| array.contiguous(self.evaluate.pool()))
            .ok()
    }

    /// A step of indexing, with each range's start and count as nodes of their own, so that a
    /// plan depends on the count alone.
    fn windowed(self, prim: &Prim, operands: &[Expr], span: &Span) -> Result<Expr> {
        let Prim::Index(items) = prim else {
            return self.graph.apply(prim.clone(), operands.into(), span);
        };
        let mut lowered: Operands = smallvec![operands[0].clone()];
        let mut axis = 0;
        for (item, own) in item_operands(items, &operands[1..]) {
            match item {
                Item::Range(bounds) if is_range(&item) => {
                    let mut extent: Operands =
                        smallvec![self.graph.length(&operands[0], axis, span)?];
                    extent.extend(own.iter().cloned());
                    for count in [false, true] {
                        lowered.push(self.make(
                            Prim::Extent { count, bounds },
                            extent.clone(),
                            span,
                        )?);
                    }
                    let step = spread_bounds(bounds, own)[2].cloned();
                    lowered.push(step.unwrap_or_else(|| self.graph.constant(Array::int(1), span)));
                }
                _ => lowered.extend(own.iter().cloned()),
            }
            axis += usize::from(item.takes_axis());
        }
        let items = items.iter().map(|item| if is_range(item) { Item::Window } else { *item });
        self.graph.apply(Prim::Index(items.collect()), lowered, span)
    }

    fn windowed_write(self, write: &Write, operands: &[Expr], span: &Span) -> Result<Expr> {
        let mut lowered: Operands = operands[..2].into();
        let (mut part, mut path) = (operands[0].clone(), Vec::new());
        for (prim, own) in write.steps(&operands[2..]) {
            part = self.windowed(prim, &[&[part], own].concat(), span)?;
            path.extend(
                part.prim()
                    .map(|prim| Step { prim: prim.clone(), arity: part.operands().len() - 1 }),
            );
            lowered.extend(part.operands()[1..].iter().cloned());
        }
        self.graph.apply(
            Prim::Write(Arc::new(Write { path, combine: write.combine })),
            lowered,
            span,
        )
    }
}

fn is_range(item: &Item) -> bool {
    matches!(item, Item::Range(_)) && *item != Item::WHOLE
}
