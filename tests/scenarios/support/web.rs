//! A web server on loopback, which keeps each request that it gets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub const ALLOW_LOOPBACK: &str = "allow_addresses = ['127.0.0.1']";

pub struct Web {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Web {
    /// `respond` gets a whole request as text, and writes what it likes. The server ends with the test process.
    pub fn start(respond: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (requests, respond) = (web.requests.clone(), Arc::new(respond));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let (requests, respond) = (requests.clone(), respond.clone());
                std::thread::spawn(move || {
                    let request = read_request(&stream);
                    requests.lock().unwrap().push(request.clone());
                    respond(&request, &mut stream);
                });
            }
        });
        web
    }

    /// Answers each request with itself.
    pub fn echo() -> Self {
        Self::start(|request, stream| Self::reply(stream, "200 OK", "", request))
    }

    pub fn reply(stream: &mut impl Write, status: &str, headers: &str, body: &str) {
        let _ = write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\n{headers}\r\n{body}", body.len());
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> String {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).is_ok_and(|read| read > 0) {}
    let length = request.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.take(length.unwrap_or(0)).read_to_string(&mut request);
    request
}
