//! What a loop carries from one pass to the next: expressions, which a later pass must not
//! overtake with a write, and `fn`s, which a later pass does not make stale.

use std::mem::take;
use std::rc::{Rc, Weak};

use super::{Site, can_be_evaluated, explained};
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::graph::{Carry, Expr, Role, WeakExpr, mention, visit_origins};
use crate::interp::Interp;
use crate::interp::function::Function;
use crate::interp::parts::GLANCE;
use crate::interp::scope::{Frame, Slot};
use crate::interp::value::Value;

/// How many shared containers a loop remembers having stored.
const SHARED: usize = 16;

#[derive(Default)]
pub struct Passes {
    /// How many loops of the user's are running.
    depth: usize,
    /// The graph's last serial number when the innermost one's pass began.
    start: u64,
    /// Those of them that have kept something, the innermost last.
    loops: Vec<Cargo>,
}

#[derive(Default)]
struct Cargo {
    depth: usize,
    this_pass: Vec<Item>,
    earlier: Vec<Item>,
    /// Where an item was last stored in a container, and that item.
    stored: Vec<(Span, WeakExpr)>,
    /// By its address, a shared container that was stored in another, and its stand-ins.
    shared: foldhash::HashMap<usize, (Value, Vec<Expr>)>,
}

enum Item {
    Expr(WeakExpr),
    Fn(Weak<Function>),
}

impl Item {
    fn is_alive(&self) -> bool {
        match self {
            Self::Expr(expr) => expr.upgrade().is_some(),
            Self::Fn(function) => function.strong_count() > 0,
        }
    }
}

/// Adds to a list whose dead items go whenever it would grow.
fn push(items: &mut Vec<Item>, item: Item) {
    if items.len() == items.capacity() {
        items.retain(Item::is_alive);
        items.reserve(items.len());
    }
    items.push(item);
}

impl Passes {
    pub fn settle(&mut self) {
        *self = Self::default();
    }

    pub(super) fn is_running(&self) -> bool {
        self.depth > 0
    }

    fn cargo(&mut self, depth: usize) -> &mut Cargo {
        let at = self.loops.partition_point(|cargo| cargo.depth < depth);
        if self.loops.get(at).is_none_or(|cargo| cargo.depth != depth) {
            self.loops.insert(at, Cargo { depth, ..Cargo::default() });
        }
        &mut self.loops[at]
    }

    pub(super) fn follow(&mut self, expr: &Expr, now: u64) {
        if let Some(Carry::Running { depth, pass_end, .. }) = carry_of(expr, now) {
            let cargo = self.cargo(depth);
            let list = if pass_end.is_some() { &mut cargo.earlier } else { &mut cargo.this_pass };
            push(list, Item::Expr(expr.downgrade()));
        }
    }

    /// A `fn` has been made.
    pub fn follow_function(&mut self, function: &Rc<Function>) {
        if self.depth > 0 {
            push(&mut self.cargo(self.depth).this_pass, Item::Fn(Rc::downgrade(function)));
        }
    }

    #[cold]
    fn end_pass(&mut self, now: u64) {
        let cargo = self.cargo(self.depth);
        for item in cargo.this_pass.drain(..) {
            match &item {
                Item::Expr(expr) => {
                    if let Some(kept) = expr.upgrade().as_ref().and_then(Expr::kept)
                        && let Carry::Running { pass_end, .. } = &mut *kept.carry.borrow_mut()
                    {
                        *pass_end = Some(now);
                    }
                }
                Item::Fn(function) => function.upgrade().iter().for_each(|it| it.outlast_pass()),
            }
            push(&mut cargo.earlier, item);
        }
    }

    #[inline(always)]
    fn has_cargo(&self) -> bool {
        self.loops.last().is_some_and(|cargo| cargo.depth == self.depth)
    }
}

/// How it stands now. What a variable was written through is not carried.
fn carry_of(expr: &Expr, now: u64) -> Option<Carry> {
    let kept = expr.kept().filter(|kept| kept.role.get() == Role::Copy)?;
    let carry = kept.carry.borrow().clone();
    if let Carry::Running { span, pass_end: Some(end), .. } = &carry
        && let Some(variable) = expr.written_since(*end, now)
    {
        let write = variable.writes.span.borrow().clone();
        kept.carry.replace(Carry::Overtaken { span: span.clone(), variable, write });
        return Some(kept.carry.borrow().clone());
    }
    Some(carry)
}

/// The error for using it, if a later pass of the loop that kept it wrote one of its variables.
fn overtaken(expr: &Expr, now: u64) -> Option<Diagnostic> {
    let Carry::Overtaken { span, variable, write } = carry_of(expr, now)? else { return None };
    let what = expr.kept()?.name.as_ref().map_or_else(|| mention(expr), |name| format!("`{name}`"));
    let error = error!(
        "{what} was kept from an earlier pass of a loop, but it is live, and `{}` has changed since",
        variable.leaf.name
    );
    Some(explained(error.because(&span, "kept here"), &variable, write.as_ref(), expr))
}

impl Interp {
    /// Runs a loop of the user's, which calls `begin_pass` before each pass. `names` are its own.
    #[inline(always)]
    pub(in crate::interp) fn in_loop<T>(
        &mut self,
        frame: &mut Frame,
        names: &[Slot],
        run: impl FnOnce(&mut Self, &mut Frame) -> T,
    ) -> T {
        let start = self.live.passes.start;
        self.live.passes.depth += 1;
        let outcome = run(self, frame);
        if self.live.passes.has_cargo() {
            self.unload(frame, names);
        }
        self.live.passes.depth -= 1;
        self.live.passes.start = start;
        outcome
    }

    #[inline(always)]
    pub(in crate::interp) fn begin_pass(&mut self) {
        self.live.passes.start = self.graph.last_serial();
        if self.live.passes.has_cargo() {
            self.live.passes.end_pass(self.live.time);
        }
    }

    /// What the innermost loop kept and did not overtake belongs to the pass of the one around it.
    #[cold]
    fn unload(&mut self, frame: &Frame, names: &[Slot]) {
        let Some(Cargo { depth, this_pass, earlier, .. }) = self.live.passes.loops.pop() else {
            return;
        };
        for item in earlier.into_iter().chain(this_pass) {
            match &item {
                Item::Expr(expr) => {
                    let Some(expr) = expr.upgrade() else { continue };
                    let (Some(Carry::Running { span, .. }), Some(kept)) =
                        (carry_of(&expr, self.live.time), expr.kept())
                    else {
                        continue;
                    };
                    kept.carry.replace(match depth - 1 {
                        0 => Carry::None,
                        depth => Carry::Running { span, depth, pass_end: None },
                    });
                }
                Item::Fn(function) => {
                    function.upgrade().iter().for_each(|it| self.outlast_loop(it, frame, names))
                }
            }
            if depth > 1 {
                push(&mut self.live.passes.cargo(depth - 1).this_pass, item);
            }
        }
    }

    /// For `expr` as it is being kept at `span`.
    pub(super) fn carry(&self, expr: &Expr, span: &Span) -> Carry {
        let Passes { depth, start, .. } = self.live.passes;
        // To keep a variable that this pass declared is to collect it.
        let is_new = || self.graph.place(expr).is_ok_and(|place| place.variable.id() > start);
        match carry_of(expr, self.live.time) {
            Some(old @ (Carry::Overtaken { .. } | Carry::Running { pass_end: Some(_), .. })) => old,
            _ if depth == 0 || is_new() => Carry::None,
            _ => Carry::Running { span: span.clone(), depth, pass_end: None },
        }
    }

    /// Fails if any part of these was overtaken.
    pub(in crate::interp) fn check_carried<'a>(
        &self,
        exprs: impl Iterator<Item = &'a Expr>,
    ) -> Result<()> {
        first_overtaken(exprs, true, self.live.time)
    }

    /// As `check_carried`, for the operands of what was computed since anything in it was kept.
    pub(super) fn check_new_parts(&self, expr: &Expr) -> Result<()> {
        first_overtaken(expr.kept().is_none().then_some(expr).into_iter(), false, self.live.time)
    }

    /// A container that is held elsewhere too cannot be given records of its own. For one that a
    /// loop is storing, these copies of its expressions stand in.
    #[inline]
    pub(in crate::interp) fn stand_ins(
        &mut self,
        value: &Value,
        span: &Span,
        name: Option<&Rc<str>>,
    ) -> Vec<Expr> {
        let is_shared = match value {
            Value::List(items) | Value::Tuple(items) => Rc::strong_count(items) > 1,
            Value::Dict(dict) => Rc::strong_count(dict) > 1,
            _ => false,
        };
        if !is_shared
            || !self.live.passes.is_running()
            || !self.building.is_empty()
            || self.graph.variables_made() == 0
        {
            return Vec::new();
        }
        // A row of numbers shows itself at once.
        let parts = value
            .parts()
            .take(GLANCE)
            .take_while(|part| value.sequence().is_none() || part.number().is_none());
        let exprs: Vec<Expr> = parts
            .filter_map(|part| {
                part.expr().filter(|it| can_be_evaluated(it) && !it.is_declared_live()).cloned()
            })
            .collect();
        exprs.iter().map(|expr| self.kept(expr, Site { span, name, role: Role::Copy })).collect()
    }

    /// Follows the storing of `item` in a container. A history of one shared container is as a
    /// history of its expressions.
    pub(in crate::interp) fn check_shared_history(
        &mut self,
        container: &Value,
        item: &Value,
        stand_ins: Vec<Expr>,
        span: &Span,
    ) -> Result<()> {
        let (Some(address), false) = (item.address(), stand_ins.is_empty()) else { return Ok(()) };
        let now = self.live.time;
        let shared = &mut self.live.passes.cargo(self.live.passes.depth).shared;
        let Some((_, earlier)) = shared.get(&address) else {
            if shared.len() == SHARED {
                shared.clear();
            }
            shared.insert(address, (item.clone(), stand_ins));
            return Ok(());
        };
        let Some(error) = earlier.iter().find_map(|expr| overtaken(expr, now)) else {
            return Ok(());
        };
        shared.insert(address, (item.clone(), stand_ins));
        let items = match container {
            Value::Dict(dict) => dict.values(),
            _ => self.items(container)?,
        };
        let copies = items.iter().filter(|other| other.address() == Some(address)).count();
        if copies > 1 { Err(error.at(span)) } else { Ok(()) }
    }

    /// An expression in `item` that a running loop is carrying.
    #[inline]
    pub(in crate::interp) fn carried_in(&self, item: &Value) -> Option<Expr> {
        if self.live.passes.loops.is_empty() {
            return None;
        }
        item.parts().take(GLANCE).find_map(|it| it.expr().filter(|it| it.is_carried()).cloned())
    }

    /// Follows the storing of `expr` in a container. If the same line has left an overtaken item
    /// there, this is a history, and there is no need to wait until it is read.
    pub(in crate::interp) fn check_history(
        &mut self,
        container: &Value,
        expr: &Expr,
        span: &Span,
    ) -> Result<()> {
        let mut stored = take(&mut self.live.passes.cargo(self.live.passes.depth).stored);
        let is_here = |(own, _): &&mut (Span, _)| own.contains(span) && span.contains(own);
        let mut fault = None;
        match stored.iter_mut().find(is_here) {
            None => stored.push((span.clone(), expr.downgrade())),
            Some((_, earlier)) => match earlier.upgrade() {
                None => *earlier = expr.downgrade(),
                Some(old) => {
                    if let Some(error) = overtaken(&old, self.live.time) {
                        let is_old = |it: &Expr| std::ptr::eq(it.span(), old.span());
                        fault = container.exprs()?.iter().any(is_old).then_some(error);
                        *earlier = expr.downgrade();
                    }
                }
            },
        }
        self.live.passes.cargo(self.live.passes.depth).stored = stored;
        fault.map_or(Ok(()), |error| Err(error.at(span)))
    }

    /// As `check_history`, for a list that is made anew, as by `history + [loss]` or a
    /// comprehension: `last` follows `earlier`.
    #[inline]
    pub(in crate::interp) fn check_repeats(
        &self,
        earlier: &[Value],
        last: &Value,
        span: &Span,
    ) -> Result<()> {
        let Some(last) = last.expr().filter(|last| last.is_carried()) else { return Ok(()) };
        let latest = earlier.iter().rev().take(2).filter_map(Value::expr);
        latest
            .filter(|&other| other == last)
            .find_map(|other| overtaken(other, self.live.time))
            .map_or(Ok(()), |error| Err(error.at(span)))
    }
}

fn first_overtaken<'a>(
    exprs: impl Iterator<Item = &'a Expr>,
    is_deep: bool,
    now: u64,
) -> Result<()> {
    let mut fault = None;
    visit_origins(exprs.filter(|expr| expr.is_carried()), |expr| {
        if fault.is_none() && expr.is_carried() {
            fault = overtaken(expr, now);
        }
        fault.is_none() && expr.is_carried() && (is_deep || expr.kept().is_none())
    });
    fault.map_or(Ok(()), Err)
}
