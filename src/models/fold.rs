//! Turns small tensors into lists of scalars.
//!
//! Exporters compute shapes with ordinary operators. The builder folds scalars, so spelling out
//! the items of each small result is enough for `Shape → Gather → Concat → Reshape` to vanish,
//! whichever operators it is made of.

use looplift_graph::{Builder, Definition, Node, Op, RegionId, Value, Values, Window};
use rustc_hash::FxHashMap;

/// The most items in a tensor that is spelt out: the pads of eight axes.
pub const SMALL: usize = 16;

/// The extents of `value`, if they are constants.
fn constant_shape(b: &Builder, value: Value) -> Option<Vec<usize>> {
    b.shape(value).iter().map(|&extent| b.as_int(extent)?.try_into().ok()).collect()
}

/// The number of items in an array of these extents, if that is small.
pub fn small_size(shape: &[usize]) -> Option<usize> {
    let size = shape.iter().try_fold(1usize, |size, &extent| size.checked_mul(extent));
    size.filter(|&size| size <= SMALL)
}

/// `value` as a pack of scalars, if it is small and the nodes that made it can be unrolled. Only
/// values from number `first` on are looked into: the earlier ones have had their turn.
pub fn spell_out(b: &Builder, value: Value, first: usize) -> Option<Value> {
    let shape = constant_shape(b, value)?;
    let size = small_size(&shape).filter(|&size| size > 0)?;
    let mut unroller = Unroller { b, first, known: FxHashMap::default(), fuel: 4096 };
    let item = |position| unroller.item(value, &b.unravel(&shape, position));
    let items = (0..size).map(item).collect::<Option<Vec<_>>>()?;
    // Floats are better left to vectors, unless they are constants.
    let worthwhile = |&item: &Value| !b.dtype(item).is_float() || b.as_constant(item).is_some();
    items.iter().all(worthwhile).then(|| b.pack(&shape, &items))
}

struct Unroller<'b> {
    b: &'b Builder,
    first: usize,
    /// What the scalars met so far amount to, at the indices being visited.
    known: FxHashMap<Value, Value>,
    /// Bounds both the work and the depth of the recursion.
    fuel: u32,
}

impl Unroller<'_> {
    fn producer(&mut self, value: Value) -> Option<Node> {
        self.fuel = self.fuel.checked_sub(1)?;
        self.b.graph().producer(value).cloned()
    }

    fn scalars(&mut self, values: &[Value]) -> Option<Values> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    fn constants(&mut self, values: &[Value]) -> Option<Vec<i64>> {
        self.scalars(values)?.iter().map(|&value| self.b.as_int(value)).collect()
    }

    fn extents(&mut self, values: &[Value]) -> Option<Vec<usize>> {
        self.constants(values)?.into_iter().map(|extent| extent.try_into().ok()).collect()
    }

    fn scalar(&mut self, value: Value) -> Option<Value> {
        let b = self.b;
        if let Some(&known) = self.known.get(&value) {
            return Some(known);
        }
        if value.index() < self.first
            || !matches!(b.graph().definition(value), Definition::Output(_))
        {
            return b.is_visible(value).then_some(value);
        }
        let node = self.producer(value)?;
        let result = match node.op {
            Op::Scalar(op) => b.apply(op, &self.scalars(&node.inputs)?),
            Op::Read => {
                let index = self.scalars(&node.inputs[1..])?;
                self.item(node.inputs[0], &index)?
            }
            Op::Reduce(op) => {
                let extent = self.constants(&node.inputs[..1])?[0];
                let initial = self.scalar(node.inputs[1]).filter(|_| extent <= SMALL as i64)?;
                (0..extent).try_fold(initial, |total, index| {
                    Some(b.apply(op, &[total, self.visit(node.regions[0], &[b.int(index)], 0)?]))
                })?
            }
            _ => return None,
        };
        self.known.insert(value, result);
        Some(result)
    }

    /// What a region yields, in this position, for these indices.
    fn visit(&mut self, region: RegionId, index: &[Value], position: usize) -> Option<Value> {
        let (params, result) = {
            let region = &self.b.graph()[region];
            (region.params.clone(), region.yields[position])
        };
        let outer = self.known.clone();
        self.known.extend(params.into_iter().zip(index.iter().copied()));
        let result = self.scalar(result);
        self.known = outer;
        result
    }

    fn item(&mut self, array: Value, index: &[Value]) -> Option<Value> {
        let b = self.b;
        if index.is_empty() {
            return self.scalar(array);
        }
        if array.index() < self.first {
            return Some(b.read(array, index));
        }
        let node = self.producer(array)?;
        match node.op {
            Op::Data(_) => b.is_visible(array).then(|| b.read(array, index)),
            Op::Map => {
                let position = node.outputs.iter().position(|&output| output == array)?;
                self.visit(node.regions[0], index, position)
            }
            Op::Slice(sources) => {
                let window = Window::from_inputs(&sources, &self.scalars(&node.inputs[1..])?);
                self.item(node.inputs[0], &window.locate(b, index))
            }
            Op::Pack(shape) => {
                let position = ravel(&shape, &self.constants(index)?)?;
                self.scalar(node.inputs[position])
            }
            Op::Flatten => {
                let shape = constant_shape(b, node.inputs[0])?;
                let position = ravel(&constant_shape(b, array)?, &self.constants(index)?)?;
                self.item(node.inputs[0], &b.unravel(&shape, position))
            }
            Op::Append => {
                let before = b.as_int(b.extent(node.inputs[0], 0))? as usize;
                let position = ravel(&constant_shape(b, array)?, &self.constants(index)?)?;
                let Some(added) = position.checked_sub(before) else {
                    return self.item(node.inputs[0], index);
                };
                let shape = self.extents(&node.inputs[1..])?;
                self.visit(node.regions[0], &b.unravel(&shape, added), 0)
            }
            Op::Write => {
                let (&written, place) = node.inputs[1..].split_last()?;
                match self.constants(place)? == self.constants(index)? {
                    true => self.scalar(written),
                    false => self.item(node.inputs[0], index),
                }
            }
            Op::Update(sources) => {
                let (inputs, wanted) = (self.scalars(&node.inputs[1..])?, self.constants(index)?);
                let window = Window::from_inputs(&sources, &inputs);
                let shape = self.extents(&window.shape())?;
                for position in 0..small_size(&shape)? {
                    let inner = b.unravel(&shape, position);
                    if self.constants(&window.locate(b, &inner))? == wanted {
                        return self.visit(node.regions[0], &inner, 0);
                    }
                }
                self.item(node.inputs[0], index)
            }
            _ => None,
        }
    }
}

/// The row-major position of `index`, if it is in range.
fn ravel(shape: &[usize], index: &[i64]) -> Option<usize> {
    shape.iter().zip(index).try_fold(0usize, |position, (&extent, &index)| {
        let index = usize::try_from(index).ok().filter(|&index| index < extent)?;
        position.checked_mul(extent)?.checked_add(index)
    })
}
