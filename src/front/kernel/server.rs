//! The sockets. Nothing here waits for a cell, so a busy kernel can be interrupted or shut down.

use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use jupyter_zmq_client::{self as jupyter, ConnectionInfo, RouterSendConnection, RuntimeError};
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::sleep;
use zeromq::{RepSocket, SocketRecv, SocketSend};

use super::interrupts::Interrupts;
use super::outbox::{Outbox, Outgoing};
use super::publisher::Publisher;
use super::shell::kernel_info;
use super::wire::{Inbox, Request, log, message};
use crate::diagnostic::{Result, error};

/// How long the last messages have to leave, since the sockets cannot say when they have.
const LINGER: Duration = Duration::from_millis(100);

pub struct Server {
    /// To the session's thread.
    pub requests: mpsc::Sender<Request>,
    pub outbox: Outbox,
    pub interrupts: Interrupts,
}

impl Server {
    pub async fn serve(&self, info: &ConnectionInfo, outgoing: Receiver<Outgoing>) -> Result<()> {
        #[cfg(unix)]
        let mut relay = super::relay::Relay::new(info)?;
        #[cfg(unix)]
        let info = &relay.private;
        let id = &message("", Value::Null).header.session;
        let at = |url: String| move |cause: RuntimeError| error!("cannot listen at {url}: {cause}");
        let iopub = jupyter::create_kernel_iopub_xpub_connection(info, id).await;
        let iopub = iopub.map_err(at(info.iopub_url()))?;
        let heartbeat = jupyter::create_kernel_heartbeat_connection(info).await;
        let heartbeat = heartbeat.map_err(at(info.hb_url()))?;
        // Tallow never asks for input, but clients expect to connect.
        let stdin = jupyter::create_kernel_stdin_connection(info, id).await;
        let _stdin = stdin.map_err(at(info.stdin_url()))?;
        let control = jupyter::create_kernel_control_connection(info, id).await;
        let (control_replies, control) = control.map_err(at(info.control_url()))?.split();
        let shell = jupyter::create_kernel_shell_connection(info, id).await;
        let (shell_replies, shell) = shell.map_err(at(info.shell_url()))?.split();
        #[cfg(unix)]
        relay.open().await?;

        tokio::spawn(Publisher::new(iopub, shell_replies).run(outgoing));
        tokio::spawn(echo(heartbeat.socket));
        let ending = tokio::select! {
            // A cell must be known before the interrupt that was sent after it.
            biased;
            ending = self.forward(Inbox::new(shell)) => ending,
            () = self.control(Inbox::new(control), control_replies) => Ok(()),
            () = orphaned() => Ok(()),
        };
        self.interrupts.raise();
        sleep(LINGER).await;
        ending
    }

    /// Hands the shell's requests to the session, until one asks for a shutdown.
    async fn forward(&self, mut inbox: Inbox) -> Result<()> {
        loop {
            let request = inbox.next().await;
            // Some clients send it here, where it must not wait for the cell that it is to stop.
            if request.kind() == "interrupt_request" {
                let reply = request.reply(self.interrupt());
                self.outbox.broadcast_async(request.status("busy")).await;
                self.outbox.reply_async(reply).await;
                self.outbox.broadcast_async(request.status("idle")).await;
                continue;
            }
            // Older clients send it here. The session replies, if it can be stopped in time.
            let is_last = request.kind() == "shutdown_request";
            self.interrupts.note_arrival(&request);
            self.requests.send(request).map_err(|_| error!("the session has stopped"))?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn interrupt(&self) -> Value {
        self.interrupts.raise();
        json!({"status": "ok"})
    }

    /// Answers the control socket, until it asks for a shutdown.
    async fn control(&self, mut inbox: Inbox, mut replies: RouterSendConnection) {
        loop {
            let request = inbox.next().await;
            let content = match request.kind() {
                "kernel_info_request" => kernel_info(),
                "interrupt_request" => self.interrupt(),
                "shutdown_request" => super::shell::shutdown(&request),
                other => {
                    log(format_args!("ignored a control message of type {other:?}"));
                    continue;
                }
            };
            self.outbox.broadcast_async(request.status("busy")).await;
            if let Err(fault) = replies.send(request.reply(content)).await {
                log(format_args!("cannot reply: {fault}"));
            }
            self.outbox.broadcast_async(request.status("idle")).await;
            if request.kind() == "shutdown_request" {
                return;
            }
        }
    }
}

/// A heartbeat is answered with its own bytes. A client that has gone needs no answer.
async fn echo(mut socket: RepSocket) {
    loop {
        if let Ok(beat) = socket.recv().await {
            let _ = socket.send(beat).await;
        }
    }
}

/// Ends when the Jupyter that started this kernel has died without stopping it.
async fn orphaned() {
    #[cfg(unix)]
    if std::env::var_os("JPY_PARENT_PID").is_some() {
        use std::os::unix::process::parent_id;
        let parent = parent_id();
        while parent_id() == parent {
            sleep(Duration::from_secs(1)).await;
        }
        return;
    }
    pending().await
}
