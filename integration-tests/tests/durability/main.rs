//! Power cuts, full disks, damaged files, and stores that earlier versions wrote.

mod damage;
mod disk;
mod formats;
mod full_disk;
mod power_loss;
