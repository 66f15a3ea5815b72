//! `topk` of a value. In a plan it is a sort of which only some places are read.

use super::machine::Machine;
use super::sharing::Shared;
use crate::array::{Array, DType, Layout, Shape, View, with_element};
use crate::diagnostic::Result;

impl Machine {
    /// The `count` largest or smallest elements of each line along `axis`, and their positions.
    pub(super) fn top(
        &self,
        x: &Array,
        axis: usize,
        count: usize,
        largest: bool,
    ) -> Result<[Array; 2]> {
        let (mut from, length) = (x.layout().clone(), x.shape()[axis]);
        assert!(x.size() > 0 && (1..=length).contains(&count));
        // The end of a reversed line's order has the earlier of equal elements last.
        let places = if largest { length - count..length } else { 0..count };
        let turned = |at: usize| if largest { length - 1 - at } else { at };
        from.offset += turned(0) as isize * from.strides[axis];
        from.strides[axis] *= if largest { -1 } else { 1 };
        let mut shape = Shape::from_slice(x.shape());
        shape[axis] = count;
        // SAFETY: `from` has the offsets of `x`. The sort writes the places that are then read, each
        // of which holds a position in the line, and the loop fills both results.
        unsafe {
            let order = Array::blank(DType::I64, x.shape(), &self.pool)?;
            let view = View::new(x.view().base(), x.dtype(), &from);
            self.sort(view, (axis, places), true, Shared::new(order.data()))?;
            let (values, positions) = (
                Array::blank(x.dtype(), &shape, &self.pool)?,
                Array::blank(DType::I64, &shape, &self.pool)?,
            );
            let [from, sorted, to] =
                [&from, order.layout(), values.layout()].map(|own: &Layout| {
                    let (lines, stride) = (own.without(axis).coalesced(), own.strides[axis]);
                    move |line| {
                        let first = lines.offset_of(line);
                        move |at: usize| first + at as isize * stride
                    }
                });
            with_element!(x.dtype(), T => self.interrupt.in_stretches(x.size() / length, |lines| {
                for (from, sorted, to) in lines.map(|line| (from(line), sorted(line), to(line))) {
                    for at in 0..count {
                        let found = *order.data().cast::<i64>().offset(sorted(turned(at))) as usize;
                        let element = *view.base().cast::<T>().offset(from(found));
                        values.data().cast::<T>().offset(to(at)).write(element);
                        positions.data().cast::<i64>().offset(to(at)).write(turned(found) as i64);
                    }
                }
            }))?;
            Ok([values, positions])
        }
    }
}
