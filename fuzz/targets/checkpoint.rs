//! Checkpoints. An input is a manifest, a zero byte and the elements, to which this adds the frame
//! and its checksums. An input that starts as a checkpoint does is tried as it is.

#![no_main]

use tallow::Engine;
use tallow_fuzz::Rig;

const MAGIC_AND_VERSION: &[u8] = b"\x89TALLOW\n\x01\0\0\0";

/// The seeds name their things `f`, `y` and `v`.
const USES: &str = "
def sample(x) = ones([2 if fails(lambda: int(n)) else int(n) for n in x.shape], x.dtype)
def bound(e) = e given (inputs(e) = [sample(x) for x in inputs(e)])
def try_out() {
  for use in [lambda: str(v), lambda: json(v), lambda: str(f(*[sample(x) for x in inputs(f)])), lambda: source(f),
              lambda: dump(y), lambda: value(bound(y)), lambda: value(bound(grad(sum(y), variables(y)))),
              lambda: save('a.onnx', f), lambda: save('a.pb', f), lambda: watch(f, *[sample(x) for x in inputs(f)]),
              lambda: f given (variables(f)[0] = variables(y)[0])] { fails(use) }
}";

fn sealed(input: &[u8]) -> Vec<u8> {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let (manifest, elements) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let head = [MAGIC_AND_VERSION, &(manifest.len() as u64).to_le_bytes(), manifest].concat();
    let sum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    [&head[..], &sum(&head), elements, &sum(elements)].concat()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file =
        if input.starts_with(&MAGIC_AND_VERSION[..1]) { input.to_vec() } else { sealed(input) };
    Rig::with(input, &[(Engine::Fused, USES), (Engine::Candle, USES)], |rig| {
        std::fs::write("session.ckpt", file).unwrap();
        let _ = rig.run(input.len() % 2, "f = y = v = None; restore('session.ckpt'); try_out()");
    });
});

tallow_fuzz::text_mutator!(None, include_str!("../dictionaries/checkpoint"));
