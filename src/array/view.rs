//! Borrowed strided memory, which is what kernels read.

use super::{DType, Element, Layout, Number, with_element};
use crate::diagnostic::{Interrupt, Result};

/// Elements that lie at `layout`'s offsets from `base`, all initialised and readable for `'a`.
#[derive(Clone, Copy)]
pub struct View<'a> {
    base: *const u8,
    pub dtype: DType,
    layout: &'a Layout,
}

/// Evaluates `$body` with `$T` naming an unsigned integer as wide as `$dtype`.
macro_rules! with_bits {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype.size() {
            1 => {
                type $T = u8;
                $body
            }
            2 => {
                type $T = u16;
                $body
            }
            4 => {
                type $T = u32;
                $body
            }
            _ => {
                type $T = u64;
                $body
            }
        }
    };
}

pub(crate) use with_bits;

impl<'a> View<'a> {
    /// # Safety
    /// For `'a`, every offset of `layout` from `base` holds an initialised element of `dtype`.
    #[inline]
    pub unsafe fn new(base: *const u8, dtype: DType, layout: &'a Layout) -> Self {
        Self { base, dtype, layout }
    }

    pub fn base(self) -> *const u8 {
        self.base
    }

    pub fn layout(self) -> &'a Layout {
        self.layout
    }

    pub fn shape(self) -> &'a [usize] {
        &self.layout.shape
    }

    /// The address of the first element.
    #[inline]
    pub fn first(self) -> *const u8 {
        self.base.wrapping_offset(self.layout.offset * self.dtype.size() as isize)
    }

    /// The element at `position` in row-major order.
    #[inline]
    pub fn get(self, position: usize) -> Number {
        assert!(position < self.layout.size());
        let offset = self.layout.offset_of(position);
        // SAFETY: a position below the size has one of the layout's offsets.
        with_element!(self.dtype, T => unsafe { self.base.cast::<T>().offset(offset).read() }.number())
    }

    /// Visits every element in row-major order, converted to `T`.
    #[inline]
    pub fn each<T: Element>(self, mut visit: impl FnMut(T)) {
        with_element!(self.dtype, Own => self.layout.offsets(|offset| {
            // SAFETY: the offset is one of the layout's.
            let element = unsafe { self.base.cast::<Own>().offset(offset).read() };
            visit(element.number().to());
        }));
    }

    /// The first element that passes the test.
    pub fn find<T: Element>(self, test: impl Fn(&T) -> bool) -> Option<T> {
        let mut found = None;
        self.each(|element| found = found.or_else(|| Some(element).filter(&test)));
        found
    }

    /// Copies `count` elements from position `start` on.
    ///
    /// # Safety
    /// Those positions are below the size, and `out` has room for them outside this view.
    #[inline]
    pub unsafe fn copy_range(self, start: usize, count: usize, out: *mut u8) {
        let stride = self.layout.row().1;
        with_bits!(self.dtype, T => {
            let mut out = out.cast::<T>();
            // SAFETY: each run lies in the view, and the runs add up to `count` elements of `out`.
            self.layout.runs(start, count, |first, run| unsafe {
                copy_run(run, out, 1, self.base.cast::<T>().offset(first), stride);
                out = out.add(run);
            });
        });
    }

    /// Copies every element, in row-major order, unless it is interrupted.
    ///
    /// # Safety
    /// `out` has room for them outside this view.
    pub unsafe fn copy_to(self, out: *mut u8, interrupt: &Interrupt) -> Result<()> {
        let merged = self.layout.coalesced();
        // SAFETY: merging axes keeps the offsets, and the caller vouches for `out`.
        interrupt.in_stretches(merged.size(), |part| unsafe {
            let to = out.add(part.start * self.dtype.size());
            View::new(self.base, self.dtype, &merged).copy_range(part.start, part.len(), to)
        })
    }
}

/// Copies `count` elements, at least one, between two strided runs.
///
/// # Safety
/// Both runs are in bounds, the source is initialised, and they do not overlap.
#[inline(always)]
pub unsafe fn copy_run<T: Copy>(
    count: usize,
    to: *mut T,
    to_stride: isize,
    from: *const T,
    stride: isize,
) {
    // SAFETY: every access is to one of the `count` elements of either run.
    unsafe {
        match (to_stride, stride) {
            (1, 1) if count > 4 => std::ptr::copy_nonoverlapping(from, to, count),
            (1, 0) => {
                let element = from.read();
                (0..count).for_each(|i| to.add(i).write(element));
            }
            _ => (0..count as isize)
                .for_each(|i| to.offset(i * to_stride).write(from.offset(i * stride).read())),
        }
    }
}
