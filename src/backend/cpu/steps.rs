//! The steps of a plan, and how they are run. A loop or a branch holds steps of its own.
//!
//! Each `run` needs a table in which every entry that the steps name points at what was planned.

use std::ops::Range;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering};

use smallvec::SmallVec;

use super::fused::Fused;
use super::jit::{Compiled, Exit, Header, Nest};
use super::kernel::{Instruction, Kernel, REGISTERS, execute};
use super::machine::Machine;
use super::notes::Note;
use super::place::{Address, Place};
use super::product::Product;
use super::quick::Hint;
use super::sharing::Shared;
use crate::array::{Array, DType, Number, Shape, View};
use crate::backend::host::scatter::add_to_rows;
use crate::backend::host::write::Pending;
use crate::backend::interface::{Hooks, Printer};
use crate::backend::meter::Meter;
use crate::compile::Fault;
use crate::compile::ir::{Unit, step_count};
use crate::compile::views::Deferred;
use crate::diagnostic::{Result, bail};
use crate::graph::{Prim, position};
use crate::stack::deeper;

/// Into how many tasks a thread's share of a loop is cut.
const TASKS_A_THREAD: usize = 16;

/// The steps of one block.
#[derive(Default)]
pub struct Code {
    pub steps: Vec<Step>,
    /// One for each step.
    pub notes: Vec<Note>,
    /// The entry of each output of a nested block.
    pub outputs: Vec<u32>,
    /// The entries before this one are those of the blocks around it.
    pub first_entry: u32,
}

#[repr(u8)]
pub enum Step {
    Native(Box<Native>),
    /// A kernel of one tile, which a `Native` takes in.
    Small(Box<(Fused, Nest)>),
    /// One that stays portable.
    Direct(Box<[Instruction]>),
    Kernel(Box<Kernel>),
    Product(Box<Product>),
    Offset(Box<Offset>),
    Host(Box<Host>),
    If(Box<IfStep>),
    Loop(Box<LoopStep>),
}

/// Some steps as one function of machine code.
pub struct Native {
    pub function: Compiled,
    pub exits: Vec<Exit>,
    /// What it does. They are never run themselves.
    pub steps: Code,
}

/// Moves an address by indices that are known only now.
pub struct Offset {
    pub from: u32,
    pub to: u32,
    /// Each with where its value is. Strides count bytes.
    pub indices: Vec<(Deferred, Address)>,
    pub origin: u32,
}

/// A primitive with no kernel. A `Write` whose `out` is its first operand is made in place.
pub struct Host {
    pub prim: Prim,
    pub hint: Hint,
    pub operands: SmallVec<[Place; 2]>,
    pub out: u32,
    pub shape: Shape,
    pub origin: u32,
}

/// Points an entry at an address, and for a loop's step that many strides further.
pub struct Link {
    pub to: u32,
    pub from: Address,
    pub stride: isize,
}

pub struct IfStep {
    pub condition: Address,
    pub sides: Vec<(Vec<Link>, Code)>,
}

pub struct LoopStep {
    pub count: Address,
    /// The number of its steps, or a guess.
    pub usual: usize,
    /// The entry of the step's number.
    pub number: u32,
    pub reverse: bool,
    pub unit: Unit,
    /// The rows of this many arrays, and then those of the stacks.
    pub arrays: usize,
    pub rows: Vec<Link>,
    pub carries: Vec<Carry>,
    /// With where it leaves its answer.
    pub test: Option<(Code, Address)>,
    pub body: Code,
    /// If threads may take its steps side by side.
    pub scratch: Option<Scratch>,
    pub origin: u32,
}

pub struct Carry {
    /// The entry from which a step reads it, and that of its memory before and after the loop.
    pub now: u32,
    pub home: u32,
    /// Unless it changes in place: the entry that a step writes, and that of the other memory.
    pub next: Option<(u32, u32)>,
    pub dtype: DType,
    pub bytes: usize,
}

/// Each thread has a step's temporaries this many bytes after those of the thread before.
pub struct Scratch {
    pub bytes: usize,
    pub temporaries: Vec<u32>,
    /// The time of a step.
    pub nanos: usize,
}

#[inline(always)]
fn at(table: &[*mut u8], (entry, offset): Address) -> *mut u8 {
    table[entry as usize].wrapping_offset(offset)
}

#[inline(always)]
fn point(links: &[Link], table: &mut [*mut u8], step: usize) {
    for link in links {
        table[link.to as usize] = at(table, link.from).wrapping_offset(link.stride * step as isize);
    }
}

impl Code {
    #[inline(always)]
    pub unsafe fn run(
        &self,
        machine: &Machine,
        table: &mut [*mut u8],
        hooks: &mut Hooks,
    ) -> Result<(), Fault> {
        for (number, step) in self.steps.iter().enumerate() {
            // SAFETY: the planner gave each step operands in memory that is live and written by
            // now, and room for its results apart from them. None follows one that was cut short.
            unsafe {
                match step {
                    Step::Native(native) => native.run(machine, table, hooks)?,
                    Step::Small(_) => unreachable!("the planner leaves none by itself"),
                    Step::Direct(code) => execute(code, table.as_ptr(), false)?,
                    Step::Kernel(kernel) => kernel.run(machine, table)?,
                    Step::Product(product) => product.run(machine, table),
                    Step::Offset(offset) => offset.run(table).map_err(Fault::at(offset.origin))?,
                    Step::Host(host) => {
                        host.run(machine, table, hooks.print).map_err(Fault::at(host.origin))?
                    }
                    Step::If(branch) => branch.run(machine, table, hooks)?,
                    Step::Loop(own) => own.run(machine, table, hooks)?,
                }
            }
            if let Some(meter) = &mut hooks.meter {
                self.charge(number, meter);
            }
            machine.interrupt.check()?;
        }
        Ok(())
    }

    /// Machine code cannot be timed in parts, so its time is split as the planner would guess.
    #[cold]
    fn charge(&self, number: usize, meter: &mut Meter) {
        let (time, mut shares) = (meter.elapsed(), Vec::new());
        match &self.steps[number] {
            Step::Native(native) => native.steps.shares(1.0, &mut shares),
            _ => shares.push((&self.notes[number], 1.0)),
        }
        let total: f64 = shares.iter().map(|share| share.1).sum();
        shares.into_iter().for_each(|(note, own)| note.charge(meter, time.mul_f64(own / total)));
        meter.restart();
    }

    fn shares<'a>(&'a self, times: f64, shares: &mut Vec<(&'a Note, f64)>) {
        for (step, note) in self.steps.iter().zip(&self.notes) {
            let nanos = if let Step::Small(small) = step { small.1.nanos } else { 0 };
            shares.push((note, times * (nanos as f64 + 0.5)));
            let turns = if let Step::Loop(own) = step { own.usual as f64 } else { 0.5 };
            step.blocks().for_each(|code| code.shares(times * turns, shares));
        }
    }
}

impl Step {
    pub fn blocks(&self) -> impl Iterator<Item = &Code> {
        let (sides, own) = match self {
            Self::If(branch) => (&branch.sides[..], None),
            Self::Loop(own) => (&[][..], Some(own)),
            _ => (&[][..], None),
        };
        let test = own.and_then(|own| own.test.as_ref()).map(|test| &test.0);
        sides.iter().map(|side| &side.1).chain(test).chain(own.map(|own| &own.body))
    }
}

impl Native {
    #[inline(always)]
    unsafe fn run(
        &self,
        machine: &Machine,
        table: &mut [*mut u8],
        hooks: &Hooks,
    ) -> Result<(), Fault> {
        let (context, most_steps) =
            (machine.interrupt.0.as_ptr().cast(), if hooks.is_dry { 1 } else { i64::MAX });
        let header = Header { table: table.as_mut_ptr(), context, most_steps, detail: 0 };
        // SAFETY: it reaches what its steps would, and the registers have just been sized.
        let ran = unsafe { self.function.run(machine.registers(self.function.room)?, header) };
        ran.map_err(|(exit, detail)| self.exits[exit].fault(detail))
    }
}

impl IfStep {
    #[inline(never)]
    unsafe fn run(
        &self,
        machine: &Machine,
        table: &mut [*mut u8],
        hooks: &mut Hooks,
    ) -> Result<(), Fault> {
        // SAFETY: the condition is a boolean there, and the links point the side's own entries.
        unsafe {
            let (links, code) = &self.sides[usize::from(at(table, self.condition).read() == 0)];
            point(links, table, 0);
            deeper(|| code.run(machine, table, hooks))
        }
    }
}

impl LoopStep {
    #[inline(never)]
    unsafe fn run(
        &self,
        machine: &Machine,
        table: &mut [*mut u8],
        hooks: &mut Hooks,
    ) -> Result<(), Fault> {
        // SAFETY: the count is an integer there.
        let count = unsafe { at(table, self.count).cast::<i64>().read() };
        let mut count = step_count(count).map_err(Fault::at(self.origin))?;
        if hooks.is_dry && self.rows.len() == self.arrays {
            count = count.min(1);
        }
        for &Carry { now, home, next, .. } in &self.carries {
            table[now as usize] = table[home as usize];
            next.into_iter().for_each(|(next, spare)| table[next as usize] = table[spare as usize]);
        }
        // SAFETY: the arrays and the stacks have a row for each of these steps. A carry that ends in
        // its other memory is as large as its home, and apart from it.
        unsafe {
            // A failure is found again on this thread, where it comes in its order and can be worded.
            if hooks.meter.is_some() || hooks.is_dry || !self.side_by_side(machine, table, count)? {
                deeper(|| self.steps(machine, table, hooks, 0..count))?;
            }
            for &Carry { now, home, bytes, .. } in &self.carries {
                if table[now as usize] != table[home as usize] {
                    table[home as usize].copy_from_nonoverlapping(table[now as usize], bytes);
                }
            }
        }
        Ok(())
    }

    /// Says whether the threads have taken all the steps.
    unsafe fn side_by_side(
        &self,
        machine: &Machine,
        table: &[*mut u8],
        count: usize,
    ) -> Result<bool> {
        let Some(scratch) = &self.scratch else { return Ok(false) };
        let nanos = scratch.nanos.saturating_mul(count);
        if machine.threads.width(nanos) < 2 {
            return Ok(false);
        }
        let (workers, has_failed) = (machine.workers()?, AtomicBool::new(false));
        let each = count.div_ceil(TASKS_A_THREAD * workers.len());
        let table: Vec<Shared> = table.iter().map(|&address| Shared::new(address)).collect();
        machine.threads.run(count.div_ceil(each), nanos, &|task, thread| {
            let worker = workers[thread].lock().unwrap_or_else(PoisonError::into_inner);
            let mut own: Vec<*mut u8> = table.iter().map(|address| address.at(0)).collect();
            own[REGISTERS as usize] = worker.machine().direct_registers.data();
            for &entry in &scratch.temporaries {
                own[entry as usize] = table[entry as usize].at(thread * scratch.bytes);
            }
            let (steps, quiet) =
                (task * each..count.min((task + 1) * each), &mut |_: &str, _: &Array| {});
            // SAFETY: a step has no carry and writes only its rows and its temporaries, of which
            // this thread has its own.
            let mut run = || unsafe {
                self.steps(worker.machine(), &mut own, &mut Hooks::new(quiet), steps.clone())
            };
            if !has_failed.load(Ordering::Relaxed) && deeper(&mut run).is_err() {
                has_failed.store(true, Ordering::Relaxed);
            }
            worker.machine().memo.forget();
        });
        machine.interrupt.check()?;
        Ok(!has_failed.into_inner())
    }

    unsafe fn steps(
        &self,
        machine: &Machine,
        table: &mut [*mut u8],
        hooks: &mut Hooks,
        mut left: Range<usize>,
    ) -> Result<(), Fault> {
        let mut number = 0;
        let number: *mut i64 = &raw mut number;
        table[self.number as usize] = number.cast();
        while let Some(step) = if self.reverse { left.next_back() } else { left.next() } {
            machine.interrupt.check()?;
            // SAFETY: these steps are among the caller's, and the number is ours. The test leaves a
            // boolean at its address.
            unsafe {
                number.write(step as i64);
                point(&self.rows, table, step);
                if let Some((test, answer)) = &self.test {
                    test.run(machine, table, hooks)?;
                    if at(table, *answer).read() == 0 {
                        break;
                    }
                }
                self.body.run(machine, table, hooks)?;
            }
            for carry in &self.carries {
                carry
                    .next
                    .into_iter()
                    .for_each(|(next, _)| table.swap(carry.now as usize, next as usize));
            }
        }
        Ok(())
    }
}

impl Offset {
    #[inline]
    unsafe fn run(&self, table: &mut [*mut u8]) -> Result<()> {
        let mut address = table[self.from as usize];
        for &(index, (entry, offset)) in &self.indices {
            // SAFETY: the caller's table has the index there.
            let given = unsafe { table[entry as usize].offset(offset).cast::<i64>().read() };
            let at = if index.is_start {
                given as usize
            } else {
                position(given, index.length, index.axis)?
            };
            address = address.wrapping_offset(at as isize * index.stride);
        }
        table[self.to as usize] = address;
        Ok(())
    }
}

impl Host {
    #[inline(never)]
    unsafe fn run(&self, machine: &Machine, table: &[*mut u8], print: Printer) -> Result<()> {
        let out = table[self.out as usize];
        // SAFETY: the caller's table has the operands, and room for the result.
        unsafe {
            let views: SmallVec<[View; 4]> = self
                .operands
                .iter()
                .map(|place| View::new(table[place.base as usize], place.dtype, &place.layout))
                .collect();
            match &self.prim {
                Prim::Require(_) if views[1].get(0) == Number::Bool(true) => {}
                Prim::Require(message) => bail!("{message}"),
                Prim::DebugPrint(label) => {
                    let copy = Array::blank(views[0].dtype, views[0].shape(), &machine.pool)?;
                    views[0].copy_to(copy.data(), &machine.interrupt)?;
                    print(label, &copy);
                }
                Prim::Write(write) if self.out == self.operands[0].base => {
                    let (shape, operands) = (views[0].shape(), &views[1..]);
                    if !add_to_rows(write, (out, shape), operands)? {
                        Pending::new(machine.isa, write, shape, operands)?.apply(out)
                    }
                }
                prim => machine.compute((prim, &self.hint), &views, &self.shape, out)?,
            }
        }
        Ok(())
    }
}
