use std::collections::BTreeSet;

use looplift_graph::verify;

use super::*;
use crate::ops::{Element, Tensor};

/// How many calls of each function are tried.
const ROUNDS: u64 = 30;

#[test]
fn the_manual_lists_exactly_the_supported_names() {
    let mut listed = BTreeSet::new();
    for row in include_str!("../../../docs/numpy.md").lines() {
        let ["", _, prefix, names, ""] = row.split('|').collect::<Vec<_>>()[..] else {
            continue;
        };
        let module = match prefix.trim().trim_matches('`') {
            "np." => "numpy.",
            "x." => ".",
            "" => "builtins.",
            other => other,
        };
        listed.extend(names.split('`').skip(1).step_by(2).map(|name| format!("{module}{name}")));
    }
    let of_ufunc = |name: &&str| name.rsplit_once('.').is_some_and(|split| is_function(split.0));
    let is_public = |name: &&str| !of_ufunc(name) && !name.starts_with("prelude.");
    let functions = FUNCTIONS.keys().map(String::as_str).filter(is_public);
    let sources = [
        include_str!("algebra.py"),
        include_str!("arrays.py"),
        include_str!("fourier.py"),
        include_str!("samples.py"),
    ];
    let defined =
        |line: &str| Some(line.strip_prefix("def numpy")?.split('(').next()?.replace("__", "."));
    let in_python = sources
        .into_iter()
        .flat_map(str::lines)
        .filter_map(defined)
        .map(|name| format!("numpy{name}"));
    let constants = attributes::FLOATS.map(|row| row.0).into_iter().chain(attributes::OBJECTS);
    let names = functions
        .chain(constants)
        .chain(["numpy.newaxis", "numpy.True_", "numpy.False_"])
        .map(String::from)
        .chain(in_python);
    let supported = names.chain(attributes::OF_ARRAYS.map(|row| format!(".{}", row.0))).collect();
    assert_eq!(listed.symmetric_difference(&supported).collect::<Vec<_>>(), [""; 0]);
}

/// Draws operands of every sort, sensible or not.
struct Junk<'b> {
    b: &'b Builder,
    state: u64,
}

impl Junk<'_> {
    fn below(&mut self, count: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % count
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn tensor(&mut self, element: Element, rank: usize) -> Tensor {
        let b = self.b;
        let ty = Tensor::storage(element, rank);
        let mut shape: Vec<_> =
            (0..rank).map(|_| self.pick(&[None, None, Some(0), Some(1), Some(2)])).collect();
        shape.resize(ty.rank.into(), Some(2));
        let shape: Vec<_> = shape.into_iter().map(|extent| extent.map(|n| b.int(n))).collect();
        Tensor { value: b.shaped_parameter("x", ty, &shape), element }
    }

    fn array(&mut self) -> Tensor {
        let any = self.pick(&Element::ALL);
        let (element, rank) =
            (self.pick(&[Element::F64, Element::I64, any, any]), self.pick(&[0, 1, 1, 2, 2, 3]));
        self.tensor(element, rank)
    }

    fn operand(&mut self, depth: usize) -> Operand {
        let b = self.b;
        match self.below(if depth > 1 { 16 } else { 20 }) {
            0..=7 => Operand::Array(self.array()),
            8..=10 => Operand::number(
                b,
                b.int(self.pick(&[0, 0, 1, 1, 2, -1, -3, 40, i64::MIN, i64::MAX])),
            ),
            11 | 12 => {
                let element = self.pick(&[
                    Element::Bool,
                    Element::I64,
                    Element::I64,
                    Element::F64,
                    Element::C128,
                ]);
                Operand::Number(self.tensor(element, 0))
            }
            13 => self.pick(&[Operand::None, Operand::None, Operand::Ellipsis]),
            14 => {
                Operand::Str(self.pick(&["", "same", "ij,j", "i...->", "edge", "F", "f4"]).into())
            }
            15 => Operand::DType(self.pick(&Element::ALL)),
            16 => Operand::Slice(Box::new([(); 3].map(|()| self.operand(2)))),
            _ => Operand::Tuple((0..self.below(4)).map(|_| self.operand(depth + 1)).collect()),
        }
    }
}

fn values(outcome: &Outcome) -> Vec<looplift_graph::Value> {
    match outcome {
        Outcome::New(operand) => operand.as_tensor().map(|x| x.value).into_iter().collect(),
        Outcome::Alias(x, _)
        | Outcome::ReadOnly(x)
        | Outcome::Changed(x)
        | Outcome::Stored { items: x, .. } => {
            vec![x.value]
        }
        Outcome::Tuple(parts) => parts.iter().flat_map(values).collect(),
        Outcome::View(window) => window.shape().to_vec(),
    }
}

/// Whether `build` either refuses or gives a sound graph.
fn is_sound(seed: u64, build: impl FnOnce(&mut Junk) -> Result<Outcome>) -> bool {
    let attempt = std::panic::AssertUnwindSafe(|| {
        let b = Builder::new("junk");
        if let Ok(outcome) =
            build(&mut Junk { b: &b, state: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) })
        {
            verify(&b.finish(&values(&outcome))).unwrap();
        }
    });
    std::panic::catch_unwind(attempt).is_ok()
}

#[test]
fn no_arguments_make_a_function_panic() {
    let mut faulty = BTreeSet::new();
    for (name, &(parameters, _)) in FUNCTIONS.iter() {
        let words = parameters.split(' ').filter(|word| *word != "|");
        let call_with_junk = |junk: &mut Junk| {
            let (mut arguments, mut keywords) = (Vec::new(), Vec::new());
            for word in words.clone() {
                match word.strip_suffix('?') {
                    Some(word) if junk.below(4) == 0 => keywords.push((word, junk.operand(0))),
                    Some(_) => {}
                    None if word == "*" => {
                        arguments.extend((0..junk.below(3)).map(|_| junk.operand(0)))
                    }
                    None => arguments.push(junk.operand(0)),
                }
            }
            call(junk.b, name, &arguments, &keywords)
        };
        faulty.extend(
            (0..ROUNDS).find(|&seed| !is_sound(seed, call_with_junk)).map(|seed| (name, seed)),
        );
    }
    assert_eq!(faulty, BTreeSet::new());
}

#[test]
fn no_operands_make_an_operator_or_subscript_panic() {
    use Operator::*;
    let apply = |junk: &mut Junk| {
        let (b, x, left, right) = (junk.b, junk.array(), junk.operand(0), junk.operand(0));
        let operator =
            junk.pick(&[Add, Sub, Mul, Div, FloorDiv, Mod, Pow, MatMul, And, Shl, Eq, Lt, In]);
        match junk.below(4) {
            0 => binary(b, operator, &left, &right).map(Outcome::New),
            1 => in_place(b, operator, x, &right).map(Outcome::from),
            2 => subscript(b, &Operand::Array(x), &left),
            _ => store(b, x, &x.whole(b), &left, &right).map(Outcome::from),
        }
    };
    assert_eq!(
        (0..100 * ROUNDS).filter(|&seed| !is_sound(seed, apply)).collect::<Vec<_>>(),
        [0; 0]
    );
}
