//! `match`. A pattern is first tested, and its names are bound only once all of it has matched.

use looplift_graph::Value;
use ruff_python_ast::{MatchCase, Pattern, Singleton};
use ruff_text_size::Ranged;

use super::{
    numpy::Operator,
    object::{Atom, Kind, Object},
    scope::Names,
    translator::{Flow, Stop, Translator, refuse, type_error},
};

/// Patterns, each with what it is matched against.
type Parts<'a> = Vec<(&'a Pattern, Object)>;

impl<'a> Translator<'a> {
    /// Runs the first of `cases` that `subject` matches.
    pub fn cases(&mut self, subject: &Object, cases: &'a [MatchCase]) -> Flow<()> {
        let Some((case, later)) = cases.split_first() else { return Ok(()) };
        let mut holds = self.matches(&[(&case.pattern, subject.clone())])?;
        if let Some(guard) = &case.guard {
            holds = self.and_then(holds, &mut |this| {
                this.capture(&case.pattern, subject)?;
                this.test(guard)
            })?;
        }
        self.branch(holds, &mut |this, holds| {
            if !holds {
                return super::with_stack(|| this.cases(subject, later));
            }
            if case.guard.is_none() {
                this.capture(&case.pattern, subject)?;
            }
            this.block(&case.body)
        })
    }

    /// `first and second()`.
    fn and_then(
        &mut self,
        first: Value,
        second: &mut dyn FnMut(&mut Self) -> Flow<Value>,
    ) -> Flow<Value> {
        let b = self.b;
        let both = self.choose(first, &mut |this, holds| {
            Ok(Object::number(b, if holds { second(this)? } else { b.boolean(false) }))
        })?;
        self.truth(&both)
    }

    /// Whether all of `parts` match.
    fn matches(&mut self, parts: &[(&'a Pattern, Object)]) -> Flow<Value> {
        let (b, mut all) = (self.b, self.b.boolean(true));
        for (pattern, subject) in parts {
            let mut test = |this: &mut Self, subject: Object| {
                let fits =
                    this.within(pattern.range(), |this| this.fits_pattern(pattern, &subject))?;
                let holds = this.and_then(fits, &mut |this| {
                    let parts = this.parts(pattern, &subject)?;
                    this.matches(&parts)
                })?;
                Ok(Object::number(b, holds))
            };
            all = self.and_then(all, &mut |this| {
                let holds = this.split(subject, &mut test)?;
                this.truth(&holds)
            })?;
        }
        Ok(all)
    }

    /// Whether `subject` matches, apart from its [`parts`](Self::parts).
    fn fits_pattern(&mut self, pattern: &'a Pattern, subject: &Object) -> Flow<Value> {
        let b = self.b;
        match pattern {
            Pattern::MatchAs(_) | Pattern::MatchStar(_) => Ok(b.boolean(true)),
            Pattern::MatchValue(it) => {
                let value = self.evaluate(&it.value)?;
                let equal = self.binary(Operator::Eq, subject, &value)?;
                self.truth(&equal)
            }
            Pattern::MatchSingleton(it) => match it.value {
                Singleton::None => self.identical(subject, &Object::NONE),
                truth => {
                    self.identical(subject, &Object::number(b, b.boolean(truth == Singleton::True)))
                }
            },
            Pattern::MatchOr(it) => {
                let mut none = b.boolean(true);
                for one in &it.patterns {
                    none = self.and_then(none, &mut |this| {
                        Ok(b.not(this.matches(&[(one, subject.clone())])?))
                    })?;
                }
                Ok(b.not(none))
            }
            Pattern::MatchSequence(it)
                if matches!(subject.type_name(), "tuple" | "list" | "deque" | "range") =>
            {
                let (length, count) = (self.length(subject)?, it.patterns.len() as i64);
                Ok(match it.patterns.iter().any(Pattern::is_match_star) {
                    true => b.ge(length, b.int(count - 1)),
                    false => b.eq(length, b.int(count)),
                })
            }
            Pattern::MatchSequence(_) => Ok(b.boolean(false)),
            Pattern::MatchClass(it) => {
                let class = self.evaluate(&it.cls)?;
                let is_one =
                    self.call_library("builtins.isinstance", [subject.clone(), class].into())?;
                self.truth(&is_one)
            }
            Pattern::MatchMapping(_) => {
                refuse("a pattern cannot match a dictionary", "test its keys with `if`")
            }
        }
    }

    /// The patterns inside one that `subject` fits.
    fn parts(&mut self, pattern: &'a Pattern, subject: &Object) -> Flow<Parts<'a>> {
        Ok(match pattern {
            Pattern::MatchAs(it) => {
                it.pattern.iter().map(|inner| (&**inner, subject.clone())).collect()
            }
            Pattern::MatchSequence(it) => {
                let starred = it.patterns.iter().position(Pattern::is_match_star);
                let items = self.unpack(subject, it.patterns.len(), starred)?;
                it.patterns.iter().zip(items.as_record().iter().cloned()).collect()
            }
            Pattern::MatchClass(it) => {
                let by_position = match (self.evaluate(&it.cls)?, subject) {
                    (Object::Atom(Atom::Library(name)), _) if name.starts_with("builtins.") => {
                        vec![subject.clone()]
                    }
                    (_, Object::Record(Kind::Named(..), fields)) => fields.to_vec(),
                    _ if let Some(names) = self.inherited(subject, "__match_args__")? => {
                        let names = names.as_record().iter().filter_map(Object::as_str);
                        names.map(|name| self.attribute(subject, name)).collect::<Flow<_>>()?
                    }
                    _ => Vec::new(),
                };
                if it.arguments.patterns.len() > by_position.len() {
                    return type_error("this class takes fewer patterns by position");
                }
                let mut parts: Parts = it.arguments.patterns.iter().zip(by_position).collect();
                for keyword in &it.arguments.keywords {
                    let field = self.attribute(subject, &keyword.attr)?;
                    if matches!(field, Object::Record(Kind::Method(_), _)) {
                        return refuse(
                            format!("`{}` is no field", keyword.attr),
                            "check its spelling",
                        );
                    }
                    parts.push((&keyword.pattern, field));
                }
                parts
            }
            _ => Vec::new(),
        })
    }

    /// Binds the names in a pattern that `subject` matches.
    fn capture(&mut self, pattern: &'a Pattern, subject: &Object) -> Flow<()> {
        match pattern {
            _ if Names::in_pattern(pattern).bound.is_empty() => return Ok(()),
            Pattern::MatchOr(it) => return self.capture_first(&it.patterns, subject),
            Pattern::MatchAs(it) => {
                it.name.iter().try_for_each(|name| self.store(name, subject.clone()))?
            }
            Pattern::MatchStar(it) => {
                it.name.iter().try_for_each(|name| self.store(name, subject.clone()))?
            }
            _ => {}
        }
        let mut bind = |this: &mut Self, subject: Object| {
            // An option that cannot fit is not what the subject is here.
            if matches!(pattern, Pattern::MatchSequence(_) | Pattern::MatchClass(_))
                && this.b.as_bool(this.fits_pattern(pattern, &subject)?) == Some(false)
            {
                return Err(Stop::Raised);
            }
            let parts = this.parts(pattern, &subject)?;
            parts.iter().try_for_each(|it| this.capture(it.0, &it.1)).map(|()| Object::NONE)
        };
        self.split(subject, &mut bind).map(drop)
    }

    fn capture_first(&mut self, patterns: &'a [Pattern], subject: &Object) -> Flow<()> {
        let [first, later @ ..] = patterns else { return Ok(()) };
        let holds = if later.is_empty() {
            self.b.boolean(true)
        } else {
            self.matches(&[(first, subject.clone())])?
        };
        self.branch(holds, &mut |this, holds| match holds {
            true => this.capture(first, subject),
            false => this.capture_first(later, subject),
        })
    }
}
