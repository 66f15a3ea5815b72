//! Kernels that go along an axis in order: `argmax`, `cumsum`, `sort` and `nonzero`.
//!
//! In each, `out` has room for the contiguous result, apart from the operand.

use crate::array::{DType, Element, Layout, Number, View, reserved, with_element};
use crate::diagnostic::Result;
use crate::graph::Reduce;

/// Calls `visit` with the elements of each line along `axis`, the line's number, and the
/// position and stride that the same line has in a contiguous array of this shape.
fn lines<T: Element>(view: View, axis: usize, mut visit: impl FnMut(Line<T>, usize, usize, usize)) {
    assert_eq!(view.dtype, T::DTYPE);
    let layout = view.layout();
    let others: Layout = layout.pick((0..layout.rank()).filter(|&other| other != axis)).coalesced();
    let (length, inner) = (layout.shape[axis], layout.shape[axis + 1..].iter().product::<usize>());
    let mut number = 0;
    others.offsets(|offset| {
        let line = Line {
            next: view.base().cast::<T>().wrapping_offset(offset),
            stride: layout.strides[axis],
            left: length,
        };
        visit(line, number, number / inner * length * inner + number % inner, inner);
        number += 1;
    });
}

struct Line<T> {
    next: *const T,
    stride: isize,
    left: usize,
}

impl<T: Copy> Iterator for Line<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.left = self.left.checked_sub(1)?;
        // SAFETY: only `lines` makes a line, from an axis of a view that outlives it.
        let element = unsafe { self.next.read() };
        self.next = self.next.wrapping_offset(self.stride);
        Some(element)
    }
}

#[inline]
fn is_nan<T: PartialOrd>(x: &T) -> bool {
    x.partial_cmp(x).is_none()
}

pub unsafe fn locate(view: View, axis: usize, largest: bool, out: *mut i64) {
    with_element!(view.dtype, T => lines::<T>(view, axis, |line, number, _, _| {
        let mut best = (0, T::default());
        for (at, x) in line.enumerate() {
            if is_nan(&x) {
                best.0 = at;
                break;
            }
            if at == 0 || if largest { x.gt(&best.1) } else { x.lt(&best.1) } {
                best = (at, x);
            }
        }
        // SAFETY: the result has an element for each line.
        unsafe { out.add(number).write(best.0 as i64) }
    }));
}

pub unsafe fn accumulate(view: View, axis: usize, op: Reduce, out: *mut u8) {
    // An `f64` sum or product of two `f32`s, rounded, is the `f32` one.
    let step = |a: Number, b: Number| match (a, b, op) {
        (Number::Float(a), Number::Float(b), Reduce::Prod) => Number::Float(a * b),
        (Number::Float(a), Number::Float(b), _) => Number::Float(a + b),
        (_, _, Reduce::Prod) => Number::Int(a.to::<i64>().wrapping_mul(b.to())),
        _ => Number::Int(a.to::<i64>().wrapping_add(b.to())),
    };
    with_element!(view.dtype, T => lines::<T>(view, axis, |line, _, first, stride| {
        let mut total = T::default();
        for (at, x) in line.enumerate() {
            total = if at == 0 { x } else { step(total.number(), x.number()).to() };
            // SAFETY: the result has the operand's shape, so this is one of its positions.
            unsafe { out.cast::<T>().add(first + at * stride).write(total) }
        }
    }));
}

pub unsafe fn sort(view: View, axis: usize, indices: bool, out: *mut u8) -> Result<()> {
    // Sorting 64-bit keys serves every dtype, and the position that follows makes it stable.
    let mut keyed: Vec<(u64, usize)> =
        reserved(if view.layout().size() == 0 { 0 } else { view.shape()[axis] })?;
    with_element!(view.dtype, T => lines::<T>(view, axis, |line, _, first, stride| {
        let (start, step) = (line.next, line.stride);
        keyed.clear();
        keyed.extend(line.map(|x| sort_key(x.number())).zip(0..));
        keyed.sort_unstable();
        for (at, &(_, from)) in keyed.iter().enumerate() {
            // SAFETY: `from` is a position in the line, and the result has the operand's shape.
            unsafe {
                match indices {
                    true => out.cast::<i64>().add(first + at * stride).write(from as i64),
                    false => out.cast::<T>().add(first + at * stride).write(start.offset(from as isize * step).read()),
                }
            }
        }
    }));
    Ok(())
}

/// Orders as the numbers do, with both zeros equal and NaN last.
#[inline]
pub fn sort_key(number: Number) -> u64 {
    match number {
        Number::Float(x) if x.is_nan() => u64::MAX,
        Number::Float(x) if x < 0.0 => !x.to_bits(),
        Number::Float(x) => x.to_bits() | 1 << 63,
        other => other.to::<i64>() as u64 ^ 1 << 63,
    }
}

/// The positions of the true elements of a vector. Any of the `count` that it lacks are 0.
pub unsafe fn nonzero(view: View, count: usize, out: *mut i64) {
    debug_assert_eq!(view.dtype, DType::Bool);
    lines::<bool>(view, 0, |line, _, _, _| {
        let found = line.zip(0..).filter_map(|(is_true, at)| is_true.then_some(at));
        // SAFETY: the result has `count` elements.
        found
            .chain(std::iter::repeat(0))
            .take(count)
            .enumerate()
            .for_each(|(i, at)| unsafe { out.add(i).write(at) });
    });
}
