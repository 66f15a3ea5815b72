//! A plain `sort`, and `nonzero`.
//!
//! In each, `out` has room for the contiguous result, apart from the operand.

use super::aside::aside;
use crate::array::{DType, Element, Number, View, reserved, with_element};
use crate::diagnostic::{Interrupt, Result};

/// From this length on, a sort is waited for on another thread.
const LONG_SORT: usize = 1 << 20;

/// Calls `visit` with the elements of each line along `axis`, and the
/// position and stride that the same line has in a contiguous array of this shape.
fn lines<T: Element>(
    view: View,
    axis: usize,
    interrupt: &Interrupt,
    mut visit: impl FnMut(Line<T>, usize, usize) -> Result<()>,
) -> Result<()> {
    assert_eq!(view.dtype, T::DTYPE);
    let layout = view.layout();
    let others = layout.without(axis).coalesced();
    let (length, inner) = (layout.shape[axis], layout.shape[axis + 1..].iter().product::<usize>());
    for number in 0..others.size() {
        interrupt.check()?;
        let start = view.base().cast::<T>().wrapping_offset(others.offset_of(number));
        let line = Line { start, stride: layout.strides[axis], length, interrupt };
        visit(line, number / inner * length * inner + number % inner, inner)?;
    }
    Ok(())
}

struct Line<'a, T> {
    start: *const T,
    stride: isize,
    length: usize,
    interrupt: &'a Interrupt,
}

impl<T: Copy> Line<'_, T> {
    /// # Safety
    /// `at` is below the length.
    #[inline]
    unsafe fn get(&self, at: usize) -> T {
        // SAFETY: only `lines` makes a line, from an axis of a view that outlives it.
        unsafe { self.start.offset(at as isize * self.stride).read() }
    }

    /// Visits each position and its element, in order.
    #[inline]
    fn each(&self, mut visit: impl FnMut(usize, T)) -> Result<()> {
        self.interrupt.in_stretches(self.length, |part| {
            // SAFETY: the positions are below the length.
            part.for_each(|at| visit(at, unsafe { self.get(at) }))
        })
    }
}

pub unsafe fn sort(
    view: View,
    axis: usize,
    indices: bool,
    out: *mut u8,
    interrupt: &Interrupt,
) -> Result<()> {
    // Sorting 64-bit keys serves every dtype, and the position that follows makes it stable.
    let mut keyed: Vec<(u64, usize)> =
        reserved(if view.layout().size() == 0 { 0 } else { view.shape()[axis] })?;
    with_element!(view.dtype, T => lines::<T>(view, axis, interrupt, |line, first, stride| {
        keyed.clear();
        line.each(|at, x| keyed.push((sort_key(x.number()), at)))?;
        keyed = sorted(std::mem::take(&mut keyed), interrupt)?;
        interrupt.in_stretches(keyed.len(), |part| part.for_each(|at| {
            let (from, to) = (keyed[at].1, first + at * stride);
            // SAFETY: `from` is a position in the line, and the result has the operand's shape.
            unsafe {
                match indices {
                    true => out.cast::<i64>().add(to).write(from as i64),
                    false => out.cast::<T>().add(to).write(line.get(from)),
                }
            }
        }))
    }))
}

fn sorted(mut keyed: Vec<(u64, usize)>, interrupt: &Interrupt) -> Result<Vec<(u64, usize)>> {
    let is_long = keyed.len() >= LONG_SORT;
    let work = move || {
        keyed.sort_unstable();
        keyed
    };
    if is_long { aside(interrupt, work) } else { Ok(work()) }
}

/// Orders as the numbers do, with both zeros equal and NaN last. A narrow float's ends in zeros.
#[inline]
pub fn sort_key(number: Number) -> u64 {
    let signed = match number {
        Number::Float(x) if x.is_nan() => 0x7ff8 << 48,
        Number::Float(x) => {
            // A branch on the sign could not be predicted.
            let (size, sign) = (x.abs().to_bits() as i64, x.to_bits() as i64 >> 63);
            (size ^ sign) - sign
        }
        other => other.to::<i64>(),
    };
    signed as u64 ^ 1 << 63
}

/// The positions of the true elements of a vector. Any of the `count` that it lacks are 0.
pub unsafe fn nonzero(
    view: View,
    count: usize,
    out: *mut i64,
    interrupt: &Interrupt,
) -> Result<()> {
    debug_assert_eq!(view.dtype, DType::Bool);
    let mut found = 0;
    lines::<bool>(view, 0, interrupt, |line, _, _| {
        line.each(|at, is_true| {
            if is_true && found < count {
                // SAFETY: the result has `count` elements.
                unsafe { out.add(found).write(at as i64) };
                found += 1;
            }
        })
    })?;
    // SAFETY: these are the rest of them.
    unsafe { out.add(found).write_bytes(0, count - found) };
    Ok(())
}
