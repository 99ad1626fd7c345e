"""What kernels need to know of the user's classes."""

import abc
import dataclasses
import enum
import inspect
from typing import Any


def own_attribute(cls: type, name: str) -> Any:
    """What the class holds under this name, unbound; `None` if that is Python's own or missing."""
    owner = next((vars(base) for base in cls.__mro__ if name in vars(base)), vars(object))
    found = owner.get(name)
    is_native = inspect.ismethoddescriptor(found) and hasattr(found, "__objclass__")
    is_generated = "_fields" in owner and name in ("__new__", "_replace", "_asdict", "_make")
    return None if is_native or is_generated or inspect.ismemberdescriptor(found) else found


def is_plain(cls: Any) -> bool:
    """Whether calling it makes an object that is nothing but its fields and methods."""
    hooks = "__new__", "__del__", "__getattr__", "__getattribute__"
    return type(cls) in (type, abc.ABCMeta) and (
        not inspect.isabstract(cls)
        and all(base.__module__ != "builtins" for base in cls.__mro__[:-1])
        and not any(hook in vars(base) for base in cls.__mro__[:-1] for hook in hooks)
    )


def generated_fields(cls: Any) -> list[tuple[str, Any]] | None:
    """If its `__init__` is a dataclass's and takes all fields: each with its default's factory."""
    code = getattr(cls.__init__, "__code__", None)
    if not dataclasses.is_dataclass(cls) or code is None or code.co_filename != "<string>":
        return None
    fields = dataclasses.fields(cls)
    if code.co_varnames[1 : code.co_argcount] != tuple(field.name for field in fields):
        return None
    return [
        (field.name, field.default_factory if callable(field.default_factory) else None)
        for field in fields
    ]


def is_computed(attribute: Any) -> bool:
    """Whether this attribute of a class may give its instances something else than the class."""
    return hasattr(type(attribute), "__get__") and not isinstance(attribute, staticmethod)


def fields(instance: Any) -> dict[str, Any] | None:
    """An object's own attributes, if it is of a kind that has any."""
    cls = type(instance)
    if own_attribute(cls, "__getattribute__"):
        return None
    slotted = [vars(base) for base in cls.__mro__ if "__slots__" in vars(base)]
    names = [name for own in slotted for name in own if inspect.ismemberdescriptor(own[name])]
    slots = {name: getattr(instance, name) for name in names if hasattr(instance, name)}
    if not hasattr(instance, "__dict__"):
        return slots or None
    # A property, or the like, comes before an entry of its name.
    own = dict(vars(instance))
    for base in cls.__mro__[:-1]:
        for name in own.keys() & vars(base).keys():
            if hasattr(vars(base)[name], "__set__"):
                del own[name]
    return own | slots


def restored(cls: type, values: dict[str, Any]) -> Any:
    """The instance with these fields, which a kernel has made."""
    instance: Any = object.__new__(cls)
    for name, value in values.items():
        object.__setattr__(instance, name, value)
    return instance


def is_member(value: Any) -> bool:
    """Whether it belongs to an enumeration, and is either an integer or nothing else."""
    if not isinstance(value, enum.Enum) or isinstance(value, enum.Flag | str | float | tuple):
        return False
    own = [base for base in type(value).__mro__ if base.__module__ not in ("enum", "builtins")]
    hooks = "__bool__", "__len__", "__eq__", "__ne__", "__index__", "__int__"
    return not any(hook in vars(base) for base in own for hook in hooks)
