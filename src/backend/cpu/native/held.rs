//! Which arrays a function holds in registers, and in what pieces they cross its loops and branches.

use foldhash::{HashMap, HashSet};

use crate::array::{DType, Layout};
use crate::backend::cpu::fused::Fused;
use crate::backend::cpu::jit::{MOST_HELD, Nest};
use crate::backend::cpu::steps::{Code, Step};
use crate::compile::fusion::{Kind, Term};
use crate::graph::{Binary, Prim};

/// The most registers that an array takes.
const MOST_REGISTERS: usize = 24;
pub const NARROW_BYTES: usize = 32;

/// Some elements that are in one register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Piece {
    pub start: isize,
    pub stride: isize,
    pub count: usize,
}

#[derive(Clone)]
struct Facts {
    dtype: DType,
    /// As many as are ever touched.
    elements: usize,
    /// Those in which kernels write it.
    pieces: Vec<Piece>,
}

#[derive(Default)]
pub struct Survey {
    /// Those of the registers that the function uses.
    pub bytes: usize,
    /// Whether it has a wide kernel, and so holds booleans in wide lanes.
    pub is_wide: bool,
    facts: HashMap<u32, Facts>,
    aliases: HashMap<u32, u32>,
    in_memory: HashSet<u32>,
    /// The entries of loops' own, which may be held although they are no temporaries.
    carried: HashSet<u32>,
    pub held: Vec<u32>,
}

fn any_kernel(step: &Step, holds: &dyn Fn(&Fused, &Nest) -> bool) -> bool {
    matches!(step, Step::Small(small) if holds(&small.0, &small.1))
        || step.blocks().flat_map(|code| &code.steps).any(|inner| any_kernel(inner, holds))
}

/// Short vectors need only the narrower registers, which some processors run faster.
pub fn has_long_vectors(step: &Step) -> bool {
    any_kernel(step, &|_, Nest { axes, vector, is_wide, .. }| {
        vector.map_or(1, |at| axes[at].step) * if *is_wide { 8 } else { 4 } > NARROW_BYTES
    })
}

pub fn has_comparison(step: &Step) -> bool {
    let compares = |term: &Term| {
        matches!(&term.kind, Kind::Apply { prim: Prim::Binary(op), .. }
            if op.is_comparison() || matches!(op, Binary::Maximum | Binary::Minimum))
    };
    any_kernel(step, &|fused, _| fused.region.terms.iter().any(compares))
}

impl Survey {
    /// An entry `is_private` if only these steps use it.
    pub fn of(code: &Code, bytes: usize, is_private: &dyn Fn(u32) -> bool) -> Self {
        let has_doubles =
            |fused: &Fused, _: &Nest| fused.sites.iter().any(|site| site.dtype == DType::F64);
        let mut survey = Self {
            bytes: if code.steps.iter().any(has_long_vectors) { bytes } else { NARROW_BYTES },
            is_wide: code.steps.iter().any(|step| any_kernel(step, &has_doubles)),
            ..Self::default()
        };
        survey.visit(code);
        let may_hold = |entry: &u32| is_private(*entry) || survey.carried.contains(entry);
        survey.held =
            survey.facts.keys().copied().filter(may_hold).filter(|&own| survey.fits(own)).collect();
        survey
    }

    fn resolve(&self, entry: u32) -> u32 {
        self.aliases.get(&entry).map_or(entry, |&other| self.resolve(other))
    }

    fn fits(&self, entry: u32) -> bool {
        let is_small = |facts: &Facts| {
            facts.elements <= MOST_HELD && self.pieces(entry).len() <= MOST_REGISTERS
        };
        !self.in_memory.contains(&entry) && self.facts.get(&entry).is_none_or(is_small)
    }

    fn touch(&mut self, entry: u32, dtype: DType, elements: usize) -> &mut Facts {
        let facts = Facts { dtype, elements, pieces: Vec::new() };
        let facts = self.facts.entry(self.resolve(entry)).or_insert(facts);
        facts.elements = facts.elements.max(elements);
        facts
    }

    fn escape(&mut self, entry: u32) {
        self.in_memory.insert(self.resolve(entry));
    }

    fn visit(&mut self, code: &Code) {
        for step in &code.steps {
            if let Step::If(branch) = step {
                let links = branch.sides.iter().flat_map(|side| &side.0);
                self.aliases.extend(links.map(|link| (link.to, link.from.0)));
            }
            step.blocks().for_each(|inner| self.visit(inner));
            match step {
                Step::Small(small) => self.kernel(&small.0, &small.1),
                Step::Offset(offset) => self.escape(offset.from),
                Step::Loop(own) => {
                    own.rows.iter().for_each(|row| self.escape(row.from.0));
                    self.touch(own.number, DType::I64, 1);
                    self.carried.insert(own.number);
                    for carry in &own.carries {
                        let next = carry.next.map_or(carry.now, |next| next.0);
                        let elements = carry.bytes / carry.dtype.size();
                        let pieces = self.touch(next, carry.dtype, elements).pieces.clone();
                        self.touch(carry.now, carry.dtype, elements).pieces = pieces.clone();
                        self.touch(carry.home, carry.dtype, elements).pieces = pieces;
                        if self.fits(carry.now) && self.fits(next) {
                            self.carried.extend([carry.now, next]);
                        } else {
                            self.escape(carry.home);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn kernel(&mut self, fused: &Fused, nest: &Nest) {
        let mut picks = fused.region.picks();
        for (number, site) in fused.sites.iter().enumerate() {
            let is_picked = picks.next().flatten().is_some();
            let elements = site.layout.reach().end as usize;
            // A value that is stored within one of the kernel's own loops cannot leave it in a register.
            let is_root = number + 1 == fused.sites.len() && fused.region.reduction.is_some();
            let outer = nest.axes.iter().rposition(|axis| !is_root || !axis.dim.is_serial);
            let is_looped = number >= fused.loads()
                && nest.axes[..outer.map_or(0, |at| at + 1)].iter().any(|axis| !axis.is_unrolled);
            if !nest.is_fixed(number) || is_looped || is_picked || elements > MOST_HELD {
                self.escape(site.entry);
                continue;
            }
            let mut lines = Layout { offset: site.layout.offset, ..Layout::default() };
            let (mut length, mut stride) = (1, 1);
            for (at, axis) in
                nest.axes.iter().enumerate().filter(|own| own.1.dim.strides[number] != 0)
            {
                match Some(at) == nest.vector {
                    true => (length, stride) = (axis.dim.length, axis.dim.strides[number]),
                    false => lines.push(axis.dim.length, axis.dim.strides[number]),
                }
            }
            let lanes = self.lanes(site.dtype);
            let pieces = &mut self.touch(site.entry, site.dtype, elements).pieces;
            if number >= fused.loads() {
                lines.offsets(|start| {
                    for piece in cut(Piece { start, stride, count: length }, lanes) {
                        pieces.extend((!pieces.contains(&piece)).then_some(piece));
                    }
                });
            }
        }
    }

    fn lanes(&self, dtype: DType) -> usize {
        self.bytes / if self.has_wide_lanes(dtype) { 8 } else { 4 }
    }

    pub fn has_wide_lanes(&self, dtype: DType) -> bool {
        dtype.size() == 8 || (dtype == DType::Bool && self.is_wide)
    }

    pub fn dtype(&self, entry: u32) -> DType {
        self.facts[&entry].dtype
    }

    /// Pieces that have each element once: those in which it is written, if they do.
    pub fn pieces(&self, entry: u32) -> Vec<Piece> {
        let Facts { dtype, elements, pieces } = &self.facts[&entry];
        let mut times = vec![0; *elements];
        for piece in pieces {
            (0..piece.count as isize)
                .for_each(|at| times[(piece.start + at * piece.stride) as usize] += 1);
        }
        if times.iter().all(|&times| times == 1) {
            return pieces.clone();
        }
        let lanes = if *elements <= 3 { 1 } else { self.lanes(*dtype) };
        cut(Piece { start: 0, stride: 1, count: *elements }, lanes).collect()
    }
}

fn cut(line: Piece, lanes: usize) -> impl Iterator<Item = Piece> {
    let piece = move |at: usize| Piece {
        start: line.start + at as isize * line.stride,
        count: lanes.min(line.count - at),
        ..line
    };
    (0..line.count).step_by(lanes).map(piece)
}
