//! The bytes of an `.onnx` file.
#![no_main]

mod model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| model::compile(bytes, None));
