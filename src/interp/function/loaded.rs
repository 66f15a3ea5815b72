//! A `fn` whose graph came from a file, and which so has no text.

use std::rc::Rc;

use super::{Function, Parameter};
use crate::diagnostic::Span;
use crate::graph::{Body, Expr, Givens};
use crate::interp::value::Value;
use crate::syntax::{Definition, Name, ParameterKind};

impl Function {
    /// It returns its one result, or a tuple. `span` is where it was loaded.
    pub fn of_graph(
        name: &str,
        parameters: Vec<(Rc<str>, Expr)>,
        results: Vec<Expr>,
        span: &Span,
    ) -> Self {
        let parameter =
            |(name, input)| Parameter { name, input, kind: ParameterKind::Plain, default: None };
        let returned = match results.len() {
            1 => Value::Ellipsis,
            count => Value::tuple(vec![Value::Ellipsis; count]),
        };
        let parameters = parameters.into_iter().map(parameter).collect();
        let serial = results.iter().map(Expr::id).max().unwrap_or_default();
        let givens = Givens::new(Body { results, updates: Vec::new() });
        Self::without_text(name, "", span.clone(), parameters, givens, returned, serial)
    }

    /// One whose graph is there already. `returned` has `...` in the place of each result.
    pub fn without_text(
        name: &str,
        help: &str,
        signature: Span,
        parameters: Vec<Parameter>,
        givens: Givens,
        returned: Value,
        serial: u64,
    ) -> Self {
        let definition = Definition {
            name: Name { text: name.into(), span: signature.clone() },
            parameters: Vec::new(),
            body: Vec::new(),
            givens: Vec::new(),
            comment: help.into(),
            signature,
        };
        Self::new(&Rc::new(definition), parameters, givens, returned, serial)
    }
}
