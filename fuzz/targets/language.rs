//! Any text, as it is typed and then as it is run.

#![no_main]

use tallow::Engine;
use tallow_fuzz::Rig;

const SETUP: &str = "input x: f64[n, 2]; shared w = [1.0, 2.0]; y = x @ w; fn f(x) = y";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    Rig::with(input, &[(Engine::Fused, SETUP)], |rig| {
        rig.watched(0, |session| session.read_as_typed(&text));
        let _ = rig.run(0, &text);
    });
});

tallow_fuzz::text_mutator!(Some(""), include_str!("../dictionaries/language"));
