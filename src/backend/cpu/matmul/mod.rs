//! Matrix products on the fused engine's threads.
//!
//! The order in which an element's terms are added follows from the shapes and strides alone, so
//! results do not depend on the number of threads. This module stands on `simd` and `threads`, and
//! knows nothing of graphs, plans or arrays.

mod block;
mod dots;
mod finish;
mod mend;
mod method;
mod order;
mod pack;
#[cfg(target_arch = "x86_64")]
mod pairs;
mod product;
mod schedule;
#[cfg(test)]
mod tests;
mod tile;

pub use finish::{Finish, Joining};
pub use order::Order;
pub use product::Matrix;
pub use schedule::Multiplier;
