//! What the fuzz targets share. They reach Tallow only through its `Session`.

mod memory;
pub mod models;
pub mod program;
mod rig;
mod watchdog;
pub mod wire;
pub mod words;

pub use rig::{Rig, report};

/// The texts in a folder of Tallow's `src/prelude`, in the order of their names.
fn prelude(folder: &str) -> String {
    let folder = format!("{}/../src/prelude/{folder}", env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "tl"));
    files.sort();
    files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

/// Integers at which sizes, indices and counts tend to go wrong.
const EDGES: &[i64] = &[
    0,
    1,
    2,
    3,
    4,
    -1,
    -2,
    -3,
    7,
    64,
    65,
    255,
    256,
    100_000,
    1 << 31,
    1 << 32,
    1 << 62,
    -(1 << 31),
    i64::MAX,
    i64::MIN + 1,
    i64::MIN,
];
