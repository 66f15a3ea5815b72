//! The interpreter itself, and the notes that running code leaves in it.

use std::rc::Rc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::arguments::Arguments;
use super::building::{AT_VALUES, Building, RULE, innermost_function};
use super::caches::{CopiedArrays, Importing, Traces};
use super::edits::{Edits, MAX_USES};
use super::events::Bars;
use super::headroom::Headroom;
use super::live::{Conflict, Live};
use super::passes::first_overtaken;
use super::script::ScriptState;
use super::{Event, Settings};
use crate::array::DType;
use crate::diagnostic::{Diagnostic, Result, Scope, Source, Span, error};
use crate::graph::{Body, Expr, Graph, Paths, Update, Walk};
use crate::inspect::Medium;
use crate::interp::store::{
    Author, CompileFunction, Effect, Frame, Local, Namespace, Slot, Store, Uses, Value,
};
use crate::runtime::Engine;
use crate::syntax::{Name, Statement};

/// The language is recursive: a call may run a built-in that calls back, and a name that is read may
/// run its statement again. These are the only ways from a lower part into a higher one.
pub struct Hooks {
    pub compile_function: CompileFunction,
    pub find_builtin: fn(&str) -> Option<Box<Builtin>>,
    pub call_method: fn(&mut Interp, &Value, &str, Arguments, Author) -> Result<Value>,
    /// Calls a function of the library by its name.
    pub call_library: fn(&mut Interp, &str, &[&Value]) -> Result<Value>,
    /// Settles what a library function's positional arguments mean, or else gives the call's result.
    pub resolve_overload: fn(&mut Interp, &str, &mut Arguments) -> Result<Option<Value>>,
    pub execute: fn(&mut Interp, &Statement) -> Result<()>,
    pub use_file: fn(&mut Interp, &str, &Span, &Namespace) -> Result<()>,
    /// Runs a file in its own namespace, and gives that.
    pub use_apart: fn(&mut Interp, &str, &Span) -> Result<Rc<str>>,
    pub command: fn(&mut Interp, &Name, &Span) -> Result<()>,
}

pub struct Interp {
    pub settings: Settings,
    pub sink: Box<dyn FnMut(Event)>,
    pub medium: Medium,
    pub graph: Graph,
    pub engine: Engine,
    pub floatx: DType,

    /// The user's text that is running. New nodes take it as their origin, also inside the prelude.
    pub site: Span,
    /// The scopes of calls that have ended and made nothing, so that a call need not allocate one.
    pub spare_scopes: Vec<Rc<Scope>>,
    /// The `fn` bodies that are running, the innermost last.
    pub building: Vec<Building>,
    pub copied_arrays: CopiedArrays,
    pub live: Live,
    pub edits: Edits,
    pub traces: Traces,
    pub importing: Importing,
    pub typeset: super::caches::Typeset,
    /// How many calls are in progress.
    pub depth: usize,
    pub headroom: Headroom,
    /// The warnings that this entry has given: a loop gives each only once.
    pub warned: HashSet<(usize, u32, String)>,
    pub started: Instant,
    pub bars: Bars,
    /// The stop of `:tour` that was shown last, or 0.
    pub tour_stop: usize,
    /// Tells this interpreter from any other, and from itself before `:reset`.
    pub identity: Rc<()>,
    pub script: ScriptState,
    pub hooks: &'static Hooks,
    /// It is dropped last, so that it can free the cycles among all values.
    pub store: Store,
}

impl Interp {
    pub fn new(settings: Settings, hooks: &'static Hooks) -> Result<Self> {
        let mut interp = Self {
            engine: Engine::new(&settings.engine, settings.seed, settings.interrupt.clone())?,
            floatx: settings.floatx,
            settings,
            sink: Box::new(|_| {}),
            medium: Medium::default(),
            graph: Graph::default(),
            store: Store::default(),
            hooks,
            site: Span::whole(Rc::new(Source::new("", ""))),
            spare_scopes: Vec::new(),
            building: Vec::new(),
            copied_arrays: CopiedArrays::default(),
            live: Live::default(),
            edits: Edits::default(),
            traces: Traces::default(),
            importing: Importing::default(),
            typeset: Default::default(),
            depth: 0,
            headroom: Headroom::default(),
            warned: HashSet::default(),
            started: Instant::now(),
            bars: Bars::default(),
            tour_stop: 0,
            identity: Rc::default(),
            script: ScriptState::default(),
        };
        interp.store.load_prelude(hooks.compile_function);
        interp.set_floatx(interp.floatx);
        Ok(interp)
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        let warning = warning.at(&self.site);
        let span = warning.guilty().unwrap_or(&self.site);
        if self.warned.insert((
            Rc::as_ptr(&span.source) as usize,
            span.start,
            warning.message().into(),
        )) {
            (self.sink)(Event::Warning(warning));
        }
    }

    pub fn set_floatx(&mut self, dtype: DType) {
        self.floatx = dtype;
        self.store.provide("floatx", Value::DType(dtype));
    }

    /// Comes before each turn of a loop and each call. It fails after Ctrl-C, or if memory is running out.
    #[inline]
    pub fn step(&mut self) -> Result<()> {
        self.headroom.steps_left -= 1;
        if self.headroom.steps_left == 0 {
            self.headroom.check()?;
        }
        self.engine.interrupt.check()
    }

    /// Runs the body of a loop or a branch, in which a graph is being built.
    pub fn behind<T>(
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

    /// Whether what is being built runs later, so that a value that is taken now would be out of date.
    /// The rule of a rewrite decides now, and so does a function that is differentiated at values.
    pub fn is_deferring(&self) -> bool {
        self.building.iter().any(|building| !matches!(building.barrier, Some(RULE | AT_VALUES)))
    }

    /// The steps of the loops that are being traced within the innermost `fn`, the outermost first.
    pub fn steps(&self) -> Vec<Expr> {
        let first =
            self.building.iter().rposition(|building| building.barrier.is_none()).unwrap_or(0);
        self.building[first..].iter().filter_map(|building| building.step.clone()).collect()
    }

    /// Adds an update to the `fn` that is being defined.
    pub fn record(&mut self, update: Update) -> Result<()> {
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
    pub fn updated(&mut self, expr: &Expr) -> Result<Expr> {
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

    /// Tells the running statement, and the body of a `fn` in it, how a container is being used.
    #[inline]
    pub fn note_use(&mut self, note: impl Fn(&mut Uses)) {
        innermost_function(&mut self.building).into_iter().for_each(|body| note(&mut body.uses));
        if let Some(uses) = &mut self.edits.running.uses {
            note(uses);
            self.edits.running.uses.take_if(|uses| uses.count > MAX_USES);
        }
    }

    pub fn is_rebuilding(&self) -> bool {
        self.edits.running.former_states.is_some()
    }

    /// Comes before an effect. It fails if a definition is being built again.
    pub fn note_effect(&mut self, effect: Effect) -> Result<()> {
        let running = &mut self.edits.running;
        running.obstacle = running.obstacle.max(Some(effect));
        if self.is_rebuilding() { Err(error!("this is not run again")) } else { Ok(()) }
    }

    /// Adds the running line to an error that is guilty elsewhere.
    #[cold]
    pub fn reached_from_here(&self, error: Diagnostic, label: &str) -> Diagnostic {
        let shown = |span| self.site.contains(span);
        let is_news = error.guilty().is_some_and(|guilty| !shown(guilty))
            && !error.causes().iter().any(|(span, _)| shown(span));
        if is_news && error.causes().len() < 4 { error.because(&self.site, label) } else { error }
    }

    /// As `reached_from_here`, for an error in evaluating `body`. It adds the guilty node's path.
    #[cold]
    pub fn failed_in(&self, body: &Body, error: Diagnostic, label: &str) -> Diagnostic {
        self.reached_from_here(Paths::locate(body, error), label)
    }

    /// Takes back the draws of work that fails.
    pub fn keeping_random_state<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let before = self.engine.random.get();
        work(self).inspect_err(|_| self.engine.random.set(before))
    }

    /// The statement that changes a variable here.
    pub fn verb(&self) -> &'static str {
        if self.building.is_empty() { "set" } else { "update" }
    }

    /// The value of a name, without counting as a read.
    #[inline(always)]
    pub fn peek(&self, frame: &Frame, slot: Slot) -> Option<Value> {
        match (slot, self.borrowed(frame, slot)) {
            (Slot::Local(slot), None) if let Local::Cell(cell) = &frame[slot] => cell.get(),
            (_, value) => value.map(Value::copied),
        }
    }

    /// As `peek`, unless a closure shares the name.
    #[inline(always)]
    pub fn borrowed<'a>(&'a self, frame: &'a Frame, slot: Slot) -> Option<&'a Value> {
        match slot {
            Slot::Global(slot) => self.store.get(slot),
            Slot::Local(slot) if let Local::Value(value) = &frame[slot] => Some(value),
            Slot::Local(_) => None,
        }
    }

    pub fn library_method(&self, receiver: &Value, name: &str) -> Option<&Value> {
        let takes_methods = !matches!(
            receiver,
            Value::None
                | Value::Text(_)
                | Value::Dict(_)
                | Value::DType(_)
                | Value::ComplexDType(_)
                | Value::Def(_)
                | Value::Method(_)
                | Value::Namespace(_)
        );
        // As a method it would pass for a list's, which changes its receiver.
        let takes_methods = takes_methods && name != "append";
        self.store
            .library(name)
            .filter(|function| takes_methods && matches!(function, Value::Def(_)))
    }

    /// Fails if any part of these was overtaken.
    pub fn check_carried<'a>(&self, exprs: impl Iterator<Item = &'a Expr>) -> Result<()> {
        first_overtaken(exprs, true, self.live.time)
    }

    /// Comes before the items of a container are evaluated or stacked.
    pub fn check_together<'a>(&self, exprs: impl Iterator<Item = &'a Expr>) -> Result<()> {
        let mut first: HashMap<u64, &Expr> = HashMap::default();
        let is_item = |expr: &&Expr| expr.kept().is_some_and(|kept| kept.name.is_none());
        for expr in exprs.filter(is_item).filter(|_| self.building.is_empty()) {
            // Two lists may well hold one variable, but one line does not add it twice.
            let is_history = |it: &Conflict| {
                it.later.is_some_and(|later| later.span.text() == it.earlier.span.text())
                    || self.graph.place(expr).is_err()
            };
            let conflict =
                Conflict::of(first.entry(expr.id()).or_insert(expr), expr, self.live.time);
            if let Some(conflict) = conflict.filter(|it| it.is_between_writes() && is_history(it)) {
                return Err(conflict.error("two of these items are", expr));
            }
        }
        Ok(())
    }
}

pub type Builtin = dyn Fn(&mut Interp, &[Value]) -> Result<Value>;
