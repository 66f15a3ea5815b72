//! Compiling statements and definitions into closures that run them.

use std::rc::Rc;

use super::builtins::Builtin;
use super::call::{Closure, Routine, RoutineBody};
use super::lost::result_is_needed;
use super::scope::{Compiler, Frame, Local, Scope, Slot, target_names};
use super::tensor::{Data, Tensor};
use super::terms::{At, Code};
use super::value::Value;
use super::{Event, Interp};
use crate::diagnostic::{Diagnostic, Result, error};
use crate::stack::deeper;
use crate::syntax::{Definition, Statement, StatementKind, Term, TermKind};

pub enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

pub type Action = Box<dyn Fn(&mut Interp, &mut Frame) -> Result<Flow>>;

pub struct Block(Vec<Action>);

impl Block {
    #[inline(always)]
    pub fn run(&self, interp: &mut Interp, frame: &mut Frame) -> Result<Flow> {
        for action in &self.0 {
            match action(interp, frame)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    /// One turn of a loop. `Some` ends the loop, with the flow that follows it.
    #[inline(always)]
    fn turn(&self, interp: &mut Interp, frame: &mut Frame, at: &At) -> Result<Option<Flow>> {
        interp.step().map_err(|error| at.blame(error))?;
        if at.is_users() {
            interp.begin_pass();
        }
        Ok(match self.run(interp, frame)? {
            Flow::Next | Flow::Continue => None,
            Flow::Break => Some(Flow::Next),
            flow => Some(flow),
        })
    }
}

/// An action after which the block goes on.
pub fn simple(run: impl Fn(&mut Interp, &mut Frame) -> Result<()> + 'static) -> Action {
    Box::new(move |interp, frame| run(interp, frame).map(|()| Flow::Next))
}

impl Interp {
    /// Runs a top-level statement other than a command.
    pub(super) fn execute(&mut self, statement: &Statement) -> Result<()> {
        self.execute_in(statement, false)
    }

    pub(super) fn execute_in(&mut self, statement: &Statement, in_library: bool) -> Result<()> {
        if let StatementKind::Term { term, quiet: false } = &statement.kind {
            let value = self.evaluate_term(term)?;
            if !value.is_none() {
                self.site = term.span.clone();
                let shown = self.shown(&value).map_err(|error| error.at(&term.span))?;
                (self.sink)(Event::Show(shown));
                if !self.medium.is_silent {
                    self.globals.set_result(value);
                }
            }
            return Ok(());
        }
        let mut compiler = Compiler::new(&mut self.globals, in_library);
        let action = compiler.statement(statement)?;
        let mut frame = compiler.empty_frame();
        deeper(|| action(self, &mut frame)).map(drop).map_err(|error| error.at(&statement.span))
    }

    pub(super) fn evaluate_term(&mut self, term: &Term) -> Result<Value> {
        let mut compiler = Compiler::new(&mut self.globals, false);
        let code = compiler.term(term)?;
        let mut frame = compiler.empty_frame();
        deeper(|| code(self, &mut frame)).map_err(|error| error.at(&term.span))
    }
}

impl Compiler<'_> {
    fn empty_frame(&mut self) -> Frame {
        (0..self.scope().locals).map(|_| Local::Empty).collect()
    }

    fn block(&mut self, statements: &[Statement]) -> Result<Block> {
        deeper(|| {
            statements
                .iter()
                .map(|statement| self.statement(statement))
                .collect::<Result<_>>()
                .map(Block)
        })
    }

    fn test(
        &mut self,
        term: &Term,
        user: &'static str,
    ) -> Result<impl Fn(&mut Interp, &mut Frame) -> Result<bool> + use<>> {
        let (at, code) = (self.at(&term.span), self.term(term)?);
        Ok(move |interp: &mut Interp, frame: &mut Frame| match code(interp, frame)? {
            Value::Bool(holds) => Ok(holds),
            value => at.run(interp, |interp| interp.truth(&value, user)),
        })
    }

    fn statement(&mut self, statement: &Statement) -> Result<Action> {
        let is_assert = matches!(statement.kind, StatementKind::Assert { .. });
        self.apart(is_assert, |compiler| compiler.statement_here(statement))
    }

    fn statement_here(&mut self, statement: &Statement) -> Result<Action> {
        let (span, at) = (&statement.span, self.at(&statement.span));
        Ok(match &statement.kind {
            StatementKind::Term { term, .. } if let Some(help) = result_is_needed(term) => {
                let term = self.term(term)?;
                simple(move |interp, frame| match term(interp, frame)? {
                    Value::Tensor(_) => Err(at.blame(
                        error!("the result is dropped, and an array is never changed in place")
                            .help(&help),
                    )),
                    _ => Ok(()),
                })
            }
            StatementKind::Term { term, .. } => {
                let term = self.term(term)?;
                Box::new(move |interp, frame| {
                    if let Value::Tensor(Tensor { data: Data::Array(unused), .. }) =
                        term(interp, frame)?
                    {
                        interp.engine.pool.recycle(unused);
                    }
                    Ok(Flow::Next)
                })
            }
            StatementKind::Assign { targets, value } => self.assignment(targets, value)?,
            StatementKind::Augment { target, operator, value } => {
                let (target, operator, value) =
                    (self.target(target)?, *operator, self.term(value)?);
                simple(move |interp, frame| target.augment(interp, frame, operator, &value, &at))
            }
            StatementKind::Input { names, annotation } => self.input(names, annotation, span)?,
            StatementKind::Shared { name, annotation, value } => {
                self.shared(name, annotation.as_ref(), value, span)?
            }
            StatementKind::Set(store) => self.store(store, span, true)?,
            StatementKind::Update(store) => self.store(store, span, false)?,
            StatementKind::Def(definition) | StatementKind::Fn(definition) => {
                let is_def = matches!(statement.kind, StatementKind::Def(_));
                let make =
                    if is_def { self.closure(definition)? } else { self.function(definition)? };
                let name = self.binding(&definition.name.text, &definition.name.span);
                simple(move |interp, frame| {
                    let function = make(interp, frame)?;
                    name.bind(interp, frame, function.clone())?;
                    // What its own name meant before is settled now, whatever the name means later.
                    if let Value::Fn(function) = &function {
                        interp.change_for(function);
                    }
                    Ok(())
                })
            }
            StatementKind::If { branches, otherwise } => {
                let branches = branches
                    .iter()
                    .map(|(test, body)| Ok((self.test(test, "`if`")?, self.block(body)?)))
                    .collect::<Result<Vec<_>>>()?;
                let otherwise = self.block(otherwise)?;
                Box::new(move |interp, frame| {
                    for (test, body) in &branches {
                        if test(interp, frame)? {
                            return body.run(interp, frame);
                        }
                    }
                    otherwise.run(interp, frame)
                })
            }
            StatementKind::For { target, items, body } => self.for_loop(target, items, body)?,
            StatementKind::While { test, body } => {
                self.find_lost_in_while(test, body);
                let (at, test, body) =
                    (self.at(&test.span), self.test(test, "`while`")?, self.block(body)?);
                self.repeated(Vec::new(), move |interp, frame| {
                    while test(interp, frame)? {
                        if let Some(flow) = body.turn(interp, frame, &at)? {
                            return Ok(flow);
                        }
                    }
                    Ok(Flow::Next)
                })
            }
            StatementKind::Assert { test, message } => self.assertion(test, message.as_ref())?,
            StatementKind::Return(None) => Box::new(|_, _| Ok(Flow::Return(Value::None))),
            StatementKind::Return(Some(term)) => {
                let term = self.term(term)?;
                Box::new(move |interp, frame| {
                    let mut value = term(interp, frame)?;
                    // Two calls may give one expression, with a write between them.
                    if let (Some(_), Some(span)) = (value.expr(), at.span()) {
                        interp.keep(&mut value, span, None)?;
                    }
                    Ok(Flow::Return(value))
                })
            }
            StatementKind::Break => Box::new(|_, _| Ok(Flow::Break)),
            StatementKind::Continue => Box::new(|_, _| Ok(Flow::Continue)),
            StatementKind::Nonlocal(_) if self.scopes.len() == 1 => {
                return Err(error!("`nonlocal` belongs in a function").at(span));
            }
            StatementKind::Pass | StatementKind::Global(_) | StatementKind::Nonlocal(_) => {
                simple(|_, _| Ok(()))
            }
            StatementKind::Use(path) if self.scopes.len() > 1 => {
                let body = self.inside_file(path, span, Self::block)?;
                Box::new(move |interp, frame| body.run(interp, frame))
            }
            StatementKind::Use(path) => {
                let (path, span) = (path.clone(), span.clone());
                simple(move |interp, _| at.run(interp, |interp| interp.use_file(&path, &span)))
            }
            StatementKind::Command { .. } => {
                return Err(error!("a command cannot run inside a function").at(span));
            }
        })
    }

    /// The action of a loop whose own names are these.
    fn repeated(
        &self,
        names: Vec<Slot>,
        run: impl Fn(&mut Interp, &mut Frame) -> Result<Flow> + 'static,
    ) -> Action {
        match self.in_library {
            true => Box::new(run),
            false => Box::new(move |interp, frame| interp.in_loop(frame, &names, &run)),
        }
    }

    fn for_loop(&mut self, target: &Term, items: &Term, body: &[Statement]) -> Result<Action> {
        let mut names = Vec::new();
        target_names(target, &mut names);
        let (at, target, items) =
            (self.at(&items.span), self.loop_target(target)?, self.term(items)?);
        self.find_lost_in_loop(&names, body);
        let (body, slots) =
            (self.block(body)?, names.iter().map(|name| self.resolve(name)).collect());
        Ok(self.repeated(slots, move |interp, frame| {
            let items = items(interp, frame)?;
            at.run(interp, |interp| interp.iterate(&items))?.drive(interp, |interp, items| {
                while target.take_next(interp, frame, items, &at)? {
                    if let Some(flow) = body.turn(interp, frame, &at)? {
                        return Ok(flow);
                    }
                }
                Ok(Flow::Next)
            })
        }))
    }

    fn assignment(&mut self, targets: &[Term], value: &Term) -> Result<Action> {
        let (mut targets, value) = (
            targets.iter().map(|target| self.target(target)).collect::<Result<Vec<_>>>()?,
            self.term(value)?,
        );
        let last = targets.pop().expect("an assignment has a target");
        Ok(simple(move |interp, frame| {
            let value = value(interp, frame)?;
            targets.iter().try_for_each(|target| target.assign(interp, frame, value.clone()))?;
            last.assign(interp, frame, value)
        }))
    }

    fn assertion(&mut self, test: &Term, message: Option<&Term>) -> Result<Action> {
        let (at, test, in_library) =
            (self.at(&test.span), self.test(test, "`assert`")?, self.in_library);
        let message = message.map(|message| self.term(message)).transpose()?;
        Ok(simple(move |interp, frame| {
            if test(interp, frame)? {
                return Ok(());
            }
            if let Some(doubt) = interp.doubt_in(at.span()) {
                return Err(doubt);
            }
            let message = message.as_ref().map(|message| message(interp, frame)).transpose()?;
            at.run(interp, |interp| {
                Err(match message.map(|message| interp.str(&message, "`assert`")).transpose()? {
                    Some(text) if in_library => Diagnostic::error(text),
                    Some(text) => error!("assertion failed: {text}"),
                    None => error!("assertion failed"),
                })
            })
        }))
    }

    /// Code that makes a closure of a `def` or a `lambda`.
    pub fn closure(&mut self, definition: &Rc<Definition>) -> Result<Code> {
        let (make, ()) = self.routine(definition, |_| Ok(()))?;
        Ok(Box::new(move |interp, frame| {
            make(interp, frame).map(|closure| Value::Def(Rc::new(closure)))
        }))
    }

    /// Compiles a definition, and with `inside` whatever else belongs in its scope.
    pub fn routine<T, F: FnOnce(&mut Self) -> Result<T>>(
        &mut self,
        definition: &Rc<Definition>,
        inside: F,
    ) -> Result<(MakeClosure, T)> {
        let defaults = definition
            .parameters
            .iter()
            .map(|parameter| {
                parameter.default.as_ref().map(|default| self.term(default)).transpose()
            })
            .collect::<Result<Vec<_>>>()?;
        let (routine, extra) = self.compiled(definition, inside)?;
        let make: MakeClosure = Box::new(move |interp, frame| {
            let defaults = defaults
                .iter()
                .map(|default| default.as_ref().map(|default| default(interp, frame)).transpose())
                .collect::<Result<_>>()?;
            let captured =
                routine.captures.iter().map(|capture| frame[capture.theirs].capture()).collect();
            Ok(Closure { routine: routine.clone(), defaults, captured })
        });
        Ok((make, extra))
    }

    /// As `routine`, without the defaults.
    pub fn compiled<T>(
        &mut self,
        definition: &Rc<Definition>,
        inside: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Rc<Routine>, T)> {
        self.scopes.push(Scope::default());
        for parameter in &definition.parameters {
            self.declare(&parameter.name.text);
        }
        self.scope().parameters = definition.parameters.len();
        let is_native = matches!(&definition.body[..], [Statement { kind: StatementKind::Return(Some(Term { kind: TermKind::Name(name), .. })), .. }] if &**name == "native");
        let body = if self.in_library && is_native {
            let name = &definition.name;
            RoutineBody::Builtin(
                Builtin::find(&name.text)
                    .ok_or_else(|| error!("there is no native `{}`", name.text).at(&name.span))?,
            )
        } else {
            self.declare_bound(&definition.body)?;
            self.find_lost_in_function(definition);
            RoutineBody::Block(self.block(&definition.body)?)
        };
        let extra = inside(self)?;
        let Scope { locals, captures, mut globals, .. } = self.scopes.pop().unwrap_or_default();
        globals.sort_unstable();
        globals.dedup();
        self.scope().globals.extend(&globals);
        let is_node = self.in_library && definition.comment.lines().any(|line| line == "@node");
        let routine = Rc::new(Routine {
            definition: definition.clone(),
            in_library: self.in_library,
            is_node,
            body,
            locals,
            captures,
            globals,
        });
        Ok((routine, extra))
    }
}

pub type MakeClosure = Box<dyn Fn(&mut Interp, &mut Frame) -> Result<Closure>>;
