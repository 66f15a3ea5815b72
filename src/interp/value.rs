//! Everything that a name can hold.

use std::cell::RefCell;
use std::rc::Rc;

use super::call::Closure;
pub use super::collections::Text;
use super::collections::{Dict, Progress, Range, Sequence};
use super::function::Function;
use super::tensor::{Data, Tensor};
use crate::array::{Array, DType, Number};
use crate::diagnostic::{Result, error};
use crate::graph::{Expr, Type};
use crate::stack::deeper;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    None,
    Ellipsis,
    /// The three host numbers are weak.
    Bool(bool),
    Int(i64),
    Float(f64),
    DType(DType),
    Text(Text),
    /// An array or an expression; never a weak scalar array, which is a host number instead.
    Tensor(Tensor),
    List(Rc<Items>),
    Tuple(Rc<Items>),
    Dict(Rc<Dict>),
    Range(Rc<Range>),
    Progress(Rc<Progress>),
    /// Start, stop and step.
    Slice(Rc<Items>),
    Def(Rc<Closure>),
    Fn(Rc<Function>),
    /// A receiver and the name of its method.
    Method(Rc<(Value, Rc<str>)>),
}

/// The items of a list, tuple or slice. Only a list's ever change.
#[derive(Default)]
pub struct Items {
    pub values: RefCell<Sequence>,
}

/// How deep lists may nest where they are shown, compared or converted.
pub const MAX_NESTING: usize = 200;
/// How many items the lists within a list may hold, where all of them are visited.
const MAX_NESTED_ITEMS: usize = 100_000_000;

/// The depth inside a list that is at `depth`. It also stops a list that holds itself.
pub fn nested(depth: usize) -> Result<usize> {
    if depth < MAX_NESTING {
        Ok(depth + 1)
    } else {
        Err(error!("lists are nested more than {MAX_NESTING} deep"))
    }
}

/// Lists that share their parts can unfold into more items than could ever be visited.
fn count_nested(seen: &mut usize, more: usize, depth: usize) -> Result<()> {
    *seen += if depth > 0 { more } else { 0 };
    if *seen > MAX_NESTED_ITEMS {
        return Err(error!("these lists hold more than {MAX_NESTED_ITEMS} items in all")
            .help("a list that stands in several places counts in each"));
    }
    Ok(())
}

impl Items {
    pub fn new(values: Vec<Value>) -> Rc<Self> {
        Rc::new(Self { values: RefCell::new(values.into()) })
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        deeper(|| drop(std::mem::take(self.values.get_mut())));
    }
}

impl Value {
    pub fn list(values: Vec<Value>) -> Self {
        Self::List(Items::new(values))
    }

    pub fn tuple(values: Vec<Value>) -> Self {
        Self::Tuple(Items::new(values))
    }

    pub fn text(text: impl Into<Text>) -> Self {
        Self::Text(text.into())
    }

    /// A clone, which for a plain number costs no call.
    #[inline(always)]
    pub fn copied(&self) -> Self {
        match *self {
            Self::Int(x) => Self::Int(x),
            Self::Float(x) => Self::Float(x),
            _ => self.clone(),
        }
    }

    /// Whether it is an integer or a float of Python's, which holds nothing and needs no drop.
    #[inline(always)]
    pub fn is_plain_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }

    /// Drops it, which for a plain number costs no call.
    #[inline(always)]
    pub fn discard(self) {
        if self.is_plain_number() { std::mem::forget(self) } else { drop(self) }
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// A number, an array or an expression.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Bool(_) | Self::Int(_) | Self::Float(_) | Self::Tensor(_))
    }

    /// The dtype of a Python number, or of a weak scalar expression. That evaluates to such a
    /// number, so operators treat the two alike.
    pub fn python_number(&self) -> Option<DType> {
        match self {
            Self::Bool(_) => Some(DType::Bool),
            Self::Int(_) => Some(DType::I64),
            Self::Float(_) => Some(DType::F64),
            Self::Tensor(tensor) if tensor.weak && tensor.rank() == 0 => Some(tensor.dtype()),
            _ => None,
        }
    }

    /// An array or an expression that has NumPy's operators, where a Python number has Python's.
    pub fn is_array_like(&self) -> bool {
        matches!(self, Self::Tensor(_)) && self.python_number().is_none()
    }

    /// The items of a list or tuple.
    pub fn sequence(&self) -> Option<&Rc<Items>> {
        if let Self::List(items) | Self::Tuple(items) = self { Some(items) } else { None }
    }

    /// What tells a container or a closure from any other that is alive.
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Slice(items) => {
                Some(Rc::as_ptr(items).addr())
            }
            Self::Dict(dict) => Some(Rc::as_ptr(dict).addr()),
            Self::Def(closure) => Some(Rc::as_ptr(closure).addr()),
            _ => None,
        }
    }

    pub fn expr(&self) -> Option<&Expr> {
        if let Self::Tensor(Tensor { data: Data::Expr(expr), .. }) = self {
            Some(expr)
        } else {
            None
        }
    }

    pub fn array(&self) -> Option<&Array> {
        if let Self::Tensor(Tensor { data: Data::Array(array), .. }) = self {
            Some(array)
        } else {
            None
        }
    }

    /// A host number, or the element of a scalar array.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Bool(x) => Some(Number::Bool(*x)),
            Self::Int(x) => Some(Number::Int(*x)),
            Self::Float(x) => Some(Number::Float(*x)),
            _ => self.array().filter(|array| array.rank() == 0).map(|array| array.get(0)),
        }
    }

    /// What it is, for a message: "a string", "an expression of type f64[n]".
    pub fn kind(&self) -> String {
        let plain = match self {
            Self::None => "None",
            Self::Ellipsis => "`...`",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::DType(_) => "a dtype",
            Self::Text(_) => "a string",
            Self::Tensor(Tensor { data: Data::Array(array), .. }) => {
                return format!("an array of type {}", Type::of(array));
            }
            Self::Tensor(Tensor { data: Data::Expr(expr), .. }) => {
                return format!("an expression of type {}", expr.ty());
            }
            Self::List(_) => "a list",
            Self::Tuple(_) => "a tuple",
            Self::Dict(_) => "a dict",
            Self::Range(_) => "a range",
            Self::Progress(_) => "a `progress`",
            Self::Slice(_) => "a slice",
            Self::Def(_) | Self::Method(_) => "a function",
            Self::Fn(_) => "a `fn`",
        };
        plain.into()
    }

    /// Visits everything in it that is not a list, tuple or dict, in order.
    pub fn leaves(&self, visit: &mut dyn FnMut(&Value)) -> Result<()> {
        self.leaves_at(visit, 0, &mut 0)
    }

    /// `seen` counts the items of the inner lists.
    fn leaves_at(
        &self,
        visit: &mut dyn FnMut(&Value),
        depth: usize,
        seen: &mut usize,
    ) -> Result<()> {
        let mut all = |items: &[Value]| {
            count_nested(seen, items.len(), depth)?;
            items.iter().try_for_each(|item| item.leaves_at(visit, nested(depth)?, seen))
        };
        match self {
            Self::List(items) | Self::Tuple(items) => all(&items.values.borrow()),
            Self::Dict(dict) => all(&dict.values()),
            leaf => {
                visit(leaf);
                Ok(())
            }
        }
    }

    /// A copy of its lists, tuples and dicts, with each leaf changed.
    pub fn map_leaves(&self, change: &mut dyn FnMut(&Value) -> Result<Value>) -> Result<Value> {
        self.leaves(&mut |_| {})?;
        self.map_at(change, 0)
    }

    fn map_at(
        &self,
        change: &mut dyn FnMut(&Value) -> Result<Value>,
        depth: usize,
    ) -> Result<Value> {
        let mut all = |items: &[Value]| {
            items.iter().map(|item| item.map_at(change, nested(depth)?)).collect::<Result<Vec<_>>>()
        };
        Ok(match self {
            Self::List(items) => Self::list(all(&items.values.borrow())?),
            Self::Tuple(items) => Self::tuple(all(&items.values.borrow())?),
            Self::Dict(dict) => Self::Dict(Rc::new(dict.with_values(all(&dict.values())?))),
            leaf => change(leaf)?,
        })
    }

    /// The expressions among its leaves.
    pub fn exprs(&self) -> Result<Vec<Expr>> {
        let mut found = Vec::new();
        self.leaves(&mut |leaf| found.extend(leaf.expr().cloned()))?;
        Ok(found)
    }

    pub fn holds_expr(&self) -> Result<bool> {
        let mut found = false;
        self.leaves(&mut |leaf| found |= leaf.expr().is_some())?;
        Ok(found)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Bool(x) => Self::Bool(x),
            Number::Int(x) => Self::Int(x),
            Number::Float(x) => Self::Float(x),
        }
    }
}

impl From<Tensor> for Value {
    #[inline]
    fn from(tensor: Tensor) -> Self {
        match &tensor.data {
            Data::Array(array) if tensor.weak && array.rank() == 0 => array.get(0).into(),
            _ => Self::Tensor(tensor),
        }
    }
}

impl From<Array> for Value {
    #[inline]
    fn from(array: Array) -> Self {
        Self::Tensor(array.into())
    }
}

impl From<Expr> for Value {
    fn from(expr: Expr) -> Self {
        Self::Tensor(expr.into())
    }
}
