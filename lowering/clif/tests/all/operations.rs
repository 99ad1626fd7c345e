//! Each scalar operation on each dtype gives what constant folding gives, alone and in vectors.

use looplift_clif::{Options, Program, Stage};
use looplift_graph::{
    Builder, DType, Graph, Interval, Scalar, ScalarOp, ScalarOp::*, Type, Values,
};

use crate::harness::{Items, OPTIMISED, canonical, run};

fn samples(dtype: DType) -> Vec<Scalar> {
    let Interval { low, high } = Interval::of(dtype);
    match dtype.is_float() {
        true => [0.0, 1.0, -1.0, 2.5, -3.5, 300.7, 3e9, -1e19, 1e-40, f64::INFINITY, f64::NAN]
            .map(|value| Scalar::from_float(dtype, value))
            .to_vec(),
        false => [0, 1, -1, 2, 7, -7, 65, low, low + 1, high - 1, high]
            .map(|v| Scalar::from_int(dtype, v))
            .to_vec(),
    }
}

/// Every operation that takes `dtype`, with `second` as its second operand if that is given.
fn operations(dtype: DType, second: Option<Scalar>) -> Vec<(ScalarOp, Vec<Option<Scalar>>)> {
    let plain = [
        Neg,
        Abs,
        Not,
        Sqrt,
        Floor,
        Ceil,
        Trunc,
        Round,
        PopCount,
        Add,
        Sub,
        Mul,
        Div,
        Mod,
        Min,
        Max,
        And,
        Or,
        Xor,
        Shl,
        Shr,
        CopySign,
        Eq,
        Ne,
        Lt,
        Le,
        AddOverflows,
        SubOverflows,
        MulOverflows,
    ];
    let conversions = DType::ALL.into_iter().flat_map(|to| [Cast(to), Bitcast(to)]);
    let all = plain.into_iter().chain(conversions);
    let suits = |op: &ScalarOp| {
        op.result(&vec![dtype; op.arity()]).is_some() && (second.is_none() || op.arity() == 2)
    };
    all.filter(suits).map(|op| (op, [None, second][..op.arity()].to_vec())).collect()
}

fn graph_of(dtype: DType, operations: &[(ScalarOp, Vec<Option<Scalar>>)]) -> Graph {
    let b = Builder::new("operations");
    let arrays = ["x", "y"].map(|name| b.parameter(name, Type::array(dtype, 1)));
    let apply = |(op, constants): &(ScalarOp, Vec<Option<Scalar>>)| {
        b.map(&b.shape(arrays[0]), |at| {
            let operand = |(constant, array): (&Option<Scalar>, _)| {
                constant.map_or_else(|| b.read(array, at), |c| b.constant(c))
            };
            b.apply(*op, &constants.iter().zip(arrays).map(operand).collect::<Values>())
        })
    };
    let results: Vec<_> = operations.iter().map(apply).collect();
    b.finish(&results)
}

#[test]
fn operations_agree_with_constant_folding() {
    for dtype in DType::ALL {
        let samples = samples(dtype);
        let count = samples.len();
        let x = Items::new(dtype, &[count * count], |at| samples[at / count]);
        let y = Items::new(dtype, &[count * count], |at| samples[at % count]);
        let constants = [None, Some(3), Some(7), Some(8), Some(-7)]
            .map(|c| c.map(|c| Scalar::from_int(dtype, c)));
        let operations: Vec<_> =
            constants.into_iter().flat_map(|second| operations(dtype, second)).collect();
        let graph = graph_of(dtype, &operations);
        for options in [Options::UNOPTIMISED, OPTIMISED] {
            let results = run(&graph, options, &[x.clone(), y.clone()], 1).0.unwrap();
            for ((op, constants), result) in operations.iter().zip(results) {
                for (at, &got) in result.items.iter().enumerate() {
                    let operands: Vec<_> = constants
                        .iter()
                        .zip([&x, &y])
                        .map(|(c, given)| c.unwrap_or(given.items[at]))
                        .collect();
                    let expected = canonical(op.evaluate(&operands).unwrap());
                    assert_eq!(got, expected, "{op:?} of {operands:?} with {options:?}");
                }
            }
        }
        Program::new(graph, OPTIMISED).dump(None, Stage::Asm, Some("aarch64")).unwrap();
    }
}

#[test]
fn reductions_agree_with_constant_folding_at_every_length() {
    for dtype in DType::ALL {
        let ops = [Add, Mul, Min, Max, And, Or, Xor]
            .into_iter()
            .filter(|op| op.result(&[dtype; 2]).is_some());
        let b = Builder::new("prefixes");
        let x = b.parameter("x", Type::array(dtype, 1));
        let prefixes = |op: ScalarOp| {
            let initial = b.constant(op.identity(dtype).unwrap());
            b.map(&b.shape(x), |end| b.reduce(op, end[0], initial, |i| b.read(x, &[i])))
        };
        let results: Vec<_> = ops.clone().map(prefixes).collect();
        let item = |at: usize| match at {
            290 if dtype.is_float() => Scalar::from_float(dtype, f64::NAN),
            _ => Scalar::from_int(
                dtype,
                if at == 70 {
                    0
                } else {
                    [1, -1, 1, 3, -1][at % 5].min(70 - at as i128 * 2).max(-1)
                },
            ),
        };
        let given = Items::new(dtype, &[300], item);
        let results =
            run(&b.finish(&results), OPTIMISED, std::slice::from_ref(&given), 1).0.unwrap();
        for (op, result) in ops.zip(results) {
            let mut expected = op.identity(dtype).unwrap();
            for (at, &got) in result.items.iter().enumerate() {
                assert_eq!(got, canonical(expected), "{op:?} of {at} items of {dtype}");
                expected = op.evaluate(&[expected, given.items[at]]).unwrap();
            }
        }
    }
}
