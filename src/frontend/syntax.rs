//! Parsed source text, and places in it.

use std::sync::Arc;

use ruff_python_ast::{
    Comprehension, Expr, Parameters, Pattern, PySourceType, Stmt, StmtFunctionDef,
    token::TokenKind,
    visitor::{self, Visitor},
};
use ruff_python_parser::Mode;
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Source, mangling::mangle_private_names};
use crate::{
    error::{Diagnostic, Location},
    limits::{self, TEXT_NESTING},
};

/// A parsed piece of a file.
#[derive(Debug)]
pub struct Unit {
    pub file: Arc<str>,
    pub body: Vec<Stmt>,
    text: String,
    /// The line of the file on which `text` starts; below 1 if lines were put before it.
    first_line: i64,
    line_starts: Vec<usize>,
}

/// A function, a lambda or a comprehension: whatever has variables of its own.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub range: TextRange,
    pub parameters: Option<&'a Parameters>,
    pub body: Body<'a>,
}

/// What a [`Definition`] runs.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    Block(&'a [Stmt]),
    Value(&'a Expr),
    /// A comprehension's key if it has one, its item, and its clauses.
    Items(Option<&'a Expr>, &'a Expr, &'a [Comprehension]),
}

impl<'a> Definition<'a> {
    pub fn of_statement(statement: &'a Stmt) -> Option<Self> {
        statement.as_function_def_stmt().filter(|it| !it.is_async).map(Self::of_function)
    }

    pub fn of_function(function: &'a StmtFunctionDef) -> Self {
        Self {
            name: &function.name,
            range: function.name.range(),
            parameters: Some(&function.parameters),
            body: Body::Block(&function.body),
        }
    }

    pub fn of_expression(expression: &'a Expr) -> Option<Self> {
        let (name, parameters, body) = match expression {
            Expr::Lambda(it) => ("<lambda>", it.parameters.as_deref(), Body::Value(&it.body)),
            Expr::ListComp(it) => ("<listcomp>", None, Body::Items(None, &it.elt, &it.generators)),
            Expr::SetComp(it) => ("<setcomp>", None, Body::Items(None, &it.elt, &it.generators)),
            Expr::DictComp(it) => {
                ("<dictcomp>", None, Body::Items(it.key.as_deref(), &it.value, &it.generators))
            }
            Expr::Generator(it) => ("<genexpr>", None, Body::Items(None, &it.elt, &it.generators)),
            _ => return None,
        };
        Some(Self { name, range: expression.range(), parameters, body })
    }
}

impl Unit {
    /// Parses whole statements, possibly indented, that start on this line of a file.
    pub fn parse(file: Arc<str>, text: &str, first_line: u32) -> Result<Self, Diagnostic> {
        let refuse = |why| Diagnostic::new(format!("cannot read the file: {why}")).within(&*file);
        limits::check_size(text.len() as u64, limits::SOURCE_BYTES)
            .map_err(|why| refuse(why.to_string()))?;
        if is_unparsably_deep(text) {
            return Err(refuse(format!("something in it nests more than {TEXT_NESTING} deep")));
        }
        let is_code = |line: &&str| !matches!(line.trim_start().chars().next(), None | Some('#'));
        let indented = text.lines().find(is_code).is_some_and(|line| line.starts_with([' ', '\t']));
        let text = if indented { format!("if 1:\n{text}") } else { text.to_owned() };
        let ends = text.match_indices('\n').map(|(offset, _)| offset + 1);
        let line_starts = std::iter::once(0).chain(ends).collect();
        let first_line = i64::from(first_line) - i64::from(indented);
        let parsed = ruff_python_parser::parse_unchecked_source(&text, PySourceType::Python);
        let mut unit = Self { file, body: Vec::new(), text, first_line, line_starts };

        let mut nesting = Nesting::default();
        nesting.visit_body(parsed.suite());
        if let Some(range) = nesting.too_deep {
            // Dropping a tree recurses too, at most once for each token of a run.
            stacker::grow((1 << 20) + 1024 * LONGEST_RUN, || drop(parsed));
            let blocker = Diagnostic::new(format!("this nests more than {TEXT_NESTING} deep"));
            return Err(blocker.help("name some of its parts").at(unit.locate(range)));
        }
        if let Some(error) = parsed.errors().first() {
            // The culprit may be invisible, as a no-break space is.
            let visible = |letter: char| match letter.is_ascii_graphic() || letter == ' ' {
                true => letter.to_string(),
                false => format!("U+{:04X}", u32::from(letter)),
            };
            let problem: String = error.error.to_string().chars().map(visible).collect();
            let blocker = Diagnostic::new(format!("invalid syntax: {problem}"));
            return Err(blocker.at(unit.locate(error.location)));
        }
        unit.body = parsed.into_suite().into_iter().collect();
        mangle_private_names(&mut unit.body);
        Ok(unit)
    }

    fn line_index(&self, offset: TextSize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset.to_usize()) - 1
    }

    /// The line of the file on which a byte of the text lies.
    pub fn line(&self, offset: TextSize) -> u32 {
        (self.first_line + self.line_index(offset) as i64).max(1) as u32
    }

    pub fn text(&self, range: TextRange) -> &str {
        &self.text[range]
    }

    /// The whole lines that `range` touches.
    pub fn lines(&self, range: TextRange) -> &str {
        let end = self.line_starts.get(self.line_index(range.end()) + 1);
        &self.text[self.line_start(range.start())..end.copied().unwrap_or(self.text.len())]
    }

    fn line_start(&self, offset: TextSize) -> usize {
        self.line_starts[self.line_index(offset)]
    }

    /// How many bytes come before this one on its line.
    pub fn column(&self, offset: TextSize) -> usize {
        offset.to_usize() - self.line_start(offset)
    }

    /// The first line of `range`, underlined.
    pub fn locate(&self, range: TextRange) -> Location {
        let code = self.lines(TextRange::empty(range.start())).trim_end().to_owned();
        let column = self.column(range.start());
        let span = column.min(code.len())..(column + range.len().to_usize()).min(code.len());
        Location { source: self.file.clone(), line: self.line(range.start()), code, span }
    }

    /// The function that `source` points at.
    pub fn find(&self, source: &Source) -> Option<Definition<'_>> {
        if source.line == 0 {
            return Definition::of_expression(&self.body.first()?.as_expr_stmt()?.value);
        }
        let mut finder = Finder { unit: self, source, found: None };
        finder.visit_body(&self.body);
        finder.found
    }
}

/// The parser takes kilobytes of stack for each level, and a level may be a single token.
const LONGEST_RUN: usize = 10_000;

/// Whether some token may lie below that many others: those that lead up to it in its statement,
/// apart from earlier items of a list.
fn is_unparsably_deep(text: &str) -> bool {
    if text.len() <= LONGEST_RUN {
        return false;
    }
    let mut tokens = ruff_python_parser::lexer::lex(text, Mode::Module);
    // The depth at which the next item would start, within each open bracket.
    let (mut depth, mut starts) = (0, vec![0]);
    while depth <= LONGEST_RUN {
        depth += 1;
        let innermost = starts.len() - 1;
        match tokens.next_token() {
            TokenKind::EndOfFile => return false,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => starts.push(depth),
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace if innermost > 0 => {
                depth = starts.remove(innermost);
            }
            // Its parameters have commas that end no item.
            TokenKind::Lambda => starts[innermost] += 1,
            TokenKind::Comma | TokenKind::Semi => depth = starts[innermost],
            TokenKind::Newline => (depth, starts[0]) = (0, 0),
            TokenKind::Comment | TokenKind::NonLogicalNewline | TokenKind::String => depth -= 1,
            _ => {}
        }
    }
    true
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    too_deep: Option<TextRange>,
}

impl Nesting {
    fn enter(&mut self, range: TextRange, walk: impl FnOnce(&mut Self)) {
        self.depth += 1;
        if self.depth > TEXT_NESTING {
            self.too_deep.get_or_insert(range);
        } else {
            super::with_stack(|| walk(self));
        }
        self.depth -= 1;
    }
}

impl<'a> Visitor<'a> for Nesting {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.enter(statement.range(), |this| visitor::walk_stmt(this, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.enter(expression.range(), |this| visitor::walk_expr(this, expression));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.enter(pattern.range(), |this| visitor::walk_pattern(this, pattern));
    }
}

struct Finder<'a, 's> {
    unit: &'a Unit,
    source: &'s Source,
    found: Option<Definition<'a>>,
}

impl<'a> Visitor<'a> for Finder<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let (first, last) = (self.unit.line(statement.start()), self.unit.line(statement.end()));
        let wanted = self.source.lambda.is_none() && first == self.source.line;
        match Definition::of_statement(statement) {
            Some(definition) if wanted => self.found = Some(definition),
            _ if (first..=last).contains(&self.source.line) => visitor::walk_stmt(self, statement),
            _ => {}
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let Some(point) = self.source.lambda else { return };
        if let Expr::Lambda(lambda) = expression {
            let at = |offset| (self.unit.line(offset), self.unit.column(offset) as u32);
            if (at(lambda.body.start())..at(lambda.body.end())).contains(&point) {
                self.found = Definition::of_expression(expression);
            }
        }
        visitor::walk_expr(self, expression);
    }
}
