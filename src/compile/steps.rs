//! Taking out of a loop's step all that need not wait for the step before, to be done for a run of
//! steps at once: before the run what needs no carry, and after it what no carry needs. What is left
//! is the core. A `vmap` is a loop with no carry, and has a core only where `vmap.rs` has no rule.

use super::builder::BlockBuilder;
use super::fusion::is_cheap;
use super::ir::{Block, Effects, Kind, Loop, Node, Op, Unit};
use super::prepare::prepare;
use super::runs::{even_length, in_runs, whole_runs};
use super::target::Target;
use super::totals::Total;
use super::vmap::{Batched, Batcher, Widths, is_batchable, is_control_batchable};
use crate::graph::{Binary, Prim};

/// A loop of fewer steps is left as it is, unless it is a `vmap` over arrays of at most `SHORT` elements.
pub const LEAST_STEPS: usize = 8;
const SHORT: usize = 16;
/// An array with more elements gains nothing from the lanes of other steps.
const LONG: usize = 256;
/// A run has a lane for each so many bytes of the target's, at the most.
const LANE_BYTES: usize = 128;
/// So many lanes go through a loop together, on a target that plans loops itself.
const LOOPING_LANES: usize = 32;
/// The length of a run, where the number of steps is not known.
const BLIND_RUN: usize = 128;

#[derive(Clone, Copy, Default)]
struct Facts {
    /// It differs from step to step.
    varies: bool,
    /// It can be computed only a step at a time, or needs what can.
    waits: bool,
    in_core: bool,
}

/// Which nodes make a long array of a few numbers that vary, by light work. Computing one in the step
/// costs less than reading it back.
fn spread(step: &Block, facts: &[Facts]) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::with_capacity(facts.len());
    for node in &step.nodes {
        let is_few = |&own: &u32| {
            let at = own as usize;
            !facts[at].varies || found[at] || step[own].size() * SHORT <= node.size()
        };
        let is_light = node.prim().is_some_and(is_cheap);
        found.push(is_light && node.size() > LONG && node.operands.iter().all(is_few));
    }
    found
}

pub struct Split {
    own: Loop,
    step: Block,
    target: Target,
    facts: Vec<Facts>,
    totals: Vec<Total>,
    /// The carries that go through the core.
    carries: Vec<usize>,
    /// What the core takes from before it, and what it gives to after it.
    early: Vec<u32>,
    passed: Vec<u32>,
}

impl Split {
    /// `None` unless the node is a loop of the user's that has something to take out.
    pub fn of(out: &BlockBuilder, node: &Node, target: Target) -> Option<Self> {
        let control = node.control()?;
        let (Kind::Loop(own), [step]) = (control.kind, &control.blocks[..]) else { return None };
        let is_short = |node: &Node| node.size() <= SHORT && node.control().is_none();
        let least =
            if own.carries == 0 && step.nodes.iter().all(is_short) { 3 } else { LEAST_STEPS };
        // An unknown count takes two copies of the step, which would multiply in a nest of loops.
        let suits = own.unit == Unit::Step
            && out[node.operands[0]]
                .int()
                .map_or_else(|| !step.has_loop(), |count| count >= least as i64)
            && control.effects() != Effects::Prints
            && step.nodes.iter().all(|node| node.size() > 0);
        let step = suits.then(|| prepare(step.clone()))?;
        let uses = step.uses();
        let totals: Vec<Total> =
            (0..own.carries).filter_map(|at| Total::of(&step, &uses, at)).collect();
        let carries =
            (0..own.carries).filter(|&at| totals.iter().all(|total| total.carry != at)).collect();
        let (facts, early, passed) = Default::default();
        let mut split = Self { own, step, target, facts, totals, carries, early, passed };
        split.divide().then_some(split)
    }

    /// Whether a step needs the one before.
    pub fn waits(&self) -> bool {
        !self.carries.is_empty()
    }

    /// Says whether anything leaves the core.
    fn divide(&mut self) -> bool {
        let (step, own) = (&self.step, self.own);
        let mut facts = vec![Facts::default(); step.nodes.len()];
        for (at, node) in step.nodes.iter().enumerate() {
            let any = |has: fn(&Facts) -> bool| {
                node.operands.iter().any(|&own| has(&facts[own as usize]))
            };
            let (mut varies, mut waits, mut in_core) =
                (any(|own| own.varies), any(|own| own.waits), false);
            let varying = |own: u32| facts[own as usize].varies;
            match &node.op {
                &Op::Slot(slot @ 1..) if slot <= own.carries => {
                    waits =
                        self.carries.contains(&(slot - 1)) && step.outputs[slot - 1] != at as u32;
                    varies = waits;
                }
                Op::Slot(slot) => varies = *slot <= own.carries + own.arrays,
                _ if !varies => {}
                // Keeping each step's carry, to read little of it later, would cost the whole of it.
                Op::Control(_) | Op::Prim(Prim::Index(_)) if waits => in_core = true,
                Op::Control(_) => {
                    in_core = !is_control_batchable(step, node, self.target, &varying)
                }
                _ => in_core = !is_batchable(step, node, &varying),
            }
            facts[at] = Facts { varies, waits: waits || in_core, in_core };
        }

        let is_spread = spread(step, &facts);
        self.carries.iter().for_each(|&carry| facts[step.outputs[carry] as usize].in_core = true);
        for (at, node) in step.nodes.iter().enumerate().rev() {
            let Facts { varies, waits, in_core } = facts[at];
            let is_work = node.slot().is_none() && !node.is_view(&step.nodes) && !is_spread[at];
            if in_core && varies && !waits && is_work {
                self.early.push(at as u32);
            } else if in_core {
                node.operands.iter().for_each(|&own| facts[own as usize].in_core = true);
            }
        }

        let stacks = &step.outputs[own.carries..];
        let mut is_after = vec![false; facts.len()];
        let later = stacks.iter().copied().chain(self.totals.iter().map(|total| total.term));
        later.for_each(|root| is_after[root as usize] = true);
        let mut has_after = !self.totals.is_empty();
        for (at, node) in step.nodes.iter().enumerate().rev() {
            let is_rearranged =
                node.is_view(&step.nodes) && !matches!(node.prim(), Some(Prim::Index(_)));
            let is_at_hand = match node.op {
                Op::Slot(_) | Op::Result(_) => true,
                _ => facts[at].in_core && (!is_rearranged || stacks.contains(&(at as u32))),
            };
            if is_after[at] && facts[at].waits && is_at_hand {
                self.passed.push(at as u32);
            } else if is_after[at] {
                has_after = true;
                node.operands.iter().for_each(|&own| is_after[own as usize] = true);
            }
        }
        self.facts = facts;
        has_after || !self.early.is_empty()
    }

    /// The loop's results.
    pub fn build(&self, out: &mut BlockBuilder, operands: &[u32]) -> Option<Vec<u32>> {
        let own = Loop { arrays: 0, unit: Unit::Run, ..self.own };
        let (mut trial, slots) = out.nested(Kind::If, operands);
        let most = self.most_lanes(self.run(&mut trial, &slots, 2)?.1);
        let run = &mut |out: &mut BlockBuilder, given: &[u32], lanes| {
            Some(self.run(out, given, lanes)?.0)
        };
        match out[operands[0]].int() {
            _ if most.0 < 2 => None,
            Some(count) => {
                // Two runs give two threads work.
                let (count, (most, loops)) = (count as usize, most);
                let is_halved = loops && self.target.has_control && count >= LOOPING_LANES;
                let mut length =
                    even_length(count, if is_halved { most.min(count.div_ceil(2)) } else { most });
                // So does an even number of them, all the time.
                let runs = count.div_ceil(length);
                if own.carries == 0 && runs > 1 && runs % 2 == 1 && count.is_multiple_of(runs + 1) {
                    length = count / (runs + 1);
                }
                in_runs(out, own, operands, (count, length), run)
            }
            None => {
                let (count, length, mut operands) =
                    (operands[0], most.0.min(BLIND_RUN), operands.to_vec());
                let [runs, rest] =
                    [Binary::FloorDivide, Binary::Mod].map(|op| out.by(op, count, length));
                for is_rest in [own.reverse, !own.reverse] {
                    operands[0] = if is_rest { rest } else { runs };
                    let carries = match is_rest {
                        true => self.rest(out, &operands, count),
                        false => whole_runs(out, own, &operands, length, run)?,
                    };
                    operands[1..=own.carries].copy_from_slice(&carries);
                }
                Some(operands[1..=own.carries].to_vec())
            }
        }
    }

    /// The last steps of `count`, one by one.
    fn rest(&self, out: &mut BlockBuilder, operands: &[u32], count: u32) -> Vec<u32> {
        let first = out.binary(Binary::Subtract, count, operands[0]);
        let (kind, operands) = (Kind::Loop(self.own), [operands, &[first]].concat());
        let (mut inner, mut slots) = out.nested(kind, &operands);
        slots[0] = inner.binary(Binary::Add, slots[0], slots[slots.len() - 1]);
        let outputs = inner.inline(&self.step, &slots);
        out.control(kind, vec![inner.finish(outputs)], &operands)
    }

    /// Also says whether the lanes go through a loop. A run may be as large as what each step reads anyway.
    fn most_lanes(&self, Widths { any, in_loop }: Widths) -> (usize, bool) {
        let (bytes, nodes) = (self.target.run_bytes, self.step.nodes.iter().zip(&self.facts));
        let read = nodes.filter(|(node, facts)| node.slot().is_some() && !facts.waits);
        let room = read.map(|(node, _)| node.bytes()).fold(bytes, usize::max);
        let most = match room.checked_div(in_loop) {
            None => room / any.max(1),
            Some(most) if !self.target.has_control => most.min(32 * room / any),
            Some(most) => most.min(32 * room / any).min(LOOPING_LANES),
        };
        (most.min(bytes / LANE_BYTES), in_loop > 0)
    }

    /// A run of steps, from the one whose number is the first of `given`.
    fn run(
        &self,
        out: &mut BlockBuilder,
        given: &[u32],
        lanes: usize,
    ) -> Option<(Vec<u32>, Widths)> {
        let (step, own, first) = (&self.step, self.own, given[0]);
        let mut slots: Vec<Batched> = given.iter().copied().map(Batched::shared).collect();
        let numbers = out.iota(lanes);
        slots[0] = Batched::lanes(out.binary(Binary::Add, numbers, first));
        for array in &mut slots[1 + own.carries..][..own.arrays] {
            *array = Batched::lanes(out.window(array.at, 0, first, lanes));
        }
        let mut batcher = Batcher::new(out, step, (lanes, self.target), &slots);
        let mut carries = given[1..=own.carries].to_vec();
        if self.waits() || !self.passed.is_empty() {
            let early =
                self.early.iter().map(|&at| batcher.rows(at)).collect::<Option<Vec<_>>>()?;
            let results = self.core(batcher.out, (first, lanes), &slots, &early);
            let (nexts, stacks) = results.split_at(self.carries.len());
            self.carries.iter().zip(nexts).for_each(|(&carry, &next)| carries[carry] = next);
            for (&at, &stack) in self.passed.iter().zip(stacks) {
                batcher.made[at as usize] = Some(Batched::lanes(stack));
                if !step.outputs[own.carries..].contains(&at) {
                    batcher.widths.any = batcher.widths.any.max(step[at].bytes());
                }
            }
        }
        for total in &self.totals {
            carries[total.carry] = total.add(&mut batcher, carries[total.carry], &self.passed)?;
        }
        for &row in &step.outputs[own.carries..] {
            carries.push(batcher.rows(row)?);
        }
        Some((carries, batcher.widths))
    }

    fn core(
        &self,
        out: &mut BlockBuilder,
        (first, lanes): (u32, usize),
        slots: &[Batched],
        early: &[u32],
    ) -> Vec<u32> {
        // The slots of the step in the core's order, in which what comes early follows the arrays.
        let (step, own, shared) = (&self.step, self.own, Kind::Loop(self.own).first_shared());
        let order = self.carries.iter().map(|carry| 1 + carry).chain(1 + own.carries..shared);
        let mut operands = vec![out.int(lanes)];
        let mut places = vec![0; slots.len()];
        for slot in order.chain([0]).chain(shared..slots.len()) {
            operands.extend_from_slice(if slot == 0 { early } else { &[] });
            places[slot] = operands.len();
            operands.push(if slot == 0 { first } else { slots[slot].at });
        }
        let (carries, arrays) = (self.carries.len(), own.arrays + early.len());
        let kind = Kind::Loop(Loop { carries, arrays, ..own });
        let (mut inner, given) = out.nested(kind, &operands);
        let number = match inner[given[places[0]]].int() {
            Some(0) => given[0],
            _ => inner.binary(Binary::Add, given[0], given[places[0]]),
        };
        let nexts = self.carries.iter().map(|&carry| step.outputs[carry]);
        let roots: Vec<u32> = nexts.chain(self.passed.iter().copied()).collect();
        let outputs = inner.copy(&step.nodes, &roots, |at| match step[at].slot() {
            Some(0) => Some(number),
            Some(slot) => Some(given[places[slot]]),
            None => {
                let position = self.early.binary_search_by(|other| at.cmp(other)).ok()?;
                Some(given[1 + carries + own.arrays + position])
            }
        });
        out.control(kind, vec![inner.finish(outputs)], &operands)
    }
}
