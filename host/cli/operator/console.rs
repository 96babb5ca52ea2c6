//! `console`.

use std::io::{BufRead, Write};
use std::net::{Ipv4Addr, SocketAddr};

use clap::Args;
use serde_json::json;

use crate::api::Options;
use crate::cli::developer::serving::{self, Exposure};
use crate::cli::shell::{Reply, Shell};
use crate::console::Console;
use crate::contract::{Code, Result};
use crate::runtime::core::Reading;

const USUAL_PORT: u16 = 7342;

#[derive(Args, Default)]
pub(crate) struct Open {
    /// Where to listen. A port alone is on 127.0.0.1 [default: 7342, or any port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = serving::address)]
    addr: Option<SocketAddr>,
    #[command(flatten)]
    exposure: Exposure,
}

/// `shell` has the folder, and `speaker` the terminal. They differ in the demo.
pub(crate) async fn serve(shell: &Shell, speaker: &Shell, args: &Open) -> Result<Reply> {
    let host = shell
        .open(
            &shell.root()?,
            Options { reading: Reading { is_lenient: true, follows_roots: true }, ..Options::default() },
        )
        .await?;
    let bind = async |address| Console::bind(&host, &args.exposure.at(address), &args.exposure.allow_host).await;
    let console = match bind(args.addr.unwrap_or((Ipv4Addr::LOCALHOST, USUAL_PORT).into())).await {
        Err(error) if error.code == Code::NoAddress && args.addr.is_none() => {
            bind((Ipv4Addr::LOCALHOST, 0).into()).await
        }
        bound => bound,
    }?;
    let (links, is_json) = (console.links(), speaker.json);
    let announce = move || {
        let url = links()?;
        let line = if is_json {
            json!({"url": url}).to_string()
        } else {
            format!("Sign in with this link, which works once:\n  {url}")
        };
        let _ = writeln!(std::io::stdout(), "{line}");
        Result::<()>::Ok(())
    };
    announce()?;
    if speaker.is_interactive {
        speaker.note("Press Enter for another link, and Ctrl-C to stop.");
        std::thread::spawn(move || std::io::stdin().lock().lines().map_while(Result::ok).try_for_each(|_| announce()));
    }
    console.serve().await;
    Ok(Reply::silent())
}
