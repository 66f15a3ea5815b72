//! Adding to elements, or to short rows, in one pass that checks each index as it comes to it.

use crate::array::{DType, Layout, Shape, View};
use crate::backend::simd::Scalar;
use crate::diagnostic::Result;
use crate::graph::{Binary, Item, Prim, Step, Write, position};

/// A longer row is better added with vectors.
const MOST_WIDTH: usize = 7;

/// A write along the first `N` axes. Its strides count elements.
struct Scatter<'a, const N: usize> {
    target: *mut u8,
    /// How many rows are added to, and the elements of each.
    count: usize,
    width: usize,
    /// For each axis: the first index, the stride to the next, and the axis's length.
    indices: [(*const i64, isize, usize); N],
    /// With the stride from row to row, and that along a row.
    value: (View<'a>, isize, isize),
}

/// Says whether the write is of that kind, and so is done. A failure leaves it half done.
///
/// # Safety
/// The type rule has passed. `target` is a writable contiguous array of `shape`, apart from the
/// value and the indices.
pub unsafe fn add_to_rows(
    write: &Write,
    target: (*mut u8, &[usize]),
    operands: &[View],
) -> Result<bool> {
    let [Step { prim: Prim::Index(items), .. }] = &write.path[..] else { return Ok(false) };
    let picked = items.iter().take_while(|item| **item == Item::At).count();
    let suits = write.combine == Some(Binary::Add)
        && items[picked..].iter().all(|item| *item == Item::WHOLE);
    // SAFETY: the caller makes the same promise.
    unsafe {
        match *operands {
            [value, i] if suits => {
                Scatter::of(target, value, [i]).map_or(Ok(false), |own| own.add())
            }
            [value, i, j] if suits => {
                Scatter::of(target, value, [i, j]).map_or(Ok(false), |own| own.add())
            }
            _ => Ok(false),
        }
    }
}

/// That of elements which are evenly spaced.
fn stride(layout: &Layout) -> Option<isize> {
    Some(layout.coalesced()).filter(|own| own.rank() <= 1).map(|own| own.row().1)
}

impl<'a, const N: usize> Scatter<'a, N> {
    fn of((target, shape): (*mut u8, &[usize]), value: View<'a>, given: [View; N]) -> Option<Self> {
        let (picks, row) = (given[0].shape(), &shape[N..]);
        let (width, part) =
            (row.iter().product(), Shape::from_iter(picks.iter().chain(row).copied()));
        let suits = (1..=MOST_WIDTH).contains(&width)
            && given.iter().all(|own| own.shape() == picks)
            && value.shape().len() <= part.len();
        let spread = suits.then(|| value.layout().broadcast(&part))?;
        let mut indices = [(std::ptr::null(), 0, 0); N];
        for (axis, own) in given.iter().enumerate() {
            indices[axis] = (own.first().cast(), stride(own.layout())?, shape[axis]);
        }
        let [step, along] =
            [0..picks.len(), picks.len()..part.len()].map(|axes| stride(&spread.pick(axes)));
        Some(Self {
            target,
            count: picks.iter().product(),
            width,
            indices,
            value: (value, step?, along?),
        })
    }

    unsafe fn add(&self) -> Result<bool> {
        // SAFETY: the value has the target's dtype.
        unsafe {
            match self.value.0.dtype {
                DType::F32 => self.add_as::<f32>()?,
                DType::F64 => self.add_as::<f64>()?,
                DType::I64 => self.add_as::<i64>()?,
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    unsafe fn add_as<T: Scalar>(&self) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe {
            match self.width {
                1 => self.add_rows::<T>(1),
                2 => self.add_rows::<T>(2),
                3 => self.add_rows::<T>(3),
                width => self.add_rows::<T>(width),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_rows<T: Scalar>(&self, width: usize) -> Result<()> {
        let Self { count, indices, value: (value, step, along), .. } = *self;
        let (target, values) = (self.target.cast::<T>(), value.first().cast::<T>());
        for at in 0..count as isize {
            // SAFETY: each index is brought within the target or fails, and has a row of the value.
            unsafe {
                let mut row = 0;
                for (axis, (given, apart, length)) in indices.into_iter().enumerate() {
                    let mut own = *given.offset(at * apart) as usize;
                    if own >= length {
                        std::hint::cold_path();
                        own = position(own as i64, length, axis)?;
                    }
                    row = row * length + own;
                }
                for column in 0..width {
                    let to = target.add(row * width + column);
                    *to = (*to).plus(*values.offset(at * step + column as isize * along));
                }
            }
        }
        Ok(())
    }
}
