//! Lends NumPy's arrays to a call, or copies of those that compiled code cannot reach.

use looplift::{Array, call::any_written_is_shared, signature::ArgumentType};
use pyo3::{prelude::*, types::PyList};

use super::{Arguments, Copied, write_back};
use crate::{
    arrays::{self, Borrowed, NumPy},
    errors::refuse,
    strings::holds_objects,
};

impl<'py> Arguments<'py> {
    /// Makes an array the graph's next argument.
    #[inline]
    pub(super) fn lend(&mut self, array: &NumPy<'py>) -> PyResult<()> {
        let Some(element) = arrays::reachable(array) else { return self.lend_copy(array) };
        self.origins.push((self.call.frame().len(), array.clone()));
        // SAFETY: `origins` holds the array for as long as the call has its items.
        self.call.lend(unsafe { arrays::loan(array, element) });
        Ok(())
    }

    #[cold]
    fn lend_copy(&mut self, array: &NumPy<'py>) -> PyResult<()> {
        let borrowed = match holds_objects(array) {
            true => Borrowed::handles(self.strings.encode(array)?),
            false => Borrowed::new(array)?,
        };
        let position = self.call.frame().len();
        // SAFETY: `copies` holds the array for as long as the call has its items.
        self.call.lend(unsafe { arrays::loan(&borrowed.native, borrowed.element) });
        let (original, copy) = (array.clone().into_any(), borrowed.native.into_any());
        self.copies.push(Copied { position, original, copy });
        self.origins.push((position, array.clone()));
        Ok(())
    }

    /// Passes a list of numbers, given as an array that takes the kernel's writes in its place.
    pub(super) fn lend_list(
        &mut self,
        list: &Bound<'py, PyAny>,
        numbers: Array,
    ) -> PyResult<ArgumentType> {
        let (element, position) = (numbers.element(), self.call.frame().len());
        let copy = arrays::own(list.py(), numbers)?;
        self.lend(&copy)?;
        self.copies.push(Copied { position, original: list.clone(), copy: copy.into_any() });
        Ok(ArgumentType::Numbers(element, !element.is_complex()))
    }

    /// Refuses a call that writes one copy of a list and has another, as among its `constants`.
    pub fn check_lists(
        &self,
        writes: impl Fn(usize) -> bool,
        constants: &[Py<PyAny>],
    ) -> PyResult<()> {
        let is_repeated = |list: &Bound<'py, PyAny>| {
            let passed = self.copies.iter().map(|it| &it.original).chain(&self.in_columns);
            passed.filter(|it| it.is(list)).count() > 1 || constants.iter().any(|it| it.is(list))
        };
        let mut written =
            self.copies.iter().filter(|it| writes(it.position)).map(|it| &it.original);
        if written.any(|it| it.is_instance_of::<PyList>() && is_repeated(it)) {
            return Err(refuse(
                "a list that is written reaches the kernel twice".into(),
                "pass a copy of it",
            ));
        }
        Ok(())
    }

    /// Forgets all but the first `count` of the graph's arguments.
    pub fn truncate(&mut self, count: usize) {
        self.call.truncate(count);
        self.origins.retain(|origin| origin.0 < count);
        self.rows.retain(|row| row.0 < count);
        self.copies.retain(|copied| copied.position < count);
    }

    /// The array that the graph's argument with this position stands for.
    pub fn origin(&self, position: usize) -> &NumPy<'py> {
        let found = self.origins.iter().find(|origin| origin.0 == position);
        &found.expect("only arrays have views").1
    }

    /// Notes the arrays in nested lists, whose items the argument with this position has copies of.
    pub(super) fn note_rows(&mut self, position: usize, rows: &Bound<'py, PyAny>) {
        match rows.cast::<PyList>() {
            Ok(list) => list.iter().for_each(|row| self.note_rows(position, &row)),
            Err(_) => self.rows.extend(arrays::as_plain(rows).map(|row| (position, row.clone()))),
        }
    }

    /// Refuses a call in which a copy would hide that a written array shares items with another.
    pub fn check_arrays(&self, writes: impl Fn(usize) -> bool) -> PyResult<()> {
        let all = self.origins.iter().chain(&self.rows);
        if self.origins.iter().any(|origin| writes(origin.0))
            && any_written_is_shared(all.map(|it| (arrays::footprint(&it.1), writes(it.0))))
        {
            let message = "a written argument shares items with another, or holds some twice, \
                and one is copied: it is in a list, misaligned or byte-swapped";
            return Err(refuse(message.into(), "pass a copy of one of the arrays"));
        }
        Ok(())
    }

    /// Gives the original of each copy what the kernel wrote.
    #[inline]
    pub fn write_back(&self, writes: impl Fn(usize) -> bool) -> PyResult<()> {
        let mut written = self.copies.iter().filter(|copied| writes(copied.position));
        written.try_for_each(|Copied { original, copy, .. }| match original.cast() {
            Ok(array) if holds_objects(array) => {
                original.set_item(original.py().Ellipsis(), self.strings.decode(copy.cast()?)?)
            }
            _ => write_back(original, copy),
        })
    }
}
