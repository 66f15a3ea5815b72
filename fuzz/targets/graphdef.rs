//! Binary GraphDefs.

#![no_main]

tallow_fuzz::binary_model_target!("model.pb", "operators/tensorflow");
