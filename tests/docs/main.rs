//! The manual is true: its examples run, its links lead somewhere, and what is generated is current.

mod examples;
mod generated;
mod links;
mod page;
