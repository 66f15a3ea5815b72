//! GraphDefs as text.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| tallow_fuzz::models::load("model.pbtxt", file));

tallow_fuzz::text_mutator!(
    Some("operators/tensorflow"),
    include_str!("../dictionaries/graphdef_text")
);
