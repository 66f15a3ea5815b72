//! The prelude's functions, each parsed and compiled when it is first wanted. A script uses few of
//! them, so start-up costs their names alone.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::Globals;
use crate::diagnostic::{Result, Source, Span};
use crate::interp::call::Closure;
use crate::interp::scope::Compiler;
use crate::interp::value::Value;
use crate::prelude;
use crate::syntax::{self, Prefix, StatementKind, Term, TermKind};

/// The function at each position belongs to the library's slot of that number.
#[derive(Default)]
pub struct Shelf {
    functions: Vec<(Span, OnceCell<Value>)>,
    /// The library's names in the session's slots. Compiling needs to borrow names mutably, and
    /// a function is wanted from where the session's are not.
    names: RefCell<Option<Box<Globals>>>,
}

impl Shelf {
    /// Also gives the name of each function.
    pub fn new() -> (Self, Vec<&'static str>) {
        let (mut shelf, mut names) = (Self::default(), Vec::new());
        for &(group, text) in prelude::FILES {
            let source = Rc::new(Source { name: group.into(), text: text.into(), folder: None });
            for (name, range) in prelude::definitions(text) {
                let (start, end) = (range.start as u32, range.end as u32);
                shelf
                    .functions
                    .push((Span { source: source.clone(), start, end }, OnceCell::new()));
                names.push(name);
            }
        }
        (shelf, names)
    }

    #[inline]
    pub fn get(&self, slot: usize, globals: &Globals) -> Option<&Value> {
        let (text, function) = self.functions.get(slot)?;
        Some(function.get_or_init(|| self.compile(text, globals).expect("the prelude compiles")))
    }

    #[cold]
    fn compile(&self, text: &Span, globals: &Globals) -> Result<Value> {
        let statements = syntax::parse_statements(text)?;
        let StatementKind::Def(definition) = &statements[0].kind else {
            unreachable!("the text begins with `def`")
        };
        let mut names = self.names.borrow_mut();
        let names = names.get_or_insert_with(|| Box::new(globals.library_names()));
        let (routine, ()) = Compiler::new(names, true).compiled(definition, |_| Ok(()))?;
        let defaults = definition.parameters.iter().map(|it| it.default.as_ref().map(literal));
        let closure = Closure { routine, defaults: defaults.collect(), captured: Vec::new() };
        Ok(Value::Def(Rc::new(closure)))
    }
}

fn literal(default: &Term) -> Value {
    match &default.kind {
        TermKind::None => Value::None,
        TermKind::Ellipsis => Value::Ellipsis,
        TermKind::Bool(truth) => Value::Bool(*truth),
        TermKind::Int(integer) => Value::Int(*integer),
        TermKind::Float(float) => Value::Float(*float),
        TermKind::Text(text) => Value::text(&**text),
        TermKind::Tuple(items) => Value::tuple(items.iter().map(literal).collect()),
        TermKind::Prefix(Prefix::Minus, term) if let TermKind::Int(integer) = term.kind => {
            Value::Int(-integer)
        }
        _ => unreachable!("a default in the prelude is a literal"),
    }
}

#[test]
fn every_function_compiles_and_reads_only_names_that_exist() {
    let mut globals = Globals::default();
    globals.stock();
    let count = globals.slots.len();
    assert!((0..count).all(|slot| globals.get(slot).is_some()));
    let names = globals.shelf.names.take().unwrap();
    let unknown: Vec<_> = names.slots[count..].iter().map(|global| &global.name).collect();
    assert!(unknown.is_empty(), "{unknown:?}");
}
