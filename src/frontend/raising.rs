//! `raise` and `assert`, and their messages.

use looplift_graph::{ErrorKind, Template, Value};
use ruff_python_ast::{
    self as ast, Expr, InterpolatedStringElement,
    visitor::{self, Visitor},
};
use ruff_text_size::Ranged;

use super::{
    effects,
    object::{Atom, Kind, Object},
    scope::Names,
    translator::{Flow, Stop, Translator, refuse},
};

impl<'a> Translator<'a> {
    pub fn raise_unless(&mut self, condition: Value, raise: &'a ast::StmtRaise) -> Flow<()> {
        if self.known(condition) == Some(true) {
            return Ok(());
        }
        let (class, message) = match (raise.exc.as_deref(), self.handling.last()) {
            (Some(Expr::Call(call)), _) => {
                let keywords = call.arguments.keywords.iter().map(|it| &it.value);
                let mut unused = call.arguments.args.iter().skip(1).chain(keywords);
                unused.try_for_each(|it| self.check_idle(it))?;
                (self.evaluate(&call.func)?, call.arguments.args.first())
            }
            (Some(class), _) => (self.evaluate(class)?, None),
            (None, Some(caught)) => (caught.clone(), None),
            (None, None) => {
                return refuse("there is no exception to raise again", "name its class");
            }
        };
        let options = class.clone().options_where(self.b, self.b.boolean(true));
        if options.iter().all(|it| matches!(it.1, Object::Record(Kind::Caught(_), _))) {
            return self.branch(self.b.not(condition), &mut |this, fails| match fails {
                true => this.raise_again(&class),
                false => Ok(()),
            });
        }
        let Object::Atom(Atom::Exception(name)) = class else {
            return refuse(
                "only an exception class, or a call of one, can be raised",
                "write `raise ValueError(...)`",
            );
        };
        let in_generator =
            self.calls.iter().any(|it| it.globals.is_some() && it.scope.is_generator);
        let name =
            if in_generator && &*name == "StopIteration" { "RuntimeError".into() } else { name };
        use ErrorKind::*;
        let known = [Index, Value, Type, ZeroDivision, Overflow, Assertion, Memory, Runtime];
        let kind = known.into_iter().find(|kind| kind.name() == &*name).unwrap_or(Named(name));
        self.check(condition, kind, message)
    }

    /// Raises with `message` unless `condition` holds. The message is evaluated only if it raises.
    pub fn check(
        &mut self,
        condition: Value,
        kind: ErrorKind,
        message: Option<&'a Expr>,
    ) -> Flow<()> {
        let pieces = self.pieces(message)?;
        let is_scalar = |piece: &Result<_, &Expr>| match piece {
            Err(Expr::Name(name)) => {
                self.variable(&name.id).is_some_and(|id| matches!(self.peek(id), Object::Scalar(_)))
            }
            other => other.is_ok(),
        };
        let at_hand = pieces.iter().all(is_scalar);
        let check = |this: &mut Self, condition| {
            let (mut text, mut details) = (String::new(), Vec::new());
            for piece in &pieces {
                match piece {
                    Ok(literal) => text += &Template::escape(literal),
                    Err(expression) => {
                        let value = this.evaluate(expression)?;
                        this.format(&value, &mut text, &mut details);
                    }
                }
            }
            let known = this.known(condition);
            let condition = known.map_or(condition, |it| this.b.boolean(it));
            match this.frame.code.globals {
                Some(_) => this.check_as_user(condition, kind.clone(), &text, &details),
                None => this.b.check(condition, kind.clone(), text, &details),
            }
            if known == Some(false) { Err(Stop::Raised) } else { Ok(()) }
        };
        if at_hand {
            check(self, condition)?;
            self.assume(condition, true);
            return Ok(());
        }
        self.branch(self.b.not(condition), &mut |this, fails| match fails {
            true => check(this, this.b.boolean(false)),
            false => Ok(()),
        })
    }

    /// The literal text of a message, and the expressions between.
    fn pieces(&mut self, message: Option<&'a Expr>) -> Flow<Vec<Result<String, &'a Expr>>> {
        Ok(match message {
            None => Vec::new(),
            Some(Expr::StringLiteral(text)) => vec![Ok(text.value.to_str().into())],
            Some(Expr::FString(text)) => {
                let fields = text.value.elements().filter_map(|it| it.as_interpolation());
                for format in fields.filter_map(|it| it.format_spec.as_ref()) {
                    let mut parts = format.elements.interpolations();
                    parts.try_for_each(|it| self.check_idle(&it.expression))?;
                }
                let element = |element: &'a InterpolatedStringElement| match element {
                    InterpolatedStringElement::Literal(it) => Ok(it.value.to_string()),
                    InterpolatedStringElement::Interpolation(it) => Err(&*it.expression),
                };
                let part = |part: &'a ast::FStringPart| match part {
                    ast::FStringPart::Literal(it) => vec![Ok(it.value.to_string())],
                    ast::FStringPart::FString(it) => it.elements.iter().map(element).collect(),
                };
                text.value.iter().flat_map(part).collect()
            }
            Some(name @ Expr::Name(_)) => vec![Err(name)],
            // Kernels cannot build strings, so the code that would stands for its result.
            Some(other) => {
                self.check_idle(other)?;
                vec![Ok(self.frame.code.unit.text(other.range()).into())]
            }
        })
    }

    /// Refuses a part of an exception that is not evaluated, if it might change anything.
    fn check_idle(&mut self, part: &'a Expr) -> Flow<()> {
        let help = "do that before, or use a plain f-string";
        let Names { bound, updated, .. } = Names::in_expression(part);
        if let Some(name) = bound.iter().chain(&updated).find(|it| self.variable(it).is_some()) {
            return refuse(format!("this message changes `{name}`"), help);
        }
        let mut calls = Calls::default();
        calls.visit_expr(part);
        calls.0.into_iter().find(|call| !self.only_reads(call)).map_or(Ok(()), |call| {
            let callee = self.frame.code.unit.text(call.func.range());
            refuse(format!("this message is not evaluated, but `{callee}` may have effects"), help)
        })
    }

    fn only_reads(&mut self, call: &'a ast::ExprCall) -> bool {
        let library = self.dotted_name(&call.func);
        let method = call.func.as_attribute_expr().filter(|method| {
            // The user's methods may have any names.
            Names::in_expression(&method.value).read.iter().all(|name| {
                let has_class = |it: &Object| it.user_class().is_some();
                self.variable(name).is_some_and(|id| !self.peek(id).has_part(&has_class))
            })
        });
        let name = library.or(method.map(|it| format!(".{}", it.attr)));
        name.is_some_and(|name| effects::only_reads(&name, &call.arguments))
    }

    fn format(&self, value: &Object, text: &mut String, details: &mut Vec<Value>) {
        match (value, value.as_tuple()) {
            (Object::Scalar(scalar), _) if !scalar.tensor.element.is_complex() => {
                *text += "{}";
                details.push(scalar.tensor.value);
            }
            (Object::Atom(Atom::Str(literal)), _) => *text += &Template::escape(literal),
            (Object::Atom(Atom::DType(element)), _) => *text += element.name(),
            (Object::Atom(Atom::None), _) => *text += "None",
            (_, Some(items)) => {
                for (position, item) in items.iter().enumerate() {
                    *text += if position == 0 { "(" } else { ", " };
                    self.format(item, text, details);
                }
                *text += ["()", ",)", ")"][items.len().min(2)];
            }
            _ => *text += &format!("<{}>", value.type_name()),
        }
    }
}

/// The calls in an expression.
#[derive(Default)]
struct Calls<'a>(Vec<&'a ast::ExprCall>);

impl<'a> Visitor<'a> for Calls<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        self.0.extend(expression.as_call_expr());
        super::with_stack(|| visitor::walk_expr(self, expression));
    }
}
