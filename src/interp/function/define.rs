//! Defining a `fn`: its body runs once, on its inputs.

use super::{Building, Function, Parameter};
use std::rc::Rc;

use crate::diagnostic::{Result, error};
use crate::graph::{Body, Expr, Givens, Op, needed_inputs};
use crate::interp::Interp;
use crate::interp::call::{Closure, RoutineBody};
use crate::interp::declare::MakeType;
use crate::interp::evaluate::{check_outside_loops, unbound};
use crate::interp::given::Clause;
use crate::interp::scope::{Compiler, Slot};
use crate::interp::terms::Code;
use crate::interp::value::Value;
use crate::syntax::Definition;

/// Where a parameter's input comes from.
enum Source {
    Declared(MakeType),
    Named(Slot),
}

impl Compiler<'_> {
    /// Code that defines a `fn`: it runs the body once.
    pub fn function(&mut self, definition: &Rc<Definition>) -> Result<Code> {
        let source = |parameter: &crate::syntax::Parameter| match &parameter.annotation {
            Some(annotation) => self.annotation(annotation).map(Source::Declared),
            None => Ok(Source::Named(self.resolve(&parameter.name.text))),
        };
        let sources = definition.parameters.iter().map(source).collect::<Result<Vec<_>>>()?;
        let (make, clauses) = self.routine(definition, |compiler| {
            definition.givens.iter().map(|given| compiler.clause(given)).collect::<Result<Vec<_>>>()
        })?;
        let at = self.at(&definition.signature);
        Ok(Box::new(move |interp, frame| {
            let closure = make(interp, frame)?;
            let mut parameters = Vec::new();
            for ((written, source), default) in
                closure.routine.definition.parameters.iter().zip(&sources).zip(&closure.defaults)
            {
                let name = &written.name;
                let input = match source {
                    Source::Declared(annotation) => {
                        let ty = annotation(interp, frame)?;
                        interp.graph.input(
                            &name.text,
                            ty,
                            &written
                                .annotation
                                .as_ref()
                                .map_or(name.span.clone(), |last| name.span.to(&last.span)),
                        )
                    }
                    Source::Named(slot) => {
                        interp.prepare_read(*slot).map_err(|error| error.at(&name.span))?;
                        named_input(&name.text, interp.peek(frame, *slot), &parameters)
                            .map_err(|error| error.at(&name.span))?
                    }
                };
                parameters.push(Parameter {
                    name: name.text.clone(),
                    input,
                    kind: written.kind,
                    default: default.clone(),
                });
            }
            at.run(interp, |interp| interp.define(&closure, parameters, &clauses))
        }))
    }
}

fn named_input(name: &str, held: Option<Value>, earlier: &[Parameter]) -> Result<Expr> {
    let Some(input) =
        held.as_ref().and_then(Value::expr).filter(|expr| matches!(expr.op(), Op::Input(_)))
    else {
        let found = held.map_or("is not defined".into(), |value| format!("is {}", value.kind()));
        return Err(error!("a parameter without a type must name an input, but `{name}` {found}")
            .help(format!(
                "give it a type, as in `{name}: f64[?]`, or declare it first with `input`"
            )));
    };
    match earlier.iter().find(|parameter| parameter.input == *input) {
        Some(other) => {
            Err(error!("the parameters `{}` and `{name}` are the same input", other.name))
        }
        None => Ok(input.clone()),
    }
}

impl Interp {
    fn define(
        &mut self,
        closure: &Closure,
        parameters: Vec<Parameter>,
        clauses: &[Clause],
    ) -> Result<Value> {
        let RoutineBody::Block(block) = &closure.routine.body else {
            unreachable!("only the library is native")
        };
        for parameter in parameters.iter() {
            if let Some(default) =
                parameter.default.as_ref().filter(|default| default.expr().is_none())
            {
                self.argument(parameter, default)?;
            }
        }
        let site = self.site.clone();
        let mut frame = closure
            .frame(parameters.iter().map(|parameter| parameter.input.clone().into()).collect());
        self.building.push(Building::default());
        self.globals.forget_reads();
        let built = self.run_body(block, &mut frame).and_then(|returned| {
            self.site = site.clone();
            let mut results = Vec::new();
            let returned = returned.map_leaves(&mut |leaf| match leaf {
                Value::Tensor(_)
                | Value::Bool(_)
                | Value::Int(_)
                | Value::Float(_)
                | Value::Ellipsis => self
                    .expression(leaf)
                    .map(|result| results.push(result))
                    .map(|()| Value::Ellipsis),
                Value::Def(_) | Value::Fn(_) => Err(error!("a `fn` returns arrays, not functions")
                    .help("an ordinary function, made with `def`, may return anything")),
                _ => Ok(leaf.clone()),
            })?;
            let updates =
                self.building.last().map(|building| building.updates.clone()).unwrap_or_default();
            let mut function = Function::new(
                &closure.routine.definition,
                parameters,
                Givens::new(Body { results, updates }),
                returned,
                self.graph.binder(),
            );
            for clause in clauses {
                function = clause.on_function(self, &mut frame, &function, true)?;
            }
            Ok(function)
        });
        let mut building = self.building.pop().unwrap_or_default();
        self.globals.forget_reads();
        self.site = site;
        let function = built?;
        self.check_function(&function)?;
        function.watches.replace(self.watches(&mut building, closure));
        let inherited: Vec<Expr> =
            building.inlined.into_values().flat_map(|(_, own)| own).collect();
        Ok(self.finished(function, &inherited))
    }

    /// Checks what a definition or a `given` can break: that every input is bound and every update stands.
    pub(in crate::interp) fn check_function(&self, function: &Function) -> Result<()> {
        check_outside_loops(function.body())?;
        let mut free = needed_inputs(function.body().roots());
        free.retain(|input| function.parameters.iter().all(|parameter| parameter.input != *input));
        let Some(first) = free.first() else {
            return self
                .graph
                .outcome(&function.body().updates)
                .map(drop)
                .map_err(|error| self.reached_from_here(error, "after this substitution"));
        };
        let name = first.label().unwrap_or_default();
        let help = match function.parameters.iter().any(|parameter| parameter.name == name) {
            true => format!(
                "the parameter `{name}` is another input of the same name: one with a type is new, and a bare one is what the name holds now"
            ),
            false => format!("make `{name}` a parameter, or bind it with `given ({name} = ...)`"),
        };
        Err(unbound(
            |names| format!("`{}` needs {names}, which it does not bind", function.name),
            &free,
        )
        .help(help))
    }
}
