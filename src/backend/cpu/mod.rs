//! The tuned CPU backend: chains of operations become one SIMD kernel, run on a pool of threads.
//! Loops and branches are steps of a plan.

mod engine;
mod fused;
mod jit;
mod kernel;
mod machine;
mod matmul;
mod native;
mod notes;
mod packings;
mod place;
mod plan;
mod planner;
mod product;
mod quick;
mod sharing;
mod sort;
mod steps;
#[cfg(test)]
mod tests;
mod threads;
mod top;
mod values;

pub use engine::Cpu;
