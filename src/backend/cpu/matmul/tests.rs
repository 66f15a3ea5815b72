use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fastrand::Rng;

use super::*;
use crate::array::{DType, Element, Number};
use crate::backend::cpu::threads::Threads;
use crate::backend::simd::Isa;

/// A batch of matrices in a buffer that is just large enough.
struct Operand<T> {
    buffer: Vec<T>,
    origin: isize,
    /// For the batch, the rows and the columns.
    strides: [isize; 3],
}

impl<T: Element> Operand<T> {
    /// Row-major or column-major, and now and then padded, stepped, reversed or broadcast.
    fn random(rng: &mut Rng, shape: [usize; 3], mut draw: impl FnMut(&mut Rng) -> Number) -> Self {
        let (mut strides, mut len, mut origin) = ([0; 3], 1, 0);
        for axis in if rng.bool() { [2, 1, 0] } else { [1, 2, 0] } {
            let padded = len + rng.isize(1..200) * isize::from(len > 1 && shape[axis] < 1000);
            strides[axis] = [len, len, len, len, len, padded, 2 * len, -len, 0][rng.usize(0..9)];
            let reach = strides[axis] * (shape[axis].max(1) as isize - 1);
            (len, origin) = (len + reach.abs(), origin - reach.min(0));
        }
        Self { buffer: (0..len).map(|_| draw(rng).to()).collect(), origin, strides }
    }

    fn get(&self, [item, row, column]: [usize; 3]) -> i64 {
        let [items, rows, columns] = self.strides;
        let offset = item as isize * items + row as isize * rows + column as isize * columns;
        self.buffer[(self.origin + offset) as usize].number().to()
    }

    fn matrix(&self) -> Matrix {
        let data = self.buffer.as_ptr().wrapping_offset(self.origin).cast();
        Matrix::new(data, self.strides[1], self.strides[2])
    }
}

fn product<T: Element>(
    multiplier: &Multiplier,
    threads: &Threads,
    shape: [usize; 4],
    a: &Operand<T>,
    b: &Operand<T>,
) -> Vec<T> {
    varied_product(multiplier, threads, shape, [a, b], Variant::Plain)
}

/// Other ways to ask for the same product.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    Plain,
    Packed,
    Tables,
    /// The operands are `f32`s that a `bf16` holds.
    Halves,
}

fn varied_product<T: Element>(
    multiplier: &Multiplier,
    threads: &Threads,
    [items, m, n, k]: [usize; 4],
    [a, b]: [&Operand<T>; 2],
    variant: Variant,
) -> Vec<T> {
    let batch: Vec<_> = (0..items as isize).map(|i| [i * a.strides[0], i * b.strides[0]]).collect();
    let (len, guard) = (items * m * n, Number::Int(77).to::<T>());
    let mut out = vec![guard; len + 64];
    let table = |length: usize, stride| Vec::from_iter((0..length as isize).map(|i| i * stride));
    let tables;
    let narrow = |x: &T| (x.number().to::<f32>().to_bits() >> 16) as u16;
    let halves = [a, b].map(|own| Vec::from_iter(own.buffer.iter().map(narrow)));
    let mut packed = Vec::<u64>::new();
    let mut order = Order {
        dtype: T::DTYPE,
        lengths: [m, n, k],
        a: a.matrix(),
        b: b.matrix(),
        tables: None,
        b_table: None,
        packed: None,
        batch: &batch,
        finish: Finish::default(),
        mask: None,
        is_backward: (m + n + k) % 2 == 1,
        out: out.as_mut_ptr().cast(),
    };
    if variant == Variant::Tables && n > 1 {
        tables = [table(m, a.strides[1]), table(k, a.strides[2]), table(k, b.strides[1])];
        (order.a.row_stride, order.a.column_stride, order.b.row_stride) = (0, 0, 0);
        order.tables = Some([&tables[0][..], &tables[1][..]]);
        order.b_table = Some(&tables[2][..]);
    }
    let sides = [(&mut order.a, a, [m, k]), (&mut order.b, b, [k, n])];
    for ((matrix, own, lengths), half) in sides.into_iter().zip(&halves) {
        if variant == Variant::Halves && (0..2).any(|i| lengths[i] > 1 && own.strides[1 + i] == 1) {
            matrix.data = half.as_ptr().wrapping_offset(own.origin).cast();
            matrix.widen = Some((DType::BF16, Isa::detect().cast(DType::BF16, DType::F32)));
        }
    }
    if variant != Variant::Plain
        && let Some((bytes, form)) = multiplier.packing(&order)
    {
        packed.resize(bytes / 8, 0);
        let out = packed.as_mut_ptr().cast();
        // SAFETY: `b` was made for this shape, and `out` has the packing's bytes.
        unsafe { multiplier.pack(threads, &Order { out, ..order }, form) };
        order.packed = Some(out);
    }
    // SAFETY: the operands were made for this shape, and `out` is long enough.
    unsafe { multiplier.multiply(threads, &order) };
    assert!(out.drain(len..).all(|x| x == guard), "wrote past the result");
    out
}

fn pool(count: usize) -> Threads {
    Threads::new(count, Arc::default())
}

/// A batch size, `m`, `n` and `k`, around each size at which the method changes.
fn shape(rng: &mut Rng) -> [usize; 4] {
    loop {
        let mut length = |most: usize| match rng.u8(0..10) {
            0..=1 => 1,
            2..=4 => rng.usize(0..14),
            5..=7 => rng.usize(14..140),
            8 => rng.usize(250..600),
            _ => rng.usize(600..most),
        };
        let (m, n, k) = (length(2000), length(5000), length(50_000));
        let items = [1, 1, 1, 0, 2, 5, 40][rng.usize(0..7)];
        if [items, m, n, k].iter().map(|&length| length.max(1)).product::<usize>() < 1_000_000 {
            return [items, m, n, k];
        }
    }
}

/// The operands are integers of at most `largest`, so that the order of a sum does not matter.
fn check_exactly<T: Element>(isa: Isa, cases: u64, largest: i64) {
    let (multiplier, pools) = (Multiplier::new(isa), [pool(1), pool(3)]);
    let draw = |rng: &mut Rng| Number::Int(rng.i64(-largest..=largest));
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let shape @ [items, m, n, k] = shape(rng);
        let a = Operand::<T>::random(rng, [items, m, k], draw);
        let b = Operand::<T>::random(rng, [items, k, n], draw);
        let got = product(&multiplier, &pools[rng.usize(0..2)], shape, &a, &b);
        for (index, got) in got.into_iter().enumerate() {
            let (item, i, j) = (index / (m * n), index / n % m, index % n);
            let terms = (0..k).map(|p| a.get([item, i, p]).wrapping_mul(b.get([item, p, j])));
            let expected: T = Number::Int(terms.fold(0, i64::wrapping_add)).to();
            assert_eq!(got.number(), expected.number(), "{isa:?} {}, seed {seed}", T::DTYPE);
        }
    }
}

#[test]
fn float_products_are_right_for_any_shape_and_strides() {
    for isa in Isa::available() {
        check_exactly::<f32>(isa, 1000, 4);
        check_exactly::<f64>(isa, 1000, 1000);
    }
}

#[test]
fn packings_tables_and_half_floats_change_no_result() {
    fn check<T: Element>(
        multiplier: &Multiplier,
        pools: &[Threads; 2],
        seed: u64,
        variant: Variant,
    ) {
        let (rng, draw) = (&mut Rng::with_seed(seed), |rng: &mut Rng| Number::Int(rng.i64(-4..=4)));
        let shape @ [items, m, n, k] = shape(rng);
        let a = Operand::<T>::random(rng, [items, m, k], draw);
        let b = Operand::<T>::random(rng, [items, k, n], draw);
        let got = varied_product(multiplier, &pools[rng.usize(0..2)], shape, [&a, &b], variant);
        assert!(got == product(multiplier, &pools[0], shape, &a, &b), "{variant:?}, seed {seed}");
    }
    let pools = [pool(1), pool(3)];
    for multiplier in Isa::available().map(Multiplier::new) {
        for seed in 0..200 {
            check::<f32>(&multiplier, &pools, seed, Variant::Halves);
            for variant in [Variant::Packed, Variant::Tables] {
                check::<f32>(&multiplier, &pools, seed, variant);
                check::<f64>(&multiplier, &pools, seed, variant);
            }
        }
    }
}

#[test]
fn half_floats_round_as_their_wide_values_do_even_where_sums_are_subnormal() {
    let (multiplier, threads) = (Multiplier::new(Isa::detect()), pool(2));
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let scale = [1.0, 2f64.powi(-50), 2f64.powi(-70)][seed as usize % 3];
        let draw = |rng: &mut Rng| {
            Number::Float(rng.i64(-255..=255) as f64 * 2f64.powi(rng.i32(-6..0)) * scale)
        };
        let shape @ [_, m, n, k] = [1, rng.usize(13..60), rng.usize(70..300), rng.usize(200..600)];
        let [a, b] = [[1, m, k], [1, k, n]].map(|own| Operand::<f32>::random(rng, own, draw));
        let got = varied_product(&multiplier, &threads, shape, [&a, &b], Variant::Halves);
        assert!(got == product(&multiplier, &threads, shape, &a, &b), "seed {seed}");
    }
}

#[test]
fn integer_products_wrap() {
    check_exactly::<u8>(Isa::detect(), 300, i64::MAX);
    check_exactly::<i32>(Isa::detect(), 300, i64::MAX);
    check_exactly::<i64>(Isa::detect(), 300, i64::MAX);
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let (multiplier, pools) = (Multiplier::new(Isa::detect()), [1, 2, 7].map(pool));
    let draw = |rng: &mut Rng| Number::Float(rng.f64() - 0.5);
    let rng = &mut Rng::with_seed(3);
    let large = [[1, 200, 600, 300], [1, 1, 1, 900_000], [1, 7, 9, 70_000], [1, 1001, 1, 700]];
    for case in 0..300 {
        let shape @ [items, m, n, k] = if case < 24 { large[case % 4] } else { shape(rng) };
        let a = Operand::<f32>::random(rng, [items, m, k], draw);
        let b = Operand::<f32>::random(rng, [items, k, n], draw);
        let [one, two, seven] =
            pools.each_ref().map(|pool| product(&multiplier, pool, shape, &a, &b));
        assert!(one == two && one == seven, "{shape:?}");
    }
}

#[test]
fn a_long_dot_product_stays_accurate() {
    let k = 5_000_000;
    for isa in Isa::available() {
        for stride in [0, 1] {
            let x = Operand { buffer: vec![0.1f32; k], origin: 0, strides: [stride; 3] };
            let got = product(&Multiplier::new(isa), &pool(2), [1, 1, 1, k], &x, &x)[0];
            assert!((got / 50_000.0 - 1.0).abs() < 1e-5, "{isa:?} gave {got}");
        }
    }
}

#[test]
fn an_interrupted_product_stops_writing() {
    let threads = Threads::new(2, Arc::new(AtomicBool::new(true)));
    let ones = Operand { buffer: vec![1], origin: 0, strides: [0; 3] };
    let got = product(&Multiplier::new(Isa::detect()), &threads, [1, 2, 2, 1 << 40], &ones, &ones);
    assert_eq!(got, [77; 4]);
}
