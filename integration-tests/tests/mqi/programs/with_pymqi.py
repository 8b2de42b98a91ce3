import os

import pymqi

manager = pymqi.connect("QM1", "DEV.APP.SVRCONN", f"127.0.0.1({os.environ['TEST_PORT']})", "app", "password")
queue = pymqi.Queue(manager, "APP.Q", pymqi.CMQC.MQOO_OUTPUT | pymqi.CMQC.MQOO_INPUT_AS_Q_DEF)
queue.put(b"first")
queue.put(b"second")
print(queue.get())
queue.close()
manager.disconnect()
