//! Operators and NumPy's functions on whole ragged arrays. The loops are in `ragged.py`.

use looplift_graph::ErrorKind;

use super::{
    calls::Arguments,
    column::ItemType,
    numpy::{self, Operator},
    object::{Kind, Object},
    translator::{Flow, Stop, Translator, refuse},
};

/// Besides the ufuncs, NumPy's functions that apply to each item of a ragged array.
pub const ELEMENTWISE: &str = "angle around astype clip copy divmod full_like isclose isneginf \
    isposinf modf nan_to_num ones_like round sinc where zeros_like";

/// NumPy's functions that run along an axis of a ragged array, after the helper that runs them.
pub const ALONG_AN_AXIS: [(&str, &str); 3] = [
    (
        "rows_reduced",
        "all amax amin any argmax argmin count_nonzero max mean median min nanargmax nanargmin \
         nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar prod ptp std sum var",
    ),
    ("rows_scanned", "cumprod cumsum nancumprod nancumsum"),
    ("rows_sorted", "argsort sort"),
];

/// The functions that are also methods of a ragged array.
pub const METHODS: &str = "all any argmax argmin argsort astype clip copy cumprod cumsum max mean min prod round std sum var";

/// NumPy's functions that take a sequence of arrays.
const OF_SEQUENCES: &str = "array asarray column_stack concat concatenate hstack stack vstack";

const BY_ROW: &str = "loop over its rows, or use its `flat_values`";

pub(super) fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

impl Translator<'_> {
    /// The operand whose rows the result has, and what stands for each against its flat values.
    pub fn aligned(&mut self, operands: &[Object]) -> Flow<(Object, Vec<Object>)> {
        let mut deepest = None;
        for operand in operands.iter().filter(|it| it.is_ragged()) {
            let (flat, levels) = self.ragged_levels(operand)?;
            let depth = (levels.len(), flat.rank());
            if deepest.is_none_or(|(most, _)| depth > most) {
                deepest = Some((depth, operand));
            }
        }
        let like = deepest.ok_or(Stop::Reported)?.1;
        let spread = |operand: &Object| match operand {
            Object::Atom(_) => Ok(operand.clone()),
            _ if operand == like => Ok(Object::Array(self.ragged_levels(like)?.0)),
            _ => self.prelude("spread", [operand.clone(), like.clone()]),
        };
        Ok((like.clone(), operands.iter().map(spread).collect::<Flow<_>>()?))
    }

    /// As [`aligned`](Self::aligned), where the first operand is to hold the result.
    pub fn aligned_with_first(&mut self, operands: &[Object]) -> Flow<(Object, Vec<Object>)> {
        let (like, flat) = self.aligned(operands)?;
        if like != operands[0] {
            let message = "the result has more axes than the ragged array that is to hold it";
            return Err(Stop::raise(ErrorKind::Value, message));
        }
        Ok((like, flat))
    }

    /// What `apply` makes of the operands' flat values, in their rows.
    pub fn ragged_map(
        &mut self,
        operands: &[Object],
        apply: impl FnOnce(&mut Self, Vec<Object>) -> Flow<Object>,
    ) -> Flow<Object> {
        let (like, flat) = self.aligned(operands)?;
        let result = apply(self, flat)?;
        let mut in_rows =
            |it: &Object| self.prelude("Ragged.with_flat_values", [like.clone(), it.clone()]);
        match result.as_tuple() {
            Some(parts) => parts.iter().map(in_rows).collect::<Flow<Vec<_>>>().map(Object::tuple),
            None => in_rows(&result),
        }
    }

    /// Has `write` change the flat values of `target`, given what stands for `operands` there.
    pub fn ragged_update(
        &mut self,
        target: &Object,
        operands: &[Object],
        write: impl FnOnce(&mut Self, Object, Vec<Object>) -> Flow<Object>,
    ) -> Flow<Object> {
        let (like, mut flat) =
            self.aligned_with_first(&[std::slice::from_ref(target), operands].concat())?;
        write(self, flat.remove(0), flat).map(|_| like)
    }

    pub fn ragged_binary(&mut self, op: Operator, left: &Object, right: &Object) -> Flow<Object> {
        if matches!(op, Operator::MatMul | Operator::In | Operator::NotIn) {
            return refuse("this operator does not apply to a whole ragged array", BY_ROW);
        }
        self.ragged_map(&[left.clone(), right.clone()], |this, flat| {
            this.binary(op, &flat[0], &flat[1])
        })
    }

    /// Whether a library call is one for [`ragged_function`](Self::ragged_function).
    pub fn takes_ragged(&self, name: &str, arguments: &Arguments) -> bool {
        let Some(first) = arguments.positional.first() else { return false };
        let short = name.strip_prefix("numpy.");
        if short.is_some_and(|it| is_among(it, OF_SEQUENCES)) {
            return matches!(first, Object::Record(Kind::Ragged { .. } | Kind::Components, _))
                || self.holds_ragged(first);
        }
        (short.is_some() || matches!(name, "builtins.abs" | "builtins.divmod"))
            && arguments.all().iter().any(Object::is_ragged)
    }

    fn holds_ragged(&self, sequence: &Object) -> bool {
        if let Some(items) = self.known_items(sequence) {
            return items.iter().any(Object::is_ragged);
        }
        let ty = sequence.as_list().map(|list| self.item_type_in(self.peek(list)));
        matches!(ty, Some(Ok(ItemType::Tuple(Kind::Ragged { .. }, _))))
    }

    pub fn ragged_function(&mut self, name: &str, mut arguments: Arguments) -> Flow<Object> {
        let (short, function) =
            (name.split_once('.').map_or(name, |it| it.1), Object::library(name));
        if let Some((helper, _)) = ALONG_AN_AXIS.iter().find(|it| is_among(short, it.1)) {
            return self.call(&Object::library(*helper), arguments.after(&function));
        }
        if is_among(short, OF_SEQUENCES) && !self.holds_ragged(&arguments.positional[0]) {
            arguments.positional[0] = self.list_of(&arguments.positional[0])?;
            return self.call(&function, arguments);
        }
        if matches!(short, "concatenate" | "concat") {
            return self.call(&Object::library("rows_concatenated"), arguments);
        }
        let Arguments { positional, mut keywords } = arguments;
        let out = keywords.iter().position(|it| &*it.0 == "out" && it.1 != Object::NONE);
        let applies = numpy::is_ufunc(short) || is_among(short, ELEMENTWISE);
        match out {
            Some(out) if applies && keywords[out].1.is_ragged() => self.ragged_update(
                &keywords[out].1.clone(),
                &positional,
                |this, own, positional| {
                    keywords[out].1 = own;
                    this.call(&function, Arguments { positional, keywords })
                },
            ),
            None if applies && positional.iter().any(Object::is_ragged) => self
                .ragged_map(&positional, |this, positional| {
                    this.call(&function, Arguments { positional, keywords })
                }),
            _ => refuse(format!("`{name}` does not apply to a whole ragged array"), BY_ROW),
        }
    }
}
