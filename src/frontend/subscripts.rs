//! Reading and assigning `container[index]`.

use looplift_graph::{ErrorKind, Value};

use super::{
    numpy::{self, Outcome},
    object::{Atom, Class, Kind, Object, Scalar},
    sequences::characters,
    translator::{Flow, Translator, refuse, type_error},
};
use crate::ops::{self, Slice};

impl Translator<'_> {
    /// The position that an index stands for. Raises `IndexError` if there is none.
    pub fn position(&mut self, sequence: &Object, index: &Object) -> Flow<Value> {
        let (b, index, length) = (self.b, self.index(index)?, self.length(sequence)?);
        let position = ops::wrap_index(b, index, length);
        let message = format!("{} index {{}} is out of range for {{}} items", sequence.type_name());
        self.ensure(b.in_range(position, length), ErrorKind::Index, message, &[index, length])?;
        Ok(position)
    }

    /// The first position, the step and the number of the items that a slice selects.
    pub fn positions(
        &mut self,
        sequence: &Object,
        bounds: &[Object],
    ) -> Flow<(Value, Value, Value)> {
        let mut bound =
            |at: usize| (bounds[at] != Object::NONE).then(|| self.index(&bounds[at])).transpose();
        let slice = Slice { start: bound(0)?, stop: bound(1)?, step: bound(2)? };
        Ok(slice.resolve(self.b, self.length(sequence)?))
    }

    /// The positions that a slice selects, as a `range`.
    fn range_of(&mut self, sequence: &Object, bounds: &[Object]) -> Flow<Object> {
        let (b, (first, step, count)) = (self.b, self.positions(sequence, bounds)?);
        Ok(Object::record(
            Kind::Range,
            [first, b.add(first, b.mul(count, step)), step].map(|it| Object::number(b, it)),
        ))
    }

    /// `index`, with the integers that a list has promoted to floats as they were.
    pub fn own_index(&self, index: &Object) -> Object {
        match index {
            Object::Scalar(it) if it.tensor.element.is_inexact() => self.own_number(index),
            Object::Record(kind @ (Kind::Tuple | Kind::Slice), parts) => {
                Object::record(kind.clone(), parts.iter().map(|it| self.own_index(it)))
            }
            _ => index.clone(),
        }
    }

    pub fn get_item(&mut self, container: &Object, index: &Object) -> Flow<Object> {
        let index = &self.own_index(index);
        let parts = index.as_tuple().map_or(std::slice::from_ref(index), |parts| parts);
        let open: Vec<_> =
            parts.iter().filter(|it| matches!(self.narrow(it), Object::OneOf(_))).collect();
        self.split(container, &mut |this, container| {
            this.split_all(std::slice::from_ref(index), &mut |this| {
                if container.as_array().is_some()
                    && open.iter().any(|it| this.narrow(it) == Object::NONE)
                {
                    this.worth_trying.strict_indices = true;
                    if this.strategy.strict_indices {
                        return type_error("a value that is None cannot be used here in a kernel");
                    }
                }
                let index = this.spelt_out(&container, &this.narrow(index))?;
                this.subscript(&container, &index)
            })
        })
    }

    /// `index`, unless it is a tuple of unknown length that indexes an array. That is taken to have
    /// an item for each axis.
    pub fn spelt_out(&mut self, container: &Object, index: &Object) -> Flow<Object> {
        if !matches!(index, Object::Ref(Class::Tuple, _)) || matches!(container, Object::Ref(..)) {
            return Ok(index.clone());
        }
        self.worth_trying.strict_indices = true;
        let (Object::Array(view), true) = (container, self.strategy.strict_indices) else {
            return refuse("the length of this index depends on the run", "name each of its items");
        };
        let (b, length, rank) = (self.b, self.length(index)?, view.rank() as i64);
        self.ensure(
            b.le(length, b.int(rank)),
            ErrorKind::Index,
            "too many indices for array",
            &[],
        )?;
        let message = "a tuple whose length depends on the run must index every axis";
        self.ensure(b.eq(length, b.int(rank)), ErrorKind::Runtime, message, &[])?;
        Ok(Object::tuple(
            (0..rank).map(|at| self.item_at(index, b.int(at))).collect::<Flow<Vec<_>>>()?,
        ))
    }

    fn has_array_part(&self, index: &Object) -> bool {
        let parts = index.as_tuple().map_or(std::slice::from_ref(index), |parts| parts);
        parts.iter().any(|it| self.narrow(it).as_array().is_some())
    }

    fn subscript(&mut self, container: &Object, index: &Object) -> Flow<Object> {
        let b = self.b;
        match (container, index) {
            (Object::Atom(Atom::Library(name)), _) if &**name == "numpy.s_" => Ok(index.clone()),
            _ if container.is_stored_string() => characters(),
            (
                Object::Array(_) | Object::Scalar(_) | Object::Atom(Atom::None | Atom::Library(_)),
                _,
            ) => {
                let array = self.operand(container)?;
                match numpy::subscript(b, &array, &self.operand(index)?)? {
                    // A 0-d array indexes as an integer does, but gives a copy.
                    Outcome::View(window)
                        if container.as_array().is_none() || self.has_array_part(index) =>
                    {
                        Ok(Object::Array(self.new_array(ops::view(b, array.to_array(b)?, &window))))
                    }
                    outcome => self.outcome(outcome, std::slice::from_ref(container)),
                }
            }
            (Object::Atom(Atom::Str(text)), Object::Record(Kind::Slice, bounds)) => {
                let positions = self.range_of(container, bounds)?;
                self.substring(text, &positions)
            }
            (Object::Ref(Class::Dict | Class::Instance(_) | Class::Object(_), _), _) => {
                self.call_method(container, "__getitem__", [index.clone()].into())
            }
            (Object::Record(Kind::Ragged { .. }, _), _) => self.ragged_subscript(container, index),
            (Object::Record(Kind::Components, _), Object::Record(Kind::Slice, bounds)) => {
                let positions = self.range_of(container, bounds)?;
                self.prelude("items_at", [container.clone(), positions])
            }
            (
                Object::Ref(Class::List | Class::Tuple, _)
                | Object::Record(Kind::Tuple | Kind::Named(..) | Kind::Range, _),
                Object::Record(Kind::Slice, bounds),
            ) => {
                let positions = self.range_of(container, bounds)?;
                let is_constant = positions.as_record().iter().all(|it| it.as_int(b).is_some());
                let Some(items) = self.present_items(container)?.filter(|_| is_constant) else {
                    return match container {
                        Object::Ref(Class::List, _) => {
                            self.prelude("items_at", [container.clone(), positions])
                        }
                        Object::Record(Kind::Range, _) => {
                            self.prelude("subrange", [container.clone(), positions])
                        }
                        _ => Ok(self
                            .prelude("items_at", [container.clone(), positions])?
                            .relabelled(Class::Tuple)),
                    };
                };
                let positions = self.all_items(&positions)?;
                let items = positions
                    .iter()
                    .filter_map(|at| items.get(at.as_int(b)? as usize).cloned())
                    .collect();
                Ok(if container.is_tuple() { Object::tuple(items) } else { self.new_list(items) })
            }
            (
                Object::Ref(Class::List | Class::Deque | Class::Tuple, _)
                | Object::Atom(Atom::Str(_))
                | Object::Record(Kind::Tuple | Kind::Named(..) | Kind::Range | Kind::Components, _),
                _,
            ) => {
                let position = self.position(container, index)?;
                self.item_at(container, position)
            }
            (Object::Record(Kind::Method(name), owner), _) => refuse(
                format!("a {} has no attribute `{name}` that can be indexed", owner[0].type_name()),
                "check the attribute's name",
            ),
            _ => type_error(format!("'{}' object is not subscriptable", container.type_name())),
        }
    }

    pub fn set_item(&mut self, container: &Object, index: &Object, value: &Object) -> Flow<()> {
        let (b, index) = (self.b, &self.own_index(index));
        let mut store = |this: &mut Self, container: Object| match (&container, this.narrow(index))
        {
            (Object::Array(view), _) => {
                this.split_all(&[index.clone(), value.clone()], &mut |this| {
                    if this.narrow(value) == Object::NONE && !view.element.is_inexact() {
                        return type_error("None cannot be stored in an array of integers");
                    }
                    let index = this.spelt_out(&container, &this.narrow(index))?;
                    let (index, value) = (this.operand(&index)?, this.operand(value)?);
                    this.write(view, |root, window| numpy::store(b, root, window, &index, &value))
                        .map(|()| Object::NONE)
                })
            }
            (Object::Ref(Class::List, _), Object::Record(Kind::Slice, bounds)) => {
                let positions = this.range_of(&container, &bounds)?;
                this.prelude("replace_items", [container.clone(), positions, value.clone()])
            }
            (Object::Ref(Class::List | Class::Deque, list), index) => {
                let position = this.position(&container, &index)?;
                this.set_list_item(*list, position, value).map(|()| Object::NONE)
            }
            (
                Object::Ref(Class::Dict | Class::Instance(_) | Class::Object(_), _)
                | Object::Record(Kind::Ragged { .. }, _),
                index,
            ) => this.call_method(&container, "__setitem__", [index, value.clone()].into()),
            (
                Object::Scalar(Scalar { weak: false, .. }),
                Object::Atom(Atom::Ellipsis) | Object::Record(Kind::Tuple, _),
            ) => refuse(
                "a 0-d array that the kernel made cannot be written",
                "use a variable, or an array of one item",
            ),
            (Object::Record(Kind::Components, _), _) => {
                refuse("a variant's components cannot be replaced", "change `list(...)` of them")
            }
            _ => type_error(format!(
                "'{}' object does not support item assignment",
                container.type_name()
            )),
        };
        self.split(container, &mut store).map(drop)
    }
}
