//! `progress(xs)`, and the reports of the loops that go through one.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::iterate::Iter;
use crate::diagnostic::Result;
use crate::interp::value::{Value, nested};
use crate::interp::{Event, Interp};
use crate::picture::Bar;

const PERIOD: Duration = Duration::from_millis(100);

/// What `progress` gives. `enumerate` and `zip` of one give another, since making their lists
/// would run the bar to its end before the loop began.
pub struct Progress {
    form: Form,
    pub sources: Vec<Value>,
    /// How many others lie within it, which bounds the recursion here.
    depth: usize,
}

pub enum Form {
    /// With this label.
    Bar(String),
    /// From this number.
    Enumerate(i64),
    Zip,
}

impl Progress {
    pub fn value(form: Form, sources: Vec<Value>) -> Result<Value> {
        let depth =
            |source: &Value| if let Value::Progress(inner) = source { inner.depth } else { 0 };
        let depth = nested(sources.iter().map(depth).max().unwrap_or(0))?;
        Ok(Value::Progress(Rc::new(Self { form, sources, depth })))
    }
}

/// One pass through a `Progress`. It reports nothing until its first step.
pub enum Pass {
    Bar { items: Iter, label: String, running: Option<Rc<Running>> },
    Enumerate { items: Iter, next: i64 },
    Zip(Vec<Iter>),
}

pub struct Running {
    id: u64,
    label: String,
    total: usize,
    started: Instant,
    done: Cell<usize>,
    is_reported: Cell<bool>,
}

/// The bars of a session.
#[derive(Default)]
pub struct Bars {
    /// The outermost first. A loop owns its entry, so none outlives it, even after a panic.
    running: Vec<Weak<Running>>,
    count: u64,
    /// Holds from a report until a timer ends, so that a step need not read the clock.
    is_resting: Arc<AtomicBool>,
}

impl Pass {
    pub fn next(&mut self, interp: &mut Interp) -> Result<Option<Value>> {
        match self {
            Self::Bar { items, running: Some(running), .. } => {
                running.done.set(running.done.get() + 1);
                let item = items.next(interp)?;
                if item.is_some() && !interp.bars.is_resting.load(Ordering::Relaxed) {
                    interp.report_bars(None);
                }
                Ok(item)
            }
            Self::Bar { items, label, running } => {
                *running = Some(interp.start_bar(label.clone(), items.remaining()));
                items.next(interp)
            }
            Self::Enumerate { items, next } => {
                let number = std::mem::replace(next, next.wrapping_add(1));
                Ok(items.next(interp)?.map(|item| Value::tuple(vec![Value::Int(number), item])))
            }
            Self::Zip(all) => {
                // Each is asked even if one has ended, so that each counts the last step as done.
                let mut items = Vec::with_capacity(all.len());
                for one in all.iter_mut() {
                    items.extend(one.next(interp)?);
                }
                Ok((items.len() == all.len()).then(|| Value::tuple(items)))
            }
        }
    }

    pub fn remaining(&self) -> usize {
        match self {
            Self::Bar { items, .. } | Self::Enumerate { items, .. } => items.remaining(),
            Self::Zip(all) => all.iter().map(Iter::remaining).min().unwrap_or(0),
        }
    }

    /// Gives the last report of each bar, the innermost first.
    pub fn finish(self, interp: &mut Interp) {
        match self {
            Self::Bar { items, running, .. } => {
                items.finish(interp);
                if let Some(running) = running.filter(|running| running.is_reported.get()) {
                    interp.report_bars(Some(running.id));
                }
            }
            Self::Enumerate { items, .. } => items.finish(interp),
            Self::Zip(all) => all.into_iter().rev().for_each(|one| one.finish(interp)),
        }
    }
}

impl Interp {
    pub(in crate::interp) fn progress_of(&mut self, items: &Value, label: &Value) -> Result<Value> {
        self.iterate(items)?;
        let label =
            if label.is_none() { String::new() } else { self.str(label, "a label")?.to_string() };
        Progress::value(Form::Bar(label), vec![items.clone()])
    }

    pub(super) fn pass(&mut self, progress: &Progress) -> Result<Pass> {
        let first = &progress.sources[0];
        Ok(match &progress.form {
            Form::Bar(label) => {
                Pass::Bar { items: self.iterate(first)?, label: label.clone(), running: None }
            }
            Form::Enumerate(next) => Pass::Enumerate { items: self.iterate(first)?, next: *next },
            Form::Zip => Pass::Zip(
                progress
                    .sources
                    .iter()
                    .map(|source| self.iterate(source))
                    .collect::<Result<_>>()?,
            ),
        })
    }

    /// An outermost loop is always reported. An inner one that ends between two reports never is.
    fn start_bar(&mut self, label: String, total: usize) -> Rc<Running> {
        let bars = &mut self.bars;
        bars.count += 1;
        let running = Rc::new(Running {
            id: bars.count,
            label,
            total,
            started: Instant::now(),
            done: Cell::new(0),
            is_reported: Cell::new(false),
        });
        bars.running.retain(|entry| entry.strong_count() > 0);
        bars.running.push(Rc::downgrade(&running));
        if bars.running.len() == 1 || !bars.is_resting.load(Ordering::Relaxed) {
            self.report_bars(None);
        }
        running
    }

    /// `ended` is the id of a loop whose last report this is.
    #[cold]
    fn report_bars(&mut self, ended: Option<u64>) {
        let bar = |running: Rc<Running>| {
            running.is_reported.set(true);
            Bar {
                id: running.id,
                label: running.label.clone(),
                done: running.done.get(),
                // A list may grow during its loop.
                total: running.total.max(running.done.get()),
                elapsed: running.started.elapsed(),
                is_over: ended == Some(running.id),
            }
        };
        let bars = self.bars.running.iter().filter_map(Weak::upgrade).map(bar).collect();
        (self.sink)(Event::Progress(bars));
        if ended.is_none() && !self.bars.is_resting.swap(true, Ordering::Relaxed) {
            let is_resting = self.bars.is_resting.clone();
            // Should no thread be had, loops still report their starts and ends.
            drop(thread::Builder::new().spawn(move || {
                thread::sleep(PERIOD);
                is_resting.store(false, Ordering::Relaxed);
            }));
        }
    }
}
