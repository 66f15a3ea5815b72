//! Messages as they travel: the connection file, checking a request, and addressing its answers.

use std::collections::VecDeque;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{self, BufReader, Write};
use std::path::Path;

use foldhash::HashSet;
use jupyter_zmq_client::{
    ConnectionInfo, Header, JupyterMessage, RawMessage, RouterRecvConnection, UnknownMessage,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use zeromq::{SocketRecv, ZmqMessage};

use crate::diagnostic::{Result, bail, error};

/// How many signed requests are remembered, so that a copy of one is not obeyed again.
const REMEMBERED: usize = 1 << 16;

pub fn read_connection(path: &Path) -> Result<ConnectionInfo> {
    let name = path.display();
    let file = File::open(path).map_err(|cause| error!("cannot read `{name}`: {cause}"))?;
    let connection: ConnectionInfo = serde_json::from_reader(BufReader::new(file))
        .map_err(|cause| error!("`{name}` is not a Jupyter connection file: {cause}"))?;
    let scheme = &connection.signature_scheme;
    if scheme != "hmac-sha256" && !connection.key.is_empty() {
        bail!(
            "`{name}` asks for the signature scheme `{scheme}`, but only hmac-sha256 is supported"
        );
    }
    Ok(connection)
}

/// Writes to the kernel's log, which is Jupyter's own.
pub fn log(text: impl std::fmt::Display) {
    // There is nowhere to report that standard error is closed.
    let _ = writeln!(io::stderr(), "tallow kernel: {text}");
}

pub fn message(kind: &str, content: Value) -> JupyterMessage {
    JupyterMessage::new(UnknownMessage { msg_type: kind.into(), content }, None)
}

/// A request whose signature is right.
///
/// Its content is read only by its handler, so that a fault there can still get a reply.
pub struct Request {
    /// The header, and the way back to the client.
    envelope: JupyterMessage,
    /// JSON, though its strings may hold half a surrogate pair, as a browser's can.
    content: Vec<u8>,
    /// The notebook's id for the cell that it runs, which stays the same from run to run.
    pub cell_id: Option<String>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "cellId")]
    cell_id: Option<String>,
}

impl Request {
    pub fn id(&self) -> &str {
        &self.envelope.header.msg_id
    }

    pub fn kind(&self) -> &str {
        &self.envelope.header.msg_type
    }

    pub fn is_cell(&self) -> bool {
        self.kind() == "execute_request"
    }

    pub fn content<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.content)
    }

    pub fn reply(&self, content: Value) -> JupyterMessage {
        let mut reply = self.child(&self.kind().replace("_request", "_reply"), content);
        reply.zmq_identities = self.envelope.zmq_identities.clone();
        reply
    }

    /// A message for every client, about this request.
    pub fn broadcast(&self, kind: &str, content: Value) -> JupyterMessage {
        let mut broadcast = self.child(kind, content);
        broadcast.zmq_identities = vec![kind.to_owned().into()];
        broadcast
    }

    pub fn status(&self, state: &str) -> JupyterMessage {
        self.broadcast("status", json!({"execution_state": state}))
    }

    fn child(&self, kind: &str, content: Value) -> JupyterMessage {
        let mut child = message(kind, content);
        child.parent_header = Some(self.envelope.header.clone());
        child
    }
}

/// The receiving side of the shell or the control socket.
pub struct Inbox {
    connection: RouterRecvConnection,
    seen: HashSet<u64>,
    seen_in_order: VecDeque<u64>,
}

impl Inbox {
    pub fn new(connection: RouterRecvConnection) -> Self {
        Self { connection, seen: HashSet::default(), seen_in_order: VecDeque::new() }
    }

    /// The next sound request. Whatever else arrives is logged and dropped.
    pub async fn next(&mut self) -> Request {
        loop {
            let frames = self.connection.socket.recv().await;
            match frames.map_err(Box::from).and_then(|frames| self.check(frames)) {
                Ok(request) => return request,
                Err(fault) => log(format_args!("ignored a message: {fault}")),
            }
        }
    }

    fn check(
        &mut self,
        frames: ZmqMessage,
    ) -> std::result::Result<Request, Box<dyn std::error::Error>> {
        let raw = RawMessage::from_multipart(frames, &self.connection.mac)?;
        let [header, _parent, metadata, content, ..] = &raw.jparts[..] else {
            return Err("it has too few parts".into());
        };
        let digest = self.seen.hasher().hash_one((header, content));
        if self.connection.mac.is_some() && !self.is_new(digest) {
            return Err("it repeats an earlier one".into());
        }
        serde_json::from_slice::<IgnoredAny>(content)?;
        let content = content.to_vec();
        let mut envelope = message("", Value::Null);
        envelope.header = serde_json::from_slice::<Header>(header)?;
        envelope.zmq_identities = raw.zmq_identities;
        let cell_id = serde_json::from_slice(metadata).ok().and_then(|own: Metadata| own.cell_id);
        Ok(Request { envelope, content, cell_id })
    }

    fn is_new(&mut self, digest: u64) -> bool {
        if !self.seen.insert(digest) {
            return false;
        }
        self.seen_in_order.push_back(digest);
        if self.seen_in_order.len() > REMEMBERED
            && let Some(oldest) = self.seen_in_order.pop_front()
        {
            self.seen.remove(&oldest);
        }
        true
    }
}
