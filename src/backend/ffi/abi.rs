//! Turns a library's table into C++ assertions, which `scripts/abi-check` compiles.

use std::ffi::c_void;
use std::path::PathBuf;

use crate::backend::{hccl, nccl};

/// A Rust type as C spells it.
pub trait Spelt {
    fn in_c() -> String;
}

macro_rules! spell {
    ($($type:ty = $c:literal),*) => {
        $(impl Spelt for $type { fn in_c() -> String { $c.to_owned() } })*
    };
}

spell!(
    c_void = "void",
    // c_char is the first on x86-64, and the second on aarch64.
    i8 = "char",
    u8 = "char",
    i32 = "int32_t",
    u32 = "uint32_t",
    u64 = "uint64_t",
    usize = "size_t",
    f32 = "float"
);

impl<T: Spelt> Spelt for *mut T {
    fn in_c() -> String {
        format!("{}*", T::in_c())
    }
}

impl<T: Spelt> Spelt for *const T {
    fn in_c() -> String {
        format!("{} const*", T::in_c())
    }
}

pub struct Assertions<'a> {
    functions: &'a [&'a str],
    lines: Vec<String>,
}

impl<'a> Assertions<'a> {
    pub fn new(headers: &[&str], functions: &'a [&'a str]) -> Self {
        let headers = ["cstddef", "cstdint", "type_traits"].iter().chain(headers);
        Self { functions, lines: headers.map(|header| format!("#include <{header}>")).collect() }
    }

    fn assert(&mut self, about: &str, condition: String) {
        self.lines.push(format!("static_assert({condition}, \"{about}\");"));
    }

    /// The C type travels in the same register as the plain value that `T` wraps.
    pub fn passed_as<T: Spelt, Inner: Spelt>(&mut self) {
        let (name, inner) = (T::in_c(), Inner::in_c());
        let kind = match inner.ends_with('*') {
            true => format!("std::is_pointer_v<{name}>"),
            false => format!("(std::is_integral_v<{name}> || std::is_enum_v<{name}>)"),
        };
        self.assert(&name, format!("{kind} && sizeof({name}) == {}", size_of::<Inner>()));
    }

    pub fn constant(&mut self, name: &str, value: i128) {
        self.assert(name, format!("(long long)({name}) == {value}"));
    }

    pub fn layout<T: Spelt>(&mut self, fit: &str) {
        let (name, size, alignment) = (T::in_c(), size_of::<T>(), align_of::<T>());
        self.assert(
            &name,
            format!("{size} {fit} sizeof({name}) && alignof({name}) == {alignment}"),
        );
    }

    pub fn field<T: Spelt, Field>(&mut self, field: &str, offset: usize) {
        let (name, size) = (T::in_c(), size_of::<Field>());
        let condition =
            format!("offsetof({name}, {field}) == {offset} && sizeof({name}::{field}) == {size}");
        self.assert(&format!("{name}.{field}"), condition);
    }

    pub fn function<Result: Spelt>(&mut self, name: &str, arguments: &[String]) {
        // A header's macro may rename a function, and the bare symbol is then an older one. That
        // is in order only as the fall-back for a newer one in the same table.
        if !self.functions.contains(&format!("{name}_v2").as_str()) {
            self.lines
                .push(format!("#ifdef {name}\n#error {name} stands for another symbol\n#endif"));
        }
        let pointer = format!("{} (*)({})", Result::in_c(), arguments.join(", "));
        self.assert(name, format!("std::is_same_v<decltype(&{name}), {pointer}>"));
    }

    pub fn into_source(self) -> String {
        self.lines.join("\n") + "\n"
    }
}

#[test]
#[ignore = "scripts/abi-check runs it"]
fn write_assertions() {
    let folder = PathBuf::from(std::env::var_os("ABI_CHECK_FOLDER").expect("a folder to write to"));
    let tables = [
        ("nccl", nccl::sys::nccl::assertions()),
        ("cuda", nccl::sys::cuda::assertions()),
        ("nvml", nccl::sys::nvml::assertions()),
        ("acl", hccl::sys::acl::assertions()),
        ("hccl", hccl::sys::hccl::assertions()),
    ];
    for (name, source) in tables {
        std::fs::write(folder.join(format!("{name}.cc")), source).unwrap();
    }
}
