//! The MQI as C calls it: numbers and handles go by value.

ferrymq_mqi::export_verbs!(i32, i64);
ferrymq_mqi::export_bag_functions!();
