//! Running sums and products.
//!
//! A thread takes a short line in order. A group of threads takes a part of a long one, and starts
//! from the totals of the parts before it, which an earlier kernel has found. The parts follow
//! from the shape alone.

use super::builder::Builder;
use super::lines::along;
use crate::array::{DType, Layout, Number};
use crate::backend::cuda::code::scalar::{binary, c_type, cast, literal};
use crate::backend::cuda::code::{Code, Groups, lambda};
use crate::backend::cuda::routine::Place;
use crate::graph::{Binary, Reduce};

const MAX_SERIAL: usize = 256;
/// So many lines side by side keep the device busy with a thread each.
const MANY_LINES: usize = 1 << 14;
/// The elements that a thread takes at a time, as in `running.cuh`.
const EACH_THREAD: usize = 8;
const ENOUGH_THREADS: usize = 1 << 18;

/// How a group keeps and combines totals, in C.
struct Totals {
    ty: &'static str,
    unit: String,
    /// Of `a` and then `b`.
    combined: String,
    /// Of the element `x`, and of `old`, which the result holds there.
    lifted: &'static str,
    /// The result for `total`.
    lowered: &'static str,
}

impl Builder {
    pub(super) fn accumulate(
        &mut self,
        from: &Place,
        axis: usize,
        op: Reduce,
        dtype: DType,
    ) -> Place {
        let (length, count) = (from.shape()[axis], from.layout.without(axis).size());
        let (out, is_inner) =
            (self.buffer(dtype, from.shape()), from.layout.strides[axis].abs() == 1);
        let name = if op == Reduce::Prod { "cumprod" } else { "cumsum" };
        if length <= MAX_SERIAL || (count >= MANY_LINES && !is_inner) {
            self.in_order(name, Binary::folding(op), from, axis, &out);
            return out;
        }
        let all = if op == Reduce::Prod && dtype.is_float() {
            let scaled = Totals {
                ty: "Scaled",
                unit: "{1, 0}".into(),
                combined: "scaled_of(a.fraction * b.fraction, a.exponent + b.exponent)".into(),
                lifted: "scaled_of(x, 0)",
                lowered: "unscaled(total)",
            };
            let sticky = Totals {
                ty: "Sticky",
                unit: "{1, 1, false}".into(),
                combined: "sticky_times(a, b)".into(),
                lifted: "sticky_of(old, x)",
                lowered: "total.is_stuck ? total.value : old",
            };
            vec![scaled, sticky]
        } else {
            // Adding a positive zero would lose the sign of a negative one.
            let unit = if op == Reduce::Prod { Number::Int(1) } else { Number::Float(-0.0) };
            let (unit, combined) =
                (literal(dtype, unit), binary(Binary::folding(op), dtype, "a", "b"));
            vec![Totals { ty: c_type(dtype), unit, combined, lifted: "x", lowered: "total" }]
        };
        let groups = Groups::new(count, length, is_inner);
        let tile = groups.lanes * EACH_THREAD;
        let parts = (ENOUGH_THREADS / count.saturating_mul(groups.lanes)).max(1);
        let span = length.div_ceil(parts).next_multiple_of(tile);
        for totals in &all {
            let parts = length.div_ceil(span);
            let buffer = (parts > 1).then(|| self.buffer(DType::I64, &[count * parts, 2]));
            for is_last in [false, true].into_iter().filter(|&is_last| is_last || parts > 1) {
                let mut code = Code::default();
                let blocks = code.each_group(count * parts, groups);
                let [count, length, span] = [count, length, span].map(|it| code.count(it));
                code.line(format!("const I part = i / {count}, line = i % {count};"));
                let [element, target] = elements(&mut code, "line", from, axis, &out);
                let Totals { ty, unit, combined, lifted, lowered } = totals;
                let old = if lifted.contains("old") {
                    format!("const auto old = {target}; ")
                } else {
                    String::new()
                };
                code.line(format!(
                    "const {ty} unit = {unit};
                    const auto op = {};
                    const auto read = [&](i64 j) {{ const auto x = {element}; {old}return {lifted}; }};
                    const auto skip = [](i64, {ty}) {{}};
                    const i64 start = (i64)part * {span}, end = live ? {length} : 0;
                    {ty} carry = unit;",
                    lambda(ty, combined)
                ));
                let total = buffer.as_ref().map(|buffer| {
                    format!(
                        "*({ty}*)&{}",
                        code.output(buffer).at(&format!("2 * (j * {count} + line)"))
                    )
                });
                let pass = format!("running_total(g, carry, unit, op, start, {span}, end, read");
                if let Some(total) = total {
                    let parts = code.count(parts);
                    code.line(match is_last {
                        true => format!("carry = running_total(g, unit, unit, op, 0, {parts}, part, [&](i64 j) {{ return {total}; }}, skip);"),
                        false => format!("const i64 j = part;\ncarry = {pass}, skip);\nif (live && g.lane == 0) {total} = carry;"),
                    });
                }
                if is_last {
                    code.line(format!(
                        "{pass}, [&](i64 j, {ty} total) {{ {old}{target} = {lowered}; }});"
                    ));
                }
                self.launch(
                    name,
                    code,
                    blocks,
                    buffer.as_ref().filter(|_| !is_last).unwrap_or(&out),
                );
            }
        }
        out
    }

    fn in_order(&mut self, name: &'static str, op: Binary, from: &Place, axis: usize, out: &Place) {
        let mut code = Code::default();
        let blocks = code.each(from.layout.without(axis).size());
        code.add_work(from.size());
        let [element, target] = elements(&mut code, "i", from, axis, out);
        let (ty, length) = (c_type(out.dtype), code.count(from.shape()[axis]));
        code.line(format!(
            "{ty} total = 0;
            for (I j = 0; j < {length}; j++) {{
            const {ty} x = {element};
            {target} = total = j == 0 ? x : {};",
            binary(op, out.dtype, "total", "x")
        ));
        self.launch(name, code, blocks, out);
    }
}

/// Element `j` of a line: the operand's in the result's dtype, and the result's.
fn elements(code: &mut Code, line: &str, from: &Place, axis: usize, out: &Place) -> [String; 2] {
    let layouts: [&Layout; 2] = [&from.layout, &out.layout];
    let [first, out_first] = code.locate(line, layouts.map(|layout| layout.without(axis)));
    let (at, to) = (along(code, first, layouts[0], axis), along(code, out_first, layouts[1], axis));
    [cast(from.dtype, out.dtype, &code.input(from).at(&at)), code.output(out).at(&to)]
}
