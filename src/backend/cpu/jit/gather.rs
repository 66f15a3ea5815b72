//! Loads whose place depends on indices in registers, each of which is checked first.

use super::access::Line;
use super::builder::{Address, Builder};
use super::bundle::Bundle;
use super::failure::Exit;
use super::ir::{Alu, Frequency, NONE, Op, SCRATCH, Test, Value};
use crate::array::DType;
use crate::compile::fusion::Picks;

impl Builder {
    /// The line at `first`, with each lane moved by its indices. Those that `are_computed` often
    /// follow each other, as in a shift, and are then read at once.
    pub fn gather(
        &self,
        (first, line): (Address, Line),
        (picks, indices, are_computed): (&Picks, &[Bundle], bool),
        exits: &mut Vec<Exit>,
    ) -> Bundle {
        let size = line.dtype.size();
        // Where the elements are a whole number of steps from here, for all lanes or for each.
        let mut base = match first.index {
            (NONE, _) => first.base,
            (index, scale) => self.add_words(first.base, self.times(index, scale.into())),
        };
        let mut steps: Option<Bundle> = None;
        for (&axis, &given) in picks.axes.iter().zip(indices) {
            let (exit, length) = (Exit::Index(axis, picks.origin), axis.length as u64);
            let wrap = self.with(Alu::And, self.is_negative(given), length);
            let at = self.pair(Alu::IntAdd, given, wrap);
            if given.count == 1 {
                let [at, given] = [at, given].map(|own| self.to_word(own.parts[0]));
                exit.when(self, exits, Test::NotBelow, [at, self.immediate(length as i64), given]);
                base = self.add_words(base, self.times(at, axis.stride * size as isize));
                continue;
            }
            let left = self.pair(Alu::IntSubtract, self.splat(length - 1, true), at);
            let is_outside = self.any(self.is_negative(self.pair(Alu::Or, at, left)));
            self.unless((Test::Equal, is_outside, NONE), Frequency::Rare, || {
                self.blame(given, length as i64, exit, exits)
            });
            let stride = self.splat(axis.stride as u64, true);
            let own = match (u32::try_from(axis.stride), u32::try_from(length)) {
                (Ok(1), _) => at,
                (Ok(_), Ok(_)) => self.pair(Alu::IntMultiply, at, stride),
                _ => self.whole_product(at, stride),
            };
            steps = Some(steps.map_or(own, |steps| self.pair(Alu::IntAdd, steps, own)));
        }
        // A new stamp keeps a load behind its check.
        let (first, stamp) = (Address { base, index: (NONE, 1), ..first }, self.stamp());
        let Some(steps) = steps else { return self.load_line(first, line, stamp) };
        let whole = Line { count: steps.count, ..line };
        let by_lanes = || {
            let words = self.spilled(steps);
            self.load_lanes(whole, stamp, |lane| {
                let step = self.load(Op::LoadWord, words.moved(8 * lane as isize), stamp);
                let own = first.moved(lane as isize * line.stride * size as isize);
                Address { index: (step, size as u8), ..own }
            })
        };
        if !are_computed || line.stride != 0 || steps.count < self.lanes(true) {
            return by_lanes();
        }
        let zero = self.splat(0, line.is_wide);
        let read = self.variables(Bundle { count: steps.count, ..zero });
        let is_broken = self.any(self.breaks(steps));
        self.unless((Test::NotEqual, is_broken, NONE), Frequency::Side, || {
            let start = Address { index: (self.to_word(steps.parts[0]), size as u8), ..first };
            self.assign(read, self.load_line(start, Line { stride: 1, ..whole }, stamp))
        });
        self.unless((Test::Equal, is_broken, NONE), Frequency::Side, || {
            self.assign(read, by_lanes())
        });
        self.read(read)
    }

    /// The lanes whose integer is not the first one plus the lane's number.
    fn breaks(&self, integers: Bundle) -> Bundle {
        let lanes = self.lanes(true);
        let numbers = self.bundle((integers.count, true), |at, _| {
            self.constant(|word| if word % 2 == 0 { (at * lanes + word / 2) as u32 } else { 0 })
        });
        let first = Bundle::scalar(self.permute(integers.parts[0], true, |_| 0), true);
        self.not(self.pair(Alu::IntEqual, self.pair(Alu::IntSubtract, integers, numbers), first))
    }

    /// Puts integers where they can be read as words.
    fn spilled(&self, integers: Bundle) -> Address {
        let count = integers.count.next_multiple_of(self.lanes(true));
        let place = Address::new(SCRATCH, self.room(8 * count));
        self.store_line(
            place,
            Line { dtype: DType::I64, count, stride: 1, is_wide: true },
            integers,
        );
        place
    }

    /// Takes an exit for the first index that is outside an axis.
    fn blame(&self, indices: Bundle, length: i64, exit: Exit, exits: &mut Vec<Exit>) {
        let words = self.spilled(indices);
        self.count(self.immediate(indices.count as i64), 1, |lane: Value| {
            let own = self.load(Op::LoadWord, Address { index: (lane, 8), ..words }, self.stamp());
            let raised = self.add_words(own, self.immediate(length));
            exit.when(self, exits, Test::NotBelow, [raised, self.immediate(2 * length), own]);
        });
    }
}
