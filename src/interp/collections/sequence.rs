//! The items of a list: a slice from which an item near either end is removed at little cost.

use std::ops::{Deref, DerefMut};

use crate::array::reserve;
use crate::diagnostic::Result;
use crate::interp::value::Value;

#[derive(Default)]
pub struct Sequence {
    items: Vec<Value>,
    /// How many at the front have been removed. They are `None`.
    start: usize,
}

impl Sequence {
    pub fn insert(&mut self, at: usize, item: Value) -> Result<()> {
        reserve(&mut self.items, 1).map(|()| self.items.insert(self.start + at, item))
    }

    pub fn extend(&mut self, more: Vec<Value>) -> Result<()> {
        reserve(&mut self.items, more.len()).map(|()| self.items.extend(more))
    }

    /// Puts `new` in the place of `count` items.
    pub fn splice(&mut self, at: usize, count: usize, new: Vec<Value>) -> Result<()> {
        let at = self.start + at;
        reserve(&mut self.items, new.len()).map(|()| drop(self.items.splice(at..at + count, new)))
    }

    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(self.start + length);
    }

    pub fn remove(&mut self, at: usize) -> Value {
        if at >= self.len() / 2 {
            return self.items.remove(self.start + at);
        }
        self[..=at].rotate_right(1);
        let item = std::mem::take(&mut self[0]);
        self.start += 1;
        if self.start > self.len() {
            self.items.drain(..std::mem::take(&mut self.start));
        }
        item
    }
}

impl From<Vec<Value>> for Sequence {
    fn from(items: Vec<Value>) -> Self {
        Self { items, start: 0 }
    }
}

impl Deref for Sequence {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.items[self.start..]
    }
}

impl DerefMut for Sequence {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.items[self.start..]
    }
}
