//! What an operator uses: the console, metrics, traces, exports, and the manual's commands.

mod browser;
mod exports;
mod guards;
mod http;
mod manual;
mod metrics;
mod spans;
mod terminal;
