//! Gathering an object into the graph values of its form, and scattering those into an object.

use looplift_graph::Value;

use super::{Case, Form, Join};
use crate::{
    frontend::{
        column::Column,
        heap::{Id, Role},
        object::{Class, Object},
        translator::{Flow, Translator},
    },
    ops::Tensor,
};

/// The values of one path.
#[derive(Default)]
pub struct Gathered {
    /// Each with whether it matters on this path.
    pub values: Vec<(Value, bool)>,
    /// Cells that the join makes, each with the cell that it takes its content from.
    pub sources: Vec<(Id, Id)>,
}

impl Translator<'_> {
    /// Adds the values of `object`, which `form` covers, and which the cell `holder` holds.
    pub fn gather(
        &mut self,
        form: &Form,
        object: &Object,
        holder: Id,
        join: &Join,
        out: &mut Gathered,
    ) -> Flow<()> {
        let b = self.b;
        let options = match self.narrow(object) {
            _ if form.is_blocked() => return Ok(()),
            Object::Dead => Vec::new(),
            Object::Entry(entry) if self.entry_item(&entry)?.is_record() => {
                vec![(b.boolean(true), self.detached(holder, &entry)?)]
            }
            Object::OneOf(options) => options.to_vec(),
            only => vec![(b.boolean(true), only)],
        };
        let cases: Vec<_> = options.iter().map(|(_, it)| self.case_of(form, it, join)).collect();
        for (position, case) in form.0.iter().enumerate() {
            let mine = options.iter().zip(&cases).filter(|(_, case)| **case == Some(position));
            let (start, mut any) = (out.values.len(), b.boolean(false));
            for (count, ((flag, option), _)) in mine.enumerate() {
                let end = out.values.len();
                self.gather_case(case, option, holder, join, out)?;
                if count > 0 {
                    let later: Vec<_> = out.values.drain(end..).collect();
                    for (earlier, (value, matters)) in out.values[start..].iter_mut().zip(later) {
                        let chosen =
                            b.branch(*flag, || [value][..].into(), || [earlier.0][..].into());
                        *earlier = (chosen[0], matters || earlier.1);
                    }
                }
                any = b.or(any, *flag);
            }
            if !cases.contains(&Some(position)) {
                self.gather_blanks(case, out);
            }
            if position + 1 < form.0.len() {
                out.values.push((any, !options.is_empty()));
            }
        }
        Ok(())
    }

    fn gather_case(
        &mut self,
        case: &Case,
        object: &Object,
        holder: Id,
        join: &Join,
        out: &mut Gathered,
    ) -> Flow<()> {
        let b = self.b;
        match (case, object) {
            (Case::Scalar(ty, _), Object::Scalar(scalar)) => {
                let parts = scalar.widened(b, *ty)?.parts(b).into_iter();
                out.values
                    .extend(parts.map(|it| (self.known(it).map_or(it, |it| b.boolean(it)), true)));
            }
            (Case::Record(_, forms), Object::Record(_, parts)) => {
                for (form, part) in forms.iter().zip(&**parts) {
                    self.gather(form, part, holder, join, out)?;
                }
            }
            (Case::View(..), Object::Array(view)) => {
                out.values.extend(view.numbers().map(|it| (it, true)));
            }
            (Case::NewArray(id, .., origin), Object::Array(view)) => {
                out.values.push((self.read(view)?.value, true));
                out.sources.push((*id, self.standing_for(view.root)));
                self.gather(
                    origin,
                    &self.origin(view),
                    holder,
                    &Join { exact: true, ..*join },
                    out,
                )?;
            }
            (Case::New(..), Object::Record(_, items)) => {
                let list = self.new_list(items.to_vec()).relabelled(Class::Tuple);
                return self.gather_case(case, &list, holder, join, out);
            }
            (Case::New(id, _, _, content), &Object::Ref(_, source)) => {
                let (object, source) = (self.peek(source).clone(), self.standing_for(source));
                out.sources.push((*id, source));
                self.gather(content, &object, source, join, out)?;
            }
            (Case::Buffer(..), Object::Buffer(tensor)) => out.values.push((tensor.value, true)),
            (Case::Buffer(..) | Case::Packed(_), Object::Entry(entry)) => {
                let content = self.detached(holder, entry)?;
                self.gather_case(case, &content, holder, join, out)?;
            }
            (Case::Packed(ty), _) => {
                let (mut column, first) = self.packed(holder, object)?;
                column.widen(b, ty)?;
                out.values.extend(column.values().into_iter().map(|it| (*it, true)));
                out.values.push((first, true));
            }
            (Case::Same(_), _) => {}
            _ => unreachable!("a case holds only its own kind of object"),
        }
        Ok(())
    }

    /// Adds values that do not matter, for a case that this path is not in.
    fn gather_blanks(&mut self, case: &Case, out: &mut Gathered) {
        let b = self.b;
        let array = |element, rank| b.placeholder(Tensor::storage(element, rank));
        let (values, inner): (Vec<_>, &[Form]) = match case {
            Case::Same(_) => return,
            Case::Scalar(ty, _) => (vec![b.zero(ty.element.storage()); ty.element.parts()], &[]),
            Case::Record(_, forms) => (Vec::new(), forms),
            Case::View(view) => (vec![b.int(0); view.width()], &[]),
            Case::NewArray(_, element, rank, origin) => {
                (vec![array(*element, *rank)], std::slice::from_ref(origin))
            }
            Case::New(.., content) => (Vec::new(), std::slice::from_ref(content)),
            Case::Buffer(element, rank) => (vec![array(*element, *rank)], &[]),
            Case::Packed(ty) => {
                let mut column = Column::empty(b, ty);
                (column.values().into_iter().map(|it| *it).chain([b.int(0)]).collect(), &[])
            }
        };
        out.values.extend(values.into_iter().map(|value| (value, false)));
        for form in inner {
            for (position, case) in form.0.iter().enumerate() {
                self.gather_blanks(case, out);
                out.values.extend((position + 1 < form.0.len()).then(|| (b.boolean(false), false)));
            }
        }
    }

    /// The object with this form that the next of `values` make.
    pub fn scatter(&mut self, form: &Form, values: &mut dyn Iterator<Item = Value>) -> Object {
        let (b, mut options, mut none) = (self.b, Vec::new(), self.b.boolean(true));
        for (position, case) in form.0.iter().enumerate() {
            let object = self.scatter_case(case, values);
            if position + 1 == form.0.len() {
                options.extend(object.ragged_options(b, none));
            } else {
                let flag = values.next().expect("a form gathers what it scatters");
                none = b.and(none, b.not(flag));
                options.extend(object.ragged_options(b, flag));
            }
        }
        if options.is_empty() { Object::Dead } else { self.narrow(&Object::OneOf(options.into())) }
    }

    fn scatter_case(&mut self, case: &Case, values: &mut dyn Iterator<Item = Value>) -> Object {
        let b = self.b;
        let mut next = || values.next().expect("a form gathers what it scatters");
        match *case {
            Case::Same(ref object) => object.clone(),
            Case::Scalar(ty, _) => {
                let parts: Vec<_> = (0..ty.element.parts()).map(|_| next()).collect();
                Object::Scalar(ty.of(Tensor::from_parts(b, ty.element, &parts).value))
            }
            Case::Record(ref kind, ref forms) => {
                Object::record(kind.clone(), forms.iter().map(|form| self.scatter(form, values)))
            }
            Case::View(ref view) => Object::Array(view.of(next)),
            Case::NewArray(id, element, _, ref origin) => {
                let tensor = Tensor { value: next(), element };
                self.heap.create(id, Role::Local, Object::Buffer(tensor));
                self.heap.cell_mut(id).origin = self.scatter(origin, values);
                Object::Array(self.whole_view(id, tensor))
            }
            Case::New(id, class, frozen, ref content) => {
                let content = self.scatter(content, values);
                let role = if frozen { Role::Frozen } else { Role::Local };
                Object::Ref(class, self.heap.create(id, role, content))
            }
            Case::Buffer(element, _) => Object::Buffer(Tensor { value: next(), element }),
            Case::Packed(ref ty) => {
                let mut column = Column::empty(b, ty);
                column.values().into_iter().for_each(|value| *value = next());
                Object::Packed(column, next())
            }
        }
    }
}
