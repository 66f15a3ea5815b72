//! Memory for arrays: aligned, refused when the machine lacks it, and pooled when large.

use std::alloc;
use std::cell::{RefCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use super::{Array, DType, Resident};
use crate::diagnostic::{Diagnostic, Interrupt, Result, error};

const INLINE_BYTES: usize = 64;
/// From this size on a block is aligned for SIMD and goes back to its pool.
const POOLED_BYTES: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on the system is asked how much memory it has left.
const CHECKED_BYTES: usize = 128 << 20;
/// A spare of huge pages is cut down for a smaller request, but by no more than this factor.
const SMALLEST_CUT: usize = 2;
const POOL_LIMIT_BYTES: usize = 512 << 20;
const POOL_LIMIT_BLOCKS: usize = 32;
const RECYCLED_BYTES: usize = 64 << 10;
const RECYCLED_ARRAYS: usize = 12;

/// Uninitialised until written. Holders agree that only a sole owner writes.
pub struct Buffer(Storage);

enum Storage {
    Inline(UnsafeCell<MaybeUninit<[u64; INLINE_BYTES / 8]>>),
    Heap { block: Option<Block>, home: Weak<Spares> },
    Device(Rc<dyn Resident>),
}

struct Block {
    data: NonNull<u8>,
    /// The bytes that may be used. The rest of the layout has been given back to the system.
    size: usize,
    layout: alloc::Layout,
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
        Ok(Buffer(Storage::Heap { block: Some(block), home: Rc::downgrade(&self.blocks) }))
    }
}

impl Buffer {
    #[inline]
    pub fn new(bytes: usize) -> Result<Self> {
        if bytes <= INLINE_BYTES {
            return Ok(Self::small());
        }
        Ok(Self(Storage::Heap { block: Some(Block::new(bytes)?), home: Weak::new() }))
    }

    /// Room for at least one element of any dtype.
    #[inline]
    pub fn small() -> Self {
        Self(Storage::Inline(UnsafeCell::new(MaybeUninit::uninit())))
    }

    pub(super) fn on_device(resident: Rc<dyn Resident>) -> Self {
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

#[cold]
#[inline(never)]
fn fetched(resident: &dyn Resident) -> *mut u8 {
    resident.look()
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Storage::Heap { block, home } = &mut self.0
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

/// Large blocks are whole huge pages.
fn rounded(bytes: usize) -> usize {
    if bytes >= HUGE_PAGE {
        bytes.min(isize::MAX as usize).next_multiple_of(HUGE_PAGE)
    } else {
        bytes
    }
}

impl Block {
    fn new(bytes: usize) -> Result<Self> {
        check_available(bytes)?;
        let alignment = match bytes {
            HUGE_PAGE.. => HUGE_PAGE,
            POOLED_BYTES.. => 64,
            _ => 16,
        };
        let layout = alloc::Layout::from_size_align(rounded(bytes).max(1), alignment);
        let layout = layout.map_err(|_| out_of_memory(bytes))?;
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc(layout) });
        let data = data.ok_or_else(|| out_of_memory(bytes))?;
        #[cfg(target_os = "linux")]
        if alignment == HUGE_PAGE {
            // SAFETY: the range is the page-aligned block just allocated, and the advice changes
            // no contents. If it is refused, ordinary pages serve.
            unsafe { libc::madvise(data.as_ptr().cast(), layout.size(), libc::MADV_HUGEPAGE) };
        }
        Ok(Self { data, size: layout.size(), layout })
    }

    fn can_be_cut_to(&self, bytes: usize) -> bool {
        cfg!(target_os = "linux")
            && bytes >= HUGE_PAGE
            && bytes <= self.size
            && self.layout.size() / SMALLEST_CUT <= rounded(bytes)
    }

    fn cut_to(mut self, bytes: usize) -> Self {
        let kept = rounded(bytes);
        #[cfg(target_os = "linux")]
        // SAFETY: the range is whole pages at the end of this block, which nothing uses from now on.
        unsafe {
            libc::madvise(
                self.data.as_ptr().add(kept).cast(),
                self.size - kept,
                libc::MADV_DONTNEED,
            )
        };
        self.size = kept;
        self
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `data` came from `alloc` with this layout, and is freed only here.
        unsafe { alloc::dealloc(self.data.as_ptr(), self.layout) }
    }
}

/// Refuses what the system would refuse, as under `ulimit -v`, and what it would promise now and
/// kill the process for later.
pub fn check_available(bytes: usize) -> Result<()> {
    let is_granted =
        || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok();
    let refused = bytes >= CHECKED_BYTES
        && (available_bytes().is_some_and(|left| bytes > left) || !is_granted());
    if refused { Err(out_of_memory(bytes)) } else { Ok(()) }
}

fn available_bytes() -> Option<usize> {
    let number = |path: &str, key: &str| -> Option<usize> {
        let text = std::fs::read_to_string(path).ok()?;
        let line = text.lines().find_map(|line| line.strip_prefix(key))?;
        line.split_whitespace().next()?.parse().ok()
    };
    let machine = number("/proc/meminfo", "MemAvailable:")?.saturating_mul(1024);
    let container = number("/sys/fs/cgroup/memory.max", "").map(|limit| {
        limit.saturating_sub(number("/sys/fs/cgroup/memory.stat", "anon ").unwrap_or(0))
    });
    Some(machine.min(container.unwrap_or(usize::MAX)))
}

/// An empty vector with room for `count` items, or an error where `Vec` would abort.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, count)?;
    Ok(items)
}

/// Makes room for `more` items, or gives an error where `Vec` would abort.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if items.capacity() - items.len() >= more {
        return Ok(());
    }
    let bytes = items.len().saturating_add(more.max(items.len())).saturating_mul(size_of::<T>());
    check_available(bytes)?;
    items.try_reserve(more).map_err(|_| out_of_memory(bytes))
}

pub fn out_of_memory(bytes: usize) -> Diagnostic {
    error!("not enough memory: this needs {}", byte_text(bytes))
}

pub fn byte_text(bytes: usize) -> String {
    let units = ["kB", "MB", "GB", "TB", "PB", "EB"];
    match bytes.checked_ilog10().map_or(0, |digits| digits / 3) {
        0 => format!("{bytes} B"),
        power => {
            format!(
                "{:.1} {}",
                bytes as f64 / 1000f64.powi(power as i32),
                units[power as usize - 1]
            )
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_larger_spare_is_cut_down_but_not_to_less_than_half() {
    let pool = Pool::default();
    let first = pool.take(8 * HUGE_PAGE).unwrap().data();
    assert_ne!(pool.take(3 * HUGE_PAGE).unwrap().data(), first);
    let half = pool.take(4 * HUGE_PAGE).unwrap();
    assert_eq!((half.data(), half.capacity()), (first, 4 * HUGE_PAGE));
    drop(half);
    assert_ne!(pool.take(8 * HUGE_PAGE).unwrap().data(), first);
}
