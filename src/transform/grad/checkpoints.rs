//! Going back through a `while_loop`, whose history has no length that a plan could know.
//!
//! The steps are counted first. The backward loop then carries a stack of checkpoints, of a fixed
//! size, and runs forward from the latest one to the carry that it needs. They are spaced as in
//! Griewank and Walther's Revolve, so `s` slots serve `C(s - 1 + r, r)` steps if each is run `r` times.
//!
//! Every loop here is a `while_loop` too, so further derivatives need no history either.

use std::sync::Arc;

use crate::array::DType;
use crate::diagnostic::{Result, try_map};
use crate::graph::{
    Binary, Builder, Expr, Flow, Item, Loop, LoopBuilder, Op, Part, Prim, Step, Walk, Write,
};

const SLOTS: usize = 32;
/// Carries of more elements than this get fewer slots.
const LARGE: usize = 1 << 18;
const FEW_SLOTS: usize = 12;

/// The backward loop of `forward`. `draft` is that loop as if its arrays were the history of each
/// carry, and `body` gives its next carries.
pub fn backward_loop(
    b: &Builder,
    (forward, own): (&Expr, Loop),
    draft: LoopBuilder,
    body: Vec<Expr>,
) -> Result<Expr> {
    let count = steps_taken(b, forward, own)?;
    let (back, operands) = draft.parts(&count, []);
    let (inits, firsts) = (&operands[back.inits()], &forward.operands()[own.inits()]);
    let kept = needed(forward, own, placeholders(&body, back.binder, 1 + inits.len()));
    let stack = Stack::new(b, &kept, firsts)?;
    let slots = stack.rows[0].ty().dims[0].known().unwrap_or(SLOTS);
    let (draft, step, mut carries) = LoopBuilder::new(b, [inits, &stack.carries()].concat());
    let mut stack = Stack::of(carries.split_off(inits.len()));
    let number = b.sub(&b.sub(&count, &b.int(1))?, &step)?;
    if !kept.is_empty() {
        stack = stack.advanced(b, (forward, own), &kept, (&number, slots))?;
    }
    let values = [vec![number], carries, stack.state(b, &kept, firsts)?].concat();
    stack.top = b.sub(&stack.top, &b.int(1))?;
    let body = [b.graph.bind(&body, back.binder, &values)?, stack.carries()].concat();
    finish(b, draft, &b.less(&step, &count)?, body)
}

/// The loop with one more carry, which lowering runs in its place.
fn steps_taken(b: &Builder, forward: &Expr, own: Loop) -> Result<Expr> {
    let step = b.graph.bound(own.binder, 0, b.int(0).ty().clone(), b.span);
    b.with_carry(forward, own, [b.int(0), b.add(&step, &b.int(1))?])
}

/// The placeholders of `binder` under some roots, counted from the one at `first`.
fn placeholders(roots: &[Expr], binder: u64, first: usize) -> Vec<usize> {
    let place = |expr: &Expr| match *expr.op() {
        Op::Bound { binder: own, index } if own == binder => (index as usize).checked_sub(first),
        _ => None,
    };
    let walk = Walk::pruned(roots, |expr| !expr.varies_with(binder));
    walk.exprs.into_iter().filter_map(place).collect()
}

/// The carries that are read, and those that they are made of.
fn needed(forward: &Expr, own: Loop, mut read: Vec<usize>) -> Vec<usize> {
    let mut kept = Vec::new();
    while let Some(carry) = read.pop() {
        if !kept.contains(&carry) {
            kept.push(carry);
            read.extend(placeholders(
                &forward.operands()[own.nexts()][carry..=carry],
                own.binder,
                1,
            ));
        }
    }
    kept.sort_unstable();
    kept
}

fn finish(b: &Builder, draft: LoopBuilder, test: &Expr, body: Vec<Expr>) -> Result<Expr> {
    let (own, operands) = draft.parts(test, body);
    b.graph.flow(Flow::Loop(Loop { tested: true, ..own }), operands, b.span)
}

fn last(b: &Builder, of: &Expr, carry: usize) -> Result<Expr> {
    b.flow(Flow::Part(Part::Carry(carry as u32)), &[of])
}

struct Stack {
    /// A row for each slot: first the number of steps before it, and then each carry that is kept.
    rows: Vec<Expr>,
    top: Expr,
}

impl Stack {
    fn new(b: &Builder, kept: &[usize], firsts: &[Expr]) -> Result<Self> {
        let size = |&at: &usize| firsts[at].ty().shape().map_or(0, |it| it.iter().product());
        let slots = if kept.iter().map(size).sum::<usize>() > LARGE { FEW_SLOTS } else { SLOTS };
        let start = b.int(0);
        let rows = try_map([&start].into_iter().chain(kept.iter().map(|&at| &firsts[at])), |it| {
            b.broadcast(it, &[vec![b.int(slots as i64)], b.lengths(it)?].concat())
        })?;
        Ok(Self { rows, top: start })
    }

    fn of(mut carries: Vec<Expr>) -> Self {
        Self { top: carries.pop().expect("a stack has a top"), rows: carries }
    }

    fn carries(&self) -> Vec<Expr> {
        [&self.rows[..], std::slice::from_ref(&self.top)].concat()
    }

    fn position(&self, b: &Builder) -> Result<Expr> {
        b.index(&self.rows[0], &[Item::At], &[&self.top])
    }

    /// The carries at the top. Nothing reads those that are not kept.
    fn state(&self, b: &Builder, kept: &[usize], firsts: &[Expr]) -> Result<Vec<Expr>> {
        let mut state = firsts.to_vec();
        for (&carry, rows) in kept.iter().zip(&self.rows[1..]) {
            state[carry] = b.index(rows, &[Item::At], &[&self.top])?;
        }
        Ok(state)
    }

    /// With the carries before the step `goal` on top. Each step overwrites the top, unless that is
    /// at the `stop` where a checkpoint is due.
    fn advanced(
        &self,
        b: &Builder,
        (forward, own): (&Expr, Loop),
        kept: &[usize],
        (goal, slots): (&Expr, usize),
    ) -> Result<Self> {
        let count = self.rows.len() + 1;
        let inits = [self.carries(), vec![self.position(b)?]].concat();
        let (draft, _, carries) = LoopBuilder::new(b, inits);
        let (now, stop) = (Self::of(carries[..count].into()), &carries[count]);
        let position = now.position(b)?;
        let state = now.state(b, kept, &forward.operands()[own.inits()])?;
        let nexts = kept.iter().map(|&carry| &forward.operands()[own.nexts().start + carry]);
        let nexts = b.graph.bind(nexts, own.binder, &[vec![position.clone()], state].concat())?;

        let (is_due, after) = (b.equal(&position, stop)?, b.add(&position, &b.int(1))?);
        let (left, free) = (b.sub(goal, &position)?, b.sub(&b.int(slots as i64 - 1), &now.top)?);
        let is_short = b.binary(Binary::And, &is_due, &b.less(&free, &left)?)?;
        let far = b.add(&position, &stride(b, &left, &free)?)?;
        let stop = b.flow(Flow::Cond, &[&is_short, &far, &b.select(&is_due, &after, stop)?])?;
        let top = b.add(&now.top, &b.cast(&is_due, DType::I64)?)?;
        let path = vec![Step { prim: Prim::Index([Item::At].into()), arity: 1 }];
        let put = Prim::Write(Arc::new(Write { path, combine: None }));
        let rows = now.rows.iter().zip([after].into_iter().chain(nexts));
        let rows = try_map(rows, |(rows, next)| b.prim(put.clone(), &[rows, &next, &top]))?;
        let node = finish(b, draft, &b.less(&position, goal)?, [rows, vec![top, stop]].concat())?;
        try_map(0..count, |carry| last(b, &node, carry)).map(Self::of)
    }
}

/// How far the next checkpoint lies, with `left` steps to go and `free` slots. The last slot is the goal's.
fn stride(b: &Builder, left: &Expr, free: &Expr) -> Result<Expr> {
    let (steps, slots) = (b.cast(left, DType::F64)?, b.cast(free, DType::F64)?);
    let one = b.number(1.0, &steps);
    // The largest `C(slots + r, r)` that is no more than `steps`, and its `r`.
    let (draft, _, carries) = LoopBuilder::new(b, vec![one.clone(), b.number(0.0, &one)]);
    let runs = b.add(&carries[1], &one)?;
    let reach = b.div(&b.mul(&carries[0], &b.add(&slots, &runs)?)?, &runs)?;
    let node = finish(b, draft, &b.binary(Binary::LessEqual, &reach, &steps)?, vec![reach, runs])?;
    let (reach, runs) = (last(b, &node, 0)?, last(b, &node, 1)?);
    let beyond = b.div(&b.mul(&reach, &slots)?, &b.add(&slots, &runs)?)?;
    let best = b.binary(Binary::Minimum, &reach, &b.sub(&b.add(&steps, &one)?, &beyond)?)?;
    let best = b.binary(Binary::Maximum, &b.cast(&best, DType::I64)?, &b.int(1))?;
    b.select(&b.equal(free, &b.int(1))?, left, &best)
}
