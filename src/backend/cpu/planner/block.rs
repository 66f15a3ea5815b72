//! Going through a block, task by task.

use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::small::{MOST_SEARCHED, prepared};
use super::sorts::read_places;
use super::state::{Memory, Planner, Regrouped, Setting};
use super::tails::Tails;
use crate::array::{Array, Layout, Number};
use crate::backend::cpu::jit::Assembler;
use crate::backend::cpu::machine::Machine;
use crate::backend::cpu::native;
use crate::backend::cpu::notes::Doing;
use crate::backend::cpu::place::{Base, Place};
use crate::backend::cpu::plan::{CpuPlan, Output};
use crate::backend::cpu::quick::Hint;
use crate::backend::cpu::steps::Code;
use crate::compile::buffers;
use crate::compile::fusion::{Task, schedule};
use crate::compile::ir::{Block, Node, Op};
use crate::compile::views::view;
use crate::diagnostic::Result;
use crate::graph::{Linalg, Prim};

/// A smaller array is copied in less time than it takes to share it.
const LEAST_PARTED: usize = 32 << 10;

pub fn plan(machine: &Rc<Machine>, block: Block) -> Result<CpuPlan> {
    let (mut bases, mut memory) = (vec![Base::Registers], vec![Memory::default()]);
    let assembler = machine.generates().then(|| Assembler::new(machine.isa));
    let setting = Setting { repeats: 1, assembler: assembler.as_ref(), ..Setting::default() };
    let (block, mut donated, mut outputs) = (prepared(block, setting), Vec::new(), Vec::new());
    let table = (&mut bases, &mut memory, &mut donated);
    let (mut code, bytes) = steps(machine, table, &block, setting, &mut |planner| {
        outputs = planner.results();
        Vec::new()
    })?;
    if let Some(assembler) = assembler {
        native::compile(&mut code, &bases, &assembler);
        assembler.finish()?;
    }
    let mut plan = CpuPlan::new(machine, bases, code, outputs, bytes);
    plan.donated = donated;
    Ok(plan)
}

fn nested(
    outer: &mut Planner,
    block: &Block,
    setting: Setting,
    deliver: &mut dyn FnMut(&mut Planner) -> Vec<u32>,
) -> Result<(Code, usize)> {
    steps(outer.machine, (outer.bases, outer.memory, outer.donated), block, setting, deliver)
}

/// The steps of a prepared block, and the bytes of its temporaries.
fn steps(
    machine: &Machine,
    (bases, memory, donated): (&mut Vec<Base>, &mut Vec<Memory>, &mut Vec<usize>),
    block: &Block,
    setting: Setting,
    deliver: &mut dyn FnMut(&mut Planner) -> Vec<u32>,
) -> Result<(Code, usize)> {
    let (tails, owners) = (Tails::find(block), buffers::owners(block));
    let is_copied = |at: u32| {
        owners.as_ref().is_some_and(|owners| owners[at as usize] == at)
            && block[at].is_view(&block.nodes)
    };
    let tasks =
        schedule(block, setting.assembler.is_some(), |at| tails.end(at).is_some() || is_copied(at));
    let code = Code { first_entry: bases.len() as u32, ..Code::default() };
    let mut planner = Planner {
        machine,
        bases,
        memory,
        donated,
        setting,
        nodes: &block.nodes,
        outputs: &block.outputs,
        last_reader: last_readers(block, &tasks, &tails),
        is_kept: kept(block),
        tails,
        place_of: vec![0; block.nodes.len()],
        places: Vec::new(),
        regrouped: HashMap::default(),
        sorted: read_places(block),
        solves: block.nodes.iter().filter(|node| is_solve(node)).count(),
        code,
    };
    let mut results = HashMap::default();
    for task in tasks {
        match task {
            Task::Region(region) => planner.region(*region),
            Task::Node(at) => match &block[at].op {
                Op::Control(control) => {
                    _ = results.insert(at, planner.control(at, control, nested)?)
                }
                Op::Result(number) => {
                    planner.settle(at, results[&block[at].operands[0]][*number].clone())
                }
                _ => planner.node(at, is_copied(at))?,
            },
        }
    }
    planner.code.outputs = deliver(&mut planner);
    let bytes = planner.lay_out_arena();
    Ok((planner.code, bytes))
}

/// For each node, the last one that reads it. A region or a product reads when its result is due.
fn last_readers(block: &Block, tasks: &[Task], tails: &Tails) -> Vec<u32> {
    let mut last = vec![0; block.nodes.len()];
    let mut read = |node: u32, when: u32| last[node as usize] = when.max(last[node as usize]);
    for task in tasks {
        match task {
            Task::Region(region) => {
                region.loads().for_each(|(node, _)| read(node, region.root().node))
            }
            Task::Node(at) => {
                let when = tails.end(*at).unwrap_or(*at);
                block.nodes[*at as usize].operands.iter().for_each(|&operand| read(operand, when));
            }
        }
    }
    block.outputs.iter().for_each(|&output| read(output, u32::MAX));
    last
}

fn is_solve(node: &Node) -> bool {
    matches!(node.prim(), Some(Prim::Linalg(Linalg::Solve | Linalg::SolveOrNan)))
}

fn kept(block: &Block) -> Vec<bool> {
    let mut kept = vec![false; block.nodes.len()];
    block.outputs.iter().for_each(|&output| kept[output as usize] = true);
    for (at, node) in block.nodes.iter().enumerate().rev() {
        if kept[at]
            && matches!(node.prim(), Some(Prim::Reshape | Prim::Write(_) | Prim::Require(_)))
        {
            kept[node.operands[0] as usize] = true;
        }
    }
    kept
}

impl Planner<'_> {
    fn node(&mut self, at: u32, is_copied: bool) -> Result<()> {
        let node = &self.nodes[at as usize];
        let layout = || Layout::contiguous(&node.shape);
        let place = match &node.op {
            Op::Slot(slot) if self.setting.within.is_some() => self.setting.slots[*slot].clone(),
            Op::Slot(slot) => self.fresh(Base::Slot(*slot), node.dtype, layout()),
            _ if let Some(array) = node.known() => {
                self.fresh(Base::Known(array), node.dtype, layout())
            }
            Op::Prim(Prim::Iota) if (1..=MOST_SEARCHED).contains(&node.size()) => {
                let numbers = Vec::from_iter((0..node.size() as i64).map(Number::Int));
                let array = Array::from_numbers(node.dtype, &node.shape, &numbers)?;
                self.fresh(Base::Known(array), node.dtype, layout())
            }
            // An index is checked even if it selects nothing.
            Op::Prim(Prim::Index(_) | Prim::Write(_) | Prim::Require(_) | Prim::DebugPrint(_)) => {
                let place = self.unfused(at)?;
                if is_copied { self.copied(&place, layout(), node.origin) } else { place }
            }
            _ if node.size() == 0 => self.temporary(node),
            _ if self.tails.end(at).is_some_and(|end| end != at)
                || self.turn_regrouped(at)
                || self.put_off(at) =>
            {
                return Ok(());
            }
            _ if self.tails.end(at).is_some() => self.product(at)?,
            Op::Prim(Prim::Concatenate { .. }) => self.concatenate(at),
            _ => self.unfused(at)?,
        };
        self.settle(at, place);
        Ok(())
    }

    fn unfused(&mut self, at: u32) -> Result<Place> {
        let (nodes, node) = (self.nodes, &self.nodes[at as usize]);
        let prim = node.prim().expect("a leaf has its place");
        let operands: SmallVec<[Place; 2]> =
            node.operands.iter().map(|&operand| self.place(operand)).collect();
        let (first, int) =
            (operands[0].clone(), |own: usize| nodes[node.operands[own + 1] as usize].int());
        Ok(match prim {
            _ if node.is_view(nodes) => match view(prim, &first.layout, &node.shape, int)? {
                Some(seen) => self.offset(
                    Place { layout: seen.layout, ..first },
                    &seen.deferred,
                    &operands[1..],
                    node,
                ),
                None => {
                    self.regrouped.insert(at, Regrouped::Reshaped);
                    first
                }
            },
            Prim::Require(_) | Prim::DebugPrint(_) => {
                self.host(Doing::Effect, (node, Hint::None), operands, first)
            }
            Prim::Write(write) => self.write(at, write, operands),
            _ => {
                let out = self.temporary(node);
                let hint = match self.sorted.get(&at) {
                    Some(places) => Hint::Places(places.clone()),
                    None if is_solve(node) && (self.solves > 1 || self.setting.repeats > 1) => {
                        Hint::SolvesAgain
                    }
                    None => Hint::None,
                };
                self.host(Doing::Operations, (node, hint), operands, out)
            }
        })
    }

    fn results(&mut self) -> Vec<Output> {
        let mut first_with: HashMap<u32, usize> = HashMap::default();
        let (mut outputs, mut parted) = (Vec::with_capacity(self.outputs.len()), Vec::new());
        for &at in self.outputs {
            let (node, mut place) = (&self.nodes[at as usize], self.place(at));
            let memory = self.memory[place.base as usize];
            // The parts of a complex result are halves of one array, and stay there.
            let is_half = place.layout.is_contiguous()
                && memory.bytes == 2 * node.bytes()
                && memory.bytes >= LEAST_PARTED
                && (self.is_temporary(place.base) || parted.contains(&place.base));
            let part = is_half.then(|| (place.layout.offset, 2 * node.size()));
            if is_half {
                parted.push(place.base);
            } else if !self.fills(&place)
                || !place.layout.is_contiguous()
                || parted.contains(&place.base)
            {
                place = self.copied(&place, Layout::contiguous(&node.shape), node.origin);
            }
            let base = &mut self.bases[place.base as usize];
            if matches!(base, Base::Temporary { .. }) {
                *base = Base::Output;
            }
            let first = *first_with.entry(place.base).or_insert(outputs.len());
            let repeats = (first < outputs.len()).then_some(first);
            outputs.push(Output {
                base: place.base,
                dtype: node.dtype,
                shape: node.shape.clone(),
                repeats,
                part,
            });
        }
        outputs
    }
}
