//! The Rust type behind each dtype, and conversion between them.

use half::{bf16, f16};

use super::DType;

/// One element of any dtype, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
}

impl Number {
    pub fn to<T: Element>(self) -> T {
        T::from_number(self)
    }
}

/// `from_number(x.number())` is the one meaning of a cast. Integers wrap. A float goes to an
/// integer by truncating to `i64` (saturating, NaN to 0) and then wrapping. Floats round once.
pub trait Element: Copy + PartialOrd + Default + Send + Sync + 'static {
    // These are no part of the public API, whose `Element` has this as its supertrait.
    #[doc(hidden)]
    const DTYPE: DType;
    #[doc(hidden)]
    fn number(self) -> Number;
    #[doc(hidden)]
    fn from_number(number: Number) -> Self;
}

macro_rules! element {
    ($type:ty, $dtype:ident, $kind:ident($widen:expr), $int:expr, $float:expr) => {
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn number(self) -> Number {
                Number::$kind($widen(self))
            }

            #[inline(always)]
            fn from_number(number: Number) -> Self {
                match number {
                    Number::Bool(x) => $int(i64::from(x)),
                    Number::Int(x) => $int(x),
                    Number::Float(x) => $float(x),
                }
            }
        }
    };
}

element!(bool, Bool, Bool(|x| x), |x| x != 0, |x| x != 0.0);
element!(u8, U8, Int(i64::from), |x| x as u8, |x| x as i64 as u8);
element!(i32, I32, Int(i64::from), |x| x as i32, |x| x as i64 as i32);
element!(i64, I64, Int(|x| x), |x| x, |x| x as i64);
element!(
    f16,
    F16,
    Float(|x: f16| f64::from(x.to_f32())),
    |x| f16::from_f32(to_odd(x as f64)),
    |x| f16::from_f32(to_odd(x))
);
element!(
    bf16,
    BF16,
    Float(|x: bf16| f64::from(x.to_f32())),
    |x| bf16::from_f32(to_odd(x as f64)),
    |x| bf16::from_f32(to_odd(x))
);
element!(f32, F32, Float(f64::from), |x| x as f32, |x| x as f32);
element!(f64, F64, Float(|x| x), |x| x as f64, |x| x);

/// Narrows by rounding to odd, after which a second rounding to a half type is as good as one.
#[inline(always)]
fn to_odd(x: f64) -> f32 {
    let near = x as f32;
    if f64::from(near) == x || !near.is_finite() || near.to_bits() & 1 == 1 {
        return near;
    }
    let bits = near.to_bits();
    f32::from_bits(if f64::from(near).abs() > x.abs() { bits - 1 } else { bits + 1 })
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::array::DType::Bool => {
                type $T = bool;
                $body
            }
            $crate::array::DType::U8 => {
                type $T = u8;
                $body
            }
            $crate::array::DType::I32 => {
                type $T = i32;
                $body
            }
            $crate::array::DType::I64 => {
                type $T = i64;
                $body
            }
            $crate::array::DType::F16 => {
                type $T = half::f16;
                $body
            }
            $crate::array::DType::BF16 => {
                type $T = half::bf16;
                $body
            }
            $crate::array::DType::F32 => {
                type $T = f32;
                $body
            }
            $crate::array::DType::F64 => {
                type $T = f64;
                $body
            }
        }
    };
}

pub(crate) use with_element;
