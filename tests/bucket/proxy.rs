//! Stands before the server, to record requests and to answer some of them badly.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::server::endpoint;

#[derive(Clone, Copy)]
pub enum Conduct {
    Pass,
    Silence,
    /// Promises a megabyte, and sends a byte now and then.
    Trickle,
    /// With this status and code. As S3 does, it quotes the request.
    Refuse(&'static str, &'static str),
}

type Rule = Box<dyn Fn(&str) -> Conduct + Send>;

#[derive(Clone)]
pub struct Proxy {
    pub endpoint: String,
    rule: Arc<Mutex<Rule>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            rule: Arc::new(Mutex::new(Box::new(|_| Conduct::Pass))),
            requests: Arc::default(),
        };
        let shared = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let proxy = shared.clone();
                thread::spawn(move || proxy.serve(&client));
            }
        });
        proxy
    }

    /// `rule` gets the first line of each request.
    pub fn set(&self, rule: impl Fn(&str) -> Conduct + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// The first line of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(endpoint().trim_start_matches("http://"))?;
        let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
        server.set_nodelay(true).and(back.set_nodelay(true))?;
        thread::spawn(move || {
            let _ = io::copy(&mut answers, &mut back);
            back.shutdown(Shutdown::Both)
        });
        let mut requests = BufReader::new(client);
        while let Some((head, len)) = read_head(&mut requests)? {
            let line = head.lines().next().unwrap_or_default();
            self.requests.lock().unwrap().push(line.to_owned());
            let conduct = self.rule.lock().unwrap()(line);
            let mut body = (&mut requests).take(len);
            if let Conduct::Pass = conduct {
                server.write_all(head.as_bytes())?;
                io::copy(&mut body, &mut server)?;
                continue;
            }
            io::copy(&mut body, &mut io::sink())?;
            if let Conduct::Refuse(status, code) = conduct {
                let body = format!("<Error><Code>{code}</Code><Request>{head}</Request></Error>");
                let len = body.len();
                let answer = format!("HTTP/1.1 {status}\r\nContent-Length: {len}\r\n\r\n{body}");
                client.write_all(answer.as_bytes())?;
            } else if let Conduct::Trickle = conduct {
                client
                    .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\nETag: \"1\"\r\n")?;
                client.write_all(b"Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n")?;
                loop {
                    client.write_all(b".")?;
                    thread::sleep(Duration::from_millis(20));
                }
            }
        }
        server.shutdown(Shutdown::Both)
    }
}

/// With the length of the body.
fn read_head(requests: &mut impl BufRead) -> io::Result<Option<(String, u64)>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if requests.read_line(&mut head)? == 0 {
            return Ok(None);
        }
    }
    let len = (head.lines()).find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    Ok(Some((head, len.unwrap_or(0))))
}
