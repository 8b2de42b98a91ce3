import struct

import ibmmq as mq
from fixture import PATIENCE, Case, connect, escape, ferry, wait_until, waiting
from ibmmq import CMQC as C
from ibmmq import CMQCFC as P
from ibmmq import CMQXC as X

COMMANDS = "SYSTEM.ADMIN.COMMAND.QUEUE"


def column(replies, selector):
    return [value.strip().decode() if isinstance(value, bytes) else value for value in (it[selector] for it in replies)]


class Administering(Case):
    def test_a_queue_from_creation_to_deletion(self):
        name, description = {C.MQCA_Q_NAME: "PCF.Q"}, "it's ') GET(DISABLED"
        local = name | {C.MQIA_Q_TYPE: C.MQQT_LOCAL}
        self.pcf.MQCMD_CREATE_Q(local | {C.MQCA_Q_DESC: description, C.MQIA_SHAREABILITY: 0, C.MQIA_DEF_PERSISTENCE: 1})
        with self.gives(P.MQRCCF_OBJECT_ALREADY_EXISTS):
            self.pcf.MQCMD_CREATE_Q(local)
        self.pcf.MQCMD_CHANGE_Q(local | {C.MQIA_MAX_Q_DEPTH: 9})
        with self.gives(P.MQRCCF_ATTR_VALUE_ERROR):
            self.pcf.MQCMD_CHANGE_Q(local | {C.MQIA_USAGE: 7})
        self.pcf.MQCMD_COPY_Q({P.MQCACF_FROM_Q_NAME: "PCF.Q", P.MQCACF_TO_Q_NAME: "PCF.R", C.MQIA_Q_TYPE: C.MQQT_LOCAL})
        self.manager.put1("PCF.Q", b"x")
        found = self.pcf.MQCMD_INQUIRE_Q({C.MQCA_Q_NAME: "PCF.*"})
        for selector, expected in {
            C.MQCA_Q_DESC: [description] * 2,
            C.MQIA_INHIBIT_GET: [0, 0],
            C.MQIA_SHAREABILITY: [0, 0],
            C.MQIA_MAX_Q_DEPTH: [9, 9],
            C.MQIA_CURRENT_Q_DEPTH: [1, 0],
        }.items():
            self.assertEqual(column(found, selector), expected)
        deep = mq.Filter(C.MQIA_CURRENT_Q_DEPTH).greater(0)
        [only] = self.pcf.MQCMD_INQUIRE_Q({C.MQCA_Q_NAME: "PCF.*", P.MQIACF_Q_ATTRS: [C.MQIA_USAGE]}, [deep])
        self.assertEqual(set(only), {C.MQCA_Q_NAME, C.MQIA_Q_TYPE, C.MQIA_CURRENT_Q_DEPTH, C.MQIA_USAGE})
        [names] = self.pcf.MQCMD_INQUIRE_Q_NAMES({C.MQCA_Q_NAME: "PCF.*"})
        self.assertEqual(names, {P.MQCACF_Q_NAMES: [b"PCF.Q".ljust(48), b"PCF.R".ljust(48)], P.MQIACF_Q_TYPES: [1, 1]})
        with self.gives(C.MQRC_Q_NOT_EMPTY):
            self.pcf.MQCMD_DELETE_Q(name)
        self.pcf.MQCMD_CLEAR_Q(name)
        self.assertEqual(self.pcf.MQCMD_INQUIRE_Q({C.MQCA_Q_NAME: "PCF.*"}, [deep]), [])
        self.pcf.MQCMD_DELETE_Q(name)
        with self.gives(C.MQRC_UNKNOWN_OBJECT_NAME):
            self.pcf.MQCMD_INQUIRE_Q(name)

    def test_every_other_type_of_object(self):
        for noun, name, description, more in [
            ("Q", C.MQCA_Q_NAME, C.MQCA_Q_DESC, {C.MQIA_Q_TYPE: C.MQQT_ALIAS}),
            ("CHANNEL", P.MQCACH_CHANNEL_NAME, P.MQCACH_DESC, {P.MQIACH_CHANNEL_TYPE: X.MQCHT_RECEIVER}),
            ("NAMELIST", C.MQCA_NAMELIST_NAME, C.MQCA_NAMELIST_DESC, {C.MQCA_NAMES: ["A", "B"]}),
            ("PROCESS", C.MQCA_PROCESS_NAME, C.MQCA_PROCESS_DESC, {C.MQCA_APPL_ID: "/bin/app"}),
            ("AUTH_INFO", C.MQCA_AUTH_INFO_NAME, C.MQCA_AUTH_INFO_DESC, {C.MQIA_AUTH_INFO_TYPE: C.MQAIT_IDPW_OS}),
            ("LISTENER", P.MQCACH_LISTENER_NAME, P.MQCACH_LISTENER_DESC, {P.MQIACH_XMIT_PROTOCOL_TYPE: X.MQXPT_TCP}),
            ("SERVICE", C.MQCA_SERVICE_NAME, C.MQCA_SERVICE_DESC, {}),
        ]:
            with self.subTest(noun):
                getattr(self.pcf, f"MQCMD_CREATE_{noun}")({name: "mixed.Case"} | more)
                getattr(self.pcf, f"MQCMD_CHANGE_{noun}")({name: "mixed.Case", description: "changed"} | more)
                found = getattr(self.pcf, f"MQCMD_INQUIRE_{noun}")({name: "mixed*"})
                self.assertEqual(column(found, description), ["changed"])
                if noun not in ("LISTENER", "SERVICE"):
                    [names] = getattr(self.pcf, f"MQCMD_INQUIRE_{noun}_NAMES")({name: "mixed*"})
                    self.assertEqual(next(iter(names.values()))[0].strip(), b"mixed.Case")
                getattr(self.pcf, f"MQCMD_DELETE_{noun}")({name: "mixed.Case"})
                with self.gives(C.MQRC_UNKNOWN_OBJECT_NAME):
                    getattr(self.pcf, f"MQCMD_INQUIRE_{noun}")({name: "mixed*"})

    def test_the_queue_manager(self):
        self.pcf.MQCMD_PING_Q_MGR()
        self.pcf.MQCMD_CHANGE_Q_MGR({C.MQCA_Q_MGR_DESC: "Head office", C.MQIA_PERFORMANCE_EVENT: P.MQEVR_ENABLED})
        self.assertEqual(column(self.pcf.MQCMD_INQUIRE_Q_MGR(), C.MQCA_Q_MGR_DESC), ["Head office"])
        self.assertIn("PERFMEV(ENABLED)", self.mqsc("DISPLAY QMGR PERFMEV")[0])
        [status] = self.pcf.MQCMD_INQUIRE_Q_MGR_STATUS()
        self.assertEqual((status[P.MQIACF_Q_MGR_STATUS], status[P.MQIACF_CMD_SERVER_STATUS]), (P.MQQMSTA_RUNNING, 2))
        listeners = self.pcf.MQCMD_INQUIRE_LISTENER_STATUS({P.MQCACH_LISTENER_NAME: "*"})
        self.assertEqual(column(listeners, P.MQIACH_LISTENER_STATUS), [C.MQSVC_STATUS_RUNNING])

    def test_a_channel_is_pinged_started_and_stopped(self):
        name = {P.MQCACH_CHANNEL_NAME: "QM1.QM2"}

        def state():
            saved = self.pcf.MQCMD_INQUIRE_CHANNEL_STATUS(name | {P.MQIACH_CHANNEL_INSTANCE_TYPE: C.MQOT_SAVED_CHANNEL})
            return saved[0][P.MQIACH_CHANNEL_STATUS]

        self.pcf.MQCMD_START_CHANNEL(name | {P.MQIACF_IGNORE_STATE: P.MQIS_YES})
        wait_until(lambda: state() == P.MQCHS_RUNNING)
        self.assertEqual(column(self.pcf.MQCMD_INQUIRE_CHANNEL_STATUS(name), C.MQCA_REMOTE_Q_MGR_NAME), ["QM2"])
        self.pcf.MQCMD_STOP_CHANNEL(name | {P.MQIACF_MODE: P.MQMODE_QUIESCE})
        wait_until(lambda: state() == P.MQCHS_STOPPED)
        self.pcf.MQCMD_PING_CHANNEL(name)
        self.pcf.MQCMD_START_CHANNEL(name)

    def test_who_has_a_queue_open(self):
        queue = self.queue()
        queue.put(b"x")
        name = {C.MQCA_Q_NAME: queue.get_name()}
        [status] = self.pcf.MQCMD_INQUIRE_Q_STATUS(name)
        self.assertEqual([status[it] for it in (C.MQIA_CURRENT_Q_DEPTH, C.MQIA_OPEN_INPUT_COUNT)], [1, 1])
        handles = self.pcf.MQCMD_INQUIRE_Q_STATUS(name | {P.MQIACF_Q_STATUS_TYPE: P.MQIACF_Q_HANDLE})
        self.assertEqual(column(handles, P.MQCACF_USER_IDENTIFIER), ["admin"])
        asked = {P.MQBACF_GENERIC_CONNECTION_ID: mq.ByteString(b""), P.MQIACF_CONN_INFO_TYPE: P.MQIACF_CONN_INFO_HANDLE}
        handles = self.pcf.MQCMD_INQUIRE_CONNECTION(
            asked, [mq.Filter(P.MQCACF_OBJECT_NAME).equal(queue.get_name().encode())]
        )
        self.assertEqual(column(handles, P.MQIACF_OPEN_OPTIONS), [2 + 8 + 16 + 32 + 64])

    def test_commands_have_only_their_senders_rights(self):
        def record(profile):
            return {P.MQCACF_AUTH_PROFILE_NAME: profile, P.MQIACF_OBJECT_TYPE: C.MQOT_Q}

        user, name = {P.MQCACF_PRINCIPAL_ENTITY_NAMES: ["app"]}, self.define()
        for profile, rights in [
            (COMMANDS, [P.MQAUTH_OUTPUT, P.MQAUTH_SET_ALL_CONTEXT]),
            ("SYSTEM.DEFAULT.MODEL.QUEUE", [P.MQAUTH_INPUT]),
            (name, [P.MQAUTH_DISPLAY]),
        ]:
            self.pcf.MQCMD_SET_AUTH_REC(record(profile) | user | {P.MQIACF_AUTH_ADD_AUTHS: rights})
        found = self.pcf.MQCMD_INQUIRE_AUTH_RECS({P.MQIACF_AUTH_OPTIONS: P.MQAUTHOPT_NAME_EXPLICIT} | record(name))
        self.assertEqual(
            [(it[P.MQCACF_ENTITY_NAME].strip(), it[P.MQIACF_AUTHORIZATION_LIST]) for it in found], [(b"app", [8])]
        )
        asked = {
            P.MQCACF_ENTITY_NAME: "app",
            P.MQIACF_ENTITY_TYPE: 1,
            P.MQCACF_OBJECT_NAME: name,
            P.MQIACF_OBJECT_TYPE: 1,
        }
        self.assertEqual(column(self.pcf.MQCMD_INQUIRE_ENTITY_AUTH(asked), P.MQIACF_AUTHORIZATION_LIST), [[8]])

        limited = mq.PCFExecute(connect("app"), response_wait_interval=PATIENCE * 1000)
        self.assertEqual(column(limited.MQCMD_INQUIRE_Q({C.MQCA_Q_NAME: "APP.*"}), C.MQCA_Q_NAME), [name])
        with self.gives(C.MQRC_NOT_AUTHORIZED):
            limited.MQCMD_DELETE_Q({C.MQCA_Q_NAME: name})
        with self.gives(C.MQRC_NOT_AUTHORIZED):
            escape(limited, f"DELETE QLOCAL({name})")
        self.pcf.MQCMD_DELETE_AUTH_REC(record(name) | user)
        with self.gives(C.MQRC_NOT_AUTHORIZED):
            limited.MQCMD_INQUIRE_Q({C.MQCA_Q_NAME: name})

    def test_a_command_from_another_site_has_the_rights_that_its_user_has_there(self):
        remote = mq.Queue(self.manager, mq.OD(ObjectName=COMMANDS.encode(), ObjectQMgrName=b"QM2"), C.MQOO_OUTPUT)
        far = mq.PCFExecute(self.manager, command_queue=remote, response_wait_interval=PATIENCE * 1000)
        ferry("mqsc", "QM2", text="SET AUTHREC PROFILE(QM1) OBJTYPE(RQMNAME) PRINCIPAL('admin') AUTHADD(PUT)")
        with self.gives(C.MQRC_NOT_AUTHORIZED):
            far.MQCMD_INQUIRE_Q_MGR()
        ferry("mqsc", "QM2", text="SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('admin') AUTHADD(DSP)")
        self.assertEqual(column(far.MQCMD_INQUIRE_Q_MGR(), C.MQCA_Q_MGR_NAME), ["QM2"])

    def test_what_a_monitor_asks_of_a_queue(self):
        name = {C.MQCA_Q_NAME: "WATCHED"}
        self.pcf.MQCMD_CREATE_Q(name | {C.MQIA_Q_TYPE: C.MQQT_LOCAL})
        for _ in range(3):
            self.manager.put1("WATCHED", b"x")
        self.open("WATCHED").get()
        everything = {C.MQIA_Q_TYPE: C.MQQT_ALL, P.MQIACF_Q_STATUS_ATTRS: P.MQIACF_ALL}
        self.assertEqual(column(self.pcf.MQCMD_INQUIRE_Q_STATUS(name | everything), C.MQIA_CURRENT_Q_DEPTH), [2])
        for pattern, expected in [("WATCHED", [3, 1, 3]), ("WATCH*", [0, 0, 2])]:
            [counts] = self.pcf.MQCMD_RESET_Q_STATS({C.MQCA_Q_NAME: pattern})
            selectors = [C.MQIA_MSG_ENQ_COUNT, C.MQIA_MSG_DEQ_COUNT, C.MQIA_HIGH_Q_DEPTH]
            self.assertEqual([counts[selector] for selector in selectors], expected)
            self.assertLess(counts[C.MQIA_TIME_SINCE_RESET], 600)

    def test_channel_rules(self):
        rule = {P.MQCACH_CHANNEL_NAME: "RULED", P.MQIACF_CHLAUTH_TYPE: P.MQCAUT_ADDRESSMAP}
        mapping = {P.MQCACH_CONNECTION_NAME: "10.*", P.MQIACH_USER_SOURCE: C.MQUSRC_NOACCESS}
        self.pcf.MQCMD_SET_CHLAUTH_REC(rule | mapping | {P.MQIACF_ACTION: P.MQACT_ADD})
        self.assertEqual(column(self.pcf.MQCMD_INQUIRE_CHLAUTH_RECS(rule), P.MQCACH_CONNECTION_NAME), ["10.*"])

    def test_wrong_commands_are_answered_and_the_next_is_served(self):
        replies, ping = self.queue(), mq.CFH(Command=P.MQCMD_PING_Q_MGR, ParameterCount=1).pack()
        for body, form, reason in [
            (b"DISPLAY QMGR", C.MQFMT_STRING, P.MQRCCF_MD_FORMAT_ERROR),
            (b"short", C.MQFMT_ADMIN, P.MQRCCF_MSG_LENGTH_ERROR),
            (mq.CFH(Command=9999).pack(), C.MQFMT_ADMIN, P.MQRCCF_CFH_COMMAND_ERROR),
            (ping + mq.CFIN(Parameter=3).pack(), C.MQFMT_ADMIN, P.MQRCCF_CFIN_PARM_ID_ERROR),
            (ping + struct.pack("5i", 4, 20, 2016, 0, 2**31 - 1), C.MQFMT_ADMIN, P.MQRCCF_CFST_LENGTH_ERROR),
        ]:
            self.manager.put1(COMMANDS, body, mq.MD(Format=form, MsgType=1, ReplyToQ=replies.get_name().encode()))
            self.assertEqual(mq.CFH().unpack(replies.get(None, mq.MD(), waiting())[:36]).Reason, reason)
        self.manager.put1(COMMANDS, b"misaddressed", mq.MD(Persistence=1))
        letter = self.open("SYSTEM.DEAD.LETTER.QUEUE").get(None, mq.MD(), waiting())
        self.assertEqual(letter[172:], b"misaddressed")
