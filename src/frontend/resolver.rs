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
    /// The value of calling this function without arguments, which the kernel may only read.
    Computed(Handle),
    /// A value that is passed on every call, after the declared arguments.
    Hidden(Handle, ArgumentType),
}
