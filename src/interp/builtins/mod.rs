//! The functions that the prelude declares as `native`. Each gets its arguments in the order of
//! that declaration, with defaults filled in, `*xs` as a tuple and `**kw` as a dict.

mod arguments;
mod arrays;
mod basics;
mod derivatives;
mod files;
mod inspect;
mod loops;
pub mod overloads;
mod python;
mod random;
mod reduce;
mod show;

pub use files::with_context;

use super::Interp;
use super::value::Value;
use crate::diagnostic::Result;
use crate::graph::{Along, Binary, Unary};

pub type Native = fn(&mut Interp, &[Value]) -> Result<Value>;

#[derive(Clone, Copy)]
pub enum Builtin {
    Unary(Unary),
    Binary(Binary),
    Along(Along),
    Other(Native),
}

impl Builtin {
    pub fn find(name: &str) -> Option<Self> {
        let groups = [
            arrays::find,
            reduce::find,
            basics::find,
            arguments::find,
            random::find,
            derivatives::find,
            loops::find,
            python::find,
            inspect::find,
            show::find,
            files::find,
            super::import::find,
        ];
        let other = || groups.iter().find_map(|find| find(name)).map(Self::Other);
        Unary::parse(name)
            .map(Self::Unary)
            .or_else(|| Binary::parse(name).map(Self::Binary))
            .or_else(other)
            .or_else(|| Along::parse(name).map(Self::Along))
    }

    pub fn call(self, interp: &mut Interp, arguments: &[Value]) -> Result<Value> {
        match self {
            Self::Unary(op) => interp.unary(op, &arguments[0]),
            Self::Binary(op) => interp.binary(op, &arguments[0], &arguments[1]),
            Self::Along(op) => reduce::along(interp, op, arguments),
            Self::Other(native) => native(interp, arguments),
        }
    }
}
