//! Fourier transforms along one axis, on rustfft.
//!
//! That takes interleaved lines that it may overwrite, so a few lines at a time are gathered into
//! a thread's own room, transformed there, and scaled on their way out. Each line is transformed by
//! itself, so neither its neighbours nor the threads change its result.

use std::ops::Range;
use std::slice::from_raw_parts_mut as slice;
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
const ALIGNMENT: usize = 64;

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
    /// Calls `visit` for some positions of each line, with the line's place in the room, the
    /// position, and the element's address in each of `parts`.
    #[inline(always)]
    fn each<T, const N: usize>(
        self,
        parts: [&Lines; N],
        positions: Range<usize>,
        mut visit: impl FnMut(usize, usize, [*mut T; N]),
    ) {
        let start = |line: usize| parts.map(|part| part.start::<T>(self.first + line));
        let strides = parts.map(|part| part.stride);
        if strides == [1; N] {
            return self.vectorised(
                #[inline(always)]
                move || {
                    for (line, start) in (0..self.count).map(|line| (line, start(line))) {
                        for at in positions.clone() {
                            visit(line * self.pitch, at, start.map(|start| start.wrapping_add(at)));
                        }
                    }
                },
            );
        }
        let mut starts = [[std::ptr::null_mut(); N]; BUNDLE];
        (0..self.count).for_each(|line| starts[line] = start(line));
        for at in positions {
            for (line, start) in starts[..self.count].iter().enumerate() {
                let element =
                    |part: usize| start[part].wrapping_offset(at as isize * strides[part]);
                visit(line * self.pitch, at, std::array::from_fn(element));
            }
        }
    }

    #[inline(always)]
    fn vectorised(self, work: impl FnOnce()) {
        // SAFETY: the processor has what an `Isa` names.
        with_level!(self.isa, L => unsafe { L::enter(work) })
    }
}

struct Transform<'a, T> {
    kind: FftKind,
    /// Whether the operand has no imaginary part.
    is_real: bool,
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

    let (count, pitch) = (from[0].starts.size(), points.next_multiple_of(PADDING) + PADDING);
    let is_strided = from.iter().chain(&to).any(|lines| lines.stride != 1);
    let width = if is_strided { BUNDLE.min(count) } else { 1 };
    let bundles = count.div_ceil(width);
    let bytes =
        ALIGNMENT + (width * pitch + plan.fft.get_inplace_scratch_len()) * size_of::<Complex<T>>();
    let nanos = width * (20 + points * (2 + points.ilog2() as usize) / 3);
    let isa = context.isa;
    let transform = Transform {
        kind: op.kind,
        is_real: operands.len() == 1,
        plan,
        points,
        factor,
        from: &from,
        to: &to,
    };
    cache.with_rooms(context.threads().min(bundles), bytes, |rooms| {
        context.share(bundles, nanos, &|range, thread| {
            // No more tasks run at once than there are rooms.
            let mut all = rooms.iter().cycle().skip(thread % rooms.len()).take(rooms.len());
            let mut room = all.find_map(|room| room.try_lock().ok()).unwrap_or_else(|| {
                rooms[thread % rooms.len()].lock().unwrap_or_else(PoisonError::into_inner)
            });
            let room = room.as_mut_ptr().cast::<u8>();
            let room = room.wrapping_add(room.align_offset(ALIGNMENT));
            for first in range.map(|bundle| bundle * width) {
                let bundle = Bundle { first, count: width.min(count - first), pitch, isa };
                // SAFETY: these are lines of the operands and of the result, which only this task
                // takes, and the room has the bytes for a whole bundle.
                unsafe { transform.run(bundle, room.cast()) }
            }
        })
    })
}

/// From the terms at `k` and at `half - k` of either form of a real signal's transform, twice the
/// term at `k` of the other.
#[inline(always)]
fn untangled<T: FftNum>(own: Complex<T>, mirror: Complex<T>, twiddle: Complex<T>) -> Complex<T> {
    (own + mirror.conj()) + twiddle * (own - mirror.conj())
}

/// Adding zero leaves no negative zero, which would put an angle at minus pi.
///
/// # Safety
/// Both addresses can be written.
#[inline(always)]
unsafe fn store<T: FftNum>([re, im]: [*mut T; 2], term: Complex<T>, factors: [T; 2]) {
    // SAFETY: the caller vouches for them.
    unsafe {
        re.write(term.re * factors[0] + T::zero());
        im.write(term.im * factors[1] + T::zero());
    }
}

impl<T: FftNum> Transform<'_, T> {
    /// # Safety
    /// The bundle's lines can be read, and those of the result written. `room` is initialised, and
    /// holds the bundle as complex numbers and the plan's scratch.
    unsafe fn run(&self, bundle: Bundle, room: *mut Complex<T>) {
        let (fft, size) = (&self.plan.fft, bundle.count * bundle.pitch);
        // SAFETY: the caller makes the same promise, and the slices are separate parts of the room.
        unsafe {
            self.gather(bundle, room);
            let scratch = slice(room.add(size), fft.get_inplace_scratch_len());
            for start in (0..size).step_by(bundle.pitch) {
                if self.kind == FftKind::Irfft {
                    self.complete(bundle, slice(room.add(start), bundle.pitch));
                }
                fft.process_with_scratch(slice(room.add(start), fft.len()), scratch);
            }
            self.scatter(bundle, room);
        }
    }

    /// The terms of `irfft` for an even number of reals go behind the place of their pairs.
    ///
    /// # Safety
    /// As for `run`.
    unsafe fn gather(&self, bundle: Bundle, room: *mut Complex<T>) {
        let (points, from) = (self.points, [&self.from[0], &self.from[1]]);
        let is_paired = self.plan.twiddles.is_some();
        // SAFETY: each place is in its own line of the room, and each element is of a line.
        unsafe {
            match (self.is_real, self.kind) {
                (true, _) if is_paired && (bundle.count, from[0].stride) == (1, 1) => {
                    room.cast::<T>().copy_from_nonoverlapping(from[0].start(bundle.first), points)
                }
                (true, _) if is_paired => {
                    bundle.each([from[0]], 0..points, move |line, at, [x]| {
                        room.add(line).cast::<T>().add(at).write(*x)
                    })
                }
                (true, _) => bundle.each([from[0]], 0..points, move |line, at, [x]| {
                    room.add(line + at).write(Complex::new(*x, T::zero()))
                }),
                (_, kind) => {
                    let length = if kind == FftKind::Irfft { points / 2 + 1 } else { points };
                    let room = room.add(if is_paired { points / 2 } else { 0 });
                    bundle.each(from, 0..length, move |line, at, [re, im]| {
                        room.add(line + at).write(Complex::new(*re, *im))
                    })
                }
            }
        }
    }

    /// Makes the plan's operand of a real signal's first terms. One that is its own mirror image is real.
    fn complete(&self, bundle: Bundle, line: &mut [Complex<T>]) {
        let half = self.points / 2;
        let Some(twiddles) = &self.plan.twiddles else {
            let (terms, rest) = line[..self.points].split_at_mut(half + 1);
            terms[0].im = T::zero();
            return rest.iter_mut().rev().zip(&terms[1..]).for_each(|(to, of)| *to = of.conj());
        };
        let (pairs, terms) = line[..=self.points].split_at_mut(half);
        (terms[0].im, terms[half].im) = (T::zero(), T::zero());
        bundle.vectorised(
            #[inline(always)]
            || {
                let mirrored = terms.iter().zip(terms.iter().rev()).zip(&twiddles[..]);
                for (pair, ((&own, &mirror), &twiddle)) in pairs.iter_mut().zip(mirrored) {
                    *pair = untangled(own, mirror, twiddle);
                }
            },
        )
    }

    /// # Safety
    /// As for `run`.
    unsafe fn scatter(&self, bundle: Bundle, room: *mut Complex<T>) {
        let Self { kind, is_real, points, factor, .. } = *self;
        let (half, to) = (points / 2, [&self.to[0], &self.to[1]]);
        // The inverse transform of reals is the conjugate of the forward one.
        let factors = [factor, if is_real && kind.is_inverse() { -factor } else { factor }];
        // The later terms of a real signal mirror the earlier ones.
        let later = half + 1..if kind == FftKind::Rfft { 0 } else { points };
        // SAFETY: each place is in its own line of the room, and each element is of a line.
        unsafe {
            let term = move |line: usize, at: usize| *room.add(line + at);
            match &self.plan.twiddles {
                Some(_) if !is_real => {
                    bundle.each([to[0]], 0..points, move |line, at, [x]: [*mut T; 1]| {
                        x.write(*room.add(line).cast::<T>().add(at) * factor)
                    })
                }
                None if kind == FftKind::Irfft => {
                    bundle.each([to[0]], 0..points, move |line, at, [x]: [*mut T; 1]| {
                        x.write(term(line, at).re * factor)
                    })
                }
                None if !is_real => bundle
                    .each(to, 0..points, move |line, at, out| store(out, term(line, at), factors)),
                None => {
                    bundle.each(to, 0..1, move |line, _, out| {
                        store(out, term(line, 0).re.into(), factors)
                    });
                    bundle.each(to, 1..half + 1, move |line, at, out| {
                        store(out, term(line, at), factors)
                    });
                    bundle.each(to, later, move |line, at, out| {
                        store(out, term(line, points - at).conj(), factors)
                    });
                }
                Some(twiddles) => {
                    let (twiddles, scale) =
                        (twiddles.as_ptr(), T::from_f64(0.5).expect("it is a float"));
                    // Halving comes first, so that no sum overflows where its term does not.
                    let whole = move |line: usize, at: usize| {
                        untangled(
                            term(line, at) * scale,
                            term(line, half - at) * scale,
                            *twiddles.add(at),
                        )
                    };
                    for (end, sign) in [(0, T::one()), (half, -T::one())] {
                        bundle.each(to, end..end + 1, move |line, _, out| {
                            store(out, (term(line, 0).re + sign * term(line, 0).im).into(), factors)
                        });
                    }
                    bundle.each(to, 1..half, move |line, at, out| {
                        store(out, whole(line, at), factors)
                    });
                    bundle.each(to, later, move |line, at, out| {
                        store(out, whole(line, points - at).conj(), factors)
                    });
                }
            }
        }
    }
}
