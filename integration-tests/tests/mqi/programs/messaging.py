import threading

import ibmmq as mq
from fixture import Case, connect, ferry, waiting
from ibmmq import CMQC


def syncpoint(options=0):
    return mq.PMO(Options=CMQC.MQPMO_SYNCPOINT | options)


class Messaging(Case):
    def test_the_descriptor_is_filled_by_the_put_and_comes_back_from_the_get(self):
        queue, got = self.queue(), mq.MD()
        sent = mq.MD(Priority=4, Persistence=1, Expiry=6000, CorrelId=b"c" * 24, Format=CMQC.MQFMT_STRING)
        queue.put(b"hello", sent)
        self.assertEqual(queue.get(None, got), b"hello")
        for field in "MsgId CorrelId Priority Persistence Format UserIdentifier PutApplName PutDate PutTime".split():
            self.assertEqual(got[field], sent[field], field)
        self.assertEqual((got.UserIdentifier, got.CodedCharSetId), (b"admin       ", 1208))
        self.assertTrue(5000 < got.Expiry <= 6000)
        with self.gives(CMQC.MQRC_NO_MSG_AVAILABLE):
            queue.get()

    def test_commit_and_backout(self):
        queue, got = self.queue(), mq.MD()
        queue.put(b"undone", mq.MD(), syncpoint())
        self.manager.backout()
        queue.put(b"kept", mq.MD(), syncpoint())
        self.manager.commit()
        self.assertEqual(queue.get(None, mq.MD(), mq.GMO(Options=CMQC.MQGMO_SYNCPOINT)), b"kept")
        self.manager.backout()
        self.assertEqual((queue.get(None, got), got.BackoutCount), (b"kept", 1))

    def test_disconnecting_commits(self):
        name, other = self.define(), connect("app")
        opened = self.open(name, other)
        opened.put(b"kept", mq.MD(), syncpoint())
        other.disconnect()
        self.assertEqual(self.drain(self.open(name)), [b"kept"])

    def test_request_and_reply_on_a_dynamic_queue(self):
        requests = self.queue()
        od = mq.OD(ObjectName=b"SYSTEM.DEFAULT.MODEL.QUEUE", DynamicQName=b"REPLY.*")
        replies = mq.Queue(self.manager, od, CMQC.MQOO_INPUT_EXCLUSIVE)
        self.assertTrue(od.ObjectName.startswith(b"REPLY."))
        asked = [mq.MD(MsgType=CMQC.MQMT_REQUEST, ReplyToQ=od.ObjectName) for _ in range(2)]
        for md, body in zip(asked, [b"tea", b"coffee"]):
            requests.put(body, md)
            request = mq.MD()
            answer = requests.get(None, request).upper()
            to = mq.OD(ObjectName=request.ReplyToQ, ObjectQMgrName=request.ReplyToQMgr)
            self.manager.put1(to, answer, mq.MD(MsgType=CMQC.MQMT_REPLY, CorrelId=request.MsgId))
        self.assertEqual(replies.get(None, mq.MD(CorrelId=asked[1].MsgId), waiting()), b"COFFEE")

    def test_a_get_outgrows_its_first_buffer(self):
        queue, body = self.queue(), bytes(range(256)) * 4000
        queue.put(body)
        with self.gives(CMQC.MQRC_TRUNCATED_MSG_FAILED) as caught:
            queue.get(10)
        self.assertEqual(caught.exception.original_length, len(body))
        self.assertEqual(queue.get(), body)

    def test_a_group_comes_whole_and_in_order(self):
        queue, order = self.queue(), CMQC.MQPMO_LOGICAL_ORDER
        gmo = mq.GMO(Options=CMQC.MQGMO_LOGICAL_ORDER | CMQC.MQGMO_ALL_MSGS_AVAILABLE)
        queue.put(b"one", mq.MD(MsgFlags=CMQC.MQMF_MSG_IN_GROUP), mq.PMO(Options=order))
        with self.gives(CMQC.MQRC_NO_MSG_AVAILABLE):
            queue.get(None, mq.MD(), gmo)
        last = mq.MD(MsgFlags=CMQC.MQMF_LAST_MSG_IN_GROUP)
        queue.put(b"two", last, mq.PMO(Options=order))
        self.assertEqual(last.MsgSeqNumber, 2)
        got = [(queue.get(None, mq.MD(), gmo), gmo.GroupStatus) for _ in range(2)]
        self.assertEqual(got, [(b"one", CMQC.MQGS_MSG_IN_GROUP), (b"two", CMQC.MQGS_LAST_MSG_IN_GROUP)])

    def test_the_queue_manager_splits_and_joins(self):
        queue = self.queue("MAXMSGL(100)")
        queue.put(b"Hello" * 101, mq.MD(MsgFlags=CMQC.MQMF_SEGMENTATION_ALLOWED))
        self.assertEqual(queue.inquire(CMQC.MQIA_CURRENT_Q_DEPTH), 6)
        self.assertEqual(queue.get(None, mq.MD(), mq.GMO(Options=CMQC.MQGMO_COMPLETE_MSG)), b"Hello" * 101)

    def test_text_is_converted(self):
        queue, got = self.queue(), mq.MD(CodedCharSetId=1208)
        queue.put("größe".encode("cp500"), mq.MD(Format=CMQC.MQFMT_STRING, CodedCharSetId=500))
        queue.put(b"\x01", mq.MD(CodedCharSetId=500))
        self.assertEqual(queue.get(None, got, mq.GMO(Options=CMQC.MQGMO_CONVERT)).decode(), "größe")
        with self.gives(CMQC.MQRC_FORMAT_ERROR):
            queue.get(None, mq.MD(), mq.GMO(Options=CMQC.MQGMO_CONVERT))

    def test_a_put_on_one_queue_manager_is_read_on_another(self):
        self.mqsc("DEFINE QREMOTE(TO.FAR) RNAME(FAR) RQMNAME(QM2)")
        pmo, sent, got = mq.PMO(), mq.MD(Persistence=1), mq.MD()
        self.manager.put1("TO.FAR", b"across", sent, pmo)
        self.assertEqual(
            (pmo.ResolvedQName.strip(), pmo.ResolvedQMgrName.strip(), pmo.UnknownDestCount), (b"FAR", b"QM2", 1)
        )
        far = mq.connect("QM2")
        self.assertEqual((mq.Queue(far, "FAR").get(None, got, waiting()), got.MsgId), (b"across", sent.MsgId))

    def test_browsing_inquiring_and_setting(self):
        queue = self.queue("MAXDEPTH(7) DESCR('Größe')")
        for body in b"a", b"b":
            queue.put(body)
        browsed = [queue.get(None, mq.MD(), mq.GMO(Options=CMQC.MQGMO_BROWSE_NEXT)) for _ in range(2)]
        self.assertEqual(browsed, [b"a", b"b"])
        self.assertEqual(queue.get(None, mq.MD(), mq.GMO(Options=CMQC.MQGMO_MSG_UNDER_CURSOR)), b"b")
        queue.set({CMQC.MQIA_INHIBIT_PUT: CMQC.MQQA_PUT_INHIBITED, CMQC.MQCA_TRIGGER_DATA: "data"})
        found = queue.inquire([CMQC.MQIA_MAX_Q_DEPTH, CMQC.MQCA_Q_DESC, CMQC.MQIA_Q_TYPE, CMQC.MQCA_TRIGGER_DATA])
        self.assertEqual(list(found.values()), [7, "Größe".encode().ljust(64), CMQC.MQQT_LOCAL, b"data".ljust(64)])
        with self.gives(CMQC.MQRC_PUT_INHIBITED):
            queue.put(b"c")
        with self.gives(CMQC.MQRC_SELECTOR_NOT_FOR_TYPE):
            queue.inquire(CMQC.MQCA_REMOTE_Q_NAME)

    def test_context_is_passed_on(self):
        source, target, got = self.define(), self.define(), mq.MD()
        ferry("put", "QM1", source, text="x\n")
        reader = mq.Queue(self.manager, source, CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_SAVE_ALL_CONTEXT)
        reader.get()
        sent, pmo = mq.MD(), mq.PMO(Options=CMQC.MQPMO_PASS_ALL_CONTEXT, Context=reader.get_handle())
        self.manager.put1(target, b"y", sent, pmo)
        self.open(target).get(None, got)
        self.assertEqual((got.PutApplName.strip(), sent.PutApplName.strip()), (b"ferry", b"ferry"))

    def test_asynchronous_puts_succeed_or_fail_alone(self):
        small, large = self.queue("MAXDEPTH(2)"), self.queue()
        sent = [mq.MD() for _ in range(5)]
        for number, md in enumerate(sent):
            small.put(b"%d" % number, mq.MD(), mq.PMO(Options=CMQC.MQPMO_ASYNC_RESPONSE))
            large.put(b"%d" % number, md, mq.PMO(Options=CMQC.MQPMO_ASYNC_RESPONSE))
        status = self.manager.stat(CMQC.MQSTAT_TYPE_ASYNC_ERROR)
        self.assertEqual((status.PutSuccessCount, status.PutFailureCount, status.Reason), (7, 3, CMQC.MQRC_Q_FULL))
        self.assertEqual(status.ObjectName.strip().decode(), small.get_name())
        self.assertEqual(self.manager.stat(CMQC.MQSTAT_TYPE_ASYNC_ERROR).PutSuccessCount, 0)
        self.assertEqual(large.get(None, mq.MD(MsgId=sent[3].MsgId)), b"3")
        self.assertEqual(self.drain(large), [b"0", b"1", b"2", b"4"])

    def test_a_failed_asynchronous_put_backs_its_unit_of_work_out(self):
        queue = self.queue("MAXDEPTH(1)")
        for _ in range(2):
            queue.put(b"x", mq.MD(), syncpoint(CMQC.MQPMO_ASYNC_RESPONSE))
        with self.gives(CMQC.MQRC_BACKED_OUT):
            self.manager.commit()
        self.assertEqual(self.manager.stat(CMQC.MQSTAT_TYPE_ASYNC_ERROR).PutFailureCount, 1)
        self.assertEqual(self.drain(queue), [])

    def test_threads_share_a_connection(self):
        queue = self.queue()

        def produce(name):
            for number in range(25):
                queue.put(b"%s %d" % (name, number))

        threads = [threading.Thread(target=produce, args=[name]) for name in (b"a", b"b", b"c")]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(len(set(self.drain(queue))), 75)

    def test_what_cannot_be_honoured_is_refused(self):
        selecting = mq.OD(ObjectName=self.define().encode())
        selecting.set_vs("SelectionString", b"colour = 'red'")
        for od in selecting, mq.OD(ObjectType=CMQC.MQOT_TOPIC):
            with self.gives(CMQC.MQRC_FUNCTION_NOT_SUPPORTED):
                mq.Queue(self.manager, od, CMQC.MQOO_INPUT_SHARED)
