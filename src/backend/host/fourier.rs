//! Fourier transforms along one axis, on rustfft and realfft.
//!
//! Those take interleaved lines that they may overwrite, so a few lines at a time are gathered into
//! a thread's own room, transformed there, and scaled on their way out. Each line is transformed by
//! itself, so neither its neighbours nor the threads change its result.

use std::sync::PoisonError;

use rustfft::FftNum;
use rustfft::num_complex::Complex;

use super::fft_cache::{FftCache, Plan};
use super::{Context, Shared};
use crate::array::{DType, Layout, View};
use crate::backend::simd::{Isa, Level, with_level};
use crate::diagnostic::Result;
use crate::graph::{FftKind, Fourier};

/// How many strided lines are gathered together, so that each cache line is read once.
const BUNDLE: usize = 16;
/// Lines in a room are this much further apart than their length, to fall in different cache sets.
const PADDING: usize = 4;

/// The lines of one real array along the transform's axis.
struct Lines {
    base: Shared,
    /// Where each line begins.
    starts: Layout,
    stride: isize,
}

impl Lines {
    fn new(base: *const u8, layout: &Layout, axis: usize) -> Self {
        let starts = layout.without(axis).coalesced();
        Self { base: Shared::new(base), starts, stride: layout.strides[axis] }
    }

    fn start<T>(&self, line: usize) -> *mut T {
        self.base.at::<T>(0).wrapping_offset(self.starts.offset_of(line))
    }
}

/// Some lines that follow each other, and their places in a room.
#[derive(Clone, Copy)]
struct Bundle {
    first: usize,
    count: usize,
    pitch: usize,
    isa: Isa,
}

impl Bundle {
    /// Calls `visit` for `length` positions of each line, with the place in the room and the
    /// element's address in each of `parts`.
    #[inline(always)]
    fn each<T, const N: usize>(
        self,
        parts: [&Lines; N],
        length: usize,
        mut visit: impl FnMut(usize, [*mut T; N]),
    ) {
        let start = |line: usize| parts.map(|part| part.start::<T>(self.first + line));
        let strides = parts.map(|part| part.stride);
        if strides == [1; N] {
            // SAFETY: the processor has what an `Isa` names.
            return with_level!(self.isa, L => unsafe {
                L::enter(
                    #[inline(always)]
                    move || {
                        for (line, start) in (0..self.count).map(|line| (line, start(line))) {
                            for at in 0..length {
                                visit(line * self.pitch + at, start.map(|start| start.wrapping_add(at)));
                            }
                        }
                    },
                )
            });
        }
        let mut starts = [[std::ptr::null_mut(); N]; BUNDLE];
        (0..self.count).for_each(|line| starts[line] = start(line));
        for at in 0..length {
            for (line, start) in starts[..self.count].iter().enumerate() {
                let element =
                    |part: usize| start[part].wrapping_offset(at as isize * strides[part]);
                visit(line * self.pitch + at, std::array::from_fn(element));
            }
        }
    }
}

struct Transform<'a, T> {
    kind: FftKind,
    plan: Plan<T>,
    points: usize,
    factor: T,
    from: &'a [Lines],
    to: &'a [Lines],
}

/// # Safety
/// The type rule has passed and given `shape`, and `out` has room for the result apart from every operand.
pub unsafe fn compute(
    context: &Context,
    op: Fourier,
    operands: &[View],
    shape: &[usize],
    out: *mut u8,
) -> Result<()> {
    // SAFETY: the caller makes the same promise, and the type rule allows only these two dtypes.
    unsafe {
        match operands[0].dtype {
            _ if shape.contains(&0) => Ok(()),
            DType::F32 => compute_in::<f32>(context, op, operands, shape, out),
            _ => compute_in::<f64>(context, op, operands, shape, out),
        }
    }
}

/// # Safety
/// As for [`compute`], with operands of `T` and a result that is not empty.
unsafe fn compute_in<T: FftNum>(
    context: &Context,
    op: Fourier,
    operands: &[View],
    shape: &[usize],
    out: *mut u8,
) -> Result<()> {
    let (axis, lanes, is_real) = (op.axis.into(), usize::from(op.lanes), op.kind == FftKind::Irfft);
    let read = |view: &View| Lines::new(view.base(), view.layout(), axis);
    let from = [&operands[0], operands.get(1).unwrap_or(&operands[0])].map(read);
    let whole = Layout::contiguous(shape);
    let part = whole.pick((0..shape.len()).filter(|&own| is_real || own != lanes));
    let apart = if is_real { 0 } else { whole.strides[lanes] as usize * size_of::<T>() };
    let to = [0, apart].map(|at| Lines::new(out.wrapping_add(at), &part, axis));

    let points = if is_real { shape[axis] } else { operands[0].shape()[axis] };
    let planned = if operands.len() == 1 { FftKind::Rfft } else { op.kind };
    let unkept = FftCache::default();
    let cache = context.ffts.unwrap_or(&unkept);
    let plan = cache.plan::<T>((points, operands[0].dtype, planned))?;
    let factor = T::from_f64(op.scale.factor(points)).expect("it is a float");

    let (count, pitch) = (from[0].starts.size(), points + PADDING);
    let is_strided = from.iter().chain(&to).any(|lines| lines.stride != 1);
    let width = if is_strided { BUNDLE.min(count) } else { 1 };
    let bundles = count.div_ceil(width);
    let reals = if matches!(plan, Plan::Complex(_)) { 0 } else { width * pitch };
    let bytes = (2 * (width * pitch + plan.scratch()) + reals) * size_of::<T>();
    let nanos = width * (20 + points * (2 + points.ilog2() as usize) / 3);
    let isa = context.isa;
    let transform = Transform { kind: op.kind, plan, points, factor, from: &from, to: &to };
    cache.with_rooms(context.threads().min(bundles), bytes, |rooms| {
        context.share(bundles, nanos, &|range, thread| {
            // No more tasks run at once than there are rooms.
            let mut all = rooms.iter().cycle().skip(thread % rooms.len()).take(rooms.len());
            let mut room = all.find_map(|room| room.try_lock().ok()).unwrap_or_else(|| {
                rooms[thread % rooms.len()].lock().unwrap_or_else(PoisonError::into_inner)
            });
            for first in range.map(|bundle| bundle * width) {
                let bundle = Bundle { first, count: width.min(count - first), pitch, isa };
                // SAFETY: these are lines of the operands and of the result, which only this task
                // takes, and the room has the bytes for a whole bundle.
                unsafe { transform.run(bundle, room.as_mut_ptr().cast()) }
            }
        })
    })
}

impl<T: FftNum> Transform<'_, T> {
    /// # Safety
    /// The bundle's lines can be read, and those of the result written. `room` is initialised, and
    /// holds the bundle as complex numbers, the plan's scratch, and for a real plan the bundle again
    /// as reals.
    unsafe fn run(&self, bundle: Bundle, room: *mut Complex<T>) {
        use std::slice::from_raw_parts_mut as slice;
        let Self { kind, ref plan, points, factor, from, to } = *self;
        let (half, size, zero) = (points / 2 + 1, bundle.count * bundle.pitch, T::zero());
        let (from, to) = ([&from[0], &from[1]], [&to[0], &to[1]]);
        let starts = (0..size).step_by(bundle.pitch);
        // SAFETY: each place is in its own part of the room, and each element is of a line.
        unsafe {
            let scratch = slice(room.add(size), plan.scratch());
            let reals = room.add(size + plan.scratch()).cast::<T>();
            let gather = |length| {
                bundle.each(from, length, move |at, [re, im]: [*mut T; 2]| {
                    room.add(at).write(Complex::new(*re, *im))
                })
            };
            // Adding zero leaves no negative zero, which would put an angle at minus pi.
            let scatter = |length, sign: T| {
                let factors = [factor, factor * sign];
                bundle.each(to, length, move |at, [re, im]: [*mut T; 2]| {
                    let term = *room.add(at);
                    re.write(term.re * factors[0] + zero);
                    im.write(term.im * factors[1] + zero);
                })
            };
            match plan {
                Plan::Complex(plan) => {
                    gather(points);
                    for start in starts {
                        plan.process_with_scratch(slice(room.add(start), points), scratch);
                    }
                    scatter(points, T::one());
                }
                Plan::FromReal(plan) => {
                    match (bundle.count, from[0].stride) {
                        (1, 1) => {
                            reals.copy_from_nonoverlapping(from[0].start(bundle.first), points)
                        }
                        _ => bundle.each([from[0]], points, move |at, [x]: [*mut T; 1]| {
                            reals.add(at).write(*x)
                        }),
                    }
                    let length = if kind == FftKind::Rfft { half } else { points };
                    for start in starts {
                        let (terms, rest) = slice(room.add(start), length).split_at_mut(half);
                        plan.process_with_scratch(slice(reals.add(start), points), terms, scratch)
                            .expect("the lengths are the plan's");
                        // The later terms of a real signal mirror the earlier ones.
                        rest.iter_mut().rev().zip(&terms[1..]).for_each(|(to, of)| *to = of.conj());
                    }
                    scatter(length, if kind.is_inverse() { -T::one() } else { T::one() });
                }
                Plan::ToReal(plan) => {
                    gather(half);
                    for start in starts {
                        let terms = slice(room.add(start), half);
                        // A term that is its own mirror image is real.
                        terms[0].im = zero;
                        if points % 2 == 0 {
                            terms[half - 1].im = zero;
                        }
                        plan.process_with_scratch(terms, slice(reals.add(start), points), scratch)
                            .expect("the lengths are the plan's");
                    }
                    bundle.each([to[0]], points, move |at, [x]: [*mut T; 1]| {
                        x.write(*reals.add(at) * factor)
                    });
                }
            }
        }
    }
}
