//! Writing into part of an array, in two steps: one that may fail, and one that cannot.

use std::mem::MaybeUninit;

use super::select::Selection;
use crate::array::{Array, DType, Layout, Pool, View, copy_run, reserved, with_bits};
use crate::backend::simd::{Isa, Lanes, Level, Scalar, Vector, with_level};
use crate::diagnostic::{Result, bail};
use crate::graph::{Binary, Forbidden, Item, Prim, Step, Write, position};

/// A write whose indices and divisors have been checked.
pub struct Pending<'a> {
    part: Part,
    value: View<'a>,
    combine: Option<Binary>,
    isa: Isa,
}

enum Part {
    /// An element, a row or a column: a count, then an offset and a stride in the target and in the value.
    Line(usize, (isize, isize), (isize, isize)),
    Any(Box<Selection>),
    /// Runs of one length and one pair of strides, in the order of their offsets in the target.
    Sorted(Box<Runs>),
}

#[derive(Default)]
struct Runs {
    count: usize,
    strides: (isize, isize),
    /// An offset in the target, the run's place in the part's own order, and an offset in the value.
    starts: Vec<(isize, usize, isize)>,
}

impl Part {
    /// Finds a line without building any layout, since writing a short one costs less than that.
    #[inline(always)]
    fn line(write: &Write, shape: &[usize], operands: &[View]) -> Option<Self> {
        let [Step { prim: Prim::Index(items), .. }] = &write.path[..] else { return None };
        let (value, mut indices) = (operands[0].layout(), operands[1..].iter().rev());
        let (mut line, mut offset, mut stride) = (None, 0, 1);
        if items.iter().any(|&item| item != Item::At && item != Item::WHOLE) {
            return None;
        }
        for (axis, &length) in shape.iter().enumerate().rev() {
            if items.get(axis) == Some(&Item::At) {
                let index = indices.next().filter(|index| index.shape().is_empty())?;
                offset += position(index.get(0).to(), length, axis).ok()? as isize * stride;
            } else if line.replace((length, stride)).is_some() {
                return None;
            }
            stride *= length as isize;
        }
        let (count, stride) = line.unwrap_or((1, 1));
        let step = if value.size() == 1 { 0 } else { value.row().1 };
        let fits = value.size() == 1 || (value.size() == count && value.row().0 == count);
        (count > 0 && fits && indices.next().is_none()).then_some(Self::Line(
            count,
            (offset, stride),
            (value.offset, step),
        ))
    }

    /// The same part, with the repeats of each run next to each other.
    fn sorted(&self, value: View) -> Result<Self> {
        let (mut runs, mut total) = (Runs::default(), 0);
        self.beside(std::ptr::null_mut::<u16>(), value, |_, _, _| total += 1);
        runs.starts = reserved(total)?;
        self.beside(std::ptr::null_mut::<u16>(), value, |count, to, from| {
            (runs.count, runs.strides) = (count, (to.1, from.1));
            runs.starts.push((to.0, runs.starts.len(), from.0));
        });
        runs.starts.sort_unstable();
        Ok(Self::Sorted(Box::new(runs)))
    }

    /// As `Selection::beside`, for a value that broadcasts to the part.
    #[inline(always)]
    fn beside<T>(
        &self,
        target: *mut T,
        value: View,
        mut visit: impl FnMut(usize, (isize, isize), (isize, isize)),
    ) {
        match self {
            Self::Line(count, to, from) => visit(*count, *to, *from),
            Self::Any(part) => part.beside(
                target,
                &value.layout().broadcast(&part.shape()),
                0..part.parts(),
                visit,
            ),
            Self::Sorted(runs) => runs.starts.iter().for_each(|&(to, _, from)| {
                visit(runs.count, (to, runs.strides.0), (from, runs.strides.1))
            }),
        }
    }
}

const CHUNK: usize = 128;

impl<'a> Pending<'a> {
    /// `operands` are the value and then the path's.
    #[inline(always)]
    pub fn new(isa: Isa, write: &Write, shape: &[usize], operands: &[View<'a>]) -> Result<Self> {
        let (value, combine) = (operands[0], write.combine);
        match Part::line(write, shape, operands) {
            Some(part) if combine.is_none_or(|op| op.forbids(value.dtype).is_none()) => {
                Ok(Self { part, value, combine, isa })
            }
            line => Self::checked(isa, write, (shape, line), operands),
        }
    }

    #[inline(never)]
    fn checked(
        isa: Isa,
        write: &Write,
        (shape, line): (&[usize], Option<Part>),
        operands: &[View<'a>],
    ) -> Result<Self> {
        let any = || -> Result<Part> {
            let part = Selection::along(write, shape, &operands[1..])?;
            let wanted = part.shape().into_iter().rev().chain(std::iter::repeat(1));
            let fits = operands[0]
                .shape()
                .iter()
                .rev()
                .zip(wanted)
                .all(|(&own, wanted)| own == 1 || own == wanted);
            assert!(fits, "a write's value broadcasts to its part");
            Ok(Part::Any(Box::new(part)))
        };
        let (part, value) = (line.map_or_else(any, Ok)?, operands[0]);
        if let Some(forbidden) = write.combine.and_then(|op| op.forbids(value.dtype)) {
            let mut found = false;
            value.each(|x: i64| found |= if forbidden == Forbidden::Zero { x == 0 } else { x < 0 });
            if found && !matches!(&part, Part::Any(part) if part.shape().contains(&0)) {
                bail!("{}", forbidden.message());
            }
        }
        let may_repeat = matches!(&part, Part::Any(part) if part.has_picks());
        let must_sort = may_repeat && write.combine.is_some() && value.dtype.is_half();
        let part = if must_sort { part.sorted(value)? } else { part };
        Ok(Self { part, value, combine: write.combine, isa })
    }

    /// Stores `value` at a layout of its own shape.
    pub(super) fn storing(isa: Isa, place: Layout, value: View<'a>) -> Self {
        Self { part: Part::Any(Box::new(place.into())), value, combine: None, isa }
    }

    /// Visits each run of elements that it will write in `target`: a count, an offset and a stride.
    fn runs(&self, target: *mut u8, mut visit: impl FnMut(usize, isize, isize)) {
        with_bits!(self.value.dtype, T => self.part.beside(target.cast::<T>(), self.value, |count, (at, stride), _| visit(count, at, stride)));
    }

    /// # Safety
    /// `target` is a writable contiguous array that holds the part, of the value's
    /// dtype, and the value lies outside it.
    #[inline]
    pub unsafe fn apply(&self, target: *mut u8) {
        // SAFETY: each callee asks what this function does.
        unsafe {
            match (self.combine, self.value.dtype) {
                (None, dtype) => with_bits!(dtype, T => self.store(target.cast::<T>())),
                (Some(Binary::Add), DType::F32) => {
                    with_level!(self.isa, L => self.add::<L, <L as Level>::F32>(target.cast()))
                }
                (Some(Binary::Add), DType::F64) => {
                    with_level!(self.isa, L => self.add::<L, <L as Level>::F64>(target.cast()))
                }
                (Some(op), dtype) => with_bits!(dtype, T => self.combine(op, target.cast::<T>())),
            }
        }
    }

    /// Of repeated elements the last wins.
    #[inline]
    unsafe fn store<T: Copy>(&self, target: *mut T) {
        let value = self.value.base().cast::<T>();
        // SAFETY: the runs lie in the target and in the value, which do not overlap.
        self.part.beside(
            target,
            self.value,
            #[inline(always)]
            move |count, (to, to_stride), (at, stride)| unsafe {
                copy_run(count, target.offset(to), to_stride, value.offset(at), stride);
            },
        );
    }

    /// The usual case, without the copies that `combine` makes.
    unsafe fn add<L: Level, V: Vector>(&self, target: *mut V::Scalar) {
        let value = self.value.base().cast::<V::Scalar>();
        // SAFETY: the caller has `L`. The runs lie in the target and in the value, which do not overlap.
        unsafe {
            L::enter(
                #[inline(always)]
                move || {
                    self.part.beside(
                        target,
                        self.value,
                        #[inline(always)]
                        move |count, to, from| {
                            add_run::<V>(
                                count,
                                (target.offset(to.0), to.1),
                                (value.offset(from.0), from.1),
                            )
                        },
                    )
                },
            )
        }
    }

    /// Run by run, so that a repeated element is combined once for each repeat. A half float goes
    /// through all its repeats in `f32`, and is rounded once.
    unsafe fn combine<T: Copy>(&self, op: Binary, target: *mut T) {
        let dtype = self.value.dtype;
        let widening: Option<[Lanes; 2]> = dtype
            .is_half()
            .then(|| [self.isa.cast(dtype, DType::F32), self.isa.cast(DType::F32, dtype)]);
        let lanes = self
            .isa
            .binary(op, if dtype.is_half() { DType::F32 } else { dtype })
            .expect("the operation is defined on this dtype");
        let mut scratch = MaybeUninit::<[[u64; CHUNK]; 4]>::uninit();
        let [old, new, result, narrowed] =
            std::array::from_fn(|i| scratch.as_mut_ptr().cast::<u8>().wrapping_add(i * CHUNK * 8));

        // One run of the target, and the offset of each run of the value that goes into it.
        let run = |count: usize, (to, to_stride): (isize, isize), starts: &[_], stride: isize| {
            for done in (0..count).step_by(CHUNK) {
                let (n, mut old, mut result) = (CHUNK.min(count - done), old, result);
                // SAFETY: the runs lie in the target and in the value, and each of the four
                // separate scratch areas holds `CHUNK` elements and is written before it is read.
                unsafe {
                    let read = |area: *mut u8, from: *const T, stride: isize| match widening {
                        Some([widen, _]) => {
                            copy_run(n, narrowed.cast(), 1, from, stride);
                            widen(n, area, narrowed, narrowed, narrowed);
                        }
                        None => copy_run(n, area.cast(), 1, from, stride),
                    };
                    let part = target.offset(to + done as isize * to_stride);
                    read(old, part, to_stride);
                    for &(_, _, at) in starts {
                        let value = self.value.base().cast::<T>();
                        read(new, value.offset(at + done as isize * stride), stride);
                        lanes(n, result, old, new, new);
                        std::mem::swap(&mut old, &mut result);
                    }
                    if let Some([_, narrow]) = widening {
                        narrow(n, narrowed, old, old, old);
                        old = narrowed;
                    }
                    copy_run(n, part, to_stride, old.cast(), 1);
                }
            }
        };
        match &self.part {
            Part::Sorted(runs) => runs.starts.chunk_by(|a, b| a.0 == b.0).for_each(|repeats| {
                run(runs.count, (repeats[0].0, runs.strides.0), repeats, runs.strides.1)
            }),
            part => part.beside(target, self.value, |count, to, (at, stride)| {
                run(count, to, &[(to.0, 0, at)], stride)
            }),
        }
    }
}

/// # Safety
/// The processor has `V`. Both runs are initialised, and they do not overlap.
#[inline(always)]
unsafe fn add_run<V: Vector>(
    count: usize,
    (to, to_stride): (*mut V::Scalar, isize),
    (from, stride): (*const V::Scalar, isize),
) {
    let (whole, mut done) = (if (to_stride, stride) == (1, 1) { count } else { 0 }, 0);
    // SAFETY: every access is to some of the `count` elements of either run.
    unsafe {
        while done + V::LANES <= whole {
            V::load(to.add(done)).plus(V::load(from.add(done))).store(to.add(done));
            done += V::LANES;
        }
        if done > 0 && done < whole {
            let [old, x] = [
                V::load_first(to.add(done), whole - done),
                V::load_first(from.add(done), whole - done),
            ];
            return old.plus(x).store_first(to.add(done), whole - done);
        }
        for i in done as isize..count as isize {
            *to.offset(i * to_stride) = (*to.offset(i * to_stride)).plus(*from.offset(i * stride));
        }
    }
}

/// The elements of an array that writes have overwritten.
#[derive(Default)]
pub struct Overwritten {
    runs: Vec<Run>,
    /// The elements of all the runs, in order.
    elements: Vec<u8>,
}

/// A count of elements, the position of the first, and the stride.
type Run = (usize, isize, isize);

impl Overwritten {
    pub fn bytes(&self) -> usize {
        self.elements.len() + size_of_val(&self.runs[..])
    }

    /// What `bytes` would be after `add`.
    pub fn bytes_with(&self, contents: &Array, write: &Pending) -> usize {
        let (mut needed, size) = (self.bytes(), contents.dtype().size());
        write.runs(contents.data(), |count, _, _| needed += count * size + size_of::<Run>());
        needed
    }

    pub fn add(&mut self, contents: &Array, write: &Pending) {
        let bytes = contents.as_bytes().expect("a variable is contiguous");
        with_bits!(contents.dtype(), T => {
            let (elements, _) = bytes.as_chunks::<{ size_of::<T>() }>();
            write.runs(contents.data(), |count, first, stride| {
                self.runs.push((count, first, stride));
                let positions = (0..count as isize).map(|number| first + number * stride);
                self.elements.extend(positions.flat_map(|at| elements[at as usize]));
            })
        });
    }

    /// Goes backward, so that of an element that was written twice the oldest value stays.
    pub fn put_back(&self, contents: &mut Array, pool: &Pool) -> Result<()> {
        if self.elements.is_empty() || contents.size() == 0 {
            return Ok(());
        }
        contents.unshare(pool)?;
        // SAFETY: the array is contiguous and alone in its buffer, and is not empty.
        let bytes = unsafe { std::slice::from_raw_parts_mut(contents.data(), contents.bytes()) };
        let (size, mut rest) = (contents.dtype().size(), &self.elements[..]);
        for &(count, first, stride) in self.runs.iter().rev() {
            let own;
            (rest, own) = rest.split_at(rest.len() - count * size);
            for (number, element) in own.chunks(size).enumerate() {
                let at = (first + number as isize * stride) as usize * size;
                bytes[at..at + size].copy_from_slice(element);
            }
        }
        Ok(())
    }
}
