//! MPI_Bcast from a libmpi that is loaded at run time, with Open MPI's ABI or MPICH's.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

const OVERRIDE: &str = "COMMDIAG_MPI_LIB";
const OPEN_MPI: [&str; 2] = ["libmpi.so.40", "libmpi.so.20"];
/// Intel MPI, MVAPICH and Cray MPICH keep this ABI too.
const MPICH: [&str; 2] = ["libmpi.so.12", "libmpich.so.12"];
const MPICH_COMM_WORLD: c_int = 0x4400_0000;
const MPICH_BYTE: c_int = 0x4c00_010d;

pub trait Mpi {
    /// This process's rank, and the size of the world.
    fn place(&self) -> Result<(usize, usize), String>;
    /// From rank 0. Every rank must pass the same length.
    fn broadcast(&self, buffer: &mut [u8]) -> Result<(), String>;
    fn finalize(&self);
}

/// `Handle` is a pointer in Open MPI, and an int in MPICH.
struct Loaded<Handle> {
    library: &'static Library,
    world: Handle,
    byte: Handle,
}

/// The loader's own search comes first, then the folders beside the MPI's programs.
fn candidates(is_open_mpi: Option<bool>) -> Vec<PathBuf> {
    if let Some(path) = std::env::var_os(OVERRIDE) {
        return vec![path.into()];
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let homes =
        std::env::split_paths(&path).filter(|it| it.is_absolute() && it.join("mpiexec").exists());
    let homes = std::env::var_os("OPAL_PREFIX")
        .map(PathBuf::from)
        .into_iter()
        .chain(homes.map(|it| it.join("..")));
    let folders = homes.flat_map(|home| ["lib", "lib64"].map(|folder| home.join(folder)));
    let names = [(true, OPEN_MPI), (false, MPICH)]
        .into_iter()
        .filter(|(kind, _)| is_open_mpi.is_none_or(|it| it == *kind));
    let names: Vec<&str> = names.flat_map(|(_, names)| names).collect();
    let folders = [PathBuf::new()].into_iter().chain(folders);
    folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect()
}

/// Loads the library and calls MPI_Init, which can block for ever.
pub fn init(is_open_mpi: Option<bool>) -> Result<Box<dyn Mpi>, String> {
    // SAFETY: this process exists to run the library's code. Its plug-ins need global symbols.
    let open = |path: &PathBuf| unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }.ok();
    let library = candidates(is_open_mpi).iter().find_map(open);
    let library = library.ok_or(format!("no libmpi could be loaded; name it in {OVERRIDE}"))?;
    // Never unloaded, as it starts threads.
    let library: &'static Library = Box::leak(Box::new(library));
    // SAFETY: this is MPI_Init's signature, and the standard allows null for both arguments.
    check("MPI_Init", unsafe {
        symbol::<unsafe extern "C" fn(*mut c_int, *mut c_void) -> c_int>(library, "MPI_Init")?(
            null_mut(),
            null_mut(),
        )
    })?;
    // SAFETY: only the objects' addresses are taken, which is what Open MPI's handles are.
    let object = |name| unsafe { symbol::<*mut c_void>(library, name) };
    Ok(match (object("ompi_mpi_comm_world"), object("ompi_mpi_byte")) {
        (Ok(world), Ok(byte)) => Box::new(Loaded { library, world, byte }),
        _ => Box::new(Loaded { library, world: MPICH_COMM_WORLD, byte: MPICH_BYTE }),
    })
}

/// # Safety
/// `T` must be the type of a pointer to the symbol.
unsafe fn symbol<T: Copy>(library: &'static Library, name: &str) -> Result<T, String> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    unsafe { library.get::<T>(name) }
        .map(|symbol| *symbol)
        .map_err(|_| format!("libmpi has no {name}"))
}

fn check(call: &str, status: c_int) -> Result<(), String> {
    if status == 0 { Ok(()) } else { Err(format!("{call} failed with error {status}")) }
}

impl<Handle: Copy> Mpi for Loaded<Handle> {
    fn place(&self) -> Result<(usize, usize), String> {
        let ask = |call| {
            let mut number: c_int = 0;
            // SAFETY: both calls take a communicator, and write one int.
            check(call, unsafe {
                symbol::<unsafe extern "C" fn(Handle, *mut c_int) -> c_int>(self.library, call)?(
                    self.world,
                    &mut number,
                )
            })?;
            Ok::<_, String>(number as usize)
        };
        Ok((ask("MPI_Comm_rank")?, ask("MPI_Comm_size")?))
    }

    fn broadcast(&self, buffer: &mut [u8]) -> Result<(), String> {
        type Bcast<Handle> = unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, Handle) -> c_int;
        let length = c_int::try_from(buffer.len()).map_err(|error| error.to_string())?;
        // SAFETY: this is MPI_Bcast's signature, and the buffer has `length` bytes.
        check("MPI_Bcast", unsafe {
            symbol::<Bcast<Handle>>(self.library, "MPI_Bcast")?(
                buffer.as_mut_ptr(),
                length,
                self.byte,
                0,
                self.world,
            )
        })
    }

    fn finalize(&self) {
        // SAFETY: this is MPI_Finalize's signature.
        unsafe {
            symbol::<unsafe extern "C" fn() -> c_int>(self.library, "MPI_Finalize")
                .map(|call| call())
                .ok()
        };
    }
}
