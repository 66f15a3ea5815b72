//! The code of a kernel's tile. Each term stays in registers from its loads to its stores. A row is
//! passed over once for each round of folds, and what is costly is kept between the passes.

use std::mem::offset_of;

use smallvec::{SmallVec, smallvec};

use super::access::Line;
use super::builder::{Address, Builder, Stamp};
use super::bundle::Bundle;
use super::elementwise::{Operation, constant, weight};
use super::failure::Exit;
use super::ir::{Frequency, Header, Instruction, NONE, Op, SCRATCH, Test, Value};
use super::memory::{Memory, Position};
use super::nest::Nest;
use super::total::Total;
use super::uncached::LINE_BYTES;
use crate::array::DType;
use crate::backend::cpu::fused::{Failure, Fused};
use crate::backend::simd::Isa;
use crate::compile::fusion::{Kind, Store};
use crate::compile::identity;
use crate::graph::{Binary, Prim, Reduce};

/// A term that takes no more instructions is computed again in each pass that needs it.
const MOST_REPEATED: usize = 4;
const AHEAD_BYTES: usize = 1024;

/// The points of an axis that the code is at.
#[derive(Clone, Copy, Default)]
struct Span {
    counter: Option<Value>,
    start: usize,
    count: usize,
}

#[derive(Clone, Default)]
struct Facts {
    site: usize,
    /// The pass before which it can be computed.
    ready: usize,
    /// If it is kept between passes: the one that computes it, and where in the scratch it goes.
    kept: Option<(usize, usize)>,
    value: Option<Bundle>,
}

pub struct Tile<'a, 'b> {
    code: &'a Builder,
    isa: Isa,
    memory: &'b mut Memory<'a>,
    exits: &'b mut Vec<Exit>,
    fused: &'b Fused,
    nest: &'b Nest,
    facts: Vec<Facts>,
    spans: SmallVec<[Span; 6]>,
    /// The axis, besides the vectors', of which a turn takes several points.
    jammed: Option<usize>,
    /// The first axis of a row, and the first of the serial ones that are innermost.
    row_from: usize,
    total_from: usize,
    pass: usize,
    /// The pass that computes most.
    busiest: usize,
    totals: Vec<Total>,
}

impl<'a, 'b> Tile<'a, 'b> {
    pub fn emit(
        (code, isa): (&'a Builder, Isa),
        memory: &'b mut Memory<'a>,
        exits: &'b mut Vec<Exit>,
        (fused, nest): (&'b Fused, &'b Nest),
    ) {
        let axes = &nest.axes;
        let mut tile = Self {
            code,
            isa,
            memory,
            exits,
            fused,
            nest,
            facts: Vec::new(),
            spans: smallvec![Span { count: 1, ..Span::default() }; axes.len()],
            jammed: (0..axes.len()).find(|&at| Some(at) != nest.vector && axes[at].step > 1),
            row_from: axes.iter().take_while(|axis| !axis.dim.in_row).count(),
            total_from: axes.iter().rposition(|axis| !axis.dim.is_serial).map_or(0, |at| at + 1),
            pass: 0,
            busiest: 0,
            totals: Vec::new(),
        };
        tile.analyse();
        if let Some((op, _)) = fused.region.reduction.filter(|_| tile.adds_in_memory()) {
            let (root, kept) = (fused.sites.len() - 1, |at: &usize| !axes[*at].dim.is_serial);
            let first =
                constant(code, fused.sites[root].dtype, identity(op, fused.sites[root].dtype));
            tile.across(&Vec::from_iter((0..axes.len()).filter(kept)), &mut |tile| {
                tile.each_jammed(&mut |tile, _| tile.store(root, first))
            });
        }
        tile.walk(0);
        if !nest.uncached.is_empty() {
            code.effect(Instruction::new(Op::Fence, &[]));
        }
    }

    fn adds_in_memory(&self) -> bool {
        self.nest.axes[..self.total_from]
            .iter()
            .any(|axis| axis.dim.is_serial && axis.dim.length > 1)
    }

    /// Whether a site is strided, and differs along a row.
    fn is_strided(&self, site: usize) -> bool {
        let mut row = self.nest.axes[self.row_from..].iter();
        self.line(site).stride.unsigned_abs() > 1 && row.any(|axis| axis.dim.strides[site] != 0)
    }

    fn analyse(&mut self) {
        let (region, mut loads) = (&self.fused.region, 0);
        let mut weights = Vec::with_capacity(region.terms.len());
        for term in &region.terms {
            let operands = || term.operands().iter().map(|&own| own as usize);
            let ready = operands().map(|own| self.facts[own].ready).max().unwrap_or(0);
            let own = match &term.kind {
                Kind::Apply { prim, .. } => weight(prim, term.dtype),
                Kind::Load { picks, .. } if picks.is_some() || self.is_strided(loads) => {
                    2 * MOST_REPEATED
                }
                _ => 0,
            };
            let all = operands().map(|own| weights[own]).fold(own, usize::saturating_add);
            weights.push(if term.per_row { 0 } else { all });
            let ready = ready + usize::from(matches!(term.kind, Kind::Fold { .. }));
            self.facts.push(Facts { site: loads, ready, ..Facts::default() });
            loads += usize::from(matches!(term.kind, Kind::Load { .. }));
        }
        // The first and the last pass that need each term.
        let passes = self.facts.iter().map(|facts| facts.ready).max().unwrap_or(0);
        let (mut needs, mut work) =
            (vec![(usize::MAX, 0); region.terms.len()], vec![0; passes + 1]);
        region.stores.iter().for_each(|store| needs[store.term as usize] = (passes, passes));
        for (at, term) in region.terms.iter().enumerate().rev() {
            let (first, mut last) = match term.kind {
                Kind::Fold { .. } => (self.facts[at].ready - 1, self.facts[at].ready - 1),
                _ if term.per_row => continue,
                _ => needs[at],
            };
            if let (Kind::Apply { prim, .. }, Some(work)) = (&term.kind, work.get_mut(first)) {
                *work += weight(prim, term.dtype);
            }
            if first < last && weights[at] > MOST_REPEATED {
                let lanes = self.nest.vector.filter(|&at| at < self.row_from);
                let lanes = lanes.map_or(1, |at| self.nest.axes[at].step);
                let row = self.nest.axes[self.row_from..].iter().map(|axis| axis.dim.length);
                let room = self.code.room(row.product::<usize>() * lanes * term.dtype.size());
                (self.facts[at].kept, last) = (Some((first, room)), first);
            }
            for need in term.operands().iter().map(|&own| own as usize) {
                needs[need] = (needs[need].0.min(first), needs[need].1.max(last));
            }
        }
        self.busiest = (0..=passes).max_by_key(|&pass| work[pass]).unwrap_or(0);
    }

    /// Goes along an axis of the tile.
    fn along(&mut self, at: usize, body: &mut dyn FnMut(&mut Self)) {
        let (code, axis, before) = (self.code, &self.nest.axes[at], self.spans[at]);
        let (length, step) = (axis.dim.length, axis.step);
        let overlap = self.nest.overlap.filter(|_| Some(at) == self.nest.vector);
        let mut visit = |tile: &mut Self, counter, start: usize, count: usize| {
            // Whole registers move faster than parts of them.
            let more = overlap.map(|lanes| count.next_multiple_of(lanes) - count);
            let more = more.filter(|&more| more <= start && count > 1).unwrap_or(0);
            tile.spans[at] = Span { counter, start: start - more, count: count + more };
            body(tile);
        };
        let whole = |length: usize| code.immediate((length - length % step) as i64);
        if axis.is_unrolled {
            (0..length)
                .step_by(step)
                .for_each(|start| visit(self, None, start, step.min(length - start)));
        } else if let Some((level, last)) = axis.short {
            let place = Address::new(self.memory.argument(offset_of!(Header, context)), 8 * level);
            let place = code.load(Op::LoadWord, place, Stamp::default());
            let final_place = code.immediate(self.nest.levels[level].length as i64 - 1);
            let end = code.either((Test::Equal, place, final_place), [whole(last), whole(length)]);
            code.unless((Test::Equal, end, NONE), Frequency::Once, || {
                code.count(end, step, |counter| visit(self, Some(counter), 0, step))
            });
            if last % step > 0 {
                code.unless((Test::NotEqual, place, final_place), Frequency::Once, || {
                    visit(self, None, last - last % step, last % step)
                });
            }
        } else {
            code.count(whole(length), step, |counter| visit(self, Some(counter), 0, step));
            if length % step > 0 {
                visit(self, None, length - length % step, length % step);
            }
        }
        self.spans[at] = before;
    }

    fn across(&mut self, axes: &[usize], body: &mut dyn FnMut(&mut Self)) {
        match axes.split_first() {
            Some((&first, rest)) => self.along(first, &mut |tile| tile.across(rest, body)),
            None => body(self),
        }
    }

    fn each_jammed(&mut self, body: &mut dyn FnMut(&mut Self, usize)) {
        let Some((at, span)) = self.jammed.map(|at| (at, self.spans[at])) else {
            return body(self, 0);
        };
        for offset in 0..span.count {
            self.spans[at].start = span.start + offset;
            body(self, offset);
        }
        self.spans[at] = span;
    }

    /// How many points of an axis go into totals that start at this depth.
    fn reach(&self, axis: Option<usize>, depth: usize) -> usize {
        axis.map_or(1, |at| if at < depth { self.spans[at].count } else { self.nest.axes[at].step })
    }

    fn total(&self, op: Reduce, term: u32, depth: usize) -> Total {
        let (dtype, lanes) =
            (self.fused.region.terms[term as usize].dtype, self.reach(self.nest.vector, depth));
        Total::new(self.code, self.isa, (op, dtype), (lanes, self.line_of(dtype, 0).is_wide))
    }

    fn walk(&mut self, depth: usize) {
        let (region, axes) = (&self.fused.region, self.nest.axes.len());
        if depth == self.row_from && region.rows != 0 {
            self.fold_rows();
        }
        let reduction = region.reduction.filter(|_| depth == self.total_from);
        if let Some((op, _)) = reduction {
            let totals = (0..self.reach(self.jammed, depth))
                .map(|_| self.total(op, region.root().term, depth));
            self.totals = totals.collect();
        }
        if depth < axes {
            self.along(depth, &mut |tile| tile.walk(depth + 1));
        } else {
            self.each_jammed(&mut |tile, offset| {
                tile.forget(false);
                tile.prefetch();
                tile.store_terms(false);
                if region.reduction.is_some() {
                    let (value, count) = (tile.value(region.root().term), tile.count());
                    tile.totals[offset].add(tile.code, value, count);
                }
            });
        }
        if reduction.is_some() {
            self.deposit();
        }
    }

    /// Stores the totals of the root.
    fn deposit(&mut self) {
        let (code, mut totals) = (self.code, std::mem::take(&mut self.totals));
        let is_serial = |at: Option<usize>| at.is_some_and(|at| self.nest.axes[at].dim.is_serial);
        let (is_shared, is_across) = (is_serial(self.jammed), is_serial(self.nest.vector));
        while is_shared && totals.len() > 1 {
            let mut others = totals.split_off(totals.len().div_ceil(2)).into_iter();
            totals.iter_mut().zip(&mut others).for_each(|(own, other)| own.merge(code, &other));
        }
        let root = self.fused.sites.len() - 1;
        self.each_jammed(&mut |tile, offset| {
            let Some(total) = totals.get(offset) else { return };
            let mut value = total.value(code, is_across);
            if tile.adds_in_memory() {
                tile.memory.touch(tile.fused.sites[root].entry);
                value = total.combine(code, tile.load(root), value);
            }
            tile.store(root, value);
        });
    }

    /// Computes all that there is one of for a row.
    fn fold_rows(&mut self) {
        let (terms, row) =
            (&self.fused.region.terms, Vec::from_iter(self.row_from..self.nest.axes.len()));
        self.forget(true);
        for pass in 0.. {
            self.pass = pass;
            self.forget(false);
            for at in (0..terms.len()).filter(|&at| terms[at].per_row) {
                if self.facts[at].ready == pass {
                    self.value(at as u32);
                }
            }
            let fold = |at: usize| match terms[at].kind {
                Kind::Fold { op, operand, .. } if self.facts[at].ready == pass + 1 => {
                    Some((at, operand, self.total(op, operand, self.row_from)))
                }
                _ => None,
            };
            let mut folds: Vec<_> = (0..terms.len()).filter_map(fold).collect();
            if folds.is_empty() {
                break;
            }
            self.across(&row, &mut |tile| {
                tile.forget(false);
                tile.prefetch();
                for (_, operand, total) in &mut folds {
                    total.add(tile.code, tile.value(*operand), tile.count());
                }
            });
            let is_across = self.nest.vector.is_some_and(|at| at >= self.row_from);
            for (at, _, total) in folds {
                self.facts[at].value = Some(total.value(self.code, is_across));
            }
        }
        self.store_terms(true);
    }

    /// Asks for a later part of each stream, so that memory and arithmetic work at the same time.
    fn prefetch(&self) {
        let row: usize =
            self.nest.axes[self.row_from..].iter().map(|axis| axis.dim.length).product();
        for &site in self.nest.streams.iter().filter(|_| self.pass == self.busiest) {
            let size = self.fused.sites[site].dtype.size();
            let ahead = self
                .memory
                .address(&self.position(site), size)
                .moved(AHEAD_BYTES.max(row * size) as isize);
            for line in (0..self.count() * size).step_by(64) {
                self.code.store(Op::Prefetch, ahead.moved(line as isize), NONE);
            }
        }
    }

    fn forget(&mut self, per_row: bool) {
        let all = self.facts.iter_mut().zip(&self.fused.region.terms);
        all.filter(|(_, term)| per_row || !term.per_row).for_each(|(facts, _)| facts.value = None);
    }

    fn store_terms(&mut self, per_row: bool) {
        let region = &self.fused.region;
        let plain = &region.stores[..region.stores.len() - usize::from(region.reduction.is_some())];
        let is_due =
            |(store, _): &(&Store, usize)| region.terms[store.term as usize].per_row == per_row;
        let due = plain.iter().zip(self.fused.loads()..).filter(is_due);
        // Everything is read first, since a store may take the memory of a load.
        if !per_row && let Some(root) = region.reduction.map(|_| region.root()) {
            self.value(root.term);
        }
        due.clone().for_each(|(store, _)| _ = self.value(store.term));
        for (store, site) in due {
            let mut value = self.value(store.term);
            if self.fused.adds {
                self.memory.touch(self.fused.sites[site].entry);
                value = self.apply(
                    &Prim::Binary(Binary::Add),
                    store.term,
                    &[self.load(site), value],
                    0,
                );
            }
            self.store(site, value);
        }
    }

    /// The lanes of this turn.
    fn count(&self) -> usize {
        self.nest.vector.map_or(1, |at| self.spans[at].count)
    }

    fn line_of(&self, dtype: DType, stride: isize) -> Line {
        let is_wide = dtype.size() == 8 || (dtype == DType::Bool && self.nest.is_wide);
        Line { dtype, count: if stride == 0 { 1 } else { self.count() }, stride, is_wide }
    }

    fn line(&self, site: usize) -> Line {
        let stride = self.nest.vector.map_or(0, |at| self.nest.axes[at].dim.strides[site]);
        self.line_of(self.fused.sites[site].dtype, stride)
    }

    fn moved(&self, mut position: Position, stride: impl Fn(usize) -> isize) -> Position {
        for (at, span) in self.spans.iter().enumerate().filter(|(at, _)| stride(*at) != 0) {
            position.offset += span.start as isize * stride(at);
            position.moves.extend(span.counter.map(|counter| (counter, stride(at))));
        }
        position
    }

    fn position(&self, site: usize) -> Position {
        let own = &self.fused.sites[site];
        self.moved(Position::new(own.entry, own.layout.offset), |at| {
            self.nest.axes[at].dim.strides[site]
        })
    }

    fn load(&self, site: usize) -> Bundle {
        self.memory.load(&self.position(site), self.line(site))
    }

    fn store(&mut self, site: usize, value: Bundle) {
        let (code, position, line) = (self.code, self.position(site), self.line(site));
        let size = line.dtype.size();
        let is_whole = |at: usize| {
            [self.spans[at].start, line.count].iter().all(|own| own * size % LINE_BYTES == 0)
        };
        if !self.nest.uncached.contains(&site) || !self.nest.vector.is_some_and(is_whole) {
            return self.memory.store(&position, line, value);
        }
        let first = self.memory.address(&position, size);
        for at in 0..line.count * size / code.bytes {
            code.store(Op::Stream, first.moved((at * code.bytes) as isize), value.part(at));
        }
    }

    /// Where a term is kept between passes. The vectors' axis is innermost there.
    fn in_scratch(&self, term: usize, room: usize) -> (Address, Line) {
        let (axes, vector) = (&self.nest.axes, self.nest.vector);
        let lanes = vector
            .map_or(1, |at| if at < self.row_from { axes[at].step } else { axes[at].dim.length });
        let stride = |at: usize| match at {
            _ if at < self.row_from => 0,
            _ if Some(at) == vector => 1,
            _ => {
                let inner = (at + 1..axes.len()).filter(|&own| Some(own) != vector);
                inner.fold(lanes, |stride, own| stride * axes[own].dim.length) as isize
            }
        };
        let line = self.line_of(self.fused.region.terms[term].dtype, 1);
        let position = self.moved(Position::default(), stride);
        (self.memory.moved(Address::new(SCRATCH, room), &position, line.dtype.size()), line)
    }

    /// The recursion is no deeper than a region is large.
    fn value(&mut self, term: u32) -> Bundle {
        let (at, code) = (term as usize, self.code);
        let Facts { site, kept, value, .. } = self.facts[at];
        if let Some(known) = value {
            return known;
        }
        let place = kept.map(|(pass, room)| (pass, self.in_scratch(at, room)));
        let value = match (&self.fused.region.terms[at].kind, place) {
            (_, Some((pass, (address, line)))) if pass < self.pass => {
                code.load_line(address, line, code.stamp())
            }
            (Kind::Load { picks: None, .. }, _) => self.load(site),
            (Kind::Load { picks: Some(picks), .. }, _) => {
                let indices: SmallVec<[Bundle; 2]> =
                    picks.terms.iter().map(|&own| self.value(own)).collect();
                let line = self.line(site);
                let first = self.memory.address(&self.position(site), line.dtype.size());
                let terms = &self.fused.region.terms;
                let are_computed =
                    picks.terms.iter().all(|&own| !terms[own as usize].operands().is_empty());
                code.gather((first, line), (picks, &indices, are_computed), self.exits)
            }
            (Kind::Apply { prim, operands, origin }, _) => {
                // What is only loaded comes last, and so holds no register while the rest is computed.
                let terms = &self.fused.region.terms;
                for &own in
                    operands.iter().filter(|&&own| !terms[own as usize].operands().is_empty())
                {
                    self.value(own);
                }
                let values: SmallVec<[Bundle; 3]> =
                    operands.iter().map(|&own| self.value(own)).collect();
                self.apply(prim, operands[operands.len() - 1], &values, *origin)
            }
            (Kind::Fold { .. }, _) => unreachable!("a fold comes in the pass before its users"),
        };
        if let Some((_, (address, line))) = place.filter(|place| place.0 == self.pass) {
            code.store_line(address, line, value);
        }
        *self.facts[at].value.insert(value)
    }

    /// `like` is a term with the dtype of the last operand.
    fn apply(&mut self, prim: &Prim, like: u32, operands: &[Bundle], node: u32) -> Bundle {
        let (code, dtype) = (self.code, self.fused.region.terms[like as usize].dtype);
        let operation = Operation { code, isa: self.isa, prim, dtype, operands };
        if let Some(what) = prim.forbids(dtype) {
            let any = code.any(operation.forbidden(what));
            Exit::Forbidden(Failure { node, what }).when(
                code,
                self.exits,
                Test::NotEqual,
                [any, NONE, NONE],
            );
        }
        operation.emit()
    }
}
