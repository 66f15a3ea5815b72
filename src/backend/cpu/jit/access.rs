//! Moving elements between memory and lanes, at any stride. No byte is touched outside the span
//! from the first element to the last, and only the elements' own are written.
//!
//! In a lane, a `u8` or the bits of a half float have zeros above them.

use std::ops::Range;

use smallvec::SmallVec;

use super::builder::{Address, Builder, Stamp};
use super::bundle::Bundle;
use super::ir::{Alu, Conversion, NONE, Op, Value};
use crate::array::DType;

/// Some elements that are to be, or have been, a bundle.
#[derive(Clone, Copy)]
pub struct Line {
    pub dtype: DType,
    pub count: usize,
    /// In elements.
    pub stride: isize,
    /// Booleans may take either width.
    pub is_wide: bool,
}

/// Where an element is in a register. One without a lane is in all of them.
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub value: Value,
    pub lane: Option<u8>,
    pub is_wide: bool,
}

impl Source {
    pub fn of(code: &Builder, bundle: &Bundle, at: usize) -> Self {
        let lanes = code.lanes(bundle.is_wide);
        let lane = (bundle.count > 1).then_some((at % lanes) as u8);
        Self { value: bundle.part(at / lanes), lane, is_wide: bundle.is_wide }
    }
}

impl Builder {
    /// A register with these first lanes. One source alone fills it. Only a mask changes its width.
    pub fn shuffle(&self, sources: &[Source], is_wide: bool) -> Value {
        let (mut result, shift) = (NONE, usize::from(is_wide));
        for (first, source) in sources.iter().enumerate() {
            let is_own =
                |lane: usize| sources.get(lane).is_some_and(|own| own.value == source.value);
            if (0..first).any(is_own) {
                continue;
            }
            let pick = |word: usize| {
                let lane = if sources.len() == 1 { 0 } else { word >> shift };
                let own = sources.get(lane).filter(|_| is_own(lane));
                match own.and_then(|own| Some((usize::from(own.lane?), own.is_wide))) {
                    Some((lane, true)) => 2 * lane + word % 2,
                    Some((lane, false)) => lane,
                    None => word,
                }
            };
            let own = match source.value {
                NONE => self.constant(|_| 0),
                value if (0..self.lanes(false)).all(|word| pick(word) == word) => value,
                value => self.permute(value, false, pick),
            };
            result = match result {
                NONE => own,
                _ => {
                    self.apply(Op::Select, false, &[self.lanes_where(is_wide, is_own), own, result])
                }
            };
        }
        result
    }

    pub fn load_line(&self, address: Address, line: Line, stamp: Stamp) -> Bundle {
        let Line { dtype, stride, is_wide, .. } = line;
        let (size, count) = (dtype.size(), if stride == 0 { 1 } else { line.count });
        let place = |element: isize| address.moved(element * size as isize);
        let (lanes, step) = (self.lanes(is_wide), stride.unsigned_abs());
        let is_run = stride == 1 && count > 1;
        if !is_run && (size < 4 || count <= 2 || 2 * step >= lanes) {
            return self
                .load_lanes(Line { count, ..line }, stamp, |at| place(at as isize * stride));
        }
        let bundle = self.bundle((count, is_wide), |at, count| {
            let first = (at * lanes) as isize * stride;
            if is_run {
                let run = self.load(Op::Load((count * size) as u8), place(first), stamp);
                let unpack = Conversion::Unpack(size as u8);
                return if size < 4 { self.convert(unpack, is_wide, run) } else { run };
            }
            // A register's worth of memory is read at once, since it holds several of the elements.
            let span = (count - 1) * step + 1;
            let (window, lowest) =
                (lanes.min(span), first.min(first + (count as isize - 1) * stride));
            let (each, op) = (window.div_ceil(step), Op::Load((window * size) as u8));
            let source = |lane: usize| {
                let rank = if stride < 0 { count - 1 - lane } else { lane };
                let start = (rank / each * each * step).min(span - window);
                let value = self.load(op, place(lowest + start as isize), stamp);
                Source { value, lane: Some((rank * step - start) as u8), is_wide }
            };
            self.shuffle(&(0..count).map(source).collect::<SmallVec<[_; 16]>>(), is_wide)
        });
        if dtype == DType::Bool { self.with(Alu::IntGreater, bundle, 0) } else { bundle }
    }

    /// Reads each lane from its own address. They are blended by halves, which needs few masks.
    pub fn load_lanes(&self, line: Line, stamp: Stamp, place: impl Fn(usize) -> Address) -> Bundle {
        let (size, is_wide) = (line.dtype.size(), line.is_wide);
        let bundle = self.bundle((line.count, is_wide), |at, count| {
            let read = |lane: usize| {
                self.load(Op::Broadcast(size as u8), place(at * self.lanes(is_wide) + lane), stamp)
            };
            self.blend(0..count, is_wide, &read)
        });
        match line.dtype {
            DType::Bool => self.with(Alu::IntGreater, bundle, 0),
            _ if size < 4 => self.with(Alu::And, bundle, (1 << (8 * size)) - 1),
            _ => bundle,
        }
    }

    fn blend(&self, lanes: Range<usize>, is_wide: bool, read: &dyn Fn(usize) -> Value) -> Value {
        let half = lanes.len().next_power_of_two() / 2;
        if half == 0 {
            return read(lanes.start);
        }
        let [low, high] = [lanes.start..lanes.start + half, lanes.start + half..lanes.end]
            .map(|part| self.blend(part, is_wide, read));
        self.apply(
            Op::Select,
            false,
            &[self.lanes_where(is_wide, |own| own & half != 0), high, low],
        )
    }

    pub fn store_line(&self, address: Address, line: Line, mut bundle: Bundle) {
        let (size, is_wide) = (line.dtype.size(), bundle.is_wide);
        if line.dtype == DType::Bool {
            bundle = self.with(Alu::And, bundle, 1);
        }
        let place = |at: usize| address.moved(at as isize * line.stride * size as isize);
        if line.stride != 1 || line.count == 1 {
            for at in 0..line.count {
                let value = match Source::of(self, &bundle, at) {
                    Source { value, lane: Some(lane @ 1..), .. } => {
                        // Within a group of 16 bytes a lane moves quickly.
                        let (lane, group) = (usize::from(lane), if is_wide { 2 } else { 4 });
                        let [far, near] = [lane / group * group, lane % group];
                        let moved = |value, by: usize| match by {
                            0 => value,
                            _ => self.permute(value, is_wide, |own| own ^ by),
                        };
                        moved(moved(value, far), near)
                    }
                    source => source.value,
                };
                self.store(Op::Store(size as u8), place(at), value);
            }
            return;
        }
        self.bundle((line.count, is_wide), |at, count| {
            let mut value = bundle.part(at);
            if size < 4 {
                value = self.convert(Conversion::Pack(size as u8), is_wide, value);
            }
            self.store(Op::Store((count * size) as u8), place(at * self.lanes(is_wide)), value);
            value
        });
    }
}
