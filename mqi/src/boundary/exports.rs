//! The symbols. Each library names the types in which its language passes an MQLONG and an MQHMSG.

/// Each returns 0, which C does not look at, because COBOL takes whatever is there for its RETURN-CODE.
#[macro_export]
macro_rules! export {
    ($($symbol:ident($($parameter:ident: $type:ty),*) => $verb:ident $(($what:literal))?;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables)]
        pub extern "C" fn $symbol($($parameter: $type,)* completion: $crate::Pointer, reason: $crate::Pointer) -> i32 {
            $crate::conclude(stringify!($symbol), completion, reason, || $crate::export!(@call $verb $(($what))? [$($parameter)*]));
            0
        }
    )*};
    (@call $verb:ident ($what:literal) [$($parameter:ident)*]) => { $crate::verbs::$verb($what) };
    (@call $verb:ident [$($parameter:ident)*]) => { $crate::verbs::$verb($($crate::Passed::value($parameter)),*) };
}

#[macro_export]
macro_rules! export_verbs {
    ($long:ty, $message:ty) => {
        type Long = $long;
        type Message = $message;
        type At = $crate::Pointer;

        $crate::export! {
            MQBACK(connection: Long) => back_out;
            MQBEGIN(connection: Long, options: At) => not_offered("units of work with other resource managers");
            MQBUFMH(connection: Long, message: Message, options: At, md: At, length: Long, buffer: At, data_length: At) => buffer_to_handle;
            MQCB(connection: Long, operation: Long, callback: At, object: Long, md: At, options: At) => register;
            MQCLOSE(connection: Long, object: At, options: Long) => close;
            MQCMIT(connection: Long) => commit;
            MQCONN(name: At, connection: At) => connect;
            MQCONNX(name: At, options: At, connection: At) => connect_with;
            MQCRTMH(connection: Long, options: At, message: At) => create_handle;
            MQCTL(connection: Long, operation: Long, options: At) => control;
            MQDISC(connection: At) => disconnect;
            MQDLTMH(connection: Long, message: At, options: At) => delete_handle;
            MQDLTMP(connection: Long, message: Message, options: At, name: At) => delete_property;
            MQGET(connection: Long, object: Long, md: At, options: At, length: Long, buffer: At, data_length: At) => get;
            MQINQ(connection: Long, object: Long, count: Long, selectors: At, integer_count: Long, integers: At, text_length: Long, text: At) => inquire;
            MQINQMP(connection: Long, message: Message, options: At, name: At, descriptor: At, kind: At, length: Long, value: At, data_length: At) => inquire_property;
            MQMHBUF(connection: Long, message: Message, options: At, name: At, md: At, length: Long, buffer: At, data_length: At) => handle_to_buffer;
            MQOPEN(connection: Long, descriptor: At, options: Long, object: At) => open;
            MQPUT(connection: Long, object: Long, md: At, options: At, length: Long, buffer: At) => put;
            MQPUT1(connection: Long, object: At, md: At, options: At, length: Long, buffer: At) => put_one;
            MQSET(connection: Long, object: Long, count: Long, selectors: At, integer_count: Long, integers: At, text_length: Long, text: At) => set;
            MQSETMP(connection: Long, message: Message, options: At, name: At, descriptor: At, kind: Long, length: Long, value: At) => set_property;
            MQSTAT(connection: Long, kind: Long, status: At) => status;
            MQSUB(connection: Long, descriptor: At, object: At, subscription: At) => not_offered("topics");
            MQSUBRQ(connection: Long, subscription: Long, action: Long, options: At) => not_offered("topics");
            MQXCNVC(connection: Long, options: Long, from: Long, length: Long, source: At, to: Long, room: Long, target: At, data_length: At) => convert_characters;
        }
    };
}

/// Bindings that no longer call these still link with them.
#[macro_export]
macro_rules! export_bag_functions {
    () => {
        $crate::export! {
            mqAddByteString(bag: i32, selector: i32, length: i32, buffer: At) => not_offered("bags");
            mqAddInquiry(bag: i32, selector: i32) => not_offered("bags");
            mqAddInteger(bag: i32, selector: i32, value: i32) => not_offered("bags");
            mqAddIntegerFilter(bag: i32, selector: i32, value: i32, operator: i32) => not_offered("bags");
            mqAddString(bag: i32, selector: i32, length: i32, buffer: At) => not_offered("bags");
            mqAddStringFilter(bag: i32, selector: i32, length: i32, buffer: At, operator: i32) => not_offered("bags");
            mqCountItems(bag: i32, selector: i32, count: At) => not_offered("bags");
            mqCreateBag(options: i32, bag: At) => not_offered("bags");
            mqDeleteBag(bag: At) => not_offered("bags");
            mqExecute(connection: i32, command: i32, options: i32, request: i32, response: i32, commands: i32, replies: i32) => not_offered("bags");
            mqInquireBag(bag: i32, selector: i32, index: i32, value: At) => not_offered("bags");
            mqInquireByteString(bag: i32, selector: i32, index: i32, length: i32, buffer: At, data_length: At) => not_offered("bags");
            mqInquireInteger(bag: i32, selector: i32, index: i32, value: At) => not_offered("bags");
            mqInquireItemInfo(bag: i32, selector: i32, index: i32, found: At, kind: At) => not_offered("bags");
            mqInquireString(bag: i32, selector: i32, index: i32, length: i32, buffer: At, data_length: At, ccsid: At) => not_offered("bags");
        }
    };
}
