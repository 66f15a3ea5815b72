//! How a kernel's loops go: which axis the vectors lie along, what is unrolled, and where the domain
//! is cut into tiles. All of it follows from shapes and strides alone.
//!
//! The axis is chosen by a count of instructions. Short axes are unrolled, and a sum keeps several
//! totals in flight.

use std::ops::Range;

use smallvec::SmallVec;

use super::elementwise::{CALLED, weight};
use super::ir::MOST_PARTS;
use crate::array::DType;
use crate::backend::cpu::fused::{Dim, Fused};
use crate::compile::fusion::{AxisSet, Kind};
use crate::graph::Reduce;

/// The time of an instruction, and of a byte that is not in the first cache.
const INSTRUCTION_PICOS: usize = 120;
const BYTE_PICOS: usize = 20;
/// A kernel that takes no longer is one tile, and otherwise a tile takes about `TILE_NANOS`.
const LONE_NANOS: usize = 9_000;
const TILE_NANOS: usize = 2_500;
const LONGEST_TILE_NANOS: usize = 500_000;
/// The most instructions of unrolled loops: in general, and for a whole kernel that runs often.
const UNROLLED: usize = 160;
const UNROLLED_WHOLE: usize = 700;
const MOST_TURNS: usize = 9;
/// A larger array is never held in registers.
pub const MOST_HELD: usize = 256;
/// An array that is no larger stays in the second cache.
const CACHED_BYTES: usize = 256 << 10;
const STREAM_BYTES: usize = 2 << 20;
/// Results that are added up in memory are taken this many bytes at a time.
const TOTALS_BYTES: usize = 8 << 10;
/// So many loads are worth keeping in registers, for so many points.
const LEAST_SHARED: usize = 7;
const SHARING: usize = 6;
/// How much is taken at a time of an axis that is read across another.
const TURNED: usize = 64;

pub struct Axis {
    /// With its length in a whole tile.
    pub dim: Dim,
    /// How many points one turn of its loop takes.
    pub step: usize,
    pub is_unrolled: bool,
    /// If the last tile along it is shorter: its level, and that length.
    pub short: Option<(usize, usize)>,
}

pub struct Nest {
    /// Those of a tile, the outermost first.
    pub axes: Vec<Axis>,
    pub vector: Option<usize>,
    /// From tile to tile, the outermost first, with those that are serial last.
    pub levels: Vec<Dim>,
    /// Whether booleans are read into wide lanes.
    pub is_wide: bool,
    /// The sites that come from memory, line after line, and are worth asking for ahead.
    pub streams: SmallVec<[usize; 4]>,
    /// The stores that go around the caches.
    pub uncached: SmallVec<[usize; 2]>,
    /// If points may be computed twice: the lanes of a register, to which a last turn is filled.
    pub overlap: Option<usize>,
    /// About how many instructions it has.
    pub size: usize,
    pub nanos: usize,
}

/// What a kernel does at each point, in instructions for a register's worth.
struct Work<'a> {
    fused: &'a Fused,
    dims: &'a [Dim],
    /// Whether a site has yet to be laid out.
    is_free: &'a dyn Fn(usize) -> bool,
    lanes: usize,
    points: usize,
    /// For each point, and for each row.
    weights: [usize; 2],
    folds: usize,
    /// For each site, the axes along which indices move it, if any do.
    picked: SmallVec<[Option<AxisSet>; 8]>,
}

impl<'a> Work<'a> {
    fn new(fused: &'a Fused, dims: &'a [Dim], lanes: usize) -> Self {
        let (terms, mut weights, mut folds) = (&fused.region.terms, [0; 2], 0);
        for term in terms {
            match &term.kind {
                Kind::Apply { prim, operands, .. } => {
                    let last = &terms[operands[operands.len() - 1] as usize];
                    weights[usize::from(term.per_row)] += weight(prim, last.dtype)
                }
                Kind::Fold { .. } => (weights[0], folds) = (weights[0] + 1, folds + 1),
                Kind::Load { .. } => {}
            }
        }
        weights[0] += usize::from(fused.region.reduction.is_some() || fused.adds);
        let points = dims.iter().fold(1usize, |points, dim| points.saturating_mul(dim.length));
        let picked = fused.region.picks().map(|picks| picks.map(|picks| picks.along));
        let picked = picked.chain(std::iter::repeat(None)).take(fused.sites.len()).collect();
        Self { fused, dims, is_free: &|_| false, lanes, points, weights, folds, picked }
    }

    fn is_picked(&self, site: usize, dim: &Dim) -> bool {
        self.picked[site].is_some_and(|axes| axes & dim.axes != 0)
    }

    fn moves(&self, site: usize, dim: &Dim) -> bool {
        dim.strides[site] != 0 || self.is_picked(site, dim)
    }

    fn length(&self, has: impl Fn(&Dim) -> bool) -> usize {
        self.dims.iter().filter(|dim| has(dim)).map(|dim| dim.length).product()
    }

    fn elements(&self, site: usize) -> usize {
        self.length(|dim| self.moves(site, dim))
    }

    fn bytes(&self, site: usize) -> usize {
        self.elements(site).saturating_mul(self.fused.sites[site].dtype.size())
    }

    /// Whether a load is read so often that it is better copied to lie along the vectors.
    fn is_reused(&self, site: usize) -> bool {
        site < self.fused.loads()
            && self.picked[site].is_none()
            && self.points / self.elements(site) >= 4
            && self.bytes(site) <= CACHED_BYTES
    }

    /// That of moving a register's worth of a site along an axis.
    fn access(&self, site: usize, dim: &Dim) -> usize {
        let (count, stride) = (self.lanes.min(dim.length), dim.strides[site]);
        match stride {
            _ if self.is_picked(site, dim) => 3 * count + 8,
            0 | 1 => 1,
            _ if (self.is_free)(site) => 1,
            _ if site >= self.fused.loads() => 4 * count,
            _ => (2 * count).min(3 * (count * stride.unsigned_abs()).div_ceil(self.lanes)),
        }
    }

    /// The instructions that the whole kernel takes, with vectors along an axis or with none.
    fn cost(&self, vector: Option<&Dim>) -> f64 {
        let (points, row) = (self.points as f64, self.length(|dim| dim.in_row) as f64);
        let share =
            vector.map_or(1.0, |dim| dim.length.div_ceil(self.lanes) as f64 / dim.length as f64);
        let (in_row, serial) =
            (vector.is_some_and(|dim| dim.in_row), self.length(|dim| dim.is_serial));
        let mut cost = points * share * self.weights[0] as f64
            + points / row * if in_row { 1.0 } else { share } * self.weights[1] as f64;
        for site in 0..self.fused.sites.len() {
            let is_store = site >= self.fused.loads();
            let moving = vector.filter(|dim| self.moves(site, dim));
            let (elements, access) =
                (self.elements(site) as f64, moving.map_or(1, |dim| self.access(site, dim)));
            let times = if (is_store && !self.fused.adds) || self.is_reused(site) {
                elements
            } else {
                points
            };
            // A store takes a whole cycle.
            let access = access + 2 * usize::from(is_store);
            cost += times
                * access as f64
                * if moving.is_some() || times == points { share } else { 1.0 };
            if let Some(dim) = moving.filter(|dim| dim.length % self.lanes > 1) {
                cost += 2.0 * times / dim.length as f64;
            }
        }
        let across = 2.0 * f64::from(self.lanes.ilog2()) + 3.0;
        match vector {
            Some(dim) if dim.is_serial && self.fused.adds => {
                let is_spread = dim.strides[self.fused.sites.len() - 1] != 0;
                if is_spread { cost } else { f64::INFINITY }
            }
            Some(dim)
                if dim.is_serial && self.dims.iter().any(|own| own.in_row && !own.is_serial) =>
            {
                cost + across * points * share
            }
            Some(dim) => {
                let folds = if in_row { self.folds as f64 * points / row } else { 0.0 };
                cost + across * (folds + if dim.is_serial { points / serial as f64 } else { 0.0 })
            }
            None => cost,
        }
    }

    /// The inner of two axes that are as good, and none for a handful of light operations.
    fn vector(&self) -> Option<usize> {
        let (mut best, mut least) =
            (None, self.cost(None) * if self.points <= 3 { 0.3 } else { 1.0 });
        for (at, dim) in self.dims.iter().enumerate().rev() {
            let cost = self.cost(Some(dim));
            if cost < least {
                (best, least) = (Some(at), 0.85 * cost);
            }
        }
        best
    }

    /// Whether the vectors lie along the innermost axis, and many of those that are loaded serve
    /// many points of the next, as the filters of a depthwise convolution do.
    fn shares(&self, order: &[usize], vector: Option<usize>) -> bool {
        let &[.., next, inner] = order else { return false };
        let [next, along] = [next, inner].map(|at| &self.dims[at]);
        let is_shared = |&site: &usize| along.strides[site] == 1 && !self.moves(site, next);
        vector == Some(inner)
            && self.points / along.length >= 4 * SHARING
            && (0..self.fused.loads()).filter(is_shared).count() >= LEAST_SHARED
    }

    /// How many of its values are needed at once.
    fn pressure(&self) -> usize {
        let terms = &self.fused.region.terms;
        let mut last: SmallVec<[usize; 32]> = (0..terms.len()).collect();
        for (at, term) in terms.iter().enumerate() {
            term.operands().iter().for_each(|&own| last[own as usize] = at);
        }
        let is_computed = |own: &usize| !matches!(terms[*own].kind, Kind::Load { .. });
        let live = |at: usize| (0..=at).filter(is_computed).filter(|&own| last[own] > at).count();
        (0..terms.len()).map(live).fold(1, usize::max)
    }
}

/// Whether a kernel's lanes are wide, if its dtypes decide. A few wide terms take two registers each.
fn has_wide_lanes(fused: &Fused) -> Option<bool> {
    let dtypes = fused.region.terms.iter().map(|term| term.dtype).filter(|&own| own != DType::Bool);
    let (all, wide) = (dtypes.clone().count(), dtypes.filter(|own| own.size() == 8).count());
    (all > 0).then_some(4 * wide > all)
}

/// The axes of the domain that the vectors would lie along, and the loads that do not lie so, each with
/// whether it is worth a copy that does.
/// A site `is_free` if it can still be laid out to suit.
pub fn preferences(
    fused: &Fused,
    bytes: usize,
    is_free: &dyn Fn(usize) -> bool,
) -> (u64, SmallVec<[(usize, bool); 4]>) {
    let dims = fused.dims();
    let work =
        Work::new(fused, &dims, bytes / if has_wide_lanes(fused) == Some(true) { 8 } else { 4 });
    let work = Work { is_free, ..work };
    let Some(dim) = work.vector().map(|at| &dims[at]) else { return Default::default() };
    let is_large = work.cost(Some(dim)) > UNROLLED_WHOLE as f64;
    let across = (0..fused.loads())
        .filter(|&site| work.picked[site].is_none() && work.access(site, dim) > 1);
    (dim.axes, across.map(|site| (site, is_large && work.is_reused(site))).collect())
}

impl Nest {
    /// For registers of these bytes. A kernel `is_hot` if it runs many times in one run of its plan.
    pub fn new(fused: &Fused, bytes: usize, is_hot: bool) -> Self {
        let is_wide = has_wide_lanes(fused).unwrap_or(is_hot);
        let (dims, lanes) = (fused.dims(), bytes / if is_wide { 8 } else { 4 });
        let work = Work::new(fused, &dims, lanes);
        let (vector, sites) = (work.vector(), 0..fused.sites.len());
        let along = vector.map(|at| &dims[at]);
        let traffic = sites.clone().map(|site| work.bytes(site)).fold(0, usize::saturating_add);
        let nanos = (work.cost(along) * INSTRUCTION_PICOS as f64 / 1000.0) as usize;
        let nanos = nanos.saturating_add(traffic / (1000 / BYTE_PICOS));

        // Totals stay in registers, under the innermost loops, unless that would walk across a large array.
        let mut order: SmallVec<[usize; 6]> = (0..dims.len()).collect();
        let reduces = fused.region.reduction.is_some();
        let is_large = |site: usize| work.bytes(site) > CACHED_BYTES;
        let is_across = vector.is_some_and(|at| {
            let is_far = |site: usize| is_large(site) && dims[at].strides[site] != 0;
            let is_long = |dim: &Dim| dim.is_serial && dim.length > 16;
            !dims[at].is_serial
                && dims[at].length > MOST_PARTS * lanes
                && dims[..at].iter().any(is_long)
                && (0..fused.loads()).any(is_far)
        });
        let keeps_rows = dims.iter().any(|dim| dim.in_row && !dim.is_serial);
        let in_registers = reduces && !is_across && !keeps_rows;
        // An axis along which a gathered array is dense goes inside, so that whole cache lines are used.
        let mut turned = None;
        if let Some(at) = vector.filter(|_| !reduces && fused.region.rows == 0) {
            let mut far =
                sites.clone().filter(|&site| work.access(site, &dims[at]) > 1 && is_large(site));
            turned = far.find_map(|site| dims.iter().position(|dim| dim.strides[site].abs() == 1));
        }
        order.sort_by_key(|&at| {
            (dims[at].in_row, in_registers && dims[at].is_serial, Some(at) == turned)
        });

        let access = |site| along.map_or(1, |dim| work.access(site, dim));
        let each = work.weights[0] + sites.clone().map(access).sum::<usize>();
        let (calls, registers) = (each / (3 * CALLED), if bytes == 64 { 28 } else { 13 });
        let size = each - calls * (3 * CALLED - 30);
        let is_plain = !reduces && fused.region.rows == 0 && !fused.adds;
        let shares =
            is_plain && registers > 2 * LEAST_SHARED && size < 80 && work.shares(&order, vector);
        let parts = match work.weights[0] {
            _ if shares => 1,
            _ if size > 500 => 2,
            // Long chains of dependent operations need the most in flight, even at the cost of spills.
            20.. => 4,
            _ if sites.clone().any(|site| access(site) > 6) => 1,
            _ if reduces && along.is_some_and(|dim| dim.is_serial) => 4,
            _ => (registers / (work.pressure() + 1)).clamp(2, 4),
        };
        let axis = |at: usize| {
            let step = if Some(at) == vector { (parts * lanes).min(dims[at].length) } else { 1 };
            Axis { dim: dims[at].clone(), step, is_unrolled: false, short: None }
        };
        let axes = order.iter().copied().map(axis).collect();
        let vector = order.iter().position(|&at| Some(at) == vector);
        let is_stream = |&site: &usize| {
            let is_first =
                fused.sites[..site].iter().all(|other| other.entry != fused.sites[site].entry);
            is_first
                && along.is_some_and(|dim| dim.strides[site] == 1)
                && work.bytes(site) >= STREAM_BYTES
        };
        let streams = sites.filter(is_stream).collect();
        let overlap =
            (is_plain && !fused.is_in_place() && work.points > MOST_HELD).then_some(lanes);
        let mut nest = Self {
            axes,
            vector,
            levels: Vec::new(),
            is_wide,
            streams,
            uncached: SmallVec::new(),
            overlap,
            size,
            nanos,
        };

        let parts = vector.map_or(1, |at| nest.axes[at].step.div_ceil(lanes));
        if reduces && fused.region.rows == 0 && size < 40 {
            nest.jam(((registers - 4) / parts).min(if is_across { 4 } else { 8 }), in_registers);
        } else if shares {
            nest.jam(SHARING, false);
        }
        let chain = match fused.region.reduction {
            Some((Reduce::Sum, _)) if fused.root().dtype == DType::F32 => 128,
            Some((Reduce::Sum, _)) if fused.root().dtype == DType::F64 => 2048,
            _ => usize::MAX,
        };
        let totals = TOTALS_BYTES / fused.root().dtype.size();
        let inner = turned.map(|_| TURNED).or(is_across.then_some(totals));
        let least =
            if reduces { work.length(|dim| dim.is_serial) / fused.most_partials() } else { 0 };
        nest.cut(work.points, (least..chain, reduces), inner);
        let may_be_held =
            (0..fused.sites.len()).any(|site| (2..=MOST_HELD).contains(&work.elements(site)));
        nest.unroll(size * parts, is_hot && may_be_held);
        nest.size = nest.size * (1 + work.folds) + work.weights[1].min(CALLED) * parts;
        nest
    }

    /// Takes several points of a second axis at a time, so that there are more totals to add to, and
    /// what they share is read once.
    fn jam(&mut self, most: usize, prefers_kept: bool) {
        let others = self.axes.iter_mut().enumerate().filter(|(at, _)| Some(*at) != self.vector);
        let best = others.max_by_key(|(_, axis)| axis.dim.is_serial != prefers_kept);
        if let Some((_, axis)) =
            best.filter(|(_, axis)| !axis.dim.is_serial || axis.dim.length > 16)
        {
            let (length, most) = (axis.dim.length, most.max(1));
            let even = (most.div_ceil(2)..=most).rev().find(|&step| length.is_multiple_of(step));
            axis.step = if length <= most { length } else { even.unwrap_or(most) };
        }
    }

    /// Cuts axes into tiles, from the innermost out. A total takes at least the start of `chain` numbers
    /// in a tile, and otherwise no more than its end in a row. `inner` is the most to take of the innermost axis, whatever the time.
    fn cut(
        &mut self,
        points: usize,
        (mut chain, reduces): (Range<usize>, bool),
        mut inner: Option<usize>,
    ) {
        let points_in =
            |nanos: usize| (points as f64 * nanos as f64 / self.nanos.max(1) as f64) as usize;
        let (for_kept, for_serial) = match self.nanos {
            ..=LONE_NANOS => (usize::MAX, usize::MAX),
            _ if reduces => (
                points_in(TILE_NANOS),
                points_in((self.nanos / 8).clamp(TILE_NANOS, LONGEST_TILE_NANOS)),
            ),
            _ => (points_in(TILE_NANOS), points_in(TILE_NANOS)),
        };
        let (mut taken, mut levels) = (1usize, Vec::new());
        for (at, axis) in self.axes.iter_mut().enumerate().rev() {
            let (length, step, given) = (axis.dim.length, axis.step, inner.take());
            let room = match axis.dim {
                Dim { in_row: true, .. } => length,
                Dim { is_serial: true, .. } => {
                    chain.end.saturating_mul(step).min(for_serial / taken).max(chain.start)
                }
                _ => given.unwrap_or(for_kept / taken),
            };
            let room = room.max(step);
            if length > room.saturating_add(room / 2) {
                let block = length.div_ceil(length.div_ceil(room)).next_multiple_of(step);
                let level = axis.dim.blocks(block);
                axis.dim.length = block;
                levels.push((at, length - (level.length - 1) * block, level));
            }
            if axis.dim.is_serial {
                chain = chain.start / axis.dim.length..chain.end / axis.dim.length.div_ceil(step);
            }
            taken = taken.saturating_mul(axis.dim.length);
        }
        levels.sort_by_key(|(at, _, level)| (level.is_serial, *at));
        for (number, (at, last, level)) in levels.into_iter().enumerate() {
            self.axes[at].short = (last != self.axes[at].dim.length).then_some((number, last));
            self.levels.push(level);
        }
    }

    /// Spells out inner loops while their code is small, given the size of one turn.
    fn unroll(&mut self, turn: usize, is_hot: bool) {
        let points = |(at, axis): (usize, &Axis)| match Some(at) == self.vector {
            true => axis.dim.length.div_ceil(axis.step),
            false => axis.dim.length,
        };
        let factors: SmallVec<[usize; 6]> = self.axes.iter().enumerate().map(points).collect();
        let whole = factors.iter().fold(turn, |size, &own| size.saturating_mul(own));
        let mut budget = UNROLLED;
        let jammed = self.axes.iter().enumerate().filter(|(at, _)| Some(*at) != self.vector);
        self.size = jammed.fold(turn, |size, (_, axis)| size * axis.step);
        let is_whole = is_hot && whole <= UNROLLED_WHOLE;
        for axis in self.axes.iter_mut().rev() {
            let turns = axis.dim.length.div_ceil(axis.step);
            let is_short = turns <= if axis.step == 1 { MOST_TURNS } else { 2 };
            let fits = is_short && self.size.saturating_mul(turns) <= budget;
            axis.is_unrolled = axis.short.is_none() && (turns == 1 || is_whole || fits);
            if axis.is_unrolled {
                self.size *= turns;
            } else {
                let last = axis.short.map_or(axis.dim.length, |short| short.1);
                (self.size, budget) = (self.size << u32::from(last % axis.step > 0), 0);
            }
        }
    }

    /// Whether the code reaches a site only at fixed places.
    pub fn is_fixed(&self, site: usize) -> bool {
        self.axes.iter().all(|axis| axis.is_unrolled || axis.dim.strides[site] == 0)
    }
}
