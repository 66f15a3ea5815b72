//! `sort` and `argsort` on vectors and threads.
//!
//! The vectors sort only plain floats. Any other line becomes floats whose bits are each element's
//! rank among all numbers, and then its position, so the sort is stable.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice::from_raw_parts_mut;
use std::sync::{Mutex, PoisonError};

use super::machine::Machine;
use super::sharing::Shared;
use super::threads::Threads;
use crate::array::{DType, Element, Layout, View, copy_run, with_element};
use crate::backend::host::sort_key;
use crate::backend::simd::{Float, Sorter};
use crate::diagnostic::{Interrupt, Result};

/// A rough time to sort an element.
const NANOS: usize = 3;
/// From this length on, the threads share one line and not the lines.
const SHARED_LINE: usize = 1 << 13;
/// The longest piece that is sorted between two looks at the interrupt.
const LONGEST_PIECE: usize = 1 << 20;
/// The few places at one end of a line that is this many times longer are found without sorting it.
const FEW: usize = 16;
/// Up to so many of them are kept in order.
const INSERTED: usize = 16;
/// So many neighbours are ruled out of those places at once.
const GROUP: usize = 32;
/// The most elements of working memory that lie on the stack.
const STACK_ROOM: usize = 256;
/// Floats with this bit, and otherwise only lower ones, are normal and rise as their bits do.
const PAYLOAD_BITS: u32 = 61;

/// Elements, and the number of elements from each to the next.
type Line<T> = (*mut T, isize);

/// What each line's sort needs.
struct SortJob<'a> {
    length: usize,
    /// Those of the result that must be written.
    places: &'a Range<usize>,
    indices: bool,
    sorters: (Sorter<f32>, Sorter<f64>),
    /// Those that share the line, if any do.
    threads: Option<&'a Threads>,
    interrupt: &'a Interrupt,
}

impl Machine {
    /// Outside these places along the axis, or after an interrupt, the result may be unwritten.
    ///
    /// # Safety
    /// The view is not empty, and `out` has room for the contiguous result, apart from it.
    pub(super) unsafe fn sort(
        &self,
        view: View,
        (axis, places): (usize, Range<usize>),
        indices: bool,
        out: Shared,
    ) -> Result<()> {
        let (length, sorters) = (view.shape()[axis], self.isa.sorters());
        let layouts = [view.layout(), &Layout::contiguous(view.shape())];
        let [(from, from_stride), (to, to_stride)] =
            layouts.map(|layout| (layout.without(axis), layout.strides[axis]));
        let (count, base, dtype) = (from.size(), Shared::new(view.base()), view.dtype);
        let is_shared = length > LONGEST_PIECE || (length >= SHARED_LINE && count < 4);
        let rooms = if is_shared { 1 } else { self.threads.count() };
        let (size, mut near) =
            (length.saturating_mul(rooms), [MaybeUninit::<f64>::uninit(); STACK_ROOM]);
        let far =
            (size > STACK_ROOM).then(|| self.pool.take(size.saturating_mul(8))).transpose()?;
        let room = Shared::new(far.as_ref().map_or(near.as_mut_ptr().cast(), |far| far.data()));
        let interrupt = &self.interrupt;
        let line = |number: usize, worker: usize, threads: Option<&Threads>| {
            let job = SortJob { length, places: &places, indices, sorters, threads, interrupt };
            // SAFETY: these are one line of the view and of the result, and the worker's own room.
            with_element!(dtype, T => unsafe {
                let from = (base.at::<T>(0).offset(from.offset_of(number)), from_stride);
                let room = room.at::<f64>(worker * length);
                job.sort(from, (out, to.offset_of(number), to_stride), room)
            })
        };
        if is_shared {
            for number in 0..count {
                line(number, 0, Some(&self.threads))?;
            }
        } else {
            self.share(count, 20 + NANOS * length, &|numbers, worker| {
                // Only an interrupt stops a line, and that is looked for below.
                let _ = numbers.into_iter().try_for_each(|number| line(number, worker, None));
            });
        }
        interrupt.check()
    }
}

impl SortJob<'_> {
    /// `to` is the result, and the line's offset and stride in it. `room` need not be initialised.
    unsafe fn sort<T: Element>(
        &self,
        from: Line<T>,
        (out, offset, stride): (Shared, isize, isize),
        room: *mut f64,
    ) -> Result<()> {
        // SAFETY: the caller has both lines, and a position below the length is in each.
        unsafe {
            let to = (out.at::<T>(0).wrapping_offset(offset), stride);
            let element = |at: usize| from.0.offset(at as isize * from.1).read();
            let put = |at: usize, position: usize| match (self.indices, at as isize * stride) {
                (true, at) => out.at::<i64>(0).offset(offset + at).write(position as i64),
                (false, at) => to.0.offset(at).write(element(position)),
            };
            let (key, last) = (|at: usize| sort_key(element(at).number()), self.length - 1);
            if self.places.end <= self.length / FEW {
                let found = self.least(self.places.end, from, (key, |x, bound| x > bound), room)?;
                found.iter().enumerate().for_each(|(at, own)| put(at, own[1] as usize));
                return Ok(());
            }
            if self.length - self.places.start <= self.length / FEW {
                let back = (from.0.offset(last as isize * from.1), -from.1);
                let order = (|at| !key(last - at), |x, bound| x < bound);
                let found = self.least(self.length - self.places.start, back, order, room)?;
                found
                    .iter()
                    .enumerate()
                    .for_each(|(at, own)| put(last - at, last - own[1] as usize));
                return Ok(());
            }
            let (narrow, wide) = self.sorters;
            let is_done = match T::DTYPE {
                _ if self.indices => false,
                DType::F32 => self.floats(narrow, cast(from), cast(to), room.cast())?,
                DType::F64 => self.floats(wide, cast(from), cast(to), room)?,
                _ => false,
            };
            if is_done {
                return Ok(());
            }
            let mut positions = self.order(key, room)?;
            self.interrupt.in_stretches(self.length, |part| {
                part.zip(&mut positions).for_each(|(at, position)| put(at, position))
            })
        }
    }

    /// The least keys in order, each with its position. They lie in `room`, which holds a line.
    /// If an element `is_beyond` another, its key is greater.
    unsafe fn least<'a, T: Element>(
        &self,
        count: usize,
        line: Line<T>,
        (key, is_beyond): (impl Fn(usize) -> u64, impl Fn(T, T) -> bool),
        room: *mut f64,
    ) -> Result<&'a [[u64; 2]]> {
        // Candidates gather until there are too many, and the best of them then set a new bound.
        let (room, mut found, mut bound) = (room.cast::<[u64; 2]>(), 0, None::<(u64, T)>);
        let element = |at: usize| line.0.wrapping_offset(at as isize * line.1);
        let is_ruled_out = |group: &Range<usize>, bound: T| {
            let first = element(group.start).min(element(group.end - 1)).cast::<[T; GROUP]>();
            // SAFETY: the caller has the line, and these elements of it are neighbours.
            let all = (group.len() == GROUP && line.1.abs() == 1).then(|| unsafe { &*first });
            all.is_some_and(|all| all.iter().fold(true, |all, &x| all & is_beyond(x, bound)))
        };
        // SAFETY: the caller has the line. It has room for `FEW / 2` pairs for each that is wanted,
        // and `found` are written.
        let mut offer = |at: usize, bound: &mut Option<(u64, T)>| unsafe {
            let own = [key(at), at as u64];
            if bound.is_some_and(|bound| own[0] >= bound.0) {
                return;
            }
            room.add(found).write(own);
            found += 1;
            let all = from_raw_parts_mut(room, found);
            if count <= INSERTED {
                let mut place = found - 1;
                while place > 0 && all[place - 1][0] > own[0] {
                    all.swap(place - 1, place);
                    place -= 1;
                }
            } else if found == 2 * count {
                all.select_nth_unstable(count - 1);
            }
            if found == 2 * count || count <= INSERTED && found >= count {
                let [own, at] = all[count - 1];
                (*bound, found) = (Some((own, *element(at as usize))), count);
            }
        };
        self.interrupt.in_stretches(self.length, |part| {
            for group in part.clone().step_by(GROUP).map(|at| at..part.end.min(at + GROUP)) {
                if bound.is_some_and(|bound| is_ruled_out(&group, bound.1)) {
                    continue;
                }
                for at in group {
                    // SAFETY: the caller has the line.
                    if !bound.is_some_and(|bound| is_beyond(unsafe { *element(at) }, bound.1)) {
                        offer(at, &mut bound);
                    }
                }
            }
        })?;
        // SAFETY: so many have been written.
        let all = unsafe { from_raw_parts_mut(room, found) };
        all.sort_unstable();
        Ok(&all[..count])
    }

    /// Both lines have this job's length, and do not overlap.
    unsafe fn copy<T: Copy>(&self, to: Line<T>, from: Line<T>) -> Result<()> {
        self.interrupt.in_stretches(self.length, |part| {
            let first = |line: Line<T>| line.0.wrapping_offset(part.start as isize * line.1);
            // SAFETY: the part lies in both lines.
            unsafe { copy_run(part.len(), first(to), to.1, first(from), from.1) }
        })
    }

    /// Sorts the elements themselves, unless some have no order, or are equal and yet differ.
    unsafe fn floats<T: Float>(
        &self,
        sorter: Sorter<T>,
        from: Line<T>,
        to: Line<T>,
        room: *mut T,
    ) -> Result<bool> {
        let place = if to.1 == 1 { to.0 } else { room };
        // SAFETY: the caller has `length` elements at each of the three.
        unsafe {
            self.copy((place, 1), from)?;
            let all = from_raw_parts_mut(place, self.length);
            let is_plain = sorter.suits(all);
            if is_plain {
                self.run(sorter, all);
                self.interrupt.check()?;
            }
            if is_plain && place == room {
                self.copy(to, (room, 1))?;
            }
            Ok(is_plain)
        }
    }

    /// The positions, in the order of their keys. They are read from `room`, which holds a line.
    unsafe fn order<'a>(
        &self,
        key: impl Fn(usize) -> u64,
        room: *mut f64,
    ) -> Result<impl Iterator<Item = usize> + 'a> {
        let (keys, mut seen) = (room.cast::<u64>(), (u64::MAX, 0, 0));
        self.interrupt.in_stretches(self.length, |part| {
            seen = part.fold(seen, |(least, most, used), at| {
                let own = key(at);
                // SAFETY: the caller has the room.
                unsafe { keys.add(at).write(own) };
                (own.min(least), own.max(most), own | used)
            })
        })?;
        let ((least, most, used), width) = (seen, |x: u64| u64::BITS - x.leading_zeros());
        let position_bits = width(self.length as u64 - 1);
        let dropped = (width(most - least) + position_bits).saturating_sub(PAYLOAD_BITS);
        // SAFETY: the room has been filled with the keys, and any bits are a float.
        let room: &'a mut [f64] = unsafe { from_raw_parts_mut(room, self.length) };
        self.interrupt.in_stretches(self.length, |part| {
            for (own, at) in room[part.clone()].iter_mut().zip(part) {
                let rank = (own.to_bits() - least) >> dropped;
                *own = f64::from_bits(1 << PAYLOAD_BITS | rank << position_bits | at as u64);
            }
        })?;
        self.run(self.sorters.1, room);
        self.interrupt.check()?;
        let position = move |packed: &f64| (packed.to_bits() & ((1 << position_bits) - 1)) as usize;
        if dropped > used.trailing_zeros() {
            let ties = |a: &f64, b: &f64| (a.to_bits() ^ b.to_bits()) >> position_bits == 0;
            for run in room.chunk_by_mut(ties).filter(|run| run.len() > 1) {
                self.interrupt.check()?;
                run.sort_unstable_by_key(|packed| (key(position(packed)), position(packed)));
            }
        }
        Ok(room.iter().map(position))
    }

    /// After an interrupt the elements are in some order.
    fn run<T: Float>(&self, sorter: Sorter<T>, all: &mut [T]) {
        let Some(threads) = self.threads else { return sorter.sort(all) };
        let nanos = NANOS * all.len();
        let longest = (all.len() / (2 * threads.width(nanos) - 1)).min(LONGEST_PIECE);
        let (mut pieces, mut rounds) = (vec![all], 2 * (self.length / longest).ilog2() + 4);
        while !pieces.is_empty() {
            rounds = rounds.saturating_sub(1);
            let is_last = rounds == 0 || pieces.iter().all(|piece| piece.len() <= longest);
            let slots: Vec<Mutex<[&mut [T]; 2]>> =
                pieces.into_iter().map(|piece| Mutex::new([piece, &mut []])).collect();
            threads.run(slots.len(), nanos, &|task, _| {
                let mut own = slots[task].lock().unwrap_or_else(PoisonError::into_inner);
                if is_last {
                    sorter.sort(std::mem::take(&mut own[0]));
                } else if own[0].len() > longest {
                    *own = sorter.split(std::mem::take(&mut own[0]));
                }
            });
            let left = slots.into_iter().filter_map(|slot| slot.into_inner().ok()).flatten();
            pieces = left.filter(|piece| !is_last && !piece.is_empty()).collect();
        }
    }
}

fn cast<T, U>((first, stride): Line<T>) -> Line<U> {
    (first.cast(), stride)
}
