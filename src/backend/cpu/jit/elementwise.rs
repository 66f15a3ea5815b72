//! Elementwise primitives on bundles, to the bit as the portable loops give them. What has no
//! instructions here, or has rare cases, calls those loops.

use super::access::Line;
use super::builder::{Address, Builder};
use super::bundle::Bundle;
use super::ir::{Alu, CALL_BYTES, Conversion, Frequency, Header, Instruction, NONE, Op, Rounding};
use super::ir::{SCRATCH, Test};
use super::traced::{Fused, Traced};
use crate::array::{DType, Number};
use crate::backend::simd::{Float, Isa, Real, math, partial};
use crate::graph::{Binary, Forbidden, Prim, Unary};

/// Adding this to a whole `f64` under `EXACT` leaves the integer in its low bits.
const SHIFTER: f64 = (3u64 << 51) as f64;
const EXACT: f64 = (1u64 << 51) as f64;
/// From this weight on, a primitive is a call.
pub const CALLED: usize = 200;

/// About how many instructions a register's worth takes. Under 12, none is wider than its operands.
pub fn weight(prim: &Prim, dtype: DType) -> usize {
    use {Binary::*, Unary::*};
    match prim {
        Prim::Unary(Negative | Abs | Square | Invert | Floor | Ceil | Rint) => 1,
        Prim::Unary(Sign) | Prim::Binary(Maximum | Minimum) => 3,
        Prim::Unary(Sqrt) | Prim::Binary(Divide) => 10,
        Prim::Unary(Exp | Expm1 | Tanh) => 20 + dtype.size(),
        Prim::Unary(Log | Log1p | Log2 | Log10 | Sin | Cos | Sinh | Cosh) => 45,
        Prim::Unary(Erf) => 50 + 3 * dtype.size(),
        Prim::Binary(Power) if dtype.is_float() => 120,
        Prim::Binary(FloorDivide | Mod) => 35,
        Prim::Unary(Gammaln | Digamma | Erfc | Erfcx | Erfinv | Erfcinv) => CALLED,
        Prim::Binary(Power | Polygamma) => 3 * CALLED,
        Prim::Unary(_) | Prim::Binary(Arctan2) => 70,
        Prim::Cast(to) if *to == dtype => 0,
        Prim::Cast(to) if dtype.is_float() != to.is_float() && dtype != DType::Bool => 12,
        Prim::Cast(to) if to.is_half() => 6,
        _ => 1,
    }
}

pub fn constant(code: &Builder, dtype: DType, number: Number) -> Bundle {
    let bits = match dtype {
        DType::Bool => 0u64.wrapping_sub(number.to::<bool>().into()),
        DType::F16 => number.to::<half::f16>().to_bits().into(),
        DType::BF16 => number.to::<half::bf16>().to_bits().into(),
        DType::F32 => number.to::<f32>().to_bits().into(),
        DType::F64 => number.to::<f64>().to_bits(),
        _ => number.to::<i64>() as u64,
    };
    code.splat(bits, dtype.size() == 8)
}

/// One use of a primitive. The dtype is that of its last operand.
pub struct Operation<'a> {
    pub code: &'a Builder,
    pub isa: Isa,
    pub prim: &'a Prim,
    pub dtype: DType,
    pub operands: &'a [Bundle],
}

impl Operation<'_> {
    pub fn emit(&self) -> Bundle {
        let (code, dtype, a) = (self.code, self.dtype, self.operands[0]);
        let inline = match (self.prim, self.operands) {
            (Prim::Where, &[mask, yes, no]) => {
                let is_wide = if yes.count == 1 { no.is_wide } else { yes.is_wide };
                Some(code.select(mask, code.mask_as(yes, is_wide), code.mask_as(no, is_wide)))
            }
            (Prim::Cast(to), _) => self.cast(dtype, *to, a),
            _ if dtype == DType::F32 => self.float::<f32>(),
            _ if dtype == DType::F64 => self.float::<f64>(),
            (Prim::Unary(op), _) => Some(self.whole_unary(*op, a)),
            (Prim::Binary(op), &[_, b]) if dtype == DType::Bool => Some(self.logical(*op, a, b)),
            (Prim::Binary(op), &[_, b]) => self.whole_binary(*op, a, b),
            _ => None,
        };
        inline.unwrap_or_else(|| self.call())
    }

    /// The lanes whose last operand is forbidden.
    pub fn forbidden(&self, what: Forbidden) -> Bundle {
        let (code, b) = (self.code, self.operands[1]);
        match what {
            Forbidden::Zero => code.with(Alu::IntEqual, b, 0),
            Forbidden::Negative => code.is_negative(b),
        }
    }

    fn call(&self) -> Bundle {
        let (code, count) =
            (self.code, self.operands.iter().map(|own| own.count).fold(1, usize::max));
        let place = |at: usize| Address::new(SCRATCH, size_of::<Header>() + at * CALL_BYTES);
        let line = |dtype: DType| Line { dtype, count, stride: 1, is_wide: dtype.size() == 8 };
        for (at, &operand) in self.operands.iter().enumerate() {
            code.store_line(place(1 + at), line(self.dtype), operand);
        }
        let run = self.isa.elementwise(self.prim, self.dtype) as *const () as usize;
        code.effect(Instruction::new(
            Op::Call,
            &[run, count].map(|own| code.immediate(own as i64)),
        ));
        let result = if let Prim::Cast(to) = self.prim { *to } else { self.dtype };
        code.load_line(place(0), line(result), code.stamp())
    }

    /// `usual`, but for what `other` makes of it if the mask holds in any lane.
    fn unless_any(
        &self,
        (mask, how): (Bundle, Frequency),
        usual: Bundle,
        other: impl FnOnce() -> Bundle,
    ) -> Bundle {
        let (code, result) = (self.code, self.code.variables(usual));
        code.unless((Test::Equal, code.any(mask), NONE), how, || code.assign(result, other()));
        code.read(result)
    }

    fn or_call(&self, is_rare: Bundle, usual: Bundle) -> Bundle {
        self.unless_any((is_rare, Frequency::Rare), usual, || self.call())
    }

    fn float<T: Float>(&self) -> Option<Bundle> {
        let code = self.code;
        let [a, b] = [self.operands[0], self.operands[self.operands.len() - 1]];
        let [x, y] = [a, b].map(|own| Traced::<T>::new(code, own));
        let is_nan = |own: Bundle| code.pair(Alu::Unordered, own, own);
        let mended =
            |own: Traced<T>| Traced::new(code, self.or_call(is_nan(own.bundle), own.bundle));
        let round = |mode| Some(code.each(Op::Round(mode), [a]));
        let result = match *self.prim {
            Prim::Unary(op) => match op {
                Unary::Negative => -x,
                Unary::Abs => x.abs(),
                Unary::Sign => math::sign(x),
                Unary::Square => x * x,
                Unary::Sqrt => x.sqrt(),
                Unary::Exp => math::exp::<Fused, _>(x),
                Unary::Expm1 => math::expm1::<Fused, _>(x),
                Unary::Log => math::log::<Fused, _>(x),
                Unary::Log1p => math::log1p::<Fused, _>(x),
                Unary::Log2 => math::log2::<Fused, _>(x),
                Unary::Log10 => math::log10::<Fused, _>(x),
                Unary::Tanh => math::tanh::<Fused, _>(x),
                Unary::Erf => math::erf::<Fused, _>(x),
                Unary::Sin => mended(partial::sin::<Fused, _>(x)),
                Unary::Cos => mended(partial::cos::<Fused, _>(x)),
                Unary::Tan => mended(partial::tan::<Fused, _>(x)),
                Unary::Arcsin => mended(partial::arcsin::<Fused, _>(x)),
                Unary::Arccos => mended(partial::arccos::<Fused, _>(x)),
                Unary::Arctan => mended(partial::arctan::<Fused, _>(x)),
                Unary::Sinh => mended(partial::sinh::<Fused, _>(x)),
                Unary::Cosh => mended(partial::cosh::<Fused, _>(x)),
                Unary::Arcsinh => mended(partial::arcsinh::<Fused, _>(x)),
                Unary::Arccosh => mended(partial::arccosh::<Fused, _>(x)),
                Unary::Arctanh => mended(partial::arctanh::<Fused, _>(x)),
                Unary::Floor => return round(Rounding::Down),
                Unary::Ceil => return round(Rounding::Up),
                Unary::Rint => return round(Rounding::Nearest),
                _ => return None,
            },
            Prim::Binary(op) => {
                return Some(match op {
                    Binary::Add => code.pair(Alu::Add, a, b),
                    Binary::Subtract => code.pair(Alu::Subtract, a, b),
                    Binary::Multiply => code.pair(Alu::Multiply, a, b),
                    Binary::Divide => code.pair(Alu::Divide, a, b),
                    Binary::Maximum => code.extreme(Alu::Most, a, b),
                    Binary::Minimum => code.extreme(Alu::Least, a, b),
                    Binary::Equal => code.pair(Alu::Equal, a, b),
                    Binary::NotEqual => code.pair(Alu::NotEqual, a, b),
                    Binary::Less => code.pair(Alu::Less, a, b),
                    Binary::LessEqual => code.pair(Alu::LessEqual, a, b),
                    Binary::Greater => code.pair(Alu::Less, b, a),
                    Binary::GreaterEqual => code.pair(Alu::LessEqual, b, a),
                    Binary::Arctan2 => mended(partial::arctan2::<Fused, _>(x, y)).bundle,
                    Binary::FloorDivide => mended(partial::divmod::<Fused, _>(x, y)[0]).bundle,
                    Binary::Mod => mended(partial::divmod::<Fused, _>(x, y)[1]).bundle,
                    Binary::Power => {
                        let first = partial::power::<Fused, _>(0, x, y).bundle;
                        self.unless_any((is_nan(first), Frequency::Side), first, || {
                            let second = partial::power::<Fused, _>(1, x, y).bundle;
                            let both = code.select(is_nan(first), second, first);
                            self.or_call(is_nan(both), both)
                        })
                    }
                    _ => return None,
                });
            }
            _ => return None,
        };
        Some(result.bundle)
    }

    fn wrapped(&self, dtype: DType, a: Bundle) -> Bundle {
        if dtype == DType::U8 { self.code.with(Alu::And, a, 0xff) } else { a }
    }

    fn whole_unary(&self, op: Unary, a: Bundle) -> Bundle {
        let (code, is_negative) = (self.code, self.code.is_negative(a));
        let minus = |a, b| code.pair(Alu::IntSubtract, a, b);
        let result = match op {
            Unary::Negative => minus(code.splat(0, a.is_wide), a),
            Unary::Abs => minus(code.pair(Alu::Xor, a, is_negative), is_negative),
            Unary::Sign => minus(is_negative, code.with(Alu::IntGreater, a, 0)),
            Unary::Square => code.whole_product(a, a),
            _ => code.not(a),
        };
        self.wrapped(self.dtype, result)
    }

    fn logical(&self, op: Binary, a: Bundle, b: Bundle) -> Bundle {
        let is_wide = if a.count == 1 { b.is_wide } else { a.is_wide };
        let (code, [a, b]) = (self.code, [a, b].map(|own| self.code.mask_as(own, is_wide)));
        match op {
            Binary::And | Binary::Minimum => code.pair(Alu::And, a, b),
            Binary::Or | Binary::Maximum => code.pair(Alu::Or, a, b),
            Binary::Xor | Binary::NotEqual => code.pair(Alu::Xor, a, b),
            Binary::Less => code.pair(Alu::AndNot, a, b),
            Binary::Greater => code.pair(Alu::AndNot, b, a),
            Binary::LessEqual => code.not(self.logical(Binary::Greater, a, b)),
            Binary::GreaterEqual => code.not(self.logical(Binary::Less, a, b)),
            _ => code.not(code.pair(Alu::Xor, a, b)),
        }
    }

    fn whole_binary(&self, op: Binary, a: Bundle, b: Bundle) -> Option<Bundle> {
        let (code, wrapped) = (self.code, |own| self.wrapped(self.dtype, own));
        let above = |a, b| code.pair(Alu::IntGreater, a, b);
        Some(match op {
            Binary::Add => wrapped(code.pair(Alu::IntAdd, a, b)),
            Binary::Subtract => wrapped(code.pair(Alu::IntSubtract, a, b)),
            Binary::Multiply => wrapped(code.whole_product(a, b)),
            Binary::Maximum => code.select(above(a, b), a, b),
            Binary::Minimum => code.select(above(b, a), a, b),
            Binary::And => code.pair(Alu::And, a, b),
            Binary::Or => code.pair(Alu::Or, a, b),
            Binary::Xor => code.pair(Alu::Xor, a, b),
            Binary::ShiftLeft => wrapped(code.pair(Alu::ShiftLeft, a, b)),
            Binary::ShiftRight => {
                let flip = |own| code.pair(Alu::Xor, own, code.is_negative(a));
                flip(code.pair(Alu::ShiftRight, flip(a), b))
            }
            Binary::Equal => code.pair(Alu::IntEqual, a, b),
            Binary::NotEqual => code.not(code.pair(Alu::IntEqual, a, b)),
            Binary::Less => above(b, a),
            Binary::LessEqual => code.not(above(a, b)),
            Binary::Greater => above(a, b),
            Binary::GreaterEqual => code.not(above(b, a)),
            // Under `EXACT`, the floor of the rounded quotient is that of the true one.
            Binary::FloorDivide | Binary::Mod => {
                let wide = [a, b].map(|own| self.long(own));
                let [x, y] = wide.map(|own| self.small_to_float(own));
                let quotient = (x / y).floor();
                let result =
                    if op == Binary::Mod { (-quotient).fused::<Fused>(y, x) } else { quotient };
                let result = self.short(self.dtype, self.small_to_long(result));
                let is_large =
                    || code.pair(Alu::Or, self.is_large(wide[0]), self.is_large(wide[1]));
                if a.is_wide { self.or_call(is_large(), result) } else { result }
            }
            _ => return None,
        })
    }

    /// Any integer as an `i64`, and back.
    fn long(&self, a: Bundle) -> Bundle {
        if a.is_wide { a } else { self.code.widen(Conversion::I32ToI64, a) }
    }

    fn short(&self, to: DType, a: Bundle) -> Bundle {
        let is_narrowed = a.is_wide && to != DType::I64;
        self.wrapped(to, if is_narrowed { self.code.narrow(Conversion::Pack(4), a) } else { a })
    }

    fn is_large(&self, a: Bundle) -> Bundle {
        let code = self.code;
        let rest = code.with(Alu::ShiftRight, code.with(Alu::IntAdd, a, 1 << 50), 51);
        code.with(Alu::IntGreater, rest, 0)
    }

    fn small_to_float(&self, a: Bundle) -> Traced<'_, f64> {
        let x = Traced::new(self.code, a);
        x.bits_plus(x.of(SHIFTER)) - x.of(SHIFTER)
    }

    fn small_to_long(&self, x: Traced<f64>) -> Bundle {
        (x + x.of(SHIFTER)).bits_minus(x.of(SHIFTER)).bundle
    }

    fn cast(&self, from: DType, to: DType, a: Bundle) -> Option<Bundle> {
        use DType::*;
        let code = self.code;
        let convert = |conversions: [Conversion; 2]| {
            conversions.into_iter().fold(a, |own, next| code.each(Op::Convert(next), [own]))
        };
        Some(match (from, to) {
            _ if from == to => a,
            (Bool, _) => {
                let [one, zero] = [1, 0].map(|own| constant(code, to, Number::Int(own)));
                code.select(a, one, zero)
            }
            (F16, F32) => convert([Conversion::Pack(2), Conversion::F16ToF32]),
            (F32, F16) => convert([Conversion::F32ToF16, Conversion::Unpack(2)]),
            (BF16, F32) => code.with(Alu::ShiftLeft, a, 16),
            (F32, BF16) => {
                let high = code.with(Alu::ShiftRight, a, 16);
                let half = code.with(Alu::IntAdd, code.with(Alu::And, high, 1), 0x7fff);
                let nearest = code.with(Alu::ShiftRight, code.pair(Alu::IntAdd, a, half), 16);
                code.select(
                    code.pair(Alu::Unordered, a, a),
                    code.with(Alu::Or, high, 0x40),
                    nearest,
                )
            }
            (F16 | BF16, _) => return self.cast(F32, to, self.cast(from, F32, a)?),
            (_, F16 | BF16) => return None,
            (F32 | F64, Bool) => code.with(Alu::NotEqual, a, 0),
            (_, Bool) => code.not(code.with(Alu::IntEqual, a, 0)),
            (F32, F64) => code.widen(Conversion::F32ToF64, a),
            (F64, F32) => code.narrow(Conversion::F64ToF32, a),
            (F32 | F64, _) => {
                let x = Traced::<f64>::new(code, self.cast(from, F64, a)?);
                let whole = Traced::new(code, code.each(Op::Round(Rounding::ToZero), [x.bundle]));
                let is_rare = code.not(x.abs().less(x.of(EXACT)).bundle);
                self.or_call(is_rare, self.short(to, self.small_to_long(whole)))
            }
            (U8 | I32, F32) => code.each(Op::Convert(Conversion::I32ToF32), [a]),
            (U8 | I32, F64) => self.small_to_float(self.long(a)).bundle,
            // Each half is exact as a float, and their sum rounds once.
            (I64, F64) => {
                let (x, [high, low]) =
                    (Traced::<f64>::new(code, a), [84, 52].map(|own| 2f64.powi(own)));
                let raised = high + 2f64.powi(63);
                let upper = x.shifted_right(32).xor(x.of(raised)) - x.of(raised + low);
                (upper + x.and(x.pattern(u32::MAX.into())).xor(x.of(low))).bundle
            }
            (I64, F32) => {
                let usual = self.cast(F64, F32, self.small_to_float(a).bundle)?;
                self.or_call(self.is_large(a), usual)
            }
            (_, I64) => self.long(a),
            _ => self.short(to, a),
        })
    }
}
