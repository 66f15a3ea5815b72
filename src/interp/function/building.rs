//! A graph that is being built: the updates so far, and the loops and branches that are open.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::stale::{Read, Watch};
use crate::diagnostic::{Result, error};
use crate::graph::{Expr, Outcome, Update, Walk};
use crate::interp::Interp;
use crate::interp::seen::Uses;

/// A `fn` whose body is running, or a loop's or a branch's inside or outside one.
#[derive(Default)]
pub struct Building {
    /// What it is, if it is no `fn`: nothing may be updated under it.
    pub(super) barrier: Option<&'static str>,
    /// A loop's placeholder for the number of its step.
    pub(super) step: Option<Expr>,
    /// Every node that `updated` has put for a variable.
    pub(super) all_updated: HashSet<u64>,
    pub(super) updates: Vec<Update>,
    pub(super) outcome: Outcome,
    /// By a variable's node: what `updated` gave for it since its last update.
    pub(super) seen_updated: HashMap<u64, Expr>,
    /// The top-level names that the body has read, and the parts of containers.
    pub(super) reads: IndexMap<usize, Read, RandomState>,
    pub(super) uses: Uses,
    /// By its serial number, the watches and the variables of each `fn` that was copied in.
    pub(super) inlined: IndexMap<u64, (Vec<Watch>, Vec<Expr>), RandomState>,
}

pub(super) fn innermost_function(building: &mut [Building]) -> Option<&mut Building> {
    building.iter_mut().rfind(|building| building.barrier.is_none())
}

impl Building {
    pub fn seen_updated(&self, variable: &Expr) -> Option<&Expr> {
        self.seen_updated
            .get(&variable.id())
            .filter(|&seen| self.outcome.contents(variable) == Some(seen))
    }
}

impl Interp {
    /// Runs the body of a loop or a branch, in which a graph is being built.
    pub(in crate::interp) fn behind<T>(
        &mut self,
        barrier: &'static str,
        step: Option<Expr>,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.building.push(Building { barrier: Some(barrier), step, ..Building::default() });
        let result = body(self);
        self.building.pop();
        result
    }

    /// The steps of the loops that are being traced within the innermost `fn`, the outermost first.
    pub(in crate::interp) fn steps(&self) -> Vec<Expr> {
        let first =
            self.building.iter().rposition(|building| building.barrier.is_none()).unwrap_or(0);
        self.building[first..].iter().filter_map(|building| building.step.clone()).collect()
    }

    /// Adds an update to the `fn` that is being defined.
    pub(in crate::interp) fn record(&mut self, update: Update) -> Result<()> {
        let building = self.building.last_mut().expect("updates are recorded only in a `fn`");
        if let Some(barrier) = building.barrier {
            return Err(error!("`update` cannot stand under {barrier}")
                .help("return the new value from it, and update the variable outside"));
        }
        self.graph.record(&mut building.outcome, &update)?;
        building.updates.push(update);
        Ok(())
    }

    /// `expr` over what the updates so far leave in its variables.
    pub(in crate::interp) fn updated(&mut self, expr: &Expr) -> Result<Expr> {
        let Some(building) = innermost_function(&mut self.building) else {
            return Err(error!(
                "`updated` reads what a `fn`'s updates leave, and no `fn` is being defined"
            ));
        };
        // What an earlier `updated` gave stays what it was then.
        let earlier = &building.all_updated;
        let walk =
            Walk::pruned([expr], |node| earlier.contains(&node.id()) && node.leaf().is_none());
        let mut replaced: HashMap<u64, Expr> = HashMap::default();
        let mut results = walk.map(|old, operands| match building.outcome.contents(old) {
            Some(contents) => Ok(replaced.entry(old.id()).or_insert(contents.clone()).clone()),
            None if operands.is_empty() => Ok(old.clone()),
            None => self.graph.rebuild(old, operands),
        })?;
        building.all_updated.extend(replaced.values().map(Expr::id));
        building.seen_updated.extend(replaced);
        Ok(results.remove(0))
    }
}
