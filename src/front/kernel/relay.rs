//! Stands between clients and the ZeroMQ library, which allocates whatever length a frame announces
//! before any signature is checked, and has no setting to limit that.
//!
//! The library listens in a folder that only this user can enter. The relay listens where the
//! connection file says, and passes a message on once all of it has come.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use jupyter_protocol::{ConnectionInfo, Transport};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, UnixListener, UnixStream};

use super::wire::log;
use crate::diagnostic::{Result, error};

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_FRAMES: usize = 1024;

/// From ZMTP 3: what a connection begins with, and two of a frame's flags.
const GREETING_BYTES: usize = 64;
const MORE: u8 = 1;
const LONG: u8 = 2;

/// A socket's whole path must fit in about a hundred bytes.
const MAX_FOLDER_BYTES: usize = 70;
/// The pause after a failure to accept, such as for want of file descriptors.
const RETRY: Duration = Duration::from_millis(100);

/// Its files go when it is dropped.
pub struct Relay {
    public: ConnectionInfo,
    /// Where the library is to listen.
    pub private: ConnectionInfo,
    socket_files: Vec<PathBuf>,
    _folder: TempDir,
}

impl Relay {
    pub fn new(public: &ConnectionInfo) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("tallow-").permissions(Permissions::from_mode(0o700));
        let folder = (builder.tempdir().ok())
            .filter(|folder| folder.path().as_os_str().len() <= MAX_FOLDER_BYTES)
            .map_or_else(|| builder.tempdir_in("/tmp"), Ok)
            .map_err(|cause| error!("cannot make a folder for the kernel's sockets: {cause}"))?;
        let ip = folder.path().join("socket").display().to_string();
        let [iopub_port, hb_port, stdin_port, control_port, shell_port] = [1, 2, 3, 4, 5];
        let private = ConnectionInfo {
            transport: Transport::IPC,
            ip,
            iopub_port,
            hb_port,
            stdin_port,
            control_port,
            shell_port,
            ..public.clone()
        };
        Ok(Self { public: public.clone(), private, socket_files: Vec::new(), _folder: folder })
    }

    /// Lets clients in. The library must be listening by now.
    pub async fn open(&mut self) -> Result<()> {
        for (port, private) in ports(&self.public).into_iter().zip(ports(&self.private)) {
            self.listen(port, socket_file(&self.private, private)).await.map_err(|cause| {
                let ConnectionInfo { transport, ip, .. } = &self.public;
                error!("cannot listen at {transport}://{ip}:{port}: {cause}")
            })?;
        }
        Ok(())
    }

    async fn listen(&mut self, port: u16, inner: PathBuf) -> io::Result<()> {
        match self.public.transport {
            Transport::TCP => {
                let host = self.public.ip.trim_matches(['[', ']']);
                let listener = TcpListener::bind((host, port)).await?;
                tokio::spawn(async move {
                    loop {
                        let client = listener.accept().await;
                        let client = client.and_then(|(it, _)| it.set_nodelay(true).map(|()| it));
                        admit(client, inner.clone()).await;
                    }
                });
            }
            Transport::IPC => {
                let file = socket_file(&self.public, port);
                let listener = UnixListener::bind(&file)?;
                self.socket_files.push(file);
                tokio::spawn(async move {
                    loop {
                        admit(listener.accept().await.map(|(it, _)| it), inner.clone()).await;
                    }
                });
            }
        }
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // Jupyter may have removed them already.
        self.socket_files.iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

fn ports(info: &ConnectionInfo) -> [u16; 5] {
    [info.iopub_port, info.hb_port, info.stdin_port, info.control_port, info.shell_port]
}

fn socket_file(info: &ConnectionInfo, port: u16) -> PathBuf {
    format!("{}-{port}", info.ip).into()
}

async fn admit(client: io::Result<impl AsyncRead + AsyncWrite + Send + 'static>, inner: PathBuf) {
    let Ok(client) = client else { return tokio::time::sleep(RETRY).await };
    tokio::spawn(async move {
        let Ok(mut library) = UnixStream::connect(inner).await else { return };
        let (mut from_library, to_library) = library.split();
        let (from_client, mut to_client) = tokio::io::split(client);
        // When either side leaves, both connections close.
        tokio::select! {
            _ = tokio::io::copy(&mut from_library, &mut to_client) => {}
            Err(fault) = pass_on(BufReader::new(from_client), to_library) => {
                if fault.kind() == io::ErrorKind::InvalidData {
                    log(format_args!("closed a connection: {fault}"));
                }
            }
        }
    });
}

async fn pass_on(
    mut client: impl AsyncRead + Unpin,
    mut library: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut greeting = [0; GREETING_BYTES];
    client.read_exact(&mut greeting).await?;
    library.write_all(&greeting).await?;
    loop {
        library.write_all(&read_message(&mut client).await?).await?;
    }
}

/// A message's frames, with their headers. It grows by what comes, and not by what is announced.
async fn read_message(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut message = Vec::new();
    for _ in 0..MAX_FRAMES {
        let flags = client.read_u8().await?;
        let mut length = [0; 8];
        let sent = &mut length[if flags & LONG == 0 { 7 } else { 0 }..];
        client.read_exact(sent).await?;
        message.push(flags);
        message.extend_from_slice(sent);
        let length = u64::from_be_bytes(length);
        if length.saturating_add(message.len() as u64) > MAX_MESSAGE_BYTES {
            break;
        }
        if (&mut *client).take(length).read_to_end(&mut message).await? < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if flags & MORE == 0 {
            return Ok(message);
        }
    }
    let most = MAX_MESSAGE_BYTES >> 20;
    let why = format!("a message may have at most {MAX_FRAMES} frames and {most} MiB");
    Err(io::Error::new(io::ErrorKind::InvalidData, why))
}
