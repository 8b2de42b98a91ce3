//! The MQSC language, as a translation onto the admin service.
