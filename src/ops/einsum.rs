//! Einstein summation.

use looplift_graph::{Builder, Shape, Value, Values};

use super::{
    Binary, Element, Error, Over, Result, Tensor, broadcast::broadcast_index, broadcast_shapes,
    cast, check_shapes, common_element, ensure, generate, matmul, reshaped, sum,
};

/// A letter, or below them all an axis of the ellipsis; its last axis has the highest label.
type Label = i32;

/// A tensor with a label for each axis.
struct Term {
    tensor: Tensor,
    labels: Vec<Label>,
}

/// The labels of `text`, in which an ellipsis stands for `hidden(letters)` axes.
fn parse(text: &str, hidden: impl Fn(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let valid = before.chars().chain(after.chars()).all(|letter| letter.is_ascii_alphabetic());
    ensure!(valid, of_value, "invalid subscripts '{text}' in einsum");
    let hidden = if text.contains("...") { hidden(before.len() + after.len()) } else { 0 };
    let letters = |text: &str| text.bytes().map(Label::from).collect::<Vec<_>>();
    Ok([letters(before), (-(hidden as Label)..0).collect(), letters(after)].concat())
}

struct Summation<'b> {
    b: &'b Builder,
    element: Element,
    extents: Vec<(Label, Value)>,
}

impl Summation<'_> {
    fn shape(&self, labels: &[Label]) -> Shape {
        let extent =
            |label| self.extents.iter().find(|known| known.0 == label).map(|known| known.1);
        labels.iter().filter_map(|&label| extent(label)).collect()
    }

    /// The product of `terms` summed over every label but `kept`, in that order.
    fn directly(&self, terms: &[&Term], kept: &[Label]) -> Result<Tensor> {
        let (b, mut labels) = (self.b, kept.to_vec());
        for &label in terms.iter().flat_map(|term| &term.labels) {
            labels.extend((!labels.contains(&label)).then_some(label));
        }
        let products = generate(b, self.element, &self.shape(&labels), |index| {
            let factor = |term: &&Term| {
                let position = |label| labels.iter().position(|own| own == label);
                let at: Values =
                    term.labels.iter().filter_map(position).map(|k| index[k]).collect();
                let (own, joint) = (term.tensor.shape(b), self.shape(&term.labels));
                term.tensor.at(b, &broadcast_index(b, &own, &joint, &at))
            };
            let product = terms.iter().map(factor).reduce(|x, y| Binary::Mul.on_items(b, x, y));
            product.expect("there is a term")
        });
        match labels.len() == kept.len() {
            true => Ok(products),
            false => sum(b, products, &Over::axes(kept.len()..labels.len(), false)),
        }
    }

    /// The product of two terms, summed over the labels that are not `needed` later.
    fn pair(&self, x: &Term, y: &Term, needed: &[Label]) -> Result<Term> {
        let b = self.b;
        let group = |in_x: bool, in_y: bool, kept: bool| -> Vec<Label> {
            let class =
                |l: &Label| (x.labels.contains(l), y.labels.contains(l), needed.contains(l));
            let labels = self.extents.iter().map(|known| known.0);
            labels.filter(|label| class(label) == (in_x, in_y, kept)).collect()
        };
        let (batch, inner) = (group(true, true, true), group(true, true, false));
        let (rows, columns) = (group(true, false, true), group(false, true, true));
        let labels = [&batch[..], &rows, &columns].concat();
        if inner.is_empty() || rows.is_empty() || columns.is_empty() {
            return Ok(Term { tensor: self.directly(&[x, y], &labels)?, labels });
        }
        let matrices = |term: &Term, first: &[Label], second: &[Label]| {
            let order = [&batch, first, second].concat();
            let tensor = if order == term.labels && term.tensor.shape(b) == self.shape(&order) {
                term.tensor
            } else {
                self.directly(&[term], &order)?
            };
            let sides = [first, second].map(|labels| b.product(&self.shape(labels)));
            Ok(reshaped(b, tensor, &[&self.shape(&batch)[..], &sides].concat()))
        };
        let product = matmul(b, matrices(x, &rows, &inner)?, matrices(y, &inner, &columns)?)?;
        Ok(Term { tensor: reshaped(b, product, &self.shape(&labels)), labels })
    }
}

/// The extents of the labels, the labelled operands, and the labels of the result.
fn read<'b>(
    b: &'b Builder,
    equation: &str,
    operands: &[Tensor],
) -> Result<(Summation<'b>, Vec<Term>, Vec<Label>)> {
    let (equation, element) = (equation.replace(' ', ""), common_element(operands)?.computable()?);
    let (inputs, output) =
        equation.split_once("->").map_or((&*equation, None), |(i, o)| (i, Some(o)));
    let count = inputs.split(',').count();
    ensure!(count == operands.len(), of_value, "einsum's subscripts name {count} operands");
    let (mut terms, mut extents) = (Vec::new(), Vec::<(Label, Value)>::new());
    for (text, &operand) in inputs.split(',').zip(operands) {
        let (shape, rank) = (operand.shape(b), operand.rank(b));
        let labels = parse(text, |letters| rank.saturating_sub(letters))?;
        ensure!(labels.len() == rank, of_value, "subscripts '{text}' do not fit {rank} dimensions");
        for (axis, &label) in labels.iter().enumerate() {
            let first = labels.iter().position(|&own| own == label).unwrap_or(axis);
            let message = "the axes of shape {} that share a subscript differ";
            check_shapes(b, b.eq(shape[first], shape[axis]), message, &[&shape]);
            match extents.iter_mut().find(|known| known.0 == label) {
                Some((_, known)) => {
                    *known =
                        broadcast_shapes(b, &[*known, shape[axis]].map(|e| Shape::from_elem(e, 1)))
                            [0];
                }
                None => extents.push((label, shape[axis])),
            }
        }
        terms.push(Term { tensor: cast(b, operand, element)?, labels });
    }
    let uses = |label| terms.iter().flat_map(|term| &term.labels).filter(|&&l| l == label).count();
    let hidden = extents.iter().filter(|known| known.0 < 0).count();
    let mut implied: Vec<_> =
        extents.iter().map(|k| k.0).filter(|&l| l < 0 || uses(l) == 1).collect();
    implied.sort_unstable();
    let output = output.map_or(Ok(implied), |text| parse(text, |_| hidden))?;
    let sound = (0..output.len()).all(|k| uses(output[k]) > 0 && !output[..k].contains(&output[k]));
    let complete = output.iter().filter(|&&label| label < 0).count() == hidden;
    ensure!(
        sound && complete,
        of_value,
        "the output subscripts of '{equation}' do not fit its inputs"
    );
    Ok((Summation { b, element, extents }, terms, output))
}

/// For each axis of a lone operand, the axis of the result that it runs along, unless one is summed.
pub fn einsum_targets(b: &Builder, equation: &str, x: Tensor) -> Result<Option<Vec<usize>>> {
    let (_, terms, output) = read(b, equation, &[x])?;
    Ok(terms[0].labels.iter().map(|label| output.iter().position(|own| own == label)).collect())
}

/// `numpy.einsum`. Operands are contracted from left to right, by matrix products where possible.
pub fn einsum(b: &Builder, equation: &str, operands: &[Tensor]) -> Result<Tensor> {
    let (summation, mut terms, output) = read(b, equation, operands)?;
    terms.reverse();
    let mut result = terms.pop().ok_or_else(|| Error::of_value("einsum needs an operand"))?;
    while let Some(next) = terms.pop() {
        let needed: Vec<_> = terms.iter().flat_map(|t| &t.labels).chain(&output).copied().collect();
        result = summation.pair(&result, &next, &needed)?;
    }
    if result.labels == output {
        Ok(result.tensor)
    } else {
        summation.directly(&[&result], &output)
    }
}
