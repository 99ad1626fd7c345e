//! Variants, and what `ragged.py` and `variant.py` cannot say in Python.

use looplift_graph::{DType, ErrorKind, Value};

use super::{
    column::ItemType,
    lists::Listed,
    object::{Atom, Kind, Object},
    translator::{Flow, Stop, Translator, refuse, type_error},
};
use crate::{
    ops::Element,
    variant::{ComponentType, NOT_A_COMPONENT},
};

/// The functions that [`Translator::call_intrinsic`] translates.
pub const INTRINSICS: [&str; 8] = [
    "prelude.aligned",
    "prelude.aligned_with_first",
    "prelude.component_type",
    "prelude.constant",
    "prelude.is_list",
    "prelude.is_same_view",
    "prelude.rows_of",
    "prelude.variant_of",
];

/// The attributes that are a variant's parts.
const PARTS: [&str; 3] = ["_rows", "_slots", "shape"];

/// The type of the components that are entries of this type, if it shows.
fn component_type(ty: &ItemType) -> Flow<Option<ComponentType>> {
    let plain = |element, flat_rank| ComponentType { element, flat_rank, ragged: None };
    Ok(match ty {
        ItemType::Unknown => None,
        _ if let Some(scalar) = ty.promoted() => Some(plain(scalar.element, 0)),
        &ItemType::Array(element, rank, _) => Some(plain(element, rank)),
        ItemType::Tuple(Kind::Optional | Kind::Bare, fields) => component_type(&fields[1])?,
        ItemType::Tuple(Kind::Ragged { .. }, fields)
            if let ItemType::Array(splits, ..) = fields[1] =>
        {
            component_type(&fields[0])?.map(|values| {
                let levels = values.ragged.map_or(0, |it| it.0);
                ComponentType { ragged: Some((levels + 1, splits)), ..values }
            })
        }
        _ => return type_error(NOT_A_COMPONENT),
    })
}

impl Translator<'_> {
    pub fn call_intrinsic(&mut self, name: &str, arguments: &[Object]) -> Flow<Object> {
        let b = self.b;
        let boolean = |truth| Object::number(b, b.boolean(truth));
        Ok(match (&name["prelude.".len()..], arguments) {
            ("aligned", operands) => {
                let (like, flat) = self.aligned(operands)?;
                Object::tuple([like].into_iter().chain(flat))
            }
            ("aligned_with_first", operands) => {
                let (like, flat) = self.aligned_with_first(operands)?;
                Object::tuple([like].into_iter().chain(flat))
            }
            ("component_type", [list, dtype]) => self.components_type(list, dtype)?,
            ("constant", [number, Object::Atom(Atom::Str(name))]) => {
                let Some(known) = b.as_int(self.index(number)?) else {
                    let message = format!("`{name}` decides the type of the result");
                    return refuse(message, "give it as a constant");
                };
                Object::number(b, b.int(known))
            }
            ("is_list", [object]) => boolean(object.as_list().is_some()),
            ("is_same_view", [first, second]) => boolean(first == second),
            ("rows_of", [values, Object::Array(splits)]) => {
                Object::ragged(values.clone(), splits.clone())
            }
            ("variant_of", parts) => Object::record(Kind::Variant, parts.iter().cloned()),
            _ => return type_error(format!("{name}() cannot take these arguments")),
        })
    }

    /// For a list of components: their dtype, their number of axes if any shows it, the dtype of
    /// their splits, and whether some may be missing.
    fn components_type(&mut self, list: &Object, dtype: &Object) -> Flow<Object> {
        let (b, list) = (self.b, list.as_list().ok_or(Stop::Reported)?);
        let listed = self.listed(list)?;
        let own_type = |item: &Object| match item {
            Object::Array(view) => Ok(ItemType::Array(view.element, view.rank(), Vec::new())),
            _ => self.common_type(std::slice::from_ref(item)),
        };
        let types = match listed {
            Listed::Known(items) => items.iter().map(own_type).collect::<Flow<_>>()?,
            Listed::Packed { run, .. } => vec![run.column.ty()],
        };
        let element = match dtype {
            Object::Atom(Atom::None) => None,
            Object::Atom(Atom::Library(name)) if &**name == "builtins.object" => Some(Element::Str),
            _ => Some(self.operand(dtype)?.to_element()?),
        };
        let given = types.iter().map(component_type).collect::<Flow<Vec<_>>>()?;
        let common = ComponentType::common(given.into_iter().flatten(), element)
            .map_err(|error| Stop::raise(ErrorKind::Value, error.message()))?;
        let may_lack = types.iter().any(|it| matches!(it, ItemType::Tuple(Kind::Optional, _)));
        let element = common.map(|it| it.element).or(element).unwrap_or(Element::F64);
        let splits = common.and_then(|it| it.ragged).map_or(DType::I64.into(), |it| it.1);
        Ok(Object::tuple([
            Object::Atom(Atom::DType(element)),
            common.map_or(Object::NONE, |it| Object::number(b, b.int(it.flat_rank as i64))),
            Object::Atom(Atom::DType(splits)),
            Object::number(b, b.boolean(may_lack)),
        ]))
    }

    pub fn variant_attribute(&mut self, variant: &Object, name: &str) -> Flow<Object> {
        let parts = variant.as_record();
        match (name, PARTS.iter().position(|it| *it == name)) {
            (_, Some(at)) => Ok(parts[at].clone()),
            ("dtype", _) => self.attribute(&parts[0], name),
            ("components", _) => Ok(Object::record(Kind::Components, [variant.clone()])),
            _ => {
                let message = format!("'Variant' object has no attribute '{name}'");
                Err(Stop::raise(ErrorKind::Named("AttributeError".into()), message))
            }
        }
    }

    pub fn component_count(&mut self, variant: &Object) -> Flow<Value> {
        let [rows, slots, _] = variant.as_record() else { return Err(Stop::Reported) };
        let count = self.split(slots, &mut |this, slots| {
            let listed = if slots == Object::NONE { rows.clone() } else { slots };
            this.call(&Object::library("builtins.len"), [listed].into())
        })?;
        let count = self.index(&count)?;
        Ok(self.b.select(self.chosen, count, self.b.int(0)))
    }
}
