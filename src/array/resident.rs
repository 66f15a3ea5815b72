//! Arrays whose elements lie on a device, and come to the host when something looks at them.

use std::any::Any;
use std::rc::Rc;

use super::{Array, Buffer, DType, Layout, Parts};
use crate::diagnostic::Result;

/// A buffer on a device, with room on the host for a copy that is only ever read.
pub trait Resident: Any {
    fn bytes(&self) -> usize;

    /// Whether the host has no current copy.
    fn is_away(&self) -> bool;

    fn fetch(&self) -> Result<()>;

    /// The host's copy, fetched first. It is initialised even if the device fails, which the
    /// device must then report by other means.
    fn look(&self) -> *mut u8;

    /// A contiguous copy, made on the device, of an array that lies in this buffer.
    fn copy(&self, array: &Array) -> Result<Array>;
}

impl Array {
    /// # Safety
    /// The buffer holds a contiguous array of this type, or will before anything reads it.
    pub unsafe fn on_device(resident: Rc<dyn Resident>, dtype: DType, shape: &[usize]) -> Self {
        let buffer = Rc::new(Buffer::on_device(resident));
        Self(Rc::new(Parts { buffer, dtype, layout: Layout::contiguous(shape), whole: None }))
    }

    #[inline]
    pub fn resident(&self) -> Option<&dyn Resident> {
        self.0.buffer.resident()
    }

    /// Whether looking at an element would fetch the buffer.
    #[inline]
    pub fn is_away(&self) -> bool {
        self.resident().is_some_and(Resident::is_away)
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
}
