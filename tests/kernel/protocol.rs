//! Bad messages, interrupts, floods and shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::client::{Channel, KEY, Kernel, request};

const ENDLESS: &str = "shared w = 0; set w = 7; print('running'); while True { }";

#[test]
fn a_wrongly_signed_or_repeated_request_is_not_obeyed() {
    let mut kernel = Kernel::start();
    kernel.run("n = 0");
    let increment = || request("execute_request", json!({"code": "n += 1"}));
    for key in ["another key", ""] {
        for (channel, message) in [
            (Channel::Shell, increment()),
            (Channel::Control, request("shutdown_request", json!({"restart": false}))),
        ] {
            kernel.use_key(channel, key);
            kernel.send(channel, message);
            kernel.use_key(channel, KEY);
        }
    }
    let once = increment();
    let id = kernel.send(Channel::Shell, once.clone());
    kernel.answer(&id);
    kernel.send(Channel::Shell, once);
    assert_eq!(kernel.control("kernel_info_request", json!({}))["implementation"], "tallow");
    assert_eq!(kernel.shown("n"), "1");
}

#[test]
fn malformed_messages_are_ignored() {
    let mut kernel = Kernel::start();
    kernel.run("x = 5");
    let malformed: [&[&[u8]]; 5] = [
        &[b""],
        &[b"no", b"delimiter"],
        &[b"<IDS|MSG>"],
        &[b"<IDS|MSG>", b"00", b"{}"],
        &[b"<IDS|MSG>", b"\xff not hex", b"{", b"[", b"\xff", b""],
    ];
    for channel in [Channel::Shell, Channel::Control] {
        malformed.iter().for_each(|frames| kernel.send_frames(channel, frames));
        kernel.send(channel, request("no_such_request", json!({})));
    }
    for port in kernel.ports {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.write_all("GET / HTTP/1.1\r\n".repeat(10).as_bytes()).unwrap();
    }
    assert_eq!(kernel.control("kernel_info_request", json!({}))["status"], "ok");
    assert_eq!(kernel.heartbeat("alive"), "alive");
    assert_eq!(kernel.shown("x"), "5");
}

#[test]
fn a_signed_request_with_bad_content_is_refused_in_its_reply() {
    let mut kernel = Kernel::start();
    for (kind, content) in [
        ("execute_request", json!({"code": 5})),
        ("execute_request", json!({})),
        ("complete_request", json!({"code": "x", "cursor_pos": -1})),
        ("history_request", json!({"hist_access_type": "all"})),
    ] {
        assert_eq!(kernel.ask(kind, content).reply["ename"], "BadRequest");
    }
    assert_eq!(kernel.shown("1 + 1"), "2");
}

#[test]
fn a_busy_kernel_beats_and_an_interrupt_keeps_its_state() {
    let mut kernel = Kernel::start();
    let id = kernel.begin(ENDLESS);
    assert_eq!(kernel.heartbeat("alive"), "alive");
    assert_eq!(kernel.control("interrupt_request", json!({}))["status"], "ok");
    assert_eq!(kernel.answer(&id).reply["ename"], "Interrupted");
    // One that comes between cells stops nothing.
    kernel.control("interrupt_request", json!({}));
    assert_eq!(kernel.shown("w"), "7");
}

#[test]
fn an_interrupt_on_the_shell_does_not_wait_for_the_cell() {
    let mut kernel = Kernel::start();
    let cell = kernel.begin(ENDLESS);
    let interrupt = kernel.send(Channel::Shell, request("interrupt_request", json!({})));
    let mut replies = [(); 2].map(|()| kernel.next_reply(Channel::Shell));
    replies.sort_by_key(|reply| reply.parent == cell);
    assert_eq!((&*replies[0].kind, &replies[0].parent), ("interrupt_reply", &interrupt));
    assert_eq!(replies[1].content["ename"], "Interrupted");
    while kernel.broadcast().kind != "error" {}
    // One that comes between cells stops nothing.
    assert_eq!(kernel.ask("interrupt_request", json!({})).reply["status"], "ok");
    assert_eq!(kernel.shown("w"), "7");
}

#[test]
fn a_comm_is_closed_as_soon_as_it_is_opened() {
    let mut kernel = Kernel::start();
    let content = json!({"comm_id": "c1", "target_name": "jupyter.widget", "data": {}});
    let id = kernel.send(Channel::Shell, request("comm_open", content));
    let [_busy, close, idle] = [(); 3].map(|()| kernel.broadcast());
    assert_eq!((&*close.kind, &close.parent), ("comm_close", &id));
    assert_eq!(close.content, json!({"comm_id": "c1", "data": {}}));
    assert_eq!(idle.content["execution_state"], "idle");
    assert_eq!(kernel.shown("1 + 1"), "2");
}

#[cfg(unix)]
#[test]
fn a_frame_of_an_absurd_length_costs_only_its_connection() {
    let mut kernel = Kernel::start();
    kernel.run("x = 5");
    let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL".to_vec();
    greeting.resize(64, 0);
    let [shell, control, iopub, heartbeat, stdin] = kernel.ports;
    let dealers = [shell, control, stdin].map(|port| (port, "DEALER"));
    for (port, kind) in dealers.into_iter().chain([(iopub, "SUB"), (heartbeat, "REQ")]) {
        let body =
            [b"\x05READY\x0bSocket-Type\0\0\0", &[kind.len() as u8][..], kind.as_bytes()].concat();
        let ready = [&[4, body.len() as u8], &body[..]].concat();
        for handshake in [&[][..], &ready] {
            for length in [1 << 40, 1 << 62, u64::MAX] {
                let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
                let bytes = [&greeting, handshake, &[2], &length.to_be_bytes()].concat();
                stream.write_all(&bytes).unwrap();
                // It returns when the kernel hangs up, which may show as a reset.
                let _ = stream.read_to_end(&mut Vec::new());
            }
        }
    }
    assert_eq!(kernel.heartbeat("alive"), "alive");
    assert_eq!(kernel.shown(&format!("# {}\nx", "long ".repeat(200_000))), "5");
}

#[test]
fn an_interrupt_stops_a_cell_that_has_not_yet_begun() {
    let mut kernel = Kernel::start();
    // A slow search keeps the cell waiting, until well after the interrupt has come.
    kernel.run(&format!("# {}", "x".repeat(5000)));
    let search = json!({"hist_access_type": "search", "pattern": "*?".repeat(1000)});
    let search = kernel.send(Channel::Shell, request("history_request", search));
    let cell = kernel.submit("while True { }");
    assert_eq!(kernel.broadcast().parent, search);
    kernel.control("kernel_info_request", json!({}));
    kernel.control("interrupt_request", json!({}));
    kernel.answer(&search);
    assert_eq!(kernel.answer(&cell).reply["ename"], "Interrupted");
    assert_eq!(kernel.shown("1 + 1"), "2");
}

#[cfg(unix)]
#[test]
fn a_signal_interrupts_too() {
    let mut kernel = Kernel::start();
    let id = kernel.begin(ENDLESS);
    // SAFETY: `kill` takes no pointers, and the process is our child, which has not been reaped.
    assert_eq!(unsafe { libc::kill(kernel.process.0.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(kernel.answer(&id).reply["ename"], "Interrupted");
    assert_eq!(kernel.shown("w"), "7");
}

#[test]
fn a_million_lines_keep_their_start_and_their_end() {
    let answer = Kernel::start().run("for i in range(1000000) { print(i) }");
    let text = answer.stream("stdout");
    let (head, rest) = text.split_once("... ").unwrap();
    let (left_out, tail) = rest.split_once(" lines left out ...\n").unwrap();
    let number = |text: &str| text.replace(',', "").parse::<usize>().unwrap();
    let shown = head.lines().count();
    assert!(head.lines().map(number).eq(0..shown));
    assert!(tail.lines().map(number).eq(shown + number(left_out)..1_000_000));
    assert!(answer.stream("stderr").contains("shows too much"));
    assert!(answer.outputs.len() < 5000, "{} messages", answer.outputs.len());
}

#[cfg(target_os = "linux")]
#[test]
fn printing_without_end_takes_no_more_memory_and_can_be_interrupted() {
    let mut kernel = Kernel::start();
    let status = format!("/proc/{}/status", kernel.process.0.id());
    let peak_bytes = || {
        let status = std::fs::read_to_string(&status).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    let before = peak_bytes();
    let printed = kernel.run("line = 'é' * 25000; for i in range(5000) { print(line) }");
    assert_eq!(printed.reply["status"], "ok");
    let growth = peak_bytes() - before;
    assert!(growth < 80 << 20, "it grew by {growth} bytes");
    let id = kernel.begin("while True { print(line) }");
    kernel.control("interrupt_request", json!({}));
    assert_eq!(kernel.answer(&id).reply["ename"], "Interrupted");
}

#[test]
fn a_busy_kernel_shuts_down_when_asked() {
    let mut kernel = Kernel::start();
    kernel.begin(ENDLESS);
    let reply = kernel.control("shutdown_request", json!({"restart": true}));
    assert_eq!(reply, json!({"status": "ok", "restart": true}));
    assert!(kernel.exit_status().success());
}

#[cfg(target_os = "linux")]
#[test]
fn it_listens_only_where_the_connection_file_says() {
    use std::fs;

    let kernel = Kernel::start();
    let process = format!("/proc/{}", kernel.process.0.id());
    let files = fs::read_dir(format!("{process}/fd")).unwrap();
    let open: Vec<_> = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("{process}/net/{name}")));
    let mut listening = Vec::new();
    for line in tables.iter().flatten().flat_map(|table| table.lines().skip(1)) {
        let fields: Vec<_> = line.split_whitespace().collect();
        let (address, state, inode) = (fields[1], fields[3], fields[9]);
        if state == "0A" && open.contains(&format!("socket:[{inode}]").into()) {
            listening.push(address.to_owned());
        }
    }
    let loopback = u32::from_ne_bytes([127, 0, 0, 1]);
    let mut expected = kernel.ports.map(|port| format!("{loopback:08X}:{port:04X}"));
    listening.sort();
    expected.sort();
    assert_eq!(listening, expected);
}

#[test]
fn a_cell_with_half_a_surrogate_pair_is_refused_and_not_left_waiting() {
    let mut kernel = Kernel::start_unsigned();
    let header = request("execute_request", json!({})).header;
    let header_text = serde_json::to_vec(&header).unwrap();
    let content = br#"{"code": "'\ud83d'"}"#;
    kernel.send_frames(Channel::Shell, &[b"<IDS|MSG>", b"", &header_text, b"{}", b"{}", content]);
    assert_eq!(kernel.answer(&header.msg_id).reply["ename"], "BadRequest");
}
