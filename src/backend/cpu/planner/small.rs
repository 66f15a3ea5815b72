//! Small products, outer products and searches, spelled out as reductions of elementwise operations. They then fuse
//! with what is around them, and their vectors may lie across a batch.

use smallvec::smallvec;

use super::state::Setting;
use crate::array::{DType, Number, Shape};
use crate::compile::ir::{Block, Node, Op};
use crate::compile::{BlockBuilder, prepare, rewritten};
use crate::graph::{Along, Binary, Prim, Reduce};

/// The most multiplications in one matrix's product, and in that of a matrix and a vector.
const MOST_WORK: usize = 1024;
const MOST_VECTOR_WORK: usize = 4096;
/// With no more elements than this in its right factor or its result, a product's vectors are better
/// along its one long axis, however long.
const SKINNY: usize = 12;
/// The longest line that is searched so, and the longest `Iota` that is a constant.
pub const MOST_SEARCHED: usize = 256;

/// A block as the planner takes it.
pub fn prepared(block: Block, setting: Setting) -> Block {
    let is_spelled =
        |node: &Node| is_small(node, &block.nodes) || search(node, &block.nodes).is_some();
    let spell =
        |out: &mut BlockBuilder, node: &Node| spelled_out(out, node).or_else(|| located(out, node));
    prepare(match setting.assembler.is_some() && block.nodes.iter().any(is_spelled) {
        true => rewritten(&block, |out, node, _| Some(smallvec![spell(out, node)?])),
        false => block,
    })
}

/// The rows, the columns and the inner length of a product's matrices.
fn lengths(node: &Node, nodes: &[Node]) -> Option<[usize; 3]> {
    node.prim().filter(|prim| prim.is_product() && node.size() > 0)?;
    let [a, b] = [0, 1].map(|at| &nodes[node.operands[at] as usize].shape[..]);
    let rows = if let [.., rows, _] = a { *rows } else { 1 };
    let columns = if let [.., _, columns] = b { *columns } else { 1 };
    Some([rows, columns, a[a.len() - 1]])
}

pub fn is_small(node: &Node, nodes: &[Node]) -> bool {
    lengths(node, nodes).is_some_and(|[m, n, k]| {
        let most = if m == 1 || n == 1 { MOST_VECTOR_WORK } else { MOST_WORK };
        let is_skinny = (1..=SKINNY).contains(&k.saturating_mul(n))
            || k > 0 && (2..=SKINNY).contains(&m.saturating_mul(n));
        k == 1 || is_skinny || (1..=most).contains(&m.saturating_mul(n).saturating_mul(k))
    })
}

fn spelled_out(out: &mut BlockBuilder, node: &Node) -> Option<u32> {
    let [m, n, k] = lengths(node, &out.nodes).filter(|_| is_small(node, &out.nodes))?;
    let factor = |(at, matrix): (u32, [usize; 3])| {
        let shape = &out[at].shape;
        let batch = &shape[..shape.len().saturating_sub(2)];
        out.reshape(at, &batch.iter().copied().chain(matrix).collect::<Shape>())
    };
    let [a, mut b] = [(node.operands[0], [m, 1, k]), (node.operands[1], [1, k, n])].map(factor);
    let rank = out[b].shape.len();
    b = out.move_axis(b, rank - 2, rank - 1);
    let mut terms = out.binary(Binary::Multiply, a, b);
    if let Some(mask) = node.prim()?.mask() {
        let zero = out.known(node.dtype, Number::Int(0));
        let is_zero = out.binary(Binary::Equal, [a, b][usize::from(mask)], zero);
        terms = out.elementwise(Prim::Where, &[is_zero, zero, terms], node.dtype);
    }
    let mut shape = out[terms].shape.clone();
    shape.pop();
    let sum = Prim::Reduce { op: Reduce::Sum, axes: smallvec![shape.len() as u8], keep: false };
    let sum = out.apply(sum, &[terms], &shape);
    Some(out.reshape(sum, &node.shape))
}

/// For the `argmax` or `argmin` of short lines: their axis, and the reduction that finds the element.
fn search(node: &Node, nodes: &[Node]) -> Option<(u8, Reduce)> {
    let &Prim::Along { op: op @ (Along::Argmax | Along::Argmin), axis } = node.prim()? else {
        return None;
    };
    let lines = &nodes[node.operands[0] as usize];
    let is_short = (1..=MOST_SEARCHED).contains(&lines.shape[usize::from(axis)]);
    (is_short && node.size() > 0 && !lines.dtype.is_half())
        .then_some((axis, if op == Along::Argmax { Reduce::Max } else { Reduce::Min }))
}

/// The first place of the best element, or of a NaN. Places are counted in lanes as wide as the elements.
fn located(out: &mut BlockBuilder, node: &Node) -> Option<u32> {
    let ((axis, op), lines) = (search(node, &out.nodes)?, node.operands[0]);
    let (dtype, mut kept) = (out[lines].dtype, out[lines].shape.clone());
    let length = std::mem::replace(&mut kept[usize::from(axis)], 1);
    let reduce = |op| Prim::Reduce { op, axes: smallvec![axis], keep: true };
    let best = out.apply(reduce(op), &[lines], &kept);
    let mut is_best = out.binary(Binary::Equal, lines, best);
    if dtype.is_float() {
        let is_nan = out.binary(Binary::NotEqual, lines, lines);
        is_best = out.binary(Binary::Or, is_best, is_nan);
    }
    let (counted, size) =
        (if dtype.size() == 8 { DType::F64 } else { DType::I32 }, out.int(length));
    let along: Shape = (usize::from(axis)..kept.len())
        .map(|own| if own == usize::from(axis) { length } else { 1 })
        .collect();
    let places = out.make(Op::Prim(Prim::Iota), &[size], counted, &[length]);
    let (places, past) =
        (out.reshape(places, &along), out.known(counted, Number::Int(length as i64)));
    let found = out.elementwise(Prim::Where, &[is_best, places, past], counted);
    let first = out.apply(reduce(Reduce::Min), &[found], &kept);
    let first = out.elementwise(Prim::Cast(DType::I64), &[first], DType::I64);
    Some(out.reshape(first, &node.shape))
}
