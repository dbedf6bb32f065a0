use std::env;
use std::net::{TcpListener, ToSocketAddrs};
use std::num::NonZeroU8;

use anyhow::{Context, Result, bail};
use sidetalk::Translator;
use sidetalk_terminal::print_status;

use crate::server::{AccessControl, AllowedOrigin, RequestQueue, Router, run_server};
use crate::translation::TranslationArguments;

const KEY_VARIABLE: &str = "SIDETALK_API_KEY";

/// Serve the LibreTranslate API, a conversation endpoint and a web page
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sidetalk serve
  curl http://127.0.0.1:5000/translate -d q=Hello -d source=en -d target=de
  sidetalk serve --allow-origin https://example.org
  SIDETALK_API_KEY=secret sidetalk serve --host 0.0.0.0 --port 8080")]
pub struct Arguments {
    /// The TCP port; 0 selects a free port
    #[arg(long, value_name = "N", default_value_t = 5000)]
    port: u16,
    /// The address to listen on. A non-loopback address requires an API key
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: String,
    /// The key that clients must send [default: the environment variable SIDETALK_API_KEY, which is
    /// hidden from other users]
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// A site or browser extension that may call the server, such as https://example.org or
    /// "moz-extension://*". With an API key, any origin that sends the key may
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',')]
    allow_origin: Vec<AllowedOrigin>,
    /// The maximum number of queued or running requests; further requests get status 429
    #[arg(long, value_name = "N", default_value = "64")]
    queue: NonZeroU8,
    #[command(flatten)]
    translation: TranslationArguments,
}

pub fn run_command(arguments: Arguments) -> Result<()> {
    let Arguments { host, port, api_key, allow_origin, queue, translation } = arguments;
    let key = api_key.or_else(|| env::var(KEY_VARIABLE).ok()).filter(|key| !key.is_empty());
    let describe_error = || format!("cannot listen on {host}, port {port}");
    let addresses =
        (host.trim_matches(['[', ']']), port).to_socket_addrs().with_context(describe_error)?;
    let addresses = Vec::from_iter(addresses);
    if key.is_none() && addresses.iter().any(|address| !address.ip().is_loopback()) {
        bail!(
            "--host {host} is not a loopback address, so it requires --api-key or {KEY_VARIABLE}"
        );
    }
    let (translator, options) = translation.create_translator()?;
    let listener = TcpListener::bind(&addresses[..]).with_context(describe_error)?;
    let (model, address) = (translator.model().clone(), listener.local_addr()?);
    let create_translator =
        || Ok(Translator::with_decoder(&model, translation.model.create_worker(&model)?));
    let queue = RequestQueue::start(translator, create_translator, options, queue.get().into())?;
    let router = Router::new(queue, AccessControl::new(key, allow_origin));
    print_status(format!("serving the model {} at http://{address}", model.info().name));
    run_server(listener, router).context("the server failed")
}
