//! Short spellings for the nodes and loops that a pass makes, all with one origin.

use super::{
    Binary, Dim, Expr, Flow, Graph, Item, Loop, Op, Operands, Part, Prim, Reduce, Type, Unary,
};
use crate::array::{Array, DType, Number};
use crate::diagnostic::{Result, Span};

/// Where a builder's nodes go. A graph takes them as they are; a pass may rewrite each as it is made.
pub trait Rewriter {
    fn graph(&self) -> &Graph;

    /// What stands for a new node, whose operands have been rewritten.
    fn rewrite(&self, node: Expr) -> Result<Expr> {
        Ok(node)
    }

    /// Takes a new node that must stay that operation, since it is how a rewrite ends.
    fn keep(&self, node: Expr) -> Result<Expr> {
        Ok(node)
    }
}

impl Rewriter for Graph {
    fn graph(&self) -> &Graph {
        self
    }
}

pub struct Builder<'a, G: ?Sized = Graph> {
    pub graph: &'a G,
    pub span: &'a Span,
}

impl<G: ?Sized> Copy for Builder<'_, G> {}

impl<G: ?Sized> Clone for Builder<'_, G> {
    fn clone(&self) -> Self {
        *self
    }
}

fn prepend(first: &Expr, rest: &[Expr]) -> Operands {
    [first].into_iter().chain(rest).cloned().collect()
}

/// The index of one axis.
fn at_axis(axis: usize, item: Item) -> Prim {
    Prim::Index(std::iter::repeat_n(Item::WHOLE, axis).chain([item]).collect())
}

/// The dtype in which `x` is computed: `f32` for a half float.
pub fn wide_type(x: &Expr) -> DType {
    if x.dtype().is_half() { DType::F32 } else { x.dtype() }
}

macro_rules! binary {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&self, a: &Expr, b: &Expr) -> Result<Expr> {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

impl<G: Rewriter + ?Sized> Builder<'_, G> {
    binary!(add Add, sub Subtract, mul Multiply, div Divide, equal Equal, less Less);

    pub fn node(&self, op: &Op, operands: Operands) -> Result<Expr> {
        self.graph.rewrite(self.graph.graph().node(op, operands, self.span)?)
    }

    pub fn prim(&self, prim: Prim, operands: &[&Expr]) -> Result<Expr> {
        self.node(&Op::Prim(prim), operands.iter().copied().cloned().collect())
    }

    /// A primitive on `first` and then `rest`.
    pub fn on(&self, prim: Prim, first: &Expr, rest: &[Expr]) -> Result<Expr> {
        self.node(&Op::Prim(prim), prepend(first, rest))
    }

    /// As `on`, for a node that is not to be rewritten.
    pub fn plain(&self, prim: Prim, first: &Expr, rest: &[Expr]) -> Result<Expr> {
        self.graph.keep(self.graph.graph().apply(prim, prepend(first, rest), self.span)?)
    }

    pub fn flow(&self, flow: Flow, operands: &[&Expr]) -> Result<Expr> {
        self.node(&Op::Flow(flow), operands.iter().copied().cloned().collect())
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
        if x.dtype() == dtype { Ok(x.clone()) } else { self.prim(Prim::Cast(dtype), &[x]) }
    }

    /// `x`, and a failure unless the scalar `ok` is true.
    pub fn require(&self, x: &Expr, ok: &Expr, message: &str) -> Result<Expr> {
        self.prim(Prim::Require(message.into()), &[x, ok])
    }

    pub fn index(&self, x: &Expr, items: &[Item], operands: &[&Expr]) -> Result<Expr> {
        self.prim(Prim::Index(items.into()), &[&[x], operands].concat())
    }

    /// Indexes one axis.
    pub fn along(&self, x: &Expr, axis: usize, item: Item, operands: &[&Expr]) -> Result<Expr> {
        self.prim(at_axis(axis, item), &[&[x], operands].concat())
    }

    /// Gathers along an axis at positions that are not negative, which needs no rewrite.
    pub fn take(&self, x: &Expr, axis: usize, positions: &Expr) -> Result<Expr> {
        self.plain(at_axis(axis, Item::At), x, std::slice::from_ref(positions))
    }

    /// From `start` to the end of the axis.
    pub fn tail(&self, x: &Expr, axis: usize, start: &Expr) -> Result<Expr> {
        self.along(x, axis, Item::Range([true, true, false]), &[start, &self.int(i64::MAX)])
    }

    /// With a new axis of length 1, which becomes `axis`.
    pub fn expand_dims(&self, x: &Expr, axis: usize) -> Result<Expr> {
        self.along(x, axis, Item::NewAxis, &[])
    }

    pub fn concatenate(&self, first: &Expr, second: &Expr, axis: usize) -> Result<Expr> {
        self.prim(Prim::Concatenate { axis: axis as u8 }, &[first, second])
    }

    pub fn reshape(&self, x: &Expr, lengths: &[Expr]) -> Result<Expr> {
        self.on(Prim::Reshape, x, lengths)
    }

    pub fn ravel(&self, x: &Expr) -> Result<Expr> {
        self.reshape(x, &[self.size(x)?])
    }

    pub fn broadcast(&self, x: &Expr, lengths: &[Expr]) -> Result<Expr> {
        self.on(Prim::Broadcast, x, lengths)
    }

    /// Puts these axes together, with `place` of the others before them.
    pub fn move_axes(&self, x: &Expr, axes: &[usize], place: usize) -> Result<Expr> {
        let mut order: Vec<usize> = (0..x.ty().rank()).filter(|at| !axes.contains(at)).collect();
        order.splice(place..place, axes.iter().copied());
        self.prim(Prim::Transpose(order.into_iter().map(|axis| axis as u8).collect()), &[x])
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

    pub fn constant(&self, array: Array) -> Expr {
        self.graph.graph().constant(array, self.span)
    }

    pub fn full(&self, dtype: DType, number: f64, lengths: &[Expr]) -> Result<Expr> {
        self.broadcast(&self.constant(Array::scalar(dtype, Number::Float(number))), lengths)
    }

    pub fn iota(&self, count: &Expr) -> Result<Expr> {
        self.prim(Prim::Iota, &[count])
    }

    /// A scalar of `like`'s dtype.
    pub fn number(&self, number: f64, like: &Expr) -> Expr {
        self.constant(Array::scalar(like.dtype(), Number::Float(number)))
    }

    /// `x` in `f32` if it is of a half type.
    pub fn wide(&self, x: &Expr) -> Result<Expr> {
        self.cast(x, wide_type(x))
    }

    /// A scalar of the dtype that `wide` gives `like`.
    pub fn wide_number(&self, number: f64, like: &Expr) -> Expr {
        self.constant(Array::scalar(wide_type(like), Number::Float(number)))
    }

    /// The largest finite number of the dtype that `wide` gives `like`.
    pub fn largest(&self, like: &Expr) -> f64 {
        if wide_type(like) == DType::F32 { f32::MAX.into() } else { f64::MAX }
    }

    pub fn int(&self, integer: i64) -> Expr {
        self.constant(Array::int(integer))
    }

    pub fn length(&self, x: &Expr, axis: usize) -> Result<Expr> {
        self.graph.rewrite(self.graph.graph().length(x, axis, self.span)?)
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

    /// How many elements `x` has.
    pub fn size(&self, x: &Expr) -> Result<Expr> {
        self.product(&self.lengths(x)?)
    }

    pub fn broadcast_like(&self, x: &Expr, like: &Expr) -> Result<Expr> {
        if like.ty().shape().is_some() && x.ty().dims == like.ty().dims {
            return Ok(x.clone());
        }
        self.broadcast(x, &self.lengths(like)?)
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
        if total.ty().dims == *to { Ok(total) } else { self.reshape(&total, &self.lengths(like)?) }
    }

    /// A counted loop. `body` takes the step's number and the carries followed by the rows, and
    /// gives the next carries followed by rows to stack. The result is their ends and the stacks.
    pub fn scan(
        &self,
        steps: &Expr,
        inits: &[Expr],
        arrays: &[Expr],
        body: impl FnOnce(&Expr, &[Expr]) -> Result<Vec<Expr>>,
    ) -> Result<Vec<Expr>> {
        let (mut draft, step, mut placeholders) = LoopBuilder::new(self, inits.into());
        placeholders.extend(arrays.iter().map(|array| draft.element(array.clone())));
        let (outputs, carries) = (body(&step, &placeholders)?, inits.len() as u32);
        let stacks = (0..outputs.len() as u32 - carries).map(Part::Stacked);
        let node = draft.finish(steps, false, outputs)?;
        let parts = (0..carries).map(Part::Carry).chain(stacks);
        parts.map(|part| self.flow(Flow::Part(part), &[&node])).collect()
    }
}

impl Builder<'_> {
    /// The last value of one more carry of a `while_loop`.
    pub fn with_carry(&self, of: &Expr, own: Loop, [first, next]: [Expr; 2]) -> Result<Expr> {
        let (given, nexts) = of.operands().split_at(own.nexts().start);
        let operands = [given, &[first], nexts, &[next]].concat();
        let longer = Flow::Loop(Loop { carries: own.carries + 1, ..own });
        let longer = self.graph.flow(longer, operands.into(), self.span)?;
        self.flow(Flow::Part(Part::Carry(own.carries)), &[&longer])
    }

    /// Whether `x` is the named node `name`.
    pub fn is_named(x: &Expr, name: &str) -> bool {
        matches!(x.op(), Op::Named(named) if &*named.name == name && x.operands().len() == 1)
    }
}

/// A loop that is being put together.
pub struct LoopBuilder<'a, G: ?Sized = Graph> {
    b: Builder<'a, G>,
    pub binder: u64,
    inits: Vec<Expr>,
    pub arrays: Vec<Expr>,
}

impl<'a, G: Rewriter + ?Sized> LoopBuilder<'a, G> {
    /// Also returns the placeholders of the step and of each carry.
    pub fn new(b: &Builder<'a, G>, inits: Vec<Expr>) -> (Self, Expr, Vec<Expr>) {
        let own = Self { b: *b, binder: b.graph.graph().binder(), inits, arrays: Vec::new() };
        let carry = |(init, index): (&Expr, _)| own.placeholder(index, init.ty().clone());
        let carries = own.inits.iter().zip(1..).map(carry).collect();
        let step = own.placeholder(0, Type::scalar(DType::I64));
        (own, step, carries)
    }

    fn placeholder(&self, index: usize, ty: Type) -> Expr {
        self.b.graph.graph().bound(self.binder, index as u32, ty, self.b.span)
    }

    /// The placeholder for a step's element of `array`.
    pub fn element(&mut self, array: Expr) -> Expr {
        let ty = Type { dtype: array.dtype(), dims: array.ty().dims[1..].into() };
        self.arrays.push(array);
        self.placeholder(self.inits.len() + self.arrays.len(), ty)
    }

    /// A loop that counts forward, and its operands, for a caller that makes another kind of it.
    pub fn parts(self, head: &Expr, body: impl IntoIterator<Item = Expr>) -> (Loop, Operands) {
        let (carries, xs) = (self.inits.len() as u32, self.arrays.len() as u32);
        let own = Loop { binder: self.binder, carries, xs, reverse: false, tested: false };
        (own, [head.clone()].into_iter().chain(self.inits).chain(self.arrays).chain(body).collect())
    }

    /// The loop is not rewritten, since its body has been.
    pub fn finish(
        self,
        steps: &Expr,
        reverse: bool,
        body: impl IntoIterator<Item = Expr>,
    ) -> Result<Expr> {
        let (b, (own, operands)) = (self.b, self.parts(steps, body));
        b.graph.keep(b.graph.graph().flow(Flow::Loop(Loop { reverse, ..own }), operands, b.span)?)
    }
}
