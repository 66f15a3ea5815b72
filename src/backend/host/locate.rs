//! `argmax` and `argmin`. The first NaN wins, and otherwise the first of the best.

use std::hint::select_unpredictable as select;
use std::mem::MaybeUninit;
use std::slice::from_raw_parts;

use super::lines::{MOST, Strided, in_bundles};
use super::{Context, Shared};
use crate::array::{DType, Element, View, with_element};
use crate::backend::simd::{Baseline, Level, with_level};
use crate::diagnostic::{Interrupt, Result};
use crate::graph::Reduce;

/// A contiguous line is searched in pieces of this many elements, if it has at least `LEAST_LINE`.
const PIECE: usize = 512;
const LEAST_LINE: usize = 128;
/// So few lines would not fill the lanes, and are searched in pieces from this length on.
const LEAST_LONE_LINE: usize = 24;
/// Threads share a long line in stretches of this many elements.
const STRETCH: usize = 32 * PIECE;
/// Other lines are searched this many at a time, with one in each lane.
const LANES: usize = 8;
/// The positions that some lanes go through before the next lanes do.
const DEPTH: usize = 64;

/// # Safety
/// The axis is not empty, and `out` has room for the contiguous result, apart from the operand.
pub unsafe fn locate<const LARGEST: bool>(
    context: &Context,
    view: View,
    axis: usize,
    out: *mut i64,
) -> Result<()> {
    let (layout, isa) = (view.layout(), context.isa);
    let least =
        if layout.size() < LANES * layout.shape[axis] { LEAST_LONE_LINE } else { LEAST_LINE };
    let is_row = layout.shape[axis] >= least && layout.strides[axis] == 1;
    // SAFETY: `isa` vouches for the level, and each type is the view's.
    unsafe {
        match view.dtype {
            dtype if is_row && layout.is_contiguous() && !dtype.is_half() => {
                with_element!(dtype, T => in_rows::<T, LARGEST>(context, view, layout.shape[axis], out))
            }
            DType::F32 => {
                with_level!(isa, L => in_lanes::<L, f32, LARGEST>(context, view, axis, out))
            }
            DType::F64 => {
                with_level!(isa, L => in_lanes::<L, f64, LARGEST>(context, view, axis, out))
            }
            dtype => {
                with_element!(dtype, T => in_lanes::<Baseline, T, LARGEST>(context, view, axis, out))
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::eq_op, clippy::neg_cmp_op_on_partial_ord, reason = "this is how NaN is told")]
fn wins<T: PartialOrd, const LARGEST: bool>(x: T, best: T) -> bool {
    (if LARGEST { !(x <= best) } else { !(x >= best) }) & (best == best)
}

unsafe fn in_lanes<L: Level, T: Element, const LARGEST: bool>(
    context: &Context,
    view: View,
    axis: usize,
    out: *mut i64,
) -> Result<()> {
    let (length, interrupt) = (view.shape()[axis], context.interrupt);
    // SAFETY: a bundle is lines of the view, each with its element of the result.
    in_bundles::<T, i64>(context, (view, axis), (out, 1), &|count, from, to| unsafe {
        L::enter(
            #[inline(always)]
            move || {
                if count < LANES || u32::try_from(length).is_err() {
                    let alone =
                        |line| alone::<T, LARGEST>(length, from.starting_at(line), interrupt);
                    return (0..count).for_each(|line| to.at(line, 0).write(alone(line) as i64));
                }
                beside::<T, LARGEST>(count, length, from, to, interrupt)
            },
        )
    })
}

/// Searches the first line. After an interrupt the answer is wrong.
unsafe fn alone<T: Element, const LARGEST: bool>(
    length: usize,
    from: Strided<T>,
    interrupt: &Interrupt,
) -> usize {
    // SAFETY: the line has this many elements, and at least one.
    let element = |at: usize| unsafe { *from.at(0, at) };
    let mut best = (0, element(0));
    let _ = interrupt.in_stretches(length, |part| {
        best = part.fold(best, |best, at| {
            if wins::<T, LARGEST>(element(at), best.1) { (at, element(at)) } else { best }
        })
    });
    best.0
}

/// Searches from `LANES` to [`MOST`] lines. The last group of them may overlap the one before.
#[inline(always)]
unsafe fn beside<T: Element, const LARGEST: bool>(
    count: usize,
    length: usize,
    from: Strided<T>,
    to: Strided<i64>,
    interrupt: &Interrupt,
) {
    let mut states = [MaybeUninit::<([T; LANES], [u32; LANES])>::uninit(); MOST / LANES];
    for start in (0..length).step_by(DEPTH).take_while(|_| !interrupt.is_set()) {
        let end = length.min(start + DEPTH);
        for (group, state) in states[..count.div_ceil(LANES)].iter_mut().enumerate() {
            let first = (group * LANES).min(count - LANES);
            // SAFETY: the caller has these lines and a result for each. A state is
            // read only after an earlier round has written it.
            unsafe {
                let element = |at: usize, line: usize| *from.at(first + line, at);
                let (mut bests, mut places) = match start {
                    0 => (std::array::from_fn(|line| element(0, line)), [0; LANES]),
                    _ => state.assume_init(),
                };
                for at in start.max(1)..end {
                    for line in 0..LANES {
                        let is_better = wins::<T, LARGEST>(element(at, line), bests[line]);
                        bests[line] = select(is_better, element(at, line), bests[line]);
                        places[line] = select(is_better, at as u32, places[line]);
                    }
                }
                match end == length {
                    true => (0..LANES)
                        .for_each(|line| to.at(first + line, 0).write(places[line].into())),
                    false => _ = state.write((bests, places)),
                }
            }
        }
    }
}

/// Finds the best piece of each contiguous row with vectors, and then the element in it.
unsafe fn in_rows<T: Element, const LARGEST: bool>(
    context: &Context,
    view: View,
    length: usize,
    out: *mut i64,
) -> Result<()> {
    let (from, out) = (Shared::new(view.first()), Shared::new(out.cast()));
    let op = if LARGEST { Reduce::Max } else { Reduce::Min };
    let fold = context.isa.reduce_rows(op, view.dtype).expect("it has no half type");
    let best_of = |elements: &[T]| {
        let mut best = T::default();
        // SAFETY: the loop is for this type, and there is at least one element.
        unsafe { fold(1, elements.len(), (&raw mut best).cast(), elements.as_ptr().cast()) };
        best
    };
    let search = |line: &[T]| {
        let (mut start, mut best) = (0, line[0]);
        for (number, own) in line.chunks(PIECE).map(best_of).enumerate() {
            if wins::<T, LARGEST>(own, best) {
                (start, best) = (number * PIECE, own);
            }
        }
        let is_it = |x: &T| (*x == best) | x.partial_cmp(x).is_none();
        let lacks = |some: &&[T; 16]| !some.iter().fold(false, |any, x| any | is_it(x));
        start += 16 * line[start..].as_chunks().0.iter().take_while(lacks).count();
        start + line[start..].iter().position(is_it).unwrap_or(0)
    };
    // SAFETY: the view has each contiguous row.
    let line = |row: usize| unsafe { from_raw_parts(from.at::<T>(row * length), length) };
    // SAFETY: the result has an element for each row.
    let give = |row: usize, at: usize| unsafe { out.at::<i64>(row).write(at as i64) };
    let rows = view.layout().size() / length;
    if length < 4 * STRETCH {
        return context
            .share(rows, length / 4, &|rows, _| rows.for_each(|row| give(row, search(line(row)))));
    }
    for row in 0..rows {
        let stretch = |at: usize| &line(row)[at * STRETCH..length.min((at + 1) * STRETCH)];
        let mut bests = vec![T::default(); length.div_ceil(STRETCH)];
        let places = Shared::new(bests.as_mut_ptr().cast());
        context.share(bests.len(), STRETCH / 8, &|range, _| {
            // SAFETY: each stretch has a place of its own.
            range.for_each(|at| unsafe { places.at::<T>(at).write(best_of(stretch(at))) })
        })?;
        let at = search(&bests);
        give(row, at * STRETCH + search(stretch(at)));
    }
    Ok(())
}
