//! A loopback TCP relay that simulates the network between a manager and a worker cluster.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};

/// What the relay does with its connections, open ones included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Pass,
    /// Every connection is reset, as by a firewall that rejects.
    Reset,
    /// Nothing is delivered and nothing is closed, as on a link that drops packets. Data sent in
    /// the meantime arrives once traffic passes again, as it would by retransmission.
    BlackHole,
}

#[derive(Clone, Copy)]
struct Link {
    mode: Mode,
    /// Counts resets, so that a connection notices one that ended before its task next ran.
    resets: u64,
}

/// Forwards connections to one upstream address until it is dropped.
pub struct Relay {
    address: SocketAddr,
    link: watch::Sender<Link>,
    listener: JoinHandle<()>,
}

impl Relay {
    /// Listens on a free loopback port, in [`Mode::Pass`].
    pub async fn start(upstream: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (link, changes) = watch::channel(Link {
            mode: Mode::Pass,
            resets: 0,
        });
        Ok(Self {
            address: listener.local_addr()?,
            link,
            listener: tokio::spawn(accept(listener, upstream, changes)),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn set_mode(&self, mode: Mode) {
        self.link.send_modify(|link| {
            link.mode = mode;
            link.resets += u64::from(mode == Mode::Reset);
        });
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn accept(listener: TcpListener, upstream: SocketAddr, link: watch::Receiver<Link>) {
    // Owning the connections here ends them together with the listener.
    let mut connections = JoinSet::new();
    loop {
        if let Ok((client, _)) = listener.accept().await {
            connections.spawn(relay(client, upstream, link.clone()));
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(mut client: TcpStream, upstream: SocketAddr, mut link: watch::Receiver<Link>) {
    let resets = link.borrow().resets;
    let closed_cleanly = {
        let mut traffic = std::pin::pin!(forward(&mut client, upstream));
        loop {
            let now = *link.borrow_and_update();
            if now.mode == Mode::Reset || now.resets != resets {
                break false;
            }
            tokio::select! {
                biased;
                changed = link.changed() => if changed.is_err() { break false },
                result = &mut traffic, if now.mode == Mode::Pass => break result.is_ok(),
            }
        }
    };
    if !closed_cleanly {
        // Fails only on a socket that is already dead, which needs no reset.
        let _ = client.set_zero_linger();
    }
}

async fn forward(client: &mut TcpStream, upstream: SocketAddr) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(client, &mut server).await.map(drop)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn echo_server() -> SocketAddr {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                tokio::spawn(async move {
                    let (mut from, mut to) = stream.split();
                    tokio::io::copy(&mut from, &mut to).await
                });
            }
        });
        address
    }

    async fn echo(stream: &mut TcpStream, byte: u8) -> io::Result<u8> {
        stream.write_u8(byte).await?;
        stream.read_u8().await
    }

    async fn first_echo(address: SocketAddr) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(address).await?;
        assert_eq!(echo(&mut stream, 1).await?, 1);
        Ok(stream)
    }

    #[rstest]
    #[case::still_in_force(Mode::Reset)]
    #[case::lifted_at_once(Mode::Pass)]
    #[tokio::test]
    async fn a_reset_breaks_open_connections(#[case] then: Mode) {
        let relay = Relay::start(echo_server().await).await.unwrap();
        let mut open = first_echo(relay.address()).await.unwrap();
        relay.set_mode(Mode::Reset);
        relay.set_mode(then);
        assert_eq!(
            echo(&mut open, 2).await.unwrap_err().kind(),
            io::ErrorKind::ConnectionReset
        );
    }

    #[tokio::test]
    async fn new_connections_fail_until_a_reset_is_lifted() {
        let relay = Relay::start(echo_server().await).await.unwrap();
        relay.set_mode(Mode::Reset);
        assert!(first_echo(relay.address()).await.is_err());
        relay.set_mode(Mode::Pass);
        assert!(first_echo(relay.address()).await.is_ok());
    }

    #[tokio::test]
    async fn a_black_hole_holds_traffic_back_and_closes_nothing() {
        let server = echo_server().await;
        let relay = Relay::start(server).await.unwrap();
        let mut old = first_echo(relay.address()).await.unwrap();
        relay.set_mode(Mode::BlackHole);
        let mut new = TcpStream::connect(relay.address()).await.unwrap();
        old.write_u8(2).await.unwrap();
        new.write_u8(2).await.unwrap();

        // Round trips through a second relay on this thread give the first every chance to deliver.
        let second = Relay::start(server).await.unwrap();
        for _ in 0..10 {
            first_echo(second.address()).await.unwrap();
        }
        for stream in [&old, &new] {
            assert_eq!(
                stream.try_read(&mut [0]).unwrap_err().kind(),
                io::ErrorKind::WouldBlock
            );
        }

        relay.set_mode(Mode::Pass);
        assert_eq!(old.read_u8().await.unwrap(), 2);
        assert_eq!(new.read_u8().await.unwrap(), 2);
    }

    #[tokio::test]
    async fn dropping_the_relay_closes_its_connections() {
        let relay = Relay::start(echo_server().await).await.unwrap();
        assert!(relay.address().ip().is_loopback());
        let mut open = first_echo(relay.address()).await.unwrap();
        drop(relay);
        assert!(open.read_u8().await.is_err());
    }
}
