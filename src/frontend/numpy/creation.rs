//! NumPy's functions that make arrays, and its dtypes.

use std::f64::consts::PI;

use looplift_graph::{Builder, DType, MathFn, Shape, Value};

use super::{
    Operand, Outcome,
    call::{Call, Function, Handler, give},
    common_element, convert,
    operand::{ELEMENT_ALIASES, convert_item},
    shapes, truth, views,
};
use crate::{
    ops::{self, Binary, Element, Error, Kind, Result, Tensor, Unary, ensure},
    signature::Step,
};

/// The rows for the scalar types, such as `numpy.float32`, which convert what they are called on.
pub fn scalar_types() -> impl Iterator<Item = (String, (&'static str, Handler))> {
    let handler: Handler = |c| {
        let element = Operand::Name(c.name.into()).to_element()?;
        match c.get("value") {
            Some(Operand::Array(x)) if x.element == element && x.rank(c.b) > 0 => {
                give(x.whole(c.b))
            }
            Some(Operand::Array(x)) => give(ops::cast(c.b, *x, element)?),
            Some(Operand::Str(text)) if element.is_float() => {
                give(Tensor::number(c.b, element, super::builtins::parse_float(text)?))
            }
            Some(value) => give(convert(c.b, value, element)?),
            None => give(Tensor::number(c.b, element, 0.0)),
        }
    };
    let numeric =
        Element::ALL.into_iter().filter(|element| !matches!(element, Element::BF16 | Element::Str));
    let names = numeric.map(Element::name).chain(ELEMENT_ALIASES.map(|alias| alias.0));
    names.map(move |name| (format!("numpy.{name}"), ("value?", handler)))
}

/// Memory order does not change a kernel's results, so any is accepted.
fn ignore_order(c: &Call) -> Result<()> {
    c.choice("order", &["C", "F", "K", "A"]).map(drop)
}

/// The element and extents of a new array: given, or like those of the first argument.
fn layout(c: &Call) -> Result<(Element, Shape)> {
    ignore_order(c)?;
    if !c.name.ends_with("_like") {
        let filled = c.optional_array("fill_value")?.map_or(Element::F64, |fill| fill.element);
        return Ok((c.element_or(filled)?, c.shape("shape")?));
    }
    let shape = if c.get("shape").is_some() { c.shape("shape")? } else { c.x()?.shape(c.b) };
    let element = c.element_or(c.x()?.element)?;
    ensure!(element != Element::Str, unsupported, "an array of strings cannot be made here");
    Ok((element, shape))
}

fn filled(c: &Call, value: f64) -> Result<Outcome> {
    let (element, shape) = layout(c)?;
    give(ops::broadcast_to(c.b, Tensor::number(c.b, element, value), &shape))
}

fn full(c: &Call) -> Result<Outcome> {
    let (element, shape) = layout(c)?;
    let fill = match c.operand("fill_value") {
        Operand::Number(x) if x.element.is_inexact() => ops::cast(c.b, *x, element)?,
        fill => convert(c.b, fill, element)?,
    };
    give(ops::broadcast_to(c.b, fill, &shape))
}

fn empty(c: &Call) -> Result<Outcome> {
    let (element, shape) = layout(c)?;
    give(ops::empty(c.b, element, &shape))
}

/// `array`, `asarray` and `astype`: a copy, unless none is asked for or needed.
fn array(c: &Call, copies: bool) -> Result<Outcome> {
    ignore_order(c)?;
    let x = c.typed(c.first())?;
    let added: Vec<_> =
        (0..c.constant_or("ndmin", 0)?.min(32) - x.rank(c.b) as i64).map(|k| k as usize).collect();
    let same = matches!(c.first(), Operand::Array(own) if own.element == x.element);
    // `copy=None` asks for one only if it is needed.
    Ok(match same && !c.flag_or("copy", copies && c.find("copy").is_none())? {
        true => match c.choice("order", &["K", "A", "C", "F"])? {
            "K" | "A" => ops::expand_window(c.b, &x.shape(c.b), &added).into(),
            order => {
                views::reshaped(c.b, x, &ops::expand(c.b, x, &added).shape(c.b), order == "F", true)
            }
        },
        false => ops::expand(c.b, x, &added).into(),
    })
}

fn arange(c: &Call) -> Result<Outcome> {
    let (zero, one) = (Operand::number(c.b, c.b.int(0)), Operand::number(c.b, c.b.int(1)));
    let (start, stop) = match (c.get("start"), c.get("stop")) {
        (Some(start), Some(stop)) => (start, stop),
        (start, stop) => (&zero, start.or(stop).unwrap_or(&Operand::None)),
    };
    let bounds = [c.scalar(start)?, c.scalar(stop)?, c.scalar(c.get("step").unwrap_or(&one))?];
    let element = c.element_or(ops::common_element(&bounds)?.promote(Element::I64)?)?;
    give(ops::range(c.b, bounds, element)?)
}

/// The items of `linspace`, before any cast to its `dtype`, and their step.
fn spaced(c: &Call) -> Result<(Tensor, Tensor)> {
    let (b, ends) = (c.b, [c.first(), c.operand("stop")]);
    let endpoint = c.get("endpoint").map_or(Ok(b.boolean(true)), |flag| truth(b, flag))?;
    let (element, count) = (common_element(&ends)?.or_f64(), c.index_or("num", 50)?);
    ops::linear_space(b, [c.scalar(ends[0])?, c.scalar(ends[1])?], count, endpoint, element)
}

fn linspace(c: &Call) -> Result<Outcome> {
    let (items, step) = spaced(c)?;
    let element = c.element_or(items.element)?;
    let items = if element.is_integer() { c.unary(Unary::Floor, items)? } else { items };
    let items = ops::cast(c.b, items, element)?;
    if c.flag("retstep")? { give(vec![items, step]) } else { give(items) }
}

fn logspace(c: &Call) -> Result<Outcome> {
    let ten = Operand::number(c.b, c.b.constant(10.0.into()));
    let exponents = Operand::Array(spaced(c)?.0);
    let powers =
        super::ufuncs::apply_binary(c.b, Binary::Pow, c.get("base").unwrap_or(&ten), &exponents)?;
    give(c.typed(&Operand::Array(powers))?)
}

/// The extents that `N` and `M` give.
fn matrix_shape(c: &Call) -> Result<[Value; 2]> {
    let rows = super::as_index(c.b, c.first())?;
    let columns = c.get("M").map_or(Ok(rows), |columns| super::as_index(c.b, columns))?;
    let shape = ops::checked_shape(c.b, &[rows, columns]);
    Ok([shape[0], shape[1]])
}

fn eye(c: &Call) -> Result<Outcome> {
    give(ops::eye(c.b, c.element_or(Element::F64)?, matrix_shape(c)?, c.index_or("k", 0)?))
}

fn ones_triangle(c: &Call) -> Result<Outcome> {
    let one = Tensor::number(c.b, c.element_or(Element::F64)?, 1.0);
    give(ops::triangle(
        c.b,
        ops::broadcast_to(c.b, one, &matrix_shape(c)?),
        false,
        c.index_or("k", 0)?,
    )?)
}

fn triangle(c: &Call, upper: bool) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    let x = if x.rank(b) == 1 { ops::broadcast_to(b, x, &[x.extent(b, 0); 2]) } else { x };
    give(ops::triangle(b, x, upper, c.index_or("k", 0)?)?)
}

fn triangle_indices(c: &Call, upper: bool) -> Result<Outcome> {
    let (rows, columns) = match c.optional_array("arr")? {
        Some(like) if like.rank(c.b) == 2 => (like.extent(c.b, 0), like.extent(c.b, 1)),
        Some(_) => return Err(Error::of_value("input array must be 2-d")),
        None => (c.index_or("n", 0)?, c.index_or(if c.get("m").is_some() { "m" } else { "n" }, 0)?),
    };
    let shape = ops::checked_shape(c.b, &[rows, columns].map(|extent| c.b.max(extent, c.b.int(0))));
    give(ops::triangle_indices(c.b, [shape[0], shape[1]], upper, c.index_or("k", 0)?).to_vec())
}

/// Vector `k` laid along axis `k` of a grid: repeated along the others, unless it is `sparse`.
fn grid(b: &Builder, vectors: &[Tensor], sparse: bool) -> Vec<Tensor> {
    let shape: Shape = vectors.iter().map(|vector| vector.extent(b, 0)).collect();
    let lay = |(axis, &vector): (usize, &Tensor)| {
        let extent = |k: usize| if sparse && k != axis { b.int(1) } else { shape[k] };
        let shape: Shape = (0..shape.len()).map(extent).collect();
        ops::generate(b, vector.element, &shape, |index| vector.at(b, &[index[axis]]))
    };
    vectors.iter().enumerate().map(lay).collect()
}

fn meshgrid(c: &Call) -> Result<Outcome> {
    let vectors = c.rest.iter().map(|operand| Ok(ops::flatten(c.b, operand.to_array(c.b)?)));
    let mut vectors = vectors.collect::<Result<Vec<_>>>()?;
    let swap = usize::from(c.choice("indexing", &["xy", "ij"])? == "xy" && vectors.len() > 1);
    ensure!(!vectors.is_empty(), unsupported, "`numpy.meshgrid` needs an array");
    vectors.swap(0, swap);
    let mut grids = grid(c.b, &vectors, c.flag("sparse")?);
    grids.swap(0, swap);
    give(grids)
}

/// The items that a slice stands for in `mgrid` and its kin, where an imaginary step is a count.
fn slice_items(b: &Builder, [start, stop, step]: &[Operand; 3]) -> Result<Tensor> {
    let bound = |bound: &Operand, default| match bound.as_tensor() {
        Some(x) if x.rank(b) == 0 => Ok(x),
        None if *bound == Operand::None => Ok(Tensor::of(b, b.int(default))),
        _ => Err(Error::of_type("the bounds of a grid must be numbers")),
    };
    let bounds = [bound(start, 0)?, bound(stop, 0)?, bound(step, 1)?];
    if !bounds[2].element.is_complex() {
        return ops::range(b, bounds, ops::common_element(&bounds)?.promote(Element::I64)?);
    }
    let count = ops::cast(b, ops::unary(b, Unary::Abs, bounds[2])?, Element::I64)?.value;
    Ok(ops::linear_space(b, [bounds[0], bounds[1]], count, b.boolean(true), Element::F64)?.0)
}

/// A subscript of `mgrid`, `ogrid`, `r_` or `c_`.
pub fn index_trick(b: &Builder, name: &str, index: &Operand) -> Result<Outcome> {
    let several = matches!(index, Operand::Tuple(_));
    let entries = if several { index.one_or_many() } else { std::slice::from_ref(index) };
    let expand = |entry: &Operand| match entry {
        Operand::Slice(bounds) => slice_items(b, bounds).map(Operand::Array),
        _ if name.ends_with("grid") => Err(Error::of_type("a grid is made from slices")),
        _ => Ok(entry.clone()),
    };
    let entries = entries.iter().map(expand).collect::<Result<Vec<_>>>()?;
    let element = common_element(&entries.iter().collect::<Vec<_>>())?;
    let parts = entries.iter().map(|entry| Ok(shapes::at_least(b, convert(b, entry, element)?, 1)));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    match name {
        "numpy.mgrid" | "numpy.ogrid" if !several => give(parts[0]),
        "numpy.mgrid" => give(ops::stack(b, &grid(b, &parts, false), 0)?),
        "numpy.ogrid" => give(grid(b, &parts, true)),
        "numpy.r_" => give(ops::concatenate(b, &parts, 0)?),
        "numpy.c_" if parts.iter().all(|part| part.rank(b) <= 2) => {
            give(shapes::column_stack(b, &parts)?)
        }
        _ => Err(Error::unsupported(format!("this subscript of `{name}` is not supported"))),
    }
}

fn is_subdtype(c: &Call) -> Result<Outcome> {
    let element = c.first().to_element()?;
    let kinds = match c.operand("arg2") {
        Operand::Name(name) => match &**name {
            "numpy.number" => Some(Kind::Unsigned..=Kind::Complex),
            "numpy.integer" => Some(Kind::Unsigned..=Kind::Signed),
            "numpy.unsignedinteger" => Some(Kind::Unsigned..=Kind::Unsigned),
            "numpy.signedinteger" => Some(Kind::Signed..=Kind::Signed),
            "numpy.inexact" => Some(Kind::Float..=Kind::Complex),
            "numpy.floating" => Some(Kind::Float..=Kind::Float),
            "numpy.complexfloating" => Some(Kind::Complex..=Kind::Complex),
            _ => None,
        },
        _ => None,
    };
    let belongs = match kinds {
        Some(kinds) => kinds.contains(&element.kind()),
        None => c.operand("arg2").to_element()? == element,
    };
    give(Operand::number(c.b, c.b.boolean(belongs)))
}

fn limits(c: &Call, integer: bool) -> Result<Outcome> {
    let element = c.first().to_element()?.computable()?.real();
    let fitting = if integer { element.is_integer() } else { element.is_float() };
    ensure!(fitting, of_value, "`{}` does not take {element}", c.name);
    give(Operand::Limits(element))
}

fn fill_diagonal(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    ensure!(x.rank(b) == 2, unsupported, "`numpy.fill_diagonal` is supported for matrices");
    let values = ops::flatten(b, convert(b, c.operand("val"), x.element)?);
    let (count, side) = (values.extent(b, 0), b.min(x.extent(b, 0), x.extent(b, 1)));
    let trips = b.select(b.gt(count, b.int(0)), side, b.int(0));
    Ok(Outcome::Changed(ops::change_each(b, &[trips], x, |x, at| {
        x.put(b, &[at[0]; 2], values.at(b, &[b.modulo(at[0], count)]))
    })))
}

fn copy_into(c: &Call, items: Tensor) -> Result<Outcome> {
    Ok(Outcome::Changed(ops::assign(c.b, c.x()?, &c.x()?.whole(c.b), items)?))
}

/// The window of `M` items that is the sum of these multiples of `cos(0)`, `cos(θ)`, `cos(2θ)`…
fn cosine_window(c: &Call, weights: &[f64]) -> Result<Outcome> {
    let (b, number) = (c.b, |value: f64| c.b.constant(value.into()));
    let length = ops::checked_shape(b, &[b.max(c.index_or("M", 0)?, b.int(0))])[0];
    let (last, real) = (b.sub(length, b.int(1)), |value| b.cast(value, DType::F64));
    give(ops::tabulate(b, &[length], |at| {
        let offset = real(b.sub(b.add(at[0], at[0]), last));
        let term = |sum, (k, &weight): (i32, _)| {
            let angle = b.div(b.mul(number(f64::from(k) * PI), offset), real(last));
            b.add(sum, b.mul(number(weight), b.math(MathFn::Cos, &[angle])))
        };
        let sum = (1..).zip(&weights[1..]).fold(number(weights[0]), term);
        b.select(b.eq(last, b.int(0)), number(1.0), sum)
    }))
}

fn vandermonde(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    ensure!(x.rank(b) == 1, of_value, "x must be a one-dimensional array or sequence.");
    let (element, rows) = (x.element.computable()?.promote(Element::I64)?, x.extent(b, 0));
    let columns = c.get("N").map_or(Ok(rows), |columns| super::as_index(b, columns))?;
    let factors = ops::generate(b, element, &ops::checked_shape(b, &[rows, columns]), |at| {
        let (one, own) =
            (Tensor::number(b, element, 1.0), ops::cast_item(b, x.at(b, &at[..1]), element));
        ops::choose(b, b.eq(at[1], b.int(0)), one, own)
    });
    let powers = ops::accumulate(b, Binary::Mul, factors, 1)?;
    let flipped: &[usize] = if c.flag("increasing")? { &[] } else { &[1] };
    give(ops::view(b, powers, &ops::flip_window(b, &powers.shape(b), flipped)))
}

pub const FUNCTIONS: &[Function] = &[
    ("zeros", "shape dtype? order?", |c| filled(c, 0.0)),
    ("ones", "shape dtype? order?", |c| filled(c, 1.0)),
    ("empty ndarray", "shape dtype? | order?", empty),
    ("full", "shape fill_value dtype? order?", full),
    ("zeros_like", "a dtype? order? | shape?", |c| filled(c, 0.0)),
    ("ones_like", "a dtype? order? | shape?", |c| filled(c, 1.0)),
    ("empty_like", "prototype dtype? order? | shape?", empty),
    ("full_like", "a fill_value dtype? order? | shape?", full),
    ("array", "object dtype? | copy? order? ndmin?", |c| array(c, true)),
    ("asarray asanyarray", "a dtype? order? | copy?", |c| array(c, false)),
    ("astype .astype", "x dtype | copy? order?", |c| array(c, true)),
    ("copy .copy", "a order?", |c| array(c, true)),
    ("ascontiguousarray asfortranarray", "a dtype?", |c| {
        let x = shapes::at_least(c.b, c.typed(c.first())?, 1);
        let (own, by_columns) = (c.x()?, c.name.contains("fortran"));
        Ok(match x.element == own.element {
            true => views::reshaped(c.b, own, &x.shape(c.b), by_columns, true),
            false => x.into(),
        })
    }),
    (".view", "a dtype?", |c| match c.element_or(c.x()?.element)? {
        same if same == c.x()?.element => give(c.x()?.whole(c.b)),
        other => Ok(Outcome::Alias(ops::reinterpret(c.b, c.x()?, other)?, vec![Step::Within(0)])),
    }),
    ("arange", "start? stop? step? dtype?", arange),
    ("linspace", "start stop num? endpoint? retstep? dtype?", linspace),
    ("logspace", "start stop num? endpoint? base? dtype?", logspace),
    ("eye", "N M? k? dtype?", eye),
    ("identity", "n dtype?", eye),
    ("tri", "N M? k? dtype?", ones_triangle),
    ("triu", "m k?", |c| triangle(c, true)),
    ("tril", "m k?", |c| triangle(c, false)),
    ("triu_indices", "n k? m?", |c| triangle_indices(c, true)),
    ("tril_indices", "n k? m?", |c| triangle_indices(c, false)),
    ("triu_indices_from", "arr k?", |c| triangle_indices(c, true)),
    ("tril_indices_from", "arr k?", |c| triangle_indices(c, false)),
    ("diag", "v k?", |c| match (c.x()?, c.index_or("k", 0)?) {
        (x, k) if x.rank(c.b) == 1 => give(ops::diagonal_matrix(c.b, x, k)),
        (x, k) if x.rank(c.b) == 2 => Ok(views::diagonal(c.b, x, [0, 1], k)),
        _ => Err(Error::of_value("Input must be 1- or 2-d.")),
    }),
    ("vander", "x N? increasing?", vandermonde),
    ("hanning", "M", |c| cosine_window(c, &[0.5, 0.5])),
    ("hamming", "M", |c| cosine_window(c, &[0.54, 0.46])),
    ("blackman", "M", |c| cosine_window(c, &[0.42, 0.5, 0.08])),
    ("meshgrid", "* sparse? indexing?", meshgrid),
    ("indices", "dimensions dtype?", |c| {
        let (b, element) = (c.b, c.element_or(Element::I64)?);
        let count =
            |&extent: &Value| ops::cast(b, ops::tabulate(b, &[extent], |at| at[0]), element);
        let vectors = c.shape("dimensions")?.iter().map(count).collect::<Result<Vec<_>>>()?;
        give(ops::stack(b, &grid(b, &vectors, false), 0)?)
    }),
    (".fill", "a value", |c| {
        copy_into(
            c,
            c.scalar(&Operand::Array(convert_item(c.b, c.operand("value"), c.x()?.element)?))?,
        )
    }),
    ("copyto", "dst src", |c| {
        let element = common_element(&[c.first(), c.operand("src")])?;
        let items = if matches!(c.operand("src"), Operand::Number(_)) {
            convert(c.b, c.operand("src"), element)?
        } else {
            c.array("src")?
        };
        copy_into(c, super::ufuncs::check_output(c.b, items, c.x()?)?)
    }),
    ("fill_diagonal", "a val", fill_diagonal),
    ("dtype", "dtype", |c| give(Operand::DType(c.first().to_element()?))),
    ("result_type promote_types", "*", |c| {
        give(Operand::DType(common_element(&c.rest.iter().collect::<Vec<_>>())?))
    }),
    ("issubdtype", "arg1 arg2", is_subdtype),
    ("finfo", "dtype", |c| limits(c, false)),
    ("iinfo", "dtype", |c| limits(c, true)),
    ("iscomplexobj", "x", |c| give(Operand::number(c.b, c.b.boolean(c.x()?.element.is_complex())))),
];
