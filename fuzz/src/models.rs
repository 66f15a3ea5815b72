//! Loading a model, and then using what came of it.

use tallow::Engine;

use crate::Rig;

const SETUP: &str = "
def sample(x) = ones([2 if fails(lambda: int(n)) else int(n) for n in x.shape], x.dtype)
def try_out(f) { fails(lambda: str(f(*[sample(x) for x in inputs(f)]))); dump(f) }";

pub fn load(name: &str, file: &[u8]) {
    Rig::with(file, &[(Engine::Fused, SETUP), (Engine::Candle, SETUP)], |rig| {
        std::fs::write(name, file).unwrap();
        let _ = rig.run(file.len() % 2, &format!("try_out(load('{name}'));"));
    });
}

/// Defines a target for a binary format, whose operators are in this folder of the prelude.
#[macro_export]
macro_rules! binary_model_target {
    ($name:literal, $operators:literal) => {
        static WORDS: std::sync::LazyLock<Vec<Vec<u8>>> =
            std::sync::LazyLock::new(|| $crate::words::vocabulary(Some($operators), ""));

        libfuzzer_sys::fuzz_target!(|file: &[u8]| $crate::models::load($name, file));

        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::words::mutate(data, size, most, seed, |file, rng| {
                $crate::wire::changed(file, file, &WORDS, rng)
            })
        });

        libfuzzer_sys::fuzz_crossover!(|file: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
            let mixed = $crate::wire::changed(
                file,
                donor,
                &WORDS,
                &mut fastrand::Rng::with_seed(seed.into()),
            );
            let mixed = mixed.filter(|mixed| mixed.len() <= out.len()).unwrap_or_default();
            out[..mixed.len()].copy_from_slice(&mixed);
            mixed.len()
        });
    };
}
