//! Where and when a program kept an expression, and when its variables were written.
//!
//! The rules for live expressions compare the two. Times are counts of the session's writes. Like a
//! label, none of this changes a graph.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashSet;

use super::{Expr, Variable};
use crate::diagnostic::Span;

/// Longer lists of variables, one for each layer of a model, would take memory as its depth squared.
const MAX_REMEMBERED: usize = 64;

/// The storing of an expression under a name or in a container.
pub struct Kept {
    pub span: Span,
    /// `None` in a container.
    pub name: Option<Rc<str>>,
    pub time: u64,
    pub serial: u64,
    /// The serial number of the record that the expression had before, or 0.
    pub source: u64,
    pub role: Cell<Role>,
    pub carry: RefCell<Carry>,
    pub variables: OnceCell<Vec<Rc<Variable>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It may have been meant as a snapshot.
    Copy,
    /// By the `shared` statement that made it.
    Declaration,
    /// A variable was written through it, so it stands for a place and not for contents.
    Target,
    /// By `live`.
    Formula,
}

/// How a kept expression stands to the loop that kept it.
#[derive(Clone)]
pub enum Carry {
    None,
    /// Kept at `span` by the running loop at `depth`, in a pass that may have ended.
    Running {
        span: Span,
        depth: usize,
        pass_end: Option<u64>,
    },
    /// A later pass wrote a variable that it reads.
    Overtaken {
        span: Span,
        variable: Rc<Variable>,
        write: Option<Span>,
    },
}

/// The latest writes to a variable.
#[derive(Default)]
pub struct Writes {
    pub time: Cell<u64>,
    /// When a call last replaced all of it.
    pub replaced: Cell<u64>,
    /// The first write since anything was last kept.
    pub span: RefCell<Option<Span>>,
}

/// Visits each origin under the roots once, and goes below those for which `visit` holds. A `Walk`
/// would meet only one origin of each node.
pub fn visit_origins<'a>(
    roots: impl IntoIterator<Item = &'a Expr>,
    mut visit: impl FnMut(&'a Expr) -> bool,
) {
    let (mut pending, mut seen): (Vec<_>, _) = (roots.into_iter().collect(), HashSet::default());
    while let Some(expr) = pending.pop() {
        if seen.insert(std::ptr::from_ref(expr.span())) && visit(expr) {
            pending.extend(expr.operands());
        }
    }
}

impl Expr {
    /// Whether `live` has said that it is meant as a formula.
    pub fn is_declared_live(&self) -> bool {
        self.kept().is_some_and(|kept| kept.role.get() == Role::Formula)
    }

    /// The variables that it reads, other than under `live`.
    pub fn watched_variables(&self) -> Vec<Rc<Variable>> {
        let known = |expr: &Expr| expr.kept().and_then(|kept| kept.variables.get().cloned());
        if let Some(variables) = known(self) {
            return variables;
        }
        let mut found = Vec::new();
        visit_origins([self], |expr| {
            if !expr.reads().variable || expr.is_declared_live() {
                return false;
            }
            let own = known(expr).or_else(|| Some(vec![expr.variable()?.clone()]));
            own.map(|own| found.extend(own)).is_none()
        });
        found.sort_by_key(|variable| variable.leaf.serial);
        found.dedup_by_key(|variable| variable.leaf.serial);
        if let Some(kept) = self.kept().filter(|_| found.len() <= MAX_REMEMBERED) {
            kept.variables.get_or_init(|| found.clone());
        }
        found
    }

    /// The variable that it reads and that was last written, if that was after `time`.
    pub fn written_since(&self, time: u64, now: u64) -> Option<Rc<Variable>> {
        if time == now {
            return None;
        }
        let variables = self.watched_variables().into_iter();
        variables.max_by_key(|it| it.writes.time.get()).filter(|it| it.writes.time.get() > time)
    }
}
