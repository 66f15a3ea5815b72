//! What a Rust program does to a session besides running text: setting, getting and calling.

use std::rc::Rc;

use super::builtins::{call_bound, compile_function, find_builtin, resolve_overload};
use super::commands::command;
use super::edits::{begin_definition, end_definition, is_from_earlier_run};
use super::function::call_function;
use super::handle::Handle;
use super::run::leaves;
use super::script::{
    note_outside_change, note_outside_value, run_prepared_entry, settle, use_apart, use_file,
};
use super::state::{Arguments, Hooks};
use super::store::{Author, Value};
use super::{Interp, Settings};
use crate::array::Array;
use crate::diagnostic::{Result, Source, Span, error, try_map};
use crate::syntax::{self, StatementKind, Term, TermKind};

/// The one expression that `code` holds. `method` is the `Session`'s that was given it.
fn expression(method: &str, code: &str) -> Result<Term> {
    let source = Rc::new(Source { name: format!("<{method}>"), text: code.into(), folder: None });
    let mut statements = syntax::parse(&source)?.into_iter();
    let fault = || error!("this must be one expression").help("statements go to `run`");
    let first = statements.next().ok_or_else(fault)?;
    match (first.kind, statements.next()) {
        (StatementKind::Term { term, .. }, None) => Ok(term),
        (StatementKind::Term { .. }, Some(second)) => Err(fault().at(&second.span)),
        _ => Err(fault().at(&first.span)),
    }
}

pub fn host_set(interp: &mut Interp, target: &str, value: Value) -> Result<()> {
    let term = expression("set", target)?;
    host_statement(interp, &term.span, |interp| assign(interp, &term, value))
}

/// Runs an entry that begins by setting `inputs`. So they are its cell's, and follow its edits.
pub fn host_run(interp: &mut Interp, source: Source, inputs: Vec<(String, Value)>) -> Result<()> {
    run_prepared_entry(interp, source, |interp| {
        inputs.into_iter().try_for_each(|(target, value)| {
            let term = expression("set", &target)?;
            interp.site = term.span.clone();
            let result = as_definition(interp, &term.span, |interp| assign(interp, &term, value));
            result.map(|()| note_outside_value(interp, &term.span)).map_err(|it| it.at(&term.span))
        })
    })
}

fn assign(interp: &mut Interp, term: &Term, value: Value) -> Result<()> {
    if let TermKind::Name(name) = &term.kind
        && !names_variable(interp, name)
    {
        let slot = interp.store.slot(name, false);
        return interp.store.bind_global(slot, value, &term.span, Author::User);
    }
    let target = interp.evaluate_term(term)?;
    interp.site = term.span.clone();
    let targets = try_map(leaves(&target)?, |it| interp.store_target(&it, "set", &term.span))?;
    let values = interp.spread(&target, &value)?;
    interp.set(&Vec::from_iter(targets.into_iter().zip(values)), None, &term.span)
}

pub fn host_get(interp: &mut Interp, code: &str) -> Result<Array> {
    let term = expression("get", code)?;
    host_statement(interp, &term.span, |interp| {
        let value = interp.evaluate_term(&term)?;
        interp.site = term.span.clone();
        let value = interp.snapshot(&value)?;
        let tensor = interp.tensor(&value)?;
        interp.evaluated(&tensor)
    })
}

/// An expression's value with its graphs evaluated, and its text.
pub fn host_value(interp: &mut Interp, code: &str) -> Result<(Value, Span)> {
    let term = expression("get", code)?;
    host_statement(interp, &term.span, |interp| {
        let value = interp.evaluate_term(&term)?;
        interp.site = term.span.clone();
        Ok((interp.snapshot(&value)?, term.span.clone()))
    })
}

pub fn host_function(interp: &mut Interp, code: &str) -> Result<Handle> {
    let term = expression("function", code)?;
    host_statement(interp, &term.span, |interp| match interp.evaluate_term(&term)? {
        Value::Fn(function) => Ok(Handle::new(interp, &function, &term.span)),
        other => Err(error!("this is {}, not a `fn`", other.kind())
            .help("a handle is to a graph function, such as `fn f(x: f64[n]) = sum(x)`")),
    })
}

/// `is_real` is for a caller that can take only real arrays.
pub fn host_call(
    interp: &mut Interp,
    handle: &Handle,
    arguments: Arguments,
    is_real: bool,
) -> Result<Value> {
    host_entry(interp, handle.span(), |interp| {
        let function = handle.edited(interp)?;
        if is_real && function.returned.holds_complex() {
            let name = &function.name;
            return Err(error!("`{name}` returns complex numbers, which `call` cannot give")
                .help("use `call_with`, or return `real(z)` and `imag(z)`"));
        }
        call_function(interp, &function, arguments)
    })
}

/// As `host_entry`, for work that reads or binds names.
fn host_statement<T>(
    interp: &mut Interp,
    span: &Span,
    work: impl FnOnce(&mut Interp) -> Result<T>,
) -> Result<T> {
    host_entry(interp, span, |interp| as_definition(interp, span, work))
}

fn as_definition<T>(
    interp: &mut Interp,
    span: &Span,
    work: impl FnOnce(&mut Interp) -> Result<T>,
) -> Result<T> {
    begin_definition(interp, None);
    let result = work(interp);
    end_definition(interp, span, None);
    result
}

/// Runs work as an entry of its own, whose faults lie at `span`.
pub fn host_entry<T>(
    interp: &mut Interp,
    span: &Span,
    work: impl FnOnce(&mut Interp) -> Result<T>,
) -> Result<T> {
    interp.site = span.clone();
    interp.warned.clear();
    let count = interp.store.changes;
    let result = interp.engine.interrupt.check().and_then(|()| work(interp));
    if count != interp.store.changes {
        note_outside_change(interp, span);
    }
    settle(interp);
    result.map_err(|error| error.at(span))
}

/// Whether the name holds a variable, a view of one, or a tree of nothing else. A cell that runs
/// again does not see what its earlier run declared.
fn names_variable(interp: &Interp, name: &str) -> bool {
    if interp.store.link(name).is_some_and(|link| is_from_earlier_run(interp, &link.binding())) {
        return false;
    }
    let is_place = |leaf: &Value| leaf.expr().is_some_and(|expr| interp.graph.place(expr).is_ok());
    let leaves = interp.store.user(name).and_then(|value| leaves(value).ok());
    leaves.is_some_and(|leaves| !leaves.is_empty() && leaves.iter().all(is_place))
}

const HOOKS: Hooks = Hooks {
    compile_function,
    find_builtin,
    call_method: call_bound,
    call_library: Interp::call_library,
    resolve_overload,
    execute: |interp, statement| interp.execute(statement, false),
    use_file,
    use_apart,
    command,
};

pub fn start(settings: Settings) -> Result<Interp> {
    Interp::new(settings, &HOOKS)
}
