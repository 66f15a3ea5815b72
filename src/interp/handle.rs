//! A `fn` that Rust holds. Like a definition that read it, it follows edits and not new bindings.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Interp;
use super::edits::follow;
use super::store::{Function, Link, Value};
use crate::diagnostic::{Result, Span, error};

#[derive(Clone)]
pub struct Handle {
    function: RefCell<Rc<Function>>,
    /// That of a name that held it, and the epoch of edits when that was last followed.
    link: Option<(Rc<Link>, Cell<u64>)>,
    /// The expression that gave it, which stands for the call in errors.
    span: Span,
    /// Its nodes and plans mean nothing to any other interpreter.
    owner: Rc<()>,
}

impl Handle {
    pub fn new(interp: &Interp, function: &Rc<Function>, span: &Span) -> Self {
        let link_of = |name: &str| {
            let is_it =
                matches!(interp.store.user(name)?, Value::Fn(own) if Rc::ptr_eq(own, function));
            interp.store.link(name).filter(|_| is_it)
        };
        Self {
            function: function.clone().into(),
            link: link_of(span.text()).or_else(|| link_of(&function.name)).map(|it| (it, 0.into())),
            span: span.clone(),
            owner: interp.identity.clone(),
        }
    }

    /// What it means now, whatever changes later.
    pub fn frozen(&self) -> Self {
        let function = Rc::new(self.function.borrow().frozen()).into();
        Self { function, link: None, ..self.clone() }
    }

    #[inline]
    pub fn function(&self, interp: &Interp) -> Result<Rc<Function>> {
        let function = self.function.borrow().clone();
        if Rc::ptr_eq(&self.owner, &interp.identity) {
            return Ok(function);
        }
        let name = &function.name;
        Err(error!("this handle to `{name}` is another session's, or from before `:reset`")
            .help("get a new one from this session"))
    }

    /// As `function`, after it has been built again on any edits.
    #[inline]
    pub fn edited(&self, interp: &mut Interp) -> Result<Rc<Function>> {
        if let Some((link, epoch)) = &self.link
            && epoch.get() != interp.edits.epoch
            && Rc::ptr_eq(&self.owner, &interp.identity)
        {
            if let Some(Value::Fn(function)) = follow(interp, link)? {
                self.function.replace(function);
            }
            epoch.set(interp.edits.epoch);
        }
        self.function(interp)
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    pub fn signature(&self) -> String {
        self.function.borrow().signature()
    }
}
