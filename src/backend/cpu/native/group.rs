//! Finding the runs of steps that become one function each.

use std::ops::Range;

use foldhash::HashMap;

use super::held::{NARROW_BYTES, Survey, has_comparison, has_long_vectors};
use super::lower::lower;
use crate::backend::cpu::jit::Assembler;
use crate::backend::cpu::place::Base;
use crate::backend::cpu::steps::{Code, Native, Step};
use crate::graph::Prim;
use crate::stack::deeper;

/// About the most instructions in a function.
const MOST_SIZE: usize = 12_000;
/// The longest that a run of steps takes between two looks at the interrupt, its loops aside.
const MOST_STEPS: usize = 256;
const MOST_DEPTH: usize = 12;
/// From so many steps on, a loop gains more from narrow registers than a call of its own costs.
const LONG_LOOP: usize = 128;

/// Whether it is or holds a long loop that compares short vectors. In the widest registers that goes
/// through a mask, which would lengthen the wait of each step for the one before.
fn has_narrow_loop(step: &Step) -> bool {
    matches!(step, Step::Loop(own) if own.usual >= LONG_LOOP && !own.carries.is_empty() && has_comparison(step) && !has_long_vectors(step))
        || step.blocks().flat_map(|code| &code.steps).any(has_narrow_loop)
}

/// About how many instructions a step would be, if it can be machine code.
fn size(step: &Step, depth: usize) -> Option<usize> {
    let own = match step {
        Step::Small(small) => small.1.size + 4,
        Step::Offset(_) => 10,
        Step::Host(host) if matches!(host.prim, Prim::Require(_)) => 4,
        // Each side points a result elsewhere only if it passes on a large array.
        Step::If(branch) if depth < MOST_DEPTH => {
            let [yes, no] = [0, 1].map(|side| &branch.sides[side].0);
            yes.iter().all(|link| no.iter().all(|other| link.to != other.to)).then_some(10)?
        }
        Step::Loop(own) if depth < MOST_DEPTH && own.scratch.is_none() => 30,
        _ => return None,
    };
    let mut inner = step.blocks().flat_map(|code| &code.steps);
    inner.try_fold(own, |all, step| {
        Some(all + size(step, depth + 1)?).filter(|&all| all <= MOST_SIZE)
    })
}

/// What some steps ask of their function.
#[derive(Clone, Copy, Default)]
struct Needs {
    size: usize,
    narrow: bool,
    wide: bool,
}

impl Needs {
    /// Adds those of the next step, and says whether one function can still meet them all.
    fn take(&mut self, next: Self) -> bool {
        let fits = self.size == 0 || self.size + next.size <= MOST_SIZE;
        *self = Self {
            size: self.size + next.size,
            narrow: self.narrow || next.narrow,
            wide: self.wide || next.wide,
        };
        fits && !(self.narrow && self.wide)
    }
}

pub fn compile(code: &mut Code, bases: &[Base], assembler: &Assembler) {
    let may_widen = assembler.isa.register_bytes() > NARROW_BYTES;
    let needs = |step: &Step| {
        let (size, narrow, wide) =
            (size(step, 0)?, has_narrow_loop(step), may_widen && has_long_vectors(step));
        Some(Needs { size, narrow, wide }).filter(|own| !(own.narrow && own.wide))
    };
    let sizes = Vec::from_iter(code.steps.iter().map(needs));
    // The steps that touch each entry. An output is needed after them all.
    let mut spans: HashMap<u32, Range<usize>> = HashMap::default();
    for (at, note) in code.notes.iter().enumerate() {
        for &entry in note.reads.iter().chain(&note.writes) {
            spans.entry(entry).or_insert(at..at).end = at + 1;
        }
    }
    spans.extend(code.outputs.iter().map(|&entry| (entry, 0..usize::MAX)));

    let mut old = std::mem::take(&mut code.steps).into_iter().zip(std::mem::take(&mut code.notes));
    let mut first = 0;
    while first < sizes.len() {
        let mut run = Needs::default();
        let fits = |own: &&Option<Needs>| own.is_some_and(|own| run.take(own));
        let count = sizes[first..].iter().take(MOST_STEPS).take_while(fits).count();
        let (mut steps, notes): (Vec<_>, Vec<_>) = old.by_ref().take(count.max(1)).unzip();
        code.notes.push(notes[0].clone());
        if count == 0 {
            let within = |code: &mut Code| deeper(|| compile(code, bases, assembler));
            match &mut steps[0] {
                Step::If(branch) => branch.sides.iter_mut().for_each(|side| within(&mut side.1)),
                Step::Loop(own) => {
                    own.test.iter_mut().for_each(|test| within(&mut test.0));
                    within(&mut own.body)
                }
                _ => {}
            }
            code.steps.extend(steps);
        } else {
            let is_private = |entry: u32| {
                let is_within =
                    |span: &Range<usize>| span.start >= first && span.end <= first + count;
                matches!(bases[entry as usize], Base::Temporary { .. })
                    && entry >= code.first_entry
                    && spans.get(&entry).is_none_or(is_within)
            };
            let steps = Code { steps, notes, ..Code::default() };
            let survey = Survey::of(&steps, assembler.isa.register_bytes(), &is_private);
            let (function, exits) = lower(&steps, &survey, bases, assembler);
            code.steps.push(Step::Native(Box::new(Native { function, exits, steps })));
        }
        first += count.max(1);
    }
}
