import os
import shutil
import socket
from pathlib import Path
from unittest import mock

import ibmmq as mq
from fixture import ADDRESS, Case, connect, ferry
from ibmmq import CMQC

ELSEWHERE = {"FERRY_HOME": "/nonexistent", "FERRY_CA": os.environ["FERRY_HOME"] + "/ca/ca.pem"}


class Connecting(Case):
    def user_of(self, manager):
        md = mq.MD()
        manager.put1(self.define(), b"", md)
        manager.disconnect()
        return md.UserIdentifier.strip()

    def test_bad_credentials(self):
        for user, password in ("app", "wrong"), ("nobody", "password"), (None, None):
            with self.gives(CMQC.MQRC_NOT_AUTHORIZED):
                connect(user, password)

    def test_a_user_has_only_its_rights(self):
        with self.gives(CMQC.MQRC_NOT_AUTHORIZED):
            connect("app").put1("SYSTEM.DEFAULT.LOCAL.QUEUE", b"")

    def test_locally_by_name(self):
        self.assertEqual(self.user_of(mq.connect("QM1", user="app", password="password")), b"app")
        with self.gives(CMQC.MQRC_Q_MGR_NAME_ERROR):
            mq.connect("NOBODY")

    def test_by_mqserver_with_a_login_from_the_environment(self):
        settings = {"MQSERVER": f"DEV.APP.SVRCONN/TCP/{ADDRESS}", "FERRY_USER": "app", "FERRY_PASSWORD": "password"}
        with mock.patch.dict(os.environ, ELSEWHERE | settings):
            manager = mq.QueueManager("QM1")
        self.assertEqual(self.user_of(manager), b"app")

    def test_by_a_channel_table(self):
        self.mqsc(f"DEFINE CHANNEL(DEV.APP.SVRCONN) CHLTYPE(CLNTCONN) CONNAME('{ADDRESS}') QMNAME(QM1)")
        table = Path("table.json").absolute()
        table.write_text(ferry("ccdt", "QM1"))
        with mock.patch.dict(os.environ, ELSEWHERE):
            manager = mq.connect("*QM1", user="app", password="password", cno=mq.CNO(CCDTUrl=f"file://{table}"))
        self.assertEqual(self.user_of(manager), b"app")

    def test_the_next_address_is_tried(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            dead = f"127.0.0.1({closed.getsockname()[1]})"
            self.assertEqual(self.user_of(connect("app", address=f"{dead},{ADDRESS}")), b"app")
            with self.gives(CMQC.MQRC_HOST_NOT_AVAILABLE):
                connect("app", address=dead)

    def test_the_link_is_tls_and_a_failure_is_explained(self):
        other, log = Path("other").absolute(), Path("mqi.log").absolute()
        with mock.patch.dict(os.environ, FERRY_HOME=str(other), FERRY_MQI_LOG=str(log)):
            for _ in "no CA", "another CA":
                with self.gives(CMQC.MQRC_SSL_INITIALIZATION_ERROR):
                    connect("app")
                shutil.rmtree(other, ignore_errors=True)
                ferry("create", "OTHER")
        self.assertIn("Set FERRY_CA", log.read_text())
        self.assertIn("is not trusted", log.read_text())

    def test_a_child_process_makes_its_own_connection(self):
        name = self.define()
        child = os.fork()
        if child == 0:
            try:
                with self.gives(CMQC.MQRC_HCONN_ERROR):
                    self.manager.commit()
                connect("app").put1(name, b"from the child")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        self.assertEqual(self.drain(self.open(name)), [b"from the child"])
