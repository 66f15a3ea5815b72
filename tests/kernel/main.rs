//! The Jupyter kernel, as a process, over its real sockets. `tests/jupyter` uses Jupyter's own client.

mod cells;
mod client;
mod edits;
mod install;
mod protocol;
