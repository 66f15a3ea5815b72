//! Putting an array where a step needs it, and the steps that are one plain operation.

use smallvec::SmallVec;

use super::state::{Planner, note};
use crate::array::Layout;
use crate::backend::cpu::fused::{Fused, Site};
use crate::backend::cpu::jit::Nest;
use crate::backend::cpu::kernel::Kernel;
use crate::backend::cpu::notes::{Doing, Note};
use crate::backend::cpu::place::Place;
use crate::backend::cpu::quick::Hint;
use crate::backend::cpu::steps::{Host, Offset, Step};
use crate::compile::fusion::{Map, Region};
use crate::compile::ir::Node;
use crate::compile::views::Deferred;
use crate::graph::Prim;

/// In a larger block that runs once, compiling a small kernel would take longer than it saves.
const MOST_COMPILED_NODES: usize = 4000;

pub fn site(region: &Region, map: &Map, place: &Place) -> Site {
    Site { entry: place.base, dtype: place.dtype, layout: region.layout(map, &place.layout) }
}

impl Planner<'_> {
    /// Whether a kernel of this many points becomes machine code.
    pub fn generates(&self, points: usize) -> bool {
        let is_worth =
            self.setting.repeats > 1 || self.nodes.len() <= MOST_COMPILED_NODES || points > 1024;
        self.setting.assembler.is_some() && is_worth
    }

    pub fn kernel(&mut self, fused: Fused, note: Note) {
        let (isa, is_hot) = (self.machine.isa, self.setting.repeats > 1);
        let step = match self
            .setting
            .assembler
            .filter(|_| self.generates(fused.root().layout.size()) || fused.needs_code())
        {
            Some(assembler) => match Nest::new(&fused, isa.register_bytes(), is_hot) {
                nest if nest.levels.is_empty() => Step::Small(Box::new((fused, nest))),
                mut nest => {
                    // A nested block's temporary may yet be moved to a carry, which lies anywhere.
                    nest.bypass_caches(&fused, |entry| {
                        self.setting.within.is_none() && self.is_temporary(entry)
                    });
                    Step::Kernel(Box::new(Kernel::generated(assembler, &fused, &nest)))
                }
            },
            None => {
                Kernel::portable(isa, &fused).into_direct().map_or_else(Step::Kernel, Step::Direct)
            }
        };
        self.push(step, note);
    }

    /// `place`, moved by those of `indices` that are known only when the plan runs.
    pub fn offset(
        &mut self,
        place: Place,
        deferred: &[Deferred],
        indices: &[Place],
        node: &Node,
    ) -> Place {
        if deferred.is_empty() {
            return place;
        }
        let moved = self.derived(&place);
        let used = [&place].into_iter().chain(deferred.iter().map(|index| &indices[index.operand]));
        let note = note(Doing::View, "view", node.origin, used, &moved);
        let width = place.dtype.size() as isize;
        let index = |own: &Deferred| {
            (Deferred { stride: own.stride * width, ..*own }, indices[own.operand].first())
        };
        let indices = deferred.iter().map(index).collect();
        self.push(
            Step::Offset(Box::new(Offset {
                from: place.base,
                to: moved.base,
                indices,
                origin: node.origin,
            })),
            note,
        );
        moved
    }

    /// Stores `from`, which broadcasts to `to`, there, or adds it to what is there.
    pub fn transfer(&mut self, from: &Place, to: &Place, adds: bool, note: Note) {
        let shape = &to.layout.shape;
        if shape.contains(&0) {
            return;
        }
        let region =
            Region::single(&Prim::Cast(to.dtype), &[(to.dtype, shape)], to.dtype, shape, 0);
        let from = Place { layout: from.layout.broadcast(shape), ..*from };
        let sites = [&from, to].map(|place| site(&region, &region.root().map, place));
        self.kernel(Fused::new(region, sites.into_iter().collect(), adds), note);
    }

    /// A copy of `from` at this dense layout.
    pub fn copied(&mut self, from: &Place, layout: Layout, origin: u32) -> Place {
        let copy = self.fresh_temporary(from.dtype, layout);
        self.transfer(from, &copy, false, note(Doing::Operations, "copy", origin, [from], &copy));
        copy
    }

    pub fn host(
        &mut self,
        doing: Doing,
        (node, hint): (&Node, Hint),
        operands: SmallVec<[Place; 2]>,
        out: Place,
    ) -> Place {
        let prim = node.prim().expect("a leaf has its place").clone();
        let note = note(doing, prim.name(), node.origin, &operands, &out);
        let host = Host {
            prim,
            hint,
            operands,
            out: out.base,
            shape: node.shape.clone(),
            origin: node.origin,
        };
        self.push(Step::Host(Box::new(host)), note);
        out
    }
}
