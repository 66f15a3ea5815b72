//! A Jupyter client, just large enough to start a kernel on loopback ports and talk to it.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use jupyter_zmq_client::{Connection, JupyterMessage, RawMessage, UnknownMessage};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};
use zeromq::{DealerSocket, ReqSocket, Socket, SocketRecv, SocketSend, SubSocket, ZmqMessage};

pub const KEY: &str = "the tests' key";
const START: &[&str] = &[env!("CARGO_BIN_EXE_tallow"), "kernel", "start", "{connection_file}"];
/// Only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

/// Held from choosing free ports until the kernel has them, so that two tests never choose alike.
static STARTING: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy)]
pub enum Channel {
    Shell,
    Control,
}

#[derive(Debug)]
pub struct Message {
    pub kind: String,
    /// The id of the request that it answers.
    pub parent: String,
    pub content: Value,
}

/// All that came of a request.
pub struct Answer {
    pub reply: Value,
    /// What was broadcast between `busy` and `idle`, but for the echo of the code.
    pub outputs: Vec<Message>,
}

impl Answer {
    pub fn kinds(&self) -> Vec<&str> {
        self.outputs.iter().map(|output| output.kind.as_str()).collect()
    }

    pub fn stream(&self, name: &str) -> String {
        let parts = self.outputs.iter().filter(|output| output.content["name"] == name);
        parts.filter_map(|output| output.content["text"].as_str()).collect()
    }

    /// One form of the last output.
    pub fn form(&self, mime: &str) -> Option<&str> {
        self.outputs.last()?.content["data"][mime].as_str()
    }
}

/// Ends the kernel however the test ends.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Kernel {
    pub process: Process,
    /// Shell, control, iopub, heartbeat and stdin.
    pub ports: [u16; 5],
    channels: [Connection<DealerSocket>; 2],
    iopub: Connection<SubSocket>,
    runtime: Runtime,
    /// The kernel's working folder.
    pub folder: TempDir,
}

pub fn tallow() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tallow"))
}

pub fn connection_file([shell, control, iopub, heartbeat, stdin]: [u16; 5]) -> Value {
    json!({
        "transport": "tcp", "ip": "127.0.0.1", "key": KEY, "signature_scheme": "hmac-sha256",
        "shell_port": shell, "control_port": control, "iopub_port": iopub,
        "hb_port": heartbeat, "stdin_port": stdin,
    })
}

pub fn request(kind: &str, content: Value) -> JupyterMessage {
    JupyterMessage::new(UnknownMessage { msg_type: kind.into(), content }, None)
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn finish<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime.block_on(async { tokio::time::timeout(PATIENCE, work).await }).expect("no answer")
}

async fn connect<S: Socket>(mut socket: S, port: u16) -> S {
    socket.connect(&format!("tcp://127.0.0.1:{port}")).await.unwrap();
    socket
}

/// Every message that a test reads has its signature checked here.
async fn receive(connection: &mut Connection<impl SocketRecv>) -> Message {
    let frames = connection.socket.recv().await.unwrap();
    let parts = RawMessage::from_multipart(frames, &connection.mac).unwrap().jparts;
    let [header, parent, _, content] =
        [0, 1, 2, 3].map(|at| serde_json::from_slice::<Value>(&parts[at]).unwrap());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Message { kind: text(&header["msg_type"]), parent: text(&parent["msg_id"]), content }
}

impl Kernel {
    pub fn start() -> Self {
        Self::start_with(START)
    }

    /// With the empty key, so that frames can be written by hand.
    pub fn start_unsigned() -> Self {
        Self::launch(START, "")
    }

    /// `argv` is as in a kernel's description.
    pub fn start_with(argv: &[&str]) -> Self {
        Self::launch(argv, KEY)
    }

    fn launch(argv: &[&str], key: &str) -> Self {
        let _alone = STARTING.lock();
        let listeners = [(); 5].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("connection.json");
        let mut connection = connection_file(ports);
        connection["key"] = key.into();
        fs::write(&file, connection.to_string()).unwrap();
        let fill = |word: &&str| word.replace("{connection_file}", file.to_str().unwrap());
        let mut command = Command::new(argv[0]);
        command.args(argv[1..].iter().map(fill)).current_dir(&folder).stderr(Stdio::null());
        // A kernel that is killed leaves its private sockets behind.
        command.env("TMPDIR", folder.path());
        let mut process = Process(command.spawn().unwrap());
        wait_until("the kernel's ports", || {
            assert_eq!(process.0.try_wait().unwrap(), None, "the kernel has ended");
            ports.iter().all(|&port| TcpStream::connect(("127.0.0.1", port)).is_ok())
        });

        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (channels, iopub) = finish(&runtime, async {
            let shell = connect(DealerSocket::new(), ports[0]).await;
            let control = connect(DealerSocket::new(), ports[1]).await;
            let mut iopub = connect(SubSocket::new(), ports[2]).await;
            iopub.subscribe("").await.unwrap();
            let channels = [shell, control].map(|socket| Connection::new(socket, key, "tests"));
            (channels, Connection::new(iopub, key, "tests"))
        });
        let mut kernel = Self { process, ports, channels, iopub, runtime, folder };
        assert_eq!(kernel.broadcast().kind, "iopub_welcome");
        kernel
    }

    /// Gives the message's id.
    pub fn send(&mut self, channel: Channel, message: JupyterMessage) -> String {
        let id = message.header.msg_id.clone();
        finish(&self.runtime, self.channels[channel as usize].send(message)).unwrap();
        id
    }

    /// Signs what is sent and checks what is received with another key; an empty one signs nothing.
    pub fn use_key(&mut self, channel: Channel, key: &str) {
        self.channels[channel as usize].mac = Connection::new(DealerSocket::new(), key, "").mac;
    }

    pub fn send_frames(&mut self, channel: Channel, frames: &[&[u8]]) {
        let mut message = ZmqMessage::from(frames[0].to_vec());
        frames[1..].iter().for_each(|frame| message.push_back(frame.to_vec().into()));
        finish(&self.runtime, self.channels[channel as usize].socket.send(message)).unwrap();
    }

    pub fn submit(&mut self, code: &str) -> String {
        self.send(Channel::Shell, request("execute_request", json!({"code": code})))
    }

    pub fn broadcast(&mut self) -> Message {
        finish(&self.runtime, receive(&mut self.iopub))
    }

    pub fn next_reply(&mut self, channel: Channel) -> Message {
        finish(&self.runtime, receive(&mut self.channels[channel as usize]))
    }

    /// The channel's next reply, which must be to this request.
    pub fn reply(&mut self, channel: Channel, id: &str) -> Value {
        let reply = self.next_reply(channel);
        assert_eq!(reply.parent, id, "{reply:?}");
        reply.content
    }

    /// What is yet to come of a request on the shell.
    pub fn answer(&mut self, id: &str) -> Answer {
        let mut outputs = Vec::new();
        loop {
            let message = self.broadcast();
            match (message.parent == id, message.kind.as_str()) {
                (true, "status") if message.content["execution_state"] == "idle" => break,
                (_, "status") | (true, "execute_input") => {}
                (true, _) => outputs.push(message),
                (false, _) => panic!("no request asked for {message:?}"),
            }
        }
        Answer { reply: self.reply(Channel::Shell, id), outputs }
    }

    pub fn ask(&mut self, kind: &str, content: Value) -> Answer {
        let id = self.send(Channel::Shell, request(kind, content));
        self.answer(&id)
    }

    pub fn control(&mut self, kind: &str, content: Value) -> Value {
        let id = self.send(Channel::Control, request(kind, content));
        self.reply(Channel::Control, &id)
    }

    /// As JupyterLab runs the cell that has this id.
    pub fn run_cell(&mut self, id: &str, code: &str) -> Answer {
        let message = request("execute_request", json!({"code": code}));
        let id = self.send(Channel::Shell, message.with_metadata(json!({"cellId": id})));
        self.answer(&id)
    }

    pub fn run(&mut self, code: &str) -> Answer {
        self.ask("execute_request", json!({"code": code}))
    }

    /// The text of the code's last result.
    pub fn shown(&mut self, code: &str) -> String {
        let answer = self.run(code);
        answer.form("text/plain").unwrap_or_else(|| panic!("{}", answer.reply)).into()
    }

    /// Starts a cell, and returns its id once it has printed and so is surely running.
    pub fn begin(&mut self, code: &str) -> String {
        let id = self.submit(code);
        while self.broadcast().kind != "stream" {}
        id
    }

    pub fn heartbeat(&mut self, beat: &str) -> String {
        finish(&self.runtime, async {
            let mut socket = connect(ReqSocket::new(), self.ports[3]).await;
            socket.send(beat.into()).await.unwrap();
            socket.recv().await.unwrap().try_into().unwrap()
        })
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        wait_until("the kernel's exit", || self.process.0.try_wait().unwrap().is_some());
        self.process.0.wait().unwrap()
    }
}
