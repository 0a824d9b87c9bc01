//! Sends requests as a browser would, and keeps its cookie.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::harness::{Client, World};

#[derive(Clone)]
pub struct Agent {
    pub address: SocketAddr,
    pub cookie: String,
    pub csrf: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Agent {
    /// One that has only been to the sign-in page.
    pub async fn stranger(world: &World) -> Agent {
        let mut agent = Agent { address: world.address(), cookie: String::new(), csrf: String::new() };
        let page = agent.get("/sign-in").await;
        (agent.cookie, agent.csrf) = (page.cookie(), page.field("csrf"));
        agent
    }

    pub async fn of(world: &World, user: &Client) -> Agent {
        let mut agent = Agent::stranger(world).await;
        agent.cookie = agent.post("/sign-in", &[("token", &user.token)]).await.cookie();
        agent.csrf = agent.get("/prod").await.field("csrf");
        agent
    }

    pub async fn get(&self, target: &str) -> Answer {
        self.send(&format!("GET {target}"), "", "").await
    }

    /// The body of a page that must be there.
    pub async fn page(&self, target: &str) -> String {
        let answer = self.get(target).await;
        assert_eq!(answer.status, 200, "{target}: {}", answer.body);
        answer.body
    }

    pub async fn post(&self, target: &str, fields: &[(&str, &str)]) -> Answer {
        self.post_with(target, &format!("Origin: http://{}\r\n", self.address), fields).await
    }

    pub async fn post_with(&self, target: &str, headers: &str, fields: &[(&str, &str)]) -> Answer {
        let form = serde_urlencoded::to_string([fields, &[("csrf", &self.csrf)]].concat()).unwrap();
        self.send(&format!("POST {target}"), headers, &form).await
    }

    /// HTTP/1.0 ends each answer by closing, so there are no chunks to read.
    pub async fn send(&self, line: &str, headers: &str, body: &str) -> Answer {
        let (address, cookie, length) = (self.address, &self.cookie, body.len());
        let request = format!(
            "{line} HTTP/1.0\r\nHost: {address}\r\nCookie: other=é; {cookie}\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
        );
        let exchange = move || {
            let (mut socket, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
            socket.write_all(request.as_bytes()).unwrap();
            socket.read_to_string(&mut answer).unwrap();
            answer
        };
        let answer = tokio::task::spawn_blocking(exchange).await.unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().into()
    }

    /// The value of a hidden field.
    pub fn field(&self, name: &str) -> String {
        between(&self.body, &format!("name=\"{name}\" value=\""), "\"").remove(0)
    }

    #[track_caller]
    pub fn assert(&self, status: u16, words: &str) {
        assert!(self.status == status && self.body.contains(words), "{self:?}");
    }
}

/// Each text between two others, with `&amp;` read as a browser would.
pub fn between(page: &str, start: &str, end: &str) -> Vec<String> {
    page.split(start).skip(1).map(|rest| rest.split(end).next().unwrap().replace("&amp;", "&")).collect()
}
