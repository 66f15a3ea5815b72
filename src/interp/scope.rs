//! Resolving names to slots before code runs, by Python's rules, and reading and writing them.

use std::cell::RefCell;
use std::rc::Rc;

use smallvec::SmallVec;

use super::Interp;
use super::function::Function;
use super::globals::Globals;
use super::live::Meeting;
use super::lost::LostWrite;
use super::terms::At;
use super::value::Value;
use crate::diagnostic::{Diagnostic, Result, Span, error};
use crate::syntax::{Name, Statement, StatementKind, Term, TermKind};

/// Each use of a name that has no value yet keeps so many locals, for its error.
const LOCALS_SUGGESTED: usize = 64;

pub type Capture = Rc<RefCell<Option<Value>>>;

/// A local becomes a cell when a closure first captures it.
#[derive(Default)]
pub enum Local {
    #[default]
    Empty,
    Value(Value),
    Cell(Capture),
}

pub type Frame = SmallVec<[Local; 8]>;

impl Local {
    pub fn capture(&mut self) -> Capture {
        let cell = match std::mem::take(self) {
            Self::Empty => Rc::default(),
            Self::Value(value) => Rc::new(RefCell::new(Some(value))),
            Self::Cell(cell) => cell,
        };
        *self = Self::Cell(cell.clone());
        cell
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    Local(usize),
    Global(usize),
}

/// The names of one function, or of a top-level statement, whose only locals are comprehensions'.
#[derive(Default)]
pub struct Scope {
    /// The latest entry for a name wins.
    names: Vec<(Rc<str>, Slot)>,
    pub locals: usize,
    pub parameters: usize,
    pub captures: Vec<Captured>,
    /// The slots of the top-level names that it reads, in functions inside it too.
    pub globals: Vec<usize>,
}

/// A name of an enclosing function's, with its local there and here.
pub struct Captured {
    pub name: Rc<str>,
    pub theirs: usize,
    pub own: usize,
    /// It is `nonlocal`, and so the function's own state.
    pub is_assigned: bool,
}

/// Turns syntax into closures that run it.
pub struct Compiler<'a> {
    globals: &'a mut Globals,
    /// The innermost is last, and the first is the top level.
    pub scopes: Vec<Scope>,
    pub in_library: bool,
    /// How many files deep in `use` it is.
    pub using: usize,
    pub lost_writes: Vec<LostWrite>,
    /// The names of the statement that is being compiled.
    pub meeting: Rc<Meeting>,
    /// The next name is read only for its shape or its dtype.
    pub wants_shape: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(globals: &'a mut Globals, in_library: bool) -> Self {
        Self {
            globals,
            scopes: vec![Scope::default()],
            in_library,
            using: 0,
            lost_writes: Vec::new(),
            meeting: Rc::default(),
            wants_shape: false,
        }
    }

    pub fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the top level is never left")
    }

    /// A new local, which hides any other of its name until `forget`.
    pub fn declare(&mut self, name: &Rc<str>) -> usize {
        let scope = self.scope();
        scope.names.push((name.clone(), Slot::Local(scope.locals)));
        scope.locals += 1;
        scope.locals - 1
    }

    pub fn forget(&mut self, locals: &[usize]) {
        self.scope()
            .names
            .retain(|(_, slot)| !matches!(slot, Slot::Local(local) if locals.contains(local)));
    }

    pub fn resolve(&mut self, name: &Rc<str>) -> Slot {
        self.resolve_in(self.scopes.len() - 1, name)
    }

    fn resolve_in(&mut self, level: usize, name: &Rc<str>) -> Slot {
        if let Some((_, slot)) = self.scopes[level].names.iter().rfind(|(own, _)| own == name) {
            return *slot;
        }
        let Some(outer) = level.checked_sub(1) else {
            return Slot::Global(self.globals.slot(name, self.in_library));
        };
        let Slot::Local(theirs) = self.resolve_in(outer, name) else {
            return self.resolve_global(name);
        };
        let scope = &mut self.scopes[level];
        scope.captures.push(Captured {
            name: name.clone(),
            theirs,
            own: scope.locals,
            is_assigned: false,
        });
        scope.names.insert(0, (name.clone(), Slot::Local(scope.locals)));
        scope.locals += 1;
        Slot::Local(scope.locals - 1)
    }

    /// Whether no name of the user's hides the library's, as things stand.
    pub fn means_library(&mut self, name: &Rc<str>) -> bool {
        matches!(self.resolve(name), Slot::Global(_))
            && (self.in_library
                || !matches!(self.globals.user(name), Some(Value::Def(_) | Value::Fn(_))))
    }

    /// Whether a call of this name is the library's, as things stand.
    pub fn is_library_function(&self, name: &str) -> bool {
        let is_local = |scope: &Scope| scope.names.iter().any(|(own, _)| **own == *name);
        self.globals.user(name).is_none()
            && !self.scopes.iter().any(is_local)
            && self.globals.library(name).is_some()
    }

    /// Whether the innermost function binds this name, and does not share it with one outside.
    pub fn is_own_local(&mut self, name: &Rc<str>) -> bool {
        let Slot::Local(local) = self.resolve(name) else { return false };
        self.scope().captures.iter().all(|capture| capture.own != local)
    }

    /// Notes that the code reads this slot.
    pub fn reads(&mut self, slot: Slot) {
        if let (Slot::Global(slot), 2.., false) = (slot, self.scopes.len(), self.in_library) {
            self.globals.at(slot).is_read_by_function = true;
            self.scope().globals.push(slot);
        }
    }

    /// The local names that a top-level one may be a slip for. None are needed if it has a value.
    pub fn locals_near(&self, slot: Slot) -> Vec<Rc<str>> {
        let is_doubtful = matches!(slot, Slot::Global(slot) if self.globals.get(slot).is_none());
        let names = self.scopes.iter().rev().flat_map(|scope| scope.names.iter().rev());
        let most = if is_doubtful && !self.in_library { LOCALS_SUGGESTED } else { 0 };
        names.take(most).map(|(name, _)| name.clone()).collect()
    }

    pub fn resolve_global(&mut self, name: &Rc<str>) -> Slot {
        Slot::Global(self.globals.slot(name, self.in_library))
    }

    /// Makes a local of each name that a function's body binds.
    pub fn declare_bound(&mut self, body: &[Statement]) -> Result<()> {
        let (mut bound, mut outside) = (Vec::new(), Vec::new());
        self.find_bound(body, &mut bound, &mut outside)?;
        for (name, is_global) in outside {
            let slot =
                if is_global { self.resolve_global(&name.text) } else { self.resolve(&name.text) };
            if !is_global && matches!(slot, Slot::Global(_)) {
                return Err(error!("no enclosing function binds `{}`", name.text)
                    .at(&name.span)
                    .help("for a top-level name, use `global`"));
            }
            let captures = self.scope().captures.iter_mut();
            captures.filter(|it| slot == Slot::Local(it.own)).for_each(|it| it.is_assigned = true);
            self.scope().names.push((name.text, slot));
        }
        for name in bound {
            if !self.scope().names.iter().any(|(own, _)| *own == name) {
                self.declare(&name);
            }
        }
        Ok(())
    }

    fn find_bound(
        &mut self,
        body: &[Statement],
        bound: &mut Vec<Rc<str>>,
        outside: &mut Vec<(Name, bool)>,
    ) -> Result<()> {
        for statement in body {
            match &statement.kind {
                StatementKind::Assign { targets, .. } => {
                    targets.iter().for_each(|target| target_names(target, bound))
                }
                StatementKind::Augment { target, .. } => target_names(target, bound),
                StatementKind::Input { names, .. } => {
                    bound.extend(names.iter().map(|name| name.text.clone()))
                }
                StatementKind::Shared { name, .. } => bound.push(name.text.clone()),
                StatementKind::Def(definition) | StatementKind::Fn(definition) => {
                    bound.push(definition.name.text.clone())
                }
                StatementKind::If { branches, otherwise } => {
                    branches
                        .iter()
                        .map(|(_, body)| body)
                        .chain([otherwise])
                        .try_for_each(|body| self.find_bound(body, bound, outside))?;
                }
                StatementKind::For { target, body, .. } => {
                    target_names(target, bound);
                    self.find_bound(body, bound, outside)?;
                }
                StatementKind::While { body, .. } => self.find_bound(body, bound, outside)?,
                StatementKind::Global(names) => {
                    outside.extend(names.iter().map(|name| (name.clone(), true)))
                }
                StatementKind::Nonlocal(names) => {
                    outside.extend(names.iter().map(|name| (name.clone(), false)))
                }
                StatementKind::Use(path) => {
                    self.inside_file(path, &statement.span, |compiler, body| {
                        compiler.find_bound(body, bound, outside)
                    })?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A file that a function uses is read when the function is defined, since it may bind names.
    pub fn inside_file<T>(
        &mut self,
        path: &str,
        span: &Span,
        work: impl FnOnce(&mut Self, &[Statement]) -> Result<T>,
    ) -> Result<T> {
        if self.using >= 32 {
            return Err(
                error!("\"{path}\" uses itself, or files are nested more than 32 deep").at(span)
            );
        }
        let source = super::script::read_source(path, span).map_err(|error| error.at(span))?;
        self.using += 1;
        let result = work(self, &crate::syntax::parse(&source)?);
        self.using -= 1;
        result
    }
}

pub fn target_names(target: &Term, names: &mut Vec<Rc<str>>) {
    match &target.kind {
        TermKind::Name(name) => names.push(name.clone()),
        TermKind::List(targets) | TermKind::Tuple(targets) => {
            targets.iter().for_each(|target| target_names(target, names))
        }
        TermKind::Star(target) => target_names(target, names),
        _ => {}
    }
}

impl Interp {
    /// Comes before user code reads a name.
    #[inline(always)]
    pub(super) fn prepare_read(&mut self, slot: Slot) -> Result<()> {
        match slot {
            Slot::Global(slot) if self.globals.is_unread(slot) => self.first_read(slot, false),
            _ => Ok(()),
        }
    }

    /// The value of a name, without counting as a read.
    #[inline(always)]
    pub(super) fn peek(&self, frame: &Frame, slot: Slot) -> Option<Value> {
        match slot {
            Slot::Global(slot) => self.globals.get(slot).map(Value::copied),
            Slot::Local(slot) => match &frame[slot] {
                Local::Empty => None,
                Local::Value(value) => Some(value.copied()),
                Local::Cell(cell) => cell.borrow().clone(),
            },
        }
    }

    /// The `fn` that a name holds, unless a closure has captured the name or its read must be prepared.
    #[inline(always)]
    pub(super) fn function_in(&mut self, frame: &Frame, slot: Slot) -> Option<Rc<Function>> {
        let value = match slot {
            Slot::Global(slot) if self.globals.is_unread(slot) => return None,
            Slot::Global(slot) => self.globals.at(slot).value.as_ref()?,
            Slot::Local(slot) if let Local::Value(value) = &frame[slot] => value,
            Slot::Local(_) => return None,
        };
        if let Value::Fn(function) = value { Some(function.clone()) } else { None }
    }

    /// Where a name holds a plain number that another may replace without anyone being told.
    #[inline(always)]
    pub(super) fn number_at<'a>(
        &'a mut self,
        frame: &'a mut Frame,
        slot: Slot,
    ) -> Option<&'a mut Value> {
        let held = match slot {
            Slot::Global(slot) => self.globals.unobserved(slot)?,
            Slot::Local(slot) if let Local::Value(value) = &mut frame[slot] => value,
            Slot::Local(_) => return None,
        };
        held.is_plain_number().then_some(held)
    }

    /// Says whether the name can outlive the frame.
    #[inline]
    pub(super) fn store(
        &mut self,
        frame: &mut Frame,
        slot: Slot,
        value: Value,
        span: &Span,
    ) -> bool {
        match slot {
            Slot::Global(slot) => self.globals.set(slot, value, span),
            Slot::Local(slot) => match &mut frame[slot] {
                Local::Cell(cell) => {
                    self.script.trail.changing_cell(cell);
                    cell.replace(Some(value));
                }
                local => {
                    *local = Local::Value(value);
                    return false;
                }
            },
        }
        true
    }

    /// Empties a slot, so that its value can be changed in place before it is stored again.
    pub(super) fn vacate(&mut self, frame: &mut Frame, slot: Slot) {
        match slot {
            Slot::Global(slot) => self.globals.vacate(slot),
            Slot::Local(slot) => match &mut frame[slot] {
                Local::Cell(cell) => {
                    self.script.trail.changing_cell(cell);
                    cell.take();
                }
                local => *local = Local::Empty,
            },
        }
    }

    #[cold]
    pub(super) fn undefined(
        &self,
        name: &str,
        slot: Slot,
        locals: &[Rc<str>],
        at: &At,
    ) -> Diagnostic {
        if matches!(slot, Slot::Global(_)) {
            return self.unknown_name(name, locals, at.span());
        }
        let error = error!("the local name `{name}` is read before it is bound");
        match self.globals.user(name) {
            Some(outer) if outer.expr().is_some_and(|expr| self.graph.place(expr).is_ok()) => {
                let verb = self.verb();
                error.help(format!("assigning to `{name}` makes it local; to change the variable, write `{verb} {name} = ...` or `{verb} {name} += ...`"))
            }
            Some(_) => error.help(format!("assigning to `{name}` makes it local; use another name, or begin with `global {name}`")),
            None => error,
        }
    }
}
