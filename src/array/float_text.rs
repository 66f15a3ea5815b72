//! Floats as text, in the fewest digits that tell them from their neighbours.

use half::{bf16, f16};

use super::{DType, Element, Number};

/// Python's `repr` of an `f64`, and NumPy's `str` of a narrower float.
pub fn float_text(x: f64, dtype: DType) -> String {
    if x.is_nan() {
        return "nan".into();
    }
    let sign = if x.is_sign_negative() { "-" } else { "" };
    if x.is_infinite() {
        return format!("{sign}inf");
    }
    let decimal = Decimal::shortest(x, dtype);
    if x == 0.0 || (1e-4..positional_limit(dtype)).contains(&x.abs()) {
        let (whole, fraction) = decimal.positional();
        format!("{sign}{whole}.{fraction:0<1}")
    } else {
        let (first, rest) = decimal.digits.split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        format!("{sign}{first}{point}{rest}e{:+03}", decimal.exponent)
    }
}

/// The magnitude from which a float is written with an exponent.
pub(super) fn positional_limit(dtype: DType) -> f64 {
    match dtype {
        DType::F16 | DType::BF16 => 1e3,
        DType::F32 => 1e6,
        _ => 1e16,
    }
}

/// The float of this dtype that is nearest to `x`.
pub fn nearest(x: f64, dtype: DType) -> f64 {
    let number = Number::Float(x);
    match dtype {
        DType::F16 => number.to::<f16>().number().to(),
        DType::BF16 => number.to::<bf16>().number().to(),
        DType::F32 => f64::from(x as f32),
        _ => x,
    }
}

/// The magnitude of a finite float.
pub(super) struct Decimal {
    /// At least one, and no trailing zero after the first.
    pub digits: String,
    /// The power of ten of the first digit.
    pub exponent: i32,
}

impl Decimal {
    /// Of the shortest decimals that read back as `x`, the nearest.
    pub fn shortest(x: f64, dtype: DType) -> Self {
        let x = x.abs();
        let known = Self::parse(&match dtype {
            DType::F64 => format!("{x:e}"),
            _ => format!("{:e}", x as f32),
        });
        // Rust knows the length for `f32` and `f64`, but breaks ties upward, not to even.
        let least = if dtype.is_half() { 1 } else { known.digits.len() };
        for count in least..=known.digits.len() {
            let near = Self::rounded(x, count);
            // Above a power of two the gap is wider, so the farther decimal may be the one to fit.
            let above = near.next(count);
            if let Some(found) = [near, above].into_iter().find(|each| each.reads_as(x, dtype)) {
                return found;
            }
        }
        known
    }

    /// `x` rounded to `count` significant digits, at least one.
    pub fn rounded(x: f64, count: usize) -> Self {
        Self::parse(&format!("{:.*e}", count - 1, x.abs()))
    }

    /// The digits before the point, at least one, and those after it.
    pub fn positional(&self) -> (String, String) {
        let Ok(last) = usize::try_from(self.exponent) else {
            let zeros = "0".repeat(self.exponent.unsigned_abs() as usize - 1);
            return ("0".into(), zeros + &self.digits);
        };
        let (whole, fraction) = self.digits.split_at(self.digits.len().min(last + 1));
        (format!("{whole:0<0$}", last + 1), fraction.into())
    }

    fn new(digits: &str, exponent: i32) -> Self {
        Self { digits: format!("{:0<1}", digits.trim_end_matches('0')), exponent }
    }

    /// Reads Rust's `{:e}` form.
    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        Self::new(&mantissa.replace('.', ""), exponent.parse().unwrap_or(0))
    }

    /// The next larger decimal of `count` digits.
    fn next(&self, count: usize) -> Self {
        let whole: u64 = format!("{:0<count$}", self.digits).parse().unwrap_or(0);
        let digits = (whole + 1).to_string();
        Self::new(&digits, self.exponent + i32::from(digits.len() > count))
    }

    fn reads_as(&self, x: f64, dtype: DType) -> bool {
        let text = format!("0.{}e{}", self.digits, self.exponent + 1);
        match dtype {
            // Through `f64` this would round twice, which nine digits are enough to notice.
            DType::F32 => text.parse() == Ok(x as f32),
            _ => text.parse().is_ok_and(|read| nearest(read, dtype) == x),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_f64_reads_as_in_python() {
        for (x, text) in [
            (0.0, "0.0"),
            (-0.0, "-0.0"),
            (0.1 + 0.2, "0.30000000000000004"),
            (1e-4, "0.0001"),
            (-1.5e-5, "-1.5e-05"),
            (1e15, "1000000000000000.0"),
            (1e16, "1e+16"),
            (1e23, "1e+23"),
            (5e-324, "5e-324"),
            (f64::MAX, "1.7976931348623157e+308"),
            (2f64.powi(49) + 0.25, "562949953421312.2"),
            (f64::NEG_INFINITY, "-inf"),
            (-f64::NAN, "nan"),
        ] {
            assert_eq!(float_text(x, DType::F64), text);
        }
    }

    #[test]
    fn a_narrow_float_has_only_the_digits_of_its_dtype() {
        for (x, dtype, text) in [
            (0.1, DType::F32, "0.1"),
            (1.0 / 3.0, DType::F32, "0.33333334"),
            (1e-4, DType::F32, "1e-04"),
            (999_999.0, DType::F32, "999999.0"),
            (1e6, DType::F32, "1e+06"),
            (1.0 / 3.0, DType::F16, "0.3333"),
            (0.015625, DType::F16, "0.01563"),
            (65504.0, DType::F16, "6.55e+04"),
            (6e-8, DType::F16, "6e-08"),
            (1.0 / 3.0, DType::BF16, "0.334"),
            (256.0, DType::BF16, "256.0"),
        ] {
            assert_eq!(float_text(nearest(x, dtype), dtype), text);
        }
    }

    #[test]
    fn every_half_float_reads_back() {
        for bits in 0..0x7c00 {
            let halves = [
                (f16::from_bits(bits).to_f64(), DType::F16),
                (bf16::from_bits(bits).to_f64(), DType::BF16),
            ];
            for (x, dtype) in halves {
                assert_eq!(nearest(float_text(x, dtype).parse().unwrap(), dtype), x);
            }
        }
    }
}
