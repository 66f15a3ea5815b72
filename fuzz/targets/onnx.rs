//! ONNX files.

#![no_main]

tallow_fuzz::binary_model_target!("model.onnx", "operators/onnx");
