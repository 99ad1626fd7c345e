//! What the front end asks about everything outside a function's own text.

use std::sync::Arc;

use looplift_graph::Scalar;

use crate::{
    error::Diagnostic,
    ops::Element,
    signature::{ArgumentType, Handle},
};

/// Says what free names mean. The same thing must always get the same [`Handle`].
///
/// A kernel is valid for as long as every answer that its translation was given stays true.
pub trait Resolver {
    /// The text of a function.
    fn source(&mut self, function: Handle) -> Result<Source, Diagnostic>;

    /// What `name` means in a function that does not bind it: closure, then globals. `Missing`
    /// leaves it to the builtins.
    fn name(&mut self, function: Handle, name: &str) -> Binding;

    /// The default value of one of a function's parameters, or `Missing`.
    fn default(&mut self, function: Handle, parameter: &str) -> Binding;

    /// An attribute of a [`Binding::Namespace`], or `Missing`.
    fn attribute(&mut self, namespace: Handle, name: &str) -> Binding;

    /// What the instances of a class have from it under this name, unless that is Python's own.
    fn inherited(&mut self, _class: Handle, _name: &str) -> (Inherited, Binding) {
        (Inherited::Value, Binding::Missing)
    }

    /// How a namespace makes its instances, if it is a class that kernels can call.
    fn constructor(&mut self, _class: Handle) -> Option<Constructor> {
        None
    }

    /// Whether a class is, or derives from, another.
    fn derives_from(&mut self, class: Handle, other: Handle) -> bool {
        class == other
    }
}

/// What an instance makes of an attribute of its class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inherited {
    /// It is used as it is.
    Value,
    /// A function, which takes the instance first.
    Method,
    /// A function of the instance, whose value it stands for.
    Property,
}

/// What calling a class does with a new instance.
#[derive(Clone, Debug)]
pub enum Constructor {
    /// It calls `__init__`, if there is one.
    Init,
    /// It stores its arguments in these fields, as a dataclass does.
    Fields(Vec<Field>),
}

/// A field of a dataclass.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name.
    pub name: Arc<str>,
    /// Its default, or `Missing`.
    pub default: Binding,
    /// Whether `default` is called to make that.
    pub is_factory: bool,
}

/// Where to find a function.
#[derive(Clone, Debug)]
pub struct Source {
    /// The file's name, for messages.
    pub file: Arc<str>,
    /// Whole statements that include the function, possibly indented; at most the whole file.
    pub text: Arc<str>,
    /// The line of the file on which `text` starts, counted from 1.
    pub first_line: u32,
    /// The line of the file on which the function, or its first decorator, starts; or 0 if
    /// `text` is just a lambda.
    pub line: u32,
    /// For a lambda, a line of the file and a byte column that lie in its body.
    pub lambda: Option<(u32, u32)>,
}

/// The meaning of a name.
#[derive(Clone, Debug, PartialEq)]
pub enum Binding {
    /// There is no such name.
    Missing,
    /// Something that kernels cannot use, described by a phrase such as "a `set`".
    Unsupported(String),
    /// A module, function, class or constant that the front end knows by its dotted name, such as
    /// `numpy`, `numpy.linalg.inv`, `math.sqrt`, `builtins.len` or `looplift.ragged`.
    Library(Arc<str>),
    /// A Python function, jitted or not.
    Function(Handle),
    /// Any other module, or an object whose attributes are only read.
    Namespace(Handle),
    /// An exception class, by the name that `ErrorKind::Named` will carry when it is raised,
    /// with the names of the classes that it derives from.
    Exception(Arc<str>, Vec<Arc<str>>),
    /// A named tuple's class, with its fields.
    NamedTuple(Handle, Vec<Arc<str>>),
    /// A member of an enumeration, with its value if it is an `int`.
    Member(Handle, Option<i64>),
    /// `None`.
    None,
    /// A string.
    Str(Arc<str>),
    /// A dtype.
    DType(Element),
    /// A Python `bool`, `int` or `float`, as `Bool`, `I64` (`U64` if too large) or `F64`.
    Number(Scalar),
    /// A NumPy scalar.
    Scalar(Scalar),
    /// A tuple.
    Tuple(Vec<Binding>),
    /// A list, which the kernel may only read.
    List(Vec<Binding>),
    /// A dictionary, which the kernel may only read.
    Dict(Vec<(Binding, Binding)>),
    /// What the library function with this dotted name makes of these arguments.
    Made(Arc<str>, Vec<Binding>),
    /// The value of calling this function without arguments, which the kernel may only read. If it
    /// can be changed, and code on this line may do that, it cannot be used.
    Computed(Handle, Option<u32>),
    /// A value that is passed on every call, after the declared arguments.
    Hidden(Handle, ArgumentType),
}
