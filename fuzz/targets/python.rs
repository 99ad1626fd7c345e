//! A module that defines `kernel`. Its first line is `#` and a letter for each argument's type.
#![no_main]

mod tokens;

use looplift::{Array, Call, Element, Kernel, Ragged, Stage};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = compile(&String::from_utf8_lossy(bytes)).map_err(|error| error.to_string());
});

/// Takes the kernel as far as Cranelift IR. It is not run, because it may loop for ever.
fn compile(source: &str) -> looplift::Result<String> {
    let kernel = Kernel::from_source(source, "kernel")?;
    let letters = source.bytes().skip(1).take_while(u8::is_ascii_lowercase).take(16);
    // `a` to `l` are arrays: a vector, a matrix and a cube of each of these.
    let elements = [Element::F64, Element::I64, Element::F32, Element::U8];
    let mut operands: Vec<_> = letters
        .map(|letter| {
            let code = usize::from(letter - b'a');
            let array = Array::zeros(elements[code / 3 % 4], &[70, 3, 2][..=code % 3]);
            (letter, array, Ragged::from_rows([vec![1.0, 2.0], vec![], vec![3.0]]))
        })
        .collect();
    let mut call = Call::default();
    for (letter, array, rows) in &mut operands {
        call = match letter {
            b'a'..=b'l' => call.argument(array),
            b'r' => call.argument(rows),
            b'x' => call.argument(0.5),
            b'y' => call.argument(true),
            b'z' => call.argument(None::<i64>),
            _ => call.argument(3),
        }?;
    }
    kernel.dump(call, Stage::Clif, None)
}
