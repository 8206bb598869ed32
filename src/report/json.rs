//! JSON that is also safe to print on a terminal.

use serde::Serialize;

use crate::text::acts_on_terminal;

/// What a variant with no fields is called in JSON, so that every format calls it the same.
pub fn name_of(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

pub fn render(document: &impl Serialize) -> serde_json::Result<String> {
    let plain = serde_json::to_string_pretty(document)? + "\n";
    if plain.is_ascii() && !plain.contains('\x7f') {
        return Ok(plain);
    }
    let mut text = String::with_capacity(plain.len());
    for c in plain.chars() {
        // JSON escapes only the controls below the space. The others can occur only in strings.
        match c > ' ' && acts_on_terminal(c) {
            true => text.push_str(&format!("\\u{:04x}", c as u32)),
            false => text.push(c),
        }
    }
    Ok(text)
}
