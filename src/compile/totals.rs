//! Carries that only add up a product or a sum from each step, as a weight's gradient does. A run of
//! steps takes its terms in one product.

use super::ir::{Block, Node};
use super::vmap::Batcher;
use crate::array::{DType, Shape};
use crate::graph::{Axes, Binary, Prim, Reduce, Unary};

/// How far below a term products are looked for.
const DEPTH: usize = 6;

pub struct Total {
    pub carry: usize,
    op: Binary,
    pub term: u32,
    origin: u32,
}

/// Whether a node is a product or a sum, or only rearranges or adds such.
fn contracts(block: &Block, at: u32, depth: usize) -> bool {
    let node = &block[at];
    match node.prim() {
        Some(Prim::MatMul | Prim::MaskedMatMul(_) | Prim::Reduce { op: Reduce::Sum, .. }) => true,
        Some(Prim::Binary(Binary::Add))
            if node.operands.iter().any(|&own| block[own].shape != node.shape) =>
        {
            false
        }
        Some(Prim::Reshape | Prim::Transpose(_) | Prim::Binary(Binary::Add)) => {
            depth > 0 && node.operands.iter().any(|&own| contracts(block, own, depth - 1))
        }
        _ => false,
    }
}

/// Whether a node is a scalar product in which the first factor's zero wins, as a derivative makes it.
fn is_masked_product(block: &Block, at: u32) -> bool {
    let sides = |at: u32, op| match block[at].operands[..] {
        [left, right] if block[at].prim() == Some(&Prim::Binary(op)) => Some((left, right)),
        _ => None,
    };
    match (block[at].prim(), &block[at].operands[..]) {
        (Some(Prim::Unary(Unary::Negative)), &[own]) => is_masked_product(block, own),
        (Some(Prim::Where), &[test, zero, product]) if block[at].shape.is_empty() => {
            sides(product, Binary::Multiply)
                .is_some_and(|(first, _)| sides(test, Binary::Equal) == Some((first, zero)))
        }
        _ => false,
    }
}

impl Total {
    /// A plain running sum is none, and so keeps its order of additions. Terms that are sums
    /// themselves have no set order, nor have a derivative's.
    pub fn of(step: &Block, uses: &[u32], carry: usize) -> Option<Self> {
        let (next, node) = (step.outputs[carry], &step[step.outputs[carry]]);
        let is_own = |at: u32| step[at].slot() == Some(1 + carry) && uses[at as usize] == 1;
        let (op, term) = match (node.prim()?, &node.operands[..]) {
            (&Prim::Binary(op @ (Binary::Add | Binary::Subtract)), &[own, term]) if is_own(own) => {
                (op, term)
            }
            (Prim::Binary(Binary::Add), &[term, own]) if is_own(own) => (Binary::Add, term),
            _ => return None,
        };
        let suits = uses[next as usize] == 1
            && matches!(node.dtype, DType::F32 | DType::F64)
            && step[term].shape == node.shape
            && (contracts(step, term, DEPTH) || is_masked_product(step, term));
        suits.then_some(Self { carry, op, term, origin: node.origin })
    }

    /// The carry after a run. The batcher has only the rows of the nodes in `leaves`.
    pub fn add(&self, batcher: &mut Batcher, so_far: u32, leaves: &[u32]) -> Option<u32> {
        let sum = over_lanes(batcher, self.term, leaves, DEPTH)?;
        batcher.out.origin = self.origin;
        Some(batcher.out.binary(self.op, so_far, sum))
    }
}

fn over_lanes(batcher: &mut Batcher, at: u32, leaves: &[u32], depth: usize) -> Option<u32> {
    let (block, lanes, node) = (batcher.block, batcher.lanes, &batcher.block[at]);
    let is_open = !leaves.contains(&at) && contracts(block, at, depth);
    let mut is_matrix = |&own: &u32| {
        block[own].shape.len() == 2 && batcher.get(own).is_some_and(|made| made.has_lanes)
    };
    let (terms, axes): (u32, Axes) = match node.prim().filter(|_| is_open) {
        Some(prim) if prim.is_product() && node.operands.iter().all(&mut is_matrix) => {
            let (a, b) = (batcher.rows(node.operands[0])?, batcher.rows(node.operands[1])?);
            let (out, inner) = (&mut *batcher.out, lanes * block[node.operands[0]].shape[1]);
            out.origin = node.origin;
            let transposed = out.transpose(a, &[0, 2, 1]);
            let tall = out.reshape(transposed, &[inner, node.shape[0]]);
            let operands = [out.transpose(tall, &[1, 0]), out.reshape(b, &[inner, node.shape[1]])];
            return Some(out.apply(prim.clone(), &operands, &node.shape));
        }
        Some(Prim::Reduce { axes, .. }) => {
            let all = [0].into_iter().chain(axes.iter().map(|axis| axis + 1));
            (batcher.rows(node.operands[0])?, all.collect())
        }
        Some(prim) if !prim.is_product() => {
            let operands =
                node.operands.iter().map(|&own| over_lanes(batcher, own, leaves, depth - 1));
            let operands = operands.collect::<Option<_>>()?;
            return Some(batcher.out.push(Node { operands, ..node.clone() }));
        }
        _ => (batcher.rows(at)?, [0].into_iter().collect()),
    };
    let out = &mut *batcher.out;
    let kept = (0..).zip(&out[terms].shape).filter(|(axis, _)| !axes.contains(axis));
    let shape: Shape = kept.map(|(_, &length)| length).collect();
    out.origin = node.origin;
    let sum = out.apply(Prim::Reduce { op: Reduce::Sum, axes, keep: false }, &[terms], &shape);
    Some(out.reshape(sum, &node.shape))
}
