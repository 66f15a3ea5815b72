//! What a checkpoint says, as JSON. These names are the file format, which `docs/checkpoints.md`
//! states: none may change, and none depends on the types that it is made from.
//!
//! Things refer to each other by their positions in the manifest's tables.

use serde::{Deserialize, Serialize};

use super::operation::{Argument, Operation};

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub floatx: String,
    pub random: Random,
    pub names: Vec<(String, Value)>,
    /// The names whose values the program's text decides. Version 1 does not say.
    pub settings: Option<Vec<String>>,
    /// What each `param` gave.
    #[serde(default)]
    pub params: Vec<(String, Value)>,
    pub containers: Vec<Container>,
    /// The local names that closures have captured.
    #[serde(default)]
    pub cells: Vec<Option<Value>>,
    pub functions: Vec<Function>,
    pub nodes: Vec<Node>,
    /// Sets of variables, as nodes, that calls have read.
    pub marks: Vec<Vec<usize>>,
    pub arrays: Vec<View>,
    /// Each block's dtype and number of elements.
    pub blocks: Vec<(String, usize)>,
    /// Each script's name and text.
    pub sources: Vec<(String, String)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Random {
    pub seed: u64,
    pub evaluations: u64,
}

/// A source, and a range of its bytes.
pub type Place = (usize, u32, u32);

/// An array, as elements of a block.
#[derive(Serialize, Deserialize)]
pub struct View {
    pub block: usize,
    pub offset: isize,
    pub shape: Vec<usize>,
    /// Row-major if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strides: Option<Vec<isize>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    None,
    Ellipsis,
    Bool(bool),
    Int(i64),
    /// Text, since JSON has no NaN or infinity.
    Float(String),
    Dtype(String),
    Text(String),
    Range(i64, i64, i64),
    Array(Tensor),
    Node(Tensor),
    Container(usize),
    /// One that nothing else refers to.
    Inline(Box<Container>),
    Function(usize),
    Library(String),
    Method(Box<Value>, String),
}

#[derive(Serialize, Deserialize)]
pub struct Tensor {
    pub index: usize,
    pub weak: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marks: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Container {
    List { items: Vec<Value> },
    Tuple(Vec<Value>),
    Slice([Value; 3]),
    Dict(Vec<(Value, Value)>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Def(Def),
    Fn(Box<Fn>),
    /// What the library's function of this name returns, such as `vmap`'s.
    Made {
        by: String,
        captured: Captured,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Def {
    pub name: String,
    pub text: String,
    pub help: String,
    /// For each parameter, what its default came to when it was defined.
    pub defaults: Vec<Option<Value>>,
    #[serde(default)]
    pub captured: Captured,
}

/// Each captured name, and its cell.
pub type Captured = Vec<(String, usize)>;

#[derive(Serialize, Deserialize)]
pub struct Fn {
    pub name: String,
    pub help: String,
    pub at: Place,
    pub parameters: Vec<Parameter>,
    /// What it returns, with an ellipsis for each result.
    pub returns: Value,
    pub body: Body,
    /// The body before any `given`.
    pub original: Body,
    pub givens: Vec<Vec<Binding>>,
    /// The top-level names that it read whole, and the keys that lead to the entries that it read of others.
    pub reads: Vec<String>,
    #[serde(default)]
    pub entries: Vec<(String, Vec<Value>)>,
    /// What had made it stale.
    pub changed: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub input: usize,
    pub keyword_only: bool,
    pub default: Option<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Body {
    pub results: Vec<usize>,
    pub updates: Vec<Update>,
}

#[derive(Serialize, Deserialize)]
pub struct Update {
    pub target: usize,
    pub combine: Option<String>,
    pub value: usize,
    pub follows: bool,
    #[serde(default)]
    pub step: bool,
    pub at: Place,
}

#[derive(Serialize, Deserialize)]
pub struct Binding {
    pub left: usize,
    pub right: usize,
    pub at: Place,
    pub key: Option<Key>,
}

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub left: usize,
    pub name: Option<String>,
    pub trailing: bool,
}

/// It refers only to nodes before it.
#[derive(Serialize, Deserialize)]
pub struct Node {
    pub op: Op,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub of: Vec<usize>,
    pub at: Place,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marks: Option<usize>,
}

/// Serial numbers and binders mean only sameness and order, within one checkpoint.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Input(Leaf),
    Variable { leaf: Leaf, contents: usize, owner: Option<(usize, usize)> },
    Constant { array: usize, declared: bool },
    Primitive(Operation),
    Named { name: String, arguments: Vec<(String, Argument)>, body: usize },
    Parameter { position: usize, r#type: Type },
    Draw { distribution: String, dtype: String, serial: u64, steps: u8 },
    Distinct(u64),
    Cond,
    Loop { binder: u64, carries: u32, xs: u32, reverse: bool, tested: bool },
    Placeholder { binder: u64, index: u32, r#type: Type },
    Carry(u32),
    Stacked(u32),
    History(u32),
    EachStep,
    Derivative,
    CustomGrad { binder: u64 },
}

#[derive(Serialize, Deserialize)]
pub struct Leaf {
    pub name: String,
    pub r#type: Type,
    pub serial: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrainable: bool,
}

/// A dtype and a shape.
pub type Type = (String, Vec<Length>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Length {
    Known(usize),
    Named(String),
    Any,
}
