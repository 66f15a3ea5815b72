//! The flag that Ctrl-C sets, and how long work looks at it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Diagnostic, Result};

/// How many elements a plain pass takes between two looks. Even, since draws come in pairs.
const STRETCH: usize = 1 << 16;

#[derive(Clone, Default)]
pub struct Interrupt(pub Arc<AtomicBool>);

impl Interrupt {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Diagnostic::interrupted()) } else { Ok(()) }
    }

    /// Visits `0..count` in order, and checks between the ranges. A short pass is never stopped.
    #[inline]
    pub fn in_stretches(&self, count: usize, mut visit: impl FnMut(Range<usize>)) -> Result<()> {
        let mut start = 0;
        while start < count {
            if start > 0 {
                self.check()?;
            }
            let end = count.min(start + STRETCH);
            visit(start..end);
            start = end;
        }
        Ok(())
    }
}
