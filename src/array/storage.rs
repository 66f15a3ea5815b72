//! An array, the buffer that its clones and views share, and the pool that buffers return to.
//!
//! The buffer is our own and not candle's `CpuStorage`, which is a `Vec` for each dtype and so
//! allows none of what follows. A block of 4 KiB or more starts on a 64-byte boundary, and from
//! 2 MiB it is whole huge pages. An array of up to 64 bytes needs no block. Freed blocks of any
//! dtype are used again, because faulting in fresh pages costs more than most kernels. The price is
//! a copy into and out of the candle engine.

use std::any::Any;
use std::cell::{RefCell, RefMut, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use super::dtype::DType;
use super::element::{Element, Number, with_element};
use super::layout::Layout;
use super::memory::{Block, POOLED_BYTES, rounded};
use super::print;
use super::view::View;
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

    /// As `blank`, in memory that belongs to no pool.
    ///
    /// # Safety
    /// As for `blank`.
    #[inline]
    pub unsafe fn uninit(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::filling(Buffer::new(byte_count(dtype, shape))?, dtype, Layout::contiguous(shape)))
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

    #[inline]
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
    pub fn is_contiguous(&self) -> bool {
        self.0.whole.is_some() || self.0.layout.is_contiguous()
    }

    /// The element at `position` in row-major order.
    pub fn get(&self, position: usize) -> Number {
        self.view().get(position)
    }

    /// Another arrangement of this array's elements.
    ///
    /// # Safety
    /// Every offset of `layout` is that of an element of this array's buffer.
    pub unsafe fn with_layout(&self, layout: Layout) -> Self {
        let (buffer, dtype) = (self.0.buffer.clone(), self.0.dtype);
        Self(Rc::new(Parts { buffer, dtype, layout, whole: None }))
    }

    pub fn copy(&self, pool: &Pool) -> Result<Self> {
        match self.resident() {
            Some(resident) if resident.on_device() => resident.copy(self),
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

    /// Whether nothing else can see its buffer. Whoever writes to a buffer asks this first, and so a
    /// yes drops the [memo](Self::memo).
    #[inline]
    pub fn is_sole_owner(&self) -> bool {
        let is_sole = Rc::strong_count(&self.0) == 1 && Rc::strong_count(&self.0.buffer) == 1;
        if is_sole && let Storage::Heap { memo, .. } = &self.0.buffer.0 {
            memo.take();
        }
        is_sole
    }

    /// Room for what a backend works out from the buffer's elements. It is emptied before they change.
    pub(crate) fn memo(&self) -> Option<RefMut<'_, Option<Box<dyn Any>>>> {
        if let Storage::Heap { memo, .. } = &self.0.buffer.0 {
            Some(memo.borrow_mut())
        } else {
            None
        }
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
        let element = |index: &[usize]| self.get(self.position(index));
        print::array_text(self.0.dtype, self.shape(), &element, separator)
    }

    /// The place in row-major order of the element at `index`.
    pub fn position(&self, index: &[usize]) -> usize {
        index.iter().zip(self.shape()).fold(0, |at, (i, length)| at * length + i)
    }

    /// # Safety
    /// The buffer holds a contiguous array of this type, or will before anything reads it.
    pub unsafe fn from_resident(resident: Rc<dyn Resident>, dtype: DType, shape: &[usize]) -> Self {
        let buffer = Rc::new(Buffer::from_resident(resident));
        Self(Rc::new(Parts { buffer, dtype, layout: Layout::contiguous(shape), whole: None }))
    }

    #[inline]
    pub fn resident(&self) -> Option<&dyn Resident> {
        self.0.buffer.resident()
    }

    /// Whether looking at an element would fetch the buffer.
    #[inline]
    pub fn on_device(&self) -> bool {
        self.resident().is_some_and(Resident::on_device)
    }

    /// Fetches now, for a caller that must not go on if the device has failed.
    pub fn fetch(&self) -> Result<()> {
        self.resident().map_or(Ok(()), Resident::fetch)
    }

    pub fn buffer_bytes(&self) -> usize {
        self.0.buffer.capacity()
    }

    /// Tells this array's buffer from every other that is alive, without looking at it.
    pub fn buffer_id(&self) -> usize {
        Rc::as_ptr(&self.0.buffer) as usize
    }

    /// Visits the elements' bytes in row-major order, about `most` at a time.
    pub fn each_chunk(
        &self,
        most: usize,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.fetch()?;
        if let Some(bytes) = self.as_bytes() {
            return bytes.chunks(most).try_for_each(visit);
        }
        let (layout, size) = (self.layout().coalesced(), self.dtype().size());
        let mut words = vec![0u64; most / 8];
        let (out, room) = (words.as_mut_ptr().cast::<u8>(), words.len() * 8 / size);
        (0..self.size()).step_by(room).try_for_each(|start| {
            let count = room.min(self.size() - start);
            // SAFETY: merging axes keeps the array's offsets, the positions are below its size,
            // and `words` is aligned for any dtype and has room for `count` elements.
            visit(unsafe {
                View::new(self.view().base(), self.dtype(), &layout).copy_range(start, count, out);
                std::slice::from_raw_parts(out, count * size)
            })
        })
    }

    /// Another arrangement of its buffer, if that reaches no further than this array does.
    pub fn arranged(&self, layout: Layout) -> Option<Self> {
        let (own, new) = (self.layout().reach(), layout.reach());
        let is_within = new.is_empty() || own.start <= new.start && new.end <= own.end;
        // SAFETY: a buffer is filled as one contiguous array, of which every other is a view.
        // So whatever lies between two of its elements is an element too.
        is_within.then(|| unsafe { self.with_layout(layout) })
    }

    /// A vector from the lowest to the highest element of two views of one buffer.
    pub fn spanning(&self, other: &Self) -> Self {
        let (a, b) = (self.layout().reach(), other.layout().reach());
        assert!(self.buffer_id() == other.buffer_id() && self.dtype() == other.dtype());
        assert_eq!(a.is_empty(), b.is_empty());
        let (start, end) = (a.start.min(b.start), a.end.max(b.end));
        let length = if a.is_empty() { 0 } else { (end - start) as usize };
        // SAFETY: as in `arranged`.
        unsafe {
            self.with_layout(Layout { offset: start as isize, ..Layout::contiguous(&[length]) })
        }
    }
}

const INLINE_BYTES: usize = 64;

const POOL_LIMIT_BYTES: usize = 512 << 20;

const POOL_LIMIT_BLOCKS: usize = 32;

const RECYCLED_BYTES: usize = 64 << 10;

const RECYCLED_ARRAYS: usize = 12;

/// Uninitialised until written. Holders agree that only a sole owner writes.
pub struct Buffer(Storage);

impl Buffer {
    #[inline]
    pub fn new(bytes: usize) -> Result<Self> {
        if bytes <= INLINE_BYTES {
            return Ok(Self::small());
        }
        Ok(Self(Storage::Heap {
            block: Some(Block::new(bytes)?),
            home: Weak::new(),
            memo: RefCell::default(),
        }))
    }

    /// Room for at least one element of any dtype.
    #[inline]
    pub fn small() -> Self {
        Self(Storage::Inline(UnsafeCell::new(MaybeUninit::uninit())))
    }

    pub(super) fn from_resident(resident: Rc<dyn Resident>) -> Self {
        Self(Storage::Device(resident))
    }

    #[inline]
    pub(super) fn resident(&self) -> Option<&dyn Resident> {
        if let Storage::Device(resident) = &self.0 { Some(&**resident) } else { None }
    }

    /// Aligned for every dtype, and valid until the buffer moves or is dropped.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        match &self.0 {
            Storage::Inline(cell) => cell.get().cast(),
            Storage::Heap { block, .. } => {
                block.as_ref().map_or(NonNull::dangling(), |b| b.data).as_ptr()
            }
            Storage::Device(resident) => fetched(&**resident),
        }
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        match &self.0 {
            Storage::Inline(_) => INLINE_BYTES,
            Storage::Heap { block, .. } => block.as_ref().map_or(0, |block| block.size),
            Storage::Device(resident) => resident.bytes(),
        }
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Storage::Heap { block, home, .. } = &mut self.0
            && let Some(spares) = home.upgrade()
        {
            let mut spares = spares.borrow_mut();
            spares.extend(block.take());
            let held = |spares: &[Block]| spares.iter().map(|b| b.size).sum::<usize>();
            while spares.len() > POOL_LIMIT_BLOCKS || held(&spares) > POOL_LIMIT_BYTES {
                spares.remove(0);
            }
        }
    }
}

enum Storage {
    Inline(UnsafeCell<MaybeUninit<[u64; INLINE_BYTES / 8]>>),
    Heap { block: Option<Block>, home: Weak<Spares>, memo: RefCell<Option<Box<dyn Any>>> },
    Device(Rc<dyn Resident>),
}

type Spares = RefCell<Vec<Block>>;

/// Keeps large freed blocks, because faulting in fresh pages costs more than most kernels.
#[derive(Default)]
pub struct Pool {
    blocks: Rc<Spares>,
    /// Small arrays that are spent, kept whole, because a call's next results are mostly like them.
    arrays: RefCell<Vec<Array>>,
    /// Stops a long copy into this pool's memory.
    pub interrupt: Interrupt,
}

impl Pool {
    pub fn new(interrupt: Interrupt) -> Self {
        Self { interrupt, ..Self::default() }
    }

    #[inline]
    pub fn recycle(&self, array: Array) {
        if array.0.whole.is_some()
            && array.is_sole_owner()
            && array.0.buffer.capacity() <= RECYCLED_BYTES
        {
            let mut arrays = self.arrays.borrow_mut();
            if arrays.len() == RECYCLED_ARRAYS {
                arrays.remove(0);
            }
            arrays.push(array);
        }
    }

    #[inline]
    pub(super) fn recycled(&self, dtype: DType, shape: &[usize]) -> Option<Array> {
        let mut arrays = self.arrays.borrow_mut();
        let at = arrays
            .iter()
            .rposition(|array| array.dtype() == dtype && array.shape().iter().eq(shape))?;
        Some(arrays.swap_remove(at))
    }

    #[inline]
    pub fn take(&self, bytes: usize) -> Result<Buffer> {
        if bytes < POOLED_BYTES {
            return Buffer::new(bytes);
        }
        let mut spares = self.blocks.borrow_mut();
        let fitting = bytes..bytes.saturating_add(bytes / 4).max(rounded(bytes) + 1);
        let block = match spares.iter().rposition(|spare| fitting.contains(&spare.size)) {
            Some(at) => spares.remove(at),
            None if let Some(at) = spares.iter().rposition(|spare| spare.can_be_cut_to(bytes)) => {
                spares.remove(at).cut_to(bytes)
            }
            None => Block::new(bytes).or_else(|_| {
                spares.clear();
                Block::new(bytes)
            })?,
        };
        let (home, memo) = (Rc::downgrade(&self.blocks), RefCell::default());
        Ok(Buffer(Storage::Heap { block: Some(block), home, memo }))
    }
}

#[cold]
#[inline(never)]
fn fetched(resident: &dyn Resident) -> *mut u8 {
    resident.look()
}

#[cfg(target_os = "linux")]
#[test]
fn a_larger_spare_is_cut_down_but_not_to_less_than_half() {
    use super::memory::HUGE_PAGE;
    let pool = Pool::default();
    let first = pool.take(8 * HUGE_PAGE).unwrap().data();
    assert_ne!(pool.take(3 * HUGE_PAGE).unwrap().data(), first);
    let half = pool.take(4 * HUGE_PAGE).unwrap();
    assert_eq!((half.data(), half.capacity()), (first, 4 * HUGE_PAGE));
    drop(half);
    assert_ne!(pool.take(8 * HUGE_PAGE).unwrap().data(), first);
}

/// A buffer on a device, with room on the host for a copy that is only ever read.
pub trait Resident: Any {
    fn bytes(&self) -> usize;

    /// Whether the host has no current copy.
    fn on_device(&self) -> bool;

    fn fetch(&self) -> Result<()>;

    /// The host's copy, fetched first. It is initialised even if the device fails, which the
    /// device must then report by other means.
    fn look(&self) -> *mut u8;

    /// A contiguous copy, made on the device, of an array that lies in this buffer.
    fn copy(&self, array: &Array) -> Result<Array>;
}
