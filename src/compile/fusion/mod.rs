//! Choosing what to fuse: a block as a list of tasks, among them regions that are one
//! kernel each.
//!
//! Knows shapes, and nothing of memory, strides or any device.

mod gathers;
mod group;
mod recompute;

use smallvec::SmallVec;

pub use group::schedule;
pub use recompute::is_cheap;

use crate::array::{DType, Layout, Shape};
use crate::compile::views::Deferred;
use crate::graph::{Prim, Reduce};

/// The longest row that a region reduces in its middle.
pub const MAX_ROW: usize = 4096;

pub enum Task {
    /// A node that is in no region.
    Node(u32),
    Region(Box<Region>),
}

/// A set of a domain's axes, a bit for each.
pub type AxisSet = u64;

/// Terms that are computed together, at each point of a domain.
#[derive(Clone)]
pub struct Region {
    /// No length is under 2, so a single point has no axes.
    pub domain: Shape,
    /// Operands come before their users.
    pub terms: Vec<Term>,
    /// The domain's last axes, which make a row. Empty unless some term is per row.
    pub rows: AxisSet,
    /// The last is the region's root.
    pub stores: SmallVec<[Store; 1]>,
    /// How the root is reduced, and over which axes. They hold all of `rows` or none.
    pub reduction: Option<(Reduce, AxisSet)>,
}

#[derive(Clone)]
pub struct Term {
    pub kind: Kind,
    pub dtype: DType,
    /// It is computed once for a row. Never so for a plain load, which each user reads at its own rate.
    pub per_row: bool,
}

#[derive(Clone)]
pub enum Kind {
    /// An element of a node that an earlier task gave.
    Load { node: u32, map: Map, picks: Option<Box<Picks>> },
    /// An elementwise primitive, on terms.
    Apply { prim: Prim, operands: SmallVec<[u32; 3]>, origin: u32 },
    /// A term reduced along each row.
    Fold { op: Reduce, operand: u32, origin: u32 },
}

/// How a load moves along the axes that its map leaves at their start.
#[derive(Clone)]
pub struct Picks {
    /// The term of each index.
    pub terms: SmallVec<[u32; 2]>,
    /// The axis of each. Its stride is for whoever places the array to fill in.
    pub axes: SmallVec<[Deferred; 2]>,
    /// The axes of the domain along which they change.
    pub along: AxisSet,
    pub origin: u32,
}

/// A term that is the value of a node. The map reaches each of the node's elements once.
#[derive(Clone)]
pub struct Store {
    pub term: u32,
    pub node: u32,
    pub map: Map,
}

/// The element of a node that a point of the domain stands for: an entry for each of its axes.
pub type Map = SmallVec<[Axis; 4]>;

/// The index `start + step * i`, where `i` is the point's place along an axis of the domain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    pub start: usize,
    /// Zero for an index that is the same at every point.
    pub step: isize,
    pub along: u8,
}

impl Axis {
    fn fixed(start: usize) -> Self {
        Self { start, step: 0, along: 0 }
    }

    fn along(along: usize) -> Self {
        Self { start: 0, step: 1, along: along as u8 }
    }
}

/// The domain's axes that a map depends on.
pub fn covered(map: &Map) -> AxisSet {
    map.iter().filter(|axis| axis.step != 0).fold(0, |set, axis| set | 1 << axis.along)
}

/// The domain of a shape, and the map that takes it whole.
fn whole(shape: &[usize]) -> (Shape, Map) {
    let mut domain = Shape::new();
    let axis = |&length: &usize| {
        if length == 1 {
            return Axis::fixed(0);
        }
        domain.push(length);
        Axis::along(domain.len() - 1)
    };
    let map = shape.iter().map(axis).collect();
    (domain, map)
}

/// The map of an operand of `shape`, which broadcasts to what `map` is for.
fn broadcast(map: &Map, shape: &[usize]) -> Map {
    let own = map[map.len() - shape.len()..].iter().zip(shape);
    own.map(|(&axis, &length)| if length == 1 { Axis::fixed(0) } else { axis }).collect()
}

impl Term {
    pub fn operands(&self) -> &[u32] {
        match &self.kind {
            Kind::Load { picks, .. } => picks.as_ref().map_or(&[], |picks| &picks.terms),
            Kind::Apply { operands, .. } => operands,
            Kind::Fold { operand, .. } => std::slice::from_ref(operand),
        }
    }
}

impl Region {
    /// One operation on nodes `0..` of these types. Its result, which is not empty, is the next
    /// node, and a reduction's operand is not empty either.
    pub fn single(
        prim: &Prim,
        operands: &[(DType, &[usize])],
        dtype: DType,
        shape: &[usize],
        origin: u32,
    ) -> Self {
        let reduce =
            if let Prim::Reduce { op, axes, .. } = prim { Some((*op, axes)) } else { None };
        let (domain, map) = whole(if reduce.is_some() { operands[0].1 } else { shape });
        let load = |(node, &(dtype, shape)): (u32, &(DType, &[usize]))| Term {
            kind: Kind::Load { node, map: broadcast(&map, shape), picks: None },
            dtype,
            per_row: false,
        };
        let mut terms: Vec<Term> = (0..).zip(operands).map(load).collect();
        let node = operands.len() as u32;
        let (map, reduction) = match reduce {
            Some((op, axes)) => {
                let (kept, reduced) = reduced(&map, axes, shape.len());
                (kept, (reduced != 0).then_some((op, reduced)))
            }
            None => {
                let (prim, operands) = (prim.clone(), (0..node).collect());
                let kind = Kind::Apply { prim, operands, origin };
                terms.push(Term { kind, dtype, per_row: false });
                (map, None)
            }
        };
        let stores = [Store { term: terms.len() as u32 - 1, node, map }].into();
        Self { domain, terms, rows: 0, stores, reduction }
    }

    pub fn root(&self) -> &Store {
        &self.stores[self.stores.len() - 1]
    }

    /// Each node that it loads, once for each map.
    pub fn loads(&self) -> impl Iterator<Item = (u32, &Map)> {
        self.terms.iter().filter_map(|term| match &term.kind {
            Kind::Load { node, map, .. } => Some((*node, map)),
            _ => None,
        })
    }

    /// What moves each of its loads, if anything.
    pub fn picks(&self) -> impl Iterator<Item = Option<&Picks>> {
        self.terms.iter().filter_map(|term| match &term.kind {
            Kind::Load { picks, .. } => Some(picks.as_deref()),
            _ => None,
        })
    }

    /// The layout, over the domain, of a node that lies at `layout`.
    pub fn layout(&self, map: &Map, layout: &Layout) -> Layout {
        let strides = smallvec::smallvec![0; self.domain.len()];
        let mut seen = Layout { shape: self.domain.clone(), strides, offset: layout.offset };
        for (axis, &stride) in map.iter().zip(&layout.strides) {
            seen.offset += axis.start as isize * stride;
            if axis.step != 0 {
                seen.strides[axis.along as usize] += axis.step * stride;
            }
        }
        seen
    }
}

/// For a reduction of what `map` takes whole: the map of its result, which has `rank` axes, and
/// the domain's axes that go.
fn reduced(map: &Map, axes: &[u8], rank: usize) -> (Map, AxisSet) {
    let own = |(at, &axis): (u8, &Axis)| match axes.contains(&at) {
        true => (rank == map.len()).then_some(Axis::fixed(0)),
        false => Some(axis),
    };
    let kept = (0..).zip(map).filter_map(own).collect();
    let gone = covered(map) & !covered(&kept);
    (kept, gone)
}
