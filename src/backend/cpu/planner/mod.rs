//! From a block to a plan: views become layouts, regions become kernels, and temporaries share an
//! arena by liveness, across loops and branches too.

mod arena;
mod block;
mod boxes;
mod control;
mod copies;
mod kernels;
mod products;
mod regrouped;
mod small;
mod sorts;
mod state;
mod tails;
mod turned;
mod writes;

pub use block::plan;
