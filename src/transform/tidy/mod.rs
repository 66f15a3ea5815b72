//! A graph as people read it. Nothing is compiled from this form.
//!
//! What only serves `given` and the engines is dropped, each loop gets placeholders of its own, and
//! what a derivative's rules made is shortened to what one would write by hand. What the user wrote
//! stays as it is, so tidying a tidy graph changes nothing.

mod lengths;
mod loops;
mod shorten;

use foldhash::{HashMap, HashSet};

use super::Builder;
use super::grad::is_mark;
use crate::diagnostic::Result;
use crate::graph::{Body, Expr, Flow, Graph, Op, Operands, Part, Prim, Walk};
use lengths::Lengths;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Each derivative is spelled out.
    Plain,
    /// As `Plain`, and what must not run ahead of its loop is still pinned to it.
    Pinned,
    /// As `Pinned`, but a derivative is one node, over its cost and what it is taken with respect to.
    Written,
}

pub struct Tidy {
    pub body: Body,
    /// By a tidy node: the first node of the real graph with its value.
    originals: HashMap<u64, Expr>,
}

impl Tidy {
    pub fn of(graph: &Graph, body: &Body, form: Form) -> Result<Self> {
        let (tidy, has_pins) = Tidier::run(graph, body, form, true)?;
        if form != Form::Plain || !has_pins {
            return Ok(tidy);
        }
        // Pins go in a pass of their own, so that both forms are shortened alike.
        let (mut plain, _) = Tidier::run(graph, &tidy.body, form, false)?;
        plain.originals.values_mut().for_each(|expr| *expr = tidy.original(expr).clone());
        Ok(plain)
    }

    /// The real graph's node for a tidy one, or else that one itself.
    pub fn original<'a>(&'a self, expr: &'a Expr) -> &'a Expr {
        self.originals.get(&expr.id()).unwrap_or(expr)
    }
}

/// The nodes that the user wrote: it goes to what a derivative was taken of, not to what it came to.
pub fn as_written<'a>(roots: impl IntoIterator<Item = &'a Expr>) -> Walk<'a> {
    Walk::along(roots, |expr| &expr.operands()[usize::from(is_derivative(expr))..])
}

fn is_derivative(expr: &Expr) -> bool {
    expr.flow() == Some(Flow::Derivative)
}

/// The images of the nodes that vary with one binder, or else with none.
#[derive(Default)]
struct Scope {
    binder: u64,
    placeholders: Vec<Expr>,
    images: HashMap<u64, Expr>,
}

struct Tidier<'a> {
    graph: &'a Graph,
    form: Form,
    keeps_pins: bool,
    /// `None` if the graph holds no derivative to spell out.
    written: Option<HashSet<u64>>,
    /// By a loop's node: the carries whose history is read.
    histories: HashMap<u64, Vec<u32>>,
    /// The innermost last.
    scopes: Vec<Scope>,
    lengths: Lengths,
    originals: HashMap<u64, Expr>,
}

impl Tidier<'_> {
    /// Also says whether the graph holds a pin.
    fn run(graph: &Graph, body: &Body, form: Form, keeps_pins: bool) -> Result<(Tidy, bool)> {
        let walk = Walk::along(body.roots(), |expr| edges(expr, form));
        let holds = |flow| walk.exprs.iter().any(|expr| expr.flow() == Some(flow));
        let written = || as_written(body.roots()).exprs.into_iter().map(Expr::id).collect();
        let mut histories: HashMap<u64, Vec<u32>> = HashMap::default();
        for expr in &walk.exprs {
            if let Some(Flow::Part(Part::History(carry))) = expr.flow() {
                histories.entry(expr.operands()[0].id()).or_default().push(carry);
            }
        }
        let mut tidier = Tidier {
            graph,
            form,
            keeps_pins,
            written: (form != Form::Written && holds(Flow::Derivative)).then(written),
            histories,
            scopes: vec![Scope::default()],
            lengths: Lengths::default(),
            originals: HashMap::default(),
        };
        let body = body.with_roots(tidier.images(body.roots())?);
        Ok((Tidy { body, originals: tidier.originals }, holds(Flow::Pin)))
    }

    /// Copies of one loop share a binder, so it is the innermost scope with that binder that counts.
    fn scope_of(&self, expr: &Expr) -> usize {
        self.scopes.iter().rposition(|scope| expr.varies_with(scope.binder)).unwrap_or(0)
    }

    fn known(&self, expr: &Expr) -> Option<&Expr> {
        self.scopes[self.scope_of(expr)].images.get(&expr.id())
    }

    fn images<'e>(&mut self, roots: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Expr>> {
        let walk = Walk::along(roots, |expr| match self.known(expr) {
            Some(_) => &[],
            None if is_derivative(expr) || is_mark(expr) => edges(expr, self.form),
            None => &expr.operands()[expr.outside_its_body()],
        });
        walk.map(|old, operands| {
            if let Some(image) = self.known(old) {
                return Ok(image.clone());
            }
            let image = self.image(old, operands).map_err(|error| error.at(old.span()))?;
            self.originals.entry(image.id()).or_insert_with(|| old.clone());
            let scope = self.scope_of(old);
            self.scopes[scope].images.insert(old.id(), image.clone());
            Ok(image)
        })
    }

    fn image(&mut self, old: &Expr, mut operands: Operands) -> Result<Expr> {
        let b = Builder { graph: self.graph, span: old.span() };
        let new = match *old.op() {
            Op::Constant { ref array, declared: true } => {
                self.graph.constant(array.clone(), old.span())
            }
            Op::Bound { index, .. } => {
                let scope = &self.scopes[self.scope_of(old)];
                scope.placeholders.get(index as usize).unwrap_or(old).clone()
            }
            Op::Flow(Flow::Derivative) if self.form == Form::Written => {
                b.flow(Flow::Derivative, &[&operands[1], &operands[0], &operands[1]])?
            }
            Op::Flow(Flow::Derivative) => operands.remove(0),
            _ if is_mark(old) => return Ok(operands.remove(0)),
            Op::Flow(Flow::Pin) if !self.keeps_pins => return Ok(operands.remove(0)),
            Op::Flow(Flow::Loop(own)) => self.own_loop(old, own, operands)?,
            Op::Flow(Flow::Custom { binder }) => self.own_custom(old, binder, operands)?,
            Op::Flow(Flow::Part(Part::History(carry))) => loops::history(&b, &operands[0], carry)?,
            Op::Prim(Prim::Length { axis }) => b.length(&operands[0], axis as usize)?,
            Op::Prim(Prim::CheckLength { axis })
                if self.lengths.has(&operands[0], axis as usize, &operands[1]) =>
            {
                return Ok(operands.remove(0));
            }
            _ => self.graph.rebuild_quietly(old, operands)?,
        };
        self.lengths.note(self.graph, &new)?;
        let is_derived = self.written.as_ref().is_some_and(|written| !written.contains(&old.id()));
        let new = if is_derived { self.shortened(new)? } else { new };
        Ok(if new.label().is_none() && old.label().is_some() { new.labelled_as(old) } else { new })
    }
}

/// The operands that a node has in this form.
fn edges(expr: &Expr, form: Form) -> &[Expr] {
    match (is_derivative(expr), form) {
        (false, _) if is_mark(expr) => &expr.operands()[..1],
        (false, _) => expr.operands(),
        (true, Form::Written) => &expr.operands()[1..],
        (true, _) => &expr.operands()[..1],
    }
}
