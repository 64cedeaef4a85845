//! Tests of the client's timeouts and retries, against a server on loopback.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use rstest::rstest;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{Access, Api, ApiError, Change, Filter, Write};
use kueue_conformance_checks::kind;

/// This deadline exists only to turn a hang into a failure.
const DEADLINE: Duration = Duration::from_secs(60);

async fn accept(server: &TcpListener, reply: &str) -> TcpStream {
    let (mut connection, mut request) = (server.accept().await.unwrap().0, Vec::new());
    while !request.ends_with(b"\r\n\r\n") {
        request.push(connection.read_u8().await.unwrap());
    }
    connection.write_all(reply.as_bytes()).await.unwrap();
    connection
}

#[tokio::test]
async fn an_idle_connection_is_closed_while_a_silent_watch_stays_open() {
    crate::util::install_tls();
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let access = Access {
        server: format!("http://{}", server.local_addr().unwrap()),
        ..Access::default()
    };
    let idle_timeout = Duration::from_secs(2);
    let api = Api::with_idle_timeout(idle_timeout, &access, DEADLINE)
        .await
        .unwrap();
    let everything = Filter::default();
    let (watch, mut watched) = tokio::join!(
        api.watch(kind::JOB, &everything, 1),
        accept(&server, "HTTP/1.1 200 OK\r\n\r\n")
    );
    let (reply, mut idle) = tokio::join!(
        api.text("/readyz"),
        accept(&server, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
    );
    assert_eq!(reply.unwrap(), "ok");

    let serve = async {
        let closed = tokio::time::timeout(DEADLINE, idle.read_u8()).await;
        assert!(matches!(closed, Ok(Err(_))), "{closed:?}");
        let event = b"{\"type\": \"ADDED\", \"object\": {}}\n";
        watched.write_all(event).await.unwrap();
    };
    let mut watch = pin!(watch.unwrap());
    let (change, ()) = tokio::join!(watch.next(), serve);
    assert!(matches!(change, Some(Ok(Change::Written(_)))));
}

const CLOSE: &str = "close";
const RESET: &str = "reset";
const OK: &str = "200 OK";
const BUSY: &str = "429 Busy\r\nretry-after: 0";

#[derive(Clone, Copy)]
enum Call {
    List,
    Watch,
    Create,
    Ready,
}

/// Makes one call, and asserts that the server gets exactly one request for each of `answers`.
async fn exchange(call: Call, answers: &[&str]) -> Result<(), ApiError> {
    crate::util::install_tls();
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let access = Access {
        server: format!("http://{}", server.local_addr().unwrap()),
        ..Access::default()
    };
    let api = Api::connect(&access, DEADLINE).await.unwrap();
    let (all, job) = (Filter::default(), json!({"metadata": {"name": "a"}}));
    let calling = async {
        match call {
            Call::List => api.list(kind::JOB, &all).await.map(drop),
            Call::Watch => api.watch(kind::JOB, &all, 1).await.map(drop),
            Call::Create => api.write(Write::Create, kind::JOB, job).await.map(drop),
            Call::Ready => api.ready().await,
        }
    };
    let mut left = answers.iter();
    let serving = async {
        loop {
            let mut connection = accept(&server, "").await;
            let mut body = Vec::new();
            while matches!(call, Call::Create)
                && serde_json::from_slice::<serde_json::Value>(&body).is_err()
            {
                body.push(connection.read_u8().await.unwrap());
            }
            match *left.next().expect("one request too many") {
                CLOSE => {}
                RESET => connection.set_zero_linger().unwrap(),
                status => {
                    let body = if status == OK { "{}" } else { "no" };
                    let reply = format!(
                        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{body}"
                    );
                    connection.write_all(reply.as_bytes()).await.unwrap();
                }
            }
        }
    };
    let result = tokio::select! {
        result = calling => result,
        never = serving => never,
    };
    assert_eq!(left.len(), 0, "it gave up early: {result:?}");
    result
}

#[rstest]
#[tokio::test]
async fn a_refusal_with_retry_after_is_retried_ten_times(
    #[values(Call::List, Call::Watch, Call::Create)] call: Call,
) {
    let answers = [
        BUSY,
        "500 Oops\r\nretry-after: 0",
        "504 Late\r\nretry-after: 0",
        OK,
    ];
    exchange(call, &answers).await.unwrap();
    let refusal = exchange(call, &[BUSY; 11]).await.unwrap_err();
    assert_eq!(refusal.code(), Some(429));
}

#[rstest]
#[tokio::test]
async fn other_refusals_are_final(
    #[values(Call::List, Call::Watch, Call::Create)] call: Call,
    #[values(
        "429 Busy",
        "503 Away",
        "401 Who",
        "409 Conflict\r\nretry-after: 0",
        "429 Busy\r\nretry-after: Fri, 31 Dec 1999 23:59:59 GMT",
        "429 Past the deadline\r\nretry-after: 18446744073709551615"
    )]
    reply: &str,
) {
    let refusal = exchange(call, &[reply]).await.unwrap_err();
    assert_eq!(refusal.code(), reply[..3].parse().ok());
}

#[rstest]
#[tokio::test]
async fn only_a_read_is_retried_when_its_connection_is_cut(#[values(CLOSE, RESET)] cut: &str) {
    for call in [Call::List, Call::Watch] {
        exchange(call, &[cut, OK]).await.unwrap();
    }
    for call in [Call::Create, Call::Ready] {
        assert_eq!(exchange(call, &[cut]).await.unwrap_err().code(), None);
    }
}
