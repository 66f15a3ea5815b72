//! Ties between the pieces of a function, where the pieces touch and do not cross: `abs(p ** 2)` at 0.
//!
//! A first derivative is zero there whichever slope it takes, but a second multiplies that slope
//! by the operand's curvature. So a rule marks each choice that it makes, and the mark is the choice
//! itself. Before a marked graph is differentiated, a tie whose sides move alike goes to the side
//! that its curvature favours. That changes no value of the first derivative.

use super::cotangent::{passes, sources};
use super::marks::{TIE, is_tie, mark};
use crate::array::DType;
use crate::diagnostic::{Result, try_map};
use crate::graph::{
    Along, Argument, Binary, Builder, Expr, Flow, Graph, Item, Op, Prim, Reduce, Unary, Walk,
};

/// A node's first derivative along one direction, and its second unless that is zero.
#[derive(Clone)]
pub struct Jet {
    pub slope: Expr,
    pub bend: Option<Expr>,
}

impl Jet {
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        [&self.slope].into_iter().chain(&self.bend)
    }

    pub fn map(&self, mut rule: impl FnMut(&Expr) -> Result<Expr>) -> Result<Self> {
        Ok(Self { slope: rule(&self.slope)?, bend: self.bend.as_ref().map(rule).transpose()? })
    }

    pub fn or_zeros(jet: Option<&Self>, b: &Builder, of: &Expr) -> Result<[Expr; 2]> {
        let whole = |own: Option<&Expr>| own.cloned().map_or_else(|| b.zeros_like(of), Ok);
        Ok([whole(jet.map(|jet| &jet.slope))?, whole(jet.and_then(|jet| jet.bend.as_ref()))?])
    }
}

/// What a mark's operands are.
#[derive(Clone, Copy)]
pub enum Tie {
    /// One side of a comparison, and the other.
    Side,
    /// Where an array is largest along some axes, and the array.
    Largest,
    Smallest,
    /// The `argsort` of an array, and the array.
    Order,
    /// A condition that needs some arrays to be straight, the sum of their squares, and those arrays.
    Origin,
}

impl Tie {
    pub fn mark(self, b: &Builder, operands: &[&Expr], axes: &[u8]) -> Expr {
        let axes = axes.iter().map(|&axis| Argument::Int(axis.into()));
        let kind = ("kind", Argument::Int(self as i64));
        mark(b, TIE, operands, [kind, ("axes", Argument::List(axes.collect()))])
    }

    /// A mark's kind and axes, and the operands whose curvature settles it.
    fn of(mark: &Expr) -> Option<(Self, Vec<u8>, &[Expr])> {
        let (true, Op::Named(named)) = (is_tie(mark), mark.op()) else { return None };
        let [_, (_, Argument::Int(kind)), (_, Argument::List(axes))] = &named.arguments[..] else {
            return None;
        };
        let kinds = [
            (Self::Side, 0),
            (Self::Largest, 1),
            (Self::Smallest, 1),
            (Self::Order, 1),
            (Self::Origin, 2),
        ];
        let (kind, first) = *kinds.get(*kind as usize)?;
        let axis =
            |own: &Argument| if let Argument::Int(at) = own { Some(*at as u8) } else { None };
        Some((kind, axes.iter().filter_map(axis).collect(), mark.operands().get(first..)?))
    }

    /// The operands whose curvature settles a mark. Any other node has none.
    pub fn sides(x: &Expr) -> &[Expr] {
        Self::of(x).map_or(&[], |mark| mark.2)
    }

    /// For a mark, whether any of its elements may be tied.
    pub fn occurs(b: &Builder, x: &Expr) -> Result<Option<Expr>> {
        let Some((kind, axes, sides)) = Self::of(x) else { return Ok(None) };
        let plain = &x.operands()[0];
        let tied = match kind {
            Self::Side => b.equal(plain, &sides[1])?,
            Self::Origin => plain.clone(),
            Self::Largest | Self::Smallest => b.less(
                &b.int(1),
                &b.reduce(Reduce::Sum, &b.cast(plain, DType::I64)?, &axes, true)?,
            )?,
            Self::Order => {
                let sorted = take_along(b, &sides[0], plain, axes[0].into())?;
                let part = |bounds, at| {
                    b.along(&sorted, axes[0].into(), Item::Range(bounds), &[&b.int(at)])
                };
                b.equal(&part([true, false, false], 1)?, &part([false, true, false], -1)?)?
            }
        };
        any(b, &tied).map(Some)
    }

    /// What stands for a mark once its tie is settled, if a side of it is curved.
    pub fn choice<'a>(
        graph: &Graph,
        mark: &Expr,
        jet: &dyn Fn(&Expr) -> Option<&'a Jet>,
    ) -> Result<Option<Expr>> {
        let is_curved = |side: &Expr| jet(side).is_some_and(|own| own.bend.is_some());
        let Some((kind, axes, _)) = Self::of(mark).filter(|own| own.2.iter().any(is_curved)) else {
            return Ok(None);
        };
        let b = &Builder { graph, span: mark.span() };
        // A curvature that is NaN counts as positive, so that the NaN is passed on.
        let at = |x: &Expr| {
            let [slope, bend] = Jet::or_zeros(jet(x), b, x)?;
            Ok((slope, b.select(&b.equal(&bend, &bend)?, &bend, &b.number(1.0, x))?))
        };
        kind.chosen(b, &axes, mark, &at).map(Some)
    }

    fn chosen(
        self,
        b: &Builder,
        axes: &[u8],
        mark: &Expr,
        jet: &dyn Fn(&Expr) -> Result<(Expr, Expr)>,
    ) -> Result<Expr> {
        let (plain, x) = (&mark.operands()[0], &mark.operands()[1]);
        let and = |one: &Expr, other: &Expr| b.binary(Binary::And, one, other);
        // Slopes that differ by less than their rounding could, beside the curvatures, are alike.
        let magnified = |slope: &Expr| {
            let slope = b.wide(slope)?;
            let scale = if slope.dtype() == DType::F64 { 2f64.powi(34) } else { 2f64.powi(15) };
            b.mul(&slope, &b.number(scale, &slope))
        };
        let choose: &dyn Fn(&Expr) -> Result<Expr> = match self {
            Tie::Side => {
                let ((slope, bend), (other_slope, other_bend)) = (jet(plain)?, jet(x)?);
                let gap = |one, other| b.unary(Unary::Abs, &b.sub(one, other)?);
                let part = b.less(
                    &b.wide(&gap(&bend, &other_bend)?)?,
                    &magnified(&gap(&slope, &other_slope)?)?,
                )?;
                let touches = and(&b.equal(plain, x)?, &b.unary(Unary::Invert, &part)?)?;
                return b.select(&touches, &bend, plain);
            }
            // A root that is not held at zero has no slope there, and so gives NaN.
            Tie::Origin => {
                let is_term = |node: &Expr| mark.operands()[2..].contains(node);
                let bent = Walk::pruned([x], is_term).map(|old, operands| match is_term(old) {
                    true => Ok(jet(old)?.1),
                    false => b.graph.rebuild_quietly(old, operands),
                });
                let mut size = bent?.remove(0);
                if size.ty().rank() > plain.ty().rank() {
                    size = b.sum_like(&size, plain)?;
                }
                return and(plain, &b.equal(&size, &b.number(0.0, &size))?);
            }
            Tie::Largest | Tie::Smallest => &|key| {
                let key = if let Tie::Largest = self { key.clone() } else { b.neg(key)? };
                let tied = b.select(plain, &key, &b.number(f64::NEG_INFINITY, &key))?;
                and(plain, &b.equal(&key, &b.reduce(Reduce::Max, &tied, axes, true)?)?)
            },
            Tie::Order => &|key| {
                let (axis, at) = (axes[0], usize::from(axes[0]));
                let order = |x: &Expr| b.prim(Prim::Along { op: Along::Argsort, axis }, &[x]);
                let by_key = order(key)?;
                take_along(b, &by_key, &order(&take_along(b, x, &by_key, at)?)?, at)
            },
        };
        let (slope, bend) = jet(x)?;
        let (curve, line) = (b.wide(&bend)?, magnified(&slope)?);
        let (ahead, behind) = (b.add(&curve, &line)?, b.sub(&curve, &line)?);
        let parts = b.binary(Binary::NotEqual, &choose(&ahead)?, &choose(&behind)?)?;
        let count = b.reduce(Reduce::Sum, &b.cast(&parts, DType::I64)?, axes, true)?;
        b.select(&b.equal(&count, &b.int(0))?, &choose(&bend)?, plain)
    }
}

/// The operands that a node's derivative goes to. A `custom_grad`'s goes around its result.
pub fn moved_by(x: &Expr) -> &[Expr] {
    &sources(x)[usize::from(matches!(x.flow(), Some(Flow::Custom { .. })))..]
}

/// The nodes under `roots` whose choices a derivative of them may follow, in loops too.
pub fn reaching<'a>(
    roots: impl IntoIterator<Item = &'a Expr>,
    is_edge: &dyn Fn(&Expr) -> bool,
) -> Walk<'a> {
    Walk::along(roots, |x| match is_edge(x) || x.dtype().is_float() && !passes(x) {
        true => &[],
        false => moved_by(x),
    })
}

/// `roots` with each choice as it was made, and no longer marked.
pub fn unmarked<'a>(
    graph: &Graph,
    roots: impl IntoIterator<Item = &'a Expr>,
    is_edge: &dyn Fn(&Expr) -> bool,
) -> Result<Vec<Expr>> {
    Walk::pruned(roots, is_edge).map(|old, mut operands| match operands.is_empty() {
        true => Ok(old.clone()),
        false if is_tie(old) => Ok(operands.remove(0)),
        false => graph.rebuild_quietly(old, operands),
    })
}

/// An array of positions, with any `argsort` of floats that it is a short formula of marked.
pub fn with_orders_marked(b: &Builder, positions: &Expr, depth: usize) -> Result<Expr> {
    let is_formula = depth > 0 && positions.dtype() == DType::I64 && positions.ty().rank() > 0;
    match (positions.op(), positions.operands()) {
        (&Op::Prim(Prim::Along { op: Along::Argsort, axis }), [x]) if x.dtype().is_float() => {
            Ok(Tie::Order.mark(b, &[positions, x], &[axis]))
        }
        (Op::Prim(_) | Op::Named(_), operands) if is_formula && !is_tie(positions) => {
            let operands = try_map(operands, |own| with_orders_marked(b, own, depth - 1))?;
            b.graph.rebuild(positions, operands.into())
        }
        _ => Ok(positions.clone()),
    }
}

pub fn any(b: &Builder, mask: &Expr) -> Result<Expr> {
    let every = Vec::from_iter(0..mask.ty().rank() as u8);
    b.less(&b.int(0), &b.reduce(Reduce::Sum, &b.cast(mask, DType::I64)?, &every, false)?)
}

pub fn take_along(b: &Builder, x: &Expr, positions: &Expr, axis: usize) -> Result<Expr> {
    let rank = x.ty().rank();
    let index = |own: usize| {
        let items: Vec<Item> = (own..rank)
            .map(|later| if later == own { Item::WHOLE } else { Item::NewAxis })
            .collect();
        if own == axis {
            Ok(positions.clone())
        } else {
            b.index(&b.prim(Prim::Iota, &[&b.length(x, own)?])?, &items, &[])
        }
    };
    b.on(
        Prim::Index(vec![Item::At; rank].into()),
        x,
        &(0..rank).map(index).collect::<Result<Vec<_>>>()?,
    )
}
