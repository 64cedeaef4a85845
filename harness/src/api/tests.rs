use std::{pin::pin, time::Duration};

use futures::StreamExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{Access, Api, Change, Filter, kind};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

async fn accept(server: &TcpListener, answer: &str) -> TcpStream {
    let (mut connection, mut request) = (server.accept().await.unwrap().0, Vec::new());
    while !request.ends_with(b"\r\n\r\n") {
        request.push(connection.read_u8().await.unwrap());
    }
    connection.write_all(answer.as_bytes()).await.unwrap();
    connection
}

#[tokio::test]
async fn an_idle_connection_is_closed_while_a_silent_watch_stays_open() {
    crate::install_tls();
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let access = Access {
        server: format!("http://{}", server.local_addr().unwrap()),
        ..Access::default()
    };
    let silence = Duration::from_secs(2);
    let api = Api::closing_after(silence, &access, PATIENCE)
        .await
        .unwrap();
    let everything = Filter::default();
    let (watch, mut watched) = tokio::join!(
        api.watch(kind::JOB, &everything, 1),
        accept(&server, "HTTP/1.1 200 OK\r\n\r\n")
    );
    let (answer, mut idle) = tokio::join!(
        api.text("/readyz"),
        accept(&server, "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
    );
    assert_eq!(answer.unwrap(), "ok");

    let serve = async {
        let closed = tokio::time::timeout(PATIENCE, idle.read_u8()).await;
        assert!(matches!(closed, Ok(Err(_))), "{closed:?}");
        let event = b"{\"type\": \"ADDED\", \"object\": {}}\n";
        watched.write_all(event).await.unwrap();
    };
    let mut watch = pin!(watch.unwrap());
    let (change, ()) = tokio::join!(watch.next(), serve);
    assert!(matches!(change, Some(Ok(Change::Written(_)))));
}
