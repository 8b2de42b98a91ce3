import queue

import ibmmq as mq
from fixture import PATIENCE, Case, connect, wait_until
from ibmmq import CMQC, CMQCFC


class Callbacks(Case):
    def setUp(self):
        self.own, self.calls = connect("app", cno=mq.CNO(ApplName=self._testMethodName[:28].encode())), queue.Queue()

    def consume(self, name, gmo=None, then=lambda: None):
        def note(msg, cbc, **_):
            then()
            self.calls.put(msg if cbc.Reason == 0 else cbc.Reason)

        opened = self.open(name, self.own)
        opened.cb(cbd=mq.CBD(CallbackFunction=note), md=mq.MD(), gmo=gmo or mq.GMO())
        return opened

    def control(self, operation):
        self.own.ctl(operation, mq.CTLO())

    def next(self):
        return self.calls.get(timeout=PATIENCE)

    def test_two_consumers_get_what_comes_later(self):
        names = [self.define(), self.define()]
        opened = [self.consume(name) for name in names]
        self.control(CMQC.MQOP_START)
        for name, body in zip(names * 2, [b"1", b"2", b"3", b"4"]):
            self.manager.put1(name, body)
            self.assertEqual(self.next(), body)
        with self.gives(CMQC.MQRC_HCONN_ASYNC_ACTIVE):
            opened[0].put(b"refused")
        self.control(CMQC.MQOP_SUSPEND)
        opened[0].put(b"5")
        self.assertEqual(opened[0].inquire(CMQC.MQIA_CURRENT_Q_DEPTH), 1)
        self.control(CMQC.MQOP_RESUME)
        self.assertEqual(self.next(), b"5")
        self.control(CMQC.MQOP_STOP)
        opened[1].put(b"6")
        self.assertEqual(self.drain(opened[1]), [b"6"])

    def test_a_consumer_commits_or_backs_out(self):
        name, endings = self.define(), [self.own.commit, self.own.backout]
        self.manager.put1(name, b"twice")
        opened = self.consume(name, mq.GMO(Options=CMQC.MQGMO_SYNCPOINT), lambda: endings.pop()())
        self.control(CMQC.MQOP_START)
        self.assertEqual([self.next(), self.next()], [b"twice"] * 2)
        self.control(CMQC.MQOP_STOP)
        self.own.backout()
        self.assertEqual(self.drain(opened), [])

    def test_a_browsing_consumer_leaves_the_messages(self):
        name = self.define()
        opened = self.consume(name, mq.GMO(Options=CMQC.MQGMO_BROWSE_FIRST))
        self.control(CMQC.MQOP_START)
        for body in b"1", b"2":
            self.manager.put1(name, body)
            self.assertEqual(self.next(), body)
        self.control(CMQC.MQOP_STOP)
        self.assertEqual(self.drain(opened), [b"1", b"2"])

    def test_it_is_told_of_an_idle_or_inhibited_queue(self):
        name = self.define("GET(DISABLED)")
        opened = self.consume(name, mq.GMO(Options=CMQC.MQGMO_WAIT, WaitInterval=50))
        self.control(CMQC.MQOP_START)
        self.assertEqual(self.next(), CMQC.MQRC_GET_INHIBITED)
        self.mqsc(f"ALTER QLOCAL({name}) GET(ENABLED)")
        self.assertEqual(self.next(), CMQC.MQRC_NO_MSG_AVAILABLE)
        self.control(CMQC.MQOP_STOP)
        opened.close()

    def test_the_handler_hears_that_the_connection_broke(self):
        self.opened = self.consume(self.define())
        handler = mq.CBD(
            CallbackType=CMQC.MQCBT_EVENT_HANDLER, CallbackFunction=lambda cbc, **_: self.calls.put(cbc.Reason)
        )
        self.own.cb(cbd=handler)
        self.control(CMQC.MQOP_START)
        mine = mq.Filter(CMQCFC.MQCACF_APPL_TAG).like(b"test_the_handler*")
        [found] = self.pcf.MQCMD_INQUIRE_CONNECTION({CMQCFC.MQBACF_GENERIC_CONNECTION_ID: mq.ByteString(b"")}, [mine])
        self.pcf.MQCMD_STOP_CONNECTION({CMQCFC.MQBACF_CONNECTION_ID: mq.ByteString(found[CMQCFC.MQBACF_CONNECTION_ID])})
        self.assertEqual(self.next(), CMQC.MQRC_CONNECTION_BROKEN)
        wait_until(lambda: not self.own.is_connected)
