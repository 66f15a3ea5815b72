//! Everything that a name can hold. These types contain each other, so they share a file.

use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::ops::{Deref, DerefMut};
use std::rc::{Rc, Weak};

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::range::Range;
use super::tensor::{Data, Tensor};
use super::text::Text;
use crate::array::{Array, DType, Number, reserve};
use crate::diagnostic::{Result, bail, error};
use crate::graph::{Expr, Givens, Marks, Type, WeakExpr};
use crate::inspect::History;
use crate::runtime::Compiled;
use crate::stack::deeper;
use crate::syntax::{Definition, ParameterKind};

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
    /// The complex dtype whose parts have this one.
    ComplexDType(DType),
    Text(Text),
    /// An array or an expression; never a weak scalar array, which is a host number instead.
    Tensor(Tensor),
    /// The real part and the imaginary part.
    Complex(Rc<[Value; 2]>),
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
    /// What `use ... as` binds: the top-level names that begin with this and a dot.
    Namespace(Rc<str>),
}

/// The items of a list, tuple or slice. Only a list's ever change.
#[derive(Default)]
pub struct Items(pub(super) RefCell<Sequence>);

/// How deep lists may nest where they are shown, compared or converted.
pub const MAX_NESTING: usize = 200;

/// The depth inside a list that is at `depth`. It also stops a list that holds itself.
pub fn nested(depth: usize) -> Result<usize> {
    if depth < MAX_NESTING {
        Ok(depth + 1)
    } else {
        Err(error!("lists are nested more than {MAX_NESTING} deep"))
    }
}

impl Items {
    pub fn new(values: Vec<Value>) -> Rc<Self> {
        Rc::new(Self(RefCell::new(values.into())))
    }

    #[inline(always)]
    pub fn borrow(&self) -> Ref<'_, Sequence> {
        self.0.borrow()
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        deeper(|| drop(std::mem::take(self.0.get_mut())));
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
        self.plain_number().is_some()
    }

    #[inline(always)]
    pub fn plain_number(&self) -> Option<Number> {
        match *self {
            Self::Int(x) => Some(Number::Int(x)),
            Self::Float(x) => Some(Number::Float(x)),
            _ => None,
        }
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
            Self::DType(_) | Self::ComplexDType(_) => "a dtype",
            Self::Complex(parts) => match &parts[0] {
                Self::Tensor(part) => {
                    let kind = if part.expr().is_some() { "expression" } else { "array" };
                    return format!("an {kind} of type {}", part.ty().complex_text());
                }
                _ => "a complex number",
            },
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
            Self::Namespace(_) => "a namespace",
        };
        plain.into()
    }

    /// A string's text. `what` names the argument in the error.
    pub fn as_text(&self, what: &str) -> Result<&Text> {
        if let Self::Text(text) = self {
            Ok(text)
        } else {
            bail!("{what} must be a string, but it is {}", self.kind())
        }
    }

    /// A list, a tuple or a range.
    pub fn is_listlike(&self) -> bool {
        matches!(self, Self::List(_) | Self::Tuple(_) | Self::Range(_))
    }

    /// The items of a list or tuple, and none of anything else.
    pub fn to_vec(&self) -> Vec<Value> {
        self.sequence().map_or_else(Vec::new, |items| items.borrow().to_vec())
    }
}

impl From<Number> for Value {
    #[inline(always)]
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

#[derive(Default)]
pub struct Sequence {
    items: Vec<Value>,
    /// How many at the front have been removed. They are `None`.
    start: usize,
}

impl Sequence {
    pub fn insert(&mut self, at: usize, item: Value) -> Result<()> {
        reserve(&mut self.items, 1).map(|()| self.items.insert(self.start + at, item))
    }

    pub fn extend(&mut self, more: impl IntoIterator<Item = Value>) -> Result<()> {
        let more = more.into_iter();
        reserve(&mut self.items, more.size_hint().0).map(|()| self.items.extend(more))
    }

    /// Puts `new` in the place of `count` items.
    pub fn splice(&mut self, at: usize, count: usize, new: Vec<Value>) -> Result<()> {
        let at = self.start + at;
        reserve(&mut self.items, new.len()).map(|()| drop(self.items.splice(at..at + count, new)))
    }

    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(self.start + length);
    }

    pub fn remove(&mut self, at: usize) -> Value {
        if at >= self.len() / 2 {
            return self.items.remove(self.start + at);
        }
        self[..=at].rotate_right(1);
        let item = std::mem::take(&mut self[0]);
        self.start += 1;
        if self.start > self.len() {
            self.items.drain(..std::mem::take(&mut self.start));
        }
        item
    }
}

impl From<Vec<Value>> for Sequence {
    fn from(items: Vec<Value>) -> Self {
        Self { items, start: 0 }
    }
}

impl Deref for Sequence {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.items[self.start..]
    }
}

impl DerefMut for Sequence {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.items[self.start..]
    }
}

/// Numbers that are equal have one key: `1`, `1.0` and `True`.
#[derive(Clone, PartialEq, Eq)]
pub enum Key {
    None,
    Int(i64),
    FloatBits(u64),
    DType(DType),
    Text(Text),
    Tuple(Vec<Key>),
    /// Holds the place of an entry that was removed at this position.
    Removed(usize),
}

#[derive(Clone, Default)]
pub struct Dict(pub(super) RefCell<Table>);

#[derive(Clone, Default)]
pub struct Table {
    /// Each entry keeps its key as it was first written, beside its value.
    pub entries: IndexMap<Key, (Value, Value), RandomState>,
    /// Closing the gap at each removal would cost the whole table, so that waits until half are gaps.
    pub removed: usize,
}

impl Drop for Dict {
    fn drop(&mut self) {
        deeper(|| self.0.get_mut().entries.clear());
    }
}

pub type Capture = Rc<CaptureCell>;

/// A name of an enclosing function's, with its local there and here.
pub struct Captured {
    pub name: Rc<str>,
    pub theirs: usize,
    pub own: usize,
    /// It is `nonlocal`, and so the function's own state.
    pub is_assigned: bool,
}

/// A compiled definition. Its parameters are its frame's first locals.
pub struct Routine {
    pub definition: Rc<Definition>,
    pub in_library: bool,
    /// Where its top-level names are, unless they are the session's own.
    pub namespace: Option<Rc<str>>,
    /// Stays one node in a graph.
    pub is_node: bool,
    pub on_complex: OnComplex,
    /// What runs it, whose type only the code that has an `Interp` can name.
    pub body: Box<dyn Any>,
    pub locals: usize,
    pub captures: Vec<Captured>,
    /// The top-level names that it reads, by their slots.
    pub globals: Vec<usize>,
}

/// What a call does if its arguments hold complex numbers.
pub enum OnComplex {
    Runs,
    Refuses,
    /// The library's function in this slot, with the same arguments. If it `fuses`, it is an
    /// elementwise formula.
    Calls {
        slot: usize,
        fuses: bool,
    },
    /// It runs on each part of the parameters at these positions.
    Partwise {
        linear: Vec<usize>,
        dtype: Option<usize>,
    },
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
        self.captured[at].get()
    }
}

/// What `progress` gives. `enumerate` and `zip` of one give another, since making their lists
/// would run the bar to its end before the loop began.
pub struct Progress {
    pub form: ProgressKind,
    pub sources: Vec<Value>,
    /// How many others lie within it, which bounds the recursion here.
    depth: usize,
}

impl Progress {
    pub fn value(form: ProgressKind, sources: Vec<Value>) -> Result<Value> {
        let depth =
            |source: &Value| if let Value::Progress(inner) = source { inner.depth } else { 0 };
        let depth = nested(sources.iter().map(depth).max().unwrap_or(0))?;
        Ok(Value::Progress(Rc::new(Self { form, sources, depth })))
    }
}

pub enum ProgressKind {
    /// With this label.
    Bar(String),
    /// From this number.
    Enumerate(i64),
    Zip,
}

pub struct Function {
    pub name: Rc<str>,
    pub definition: Rc<Definition>,
    pub parameters: Vec<Parameter>,
    pub givens: Givens,
    /// What the body returned, with `...` in the place of each of its results.
    pub returned: Value,
    /// What a loaded model's file calls its results.
    pub result_names: Vec<Rc<str>>,
    pub agreements: Vec<Agreement>,
    /// With the variables that a call reads, if there are any.
    pub compiled: OnceCell<(Compiled, Option<Marks>)>,
    pub history: History,
    /// Above the number of every node that it was made from. A frozen copy has the same.
    pub serial: u64,
    /// What it took as fixed, and the count of alarms when all that was last found unchanged.
    pub watches: RefCell<Vec<Watch>>,
    pub checked_at: Cell<u64>,
    /// The loop that made it is running, and has gone on to a later pass.
    pub is_from_earlier_pass: Cell<bool>,
}

/// A complex one is two: the second is for the imaginary part, and has `.imag` after its name.
#[derive(Clone)]
pub struct Parameter {
    pub name: Rc<str>,
    pub input: Expr,
    pub kind: ParameterKind,
    pub default: Option<Value>,
}

/// Two places, each a parameter and an axis, that share a named length.
pub type Agreement = [(usize, usize); 2];

/// Something that a `fn` took as fixed.
#[derive(Clone)]
pub struct Watch {
    pub name: Rc<str>,
    pub subject: Watched,
    pub seen: Rc<Seen>,
    /// The list or dict that the name held.
    pub container: Option<WeakContainer>,
}

#[derive(Clone)]
pub enum WeakContainer {
    List(Weak<Items>),
    Dict(Weak<Dict>),
}

#[derive(Clone)]
pub enum Watched {
    Global(usize),
    /// That this node is still the variable that was last declared under this top-level name.
    Declaration(usize, u64),
    /// That this name of a variable has not been given contents, which were meant for the variable.
    Name(usize, WeakExpr),
    Captured(Weak<CaptureCell>),
    /// It had changed before the `fn` was stored in a checkpoint.
    Gone,
}

pub enum Seen {
    Anything,
    /// A key that was asked for and missing, or a captured name without a value.
    Absent,
    Plain(Value),
    /// An array of which only the shape or the dtype was asked.
    Shape(Type),
    /// A node's number, and whether it is a variable's.
    Expr(u64, bool),
    Fn(u64),
    /// With its defaults, and then what it has captured.
    Def(Rc<Routine>, Vec<Seen>),
    Items(Vec<Seen>),
    /// By key or position, and whether these are all of a dict's.
    Entries(Vec<(Value, Seen)>, bool),
}

#[derive(Default)]
pub struct CaptureCell(pub(super) RefCell<Option<Value>>);

impl CaptureCell {
    #[inline(always)]
    pub fn get(&self) -> Option<Value> {
        self.0.borrow().clone()
    }
}
