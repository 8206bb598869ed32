//! Loading a vendor's library, and declaring what is in it.

#[cfg(test)]
pub mod abi;
mod table;

use std::error::Error;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use nix::libc;

use crate::protocol::{Fault, FaultKind};
pub(super) use table::library;

/// Calls a function of `library.api`, and hands its name and result to `library.check`.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr),*)) => {
        $library.check(stringify!($function), ($library.api.$function)($($argument),*))
    };
}
pub(super) use call;

/// A library that stays loaded: the vendors' own threads run in it until the process ends.
#[derive(Clone, Copy)]
pub struct Loaded(&'static Library);

impl Loaded {
    /// A bare name goes through the loader's search. The error is in the loader's words.
    pub fn open(file: impl AsRef<Path>) -> Result<Self, String> {
        // SAFETY: running the vendor's initialisers is the purpose of a rank process, and its
        // finalisers never run early, since the library is leaked.
        match unsafe { Library::open(Some(file.as_ref().as_os_str()), RTLD_LAZY | RTLD_LOCAL) } {
            Ok(library) => Ok(Self(Box::leak(Box::new(library)))),
            Err(error) => {
                Err(error.source().map_or_else(|| error.to_string(), |why| why.to_string()))
            }
        }
    }

    /// The first library of this name in `folders`, else the system's. One that is there but will
    /// not load ends the search, as it would end a job.
    pub fn search(name: &str, folders: &[PathBuf]) -> Result<Self, Fault> {
        let mut tried = Vec::new();
        for file in folders.iter().map(|folder| folder.join(name)).unique() {
            match file.exists().then(|| Self::open(&file)) {
                Some(Ok(library)) => return Ok(library),
                Some(Err(why)) if !why.contains("wrong ELF class") => {
                    return Err(unloadable(&file, &why));
                }
                _ => tried.push(file.display().to_string()),
            }
        }
        tried.push("the system's library folders".to_owned());
        Self::open(name).map_err(|why| not_found(format!("{why}; tried {}", tried.join(", "))))
    }

    /// The file that the user named, or the one called `name` in the folder that they named.
    pub fn chosen(name: &str, place: &Path) -> Result<Self, Fault> {
        // A bare file name would send the loader searching elsewhere.
        let place = std::path::absolute(place).unwrap_or_else(|_| place.to_owned());
        let inside = ["", "lib", "lib64"].map(|folder| place.join(folder).join(name));
        let file = match inside.iter().find(|file| file.exists()) {
            Some(file) => file,
            None if place.is_dir() => &inside[0],
            None => &place,
        };
        Self::open(file).map_err(|why| unloadable(file, &why))
    }

    /// Also searches the library's dependencies.
    ///
    /// # Safety
    /// `F` must be a function pointer with the symbol's true signature.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.0.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }

    fn address_of(self, symbol: &str) -> Option<*const c_void> {
        // SAFETY: any symbol has an address, and it is never called as this type.
        unsafe { self.0.get(symbol.as_bytes()) }.ok().map(|symbol| *symbol)
    }

    pub fn has(self, symbol: &str) -> bool {
        self.address_of(symbol).is_some()
    }

    /// The file that holds this symbol, with links resolved. Empty if none does.
    pub fn file_of(self, symbol: &str) -> PathBuf {
        self.address_of(symbol).map(|address| file_of(address.cast())).unwrap_or_default()
    }
}

pub fn not_found(message: String) -> Fault {
    Fault::new(FaultKind::LibraryNotFound, message)
}

fn unloadable(file: &Path, why: &str) -> Fault {
    let file = file.display();
    let why = why.strip_prefix(&format!("{file}: ")).unwrap_or(why);
    not_found(format!("cannot load {file}: {why}"))
}

/// The file that holds this function, with links resolved.
pub fn file_of(function: *const ()) -> PathBuf {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: dladdr only looks the address up. All zeroes is a valid `Dl_info`.
    let name = unsafe {
        libc::dladdr(function.cast(), info.as_mut_ptr());
        info.assume_init().dli_fname
    };
    if name.is_null() {
        return PathBuf::new();
    }
    // SAFETY: the loader keeps this C string for as long as the library is loaded.
    let file = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}

/// Copies a library's string, which is empty if it gave none.
///
/// # Safety
/// `text` must be null, or a C string that stays in place during the call.
pub unsafe fn copy_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().trim().to_owned()
}

/// The string that a library wrote into `buffer`, whether or not it ended it.
pub fn text_in(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}

/// A count or position in the type that a library takes.
pub fn narrow<T: TryFrom<usize>>(number: usize) -> Result<T, Fault> {
    T::try_from(number).map_err(|_| Fault::own(format!("{number} is too large for the library")))
}
