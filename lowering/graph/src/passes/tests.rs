//! Each pass on small graphs, one behaviour to a test. A snapshot shows the graph before and after.

use smallvec::smallvec;

use super::*;
use crate::{Builder, DType, ErrorKind, MathFn, Routine, ScalarOp, Type, Value, Values, Window};

const ONE_THREAD: Settings = Settings { optimise: true, threads: false, leeway: Leeway::ALL };

fn vector(b: &Builder, name: &str) -> Value {
    b.parameter(name, Type::array(DType::F64, 1))
}

fn sized(b: &Builder, name: &str, shape: &[Value]) -> Value {
    let shape: Vec<_> = shape.iter().copied().map(Some).collect();
    b.shaped_parameter(name, Type::array(DType::F64, shape.len()), &shape)
}

fn float(b: &Builder, value: f64) -> Value {
    b.number(DType::F64, value)
}

/// `x[index]`, wrapped and checked.
fn item(b: &Builder, x: Value, index: Value) -> Value {
    let extent = b.extent(x, 0);
    let wrapped = b.select(b.lt(index, b.int(0)), b.add(index, extent), index);
    b.check(b.in_range(wrapped, extent), ErrorKind::Index, "out of range", &[]);
    b.read(x, &[wrapped])
}

fn each(b: &Builder, x: Value, function: impl Fn(Value) -> Value) -> Value {
    b.map(&b.shape(x), |at| function(b.read(x, at)))
}

fn exp(b: &Builder, x: Value) -> Value {
    each(b, x, |item| b.math(MathFn::Exp, &[item]))
}

fn sum(b: &Builder, x: Value) -> Value {
    b.reduce(ScalarOp::Add, b.extent(x, 0), float(b, 0.0), |i| b.read(x, &[i]))
}

/// A loop that carries one value.
fn fold(b: &Builder, trips: Value, first: Value, body: impl Fn(Value, Value) -> Value) -> Value {
    b.repeat(trips, &[first], |trip, carried| smallvec![body(trip, carried[0])])[0]
}

fn dense(graph: &Graph) -> Vec<Layout> {
    let layout = |value| Layout { dense_axes: graph.ty(value).rank.into(), ..Layout::default() };
    graph.parameters.iter().map(|parameter| layout(parameter.value)).collect()
}

fn lowered(graph: &Graph) -> Graph {
    bufferize::run(graph, &dense(graph), ONE_THREAD)
}

/// Defines tests that build a graph with one result and run a pass on it.
macro_rules! snapshots {
    ($pass:expr; $($name:ident: |$b:ident| $result:expr;)*) => {$(
        #[test]
        fn $name() {
            let builder = Builder::new("f");
            let result = { let $b = &builder; $result };
            let before = checked("building", builder.finish(&[result]));
            let after = checked("the pass", $pass(&before));
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(format!("{before}\n{after}"));
            });
        }
    )*};
}

snapshots! { |graph: &Graph| {
        let known = |extent| Layout { extents: smallvec![extent], ..Layout::default() };
        specialise::run(graph, &[KnownExtent::Any, KnownExtent::SameAs(0, 0), KnownExtent::Is(3)].map(known), Leeway::NONE)
    };
    specialise_folds_equal_and_constant_extents: |b| {
        let [x, y, z] = ["x", "y", "z"].map(|name| b.extent(vector(b, name), 0));
        b.check(b.eq(x, y), ErrorKind::Value, "shapes differ", &[]);
        b.mul(z, z)
    };
}

snapshots! { |graph: &Graph| differentiate(graph.clone(), &[0]).expect("it is differentiable");
    differentiate_makes_a_map_of_a_sum: |b| sum(b, exp(b, vector(b, "x")));
    differentiate_tapes_what_a_loop_overwrites: |b| {
        let x = b.parameter("x", Type::scalar(DType::F64));
        fold(b, b.parameter("n", Type::INDEX), x, |_, x| b.mul(x, x))
    };
}

snapshots! { simplify::run;
    simplify_drops_checks_that_loop_bounds_prove: |b| {
        let x = vector(b, "x");
        fold(b, b.sub(b.extent(x, 0), b.int(1)), float(b, 0.0), |i, total| {
            b.add(total, b.mul(item(b, x, i), item(b, x, b.add(i, b.int(1)))))
        })
    };
    simplify_keeps_a_check_that_can_fail: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), float(b, 0.0), |i, total| b.add(total, item(b, x, b.add(i, b.int(1)))))
    };
    simplify_adds_short_integers_in_32_bits: |b| {
        let x = b.parameter("x", Type::array(DType::U8, 1));
        b.reduce(ScalarOp::Add, b.extent(x, 0), b.int(0), |i| b.cast(b.read(x, &[i]), DType::I64))
    };
    simplify_hoists_scalar_invariants: |b| {
        let (x, rate) = (vector(b, "x"), b.parameter("rate", Type::scalar(DType::F64)));
        each(b, x, |item| b.mul(item, b.sub(float(b, 1.0), rate)))
    };
    simplify_knows_that_a_counter_cannot_overflow: |b| {
        fold(b, b.parameter("n", Type::INDEX), b.int(0), |trip, count| {
            let overflows = b.apply(ScalarOp::AddOverflows, &[count, b.int(1)]);
            b.check(b.not(overflows), ErrorKind::Overflow, "too large", &[]);
            b.select(b.eq(b.modulo(trip, b.int(3)), b.int(0)), b.add(count, b.int(1)), count)
        })
    };
    simplify_works_a_steady_counter_out_from_the_trip_number: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), b.int(5), |_, count| b.add(count, b.int(2)))
    };
    simplify_appends_without_a_branch: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), b.empty(DType::F64, &[b.int(0)]), |i, kept| {
            let item = b.read(x, &[i]);
            let keep = || smallvec![b.append(kept, &[], |_| item)];
            b.branch(b.gt(item, float(b, 0.0)), keep, || smallvec![kept])[0]
        })
    };
    simplify_keeps_a_branch_that_guards_a_read: |b| {
        let (x, i) = (vector(b, "x"), b.parameter("i", Type::INDEX));
        let read = || smallvec![b.read(x, &[i])];
        b.branch(b.in_range(i, b.extent(x, 0)), read, || smallvec![float(b, 0.0)])[0]
    };
    simplify_finds_extents_that_a_loop_keeps: |b| {
        let x = sized(b, "x", &[b.int(8)]);
        fold(b, b.parameter("n", Type::INDEX), x, |_, x| exp(b, x))
    };
}

snapshots! { |graph: &Graph| fuse::run(graph.clone());
    fuse_inlines_a_chain_into_its_reduction: |b| sum(b, exp(b, each(b, vector(b, "x"), |v| b.neg(v))));
    fuse_keeps_costly_items_that_are_read_twice: |b| {
        let weights = exp(b, vector(b, "x"));
        let total = sum(b, weights);
        each(b, weights, |weight| b.div(weight, total))
    };
    fuse_does_not_repeat_work_along_a_broadcast: |b| {
        let weights = exp(b, vector(b, "x"));
        b.map(&[b.extent(weights, 0); 2], |at| b.read(weights, &at[1..]))
    };
    fuse_does_not_read_past_a_write: |b| {
        let x = vector(b, "x");
        let negated = each(b, x, |item| b.neg(item));
        b.write_back(x, b.write(x, &[b.int(0)], float(b, 1.0)));
        sum(b, negated)
    };
}

snapshots! { unroll::run;
    unroll_carries_a_small_product_as_scalars: |b| {
        let (f, x) = (sized(b, "f", &[b.int(2); 2]), sized(b, "x", &[b.int(2), b.int(1)]));
        let open = b.begin_loop_keeping(Default::default(), b.parameter("n", Type::INDEX), b.boolean(true), &[x], |_, _| true);
        let next = b.kernel(Routine::MatMul, &[f, open.carried[0]]);
        b.end_loop(open, b.boolean(true), &next)[0]
    };
    unroll_leaves_a_row_that_fills_vectors: |b| sum(b, sized(b, "x", &[b.int(16)]));
}

snapshots! { |graph: &Graph| stream::run(graph.clone());
    stream_scans_items_as_a_filter_keeps_them: |b| {
        let (x, list) = (vector(b, "x"), || b.empty(DType::F64, &[b.int(0)]));
        let kept = fold(b, b.extent(x, 0), list(), |i, kept| {
            let item = b.read(x, &[i]);
            b.append(kept, &[b.cast(b.gt(item, float(b, 0.0)), DType::I64)], |_| item)
        });
        let sums = b.repeat(b.extent(kept, 0), &[list(), float(b, 0.0)], |i, carried| {
            let total = b.add(carried[1], b.read(kept, &[i]));
            smallvec![b.append(carried[0], &[], |_| total), total]
        });
        sums[0]
    };
}

snapshots! { |graph: &Graph| merge::run(graph.clone());
    merge_finds_both_extremes_in_one_pass: |b| {
        let x = vector(b, "x");
        let extreme = |op| b.reduce(op, b.extent(x, 0), float(b, 0.0), |i| b.read(x, &[i]));
        b.sub(extreme(ScalarOp::Max), extreme(ScalarOp::Min))
    };
    merge_leaves_a_pass_that_needs_the_first: |b| {
        let x = vector(b, "x");
        let total = sum(b, x);
        b.reduce(ScalarOp::Max, b.extent(x, 0), total, |i| b.read(x, &[i]))
    };
}

snapshots! { batch::run;
    batch_multiplies_the_rows_of_many_trips_at_once: |b| {
        let [xs, w] = ["xs", "w"].map(|name| b.parameter(name, Type::array(DType::F64, 2)));
        fold(b, b.extent(xs, 0), float(b, 1.0), |t, state| {
            let row = Window { starts: smallvec![t, b.int(0)], ..Window::whole(b, &[b.int(1), b.extent(w, 0)]) };
            let product = b.kernel(Routine::MatMul, &[b.slice(xs, &row), w])[0];
            b.mul(state, b.read(product, &[b.int(0); 2]))
        })
    };
}

snapshots! { hoist::run;
    hoist_moves_an_invariant_expression: |b| {
        let x = vector(b, "x");
        fold(b, b.parameter("n", Type::INDEX), float(b, 1.0), |_, total| b.mul(total, sum(b, x)))
    };
    hoist_moves_nothing_past_a_check_that_stays: |b| {
        let x = vector(b, "x");
        fold(b, b.parameter("n", Type::INDEX), float(b, 1.0), |i, total| {
            b.add(b.mul(total, item(b, x, i)), b.read(x, &[b.int(0)]))
        })
    };
}

snapshots! { |graph: &Graph| presize::run(graph.clone());
    presize_fills_a_table_in_place_of_appending: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), b.empty(DType::F64, &[b.int(0)]), |i, list| b.append(list, &[], |_| b.read(x, &[i])))
    };
    presize_leaves_rows_of_differing_lengths: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), b.empty(DType::F64, &[b.int(0)]), |i, list| b.append(list, &[i], |at| b.read(x, at)))
    };
}

/// A loop over ragged rows, given each one's start and length.
fn rows(b: &Builder, first: Value, body: impl Fn(Value, Value, Value) -> Value) -> Value {
    let splits = b.parameter("splits", Type::array(DType::I64, 1));
    fold(b, b.sub(b.extent(splits, 0), b.int(1)), first, |i, carried| {
        let [start, end] = [0, 1].map(|k| b.read(splits, &[b.add(i, b.int(k))]));
        body(carried, start, b.sub(end, start))
    })
}

/// The graph for a call whose last argument splits rows of this mean length.
fn with_rows_of(graph: &Graph, length: u32) -> Graph {
    let mut layouts = dense(graph);
    layouts.last_mut().expect("there are splits").mean_step = Some(length);
    specialise::run(graph, &layouts, Leeway::ALL)
}

snapshots! { |graph: &Graph| jam::run(&forward::run(&with_rows_of(graph, 100))).expect("it has something to do");
    jam_staggers_the_rows_of_a_table: |b| {
        let (x, first) = (vector(b, "x"), sized(b, "first", &[b.int(40)]));
        let steps = b.sub(b.extent(first, 0), b.int(1));
        let open = b.begin_loop_keeping(Default::default(), b.extent(x, 0), b.boolean(true), &[first], |_, _| true);
        let row = fold(b, steps, open.carried[0], |j, row| {
            let next = [b.add(j, b.int(1))];
            b.write(row, &next, b.add(b.read(row, &[j]), b.read(row, &next)))
        });
        b.end_loop(open, b.boolean(true), &[row])[0]
    };
    jam_overlaps_independent_rows_as_far_as_the_shortest: |b| {
        let x = vector(b, "x");
        rows(b, b.empty(DType::F64, &[b.int(0)]), |ends, start, length| {
            let end = fold(b, length, float(b, 0.0), |j, level| b.add(b.sqrt(level), b.read(x, &[b.add(start, j)])));
            b.append(ends, &[], |_| end)
        })
    };
}

snapshots! { |graph: &Graph| strips::run(with_rows_of(graph, 10));
    strips_apply_a_function_to_many_short_rows_at_once: |b| {
        let x = vector(b, "x");
        rows(b, float(b, 0.0), |total, start, length| {
            b.check(b.gt(length, b.int(0)), ErrorKind::Value, "empty", &[]);
            let row = b.map(&[length], |j| b.math(MathFn::Exp, &[b.read(x, &[b.add(start, j[0])])]));
            b.add(total, sum(b, row))
        })
    };
}

snapshots! { |graph: &Graph| short::run(with_rows_of(graph, 5));
    short_rows_get_a_version_with_bounded_loops: |b| {
        let x = vector(b, "x");
        rows(b, float(b, 0.0), |total, start, length| {
            let item = |j| b.read(x, &[b.add(start, j)]);
            let most = b.reduce(ScalarOp::Max, length, float(b, 0.0), item);
            b.reduce(ScalarOp::Add, length, total, |j| b.sub(most, item(j)))
        })
    };
}

snapshots! { |graph: &Graph| refill::run(graph.clone());
    refill_keeps_several_while_loops_under_way: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), b.int(0), |i, most| {
            let ends = b.repeat_while(b.unlimited(), b.boolean(true), &[b.read(x, &[i]), b.int(0)], |step, now| {
                let root = b.sqrt(now[0]);
                (b.gt(root, float(b, 2.0)), smallvec![root, step])
            });
            b.max(most, ends[1])
        })
    };
}

snapshots! { |graph: &Graph| bucket::run(with_rows_of(graph, 3));
    bucket_lays_rows_of_one_length_side_by_side: |b| {
        let x = vector(b, "x");
        rows(b, b.int(0), |count, start, length| {
            let end = b.graph().producer(length).expect("it is a difference").inputs[0];
            let is_sound = [b.le(b.int(0), start), b.le(start, end), b.le(end, b.extent(x, 0))];
            b.check(b.all(is_sound), ErrorKind::Value, "bad splits", &[]);
            let level = fold(b, length, float(b, 0.0), |j, level| b.add(b.sqrt(level), b.read(x, &[b.add(start, j)])));
            b.add(count, b.cast(level, DType::I64))
        })
    };
}

snapshots! { |graph: &Graph| abreast::run(with_rows_of(graph, 100));
    abreast_draws_rows_out_to_the_longest_of_their_group: |b| {
        let x = vector(b, "x");
        let splits = b.parameter("splits", Type::array(DType::I64, 1));
        let count = b.max(b.sub(b.extent(splits, 0), b.int(1)), b.int(0));
        let open = b.begin_loop_keeping(Default::default(), count, b.boolean(true), &[b.empty(DType::F64, &[count])], |_, _| true);
        let [start, end] = [0, 1].map(|k| b.read(splits, &[b.add(open.trip, b.int(k))]));
        let level = fold(b, b.sub(end, start), float(b, 0.0), |j, level| {
            b.add(b.math(MathFn::Tanh, &[level]), b.read(x, &[b.add(start, j)]))
        });
        let next = b.write(open.carried[0], &[open.trip], level);
        b.end_loop(open, b.boolean(true), &[next])[0]
    };
}

snapshots! { |graph: &Graph| interchange::run(with_rows_of(graph, 3));
    interchange_puts_the_longer_row_outermost: |b| {
        let (x, y) = (vector(b, "x"), sized(b, "y", &[b.int(40)]));
        rows(b, float(b, 0.0), |most, start, length| {
            b.reduce(ScalarOp::Max, length, most, |i| {
                let own = b.read(x, &[b.add(start, i)]);
                b.reduce(ScalarOp::Max, b.int(40), float(b, f64::NEG_INFINITY), |j| b.mul(own, b.read(y, &[j])))
            })
        })
    };
}

fn guessing(graph: &Graph) -> Graph {
    specialise::run(graph, &dense(graph), Leeway::ALL)
}

snapshots! { |graph: &Graph| speculate::run(guessing(graph));
    speculate_runs_stretches_of_a_filter_twice: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), float(b, 0.0), |i, level| b.add(b.mul(level, float(b, 0.9)), b.read(x, &[i])))
    };
}

snapshots! { |graph: &Graph| settle::run(guessing(graph));
    settle_ends_a_loop_early_and_goes_on_without_what_rests: |b| {
        let x = vector(b, "x");
        b.repeat(b.extent(x, 0), &[float(b, 9.0), float(b, 0.0)], |i, now| {
            smallvec![b.sqrt(now[0]), b.add(now[1], b.mul(now[0], b.read(x, &[i])))]
        })[1]
    };
}

snapshots! { |graph: &Graph| unfilled::run(graph.clone());
    unfilled_drops_zeros_that_are_all_overwritten: |b| {
        let (x, y) = (vector(b, "x"), vector(b, "y"));
        let fill = |first, trips| {
            let open = b.begin_loop_keeping(Default::default(), trips, b.boolean(true), &[first], |_, _| true);
            let next = b.write(open.carried[0], &[open.trip], b.read(x, &[open.trip]));
            b.end_loop(open, b.boolean(true), &[next])[0]
        };
        let zeros = || each(b, x, |_| float(b, 0.0));
        let (all, some) = (fill(zeros(), b.extent(x, 0)), fill(zeros(), b.min(b.extent(x, 0), b.extent(y, 0))));
        b.add(sum(b, all), sum(b, some))
    };
}

snapshots! { |graph: &Graph| products::run(graph.clone());
    products_of_small_matrices_are_written_out: |b| {
        let (x, w) = (sized(b, "x", &b.ints(&[2, 3])), sized(b, "w", &b.ints(&[3, 3])));
        let open = b.begin_loop_keeping(Default::default(), b.parameter("n", Type::INDEX), b.boolean(true), &[x], |_, _| true);
        let next = b.kernel(Routine::MatMul, &[open.carried[0], w]);
        b.end_loop(open, b.boolean(true), &next)[0]
    };
}

snapshots! { forward::run;
    forward_carries_the_item_just_written: |b| {
        let x = vector(b, "x");
        fold(b, b.sub(b.extent(x, 0), b.int(1)), x, |i, row| b.write(row, &[b.add(i, b.int(1))], b.sqrt(b.read(row, &[i]))))
    };
}

snapshots! { |graph: &Graph| recompute::run(simplify::run(graph));
    recompute_keeps_what_a_row_is_made_from: |b| {
        let (n, rows) = (b.int(32), b.extent(vector(b, "x"), 0));
        let (first, weights) = (sized(b, "first", &[n]), sized(b, "weights", &[n, n]));
        let last = b.repeat(rows, &[first, b.empty(DType::F64, &[rows, n])], |trip, now| {
            let best = |j| b.reduce(ScalarOp::Max, n, float(b, 0.0), |i| b.mul(b.read(now[0], &[i]), b.read(weights, &[i, j])));
            let row = b.map(&[n], |at| best(at[0]));
            smallvec![exp(b, now[0]), b.update(now[1], &Window::at(b, &[rows, n], 0, trip), |at| b.read(row, at))]
        });
        fold(b, rows, float(b, 0.0), |i, total| b.add(total, b.read(last[1], &[i, b.int(3)])))
    };
}

snapshots! { |graph: &Graph| transpose::run(simplify::run(graph));
    transpose_turns_a_matrix_over_before_the_loop: |b| {
        let n = b.int(8);
        let (first, matrix) = (sized(b, "first", &[n]), sized(b, "matrix", &[n, n]));
        fold(b, b.parameter("trips", Type::INDEX), first, |_, x| {
            let term = |row, k| b.add(b.read(matrix, &[row, k]), b.read(x, &[k]));
            b.map(&[n], |at| b.reduce(ScalarOp::Min, n, float(b, 9.0), |k| term(at[0], k)))
        })
    };
}

snapshots! { |graph: &Graph| retain::run(vectorise::run(&lowered(&simplify::run(graph))));
    retain_carries_a_small_array_as_a_vector: |b| {
        let first = b.map(&[b.int(6)], |_| float(b, 2.0));
        fold(b, b.parameter("trips", Type::INDEX), first, |_, x| each(b, x, |item| b.sqrt(item)))
    };
}

snapshots! { |graph: &Graph| promote::run(simplify::run(graph));
    promote_writes_an_accumulated_item_once: |b| {
        let (x, totals) = (vector(b, "x"), vector(b, "totals"));
        fold(b, b.extent(x, 0), totals, |i, totals| {
            b.write(totals, &[b.int(0)], b.add(b.read(totals, &[b.int(0)]), b.read(x, &[i])))
        })
    };
}

snapshots! { |graph: &Graph| preserve::run(graph).expect("it has something to do");
    preserve_copies_the_old_items_and_not_the_argument: |b| {
        let x = vector(b, "x");
        b.write_back(x, b.write(x, &[b.int(0)], float(b, 1.0)));
        sum(b, x)
    };
}

snapshots! { lowered;
    bufferize_rotates_a_carried_array_between_two_slots: |b| {
        let first = b.map(&[b.int(8)], |_| float(b, 1.0));
        fold(b, b.parameter("n", Type::INDEX), first, |_, x| exp(b, x))
    };
    bufferize_writes_an_argument_in_place: |b| {
        let x = vector(b, "x");
        b.write_back(x, b.update(x, &Window::whole(b, &b.shape(x)), |at| b.neg(b.read(x, at))));
        b.int(0)
    };
    bufferize_sets_aside_a_value_that_overlaps_its_target: |b| {
        let x = sized(b, "x", &[b.int(8)]);
        b.write_back(x, b.update(x, &Window::whole(b, &b.shape(x)), |at| b.read(x, &[b.sub(b.int(7), at[0])])));
        b.int(0)
    };
    bufferize_reads_a_chosen_array_where_it_is: |b| {
        let [x, y] = ["x", "y"].map(|name| b.pack(&[2], &[b.parameter(name, Type::scalar(DType::F64)); 2]));
        let i = b.parameter("i", Type::INDEX);
        let chosen = b.branch(b.eq(i, b.int(0)), || smallvec![x], || smallvec![y])[0];
        b.add(b.read(chosen, &[i]), b.read(x, &[i]))
    };
    bufferize_copies_an_array_that_is_still_needed: |b| {
        let x = b.pack(&[2], &[b.parameter("a", Type::scalar(DType::F64)); 2]);
        let changed = b.write(x, &[b.parameter("i", Type::INDEX)], float(b, 1.0));
        b.add(sum(b, changed), sum(b, x))
    };
}

snapshots! { |graph: &Graph| bufferize::run(graph, &dense(graph), Settings { threads: true, ..ONE_THREAD });
    bufferize_spreads_a_long_map_over_threads: |b| exp(b, vector(b, "x"));
}

snapshots! { |graph: &Graph| bundle::run(lowered(graph));
    bundle_turns_like_operations_into_vectors: |b| {
        let (n, rate) = (b.parameter("n", Type::INDEX), b.parameter("rate", Type::scalar(DType::F64)));
        let first: Values = (0..8).map(|k| float(b, k.into())).collect();
        let last = b.repeat(n, &first, |_, items| items.iter().map(|&item| b.mul(item, rate)).collect());
        b.pack(&[8], &last)
    };
}

snapshots! { |graph: &Graph| vectorise::run(&lowered(graph));
    vectorise_compresses_what_a_filter_keeps: |b| {
        let x = vector(b, "x");
        fold(b, b.extent(x, 0), b.empty(DType::F64, &[b.int(0)]), |i, kept| {
            let item = b.read(x, &[i]);
            b.append(kept, &[b.cast(b.gt(item, float(b, 0.0)), DType::I64)], |_| item)
        })
    };
    vectorise_needs_no_loop_for_a_known_count: |b| sum(b, sized(b, "x", &[b.int(10)]));
    vectorise_masks_the_first_vector_of_a_reduction: |b| sum(b, vector(b, "x"));
    vectorise_assumes_checks_that_hold_at_both_ends: |b| {
        let (x, out) = (vector(b, "x"), vector(b, "out"));
        let last = fold(b, b.extent(out, 0), out, |i, out| b.write(out, &[i], item(b, x, i)));
        b.write_back(out, last);
        b.int(0)
    };
    vectorise_takes_the_outer_loop_of_a_column_sum: |b| {
        let rows = b.extent(vector(b, "like"), 0);
        let x = sized(b, "x", &[rows, b.int(8)]);
        let column = |at: &[Value]| b.reduce(ScalarOp::Add, rows, float(b, 0.0), |i| b.read(x, &[i, at[0]]));
        b.map_many(&[b.int(8)], |at| Values::from_slice(&[column(at)]))[0]
    };
}
