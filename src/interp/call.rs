//! Calling: matching arguments with parameters, and running a `def` or a `lambda`.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Interp;
use super::assist::{missing_argument, unknown_keyword};
use super::builtins::{Builtin, overloads};
use super::collections::{Dict, is_changing};
use super::scope::{Capture, Captured, Frame, Local};
use super::statements::{Block, Flow};
use super::value::Value;
use crate::array::DType;
use crate::diagnostic::{Result, bail, error};
use crate::graph::listed;
use crate::stack::deeper;
use crate::syntax::{Definition, ParameterKind};

/// How many calls may be in progress.
pub const MAX_DEPTH: usize = 10_000;

pub type Values = SmallVec<[Value; 4]>;

#[derive(Default)]
pub struct Arguments {
    pub positional: Values,
    pub keywords: Vec<(Rc<str>, Value)>,
}

impl Arguments {
    pub fn of(values: impl IntoIterator<Item = Value>) -> Self {
        Self { positional: values.into_iter().collect(), keywords: Vec::new() }
    }

    /// Whether they are one for each parameter, in order, with nothing to match.
    #[inline(always)]
    pub fn fits(&self, mut kinds: impl ExactSizeIterator<Item = ParameterKind>) -> bool {
        self.keywords.is_empty()
            && self.positional.len() == kinds.len()
            && kinds.all(|kind| kind == ParameterKind::Plain)
    }

    /// A value for each parameter, in order. `default` gives that of a parameter by its position.
    #[inline]
    pub fn bind<'a>(
        self,
        callee: &str,
        parameters: impl ExactSizeIterator<Item = (&'a Rc<str>, ParameterKind)> + Clone,
        default: impl Fn(usize) -> Option<Value>,
    ) -> Result<Values> {
        if self.fits(parameters.clone().map(|(_, kind)| kind)) {
            return Ok(self.positional);
        }
        let Self { positional, mut keywords } = self;
        let given = positional.len();
        let (mut positional, mut bound, mut missing) =
            (positional.into_iter(), Values::new(), None);
        for (position, (name, kind)) in parameters.clone().enumerate() {
            let by_position = match kind {
                ParameterKind::Plain => positional.next(),
                ParameterKind::KeywordOnly => None,
                ParameterKind::Star => Some(Value::tuple(positional.by_ref().collect())),
                ParameterKind::DoubleStar => {
                    Some(Value::Dict(Rc::new(Dict::from_names(std::mem::take(&mut keywords)))))
                }
            };
            let by_name = keywords
                .iter()
                .position(|(keyword, _)| keyword == name && kind != ParameterKind::Star)
                .map(|at| keywords.remove(at).1);
            if by_position.is_some() && by_name.is_some() {
                bail!("`{callee}` got two values for `{name}`");
            }
            bound.push(by_position.or(by_name).or_else(|| default(position)).unwrap_or_else(
                || {
                    missing.get_or_insert(name);
                    Value::None
                },
            ));
        }
        if keywords.is_empty() && missing.is_none() && positional.len() == 0 {
            return Ok(bound);
        }
        let names: Vec<&str> = parameters.map(|(name, _)| &**name).collect();
        Err(match (keywords.first(), missing) {
            (Some((keyword, _)), _) => unknown_keyword(callee, keyword, &names),
            (_, Some(name)) => missing_argument(callee, name, &names),
            _ => error!(
                "`{callee}` takes {} by position, but got {given}",
                count(given - positional.len())
            )
            .help(format!("its parameters are ({})", listed(names))),
        })
    }
}

fn count(arguments: usize) -> String {
    match arguments {
        0 => "no arguments".into(),
        1 => "1 argument".into(),
        _ => format!("{arguments} arguments"),
    }
}

/// A compiled definition. Its parameters are its frame's first locals.
pub struct Routine {
    pub definition: Rc<Definition>,
    pub in_library: bool,
    /// Stays one node in a graph.
    pub is_node: bool,
    pub body: RoutineBody,
    pub locals: usize,
    pub captures: Vec<Captured>,
    /// The top-level names that it reads, by their slots.
    pub globals: Vec<usize>,
}

pub enum RoutineBody {
    Builtin(Builtin),
    Block(Block),
}

pub struct Closure {
    pub routine: Rc<Routine>,
    pub defaults: Vec<Option<Value>>,
    pub captured: Vec<Capture>,
}

impl Drop for Closure {
    // Closures may hold each other in a chain of any length.
    fn drop(&mut self) {
        deeper(|| {
            self.defaults.clear();
            self.captured.clear();
        });
    }
}

impl Closure {
    /// The value of a name that it has captured.
    pub fn captured(&self, name: &str) -> Option<Value> {
        let at = self.routine.captures.iter().position(|capture| *capture.name == *name)?;
        self.captured[at].borrow().clone()
    }

    pub fn frame(&self, arguments: Values) -> Frame {
        let mut frame: Frame = arguments.into_iter().map(Local::Value).collect();
        frame.resize_with(self.routine.locals, Local::default);
        for (capture, cell) in self.routine.captures.iter().zip(&self.captured) {
            frame[capture.own] = Local::Cell(cell.clone());
        }
        frame
    }
}

impl Interp {
    #[inline]
    pub(super) fn call(&mut self, callee: &Value, arguments: Arguments) -> Result<Value> {
        match callee {
            Value::Fn(function) => self.call_function(function, arguments),
            Value::Def(closure) => self.call_closure(closure, arguments),
            Value::Method(method) if is_changing(&method.0, &method.1) => {
                self.change_by_method(&method.0, &method.1, arguments)
            }
            Value::Method(method) => self.call_bound(&method.0, &method.1, arguments),
            Value::DType(dtype)
                if arguments.positional.len() == 1 && arguments.keywords.is_empty() =>
            {
                self.converted(*dtype, &arguments.positional[0])
            }
            _ => Err(self.not_callable(callee)),
        }
    }

    fn change_by_method(
        &mut self,
        receiver: &Value,
        name: &str,
        mut arguments: Arguments,
    ) -> Result<Value> {
        let (site, mut kept) = (self.site.clone(), None);
        for value in
            arguments.positional.iter_mut().chain(arguments.keywords.iter_mut().map(|it| &mut it.1))
        {
            kept = self.keep_item(value, &site)?.or(kept);
        }
        let result = self.call_bound(receiver, name, arguments)?;
        self.note_stored(receiver, kept, &site).map(|()| result)
    }

    /// `f32(x)`, as NumPy's scalar types convert, and Python's `bool(x)`.
    fn converted(&mut self, dtype: DType, value: &Value) -> Result<Value> {
        if dtype == DType::Bool {
            return self.truth(value, "`bool`").map(Value::Bool);
        }
        let tensor = self.tensor(value)?;
        Ok(if tensor.weak { self.promoted(&tensor, dtype)? } else { self.cast(&tensor, dtype)? }
            .into())
    }

    fn call_closure(&mut self, closure: &Rc<Closure>, mut arguments: Arguments) -> Result<Value> {
        let Routine { definition, in_library, is_node, .. } = &*closure.routine;
        if *in_library
            && let Some(result) = overloads::resolve(self, &definition.name.text, &mut arguments)?
        {
            return Ok(result);
        }
        let parameters =
            definition.parameters.iter().map(|parameter| (&parameter.name.text, parameter.kind));
        let arguments = arguments.bind(&definition.name.text, parameters, |position| {
            closure.defaults[position].clone()
        })?;
        if *in_library {
            self.note_use(|uses| arguments.iter().for_each(|argument| uses.whole(argument)));
        }
        if *is_node && let Some(node) = self.call_as_node(closure, &arguments)? {
            return Ok(node);
        }
        if *in_library {
            return self.run_closure(closure, arguments);
        }
        let site = self.site.clone();
        let result = self.run_closure(closure, arguments);
        self.site = site;
        result.map_err(|error| self.reached_from_here(error, "in this call"))
    }

    pub(super) fn run_closure(&mut self, closure: &Closure, arguments: Values) -> Result<Value> {
        match &closure.routine.body {
            RoutineBody::Builtin(builtin) => builtin.call(self, &arguments),
            RoutineBody::Block(block) => self.run_body(block, &mut closure.frame(arguments)),
        }
    }

    pub(super) fn run_body(&mut self, block: &Block, frame: &mut Frame) -> Result<Value> {
        self.step()?;
        if self.depth >= MAX_DEPTH {
            return Err(error!(
                "the recursion is too deep: more than {MAX_DEPTH} calls are in progress"
            )
            .help("a function that calls itself needs a case that ends it"));
        }
        self.depth += 1;
        let flow = deeper(|| block.run(self, frame));
        self.depth -= 1;
        Ok(if let Flow::Return(value) = flow? { value } else { Value::None })
    }
}
