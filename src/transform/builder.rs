//! Short spellings for the nodes that transformations make, all with one origin.

use crate::array::{Array, DType, Number};
use crate::diagnostic::{Result, Span};
use crate::graph::{Binary, Dim, Expr, Flow, Graph, Item, Op, Prim, Reduce, Unary};

#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub graph: &'a Graph,
    pub span: &'a Span,
}

fn wide_type(x: &Expr) -> DType {
    if x.dtype().is_half() { DType::F32 } else { x.dtype() }
}

macro_rules! binary {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&self, a: &Expr, b: &Expr) -> Result<Expr> {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

impl Builder<'_> {
    binary!(add Add, sub Subtract, mul Multiply, div Divide, equal Equal, less Less);

    pub fn prim(&self, prim: Prim, operands: &[&Expr]) -> Result<Expr> {
        self.graph.apply(prim, operands.iter().copied().cloned().collect(), self.span)
    }

    /// A primitive on `first` and then `rest`.
    pub fn on(&self, prim: Prim, first: &Expr, rest: &[Expr]) -> Result<Expr> {
        self.graph.apply(prim, [first].into_iter().chain(rest).cloned().collect(), self.span)
    }

    pub fn flow(&self, flow: Flow, operands: &[&Expr]) -> Result<Expr> {
        self.graph.flow(flow, operands.iter().copied().cloned().collect(), self.span)
    }

    pub fn unary(&self, op: Unary, x: &Expr) -> Result<Expr> {
        self.prim(Prim::Unary(op), &[x])
    }

    pub fn binary(&self, op: Binary, a: &Expr, b: &Expr) -> Result<Expr> {
        self.prim(Prim::Binary(op), &[a, b])
    }

    pub fn neg(&self, x: &Expr) -> Result<Expr> {
        self.unary(Unary::Negative, x)
    }

    pub fn select(&self, condition: &Expr, yes: &Expr, no: &Expr) -> Result<Expr> {
        self.prim(Prim::Where, &[condition, yes, no])
    }

    pub fn matmul(&self, a: &Expr, b: &Expr) -> Result<Expr> {
        self.prim(Prim::MatMul, &[a, b])
    }

    pub fn cast(&self, x: &Expr, dtype: DType) -> Result<Expr> {
        self.graph.cast(x.clone(), dtype, self.span)
    }

    pub fn index(&self, x: &Expr, items: &[Item], operands: &[&Expr]) -> Result<Expr> {
        self.prim(Prim::Index(items.into()), &[&[x], operands].concat())
    }

    /// Indexes one axis.
    pub fn along(&self, x: &Expr, axis: usize, item: Item, operands: &[&Expr]) -> Result<Expr> {
        let items: Vec<Item> = std::iter::repeat_n(Item::WHOLE, axis).chain([item]).collect();
        self.index(x, &items, operands)
    }

    pub fn flip(&self, x: &Expr, axis: usize) -> Result<Expr> {
        self.along(x, axis, Item::Range([false, false, true]), &[&self.int(-1)])
    }

    /// Exchanges two axes.
    pub fn swap(&self, x: &Expr, a: usize, b: usize) -> Result<Expr> {
        let mut axes: Vec<u8> = (0..x.ty().rank() as u8).collect();
        axes.swap(a, b);
        if a == b { Ok(x.clone()) } else { self.prim(Prim::Transpose(axes.into()), &[x]) }
    }

    pub fn swap_last(&self, x: &Expr) -> Result<Expr> {
        self.swap(x, x.ty().rank() - 2, x.ty().rank() - 1)
    }

    pub fn reduce(&self, op: Reduce, x: &Expr, axes: &[u8], keep: bool) -> Result<Expr> {
        self.prim(Prim::Reduce { op, axes: axes.into(), keep }, &[x])
    }

    /// A scalar of `like`'s dtype.
    pub fn number(&self, number: f64, like: &Expr) -> Expr {
        self.graph.constant(Array::scalar(like.dtype(), Number::Float(number)), self.span)
    }

    /// `x` in `f32` if it is of a half type.
    pub fn wide(&self, x: &Expr) -> Result<Expr> {
        self.cast(x, wide_type(x))
    }

    /// A scalar of the dtype that `wide` gives `like`.
    pub fn wide_number(&self, number: f64, like: &Expr) -> Expr {
        self.graph.constant(Array::scalar(wide_type(like), Number::Float(number)), self.span)
    }

    /// The largest finite number of the dtype that `wide` gives `like`.
    pub fn largest(&self, like: &Expr) -> f64 {
        if wide_type(like) == DType::F32 { f32::MAX.into() } else { f64::MAX }
    }

    pub fn int(&self, integer: i64) -> Expr {
        self.graph.constant(Array::int(integer), self.span)
    }

    pub fn length(&self, x: &Expr, axis: usize) -> Result<Expr> {
        self.graph.length(x, axis, self.span)
    }

    pub fn lengths(&self, x: &Expr) -> Result<Vec<Expr>> {
        (0..x.ty().rank()).map(|axis| self.length(x, axis)).collect()
    }

    /// The product of some lengths, which is a constant if they are.
    pub fn product(&self, lengths: &[Expr]) -> Result<Expr> {
        match lengths.iter().map(|length| length.fact().int).product::<Option<i64>>() {
            Some(known) => Ok(self.int(known)),
            None => lengths[1..]
                .iter()
                .try_fold(lengths[0].clone(), |product, length| self.mul(&product, length)),
        }
    }

    pub fn broadcast_like(&self, x: &Expr, like: &Expr) -> Result<Expr> {
        if like.ty().shape().is_some() && x.ty().dims == like.ty().dims {
            return Ok(x.clone());
        }
        self.on(Prim::Broadcast, x, &self.lengths(like)?)
    }

    pub fn zeros_like(&self, like: &Expr) -> Result<Expr> {
        self.broadcast_like(&self.number(0.0, like), like)
    }

    /// Undoes the broadcasting of `like` to `g`'s shape. A shared name proves nothing here, since
    /// `given` may replace one of its bearers alone.
    pub fn sum_like(&self, g: &Expr, like: &Expr) -> Result<Expr> {
        let (from, to) = (&g.ty().dims, &like.ty().dims);
        if to.iter().any(|dim| dim.known().is_none()) {
            return self.on(Prim::SumTo, g, &self.lengths(like)?);
        }
        let extra = from.len() - to.len();
        let is_summed = |&axis: &usize| {
            axis < extra || (to[axis - extra] == Dim::Known(1) && from[axis] != Dim::Known(1))
        };
        let axes: Vec<u8> = (0..from.len()).filter(is_summed).map(|axis| axis as u8).collect();
        let total = if axes.is_empty() {
            g.clone()
        } else {
            self.reduce(Reduce::Sum, g, &axes, extra == 0)?
        };
        if total.ty().dims == *to {
            Ok(total)
        } else {
            self.on(Prim::Reshape, &total, &self.lengths(like)?)
        }
    }

    /// Whether `x` is the named node `name`.
    pub fn is_named(x: &Expr, name: &str) -> bool {
        matches!(x.op(), Op::Named(named) if &*named.name == name && x.operands().len() == 1)
    }
}
