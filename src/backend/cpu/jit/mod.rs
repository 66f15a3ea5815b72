//! The code generator: from fused regions to a vector IR, and from that to machine code.

mod access;
mod allocate;
mod builder;
mod bundle;
mod elementwise;
mod failure;
mod gather;
mod ir;
mod liveness;
mod memory;
mod nest;
mod pages;
mod region;
mod tile;
mod total;
mod traced;
mod uncached;
mod x86;

pub use access::Line;
pub use builder::{Address, Builder};
pub use bundle::Bundle;
pub use failure::Exit;
pub use ir::{Frequency, Header, NONE, Op, Test, Value};
pub use memory::{Memory, Position};
pub use nest::{MOST_HELD, Nest, preferences};
pub use pages::{Assembler, Compiled, is_supported};
pub use region::Tile;
pub use tile::TileCode;
