//! Kernels that go along an axis in order: `argmax`, `sort` and `nonzero`.

use super::builder::Builder;
use super::lines::along;
use super::region::parts;
use crate::array::{DType, Layout, Number};
use crate::backend::cuda::code::scalar::{c_type, cast, widened};
use crate::backend::cuda::code::{Code, Groups, lambda, sum};
use crate::backend::cuda::routine::Place;
use crate::graph::Reduce;

/// A line up to this long is sorted by counting, in one launch. A longer one is merged from runs.
const MAX_COUNTED: usize = 512;
const RUN: usize = 32;

impl Builder {
    /// A few long lines go in parts, among whose winners a second kernel chooses.
    pub(super) fn locate(
        &mut self,
        from: &Place,
        axis: usize,
        largest: bool,
        shape: &[usize],
    ) -> Place {
        let (length, count) = (from.shape()[axis], from.layout.without(axis).size());
        let groups = Groups::new(count, length, from.layout.strides[axis].abs() == 1);
        let parts = parts(count, length, groups);
        let winners = self.winners(from, axis, largest, (groups, parts), None);
        let out = match parts {
            1 => winners,
            _ => self.winners(
                from,
                axis,
                largest,
                (Groups::new(count, parts, false), 1),
                Some(&winners),
            ),
        };
        out.with(Layout::contiguous(shape))
    }

    /// The best position in each part of each line: of all, or of those that `among` has for the line.
    fn winners(
        &mut self,
        from: &Place,
        axis: usize,
        largest: bool,
        (groups, parts): (Groups, usize),
        among: Option<&Place>,
    ) -> Place {
        let (starts, wide) = (from.layout.without(axis), widened(from.dtype));
        let (out, mut code) = (self.buffer(DType::I64, &[parts, starts.size()]), Code::default());
        let blocks = code.each_group(out.size(), groups);
        let length = among.map_or(from.shape()[axis], |among| among.shape()[0]);
        let [count, parts, length] = [starts.size(), parts, length].map(|it| code.count(it));
        code.line(format!("const I part = i / {count}, line = i % {count};"));
        let [first] = code.locate("line", [starts]);
        let at = along(&mut code, first, &from.layout, axis);
        let element = cast(from.dtype, wide, &code.input(from).at(&at));
        let position =
            among.map_or("k".into(), |among| code.input(among).at(&format!("k * {count} + line")));
        let best = format!("Best<{}>", c_type(wide));
        let (combine, target) =
            (lambda(&best, &format!("better<{largest}>(a, b)")), code.output(&out).at("i"));
        code.line(format!(
            "{best} best = {{0, -1}};
            for (I k = part * g.lanes + g.lane; k < {length}; k += {parts} * g.lanes) {{
            const i64 j = {position};
            best = better<{largest}>(best, {best}{{{element}, j}});
            }}
            best = across(g, best, {combine});
            if (live && g.lane == 0) {target} = best.at;"
        ));
        self.launch(if largest { "argmax" } else { "argmin" }, code, blocks, &out);
        out
    }

    pub(super) fn sort(&mut self, from: &Place, axis: usize, indices: bool) -> Place {
        let [_, order] = self.sorted(from, axis);
        let out = self.buffer(if indices { DType::I64 } else { from.dtype }, from.shape());
        let mut code = Code::default();
        let blocks = code.each(out.size());
        let length = code.count(from.shape()[axis]);
        code.line(format!("const I line = i / {length}, j = i % {length};"));
        let [first, out_first] =
            code.locate("line", [from.layout.without(axis), out.layout.without(axis)]);
        let (to, mut value) =
            (along(&mut code, out_first, &out.layout, axis), code.input(&order).at("i"));
        if !indices {
            let at = sum([
                first,
                format!("{value} * {}", code.number(from.layout.strides[axis] as i64)),
            ]);
            value = code.input(from).at(&at);
        }
        let target = code.output(&out);
        code.line(format!("{} = {value};", target.at(&to)));
        self.launch(if indices { "argsort" } else { "sort" }, code, blocks, &out);
        out
    }

    /// Each line's keys in order, and the positions that they came from. An integer is its own key.
    ///
    /// Each element finds its own rank, so the sort is stable and needs no barrier.
    pub(super) fn sorted(&mut self, from: &Place, axis: usize) -> [Place; 2] {
        let (length, size) = (from.shape()[axis], from.size());
        if size == 1 && from.dtype == DType::I64 {
            return [from.clone(), self.filled(DType::I64, &[1], Number::Int(0))];
        }
        let mut run = if length <= MAX_COUNTED { length } else { RUN };
        let (mut sorted, mut code) =
            ([(); 2].map(|()| self.buffer(DType::I64, &[size])), Code::default());
        let blocks = code.each(size);
        code.add_work(size.saturating_mul(run));
        let [bound, width] = [length, run].map(|it| code.count(it));
        code.line(format!(
            "const I line = i / {bound}, own = i % {bound}, start = own - own % {width};"
        ));
        let [first] = code.locate("line", [from.layout.without(axis)]);
        let at = along(&mut code, first, &from.layout, axis);
        let element = code.input(from).at(&at);
        let key = match from.dtype.is_float() {
            true => format!("float_key({})", cast(from.dtype, DType::F64, &element)),
            false => format!("(i64){element}"),
        };
        let [keys, order] = sorted.each_ref().map(|place| code.output(place).at("to"));
        code.line(format!(
            "I j = own, to = i - own + start;
            const i64 key = {key};
            for (j = start; j < {bound} && j - start < {width}; j++) {{
            const i64 other = {key};
            to += other < key || (other == key && j < own);
            }}
            {keys} = key;
            {order} = own;"
        ));
        self.launch("rank", code, blocks, &sorted[1]);
        while run < length {
            sorted = self.merged(&sorted, length, run);
            run *= 2;
        }
        sorted
    }

    /// Merges each two runs of each line.
    fn merged(&mut self, runs: &[Place; 2], length: usize, run: usize) -> [Place; 2] {
        let size = runs[0].size();
        let (merged, mut code) =
            ([(); 2].map(|()| self.buffer(DType::I64, &[size])), Code::default());
        let blocks = code.each(size);
        let [length, run] = [length, run].map(|it| code.count(it));
        let [keys, order] = runs.each_ref().map(|place| code.input(place));
        let [to_keys, to_order] = merged.each_ref().map(|place| code.output(place).at("to"));
        let (key, other, position) = (keys.at("i"), keys.at("line + middle"), order.at("i"));
        code.line(format!(
            "const I own = i % {length}, line = i - own, number = own / {run};
            const I start = smaller<I>((number ^ 1) * {run}, {length});
            I low = start, high = start + smaller<I>({run}, {length} - start);
            while (low < high) {{
            const I middle = low + (high - low) / 2;
            if ({other} < {key} || (number & 1 && {other} == {key})) low = middle + 1;
            else high = middle;
            }}
            const I to = i - (number & 1) * {run} + (low - start);
            {to_keys} = {key};
            {to_order} = {position};"
        ));
        self.launch("merge", code, blocks, &merged[1]);
        merged
    }

    /// Result `i` is the first position at which the running count passes `i`.
    pub(super) fn nonzero(&mut self, flags: &Place, count: usize) -> Place {
        if flags.size() == 0 {
            return self.filled(DType::I64, &[count], Number::Int(0));
        }
        let counts = self.accumulate(flags, 0, Reduce::Sum, DType::I64);
        let (out, mut code) = (self.buffer(DType::I64, &[count]), Code::default());
        let blocks = code.each(count);
        let (length, so_far) = (code.count(flags.size()), code.input(&counts).at("middle"));
        let target = code.output(&out).at("i");
        code.line(format!(
            "I low = 0, high = {length};
            while (low < high) {{
            const I middle = low + (high - low) / 2;
            if ({so_far} <= (i64)i) low = middle + 1;
            else high = middle;
            }}
            {target} = low < {length} ? low : 0;"
        ));
        self.launch("flatnonzero", code, blocks, &out);
        out
    }
}
