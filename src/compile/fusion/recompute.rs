//! What is known of a node from those before it: whether it is cheaper to compute again than to
//! keep, and whether a reduction leads to it.

use crate::compile::ir::Node;
use crate::graph::{Binary, Prim, Unary};

/// A smaller array stays in the first caches, where keeping it costs nothing.
const LEAST_SIZE: usize = 2048;
const MOST_OPERATIONS: u8 = 4;

#[derive(Clone, Copy, Default)]
pub struct Ancestry {
    /// The operations that computing it again takes, or 0 if it is better kept.
    pub operations: u8,
    /// The one array of its own size that they read, if any.
    source: Option<u32>,
    /// The length that a reduction took, if elementwise operations lead from one to here.
    pub folded: usize,
}

pub fn is_cheap(prim: &Prim) -> bool {
    use Binary::*;
    match prim {
        Prim::Unary(op) => {
            matches!(op, Unary::Negative | Unary::Abs | Unary::Square | Unary::Invert)
        }
        Prim::Binary(op) => {
            op.is_comparison()
                || matches!(op, Add | Subtract | Multiply | Maximum | Minimum | And | Or)
        }
        _ => matches!(prim, Prim::Where | Prim::Cast(_)),
    }
}

pub fn ancestries(nodes: &[Node]) -> Vec<Ancestry> {
    let mut all: Vec<Ancestry> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let size = node.size();
        let alike =
            || node.operands.iter().copied().filter(|&at| nodes[at as usize].size() == size);
        let mut own = Ancestry::default();
        match node.prim() {
            Some(Prim::Reduce { .. }) => {
                own.folded = nodes[node.operands[0] as usize].size() / size.max(1)
            }
            Some(prim) => {
                if prim.is_elementwise() || matches!(prim, Prim::Reshape | Prim::Index(_)) {
                    own.folded = alike().map(|at| all[at as usize].folded).max().unwrap_or(0);
                }
                if is_cheap(prim) && size >= LEAST_SIZE {
                    own = again(alike().map(|at| (at, all[at as usize])), own).unwrap_or(own);
                }
            }
            None => {}
        }
        all.push(own);
    }
    all
}

/// `own` for an operation on these operands of its own size, unless it is better kept.
fn again(operands: impl Iterator<Item = (u32, Ancestry)>, mut own: Ancestry) -> Option<Ancestry> {
    own.operations = 1;
    for (at, operand) in operands {
        own.operations += operand.operations;
        let source = if operand.operations == 0 { Some(at) } else { operand.source };
        if source.is_some_and(|source| *own.source.get_or_insert(source) != source) {
            return None;
        }
    }
    (own.operations <= MOST_OPERATIONS).then_some(own)
}
