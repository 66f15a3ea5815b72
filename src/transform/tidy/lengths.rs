//! Where each unknown length comes from, which shows when two of them are equal.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::diagnostic::Result;
use crate::graph::{Dim, Expr, Graph, Heritage, Op, Prim, heritage};
use crate::transform::Builder;

#[derive(Clone)]
pub enum Length {
    Known(usize),
    /// An axis of the earliest node that is sure to have it.
    Axis(Expr, usize),
    /// An integer that is computed.
    Size(Expr),
}

impl PartialEq for Length {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => a == b,
            (Self::Axis(a, first), Self::Axis(b, second)) => {
                (a, first) == (b, second) || a.ty().dims[*first].proves(&b.ty().dims[*second])
            }
            (Self::Size(a), Self::Size(b)) => a == b,
            _ => false,
        }
    }
}

impl Length {
    pub fn expr(&self, b: &Builder) -> Result<Expr> {
        match self {
            Self::Known(length) => Ok(b.int(*length as i64)),
            Self::Axis(of, axis) => b.length(of, *axis),
            Self::Size(size) => Ok(size.clone()),
        }
    }
}

pub type Shape = SmallVec<[Length; 2]>;

/// Holds only the nodes that have an unknown length.
#[derive(Default)]
pub struct Lengths(HashMap<u64, Shape>);

impl Lengths {
    pub fn of(&self, expr: &Expr, axis: usize) -> Length {
        match (expr.ty().dims[axis].known(), self.0.get(&expr.id())) {
            (Some(length), _) => Length::Known(length),
            (_, Some(shape)) => shape[axis].clone(),
            _ => Length::Axis(expr.clone(), axis),
        }
    }

    pub fn shape(&self, expr: &Expr) -> Shape {
        (0..expr.ty().rank()).map(|axis| self.of(expr, axis)).collect()
    }

    /// The length that a size stands for.
    pub fn of_size(&self, size: &Expr) -> Length {
        match (size.fact().int.map(usize::try_from), size.prim()) {
            (Some(Ok(length)), _) => Length::Known(length),
            (_, Some(&Prim::Length { axis })) => self.of(&size.operands()[0], axis as usize),
            _ => Length::Size(size.clone()),
        }
    }

    /// Whether an axis is sure to have this size.
    pub fn has(&self, expr: &Expr, axis: usize, size: &Expr) -> bool {
        self.of(expr, axis) == self.of_size(size)
    }

    /// Learns the lengths of a node whose operands are known.
    pub fn note(&mut self, graph: &Graph, expr: &Expr) -> Result<()> {
        let dims = &expr.ty().dims;
        if dims.iter().all(|dim| dim.known().is_some()) || self.0.contains_key(&expr.id()) {
            return Ok(());
        }
        let opened = match expr.op() {
            Op::Named(named) if dims.contains(&Dim::Any) => {
                Some(graph.expand_with(named, expr.operands(), |op, own| {
                    let node = graph.node(op, own, expr.span())?;
                    self.note(graph, &node).map(|()| node)
                })?)
            }
            _ => None,
        };
        let given = || expr.operands().iter().flat_map(|operand| self.shape(operand));
        let length = |axis| {
            let own = Length::Axis(expr.clone(), axis);
            let found = match (&opened, &dims[axis]) {
                (_, Dim::Known(length)) => Some(Length::Known(*length)),
                (Some(opened), Dim::Any) => given().find(|it| *it == self.of(opened, axis)),
                (_, Dim::Any) => self.inherited(expr, axis),
                _ => self.inherited(expr, axis).or_else(|| given().find(|it| *it == own)),
            };
            found.unwrap_or(own)
        };
        let shape = (0..dims.len()).map(length).collect();
        self.0.insert(expr.id(), shape);
        Ok(())
    }

    /// A placeholder has the lengths of what it stands for, from the axis `first` on.
    pub fn note_row(&mut self, placeholder: &Expr, of: &Expr, first: usize) {
        self.0.insert(placeholder.id(), self.shape(of).drain(first..).collect());
    }

    /// The operand's length that an axis is sure to have.
    fn inherited(&self, expr: &Expr, axis: usize) -> Option<Length> {
        match heritage(expr, axis)? {
            Heritage::Size(size) => Some(self.of_size(size)),
            Heritage::SizeOrRest(size) => {
                Some(self.of_size(size)).filter(|length| !matches!(length, Length::Size(_)))
            }
            axes => axes.agreed(&Length::Known(1), |expr, axis| self.of(expr, axis)),
        }
    }
}
