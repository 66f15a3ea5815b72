//! Shapes and strides: where each element of an array lies in its buffer.

use smallvec::{SmallVec, smallvec};

pub type Shape = SmallVec<[usize; 4]>;
pub type Strides = SmallVec<[isize; 4]>;

/// Strides and the offset count elements, not bytes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub shape: Shape,
    pub strides: Strides,
    pub offset: isize,
}

// The derived `clone` would copy item by item.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) = (Shape::from_slice(&self.shape), Strides::from_slice(&self.strides));
        Self { shape, strides, offset: self.offset }
    }
}

impl Layout {
    #[inline]
    pub fn contiguous(shape: &[usize]) -> Self {
        let mut strides: Strides = smallvec![0; shape.len()];
        let mut stride = 1isize;
        for (slot, &length) in strides.iter_mut().zip(shape).rev() {
            *slot = stride;
            stride = stride.wrapping_mul(length.max(1) as isize);
        }
        Self { shape: Shape::from_slice(shape), strides, offset: 0 }
    }

    /// Without gaps, and with its axes in this order, the outermost first.
    pub fn dense(shape: &[usize], order: &[usize]) -> Self {
        let mut layout = Self::contiguous(shape);
        let transposed = Self::contiguous(&layout.pick(order.iter().copied()).shape);
        order
            .iter()
            .zip(transposed.strides)
            .for_each(|(&axis, stride)| layout.strides[axis] = stride);
        layout
    }

    /// The order of axes in which it is contiguous, if there is one.
    pub fn dense_order(&self) -> Option<Shape> {
        let mut order: Shape = (0..self.rank()).collect();
        if !self.is_contiguous() {
            order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis]));
        }
        self.pick(order.iter().copied()).is_contiguous().then_some(order)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn push(&mut self, length: usize, stride: isize) {
        self.shape.push(length);
        self.strides.push(stride);
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The layout of some of the axes alone, in the order given.
    pub fn pick(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut picked = Self { offset: self.offset, ..Self::default() };
        axes.into_iter().for_each(|axis| picked.push(self.shape[axis], self.strides[axis]));
        picked
    }

    /// That of the first element of each line along `axis`.
    pub fn without(&self, axis: usize) -> Self {
        self.pick((0..self.rank()).filter(|&own| own != axis))
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        for (length, stride) in self.axes().rev() {
            if length != 1 && stride != expected {
                return self.size() == 0;
            }
            expected *= length as isize;
        }
        true
    }

    /// Repeats elements to fill `shape`, to which this layout's shape must broadcast.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        let mut strides: Strides = smallvec![0; shape.len()];
        for (slot, (length, stride)) in strides.iter_mut().rev().zip(self.axes().rev()) {
            *slot = if length == 1 { 0 } else { stride };
        }
        Self { shape: Shape::from_slice(shape), strides, offset: self.offset }
    }

    /// The same elements in the same order, on as few axes as possible.
    pub fn coalesced(&self) -> Self {
        let mut merged = Self { offset: self.offset, ..Self::default() };
        for (length, stride) in self.axes().filter(|&(length, _)| length != 1) {
            match (merged.shape.last_mut(), merged.strides.last_mut()) {
                (Some(outer), Some(step)) if *step == stride.wrapping_mul(length as isize) => {
                    *outer *= length;
                    *step = stride;
                }
                _ => merged.push(length, stride),
            }
        }
        merged
    }

    /// The same elements under another shape of the same size, if strides can express that.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut result = Self { offset: self.offset, ..Self::contiguous(shape) };
        if self.is_contiguous() {
            return Some(result);
        }
        let merged = self.coalesced();
        let mut runs = merged.axes().rev();
        let (mut left, mut stride) = (1, 0);
        for (slot, &length) in result.strides.iter_mut().zip(shape).rev() {
            if left == 1 && length != 1 {
                (left, stride) = runs.next()?;
            }
            if left % length != 0 {
                return None;
            }
            *slot = stride;
            left /= length;
            stride *= length as isize;
        }
        Some(result)
    }

    /// Where the element lies that comes at `position` in row-major order.
    #[inline]
    pub fn offset_of(&self, mut position: usize) -> isize {
        let Some((&outermost, strides)) = self.strides.split_first() else { return self.offset };
        let mut offset = self.offset;
        for (&length, &stride) in self.shape[1..].iter().zip(strides).rev() {
            offset += (position % length) as isize * stride;
            position /= length;
        }
        offset + position as isize * outermost
    }

    /// The length and stride of the last axis; a scalar is a row of one.
    #[inline]
    pub fn row(&self) -> (usize, isize) {
        self.axes().next_back().unwrap_or((1, 1))
    }

    /// Visits `count` elements from position `start` on, as runs along the last axis: each is a
    /// first offset and a number of elements.
    #[inline]
    pub fn runs(&self, start: usize, mut count: usize, mut visit: impl FnMut(isize, usize)) {
        if count == 0 {
            return;
        }
        let (length, stride) = self.row();
        if self.rank() <= 1 {
            return visit(self.offset + start as isize * stride, count);
        }
        let (rows, step) = (self.shape[self.rank() - 2], self.strides[self.rank() - 2]);
        let (mut row, mut column) = (start / length, start % length);
        while count > 0 {
            let mut first = self.offset_of(row * length);
            for _ in row % rows..rows {
                let run = count.min(length - column);
                visit(first + column as isize * stride, run);
                (count, column, first, row) = (count - run, 0, first + step, row + 1);
                if count == 0 {
                    return;
                }
            }
        }
    }

    /// Visits the offset of every element, in row-major order.
    #[inline]
    pub fn offsets(&self, mut visit: impl FnMut(isize)) {
        let stride = self.row().1;
        self.runs(0, self.size(), |first, run| {
            (0..run as isize).for_each(|i| visit(first + i * stride));
        });
    }

    /// From the lowest offset to just past the highest.
    pub fn reach(&self) -> std::ops::Range<i128> {
        let first = self.offset as i128;
        if self.shape.contains(&0) {
            return first..first;
        }
        self.axes().fold(first..first + 1, |all, (length, stride)| {
            let far = (length as i128 - 1) * stride as i128;
            all.start.saturating_add(far.min(0))..all.end.saturating_add(far.max(0))
        })
    }
}

/// Merges the axes that can be merged in both of two layouts of one shape.
pub fn coalesce_pair(a: &Layout, b: &Layout) -> [Layout; 2] {
    let mut pair = [a, b].map(|layout| Layout { offset: layout.offset, ..Layout::default() });
    for axis in (0..a.rank()).filter(|&axis| a.shape[axis] != 1) {
        let length = a.shape[axis];
        let strides = [a.strides[axis], b.strides[axis]];
        let merges = pair.iter().zip(strides).all(|(merged, stride)| {
            merged.strides.last() == Some(&stride.wrapping_mul(length as isize))
        });
        for (merged, stride) in pair.iter_mut().zip(strides) {
            let outer = if merges { merged.strides.pop().and(merged.shape.pop()) } else { None };
            merged.push(outer.unwrap_or(1) * length, stride);
        }
    }
    pair
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(layout: &Layout) -> Vec<isize> {
        let mut all = Vec::new();
        layout.offsets(|offset| all.push(offset));
        all
    }

    #[test]
    fn a_reshape_keeps_the_order_of_elements_or_is_refused() {
        let transposed = Layout::contiguous(&[4, 6]).pick([1, 0]);
        let split = transposed.reshaped(&[2, 3, 1, 2, 2]).unwrap();
        assert_eq!(offsets(&split), offsets(&transposed));
        assert_eq!(transposed.reshaped(&[24]), None);
        assert_eq!(transposed.reshaped(&[4, 6]), None);
    }

    #[test]
    fn runs_start_and_stop_in_the_middle_of_rows() {
        let layout = Layout::contiguous(&[3, 4, 5]).pick([2, 0, 1]);
        let mut seen = Vec::new();
        layout.runs(7, 30, |first, run| seen.extend((0..run as isize).map(|i| first + i * 5)));
        assert_eq!(seen, (7..37).map(|i| layout.offset_of(i)).collect::<Vec<_>>());
    }
}
