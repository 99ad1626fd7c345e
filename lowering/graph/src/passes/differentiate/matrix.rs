//! The rules of the runtime's matrix routines.

use smallvec::smallvec;

use super::{Reverse, orthogonal};
use crate::{
    Builder, Node, Op, RegionId, Routine, ScalarOp, Type, Value, Window, passes::rebuild::Pass,
};

/// A product over at most this many terms is too thin to run at the speed of a large one.
const THIN: i64 = 8;

/// A matrix with at most this many items lives in registers.
const SMALL: i64 = 16;

pub(super) fn transposed(b: &Builder, matrix: Value) -> Value {
    let mut window = Window::whole(b, &b.shape(matrix));
    window.axes.reverse();
    b.slice(matrix, &window)
}

/// `left` transposed, times `right`.
fn cross(b: &Builder, [left, right]: [Value; 2]) -> Value {
    if b.as_int(b.extent(left, 0)) != Some(1) {
        return b.kernel(Routine::MatMul, &[transposed(b, left), right])[0];
    }
    let item = |matrix, at| b.read(matrix, &[b.int(0), at]);
    b.map(&[b.extent(left, 1), b.extent(right, 1)], |at| {
        b.mul(item(left, at[0]), item(right, at[1]))
    })
}

/// The inverse of `matrix` transposed, times `right`.
pub(super) fn solve_transposed(b: &Builder, matrix: Value, right: Value) -> Value {
    b.kernel(Routine::Solve, &[transposed(b, matrix), right])[0]
}

impl<'g> Reverse<'_, 'g> {
    pub(super) fn pull_kernel(&self, node: &Node, routine: Routine, adjoints: &[Option<Value>]) {
        let (b, a, result) = (self.b, self.cx.get(node.inputs[0]), self.cx.get(node.outputs[0]));
        let (dtype, apply) = (b.dtype(a), |routine, g| b.kernel(routine, &[g])[0]);
        match (routine, adjoints[0]) {
            (Routine::Qr(_) | Routine::Eigen(_) | Routine::Svd(_), _) => {
                let factors = self.cx.all(&node.outputs);
                return self.add(node.inputs[0], orthogonal::pull(b, routine, &factors, adjoints));
            }
            (Routine::Fourier, Some(g)) => {
                self.add(node.inputs[0], apply(Routine::InverseFourier, g))
            }
            (Routine::InverseFourier, Some(g)) => {
                self.add(node.inputs[0], apply(Routine::Fourier, g))
            }
            (Routine::Hartley, Some(g)) => self.add(node.inputs[0], apply(Routine::Hartley, g)),
            (Routine::MatMul, Some(g)) => {
                (0..2).for_each(|k| self.add(node.inputs[k], cross(b, self.factors(node, k, g))));
            }
            (Routine::Solve, Some(g)) => {
                let right = solve_transposed(b, a, g);
                let product = cross(b, [right, result].map(|matrix| transposed(b, matrix)));
                self.add_items(node.inputs[0], &|at| b.neg(b.read(product, at)));
                self.add(node.inputs[1], right);
            }
            (Routine::Cholesky, Some(g)) => {
                // Only the lower triangle is read, so an item below the diagonal counts twice.
                let lower = |at: &[Value], item| {
                    let on_diagonal = b.mul(item, b.number(dtype, 0.5));
                    let kept = b.select(b.eq(at[0], at[1]), on_diagonal, item);
                    b.select(b.lt(at[0], at[1]), b.zero(dtype), kept)
                };
                let product = cross(b, [result, g]);
                let half = b.map(&b.shape(a), |at| lower(at, b.read(product, at)));
                let once = transposed(b, solve_transposed(b, result, half));
                let twice = solve_transposed(b, result, once);
                let both = |at: &[Value]| b.add(b.read(twice, at), b.read(twice, &[at[1], at[0]]));
                self.add_items(node.inputs[0], &|at| lower(at, both(at)));
            }
            _ => {}
        }
        // Only their product means anything, so each pivot times its adjoint is the same number:
        // the adjoint of the determinant's logarithm.
        if let Some(&Some(g)) = adjoints.get(1) {
            let (pivots, side) = (self.cx.get(node.outputs[1]), b.extent(a, 0));
            let term = |k| b.mul(b.read(g, &[b.int(0), k]), b.read(pivots, &[b.int(0), k]));
            let scale =
                b.div(b.reduce(ScalarOp::Add, side, b.zero(dtype), term), b.cast(side, dtype));
            let diagonal =
                b.map(&[side, side], |at| b.select(b.eq(at[0], at[1]), scale, b.zero(dtype)));
            self.add(node.inputs[0], solve_transposed(b, a, diagonal));
        }
    }

    /// The matrices whose [`cross`] is the adjoint of a product's operand `k`.
    fn factors(&self, product: &Node, k: usize, g: Value) -> [Value; 2] {
        let other = self.cx.get(product.inputs[1 - k]);
        if k == 0 { [g, other].map(|matrix| transposed(self.b, matrix)) } else { [other, g] }
    }

    /// The products in a loop's body that apply one large matrix to a few vectors.
    pub(super) fn batches(&self, body: RegionId) -> Vec<Batch<'g>> {
        let old = self.old;
        let is_outer = |&value: &Value| old.depth(value) < old[body].depth;
        let suits = |product: &Node, k: usize| {
            let matrix = product.inputs[k];
            let is_view =
                |node: &Node| matches!(node.op, Op::Slice(_)) && node.inputs.iter().all(is_outer);
            let [rows, columns] = [0, 1].map(|axis| old.int(old.shape(matrix)[axis]));
            let terms = old.int(old.shape(product.outputs[0])[1 - k]);
            self.activity.is_active(matrix)
                && (is_outer(&matrix) || old.producer(matrix).is_some_and(is_view))
                && terms.is_some_and(|terms| terms <= THIN)
                && ![rows, columns].contains(&Some(1))
                && rows
                    .zip(columns)
                    .is_none_or(|(rows, columns)| rows.saturating_mul(columns) > SMALL)
        };
        let products = old.nodes(body).filter(|node| node.op == Op::Kernel(Routine::MatMul));
        let batch = |product| Some(Batch { product, matrix: (0..2).find(|&k| suits(product, k))? });
        products.filter(|node| self.activity.reaches(node)).filter_map(batch).collect()
    }
}

/// A product whose matrix gets its adjoint from one large product after the backward loop, not
/// from a thin one on every trip. The loop lists the rows of the two factors.
pub(super) struct Batch<'g> {
    pub product: &'g Node,
    /// The position of the matrix among the operands.
    matrix: usize,
}

impl<'g> Batch<'g> {
    pub fn empty(&self, pass: &Reverse) -> [Value; 2] {
        [(); 2].map(|()| pass.b.placeholder(Type::array(pass.old.dtype(self.product.inputs[0]), 1)))
    }

    /// The rule of the product for one trip.
    pub fn gather(&self, pass: &Reverse, lists: &mut [Value; 2]) {
        let (b, product, other) = (pass.b, self.product, 1 - self.matrix);
        let Some(g) = pass.take(product.outputs[0]) else { return };
        for (list, rows) in lists.iter_mut().zip(pass.factors(product, self.matrix, g)) {
            *list = b.append(*list, &b.shape(rows), |at| b.read(rows, at));
        }
        pass.add(product.inputs[other], cross(b, pass.factors(product, other, g)));
    }

    /// Adds the product of the lists to the matrix's adjoint, if the loop `ran`.
    pub fn multiply(&self, pass: &Reverse<'_, 'g>, lists: [Value; 2], ran: Value) {
        let (b, old, matrix) = (pass.b, pass.old, self.product.inputs[self.matrix]);
        let view = old.producer(matrix).filter(|view| view.parent == self.product.parent);
        let owner = view.map_or(matrix, |view| view.inputs[0]);
        let before = pass.adjoint(owner);
        let add = || {
            view.inspect(|view| pass.node(view));
            let shape = pass.shape(matrix);
            let rows = b.div(b.extent(lists[0], 0), shape[0]);
            let factor =
                |k: usize| b.slice(lists[k], &Window::packed(b, b.int(0), &[rows, shape[k]]));
            pass.add(matrix, cross(b, [0, 1].map(factor)));
            view.inspect(|view| pass.pull(view));
            smallvec![pass.adjoint(owner)]
        };
        pass.set(owner, b.branch(ran, add, || smallvec![before])[0]);
    }
}
