//! Arrays as views of cells: making, reading and writing them.

use looplift_graph::Window;

use super::{
    heap::{Cell, Id, Role},
    numpy::Steps,
    object::{Object, View},
    translator::{Flow, Stop, Translator},
};
use crate::{
    ops::{self, Tensor},
    signature::Step,
};

impl Translator<'_> {
    /// The whole of a cell that holds `tensor`.
    pub fn whole_view(&self, root: Id, tensor: Tensor) -> View {
        View { root, element: tensor.element, window: tensor.whole(self.b).into() }
    }

    /// An array that nothing else shares.
    pub fn new_array(&mut self, tensor: Tensor) -> View {
        let root = self.allocate(Role::Local, Object::Buffer(tensor));
        self.whole_view(root, tensor)
    }

    /// A new array whose items are stored along one axis, so that reshaping it gives a view.
    pub fn new_row_major(&mut self, tensor: Tensor) -> View {
        let b = self.b;
        self.new_array(ops::flatten(b, tensor))
            .select(b, &Window::packed(b, b.int(0), &tensor.shape(b)))
    }

    /// The array of `items`, which `steps` make of `source`. No window describes how they share.
    pub fn alias(&mut self, source: &View, items: Tensor, steps: Steps) -> View {
        let (b, window) = (self.b, &source.window);
        let is_own = matches!(self.peek(source.root), Object::Buffer(_))
            && self.heap.cell(source.root).role == Role::Local
            && self.state.links.of(source.root).is_empty();
        if let ([Step::Reshape { .. }], &[start]) = (&steps[..], &window.starts[..])
            && is_own
            && **window == Window::packed(b, start, &window.shape())
        {
            return View { window: Window::packed(b, start, &items.shape(b)).into(), ..*source };
        }
        let (alias, original) = (self.new_array(items), self.standing_for(source.root));
        self.state.links.same(alias.root, original);
        let may_copy = steps.iter().any(|step| matches!(step, Step::Reshape { .. }));
        let read_only =
            steps.contains(&Step::ReadOnly) || self.heap.cell(source.root).read_only && !may_copy;
        let derives =
            self.derivation(source).map(|(position, way)| (position, [way, steps].concat()));
        let cell = self.heap.cell_mut(alias.root);
        (cell.derives, cell.is_view, cell.read_only) = (derives, true, read_only);
        alias
    }

    /// The position of the argument that an array is a view of, and the way from it.
    pub fn derivation(&self, view: &View) -> Option<(usize, Steps)> {
        let (position, mut steps) = match self.heap.cell(view.root) {
            Cell { role: Role::Argument { position, .. }, .. } => (*position, Vec::new()),
            cell => cell.derives.clone()?,
        };
        steps.push(Step::Select((*view.window).clone()));
        Some((position, steps))
    }

    /// The present items of an array.
    pub fn read(&self, view: &View) -> Flow<Tensor> {
        let (root, window) = match self.content(view.root)? {
            Object::Buffer(root) => return Ok(ops::view(self.b, root, &view.window)),
            Object::Entry(entry) => self.entry_storage(&entry)?,
            _ => return Err(Stop::Reported),
        };
        Ok(ops::view(self.b, root, &window.compose(self.b, &view.window)))
    }

    /// Writes through a view: `change` takes its owner's items and its window onto those.
    pub fn write(
        &mut self,
        view: &View,
        change: impl FnOnce(Tensor, &Window) -> ops::Result<Tensor>,
    ) -> Flow<()> {
        let b = self.b;
        match self.content(view.root)? {
            Object::Buffer(root) => {
                self.prepare_change(view.root, false)?;
                // A window with axes needs an array with one.
                let changed = if root.rank(b) == 0 && view.rank() > 0 {
                    let first = [b.int(0)];
                    let window =
                        Window { starts: first[..].into(), axes: view.window.axes.clone() };
                    change(ops::expand(b, root, &[0]), &window)?.at(b, &first)
                } else {
                    change(root, &view.window)?
                };
                self.set(view.root, Object::Buffer(changed));
                Ok(())
            }
            Object::Entry(entry) => {
                let (root, window) = self.entry_storage(&entry)?;
                let changed = change(root, &window.compose(b, &view.window))?;
                self.set_entry_storage(&entry, changed)
            }
            _ => Err(Stop::Reported),
        }
    }

    /// `view[...] = items`.
    pub fn overwrite(&mut self, view: &View, items: Tensor) -> Flow<()> {
        let b = self.b;
        self.write(view, |root, window| ops::assign(b, root, window, items))
    }
}
