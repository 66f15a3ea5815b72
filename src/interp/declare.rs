//! Types as they are written, `input` and `shared`, and the stores `set` and `update`.

use std::rc::Rc;

use super::Interp;
use super::live::note_target;
use super::lost::root_name;
use super::operators::elementwise;
use super::promote::combines_in_f32;
use super::scope::{Compiler, Frame};
use super::statements::{Action, simple};
use super::tensor::Tensor;
use super::value::Value;
use crate::array::{DType, Number};
use crate::diagnostic::{Result, Span, bail, error};
use crate::graph::{Body, Dim, Dims, Expr, Prim, Type, Update, check_size, holds};
use crate::syntax::{Name, Operator, Store, Term, TermKind, TypeTerm};

pub type MakeType = Box<dyn Fn(&mut Interp, &mut Frame) -> Result<Type>>;
type MakeDim = Box<dyn Fn(&mut Interp, &mut Frame) -> Result<Dim>>;

fn known(length: i64) -> Result<Dim> {
    usize::try_from(length).map(Dim::Known).map_err(|_| {
        error!("a length cannot be negative, but it is {length}").help("`?` is any length")
    })
}

/// The length that a value stands for in a type, if it is an integer or another array's length.
fn as_dim(value: &Value) -> Option<Result<Dim>> {
    match (value.number(), value.expr()) {
        (Some(Number::Int(length)), _) => Some(known(length)),
        (_, Some(expr)) if matches!(expr.prim(), Some(Prim::Length { .. })) => {
            expr.fact().length.cloned().map(Ok)
        }
        _ => None,
    }
}

impl Compiler<'_> {
    fn dim(&mut self, length: Option<&Term>) -> Result<MakeDim> {
        let Some(term) = length else { return Ok(Box::new(|_, _| Ok(Dim::Any))) };
        let at = self.at(&term.span);
        if let TermKind::Name(name) = &term.kind {
            let (slot, named) = (self.resolve(name), Dim::Named(Rc::new(name.to_string())));
            return Ok(Box::new(move |interp, frame| {
                interp.prepare_read(slot).map_err(|error| at.blame(error))?;
                let bound = interp.peek(frame, slot).and_then(|value| as_dim(&value));
                bound.unwrap_or_else(|| Ok(named.clone())).map_err(|error| at.blame(error))
            }));
        }
        let code = self.term(term)?;
        Ok(Box::new(move |interp, frame| {
            let value = code(interp, frame)?;
            at.run(interp, |interp| {
                if value.is_none() {
                    return Err(error!("a length cannot be None").help("write `?` for any length"));
                }
                as_dim(&value).unwrap_or_else(|| known(interp.integer(&value, "a length")?))
            })
        }))
    }

    pub fn annotation(&mut self, annotation: &TypeTerm) -> Result<MakeType> {
        let (at, dtype) = (self.at(&annotation.span), self.term(&annotation.dtype)?);
        let dims = annotation
            .lengths
            .iter()
            .map(|length| self.dim(length.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |interp, frame| {
            let dtype = dtype(interp, frame)?;
            let dims = dims.iter().map(|dim| dim(interp, frame)).collect::<Result<Dims>>()?;
            at.run(interp, |interp| {
                check_size(&dims).and_then(|()| Ok(Type { dtype: interp.dtype(&dtype)?, dims }))
            })
        }))
    }

    pub fn input(&mut self, names: &[Name], annotation: &TypeTerm, span: &Span) -> Result<Action> {
        let (annotation, span) = (self.annotation(annotation)?, span.clone());
        let names: Vec<_> = names.iter().map(|name| self.binding(&name.text, &name.span)).collect();
        Ok(simple(move |interp, frame| {
            let ty = annotation(interp, frame)?;
            for binding in &names {
                let input = interp.graph.input(&binding.name, ty.clone(), &span);
                binding.bind(interp, frame, input.into())?;
            }
            Ok(())
        }))
    }

    pub fn shared(
        &mut self,
        name: &Name,
        annotation: Option<&TypeTerm>,
        value: &Term,
        span: &Span,
    ) -> Result<Action> {
        let annotation = annotation.map(|annotation| self.annotation(annotation)).transpose()?;
        let (at, value, binding, span) = (
            self.at(&value.span),
            self.term(value)?,
            self.binding(&name.text, &name.span),
            span.clone(),
        );
        Ok(simple(move |interp, frame| {
            let declared =
                annotation.as_ref().map(|annotation| annotation(interp, frame)).transpose()?;
            let value = value(interp, frame)?;
            let variable = at.run(interp, |interp| {
                interp.keeping_random_state(|interp| {
                    interp.variable(&binding.name, declared, &value, &span)
                })
            })?;
            binding.declare(interp, frame, variable)
        }))
    }

    /// `set`, which is `now`, or `update`.
    pub fn store(&mut self, store: &Store, span: &Span, now: bool) -> Result<Action> {
        let (at, target_at, target, value) = (
            self.at(span),
            self.at(&store.target.span),
            self.apart(false, |compiler| compiler.term(&store.target))?,
            self.term(&store.value)?,
        );
        let (operator, text) = (store.operator, store.target.span.clone());
        // Only the library's optimisers update.
        let is_step = self.in_library;
        let copied = root_name(&store.value)
            .filter(|&name| {
                operator.is_none() && !self.in_library && Some(name) != root_name(&store.target)
            })
            .map(|_| store.value.span.clone());
        let (verb, other) = if now { ("set", "update") } else { ("update", "set") };
        Ok(simple(move |interp, frame| {
            if now != interp.building.is_empty() {
                let error = match now {
                    true => {
                        error!("`set` acts now, so it cannot stand in a graph that is being built")
                    }
                    false => error!(
                        "`update` records what each call of a `fn` changes, and no `fn` is being defined"
                    ),
                };
                return Err(at.blame(error.help(format!("use `{other}` here"))));
            }
            let target = target(interp, frame)?;
            let target =
                target_at.run(interp, |interp| interp.store_target(&target, verb, &text))?;
            let value = value(interp, frame)?;
            at.run(interp, |interp| {
                if let (true, Some(copied), Some(value)) = (now, &copied, value.expr()) {
                    interp.check_store(&target, value, copied.text())?;
                }
                note_target(&target);
                if now {
                    return interp
                        .keeping_random_state(|it| it.set(target, operator, &value, &text));
                }
                let update = interp.store_of(target, operator, &value, &text, false)?;
                interp.record(Update { is_step, ..update })
            })
        }))
    }
}

impl Interp {
    /// Takes back the draws of work that fails.
    pub(super) fn keeping_random_state<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let before = self.engine.random.get();
        work(self).inspect_err(|_| self.engine.random.set(before))
    }

    fn variable(
        &mut self,
        name: &Rc<str>,
        declared: Option<Type>,
        value: &Value,
        span: &Span,
    ) -> Result<Expr> {
        let value = self.snapshot(value)?;
        let mut tensor =
            if declared.is_some() { self.tensor(&value)? } else { self.strong(&value)? };
        let mut ty = declared.unwrap_or_else(|| tensor.ty());
        tensor = self.stored(&tensor, ty.dtype, &|| format!("`{name}`"))?;
        if let (Some(shape), 0) = (ty.shape(), tensor.rank()) {
            let sizes = shape.iter().map(|&length| Tensor::int(length));
            tensor = self
                .apply(Prim::Broadcast, &[tensor].into_iter().chain(sizes).collect::<Vec<_>>())?;
        }
        let contents = self.evaluated(&tensor)?;
        if !ty.admits(contents.shape()) {
            bail!("`{name}` is declared as {ty}, but its value is {}", Type::of(&contents));
        }
        // Named lengths tie arguments together, and a variable is none.
        ty.dims.iter_mut().filter(|dim| dim.known().is_none()).for_each(|dim| *dim = Dim::Any);
        Ok(self.graph.variable(name, ty, self.engine.stored(contents)?, span))
    }

    pub(super) fn store_target(&self, target: &Value, verb: &str, text: &Span) -> Result<Expr> {
        let Some(expr) = target.expr() else {
            let past = if verb == "set" { "set" } else { "updated" };
            let error = error!(
                "`{}` cannot be {past}: it is {}, not a shared variable or a view of one",
                text.text(),
                target.kind()
            );
            let ceased_at =
                text.text().split(['[', '.']).next().and_then(|name| self.globals.ceased_at(name));
            return Err(ceased_at.into_iter().fold(error, |error, span| error.because(span, "it became a plain value here"))
                .help("declare a variable with `shared name = ...`; a plain value is changed by assignment"));
        };
        self.graph.writable(expr, verb).map(|_| expr.clone())
    }

    /// `now` converts an expression as the value that it is about to be.
    fn store_of(
        &mut self,
        target: Expr,
        operator: Option<Operator>,
        value: &Value,
        text: &Span,
        now: bool,
    ) -> Result<Update> {
        let variable = self.graph.writable(&target, "update")?.variable;
        let combine = match operator.map(elementwise) {
            Some(None) => bail!("`@=` cannot change a variable in place: write the product out"),
            op => op.flatten().map(|op| Self::combination(op, variable.dtype())).transpose()?,
        };
        // `+=` computes in the variable's dtype, and takes whatever that or the view's would.
        let dtype = if combine.is_some() {
            variable.dtype().promote(target.dtype())
        } else {
            target.dtype()
        };
        let (tensor, place) = (self.tensor(value)?, || format!("`{}`", text.text()));
        let tensor = if combine.is_some() && combines_in_f32(variable.dtype(), &tensor, now) {
            self.cast(&tensor, DType::F32)?
        } else if now {
            self.stored_now(&tensor, dtype, &place)?
        } else {
            self.stored(&tensor, dtype, &place)?
        };
        let value = self.node(&tensor)?;
        let follows = self.building.last().is_some_and(|building| {
            building.seen_updated(&variable).is_some_and(|contents| holds(&value, contents))
        });
        Ok(Update { target, combine, value, follows, is_step: false, span: self.site.clone() })
    }

    pub(super) fn set(
        &mut self,
        target: Expr,
        operator: Option<Operator>,
        value: &Value,
        text: &Span,
    ) -> Result<()> {
        let update = self.store_of(target.clone(), operator, value, text, true)?;
        self.check_carried([&update.value].into_iter())?;
        self.run_once(&Body { results: Vec::new(), updates: vec![update] })?;
        self.note_store(&target, value.expr());
        Ok(())
    }
}
