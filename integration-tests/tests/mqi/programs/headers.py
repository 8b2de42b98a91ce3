import json
import struct

import ibmmq as mq
from fixture import Case, ferry, waiting
from ibmmq import CMQC, CMQCFC

TEXT = CMQC.MQFMT_STRING


class Headers(Case):
    def put_with(self, queue, body, **properties):
        handle = mq.MessageHandle(self.manager)
        for name, value in properties.items():
            kind = {str: CMQC.MQTYPE_STRING, int: CMQC.MQTYPE_INT32}[type(value)]
            handle.properties.set(name, value, property_type=kind)
        queue.put(body, mq.MD(Format=TEXT), mq.PMO(OriginalMsgHandle=handle.get_handle()))

    def get_with_handle(self, queue, md):
        handle = mq.MessageHandle(self.manager)
        return queue.get(None, md, mq.GMO(MsgHandle=handle.get_handle())), handle.properties

    def test_properties_are_listed_changed_and_deleted(self):
        queue = self.queue()
        self.put_with(queue, b"body", table=12, waiter="Zoë")
        body, properties = self.get_with_handle(queue, mq.MD())
        listed = [properties.get("%", impo_options=CMQC.MQIMPO_INQ_NEXT) for _ in range(2)]
        self.assertEqual((body, listed), (b"body", [(12, "table"), ("Zoë", "waiter")]))
        self.assertEqual((properties.get("usr.table"), properties.get("Root.MQMD.Format")), (12, "MQSTR   "))
        properties.dlt("table")
        with self.gives(CMQC.MQRC_PROPERTY_NOT_AVAILABLE):
            properties.get("table")
        with self.gives(CMQC.MQRC_PROPERTY_NAME_ERROR):
            properties.set("no good", "x")

    def test_without_a_handle_propctl_decides(self):
        for control, folder in [("COMPAT", b"<usr><note>a &lt; b</note></usr>"), ("NONE", None)]:
            queue, headers = self.queue(f"PROPCTL({control})"), []
            self.put_with(queue, b"body", note="a < b")
            self.assertEqual(queue.get_rfh2(None, mq.MD(), mq.GMO(), headers), b"body")
            self.assertEqual([header["usr"].strip() for header in headers], [folder] if folder else [])

    def test_a_header_counts_towards_the_buffer(self):
        queue = self.queue()
        self.put_with(queue, b"body", note="x")
        with self.gives(CMQC.MQRC_TRUNCATED_MSG_FAILED) as caught:
            queue.get(4)
        self.assertEqual(len(queue.get(caught.exception.original_length)), 72)

    def test_an_rfh2_gives_its_properties_to_a_handle(self):
        queue, header, got = self.queue(), mq.RFH2(Format=TEXT, Encoding=546), mq.MD()
        header.add_folder(b"<mcd><Msd>jms_text</Msd></mcd>")
        header.add_folder(b"<jms><Dst>queue:///Q</Dst><Tms dt='i8'>5</Tms></jms>")
        queue.put_rfh2(b"body", mq.MD(Format=CMQC.MQFMT_RF_HEADER_2, Encoding=273), mq.PMO(), [header])
        body, properties = self.get_with_handle(queue, got)
        self.assertEqual((body, got.Format), (b"body", TEXT))
        found = [properties.get(name) for name in ("mcd.Msd", "JMSDestination", "jms.Tms")]
        self.assertEqual(found, ["jms_text", "queue:///Q", 5])

    def test_a_dead_letter_has_its_header_both_ways(self):
        letters, home, got = self.queue(), self.queue(), mq.MD()
        header = mq.DLH(Reason=2053, DestQName=home.get_name().encode(), Format=TEXT, Encoding=546, CodedCharSetId=500)
        for _ in range(2):
            letters.put(header.pack() + "größe".encode("cp500"), mq.MD(Format=CMQC.MQFMT_DEAD_LETTER_HEADER))
        message = letters.get(None, got, mq.GMO(Options=CMQC.MQGMO_CONVERT))
        found = mq.DLH().unpack(message[:172])
        self.assertEqual((got.Format, found.Reason, found.CodedCharSetId), (CMQC.MQFMT_DEAD_LETTER_HEADER, 2053, 1208))
        self.assertEqual(message[172:].decode(), "größe")
        self.assertEqual(
            json.loads(ferry("browse", "QM1", letters.get_name(), "--json"))["dead_letter"]["reason"], 2053
        )

    def test_a_transmission_queue_shows_where_a_message_goes(self):
        name, sent, got = self.define("USAGE(XMITQ)"), mq.MD(Format=TEXT), mq.MD()
        self.manager.put1(mq.OD(ObjectName=b"THERE", ObjectQMgrName=name.encode()), b"body", sent)
        message = mq.Queue(self.manager, name, CMQC.MQOO_INPUT_SHARED).get(None, got)
        self.assertEqual((got.Format, message[:4], message[428:]), (CMQC.MQFMT_XMIT_Q_HEADER, b"XQH ", b"body"))
        self.assertEqual(message[8:104].split(), [b"THERE", name.encode()])
        self.assertEqual((message[136:144], message[152:176]), (TEXT, sent.MsgId))

    def test_a_trigger_message_is_an_mqtm(self):
        initiation, got = self.queue(), mq.MD()
        self.mqsc("DEFINE PROCESS(APP.P) APPLICID('/bin/app')")
        queue = self.define(f"TRIGGER INITQ({initiation.get_name()}) PROCESS(APP.P)")
        self.manager.put1(queue, b"work")
        trigger = mq.TM().unpack(initiation.get(None, got, waiting(CMQC.MQGMO_CONVERT)))
        self.assertEqual(
            (got.Format, trigger.QName.strip(), trigger.ApplId.strip()), (b"MQTRIG  ", queue.encode(), b"/bin/app")
        )

    def test_pcf_is_converted_for_a_mainframe(self):
        queue = self.queue()
        body = mq.CFH(ParameterCount=1).pack() + mq.CFST(Parameter=CMQC.MQCA_Q_NAME, String=b"ABCD").pack()
        queue.put(body, mq.MD(Format=CMQC.MQFMT_PCF))
        message = queue.get(None, mq.MD(CodedCharSetId=500, Encoding=785), mq.GMO(Options=CMQC.MQGMO_CONVERT))
        self.assertEqual(
            struct.unpack(">5i4s", message[36:]), (CMQCFC.MQCFT_STRING, 24, 2016, 500, 4, "ABCD".encode("cp500"))
        )
