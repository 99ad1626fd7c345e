//! Cheap tests, made at each call, that what a kernel was compiled for is still so.

use pyo3::{
    PyTraverseError, PyVisit,
    prelude::*,
    types::{PyDict, PyString},
};

use crate::objects::any_number;

/// Somewhere outside a kernel that holds a value.
pub struct Place {
    container: Py<PyAny>,
    key: Py<PyAny>,
    access: Access,
}

#[derive(Clone, Copy)]
enum Access {
    Entry,
    Attribute,
    Item,
}

/// Tells places apart without keeping them alive. Confusing two costs speed, not correctness.
pub type PlaceId = (usize, isize);

impl Place {
    /// An entry of a dictionary, such as a module's globals.
    pub fn entry(dictionary: &Bound<'_, PyDict>, key: &Bound<'_, PyAny>) -> Self {
        let container = dictionary.clone().into_any().unbind();
        Self { container, key: key.clone().unbind(), access: Access::Entry }
    }

    /// An attribute of an object.
    pub fn attribute(object: &Bound<'_, PyAny>, name: &str) -> Self {
        let key = PyString::intern(object.py(), name).into_any().unbind();
        Self { container: object.clone().unbind(), key, access: Access::Attribute }
    }

    /// An item of a list or tuple.
    pub fn item(items: &Bound<'_, PyAny>, index: usize) -> Self {
        let Ok(key) = index.into_pyobject(items.py());
        Self {
            container: items.clone().unbind(),
            key: key.into_any().unbind(),
            access: Access::Item,
        }
    }

    /// What it holds now.
    #[inline]
    pub fn get<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        let (container, key) = (self.container.bind(py), self.key.bind(py));
        match self.access {
            Access::Entry => container
                .cast_exact::<PyDict>()
                .or_else(|_| container.cast())
                .ok()?
                .get_item(key)
                .ok()?,
            Access::Attribute => container.getattr(key.cast::<PyString>().ok()?).ok(),
            Access::Item => container.get_item(key).ok(),
        }
    }

    /// Its identity.
    pub fn id(&self, py: Python<'_>) -> PlaceId {
        (self.container.as_ptr().addr(), self.key.bind(py).hash().unwrap_or(0))
    }

    /// Whether both are the very same place.
    pub fn is(&self, other: &Self, py: Python<'_>) -> bool {
        self.container.is(&other.container) && self.key.bind(py).eq(&other.key).unwrap_or(false)
    }

    /// Shows the garbage collector what it refers to.
    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.container).and_then(|()| visit.call(&self.key))
    }
}

/// One fact that a translation relied on.
pub enum Guard {
    /// The place holds this object, or an equal number; or holds nothing.
    Holds(Place, Option<Py<PyAny>>),
    /// The list has this many items.
    Length(Py<PyAny>, usize),
    /// The dictionary has these keys, in this order.
    Keys(Py<PyDict>, Vec<Py<PyAny>>),
}

impl Guard {
    /// Whether the fact is still so.
    #[inline]
    pub fn holds(&self, py: Python<'_>) -> bool {
        match self {
            Self::Holds(place, expected) => match (place.get(py), expected) {
                (Some(now), Some(then)) => now.is(then) || same_number(&now, then.bind(py)),
                (now, then) => now.is_none() && then.is_none(),
            },
            Self::Length(list, length) => list.bind(py).len().is_ok_and(|now| now == *length),
            Self::Keys(dictionary, keys) => {
                let now = dictionary.bind(py);
                now.len() == keys.len() && now.iter().zip(keys).all(|((now, _), then)| now.is(then))
            }
        }
    }

    /// The place, if it is one whose value has changed.
    pub fn changed(&self, py: Python<'_>) -> Option<PlaceId> {
        match self {
            Self::Holds(place, _) if !self.holds(py) => Some(place.id(py)),
            _ => None,
        }
    }

    /// Shows the garbage collector what it refers to.
    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        match self {
            Self::Holds(place, value) => place.traverse(visit).and_then(|()| visit.call(value)),
            Self::Length(list, _) => visit.call(list),
            Self::Keys(dictionary, keys) => visit
                .call(dictionary)
                .and_then(|()| keys.iter().try_for_each(|key| visit.call(key))),
        }
    }
}

#[cold]
fn same_number(a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> bool {
    a.get_type().is(b.get_type()) && any_number(a).is_some_and(|own| Some(own) == any_number(b))
}
