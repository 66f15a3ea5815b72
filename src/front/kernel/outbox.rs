//! The one ordered queue through which outputs and the shell's replies leave.
//!
//! It is bounded: a cell that prints faster than its client reads waits, and memory does not grow.

use std::sync::Arc;

use jupyter_zmq_client::JupyterMessage;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::wire::Request;

const CAPACITY: usize = 256;

pub enum Outgoing {
    Broadcast(Box<JupyterMessage>),
    Reply(Box<JupyterMessage>),
    Text(Text),
}

/// Text for a stream, which may be joined with what follows it.
pub struct Text {
    pub request: Arc<Request>,
    /// `stdout` or `stderr`.
    pub stream: &'static str,
    pub text: String,
}

/// Sending fails only when the kernel is shutting down, and then nobody is listening.
#[derive(Clone)]
pub struct Outbox(Sender<Outgoing>);

impl Outbox {
    pub fn new() -> (Self, Receiver<Outgoing>) {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        (Self(sender), receiver)
    }

    pub fn broadcast(&self, message: JupyterMessage) {
        let _ = self.0.blocking_send(Outgoing::Broadcast(message.into()));
    }

    /// As `broadcast`, for the thread that serves the sockets and so must not block.
    pub async fn broadcast_async(&self, message: JupyterMessage) {
        let _ = self.0.send(Outgoing::Broadcast(message.into())).await;
    }

    pub fn reply(&self, message: JupyterMessage) {
        let _ = self.0.blocking_send(Outgoing::Reply(message.into()));
    }

    pub async fn reply_async(&self, message: JupyterMessage) {
        let _ = self.0.send(Outgoing::Reply(message.into())).await;
    }

    pub fn write(&self, request: &Arc<Request>, stream: &'static str, text: String) {
        let text = Text { request: request.clone(), stream, text };
        let _ = self.0.blocking_send(Outgoing::Text(text));
    }
}
