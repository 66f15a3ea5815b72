//! Values: dtypes, buffers, strided views and their printing.
//!
//! Knows no graphs: it imports only `diagnostic`.

mod buffer;
mod dtype;
mod element;
mod float_text;
mod layout;
mod print;
mod resident;
mod view;

use std::ptr::NonNull;
use std::rc::Rc;

pub use buffer::{Buffer, Pool, byte_text, check_available, reserve, reserved};
pub use dtype::DType;
pub(crate) use element::with_element;
pub use element::{Element, Number};
pub use float_text::{float_text, nearest};
pub use layout::{Layout, Shape, Strides, coalesce_pair};
pub use print::{EDGE, THRESHOLD, words};
pub use resident::Resident;
pub(crate) use view::with_bits;
pub use view::{View, copy_run};

use crate::diagnostic::{Interrupt, Result};

/// An immutable array. Clones and views share one buffer, which only a sole owner may change.
///
/// Every offset of the layout holds an initialised element of the dtype.
#[derive(Clone)]
pub struct Array(Rc<Parts>);

struct Parts {
    buffer: Rc<Buffer>,
    dtype: DType,
    layout: Layout,
    /// The first element's address, if the array was made contiguous in a host buffer of its own.
    whole: Option<NonNull<u8>>,
}

/// Saturates, so that an impossible size fails where it is allocated.
#[inline]
pub fn byte_count(dtype: DType, shape: &[usize]) -> usize {
    shape.iter().fold(dtype.size(), |bytes, &length| bytes.saturating_mul(length))
}

impl Array {
    /// A contiguous array that has yet to be filled.
    ///
    /// # Safety
    /// The caller writes every element, through `data`, before any is read.
    #[inline]
    pub unsafe fn blank(dtype: DType, shape: &[usize], pool: &Pool) -> Result<Self> {
        if let Some(spent) = pool.recycled(dtype, shape) {
            return Ok(spent);
        }
        Self::allocate(dtype, shape, pool)
    }

    #[inline(never)]
    fn allocate(dtype: DType, shape: &[usize], pool: &Pool) -> Result<Self> {
        Ok(Self::filling(pool.take(byte_count(dtype, shape))?, dtype, Layout::contiguous(shape)))
    }

    /// For a host buffer and a contiguous layout. The caller writes the elements.
    #[inline]
    fn filling(buffer: Buffer, dtype: DType, layout: Layout) -> Self {
        let buffer = Rc::new(buffer);
        Self(Rc::new(Parts { whole: NonNull::new(buffer.data()), buffer, dtype, layout }))
    }

    #[inline]
    pub fn scalar(dtype: DType, number: Number) -> Self {
        let scalar = Self::filling(Buffer::small(), dtype, Layout::default());
        // SAFETY: the buffer is ours alone, and holds one element of any dtype.
        with_element!(dtype, T => unsafe { scalar.data().cast::<T>().write(number.to()) });
        scalar
    }

    pub fn int(integer: i64) -> Self {
        Self::scalar(DType::I64, Number::Int(integer))
    }

    /// A contiguous array whose elements are asked for in row-major order.
    pub fn from_fn<T: Element>(
        shape: &[usize],
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        let buffer = Buffer::new(byte_count(T::DTYPE, shape))?;
        let array = Self::filling(buffer, T::DTYPE, Layout::contiguous(shape));
        let first = array.data().cast::<T>();
        for position in 0..array.size() {
            // SAFETY: the buffer is ours alone, and has room for the layout's size.
            unsafe { first.add(position).write(element(position)) }
        }
        Ok(array)
    }

    pub fn from_numbers(dtype: DType, shape: &[usize], numbers: &[Number]) -> Result<Self> {
        with_element!(dtype, T => Self::from_fn(shape, |position| numbers[position].to::<T>()))
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.0.layout.shape
    }

    pub fn rank(&self) -> usize {
        self.0.layout.rank()
    }

    pub fn size(&self) -> usize {
        self.0.layout.size()
    }

    pub fn bytes(&self) -> usize {
        byte_count(self.0.dtype, self.shape())
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        // SAFETY: by the invariant of `Array`; nothing writes to a buffer that is borrowed.
        unsafe { View::new(self.0.buffer.data(), self.0.dtype, &self.0.layout) }
    }

    /// The address of the first element.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.0.whole.map_or_else(|| self.find_data(), NonNull::as_ptr)
    }

    #[inline(never)]
    fn find_data(&self) -> *mut u8 {
        self.view().first().cast_mut()
    }

    #[inline]
    fn is_contiguous(&self) -> bool {
        self.0.whole.is_some() || self.0.layout.is_contiguous()
    }

    /// The element at `position` in row-major order.
    pub fn get(&self, position: usize) -> Number {
        self.view().get(position)
    }

    /// Another arrangement of this array's elements.
    ///
    /// # Safety
    /// Every offset of `layout` is one of this array's.
    pub unsafe fn with_layout(&self, layout: Layout) -> Self {
        let (buffer, dtype) = (self.0.buffer.clone(), self.0.dtype);
        Self(Rc::new(Parts { buffer, dtype, layout, whole: None }))
    }

    pub fn copy(&self, pool: &Pool) -> Result<Self> {
        match self.resident() {
            Some(resident) if resident.is_away() => resident.copy(self),
            _ => self.copy_on_host(pool),
        }
    }

    pub fn copy_on_host(&self, pool: &Pool) -> Result<Self> {
        self.copy_heeding(pool, &pool.interrupt)
    }

    fn copy_heeding(&self, pool: &Pool, interrupt: &Interrupt) -> Result<Self> {
        self.fetch()?;
        // SAFETY: the new buffer is as large as this array, and `copy_to` fills it.
        unsafe {
            let copy = Self::blank(self.0.dtype, self.shape(), pool)?;
            self.view().copy_to(copy.data(), interrupt)?;
            Ok(copy)
        }
    }

    pub fn contiguous(self, pool: &Pool) -> Result<Self> {
        if self.is_contiguous() { Ok(self) } else { self.copy(pool) }
    }

    /// Contiguous, and not a small part of a buffer that it would keep alive.
    pub fn compact(self, pool: &Pool) -> Result<Self> {
        let pins = self.0.buffer.capacity() > self.bytes().saturating_mul(2).max(64);
        if pins { self.copy(pool) } else { self.contiguous(pool) }
    }

    /// Whether nothing else can see its buffer.
    #[inline]
    pub fn is_sole_owner(&self) -> bool {
        Rc::strong_count(&self.0) == 1 && Rc::strong_count(&self.0.buffer) == 1
    }

    /// Whether the host may write to its buffer.
    #[inline]
    fn is_alone(&self) -> bool {
        self.is_sole_owner() && self.resident().is_none()
    }

    /// Whether the two are one array, and not only equal.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Makes this array contiguous and the sole owner of a host buffer, so that it may be written.
    #[inline]
    pub fn unshare(&mut self, pool: &Pool) -> Result<()> {
        if !self.is_alone() || !self.is_contiguous() {
            // Taking a write back needs this too, and that must not stop half-way.
            *self = self.copy_heeding(pool, &Interrupt::default())?;
        }
        Ok(())
    }

    /// The elements as bytes, if they are contiguous.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        let bytes = || match self.bytes() {
            0 => &[][..],
            // SAFETY: contiguous elements, without padding, that nothing writes while borrowed.
            count => unsafe { std::slice::from_raw_parts(self.data(), count) },
        };
        self.is_contiguous().then(bytes)
    }

    /// As NumPy prints it, with `separator` between elements.
    pub fn text(&self, separator: &str) -> String {
        let element = |index: &[usize]| {
            self.get(index.iter().zip(self.shape()).fold(0, |at, (i, length)| at * length + i))
        };
        print::array_text(self.0.dtype, self.shape(), &element, separator)
    }
}
