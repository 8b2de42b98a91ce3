import contextlib
import itertools
import os
import subprocess
import time
import unittest

import ibmmq as mq
from ibmmq import CMQC, CMQCFC

ADDRESS = f"127.0.0.1({os.environ['TEST_PORT']})"
PATIENCE = 60
NUMBERS = itertools.count()


def connect(user="admin", password="password", address=ADDRESS, **options):
    channel = "DEV.ADMIN.SVRCONN" if user == "admin" else "DEV.APP.SVRCONN"
    return mq.connect("QM1", channel, address, user, password, **options)


def ferry(*arguments, text=""):
    return subprocess.run(
        [os.environ["FERRY"], *arguments], input=text, text=True, capture_output=True, check=True
    ).stdout


def waiting(options=0):
    return mq.GMO(Options=CMQC.MQGMO_WAIT | options, WaitInterval=PATIENCE * 1000)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def escape(pcf, command):
    replies = pcf.MQCMD_ESCAPE({CMQCFC.MQIACF_ESCAPE_TYPE: CMQCFC.MQET_MQSC, CMQCFC.MQCACF_ESCAPE_TEXT: command})
    return [reply[CMQCFC.MQCACF_ESCAPE_TEXT].decode() for reply in replies]


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.manager = connect()
        cls.pcf = mq.PCFExecute(cls.manager, response_wait_interval=PATIENCE * 1000)

    def mqsc(self, command):
        return escape(self.pcf, command)

    def define(self, attributes=""):
        name = f"APP.Q{next(NUMBERS)}"
        self.mqsc(f"DEFINE QLOCAL({name}) {attributes}")
        return name

    def open(self, name, manager=None):
        options = CMQC.MQOO_INPUT_SHARED | CMQC.MQOO_OUTPUT | CMQC.MQOO_BROWSE | CMQC.MQOO_INQUIRE | CMQC.MQOO_SET
        return mq.Queue(manager or self.manager, name, options)

    def queue(self, attributes=""):
        return self.open(self.define(attributes))

    def drain(self, queue):
        return [queue.get() for _ in range(queue.inquire(CMQC.MQIA_CURRENT_Q_DEPTH))]

    @contextlib.contextmanager
    def gives(self, reason):
        with self.assertRaises(mq.MQMIError) as caught:
            yield caught
        self.assertEqual(caught.exception.reason, reason)
