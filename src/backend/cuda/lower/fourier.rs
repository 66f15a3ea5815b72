//! Fourier transforms, by Stockham's passes with a thread for each term.
//!
//! Every kind is a forward transform of whole complex lines: an inverse conjugates before and after.
//! A length with a large prime factor is a convolution over a power of two, by Bluestein's method.

use super::builder::Builder;
use super::lines::along;
use crate::array::{DType, Layout};
use crate::backend::cuda::code::Code;
use crate::backend::cuda::code::scalar::c_type;
use crate::backend::cuda::routine::Place;
use crate::graph::{FftKind, Fourier};

/// The most terms that a thread adds in a pass.
const MAX_RADIX: usize = 64;

/// Factors whose product is `length`, unless one would be too large.
fn radices(mut length: usize) -> Option<Vec<usize>> {
    let mut all = Vec::new();
    while length > 1 {
        let mut choices = (2..=8).rev().chain(9..=MAX_RADIX);
        let radix = choices.find(|&radix| length.is_multiple_of(radix))?;
        all.push(radix);
        length /= radix;
    }
    Some(all)
}

/// Opens a kernel with a thread for place `k` of each `line`, in which `C` is a complex number of `T`s.
fn each_term(dtype: DType, count: usize, length: usize) -> (Code, usize) {
    let mut code = Code::default();
    let (blocks, length) = (code.each(count.saturating_mul(length)), code.count(length));
    code.line(format!(
        "typedef {} T;\ntypedef Complex<T> C;\nconst I line = i / {length}, k = i % {length};",
        c_type(dtype)
    ));
    (code, blocks)
}

/// A buffer of lines of pairs, as complex numbers.
fn terms(code: &mut Code, buffer: &Place) -> String {
    format!("((const C*)&{})", code.input(buffer).at("0"))
}

impl Builder {
    pub(super) fn fourier(&mut self, op: Fourier, operands: &[Place], shape: &[usize]) -> Place {
        let (axis, is_real) = (usize::from(op.axis), op.kind == FftKind::Irfft);
        let (parts, dtype) = (&operands[..operands.len().min(2)], operands[0].dtype);
        let points = if is_real { shape[axis] } else { parts[0].shape()[axis] };
        let count = parts[0].layout.without(axis).size();
        let is_direct = radices(points).is_some();
        let length = if is_direct { points } else { (2 * points - 1).next_power_of_two() };
        let roots = self.complex_lines("roots", (dtype, 1, length), |code| {
            format!("root_of_unity<T>(k, {})", code.number(length as i64))
        });
        // The filter of a convolution is one more line.
        let all = (dtype, count + usize::from(!is_direct), length);
        let signal = self.complex_lines("signal", all, |code| {
            let [count, points, length] = [count, points, length].map(|it| code.count(it));
            code.line(format!("C z = {{0, 0}};\nif (line < {count} && k < {points}) {{"));
            read_term(code, op, parts, &points);
            if !is_direct {
                code.line(format!(
                    "z = times(z, chirp<T>(k, {points}));
                    }} else if (line == {count} && smaller<I>(k, {length} - k) < {points}) {{
                    z = conjugate(chirp<T>(smaller<I>(k, {length} - k), {points}));"
                ));
            }
            code.line("}");
            "z".into()
        });
        let mut spectrum = self.passes(signal, &roots);
        if !is_direct {
            let product = self.complex_lines("filter", (dtype, count, length), |code| {
                let (from, filter) = (terms(code, &spectrum), code.number((count * length) as i64));
                let length = code.count(length);
                code.line(format!("const C z = times({from}[i], {from}[{filter} + k]);"));
                format!("{{z.re / {length}, -z.im / {length}}}")
            });
            spectrum = self.passes(product, &roots);
        }

        let (out, lanes) = (self.buffer(dtype, shape), usize::from(op.lanes));
        let part = out.layout.pick((0..shape.len()).filter(|&own| is_real || own != lanes));
        let (mut code, blocks) = each_term(dtype, count, part.shape[axis]);
        let (from, length) = (terms(&mut code, &spectrum), code.number(length as i64));
        code.line(format!("C z = {from}[line * {length} + k];"));
        if !is_direct {
            let points = code.number(points as i64);
            code.line(format!("z = times(conjugate(z), chirp<T>(k, {points}));"));
        }
        let factor = code.number(op.scale.factor(points).to_bits() as i64);
        code.line(format!("const T factor = (T)bits<f64>({factor});\nconst I j = k;"));
        let [first] = code.locate("line", [part.without(axis)]);
        let (at, to) = (along(&mut code, first, &part, axis), code.output(&out));
        // Adding zero leaves no negative zero, which would put an angle at minus pi.
        code.line(format!("{} = z.re * factor + 0;", to.at(&at)));
        if !is_real {
            let at = format!("{at} + {}", code.number(out.layout.strides[lanes] as i64));
            let sign = if op.kind.is_inverse() { "-" } else { "" };
            code.line(format!("{} = {sign}z.im * factor + 0;", to.at(&at)));
        }
        self.launch("spectrum", code, blocks, &out);
        out
    }

    /// New lines, of which `term` writes any code and gives the expression for an element.
    fn complex_lines(
        &mut self,
        name: &'static str,
        (dtype, count, length): (DType, usize, usize),
        term: impl FnOnce(&mut Code) -> String,
    ) -> Place {
        let out = self.buffer(dtype, &[count, length, 2]);
        let (mut code, blocks) = each_term(dtype, count, length);
        let (term, to) = (term(&mut code), code.output(&out).at("0"));
        code.line(format!("((C*)&{to})[i] = {term};"));
        self.launch(name, code, blocks, &out);
        out
    }

    /// Each pass joins `radix` transforms of `done` terms into one.
    fn passes(&mut self, mut from: Place, roots: &Place) -> Place {
        let (count, length, mut done) = (from.shape()[0], from.shape()[1], 1);
        for radix in radices(length).expect("the length was chosen to have them") {
            from = self.complex_lines("fft", (from.dtype, count, length), |code| {
                code.add_work(from.size().saturating_mul(radix));
                let (from, roots) = (terms(code, &from), terms(code, roots));
                let counts = [length, done, done * radix, length / radix, length / radix / done];
                let [length, done, joined, apart, step] = counts.map(|it| code.count(it));
                code.line(format!(
                    "const C* const own = {from} + (i - k + k / {joined} * {done} + k % {done});
                    const I turn = k % {joined} * {step};
                    C z = own[0];
                    for (I at = {apart}, angle = 0; at < {length}; at += {apart}) {{
                    angle += turn;
                    if (angle >= {length}) angle -= {length};
                    const C term = angle == 0 ? own[at] : times(own[at], {roots}[angle]);
                    z.re += term.re, z.im += term.im;
                    }}"
                ));
                "z".into()
            });
            done *= radix;
        }
        from
    }
}

/// The lines that set `z` to term `k` of what the forward transform takes.
fn read_term(code: &mut Code, op: Fourier, parts: &[Place], points: &str) {
    let (axis, is_half) = (usize::from(op.axis), op.kind == FftKind::Irfft);
    // The later terms of a real signal mirror the earlier ones.
    let position = if is_half { format!("smaller<I>(k, {points} - k)") } else { "k".into() };
    code.line(format!("const I j = {position};"));
    let starts: Vec<Layout> = parts.iter().map(|part| part.layout.without(axis)).collect();
    let (coordinates, firsts) = code.offsets("line", &starts);
    code.line(coordinates);
    for ((part, first), name) in parts.iter().zip(firsts).zip(["re", "im"]) {
        let at = along(code, first, &part.layout, axis);
        let element = code.input(part).at(&at);
        code.line(format!("z.{name} = {element};"));
    }
    if is_half {
        code.line(format!("z.im = j == 0 || j == {points} - j ? 0 : j == k ? z.im : -z.im;"));
    }
    if op.kind.is_inverse() {
        code.line("z = conjugate(z);");
    }
}
