//! Arithmetic on names and literals that all turn out to be plain numbers, as in a loop's counters.
//! It has no effect, so where it gives up the term is simply run as any other.

use super::scope::Compiler;
use crate::array::Number;
use crate::interp::Interp;
use crate::interp::collections::on_numbers;
use crate::interp::store::{Frame, Slot};
use crate::syntax::{Operator, Term, TermKind};

/// Each chain within another is tried again when that gives up, so only so many levels are taken.
const DEPTH: usize = 4;

pub struct Arithmetic {
    first: Operand,
    links: Vec<(Operator, Operand)>,
}

enum Operand {
    Literal(Number),
    Name(Slot),
    Chain(Box<Arithmetic>),
}

impl Compiler<'_> {
    /// `None` if the chain holds anything else, or an `assert` is to show its operands.
    pub fn arithmetic(&mut self, first: &Term, links: &[(Operator, Term)]) -> Option<Arithmetic> {
        self.kept_terms.is_empty().then(|| self.arithmetic_within(first, links, DEPTH))?
    }

    fn arithmetic_within(
        &mut self,
        first: &Term,
        links: &[(Operator, Term)],
        depth: usize,
    ) -> Option<Arithmetic> {
        let mut operand = |term: &Term| match &term.kind {
            TermKind::Int(x) => Some(Operand::Literal(Number::Int(*x))),
            TermKind::Float(x) => Some(Operand::Literal(Number::Float(*x))),
            TermKind::Name(name) => Some(Operand::Name(self.resolve(name))),
            TermKind::Chain(first, links) if depth > 1 => {
                Some(Operand::Chain(self.arithmetic_within(first, links, depth - 1)?.into()))
            }
            _ => None,
        };
        let first = operand(first)?;
        let links = links.iter().map(|(operator, term)| Some((*operator, operand(term)?)));
        Some(Arithmetic { first, links: links.collect::<Option<_>>()? })
    }
}

impl Arithmetic {
    pub fn value(&self, interp: &Interp, frame: &Frame) -> Option<Number> {
        let mut left = self.first.value(interp, frame)?;
        for (operator, right) in &self.links {
            left = on_numbers(*operator, left, right.value(interp, frame)?)?;
        }
        Some(left)
    }
}

impl Operand {
    #[inline(always)]
    fn value(&self, interp: &Interp, frame: &Frame) -> Option<Number> {
        match *self {
            Self::Literal(number) => Some(number),
            // A statement's first read of a name has to be noted.
            Self::Name(Slot::Global(slot)) if interp.store.is_unread(slot) => None,
            Self::Name(slot) => interp.borrowed(frame, slot)?.plain_number(),
            Self::Chain(ref chain) => chain.value(interp, frame),
        }
    }
}
