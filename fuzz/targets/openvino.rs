//! The text of an `.xml` file, a zero byte, and the bytes of the `.bin` file.
#![no_main]

mod model;
mod tokens;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    model::compile(parts.next().unwrap_or_default(), parts.next());
});
