//! What names held before they were bound, for `:undo` and for a definition that is tried again.

use std::mem::{replace, take};
use std::rc::Rc;

use super::{Globals, Past, Statement};
use crate::interp::value::Value;

/// What a name held before an entry bound it.
pub struct Former {
    pub name: Rc<str>,
    pub value: Option<Value>,
    slot: usize,
    /// It was changed in place, and was too large to copy first.
    pub(super) is_lost: bool,
    past: Past,
}

/// What a trial has put aside.
pub struct Suspended(Statement, u64, Vec<Former>);

impl Globals {
    /// Comes before any change to a name, for `:undo`.
    pub fn keep(&mut self, slot: usize) {
        let global = &mut self.slots[slot];
        if self.period != 0 && global.past.kept_in != self.period {
            let (name, value, past) =
                (global.name.clone(), global.value.clone(), global.past.clone());
            self.kept.push(Former { name, value, slot, is_lost: false, past });
            global.past.kept_in = self.period;
        }
    }

    /// Begins a statement within the running one, whose bindings `end_trial` takes back.
    pub fn begin_trial(&mut self) -> Suspended {
        let outer = Suspended(take(&mut self.statement), self.period, take(&mut self.kept));
        self.begin_statement(None);
        // No entry has a period this high.
        (self.statement.is_on_trial, self.period) = (true, !self.clock);
        outer
    }

    pub fn end_trial(&mut self, Suspended(statement, period, kept): Suspended) {
        replace(&mut self.kept, kept).into_iter().for_each(|former| _ = self.restore(former));
        (self.statement, self.period) = (statement, period);
        self.forget_reads();
    }

    /// `period` is not zero, and was never used before.
    pub fn begin_keeping(&mut self, period: u64) {
        self.period = period;
    }

    pub fn end_keeping(&mut self) -> Vec<Former> {
        self.period = 0;
        std::mem::take(&mut self.kept)
    }

    /// Gives a name its old value, and says whether that was there to give.
    pub fn restore(&mut self, former: Former) -> bool {
        let global = &mut self.slots[former.slot];
        if !former.is_lost {
            (global.value, global.past) = (former.value, former.past);
            self.alarms += 1;
        }
        !former.is_lost
    }
}
