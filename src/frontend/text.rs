//! Strings. Each is a constant; a character that is picked at run time is one of several.

use std::collections::BTreeSet;

use looplift_graph::Value;

use super::{
    object::Object,
    translator::{Flow, REWRITE, Translator, refuse, type_error},
};

/// Bounds on a string that is indexed at run time: its text is in the code, and a use of a
/// character may branch on each that it could be.
const MAX_LENGTH: usize = 1 << 12;
const MAX_ALPHABET: usize = 64;

fn single(character: char) -> Object {
    Object::text(character.to_string())
}

impl Translator<'_> {
    /// The character at a position that is in range.
    pub fn character(&mut self, text: &str, position: Value) -> Flow<Object> {
        let b = self.b;
        if let Some(character) = b.as_int(position).and_then(|at| text.chars().nth(at as usize)) {
            return Ok(single(character));
        }
        let alphabet: BTreeSet<_> = text.chars().collect();
        if text.chars().count() > MAX_LENGTH || alphabet.len() > MAX_ALPHABET {
            return refuse(
                "this string is too long or too varied to take apart",
                "pass its bytes as an array of `uint8`",
            );
        }
        let code = |character: char| b.int(u32::from(character).into());
        let codes: Vec<_> = text.chars().map(|it| Object::number(b, code(it))).collect();
        let picked = self.pick(&codes, position)?;
        let picked = self.index(&picked)?;
        let options = alphabet.into_iter().map(|it| (b.eq(picked, code(it)), single(it)));
        Ok(self.narrow(&Object::OneOf(options.collect())))
    }

    /// The characters at `positions`, which are in range.
    pub fn substring(&mut self, text: &str, positions: &Object) -> Flow<Object> {
        let characters: Vec<_> = text.chars().collect();
        let b = self.b;
        if positions.as_record().iter().any(|it| it.as_int(b).is_none()) {
            return refuse("a string's slice must have constant bounds", "index its characters");
        }
        let positions = self.all_items(positions)?;
        let picked = positions.iter().filter_map(|at| characters.get(at.as_int(b)? as usize));
        Ok(Object::text(picked.collect::<String>()))
    }

    /// Whether `object` is a string on every path.
    pub fn is_text(&self, object: &Object) -> bool {
        match self.narrow(object) {
            Object::OneOf(options) => options.iter().all(|it| it.1.as_str().is_some()),
            only => only.as_str().is_some(),
        }
    }

    pub fn text_method(&self, text: &str, name: &str, arguments: &[Object]) -> Flow<Object> {
        let truth = |holds| Object::number(self.b, self.b.boolean(holds));
        let texts: Option<Vec<&str>> = arguments.iter().map(|it| Some(&**it.as_str()?)).collect();
        Ok(match (name, texts.as_deref()) {
            ("lower", Some([])) if text.is_ascii() => Object::text(text.to_ascii_lowercase()),
            ("upper", Some([])) if text.is_ascii() => Object::text(text.to_ascii_uppercase()),
            ("startswith", Some([part])) => truth(text.starts_with(part)),
            ("endswith", Some([part])) => truth(text.ends_with(part)),
            _ => {
                return refuse(
                    format!("this use of a string's `{name}` is not supported"),
                    REWRITE,
                );
            }
        })
    }

    /// `ord(object)`.
    pub fn code_point(&self, object: &Object) -> Flow<Object> {
        let characters: Vec<_> = object.as_str().into_iter().flat_map(|it| it.chars()).collect();
        let [only] = characters[..] else { return type_error("ord() takes one character") };
        Ok(Object::number(self.b, self.b.int(u32::from(only).into())))
    }
}
