//! The MQI as COBOL calls it: everything goes by reference.

ferrymq_mqi::export_verbs!(ferrymq_mqi::Pointer, ferrymq_mqi::Pointer);
