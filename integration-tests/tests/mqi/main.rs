//! Programs written to the MQI, in C, COBOL and Python, run against the libraries as they are installed.

mod compiled;
mod python;
mod support;
