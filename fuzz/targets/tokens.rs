//! Mutates text by whole tokens and lines, since most changes of single bytes end in the parser.

use std::ops::Range;

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzzer_mutate};

/// Tokens that the corpus has few of.
const RARE: &[u8] = b"0 1 2 3 63 64 65 255 65536 2147483648 4294967296 9223372036854775807 \
    18446744073709551616 1e308 0.5 1j None True - * ** // % @ << >> & | ^ < == !=";

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let donor = match seed % 8 {
        0 => return fuzzer_mutate(data, size, most),
        1..4 => RARE,
        _ => &data[..size],
    };
    write(&graft(&data[..size], donor, seed / 8), &mut data[..most])
});

fuzz_crossover!(|host: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    write(&graft(host, donor, seed), out)
});

fn write(text: &[u8], out: &mut [u8]) -> usize {
    let size = text.len().min(out.len());
    out[..size].copy_from_slice(&text[..size]);
    size
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Name,
    Number,
    Operator,
    /// With its brackets.
    Group(u8),
    /// Without its indentation. One that opens a block stands only for another.
    Line {
        opens: bool,
    },
}

/// `host` with one piece replaced by one of the same kind from `donor`.
fn graft(host: &[u8], donor: &[u8], seed: u32) -> Vec<u8> {
    let (own, others) = (pieces(host), pieces(donor));
    let [first, second] = [seed, seed.wrapping_mul(0x9E37_79B9) >> 8].map(|bits| bits as usize);
    let grafted = (0..own.len()).find_map(|skipped| {
        let (kind, place) = &own[(first + skipped) % own.len()];
        let alike = Vec::from_iter(others.iter().filter(|other| other.0 == *kind));
        let new = alike[second.checked_rem(alike.len())?].1.clone();
        Some([&host[..place.start], &donor[new], &host[place.end..]].concat())
    });
    grafted.unwrap_or_else(|| host.to_vec())
}

/// The pieces of the text before the first zero byte.
fn pieces(text: &[u8]) -> Vec<(Kind, Range<usize>)> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_operator = |byte: &u8| b"+-*/%@<>&|^!=".contains(byte);
    let joins = |a: &u8, b: &u8| (is_word(a) && is_word(b)) || (is_operator(a) && is_operator(b));
    let (mut found, mut open, mut line, mut at) = (Vec::new(), Vec::new(), None, 0);
    for token in text.chunk_by(joins).take_while(|token| token[0] != 0) {
        let end = at + token.len();
        if !token[0].is_ascii_whitespace() {
            line.get_or_insert(at);
        }
        found.extend(match token[0] {
            b'0'..=b'9' => Some((Kind::Number, at..end)),
            b'(' | b'[' => {
                open.push(at);
                None
            }
            b')' | b']' => open.pop().map(|start| (Kind::Group(token[0]), start..end)),
            b'\n' => {
                line.take().map(|start| (Kind::Line { opens: text[at - 1] == b':' }, start..at))
            }
            byte if is_word(&byte) => Some((Kind::Name, at..end)),
            // An operator stands between spaces; a tag's brackets do not.
            byte if is_operator(&byte) && text[..at].ends_with(b" ") => (token != b"="
                && text[end..].starts_with(b" "))
            .then_some((Kind::Operator, at..end)),
            _ => None,
        });
        at = end;
    }
    found
}
