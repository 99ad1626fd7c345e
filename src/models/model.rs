//! A loaded model: its ports, and the versions that have been translated so far.

use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock, PoisonError, RwLock},
};

use looplift_clif::{Options, Program, Stage};
use looplift_runtime::Argument;
use prost::Message;

use super::{
    given::Given,
    gradient,
    input::{Input, check},
    net::{Definition, Port},
    onnx, openvino,
    problem::Cause,
    source::{Files, Source},
    translation::{Translation, translate, translate_for},
    translator::Purpose,
    version::Version,
};
use crate::{
    Value,
    call::contained,
    error::{Diagnostic, Error, Result},
    limits::{
        self,
        model::{FILE_BYTES, RANK},
    },
};

/// Inputs that decide ranks may take any number of values, so only the latest versions are kept.
const MAX_VERSIONS: usize = 64;

/// How a model is compiled.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions {
    /// Whether each trip of each loop is written to standard error.
    pub verbose: bool,
    /// For the back end.
    pub compile: Options,
}

/// Reads an `.onnx` file, or an OpenVINO `.xml` file with the `.bin` file beside it.
pub fn load(path: impl AsRef<Path>) -> Result<Model> {
    Model::load(path, LoadOptions::default())
}

/// An ONNX or OpenVINO model. It is compiled on its first run, and keeps no state between runs.
pub struct Model {
    definition: Arc<Definition>,
    source: Arc<Source>,
    /// Those that must be fed come first.
    inputs: Vec<Port>,
    required: usize,
    /// The positions of the inputs that it gives gradients by.
    by: Vec<usize>,
    outputs: OnceLock<Vec<Port>>,
    options: LoadOptions,
    versions: RwLock<Vec<Arc<Version>>>,
}

impl Model {
    /// Reads a model, and any weight files in its folder that it names.
    pub fn load(path: impl AsRef<Path>, options: LoadOptions) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |why| {
            Diagnostic::new(format!("cannot read the model: {why}")).within(path.to_string_lossy())
        };
        let weights = Path::new(path.file_name().unwrap_or_default()).with_extension("bin");
        let model = limits::read(path, FILE_BYTES).map_err(unreadable)?.into();
        let source =
            Source { model, weights: weights.to_string_lossy().into(), ..Source::default() };
        Self::read(Files::new(source, path.parent().map(Path::to_path_buf)), options)
    }

    /// Reads the contents of an `.onnx` or `.xml` file. `weights` are those of the `.bin` file.
    pub fn from_bytes(
        model: Vec<u8>,
        weights: Option<Vec<u8>>,
        options: LoadOptions,
    ) -> Result<Self> {
        let name = String::from("model.bin");
        let files = weights.map(|bytes| (name.clone(), bytes.into())).into_iter().collect();
        Self::read(Files::new(Source { model: model.into(), weights: name, files }, None), options)
    }

    /// The model's files in one piece, for [`unpack`](Self::unpack). Fixed shapes and gradients are
    /// not included.
    pub fn pack(&self) -> Vec<u8> {
        self.source.encode_to_vec()
    }

    /// The model that [`pack`](Self::pack) gave these bytes for.
    pub fn unpack(packed: &[u8], options: LoadOptions) -> Result<Self> {
        let source = Source::decode(packed)
            .map_err(|why| Diagnostic::new(format!("not a packed model: {why}")))?;
        Self::read(Files::new(source, None), options)
    }

    fn read(mut files: Files, options: LoadOptions) -> Result<Self> {
        limits::check_size(files.source.model.len() as u64, FILE_BYTES)
            .map_err(|why| Diagnostic::new(format!("cannot read the model: {why}")))?;
        contained(|| {
            let text = files
                .source
                .model
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&files.source.model);
            let is_xml = text.trim_ascii_start().starts_with(b"<");
            let mut definition =
                if is_xml { openvino::read(&mut files) } else { onnx::read(&mut files) }?;
            let main = &mut definition.main;
            let defaults: rustc_hash::FxHashSet<_> =
                main.constants.iter().map(|(id, _)| *id).collect();
            main.inputs.sort_by_key(|(id, _)| defaults.contains(id));
            let required = main.inputs.partition_point(|(id, _)| !defaults.contains(id));
            let inputs = main.inputs.iter().map(|(_, port)| port.clone()).collect();
            Self::new(definition.into(), files.source.into(), inputs, required, Vec::new(), options)
        })
    }

    /// Translates at once if the ports say enough, so that an invalid model fails here.
    fn new(
        definition: Arc<Definition>,
        source: Arc<Source>,
        inputs: Vec<Port>,
        required: usize,
        by: Vec<usize>,
        options: LoadOptions,
    ) -> Result<Self> {
        let (outputs, versions) = Default::default();
        let model = Self { definition, source, inputs, required, by, outputs, options, versions };
        let Some(givens) = model.declared().filter(|_| model.by.is_empty()) else {
            return Ok(model);
        };
        match translate(&model.definition, &givens, model.purpose()) {
            Ok(translation) => drop(model.keep(Version::new(givens, translation, options.compile))),
            Err(stuck) if matches!(stuck.problem.cause, Cause::Unknown(_) | Cause::Failure(_)) => {}
            Err(stuck) => return Err(stuck.problem.into_diagnostic().into()),
        }
        Ok(model)
    }

    fn declared(&self) -> Option<Vec<Given>> {
        let defaults = self.inputs[self.required..].iter().map(|_| Some(Given::Default));
        self.inputs().iter().map(Given::declared).chain(defaults).collect()
    }

    fn purpose(&self) -> Purpose {
        if self.options.verbose { Purpose::Trace } else { Purpose::Run }
    }

    /// How it was loaded.
    pub fn options(&self) -> LoadOptions {
        self.options
    }

    /// The inputs that have no default.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs[..self.required]
    }

    /// [`inputs`](Self::inputs), followed by those that an initializer stands in for unless fed.
    pub fn all_inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs, inferred from the inputs' types and shapes. Where those say too little, the
    /// outputs are as the file declares them.
    pub fn outputs(&self) -> &[Port] {
        self.outputs.get_or_init(|| {
            let infer = |givens: Vec<_>| translate(&self.definition, &givens, Purpose::Infer).ok();
            let declared =
                || self.definition.main.outputs.iter().map(|(_, port)| port.clone()).collect();
            let mut ports =
                self.declared().and_then(infer).map_or_else(declared, |found| found.ports);
            ports.extend(self.by.iter().map(|&at| gradient::port_for(&self.inputs[at])));
            ports
        })
    }

    /// An independent copy in which these inputs have these shapes, whatever the file declares.
    /// `None` leaves an extent free.
    pub fn specialize<'n>(
        &self,
        shapes: impl IntoIterator<Item = (&'n str, Vec<Option<usize>>)>,
    ) -> Result<Self> {
        let mut inputs = self.inputs.clone();
        for (name, shape) in shapes {
            let is_huge = |&extent: &usize| extent as u64 > looplift_graph::MAX_EXTENT as u64;
            if shape.len() > RANK || shape.iter().flatten().any(is_huge) {
                return Err(Error::value(format!("the shape given for '{name}' is too large")));
            }
            inputs[self.position(name)?].shape = Some(shape);
        }
        contained(|| {
            Self::new(
                self.definition.clone(),
                self.source.clone(),
                inputs,
                self.required,
                self.by.clone(),
                self.options,
            )
        })
    }

    /// The model that gives this one's outputs, and then the gradient by each of these inputs.
    ///
    /// For each output `y` it has an input `d_y`, which may be left out. The gradient is that of
    /// the sum of the outputs' items, each times its item of `d_y`; or, if none is fed, that of the
    /// first output, which must have one item.
    pub fn gradient<'n>(&self, by: impl IntoIterator<Item = &'n str>) -> Result<Self> {
        let by: Vec<_> = by.into_iter().map(|name| self.position(name)).collect::<Result<_>>()?;
        if by.is_empty() || !self.by.is_empty() {
            return Err(Error::value("a model's gradient is taken once, by at least one input"));
        }
        let mut inputs = self.inputs.clone();
        for output in self.outputs() {
            let port = Port { shape: None, ..gradient::port_for(output) };
            if self.position(&port.name).is_ok() {
                return Err(Error::value(format!(
                    "the model already has an input '{}'",
                    port.name
                )));
            }
            inputs.push(port);
        }
        let (definition, source) = (self.definition.clone(), self.source.clone());
        Self::new(definition, source, inputs, self.required, by, self.options)
    }

    /// The inputs that it gives gradients by; none unless [`gradient`](Self::gradient) made it.
    pub fn gradient_inputs(&self) -> impl Iterator<Item = &Port> {
        self.by.iter().map(|&at| &self.inputs[at])
    }

    /// Where the input with this name is among [`all_inputs`](Self::all_inputs).
    #[inline]
    pub fn position(&self, name: &str) -> Result<usize> {
        let named = self.inputs.iter().position(|port| port.name == name);
        named.or_else(|| self.inputs.iter().position(|port| port.answers_to(name))).ok_or_else(
            || {
                Error::value(format!(
                    "the model has no input '{name}'; it takes {}",
                    self.summary()
                ))
            },
        )
    }

    fn summary(&self) -> String {
        let listed: Vec<_> =
            self.inputs().iter().map(|port| format!("'{}' ({port})", port.name)).collect();
        if listed.is_empty() { "none".into() } else { listed.join(", ") }
    }

    /// The outputs for these inputs, in the order of [`outputs`](Self::outputs). A tensor of rank 0
    /// is a [`Value::Scalar`], a sequence a [`Value::List`], and an empty optional [`Value::None`].
    pub fn run<'a>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Input<'a>)>,
    ) -> Result<Vec<Value>> {
        self.call(&mut self.arrange(feeds)?, &|| false)
    }

    fn arrange<'a>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Input<'a>)>,
    ) -> Result<Vec<Option<Input<'a>>>> {
        let mut inputs: Vec<_> = self.inputs.iter().map(|_| None).collect();
        for (name, input) in feeds {
            if inputs[self.position(name)?].replace(input).is_some() {
                return Err(Error::value(format!("the input '{name}' is fed twice")));
            }
        }
        Ok(inputs)
    }

    /// As [`run`](Self::run), with a place for each of [`all_inputs`](Self::all_inputs). `poll` is
    /// called now and then in a long run, and ends it by returning `true`.
    #[inline]
    pub fn call(
        &self,
        inputs: &mut [Option<Input>],
        poll: &dyn Fn() -> bool,
    ) -> Result<Vec<Value>> {
        contained(|| {
            let version = self.version(inputs)?;
            version.assemble(
                version
                    .with_arguments(inputs, |arguments| version.program.call(arguments, poll))?,
            )
        })
    }

    /// The text of a stage of compilation, for these inputs or, given none, for any that suit.
    pub fn dump<'a>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Input<'a>)>,
        stage: Stage,
        target: Option<&str>,
    ) -> Result<String> {
        self.inspect(feeds, |program, arguments| program.dump(arguments, stage, target))?
            .map_err(Error::value)
    }

    /// What became of each loop, for these inputs or, given none, for any that suit.
    pub fn explain<'a>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Input<'a>)>,
    ) -> Result<String> {
        self.inspect(feeds, Program::explain)
    }

    /// What `look` makes of the program for these inputs, and of its arguments if any are given.
    pub fn inspect<'a, T>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Input<'a>)>,
        look: impl FnOnce(&Program, Option<&[Argument]>) -> T,
    ) -> Result<T> {
        let mut inputs = self.arrange(feeds)?;
        contained(|| match self.declared().filter(|_| inputs.iter().all(Option::is_none)) {
            Some(givens) => {
                let translation = translate(&self.definition, &givens, self.purpose());
                let translation = translation.map_err(|stuck| stuck.problem.into_error())?;
                Ok(look(&self.compiled(givens, translation)?.program, None))
            }
            None => {
                let version = self.version(&mut inputs)?;
                Ok(version
                    .with_arguments(&inputs, |arguments| look(&version.program, Some(arguments))))
            }
        })
    }

    /// A version admits only what suits the ports, so inputs are checked only when none does.
    #[inline]
    fn version(&self, inputs: &mut [Option<Input>]) -> Result<Arc<Version>> {
        if inputs.len() != self.inputs.len() {
            return Err(Error::value(format!("the model takes {}", self.summary())));
        }
        for (input, _) in inputs.iter_mut().zip(self.inputs()).filter(|(_, port)| port.optional) {
            input.get_or_insert(Input::Nothing);
        }
        let versions = self.versions.read().unwrap_or_else(PoisonError::into_inner);
        let found = versions.iter().find(|version| version.admits(inputs)).cloned();
        drop(versions);
        found.map_or_else(|| self.new_version(inputs), Ok)
    }

    #[cold]
    fn new_version(&self, inputs: &[Option<Input>]) -> Result<Arc<Version>> {
        let given = |(at, (port, input)): (usize, (&Port, &Option<Input>))| match input {
            Some(input) => check(port, input).map(|()| Given::of(port, input)),
            None if at >= self.required => Ok(Given::Default),
            None => Err(Error::value(format!(
                "the input '{}' is missing; the model takes {}",
                port.name,
                self.summary()
            ))),
        };
        let mut givens =
            self.inputs.iter().zip(inputs).enumerate().map(given).collect::<Result<_>>()?;
        let translation = translate_for(&self.definition, &mut givens, inputs, self.purpose())?;
        Ok(self.keep(self.compiled(givens, translation)?))
    }

    fn compiled(&self, givens: Vec<Given>, mut translation: Translation) -> Result<Version> {
        if !self.by.is_empty() {
            translation = gradient::derive(translation, &self.inputs, &givens, &self.by)?;
        }
        Ok(Version::new(givens, translation, self.options.compile))
    }

    fn keep(&self, version: Version) -> Arc<Version> {
        let mut versions = self.versions.write().unwrap_or_else(PoisonError::into_inner);
        if versions.len() == MAX_VERSIONS {
            versions.remove(0);
        }
        versions.push_mut(version.into()).clone()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<model '{}' of {}>", self.definition.name, self.summary())
    }
}
