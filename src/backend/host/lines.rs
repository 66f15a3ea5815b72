//! The lines along one axis of an array, in bundles that are worked on side by side.

use super::{Context, Shared};
use crate::array::{Layout, View, coalesce_pair};
use crate::diagnostic::Result;

/// The most lines in a bundle.
pub const MOST: usize = 256;

/// Evenly spaced lines of one length.
#[derive(Clone, Copy)]
pub struct Strided<T> {
    first: *mut T,
    /// Elements from one line to the next, and from one element of a line to the next.
    pub step: isize,
    pub stride: isize,
}

impl<T> Strided<T> {
    #[inline(always)]
    pub fn at(&self, line: usize, position: usize) -> *mut T {
        self.first.wrapping_offset(line as isize * self.step + position as isize * self.stride)
    }

    #[inline(always)]
    pub fn starting_at(self, line: usize) -> Self {
        Self { first: self.at(line, 0), ..self }
    }
}

/// Calls `visit` with a count of lines, where they are, and where their results go. The result is
/// contiguous, and has `kept` elements along the axis. An interrupt may skip some.
pub fn in_bundles<T, O>(
    context: &Context,
    (view, axis): (View, usize),
    (out, kept): (*mut O, usize),
    visit: &(dyn Fn(usize, Strided<T>, Strided<O>) + Sync),
) -> Result<()> {
    let (layout, length) = (view.layout(), view.shape()[axis]);
    let (base, out) = (Shared::new(view.base()), Shared::new(out.cast()));
    let strided = |from: (isize, isize, isize), to: (isize, isize, isize)| {
        let (first, own) =
            (base.at::<T>(0).wrapping_offset(from.0), out.at::<O>(0).wrapping_offset(to.0));
        (
            Strided { first, step: from.1, stride: from.2 },
            Strided { first: own, step: to.1, stride: to.2 },
        )
    };
    let stride = layout.strides[axis];
    match layout.size() {
        0 => return Ok(()),
        size if size == length => {
            let (from, to) = strided((layout.offset, 0, stride), (0, 0, 1));
            visit(1, from, to);
            return context.interrupt.check();
        }
        _ => {}
    }
    let mut shape = layout.shape.clone();
    shape[axis] = kept;
    let result = Layout::contiguous(&shape);
    let [from, to] = coalesce_pair(&layout.without(axis), &result.without(axis));
    let ((run, step), to_step, to_stride) = (from.row(), to.row().1, result.strides[axis]);
    let most =
        if step == 1 { MOST } else { (16 * MOST / length).clamp(1, MOST).next_multiple_of(8) };
    let each = run.div_ceil(most);
    context.share(from.size() / run * each, 10 + length * most.min(run) / 3, &|bundles, _| {
        for bundle in bundles {
            let start = bundle % each * most;
            let line = bundle / each * run + start;
            let (from, to) = strided(
                (from.offset_of(line), step, stride),
                (to.offset_of(line), to_step, to_stride),
            );
            visit(most.min(run - start), from, to);
        }
    })
}
