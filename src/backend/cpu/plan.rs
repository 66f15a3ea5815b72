//! A plan: steps over a table of addresses, which a run points at its slots, outputs and arena.

use std::cell::RefCell;
use std::rc::Rc;

use super::kernel::REGISTERS;
use super::machine::{ARENA_BYTES, Machine};
use super::notes::{Doing, Note};
use super::place::Base;
use super::steps::{Code, Step};
use crate::array::{Array, DType, Layout, Number, Pool, Shape, byte_text};
use crate::backend::interface::{Hooks, Lines, Plan};
use crate::compile::Fault;
use crate::diagnostic::Result;
use crate::graph::{Type, listed};

pub struct Output {
    pub base: u32,
    pub dtype: DType,
    pub shape: Shape,
    /// An earlier output has this same memory.
    pub repeats: Option<usize>,
    /// If it is only a part of its memory: its offset there, and the elements of the whole.
    pub part: Option<(isize, usize)>,
}

impl Output {
    /// # Safety
    /// It is not read until a step has filled its memory.
    #[inline(never)]
    unsafe fn as_part(
        &self,
        (offset, size): (isize, usize),
        (earlier, table): (&[Array], &mut [*mut u8]),
        pool: &Pool,
    ) -> Result<Array> {
        // SAFETY: the planner found the part within the whole, which an earlier part holds too.
        unsafe {
            let whole = match self.repeats {
                Some(at) => earlier[at].clone(),
                None => {
                    let whole = Array::blank(self.dtype, &[size], pool)?;
                    table[self.base as usize] = whole.data();
                    whole
                }
            };
            Ok(whole.with_layout(Layout { offset, ..Layout::contiguous(&self.shape) }))
        }
    }
}

pub struct CpuPlan {
    machine: Rc<Machine>,
    bases: Vec<Base>,
    code: Code,
    outputs: Vec<Output>,
    arena_bytes: usize,
    /// Slot and entry, for each entry that is a slot.
    slots: Vec<(u32, u32)>,
    /// The entries that are packings.
    packed: Vec<usize>,
    /// The slots that it writes to.
    pub donated: Vec<usize>,
    table: RefCell<Vec<*mut u8>>,
}

impl CpuPlan {
    pub fn new(
        machine: &Rc<Machine>,
        bases: Vec<Base>,
        code: Code,
        outputs: Vec<Output>,
        arena_bytes: usize,
    ) -> Self {
        let slot = |(base, at): (&Base, u32)| {
            if let Base::Slot(slot) = base { Some((*slot as u32, at)) } else { None }
        };
        let slots = bases.iter().zip(0..).filter_map(slot).collect();
        let packed = (0..bases.len()).filter(|&at| matches!(bases[at], Base::Packed(..))).collect();
        let mut table = vec![std::ptr::null_mut(); bases.len()];
        table[REGISTERS as usize] = machine.direct_registers.data();
        point_into(&mut table, &bases, machine.arena.data());
        let (machine, table) = (machine.clone(), table.into());
        Self {
            machine,
            bases,
            code,
            outputs,
            arena_bytes,
            slots,
            packed,
            donated: Vec::new(),
            table,
        }
    }
}

#[inline(never)]
fn point_into(table: &mut [*mut u8], bases: &[Base], arena: *mut u8) {
    for (entry, base) in bases.iter().enumerate() {
        table[entry] = match base {
            Base::Temporary { within, offset } => {
                within.map_or(arena, |outer| table[outer as usize]).wrapping_add(*offset)
            }
            Base::Known(array) => array.data(),
            _ => continue,
        }
    }
}

impl Plan for CpuPlan {
    unsafe fn run(
        &self,
        slots: &mut [Array],
        outputs: &mut Vec<Array>,
        hooks: &mut Hooks,
    ) -> Result<(), Fault> {
        let (pool, table) = (&self.machine.pool, &mut self.table.borrow_mut()[..]);
        let arena;
        if self.arena_bytes > ARENA_BYTES {
            arena = pool.take(self.arena_bytes)?;
            point_into(table, &self.bases, arena.data());
        }
        self.donated.iter().try_for_each(|&slot| slots[slot].unshare(pool))?;
        self.slots
            .iter()
            .for_each(|&(slot, base)| table[base as usize] = slots[slot as usize].data());
        for &entry in &self.packed {
            // A slot that the plan writes to would leave its packing stale.
            if let Base::Packed(slot, packing) = &self.bases[entry]
                && !self.donated.contains(slot)
            {
                // SAFETY: the matrix was planned within this slot.
                table[entry] = unsafe { packing.of(&slots[*slot], &self.machine) };
            }
        }
        for output @ Output { base, dtype, shape, repeats, part } in &self.outputs {
            if let &Some(part) = part {
                // SAFETY: as for a whole output, below.
                outputs.push(unsafe { output.as_part(part, (outputs, table), pool)? });
                continue;
            }
            let whole = match (&self.bases[*base as usize], repeats) {
                (_, Some(earlier)) => &outputs[*earlier],
                (Base::Slot(slot), _) => &slots[*slot],
                (Base::Known(array), _) => array,
                _ => {
                    // SAFETY: a step fills it; if one fails first, the caller drops the outputs unread.
                    let output = unsafe { Array::blank(*dtype, shape, pool)? };
                    table[*base as usize] = output.data();
                    outputs.push(output);
                    continue;
                }
            };
            let layout = || Layout { offset: whole.layout().offset, ..Layout::contiguous(shape) };
            let is_same = whole.shape().iter().eq(shape);
            // SAFETY: the planner passes on only a contiguous whole, of the same size.
            let reshaped = || unsafe { whole.with_layout(layout()) };
            outputs.push(if is_same { whole.clone() } else { reshaped() });
        }
        // SAFETY: every slot and output has just been pointed at an array of its type.
        let ran = unsafe { self.code.run(&self.machine, table, hooks) };
        self.machine.memo.forget();
        ran
    }

    fn describe(&self, slots: &[String], lines: &mut Lines) -> Vec<String> {
        let names = Names { bases: &self.bases, slots, first: lines.numbers(self.bases.len() - 1) };
        names.describe(&self.code, false, lines);
        let (memory, isa) = (byte_text(self.arena_bytes), self.machine.isa.name());
        lines.push(format_args!("temporary buffers: {memory}; instructions: {isa}"));
        self.outputs.iter().map(|output| names.of(output.base)).collect()
    }
}

struct Names<'a> {
    bases: &'a [Base],
    slots: &'a [String],
    first: usize,
}

impl Names<'_> {
    fn of(&self, entry: u32) -> String {
        // The registers come first, and are never named.
        let number = self.first + entry as usize - 1;
        match &self.bases[entry as usize] {
            Base::Slot(slot) => self.slots[*slot].clone(),
            // The count of a loop that only its test ends.
            Base::Known(array) if array.get(0) == Number::Int(i64::MAX) => "unbounded".into(),
            Base::Known(array) if array.rank() == 1 => format!("arange({})", array.size()),
            Base::Known(array) => array.text(", "),
            Base::Derived => format!("v{number}"),
            _ => format!("b{number}"),
        }
    }

    /// Gives the names of its outputs.
    fn describe(&self, code: &Code, is_native: bool, lines: &mut Lines) -> Vec<String> {
        for (step, note) in code.steps.iter().zip(&code.notes) {
            match step {
                Step::Native(native) => {
                    self.describe(&native.steps, true, lines);
                    continue;
                }
                Step::If(branch) => {
                    for (title, side) in ["if true", "if false"].into_iter().zip(&branch.sides) {
                        lines.section(title, |lines| self.describe(&side.1, is_native, lines));
                    }
                }
                Step::Loop(own) => {
                    let how = match (is_native, &own.scratch) {
                        (true, _) => ", as machine code",
                        (_, Some(_)) => ", on any thread",
                        _ => "",
                    };
                    lines.section(&format!("{}{how}", own.unit.title()), |lines| {
                        let carries =
                            own.carries.iter().map(|carry| (carry.now, "carry", carry.home));
                        let rows =
                            own.rows[..own.arrays].iter().map(|row| (row.to, "row", row.from.0));
                        lines.push(format_args!("{} = step()", self.of(own.number)));
                        for (to, what, from) in carries.chain(rows) {
                            lines.push(format_args!("{} = {what}({})", self.of(to), self.of(from)));
                        }
                        if let Some((test, _)) = &own.test {
                            lines.section("while", |lines| self.describe(test, is_native, lines));
                        }
                        self.describe(&own.body, is_native, lines)
                    });
                }
                _ => {}
            }
            lines.push(self.line(note));
        }
        code.outputs.iter().map(|&entry| self.of(entry)).collect()
    }

    fn line(&self, note: &Note) -> String {
        let written = if let Doing::Control(results) = note.doing {
            &note.writes[..results]
        } else {
            &note.writes
        };
        let [reads, out] =
            [&note.reads[..], written].map(|own| listed(own.iter().map(|&entry| self.of(entry))));
        let (names, ty) =
            (note.members.iter().map(|own| own.0), Type::fixed(note.dtype, &note.shape));
        match note.doing {
            Doing::Kernel => format!("{out} = kernel[{}]({reads}) : {ty}", listed(names)),
            Doing::Operations => {
                format!("{out} = {}({reads}) : {ty}", names.collect::<Vec<_>>().join("+"))
            }
            Doing::InPlace => format!("{out} = {}({reads}), in place", listed(names)),
            Doing::View | Doing::Control(_) => format!("{out} = {}({reads})", listed(names)),
            Doing::Effect => format!("{}({reads})", listed(names)),
        }
    }
}
