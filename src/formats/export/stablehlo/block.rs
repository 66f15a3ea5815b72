//! Writes a block of the IR. Its loops and branches are StableHLO's own, and each primitive goes
//! through the lowering that the formats share.

use std::rc::Rc;

use foldhash::HashMap;

use super::checks::checked;
use super::control::While;
use super::writer::{HloWriter, TensorType};
use crate::array::DType;
use crate::compile::ir::{Block, Control, Kind, Loop, Node, Op};
use crate::diagnostic::{Result, Span, error};
use crate::formats::export::lower::lower;
use crate::formats::export::value::Value;
use crate::formats::export::{Format, Model, blocks};
use crate::graph::{Expr, Prim, Type};
use crate::stack::deeper;
use crate::transform::Terms;

/// MLIR's parser, and XLA's passes, recurse over regions.
const DEEPEST: usize = 100;

pub struct Emitter<'a> {
    /// Its graph is for the nodes that this makes, and its inputs and results are not read.
    pub model: Model<'a>,
    pub origins: &'a [Span],
}

impl Emitter<'_> {
    /// Writes what `build` makes of these operands.
    pub fn computed(
        &self,
        writer: &mut HloWriter,
        operands: &[Value],
        span: &Span,
        build: impl FnOnce(&Terms, &[Expr]) -> Result<Expr>,
    ) -> Result<Value> {
        let (graph, name) = (self.model.graph, Rc::from("operand"));
        let (mut inputs, mut values) = (Vec::new(), Vec::new());
        let leaf = |value: &Value| {
            if let Value::Literal(array) = value {
                return graph.constant(array.clone(), span);
            }
            let ty = writer.type_of(value);
            let input = graph.input(&name, Type::fixed(ty.dtype, &ty.shape), span);
            inputs.push((name.clone(), input.clone()));
            values.push(value.clone());
            input
        };
        let leaves: Vec<Expr> = operands.iter().map(leaf).collect();
        let results = [build(&Terms::new(graph, span), &leaves).map_err(|error| error.at(span))?];
        let model = Model { inputs: &inputs, results: &results, result_names: &[], ..self.model };
        let lowered = lower(&model, Format::StableHlo)?;
        Ok(blocks::write(writer, &model, values, &lowered)?.remove(0))
    }

    pub fn block(
        &self,
        writer: &mut HloWriter,
        block: &Block,
        slots: &[Value],
    ) -> Result<Vec<Value>> {
        // A control has no value of its own.
        let (mut values, mut results) = (HashMap::<u32, Value>::default(), HashMap::default());
        for (at, node) in (0..).zip(&block.nodes) {
            let operands = || Vec::from_iter(node.operands.iter().map(|own| values[own].clone()));
            let value = match &node.op {
                Op::Slot(slot) => slots[*slot].clone(),
                Op::Control(control) => {
                    results
                        .insert(at, deeper(|| self.control(writer, node, control, &operands()))?);
                    continue;
                }
                Op::Result(number) => results[&node.operands[0]][*number].clone(),
                // The passes give these no sizes but their own shape.
                Op::Prim(prim @ (Prim::Broadcast | Prim::Reshape | Prim::Draw { .. })) => {
                    let sizes = node.shape.iter().map(|&length| Value::int(length as i64));
                    let operands = Vec::from_iter(operands().into_iter().take(1).chain(sizes));
                    self.primitive(writer, prim, &operands, self.span(node))?
                }
                Op::Prim(prim) => self.primitive(writer, prim, &operands(), self.span(node))?,
                _ => Value::Literal(node.known().expect("with lengths, nothing is undefined")),
            };
            let (written, planned) =
                (writer.type_of(&value), TensorType::new(node.dtype, &node.shape));
            assert!(
                written == planned,
                "{:?} was written as {written}, not {planned}",
                node.prim()
            );
            values.insert(at, value);
        }
        Ok(block.outputs.iter().map(|at| values[at].clone()).collect())
    }

    fn span(&self, node: &Node) -> &Span {
        &self.origins[node.origin as usize]
    }

    pub fn primitive(
        &self,
        writer: &mut HloWriter,
        prim: &Prim,
        operands: &[Value],
        span: &Span,
    ) -> Result<Value> {
        // Lowering would fold an empty array, and the check with it.
        if let (Prim::Require(message), [x, ok]) = (prim, operands) {
            if ok.known() != Some(1) {
                let ok = writer.tensor(ok);
                writer.require(&ok, message, span);
            }
            return Ok(x.clone());
        }
        self.computed(writer, operands, span, |b, leaves| checked(b, prim, leaves))
    }

    fn control(
        &self,
        writer: &mut HloWriter,
        node: &Node,
        control: &Control,
        operands: &[Value],
    ) -> Result<Vec<Value>> {
        let span = self.span(node);
        if writer.depth >= DEEPEST {
            let what = format!("loops and branches that are nested over {DEEPEST} deep");
            return Err(error!("StableHLO cannot express {what}").at(span));
        }
        let Kind::Loop(own) = control.kind else {
            return writer.choice(&operands[0], &mut |writer, taken| {
                self.block(writer, &control.blocks[usize::from(!taken)], operands)
            });
        };
        if operands[0].known().is_none() {
            let (steps, zero) = (writer.tensor(&operands[0]), writer.int(0));
            let ok = writer.compare("GE", &steps, &zero);
            writer.require(&ok, "the number of steps cannot be negative", span);
        }
        self.repeat(writer, own, &control.blocks, operands)
    }

    /// A test may fail, which only a step can report. So it is made before the loop and at the end
    /// of each step, and is one more carry.
    fn repeat(
        &self,
        writer: &mut HloWriter,
        own: Loop,
        blocks: &[Block],
        operands: &[Value],
    ) -> Result<Vec<Value>> {
        let (steps, (carries, rest)) = (&operands[0], operands[1..].split_at(own.carries));
        let ((arrays, shared), step) = (rest.split_at(own.arrays), &blocks[0]);
        let is_limited = steps.known() != Some(i64::MAX);
        let test = |writer: &mut HloWriter, number: Value, carries: &[Value]| {
            let Some(test) = blocks.get(1) else { return Ok(Vec::new()) };
            let mut has_step = Value::number(DType::Bool, 1.0);
            if is_limited {
                let (number, steps) = (writer.tensor(&number), writer.tensor(steps));
                let is_within = writer.compare("LT", &number, &steps);
                has_step = writer.value(is_within);
            }
            let slots = [&[number], carries, arrays, shared].concat();
            writer.choice(&has_step, &mut |writer, has_step| match has_step {
                true => self.block(writer, test, &slots),
                false => Ok(vec![Value::number(DType::Bool, 0.0)]),
            })
        };
        let stack = |&row: &u32| {
            let count = steps.known().expect("a loop with rows has a known count") as usize;
            TensorType::new(step[row].dtype, &[&[count], &step[row].shape[..]].concat())
        };
        let (inits, is_tested) =
            ([carries, &test(writer, Value::int(0), carries)?].concat(), blocks.len() > 1);
        let looped = While {
            steps: (is_limited || !is_tested).then_some(steps),
            is_tested,
            reverse: own.reverse,
            carries: &inits,
            arrays,
            stacks: step.outputs[own.carries..].iter().map(stack).collect(),
        };
        let mut ends = writer.looped(&looped, &mut |writer, given| {
            let slots = [&given[..=own.carries], &given[1 + inits.len()..], shared].concat();
            let mut outputs = self.block(writer, step, &slots)?;
            if is_tested {
                let (number, one) = (writer.tensor(&given[0]), writer.int(1));
                let next = writer.each("add", &[&number, &one]);
                let next = writer.value(next);
                let goes_on = test(writer, next, &outputs[..own.carries])?;
                outputs.splice(own.carries..own.carries, goes_on);
            }
            Ok(outputs)
        })?;
        ends.drain(own.carries..inits.len());
        Ok(ends)
    }
}
