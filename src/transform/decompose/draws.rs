//! The engines' generator, Philox 4x32-10, as arithmetic on `i64`. It gives their numbers.

use std::f64::consts::TAU;

use super::term::{Term, Terms};
use crate::array::DType;
use crate::diagnostic::Result;
use crate::graph::{Binary, Distribution, Expr};

const LOW: i64 = u32::MAX as i64;
/// What ends the counter from which a loop's step gets its key.
const FOLDING: i64 = -1;

/// The top bits of each element, as a number that is not negative.
fn top(x: Term<'_>, bits: i64) -> Term<'_> {
    x.binary(Binary::ShiftRight, 64 - bits) & (i64::MAX >> (63 - bits))
}

/// The two halves of each block. A word is the low half of an element, whose other half is dropped
/// only when it is read.
fn philox<'a>(key: Term<'a>, counter: Term<'a>, site: i64) -> [Term<'a>; 2] {
    let high = |x: Term<'a>| x.binary(Binary::ShiftRight, 32);
    let xor = |x: Term<'a>, y: Term<'a>| x.binary(Binary::Xor, y);
    let [mut a, mut b, mut c, mut d] =
        [counter, high(counter), key.number(site), key.number(site >> 32)];
    let keys = [key, high(key)];
    for round in 0..10_i64 {
        let (left, right) = ((a & LOW) * 0xD251_1F53_i64, (c & LOW) * 0xCD9E_8D57_i64);
        a = xor(xor(high(right), b), keys[0] + round * 0x9E37_79B9);
        c = xor(xor(high(left), d), keys[1] + round * 0xBB67_AE85);
        (b, d) = (right, left);
    }
    [(a, b), (c, d)].map(|(low, high)| (low & LOW) | high.binary(Binary::ShiftLeft, 32))
}

/// The key of the evaluation that follows so many others that drew.
pub fn evaluation_key<'a>(seed: Term<'a>, evaluations: Term<'a>) -> Term<'a> {
    philox(seed, evaluations, 0)[0]
}

pub fn step_key<'a>(key: Term<'a>, step: Term<'a>) -> Term<'a> {
    philox(key, step, FOLDING)[0]
}

/// There is one key, or one for each lane. `None` unless the lengths are known. Each element makes
/// its whole block, so that a runtime can cut the array anywhere.
pub fn draw(
    b: &Terms,
    (distribution, dtype, site): (Distribution, DType, u32),
    operands: &[Expr],
) -> Option<Result<Expr>> {
    let (keys, sizes) = operands.split_first()?;
    let length = |size: &Expr| usize::try_from(size.fact().int?).ok();
    let (shape, lanes) = (sizes.iter().map(length).collect::<Option<Vec<_>>>()?, keys.ty().rank());
    let count = b.int(shape[lanes..].iter().product::<usize>() as i64);
    let position = b.attempt(b.iota(&count)).then(|all| b.reshape(all, &sizes[lanes..]));
    let ones = vec![b.int(1); if lanes > 0 { shape.len() - lanes } else { 0 }];
    let key = b.term(keys).then(|keys| b.reshape(keys, &[&sizes[..lanes], &ones].concat()));
    let [first, second] = philox(key, position.binary(Binary::ShiftRight, 1), site.into());
    let (is_second, wide) = ((position & 1).eq(1), dtype.promote(DType::F32));
    let fraction = |bits, digits: i64, dtype| top(bits, digits).cast(dtype) / (1_i64 << digits);
    let own = first.unless(is_second, second);
    let drawn = match (distribution, dtype) {
        (Distribution::Bits, _) => top(own, 63),
        (Distribution::Uniform, DType::BF16) => fraction(own, 8, wide),
        (Distribution::Uniform, DType::F16) => fraction(own, 11, wide),
        (Distribution::Uniform, DType::F32) => fraction(own, 24, wide),
        (Distribution::Uniform, _) => fraction(own, 53, wide),
        (Distribution::Normal, _) => {
            let radius = (-2.0 * (1.0 - fraction(first, 53, DType::F64)).log()).sqrt();
            let angle = TAU * fraction(second, 53, DType::F64);
            radius * angle.cos().unless(is_second, angle.sin())
        }
    };
    Some(drawn.cast(dtype).expr())
}
