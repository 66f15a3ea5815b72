//! Many lanes as a few registers. Each operation is written for all of them in turn, so the
//! processor always has independent work in flight.

use super::builder::Builder;
use super::ir::{Alu, Conversion, Kind, MOST_PARTS, NONE, Op, Value};

#[derive(Clone, Copy)]
pub struct Bundle {
    pub parts: [Value; MOST_PARTS],
    /// Its lanes, after which the last register may hold anything. With one, all lanes are equal.
    pub count: usize,
    pub is_wide: bool,
}

impl Bundle {
    pub fn scalar(value: Value, is_wide: bool) -> Self {
        Self { parts: [value; MOST_PARTS], count: 1, is_wide }
    }

    pub fn part(&self, at: usize) -> Value {
        self.parts[if self.count == 1 { 0 } else { at }]
    }
}

impl Builder {
    /// Those of a register.
    pub fn lanes(&self, is_wide: bool) -> usize {
        self.bytes / if is_wide { 8 } else { 4 }
    }

    /// `part` gets the number of a register, and how many lanes that has.
    pub fn bundle(
        &self,
        (count, is_wide): (usize, bool),
        mut part: impl FnMut(usize, usize) -> Value,
    ) -> Bundle {
        let (lanes, mut parts) = (self.lanes(is_wide), [NONE; MOST_PARTS]);
        for (at, first) in (0..count).step_by(lanes).enumerate() {
            parts[at] = part(at, lanes.min(count - first));
        }
        Bundle { parts, count, is_wide }
    }

    pub fn splat(&self, bits: u64, is_wide: bool) -> Bundle {
        let word = |at: usize| (bits >> if is_wide { at % 2 * 32 } else { 0 }) as u32;
        Bundle::scalar(self.constant(word), is_wide)
    }

    /// The mask of the lanes for which something holds.
    pub fn lanes_where(&self, is_wide: bool, holds: impl Fn(usize) -> bool) -> Value {
        self.constant(|at| if holds(at >> usize::from(is_wide)) { u32::MAX } else { 0 })
    }

    /// An operation on each lane. Its width is that of the last operand.
    pub fn each<const N: usize>(&self, op: Op, mut operands: [Bundle; N]) -> Bundle {
        let count = operands.iter().map(|own| own.count).fold(1, usize::max);
        let is_wide = operands[N - 1].is_wide;
        for own in operands.iter_mut().filter(|own| own.count == 1) {
            if count > 2 * self.lanes(is_wide)
                && matches!(self.kind(own.parts[0]), Kind::Constant(_))
            {
                own.parts[0] = self.near(own.parts[0]);
            }
        }
        self.bundle((count, is_wide), |at, _| {
            self.apply(op, is_wide, &operands.each_ref().map(|own| own.part(at)))
        })
    }

    pub fn pair(&self, op: Alu, a: Bundle, b: Bundle) -> Bundle {
        self.each(Op::Alu(op), [a, b])
    }

    /// With a constant as the second operand.
    pub fn with(&self, op: Alu, a: Bundle, bits: u64) -> Bundle {
        self.pair(op, a, self.splat(bits, a.is_wide))
    }

    /// `Most` or `Least`, which by themselves pass on a NaN only if it is the second operand.
    pub fn extreme(&self, op: Alu, a: Bundle, b: Bundle) -> Bundle {
        if self.bytes == 64 {
            return self.each(Op::UnlessNan(op), [a, b]);
        }
        // A true mask is a NaN too.
        self.pair(Alu::Or, self.pair(op, a, b), self.pair(Alu::Unordered, a, a))
    }

    pub fn not(&self, a: Bundle) -> Bundle {
        self.with(Alu::Xor, a, u64::MAX)
    }

    pub fn is_negative(&self, a: Bundle) -> Bundle {
        self.pair(Alu::IntGreater, self.splat(0, a.is_wide), a)
    }

    pub fn whole_product(&self, a: Bundle, b: Bundle) -> Bundle {
        let product = |a, b| self.pair(Alu::IntMultiply, a, b);
        if !a.is_wide {
            return product(a, b);
        }
        let high = |own| self.with(Alu::ShiftRight, own, 32);
        let across = self.pair(Alu::IntAdd, product(high(a), b), product(a, high(b)));
        self.pair(Alu::IntAdd, product(a, b), self.with(Alu::ShiftLeft, across, 32))
    }

    pub fn select(&self, mask: Bundle, yes: Bundle, no: Bundle) -> Bundle {
        let (mask, zero) = (self.mask_as(mask, no.is_wide), self.constant(|_| 0));
        match (yes.parts[0] == zero && yes.count == 1, no.parts[0] == zero && no.count == 1) {
            (true, _) => self.pair(Alu::AndNot, mask, no),
            (_, true) => self.pair(Alu::And, mask, yes),
            _ => self.each(Op::Select, [mask, yes, no]),
        }
    }

    pub fn convert(&self, conversion: Conversion, is_wide: bool, value: Value) -> Value {
        self.apply(Op::Convert(conversion), is_wide, &[value])
    }

    pub fn widen(&self, conversion: Conversion, a: Bundle) -> Bundle {
        self.bundle((a.count, true), |at, _| {
            let whole = a.parts[at / 2];
            let half =
                if at % 2 == 0 { whole } else { self.convert(Conversion::UpperHalf, false, whole) };
            self.convert(conversion, true, half)
        })
    }

    pub fn narrow(&self, conversion: Conversion, a: Bundle) -> Bundle {
        self.bundle((a.count, false), |at, lanes| {
            let half = |at: usize| self.convert(conversion, true, a.part(at));
            match a.count == 1 || lanes > self.lanes(true) {
                true => self.apply(Op::Join, false, &[half(2 * at), half(2 * at + 1)]),
                false => half(2 * at),
            }
        })
    }

    pub fn mask_as(&self, mask: Bundle, is_wide: bool) -> Bundle {
        match is_wide {
            _ if mask.count == 1 || mask.is_wide == is_wide => Bundle { is_wide, ..mask },
            true => self.widen(Conversion::I32ToI64, mask),
            false => self.narrow(Conversion::Pack(4), mask),
        }
    }

    /// A word that is zero unless the mask holds in some lane.
    pub fn any(&self, mask: Bundle) -> Value {
        let mut all = NONE;
        self.bundle((mask.count, mask.is_wide), |at, lanes| {
            let mut own = mask.parts[at];
            if mask.count > 1 && lanes < self.lanes(mask.is_wide) {
                let first = self.lanes_where(mask.is_wide, |lane| lane < lanes);
                own = self.alu(Alu::And, false, own, first);
            }
            all = if at == 0 { own } else { self.alu(Alu::Or, false, all, own) };
            all
        });
        self.apply(Op::Any, false, &[all])
    }

    /// `pick` gives the lane that each is to be.
    pub fn permute(&self, value: Value, is_wide: bool, pick: impl Fn(usize) -> usize) -> Value {
        let word = |at: usize| if is_wide { 2 * pick(at / 2) + at % 2 } else { pick(at) } as u32;
        self.apply(Op::Permute, false, &[value, self.constant(word)])
    }

    /// A variable for each register, which holds what the bundle does.
    pub fn variables(&self, first: Bundle) -> Bundle {
        self.bundle((first.count, first.is_wide), |at, _| self.variable(first.parts[at]))
    }

    pub fn read(&self, variables: Bundle) -> Bundle {
        self.bundle((variables.count, variables.is_wide), |at, _| self.get(variables.parts[at]))
    }

    pub fn assign(&self, variables: Bundle, value: Bundle) {
        let parts = variables.count.div_ceil(self.lanes(variables.is_wide));
        (0..parts).for_each(|at| self.set(variables.parts[at], value.part(at)));
    }
}
